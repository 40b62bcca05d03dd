"""Boosted trees and forests as forms, from which SQL and PMML are written.

A tree is written as arithmetic, since a case that lacks an input may go both ways at a split (see
`kernels.py`), and neither a chain of conditions nor PMML's own trees can do that.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dmxlite.algorithms.deviations import Ageing
from dmxlite.algorithms.ensembles.kernels import reads_missing
from dmxlite.algorithms.forms.building import (
    FieldReader,
    define_total,
    describe_targets,
    mixed_scores,
    own_column,
    read_states,
)
from dmxlite.algorithms.forms.expressions import (
    Choice,
    Definitions,
    Expression,
    IsIn,
    Lookup,
    Operator,
)
from dmxlite.algorithms.forms.scorings import Scores, Scoring, Sum, Term, TreeForm
from dmxlite.cases.attributes import Attributes
from dmxlite.errors import NotSupportedError
from dmxlite.limits import MOST_EXPORTED_SPLITS

if TYPE_CHECKING:
    from dmxlite.algorithms.ensembles.model import Ensemble

# A part of a tree with so many levels gets a definition, since databases limit how deep CASE nests.
_LEVELS = 5


def scorings_of(
    attributes: Attributes,
    ensembles: Mapping[int, "Ensemble"],
    ageings: Mapping[int, Sequence[Ageing]],
) -> list[Scoring]:
    """Describe each target's ensemble."""
    limit_splits(list(ensembles.values()))

    def describe(target: int, definitions: Definitions) -> TreeForm | Scores | None:
        if (ensemble := ensembles.get(target)) is None:
            return None
        sums = score_sums(attributes, ensemble, definitions)
        if not len(ensemble.classes):
            return ensemble.number_form(attributes, sums[0], ageings[target], definitions)
        if ensemble.has_log_odds:
            return ensemble.log_odds_form(attributes, sums, definitions)
        sums = (sums[0].rescaled(-1, 1), *sums) if len(sums) == 1 else sums
        shares = [definitions.define("share", total.expression) for total in sums]
        posteriors = np.eye(attributes.state_counts[target])[:, ensemble.classes]
        field = attributes.dense[target]
        return mixed_scores(field, ensemble.case_count, shares, posteriors, definitions)

    return describe_targets(attributes, describe)


def limit_splits(ensembles: Sequence["Ensemble"]) -> None:
    """Refuse ensembles that have more splits, together, than an export may."""
    if (
        count := sum(np.count_nonzero(own.splits >= 0) for own in ensembles)
    ) > MOST_EXPORTED_SPLITS:
        raise NotSupportedError(
            f"its trees have {count:,} splits, and the limit is {MOST_EXPORTED_SPLITS:,}",
            hint="train fewer or smaller trees",
        )


def score_sums(
    attributes: Attributes,
    ensemble: "Ensemble",
    definitions: Definitions,
    read: FieldReader = own_column,
) -> tuple[Sum, ...]:
    """Express each of an ensemble's scores."""
    writer = _TreeWriter(attributes, ensemble, definitions, read)
    return tuple(
        Sum(baseline, (Term(define_total("trees", writer.trees(score), definitions), 1.0),))
        for score, baseline in enumerate(ensemble.baseline.tolist())
    )


class _Part(NamedTuple):
    """The value of the tree below some node."""

    value: Expression
    levels: int = 0


class _Split(NamedTuple):
    """The conditions for a node's two children. A missing input meets neither."""

    conditions: tuple[Expression, Expression]
    missing_turn: int
    known: Expression  # 1, or missing where the case goes both ways; None if no case does.


@dataclass
class _TreeWriter:
    attributes: Attributes
    ensemble: "Ensemble"
    definitions: Definitions
    read: FieldReader
    _splits: dict[tuple[int, int], _Split] = field(default_factory=dict)

    def trees(self, score: int) -> Iterator[Expression]:
        """Yield what each tree adds to one of the scores."""
        ensemble = self.ensemble
        columns = score - ensemble.first_scores
        stops = np.append(ensemble.roots[1:], len(ensemble.splits))
        for tree in np.flatnonzero((columns >= 0) & (columns < ensemble.values.shape[1])):
            yield self._tree(int(ensemble.roots[tree]), int(stops[tree]), int(columns[tree]))

    def _tree(self, root: int, stop: int, column: int) -> Expression:
        ensemble, parts = self.ensemble, {}
        for node in range(stop - 1, root - 1, -1):  # Children come after their parents.
            if ensemble.splits[node] < 0:
                parts[node] = _Part(float(ensemble.values[node, column]))
                continue
            first, second = map(parts.pop, ensemble.children[node].tolist())
            if first == second:  # As in the parts of a forest's tree that lack this class.
                parts[node] = first
                continue
            values = self._shallow(first), self._shallow(second)
            levels = 1 + max(first.levels % _LEVELS, second.levels % _LEVELS)
            parts[node] = _Part(self._branch(node, values), levels)
        return parts[root].value

    def _shallow(self, part: _Part) -> Expression:
        is_deep = part.levels == _LEVELS
        return self.definitions.define("branch", part.value) if is_deep else part.value

    def _branch(self, node: int, values: tuple[Expression, Expression]) -> Expression:
        conditions, missing_turn, known = self._split(node)
        if known is None:
            other = 1 - missing_turn
            return Choice((conditions[other],), (values[other],), values[missing_turn])
        covers = self.ensemble.covers
        shares = (covers[self.ensemble.children[node]] / max(covers[node], 1.0)).tolist()
        if isinstance(values[0], float) and isinstance(values[1], float):
            return Choice(conditions, values, shares[0] * values[0] + shares[1] * values[1])

        def side(turn: int) -> Expression:
            value, other = values[turn], conditions[1 - turn]
            if isinstance(value, float):
                return Choice((conditions[turn], other), (value, 0.0), shares[turn] * value)
            weight = Operator.COALESCE(known, shares[turn])
            return Choice((other,), (0.0,), Operator.MULTIPLY(value, weight))

        return Operator.ADD(*(side(turn) for turn in (0, 1) if values[turn] != 0))

    def _split(self, node: int) -> _Split:
        key = int(self.ensemble.splits[node]), int(self.ensemble.first_turns[node])
        if key not in self._splits:
            self._splits[key] = self._described(*key)
        return self._splits[key]

    def _described(self, position: int, first_turn: int) -> _Split:
        attributes, bins = self.attributes, self.ensemble.bins
        index = int(bins.inputs[position])
        missing_turn, *turns = self.ensemble.turns[first_turn:][
            : bins.counts(attributes)[position]
        ].tolist()
        if attributes.is_continuous[index]:
            subject = self.read(attributes.dense[index])
            starts = bins.cuts_of(position).tolist()
        else:
            subject, starts = self._state_number(index), np.arange(2.0, len(turns) + 1).tolist()
        exists = Operator.IS_PRESENT(subject)
        known = None if reads_missing(attributes)[index] else Choice((exists,), (1.0,))
        name = attributes.dense[index].name
        return _Split(
            (_condition(subject, starts, turns, 0), _condition(subject, starts, turns, 1)),
            missing_turn,
            self.definitions.define(f"known({name})", known),
        )

    def _state_number(self, index: int) -> Expression:
        """Define the number of a discrete input's state, which is missing for Missing."""
        field = self.attributes.dense[index]
        subject, keys = read_states(field, self.definitions, self.read)
        numbers = Lookup(subject, keys, tuple(map(float, range(1, len(keys) + 1))))
        return self.definitions.define(f"state({field.name})", numbers)


def _condition(
    subject: Expression, starts: Sequence[float], turns: Sequence[int], turn: int
) -> Expression:
    """Return the condition for one turn. `starts` has the least value of each bin but the first."""
    changes = np.flatnonzero(np.diff(turns)).tolist()
    if not changes:
        return Operator.IS_PRESENT(subject) if turns[0] == turn else False
    if len(changes) == 1:
        compare = Operator.LESS if turns[0] == turn else Operator.AT_LEAST
        return compare(subject, starts[changes[0]])
    rarer = int(2 * sum(turns) < len(turns))
    states = IsIn(
        subject, tuple(float(state) for state, own in enumerate(turns, 1) if own == rarer)
    )
    return states if turn == rarer else Operator.NOT(states)
