"""Convert a structure's ErrorConfiguration, which says what faulty keys stop its training."""

from xml.etree.ElementTree import Element

from dmxlite.interop.projects.elements import children, whole_number, word
from dmxlite.interop.projects.omissions import Omissions
from dmxlite.syntax import nodes

# What SSAS does at each kind of error, unless it is told otherwise.
_DEFAULTS = {
    "KeyDuplicate": "ignoreerror",
    "NullKeyConvertedToUnknown": "ignoreerror",
    "NullKeyNotAllowed": "reportandcontinue",
}


def tolerance(structure: Element, error: str) -> bool | int:
    """Return how many errors of one kind SSAS would pass over, or True for any number."""
    action = word(structure, "ErrorConfiguration", error) or _DEFAULTS[error]
    if action != "reportandcontinue":
        return action == "ignoreerror"
    settings = children(structure, "ErrorConfiguration")
    limit = whole_number(settings[0], "KeyErrorLimit") if settings else 0
    at_limit = word(structure, "ErrorConfiguration", "KeyErrorLimitAction")
    return limit < 0 or at_limit == "stoplogging" or limit


def rejects_nulls(column: Element) -> bool:
    """Whether a null in a column is an error to SSAS."""
    return word(column, "KeyColumns", "KeyColumn", "NullProcessing") == "error"


def skipping_options(
    structure: Element, keys: list[Element], is_timed: bool, omissions: Omissions
) -> tuple[nodes.SourceOption, ...]:
    """Return the options with which an INSERT trains where SSAS would have."""
    if word(structure, "ErrorConfiguration", "KeyNotFound") == "reportandstop":
        omissions.add("its KeyNotFound is not converted: nested rows without a case are skipped")
    is_strict = any(map(rejects_nulls, keys))
    limits = {
        "SKIP_REPEATED_KEYS": not is_timed and tolerance(structure, "KeyDuplicate"),
        "SKIP_NULL_KEYS": tolerance(
            structure, "NullKeyNotAllowed" if is_strict else "NullKeyConvertedToUnknown"
        ),
    }
    return tuple(
        nodes.SourceOption(nodes.Name(name), (nodes.Literal(limit),))
        for name, limit in limits.items()
        if limit
    )
