"""The only classes that a saved file can name. Each is a frozen dataclass or an enum.

An algorithm's declaration lists its own as SAVED_CLASSES, by their places within its folder.

The names on the left are part of the format: when a class moves or is renamed, change only the
right. The names of a class's fields are part of it too; `upgrades.py` is where one is renamed.
"""

from functools import cache
from importlib import import_module

from dmxlite.algorithms.registry import DECLARATIONS

_SHARED = {
    # Definitions
    "BucketMethod": "cases.schema.BucketMethod",
    "Column": "cases.schema.Column",
    "ContentType": "cases.schema.ContentType",
    "DataType": "cases.schema.DataType",
    "Feed": "cases.store.SourceColumn",
    "Holdout": "cases.store.HoldoutSizes",
    "ModelColumn": "cases.schema.ModelColumn",
    "ModelTable": "cases.schema.ModelTable",
    "SourceOptions": "cases.source_options.SourceOptions",
    "Origin": "catalog.objects.Origin",
    "Share": "cases.store.Share",
    "SplitKind": "cases.store.SplitKind",
    "Table": "cases.schema.Table",
    "Threshold": "cases.schema.Threshold",
    "ValueList": "catalog.objects.ValueList",
    # Cases
    "Baseline": "cases.baselines.Baseline",
    "CaseStore": "cases.store.CaseStore",
    "Coded": "cases.store.Coded",
    "NestedRows": "cases.store.NestedRows",
    # What models share
    "Attributes": "cases.attributes.Attributes",
    "Buckets": "cases.attributes.Buckets",
    "ErrorSlope": "algorithms.deviations.ErrorSlope",
    "Existence": "cases.attributes.Existence",
    "Fences": "cases.attributes.Fences",
    "Field": "cases.attributes.Field",
    "Formula": "algorithms.formulas.Formula",
    "Marginals": "cases.attributes.Marginals",
    "Numbers": "cases.attributes.Numbers",
    "SequenceField": "cases.attributes.SequenceField",
    "States": "cases.attributes.States",
    "StatesAndUnseen": "cases.attributes.StatesAndUnseen",
    "TableField": "cases.attributes.TableField",
    "Words": "cases.attributes.Words",
    # Imported models
    "pmml.Clusters": "interop.pmml.model.ImportedClusters",
    "pmml.Model": "interop.pmml.model.ImportedModel",
    "pmml.States": "interop.pmml.model.OpenStates",
    # Series
    "series.DateDigits": "cases.series.calendars.DateDigits",
    "series.DayOfMonth": "cases.series.calendars.DayOfMonth",
    "series.Even": "cases.series.calendars.Even",
    "series.Fractions": "cases.series.calendars.Fractions",
    "series.IsoWeeks": "cases.series.calendars.IsoWeeks",
    "series.KeyColumn": "cases.series.panels.KeyColumn",
    "series.KnownColumn": "cases.series.inputs.KnownColumn",
    "series.KnownInputs": "cases.series.inputs.KnownInputs",
    "series.LocalTime": "cases.series.calendars.LocalTime",
    "series.MonthDays": "cases.series.calendars.MonthDays",
    "series.Months": "cases.series.calendars.Months",
    "series.Names": "cases.series.panels.SeriesNames",
    "series.OpeningHours": "cases.series.calendars.OpeningHours",
    "series.Panel": "cases.series.panels.Panel",
    "series.Timeline": "cases.series.timelines.Timeline",
    "series.ValueColumn": "cases.series.panels.ValueColumn",
    "series.Weekdays": "cases.series.calendars.Weekdays",
    "series.Weeks": "cases.series.calendars.Weeks",
    "series.YearParts": "cases.series.calendars.YearParts",
}
PLACES = {name: f"dmxlite.{place}" for name, place in _SHARED.items()} | {
    name: f"{declaration.__package__}.{place}"
    for declaration in DECLARATIONS
    for name, place in declaration.SAVED_CLASSES.items()
}
_NAMES = {place: name for name, place in PLACES.items()}


class OtherVersionError(ValueError):
    """A file is whole, but holds something that this version of dmxlite does not know."""


def stored_name(kind: type) -> str:
    """Return the name under which a class is saved."""
    place = f"{kind.__module__}.{kind.__qualname__}"
    if place not in _NAMES:
        raise TypeError(f"{place} cannot be saved, since no SAVED_CLASSES lists it")
    return _NAMES[place]


@cache
def stored_class(name: str) -> type:
    """Import the class that is saved under this name."""
    if name not in PLACES:
        raise OtherVersionError(f"it holds an unknown kind of value, {name!r}")
    module, _, attribute = PLACES[name].rpartition(".")
    found: type = getattr(import_module(module), attribute)
    return found
