"""However a project is saved or scripted, it gives the same DMX or a clear error."""

import re
from xml.etree.ElementTree import fromstring, tostring

import pytest

import dmxlite
from dmxlite.cli import main
from dmxlite.limits import MOST_PROJECT_FILE_BYTES
from tests.interop.projects.assl import (
    BUYERS,
    COLUMNS,
    NAMESPACES,
    PEOPLE,
    bayes,
    column,
    data_source,
    major,
    nested,
    saved,
    structure,
    tags,
    view,
    within,
)
from tests.shell.command import dmxlite as command

PARTS = data_source(), view(PEOPLE), BUYERS


@pytest.fixture
def project(tmp_path):
    return saved(tmp_path / "Solution", *PARTS)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    done = dmxlite.convert(saved(tmp_path_factory.mktemp("plain"), *PARTS))
    assert done.omissions == [] and len(dmxlite.parse(done.script)) == 4
    return done


def database(*structures, name="Db", others=""):
    parts = within("DataSources", PARTS[0]), within("DataSourceViews", PARTS[1])
    return major("Database", name, *parts, within("MiningStructures", *structures), others)


def create(definition, database="Db", **parent):
    parent = within("ParentObject", tags(DatabaseID=database, **parent))
    return within("Create", parent, within("ObjectDefinition", definition), attributes=NAMESPACES)


def alter(definition, expansion, **target):
    parts = (
        within("Object", tags(DatabaseID="Db", **target)),
        within("ObjectDefinition", definition),
    )
    return within("Alter", *parts, attributes=f'ObjectExpansion="{expansion}" {NAMESPACES}')


def delete(**target):
    return within("Delete", within("Object", tags(DatabaseID="Db", **target)))


def batch(*commands):
    return within("Batch", *commands, attributes=NAMESPACES)


BARE = structure("Buyers", COLUMNS)
OF_BUYERS = {"MiningStructureID": "Buyers"}
PROCESS = within("Parallel", within("Process", tags(Type="ProcessFull")))
SCRIPTS = {
    "asdatabase": database(BUYERS),
    "create": create(database(BUYERS)),
    "deployment": batch(alter(database(BUYERS), "ExpandFull"), PROCESS),
    "one by one": batch(*map(create, (*PARTS[:2], BARE)), create(bayes(), **OF_BUYERS)),
    "split by GO": "\r\n go \r\n".join(f'<?xml version="1.0"?>{create(each)}' for each in PARTS)
    + "\nGO",
    "GO within a value": database(BUYERS, others=tags(Annotations="a\nGO\nb")),
    "properties": batch(
        create(database(structure("Buyers", COLUMNS[:1], bayes()))),
        alter(BARE, "ObjectProperties", **OF_BUYERS),
        alter(major("Database", "Db"), "ObjectProperties"),
    ),
    "expanded": batch(
        create(database(structure("Buyers", COLUMNS, bayes("Old")))),
        alter(BUYERS, "ExpandFull", **OF_BUYERS),
    ),
    "deletions": batch(
        create(structure("First", COLUMNS)),
        delete(),
        *map(create, PARTS[:2]),
        create(structure("Buyers", COLUMNS, bayes(), bayes("Old"))),
        create(structure("Second", COLUMNS, bayes("Other"))),
        delete(**OF_BUYERS, MiningModelID="Old"),
        delete(MiningStructureID="Second"),
        delete(**OF_BUYERS, MiningStructurePermissionID="Readers"),
    ),
    "soap": within(
        "Envelope", within("Body", within("Execute", within("Command", create(database(BUYERS)))))
    ),
    "deep": "<Batch>" * 50_000 + create(database(BUYERS)) + "</Batch>" * 50_000,
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_gives_what_its_project_does(name, tmp_path, expected):
    (tmp_path / "deploy.xmla").write_text(SCRIPTS[name])
    assert dmxlite.convert(tmp_path / "deploy.xmla") == expected


def test_nothing_but_go_may_stand_between_commands(tmp_path):
    (tmp_path / "a.xmla").write_text(f"{create(BUYERS)}\nGO\nDROP MINING MODEL Bayes")
    with pytest.raises(dmxlite.DataError, match="text other than GO"):
        dmxlite.convert(tmp_path / "a.xmla")


def test_a_scripted_structure_finds_its_view_beside_it(tmp_path, expected):
    folder = saved(tmp_path, *PARTS[:2], create(BUYERS))
    assert dmxlite.convert(folder / "2.xmla") == dmxlite.convert(folder) == expected


def test_what_else_a_script_does_is_listed(convert):
    role = major("Role", "Readers", within("Members", within("Member", tags(Name="CORP\\finch"))))
    others = within("Cubes", major("Cube", "Sales")) + within("Roles", role)
    done = convert(
        batch(
            create(database(BUYERS, others=others)),
            create(structure("Elsewhere", COLUMNS), database="Other"),
            create(bayes("Stray"), MiningStructureID="gone"),
            tags(Statement="DROP MINING MODEL Bayes"),
        )
    )
    names = ["cube [Sales]", "role [Readers]", "database, [Other]", "Statement", "model [Stray]"]
    assert [name in line for name, line in zip(names, done.omissions, strict=True)] == [True] * 5
    assert "finch" not in done.script


def shouted(document):
    """Every tag, reference and fixed value in upper case."""
    document = re.sub(r"(?<=<)/?[A-Z]\w+", lambda at: at[0].upper(), document)
    return re.sub(r"<(\w+ID|CONTENT|TYPE|USAGE)>[^<]+", lambda at: at[0].upper(), document)


@pytest.mark.parametrize(
    ("encoding", "change"),
    [
        ("utf-16", str),
        ("utf-16-be", lambda text: '\ufeff<?xml version="1.0" encoding="utf-8"?>' + text),
        ("utf-8", lambda text: '\r\n<?xml version="1.0" encoding="utf-16"?>' + text),
        ("cp1252", lambda text: f"<!-- café -->{text}".replace("><", ">\r\n<")),
        ("utf-8", shouted),
        (
            "utf-8",
            lambda text: text.replace(
                "<ID>", f"<Annotations>{'<a>' * 9999}{'</a>' * 9999}</Annotations><ID>", 1
            ),
        ),
    ],
)
def test_oddly_saved_files_give_the_same(encoding, change, tmp_path, expected):
    for name, document in zip(("a.DS", "b.Dsv", "c.DMM"), PARTS, strict=True):
        (tmp_path / name).write_bytes(change(document).encode(encoding))
    assert dmxlite.convert(tmp_path) == expected


def test_a_file_its_folder_and_the_solutions_folder_give_the_same(project, expected):
    assert dmxlite.convert(str(project / "2.dmm")) == dmxlite.convert(project.parent) == expected
    saved(project.parent / "Second", *PARTS)
    with pytest.raises(dmxlite.OperationalError, match="one at a time: Second, Solution"):
        dmxlite.convert(project.parent)


def test_the_project_file_says_what_belongs(project):
    (project / "Draft.dmm").write_text(structure("Draft", COLUMNS))
    (project / "Sales.cube").write_text("")
    (project.parent / "Outside.dmm").write_text(structure("Outside", COLUMNS))
    paths = "0.ds", "1.dsv", "2.DMM", "..\\Outside.dmm", "Sales.cube"
    items = (within("ProjectItem", tags(FullPath=path)) for path in paths)
    (project / "Shop.dwproj").write_text(within("Project", within("MiningModels", *items)))
    done = dmxlite.convert(project)
    assert done == dmxlite.convert(project / "Shop.dwproj")
    subjects = [line.partition(":")[0] for line in done.omissions]
    assert subjects == ["file [Draft.dmm]", "file [Outside.dmm]", "cube [Sales]"]
    assert done.script.count("CREATE OR REPLACE MINING STRUCTURE") == 1


WIDE = [column(f"c{n}", "Long", "Key", "People.Id") for n in range(4097)]
BAD_FILES = {
    "not well-formed XML": BUYERS[:-40].encode(),
    "no element found": b"",
    "not a text file": b"\x89PNG\0\0\0\x81",
    "DOCTYPE": b'<!DOCTYPE a [<!ENTITY b "c">]><MiningStructure>&b;</MiningStructure>',
    "its root, html, is no SSAS object": b"<html/>",
    "no key column": structure("S", COLUMNS[1:]).encode(),
    "HoldoutSeed is not a whole number": structure(
        "S", COLUMNS, holdout={"Seed": "9" * 5000}
    ).encode(),
    "this name has 101 characters": structure("S" * 101, COLUMNS).encode(),
    "more than 200,000 characters": structure("S" * 200_001, COLUMNS).encode(),
    "more than 4,096 columns": structure("S", WIDE).encode(),
    "cannot hold another": structure(
        "S", ["<Column><Columns>" * 9999 + "</Columns></Column>" * 9999]
    ).encode(),
}


@pytest.mark.parametrize("reason", BAD_FILES)
def test_a_bad_file_is_an_error_alone_and_is_listed_among_others(reason, project):
    (project / "bad.dmm").write_bytes(BAD_FILES[reason])
    with pytest.raises(dmxlite.Error, match=reason):
        dmxlite.convert(project / "bad.dmm")
    done = dmxlite.convert(project)
    assert reason in "".join(done.omissions) and len(dmxlite.parse(done.script)) == 4


def test_a_huge_file_is_refused_unparsed(tmp_path):
    with (tmp_path / "big.xmla").open("wb") as file:
        file.truncate(MOST_PROJECT_FILE_BYTES + 1)
    with pytest.raises(dmxlite.DataError, match=r"big\.xmla is larger than 32 MB"):
        dmxlite.convert(tmp_path / "big.xmla")


def test_a_copy_of_a_file_is_listed(project):
    (project / "2 - Copy.dmm").write_text(BARE)
    done = dmxlite.convert(project)
    assert "MODEL Bayes" in done.script and done.omissions[0].startswith("file [2 - Copy.dmm]")


@pytest.mark.parametrize(
    "arguments",
    [{"path": 7}, {"path": "a\0b"}, {"path": ""}, {"sources": ["x"]}, {"sources": {"Shop": {}}}],
)
def test_wrong_arguments(arguments, project):
    with pytest.raises(dmxlite.InterfaceError):
        dmxlite.convert(**{"path": project} | arguments)


def test_the_command_prints_a_script_that_runs_from_anywhere(project, data):
    (project / "Sales.cube").write_text("")
    done = command("convert", project, "--source", "shop=data", cwd=data.parent)
    assert done.returncode == 0 and done.stderr.startswith("cube [Sales]: left out")
    query = "SELECT COUNT(*) AS n FROM Buyers.CASES"
    ran = command(
        "run", "-", "-c", query, "--format", "csv", stdin=done.stdout.encode(), cwd=project
    )
    assert ran.stdout == "n\n100\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.dmm"], "cannot read absent.dmm"),
        (["data"], "no SSAS project in data"),
        (["Solution/0.ds"], "no mining structure"),
        (["Solution", "--source", "Shap=data"], "did you mean [Shop]?"),
    ],
)
def test_a_wrong_call_prints_no_script(words, message, project, data, monkeypatch, capsys):
    monkeypatch.chdir(data.parent)
    assert main(["convert", *words]) == 2
    out, err = capsys.readouterr()
    assert out == "" and message in err


def test_the_loss_of_any_one_element_gives_a_script_or_an_error(tmp_path):
    items = nested("Items", {"People.Id": "Long"}, COLUMNS[0])
    whole = create(database(structure("Buyers", [*COLUMNS, items], bayes(parameters={"A": 1}))))
    outcomes = set()
    for position in range(len(fromstring(whole).findall(".//*"))):
        root = fromstring(whole)
        parent, child = [(each, child) for each in root.iter() for child in each][position]
        parent.remove(child)
        (tmp_path / "a.xmla").write_bytes(tostring(root))
        try:
            outcomes.add(len(dmxlite.parse(dmxlite.convert(tmp_path / "a.xmla").script)))
        except dmxlite.DataError:
            outcomes.add(0)
    assert outcomes == {0, 3, 4}  # No structure; no model or no INSERT; all.
