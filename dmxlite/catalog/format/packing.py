"""Laying a value out as a file, and reading it back.

The file is an Arrow IPC stream of one row, with a column for each array and then one of JSON.
"""

import json
import struct
from typing import Any

import pyarrow as pa

from dmxlite.catalog.format.codec import decode, encode
from dmxlite.catalog.format.manifest import VERSION, require_known_version
from dmxlite.catalog.format.upgrades import upgrade

# Positions of fields in Arrow's Message.fbs.
_MESSAGE_HEADER = 2
_BATCH_COMPRESSION = 3


def pack(value: object) -> list[pa.Buffer]:
    """Return the bytes of a value's file, in pieces that share the arrays' memory."""
    arrays: list[pa.Array] = []
    text = json.dumps(encode(value, arrays), separators=(",", ":"), allow_nan=False)
    columns = {
        str(position): pa.LargeListArray.from_arrays([0, len(array)], array)
        for position, array in enumerate(arrays)
    }
    columns["json"] = pa.array([text], pa.large_string())
    batch = pa.record_batch(columns, metadata={"version": str(VERSION)})
    sink, options = _Pieces(), pa.ipc.IpcWriteOptions(allow_64bit=True)
    with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
        writer.write_batch(batch)
    return sink


class _Pieces(list[pa.Buffer]):
    """A file that keeps what it is handed. Arrow hands over an array's own buffers, uncopied."""

    closed = False

    def write(self, data: bytes | pa.Buffer) -> None:
        self.append(pa.py_buffer(data))


def unpack(data: bytes | memoryview) -> Any:
    """Read the value in a file, and upgrade it if it is of an earlier format.

    A file is refused if reading it could take memory out of proportion to its size.
    """
    messages = pa.ipc.MessageReader.open_stream(data)
    schema = pa.ipc.read_schema(messages.read_next_message())
    version = _version(schema)
    require_known_version(version)
    message = messages.read_next_message()
    if _is_compressed(message):
        raise ValueError("it is compressed")
    batch = pa.ipc.read_record_batch(message, schema)
    batch.validate()
    arrays = [column.values for column in batch.columns[:-1]]
    if not all(map(_is_flat, arrays)) or sum(each.nbytes for each in arrays) > len(data):
        raise ValueError("its arrays are not laid out as dmxlite writes them")
    batch.validate(full=True)
    saved = json.loads(batch["json"][0].as_py())
    upgrade(saved, arrays, version)
    return decode(saved, dict(enumerate(arrays)))


def version_of(data: bytes | memoryview) -> int:
    """Return the version of the format that a file was saved in."""
    return _version(pa.ipc.read_schema(pa.py_buffer(data)))


def _version(schema: pa.Schema) -> int:
    return int((schema.metadata or {}).get(b"version", 1))  # The first did not say.


def _is_flat(array: pa.Array) -> bool:
    """Say whether each value takes space in the file, as nulls and runs do not."""
    kind = array.type
    is_text = kind in (pa.string(), pa.large_string())
    return bool(is_text or (pa.types.is_primitive(kind) and kind != pa.null()))


def _is_compressed(message: pa.Message) -> bool:
    """Say whether a batch is compressed, by reading its FlatBuffers header.

    Arrow would inflate it to whatever size it claims, and has no option to refuse.
    """
    metadata = message.metadata.to_pybytes()

    def number(layout: str, position: int) -> int:
        return int(struct.unpack_from(layout, metadata, position)[0])

    def child(table: int, field: int) -> int | None:
        slots, slot = table - number("<i", table), 4 + 2 * field
        offset = number("<H", slots + slot) if slot < number("<H", slots) else 0
        return table + offset + number("<I", table + offset) if offset else None

    batch = child(number("<I", 0), _MESSAGE_HEADER)
    return batch is not None and child(batch, _BATCH_COMPRESSION) is not None
