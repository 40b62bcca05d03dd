from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.common_sense.checks")
# Faults that are known and not yet mended. `pytest --runxfail` shows them.
UNMENDED = set((Path(__file__).parent / "unmended.txt").read_text("utf-8").splitlines())


def pytest_collection_modifyitems(items):
    for item in items:
        if f"{item.path.name}::{item.name}" in UNMENDED:
            item.add_marker(pytest.mark.xfail(reason="not yet mended"))


@pytest.fixture(scope="module")
def with_added_estimator():
    from tests.common_sense.models import added_estimator

    with added_estimator():
        yield
