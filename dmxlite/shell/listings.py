"""A model's content, drawn as the tree that it is.

The catalog's objects, as the $SYSTEM rowsets describe them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import dmxlite
from dmxlite.common.display.text import cropped, visible
from dmxlite.errors import bracket, counted, did_you_mean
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
_Node: TypeAlias = dict[str, Any]
_DEFAULT_DEPTH = 4
_MOST_CHILDREN = 25
_MOST_STATES = 3
_HIDDEN = " [+]"
_ROOT_TYPES = (2, 25)  # Of a tree that classifies, and of one that estimates.
_TREE_NODE_TYPES = (*_ROOT_TYPES, 3, 4)  # With the splits and the leaves.
_CLUSTER_TYPE = 5
_ESTIMATE, _BUCKET = 3, 5  # Of VALUETYPE. Those after a bucket belong to formulas.
_BOX_TWIGS = ("├─ ", "└─ ", "│  ", "   ")
_ASCII_TWIGS = ("|- ", "`- ", "|  ", "   ")
_NODES = """
    SELECT NODE_UNIQUE_NAME AS Id, PARENT_UNIQUE_NAME AS Parent, NODE_TYPE AS Type,
        NODE_CAPTION AS Caption, ATTRIBUTE_NAME AS Attribute, NODE_SUPPORT AS Cases,
        NODE_DESCRIPTION AS Description,
        (SELECT ATTRIBUTE_NAME AS Attribute, ATTRIBUTE_VALUE AS Value, PROBABILITY AS Share,
            VALUETYPE AS Type FROM NODE_DISTRIBUTION) AS Outcomes
    FROM {}.CONTENT"""


def describe(session: ShellSession, name: str) -> None:
    if not name:
        if not sum(map(session.show_table, _LISTS.values())):
            session.terminal.status(r"the catalog is empty; \help start shows how to begin")
    elif _named(_objects(session), name) or not _describe_source(session, name):
        for kind, found in _find(session, name):
            session.show_table(f"{_LISTS[kind]} WHERE {kind}_NAME = @name", name=found["Name"])
            session.show_table(_COLUMNS[kind], name=found["Name"])


def show_dmx(session: ShellSession, name: str) -> None:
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


def _describe_source(session: ShellSession, name: str) -> bool:
    """For `source`, `source.table` or `table`. False if it is none of those."""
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
        {"Column": name, "Type": kind, "First value": str(first[at]) if first else ""}
        for at, (name, kind, *_) in enumerate(result.description or ())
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
    """A structure and a model may share a name."""
    return [(kind, row) for kind, row in known if row["Name"].lower() == unquoted(name).lower()]


def _find(session: ShellSession, name: str) -> list[_Object]:
    if found := _named(known := _objects(session), name):
        return found
    hint = did_you_mean(unquoted(name), (row["Name"] for _, row in known))
    raise dmxlite.Error(f"there is no model or structure {bracket(unquoted(name))}", hint=hint)


def show_tree(session: ShellSession, argument: str) -> None:
    with_depth = re.fullmatch(r"(.+?) +([0-9]{1,9})", argument)
    name, depth = (with_depth[1], int(with_depth[2])) if with_depth else (argument, _DEFAULT_DEPTH)
    children: dict[str | None, list[_Node]] = defaultdict(list)
    for node in session.query(_NODES.format(bracket(unquoted(name)))):
        if node["Caption"] or node["Parent"] is None:  # The others hold only numbers.
            children[node["Parent"]].append(node)
    (root,) = children[None]
    if not children[root["Id"]]:
        session.terminal.status(rf"it has no named nodes to draw; \report {name} shows it")
        return
    root["Caption"] = root["Caption"] or unquoted(name)
    # A model's own node says nothing where its children are decision trees.
    tops = [node for node in children[root["Id"]] if node["Type"] in _TREE_NODE_TYPES] or [root]
    twigs = _BOX_TWIGS if session.terminal.encoding == "utf-8" else _ASCII_TWIGS
    lines = [line for top in tops for line in _lines(top, children, depth, twigs)]
    width = session.terminal.width
    session.show_text("".join(f"{cropped(visible(line), width)}\n" for line in lines))
    if any(line.endswith(_HIDDEN) for line in lines):
        session.terminal.status(rf"\tree {name} {depth + 2} goes deeper")


def _lines(
    top: _Node, children: dict[str | None, list[_Node]], depth: int, twigs: tuple[str, ...]
) -> Iterator[str]:
    pending: list[tuple[_Node | str, str, str, int]] = [(top, "", "", 0)]
    while pending:
        node, twig, margin, level = pending.pop()
        if isinstance(node, str):
            yield twig + node
            continue
        below: list[_Node | str] = [*children[node["Id"]]]
        hidden = _HIDDEN if below and level == depth else ""
        yield twig + _label(node) + hidden
        if len(below) > _MOST_CHILDREN:
            below[_MOST_CHILDREN:] = [f"... {len(below) - _MOST_CHILDREN:,} more"]
        for number, child in enumerate([] if hidden else reversed(below)):
            is_last = number == 0
            pending.append((child, margin + twigs[is_last], margin + twigs[2 + is_last], level + 1))


def _label(node: _Node) -> str:
    is_top = node["Type"] in _ROOT_TYPES
    caption = (is_top and node["Attribute"]) or node["Caption"]
    cases = f": {counted(round(node['Cases']), 'case')}" if node["Cases"] else ""
    outcomes = ", ".join(_outcomes(node)) if node["Type"] in _TREE_NODE_TYPES else ""
    if node["Type"] == _CLUSTER_TYPE:
        outcomes = (node["Description"] or "").replace(" , ", ", ")
    return f"{caption}{cases}{outcomes and ' -> '}{outcomes}"


def _outcomes(node: _Node) -> list[str]:
    own = [row for row in node["Outcomes"] if row["Attribute"] == node["Attribute"]]
    if means := [row for row in own if row["Type"] == _ESTIMATE]:
        mean = means[0]["Value"]
        return [f"mean {float(mean):.6g}" if re.fullmatch(r"[-+.\de]+", mean) else f"mean {mean}"]
    states = [row for row in own if row["Type"] <= _BUCKET and row["Share"] >= 0.005]
    states.sort(key=lambda row: -row["Share"])
    return [f"{row['Value']} ({row['Share']:.0%})" for row in states[:_MOST_STATES]]
