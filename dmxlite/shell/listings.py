"""The `\\describe` and `\\dmx` commands, which list the catalog's objects from schema rowsets."""

import re
from contextlib import suppress
from typing import Any, TypeAlias

import dmxlite
from dmxlite.errors import bracket, did_you_mean
from dmxlite.shell.session import ShellSession

_Object: TypeAlias = tuple[str, dict[str, Any]]  # Its kind, and its row.
_LISTS = {
    "data source": """
        SELECT DATASOURCE_NAME AS [Data source] FROM $SYSTEM.MDSCHEMA_INPUT_DATASOURCES""",
    "structure": """
        SELECT STRUCTURE_NAME AS Structure, IS_POPULATED AS Loaded,
            HOLDOUT_ACTUAL_SIZE AS [Test cases]
        FROM $SYSTEM.DMSCHEMA_MINING_STRUCTURES""",
    "model": """
        SELECT MODEL_NAME AS Model, MINING_STRUCTURE AS Structure,
            IIf(Left(SERVICE_NAME, 10) = 'Microsoft_', Mid(SERVICE_NAME, 11), SERVICE_NAME)
                AS Algorithm,
            PREDICTION_ENTITY AS Predicts, TRAINING_SET_SIZE AS [Trained on]
        FROM $SYSTEM.DMSCHEMA_MINING_MODELS""",
}
_COLUMN = """
    CASE WHEN CONTAINING_COLUMN IS NULL THEN '' ELSE '  ' END + COLUMN_NAME AS [Column],
    CASE DATA_TYPE WHEN 20 THEN 'LONG' WHEN 5 THEN 'DOUBLE' WHEN 7 THEN 'DATE'
        WHEN 11 THEN 'BOOLEAN' WHEN 130 THEN 'TEXT' ELSE 'TABLE' END AS Type,
    '' + CONTENT_TYPE AS Content, '' + MODELING_FLAG AS Flags"""
_COLUMNS = {
    "model": f"""
        SELECT {_COLUMN}, IS_INPUT AS Input, IS_PREDICTABLE AS Predictable
        FROM $SYSTEM.DMSCHEMA_MINING_COLUMNS WHERE MODEL_NAME = @name""",
    "structure": f"""
        SELECT {_COLUMN}
        FROM $SYSTEM.DMSCHEMA_MINING_STRUCTURE_COLUMNS WHERE STRUCTURE_NAME = @name""",
}


def describe(session: ShellSession, name: str) -> None:
    """List all objects, or show the columns or tables of the one that is named."""
    if not name:
        if not sum(map(session.show_table, _LISTS.values())):
            session.terminal.status(r"the catalog is empty; \help start shows how to begin")
    elif _named(_objects(session), name) or not _describe_source(session, name):
        for kind, found in _find(session, name):
            session.show_table(f"{_LISTS[kind]} WHERE {kind}_NAME = @name", name=found["Name"])
            session.show_table(_COLUMNS[kind], name=found["Name"])


def show_dmx(session: ShellSession, name: str) -> None:
    """Print the DMX that creates an object.

    A model follows its structure, so the text can be run.
    """
    statements = []
    for kind, found in _find(session, name):
        if kind == "model":
            statements.append(_find(session, bracket(found["Structure"]))[0][1]["Statement"])
        statements.append(found["Statement"])
    session.last_input = "\n".join(f"{each};\n" for each in dict.fromkeys(statements))
    session.show_text(session.last_input)


def unquoted(name: str) -> str:
    """Remove any brackets or quotes from around a name. Commands take names either way."""
    if quoted := re.fullmatch(r"""\[.*(\])|'.*(')|".*(")""", name):
        mark = quoted[quoted.lastindex or 0]
        return name[1:-1].replace(mark * 2, mark)
    return name


def _describe_source(session: ShellSession, name: str) -> bool:
    """Describe `source`, `source.table` or `table`. Return False if the name is none of those."""
    sources = [row["Data source"] for row in session.query(_LISTS["data source"])]
    first, dot, table = name.partition(".")
    for source in sources:
        if source.lower() == unquoted(name).lower():
            _show_tables(session, source)
            return True
        if dot and source.lower() == unquoted(first).lower():
            _show_columns(session, source, unquoted(table))
            return True
    for source in sources:
        tables: list[str] = []
        with suppress(dmxlite.Error):  # One that has moved should not hide the others.
            tables = _tables(session, source)
        if unquoted(name).lower() in map(str.lower, tables):
            _show_columns(session, source, unquoted(name))
            return True
    return False


def _tables(session: ShellSession, source: str) -> list[str]:
    return session.ask(lambda connection: connection.tables(source))


def _show_tables(session: ShellSession, source: str) -> None:
    import pyarrow as pa

    if not session.show_rows(pa.table({"Table": _tables(session, source)})):
        session.terminal.status("it holds no file of data, or is a database")
    session.terminal.status(rf"\d {source}.TABLE shows a table's columns")


def _show_columns(session: ShellSession, source: str, table: str) -> None:
    import pyarrow as pa

    # Double quotes are the one way to write an odd name that every dialect of SQL has.
    spelt = table if re.fullmatch(r"[\w.]+", table) else '"' + table.replace('"', '""') + '"'
    text = f"SELECT TOP 1 * FROM OPENQUERY({bracket(source)}, @sql)"
    sql = {"sql": f"SELECT * FROM {spelt}"}
    result = session.ask(lambda connection: connection.execute(text, sql))
    first = result.fetchone()
    rows = [
        {"Column": name, "Type": kind, "First value": str(first[position]) if first else ""}
        for position, (name, kind, *_) in enumerate(result.description or ())
    ]
    session.show_rows(pa.Table.from_pylist(rows))


def _objects(session: ShellSession) -> list[_Object]:
    return [
        (kind, row)
        for kind, structure in (("structure", "STRUCTURE_NAME"), ("model", "MINING_STRUCTURE"))
        for row in session.query(
            f"SELECT {kind}_NAME AS Name, {structure} AS Structure, "
            f"CREATION_STATEMENT AS Statement FROM $SYSTEM.DMSCHEMA_MINING_{kind}S"
        )
    ]


def _named(known: list[_Object], name: str) -> list[_Object]:
    """Return the objects that have this name. A structure and a model may share one."""
    return [(kind, row) for kind, row in known if row["Name"].lower() == unquoted(name).lower()]


def _find(session: ShellSession, name: str) -> list[_Object]:
    if found := _named(known := _objects(session), name):
        return found
    hint = did_you_mean(unquoted(name), (row["Name"] for _, row in known))
    raise dmxlite.Error(f"there is no model or structure {bracket(unquoted(name))}", hint=hint)
