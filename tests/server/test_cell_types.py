"""What ADOMD.NET needs of the wire. .ci/adomd checks the same with the client itself."""

from datetime import datetime

import pyarrow as pa
import pytest

import dmxlite
from tests.server.serving import FIELD, serving

CELL_TYPE = "{http://www.w3.org/2001/XMLSchema-instance}type"


@pytest.fixture(scope="module")
def client():
    db = dmxlite.connect()
    rows = [{"Id": n, "Size": f"{n % 2}.5", "Age": n, "Pay": 2 * n + n % 3} for n in range(60)]
    db.executescript(
        """
        CREATE MINING STRUCTURE S (Id LONG KEY, Size TEXT DISCRETE, Age LONG CONTINUOUS,
          Pay DOUBLE CONTINUOUS LOG_NORMAL);
        ALTER MINING STRUCTURE S ADD MINING MODEL Line (Id, Age, Pay PREDICT)
          USING Microsoft_Linear_Regression;
        ALTER MINING STRUCTURE S ADD MINING MODEL Groups (Id, Size, Age)
          USING Microsoft_Clustering (CLUSTER_COUNT = 2);
        INSERT INTO S BY NAME @rows;
        ALTER MINING STRUCTURE S ADD MINING MODEL Idle (Id, Size PREDICT) USING Microsoft_Naive_Bayes;
        CREATE MINING MODEL Trend (Id LONG KEY TIME, Size TEXT KEY, Pay DOUBLE CONTINUOUS PREDICT)
          USING Microsoft_Time_Series (FORECAST_METHOD = 'ARTXP');
        INSERT INTO Trend (Id, Size, Pay) (SELECT Int(Id / 2.0), Size, Pay FROM @rows)""",
        {"rows": pa.Table.from_pylist(rows)},
    )
    with serving(db) as client:
        yield client


def declared(answer):
    columns = answer.root.iterfind(".//{*}complexType[@name='row']//{*}element[@type]")
    return [(column.get(FIELD), column.get("type").removeprefix("xsd:")) for column in columns]


@pytest.mark.parametrize(
    ("rowset", "types"),
    [
        ("MODELS", "MODEL_GUID uuid SERVICE_TYPE_ID unsignedInt TRAINING_SET_SIZE unsignedLong"),
        ("STRUCTURES", "HOLDOUT_MAXPERCENT unsignedByte HOLDOUT_SEED unsignedLong"),
        ("COLUMNS", "ORDINAL_POSITION unsignedInt DATA_TYPE unsignedShort NUMERIC_SCALE short"),
        ("SERVICES", "PREDICTION_LIMIT unsignedInt CONTROL int SERVICE_GUID uuid"),
        ("SERVICE_PARAMETERS", "PARAMETER_FLAGS unsignedInt HELP_CONTEXT int"),
        ("STRUCTURE_COLUMNS", "COLUMN_FLAGS unsignedInt"),
        ("FUNCTIONS", "HELP_CONTEXT int"),
        ("MODEL_CONTENT_PMML", "SIZE unsignedInt"),
        (
            "MODEL_CONTENT",
            "NODE_TYPE int CHILDREN_CARDINALITY unsignedInt VALUETYPE int ATTRIBUTE_VALUE anyType",
        ),
    ],
)
def test_rowsets_have_the_documented_types(client, rowset, types):
    name, words = f"DMSCHEMA_MINING_{rowset}", types.split()
    for answer in client.discover(name), client.execute(f"SELECT * FROM $SYSTEM.{name}"):
        found = declared(answer)
        assert set(found) >= set(zip(words[::2], words[1::2], strict=True))
        assert [column for column, kind in found if kind == "long"] == []


@pytest.mark.parametrize(
    ("query", "types"),
    [
        ("SELECT NODE_TYPE AS a, NODE_TYPE + 1, 1 AS NODE_TYPE FROM Line.CONTENT", "int long long"),
        ("SELECT b FROM (SELECT c.NODE_TYPE AS b FROM Line.CONTENT AS c); -- Done", "int"),
        (
            "SELECT FLATTENED (SELECT VALUETYPE AS k FROM NODE_DISTRIBUTION) FROM Line.CONTENT",
            "int",
        ),
        ("SELECT NODE_TYPE, COUNT(*) FROM Line.CONTENT GROUP BY NODE_TYPE", "int long"),
        ("SELECT Id AS NODE_TYPE, Age AS [Content] FROM S.CASES", "long long"),
        ("SELECT PartitionSize FROM (CALL SystemGetAccuracyResults(S, Line, 1, 'Pay'))", "int"),
        (
            "CALL System.GetModelAttributes('Line')",
            "int string string boolean boolean int string string boolean long",
        ),
    ],
)
def test_a_type_follows_its_column_and_not_its_name(client, query, types):
    assert [kind for _, kind in declared(client.execute(query))] == types.split()


@pytest.mark.parametrize("flattened", ["", "FLATTENED"])
def test_figures_are_numbers_and_states_are_text(client, flattened):
    answer = client.execute(
        f"""SELECT {flattened} (SELECT ATTRIBUTE_VALUE, VALUETYPE FROM NODE_DISTRIBUTION)
        FROM Groups.CONTENT WHERE NODE_TYPE = 1"""
    )
    cells = [(cell.text, kind) for cell in answer.root.iter() if (kind := cell.get(CELL_TYPE))]
    states = [(text, "xsd:string") for text in ("Missing", "0.5", "1.5", "Missing")]
    assert cells == [*states, ("29.5", "xsd:double")]


def test_rowsets_have_guids_and_restrictions_in_order(client):
    answer = client.discover("DISCOVER_SCHEMA_ROWSETS", SchemaName="DMSCHEMA_MINING_MODELS")
    assert answer.column("SchemaGuid") == ["3add8a77-d8b9-11d2-8d2a-00e029154fde"]
    names = answer.column("Restrictions/{*}Name")
    assert names[4:7] == ["SERVICE_NAME", "SERVICE_TYPE_ID", "MINING_STRUCTURE"]


def test_a_discover_has_what_the_object_model_reads(client):
    idle = client.discover("DMSCHEMA_MINING_MODELS", MODEL_NAME="Idle")
    assert idle.column("TRAINING_SET_SIZE") == ["0"]
    assert datetime.fromisoformat(*idle.column("LAST_PROCESSED")).year == 1699
    columns = client.discover("DMSCHEMA_MINING_COLUMNS", MODEL_NAME="Line")
    assert columns.column("DISTRIBUTION") == ["LogNormal"]


@pytest.mark.parametrize(
    ("restrictions", "ids"),
    [
        ({"MODEL_NAME": "groups", "NODE_TYPE": 5}, ["001", "002"]),
        ({"MODEL_NAME": "Groups", "NODE_CAPTION": "Cluster 2"}, ["002"]),
        ({"MODEL_NAME": "Groups", "NODE_UNIQUE_NAME": "001", "TREE_OPERATION": 1}, []),
        ({"MODEL_NAME": "Idle"}, []),
        ({"MODEL_NAME": "Absent"}, []),
    ],
)
def test_the_content_of_one_model(client, restrictions, ids):
    answer = client.discover("DMSCHEMA_MINING_MODEL_CONTENT", **restrictions)
    assert answer.column("NODE_UNIQUE_NAME") == ids


def test_series_are_attributes_and_their_keys_have_states(client):
    attributes = client.execute("CALL GetModelAttributes('Trend')")
    assert attributes.column("ATTRIBUTE_NAME") == ["0.5:Pay", "1.5:Pay"]
    assert client.execute("SELECT DISTINCT Size FROM Trend").rows == [[None], ["0.5"], ["1.5"]]
