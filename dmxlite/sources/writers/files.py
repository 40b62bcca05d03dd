"""COPY to a file: it is written under a temporary name, and renamed when all is written."""

from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from dmxlite.errors import NotSupportedError, OperationalError
from dmxlite.runtime.files import failing_to, replacing, version_of
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.files.decoding import compression_of
from dmxlite.sources.formats.registry import format_of, writing_hint
from dmxlite.sources.writers.targets import (
    Batches,
    FileCopy,
    Mode,
    Target,
    already_exists,
)


def file_target(path: Path, is_raw: bool) -> Target:
    """Return the target that writes this file, in the format that its extension names."""
    known = format_of(path)
    if not known or not known.write or (compression_of(path) and not known.is_text):
        raise NotSupportedError(
            f"cannot tell from its name how to write {path.name}", hint=writing_hint()
        )
    writer = known.write

    def write(schema: pa.Schema, batches: Batches, mode: Mode, monitor: Monitor) -> None:
        with failing_to(f"write {path}"), replacing(path, monitor) as temporary:
            before = _version(path)
            if before and mode is Mode.REFUSE:
                raise already_exists(path)
            has_content = bool(before and path.stat().st_size)
            # Arrow closes what it is given, so it opens the file for itself.
            with pa.output_stream(temporary.name, compression_of(path)) as stream:
                writer(stream, FileCopy(path, schema, batches, mode, has_content, is_raw, monitor))
            monitor.check()
            # Other programs do not take the lock. An overwritten workbook keeps its other sheets.
            if (mode is not Mode.OVERWRITE or known.read_sheet) and _version(path) != before:
                raise OperationalError(f"something else wrote {path} while COPY ran")

    return write


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        return version_of(path)
    return None
