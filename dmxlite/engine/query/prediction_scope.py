"""Names in a prediction query: a model's column is its prediction, a source's is its value."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dmxlite.algorithms.model import Clusterer, Predictor, Sequencer, cluster_caption
from dmxlite.algorithms.recommendations import ItemRequest
from dmxlite.cases.attributes import SequenceField, TableField
from dmxlite.cases.schema import DataType, ModelColumn, ModelTable, is_predictable
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.engine.binder.context import capability
from dmxlite.engine.binder.scopes import Named, Scope
from dmxlite.engine.evaluator.values import Bound
from dmxlite.engine.query.batches import predicted
from dmxlite.engine.query.items import ItemTable
from dmxlite.engine.query.memberships import Clusters
from dmxlite.engine.query.related import predictable_subject, related_value, with_related_columns
from dmxlite.engine.query.statistics import Target
from dmxlite.engine.query.steps import NextSteps
from dmxlite.errors import BindError, Span, bracket, did_you_mean
from dmxlite.syntax import nodes


@dataclass(kw_only=True)
class PredictionScope(Scope):
    """`columns` and `qualifiers` are the source's."""

    model: MiningModel
    span: Span
    # What binding found out about the query.
    cells_per_case: int = 1
    source_columns_used: set[str] = field(default_factory=set)

    def find(self, reference: nodes.Reference) -> Bound | None:
        found = self._model_column(reference)
        if found and is_predictable(found):
            return self._prediction(found)
        if isinstance(found, ModelColumn) and (related := self._related(found)):
            return related
        self.source_columns_used.add(reference.parts[-1].key)
        in_source = super().find(reference)
        if in_source is None and [part.key for part in reference.parts] == ["$cluster"]:
            return predicted(DataType.TEXT, self.clusters(reference.span).caption)
        return in_source

    def unknown(self, reference: nodes.Reference) -> BindError:
        qualifiers = reference.parts[:-1]
        if qualifiers and qualifiers[0].key != self.model.name.lower():
            return super().unknown(reference)
        return self._not_predictable(reference, [] if qualifiers else self.columns)

    def star(self, qualifier: nodes.Name | None) -> Sequence[Named]:
        if qualifier is None or qualifier.key == self.model.name.lower():
            predictable = filter(is_predictable, self.model.columns)
            return [Named(each.name, self._prediction(each)) for each in predictable]
        self.source_columns_used.update(each.name.lower() for each in self.columns)
        return super().star(qualifier)

    def predictable(self, node: nodes.Expression) -> Target | TableField | SequenceField:
        """What a prediction function's first argument names."""
        if not isinstance(node, nodes.Reference):
            raise BindError(
                "a predictable column is needed here", span=node.span, hint=self._choices("", [])
            )
        found = self._model_column(node)
        if found is None or not is_predictable(found):
            raise self._not_predictable(node, [])
        return self._target(found)

    def items(self, request: ItemRequest, statistics: bool = False, node_id: bool = False) -> Bound:
        self.hold(self.predictor.items_held(request))
        table = ItemTable(self.predictor, request, statistics, node_id)
        rows, structure = predicted(table.type, table.rows), self.structure
        return with_related_columns(self.model, structure, request.table.name, rows)

    def next_steps(self, sequence: SequenceField, steps: range, statistics: bool = False) -> Bound:
        model = capability(self.model, Sequencer, "predicting a sequence", self.span)
        self.hold(max(steps[-1] * sequence.coding.state_count, len(model.cluster_ids)))
        table = NextSteps(model, sequence, steps, statistics)
        return predicted(table.type, table.rows)

    def clusters(self, span: Span) -> Clusters:
        model = capability(self.model, Clusterer, "asking for a cluster", span)
        self.hold(len(model.cluster_ids))
        ids = enumerate(model.cluster_ids)
        return Clusters(
            model, tuple(self.model.captions.get(id_, cluster_caption(at)) for at, id_ in ids)
        )

    def hold(self, cells_per_case: int) -> None:
        self.cells_per_case = max(self.cells_per_case, cells_per_case)

    @cached_property
    def predictor(self) -> Predictor:
        return capability(self.model, Predictor, "predicting a column", self.span)

    @cached_property
    def structure(self) -> Structure:
        return self.context.snapshot.structure_of(self.model)

    def _related(self, used: ModelColumn) -> Bound | None:
        if (subject := predictable_subject(self.model, self.structure, used)) is None:
            return None
        return related_value(self.model, self.structure, used, subject, self._prediction(subject))

    def _model_column(self, reference: nodes.Reference) -> ModelColumn | ModelTable | None:
        *qualifiers, name = reference.parts
        if [each.key for each in qualifiers] not in ([], [self.model.name.lower()]):
            return None
        return self.model.columns_by_key.get(name.key)

    def _target(self, found: ModelColumn | ModelTable) -> Target | TableField | SequenceField:
        attributes = self.predictor.attributes
        if attributes.sequence and attributes.sequence.name == found.name:
            return attributes.sequence
        if isinstance(found, ModelTable):
            return next(table for table in attributes.tables if table.name == found.name)
        index = [each.name for each in attributes.dense].index(found.name)
        self.hold(attributes.dense[index].coding.state_count)
        return Target(self.predictor, index, attributes.dense[index])

    def _prediction(self, found: ModelColumn | ModelTable) -> Bound:
        target = self._target(found)
        if isinstance(target, TableField):
            return self.items(ItemRequest(target))
        if isinstance(target, SequenceField):
            return self.next_steps(target, range(1, 2))
        return predicted(target.field.coding.data_type, target.value)

    def _not_predictable(self, reference: nodes.Reference, others: Sequence[Named]) -> BindError:
        *qualifiers, name = reference.parts
        if self._model_column(reference):
            message = f"column {name} of {self.model} is not predictable"
            hint = self._choices("", [])
        elif qualifiers and qualifiers[-1].key in self.qualifiers:
            message = f"{qualifiers[-1]}.{name} is the source's column, not the model's"
            hint = f"write {name} alone, or {bracket(self.model.name)}.{name}"
        elif len(qualifiers) > 1 or (qualifiers and qualifiers[0].key != self.model.name.lower()):
            message = f"{'.'.join(map(str, reference.parts))} is not a column of {self.model}"
            hint = f"reach a nested column with a sub-select: (SELECT {name} FROM {qualifiers[-1]})"
        else:
            message, hint = f"{self.model} has no column {name}", self._choices(name.text, others)
        return BindError(message, span=reference.span, hint=hint)

    def _choices(self, name: str, others: Sequence[Named]) -> str:
        known = [each.name for each in self.model.columns if is_predictable(each)]
        known += [each.name for each in others]
        return did_you_mean(name, known) or "mark a column PREDICT when you create the model"
