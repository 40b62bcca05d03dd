"""A blend as forms, from which SQL and PMML are written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dmxlite.algorithms.automatic import derivations
from dmxlite.algorithms.automatic.derivations import CalendarPart
from dmxlite.algorithms.automatic.members import HIGHEST_LOG, Member, NetworkMember, TreesMember
from dmxlite.algorithms.deviations import Ageing
from dmxlite.algorithms.ensembles import export as ensembles
from dmxlite.algorithms.forms.building import describe_targets, read_states, through_points
from dmxlite.algorithms.forms.expressions import (
    BucketNumber,
    Choice,
    Definitions,
    Expression,
    Input,
    Lookup,
    Operator,
)
from dmxlite.algorithms.forms.scorings import Scores, Scoring, Sum, Term, TreeForm
from dmxlite.algorithms.network import export as networks
from dmxlite.algorithms.network.outputs import NumberOutput
from dmxlite.cases.attributes import Attributes, Field
from dmxlite.cases.store import SECONDS_A_DAY
from dmxlite.errors import NotSupportedError, bracket

if TYPE_CHECKING:
    from dmxlite.algorithms.automatic.model import Blend

_add, _subtract, _multiply = Operator.ADD, Operator.SUBTRACT, Operator.MULTIPLY
# The calendar repeats every 400 years. Years are counted from March, which puts leap days last.
_DAYS_AN_ERA, _DAYS_BEFORE_1970 = 146_097.0, 719_468.0


def scorings_of(
    attributes: Attributes, blends: Mapping[int, "Blend"], ageings: Mapping[int, Sequence[Ageing]]
) -> list[Scoring]:
    """Describe each target's blend. Raise NotSupportedError if one reads words."""
    members = (member for blend in blends.values() for member in blend.members)
    ensembles.limit_splits([own.ensemble for own in members if isinstance(own, TreesMember)])

    def describe(target: int, definitions: Definitions) -> TreeForm | Scores | None:
        if (blend := blends.get(target)) is None:
            return None
        writer = _BlendWriter(attributes, blend, definitions)
        sums = writer.sums()
        if not isinstance(output := blend.output, NumberOutput):
            return blend.log_odds_form(attributes, sums, definitions)
        free = definitions.define("sum", sums[0].rescaled(output.deviation, output.mean).expression)
        held = definitions.define("held", Operator.CLAMP(free, output.low, output.high))
        total = Sum(0.0, (Term(held, 1.0),))
        widening = None if blend.gate is None else writer.by_gate(1.0, blend.new_widening)
        return blend.number_form(attributes, total, ageings[target], definitions, widening)

    return describe_targets(attributes, describe)


@dataclass
class _BlendWriter:
    attributes: Attributes
    blend: "Blend"
    definitions: Definitions
    _read: dict[str, Expression] = field(default_factory=dict)

    def sums(self) -> tuple[Sum, ...]:
        """Express each of the blend's scores."""
        known = self._side(is_new=False)
        if self.blend.gate is None:
            return known
        pairs = zip(known, self._side(is_new=True), strict=True)
        sides = (self.by_gate(own.expression, new.expression) for own, new in pairs)
        return tuple(Sum(0.0, (Term(self.definitions.define("side", it), 1.0),)) for it in sides)

    def by_gate(self, known: Expression, new: Expression) -> Expression:
        """Choose between two values, by whether training saw the case's state of the gate."""
        assert self.blend.gate is not None
        gate = self.attributes.dense[self.blend.gate]
        marks = Lookup(
            *read_states(gate, self.definitions), (1.0,) * (gate.coding.state_count - 1), 0.0
        )
        is_known = Operator.AT_LEAST(self.definitions.define("known", marks), 0.5)
        return Choice((is_known,), (known,), new)

    def _side(self, is_new: bool) -> tuple[Sum, ...]:
        members = self.blend.members_for(is_new)
        weights, by_member = [it for it, _ in members], [self._scores(it) for _, it in members]
        return tuple(
            Sum(
                baseline * (1 - sum(weights)),
                tuple(map(Term, (scores[score] for scores in by_member), weights)),
            )
            for score, baseline in enumerate(self.blend.output.baseline.tolist())
        )

    def _scores(self, member: Member) -> list[Expression]:
        derived, definitions = self.blend.derived, self.definitions
        if isinstance(member, NetworkMember):
            features = member.features(derived)
            sums = networks.score_sums(
                features, member.network, slice(None), definitions, self.read
            )
            return [definitions.define("member", total.expression) for total in sums]
        assert isinstance(member, TreesMember)
        sums = ensembles.score_sums(derived, member.ensemble, definitions, self.read)
        scores = [definitions.define("member", total.expression) for total in sums]
        if member.log_shift is None:
            return scores
        powers = (Operator.EXP(Operator.CLAMP(log, -HIGHEST_LOG, HIGHEST_LOG)) for log in scores)
        return [definitions.define("member", _subtract(own, member.log_shift)) for own in powers]

    def read(self, derived: Field) -> Expression:
        """Define a derived input's number, or the number of its state."""
        # Derived inputs bear their sources' names, and are told apart by their positions.
        if (position := derived.structure_column) not in self._read:
            rows = [(own, row) for own in self.blend.derivations for row in range(own.width)]
            value = self._derive(*rows[int(position)])
            data_type = derived.coding.data_type
            self._read[position] = self.definitions.define(f"of({derived.name})", value, data_type)
        return self._read[position]

    def _derive(self, derivation: derivations.Derivation, row: int) -> Expression:
        source = self.attributes.dense[derivation.source]
        value = Input(source.name)
        match derivation:
            case derivations.Unchanged() if not derivation.state_count:
                return value
            case derivations.Unchanged():
                return Lookup(
                    *read_states(source, self.definitions), tuple(range(1, derivation.state_count))
                )
            case derivations.ByState():
                entries: list[Expression] = derivation.table[row].tolist()
                if derivation.state_count:
                    entries = [int(state) or None for state in derivation.table[row].tolist()]
                return Lookup(
                    *read_states(source, self.definitions), tuple(entries[1:]), entries[0]
                )
            case derivations.ByRange():
                return BucketNumber(value, tuple(derivation.cuts.tolist()))
            case derivations.Curve():
                points = [*zip(derivation.knots.tolist(), derivation.heights.tolist(), strict=True)]
                held = Operator.CLAMP(value, points[0][0], points[-1][0])
                held = self.definitions.define("held", _if_present(value, held))
                return _if_present(value, through_points(held, points))
            case derivations.Calendar():
                part = calendar_part(value, derivation.part, self.definitions)
                # It is whole already, but only a floor makes it an integer to PMML.
                return _if_present(value, Operator.FLOOR(part))
        raise NotSupportedError(
            f"it reads {bracket(source.name)} as words",
            hint="add a model without that column to the structure, and export that",
        )


def calendar_part(date: Expression, part: CalendarPart, definitions: Definitions) -> Expression:
    """Express in arithmetic what `CalendarPart.of` gives. A missing date counts as day 0."""

    def define(value: Expression) -> Expression:
        return definitions.define("calendar", value)

    def whole(value: Expression, divisor: float) -> Expression:
        return define(Operator.FLOOR(Operator.DIVIDE(value, float(divisor))))

    def rest(value: Expression, divisor: float) -> Expression:
        return define(_subtract(value, _multiply(whole(value, divisor), float(divisor))))

    def leap_days(year: Expression) -> Expression:
        return _add(_subtract(whole(year, 4), whole(year, 100)), whole(year, 400))

    moment = _add(Operator.COALESCE(date, 0.0), 0.5 / SECONDS_A_DAY)
    days = whole(hours := whole(_multiply(moment, 24.0), 1), 24)
    if part is CalendarPart.HOUR:
        return _add(rest(hours, 24), 1.0)
    if part is CalendarPart.WEEKDAY:
        return _add(rest(_add(days, 3.0), 7), 1.0)
    of_era = rest(_add(days, _DAYS_BEFORE_1970), _DAYS_AN_ERA)
    leaps = _add(_subtract(whole(of_era, 1_460), whole(of_era, 36_524)), whole(of_era, 146_096))
    year = whole(_subtract(of_era, leaps), 365)
    day = define(_subtract(of_era, _add(_multiply(year, 365.0), leap_days(year))))
    month = whole(_add(_multiply(day, 5.0), 2.0), 153)
    if part is CalendarPart.MONTH:
        return _add(rest(_add(month, 2.0), 12), 1.0)
    if part is CalendarPart.DAY_OF_MONTH:
        return _add(_subtract(day, whole(_add(_multiply(month, 153.0), 2.0), 5)), 1.0)
    is_leap = _subtract(leap_days(year), leap_days(_subtract(year, 1.0)))
    is_early = Operator.AT_LEAST(month, 10.0)  # January or February.
    return Choice((is_early,), (_subtract(day, 305.0),), _add(day, 60.0, is_leap))


def _if_present(subject: Expression, value: Expression) -> Expression:
    return Choice((Operator.IS_PRESENT(subject),), (value,))
