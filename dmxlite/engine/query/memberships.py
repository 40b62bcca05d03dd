"""A case's membership of a model's clusters, as columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Clusterer
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Floats, Indices, offsets_of, owners_of
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.engine.query.batches import PredictionBatch

MEMBERSHIPS = TableType(
    (
        Heading("$CLUSTER", DataType.TEXT),
        Heading("$DISTANCE", DataType.DOUBLE),
        Heading("$PROBABILITY", DataType.DOUBLE),
    )
)


@dataclass(frozen=True, eq=False)
class Clusters:
    model: Clusterer
    captions: tuple[str, ...]

    @cached_property
    def _shown(self) -> pa.Array:
        return pa.array(self.captions)

    def memberships(self, scoring: PredictionBatch) -> Floats:
        return np.asarray(scoring.once("memberships", self.model.memberships))

    def likeliest(self, scoring: PredictionBatch) -> Indices:
        return np.asarray(scoring.once("cluster", self.model.likeliest))

    def caption(self, scoring: PredictionBatch) -> pa.Array:
        return self._shown.take(self.likeliest(scoring))

    def node_id(self, scoring: PredictionBatch) -> pa.Array:
        return pa.array(self.model.cluster_ids).take(self.likeliest(scoring))

    def probability(self, scoring: PredictionBatch, cluster: int | None) -> Floats:
        """Of one cluster, or of each case's likeliest."""
        memberships = self.memberships(scoring)
        return np.asarray(memberships.max(axis=1) if cluster is None else memberships[:, cluster])

    def histogram(self, scoring: PredictionBatch) -> TableColumn:
        """Clusters by falling probability; only the case's own where membership is all or none."""
        memberships = self.memberships(scoring)
        ranked = np.argsort(-memberships, axis=1, kind="stable")
        ranked = ranked[:, :1] if self.model.assigns_wholly else ranked
        offsets = offsets_of(np.full(len(ranked), ranked.shape[1]))
        chances = memberships[owners_of(offsets), ranked.ravel()]
        columns = (
            self._shown.take(ranked.ravel()),
            pa.array(1 - chances),
            pa.array(chances),
        )
        return TableColumn(offsets, Frame.of(len(chances), columns.__getitem__))
