"""An algorithm whose answers a test dictates, and the cases of the worked examples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import dmxlite
import dmxlite.engine.statements  # It copies the list of algorithms, so it loads before Echo joins.
from dmxlite.algorithms import registry
from dmxlite.algorithms.algorithm import MIXED_CONTENT, Algorithm
from dmxlite.algorithms.content import Content
from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.parameters import Parameters
from dmxlite.algorithms.predictions import Prediction

CHANCES = [0.9, 0.8, 0.7, 0.6, 0.55, 0.4, 0.3, 0.25, 0.2, 0.1]
ACTUAL = [1, 1, 0, 1, 0, 0, 1, 0, 0, 0]


@dataclass(frozen=True, eq=False)
class Echo(Predictor):
    """Answers with its first continuous input: as P(second state), or as an estimate."""

    def validate(self):
        """It has no arrays."""

    def content(self):
        return Content.of_nodes([])

    def predict(self, block, target):
        given, zeros = block.numbers[0], np.zeros(len(block))
        if self.attributes.is_continuous[target]:
            table = np.column_stack([zeros, zeros + 1])
            return Prediction(probability=table, support=table, mean=given, variance=zeros + 4)
        table = np.column_stack([zeros, 1 - given, given])
        return Prediction(probability=table, support=table)


_SEEN = []


def train(cases, parameters, monitor):
    _SEEN.append(cases.attributes)
    return Echo(cases.attributes)


def echoing_models(monkeypatch):
    """Trains Echo, and notes the attributes that each training saw."""
    _SEEN.clear()
    echo = Algorithm(
        name="Echo",
        description="",
        parameters=Parameters,
        content_types=MIXED_CONTENT,
        capabilities=(Predictor,),
        trainer=f"{__name__}:train",
    )
    monkeypatch.setattr(registry, "ALGORITHMS", (*registry.ALGORITHMS, echo))

    def connect(given, actual, content="LONG DISCRETE"):
        db = dmxlite.connect()
        db.executescript(
            f"""CREATE MINING MODEL M (Id LONG KEY, Given DOUBLE CONTINUOUS, Y {content} PREDICT)
            USING Echo; INSERT INTO M (Id, Given, Y) @rows""",
            {"rows": pd.DataFrame({"Id": range(len(given)), "Given": given, "Y": actual})},
        )
        return db

    connect.seen = _SEEN
    return connect
