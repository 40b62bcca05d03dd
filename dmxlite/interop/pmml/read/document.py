"""Read a whole document: its fields, and how each of its models scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.scorings import Scoring
from dmxlite.algorithms.thresholds import CodedThreshold
from dmxlite.common.markup import local_name, parse_xml
from dmxlite.interop.pmml.kinds import ALGORITHM_NAMES
from dmxlite.interop.pmml.read.elements import (
    children,
    extension_numbers,
    fault,
    find_extension,
    only,
    refusal,
)
from dmxlite.interop.pmml.read.fields import Fields, by_name
from dmxlite.interop.pmml.read.segments import READERS, check_model
from dmxlite.interop.pmml.read.targets import check_outputs

_KINDS = {kind for kind, _ in ALGORITHM_NAMES}


class Reading(NamedTuple):
    """What was read from one of a document's models."""

    scoring: Scoring
    inputs: list[str]
    bounds: tuple[float, ...]  # Of the buckets that the target's states stand for, if they do.


@dataclass(frozen=True)
class Document:
    """A parsed PMML document, whose tags have lost their namespaces."""

    root: Element

    @staticmethod
    def parse(text: str) -> "Document":
        """Parse the text, and check that its root is <PMML>."""
        root = parse_xml(text, "the PMML")
        for element in root.iter():
            element.tag = local_name(element)
        if root.tag != "PMML":
            raise fault(f"its root is <{root.tag}>")
        for model in reversed(root.findall(".//MiningModel[@functionName='mixed']")):
            ends = model.findall("Segmentation[@multipleModelMethod='modelChain']/Segment/*")
            if functions := [end.get("functionName") for end in ends if end.get("functionName")]:
                model.set("functionName", str(functions[-1]))  # A chain does as its last model.
        return Document(root)

    @cached_property
    def declared(self) -> dict[str, Element]:
        """The <DataField> elements, by name."""
        return by_name(children(only(self.root, ["DataDictionary"]), ["DataField"]))

    @cached_property
    def models(self) -> list[Element]:
        """The model elements, each checked to be of a kind that can be scored."""
        if not (models := [*map(_without_threshold, self._outer_models)]):
            raise fault("it holds no model")
        for model in models:
            check_model(model)
            check_outputs(model)
        return models

    @cached_property
    def _outer_models(self) -> list[Element]:
        parts = children(self.root, [*_KINDS, "DataDictionary", "TransformationDictionary"])
        return [part for part in parts if part.tag in _KINDS]

    @property
    def algorithm_name(self) -> str:
        """The algorithm that the imported model is listed under."""
        model = self.models[0]
        stated = model.get("algorithmName", "")
        usual = ALGORITHM_NAMES[model.tag, model.attrib["functionName"]]
        is_believed = stated in ALGORITHM_NAMES.values() and model.tag in READERS
        return stated if is_believed else usual

    def readings(self) -> Iterator[Reading]:
        """Read each model into a scoring. Association rules are read apart, by `rules.py`."""
        for model, outer in zip(self.models, self._outer_models, strict=True):
            if model.tag not in READERS:
                raise refusal(f"<{model.tag}> beside another model")
            fields = Fields(self.root, model, self.declared)
            scoring = READERS[model.tag](model, fields)
            if outer is not model:
                scoring = replace(scoring, threshold=_threshold(outer, scoring))
            bounds = extension_numbers(fields.targets[0], "buckets") if fields.targets else ()
            yield Reading(scoring, fields.inputs, bounds)


def _without_threshold(model: Element) -> Element:
    """Return the first model of the chain in which dmxlite writes a threshold, or else `model`."""
    first = model.find("Segmentation/Segment/RegressionModel")
    return model if first is None or find_extension(model, "threshold") is None else first


def _threshold(chain: Element, scoring: Scoring) -> CodedThreshold:
    match extension_numbers(chain, "threshold"):
        case state, probability, if_known if (
            state in range(1, len(scoring.states) + 1) and len(scoring.states) > 1
        ):
            return CodedThreshold(int(state), probability, bool(if_known))
    raise fault("its threshold is not for one of the target's states")
