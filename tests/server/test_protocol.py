"""Execute, Discover, sessions and faults, as XML on the wire."""

import time
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from dmxlite.server.values import column_name, element_name
from tests.server.serving import (
    FIELD,
    NIL,
    PREDICT,
    XMLA,
    envelope,
    execution,
    serving,
    session_header,
)

ECHO = "SELECT {} FROM Buyers"
SCRATCH = "CREATE SESSION MINING MODEL Mine (Id LONG KEY, y TEXT DISCRETE PREDICT) USING Microsoft_Decision_Trees"
ROWSET = """<Value><xsd:schema><xsd:complexType name="row"><xsd:sequence>
  <xsd:element name="Id" type="xsd:int"/>
  <xsd:element name="Town" type="xsd:string" sql:field="Home Town"/>
  <xsd:element name="Items" maxOccurs="unbounded"><xsd:complexType><xsd:sequence>
    <xsd:element name="Unit_x0020_Price" type="xsd:double"/>
  </xsd:sequence></xsd:complexType></xsd:element>
</xsd:sequence></xsd:complexType></xsd:schema>{}</Value>"""
JOIN = "SELECT {} FROM Buyers NATURAL PREDICTION JOIN @InputRowset AS t"


def declared(answer):
    columns = answer.root.iterfind("{*}schema/{*}complexType/{*}sequence/{*}element")
    return [(each.get(FIELD), each.get("name"), each.get("type")) for each in columns]


def test_columns_are_typed_and_their_names_escaped(client):
    answer = client.execute(
        ECHO.format("7 AS [Bike Buyer], 0.1 AS [$P], 'a<&\"b', CDate('2020-02-29 13:00'), TRUE")
    )
    assert answer.root.tag == f"{{{XMLA}:rowset}}root"
    assert declared(answer) == [
        ("Bike Buyer", "Bike_x0020_Buyer", "xsd:long"),
        ("$P", "_x0024_P", "xsd:double"),
        ("Expression", "Expression", "xsd:string"),
        ("Expression", "Expression_2", "xsd:dateTime"),
        ("Expression", "Expression_3", "xsd:boolean"),
    ]
    assert answer.rows == [["7", "0.1", 'a<&"b', "2020-02-29T13:00:00", "true"]]


@given(st.text(st.characters(codec="utf-8") | st.sampled_from("_x0020"), min_size=1))
def test_any_name_survives_as_an_element(name):
    assert column_name(ElementTree.fromstring(f"<{element_name(name)}/>").tag) == name


def test_escaped_surrogates_are_joined_or_replaced():
    assert column_name("_xD83D__xDE00_a_xD800_") == "\U0001f600a\ufffd"


def test_a_nested_table_repeats_its_element(client, db):
    text = PREDICT.replace("Bought", "PredictHistogram(Bought) AS h")
    ((expected,),) = db.execute(text).fetchall()
    found = client.execute(text).root.findall("{*}row/{*}h")
    assert [float(each.findtext("{*}_x0024_PROBABILITY")) for each in found] == [
        row["$PROBABILITY"] for row in expected
    ]
    assert [each.findtext("{*}Bought") for each in found] == ["1", "0", ""]
    assert found[2].find("{*}Bought").get(NIL) == "true"


def test_rows_are_valid_by_the_schema_that_comes_with_them(client):
    for answer in (
        client.execute("SELECT * FROM Buyers.CONTENT"),
        client.discover("DMSCHEMA_MINING_MODELS"),
        client.discover("DISCOVER_SCHEMA_ROWSETS"),
    ):
        root = etree.fromstring(answer.body).find(".//{*}root")
        schema = etree.XMLSchema(etree.fromstring(etree.tostring(root[0])))
        root.remove(root[0])
        assert len(root)
        schema.assertValid(root)


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        ('<Value xsi:type="xsd:int"> -35 </Value>', "long", "-35"),
        ('<Value xsi:type="xsd:float">1E-3</Value>', "double", "0.001"),
        ('<Value xsi:type="xsd:boolean">1</Value>', "boolean", "true"),
        (
            '<Value xsi:type="xsd:dateTime">2020-01-01T01:00:00+01:00</Value>',
            "dateTime",
            "2020-01-01T00:00:00",
        ),
        ("<Value> 007 '&#13;\né</Value>", "string", " 007 '\r\né"),
        ('<Value xsi:nil="true"/>', "string", None),
    ],
)
def test_a_scalar_parameter_keeps_its_type(client, value, kind, text):
    answer = client.execute(ECHO.format("@v AS v"), parameters={"@V": value})
    assert (declared(answer)[0][2], answer.rows) == (f"xsd:{kind}", [[text]])


def test_a_rowset_parameter_with_a_nested_table(client):
    item = "<Items><Unit_x0020_Price>{}</Unit_x0020_Price></Items>".format
    rows = (
        f"<row><Id>1</Id><Town>Leek</Town>{item(1.5)}{item(2)}</row>"
        f"<row><Town>Ely</Town></row><row><Id xsi:nil='true'/><Town>Ely</Town>{item(4)}</row>"
    )
    text = JOIN.format("t.Id, Bought, (SELECT [Unit Price] FROM t.Items)")
    root = client.execute(text, parameters={"InputRowset": ROWSET.format(rows)}).root
    assert [list(row.itertext()) for row in root.iterfind("{*}row")] == [
        ["1", "0", "1.5", "2.0"],
        ["1"],
        ["1", "4.0"],
    ]


def test_a_rowset_parameter_needs_no_schema(client):
    rows = "".join(
        f"<row><Home_x0020_Town>{town}</Home_x0020_Town></row>" for town in ("Leek", "Ely")
    )
    answer = client.execute(
        JOIN.format("Bought"), parameters={"InputRowset": f"<Value>{rows}</Value>"}
    )
    assert answer.rows == [["0"], ["1"]]


def test_a_result_can_be_sent_back_as_a_parameter(client):
    query = "SELECT NODE_CAPTION, NODE_SUPPORT, NODE_DISTRIBUTION FROM {}"
    first = client.execute(query.format("Buyers.CONTENT"))
    root = first.body.decode().partition("<return>")[2].partition("</return>")[0]
    again = query.format("Buyers PREDICTION JOIN @r AS t ON Buyers.[Home Town] = t.NODE_CAPTION")
    second = client.execute(again, parameters={"r": f"<Value>{root}</Value>"})
    assert len(first.rows) == 4
    # A parameter's columns have plain types, and not those documented for the content.
    as_text = first.body.replace(b"xsd:anyType", b"xsd:string").replace(b"xsd:int", b"xsd:long")
    as_text = as_text.replace(b' xsi:type="xsd:string"', b"")
    assert second.body.rpartition(b"</row>")[0] == as_text.rpartition(b"</row>")[0]


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ('<Value xsi:type="xsd:int">many</Value>', "'many' is not an xsd:long"),
        (f'<Value xsi:type="xsd:long">{2**63}</Value>', "is not an xsd:long"),
        (ROWSET.format("<row/><row><Id>x</Id></row>"), "column [Id], row 2: 'x' is not"),
        (ROWSET.format("<row><Twon>Ely</Twon></row>"), "undeclared element Twon"),
        (ROWSET.format("<row><Id>1</Id><Id>2</Id></row>"), "one value is needed"),
        ("<Value><other/></Value>", "not a rowset"),
    ],
)
def test_a_bad_parameter_is_named(client, value, said):
    fault = client.execute(JOIN.format("Bought"), parameters={"InputRowset": value}).fault
    assert "parameter @inputrowset" in fault
    assert said in fault


def test_notices_and_lost_characters_are_warnings(client):
    answer = client.execute(PREDICT.replace("Bought", "Chr(1), Bought").replace("Ely", "Rye"))
    assert answer.rows[0][0] == "\ufffd"
    unseen, lost = answer.warnings
    assert "Home Town" in unseen
    assert lost.startswith("1 character")


def test_content_chooses_the_parts_of_a_reply(client):
    def parts(**properties):
        return [each.tag.partition("}")[2] for each in client.execute(PREDICT, **properties).root]

    assert parts(Content="SchemaData") == ["schema", "row"]
    assert (parts(Content="Schema"), parts(Content="Data")) == (["schema"], ["row"])


@pytest.mark.parametrize("properties", [{"Content": "None"}, {"ExecutionMode": "Prepare"}])
def test_a_statement_that_is_only_verified_does_not_run(client, properties):
    assert client.execute("DROP MINING MODEL Buyers", **properties).fault is None
    assert "expected" in client.execute("DROP", **properties).fault


def test_discover_restricts_the_mining_rowsets(client):
    def columns(**restrictions):
        return client.discover("DMSCHEMA_MINING_COLUMNS", **restrictions).column("COLUMN_NAME")

    assert columns(MODEL_NAME="buyers", MODEL_CATALOG="Any") == ["Id", "Home Town", "Bought"]
    assert columns(IS_PREDICTABLE="true", MODEL_SCHEMA="") == ["Bought"]
    assert columns(ORDINAL_POSITION="<Value>1</Value><Value>3</Value>") == ["Id", "Bought"]
    assert columns(MODEL_NAME="x' OR 'a' = 'a") == []
    assert "MODEL_NAME" in client.discover("DMSCHEMA_MINING_COLUMNS", MODLE_NAME="x").fault


def test_every_listed_rowset_can_be_discovered(client):
    names = client.discover("DISCOVER_SCHEMA_ROWSETS").column("SchemaName")
    assert {"DMSCHEMA_MINING_MODELS", "DISCOVER_DATASOURCES", "DBSCHEMA_CATALOGS"} <= set(names)
    assert [name for name in names if not client.discover(name).rows] == [
        "DMSCHEMA_MINING_THRESHOLDS"
    ]


def test_tree_operations_walk_the_content(client):
    def nodes(**restrictions):
        answer = client.discover("DMSCHEMA_MINING_MODEL_CONTENT", **restrictions)
        return answer.column("NODE_UNIQUE_NAME")

    model, tree, left, right = nodes()
    for start, bits, expected in [
        (tree, 1, [left, right]),
        (left, 2, [right]),
        (left, 4 | 8, [tree, left]),
        (model, 16, [tree, left, right]),
        (right, 32, [model, tree]),
    ]:
        assert nodes(NODE_UNIQUE_NAME=start, TREE_OPERATION=bits) == expected


def test_a_session_keeps_its_own_models_until_it_ends(client):
    def models(header=""):
        return client.discover("DMSCHEMA_MINING_MODELS", header).column("MODEL_NAME")

    mine, other = client.begin(), client.begin()
    assert len(client.execute(SCRATCH, session_header(mine)).root) == 0
    assert client.execute(SCRATCH).fault is None
    assert models(session_header(mine)) == ["Buyers", "Mine"]
    assert models(session_header(other)) == models() == ["Buyers"]
    assert client.execute("", session_header(mine, "EndSession")).fault is None
    assert "no such session" in client.execute(PREDICT, session_header(mine)).fault


def test_sessions_are_limited_and_idle_ones_make_room(db, monkeypatch):
    begin = f'<BeginSession xmlns="{XMLA}"/>'
    with serving(db, max_sessions=1) as client:
        assert client.execute("SELEC", begin).fault  # That one takes no place.
        first = client.begin()
        assert "limit of 1 session" in client.execute("", begin).fault
        monkeypatch.setattr("dmxlite.server.sessions.monotonic", lambda: time.monotonic() + 3601)
        assert "no such session" in client.execute("", session_header(first)).fault
        assert client.begin() != first


def test_the_published_handshake_of_microsofts_clients(client):
    """[MS-SSAS] 2.1.2 and 3.1.3.2. .NET writes a byte-order mark, and may send in chunks."""
    flags = "X-Transport-Caps-Negotiation-Flags"
    version = '<Version Sequence="400" xmlns="http://schemas.microsoft.com/analysisservices/2003/engine/2"/>'
    for kind in "BeginGetSessionToken", "BeginSession":
        body = envelope(
            f'<Execute xmlns="{XMLA}"><Command><Statement/></Command></Execute>',
            f'<{kind} s:mustUnderstand="1" xmlns="{XMLA}"/>{version}',
        )
        headers = {flags: "0,0,0,1,1", "SOAPAction": f'"{XMLA}:Execute"'}
        answer = client.post(iter([b"\xef\xbb\xbf", body.encode()]), headers)
        assert (answer.status, answer.fault, answer.headers[flags]) == (200, None, "0,0,0,0,0")
        assert answer.headers.get_content_type() == "text/xml"
    header = session_header(answer.xml.find(".//{*}Session").get("SessionId"))
    found = client.discover(
        "DISCOVER_PROPERTIES", header, {"Catalog": "Adventure Works"}, PropertyName="Catalog"
    )
    assert found.column("Value") == ["Adventure Works"]
    failed = client.post(execution("SELEC"), headers)
    assert failed.status == 200
    assert failed.fault


def test_a_failure_is_a_fault_with_its_place_and_hint(client):
    answer = client.execute("SELECT Bougth FROM Buyers")
    assert answer.status == 500
    assert answer.fault.startswith("error at 1:8")
    assert answer.fault.endswith("did you mean [Bought]?")
    error = answer.xml.find(".//detail/Error")
    assert error.get("Description") == answer.fault
    assert (
        answer.xml.findtext(".//faultcode") == f"XMLForAnalysis.0x{int(error.get('ErrorCode')):X}"
    )


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("", "not well-formed"),
        (b"\xff\x00<", "not well-formed"),
        ("<Envelope><Body><Execute/></Body></Envelope>", "SOAP 1.1"),
        (envelope(""), "SOAP 1.1"),
        (envelope("<Fetch/>"), "no Fetch"),
        (envelope("<Execute/>"), "needs a Command"),
        (envelope("<Execute><Command><Backup/></Command></Execute>"), "Backup is not supported"),
        (envelope("<Discover/>"), "needs a RequestType"),
        (envelope("<Discover><RequestType>MDSCHEMA_CUBES</RequestType></Discover>"), "OLAP"),
        (execution(PREDICT, '<Lock s:mustUnderstand="1"/>'), "Lock must be understood"),
        (execution(PREDICT, Timeout="soon"), "Timeout"),
        (execution(PREDICT, parameters={"a": "<Value/>", "A": "<Value/>"}), "twice"),
        (
            execution(
                PREDICT, parameters={"a": f"<Value>{'<row>' * 5000}{'</row>' * 5000}</Value>"}
            ),
            "one value",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_request_is_explained(client, body, said):
    assert said in client.post(body).fault
