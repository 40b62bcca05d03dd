"""A model's page: its facts, and a viewer for each kind of node that its content has."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from dmxlite.algorithms.content import NodeType
from dmxlite.cases.columns import is_predictable
from dmxlite.catalog.objects import MiningModel
from dmxlite.reports.forecasts import forecasts_view
from dmxlite.reports.groups import chains_view, clusters_view, states_view
from dmxlite.reports.links import dependencies_view, rules_view
from dmxlite.reports.networks import networks_view
from dmxlite.reports.nodes import content_view, trees_view
from dmxlite.reports.room import Data, SizeBudget
from dmxlite.viewers.graphs import DEPENDENT_TYPES
from dmxlite.viewers.listing import ContentNodes
from dmxlite.viewers.trees import TREE_TYPES

_Viewer: TypeAlias = Callable[[ContentNodes, SizeBudget], Data]
_SERIES_TYPES = NodeType.TIME_SERIES_TREE, NodeType.ARIMA, NodeType.SMOOTHING
# In the order of their tabs: what each needs, and its share of the model's room.
_VIEWERS: Mapping[str, tuple[_Viewer, tuple[NodeType, ...], float]] = {
    "forecasts": (forecasts_view, _SERIES_TYPES, 0.4),
    "trees": (trees_view, TREE_TYPES, 0.45),
    "dependencies": (dependencies_view, DEPENDENT_TYPES, 0),
    "states": (states_view, (NodeType.PREDICTABLE_ATTRIBUTE,), 0.6),
    "clusters": (clusters_view, (NodeType.CLUSTER,), 0.4),
    "chains": (chains_view, (NodeType.SEQUENCE,), 0.45),
    "rules": (rules_view, (NodeType.ITEMSET, NodeType.ASSOCIATION_RULE), 0.85),
    "networks": (networks_view, (NodeType.OUTPUT_NODE,), 0.8),
    "content": (content_view, (NodeType.MODEL,), 0.15),
}


def model_page(model: MiningModel, room: SizeBudget) -> Data:
    """A filter's text is not shown, since it may name columns and values outside the model."""
    page: Data = {
        "name": model.name,
        "algorithm": model.algorithm.name.removeprefix("Microsoft_").replace("_", " "),
        "predicts": [column.name for column in model.columns if is_predictable(column)],
        "isFiltered": model.is_filtered,
        "cases": None,
        "views": {},
    }
    if model.trained is None:
        room.monitor.notice("it is not trained, so it has no viewer and no score")
        return page
    listing = ContentNodes(model, model.trained)
    for name, (view, types, share) in _VIEWERS.items():
        if listing.of_type(*types):
            own = SizeBudget(room.size * share, room.monitor)
            page["views"][name] = view(listing, own) | {"notes": own.notes}
    return page | {"cases": model.trained.attributes.marginals.case_count}
