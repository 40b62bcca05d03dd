"""The fields that one model can read, as its mining schema and transformations prepare them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.expressions import (
    Choice,
    Definitions,
    Expression,
    Input,
    IsIn,
    Lookup,
    Operator,
)
from dmxlite.cases.schema import Scalar, state_key
from dmxlite.errors import DataError, counted
from dmxlite.interop.pmml.needs import needs_first
from dmxlite.interop.pmml.read.elements import (
    DATA_TYPES,
    PmmlValue,
    attribute,
    children,
    fault,
    forbid,
    key,
    kind_of,
    literal,
    only,
    option,
    refusal,
    within,
)
from dmxlite.interop.pmml.read.expressions import EXPRESSIONS, Transformations
from dmxlite.limits import MOST_PMML_CALLS, MOST_PMML_NESTING

_UNSCORED = "supplementary", "frequencyWeight", "analysisWeight"
_TARGETS = "target", "predicted"
# With these settings, a segment takes an input as its outer model prepared it.
_TREATMENTS = {
    "outliers": "asIs",
    "missingValueReplacement": None,
    "invalidValueTreatment": "returnInvalid",
}
_NO_MODEL = Element("Model")
_NO_MODEL.append(Element("MiningSchema"))


@dataclass
class _Shared:
    """What a model and those in its segments keep track of together."""

    spellings: dict[tuple[str, Scalar], str] = dataclass_field(default_factory=dict)
    depth: int = 0
    calls: int = 0


def by_name(elements: Iterable[Element]) -> dict[str, Element]:
    """Index elements by their names, which must differ."""
    named: dict[str, Element] = {}
    for element in elements:
        if named.setdefault(name := attribute(element, "name"), element) is not element:
            raise fault(f"there are two <{element.tag}> named {name!r}")
    return named


def listed(field: Element, wanted: str) -> list[str]:
    """Return the values that a data field lists as `wanted`: valid, invalid or missing."""
    values = (child for child in children(field, ["Value", "Interval"]) if child.tag == "Value")
    properties = "valid", "invalid", "missing"
    return [
        attribute(value, "value")
        for value in values
        if option(value, "property", properties, "valid") == wanted
    ]


class Fields(Transformations):
    """One model's inputs and derived fields, as expressions.

    Reading adds to `definitions`, and to `requirements`, which a case must meet to be scored. A
    segment's model has an `outer` one, whose fields it reads and whose definitions it shares.
    """

    def __init__(
        self,
        root: Element,
        model: Element,
        declared: Mapping[str, Element],
        outer: "Fields | None" = None,
    ) -> None:
        self.definitions: Definitions = outer.definitions if outer else Definitions()
        self.requirements: list[Expression] = []
        self.declared, self.outer, self._root = declared, outer, root
        # The outputs of earlier models in a chain. Each is read only if a later one asks for it.
        self.outputs: dict[str, Callable[[], PmmlValue]] = {}
        self._values: dict[str, PmmlValue] = {}
        self._shared: _Shared = outer._shared if outer else _Shared()
        everyones = [] if outer else root.findall("TransformationDictionary/DerivedField")
        self._derived = by_name([*everyones, *model.iterfind("LocalTransformations/DerivedField")])
        # Before 3.1, PMML had no rule for invalid values, and SSAS reads them as missing.
        self._if_invalid = "asMissing" if root.get("version", "4") < "3.1" else "returnInvalid"
        schema = by_name(children(only(model, ["MiningSchema"]), ["MiningField"]))
        usages = {
            name: option(use, "usageType", ("active", *_TARGETS, *_UNSCORED), "active")
            for name, use in schema.items()
        }
        self.inputs = [name for name, usage in usages.items() if usage == "active"]
        self.targets = [schema[name] for name, usage in usages.items() if usage in _TARGETS]
        for name in self.inputs:
            if outer is None:
                self._values[name] = self._prepared(self._given(name), schema[name])
            elif any(schema[name].get(how, usual) != usual for how, usual in _TREATMENTS.items()):
                self._values[name] = self._prepared(outer.value(name), schema[name])
        self.validity = tuple(self.requirements)  # The requirements that no input is invalid.

    def within(self, model: Element) -> "Fields":
        """Return the fields of a model in one of this model's segments."""
        return Fields(self._root, model, self.declared, self)

    def offer(self, name: str, read: Callable[[], PmmlValue]) -> None:
        """Add an output of a chain's segment, in place of any earlier one of that name."""
        if name in self.outputs:
            self._values.pop(name, None)
        self.outputs[name] = read

    def derived_field(self, name: str) -> Element | None:
        """Return the <DerivedField> of this name, if the model can see one."""
        if name in self._derived or self.outer is None:
            return self._derived.get(name)
        return self.outer.derived_field(name)

    def data_field(self, name: str) -> Element:
        """Return the <DataField> of this name."""
        if name not in self.declared:
            raise fault(f"<DataDictionary> has no field {name!r}")
        return self.declared[name]

    def value(self, name: str) -> PmmlValue:
        if name in self._values:
            return self._values[name]
        if name in self._derived:
            for needed in needs_first(name, self._unread_parts):
                self._values[needed] = self.derived(self._derived[needed])
        elif name in self.outputs:
            with self.nested():
                self._values[name] = self.outputs[name]()
        elif self.outer:
            return self.outer.value(name)
        else:
            raise fault(f"{name!r} is neither an input nor a derived field")
        return self._values[name]

    def defined_function(self, name: str, arguments: Sequence[PmmlValue]) -> PmmlValue | None:
        functions = self._root.iterfind("TransformationDictionary/DefineFunction")
        if (function := next((own for own in functions if own.get("name") == name), None)) is None:
            return None
        children(function, ["ParameterField", *EXPRESSIONS])
        if len(parameters := function.findall("ParameterField")) != len(arguments):
            raise fault(f"{name}() takes {counted(len(parameters), 'argument')}")
        self._shared.calls += 1
        if self._shared.calls > MOST_PMML_CALLS:
            raise refusal(f"over {MOST_PMML_CALLS:,} calls of its own functions")
        body = Fields(self._root, _NO_MODEL, self.declared, self)
        for parameter, argument in zip(parameters, arguments, strict=True):
            kind = option(parameter, "dataType", DATA_TYPES, argument.kind)
            body._values[attribute(parameter, "name")] = self.typed("argument", argument, kind)
        result = body.expression(only(function, EXPRESSIONS))
        return self.typed(name, result, option(function, "dataType", DATA_TYPES, result.kind))

    def keys(self, name: str, kind: str, texts: Iterable[str]) -> tuple[Scalar, ...]:
        texts = list(texts)
        for text in texts if kind == "string" else ():
            if (known := self._shared.spellings.setdefault((name, state_key(text)), text)) != text:
                raise refusal(f"values that differ only in letter case, {known!r} and {text!r}")
        return tuple(key(text, kind) for text in texts)

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._shared.depth >= MOST_PMML_NESTING:
            raise refusal(
                f"expressions that nest over {MOST_PMML_NESTING} deep, or refer to themselves"
            )
        self._shared.depth += 1
        yield
        self._shared.depth -= 1

    def _unread_parts(self, name: str) -> Iterator[str]:
        for part in self._derived[name].iter():
            if (needed := part.get("field", "")) in self._derived and needed not in self._values:
                yield needed

    def _given(self, name: str) -> PmmlValue:
        kind = kind_of(field := self.data_field(name))
        option(field, "isCyclic", ["0"], "0")
        return self.typed(name, PmmlValue(Input(name), "double" if kind == "float" else kind), kind)

    def _prepared(self, given: PmmlValue, use: Element) -> PmmlValue:
        """Return an input after the treatment of its invalid, outlying and missing values."""
        name, kind = attribute(use, "name"), given.kind
        field = self.declared.get(name, Element("DataField", name=name))
        forbid(use, "x-invalidValueReplacement")
        value = self.definitions.define(name, self._checked(given, field, use), DATA_TYPES[kind])
        value = self._without_outliers(PmmlValue(value, kind), use)
        if use.get("missingValueTreatment") == "returnInvalid":
            self.requirements.append(Operator.IS_PRESENT(value))
        if (replacement := literal(use.get("missingValueReplacement"), kind)) is not None:
            value = Operator.COALESCE(value, replacement)
        return PmmlValue(self.definitions.define(name, value, DATA_TYPES[kind]), kind)

    def _checked(self, given: PmmlValue, field: Element, use: Element) -> Expression:
        """Return an input with its invalid values, and those that stand for missing, dealt with."""
        value, kind = given
        valid = self.keys(attribute(field, "name"), kind, listed(field, "valid"))
        invalid, missing = (_marks(field, kind, wanted) for wanted in ("invalid", "missing"))
        tests = [within(given, interval) for interval in field.findall("Interval")]
        tests += [IsIn(value, valid)] if valid else []
        tests = tests or ([Operator.NOT(IsIn(value, invalid))] if invalid else [])
        treatments = "returnInvalid", "asIs", "asMissing", "asValue"
        treatment = option(use, "invalidValueTreatment", treatments, self._if_invalid)
        if tests and treatment == "returnInvalid":
            marked = [IsIn(value, missing)] if missing else []
            self.requirements.append(Operator.OR(Operator.IS_MISSING(value), *marked, *tests))
        if kind == "string" and valid and treatment in ("returnInvalid", "asMissing"):
            return Lookup(value, valid, valid)
        kept = value
        if tests and treatment == "asMissing":
            kept = Choice((Operator.OR(*tests),), (value,))
        elif tests and treatment == "asValue":
            spare = literal(attribute(use, "invalidValueReplacement"), kind)
            kept = Choice((Operator.OR(Operator.IS_MISSING(value), *tests),), (value,), spare)
        return Lookup(value, missing, (None,) * len(missing), kept) if missing else kept

    def _without_outliers(self, value: PmmlValue, use: Element) -> Expression:
        treatment = option(use, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
        if treatment == "asIs":
            return value.expression
        subject = value.as_number("outliers")
        low, high = (literal(attribute(use, end), value.kind) for end in ("lowValue", "highValue"))
        ends = (low, high) if treatment == "asExtremeValues" else (None, None)
        return Choice((Operator.LESS(subject, low), Operator.GREATER(subject, high)), ends, subject)


def _marks(field: Element, kind: str, wanted: str) -> tuple[Scalar, ...]:
    """Return the listed values that fit the field's type.

    A mark such as `?` in a numeric field is skipped: it would not convert, so no case has it.
    """
    marks = []
    for text in listed(field, wanted):
        with suppress(DataError):
            marks.append(key(text, kind))
    return tuple(marks)
