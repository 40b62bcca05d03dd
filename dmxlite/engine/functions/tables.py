"""TopCount and its kin, which keep a nested table's highest or lowest rows."""

from functools import partial

import numpy as np

from dmxlite.cases.schema import DataType
from dmxlite.cases.store import to_numbers
from dmxlite.engine.binder.coercion import Operand
from dmxlite.engine.binder.functions import ASKING_A_TREE, FunctionCall, function
from dmxlite.engine.binder.scopes import table_scope
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.tables import Cutoff, leading_rows
from dmxlite.engine.evaluator.values import Bound, TableType
from dmxlite.errors import DataError

_LIMITS = {
    Cutoff.COUNT: ("n", "n rows", 0, np.inf),
    Cutoff.SUM: ("total", "fewest rows that reach the total", -np.inf, np.inf),
    Cutoff.PERCENT: ("percent", "fewest rows that reach a percentage of the whole", 0, 100),
}


def _leading(descending: bool, cutoff: Cutoff, call: FunctionCall) -> Bound:
    table_node, rank_node, limit_node = call.arguments
    table = call.bind(table_node, call.scope)
    if not isinstance(table.type, TableType):
        raise call.error(
            f"{call.function.name} needs a table, not a {table.type.value}", table_node
        )
    inner = table_scope(table.type, "the table", call.scope.context, outer=call.scope)
    operand = Operand(call.bind(rank_node, inner), rank_node.span)
    rank = operand.to(operand.type if cutoff is Cutoff.COUNT else DataType.DOUBLE)
    limit = call.operand(limit_node).to(DataType.DOUBLE)
    name, _, low, high = _LIMITS[cutoff]

    def evaluate(frame: Frame) -> TableColumn:
        limits = to_numbers(limit.array(frame))
        if not (fits := (limits >= low) & (limits <= high)).all():
            wrong = limits[~fits][0]
            shown = "NULL" if np.isnan(wrong) else f"{wrong:g}"
            raise DataError(
                f"{call.function.name}'s {name} cannot be {shown}", span=limit_node.span
            )
        return leading_rows(table.tables(frame), frame, rank, descending, cutoff, limits)

    return Bound(table.type, evaluate)


for _name, _cutoff, _example in (
    ("TopCount", Cutoff.COUNT, "$PROBABILITY, 1"),
    ("BottomCount", Cutoff.COUNT, "$PROBABILITY, 2"),
    ("TopSum", Cutoff.SUM, "$PROBABILITY, 0.9"),
    ("BottomSum", Cutoff.SUM, "$PROBABILITY, 0.1"),
    ("TopPercent", Cutoff.PERCENT, "$SUPPORT, 90"),
    ("BottomPercent", Cutoff.PERCENT, "$SUPPORT, 10"),
):
    _argument, _rows, *_ = _LIMITS[_cutoff]
    _is_top = _name.startswith("Top")
    function(
        _name,
        f"table, rank, {_argument}",
        f"The {_rows}, {'highest' if _is_top else 'lowest'} rank first.",
        example=f"{_name}(PredictHistogram(Bought), {_example})",
        query=ASKING_A_TREE,
        gives_table=True,
    )(partial(_leading, _is_top, _cutoff))
