"""What any release saved still opens, and still gives the answers that it gave."""

import json
import re
import shutil
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pytest
import sklearn

import dmxlite
from dmxlite.algorithms.estimators.declaration import REGISTERED
from dmxlite.catalog.format import upgrades
from dmxlite.catalog.format.manifest import VERSION, reading
from dmxlite.catalog.format.packing import pack, unpack
from tests.catalog.listing import FORMATS, listing, version_of
from tests.catalog.releases import RELEASES, answers, register_estimator
from tests.catalog.shop import contents
from tests.catalog.test_packing import stream

# The estimator in a stored catalog was fitted by the scikit-learn of its day.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
# It was 1.9, whose estimators an earlier one cannot run.
READS_STORED_ESTIMATORS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)
each_release = pytest.mark.parametrize(
    "release", sorted(RELEASES.iterdir()), ids=lambda path: path.name
)


@pytest.fixture(autouse=True)
def stored_estimator():
    register_estimator()
    yield
    del REGISTERED["stored_estimator"]


def approximately(value):
    if isinstance(value, list):
        return list(map(approximately, value))
    if isinstance(value, dict):
        return {name: approximately(each) for name, each in value.items()}
    return pytest.approx(value, rel=1e-6) if isinstance(value, float) else value


def opened(release, way, folder):
    if way == "catalog":
        return dmxlite.connect(shutil.copytree(release / "catalog", folder))
    db = dmxlite.connect(folder if way == "saved again" else None)
    db.execute("IMPORT FROM @file", {"file": str(release / "export.dmb")})
    return dmxlite.connect(folder) if way == "saved again" else db


@pytest.mark.parametrize("way", ["catalog", "export", "saved again"])
@each_release
def test_a_release_opens_and_answers_as_it_did(release, way, tmp_path):
    db = opened(release, way, tmp_path / "catalog")
    for query, expected in json.loads((release / "answers.json").read_text("utf-8")).items():
        if query.endswith("FROM Rules.CONTENT"):  # The nodes keep their ids, in a new order.
            nodes = answers(db, query.replace("TOP 12 ", ""))
            assert [node for node in expected if node not in nodes] == []
        elif query.endswith(("FROM Clusters.CONTENT", "FROM Paths.CONTENT")):
            # A cluster's support is now whole.
            nodes = [[*named, pytest.approx(support, abs=1)] for *named, support in expected]
            assert answers(db, query) == nodes
        elif READS_STORED_ESTIMATORS or "FROM Added " not in query:
            assert answers(db, query) == approximately(expected), query
    for (model,) in db.execute("SELECT MODEL_NAME FROM $SYSTEM.DMSCHEMA_MINING_MODELS").fetchall():
        assert db.execute(f"SELECT * FROM [{model}].CONTENT").fetchall()
    # Its definitions and cases are still good to train on.
    assert "trained [Bayes]" in db.executescript("DELETE FROM Bayes; INSERT INTO Bayes")[1].status


@each_release
def test_a_stored_model_is_kept_when_it_is_replaced(release, tmp_path):
    db = opened(release, "catalog", tmp_path / "catalog")
    forecast = answers(db, (query := "SELECT PredictTimeSeries(Amount, 3) FROM Sales"))
    rows = "(SELECT Month, Amount * 2 FROM MINING STRUCTURE Sales_Structure.CASES)"
    db.execute(f"INSERT OR REPLACE INTO Sales (Month, Amount) {rows}")
    db = dmxlite.connect(tmp_path / "catalog")
    assert answers(db, f"{query} VERSION 1") == forecast != answers(db, f"{query} VERSION 2")


@each_release
def test_reading_writes_nothing_and_a_change_leaves_other_objects_as_they_were(release, tmp_path):
    db = opened(release, "catalog", folder := tmp_path / "catalog")
    forecast = answers(db, query := "SELECT PredictTimeSeries(Amount, 3) FROM Sales")
    assert contents(folder) == (before := contents(release / "catalog"))
    db.execute("DROP MINING MODEL Rules")
    assert version_of(tmp_path) == VERSION
    assert {name for name, _ in contents(folder).items() - before.items()} == {"catalog.json"}
    assert answers(dmxlite.connect(folder), query) == forecast


def test_the_format_is_as_its_version_lists_it():
    assert listing() == (FORMATS / f"{VERSION}.txt").read_text("utf-8"), (
        "the saved format has changed: see 'The saved format' in docs/contributing.md"
    )


def test_each_earlier_version_has_a_listing_a_stored_catalog_and_upgrades():
    earlier = set(range(1, VERSION))
    assert {int(path.stem) for path in FORMATS.iterdir()} == earlier | {VERSION}
    assert set(map(version_of, RELEASES.iterdir())) >= earlier == set(upgrades.UPGRADES)


@pytest.mark.parametrize("version", sorted(set(map(version_of, RELEASES.iterdir()))))
def test_the_stored_catalogs_and_exports_hold_every_class_of_their_version(version):
    listed = re.findall(r"^\S*[A-Z]\S*$", (FORMATS / f"{version}.txt").read_text("utf-8"), re.M)
    assert len(listed) >= 85
    in_catalogs, in_exports = [], []
    for release in RELEASES.iterdir():
        if version_of(release) == version:
            in_catalogs += contents(release / "catalog").values()
            with ZipFile(release / "export.dmb") as export:
                in_exports += map(export.read, export.namelist())
    for files in in_catalogs, in_exports:
        held = {name.decode() for name in re.findall(rb'"\$":"([\w.]+)"', b"".join(files))}
        assert set(listed) - held == set()


def test_an_upgrade_edits_json_and_arrays_and_only_those_of_its_version(monkeypatch):
    def from_sizes(saved, arrays):
        sizes = arrays.read(saved.pop("sizes"))
        saved["offsets"] = arrays.write(np.append(0, sizes.cumsum()))

    monkeypatch.setitem(upgrades.UPGRADES, 1, {"NestedRows": from_sizes})
    sizes = {"$": "numpy", "column": 0, "shape": [2], "order": "C", "writable": True}
    rows = {"$": "NestedRows", "sizes": sizes, "columns": {"$": "mapping", "items": {}}}
    old = stream({"$": "mapping", "items": {"$": "NestedRows", "rows": [rows]}}, pa.array([2, 3]))
    [upgraded] = unpack(old)["rows"]
    assert upgraded.offsets.tolist() == [0, 2, 5]
    assert unpack(b"".join(pack(upgraded))).offsets.tolist() == [0, 2, 5]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"$": "Share", "permille": 5}, "its Share has an unknown 'permille'"),
        ({"$": "DataType", "member": "IMAGE"}, "its DataType has an unknown 'IMAGE'"),
        ({"$": "Novelty"}, "unknown kind of value"),
        ({"$": "algorithm", "text": "Novelty"}, "unknown algorithm"),
    ],
)
def test_what_another_version_saved_is_not_called_damaged(saved, cause):
    with pytest.raises(dmxlite.Error, match=f"another version .*{cause}") as raised, reading("it"):
        unpack(stream(saved))
    assert raised.value.hint == "upgrade dmxlite"


def test_an_object_of_a_newer_version_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("dmxlite.catalog.format.packing.VERSION", VERSION + 1)
        newer = b"".join(pack(()))
    with pytest.raises(ValueError, match=f"format {VERSION + 1}, which is newer"):
        unpack(newer)
