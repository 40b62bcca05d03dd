"""The sample of what goes beyond SSAS."""

import pytest

import dmxlite
from tests.samples.test_samples import SAMPLES


@pytest.fixture(scope="module")
def results():
    """Each result by the name of its first column."""
    path = SAMPLES / "better_models.dmx"
    done = dmxlite.connect().executescript(dmxlite.read_script(path), path=path)
    frames = [each.to_pandas() for each in done if each.description]
    return {frame.columns[0]: frame for frame in reversed(frames)}


def test_many_trees_beat_one(results):
    assert results["Model"]["Model"].tolist() == ["Boosted", "Forest", "Tree"]
    assert {"Age", "Cars", "Commute"} <= set(results["Most used inputs"]["Most used inputs"])
    assert results["Will buy"]["Chance"][0] > 0.7
