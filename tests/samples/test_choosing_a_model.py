"""The sample that walks from a three-way split to a model and a mailing threshold."""

import pytest

import dmxlite
from tests.samples.test_samples import DATA, SAMPLES


@pytest.mark.parametrize(("shop", "winner"), [("synthetic", "Logistic"), ("real", "Tree")])
def test_the_sample_chooses_the_model_that_it_says_and_a_threshold(request, shop, winner):
    folder = request.getfixturevalue("real_data") / "adventureworks" if shop == "real" else DATA
    db = dmxlite.connect(sources={"Shop": folder})
    results = db.executescript((SAMPLES / "choosing_a_model.dmx").read_text("utf-8"))
    folds, areas, lift, leads, bins, profit, final, matrix = (
        each.to_pandas() for each in results[-8:]
    )

    assert [folds.Model[0], areas.Model[0], profit.Model[0]] == [winner] * 3
    assert list(lift.Model.iloc[[0, -1]]) == ["Ideal Model", "Random Guess"]
    with_winner = leads[(leads.Model == winner) | (leads.Against == winner)]
    assert list(with_winner.Lower * with_winner.Upper > 0) == [True, True]
    assert (bins.Predicted - bins.Actual).abs()[bins.Customers > 100].max() < 0.1
    assert profit.Threshold[0] == pytest.approx(10 / 25, abs=0.1)
    assert final.set_index("Measure").Value["Precision"] > 10 / 25
    european = db.execute(
        "SELECT Age FROM Contest.CASES WHERE IsValidationCase() AND Region = 'Europe'"
    )
    assert matrix.Count.sum() == len(european.fetchall())
