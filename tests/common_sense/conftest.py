import pytest

pytest.register_assert_rewrite("tests.common_sense.checks")


@pytest.fixture(scope="module")
def with_added_estimator():
    from tests.common_sense.models import added_estimator

    with added_estimator():
        yield
