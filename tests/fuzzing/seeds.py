"""Valid inputs to start from."""

from pathlib import Path

from tests.interop.projects import assl
from tests.interop.projects.test_files import SCRIPTS, batch, create
from tests.server.serving import XMLA, envelope, execution, session_header

_SAMPLE = Path(__file__).parents[2] / "samples" / "ssas_project"
_TABLE = 'Id,Name,Size,Day\r\n1,"Ann ""A"", jr",1.5,2020-01-31\r\n2,Zoë,,2021-02-01 10:00\r\n3,"a\nb",-2e3,\r\n'
CSV_FILES = [
    _TABLE.encode(),
    _TABLE.encode("utf-16"),
    _TABLE.encode("cp1252"),
    _TABLE.replace(",", ";").replace("1.5", "1,5").encode("utf-8-sig"),
    b"Id\tName\tSize\tDay\n1\tNULL\t007\t1/2/2020\n2\t\tNaN\t12/31/2020\n",
]
_ROWSET = """<Value><root><xsd:schema><xsd:complexType name="row"><xsd:sequence>
<xsd:element name="Town" type="xsd:string"/><xsd:element name="N" sql:field="A b" type="xsd:int"/>
<xsd:element name="Basket"><xsd:complexType><xsd:sequence><xsd:element name="Item" type="xsd:string"/>
</xsd:sequence></xsd:complexType></xsd:element></xsd:sequence></xsd:complexType></xsd:schema>
<row><Town>E</Town><N>1</N><Basket><Item>tea</Item></Basket></row><row><N xsi:nil="true"/></row></root></Value>"""
_BARE_ROWS = """<Value><row><Town>L</Town><A_x0020_b xsi:type="xsd:double">1</A_x0020_b>
<Basket><Item>tea</Item></Basket></row></Value>"""
_SCALARS = {
    "string": "E",
    "int": "7",
    "unsignedLong": "7",
    "double": "1.5",
    "decimal": "1.5",
    "boolean": "true",
    "dateTime": "2020-01-31T10:00:00Z",
    "date": "2020-01-31",
    "base64Binary": "AAEC",
}
_DISCOVERIES = {
    "DISCOVER_SCHEMA_ROWSETS": "",
    "DISCOVER_PROPERTIES": "<PropertyName><Value>Catalog</Value></PropertyName>",
    "DMSCHEMA_MINING_COLUMNS": "<MODEL_NAME>M</MODEL_NAME><IS_INPUT>true</IS_INPUT>",
    "DMSCHEMA_MINING_MODELS": "<SERVICE_TYPE_ID>1</SERVICE_TYPE_ID><DATE_CREATED/>",
    "DMSCHEMA_MINING_MODEL_CONTENT": "<MODEL_NAME>M</MODEL_NAME><NODE_TYPE>9</NODE_TYPE>"
    "<NODE_UNIQUE_NAME>0</NODE_UNIQUE_NAME><TREE_OP>17</TREE_OP>",
}


def xmla_requests():
    join = "SELECT t.*, PredictHistogram(Bought) FROM M NATURAL PREDICTION JOIN @r AS t"
    echo = "SELECT @v AS v, Bought FROM M NATURAL PREDICTION JOIN (SELECT @v AS Town) AS t"
    requests = [
        *(execution(join, parameters={"r": rows}, Timeout=5) for rows in (_ROWSET, _BARE_ROWS)),
        *(
            execution(echo, parameters={"v": f'<Value xsi:type="xsd:{kind}">{value}</Value>'})
            for kind, value in _SCALARS.items()
        ),
        execution("SELECT * FROM M.CONTENT", f'<BeginSession xmlns="{XMLA}"/>', Content="Schema"),
        execution("SELECT 1", session_header("A", "EndSession"), ExecutionMode="Prepare"),
        envelope("<Execute><Command><Cancel><SessionID/></Cancel></Command></Execute>"),
        *(
            envelope(
                f"<Discover><RequestType>{name}</RequestType><Restrictions>"
                f"<RestrictionList>{restrictions}</RestrictionList></Restrictions></Discover>"
            )
            for name, restrictions in _DISCOVERIES.items()
        ),
    ]
    return [each.encode() for each in requests]


def project_scripts():
    sample = [path.read_text("utf-8-sig") for path in sorted(_SAMPLE.iterdir())]
    whole = [[each[each.find("?>") + 2 :] if "?>" in each else each for each in sample], _baskets()]
    scripts = [batch(*map(create, documents)) for documents in whole]
    scripts += [text for name, text in SCRIPTS.items() if name != "deep"]
    return [each.encode() for each in scripts]


def _baskets():
    view = assl.view(
        assl.view_table("Orders", "Id Town Age", {"Old": "CASE WHEN Age > 60 THEN 1 ELSE 0 END"}),
        assl.view_table("Lines", "Id Item Price", QueryDefinition="SELECT * FROM dbo.Lines"),
    )
    cleaning = {"NullProcessing": "ZeroOrBlank", "Trimming": "LeftRight"}
    buckets = {"DiscretizationMethod": "EqualAreas", "DiscretizationBucketCount": 4}
    columns = [
        assl.column("Id", "Long", "Key", "Orders.Id"),
        assl.column(
            "Town", "Text", "Discrete", "Orders.Town", assl.flags("NotNull"), cleaning=cleaning
        ),
        assl.column("Age", "Long", "Discretized", "Orders.Age", **buckets),
        assl.column("Old", "Double", "Continuous", "Orders.Old", Distribution="Normal"),
        assl.nested(
            "Items",
            {"Lines.Id": "Long"},
            assl.column("Item", "Text", "Key", "Lines.Item"),
            assl.column("Price", "Double", "Continuous", "Lines.Price"),
        ),
    ]
    model = assl.model(
        "Trees",
        "Microsoft_Decision_Trees",
        assl.use("Id", "Key"),
        assl.use("Old", None, assl.flags("REGRESSOR")),
        assl.use("Items", "Predict", inner=[assl.use("Item", "Key")], Filter="[Price] <= 2"),
        parameters={"MINIMUM_SUPPORT": 5, "COMPLEXITY_PENALTY": 0.5, "FORCE_REGRESSOR": "Old"},
        AllowDrillThrough="true",
        Filter="EXISTS(SELECT * FROM [Items] WHERE [Item] = 'tea') AND Town <> 'Ely'",
    )
    holdout = {"MaxPercent": 30, "Seed": 1}
    return [assl.data_source(), view, assl.structure("Baskets", columns, model, holdout=holdout)]
