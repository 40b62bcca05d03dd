"""Time series models that 0.1.0 trained wrongly are mended on opening, and sound ones are not.

`faulty/forecasts.dmb` is an export of synthetic series by 0.1.0, with a model for each method.
`faulty/forecasts.csv` has the eight forecasts that 0.1.0 gave for each.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dmxlite

FOLDER = Path(__file__).parent / "faulty"
SENSIBLE = {"spike": (1.5, 5), "partial": (195, 310), "first sale": (0, 2), "lumpy": (0, 60)}


@pytest.fixture(scope="module", params=["imported", "saved again"])
def db(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalog")
    db = dmxlite.connect(folder)
    db.execute("IMPORT FROM @file", {"file": str(FOLDER / "forecasts.dmb")})
    return db if request.param == "imported" else dmxlite.connect(folder)


@pytest.mark.parametrize("model", ["ARTXP", "ARIMA", "MIXED", "ENSEMBLE"])
def test_only_the_wrong_forecasts_change(db, model):
    stored = pd.read_csv(FOLDER / "forecasts.csv").query("model == @model")
    query = f"""SELECT FLATTENED (SELECT v, PredictStdev(v) FROM PredictTimeSeries(v, 8))
        FROM {model} WHERE k = @key"""
    for key, before in stored.groupby("k"):
        means, deviations = np.array(db.execute(query, {"key": key}).fetchall(), dtype=float).T
        if key in SENSIBLE:
            low, high = SENSIBLE[key]
            assert low <= means.min() <= means.max() <= high, key
        else:
            assert means == pytest.approx(before["mean"].clip(0), rel=1e-6), key
            assert deviations == pytest.approx(before["deviation"], rel=1e-6), key
