"""A model's page: its facts, and each viewer that its content or its capabilities call for.

`_VIEWERS` lists them all. Those of forecasts, links, rules and networks are here, and the others in
`anomalies.py`, `backtests.py`, `coefficients.py`, `groups.py` and `nodes.py`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import AnomalyScorer, Forecaster, Layered, Model, Predictor, RuleBook
from dmxlite.algorithms.predictions import FLOORED
from dmxlite.algorithms.viewer_data import Item, ItemLists
from dmxlite.cases.encoder import Encoder
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import DataType, ModelColumn, is_predictable, spell, weight_column
from dmxlite.cases.series.panels import NO_POINTS
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.arrays import Floats, Indices
from dmxlite.reports.anomalies import anomalies_view
from dmxlite.reports.backtests import MOST_SERIES, back_test_view
from dmxlite.reports.budget import Data, SizeBudget, dumps, plain, rounded
from dmxlite.reports.coefficients import coefficients_view, has_coefficients
from dmxlite.reports.groups import chains_view, clusters_view, states_view
from dmxlite.reports.nodes import content_view, learners_view, trees_view
from dmxlite.reports.viewers.content import TREE_TYPES, ContentNodes
from dmxlite.reports.viewers.graphs import DEPENDENT_TYPES, Graph, attribute_graph, item_graph
from dmxlite.reports.viewers.networks import InputEffects, TargetNetwork, network_of
from dmxlite.validation.backtests import band_of

_STEPS = 36
_MOST_HISTORY = 1000
_MOST_NODES = 40
_MOST_LINKS = 200
_MOST_LISTS = 100_000
_MOST_TARGETS = 10
_Viewer: TypeAlias = Callable[[ContentNodes, SizeBudget], Data]
_Need: TypeAlias = Callable[[ContentNodes], bool]
_EQUATION_TYPES = NodeType.ARIMA, NodeType.SMOOTHING, NodeType.SERIES_BLEND, NodeType.SERIES_EFFECTS


def forecasts_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return each predicted series' history, forecast and equations."""
    model = content.trained_as(Forecaster)
    panel, forecast = model.panel, model.forecast(_STEPS, budget.monitor)
    lows, highs = band_of(model, forecast)
    equations, figures = defaultdict(list), model.equation_figures()
    for node in content.of_type(*_EQUATION_TYPES):
        rows = figures[content.id(node)]
        equation = content.caption(node), content.text("NODE_DESCRIPTION", node), rows
        equations[content.attribute_name(node)].append(equation)

    def described(series: int) -> Data:
        history, end = panel[series][-_MOST_HISTORY:], panel.ends[series]
        slices = np.arange(end - len(history), end + _STEPS)
        times = panel.timeline.times(np.full(len(slices), panel.names.key_of(series)), slices)
        return {
            "name": panel.names[series],
            "times": [spell(time) for time in times.drop_null().to_pylist()],
            "history": history,
            "means": forecast.means[series],
            "lows": lows[series],
            "highs": highs[series],
            "equations": equations[panel.names[series]],
        }

    targets = np.flatnonzero(panel.names.is_target)
    parts = map(described, targets[:MOST_SERIES].tolist())
    shown = budget.fill(parts, len(targets), "forecast", "of the charts")
    floored = forecast.is_floored[targets[: len(shown)]].any(axis=1)
    budget.monitor.count(np.count_nonzero(floored), "series", FLOORED, loss=None)
    early = (panel.lengths[targets[: len(shown)]] - _MOST_HISTORY).clip(0).sum()
    budget.leave_out(early, "point", f"of the charts: all but each series' last {_MOST_HISTORY:,}")
    is_assumed = np.isnan(panel.given_inputs(_STEPS, NO_POINTS)[targets]).any(axis=(0, 1))
    return {
        "series": shown,
        "hasDates": panel.timeline.data_type is DataType.DATE,
        "assumedInputs": [panel.inputs.columns[place].name for place in np.flatnonzero(is_assumed)],
    }


def dependencies_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return the strongest links from inputs to targets."""
    return _drawn(attribute_graph(content), budget)


def rules_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return the best rules, the commonest itemsets, and the links between items.

    A rule or an itemset is a row of figures, followed by the numbers of its items.
    """
    book = content.trained_as(RuleBook)
    rules, itemsets = book.all_rules(), book.all_itemsets()
    numbers: dict[Item, int] = {}

    def rows(lists: ItemLists, order: Indices, *figures: Floats) -> Iterator[list[float]]:
        heads = np.column_stack(
            [rounded(figure[order[:_MOST_LISTS]]) for figure in figures]
        ).tolist()
        for position, head in zip(order[:_MOST_LISTS].tolist(), heads, strict=True):
            members = lists.members[lists.offsets[position] : lists.offsets[position + 1]].tolist()
            yield head + [numbers.setdefault(lists.items[item], len(numbers)) for item in members]

    by_importance = np.argsort(np.argsort(-rules.importance, kind="stable"))
    best = np.argsort(np.minimum(by_importance, np.arange(len(rules))), kind="stable")
    rule_rows = rows(rules, best, rules.probability, rules.importance, rules.support)
    itemset_rows = rows(itemsets, np.arange(len(itemsets)), itemsets.support)
    weak = "of the tables: those lowest in both probability and importance"
    rare = "of the tables: the rarest"
    view = {
        "rules": budget.share(0.8).fill(rule_rows, len(rules), "rule", weak),
        "itemsets": budget.share(0.2).fill(itemset_rows, len(itemsets), "itemset", rare),
        "graph": _drawn(item_graph(rules, {}), budget),
    }
    return view | {"items": list(numbers), "cases": book.attributes.marginals.case_count}


def _drawn(graph: Graph, budget: SizeBudget) -> Data:
    """Return as many of a graph's strongest nodes and links as the page can draw."""
    kept = graph.strongest(_MOST_NODES)
    links, numbers = (
        kept.links[:_MOST_LINKS],
        {node: number for number, node in enumerate(kept.captions)},
    )
    why = "of the dependency network: the weakest"
    budget.leave_out(len(graph.captions) - len(numbers), "node", why)
    budget.leave_out(len(graph.links) - len(links), "link", why)
    return {
        "nodes": list(kept.captions.values()),
        "links": [[numbers[link.source], numbers[link.target], link.strength] for link in links],
    }


def networks_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return each target's weights. The page evaluates them, so its reader can fix any inputs."""
    targets, model = content.trained_as(Layered).layered_targets, content.trained_as(Predictor)
    budget.leave_out(len(targets) - _MOST_TARGETS, "target", f"after the first {_MOST_TARGETS}")
    shown = content.commonest_first(targets)[:_MOST_TARGETS]
    networks = [network_of(content, targets[place]) for place in shown]
    return {
        "targets": [
            _described(model, network, budget.share(1 / len(networks))) for network in networks
        ],
        "dates": list(content.mean_dates),
    }


def _unknown(effects: InputEffects) -> Data:
    """Return what stands for not knowing an input. Sums that repeat its values' are left out."""
    is_same = np.array_equal(effects.unknown_sums.round(5), effects.sums.round(5))
    return {
        "shares": effects.unknown_shares,
        "sums": None if is_same else rounded(effects.unknown_sums),
    }


def _described(model: Predictor, network: TargetNetwork, budget: SizeBudget) -> Data:
    """Return one target's network, with the strongest inputs first."""
    target, marginals = network.target, model.attributes.marginals
    inputs = (
        {
            "name": effects.attribute.name,
            "values": [shown.label for shown in effects.shown_values],
            "sums": rounded(effects.sums),
            "unknown": _unknown(effects),
        }
        for effects in sorted(network.inputs, key=lambda each: -np.abs(each.sums).max())
    )
    why = f"of the viewer of {target.name}: the weakest"
    described = {
        "name": target.name,
        "inputs": budget.fill(inputs, len(network.inputs), "input", why),
        "biases": network.biases,
        "secondLayer": network.second_layer,
    }
    if target.field.is_continuous:
        mean, variance = marginals.means[target.index], marginals.variances[target.index]
        return described | {"mean": mean, "deviation": np.sqrt(variance)}
    unknown = model.predict(Encoder(model.attributes, {})(range(1)), target.index)
    return described | {
        "states": network.states,
        # A prediction shares out these cases, and then adds one to each state.
        "cases": unknown.support.sum(),
        "addedCases": len(target.labels) - target.field.not_null,
    }


def _having(*types: NodeType) -> _Need:
    return lambda content: bool(content.of_type(*types))


def _being(capability: type[Model]) -> _Need:
    return lambda content: isinstance(content.trained, capability)


# In the order of their tabs: what each needs, and its share of the model's budget.
_VIEWERS: Mapping[str, tuple[_Viewer, _Need, float]] = {
    "forecasts": (forecasts_view, _being(Forecaster), 0.4),
    "backTest": (back_test_view, _being(Forecaster), 0.15),
    "anomalies": (anomalies_view, _being(AnomalyScorer), 0),
    "learners": (learners_view, _having(NodeType.LEARNER), 0.5),
    "trees": (trees_view, _having(*TREE_TYPES), 0.55),
    "networks": (networks_view, _having(NodeType.OUTPUT_NODE), 0.6),
    "coefficients": (coefficients_view, has_coefficients, 0.25),
    "dependencies": (dependencies_view, _having(*DEPENDENT_TYPES), 0),
    "states": (states_view, _having(NodeType.PREDICTABLE_ATTRIBUTE), 0.6),
    "clusters": (clusters_view, _having(NodeType.CLUSTER), 0.4),
    "chains": (chains_view, _having(NodeType.SEQUENCE), 0.45),
    "rules": (rules_view, _being(RuleBook), 0.85),
    "content": (content_view, _having(NodeType.MODEL), 0.15),
}


def model_page(
    model: MiningModel, training: Callable[[], Sample | None], budget: SizeBudget
) -> Data:
    """Return a model's facts and all its viewers, each within its share of the budget.

    A filter's text is not shown, since it may name columns and values outside the model.
    """
    weight = weight_column(model.columns)
    page: Data = {
        "name": model.name,
        "algorithm": model.algorithm.name.removeprefix("Microsoft_").replace("_", " "),
        "predicts": [column.name for column in model.columns if is_predictable(column)],
        "isFiltered": model.is_filtered,
        "weight": weight and weight.name,
        "thresholds": [
            [spell(used.threshold.state), used.threshold.probability]
            for used in model.columns
            if isinstance(used, ModelColumn) and used.threshold
        ],
        "cases": None,
        "views": {},
    }
    if model.trained is None:
        budget.monitor.notice("it is not trained, so it has no viewer and no score", loss=None)
        return page
    content = ContentNodes(model, model.trained, training)
    for name, (view, is_needed, share) in _VIEWERS.items():
        if is_needed(content):
            own = SizeBudget(budget.size * share, budget.monitor)
            if view is content_view:  # It comes last, and may use what the others have left.
                own = replace(own, size=max(own.size, budget.size - len(dumps(plain(page)))))
            page["views"][name] = view(content, own) | {"notes": own.notes}
    return page | {"cases": model.trained.attributes.marginals.case_count}
