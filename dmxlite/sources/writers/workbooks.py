"""Edits an .xlsx file as a ZIP archive of XML parts.

Parts that are not edited are kept byte for byte, whereas a library that loads a workbook and saves
it again drops what it does not know, such as charts.
"""

import io
import posixpath
import re
import shutil
from collections.abc import Iterable
from functools import cached_property
from typing import BinaryIO, NamedTuple, cast
from urllib.parse import unquote
from xml.dom.minidom import Document, Element
from zipfile import ZIP_DEFLATED, ZipFile

from defusedxml import ElementTree, minidom
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format

from dmxlite.limits import MOST_WORKBOOK_BYTES

_MOST_PLAIN_ZIP = 2 * 10**9  # Bytes.
# Some programs write <x:row> for <row>.
PREFIX = rb"(?:\w+:)?"
_DATE_FORMAT = "yyyy-mm-dd h:mm:ss"
_FIRST_CUSTOM_FORMAT = 164
_FORMULA = re.compile(rb"<%sf[\s>/]" % PREFIX)
_END_OF_ROWS = re.compile(rb"</%ssheetData>" % PREFIX)
_SHARED_STRING = re.compile(rb"<(%s)si\b[^>]*?(?:/>|>.*?</\1si>)" % PREFIX, re.DOTALL)
_USE_OF_SHARED_STRING = re.compile(rb"""\st=["']s["'][^>]*>\s*<%sv>\s*(\d+)""" % PREFIX)


class PartReference(NamedTuple):
    """A part's reference to another part."""

    kind: str  # Such as "worksheet" or "table".
    part: str


class Tab(NamedTuple):
    """A sheet as the workbook lists it."""

    title: str
    link: PartReference


class WorkbookParts:
    """An open workbook, whose parts can be read, edited and saved as a new archive.

    A damaged workbook raises what zipfile and the XML parsers do, or a `LookupError`.
    """

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._documents: dict[str, Document] = {}
        self._replaced: dict[str, bytes] = {}
        self._main = self.linked("", "officeDocument")[0]
        links = self.links(self._main)
        self.tabs = [
            Tab(sheet.getAttribute("name"), links[_link_id(sheet)])
            for sheet in elements(self._parsed(self._main), "sheet")
        ]

    @property
    def is_too_large(self) -> bool:
        return sum(member.file_size for member in self._archive.infolist()) > MOST_WORKBOOK_BYTES

    @property
    def counts_from_1904(self) -> bool:
        settings = elements(self._parsed(self._main), "workbookPr")
        return any(setting.getAttribute("date1904") in ("1", "true") for setting in settings)

    def read(self, part: str) -> bytes:
        return self._archive.read(part)

    def links(self, part: str) -> dict[str, PartReference]:
        """Return the references of a part by their ids. An empty name means the archive itself."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing not in self._archive.namelist():
            return {}
        links = {}
        for link in elements(self._parsed(listing), "Relationship"):
            target = posixpath.join("/", folder, unquote(link.getAttribute("Target")))
            kind = posixpath.basename(link.getAttribute("Type"))
            links[link.getAttribute("Id")] = PartReference(
                kind, posixpath.normpath(target).lstrip("/")
            )
        return links

    def linked(self, part: str, kind: str) -> list[str]:
        """Return the parts of one kind to which a part refers."""
        return [link.part for link in self.links(part).values() if link.kind == kind]

    def edited(self, part: str) -> Element:
        """Return the root of a part, which is saved with any changes that are made to it."""
        if part not in self._documents:
            self._documents[part] = self._parsed(part)
        return cast(Element, self._documents[part].documentElement)

    def has_formulas(self, tab: Tab) -> bool:
        """Whether a sheet's cells have formulas.

        Those of sparklines and rules, which follow the rows, have no saved results and do not
        count.
        """
        xml = self.read(tab.link.part)
        formula = _FORMULA.search(xml)
        return bool(formula and _END_OF_ROWS.search(xml, formula.end()))

    @cached_property
    def shared_strings(self) -> list[str]:
        """The texts that cells refer to by number."""
        strings = []
        for part in self.linked(self._main, "sharedStrings"):
            for item in ElementTree.fromstring(self.read(part)):
                runs = [*item.iterfind("{*}t"), *item.iterfind("{*}r/{*}t")]
                strings.append("".join(run.text or "" for run in runs))
        return strings

    def forget_strings(self, replaced: Tab) -> None:
        """Blank the shared texts that no other sheet uses, so that they leave the file too."""
        others = (self.read(tab.link.part) for tab in self.tabs if tab != replaced)
        used = {int(number) for xml in others for number in _USE_OF_SHARED_STRING.findall(xml)}
        for part in self.linked(self._main, "sharedStrings"):
            xml, pieces, position = self.read(part), [], 0
            for number, item in enumerate(_SHARED_STRING.finditer(xml)):
                if number not in used:
                    pieces += [xml[position : item.start()], item.expand(rb"<\1si><\1t/></\1si>")]
                    position = item.end()
            self._replaced[part] = b"".join([*pieces, xml[position:]])

    @cached_property
    def date_styles(self) -> dict[int, str]:
        """The cell styles that show a number as a date, which nothing else marks as one."""
        styles = self._parsed(self._styles_part)
        formats = BUILTIN_FORMATS | {
            int(entry.getAttribute("numFmtId")): entry.getAttribute("formatCode")
            for listing in elements(styles, "numFmts")
            for entry in elements(listing, "numFmt")
        }
        listed = elements(elements(styles, "cellXfs")[0], "xf")
        codes = (formats.get(int(style.getAttribute("numFmtId") or 0), "") for style in listed)
        return {number: code for number, code in enumerate(codes) if is_date_format(code)}

    @cached_property
    def plain_date_style(self) -> int:
        """The style that shows a date with its time. It is added if the workbook has none."""
        for found, code in self.date_styles.items():
            if code == _DATE_FORMAT:
                return found
        styles = self.edited(self._styles_part)
        if not elements(styles, "numFmts"):
            styles.insertBefore(_new_element(styles, "numFmts"), styles.firstChild)
        taken = [int(entry.getAttribute("numFmtId")) for entry in elements(styles, "numFmt")]
        number = str(max([_FIRST_CUSTOM_FORMAT - 1, *taken]) + 1)
        _add(elements(styles, "numFmts")[0], "numFmt", numFmtId=number, formatCode=_DATE_FORMAT)
        plain = dict.fromkeys(("fontId", "fillId", "borderId", "xfId"), "0")
        listing = elements(styles, "cellXfs")[0]
        return _add(listing, "xf", numFmtId=number, applyNumberFormat="1", **plain)

    def save(self, stream: BinaryIO, part: str, pieces: Iterable[bytes], most_bytes: int) -> None:
        """Write the workbook, with these pieces as the content of one part."""
        changed = {name: xml.toxml("UTF-8") for name, xml in self._documents.items()}
        changed |= self._replaced
        # The usual level takes over twice as long, for a file that is a fifth smaller.
        with ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for old in self._archive.infolist():
                # Some spreadsheets cannot read ZIP64, so it is used only if it may be needed.
                size = most_bytes if old.filename == part else old.file_size
                with archive.open(old.filename, "w", force_zip64=size > _MOST_PLAIN_ZIP) as member:
                    if old.filename == part:
                        member.writelines(pieces)
                    elif old.filename in changed:
                        member.write(changed[old.filename])
                    else:
                        with self._archive.open(old) as content:
                            shutil.copyfileobj(content, member)

    @property
    def _styles_part(self) -> str:
        return self.linked(self._main, "styles")[0]

    def _parsed(self, part: str) -> Document:
        # Unlike ElementTree, minidom keeps the unused namespaces that Excel insists on.
        return minidom.parse(io.BytesIO(self.read(part)))


def elements(parent: Document | Element, name: str) -> list[Element]:
    """Return all elements of this name below `parent`, in any namespace."""
    return list(parent.getElementsByTagNameNS("*", name))


def _link_id(element: Element) -> str:
    return next(value for (_, name), value in element.attributes.itemsNS() if name == "id")


def _new_element(parent: Element, name: str) -> Element:
    qualified = f"{parent.prefix}:{name}" if parent.prefix else name
    return cast(Document, parent.ownerDocument).createElementNS(parent.namespaceURI, qualified)


def _add(listing: Element, name: str, **attributes: str) -> int:
    """Add an entry to a counted list, and give its position."""
    entry = listing.appendChild(_new_element(listing, name))
    for attribute, value in attributes.items():
        entry.setAttribute(attribute, value)
    count = len(elements(listing, name))
    listing.setAttribute("count", str(count))
    return count - 1
