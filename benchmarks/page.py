"""The results as Markdown: the parts of docs/performance.md that are generated."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean

from benchmarks.table import Row

PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"
_LEAST_MEAN = 3
_RACE_HEADER = ["Job", "dmxlite", "Fastest peer", "Ratio", "Quality: ours, peer's", "Peak MB"]
_SCALING_HEADER = ["Algorithm", "Two cores over one", "Ten times the cases", "Time over one read"]
_SCALING = "Scaling: "
# Each section of races, with how the names of its jobs begin. The last takes all the others.
_SECTIONS = {
    "Trees and ensembles": ("Tree", "Boosted trees", "Random forest", "Explain"),
    "Naive Bayes": ("Naive Bayes",),
    "Regressions and networks": ("Linear regression", "Logistic regression", "Neural network"),
    "Clustering, sequences and anomalies": ("Clustering", "Sequence clustering", "Anomalies"),
    "Association rules and nested tables": ("Rules", "SHAPE", "Nested results", "Content"),
    "Time series": ("Time series",),
    "Sources, scripts and the rest": ("",),
}


def parts_of(rows: Sequence[Row]) -> dict[str, str]:
    """Return the text of each generated part, by the name of the comments that enclose it."""
    races, readings = [row for row in rows if row.ratio], [row for row in rows if not row.ratio]
    others = [row.cells for row in readings if not row.cells[0].startswith(_SCALING)]
    return {
        "means": _means(races),
        "races": _races(races),
        "scaling": _scaling(row for row in readings if row.cells[0].startswith(_SCALING)),
        "limits": _table(["Job", "dmxlite", "Limit"], others),
    }


def refilled(page: str, parts: dict[str, str]) -> str:
    """Return the page's text with these parts in place of its old ones."""
    for name, text in parts.items():
        before, _, after = re.split(rf"<!-- /?{name} -->\n", page)
        page = f"{before}<!-- {name} -->\n{text}<!-- /{name} -->\n{after}"
    return page


def line_of(cells: Iterable[str]) -> str:
    """Return one row of a Markdown table."""
    return f"| {' | '.join(cells)} |\n"


def _means(races: Sequence[Row]) -> str:
    def summary(subject: str, rows: Sequence[Row], least: float = 0) -> list[str]:
        mean = geometric_mean(row.ratio or 0 for row in rows)
        shown = f"{mean:.2f}x" + f" **under {least}x**" * (mean < least)
        missed, worse = sum(row.missed for row in rows), sum(row.is_worse for row in rows)
        return [subject, str(len(rows)), shown, str(missed), str(worse)]

    groups = [
        ("Judged by ratio", [row for row in races if row.is_judged], _LEAST_MEAN),
        ("Too short for that", [row for row in races if not row.is_judged], 0),
        ("All", races, 0),
    ]
    header = ["Races", "Number", "Geometric mean", "Too slow", "Of worse quality"]
    return _table(header, [summary(*group) for group in groups if group[1]])


def _races(races: Sequence[Row]) -> str:
    sections: dict[str, list[list[str]]] = {title: [] for title in _SECTIONS}
    for row in races:
        title = next(title for title, names in _SECTIONS.items() if row.cells[0].startswith(names))
        sections[title].append(row.cells)
    return "\n".join(
        f"### {title}\n\n{_table(_RACE_HEADER, sorted(rows, key=_subject))}"
        for title, rows in sections.items()
        if rows
    )


def _subject(cells: list[str]) -> str:
    return cells[0].partition(":")[0]


def _scaling(readings: Iterable[Row]) -> str:
    """Put each algorithm's readings side by side."""
    figures: dict[str, list[str]] = {}
    for row in readings:
        algorithm = row.cells[0].removeprefix(_SCALING).partition(",")[0]
        figures.setdefault(algorithm, [algorithm]).append(row.cells[1] + " **missed**" * row.missed)
    return _table(_SCALING_HEADER, list(figures.values()))


def _table(header: list[str], rows: Sequence[list[str]]) -> str:
    return "".join(map(line_of, [header, ["---"] * len(header), *rows])) if rows else ""
