import pytest

import dmxlite
from tests.api.people import CREATE, INSERT, people


@pytest.fixture
def db():
    with dmxlite.connect() as opened:
        opened.execute(CREATE)
        opened.execute(INSERT, {"rows": people()})
        yield opened
