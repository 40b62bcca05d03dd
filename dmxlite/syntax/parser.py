"""Parsing text into syntax trees."""

from typing import Any, cast

from lark import UnexpectedToken

from dmxlite.syntax.builder import value_of
from dmxlite.syntax.nodes import Expression, Statement
from dmxlite.syntax.tables import dmx_parser


def parse_statement(text: str) -> Statement:
    """Parse one statement, with or without a final `;`. Spans are offsets into `text`."""
    return cast(Statement, _parse(text, "start"))


def parse_expression(text: str) -> Expression:
    """Parse an expression on its own, such as the text of a model's filter."""
    return cast(Expression, _parse(text, "expression"))


def _parse(text: str, start: str) -> Any:
    try:
        return value_of(cast(Any, dmx_parser().parse(text, start)))
    except UnexpectedToken:
        from dmxlite.syntax.diagnosis import diagnose

        raise diagnose(text, start) from None
