"""The catalog's objects, as the $SYSTEM rowsets describe them."""

import re
from typing import Any

import dmxlite
from dmxlite.errors import bracket, did_you_mean
from dmxlite.shell.session import Session

_LISTS = {
    "data source": """
        SELECT DATASOURCE_NAME AS [Data source] FROM $SYSTEM.MDSCHEMA_INPUT_DATASOURCES""",
    "structure": """
        SELECT STRUCTURE_NAME AS Structure, IS_POPULATED AS Loaded,
            HOLDOUT_ACTUAL_SIZE AS [Test cases]
        FROM $SYSTEM.DMSCHEMA_MINING_STRUCTURES""",
    "model": """
        SELECT MODEL_NAME AS Model, MINING_STRUCTURE AS Structure, SERVICE_NAME AS Algorithm,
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


def describe(session: Session, name: str) -> None:
    if name:
        for kind, found in _find(session, name):
            session.show_table(f"{_LISTS[kind]} WHERE {kind}_NAME = @name", name=found["Name"])
            session.show_table(_COLUMNS[kind], name=found["Name"])
    elif not sum(map(session.show_table, _LISTS.values())):
        session.terminal.status(r"the catalog is empty; \help shows how to begin")


def show_dmx(session: Session, name: str) -> None:
    """A model comes after its structure, so that the text can be run."""
    statements = []
    for kind, found in _find(session, name):
        if kind == "model":
            statements.append(_find(session, bracket(found["Structure"]))[0][1]["Statement"])
        statements.append(found["Statement"])
    session.last_input = "\n".join(f"{each};\n" for each in dict.fromkeys(statements))
    session.show_text(session.last_input)


def unquoted(name: str) -> str:
    """A command takes a name with or without brackets or quotes."""
    if quoted := re.fullmatch(r"""\[.*(\])|'.*(')|".*(")""", name):
        mark = quoted[quoted.lastindex or 0]
        return name[1:-1].replace(mark * 2, mark)
    return name


def _find(session: Session, name: str) -> list[tuple[str, dict[str, Any]]]:
    """A structure and a model may share a name."""
    name = unquoted(name)
    known = [
        (kind, row)
        for kind, structure in (("structure", "STRUCTURE_NAME"), ("model", "MINING_STRUCTURE"))
        for row in session.query(
            f"SELECT {kind}_NAME AS Name, {structure} AS Structure, "
            f"CREATION_STATEMENT AS Statement FROM $SYSTEM.DMSCHEMA_MINING_{kind}S"
        )
    ]
    if found := [(kind, row) for kind, row in known if row["Name"].lower() == name.lower()]:
        return found
    hint = did_you_mean(name, (row["Name"] for _, row in known))
    if any(
        row["Data source"].lower() == name.lower() for row in session.query(_LISTS["data source"])
    ):
        hint = r"that is a data source; \help openquery shows how to see its rows"
    raise dmxlite.Error(f"there is no model or structure {bracket(name)}", hint=hint)
