"""The last four queries of samples/better_models.dmx."""

from pathlib import Path

import dmxlite

SAMPLES = Path(__file__).resolve().parents[2] / "samples"


def test_the_sample_explains_checks_for_drift_and_tunes():
    db = dmxlite.connect(sources={"Shop": SAMPLES / "data"})
    results = db.executescript((SAMPLES / "better_models.dmx").read_text("utf-8"))
    why, importance, drift, trials = (result.to_pandas() for result in results[-4:])
    assert list(why.Scale) == ["log odds"] * 3
    assert why["Why.Attribute"][0] in list(importance.Attribute[:3])
    assert len(drift) == 4 and (drift.StabilityIndex < 0.1).all()
    assert trials["Log score"].is_monotonic_decreasing
