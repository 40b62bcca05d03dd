"""Writes Arrow columns as CSV and JSON, without rounding and a whole column at a time.

COPY and the shell share it. The shell may import this module, as it may `errors`.
"""

import json
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.common.names import unique_names


def is_table(datatype: pa.DataType) -> bool:
    """Whether an Arrow type is that of a nested table: a list of structs."""
    is_list = pa.types.is_list(datatype) or pa.types.is_large_list(datatype)
    return bool(is_list and pa.types.is_struct(datatype.value_type))


def csv_header(names: Sequence[str], separator: str = ",") -> str:
    """Return the line of column names that starts a CSV file."""
    return csv_lines(pa.table([pa.array([name]) for name in names], list(names)), separator)


def csv_lines(rows: pa.Table, separator: str = ",") -> str:
    """Return rows as CSV, each with its line end.

    NULL is an empty field, and empty text is `""`.
    """
    # With one column, only quotes keep a reader from taking another mark for the separator.
    marks = separator if rows.num_columns > 1 else ",;|\t"
    fields = [_csv_fields(column.combine_chunks(), marks) for column in rows.columns]
    # Readers skip an empty line, which would lose the row.
    null = '""' if len(fields) == 1 else ""
    lines = joined([field.fill_null(null) for field in fields], separator)
    return concatenated(joined([lines, "\n"]), "")


def json_objects(rows: pa.Table, separator: str) -> str:
    """Return rows as JSON objects, with `separator` between them."""
    columns = [column.combine_chunks() for column in rows.columns]
    return concatenated(_objects(rows.schema.names, columns), separator)


def _csv_fields(array: pa.Array, separators: str) -> pa.Array:
    texts = _texts(array)
    if pa.types.is_primitive(array.type):
        return texts
    # Quotes also tell empty text from NULL.
    needs_quotes = pc.match_substring_regex(texts, f'["{separators}\r\n]|^$')
    if not needs_quotes.true_count:
        return texts
    return pc.if_else(
        needs_quotes, joined(['"', pc.replace_substring(texts, '"', '""'), '"']), texts
    )


def _json_values(array: pa.Array) -> pa.Array:
    texts = _texts(array)
    if pa.types.is_floating(array.type):
        texts = pc.if_else(pc.is_finite(array), texts, None)
    elif not _is_bare_in_json(array.type):
        texts = _json_strings(texts)
    return texts.fill_null("null")


def _is_bare_in_json(datatype: pa.DataType) -> bool:
    tests = (is_table, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(datatype) for test in tests)


def _json_strings(texts: pa.Array) -> pa.Array:
    if not pc.match_substring_regex(texts, r'[^ -~]|["\\]').true_count:
        return joined(['"', texts, '"'])
    distinct = texts.dictionary_encode()
    quoted = [json.dumps(text) for text in distinct.dictionary.to_pylist()]
    return pa.array(quoted, pa.large_string()).take(distinct.indices)


def _objects(names: Sequence[str], columns: Sequence[pa.Array]) -> pa.Array:
    parts: list[pa.Array | str] = []
    for name, column in zip(unique_names(names, as_keys=True), columns, strict=True):
        parts += [f"{', ' if parts else '{'}{json.dumps(name)}: ", _json_values(column)]
    return joined([*parts, "}"])


def _texts(array: pa.Array) -> pa.Array:
    """Spell values as text: floats in the shortest form that reads back the same, and nested tables
    as JSON.
    """
    if is_table(array.type):
        return _table_texts(array)
    if pa.types.is_binary(array.type):
        return pa.array([value and value.hex() for value in array.to_pylist()], pa.large_string())
    texts = array.cast(pa.large_string())
    if pa.types.is_timestamp(array.type):
        return pc.replace_substring_regex(
            pc.replace_substring(texts, " ", "T"), r"\.0+(\D|$)", r"\1"
        )
    return texts


def _table_texts(lists: pa.Array) -> pa.Array:
    rows = lists.flatten()
    objects = _objects([field.name for field in rows.type], rows.flatten())
    ends = pc.cumulative_sum(lists.value_lengths().fill_null(0).cast(pa.int64()))
    offsets = pa.concat_arrays([pa.array([0]), ends])
    tables = pa.LargeListArray.from_arrays(offsets, objects, mask=lists.is_null())
    return joined(["[", pc.binary_join(tables, _text(", ")), "]"])


def joined(parts: Sequence[pa.Array | str], separator: str = "") -> pa.Array:
    """Join columns of large strings and fixed texts, row by row. A NULL makes its row NULL."""
    operands = [_text(part) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*operands, _text(separator))


def concatenated(texts: pa.Array, separator: str) -> str:
    """Join all the values of a column into one text."""
    as_one_list = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    return str(pc.binary_join(as_one_list, _text(separator))[0].as_py())


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())
