"""Writing SOAP replies: a rowset, an empty result or a fault."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count, islice, repeat
from typing import NamedTuple

import pyarrow as pa

import dmxlite
from dmxlite.common.markup import UNWRITABLE
from dmxlite.errors import counted
from dmxlite.server.cell_types import ANY_TYPE, CellType, CellTypes, type_of_value
from dmxlite.server.requests import SOAP
from dmxlite.server.sessions import OversizedResultError
from dmxlite.server.settings import MEGABYTE
from dmxlite.server.values import attribute, element_name, qualified, text, type_of

XMLA = "urn:schemas-microsoft-com:xml-analysis"
ROWSET = "urn:schemas-microsoft-com:xml-analysis:rowset"
_CELLS_AT_A_TIME = 20_000
_LARGEST_REMEMBERED_BYTES = 10_000  # About 200 columns.
_SCHEMA = (
    f'<xsd:schema targetNamespace="{ROWSET}" xmlns:sql="urn:schemas-microsoft-com:xml-sql" '
    'elementFormDefault="qualified"><xsd:element name="root"><xsd:complexType>'
    '<xsd:sequence minOccurs="0" maxOccurs="unbounded"><xsd:element name="row" type="row"/>'
    "</xsd:sequence></xsd:complexType></xsd:element>{}"
    '<xsd:complexType name="row"><xsd:sequence>{}</xsd:sequence></xsd:complexType></xsd:schema>'
)
_UUID = (
    '<xsd:simpleType name="uuid"><xsd:restriction base="xsd:string">'
    '<xsd:pattern value="[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"/>'
    "</xsd:restriction></xsd:simpleType>"
)
_ENVELOPE = f'<?xml version="1.0" encoding="utf-8"?><soap:Envelope xmlns:soap="{SOAP}">'
_END = "</soap:Body></soap:Envelope>"
_PREFIXES = (
    'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    'xmlns:xsd="http://www.w3.org/2001/XMLSchema"'
)
_LONGEST_FAULT = 4000
# OLE DB's HRESULTs.
_CODES = {
    dmxlite.AccessError: 0x80070005,
    dmxlite.InterfaceError: 0x80070057,
    dmxlite.NotSupportedError: 0x80004001,
    dmxlite.ProgrammingError: 0x80040E14,
    dmxlite.DataError: 0x80040E07,
    dmxlite.Error: 0x80004005,
}


class Reply(NamedTuple):
    """The bytes of an answer, and whether they are a fault."""

    body: bytes
    is_fault: bool = False


class ReplyContent:
    """The content of a reply. It is held until it is whole, so that a failure is a plain fault."""

    def __init__(self, most_mb: float) -> None:
        self._most_mb = most_mb
        self._pieces: list[bytes] = []
        self._size = 0
        self._replaced = 0
        self._namespace = f"{XMLA}:empty"

    def add_rowset(self, pieces: Iterable[str]) -> None:
        """Add a rowset's XML, piece by piece, and fail as soon as it is over the size limit."""
        self._namespace = ROWSET
        for piece in pieces:
            written, replaced = UNWRITABLE.subn("\ufffd", piece)
            self._pieces.append(written.encode())
            self._size += len(self._pieces[-1])
            self._replaced += replaced
            if self._size > self._most_mb * MEGABYTE:
                raise OversizedResultError(self._most_mb)

    def reply(self, method: str, session_id: str | None, notices: list[str]) -> Reply:
        """Wrap the content in its envelope, with the notices as warnings."""
        if self._replaced:
            lost = counted(self._replaced, "character")
            notices = [*notices, f"{lost} that XML cannot hold replaced by U+FFFD"]
        session = f'<Session xmlns="{XMLA}" SessionId="{session_id}"/>'
        start = (
            f"{_ENVELOPE}{f'<soap:Header>{session}</soap:Header>' if session_id else ''}"
            f'<soap:Body><{method}Response xmlns="{XMLA}"><return>'
            f'<root xmlns="{self._namespace}" {_PREFIXES}>'
        )
        end = f"{_messages(notices)}</root></return></{method}Response>{_END}"
        return Reply(b"".join([start.encode(), *self._pieces, _encoded(end)]))


def fault(error: dmxlite.Error) -> Reply:
    """Return an error as a SOAP fault, with the nearest of OLE DB's codes."""
    code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
    said = str(error)[:_LONGEST_FAULT]
    body = (
        f"{_ENVELOPE}<soap:Body><soap:Fault><faultcode>XMLForAnalysis.0x{code:08X}</faultcode>"
        f"<faultstring>{text(said)}</faultstring>"
        f'<detail><Error ErrorCode="{code}" {_described(said)}/></detail></soap:Fault>{_END}'
    )
    return Reply(_encoded(body), is_fault=True)


def _messages(notices: list[str]) -> str:
    warnings = "".join(f'<Warning WarningCode="1" {_described(each)}/>' for each in notices)
    return warnings and f'<Messages xmlns="{XMLA}:exception">{warnings}</Messages>'


def _described(message: str) -> str:
    return f'Description="{attribute(message)}" Source="dmxlite" HelpFile=""'


def _encoded(markup: str) -> bytes:
    return UNWRITABLE.sub("\ufffd", markup).encode()


class RowsetWriter:
    """Writes a table as an XMLA rowset: its `schema`, and then a `row` element for each row.

    With `nil`, a NULL keeps its place in the row. A column in `types` is declared as that type.
    """

    def __init__(self, fields: Iterable[pa.Field], nil: bool, types: CellTypes) -> None:
        fields = list(fields)
        self._nil = nil
        self._types = {declared.column: declared for declared in types}
        self._positions = {field.name: position for position, field in enumerate(fields)}
        self._declarations: list[str] = []
        self._writers: list[Callable[[Sequence[pa.Array]], list[str]]] = []
        taken: set[str] = set()
        numbers = count(2)
        for field in fields:
            tag = plain = element_name(field.name)
            while tag in taken:  # Most computed columns are called Expression.
                tag = f"{plain}_{next(numbers)}"
            taken.add(tag)
            self._add(field, tag)
        has_uuid = any(declared.name == "uuid" for declared in types)
        self.schema = _SCHEMA.format(_UUID * has_uuid, "".join(self._declarations))

    def rows(self, batch: pa.RecordBatch) -> Iterator[str]:
        """Yield a batch's XML in pieces, so that a limit is noticed soon."""
        step = max(1, _CELLS_AT_A_TIME // len(self._writers))
        for start in range(0, len(batch), step):
            part = batch if len(batch) <= step else batch.slice(start, step)
            yield "".join([f"<row>{cells}</row>" for cells in self._cells(part.columns)])

    def _cells(self, columns: Sequence[pa.Array]) -> Iterator[str]:
        return map("".join, zip(*(write(columns) for write in self._writers), strict=True))

    def _add(self, field: pa.Field, tag: str) -> None:
        start = f'<xsd:element sql:field="{attribute(field.name)}" name="{tag}" minOccurs="0"'
        position = len(self._writers)
        if pa.types.is_list(field.type):
            types = tuple(
                declared.within(field.name)
                for declared in self._types.values()
                if declared.column.startswith(f"{field.name}.")
            )
            inner = RowsetWriter(field.type.value_type, self._nil, types)
            self._declarations.append(
                f'{start} maxOccurs="unbounded"><xsd:complexType><xsd:sequence>'
                f"{''.join(inner._declarations)}</xsd:sequence></xsd:complexType></xsd:element>"
            )
            self._writers.append(lambda columns: inner._tables(columns[position], tag))
            return
        kind, null = type_of(field.type), f'<{tag} xsi:nil="true"/>' if self._nil else ""
        declared = self._types.get(field.name, CellType(field.name, kind.name))
        self._declarations.append(f'{start} type="{qualified(declared.name)}" nillable="true"/>')

        def plain(columns: Sequence[pa.Array]) -> list[str]:
            return [
                null if value is None else f"<{tag}>{kind.write(value)}</{tag}>"
                for value in columns[position].to_pylist()
            ]

        def typed(columns: Sequence[pa.Array]) -> list[str]:
            """Write cells that each state their own type."""
            beside = self._positions.get(declared.value_types or "")
            value_types = repeat(None) if beside is None else columns[beside].to_pylist()
            return [
                null
                if value is None
                else f'<{tag} xsi:type="xsd:{type_of_value(value, value_type).name}">'
                f"{text(value)}</{tag}>"
                for value, value_type in zip(
                    columns[position].to_pylist(), value_types, strict=False
                )
            ]

        self._writers.append(typed if declared.name == ANY_TYPE else plain)

    def _tables(self, tables: pa.ListArray, tag: str) -> list[str]:
        """Write a column of nested tables. Each repeats its element for each of its rows."""
        rows = (f"<{tag}>{cells}</{tag}>" for cells in self._cells(tables.flatten().flatten()))
        return ["".join(islice(rows, size or 0)) for size in tables.value_lengths().to_pylist()]


_cached_writer = lru_cache(maxsize=256)(RowsetWriter)


def rowset_writer(schema: pa.Schema, nil: bool, types: CellTypes) -> RowsetWriter:
    """Return a writer for a schema. Those of small schemas are cached."""
    is_small = schema.serialize().size <= _LARGEST_REMEMBERED_BYTES
    return (_cached_writer if is_small else RowsetWriter)(schema, nil, types)
