"""What COPY's targets share, be they files or tables: modes, checks and errors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from dmxlite.errors import BindError, DataError, OperationalError, bracket
from dmxlite.runtime.monitor import Monitor


class Mode(Enum):
    """What to do about a target that exists."""

    REFUSE = None
    OVERWRITE = "OVERWRITE"
    APPEND = "APPEND"


Batches: TypeAlias = Iterable[pa.RecordBatch]
# Writes every batch, or else changes nothing. Column names are unique, whatever their case.
Target: TypeAlias = Callable[[pa.Schema, Batches, Mode, Monitor], None]


@dataclass(frozen=True)
class FileCopy:
    """One COPY to a file, as the writer of its format is given it."""

    path: Path
    schema: pa.Schema
    batches: Batches
    mode: Mode
    has_content: bool  # The file is there, and is not empty.
    is_raw: bool  # Text that could run as a formula is to get no guard.
    monitor: Monitor

    @property
    def appends(self) -> bool:
        """Whether the file's rows are to be written again, before the batches."""
        return self.has_content and self.mode is Mode.APPEND


def already_exists(target: object) -> OperationalError:
    """Return the error for a target that exists, when COPY may neither overwrite nor append."""
    return OperationalError(
        f"{target} already exists",
        hint="add WITH OVERWRITE to replace it, or WITH APPEND to add rows to it",
    )


def ends_in_totals(target: object) -> DataError:
    """Return the error for appending below a row of totals."""
    return DataError(
        f"cannot append to {target}: its last row holds totals, which would then be read as data",
        hint="remove that row",
    )


def require_flat(schema: pa.Schema, kind: str) -> None:
    """Refuse nested tables. `kind` names what cannot hold them, such as "a workbook"."""
    for field in schema:
        if pa.types.is_nested(field.type):
            raise BindError(
                f"{kind} cannot hold the nested table {bracket(field.name)}",
                hint="write SELECT FLATTENED, or copy to a .parquet or .jsonl file",
            )


def appended_order(schema: pa.Schema, existing: Sequence[str], target: object) -> list[int]:
    """Return where each of a file's columns is in the result, which must have the same ones."""
    if not has_columns(schema, existing):
        raise other_columns(schema, existing, target)
    positions = {name.lower(): position for position, name in enumerate(schema.names)}
    return [positions[name.lower()] for name in existing]


def has_columns(schema: pa.Schema, names: Sequence[str]) -> bool:
    """Whether the result's columns are just these, in any order and letter case."""
    return sorted(map(str.lower, schema.names)) == sorted(map(str.lower, names))


def other_columns(schema: pa.Schema, existing: Sequence[str], target: object) -> BindError:
    """Return the error for appending to a target whose columns are not the query's."""
    theirs, ours = (", ".join(map(bracket, names)) for names in (existing, schema.names))
    return BindError(
        f"cannot append to {target}: it has the columns {theirs}, and the query has {ours}",
        hint="name the query's columns with AS, or use WITH OVERWRITE",
    )
