"""A converted project trains on faulty keys where its ErrorConfiguration lets SSAS do so."""

import pytest

import dmxlite
from tests.interop.projects.assl import (
    BUYERS,
    COLUMNS,
    PEOPLE,
    PEOPLE_CSV,
    bayes,
    column,
    data_source,
    rows,
    run,
    saved,
    structure,
    tags,
    view,
    within,
)

REPEATS, NULL_KEY, NULL_TOWN = "7,30,Leek,1\n8,30,Leek,1\n", ",30,Leek,1\n", "100,30,,1\n"
REPORTED = {"KeyDuplicate": "ReportAndContinue"}
STRICT = {"NullProcessing": "Error"}
STRICT_KEY = (column("Id", "Long", "Key", "People.Id", cleaning=STRICT), *COLUMNS[1:])
STRICT_TOWN = (
    *COLUMNS[:2],
    column("Town", "Text", "Discrete", "People.Town", cleaning=STRICT),
    COLUMNS[3],
)


@pytest.mark.parametrize(
    ("columns", "faulty", "settings", "case_count"),
    [
        (COLUMNS, REPEATS + NULL_KEY, {}, 100),
        (COLUMNS, REPEATS, {"KeyDuplicate": "ReportAndStop", "KeyErrorLimit": -1}, None),
        (COLUMNS, REPEATS, REPORTED, None),
        (COLUMNS, REPEATS, REPORTED | {"KeyErrorLimit": 1}, None),
        (COLUMNS, REPEATS, REPORTED | {"KeyErrorLimit": 2}, 100),
        (COLUMNS, REPEATS, REPORTED | {"KeyErrorLimit": -1}, 100),
        (COLUMNS, REPEATS, REPORTED | {"KeyErrorLimitAction": "StopLogging"}, 100),
        (COLUMNS, NULL_KEY, {"NullKeyConvertedToUnknown": "ReportAndStop"}, None),
        (STRICT_KEY, NULL_KEY, {}, None),
        (STRICT_KEY, NULL_KEY, {"NullKeyNotAllowed": "IgnoreError"}, 100),
        (STRICT_TOWN, NULL_TOWN, {}, None),
        (STRICT_TOWN, NULL_TOWN, {"NullKeyNotAllowed": "IgnoreError"}, 101),
    ],
    ids=lambda value: str(value) if isinstance(value, dict | int) else "",
)
def test_faulty_keys(convert, data, columns, faulty, settings, case_count):
    (data / "People.csv").write_text(PEOPLE_CSV + faulty)
    configured = within("ErrorConfiguration", tags(**settings)) * bool(settings) + "<Columns"
    buyers = structure("Buyers", columns, bayes()).replace("<Columns", configured, 1)
    done = convert(data_source(), view(PEOPLE), buyers)
    if case_count is None:
        with pytest.raises(dmxlite.IntegrityError):
            run(done, Shop=data)
    else:
        assert rows(run(done, Shop=data), "SELECT COUNT(*) FROM Buyers.CASES") == [(case_count,)]


@pytest.mark.parametrize("start", ["", "Shop.dwproj"])
def test_a_project_that_lists_no_structure_is_read_whole(tmp_path, data, start):
    folder = saved(tmp_path / "project", data_source(), view(PEOPLE), BUYERS)
    (folder / "Shop.dwproj").write_text("<Project><MiningModels /></Project>")
    done = dmxlite.convert(folder / start)
    assert done.omissions == [
        "file [Shop.dwproj]: it lists no .dmm file, so all the files beside it are read"
    ]
    assert rows(run(done, Shop=data), "SELECT COUNT(*) FROM Buyers.CASES") == [(100,)]
