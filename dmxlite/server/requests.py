"""Reading a SOAP envelope as an XMLA request, and its parameters as scalars or rowsets."""

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple
from xml.etree.ElementTree import Element

import pyarrow as pa

from dmxlite.common.markup import local_name, parse_xml
from dmxlite.errors import DataError, InterfaceError, NotSupportedError, bracket
from dmxlite.limits import MOST_ROWSET_CELLS
from dmxlite.server.values import XsdType, column_name, type_named

SOAP = "http://schemas.xmlsoap.org/soap/envelope/"
# The first three are acted on. The others offer what a server may decline in silence.
_HEADERS = frozenset(
    """BeginSession Session EndSession
    BeginGetSessionToken NamespaceCompatibility ProtocolCapabilities Version""".split()
)
_XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
_FIELD = "{urn:schemas-microsoft-com:xml-sql}field"


class Request(NamedTuple):
    """An Execute or a Discover.

    Below the envelope, namespaces are ignored, because clients differ in them.
    """

    name: str
    parts: dict[str, Element]  # The method's own elements.
    command: Element | None
    headers: dict[str, Element]
    properties: dict[str, str]

    @property
    def session_id(self) -> str | None:
        header = self.headers.get("Session", self.headers.get("EndSession"))
        return None if header is None else header.get("SessionId", "")

    @property
    def parameters(self) -> dict[str, Element | None]:
        """Each parameter's Value element, by its name in lower case."""
        found: dict[str, Element | None] = {}
        for parameter in map(named, self.parts.get("Parameters", ())):
            if not (name := text_of(parameter.get("Name")).removeprefix("@")):
                raise InterfaceError("a Parameter needs a Name")
            if name.lower() in found:
                raise InterfaceError(f"parameter @{name} is given twice")
            found[name.lower()] = parameter.get("Value")
        return found

    @property
    def restrictions(self) -> dict[str, list[str]]:
        """The values that each restricted column may have. An empty one restricts nothing."""
        listed = named(named(self.parts.get("Restrictions")).get("RestrictionList"))
        values = {name: list(map(text_of, list(each) or [each])) for name, each in listed.items()}
        return {name: allowed for name, allowed in values.items() if any(allowed)}


def read_request(body: bytes) -> Request:
    """Parse a request's bytes, and refuse anything but an XMLA method in a SOAP 1.1 envelope."""
    envelope = parse_xml(body, "the request")
    outer = named(envelope)
    method = _first(outer.get("Body"))
    if envelope.tag != f"{{{SOAP}}}Envelope" or method is None:
        raise InterfaceError(
            "the request is not a SOAP 1.1 envelope with a body",
            hint=f"its root must be Envelope, in the namespace {SOAP}",
        )
    if (name := local_name(method)) not in ("Execute", "Discover"):
        raise NotSupportedError(f"XMLA has Execute and Discover, but no {name}")
    headers, parts = named(outer.get("Header")), named(method)
    for kind, header in headers.items():
        if kind not in _HEADERS and header.get(f"{{{SOAP}}}mustUnderstand") in ("1", "true"):
            raise NotSupportedError(f"the header {kind} must be understood, and is not")
    listed = named(named(parts.get("Properties")).get("PropertyList"))
    properties = {key: text_of(each) for key, each in listed.items()}
    return Request(name, parts, _first(parts.get("Command")), headers, properties)


def named(parent: Element | None) -> dict[str, Element]:
    """Return an element's children by their local names."""
    return {} if parent is None else {local_name(each): each for each in parent}


def _first(parent: Element | None) -> Element | None:
    return None if parent is None or not len(parent) else parent[0]


def text_of(element: Element | None) -> str:
    """Return an element's text without blanks around it, or '' if there is no element."""
    return "" if element is None else (element.text or "").strip()


class _Column(NamedTuple):
    name: str
    kind: "XsdType | dict[str, _Column]"  # A nested table's columns, by their elements' names.


def read_parameter(name: str, value: Element | None, check: Callable[[], None]) -> object:
    """Return a parameter's value: an Arrow table for a rowset, or else a scalar.

    A scalar is read by its `xsi:type`, or as text if it has none.
    """
    subject = f"parameter @{name}"
    if value is None or _is_nil(value):
        return None
    if not len(value):
        return type_named(value.get(f"{_XSI}type")).read(value.text or "", subject)
    root = next(iter(value.iterfind("{*}root")), value)
    rows = root.findall("{*}row")
    declared = root.find("{*}schema/{*}complexType[@name='row']")
    if declared is None:
        declared = root.find("{*}schema//{*}element[@name='row']/{*}complexType")
    columns = _inferred(rows, True) if declared is None else _declared(declared, True)
    if not columns:
        hint = "send an xsd:schema that declares `row`, and then the row elements"
        raise DataError(f"{subject} is not a rowset with columns", hint=hint)
    return pa.Table.from_struct_array(_struct(rows, columns, subject, check))


def _is_nil(element: Element) -> bool:
    return element.get(f"{_XSI}nil") in ("true", "1")


def _declared(table: Element, may_nest: bool) -> dict[str, _Column]:
    """Return the columns that a rowset's schema declares, by their elements' names."""
    columns = {}
    waiting = list(reversed(table))
    while waiting:
        if local_name(element := waiting.pop()) != "element":
            waiting += reversed(element)  # A sequence or a choice.
            continue
        tag, nested = element.get("name", ""), element.find("{*}complexType")
        kind: XsdType | dict[str, _Column] = type_named(element.get("type"))
        if may_nest and nested is not None:
            kind = _declared(nested, False)
        columns[tag] = _Column(element.get(_FIELD) or column_name(tag), kind)
    return columns


def _inferred(rows: list[Element], may_nest: bool) -> dict[str, _Column]:
    """Find the columns of a rowset with no schema. Each has the first `xsi:type` of its cells."""
    cells: dict[str, list[Element]] = {}
    for row in rows:
        for cell in row:
            cells.setdefault(local_name(cell), []).append(cell)

    def kind(of: list[Element]) -> XsdType | dict[str, _Column]:
        if may_nest and any(map(len, of)):
            return _inferred(of, False)
        return type_named(next(filter(None, (cell.get(f"{_XSI}type") for cell in of)), None))

    return {tag: _Column(column_name(tag), kind(of)) for tag, of in cells.items()}


def _struct(
    rows: list[Element], columns: dict[str, _Column], subject: str, check: Callable[[], None]
) -> pa.StructArray:
    if not columns or len(rows) * len(columns) > MOST_ROWSET_CELLS:
        raise DataError(f"{subject} must have columns, and at most {MOST_ROWSET_CELLS:,} cells")
    found: dict[str, list[tuple[int, Element]]] = {tag: [] for tag in columns}
    for number, row in enumerate(rows):
        for cell in row:
            if (tag := local_name(cell)) not in found:
                raise DataError(f"{subject}: row {number + 1:,} has an undeclared element {tag}")
            if not _is_nil(cell):
                found[tag].append((number, cell))
    arrays = [
        _array(found[tag], len(rows), column, f"{subject}, column {bracket(column.name)}", check)
        for tag, column in columns.items()
    ]
    return pa.StructArray.from_arrays(arrays, [column.name for column in columns.values()])


def _array(
    cells: list[tuple[int, Element]],
    length: int,
    column: _Column,
    subject: str,
    check: Callable[[], None],
) -> pa.Array:
    check()
    if isinstance(column.kind, dict):
        sizes = [0] * length
        for number, _ in cells:
            sizes[number] += 1
        nested = _struct([cell for _, cell in cells], column.kind, subject, check)
        return pa.ListArray.from_arrays(pa.array(accumulate(sizes, initial=0), pa.int32()), nested)
    values: list[object] = [None] * length
    for number, cell in cells:
        place = f"{subject}, row {number + 1:,}"
        if len(cell) or values[number] is not None:
            raise DataError(f"{place}: one value is needed")
        values[number] = column.kind.read(cell.text or "", place)
    return pa.array(values, column.kind.arrow)
