"""Lark's parser for the grammar. Its tables are slow to build, so they are kept on disk."""

import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import lark
from platformdirs import user_cache_path

from dmxlite.common.shipped import shipped_folder
from dmxlite.runtime.files import replacing
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax.builder import NodeBuilder
from dmxlite.syntax.lexer import DmxLexer

GRAMMAR = shipped_folder("grammar") / "dmx.lark"

_OPTIONS: dict[str, Any] = {
    "parser": "lalr",
    "lexer": DmxLexer,
    "start": ["start", "expression"],
    "keep_all_tokens": True,  # Spans begin and end at keywords and parentheses.
    "maybe_placeholders": False,
}


@cache
def dmx_parser() -> lark.Lark:
    """Return the parser that all threads share. A parse keeps its state to itself."""
    return load_parser(user_cache_path("dmxlite", appauthor=False))


@cache
def dmx_lexer() -> DmxLexer:
    """Return a shared lexer, for scanning text without parsing it."""
    return DmxLexer(dmx_parser().lexer_conf)


def load_parser(folder: Path) -> lark.Lark:
    """Load the parser from a cache folder, or else build it and save it there.

    Lark's own `cache` option writes in place, which two processes at once could garble.
    """
    grammar = GRAMMAR.read_text(encoding="utf-8")
    recipe = repr((grammar, _OPTIONS, lark.__version__, sys.version_info[:2]))
    path = folder / f"parser-{zlib.crc32(recipe.encode()):08x}.pickle"
    # A missing or damaged pickle can raise nearly anything.
    with suppress(Exception), path.open("rb") as file:
        return lark.Lark.load(file)
    parser = lark.Lark(grammar, transformer=NodeBuilder(), **_OPTIONS)
    with suppress(OSError):
        _save(parser, path)
    return parser


def _save(parser: lark.Lark, path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path, Monitor()) as file:
        parser.save(file)
