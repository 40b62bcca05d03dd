import pytest

from tests.catalog.shop import shop


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A saved catalog with a loaded structure S and its trained models M and N."""
    monkeypatch.chdir(tmp_path)
    shop("catalog").close()
    return tmp_path / "catalog"
