"""What names mean in a prediction query."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dmxlite.algorithms.model import Predictor
from dmxlite.cases.schema import ModelColumn, ModelTable, is_predictable
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.engine.binder.context import capability
from dmxlite.engine.binder.expressions import bind_expression
from dmxlite.engine.binder.functions import FunctionCall
from dmxlite.engine.binder.scopes import Named, Scope
from dmxlite.engine.evaluator.values import Bound
from dmxlite.engine.query.related import predictable_subject, related_value
from dmxlite.errors import BindError, Span, bracket, did_you_mean
from dmxlite.syntax import nodes


@dataclass(kw_only=True)
class PredictionScope(Scope):
    """A scope in which a model's column is its prediction, and a source's column is its value.

    `columns` and `qualifiers` are the source's. A predictable column alone is short for
    `Predict(column)`, and `$CLUSTER` for `Cluster()`. Its frames' subject is a `PredictionBatch`.
    """

    model: MiningModel
    span: Span
    # These two are filled in as the query's expressions are bound.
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
            return self._call("Cluster", (), reference.span)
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
        self.source_columns_used.update(column.name.lower() for column in self.columns)
        return super().star(qualifier)

    def is_implied(self, qualifier: nodes.Name) -> bool:
        return qualifier.key == self.model.name.lower()

    def predictable(self, node: nodes.Expression) -> ModelColumn | ModelTable:
        """Return the predictable column or nested table that a function's argument names."""
        if not isinstance(node, nodes.Reference):
            raise BindError(
                "a predictable column is needed here", span=node.span, hint=self._choices("", [])
            )
        found = self._model_column(node)
        if found is None or not is_predictable(found):
            raise self._not_predictable(node, [])
        return found

    def reserve_cells(self, cells_per_case: int) -> None:
        """Note that an expression holds this many values for each case. Batches shrink to suit."""
        self.cells_per_case = max(self.cells_per_case, cells_per_case)

    @cached_property
    def predictor(self) -> Predictor:
        """The trained model, which must be one that predicts columns."""
        return capability(self.model, Predictor, "predicting a column", self.span)

    @cached_property
    def structure(self) -> Structure:
        """The model's structure."""
        return self.context.snapshot.structure_of(self.model)

    def _related(self, used: ModelColumn) -> Bound | None:
        """Bind a column that is RELATED TO a predictable one: its value for the predicted state."""
        if (subject := predictable_subject(self.model, self.structure, used)) is None:
            return None
        return related_value(self.model, self.structure, used, subject, self._prediction(subject))

    def _model_column(self, reference: nodes.Reference) -> ModelColumn | ModelTable | None:
        *qualifiers, name = reference.parts
        if [part.key for part in qualifiers] not in ([], [self.model.name.lower()]):
            return None
        return self.model.columns_by_key.get(name.key)

    def _prediction(self, used: ModelColumn | ModelTable) -> Bound:
        return self._call("Predict", (nodes.Reference((nodes.Name(used.name),)),), self.span)

    def _call(self, function: str, arguments: tuple[nodes.Expression, ...], span: Span) -> Bound:
        """Bind the call that a name is short for. The scope itself knows no function's workings."""
        return bind_expression(nodes.Function(nodes.Name(function), arguments, span=span), self)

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
        known = [used.name for used in self.model.columns if is_predictable(used)]
        known += [each.name for each in others]
        return did_you_mean(name, known) or "mark a column PREDICT when you create the model"


def prediction_scope(call: FunctionCall) -> PredictionScope:
    """Return the scope of the prediction query that a call stands in, or refuse the call."""
    return call.require_scope(
        PredictionScope, "a prediction query: FROM model [PREDICTION JOIN ...]"
    )
