"""Parses XML from outside safely, and knows the characters that XML cannot hold."""

import re
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from dmxlite.errors import DataError

UNWRITABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def parse_xml(document: bytes | str, subject: str) -> Element:
    """Parse a document and return its root element. `subject` names it in errors.

    A DTD is refused, since its entities can fill memory or name files.
    """
    try:
        return fromstring(document, forbid_dtd=True)
    except DefusedXmlException:
        raise DataError(
            f"{subject} has a DOCTYPE, which is refused", hint="remove the DOCTYPE and its entities"
        ) from None
    except (ParseError, LookupError, ValueError) as error:  # The last two: an unknown encoding.
        raise DataError(f"{subject} is not well-formed XML: {error}") from None


def local_name(element: Element) -> str:
    """Return an element's tag without its namespace."""
    return element.tag.rpartition("}")[2]
