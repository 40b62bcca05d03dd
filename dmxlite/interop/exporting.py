"""What exporting a model takes, whatever the format."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from dmxlite.algorithms.forms.scorings import Scoring, Shares, TreeForm, TreeNode
from dmxlite.algorithms.model import Clusterer, Portable
from dmxlite.algorithms.predictions import Prediction
from dmxlite.algorithms.thresholds import coded_threshold, predicted_states
from dmxlite.cases.attributes import Fences, fences_of
from dmxlite.cases.schema import Column, ModelColumn
from dmxlite.catalog.objects import MiningModel
from dmxlite.errors import NotSupportedError, OperationalError
from dmxlite.runtime.files import failing_to, replacing
from dmxlite.runtime.monitor import Monitor

# A file that dmxlite wrote says so within this many bytes.
_MARKED_WITHIN = 200


@contextmanager
def exporting(model: MiningModel, format_name: str) -> Iterator[None]:
    """Put the model and the format in front of the reason for any refusal in the block."""
    try:
        yield
    except NotSupportedError as error:
        message = f"{model} cannot be exported as {format_name}: {error.message}"
        raise NotSupportedError(message, hint=error.hint) from None


def scorings_of(model: MiningModel) -> list[Scoring]:
    """Return a scoring for each predictable column, then one for the captioned clusters."""
    if not isinstance(model.trained, Portable):
        raise NotSupportedError(
            f"it uses {model.algorithm.name}",
            hint="docs/exporting.md lists the models that export as SQL and PMML",
        )
    scorings = model.trained.scorings()
    return [
        _captioned(scoring, model) if scoring.finds_clusters else _with_threshold(scoring, model)
        for scoring in scorings
    ]


def _captioned(scoring: Scoring, model: MiningModel) -> Scoring:
    ids = cast(Clusterer, model.trained).cluster_ids
    return replace(scoring, states=tuple(map(model.captions.get, ids, scoring.states)))


def _with_threshold(scoring: Scoring, model: MiningModel) -> Scoring:
    """Return the scoring with its target's threshold, which in a tree decides each node's state."""
    used = model.columns_by_key[scoring.name.lower()]
    assert model.trained is not None and isinstance(used, ModelColumn)
    attributes, threshold = model.trained.attributes, used.threshold
    target = [field.name for field in attributes.dense].index(scoring.name)
    if not (coded := coded_threshold(threshold, attributes, target)):
        return scoring
    if not isinstance(scoring.form, TreeForm):
        return replace(scoring, threshold=coded)

    def decided(node: TreeNode) -> TreeNode:
        if not isinstance(shares := node.outcome, Shares):
            return node
        chances = np.array([[0, *shares.probabilities]])
        prediction = Prediction(probability=chances, support=chances)
        [state] = predicted_states(prediction, attributes, target, threshold).tolist()
        return replace(node, outcome=replace(shares, state=state))

    return replace(scoring, form=TreeForm(tuple(map(decided, scoring.form.nodes))))


def flat_columns(model: MiningModel) -> dict[str, Column]:
    """Return the model's case-level columns, under the names that it gives them."""
    return {
        column.name: column.renamed for column in model.columns if isinstance(column, ModelColumn)
    }


def input_fences(model: MiningModel) -> dict[str, Fences]:
    """Return the fences, by column, beyond which a trained model reads a value as missing."""
    assert model.trained is not None
    fields = model.trained.attributes.dense
    return {field.name: fences for field in fields if (fences := fences_of(field.coding))}


def key_of(model: MiningModel) -> Column:
    """Return the model's case key."""
    return next(column for column in flat_columns(model).values() if column.content.is_key)


def write_export(path: Path, text: str, mark: str, monitor: Monitor) -> None:
    """Write the file. It replaces only an empty one, or one with the pattern `mark` at its top."""
    with failing_to(f"write {path}"), replacing(path, monitor) as stream:
        if path.exists() and not _is_replaceable(path, mark):
            raise OperationalError(
                f"{path.name} is not an export in this format, so it was not replaced",
                hint="choose another name, or remove it",
            )
        stream.write(text.encode())


def _is_replaceable(path: Path, mark: str) -> bool:
    with path.open("rb") as stream:
        start = stream.read(_MARKED_WITHIN)
    return not start or re.search(mark.encode(), start) is not None
