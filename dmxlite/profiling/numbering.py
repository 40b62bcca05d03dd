"""A key for rows that have none."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dmxlite.profiling.reading import row_hashes
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Expected, Rows

NUMBER_COLUMN = "RowNumber"


class NumberedRows(Rows):
    """A last column counts from 1 in the order of the rows' hashes, never that of the source."""

    def __init__(self, rows: Rows) -> None:
        self.schema = rows.schema.append(pa.field(NUMBER_COLUMN, pa.int64()))
        self._rows = rows

    def expecting(self, types: Expected) -> Rows:
        own = {path: kind for path, kind in types.items() if path[0] < len(self._rows.schema)}
        return NumberedRows(self._rows.expecting(own))

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        batches, hashes = [], [np.zeros(0, np.uint64)]
        for batch in self._rows.batches(monitor):
            monitor.check()
            batches.append(batch)
            hashes.append(row_hashes(batch.columns))
        order = np.argsort(np.concatenate(hashes))
        numbers = np.empty(len(order), np.int64)
        numbers[order] = np.arange(1, len(order) + 1)
        for batch in batches:
            own, numbers = np.split(numbers, [len(batch)])
            yield pa.record_batch([*batch.columns, own], schema=self.schema)
