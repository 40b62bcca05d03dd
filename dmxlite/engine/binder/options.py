"""Binds the WITH list of a data source, OPENQUERY or OPENROWSET."""

from collections.abc import Sequence

from dmxlite.cases.source_options import NO_OPTIONS, SourceOptions
from dmxlite.engine.binder.context import Context
from dmxlite.errors import BindError, placed_at
from dmxlite.syntax import nodes


def bind_source_options(written: Sequence[nodes.SourceOption], context: Context) -> SourceOptions:
    """Check the entries of a WITH list, and give the options that they set."""
    options = NO_OPTIONS
    for option in written:
        if option.name.text.upper() in options.given():
            hint = "to list several values, write MISSING = ('?', '-')"
            raise BindError(f"{option.name} is given twice", span=option.span, hint=hint)
        values = [context.value(value) for value in option.values]
        with placed_at(option.span):
            options = options.setting(option.name.text, values if values[1:] else values[0])
    return options
