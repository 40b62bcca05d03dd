import pytest

import dmxlite
from tests.interop.projects.assl import PEOPLE_CSV, saved


@pytest.fixture
def convert(tmp_path):
    return lambda *documents, **sources: dmxlite.convert(
        saved(tmp_path / "project", *documents), sources=sources
    )


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "People.csv").write_text(PEOPLE_CSV)
    return folder
