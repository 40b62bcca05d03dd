"""The manual's pages, and the examples in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$(?:\n\n```text\n(.*?)^```$)?", re.M | re.S)
# Only within quotes does a command go on to another line.
_COMMAND = re.compile(r"""^\$ ((?:"[^"]*"|'[^']*'| #.*|[^"'\n])*)\n""", re.M)
_FIRST_STEPS = re.compile(r"The examples continue from ((?:\[[^]]+\]\([^)]+\)(?: and )?)+)")


class Block(NamedTuple):
    language: str
    text: str
    output: str  # A text block that follows at once.


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return [Block(*found) for found in _BLOCK.findall(page.read_text("utf-8"))]


def commands(block):
    """Each command of a console block, with the output that is shown below it."""
    before, *parts = _COMMAND.split(block.text)
    assert not before, "a console block starts with $"
    return list(zip(parts[::2], parts[1::2], strict=True))


def first_steps(page):
    """The scripts and pages that the reader is told to run first."""
    links = "".join(_FIRST_STEPS.findall(page.read_text("utf-8")))
    return [(page.parent / target).resolve() for target in re.findall(r"\(([^)]+)\)", links)]
