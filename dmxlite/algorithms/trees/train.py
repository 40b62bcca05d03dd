"""Training decision trees: choose the attributes, read the cases once, and grow the trees."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dmxlite.algorithms.deviations import MOST_CHECKED
from dmxlite.algorithms.formulas import regressors_for
from dmxlite.algorithms.selection import Selected, select_attributes
from dmxlite.algorithms.trees.assembly import assemble
from dmxlite.algorithms.trees.binning import TreeBins
from dmxlite.algorithms.trees.classification import DiscreteTarget
from dmxlite.algorithms.trees.data import DataReader, Regressors
from dmxlite.algorithms.trees.declaration import TreeParameters
from dmxlite.algorithms.trees.doubts import doubted
from dmxlite.algorithms.trees.growth import Grower, TreeTarget
from dmxlite.algorithms.trees.model import TreeModel
from dmxlite.algorithms.trees.regression import ContinuousTarget
from dmxlite.algorithms.trees.search import SplitSettings
from dmxlite.algorithms.trees.shards import Passes, Shard, read_shards
from dmxlite.algorithms.trees.splits import Splitter
from dmxlite.algorithms.trees.spreads import with_spreads
from dmxlite.algorithms.trees.tree import Tree
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.trials import trial_cases
from dmxlite.cases.weights import effective_count, parts_in_a_case
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import bracket
from dmxlite.limits import MOST_LEAF_CELLS, MOST_NESTED_REGRESSORS
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_MOST_HISTOGRAM_CELLS = 2**21
_MOST_SEARCHED_REGRESSORS = 10
# A second score for smaller nodes than this would double a large tree, and improve it little.
_RESCORED_SHARE = 1 / 20


def train(cases: Cases, parameters: TreeParameters, monitor: Monitor) -> TreeModel:
    """Grow a tree for each selected target."""
    selected = select_attributes(cases, parameters, monitor, parameters.forced(cases.attributes))
    trees = _grow(cases, selected, parameters, monitor)
    if trial := trial_cases(cases, monitor):
        tried = {
            own.target: own for own in _grow(trial.fitted, selected, parameters, monitor.apart())
        }
        trees = [
            doubted(tree, tried[tree.target], trial.judging) if tree.target in tried else tree
            for tree in trees
        ]
    return TreeModel(cases.attributes, tuple(trees))


def _grow(
    cases: Cases, selected: Selected, parameters: TreeParameters, monitor: Monitor
) -> list[Tree]:
    attributes = cases.attributes
    forced = parameters.forced(attributes)
    # A continuous target that never has a value has nothing to learn, nor a mean to show.
    targets = [target for target in selected.targets.tolist() if _is_learnable(attributes, target)]
    support = parameters.minimum_support
    least_cases = _whole_cases(support * len(cases) if support < 1 else support, len(cases))
    bins = TreeBins.of(cases, selected.inputs, least_cases, monitor)
    regressors = Regressors.of(cases, _regressors(attributes, selected, forced, monitor))
    worth = _worth(cases.weights)
    shards = read_shards(DataReader(cases, bins, regressors, selected.targets, worth), monitor)
    quiet = monitor if len(targets) == 1 else replace(monitor, on_progress=None)
    trainer = _TreeTrainer(cases, bins, regressors, shards, parameters, least_cases, worth, quiet)
    trees: list[Tree] = []
    for tree in ordered_map(trainer.tree_for, targets):
        trees.append(tree)
        _notice_stump(tree, attributes, least_cases, monitor)
        monitor.progress("growing", len(trees) / len(targets))
    return trees


def _worth(weights: Floats | None) -> float:
    """Return how much evidence a case of average weight is.

    One heavy case tells less than the many that it stands for, and must not get a leaf of its own.
    The result is a power of 2, so that sums of weights stay exact.
    """
    if weights is None:
        return 1.0
    return 2.0 ** round(math.log2(effective_count(weights) / len(weights)))


def _notice_stump(tree: Tree, attributes: Attributes, least_cases: int, monitor: Monitor) -> None:
    """Tell the user why a tree has no split; but not an item's, for which that is usual."""
    has_formula = tree.formulas is not None and len(tree.formulas.regressors) > 0
    if len(tree) > 1 or has_formula or tree.target >= attributes.dense_count:
        return
    why = "no input tells enough about it; a lower COMPLEXITY_PENALTY asks for less"
    if 2 * least_cases > attributes.marginals.case_count:
        why = "there are too few cases for two leaves; lower MINIMUM_SUPPORT"
    monitor.notice(
        f"the tree for {bracket(attributes[tree.target].name)} has no split: {why}", loss=None
    )


def _is_learnable(attributes: Attributes, target: int) -> bool:
    return not attributes.is_continuous[target] or attributes.counts_of(target)[1] > 0


def _whole_cases(support: float, case_count: int) -> int:
    # Rounded first, so that 0.07 of 100 cases is 7 and not 8.
    return max(1, math.ceil(round(min(support, case_count), 6)))


def _regressors(
    attributes: Attributes, selected: Selected, forced: list[int], monitor: Monitor
) -> Indices:
    """Choose the inputs that formulas may use.

    Each takes a dense column, so nested ones are few.
    """
    wanted = np.zeros(len(attributes), dtype=np.bool_)
    for target in selected.targets[attributes.is_continuous[selected.targets]]:
        wanted |= regressors_for(attributes, target, forced)
    inputs = selected.inputs[wanted[selected.inputs]]
    nested = inputs[inputs >= attributes.dense_count]
    absent = attributes.missing_counts[nested]
    rarest = nested[np.argsort(absent, kind="stable")[MOST_NESTED_REGRESSORS:]]
    text = f"used only for splits: formulas take the commonest {MOST_NESTED_REGRESSORS}"
    monitor.count(len(rarest), "nested regressor", text, loss=None)
    return np.setdiff1d(inputs, rarest)


@dataclass(frozen=True)
class _TreeTrainer:
    """What the trees of one model share while they grow."""

    cases: Cases
    bins: TreeBins
    regressors: Regressors
    shards: Chunks[Shard]
    parameters: TreeParameters
    least_cases: int
    worth: float
    monitor: Monitor

    @property
    def attributes(self) -> Attributes:
        return self.cases.attributes

    def tree_for(self, target: int) -> Tree:
        """Grow and finish one target's tree."""
        passes = Passes(self.shards, target, self.monitor)
        penalty = self.parameters.penalty(len(self.attributes))
        least_cases = self._least_cases_for(target)
        methods = self.parameters.score_method, self.parameters.split_method
        is_continuous = bool(self.attributes.is_continuous[target])
        has_blanks = bool(self.attributes.counts_of(target)[0]) and (
            is_continuous or not self.attributes.learns_missing(target)
        )
        is_weighed = self.cases.row_weights is not None
        case_size = int(parts_in_a_case(len(self.cases)) / self.worth) if is_weighed else 1
        least_size, cost = min(least_cases * case_size, 2**60), -math.log1p(-penalty)
        settings = SplitSettings(
            *methods, least_size, cost, 2, int(has_blanks), case_size=case_size
        )
        case_count = len(self.cases) * self.worth
        features = np.flatnonzero(self.attributes.inputs_for(target)[self.bins.inputs])
        rescores = self.parameters.rescores and not is_continuous
        rescored_from = _RESCORED_SHARE * case_count if rescores else math.inf
        learning = self._continuous if is_continuous else self._discrete
        learnt = learning(passes, Splitter(self.bins, features, settings, rescored_from))
        shape = case_count, int(self.attributes.state_counts[target])
        root = Grower(passes, learnt, judged_whole=rescores).grow(*shape)
        tree = assemble(root, target, self.bins, has_blanks)
        tree = with_spreads(tree, self._sample) if is_continuous else tree
        return replace(tree, counts=tree.counts / self.worth) if is_weighed else tree

    @cached_property
    def _sample(self) -> Block:
        return self.cases[:MOST_CHECKED].block()

    def _least_cases_for(self, target: int) -> int:
        """Return the fewest cases in a leaf, raised if the tree would be too large.

        Every leaf has a count for every state, so a target with very many must have fewer leaves.
        """
        state_count = int(self.attributes.state_counts[target])
        needed = math.ceil(self.attributes.marginals.case_count * state_count / MOST_LEAF_CELLS)
        if needed <= self.least_cases:
            return self.least_cases
        name = bracket(self.attributes[target].name)
        self.monitor.notice(
            f"MINIMUM_SUPPORT raised to {needed:,} to bound the tree for {name}", loss=None
        )
        return needed

    def _discrete(self, passes: Passes, splitter: Splitter) -> TreeTarget:
        target, totals = passes.target, self.attributes.counts_of(passes.target)
        seen = int(np.count_nonzero(totals))
        classes = min(seen, 2**16, max(3, _MOST_HISTOGRAM_CELLS // self.bins.histogram_rows))
        if classes < seen:
            text = f"of {bracket(self.attributes[target].name)} scored as one when choosing splits"
            self.monitor.count(seen - classes + 1, "rare state", text, loss=None)
        settings = splitter.settings._replace(class_count=classes)
        return DiscreteTarget(passes, replace(splitter, settings=settings), totals)

    def _continuous(self, passes: Passes, splitter: Splitter) -> TreeTarget:
        inputs, forced = self.regressors.inputs, self.parameters.forced(self.attributes)
        columns = np.flatnonzero(regressors_for(self.attributes, passes.target, forced)[inputs])
        room = math.isqrt(2 * _MOST_HISTOGRAM_CELLS // self.bins.histogram_rows) - 3
        return ContinuousTarget(
            passes,
            splitter,
            self.regressors,
            columns,
            np.isin(inputs[columns], forced),
            self.parameters.penalty(len(self.attributes)),
            max(0, min(_MOST_SEARCHED_REGRESSORS, room)),
        )
