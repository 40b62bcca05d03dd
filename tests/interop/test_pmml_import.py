"""CREATE MINING MODEL FROM PMML, of documents that dmxlite would not write."""

import math
from itertools import product

import pyarrow as pa
import pytest

import dmxlite
from tests.interop import documents as make
from tests.interop.composite_documents import COMPOSITE, A, B, call, computing
from tests.interop.documents import document, imported
from tests.interop.models import assert_same, exported, predictions

FOREIGN = make.FOREIGN | COMPOSITE
GRID = list(
    product(
        [None, -3.0, -1.0, 0.0, 0.1, 0.1 + 1e-9, 0.7, 2.5],
        [None, -2.0, 0.0, 0.5, 1.0, 1.5, 2.0],
        [None, "red", "green", "deep blue", "pink"],
    )
)
CASES = pa.table([range(len(GRID)), *map(list, zip(*GRID, strict=True))], ["Id", "a", "b", "c"])
OUTPUT = '<Output><OutputField name="p" optype="continuous" dataType="double" feature="probability" value="yes"/></Output>'


@pytest.mark.parametrize("name", FOREIGN)
def test_a_document_is_scored_as_jpmml_scores_it(name, jpmml):
    text = FOREIGN[name]
    db = imported(text)
    if "ClusteringModel" in text:
        output = '<Output><OutputField name="y" optype="categorical" dataType="string" feature="predictedDisplayValue"/></Output>'
        expected, _ = jpmml(text.replace("</MiningSchema>", f"</MiningSchema>{output}"), CASES)
        assert predictions(db, "m", ["Cluster()"], CASES) == [expected["y"]]
        return
    is_number = 'functionName="classification"' not in text.partition("<MiningSchema>")[0]
    asked = text if is_number else text.replace("</MiningSchema>", f"</MiningSchema>{OUTPUT}", 1)
    expected, _ = jpmml(asked, CASES)
    expected["y"] = [None if value in (math.inf, -math.inf) else value for value in expected["y"]]
    assert len(set(expected["y"]) - {None}) > 1
    assert_same(predictions(db, "m", ["y"], CASES)[0], expected["y"])
    if not is_number:
        (chances,) = predictions(db, "m", ["PredictProbability(y, 'yes')"], CASES)
        assert_same(chances, [each or 0.0 for each in expected["p"]])


@pytest.mark.parametrize("name", FOREIGN)
def test_an_imported_model_exports_as_sql(name, engine, tmp_path):
    (dialect, run), db = engine, imported(FOREIGN[name])
    if (dialect, name) == ("sqlite", "tree_single_precision"):
        with pytest.raises(dmxlite.NotSupportedError, match="single precision, which SQLite"):
            exported(db, "m", tmp_path / "m.sql", "SQL 'sqlite'")
        return
    if any(word in name for word in ("probit", "median", "erf", "CDF")):
        with pytest.raises(dmxlite.NotSupportedError, match="which SQL lacks"):
            exported(db, "m", tmp_path / "m.sql", f"SQL '{dialect}'")
        return
    _, values, *_ = run(exported(db, "m", tmp_path / "m.sql", f"SQL '{dialect}'"), CASES).values()
    assert_same(values, predictions(db, "m", ["Cluster()" if "centres" in name else "y"], CASES)[0])


def test_a_median_passes_over_missing_values():
    cases = pa.table({"a": [1.0, None, None], "b": [7.0, 7.0, None], "c": ["red"] * 3})
    db = imported(computing(call("median", A, B, 2)))
    assert predictions(db, "m", ["y"], cases) == [[2, 4.5, 2]]


@pytest.mark.parametrize("function", ["isIn", "equal"])
def test_digits_that_are_matched_with_text_are_text(function):
    test = call(function, '<FieldRef field="c"/>', 0)
    db = imported(computing(call("if", test, 1, 2)).replace("green", "0"))
    assert predictions(db, "m", ["y"], pa.table({"c": ["red", "0", "deep blue"]})) == [[2, 1, 2]]


def test_a_chain_of_derived_fields_may_be_longer_than_expressions_may_nest():
    links = (
        make.derived(f"d{n + 1}", call("+", f'<FieldRef field="d{n}"/>', 1)) for n in range(1500)
    )
    content = make.transformations(make.derived("d0", A), *links) + make.table(0, d1500=1)
    assert predictions(imported(make.regression(content)), "m", ["y"], CASES[-1:]) == [[1502.5]]


OLD_TREE = """<?xml version="1.0" encoding="utf-16"?>
<PMML version="2.1" xmlns="http://www.dmg.org/PMML-2_1">
  <Header copyright="none"/>
  <MiningBuildTask><Extension name="structure"><Anything/></Extension></MiningBuildTask>
  <DataDictionary numberOfFields="3">
    <DataField name="Age" optype="continuous"/>
    <DataField name="Region" optype="categorical"><Value value="North"/><Value value="South"/></DataField>
    <DataField name="Bike Buyer" optype="categorical" dataType="integer">
      <Value value="Missing" property="missing"/><Value value="0"/><Value value="1"/>
    </DataField>
  </DataDictionary>
  <TreeModel modelName="Buyers" functionName="classification" splitCharacteristic="multiSplit">
    <MiningSchema>
      <MiningField name="Age"/><MiningField name="Region"/><MiningField name="Bike Buyer" usageType="predicted"/>
    </MiningSchema>
    <ModelStats><UnivariateStats field="Age"/></ModelStats>
    <Node score="0" recordCount="100"><Extension name="score" value="3"/><True/>
      <ScoreDistribution value="0" recordCount="55"/><ScoreDistribution value="1" recordCount="40"/>
      <Node score="1" recordCount="40">
        <CompoundPredicate booleanOperator="and">
          <SimplePredicate field="Age" operator="lessThan" value="40"/>
          <SimplePredicate field="Region" operator="isNotMissing"/>
        </CompoundPredicate>
        <ScoreDistribution value="Missing" recordCount="4"/>
        <ScoreDistribution value="0" recordCount="6"/><ScoreDistribution value="1" recordCount="30"/>
      </Node>
      <Node score="0" recordCount="60"><True/>
        <ScoreDistribution value="Missing" recordCount="1"/>
        <ScoreDistribution value="0" recordCount="49"/><ScoreDistribution value="1" recordCount="10"/>
      </Node>
    </Node>
  </TreeModel>
</PMML>"""


def test_a_tree_in_the_version_that_ssas_writes():
    db = dmxlite.connect()
    db.execute(f"CREATE MINING MODEL m FROM PMML '\ufeff\n{OLD_TREE}'")
    items = "[Bike Buyer], PredictProbability([Bike Buyer]), PredictSupport([Bike Buyer]), PredictNodeId([Bike Buyer])"
    query = (
        f"SELECT {items} FROM m NATURAL PREDICTION JOIN (SELECT 30 AS Age, @region AS Region) AS t"
    )
    assert db.execute(query, {"region": "NORTH"}).fetchall() == [(1, 30 / 40, 30, "1.1")]
    assert db.execute(query, {"region": "West"}).fetchall() == [(0, 49 / 60, 49, "1.2")]
    content = (
        "SELECT NODE_UNIQUE_NAME, PARENT_UNIQUE_NAME, NODE_CAPTION, NODE_SUPPORT FROM m.CONTENT"
    )
    assert db.execute(content).fetchall()[1:] == [
        ("1.0", "0", "All", 100),
        ("1.1", "1.0", "Age < 40 and Region not = Missing", 40),
        ("1.2", "1.0", "Otherwise", 60),
    ]


def test_an_imported_model_cannot_be_trained_and_gives_back_its_document(tmp_path):
    db = imported(FOREIGN["tree"])
    with pytest.raises(dmxlite.DataError, match="came from PMML, so it cannot be trained"):
        db.execute("INSERT OR REPLACE INTO m (Id, a, b, c) @rows", {"rows": CASES})
    for _ in range(2):  # The second replaces the first.
        assert FOREIGN["tree"] in exported(db, "m", tmp_path / "m.pmml", "PMML")


def test_a_case_that_gets_no_cluster_is_an_error():
    limited = make.DOUBLE + '<Interval closure="closedClosed" leftMargin="0" rightMargin="1"/>'
    db = imported(FOREIGN["centres"].replace(make.DOUBLE, limited, 1))
    with pytest.raises(dmxlite.DataError, match="calls invalid"):
        predictions(db, "m", ["Cluster()"], CASES)


def with_derived(content):
    return make.regression(make.transformations(make.derived("d", content)) + make.table(0, d=1))


def with_output(feature):
    output = f'<Output><OutputField name="twice" feature="{feature}"><Constant>2</Constant></OutputField></Output>'
    return make.regression(output + make.table(0, a=1))


TREE = FOREIGN["tree"]
REFUSED = {
    "<SupportVectorMachineModel>": document(
        make.NUMBER, "SupportVectorMachineModel", "regression", ""
    ),
    'multipleModelMethod="selectAll"': FOREIGN["sum"].replace('"sum"', '"selectAll"'),
    'activationFunction="radialBasis"': FOREIGN["network_tanh"].replace("tanh", "radialBasis"),
    'missingValueStrategy="weightedConfidence"': make.tree("weightedConfidence"),
    'noTrueChildStrategy="guess"': make.tree(if_none="guess"),
    'booleanOperator="xor"': TREE.replace('"or"', '"xor"'),
    "<Regression> in <Node>": TREE.replace("<True/>", "<True/><Regression/>"),
    'isScorable="false"': TREE.replace("<TreeModel", '<TreeModel isScorable="false"'),
    'invalidValueTreatment="asZero"': TREE.replace("asMissing", "asZero"),
    'dataType="time"': TREE.replace('"double"', '"time"'),
    "differ only in letter case, 'red' and 'RED'": TREE.replace("green", "RED"),
    "names differ only in letter case": TREE.replace('"b"', '"A"'),
    "text in a lessThan comparison of 'c'": TREE.replace("notEqual", "lessThan"),
    'modelType="CoxRegression"': make.general(
        make.NUMBER, "regression", 'modelType="CoxRegression"'
    ),
    'castInteger="floor"': FOREIGN["regression_treated"].replace("round", "floor"),
    "<PoissonDistribution>": FOREIGN["bayes"].replace("Gaussian", "Poisson"),
    'modelClass="distributionBased"': make.centres(model_class="distributionBased"),
    "<chebychev>": make.centres("chebychev"),
    "function sqrt() of 0": with_derived('<Apply function="sqrt"/>'),
    "text in substring()": with_derived(
        '<Apply function="substring"><FieldRef field="c"/></Apply>'
    ),
    "<Lag>": with_derived('<Lag field="a"/>'),
    "division of two integers": with_derived(
        '<Apply function="/"><Constant>1</Constant><Constant>2</Constant></Apply>'
    ),
    "nest over 60 deep": COMPOSITE["function_defined"].replace('"*"', '"square"').replace(A + A, A),
    "refer to themselves": with_derived('<FieldRef field="d"/>'),
    "'twice', with feature=\"transformedValue\"": with_output("transformedValue"),
}


@pytest.mark.parametrize("named", REFUSED)
def test_what_would_be_scored_differently_is_refused_by_name(named):
    with pytest.raises(dmxlite.NotSupportedError) as caught:
        imported(REFUSED[named])
    assert named in caught.value.message


INVALID = {
    "not well-formed": "<PMML>",
    "DOCTYPE": '<!DOCTYPE PMML [<!ENTITY a "b">]><PMML/>',
    "its root is <html>": "<html/>",
    "holds no model": "<PMML/>",
    "'z' is neither an input nor a derived field": make.regression(make.table(0, z=1)),
    "'NaN', which is not a finite number": make.regression(make.table("NaN")),
    "'x' is not of the type double": TREE.replace('"0.1"', '"x"'),
}


@pytest.mark.parametrize("reason", INVALID)
def test_a_faulty_document_is_explained(reason):
    with pytest.raises(dmxlite.DataError) as caught:
        imported(INVALID[reason])
    assert reason in caught.value.message


def test_a_column_lists_the_states_that_the_document_names():
    states = imported(TREE).execute("SELECT DISTINCT c FROM m").fetchall()
    assert states == [(None,), ("red",), ("green",), ("deep blue",)]


def test_the_services_say_which_kinds_of_model_load():
    query = "SELECT SERVICE_NAME, ALLOW_PMML_INITIALIZATION FROM $SYSTEM.DMSCHEMA_MINING_SERVICES"
    allowed = dict(dmxlite.connect().execute(query).fetchall())
    assert allowed["Microsoft_Decision_Trees"] and not allowed["Microsoft_Time_Series"]
