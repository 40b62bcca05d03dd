"""The XML of NODE_RULE, which follows PMML's predicates."""

from collections.abc import Sequence

# XML has no way to write most control characters, and a parser would turn the others into spaces.
_ESCAPES = {
    **dict.fromkeys([*range(32), 0xFFFE, 0xFFFF], "\ufffd"),
    **{ord(character): f"&#{ord(character)};" for character in "\t\n\r"},
    **str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}),
}


def xml_text(text: str) -> str:
    """Text as it goes between the double quotes of an attribute."""
    return text.translate(_ESCAPES)


def simple_predicate(field: str, operator: str, value: str | None = None) -> str:
    compared = "" if value is None else f' value="{xml_text(value)}"'
    return f'<SimplePredicate field="{xml_text(field)}" operator="{operator}"{compared}/>'


def join_predicates(predicates: Sequence[str], operator: str = "and") -> str:
    inner = "".join(predicates)
    if len(predicates) < 2:
        return inner
    return f'<CompoundPredicate booleanOperator="{operator}">{inner}</CompoundPredicate>'
