"""A source's column, converted for the model column that it is mapped to."""

from collections.abc import Iterable

import pyarrow as pa

from dmxlite.cases.columns import ModelColumn, ModelTable, Table
from dmxlite.cases.reading import ColumnReader, TableReader
from dmxlite.cases.store import SourceColumn
from dmxlite.cases.stored import NestedRows, Stored
from dmxlite.runtime.monitor import Monitor


def read_mapped(
    used: ModelColumn | ModelTable, feed: SourceColumn, parts: Iterable[pa.Array], monitor: Monitor
) -> Stored | NestedRows:
    """`parts` go end to end. A table has only its mapped columns, under the model's names."""
    reader: ColumnReader | TableReader
    if isinstance(used, ModelTable):
        mapped = tuple(each.renamed for each in used.columns if each.name in feed.fields)
        reader = TableReader(Table(used.name, mapped), feed.fields)
    else:
        reader = ColumnReader(used.renamed)
    for values in parts:
        monitor.check()
        reader.add(values)
    return reader.finish(monitor) if isinstance(reader, TableReader) else reader.finish()
