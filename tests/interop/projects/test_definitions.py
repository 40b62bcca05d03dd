"""Structures and models, compared with the DMX that a user would have typed."""

import pytest

import dmxlite
from dmxlite.syntax import nodes
from tests.interop.projects.assl import (
    COLUMNS,
    PEOPLE,
    USES,
    bayes,
    column,
    data_source,
    flags,
    major,
    model,
    rows,
    run,
    structure,
    tags,
    use,
    view,
    within,
)

SUPPORT = data_source(), view(PEOPLE)


def definitions(conversion):
    kinds = (nodes.CreateStructure, nodes.AddModel)
    return [each for each in dmxlite.parse(conversion.script) if isinstance(each, kinds)]


def test_every_setting_has_its_dmx(convert, data):
    columns = [
        column(
            "Customer", "Long", "Key", "People.Id", id="k", cleaning={"NullProcessing": "Error"}
        ),
        column("Age", "Double", "Continuous", "People.Age", Distribution="LogNormal"),
        column("Band", "Long", "Discretized", "People.Age", DiscretizationBucketCount=3),
        column("Cut", "Long", "Discretized", "People.Age", DiscretizationMethod="EqualAreas"),
        column("Auto", "Long", "Discretized", "People.Age", DiscretizationBucketCount=0),
        column("Rank", "Long", "Ordered", "People.Age", flags("NOT NULL")),
        column("Town", "Text", "Discrete", "People.Town", cleaning={"NullProcessing": "Error"}),
        column("Bought", "Boolean", "Discrete", "People.Bought"),
    ]
    tree = model(
        "Buyers",
        "microsoft_decision_trees",
        use("k", "Key", name="Customer"),
        use("Age", "Input", flags("REGRESSOR"), name="Years"),
        use("Band", "None"),
        use("Town", None, flags("MODEL_EXISTENCE_ONLY")),
        use("Cut", "Predict"),
        use("Bought", "PredictOnly"),
        parameters={"COMPLEXITY_PENALTY": 1e-18, "SCORE_METHOD": 1, "FORCE_REGRESSOR": ""},
        id="old name",
        AllowDrillThrough="true",
        Filter="[Age] > 30 AND [Town] <> 'St John''s'",
        Collation="Latin1_General_CI_AS",
    )
    holdout = {"MaxPercent": 30, "MaxCases": 10, "Seed": 7, "ActualSize": 10}
    done = convert(*SUPPORT, structure("Buyers", columns, tree, holdout=holdout, id="s"))
    assert done.omissions == []
    assert definitions(done) == dmxlite.parse("""
        CREATE OR REPLACE MINING STRUCTURE Buyers (
            Customer LONG KEY, Age DOUBLE CONTINUOUS LOG_NORMAL, Band LONG DISCRETIZED(AUTOMATIC, 3),
            Cut LONG DISCRETIZED(EQUAL_AREAS), Auto LONG DISCRETIZED, Rank LONG ORDERED NOT NULL,
            Town TEXT DISCRETE NOT NULL, Bought BOOLEAN DISCRETE
        ) WITH HOLDOUT (30 PERCENT OR 10 CASES) REPEATABLE(7);
        ALTER MINING STRUCTURE Buyers ADD MINING MODEL Buyers (
            Customer, Age AS Years REGRESSOR, Town MODEL_EXISTENCE_ONLY, Cut PREDICT, Bought PREDICT_ONLY
        ) USING Microsoft_Decision_Trees (COMPLEXITY_PENALTY = 1e-18, SCORE_METHOD = 1)
        WITH DRILLTHROUGH, FILTER(Age > 30 AND Town <> 'St John''s')""")
    db = run(done, Shop=data)
    assert rows(db, "SELECT COUNT(*) FROM MINING STRUCTURE Buyers.CASES WHERE IsTestCase()") == [
        (10,)
    ]
    assert rows(db, "SELECT COUNT(*), MIN(Years) FROM MINING MODEL Buyers.CASES") == [(78, 31)]


@pytest.mark.parametrize(
    ("holdout", "held_out"),
    [
        ({"MaxPercent": 0, "MaxCases": 25}, 25),
        ({"MaxPercent": 30, "MaxCases": 0}, 30),
        ({"Seed": 3}, 0),
    ],
)
def test_a_holdout_limit_of_zero_is_no_limit(convert, data, holdout, held_out):
    db = run(convert(*SUPPORT, structure("Buyers", COLUMNS, holdout=holdout)), Shop=data)
    assert rows(db, "SELECT COUNT(*) FROM Buyers.CASES WHERE IsTestCase()") == [(held_out,)]


def test_the_cache_is_cleared_after_training_and_the_script_runs_twice(convert, data):
    done = convert(
        *SUPPORT, structure("Buyers", COLUMNS, bayes(), CacheMode="ClearAfterProcessing")
    )
    db = run(done, Shop=data)
    db.executescript(done.script)
    assert rows(
        db, "SELECT Bought FROM Bayes NATURAL PREDICTION JOIN (SELECT 'Bath' AS Town) AS t"
    ) == [(1,)]
    with pytest.raises(dmxlite.Error, match="holds no cases"):
        db.execute("SELECT * FROM Buyers.CASES")


@pytest.mark.parametrize(
    ("faulty", "reason"),
    [
        (model("Odd", "Acme_Forest", *USES), "there is no algorithm [Acme_Forest]"),
        (model("Odd", "Microsoft_Naive_Bayes", *USES, use("Age")), "cannot use [Age]"),
        (model("Odd", "Microsoft_Clustering"), "uses no columns"),
        (model("Odd", "Microsoft_Clustering", *USES, use("Age", "Key")), "cannot have the usage"),
        (
            bayes("Odd", Filter="Age > 1); DROP MINING MODEL Bayes; --"),
            "not valid at its character 8",
        ),
        (bayes("Odd", Filter="(" * 5000 + "Age > 1" + ")" * 5000), "not valid"),
        (bayes("Odd", Filter="Height > 1"), "no column [Height]"),
        (bayes("Odd", Filter="Age > @least"), "@least"),
    ],
    ids=range(8),
)
def test_a_model_that_cannot_run_is_listed_and_the_others_train(convert, data, faulty, reason):
    done = convert(*SUPPORT, structure("Buyers", COLUMNS, faulty, bayes()))
    [line] = done.omissions
    assert line.startswith("model [Odd]: left out: ") and reason in line
    assert f"--   {line}\n" in done.script
    models = "SELECT MODEL_NAME, IS_POPULATED FROM $SYSTEM.DMSCHEMA_MINING_MODELS"
    assert rows(run(done, Shop=data), models) == [("Bayes", True)]


def test_settings_without_dmx_are_listed_and_their_objects_stay(convert, data):
    columns = [
        *COLUMNS,
        column("Sure", "Double", "Probability", "People.Age"),
        column("Band", "Long", "Discretized", "People.Age", DiscretizationMethod="Thresholds"),
        column(
            "Code", "Long", "Discrete", "People.Age", within("NameColumn", tags(DataType="WChar"))
        ),
    ]
    uses = [*USES, use("Sure"), use("Band", None, flags("REGRESSOR"))]
    parameters = {"MAXIMUM_STATES": 1, "SPEED": 2, "MAXIMUM_INPUT_ATTRIBUTES": 9}
    odd = model("Odd", "Microsoft_Naive_Bayes", *uses, parameters=parameters)
    done = convert(
        *SUPPORT, structure("S", columns, odd, Collation="Latin1_General_CS_AS", Novelty=1)
    )
    assert [line.partition(":")[0] for line in done.omissions] == [
        "structure [S], column [Sure]",
        "structure [S], column [Band]",
        "structure [S], column [Code]",
        "structure [S]",
        "structure [S]",
        "model [Odd], parameter [MAXIMUM_STATES]",
        "model [Odd], parameter [SPEED]",
        "model [Odd], column [Sure]",
        "model [Odd], column [Band]",
    ]
    for name in ("Probability", "Thresholds", "NameColumn", "Collation", "Novelty", "REGRESSOR"):
        assert name in "".join(done.omissions)
    assert "(MAXIMUM_INPUT_ATTRIBUTES = 9)" in done.script
    assert rows(run(done, Shop=data), "SELECT COUNT(*) FROM S.CASES") == [(100,)]


def test_a_structure_on_a_cube_is_refused_by_name_with_its_models(convert):
    source = within("Source", tags(CubeID="Sales"), attributes='xsi:type="CubeDimensionBinding"')
    on_cube = major("MiningStructure", "On Cube", source, within("MiningModels", bayes("Groups")))
    with pytest.raises(dmxlite.DataError, match=r"structure \[On Cube\]: .* cube"):
        convert(on_cube)
    done = convert(on_cube, *SUPPORT, structure("Buyers", COLUMNS))
    assert done.omissions == [
        "structure [On Cube]: left out: its cases come from a cube",
        "model [Groups]: left out: its structure, [On Cube], is not in the script",
    ]


def test_a_repeated_name_replaces_nothing(convert):
    first, second = structure("A", COLUMNS, bayes()), structure("B", COLUMNS, bayes())
    done = convert(*SUPPORT, first, second, structure("a", COLUMNS[:1], id="z"))
    assert [each.name.text for each in definitions(done)] == ["A", "Bayes", "B"]
    assert [line.partition(":")[0] for line in done.omissions] == ["model [Bayes]", "structure [a]"]
