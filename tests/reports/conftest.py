from contextlib import ExitStack
from functools import cache

import pytest

from tests.reports import shop
from tests.reports.bidi import BROWSERS, AbsentError, launched
from tests.reports.browser import Report


@pytest.fixture(scope="package")
def db():
    return shop.connect(shop.MAILING, shop.BASKETS, shop.SERIES, shop.SEQUENCES)


@pytest.fixture(scope="package")
def launch(tmp_path_factory):
    """Starts a browser when it is first asked for."""
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(launched(name, tmp_path_factory.mktemp(name))))


@pytest.fixture(params=BROWSERS)
def browser(request, launch):
    """Each browser in turn. The test fails if a page logs an error or makes a request."""
    try:
        running = launch(request.param)
    except AbsentError as reason:
        pytest.skip(str(reason))
    yield running
    assert running.faults() == []


@pytest.fixture(scope="package")
def written(tmp_path_factory):
    """Writes a report, once for each call's text, and gives its address."""

    @cache
    def write(db, subject, options=""):
        path = tmp_path_factory.mktemp("report") / "report.html"
        db.execute(f"CALL SystemWriteReport({subject}, @path{options})", {"path": str(path)})
        return path.as_uri()

    return write


@pytest.fixture(scope="package")
def tabs():
    """Loading the chart library is slow, so a report stays open from test to test."""
    return cache(Report)


@pytest.fixture
def open_report(browser, written, tabs):
    return lambda *call, locale="en-US": tabs(browser, written(*call), locale).afresh()


@pytest.fixture
def mailing(db, open_report):
    return open_report(db, "Mailing", shop.FOLDS)


@pytest.fixture
def orders(db, open_report):
    return open_report(db, "Orders")
