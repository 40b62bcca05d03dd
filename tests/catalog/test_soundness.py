"""A file whose checksum is right, but whose parts are wrong, is refused when it is read."""

import json
import shutil
import zlib
from pathlib import Path
from zipfile import ZipFile

import pyarrow as pa
import pytest

import dmxlite
from dmxlite.catalog.format.validation import check_store
from tests.catalog.shop import contents, resealed
from tests.catalog.test_packing import stream

RELEASED = Path(__file__).parent / "released" / "0.1.0" / "catalog"


def holders(node, key):
    if isinstance(node, dict) and key in node:
        yield node
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list):
            yield from holders(child, key)


def forge(folder, name, part, key, old, new):
    """Replace `old` by `new` in the last field named `key` that has it, or in that field's array."""
    manifest = json.loads((folder / "catalog.json").read_text("utf-8"))
    [file] = (each[part] for each in manifest["objects"] if each["name"] == name)
    path = folder / "objects" / file["name"]
    batch = pa.ipc.open_stream(path.read_bytes()).read_next_batch()
    document = json.loads(batch["json"][0].as_py())
    arrays = [column.values for column in batch.columns[:-1]]
    holder = [each for each in holders(document, key) if old in (..., each[key])][-1]
    if isinstance(holder[key], dict):
        at = holder[key]["column"]
        arrays[at] = pa.array([new] * len(arrays[at]), arrays[at].type)
    else:
        holder[key] = new
    path.write_bytes(data := stream(document, *arrays))
    file.update(size=len(data), crc32=zlib.crc32(data))
    (folder / "catalog.json").write_text(resealed(manifest), "utf-8")


@pytest.mark.parametrize(
    ("name", "part", "key", "old", "new"),
    [
        ("Sales", "content", "auto_detect_periodicity", ..., 100),
        ("Sales", "content", "arima_difference_order", ..., 30_000),
        ("Sales", "content", "periodicity_hint", ..., "weekly"),
        ("Sales", "definition", "periodicity_hint", ..., "weekly"),
        ("Network", "content", "case_count", ..., 10**30),
        ("Shop", "content", "states", [0, 1, 2, 3], [0, 1, 2, 10**30]),
        ("Sales", "content", "historical_model_gap", ..., True),
        ("Sales", "content", "ma", ..., [10**30]),
        ("Rules", "content", "left", ..., 0),
        ("Rules", "definition", "name", "Item", "Other"),
        ("Paths", "content", "key_name", "Step", "Page"),
    ],
)
def test_a_forged_file_is_refused(tmp_path, name, part, key, old, new):
    folder = shutil.copytree(RELEASED, tmp_path / "catalog")
    query = f"SELECT * FROM {name}.{'CASES' if name == 'Shop' else 'CONTENT'}"
    assert dmxlite.connect(folder).execute(query).fetchall()
    forge(folder, name, part, key, old, new)
    with pytest.raises(dmxlite.OperationalError, match="is damaged"):
        dmxlite.connect(folder).execute(query).fetchall()


@pytest.mark.parametrize("column", ["Colour", "Basket", "Item"])
def test_a_model_that_reads_a_column_which_its_structure_lacks_is_refused(tmp_path, column):
    folder = shutil.copytree(RELEASED, tmp_path / "catalog")
    dmxlite.connect(folder).execute("DELETE FROM MINING STRUCTURE Shop")
    forge(folder, "Shop", "definition", "name", column, "Other")
    with ZipFile(tmp_path / "forged.dmb", "w") as archive:
        for name, data in contents(folder).items():
            archive.writestr(name, data)
    with pytest.raises(dmxlite.OperationalError, match="parts do not fit together"):
        dmxlite.connect().execute(f"IMPORT FROM '{tmp_path / 'forged.dmb'}'")
    with pytest.raises(dmxlite.OperationalError, match="parts do not fit together"):
        dmxlite.connect(folder).execute("INSERT INTO Bayes")


def test_cases_with_a_column_that_was_not_declared_are_refused(tmp_path):
    """It would escape the checks that keep kernels in bounds."""
    folder = shutil.copytree(RELEASED, tmp_path / "catalog")
    shop = dmxlite.connect(folder)._catalog.snapshot.structures["shop"]
    with pytest.raises(ValueError, match="do not fit"):
        check_store(shop.store, shop.columns[:-1])
