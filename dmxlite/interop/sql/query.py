"""The SELECT: the key, each prediction with its probability, and the probability of each state."""

from datetime import datetime

from sqlglot import exp

from dmxlite.algorithms.scoring.answers import Answer, Uses, answer_of
from dmxlite.algorithms.scoring.expressions import Expression, Operator
from dmxlite.algorithms.scoring.forms import Scoring
from dmxlite.cases.datatypes import DataType, spell
from dmxlite.cases.stored import MICROSECONDS_A_DAY, to_number
from dmxlite.catalog.objects import MiningModel
from dmxlite.interop.exporting import exporting, flat_columns, input_fences, key_of, scorings_of
from dmxlite.interop.names import Names
from dmxlite.interop.sql.dialects import Dialect
from dmxlite.interop.sql.headings import StateColumn, state_headings
from dmxlite.interop.sql.steps import STEP_PREFIX, Steps
from dmxlite.interop.sql.translation import Translator
from dmxlite.interop.sql.values import Values, case, cast, number, source_column
from dmxlite.runtime.monitor import Monitor

# A file with anything before this, such as CREATE VIEW, is its user's work.
MARK = f"^WITH {STEP_PREFIX}"
_LONG_RANGE = -(2.0**63 - 1024), 2.0**63 - 1024
_DATE_RANGE = to_number(datetime.min), to_number(datetime(9999, 12, 31))


def sql_of(model: MiningModel, dialect: Dialect, monitor: Monitor) -> str:
    with exporting(model, "SQL"):
        query = _select(model, dialect, monitor)
    return query.sql(dialect.names[0], copy=False, pretty=True) + "\n"


def _select(model: MiningModel, dialect: Dialect, monitor: Monitor) -> exp.Select:
    scorings, uses = scorings_of(model), Uses()
    answers = [*map(answer_of, scorings)]
    for answer in answers:
        uses.add(answer)
    steps, key = Steps(dialect), key_of(model).name
    values = Values(dialect, steps, flat_columns(model), input_fences(model), uses)
    results: dict[str, exp.Expr] = {key: exp.column(steps.add("key", source_column(key)))}
    names = Names([key, *(each.name for each in scorings if not each.finds_clusters)])
    by_state: list[tuple[StateColumn, Translator, Expression]] = []
    for at, (scoring, answer) in enumerate(zip(scorings, answers, strict=True)):
        translator = Translator(values, answer.definitions)
        name = names.take(scoring.name) if scoring.finds_clusters else scoring.name
        results[name] = _prediction(scoring, answer, translator, values)
        heading = names.take(f"{name} Probability" if at else "Probability")
        results[heading] = translator.result(answer.probability)
        for state, probability in zip(scoring.states, answer.probabilities, strict=True):
            by_state.append((StateColumn(name, spell(state)), translator, probability))
    if len(results) + len(by_state) > dialect.most_columns:
        monitor.notice(
            f"the columns for each of {len(by_state):,} states are left out, "
            f"since the limit for {dialect.title} is {dialect.most_columns:,} columns"
        )
        by_state = []
    headings = state_headings([column for column, _, _ in by_state], results, dialect, monitor)
    for heading, (_, translator, probability) in zip(headings, by_state, strict=True):
        results[heading] = translator.result(probability)
    return steps.select(results)


def _prediction(
    scoring: Scoring, answer: Answer, translator: Translator, values: Values
) -> exp.Expr:
    """An estimate is rounded as `from_numbers` does it."""
    if scoring.states:
        states = enumerate(map(values.result, scoring.states), start=1)
        return case(translator.result(answer.value), ((number(at), each) for at, each in states))
    if scoring.data_type is DataType.DOUBLE:
        return translator.result(answer.value)
    if is_date := scoring.data_type is DataType.DATE:
        held = Operator.MULTIPLY(Operator.CLAMP(answer.value, *_DATE_RANGE), MICROSECONDS_A_DAY)
    else:
        held = Operator.CLAMP(answer.value, *_LONG_RANGE)
    whole = cast(translator.result(Operator.FLOOR(Operator.ADD(held, 0.5))), "bigint")
    return values.filled(values.dialect.date_of, whole) if is_date else whole
