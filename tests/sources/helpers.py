from pathlib import Path

import pyarrow as pa

from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.locations import open_location
from dmxlite.sources.rows import Rows


def read(rows, monitor=None):
    """All the rows, after checking that each batch is valid and matches the promised schema."""
    batches = list(rows.batches(monitor or Monitor()))
    for batch in batches:
        batch.validate(full=True)
        assert batch.schema == rows.schema
    return pa.Table.from_batches(batches, rows.schema)


def tuples(rows, monitor=None):
    columns = [column.to_pylist() for column in read(rows, monitor).columns]
    return list(zip(*columns, strict=True))


class Batched(Rows):
    """A table in batches of one size. Records what was expected of it and how much was read."""

    def __init__(self, columns, size=1000):
        self.table = pa.table(columns)
        self.schema = self.table.schema
        self.size = size
        self.expected = None
        self.batches_read = 0

    def expecting(self, types):
        self.expected = dict(types)
        return self

    def batches(self, monitor):
        for batch in self.table.to_batches(self.size):
            self.batches_read += 1
            yield batch


def query(folder, sql, *types):
    """The rows of `sql`, expecting `types` of its columns in turn; None expects nothing."""
    rows = open_location(folder, Path()).query(sql)
    return rows.expecting({(n,): kind for n, kind in enumerate(types) if kind})
