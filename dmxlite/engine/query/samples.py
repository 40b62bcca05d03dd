"""SELECT FROM model.SAMPLE_CASES: made-up cases that stand for each cluster of sequences."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Sequencer
from dmxlite.cases.attributes import Attributes, Numbers, SequenceField
from dmxlite.cases.blocks import Block
from dmxlite.cases.schema import DataType, ModelColumn, ModelTable
from dmxlite.cases.store import from_numbers
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.arrays import Indices, places_in
from dmxlite.engine.binder.context import Context, capability
from dmxlite.engine.binder.scopes import Named, Scope, keys_of
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.queries import Arguments, FrameSource
from dmxlite.engine.evaluator.values import Bound, Heading, TableType, computed
from dmxlite.errors import BindError
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes


@dataclass(kw_only=True)
class SampleScope(Scope):
    """The scope of a model's sample cases. Its frame's subject is a `DrawnCases`."""

    model: MiningModel
    sequencer: Sequencer


def sample_cases(
    model: MiningModel, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    """Bind `model.SAMPLE_CASES`, which a model has only if it was created WITH DRILLTHROUGH."""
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
    return scope, _SampleFrames(sequencer)


@dataclass(frozen=True)
class _SampleFrames(FrameSource):
    model: Sequencer

    def frames(self, monitor: Monitor, arguments: Arguments) -> Iterator[Frame]:
        drawn = DrawnCases(*self.model.sample_cases(monitor))
        yield Frame.over(len(drawn.block), drawn)


@dataclass(frozen=True, eq=False)
class DrawnCases:
    """The sample cases that a model has drawn, and the cluster that each came from."""

    block: Block
    clusters: Indices

    def key(self, data_type: DataType) -> pa.Array:
        """Return a made-up key for each case."""
        return _as_keys(np.arange(len(self.block)), data_type)

    def attribute(self, index: int) -> pa.Array:
        """Return each case's value of a case-level attribute."""
        coding = self.block.attributes.dense[index].coding
        if isinstance(coding, Numbers):
            return from_numbers(self.block.numbers_of(index), coding.data_type)
        return coding.shown.take(self.block.states_of(index))

    def steps(self, sequence: SequenceField) -> TableColumn:
        """Return each case's sequence as a nested table."""
        assert self.block.sequences is not None
        offsets, states = self.block.sequences
        places = places_in(offsets)
        columns = _as_keys(places, sequence.key_type), sequence.coding.shown.take(states)
        return TableColumn(offsets, Frame.of(len(states), columns.__getitem__))


def _columns(model: MiningModel, attributes: Attributes) -> Iterator[Named]:
    indices = {field.name: index for index, field in enumerate(attributes.dense)}
    for used in model.columns:
        if bound := _column(used, indices.get(used.name), attributes):
            yield Named(used.name, bound)


def _column(
    used: ModelColumn | ModelTable, index: int | None, attributes: Attributes
) -> Bound | None:
    """Bind a model's column if sample cases have it. `index` is that of its attribute, if any."""
    if index is not None:
        data_type = attributes.dense[index].coding.data_type
        return computed(data_type, DrawnCases, lambda drawn: drawn.attribute(index))
    if isinstance(used, ModelColumn) and used.column.content.is_key:
        data_type = used.column.data_type
        return computed(data_type, DrawnCases, lambda drawn: drawn.key(data_type))
    if (sequence := attributes.sequence) and sequence.name == used.name:
        table = TableType(step_columns(sequence))
        return computed(table, DrawnCases, lambda drawn: drawn.steps(sequence))
    return None


def step_columns(sequence: SequenceField) -> tuple[Heading, Heading]:
    """Return the columns of a sequence's table: its key, and its state."""
    state = Heading(sequence.field.name, sequence.field.coding.data_type)
    return Heading(sequence.key_name, sequence.key_type), state


def _as_keys(places: Indices, data_type: DataType) -> pa.Array:
    """Make keys that count from 1. Text is padded, so that it sorts as the numbers do."""
    if data_type is DataType.TEXT:
        return pa.array([f"{place + 1:04}" for place in places.tolist()], pa.string())
    return from_numbers((places + 1).astype(np.float64), data_type)
