"""CREATE MINING MODEL FROM PMML: make a document into columns, and a trained model over them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.forms.answers import Uses, answer_of
from dmxlite.algorithms.model import Model, cluster_caption
from dmxlite.algorithms.registry import find_algorithm
from dmxlite.cases.attributes import Attributes, Buckets, Coding, Field, Marginals, Numbers, States
from dmxlite.cases.conversion import convert_value
from dmxlite.cases.schema import (
    Column,
    ContentType,
    DataType,
    ModelColumn,
    ModelTable,
    Scalar,
    Table,
    spell,
    state_key,
)
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.common.names import UniqueNames
from dmxlite.interop.pmml.content import cluster_id
from dmxlite.interop.pmml.model import ImportedClusters, ImportedModel, OpenStates
from dmxlite.interop.pmml.read.document import Document, Reading
from dmxlite.interop.pmml.read.elements import DATA_TYPES, fault, find_extension, kind_of, refusal
from dmxlite.interop.pmml.read.rules import read_baskets

_LAST_YEAR = 9999


class _Imported(NamedTuple):
    columns: Sequence[ModelColumn | ModelTable]
    trained: Model
    captions: Mapping[str, str]


def import_model(text: str, name: str, structure: Structure) -> tuple[Structure, MiningModel]:
    """Read a document. Returns `structure` with the document's columns, and the trained model."""
    text = text.removeprefix("\ufeff").strip()
    document = Document.parse(text)
    is_rules = [element.tag for element in document.models] == ["AssociationModel"]
    used, trained, captions = _of_rules(document) if is_rules else _of_scorings(document, text)
    if len({column.name.lower() for column in used}) < len(used):
        raise refusal("fields whose names differ only in letter case")
    columns = (_key(document, UniqueNames(column.name for column in used)), *used)
    declared = tuple(
        column.column if isinstance(column, ModelColumn) else column.table for column in columns
    )
    algorithm = find_algorithm(document.algorithm_name)
    assert algorithm is not None
    model = MiningModel(
        name, structure.name, columns, algorithm, algorithm.parameters(), is_imported=True
    )
    return replace(structure, columns=declared), replace(
        model.with_training(trained), captions=captions
    )


def _key(document: Document, names: UniqueNames) -> ModelColumn:
    """Make a key column. Every mining model needs one, though PMML has no such thing."""
    marked = (
        (name, DATA_TYPES[kind_of(field)])
        for name, field in document.declared.items()
        if find_extension(field, "key") is not None
    )
    name, data_type = next(marked, ("Id", DataType.TEXT))
    name = names.take(name)
    return ModelColumn(name, Column(name, data_type, ContentType.KEY))


def _of_rules(document: Document) -> _Imported:
    from dmxlite.algorithms.association.importing import model_of

    baskets = read_baskets(document.models[0], document.declared)
    key = Column(baskets.key, baskets.data_type, ContentType.KEY)
    table, nested = Table(baskets.table, (key,)), (ModelColumn(key.name, key),)
    return _Imported([ModelTable(table.name, table, nested, is_target=True)], model_of(baskets), {})


def _of_scorings(document: Document, text: str) -> _Imported:
    readings, uses = [*document.readings()], Uses()
    for reading in readings:
        uses.add(answer_of(reading.scoring))
    targets = {
        reading.scoring.name: reading for reading in readings if not reading.scoring.finds_clusters
    }
    clusters = [reading.scoring for reading in readings if reading.scoring.finds_clusters]
    if len(targets) + len(clusters[:1]) < len(readings):
        raise refusal("several models of the same thing")
    inputs = {name for reading in readings for name in reading.inputs}
    columns, fields = [], []
    for name in (name for name in document.declared if name in inputs or name in targets):
        data_type = DATA_TYPES[kind_of(document.declared[name])]
        column, own = _column(name, data_type, name in inputs, targets.get(name), uses)
        columns.append(column)
        fields += own
    attributes = _attributes(fields, readings)
    if not clusters:
        return _Imported(columns, ImportedModel(attributes, text), {})
    names = enumerate(map(spell, clusters[0].states))
    captions = {
        cluster_id(cluster): name for cluster, name in names if name != cluster_caption(cluster)
    }
    return _Imported(columns, ImportedClusters(attributes, text), captions)


def _column(
    name: str, data_type: DataType, is_input: bool, target: Reading | None, uses: Uses
) -> tuple[ModelColumn, list[Field]]:
    """Return a PMML field's column, with a field for each use: as a target, and as an input.

    A number is discrete if it is only ever matched with values.
    """
    is_state = data_type in (DataType.TEXT, DataType.BOOLEAN)
    fields = []
    if target:
        data_type, coding = target.scoring.data_type, _target_coding(target)
        fields.append(_field(name, coding, is_target=True))
        content = {States: "DISCRETE", Buckets: "DISCRETIZED", Numbers: "CONTINUOUS"}[type(coding)]
        if is_input and is_state != (content == "DISCRETE") and (is_state or name in uses.computed):
            raise refusal(f"the field {name!r} as a category in one model and a number in another")
    else:
        is_matched = name in uses.keys and name not in uses.computed
        content = "DISCRETE" if is_state or is_matched else "CONTINUOUS"
    if is_input:
        known = [*uses.values_of(name, data_type), *(target.scoring.states if target else ())]
        coding = _open_states(data_type, known) if content == "DISCRETE" else _numbers(data_type)
        fields.append(_field(name, coding, is_target=False))
    column = Column(name, data_type, ContentType(content))
    return ModelColumn(name, column, is_input, target is not None), fields


def _field(name: str, coding: Coding, *, is_target: bool) -> Field:
    """Make a field that is a target or an input, never both."""
    return Field(
        name,
        coding,
        is_input=not is_target,
        is_target=is_target,
        is_regressor=False,
        not_null=False,
        structure_column=name,
    )


def _numbers(data_type: DataType) -> Coding:
    return Numbers(data_type, np.nan, np.nan)


def _target_coding(target: Reading) -> Coding:
    scoring = target.scoring
    if not scoring.states:
        return _numbers(scoring.data_type)
    if not target.bounds:
        return States(scoring.data_type, scoring.states)
    buckets = Buckets(scoring.data_type, target.bounds)
    is_scale = scoring.data_type not in (DataType.TEXT, DataType.BOOLEAN)
    if not is_scale or tuple(buckets.shown.to_pylist()[1:]) != scoring.states:
        raise fault(f"the buckets of {scoring.name!r} do not match its categories")
    return buckets


def _open_states(data_type: DataType, known: Sequence[Scalar]) -> States:
    """Code the known values, and a spare one that stands for all the others."""
    if data_type is DataType.BOOLEAN:
        return States(data_type, (False, True))
    values = {
        state_key(value): value for value in (convert_value(given, data_type) for given in known)
    }
    spares: dict[DataType, Iterator[Scalar]] = {
        DataType.TEXT: ("(other)" + "*" * stars for stars in count()),
        DataType.DATE: (datetime(_LAST_YEAR, 1, 1) - timedelta(days) for days in count()),
    }
    spare = next(value for value in spares.get(data_type, count(-1, -1)) if value not in values)
    return OpenStates(data_type, (*values.values(), convert_value(spare, data_type)))


def _attributes(fields: Sequence[Field], readings: Sequence[Reading]) -> Attributes:
    """Make the attributes. Only the targets' counts are known, if those.

    Other states are taken to be equally common.
    """
    fields = sorted(fields, key=lambda field: field.is_continuous)
    known = {reading.scoring.name: reading.scoring.counts for reading in readings}
    case_count = round(max(1, *map(sum, known.values())))

    def counts(field: Field) -> Sequence[float]:
        states = field.coding.state_count - 1
        stated = known[field.name] if field.is_target else ()
        return stated or [0.0, *[case_count / states] * states]

    none = np.zeros(len(fields))
    return Attributes(
        tuple(field for field in fields if not field.is_continuous),
        tuple(field for field in fields if field.is_continuous),
        (),
        Marginals(case_count, np.concatenate([[], *map(counts, fields)]), none, none),
    )
