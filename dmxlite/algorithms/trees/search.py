"""Scoring the ways to split a node on each input, from the node's histogram.

A histogram has a row per bin and a last row for the whole node. A row holds a count per class of
the target. For a continuous target there follow the upper triangle of the Gram matrix of
(1, regressors, target), and the sum of the squared residuals of the node's own formula.
Missing's row is never read: it is what the input's other bins leave.

The kernels turn one input's rows into running sums over its *slots*: the bins that hold cases, and
then Missing. Any child is a run of slots, or two.
"""

import math
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from dmxlite.algorithms.scores import ScoreMethod
from dmxlite.algorithms.trees.declaration import SplitMethod
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.kernels import inlined_kernel, lean_kernel

CASES_PER_REGRESSOR = 10
_COLLINEAR = 1e-7  # A hundred times that of `formulas`.
_COARSE_CUTS = 31
_TINY = 1e-300  # Stands for 0 in a logarithm.
_MOST_RANGES = 16
# A narrow band pays only once it is cut on both sides.
_CUTS_AHEAD = 2
_ENTROPY, _K2 = ScoreMethod.ENTROPY.value, ScoreMethod.K2.value
_BINARY, _COMPLETE = SplitMethod.BINARY.value, SplitMethod.COMPLETE.value
# Numba would compile a callee anew for each literal that it is passed.
_ZERO, _ONE, _TWO = cast(list[int], list(np.arange(3)))
# A prior count; the `parts` that make it 1 / parts, or 0 if none do; and its ln Γ.
_PriorCount: TypeAlias = tuple[float, int, float]
# That of each class, and their sum.
_Prior: TypeAlias = tuple[_PriorCount, _PriorCount]
# A gain, the number of children, and the child that takes what the others do not name.
_Found: TypeAlias = tuple[float, int, int]
_TABLED_PARTS, _TABLED_COUNTS = 16, 2**12


def _tabulate_log_gammas() -> Floats:
    """[parts - 1, count]: ln Γ(count + 1 / parts). Most of a search is spent on these."""
    priors = 1 / np.arange(1, _TABLED_PARTS + 1)[:, None]
    steps = np.log(priors + np.arange(_TABLED_COUNTS - 1))
    return np.hstack([np.vectorize(math.lgamma)(priors), steps]).cumsum(axis=1)


_LOG_GAMMAS = _tabulate_log_gammas()


class SplitSettings(NamedTuple):
    """How splits are scored and which are allowed, in a form that kernels can take."""

    score_method: int
    split_method: int
    least_cases: int  # As a size; see `case_size`.
    parameter_cost: float  # -ln(1 - COMPLEXITY_PENALTY)
    class_count: int
    first_class: int = 0  # 1 if class 0 holds the cases with a blank target, and is not scored.
    seen_classes: int = 0  # The scored ones that have cases in the node. The search counts them.
    # For a continuous target, which is scaled to leave a residual variance of 1 at the node:
    gram_size: int = 0
    term_cost: float = 0.0  # Of each coefficient, intercept and variance.
    variance_weight: float = 0.0  # How far to trust a difference in the children's variances.
    # Sizes are whole numbers, so with weights they count parts of a case: so many to the case.
    case_size: int = 1


@lean_kernel
def search_nodes(
    histograms: Floats,
    starts: Indices,
    is_ordered: Mask,
    features: Indices,
    common: SplitSettings,
    sums: Floats,
    slots: Indices,
    gains: Floats,
    least_gains: Floats,
    choices: Indices,
    best_gains: Floats,
    children: Indices,
) -> None:
    """For each node whose best split beats its least gain, write down that split.

    `choices` gets the feature, the number of children, the default child and whether any case
    lacks the feature; `children` gets their first bins, last bins and sizes.
    """
    method, splitting, least, cost, class_count, first_class, _, size = common[:8]
    for node in range(len(histograms)):
        histogram, seen = histograms[node], 0
        for column in range(first_class, class_count):
            seen += histogram[-1, column] > 0
        if seen < 2 and not size:
            continue
        settings = SplitSettings(
            method, splitting, least, cost, class_count, first_class, seen, size, *common[8:]
        )
        best, found = _best_input(
            histogram, starts, is_ordered, settings, sums, slots, features, least_gains[node], gains
        )
        if not gains[best] > least_gains[node]:
            continue
        count, default, has_missing = found
        choices[node, 0], choices[node, 1], choices[node, 2] = features[best], count, default
        choices[node, 3], best_gains[node] = has_missing, gains[best]
        _describe_children(slots, count, default, children[node])


@lean_kernel
def _best_input(
    histogram: Floats,
    starts: Indices,
    is_ordered: Mask,
    settings: SplitSettings,
    sums: Floats,
    slots: Indices,
    features: Indices,
    least_gain: float,
    gains: Floats,
) -> tuple[int, tuple[int, int, bool]]:
    """Try every input with one cut at most, the best continuous one with more, the winner last."""
    found = _try_inputs(
        histogram, starts, is_ordered, settings, sums, slots, features, np.inf, gains
    )
    last = -1
    for position in range(len(features) if settings.split_method != _BINARY else 0):
        if is_ordered[features[position]] and (last < 0 or gains[position] > gains[last]):
            last = position
    if last >= 0:
        gains[last] = -np.inf
        rival = 0.0 if settings.split_method == _COMPLETE else max(0.0, gains[_highest(gains)])
        one, gain = features[last : last + 1], gains[last:]
        found = _try_inputs(histogram, starts, is_ordered, settings, sums, slots, one, rival, gain)
    best = _highest(gains)
    if best != last and gains[best] > least_gain:
        one, gain = features[best : best + 1], gains[best:]
        found = _try_inputs(histogram, starts, is_ordered, settings, sums, slots, one, np.inf, gain)
    return best, found


@lean_kernel
def _highest(gains: Floats) -> int:
    """Find the highest gain, the first on a tie. Numba's `argmax` takes longer to compile."""
    best = 0
    for position in range(len(gains)):
        best = position if gains[position] > gains[best] else best
    return best


@lean_kernel
def _describe_children(slots: Indices, count: int, default: int, children: Indices) -> None:
    """Write each child's bins and size, from the slots of the input that was tried last."""
    sizes, bins, missing = slots[0], slots[1], 0
    while bins[missing]:
        missing += 1
    slot, rest = 0, sizes[missing + 1]
    for child in range(count):
        first, last, size = slots[3, child], slots[4, child], 0
        if first == 0:
            size = sizes[missing + 1] - sizes[missing]
        while slot < missing and bins[slot] <= last:  # Children's bins rise, but for Missing.
            size += (sizes[slot + 1] - sizes[slot]) * (bins[slot] >= first)
            slot += 1
        children[0, child], children[1, child], children[2, child] = first, last, size
        rest -= size
    children[2, default] += rest


@lean_kernel
def _try_inputs(
    histogram: Floats,
    starts: Indices,
    is_ordered: Mask,
    settings: SplitSettings,
    sums: Floats,
    slots: Indices,
    features: Indices,
    rival: float,
    gains: Floats,
) -> tuple[int, int, bool]:
    """Write each feature's best gain. A `rival` of infinity allows one cut at most.

    Of the last feature, give the number of children, the default child and whether any case lacks
    it; rows 3 and 4 of `slots` then hold each child's first and last bin.
    """
    sizes, bins, bounds, spans = slots[0], slots[1], slots[2], slots[3:]
    children, default, has_missing = 0, 0, False
    for position, feature in enumerate(features):
        start, stop = starts[feature], starts[feature + 1]
        missing = _accumulate(histogram, start, stop, settings, sums, sizes, bins)
        has_missing = sizes[missing + 1] > sizes[missing]
        if is_ordered[feature]:
            found = _cut_ranges(sums, sizes, bins, missing, settings, rival, bounds, spans)
            gains[position], children, default = found
            continue
        count = _common_states(sizes, bins, missing, stop - start - 1, settings.least_cases, bounds)
        common, end, gain, tried = bounds[:count], missing + 1, -np.inf, 0
        # With two children, a complete split is also one state against the rest.
        least_states = 2 if settings.split_method == _COMPLETE else 3
        if count and settings.split_method != _BINARY and missing + has_missing >= least_states:
            gain, children, default = _each_state(sums, sizes, bins, end, common, settings, spans)
            tried = int(children >= least_states)
            gain = gain if tried else -np.inf
        if settings.split_method != _COMPLETE:
            single_gain, slot, singles = _one_state(sums, sizes, end, common, settings)
            tried += singles
            if singles and single_gain >= gain:
                gain, children, default = single_gain, 2, 1
                spans[0, 0], spans[1, 0], spans[0, 1], spans[1, 1] = bins[slot], bins[slot], -1, -1
        gains[position] = gain - math.log(max(tried, 1))
    return children, default, has_missing


@lean_kernel
def _accumulate(
    histogram: Floats,
    start: int,
    stop: int,
    settings: SplitSettings,
    sums: Floats,
    sizes: Indices,
    bins: Indices,
) -> int:
    """Fill in the running sums and sizes, and each slot's bin. Gives the slot of Missing."""
    class_count, case_size = settings.class_count, float(settings.case_size)
    slot, sizes[0] = 0, 0
    for column in range(histogram.shape[1]):
        sums[0, column] = 0
    if histogram.shape[1] == 2:  # The usual case, whose sums can stay in registers.
        first = second = 0.0
        for row in range(np.uint64(start + 1), np.uint64(stop)):
            first, second = first + histogram[row, 0], second + histogram[row, 1]
            after = np.uint64(slot + 1)
            sums[after, 0], sums[after, 1] = first, second
            sizes[after] = int((first + second) * case_size)
            bins[np.uint64(slot)] = np.int64(row) - start
            slot += histogram[row, 0] + histogram[row, 1] > 0
    else:
        for row in range(start + 1, stop):
            size = 0.0
            for column in range(class_count):
                sums[slot + 1, column] = sums[slot, column] + histogram[row, column]
                size += histogram[row, column]
            for column in range(class_count, histogram.shape[1] if size else 0):
                sums[slot + 1, column] = sums[slot, column] + histogram[row, column]
            sizes[slot + 1], bins[slot] = sizes[slot] + int(size * case_size), row - start
            slot += size > 0
    sizes[slot + 1], bins[slot] = 0, 0
    for column in range(histogram.shape[1]):
        sums[slot + 1, column] = histogram[-1, column]
        sizes[slot + 1] += int(histogram[-1, column] * case_size) if column < class_count else 0
    return slot


@lean_kernel
def _common_states(
    sizes: Indices, bins: Indices, missing: int, rare_bin: int, least_cases: int, common: Indices
) -> int:
    """List the slots that could be a child of their own, Missing first, and give their number."""
    count = 0
    for turn in range(missing + 1):
        slot = turn - 1 if turn else missing
        common[count] = slot
        count += sizes[slot + 1] - sizes[slot] >= least_cases and bins[slot] != rare_bin
    return count


@lean_kernel
def _one_state(
    sums: Floats, sizes: Indices, end: int, common: Indices, settings: SplitSettings
) -> tuple[float, int, int]:
    """The best of one state against the rest: its gain, its slot, and how many were tried."""
    prior, best_score, best, tried = _prior(settings, _TWO), -np.inf, end, 0
    for slot in common:
        size = sizes[slot + 1] - sizes[slot]
        # Two states make one split. Name the smaller, so that Missing will follow the larger.
        if tried and size + sizes[best + 1] - sizes[best] == sizes[end]:
            best = slot if 2 * size < sizes[end] else best
        elif sizes[end] - size >= settings.least_cases:
            tried += 1
            score = _score(sums, slot, slot + 1, end, end, prior, settings)
            score += _score(sums, _ZERO, slot, slot + 1, end, prior, settings)
            if score > best_score:
                best, best_score = slot, score
    if tried:
        best_score -= _undivided(sums, end, sizes[end], _TWO, settings)
    return best_score, best, tried


@lean_kernel
def _each_state(
    sums: Floats,
    sizes: Indices,
    bins: Indices,
    end: int,
    common: Indices,
    settings: SplitSettings,
    spans: Indices,
) -> _Found:
    """Score a split with a child per common state, and one for the others.

    If those are too few they take in the smallest state or, if only Missing, join the largest.
    """
    others, smallest, largest = sizes[end], common[0], common[0]
    for slot in common:
        size = sizes[slot + 1] - sizes[slot]
        others -= size
        smallest = slot if size < sizes[smallest + 1] - sizes[smallest] else smallest
        largest = slot if size > sizes[largest + 1] - sizes[largest] else largest
    too_few = others < settings.least_cases
    pooled = not too_few or (others > 0 and others != sizes[end] - sizes[end - 1])
    host = (smallest if pooled else largest) if too_few else end
    children = len(common) + (not too_few)
    prior, gain = _prior(settings, children), -_undivided(sums, end, sizes[end], children, settings)
    # The row after the total keeps what has been given to children; the last child has the rest.
    for column in range(sums.shape[1]):
        sums[end + 1, column] = 0
    child, default = 0, children - 1
    for slot in common:
        if slot != host:
            gain += _score(sums, slot, slot + 1, end, end, prior, settings)
            for column in range(sums.shape[1]):
                sums[end + 1, column] += sums[slot + 1, column] - sums[slot, column]
        elif pooled:
            continue
        else:
            default = child
        spans[0, child], spans[1, child] = bins[slot], bins[slot]
        child += 1
    spans[0, child], spans[1, child] = -1, -1
    return gain + _score(sums, end + 1, end, end, end, prior, settings), children, default


@lean_kernel
def _cut_ranges(
    sums: Floats,
    sizes: Indices,
    bins: Indices,
    missing: int,
    settings: SplitSettings,
    rival: float,
    bounds: Indices,
    spans: Indices,
) -> _Found:
    """Add the best cut again and again, while it gains more per case parted than `rival` would.

    Every further range leaves the other inputs fewer cases to work with, so it must earn that.
    """
    total = sizes[missing + 1]
    can_part = min(total - sizes[missing], sizes[missing]) >= settings.least_cases
    cut_cost = math.log(min(_COARSE_CUTS, max(1, missing - 1)) + can_part)
    bounds[0], bounds[1] = 0, missing
    best_gain, children, default, to_beat = -np.inf, 0, 0, -np.inf
    for ranges in range(1 if can_part else 2, 3 if rival == np.inf else _MOST_RANGES + 1):
        parts = ranges + (can_part and (ranges == 1 or settings.split_method != _BINARY))
        prior = _prior(settings, parts)
        parted = _add_cut(sums, sizes, bounds, ranges - 1, prior, settings) if ranges > 1 else 1
        if not parted:
            break
        if ranges > 2:
            to_beat += rival * 2 * parted / total
        gain, host = _gain_of_ranges(sums, sizes, bounds, ranges, parts, prior, settings)
        gain -= max(1, ranges - 1) * cut_cost
        if gain > to_beat:
            best_gain, children, default, to_beat = gain, parts, host, gain
            for part in range(ranges):
                spans[0, part], spans[1, part] = bins[bounds[part]], bins[bounds[part + 1] - 1]
            spans[0, ranges], spans[1, ranges] = 0, 0
        elif parts >= children + _CUTS_AHEAD:
            break
    return best_gain, children, default


@lean_kernel
def _gain_of_ranges(
    sums: Floats,
    sizes: Indices,
    bounds: Indices,
    ranges: int,
    children: int,
    prior: _Prior,
    settings: SplitSettings,
) -> tuple[float, int]:
    """The gain, and the child that takes Missing: one after the ranges, or else the largest."""
    missing, host, largest = bounds[ranges], 0, 0
    for part in range(ranges):
        size = sizes[bounds[part + 1]] - sizes[bounds[part]]
        if size > largest:
            host, largest = part, size
    host = ranges if children > ranges else host
    gain = -_undivided(sums, missing + 1, sizes[missing + 1], children, settings)
    for part in range(children):
        stop = bounds[min(part + 1, ranges)]
        gain += _score(sums, bounds[part], stop, missing, missing + (part == host), prior, settings)
    return gain, host


@lean_kernel
def _add_cut(
    sums: Floats,
    sizes: Indices,
    bounds: Indices,
    ranges: int,
    prior: _Prior,
    settings: SplitSettings,
) -> int:
    """Insert the best cut in `bounds`, and give the size of its smaller side, or 0.

    Evenly spaced cuts are tried first and then, if the best shows promise, all those around it.
    """
    best_part, best_cut, best_gain = -1, -1, -np.inf
    for part in range(ranges):
        first, stop = bounds[part], bounds[part + 1]
        low, high = first + 1, stop - 1
        while low <= high and sizes[low] - sizes[first] < settings.least_cases:
            low += 1
        while low <= high and sizes[stop] - sizes[high] < settings.least_cases:
            high -= 1
        step = max(1, (high - low + _COARSE_CUTS) // _COARSE_CUTS)
        uncut = _score(sums, first, stop, stop, stop, prior, settings)
        part_cut, part_gain = low, -np.inf
        while step:
            for cut in range(low + (high - low) % step // 2, high + 1, step):
                gain = _score(sums, first, cut, stop, stop, prior, settings) - uncut
                gain += _score(sums, cut, stop, stop, stop, prior, settings)
                if gain > part_gain:
                    part_cut, part_gain = cut, gain
            low, high = max(low, part_cut - step + 1), min(high, part_cut + step - 1)
            step = 1 if step > 1 and part_gain > 0 else 0
        if part_gain > best_gain:
            best_part, best_cut, best_gain = part, part_cut, part_gain
    if best_part < 0:
        return 0
    for part in range(ranges, best_part, -1):
        bounds[part + 1] = bounds[part]
    bounds[best_part + 1] = best_cut
    below = sizes[best_cut] - sizes[bounds[best_part]]
    return int(min(below, sizes[bounds[best_part + 2]] - sizes[best_cut]))


@lean_kernel
def _undivided(sums: Floats, end: int, size: int, children: int, settings: SplitSettings) -> float:
    """The score that `children` must beat: the node's own, plus the cost of their parameters."""
    cost = settings.parameter_cost
    if settings.score_method == _ENTROPY:
        cost += math.log(size / settings.case_size) / 2
    score = _score(sums, _ZERO, end, end, end, _prior(settings, _ONE), settings)
    return score + (children - 1) * (settings.seen_classes - 1) * cost


@lean_kernel
def _prior(settings: SplitSettings, children: int) -> _Prior:
    seen, are_whole = settings.seen_classes, int(settings.case_size == 1)  # The table needs that.
    if settings.score_method == _K2:
        return _prior_count(1.0, are_whole), _prior_count(float(seen), _ZERO)
    of_class = _prior_count(1 / (seen * children), seen * children * are_whole)
    return of_class, _prior_count(1 / children, children * are_whole)


@lean_kernel
def _prior_count(prior: float, parts: int) -> _PriorCount:
    if 0 < parts <= _TABLED_PARTS:
        return prior, parts, _LOG_GAMMAS[parts - 1, 0]
    return prior, _ZERO, _log_gamma(prior)


@inlined_kernel
def _log_rising(count: float, prior_count: _PriorCount) -> float:
    """ln Γ(prior + count) - ln Γ(prior)."""
    prior, parts, of_prior = prior_count
    if parts and count < _TABLED_COUNTS:
        return float(_LOG_GAMMAS[np.uint64(parts - 1), np.uint32(count)] - of_prior)
    return _log_gamma(count + prior) - of_prior if count else 0.0


@inlined_kernel
def _score(
    sums: Floats,
    first: int,
    stop: int,
    also: int,
    also_stop: int,
    prior: _Prior,
    settings: SplitSettings,
) -> float:
    """The score of a child that holds two runs of slots."""
    score, size, is_entropy = 0.0, 0.0, settings.score_method == _ENTROPY
    # Unsigned, which spares a check on each use.
    low, high = np.uint64(first), np.uint64(stop)
    also_low, also_high = np.uint64(also), np.uint64(also_stop)
    for column in range(
        settings.first_class, settings.class_count if settings.seen_classes > 1 else 0
    ):
        count = sums[high, column] - sums[low, column]
        count += sums[also_high, column] - sums[also_low, column]
        size += count
        score += count * math.log(max(count, _TINY)) if is_entropy else _log_rising(count, prior[0])
    score -= size * math.log(max(size, _TINY)) if is_entropy else _log_rising(size, prior[1])
    if settings.gram_size:
        score += _formula_score(sums, first, stop, also, also_stop, settings)
    return score


@lean_kernel
def _formula_score(
    sums: Floats, first: int, stop: int, also: int, also_stop: int, settings: SplitSettings
) -> float:
    """The log likelihood that a formula of its own gains for a child, less its cost.

    Two departures from a Gaussian model keep skewed noise from looking like structure: a fit is
    measured by the larger of the child's and the node's variance, and the evidence of a different
    variance is bounded below and weighted.
    """
    own, size = len(sums) - 1, settings.gram_size  # The last row is scratch.
    for column in range(sums.shape[1]):
        one_run = sums[stop, column] - sums[first, column]
        sums[own, column] = one_run + (sums[also_stop, column] - sums[also, column])
    count = sums[own, settings.class_count]
    if count < 1:
        return 0.0
    terms = min(size - 1, 1 + int(count) // CASES_PER_REGRESSOR)
    pivot = _eliminate(sums, settings.class_count, size, terms, _COLLINEAR * count)
    residual, before = max(sums[own, -2], 0.0), sums[own, -1]
    cost = settings.term_cost
    scale, parameters = 2 * max(1.0, min(residual, before) / count), 1
    for term in range(terms - 1, 0, -1):
        pivot -= size - term
        if sums[own, pivot] > cost * scale:
            parameters += 1
        else:
            residual += sums[own, pivot]
    variance = 0.1 + 0.9 * min(residual, before) / count
    of_variance = count / 2 * (variance - 1 - math.log(variance))
    return float(
        (before - residual) / scale
        + settings.variance_weight * (of_variance - 2 * cost)
        - parameters * cost
    )


@lean_kernel
def _eliminate(sums: Floats, pivot: int, size: int, terms: int, least_pivot: float) -> int:
    """Regress out the first `terms` variables of the triangle that starts at `pivot`.

    Each one's pivot is replaced by the sum of squares that it explains. Gives the next pivot.
    """
    own = np.uint64(len(sums) - 1)
    for width in range(size, size - terms, -1):
        inverse = 1 / sums[own, pivot] if sums[own, pivot] > least_pivot else 0.0
        cell = pivot + width
        for other in range(pivot + 1, pivot + width):
            factor = sums[own, np.uint64(other)] * inverse
            for column in range(other, pivot + width):
                sums[own, np.uint64(cell)] -= factor * sums[own, np.uint64(column)]
                cell += 1
        sums[own, pivot] = sums[own, pivot + width - 1] ** 2 * inverse
        pivot += width
    return pivot


@lean_kernel
def _log_gamma(x: float) -> float:
    """Stirling's series, good to 1e-10: several times quicker than `math.lgamma`."""
    product = 1.0
    while x < 7:
        product *= x
        x += 1
    y = 1 / x
    series = y * (1 / 12 - y * y * (1 / 360 - y * y * (1 / 1260 - y * y / 1680)))
    value = (x - 0.5) * math.log(x) - x + math.log(2 * math.pi) / 2 + series
    return value if product == 1 else value - math.log(product)
