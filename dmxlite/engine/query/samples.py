"""`model.SAMPLE_CASES`: synthetic cases that stand for each cluster."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from dmxlite.algorithms.model import Sequencer
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.schema import ModelColumn
from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.context import Context, capability
from dmxlite.engine.binder.scopes import Named, Scope, keys_of
from dmxlite.engine.evaluator.queries import FrameSource
from dmxlite.engine.evaluator.values import TableType, column
from dmxlite.engine.query.steps import DrawnCases, sample_frames, step_columns
from dmxlite.errors import BindError
from dmxlite.syntax import nodes


@dataclass(kw_only=True)
class SampleScope(Scope):
    """Its frame is over `DrawnCases`."""

    model: MiningModel
    sequencer: Sequencer


def sample_cases(
    model: MiningModel, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    sequencer = capability(model, Sequencer, "SAMPLE_CASES, which needs a sequence,", table.span)
    if not model.drillthrough:
        raise BindError(f"{model} was not created WITH DRILLTHROUGH", span=table.span)
    scope = SampleScope(
        context=context,
        description=f"a sample case of {model}",
        columns=list(_columns(model, sequencer.attributes)),
        qualifiers=keys_of(*table.parts, table.alias),
        model=model,
        sequencer=sequencer,
    )
    return scope, partial(sample_frames, sequencer)


def _columns(model: MiningModel, attributes: Attributes) -> Iterator[Named]:
    positions = {field.name: at for at, field in enumerate(attributes.dense)}
    for used in model.columns:
        if (at := positions.get(used.name)) is not None:
            data_type = attributes.dense[at].coding.data_type
            yield Named(used.name, column(data_type, partial(DrawnCases.attribute, index=at)))
        elif isinstance(used, ModelColumn) and used.column.content.is_key:
            data_type = used.column.data_type
            yield Named(used.name, column(data_type, partial(DrawnCases.key, data_type=data_type)))
        elif (sequence := attributes.sequence) and sequence.name == used.name:
            steps = partial(DrawnCases.steps, sequence=sequence)
            yield Named(used.name, column(TableType(step_columns(sequence)), steps))
