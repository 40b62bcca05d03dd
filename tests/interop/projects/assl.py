"""Synthetic projects, in the shape that the designer and Management Studio save."""

from xml.sax.saxutils import escape, quoteattr

import dmxlite

NAMESPACES = (
    'xmlns="http://schemas.microsoft.com/analysisservices/2003/engine" '
    'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    'xmlns:xsd="http://www.w3.org/2001/XMLSchema" '
    'xmlns:ddl100_100="http://schemas.microsoft.com/analysisservices/2008/engine/100/100"'
)
_SOURCE_TYPES = {"Long": "Integer", "Text": "WChar"}


def tags(**values):
    return "".join(f"<{tag}>{escape(str(value))}</{tag}>" for tag, value in values.items())


def within(tag, *parts, attributes=""):
    return f"<{tag} {attributes}>{''.join(parts)}</{tag}>"


def major(tag, name, *parts, id=None):
    return within(tag, tags(ID=id or name, Name=name), *parts, attributes=NAMESPACES)


def data_source(name="Shop", *parts, connection="Provider=SQLNCLI11.1;Data Source=.", id=None):
    return major("DataSource", name, tags(ConnectionString=connection), *parts, id=id)


def _properties(values):
    return " ".join(f"msprop:{name}={quoteattr(value)}" for name, value in values.items())


def view_table(id, columns, calculated=None, **properties):
    """`columns` is names with spaces between, or a mapping from ID to name."""
    names = {name: name for name in columns.split()} if isinstance(columns, str) else columns
    fields = {key: {"DbColumnName": name} for key, name in names.items()}
    for name, sql in (calculated or {}).items():
        fields[name] = {"DbColumnName": name, "ComputedColumnExpression": sql, "IsLogical": "True"}
    if "QueryDefinition" not in properties:
        properties = {"DbSchemaName": "dbo"} | properties
    elements = (f'<xs:element name="{key}" {_properties(each)}/>' for key, each in fields.items())
    return within(
        "xs:element",
        within("xs:complexType", within("xs:sequence", *elements)),
        attributes=f'name="{id}" {_properties({"DbTableName": id} | properties)}',
    )


def view(*tables, name="Shop View", source="Shop", constraints="", annotations=""):
    data_set = within(
        "xs:element",
        within("xs:complexType", within("xs:choice", *tables)),
        constraints,
        attributes='name="Shop_x0020_View" msdata:IsDataSet="true"',
    )
    schema = within(
        "xs:schema",
        data_set,
        annotations,
        attributes='xmlns="" xmlns:xs="http://www.w3.org/2001/XMLSchema" '
        'xmlns:msdata="urn:schemas-microsoft-com:xml-msdata" '
        'xmlns:msprop="urn:schemas-microsoft-com:xml-msprop"',
    )
    return major("DataSourceView", name, tags(DataSourceID=source), within("Schema", schema))


def item(tag, bound, data_type, **settings):
    table, column = bound.split(".")
    source = within(
        "Source", tags(TableID=table, ColumnID=column), attributes='xsi:type="ColumnBinding"'
    )
    return within(tag, tags(DataType=_SOURCE_TYPES.get(data_type, data_type), **settings), source)


def flags(*words):
    return within("ModelingFlags", *(tags(ModelingFlag=word) for word in words))


def column(name, data_type, content, bound, *parts, id=None, cleaning=None, **settings):
    return within(
        "Column",
        tags(ID=id or name, Name=name, Type=data_type, Content=content, **settings),
        tags(IsKey="true") if content.startswith("Key") else "",
        within("KeyColumns", item("KeyColumn", bound, data_type, **(cleaning or {}))),
        *parts,
        attributes='xsi:type="ScalarMiningStructureColumn"',
    )


def nested(name, foreign_keys, *columns):
    """`foreign_keys` maps `table.column` to its type."""
    keys = (item("ForeignKeyColumn", bound, kind) for bound, kind in foreign_keys.items())
    return within(
        "Column",
        tags(ID=name, Name=name),
        within("ForeignKeyColumns", *keys),
        within("Columns", *columns),
        attributes='xsi:type="TableMiningStructureColumn"',
    )


def use(source, usage=None, *parts, name=None, inner=(), **settings):
    return within(
        "Column",
        tags(ID=name or source, Name=name or source, SourceColumnID=source, **settings),
        tags(Usage=usage) if usage else "",
        within("Columns", *inner) if inner else "",
        *parts,
    )


def model(name, algorithm, *uses, parameters=None, id=None, **settings):
    kinds = {int: "int", float: "double", str: "string"}
    listed = (
        within(
            "AlgorithmParameter",
            tags(Name=key),
            within("Value", escape(str(value)), attributes=f'xsi:type="xsd:{kinds[type(value)]}"'),
        )
        for key, value in (parameters or {}).items()
    )
    return major(
        "MiningModel",
        name,
        tags(Algorithm=algorithm, **settings),
        within("AlgorithmParameters", *listed),
        within("Columns", *uses),
        id=id,
    )


def structure(name, columns, *models, view="Shop View", holdout=None, id=None, **settings):
    binding = 'xsi:type="DataSourceViewBinding"'
    return major(
        "MiningStructure",
        name,
        within("Source", tags(DataSourceViewID=view), attributes=binding),
        within("Columns", *columns),
        within("MiningModels", *models) if models else "",
        tags(**{f"ddl100_100:Holdout{key}": value for key, value in (holdout or {}).items()}),
        tags(**settings),
        id=id,
    )


def saved(folder, *documents):
    """Each in a file of its own, with the byte-order mark that the designer writes."""
    folder.mkdir(exist_ok=True)
    suffixes = {
        "<DataSource": "ds",
        "<DataSourceView": "dsv",
        "<MiningStructure": "dmm",
        "<Role": "role",
    }
    for number, document in enumerate(documents):
        suffix = suffixes.get(document.partition(" ")[0], "xmla")
        (folder / f"{number}.{suffix}").write_text(document, "utf-8-sig")
    return folder


def run(conversion, **sources):
    db = dmxlite.connect(sources=sources)
    db.executescript(conversion.script)
    return db


def rows(db, query):
    return db.execute(query).fetchall()


# A small project, for tests that vary one part of it.
PEOPLE = view_table("People", "Id Age Town Bought")
PEOPLE_CSV = "Id,Age,Town,Bought\n" + "".join(
    f"{n},{20 + n % 50},{['Leek', 'Bath'][n % 2]},{n % 2}\n" for n in range(100)
)
COLUMNS = (
    column("Id", "Long", "Key", "People.Id"),
    column("Age", "Long", "Continuous", "People.Age"),
    column("Town", "Text", "Discrete", "People.Town"),
    column("Bought", "Long", "Discrete", "People.Bought"),
)
USES = (use("Id", "Key"), use("Town"), use("Bought", "PredictOnly"))


def bayes(name="Bayes", **settings):
    return model(name, "Microsoft_Naive_Bayes", *USES, **settings)


BUYERS = structure("Buyers", COLUMNS, bayes())
