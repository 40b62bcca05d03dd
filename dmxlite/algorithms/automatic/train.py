"""Training Automatic: deriving the inputs, trying the learners, and blending them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dmxlite.algorithms.automatic.blending import blend_weights
from dmxlite.algorithms.automatic.boosting import Boosting
from dmxlite.algorithms.automatic.declaration import AutomaticParameters
from dmxlite.algorithms.automatic.explain import BlendShares
from dmxlite.algorithms.automatic.goal import Goal
from dmxlite.algorithms.automatic.inputs import DerivedCases, derive_cases
from dmxlite.algorithms.automatic.model import Blend, BlendModel, Verdict
from dmxlite.algorithms.automatic.networks import try_linear, try_network
from dmxlite.algorithms.automatic.plans import Plan, most_cases
from dmxlite.algorithms.automatic.trials import Folds, Trial
from dmxlite.algorithms.deviations import spread_for
from dmxlite.algorithms.learners import LearningTask, learn_each
from dmxlite.algorithms.network.outputs import NumberOutput
from dmxlite.algorithms.selection import AttributeLimits, select_attributes
from dmxlite.cases.blocks import Block, Cases, take_cases
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import OperationalError
from dmxlite.limits import MOST_AUTOMATIC_CLASSES, MOST_AUTOMATIC_INPUTS
from dmxlite.runtime.monitor import Monitor

_EXPLAINED_CASES = 32
_FEWEST_CASES = 5


def train(cases: Cases, parameters: AutomaticParameters, monitor: Monitor) -> BlendModel:
    """Train a blend for each target."""
    limits = AttributeLimits(
        maximum_input_attributes=MOST_AUTOMATIC_INPUTS, maximum_output_attributes=0
    )
    selected = select_attributes(cases, limits, monitor, required=cases.attributes.worded)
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
    if len(block) < _FEWEST_CASES or not (goal := Goal.of(task)):
        return None
    derived = derive_cases(task, block, goal, monitor)
    if not derived:
        return None
    folds = Folds.of(task.split, effort)
    trials = list(_trials(task, derived, folds, effort, monitor))
    weights = blend_weights(goal, folds.held_out, [trial.scores for trial in trials])
    guesses = goal.guesses(len(folds.held_out))
    scores = guesses + sum(w * (it.scores - guesses) for w, it in zip(weights, trials, strict=True))
    blend = Blend(
        target=task.target,
        classes=task.classes,
        case_count=len(block),
        variance=0.0,
        derivations=derived.derivations,
        derived=derived.block.attributes,
        output=derived.goal.output,
        members=tuple(it.member for it, weight in zip(trials, weights, strict=True) if weight),
        verdicts=tuple(
            Verdict(trial.name, _measured(goal, folds.held_out, trial.scores), weight)
            for trial, weight in zip(trials, weights.tolist(), strict=True)
        ),
        loss=_measured(goal, folds.held_out, scores),
        guessing_loss=_measured(goal, folds.held_out, guesses),
        validation=folds.describe(),
        shares=np.zeros(0),
    )
    blend = replace(blend, shares=_shares(blend, block))
    if not isinstance(output := goal.output, NumberOutput):
        return blend
    estimates = (output.estimates(scores) - output.mean) / output.deviation
    variance, growth, centre = spread_for(goal.answers[folds.held_out], estimates, len(scores))
    centre = output.mean + output.deviation * centre
    return replace(blend, variance=variance * output.deviation**2, growth=growth, centre=centre)


def _trials(
    task: LearningTask, derived: DerivedCases, folds: Folds, effort: int, monitor: Monitor
) -> Iterator[Trial]:
    plan = Plan(derived, folds, effort)
    yield try_linear(derived, folds, plan.linear_cases, monitor)
    if network := plan.network:
        yield try_network(derived, folds, *network, monitor)
    boosting = Boosting(task, derived, folds)
    for recipe in plan.recipes if boosting.features else ():
        if trial := boosting.trial(recipe, monitor):
            yield trial


def _measured(goal: Goal, cases: Indices, scores: Floats) -> float:
    """Return the mean log loss of some cases' scores, or their root mean square error."""
    loss = goal.loss(scores, cases)[0] / float(goal.weights[cases].sum())
    output = goal.output
    return float(output.deviation * (2 * loss) ** 0.5) if isinstance(output, NumberOutput) else loss


def _shares(blend: Blend, block: Block) -> Floats:
    """Return each source's share of the contributions to a few cases' scores.

    Of several classes, the commonest is explained.
    """
    some = blend.derive(take_cases(block, np.arange(min(len(block), _EXPLAINED_CASES))))
    baseline = blend.output.baseline
    contrast = (np.arange(len(baseline)) == baseline.argmax()) - 1 / len(baseline) * (
        len(baseline) > 1
    )
    sizes = np.abs(BlendShares(blend).explain(some, contrast).contributions).sum(axis=1)
    return np.asarray(sizes / (sizes.sum() or 1))
