"""What any release saved still opens, and still gives the answers that it gave."""

import json
import shutil

import pytest

import dmxlite
from tests.catalog.releases import RELEASES, answers


def approximately(value):
    if isinstance(value, list):
        return list(map(approximately, value))
    if isinstance(value, dict):
        return {name: approximately(each) for name, each in value.items()}
    return pytest.approx(value, rel=1e-6) if isinstance(value, float) else value


@pytest.mark.parametrize("way", ["catalog", "export"])
@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)
def test_a_release_opens_and_answers_as_it_did(release, way, tmp_path):
    if way == "catalog":
        db = dmxlite.connect(shutil.copytree(release / "catalog", tmp_path / "catalog"))
    else:
        db = dmxlite.connect()
        db.execute("IMPORT FROM @file", {"file": str(release / "export.dmb")})
    for query, expected in json.loads((release / "answers.json").read_text("utf-8")).items():
        assert answers(db, query) == approximately(expected), query
    # Its definitions and cases are still good to train on.
    assert "trained [Bayes]" in db.executescript("DELETE FROM Bayes; INSERT INTO Bayes")[1].status
