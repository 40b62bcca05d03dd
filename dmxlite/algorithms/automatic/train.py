"""Training Automatic: deriving the inputs, trying the learners, and blending them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dmxlite.algorithms.automatic.blending import blend_weights
from dmxlite.algorithms.automatic.candidates import FOLD_COUNT, Candidate, Folds
from dmxlite.algorithms.automatic.declaration import AutomaticParameters
from dmxlite.algorithms.automatic.explain import BlendShares
from dmxlite.algorithms.automatic.goal import Goal
from dmxlite.algorithms.automatic.inputs import FEW_STATES, DerivedCases, derive_cases
from dmxlite.algorithms.automatic.model import Blend, BlendModel, Verdict
from dmxlite.algorithms.automatic.plans import Plan, most_cases
from dmxlite.algorithms.deviations import Spread, spread_for
from dmxlite.algorithms.learners import LearningTask, learn_each
from dmxlite.algorithms.network.outputs import NumberOutput
from dmxlite.algorithms.selection import AttributeLimits, select_attributes
from dmxlite.cases.blocks import Block, Cases, take_cases
from dmxlite.cases.splits import Split
from dmxlite.cases.store import SplitKind
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import OperationalError
from dmxlite.limits import MOST_AUTOMATIC_CLASSES, MOST_AUTOMATIC_INPUTS
from dmxlite.runtime.monitor import Monitor

_EXPLAINED_CASES = 32
# A gate has this share of the contributions, and is missing or unique in under that of the cases.
_GATE_SHARE, _FEW_UNKNOWN = 0.05, 0.02
_SMALL_STATE = 0.1  # As a share of the cases.


def train(cases: Cases, parameters: AutomaticParameters, monitor: Monitor) -> BlendModel:
    """Train a blend for each target."""
    limits = AttributeLimits(
        maximum_input_attributes=MOST_AUTOMATIC_INPUTS, maximum_output_attributes=0
    )
    # Its own notice would name a parameter that Automatic does not have.
    selected = select_attributes(cases, limits, monitor.apart(), cases.attributes.worded)
    dropped = np.count_nonzero(cases.attributes.is_input) - len(selected.inputs)
    text = f"left out, past the {MOST_AUTOMATIC_INPUTS:,} most informative"
    monitor.count(dropped, "input attribute", text, loss=None)
    used = cases[: most_cases(len(selected.inputs), parameters.effort)]
    monitor.count(len(cases) - len(used), "case", "left out; a higher EFFORT uses more", loss=None)
    block = used.block()

    def learn(task: LearningTask, monitor: Monitor) -> Blend | None:
        known = block if task.known.all() else take_cases(block, np.flatnonzero(task.known))
        blend = _blend_for(task, known, parameters.effort, monitor)
        if not (blend and blend.members):
            why = "no learner did clearly better than guessing"
            monitor.notice(f"{task.name} left to the overall distribution: {why}", loss=None)
        return blend

    blends = learn_each([block], used.split(), selected, learn, monitor, stops_soon=True)
    return BlendModel(cases.attributes, blends)


def _blend_for(task: LearningTask, block: Block, effort: int, monitor: Monitor) -> Blend | None:
    if len(task.classes) > MOST_AUTOMATIC_CLASSES:
        raise OperationalError(
            f"{task.name} has {len(task.classes):,} states, "
            f"and Automatic can predict {MOST_AUTOMATIC_CLASSES:,} at most",
            hint="merge the rare ones, or declare the column CONTINUOUS or DISCRETIZED",
        )
    if len(block) < FOLD_COUNT or not (goal := Goal.of(task)):
        return None
    if not (derived := derive_cases(task, block, goal, monitor)):
        return None
    folds = Folds.of(task.split, effort)
    candidates = list(Plan(task, derived, folds, effort, monitor).candidates())
    blend = _blended(task, derived, folds, candidates)
    blend = replace(blend, shares=_shares(blend, block))
    if not task.split.is_random or (gate := _gate(blend, block)) is None:
        return blend
    # For a new state, try the learners again without that column, on folds that keep it apart.
    groups = np.random.default_rng(0).permutation(block.attributes.state_counts[gate])
    folds = Folds.of(Split(len(block), SplitKind.GROUP, groups[block.states_of(gate)]), effort)
    derived = derived.without(gate)
    candidates = list(Plan(task, derived, folds, max(1, effort - 2), monitor).candidates())
    return _gated(blend, gate, _blended(task, derived, folds, candidates))


def _gate(blend: Blend, block: Block) -> int | None:
    """Return the column of many states that the blend most relies on, if it needs a gate.

    It does if its states are all small, like customers, and so new ones are to be expected; and
    if nearly all of them repeat, so that random folds never met a new one.
    """
    for position in np.argsort(-blend.shares, kind="stable").tolist():
        source = int(blend.sources[position])
        if blend.shares[position] >= _GATE_SHARE and source < len(block.codes):
            counts = np.bincount(block.states_of(source))
            unknown_count = counts[0] + np.count_nonzero(counts == 1)
            has_many = np.count_nonzero(counts) > FEW_STATES + 1
            are_small = counts.max() < _SMALL_STATE * len(block)
            if has_many and are_small and unknown_count < _FEW_UNKNOWN * len(block):
                return source
    return None


def _gated(known: Blend, gate: int, new: Blend) -> Blend:
    """Join the blend for known states of a gate with the blend for new ones."""
    joined = replace(
        known,
        gate=gate,
        members=known.members + new.members,
        verdicts=known.verdicts + tuple(replace(it, is_for_new=True) for it in new.verdicts),
        new_widening=max(1.0, (new.loss / known.loss) ** 2) if known.loss else 1.0,
    )
    shares = np.zeros(len(joined.sources))
    shares[joined.sources.searchsorted(known.sources)] = known.shares
    return replace(joined, shares=shares)


def _blended(
    task: LearningTask, derived: DerivedCases, folds: Folds, candidates: Sequence[Candidate]
) -> Blend:
    """Weigh the candidates. The blend's `shares` are still to be measured."""
    goal, held_out = derived.goal, folds.held_out
    weights = blend_weights(goal, held_out, [candidate.scores for candidate in candidates])
    guesses = goal.guesses(len(held_out))
    scores = guesses + np.einsum("m,mcs->cs", weights, [it.scores - guesses for it in candidates])
    # A member that corrects another brings that one with it.
    weights = weights + [sum(weights[[it.base is own for it in candidates]]) for own in candidates]
    variance, growth, centre = _spread(goal, held_out, scores)
    return Blend(
        target=task.target,
        classes=task.classes,
        case_count=len(goal),
        variance=variance,
        growth=growth,
        centre=centre,
        derivations=derived.derivations,
        derived=derived.block.attributes,
        output=goal.output,
        members=tuple(it.member for it, weight in zip(candidates, weights, strict=True) if weight),
        verdicts=tuple(
            Verdict(candidate.name, _measured(goal, held_out, candidate.scores), weight)
            for candidate, weight in zip(candidates, weights.tolist(), strict=True)
        ),
        loss=_measured(goal, held_out, scores),
        guessing_loss=_measured(goal, held_out, guesses),
        validation=folds.describe(),
        shares=np.zeros(0),
    )


def _spread(goal: Goal, cases: Indices, scores: Floats) -> Spread:
    """Return the variance that covers a continuous target's errors on these cases."""
    if not isinstance(output := goal.output, NumberOutput):
        return Spread(0.0, 0.0, 0.0)
    estimates = (output.estimates(scores) - output.mean) / output.deviation
    variance, growth, centre = spread_for(goal.answers[cases], estimates, len(cases))
    return Spread(variance * output.deviation**2, growth, output.mean + output.deviation * centre)


def _measured(goal: Goal, cases: Indices, scores: Floats) -> float:
    """Return the mean log loss of some cases' scores, or their root mean square error."""
    loss = goal.loss(scores, cases)[0] / float(goal.weights[cases].sum())
    output = goal.output
    return float(output.deviation * (2 * loss) ** 0.5) if isinstance(output, NumberOutput) else loss


def _shares(blend: Blend, block: Block) -> Floats:
    """Return each source's share of the contributions to a few cases' scores.

    Of several classes, the commonest is explained.
    """
    some = take_cases(block, np.arange(min(len(block), _EXPLAINED_CASES)))
    baseline = blend.output.baseline
    contrast = np.eye(width := len(baseline))[baseline.argmax()] - (1 / width if width > 1 else 0)
    sizes = np.abs(BlendShares(blend).explain(some, contrast).contributions).sum(axis=1)
    return np.asarray(sizes / (sizes.sum() or 1))
