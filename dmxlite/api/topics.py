"""The built-in manual. What is declared elsewhere is read from there; topics.toml has the rest."""

import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.algorithms.registry import ALGORITHMS, algorithm_names, find_algorithm
from dmxlite.common.shipped import shipped_folder
from dmxlite.engine.binder.functions import LIBRARIES
from dmxlite.engine.procedures import PROCEDURES
from dmxlite.engine.rowsets import ROWSETS

_LIBRARY_NAMES = {"vba": "VBA", "excel": "Excel"}
_DATA_SET = (
    "\ndata_set is 1 for the training cases, 2 for the test cases, 8 for the validation cases, "
    "or a sum of those; or a source of other cases."
)
_MODEL = """\
DROP MINING MODEL IF EXISTS DemoModel;
ALTER MINING STRUCTURE {0} ADD MINING MODEL DemoModel
  ({1})
  USING {3};
INSERT INTO DemoModel;
SELECT {2} AS Answer FROM DemoModel;"""


class Topic(NamedTuple):
    """One entry of the built-in manual.

    `example` is a script, which runs once that of the topic `demo` has.
    """

    kind: str  # guide, statement, function, procedure, algorithm, parameter or rowset.
    name: str
    syntax: str
    doc: str
    example: str


def find_topics(words: str) -> list[Topic]:
    """Return the topics that have this name.

    Failing that, return those whose names hold the words, or else those whose text does.
    """
    wanted = _plain(words)
    topics = [*_all_topics(), *_added_algorithms(wanted)]
    return (
        [
            topic
            for topic in topics
            if _plain(topic.name).replace(" ", "") == wanted.replace(" ", "")
        ]
        or [topic for topic in topics if wanted in _plain(topic.name)]
        or [topic for topic in topics if wanted in _plain(f"{topic.syntax} {topic.doc}")]
    )


def _plain(words: str) -> str:
    return " ".join(words.lower().replace("_", " ").split()).removeprefix("microsoft ")


def _added_algorithms(wanted: str) -> Iterator[Topic]:
    """Yield a topic for each algorithm that is not built in.

    A package that offers one is imported only if that one is asked for.
    """
    for name in algorithm_names()[len(ALGORITHMS) :]:
        if _plain(name) == wanted and (algorithm := find_algorithm(name)):
            yield next(_algorithm(algorithm, ""))
        else:
            doc = "An added algorithm. The help on its full name lists its parameters."
            yield Topic("algorithm", name, f"USING {name}", doc, "")


@cache
def _all_topics() -> list[Topic]:
    written = tomllib.loads((files("dmxlite.api") / "topics.toml").read_text(encoding="utf-8"))
    demo, folder = written["guide"]["demo"], str(shipped_folder("samples") / "data")
    demo["example"] = demo["example"].replace("{folder}", folder.replace("'", "''"))
    topics = [
        Topic(kind, name, **{part: text.strip() for part, text in parts.items()})
        for kind in ("guide", "statement")
        for name, parts in written[kind].items()
    ]
    topics += _callables()
    for algorithm in ALGORITHMS:
        topics += _algorithm(algorithm, _MODEL.format(*algorithm.example, algorithm.name))
    for rowset in ROWSETS.values():
        syntax, example = f"$SYSTEM.{rowset.name}", f"SELECT TOP 3 * FROM $SYSTEM.{rowset.name};"
        topics.append(Topic("rowset", rowset.name, syntax, rowset.doc, example))
    return topics


def _callables() -> Iterator[Topic]:
    for library, functions in LIBRARIES.items():
        for _, function in sorted(functions.items()):
            doc = (
                function.doc
                if library == "dmx"
                else f"{function.doc} From {_LIBRARY_NAMES[library]}."
            )
            yield Topic("function", function.name, function.signature, doc, function.example)
    for _, procedure in sorted(PROCEDURES.items()):
        syntax, doc = f"CALL {procedure.signature}", procedure.doc
        if "data_set" in syntax:
            doc += _DATA_SET
        yield Topic("procedure", procedure.name, syntax, doc, procedure.example)


def _algorithm(algorithm: Algorithm[Any], example: str) -> Iterator[Topic]:
    """Yield an algorithm's topic, and one for each parameter, whose example sets that parameter."""
    using = f"USING {algorithm.name}"
    declared = algorithm.parameters.declared()
    contents = ", ".join(sorted(parameter.value for parameter in algorithm.content_types))
    doc = f"{algorithm.description}\nContent types: {contents}.\nParameters: {', '.join(declared)}."
    yield Topic("algorithm", algorithm.name, f"{using} [(PARAMETER = value, ...)]", doc, example)
    for name, parameter in declared.items():
        default = (
            "" if parameter.default in (None, "") else f" The default is {parameter.default!r}."
        )
        value = parameter.default if parameter.example is None else parameter.example
        setting = f"{using} ({name} = {value!r})"
        doc = f"{parameter.doc}\nIt takes {parameter.allowed}.{default}"
        syntax = f"{using} ({name} = value)"
        yield Topic("parameter", name, syntax, doc, example.replace(using, setting))
