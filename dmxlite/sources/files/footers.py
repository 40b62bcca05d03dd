"""Recognises a last row of totals, which spreadsheets and reports put under a table."""

import math
import re
from collections.abc import Iterable
from enum import Enum

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.schema import spell
from dmxlite.sources.values.cells import Cells

_LABEL = re.compile(r"[\s\"|;,]*(grand )?totals?:? *($|[\"|;,\t])", re.IGNORECASE)
# The values may have been rounded after they were added up.
_ROUNDING = 1e-3


class Footer(Enum):
    """What a last row that says Total turned out to be. Each value is the end of a notice."""

    TOTALS = "holds the totals of the others, and was skipped"
    DOUBTFUL = "says Total but is no column's sum, and was read as data"
    UNFIT = "says Total but has a number that does not fit the rows above, and was read as data"


def says_total(line: str) -> bool:
    """Whether a row's first cell that holds anything says Total."""
    return bool(_LABEL.match(line))


def footer_of(columns: Iterable[Cells]) -> Footer:
    """Judge a last row that says Total. The word may also be a name, so the row's numbers decide.

    Each must be the sum or the mean of those above it, and at least one the sum.
    """
    has_sum = has_misfit = False
    for above, last in filter(None, map(_numbers, columns)):
        total = pc.sum(above, min_count=0).as_py()
        if math.isclose(total, last, rel_tol=_ROUNDING):
            has_sum |= bool(last) and len(above) > 1
        elif not len(above) or not _is_rounded(total / len(above), last):
            has_misfit = True
    if not has_sum:
        return Footer.DOUBTFUL
    return Footer.UNFIT if has_misfit else Footer.TOTALS


def _numbers(column: Cells) -> tuple[pa.ChunkedArray, float] | None:
    """Return the numbers above a column's last row, and the number in that row, if it has one."""
    values = pa.chunked_array(list(column.guessed))
    if values.type not in (pa.int64(), pa.float64()) or not values[-1].is_valid:
        return None
    values = values.cast(pa.float64(), safe=False)
    return values[:-1].drop_null(), values[-1].as_py()


def _is_rounded(exact: float, shown: float) -> bool:
    places = len(spell(shown).partition(".")[2])
    return math.isclose(exact, shown, rel_tol=_ROUNDING, abs_tol=0.5 * 10**-places)
