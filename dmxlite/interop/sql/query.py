"""Build the SELECT: the key, each prediction with its probability, and each state's probability."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from dmxlite.algorithms.forms.answers import Answer, Uses, answer_of
from dmxlite.algorithms.forms.expressions import Expression, Operator
from dmxlite.algorithms.forms.scorings import Scoring
from dmxlite.cases.schema import DataType, spell
from dmxlite.cases.store import MICROSECONDS_A_DAY, to_number
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.names import UniqueNames
from dmxlite.errors import bracket
from dmxlite.interop.exporting import exporting, flat_columns, input_fences, key_of, scorings_of
from dmxlite.interop.sql.dialects import Dialect
from dmxlite.interop.sql.steps import STEP_PREFIX, Steps
from dmxlite.interop.sql.translation import Translator
from dmxlite.interop.sql.values import Values, case, cast, number, source_column
from dmxlite.runtime.monitor import Monitor

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# A file with anything before this, such as CREATE VIEW, is its user's work.
MARK = f"^WITH {STEP_PREFIX}"
_LONG_QUERY = 100_000  # Characters.
_LONG_RANGE = -(2.0**63 - 1024), 2.0**63 - 1024
_DATE_RANGE = to_number(datetime.min), to_number(datetime(9999, 12, 31))


class StateColumn(NamedTuple):
    """The column for one state's probability, whose name is like `Bike Buyer=1`."""

    target: str
    state: str


def sql_of(model: MiningModel, dialect: Dialect, monitor: Monitor) -> str:
    """Return a SELECT that scores the table `cases` as the model would."""
    with exporting(model, "SQL"):
        query = _select(model, dialect, monitor)
    text = query.sql(dialect.names[0], copy=False, pretty=True) + "\n"
    if dialect.advice_if_long and len(text) > _LONG_QUERY:
        monitor.notice(dialect.advice_if_long, loss=None)
    return text


def _select(model: MiningModel, dialect: Dialect, monitor: Monitor) -> exp.Select:
    scorings, uses = scorings_of(model), Uses()
    answers = [*map(answer_of, scorings)]
    for answer in answers:
        uses.add(answer)
    steps, key = Steps(dialect), key_of(model).name
    values = Values(dialect, steps, flat_columns(model), input_fences(model), uses)
    results: dict[str, exp.Expr] = {key: exp.column(steps.add("key", source_column(key)))}
    names = UniqueNames(
        [key, *(scoring.name for scoring in scorings if not scoring.finds_clusters)]
    )
    by_state: list[tuple[StateColumn, Translator, Expression]] = []
    for position, (scoring, answer) in enumerate(zip(scorings, answers, strict=True)):
        translator = Translator(values, answer.definitions)
        name = names.take(scoring.name) if scoring.finds_clusters else scoring.name
        results[name] = _prediction(scoring, answer, translator, values)
        heading = names.take(f"{name} Probability" if position else "Probability")
        results[heading] = translator.result(answer.probability)
        for state, probability in zip(scoring.states, answer.probabilities, strict=True):
            by_state.append((StateColumn(name, spell(state)), translator, probability))
    if len(results) + len(by_state) > dialect.most_columns:
        monitor.notice(
            f"the columns for each of {len(by_state):,} states are left out, "
            f"since the limit for {dialect.title} is {dialect.most_columns:,} columns",
            loss=None,
        )
        by_state = []
    headings = state_headings([column for column, _, _ in by_state], results, dialect, monitor)
    for heading, (_, translator, probability) in zip(headings, by_state, strict=True):
        results[heading] = translator.result(probability)
    return steps.select(results)


def _prediction(
    scoring: Scoring, answer: Answer, translator: Translator, values: Values
) -> exp.Expr:
    """Write the predicted state, or the estimate, which is rounded as `from_numbers` does it."""
    if scoring.states:
        states = enumerate(map(values.result, scoring.states), start=1)
        return case(
            translator.result(answer.value), ((number(code), state) for code, state in states)
        )
    if scoring.data_type is DataType.DOUBLE:
        return translator.result(answer.value)
    if is_date := scoring.data_type is DataType.DATE:
        held = Operator.MULTIPLY(Operator.CLAMP(answer.value, *_DATE_RANGE), MICROSECONDS_A_DAY)
    else:
        held = Operator.CLAMP(answer.value, *_LONG_RANGE)
    whole = cast(translator.result(Operator.FLOOR(Operator.ADD(held, 0.5))), "bigint")
    return values.filled(values.dialect.date_of, whole) if is_date else whole


def state_headings(
    columns: Sequence[StateColumn], others: Iterable[str], dialect: Dialect, monitor: Monitor
) -> list[str]:
    """Give each column a name that the database takes whole, and tells from all the others.

    One that has to be changed ends in a number, as `y=a~1`, and a notice says whose it is.
    """
    most_bytes = dialect.most_name_bytes
    # PostgreSQL cuts a long name short by itself.
    taken = {_compared(_cut(name, most_bytes)) for name in others}
    exact: dict[int, str] = {}
    for position, name in enumerate(map("=".join, columns)):
        if (
            name == _cut(name, most_bytes)
            and not _CONTROL.search(name)
            and _compared(name) not in taken
        ):
            exact[position] = name
            taken.add(_compared(name))
    numbers = count(1)

    def changed(column: StateColumn) -> str:
        candidates = (_numbered(column, number, most_bytes) for number in numbers)
        name = next(name for name in candidates if _compared(name) not in taken)
        monitor.notice(
            f"the probability of {column.state!r} is in the column {bracket(name)}", loss=None
        )
        return name

    return [exact.get(position) or changed(column) for position, column in enumerate(columns)]


def _numbered(column: StateColumn, number: int, most_bytes: int) -> str:
    """Make a numbered name that fits. A long target leaves at least half of it to the state."""
    ending = f"~{number}"
    most_bytes -= len(ending)
    target, state = (_CONTROL.sub(" ", text) for text in column)
    target = _cut(target, max(most_bytes // 2, most_bytes - 1 - len(state.encode())))
    return _cut(f"{target}={state}", most_bytes) + ending


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def _compared(name: str) -> str:
    """Fold a name as SQL Server does, which ignores case, letters' width and trailing spaces."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(" ")
