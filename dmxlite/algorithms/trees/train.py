"""Training: choose the attributes, read the cases once, and grow a tree for each target.

From grown branches, which speak of bins, to a tree, which speaks of values.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from dmxlite.algorithms.deviations import MOST_CHECKED
from dmxlite.algorithms.formulas import Formula, regressors_for
from dmxlite.algorithms.selection import Selected, select_attributes
from dmxlite.algorithms.trees.binning import TreeBins
from dmxlite.algorithms.trees.declaration import TreeParameters
from dmxlite.algorithms.trees.growth import Branch, DiscreteTarget, Grower, TreeTarget
from dmxlite.algorithms.trees.inheritance import smoothed_shares
from dmxlite.algorithms.trees.model import TreeModel
from dmxlite.algorithms.trees.regression import ContinuousTarget
from dmxlite.algorithms.trees.search import SplitSettings
from dmxlite.algorithms.trees.shards import Passes, Reader, Regressors, Shard, read_shards
from dmxlite.algorithms.trees.splits import Split, Splitter
from dmxlite.algorithms.trees.spreads import limits_of, with_spreads
from dmxlite.algorithms.trees.tree import Formulas, Tree, central_cuts
from dmxlite.cases.attributes import Attributes, Numbers
from dmxlite.cases.blocks import Block, Cases
from dmxlite.common.arrays import Floats, Indices, offsets_of
from dmxlite.errors import bracket
from dmxlite.limits import MOST_LEAF_CELLS, MOST_NESTED_REGRESSORS
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_NO_SPLIT = Split(-1, 0.0, [], [], [], 0, False)
_MOST_HISTOGRAM_CELLS = 2**21
_MOST_SEARCHED_REGRESSORS = 10
# A second score for smaller nodes than this would double a large tree, and improve it little.
_RESCORED_SHARE = 1 / 20


def assemble(root: Branch, target: int, bins: TreeBins, has_blanks: bool) -> Tree:
    branches = [root]
    for branch in branches:
        branches += branch.children
    splits = [branch.split or _NO_SPLIT for branch in branches]
    child_offsets = offsets_of(np.array([len(split.firsts) for split in splits])) + 1
    counts = _counts(branches, child_offsets, bins.attributes.state_counts[target])
    coding = bins.attributes[target].field.coding
    return Tree(
        target=target,
        child_offsets=child_offsets,
        inputs=np.append(bins.inputs, -1)[[split.feature for split in splits]],
        gains=np.array([split.gain for split in splits]),
        bounds=_bounds(splits, bins),
        defaults=child_offsets[:-1] + np.array([split.default for split in splits], dtype=np.int64),
        has_missing=np.array([split.has_missing for split in splits]),
        counts=counts,
        probabilities=smoothed_shares(counts, child_offsets, has_blanks),
        formulas=_formulas(branches, coding) if isinstance(coding, Numbers) else None,
    )


def _bounds(splits: list[Split], bins: TreeBins) -> Floats:
    features = np.array([-1, *(split.feature for split in splits for _ in split.firsts)])
    firsts = np.array([0, *(first for split in splits for first in split.firsts)])
    previous_lasts = np.array([0, 0, *(last for split in splits for last in split.lasts)])[:-1]
    eldest = np.array([True, *(not at for split in splits for at in range(len(split.firsts)))])
    bounds = np.full(len(features), np.nan)
    for feature in set(features[1:].tolist()):
        meaning, nodes = bins.meanings[feature], features == feature
        bounds[nodes] = meaning[firsts[nodes]]
        if not bins.is_ordered[feature]:
            continue
        bounds[nodes & eldest] = -np.inf
        # Where empty bins lie between two ranges, any cut across them divides the cases alike.
        if (gaps := nodes & ~eldest & (firsts > previous_lasts + 1)).any():
            data_type = bins.attributes[bins.inputs[feature]].field.coding.data_type
            cuts = central_cuts(meaning[previous_lasts[gaps] + 1], bounds[gaps], data_type)
            bounds[gaps] = np.fmin(cuts, bounds[gaps])
    return bounds


def _counts(branches: list[Branch], child_offsets: Indices, state_count: int) -> Floats:
    counts = np.empty((len(branches), state_count))
    for node in reversed(range(len(branches))):
        own = branches[node].counts
        below = counts[child_offsets[node] : child_offsets[node + 1]]
        counts[node] = below.sum(axis=0) if own is None else own
    return counts


def _formulas(branches: list[Branch], target: Numbers) -> Formulas:
    """A node in which the target is always missing estimates its parent's mean."""

    def constant(mean: float, variance: float) -> Formula:
        none = np.zeros(0)
        return Formula(
            mean=mean,
            variance=variance,
            residual_variance=variance,
            regressors=none.astype(np.int64),
            coefficients=none,
            gains=none,
            means=none,
            variances=none,
        )

    formulas = [branches[0].formula or constant(0, 0)]
    for node, branch in enumerate(branches):
        own = formulas[node]
        formulas += [child.formula or constant(own.mean, own.variance) for child in branch.children]
    extremes = (branch.extremes for branch in branches)
    return Formulas.of(formulas, [*map(partial(limits_of, target), formulas, extremes)])


def train(cases: Cases, parameters: TreeParameters, monitor: Monitor) -> TreeModel:
    attributes = cases.attributes
    forced = parameters.forced(attributes)
    selected = select_attributes(cases, parameters, monitor, forced)
    # A continuous target that never has a value has nothing to learn, nor a mean to show.
    targets = [at for at in selected.targets.tolist() if _is_learnable(attributes, at)]
    support = parameters.minimum_support
    least_cases = _whole_cases(support * len(cases) if support < 1 else support, len(cases))
    bins = TreeBins.of(cases, selected.inputs, least_cases, monitor)
    regressors = Regressors.of(cases, _regressors(attributes, selected, forced, monitor))
    shards = read_shards(Reader(cases, bins, regressors, selected.targets), monitor)
    quiet = monitor if len(targets) == 1 else replace(monitor, on_progress=None)
    planter = _Planter(cases, bins, regressors, shards, parameters, least_cases, quiet)
    trees: list[Tree] = []
    for tree in ordered_map(planter.plant, targets):
        trees.append(tree)
        _notice_stump(tree, attributes, least_cases, monitor)
        monitor.progress("growing", len(trees) / len(targets))
    return TreeModel(attributes, tuple(trees))


def _notice_stump(tree: Tree, attributes: Attributes, least_cases: int, monitor: Monitor) -> None:
    """Among a nested table's many items, it is usual for some to get no split."""
    has_formula = tree.formulas is not None and len(tree.formulas.regressors) > 0
    if len(tree) > 1 or has_formula or tree.target >= attributes.dense_count:
        return
    why = "no input tells enough about it; a lower COMPLEXITY_PENALTY asks for less"
    if 2 * least_cases > attributes.marginals.case_count:
        why = "there are too few cases for two leaves; lower MINIMUM_SUPPORT"
    monitor.notice(f"the tree for {bracket(attributes[tree.target].name)} has no split: {why}")


def _is_learnable(attributes: Attributes, target: int) -> bool:
    return not attributes.is_continuous[target] or attributes.counts_of(target)[1] > 0


def _whole_cases(support: float, case_count: int) -> int:
    # Rounded first, so that 0.07 of 100 cases is 7 and not 8.
    return max(1, math.ceil(round(min(support, case_count), 6)))


def _regressors(
    attributes: Attributes, selected: Selected, forced: list[int], monitor: Monitor
) -> Indices:
    """The inputs that some formula may use. Each takes a dense column, so nested ones are few."""
    wanted = np.zeros(len(attributes), dtype=np.bool_)
    for target in selected.targets[attributes.is_continuous[selected.targets]]:
        wanted |= regressors_for(attributes, target, forced)
    inputs = selected.inputs[wanted[selected.inputs]]
    nested = inputs[inputs >= attributes.dense_count]
    absent = attributes.missing_counts[nested]
    rarest = nested[np.argsort(absent, kind="stable")[MOST_NESTED_REGRESSORS:]]
    text = f"used only for splits: formulas take the commonest {MOST_NESTED_REGRESSORS}"
    monitor.count(len(rarest), "nested regressor", text)
    return np.setdiff1d(inputs, rarest)


@dataclass(frozen=True)
class _Planter:
    cases: Cases
    bins: TreeBins
    regressors: Regressors
    shards: Chunks[Shard]
    parameters: TreeParameters
    least_cases: int
    monitor: Monitor

    @property
    def attributes(self) -> Attributes:
        return self.cases.attributes

    def plant(self, target: int) -> Tree:
        passes = Passes(self.shards, target, self.monitor)
        penalty = self.parameters.penalty(len(self.attributes))
        least_cases = self._least_cases_for(target)
        methods = self.parameters.score_method, self.parameters.split_method
        is_continuous = bool(self.attributes.is_continuous[target])
        has_blanks = bool(self.attributes.counts_of(target)[0]) and (
            is_continuous or not self.attributes.learns_missing(target)
        )
        scoring = SplitSettings(*methods, least_cases, -math.log1p(-penalty), 2, int(has_blanks))
        features = np.flatnonzero(self.attributes.inputs_for(target)[self.bins.inputs])
        rescores = self.parameters.rescores and not is_continuous
        rescored_from = _RESCORED_SHARE * len(self.cases) if rescores else math.inf
        learning = self._continuous if is_continuous else self._discrete
        learnt = learning(passes, Splitter(self.bins, features, scoring, rescored_from))
        shape = self.attributes.marginals.case_count, int(self.attributes.state_counts[target])
        root = Grower(passes, learnt, judged_whole=rescores).grow(*shape)
        tree = assemble(root, target, self.bins, has_blanks)
        return with_spreads(tree, self._sample) if is_continuous else tree

    @cached_property
    def _sample(self) -> Block:
        return self.cases[:MOST_CHECKED].block()

    def _least_cases_for(self, target: int) -> int:
        """Every leaf has a count for every state, so a target with very many must have fewer."""
        state_count = int(self.attributes.state_counts[target])
        needed = math.ceil(self.attributes.marginals.case_count * state_count / MOST_LEAF_CELLS)
        if needed <= self.least_cases:
            return self.least_cases
        name = bracket(self.attributes[target].name)
        self.monitor.notice(f"MINIMUM_SUPPORT raised to {needed:,} to bound the tree for {name}")
        return needed

    def _discrete(self, passes: Passes, splitter: Splitter) -> TreeTarget:
        target, totals = passes.target, self.attributes.counts_of(passes.target)
        seen = int(np.count_nonzero(totals))
        classes = min(seen, 2**16, max(3, _MOST_HISTOGRAM_CELLS // self.bins.histogram_rows))
        if classes < seen:
            text = f"of {bracket(self.attributes[target].name)} scored as one when choosing splits"
            self.monitor.count(seen - classes + 1, "rare state", text)
        scoring = splitter.scoring._replace(class_count=classes)
        return DiscreteTarget(passes, replace(splitter, scoring=scoring), totals)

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
