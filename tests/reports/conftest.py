import pytest

from tests.reports import shop


@pytest.fixture(scope="package")
def db():
    return shop.connect(shop.MAILING, shop.BASKETS, shop.SERIES)
