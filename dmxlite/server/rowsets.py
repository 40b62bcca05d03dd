"""Rows as an XMLA rowset: a schema, and then a `row` element each."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import count, islice

import pyarrow as pa

from dmxlite.server.values import attribute, element_name, type_of

ROWSET = "urn:schemas-microsoft-com:xml-analysis:rowset"
_CELLS_AT_A_TIME = 20_000
_LARGEST_REMEMBERED_BYTES = 10_000  # About 200 columns.
_SCHEMA = (
    f'<xsd:schema targetNamespace="{ROWSET}" xmlns:sql="urn:schemas-microsoft-com:xml-sql" '
    'elementFormDefault="qualified"><xsd:element name="root"><xsd:complexType>'
    '<xsd:sequence minOccurs="0" maxOccurs="unbounded"><xsd:element name="row" type="row"/>'
    "</xsd:sequence></xsd:complexType></xsd:element>"
    '<xsd:complexType name="row"><xsd:sequence>{}</xsd:sequence></xsd:complexType></xsd:schema>'
)


class RowsetWriter:
    """How one table's columns are written. With `nil`, a NULL keeps its place in the row."""

    def __init__(self, fields: Iterable[pa.Field], nil: bool) -> None:
        self._nil = nil
        self._declarations: list[str] = []
        self._writers: list[Callable[[pa.Array], list[str]]] = []
        taken: set[str] = set()
        numbers = count(2)
        for field in fields:
            tag = plain = element_name(field.name)
            while tag in taken:  # Most computed columns are called Expression.
                tag = f"{plain}_{next(numbers)}"
            taken.add(tag)
            self._add(field, tag)
        self.schema = _SCHEMA.format("".join(self._declarations))

    def rows(self, batch: pa.RecordBatch) -> Iterator[str]:
        """In pieces, so that a limit is noticed soon."""
        step = max(1, _CELLS_AT_A_TIME // len(self._writers))
        for start in range(0, len(batch), step):
            part = batch if len(batch) <= step else batch.slice(start, step)
            yield "".join([f"<row>{cells}</row>" for cells in self._cells(part.columns)])

    def _cells(self, columns: Iterable[pa.Array]) -> Iterator[str]:
        written = (write(values) for write, values in zip(self._writers, columns, strict=True))
        return map("".join, zip(*written, strict=True))

    def _add(self, field: pa.Field, tag: str) -> None:
        start = f'<xsd:element sql:field="{attribute(field.name)}" name="{tag}" minOccurs="0"'
        if pa.types.is_list(field.type):
            inner = RowsetWriter(field.type.value_type, self._nil)
            self._declarations.append(
                f'{start} maxOccurs="unbounded"><xsd:complexType><xsd:sequence>'
                f"{''.join(inner._declarations)}</xsd:sequence></xsd:complexType></xsd:element>"
            )
            self._writers.append(lambda tables: inner._tables(tables, tag))
            return
        kind, null = type_of(field.type), f'<{tag} xsi:nil="true"/>' if self._nil else ""
        self._declarations.append(f'{start} type="xsd:{kind.name}" nillable="true"/>')
        self._writers.append(
            lambda values: [
                null if value is None else f"<{tag}>{kind.write(value)}</{tag}>"
                for value in values.to_pylist()
            ]
        )

    def _tables(self, tables: pa.ListArray, tag: str) -> list[str]:
        """A nested table repeats its element for each of its rows."""
        rows = (f"<{tag}>{cells}</{tag}>" for cells in self._cells(tables.flatten().flatten()))
        return ["".join(islice(rows, size or 0)) for size in tables.value_lengths().to_pylist()]


_layout_again = lru_cache(maxsize=256)(RowsetWriter)


def layout_of(schema: pa.Schema, nil: bool) -> RowsetWriter:
    is_small = schema.serialize().size <= _LARGEST_REMEMBERED_BYTES
    return (_layout_again if is_small else RowsetWriter)(schema, nil)
