"""Encoding the few Python values of a singleton query, without the cost of an array for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.attributes import UNSEEN, Attributes, Field, Numbers, States, fences_of
from dmxlite.cases.blocks import Block, Texts
from dmxlite.cases.encoder import count_unseen, find_wild
from dmxlite.cases.reading import read_literal
from dmxlite.cases.schema import Column, Scalar
from dmxlite.cases.store import to_number
from dmxlite.common.arrays import Mask
from dmxlite.limits import LARGEST_NUMBER
from dmxlite.runtime.monitor import Monitor


class Place(NamedTuple):
    """Where in a row a model's column is."""

    position: int
    column: Column


class LiteralEncoder:
    """Fills in a block's case-level attributes. It is made once for all runs of a plan."""

    def __init__(self, attributes: Attributes, places: Mapping[str, Place]) -> None:
        self._attributes = attributes
        self._places = places
        self._supplied = np.zeros(len(attributes), dtype=np.bool_)
        self._supplied[: attributes.dense_count] = [it.name in places for it in attributes.dense]
        self._discrete = [
            (place.position, it.coding.exact_codes if isinstance(it.coding, States) else {}, it)
            for it in attributes.discrete
            if (place := places.get(it.name))
        ]
        self._continuous = [
            (place.position, float if place.column.is_continuous_double else None, field)
            for field in attributes.continuous
            if (place := places.get(field.name))
        ]
        self._fenced = [
            (index, field)
            for index, field in enumerate(attributes.dense)
            if field.is_input and field.name in places and fences_of(field.coding)
        ]
        self._mapped_codes, self._mapped_numbers = (
            np.array([field.name in places for field in fields], dtype=np.bool_)
            for fields in (attributes.discrete, attributes.continuous)
        )

    def __call__(
        self, rows: Sequence[Sequence[Any]], first_row: int, tables: Block, monitor: Monitor
    ) -> Block:
        """Encode rows of Python values. `tables` already holds the same cases' nested tables.

        A known state or a plain float is taken as it is, and only other values are converted.
        """
        numbered = list(enumerate(rows, first_row))
        codes = [
            exact.get(row[position]) or self._code(field, row, number, monitor)
            for position, exact, field in self._discrete
            for number, row in numbered
        ]
        numbers = [
            value
            if type(value := row[position]) is usual and abs(value) <= LARGEST_NUMBER
            else to_number(self._converted(field, row, number))
            for position, usual, field in self._continuous
            for number, row in numbered
        ]
        block = Block(
            self._attributes,
            _spread(np.array(codes, dtype=np.int32).reshape(-1, len(rows)), self._mapped_codes, 0),
            _spread(
                np.array(numbers, dtype=np.float64).reshape(-1, len(rows)),
                self._mapped_numbers,
                np.nan,
            ),
            tables.offsets,
            tables.items,
            tables.values,
            tables.supplied | self._supplied,
            tables.sequences,
            tables.has_wild,
            texts=self._texts(numbered) if self._attributes.worded else None,
        )
        return self._tamed(block, numbered, monitor) if self._fenced else block

    def _texts(self, numbered: Sequence[tuple[int, Sequence[Any]]]) -> Texts:
        texts = np.full((len(self._attributes.worded), len(numbered)), None)
        for own, index in zip(texts, self._attributes.worded, strict=True):
            if (field := self._attributes.dense[index]).name in self._places:
                own[:] = [self._converted(field, row, number) for number, row in numbered]
        return texts

    def _tamed(
        self, block: Block, numbered: Sequence[tuple[int, Sequence[Any]]], monitor: Monitor
    ) -> Block:
        """Return the block with Missing in place of each wild input."""
        has_wild = np.zeros(len(block), np.bool_) if block.has_wild is None else block.has_wild
        for index, field in self._fenced:
            given = [to_number(self._converted(field, row, number)) for number, row in numbered]
            is_wild = find_wild(field, np.array(given), monitor)
            if field.is_continuous:
                block.numbers[index - len(block.codes), is_wild] = np.nan
            else:
                block.codes[index, is_wild] = 0
            has_wild = has_wild | is_wild
        return replace(block, has_wild=has_wild)

    def _code(self, field: Field, row: Sequence[Any], number: int, monitor: Monitor) -> int:
        assert not isinstance(field.coding, Numbers)
        code = field.coding.code(self._converted(field, row, number))
        if code == UNSEEN and field.is_input:
            count_unseen(1, field.name, monitor)
        return max(code, 0)

    def _converted(self, field: Field, row: Sequence[Any], number: int) -> Scalar:
        place = self._places[field.name]
        return read_literal(row[place.position], place.column, number)


def _spread(values: NDArray[Any], mapped: Mask, missing: float) -> NDArray[Any]:
    """Return the values with a row of `missing` added for each attribute that is not mapped."""
    if len(values) == len(mapped):
        return values
    spread = np.full((len(mapped), values.shape[1]), missing, dtype=values.dtype)
    spread[mapped] = values
    return spread
