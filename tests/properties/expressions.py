"""Expressions and calls that mostly make sense, written from the registries' own signatures."""

import re

from dmxlite.engine.binder.functions import LIBRARIES
from dmxlite.engine.vba import dates  # noqa: F401
from tests.properties.columns import AWKWARD, literal, typed

_NEVER_SLIP = ("file.html", "seconds")  # They would write elsewhere, or search for ever.
_SLIPS = 0.025  # The share of arguments that are not what is asked for.
_TYPES = {
    "DOUBLE": "number power step base rank total percent",
    "LONG": "year month day hour minute second integer",
    "TEXT": "text other",
    "DATE": "date until",
    "BOOLEAN": "condition",
}
_TYPE_OF = {name: kind for kind, names in _TYPES.items() for name in names.split()}
_CHOICES = {
    "character": ["a", "é"],
    "code": [65, 233],
    "compare": [0, 1],
    "conversion": [1, 2, 3],
    "find": ["v", "1", ""],
    "first_day": [1, 2, 7],
    "format": [
        "0.00",
        "#,##0",
        "0%",
        "yyyy-mm-dd hh:nn",
        "Short Date",
        "0.0E+00",
        "Yes/No",
        "@",
        "0;(0);z",
    ],
    "interval": "yyyy q m y d w ww h n s".split(),
    "folds": [2, 3],
    "max_cases": [0, 0, 50],
    "kind": [1, 1, 1, 2],
    "pattern": ["", "v1", "T.*"],
    "xml": [""],
    "sort": [1, 5],
    "first": [1, 1, 2],
    "last": [2, 4],
    "rescale": [True, False],
    "long_names": [True, False],
    "confidence": [0.9],
    "population": [1000],
    **dict.fromkeys(["threshold", "min_probability", "min_importance"], (0, 0.01, 0.5)),
    **dict.fromkeys(["new;ids", "shown;ids"], ("0", "0;1", "")),
}
_OPTIONS = "INCLUDE_STATISTICS INCLUDE_NODE_ID INCLUSIVE EXCLUSIVE INPUT_ONLY 2".split()
SCALAR_FUNCTIONS = [(name, each) for name in ("vba", "excel") for each in LIBRARIES[name].values()]


def argument_names(signature, random):
    """With each optional part there or not, and one of each set of alternatives."""

    def group(match):
        return match[1] if random.random() < 0.5 else ""

    text = signature.partition("(")[2][:-1]
    while (
        shorter := re.sub(r"\[([^][]*(?:\[[^][]*(?:\[[^][]*\])?\])?)\]", group, text, count=1)
    ) != text:
        text = shorter
    text = text.replace("n | first, last", random.choice(["n", "first, last"]))
    names = [random.choice(part.split("|")).strip(" .'") for part in text.split(",")]
    return [name for name in names if name]


class Expressions:
    """`columns` gives the columns in scope, by type."""

    def __init__(self, random, columns, named=None):
        self.random, self.columns, self.named = random, columns, named or {}

    def call(self, signature, depth=1, prefix=""):
        arguments = (self.argument(each, depth) for each in argument_names(signature, self.random))
        return f"{prefix}{signature.partition('(')[0]}({', '.join(arguments)})"

    def argument(self, name, depth):
        random = self.random
        if name in self.named and (name in _NEVER_SLIP or random.random() > _SLIPS):
            return random.choice(self.named[name])
        if name in self.named or random.random() < _SLIPS:
            return self.value(random.choice(list(AWKWARD)), awkward=1)
        if name in _CHOICES:
            return literal(random.choice(_CHOICES[name]))
        if name in _TYPE_OF or name in ("value", "otherwise"):
            return self.of(_TYPE_OF.get(name) or random.choice(list(AWKWARD)), depth - 1)
        if name == "option":
            return random.choice(_OPTIONS)
        return name if name[0].isupper() else str(random.randint(1, 4))

    def value(self, data_type, awkward=0.15):
        random = self.random
        if random.random() < awkward:
            return literal(random.choice([None, *AWKWARD[data_type]]))
        return literal(typed(random.randint(1, 12) / random.choice([1, 1, 4]), data_type))

    def of(self, data_type, depth=2):
        random = self.random
        if depth <= 0 or random.random() < 0.3:
            columns = self.columns.get(data_type)
            return (
                random.choice(columns)
                if columns and random.random() < 0.7
                else self.value(data_type)
            )
        other = random.choice(list(AWKWARD))
        form = random.choice([*_FORMS[data_type], *_FORMS["any"]])
        types = {"same": data_type, "other": other}
        return re.sub(r"{(\w+)}", lambda at: self.of(types.get(at[1], at[1]), depth - 1), form)


_FORMS = {
    "any": [
        "CASE WHEN {BOOLEAN} THEN {same} ELSE {same} END",
        "CASE {other} WHEN {other} THEN {same} END",
    ],
    "LONG": ["({LONG} + {LONG})", "({LONG} * {LONG})", "(- {LONG})", "Len({TEXT})", "Year({DATE})"],
    "DOUBLE": ["({DOUBLE} - {LONG})", "({DOUBLE} * {DOUBLE})", "({LONG} / 4)", "Abs({DOUBLE})"],
    "TEXT": ["({TEXT} + {TEXT})", "CStr({other})", "UCase({TEXT})"],
    "DATE": ["DateAdd('d', 3, {DATE})", "CDate({DATE})"],
    "BOOLEAN": [
        *(f"({{other}} {operator} {{other}})" for operator in ("=", "<>", "<", ">=")),
        *("({other} IS NULL)", "({other} IN ({other}, {other}))", "({TEXT} LIKE 'v_%')"),
        *("({other} NOT BETWEEN {other} AND {other})", "(NOT {BOOLEAN})"),
        *("({BOOLEAN} AND {BOOLEAN})", "({BOOLEAN} OR {BOOLEAN})"),
    ],
}
