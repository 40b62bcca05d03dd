"""Builds the content of a time series model: the trees of its series, then their other methods."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.content import (
    ContentNode,
    DistributionRow,
    NodeType,
    ValueType,
    join_predicates,
    simple_predicate,
)
from dmxlite.algorithms.timeseries.arima import Arima, ArimaFactor
from dmxlite.algorithms.timeseries.artxp import TIME, LagSplit, Leaf, Tree, walk
from dmxlite.algorithms.timeseries.fitting import PanelFit, SeriesFit
from dmxlite.algorithms.timeseries.kernels import AR, MA
from dmxlite.algorithms.timeseries.smoothing import Smoother, Smoothing
from dmxlite.algorithms.timeseries.summaries import SeriesSummary, blend_summaries, effect_summaries
from dmxlite.algorithms.viewer_data import NodeEstimate, NodeFormula
from dmxlite.cases.schema import spell
from dmxlite.cases.series.panels import Panel
from dmxlite.common.arrays import Floats

_ROOT = "TS"
_SIDES = (AR, NodeType.ARIMA_AUTOREGRESSIVE), (MA, NodeType.ARIMA_MOVING_AVERAGE)


def nodes_of(panel: Panel, fitted: PanelFit) -> list[ContentNode]:
    """List the root, then the predictable series' trees, other methods, blends and effects."""
    writers = _writers(panel, fitted.scales, fitted.fits)
    nodes = [
        ContentNode(
            node_unique_name=_ROOT,
            parent_unique_name=None,
            node_type=NodeType.MODEL,
            node_support=float(panel.lengths.max()),
        )
    ]
    for writer, fit in writers:
        nodes += writer.tree(fit.tree) if fit.tree else ()
    for writer, fit in writers:
        nodes += writer.arima(fit.arima) if fit.arima else ()
    for writer, fit in writers:
        nodes += writer.smoothing(fit.smoothing) if fit.smoothing else ()
    return nodes + [writer.summary(summary) for writer, summary in _summaries(panel, fitted)]


def estimates_of(
    panel: Panel, scales: Floats, fits: Sequence[SeriesFit]
) -> dict[str, NodeEstimate]:
    """Return the formula of each leaf of the predictable series' trees, by node id."""
    return {
        _id("TS", writer.number) + path: NodeEstimate(None, writer.formula(node))
        for writer, fit in _writers(panel, scales, fits)
        if fit.tree
        for path, node in walk(fit.tree)
        if isinstance(node, Leaf)
    }


def equation_figures_of(panel: Panel, fitted: PanelFit) -> dict[str, list[tuple[str, float]]]:
    """Return the named figures of the predictable series' other models, by node id."""
    found: dict[str, list[_Figure]] = {}
    for writer, summary in _summaries(panel, fitted):
        found[_id(summary.prefix, writer.number)] = writer.summary_figures(summary)
    for writer, fit in _writers(panel, fitted.scales, fitted.fits):
        if fit.arima:
            found[_id("TA", writer.number)] = writer.arima_figures(fit.arima)
        if model := fit.smoothing:
            for prefix, _, smoother in _smoothers(model):
                found[_id(prefix, writer.number)] = writer.smoother_figures(smoother, model.periods)
    return {
        node_id: [(figure.name, float(figure.value)) for figure in figures]
        for node_id, figures in found.items()
    }


def answering_ids(panel: Panel, fits: Sequence[SeriesFit]) -> list[str]:
    """List the ids that PredictNodeId can give: every tree node's, then each series' ARIMA's.

    The tree nodes are in the order of `PackedTrees`. Only the ids of predictable series are used.
    """
    numbers = (panel.names.is_target.cumsum() - 1).tolist()
    trees = [(number, fit.tree) for number, fit in zip(numbers, fits, strict=True) if fit.tree]
    ids = [_id("TS", number) + path for number, tree in trees for path, _ in walk(tree)]
    return ids + [_id("TA", number) for number in numbers]


def _id(prefix: str, number: int) -> str:
    return f"{prefix}{number:08x}"


def _writers(
    panel: Panel, scales: Floats, fits: Sequence[SeriesFit]
) -> "list[tuple[_Writer, SeriesFit]]":
    targets = np.flatnonzero(panel.names.is_target).tolist()
    return [
        (_Writer(panel, scales, series, number), fits[series])
        for number, series in enumerate(targets)
    ]


def _summaries(panel: Panel, fitted: PanelFit) -> "Iterator[tuple[_Writer, SeriesSummary]]":
    writers = {writer.series: writer for writer, _ in _writers(panel, fitted.scales, fitted.fits)}
    for summaries in blend_summaries(fitted), effect_summaries(panel, fitted):
        yield from (
            (writers[series], summaries[series]) for series in writers if series in summaries
        )


def _smoothers(model: Smoothing) -> list[tuple[str, str, Smoother]]:
    """List a model's smoothers, each after its node's id prefix and caption."""
    return [("TE", "Exponential smoothing", model.damped), ("TT", "Theta", model.theta)]


class _Figure(NamedTuple):
    """A row of NODE_DISTRIBUTION whose value is still a number."""

    name: str
    value: float
    kind: ValueType
    support: float = 0
    variance: float = 0


def _rows(figures: Iterable[_Figure]) -> list[DistributionRow]:
    return [
        DistributionRow(name, spell(float(value)), float(support), 0.0, float(variance), kind)
        for name, value, kind, support, variance in figures
    ]


@dataclass(frozen=True)
class _Writer:
    """Writes one series' nodes, in the units of its data."""

    panel: Panel
    scales: Floats
    series: int
    number: int  # Among the predictable series.

    def tree(self, tree: Tree) -> Iterator[ContentNode]:
        root = self._top("TS", NodeType.TIME_SERIES_TREE, "(All)", tree.support)
        return self._branch(tree, replace(root, node_probability=1.0, marginal_probability=1.0), [])

    def arima(self, model: Arima) -> Iterator[ContentNode]:
        deviance = model.deviance + 2 * model.support * math.log(self._scale)
        figures = self.arima_figures(model)
        intercept = figures[0].value
        root = replace(
            self._top("TA", NodeType.ARIMA, _equation(model.factors, _orders), model.support),
            node_description=f"{_equation(model.factors, _terms)} Intercept:{spell(intercept)}",
            msolap_node_score=deviance + (model.coefficient_count + 1) * math.log(model.support),
            node_distribution=_rows(figures),
        )
        yield root
        for position, factor in enumerate(model.factors):
            yield from self._factor(factor, root, f"{position:08x}")

    def smoothing(self, model: Smoothing) -> Iterator[ContentNode]:
        seasons = ("multiplicative" if model.multiplies else "additive") if model.periods else "no"
        support = int(self.panel.lengths[self.series])
        for prefix, caption, smoother in _smoothers(model):
            yield replace(
                self._top(prefix, NodeType.SMOOTHING, caption, support),
                node_description=f"{caption}, with {seasons} seasons",
                node_distribution=_rows(self.smoother_figures(smoother, model.periods)),
            )

    def summary(self, summary: SeriesSummary) -> ContentNode:
        support = int(self.panel.lengths[self.series])
        return replace(
            self._top(summary.prefix, summary.node_type, summary.caption, support),
            node_description=summary.description,
            node_distribution=_rows(self.summary_figures(summary)),
        )

    def summary_figures(self, summary: SeriesSummary) -> list[_Figure]:
        coefficients = (
            _Figure(self._name(name), value, ValueType.COEFFICIENT)
            for name, value in summary.coefficients.items()
        )
        return [*coefficients, *map(self._period, summary.periods)]

    def formula(self, leaf: Leaf) -> NodeFormula:
        scale, terms = self._scale, []
        for term in leaf.terms:
            coefficient = term.coefficient * scale / float(self.scales[term.series])
            terms.append((self._term_name(term.series, -term.lag), coefficient))
        return NodeFormula(leaf.intercept * scale, leaf.variance * scale**2, terms)

    def arima_figures(self, model: Arima) -> list[_Figure]:
        """List the intercept, and then each factor's period."""
        intercept = model.mean * model.polynomials[1].sum() * self._scale
        variance = (model.deviation * self._scale) ** 2
        return [
            _Figure(
                self._name("Intercept"), intercept, ValueType.INTERCEPT, model.support, variance
            ),
            *(self._period(factor.period) for factor in model.factors),
        ]

    def smoother_figures(self, smoother: Smoother, periods: Sequence[int]) -> list[_Figure]:
        return [*self._weights(smoother), *map(self._period, periods)]

    @property
    def _scale(self) -> float:
        return float(self.scales[self.series])

    def _name(self, part: str) -> str:
        return f"{self.panel.names[self.series]}({part})"

    def _period(self, period: int) -> _Figure:
        return _Figure(self._name("Periodicity"), period, ValueType.PERIODICITY)

    def _top(self, prefix: str, node_type: NodeType, caption: str, support: int) -> ContentNode:
        return ContentNode(
            node_unique_name=_id(prefix, self.number),
            parent_unique_name=_ROOT,
            node_type=node_type,
            attribute_name=self.panel.names[self.series],
            node_caption=caption,
            node_description=caption,
            node_support=float(support),
            msolap_model_column=self.panel.names[self.series],
            msolap_node_short_caption=caption,
        )

    def _branch(
        self, tree: Tree, node: ContentNode, path: Sequence[tuple[str, str]]
    ) -> Iterator[ContentNode]:
        """Yield a node and those under it. `path` has each step's caption and predicate."""
        if isinstance(tree, Leaf):
            yield replace(node, node_distribution=_rows(self._leaf_figures(tree)))
            return
        yield replace(node, msolap_node_score=tree.gain)
        for suffix, child, step in zip(
            ("00", "01"), (tree.low, tree.high), self._conditions(tree), strict=True
        ):
            captions, predicates = zip(*path, step, strict=True)
            kind = NodeType.TIME_SERIES if isinstance(child, Leaf) else NodeType.INTERIOR
            below = replace(
                _child(node, suffix, kind, step[0]),
                node_description=" and ".join(captions),
                node_rule=join_predicates(predicates),
                marginal_rule=step[1],
                node_support=float(child.support),
                node_probability=node.node_probability * child.support / tree.support,
                marginal_probability=child.support / tree.support,
            )
            yield from self._branch(child, below, [*path, step])

    def _conditions(self, split: LagSplit) -> Iterator[tuple[str, str]]:
        if split.lag == TIME:
            field, cut = "$TIME", self.panel.spell_time(self.series, math.ceil(split.cut))
        else:
            field = self._term_name(split.series, -split.lag)
            cut = f"{split.cut * self.scales[split.series]:.15g}"
        for sign, operator in ("<", "lessThan"), (">=", "greaterOrEqual"):
            yield (f"{field} {sign} {cut}", simple_predicate(field, operator, cut))

    def _leaf_figures(self, leaf: Leaf) -> Iterator[_Figure]:
        intercept, variance, coefficients = self.formula(leaf)
        name = self._term_name(self.series, "y-intercept")
        yield _Figure(name, intercept, ValueType.INTERCEPT, leaf.support, variance)
        for term, (name, coefficient) in zip(leaf.terms, coefficients, strict=True):
            unit = float(self.scales[term.series])
            yield _Figure(name, coefficient, ValueType.COEFFICIENT)
            yield _Figure(
                name,
                term.mean * unit,
                ValueType.REGRESSOR_STATISTICS,
                leaf.support,
                term.variance * unit**2,
            )

    def _term_name(self, series: int, part: int | str) -> str:
        key = self.panel.names.key_label(series)
        return f"{self.panel.names.column(series).name}({'' if key is None else f'{key},'}{part})"

    def _factor(self, factor: ArimaFactor, root: ContentNode, suffix: str) -> Iterator[ContentNode]:
        orders = [
            _Figure(self._name(f"{name} Order"), order, kind)
            for name, order, kind in (
                ("Auto Regressive", len(factor.ar), ValueType.AUTOREGRESSIVE_ORDER),
                ("Difference", factor.differences, ValueType.DIFFERENCE_ORDER),
                ("Moving Average", len(factor.ma), ValueType.MOVING_AVERAGE_ORDER),
            )
        ]
        node = replace(
            _child(root, suffix, NodeType.ARIMA_PERIOD, _equation([factor], _orders)),
            node_description=_equation([factor], _terms),
            node_distribution=_rows([self._period(factor.period), *orders]),
        )
        yield node
        for side, node_type in _SIDES:
            figures = [
                _Figure(self._name(str(-order * factor.period)), value, ValueType.COEFFICIENT)
                for order, value in enumerate(factor.coefficients(side), start=1)
            ]
            child = _child(node, str(side), node_type, f"ARIMA {_listed(factor, side)}")
            yield replace(child, node_distribution=_rows(figures))

    def _weights(self, smoother: Smoother) -> Iterator[_Figure]:
        for name, value in (
            ("Level Weight", smoother.level_weight),
            ("Trend Weight", smoother.level_weight * smoother.trend_share),
            ("Damping", smoother.damping),
            ("Line Share", smoother.line_share),
        ):
            yield _Figure(self._name(name), value, ValueType.COEFFICIENT)


def _child(parent: ContentNode, suffix: str, node_type: NodeType, caption: str) -> ContentNode:
    return replace(
        parent,
        node_unique_name=parent.node_unique_name + suffix,
        parent_unique_name=parent.node_unique_name,
        node_type=node_type,
        node_caption=caption,
        node_description=caption,
        msolap_node_short_caption=caption,
    )


def _equation(factors: Sequence[ArimaFactor], spell_factor: Callable[[ArimaFactor], str]) -> str:
    parts = (
        spell_factor(factor) + (f"({factor.period})" if factor.period > 1 else "")
        for factor in factors
    )
    return "ARIMA " + " X ".join(parts)


def _orders(factor: ArimaFactor) -> str:
    return f"({len(factor.ar)},{factor.differences},{len(factor.ma)})"


def _terms(factor: ArimaFactor) -> str:
    return f"({_listed(factor, AR)},{factor.differences},{_listed(factor, MA)})"


def _listed(factor: ArimaFactor, side: int) -> str:
    return "{" + ",".join(f"{each:.15g}" for each in (1, *factor.coefficients(side))) + "}"
