"""Write a PMML 4.4 document, with a model element for each thing that a model predicts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from xml.etree.ElementTree import Element, tostring

from dmxlite.algorithms.forms.scorings import Scoring
from dmxlite.algorithms.model import RuleBook
from dmxlite.cases.attributes import Attributes, Buckets, Existence, Field, States
from dmxlite.cases.schema import Column, DataType, state_key
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.names import UniqueNames
from dmxlite.errors import NotSupportedError, bracket
from dmxlite.interop.exporting import exporting, flat_columns, input_fences, key_of, scorings_of
from dmxlite.interop.pmml.kinds import EXTENDER
from dmxlite.interop.pmml.model import ImportedModel
from dmxlite.interop.pmml.write.elements import (
    TYPE_NAMES,
    data_field,
    element,
    extension,
    spaced,
    type_name,
)
from dmxlite.interop.pmml.write.fields import DerivedFields
from dmxlite.interop.pmml.write.models import BodyWriter, association_parts
from dmxlite.interop.pmml.write.thresholds import with_threshold

MARK = "<!-- Exported by dmxlite -->"
_OPENING = re.compile(rf"(<\?xml\s[^>]*>)?\s*({MARK})?\s*")


def pmml_of(model: MiningModel) -> str:
    """Return a trained model as PMML. An imported model gives back its own document."""
    with exporting(model, "PMML"):
        if isinstance(model.trained, ImportedModel):
            if model.columns != model.columns_without_thresholds:
                hint = "export it as SQL, or SET THRESHOLD NULL"
                raise NotSupportedError("its own PMML lacks the threshold that was set", hint=hint)
            return _marked(_OPENING.sub("", model.trained.document, count=1))
        if isinstance(model.trained, RuleBook):
            fields, models = association_parts(model, model.trained.baskets())
        else:
            fields, models = _scoring_parts(model)
    root = element(
        "PMML",
        element("Header", element("Application", name=EXTENDER)),
        element("DataDictionary", *fields, numberOfFields=len(fields)),
        *models,
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    _indent(root)
    # A parser would read a bare carriage return as a line feed.
    return _marked(tostring(root, "unicode").replace("\r", "&#13;"))


def _indent(parent: Element, margin: str = "\n") -> None:
    """Put each element on a line, but for those in an expression: a forest has millions."""
    if len(parent) and parent.tag != "Apply":
        parent.text = inner = f"{margin}  "
        for child in parent:
            _indent(child, inner)
            child.tail = inner
        parent[-1].tail = margin


def _marked(document: str) -> str:
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{MARK}\n{document}\n'


def _scoring_parts(model: MiningModel) -> tuple[list[Element], list[Element]]:
    """Return the data fields and the model elements of a model that has scorings."""
    scorings, names = scorings_of(model), UniqueNames(flat_columns(model))
    scorings = [
        replace(scoring, name=names.take(scoring.name)) if scoring.finds_clusters else scoring
        for scoring in scorings
    ]
    assert model.trained is not None
    writer = _Writer(model, model.trained.attributes, scorings)
    return [*writer.data_fields()], [*map(writer.model_element, scorings)]


@dataclass(frozen=True)
class _Writer:
    model: MiningModel
    attributes: Attributes
    scorings: Sequence[Scoring]

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return flat_columns(self.model)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {field.name: index for index, field in enumerate(self.attributes.dense)}

    @cached_property
    def _inputs(self) -> dict[str, Field]:
        return {
            field.name: field for scoring in self.scorings for field in self._inputs_of(scoring)
        }

    def data_fields(self) -> Iterator[Element]:
        key = key_of(self.model)
        yield data_field(key.name, "categorical", TYPE_NAMES[key.data_type], extension("key"))
        for scoring in self.scorings:
            self._check(scoring)
            if scoring.name not in self._inputs:
                yield _target_field(scoring)
        for name, field in self._inputs.items():
            yield _input_field(field, self._columns[name].data_type)

    def model_element(self, scoring: Scoring) -> Element:
        names = UniqueNames([*self._columns, *(other.name for other in self.scorings)])
        derived = DerivedFields(self._columns, input_fences(self.model), scoring.definitions, names)
        body = BodyWriter(scoring, derived).body()
        inputs = (
            element("MiningField", name=field.name, invalidValueTreatment="asMissing")
            for field in self._inputs_of(scoring)
        )
        predicted = element(
            "OutputField",
            name=names.take(f"predicted({scoring.name})"),
            optype="categorical" if scoring.states else "continuous",
            dataType=type_name(scoring.data_type, scoring.states),
            feature="predictedValue",
        )
        is_only = len(self.scorings) == 1
        written = element(
            body.tag,
            *body.extensions,
            element("MiningSchema", self._target(scoring), *inputs),
            element("Output", None if scoring.threshold else predicted, *body.outputs),
            body.target,
            element("LocalTransformations", *derived.fields) if derived.fields else None,
            *body.content,
            modelName=self.model.name if is_only else f"{self.model.name}.{scoring.name}",
            functionName="classification" if scoring.states else "regression",
            algorithmName=self.model.algorithm.name,
            **body.attributes,
        )
        return with_threshold(written, predicted, scoring, names) if scoring.threshold else written

    def _target(self, scoring: Scoring) -> Element:
        extensions = [extension("counts", spaced(scoring.counts))]
        if scoring.finds_clusters:
            extensions.append(extension("clusters"))
        elif isinstance(coding := self._field(scoring).coding, Buckets):
            extensions.append(extension("buckets", spaced(coding.bounds)))
        if scoring.data_type is DataType.LONG:
            extensions.append(extension("whole"))
        optype = "categorical" if scoring.states else "continuous"
        return element(
            "MiningField", *extensions, name=scoring.name, usageType="target", optype=optype
        )

    def _field(self, scoring: Scoring) -> Field:
        return self.attributes.dense[self._indices[scoring.name]]

    def _inputs_of(self, scoring: Scoring) -> list[Field]:
        attributes, index = self.attributes, self._indices.get(scoring.name)
        is_used = attributes.is_input if index is None else attributes.inputs_for(index)
        return [field for field, used in zip(attributes.dense, is_used, strict=True) if used]

    def _check(self, scoring: Scoring) -> None:
        """Refuse a scoring that PMML cannot express."""
        name = bracket(scoring.name)
        if len(set(map(state_key, scoring.states))) < len(scoring.states):
            raise NotSupportedError(f"two states of {name} have the same name")
        if scoring.finds_clusters:
            return
        coding = self._field(scoring).coding
        if isinstance(coding, Existence):
            raise NotSupportedError(f"PMML cannot predict only whether {name} has a value")
        if isinstance(coding, Buckets) and coding.data_type is DataType.TEXT:
            raise NotSupportedError("PMML has no buckets of text")
        if scoring.data_type is DataType.DATE and not scoring.states:
            raise NotSupportedError(f"PMML cannot estimate a date, such as {name}")


def _target_field(scoring: Scoring) -> Element:
    values = (element("Value", value=state) for state in scoring.states)
    optype = "categorical" if scoring.states else "continuous"
    return data_field(scoring.name, optype, type_name(scoring.data_type, scoring.states), *values)


def _input_field(field: Field, data_type: DataType) -> Element:
    """Declare an input.

    It lists no values, since text would then be valid in only one letter case.
    """
    coding = field.coding
    kind = type_name(data_type, coding.values if isinstance(coding, States) else ())
    # Some scorers cannot match a categorical double whose values are not listed.
    has_states = isinstance(coding, States) and kind != "double"
    is_discrete = has_states or data_type in (DataType.TEXT, DataType.BOOLEAN)
    return data_field(field.name, "categorical" if is_discrete else "continuous", kind)
