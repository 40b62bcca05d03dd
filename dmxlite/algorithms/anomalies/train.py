"""Training Anomaly_Detection. Past the marginals, it reads only a sample of the cases."""

from dataclasses import replace

import numpy as np

from dmxlite.algorithms.anomalies.declaration import AnomalyParameters
from dmxlite.algorithms.anomalies.inputs import InputScales, ScaledCases
from dmxlite.algorithms.anomalies.model import AnomalyModel, Signs, in_pieces, usual_sizes
from dmxlite.algorithms.anomalies.neighbours import MOST_REFERENCES, Neighbours
from dmxlite.algorithms.anomalies.pairs import Pairs
from dmxlite.algorithms.selection import select_attributes
from dmxlite.cases.attributes import Attributes, Buckets, Field, Numbers, States, StatesAndUnseen
from dmxlite.cases.blocks import Cases
from dmxlite.errors import DataError
from dmxlite.runtime.monitor import Monitor

_MOST_SAMPLED_CASES, _MOST_SAMPLED_VALUES = 2**15, 2**21


def train(cases: Cases, parameters: AnomalyParameters, monitor: Monitor) -> AnomalyModel:
    """Keep some cases to compare with, pair the inputs, and find the usual size of each sign."""
    attributes = cases.attributes
    inputs = select_attributes(cases, parameters, monitor).inputs
    inputs = inputs[attributes.missing_counts[inputs] < len(cases)]
    if not len(inputs):
        hint = "list the columns in which a case may be odd, and load values into them"
        raise DataError("no input has a value, so no case can be odd", hint=hint)
    scales = InputScales(attributes, inputs)
    count = min(_MOST_SAMPLED_CASES, max(MOST_REFERENCES, _MOST_SAMPLED_VALUES // len(inputs)))
    read = list(cases[:count].map(scales.read, monitor, "scaling the inputs"))
    sample = ScaledCases(*map(np.hstack, zip(*read, strict=True)))
    pairs = Pairs.of(sample, scales.is_number, monitor)
    neighbours = Neighbours.of(sample, scales.is_number)
    sizes = []
    for piece in in_pieces(ScaledCases(*(own[:, :MOST_REFERENCES] for own in sample))):
        monitor.check()
        sizes.append(Signs.of(piece, neighbours, pairs).sizes)
    usual = usual_sizes(np.hstack(sizes))
    return AnomalyModel(_reading_everything(attributes), inputs, neighbours, pairs, *usual)


def _reading_everything(attributes: Attributes) -> Attributes:
    """Return the attributes with codings that read no wild value or unseen state as Missing.

    In training the wild values were Missing, so that they could not become usual.
    """

    def unfenced(field: Field) -> Field:
        if not isinstance(field.coding, Numbers | Buckets):
            return field
        return replace(field, coding=replace(field.coding, fences=None))

    def opened(field: Field) -> Field:
        if not isinstance(coding := field.coding, States):
            return unfenced(field)
        return replace(field, coding=StatesAndUnseen(coding.data_type, coding.values))

    has_states = [isinstance(field.coding, States) for field in attributes.discrete]
    ends = attributes.state_offsets[np.flatnonzero(has_states) + 1]
    return replace(
        attributes,
        discrete=tuple(map(opened, attributes.discrete)),
        continuous=tuple(map(unfenced, attributes.continuous)),
        tables=tuple(
            replace(own, fields=tuple(map(unfenced, own.fields))) for own in attributes.tables
        ),
        marginals=replace(
            attributes.marginals, counts=np.insert(attributes.marginals.counts, ends, 0)
        ),
    )
