"""The docs' tables that come from declarations. `python -m tests.reference_pages` refills them."""

import re
from pathlib import Path

from dmxlite.algorithms.parameters import SearchRange
from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.cases.schema import spell
from dmxlite.engine.binder.functions import LIBRARIES
from dmxlite.engine.procedures import PROCEDURES
from dmxlite.engine.rowsets import ROWSETS
from dmxlite.runtime.losses import Loss
from dmxlite.sources.tsql.date_text import STYLES
from dmxlite.sources.tsql.dates import DATE_PARTS
from dmxlite.sources.tsql.functions import SECTIONS
from dmxlite.sources.tsql.operators import OPERATORS
from dmxlite.sources.tsql.types import SYNONYMS, TYPES
from tests.sources.helpers import query, tuples

DOCS = Path(__file__).resolve().parents[1] / "docs"


def page_of(algorithm):
    stem = algorithm.name.lower().removeprefix("microsoft_").replace("_", "-")
    return DOCS / "algorithms" / f"{stem}.md"


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines
    )


def parameter_table(algorithm):
    def default(value):
        return "see Meaning" if value is None else "none" if value in ("", ()) else spell(value)

    rows = [
        [f"`{each.name}`", default(each.default), str(each.allowed), each.doc]
        for each in algorithm.parameters.declared().values()
    ]
    return markdown(["Parameter", "Default", "Values", "Meaning"], rows)


def range_table():
    def described(search):
        if not isinstance(search, SearchRange):
            return ", ".join(map(spell, search))
        return f"{spell(search.low)} to {spell(search.high)}" + ", on a log scale" * search.log

    rows = [
        [algorithm.name, f"`{each.name}`", described(each.search)]
        for algorithm in ALGORITHMS
        for each in algorithm.parameters.declared().values()
        if each.search
    ]
    return markdown(["Algorithm", "Parameter", "Searched"], rows)


def signature_table(heading, declared):
    ordered = sorted(declared.values(), key=lambda each: each.name)
    return markdown([heading, "Result"], [[f"`{each.signature}`", each.doc] for each in ordered])


def rowset_table():
    rows = [[f"`{each.name}`", each.doc] for _, each in sorted(ROWSETS.items())]
    return markdown(["Rowset", "Lists"], rows)


def loss_table():
    rows = [[loss.meaning, f"{loss.remedy[0].upper()}{loss.remedy[1:]}."] for loss in Loss]
    return markdown(["Lost data", "Remedy"], rows)


def tsql_tables():
    """By their markers."""

    def code(names):
        return ", ".join(f"`{name}`" for name in names)

    def listed(heading, entries):
        return markdown([heading, "Result"], [[f"`{entry[0]}`", entry[1]] for entry in entries])

    families, styles = {}, {}
    for name, sql_type in (TYPES | SYNONYMS).items():
        families.setdefault(sql_type.family, []).append(name)
    for number in sorted(STYLES):
        styles.setdefault(STYLES[number], []).append(str(number))
    moment = "CAST('2020-01-31 13:45:30.123' AS datetime)"
    converted = ", ".join(
        f"CONVERT(varchar, {moment}, {numbers[0]})" for numbers in styles.values()
    )
    (samples,) = tuples(query({}, f"SELECT {converted}"))
    uses = {"DATEADD": "step", "DATEDIFF": "elapsed", "DATETRUNC": "start"}
    parts = [
        [
            code([part.name, *part.abbreviations]),
            code(name for name, use in uses.items() if not getattr(part, use)),
        ]
        for part in dict.fromkeys(DATE_PARTS.values())
    ]
    return {
        "types": markdown(
            ["Types, highest first"],
            [[code(families[family])] for family in sorted(families, reverse=True)],
        ),
        "styles": markdown(
            ["Style", "Example"],
            [
                [", ".join(numbers), f"`{text}`"]
                for numbers, text in zip(styles.values(), samples, strict=True)
            ],
        ),
        "operators": listed("Operator", OPERATORS.values()),
        "parts": markdown(["Date part", "Refused by"], parts),
        **{name.lower(): listed("Function", functions) for name, functions in SECTIONS.items()},
    }


def generated_tables():
    """(page, marker, table) for each."""
    return [
        *((page_of(each), "parameters", parameter_table(each)) for each in ALGORITHMS),
        *(
            (DOCS / "functions.md", library, signature_table("Function", functions))
            for library, functions in LIBRARIES.items()
        ),
        (DOCS / "system-rowsets.md", "rowsets", rowset_table()),
        *((DOCS / "tsql.md", marker, table) for marker, table in tsql_tables().items()),
        (DOCS / "command-line.md", "losses", loss_table()),
        (DOCS / "tuning.md", "ranges", range_table()),
        (DOCS / "procedures.md", "procedures", signature_table("Procedure", PROCEDURES)),
    ]


def filled(text, marker, table):
    block = re.compile(rf"(<!-- {marker} -->\n).*?(<!-- /{marker} -->)", re.DOTALL)
    assert block.search(text), f"the page has no <!-- {marker} --> block"
    return block.sub(lambda found: found[1] + table + found[2], text)


if __name__ == "__main__":
    for page, marker, table in generated_tables():
        if page.exists():
            page.write_text(filled(page.read_text("utf-8"), marker, table), "utf-8")
