"""How results are shown. The shell's commands change these."""

from dataclasses import dataclass


@dataclass
class ShellSettings:
    """The format of results, and the switches that affect how they are shown."""

    format_name: str
    timing: bool
    interactive: bool = False
    vertical: bool | None = None  # None: where a table would be too wide.
    pager: bool = False
    raw: bool = False  # CSV gets no guard against formulas.

    @property
    def how_to_see_more(self) -> str:
        if not self.interactive:
            return "a pipe or another --format gets them all"
        return ("" if self.pager else r"\pager shows more, and ") + r"\output FILE saves them all"
