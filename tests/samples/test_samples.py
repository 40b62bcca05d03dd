"""The sample scripts, and the synthetic data that they read."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.shell.command import dmxlite

SAMPLES = Path(__file__).resolve().parents[2] / "samples"
DATA = SAMPLES / "data"
SCRIPTS = [SAMPLES / "targeted_mailing.dmx", SAMPLES / "market_basket.dmx"]


def texts(folder):
    """Not the bytes: zlib versions compress differently, and git may change line ends."""
    found = {}
    for path in folder.glob("*.csv*"):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            found[path.name] = file.read().splitlines()
    return found


def run(*words, cwd=None):
    done = dmxlite("run", *words, "--format", "json", cwd=cwd)
    assert done.returncode == 0, done.stderr
    return [pd.DataFrame(rows) for rows in json.loads(done.stdout)]


@pytest.fixture(scope="module", params=["synthetic", "real"])
def shop(request, tmp_path_factory):
    """The data's folder, and the results of both samples on it."""
    if request.param == "synthetic":
        return DATA, run(*SCRIPTS, cwd=tmp_path_factory.mktemp("elsewhere"))
    folder = request.getfixturevalue("real_data") / "adventureworks"
    return folder, run(*SCRIPTS, "--source", f"Shop={folder}")


def test_the_generator_reproduces_the_data(tmp_path):
    subprocess.run([sys.executable, SAMPLES / "make_data.py", tmp_path], check=True)
    assert len(texts(tmp_path)) == 6
    assert texts(tmp_path) == texts(DATA)
    for folder in "stores", "insurer":
        assert texts(tmp_path / folder) == texts(DATA / folder) != {}


def test_the_data_has_the_real_tables_and_columns_but_none_of_their_rows(real_data):
    ours, real = texts(DATA), texts(real_data / "adventureworks")
    assert {name: ours[name][0] for name in ours} == {name: real[name][0] for name in real}
    assert not any(set(ours[name][1:]) & set(real[name]) for name in real)


def test_the_series_have_a_trend_and_seasons():
    sales = pd.read_csv(DATA / "vTimeSeries.csv").groupby("ModelRegion").Quantity
    for series, summer, winter in [("M200 Europe", 11, 5), ("M200 Pacific", 5, 11)]:
        years = sales.get_group(series).to_numpy().reshape(3, 12)  # Each starts in July.
        assert (np.diff(years.sum(axis=1)) > 0).all()
        assert (years[1:, summer] > 1.3 * years[1:, winter]).all()


def test_callers_hang_up_when_operators_are_busy():
    shifts = pd.read_csv(DATA / "FactCallCenter.csv")
    assert shifts.ServiceGrade.corr(shifts.Calls / shifts.TotalOperators) > 0.5


def test_each_sample_can_run_again_in_one_catalog():
    results = run(*SCRIPTS, *SCRIPTS)
    half = len(results) // 2
    assert all(len(result) for result in results)
    assert all(a.equals(b) for a, b in zip(results[:half], results[half:], strict=True))


def test_targeted_mailing_finds_buyers(shop):
    folder, (leaves, cases, person, prospects, accuracy, folds, *_) = shop
    customers = pd.read_csv(folder / "vTargetMail.csv.gz").set_index("EmailAddress")
    assert leaves["Buying.Share"].min() < 0.3 < 0.7 < leaves["Buying.Share"].max()
    assert list(cases.Age) == list(customers.Age[cases["In the first branch"]])
    assert len(cases) == 3

    assert list(person["Will buy"]) == [1]
    assert sum(row["$PROBABILITY"] for row in person.Outcomes[0]) == pytest.approx(1)
    assert len(prospects) == 5
    assert prospects.Chance.is_monotonic_decreasing
    assert prospects.Chance.min() > 0.7

    held_out = len(customers) * 30 // 100
    passes = accuracy[accuracy.Measure == "Pass"].set_index("ModelName")
    assert passes.PartitionSize["Pacific Buyers"] < passes.PartitionSize["Buyers"] == held_out
    assert passes.Value["Buyers"] > 0.65 * held_out
    assert (len(folds), folds.Cases.sum()) == (5, len(customers) - held_out)
    assert (folds.Lift > 0.05).all()


def test_market_basket_agrees_with_plain_counting(shop):
    folder, (*_, rules, statistics, itemsets, surest, offers, batch) = shop
    lines = pd.read_csv(folder / "vAssocSeqLineItems.csv")
    orders = {model: set(rows.OrderNumber) for model, rows in lines.groupby("Model")}

    def support(caption):
        items = caption.replace(" = Existing", "").replace(" -> ", ", ").split(", ")
        return len(set.intersection(*(orders[item] for item in items)))

    assert "Touring Tire" in rules["Strongest rules"][0]
    for caption, count, chance, _ in rules.itertuples(index=False):
        assert count == support(caption)
        assert chance == pytest.approx(count / support(caption.partition(" -> ")[0]))
    assert statistics.MAX_SUPPORT[0] == max(map(len, orders.values()))
    for page in (itemsets, surest):
        assert list(page.Orders) == [support(caption) for caption in page.iloc[:, 0]]
    assert surest["Surest rules"].str.startswith("Road-").all()

    assert offers.iloc[0, 0][0]["Model"] == "Water Bottle"
    assert len(batch) == 3
    for order, bought, offered in batch.itertuples(index=False):
        assert {row["Model"] for row in bought} == set(lines.Model[lines.OrderNumber == order])
        assert [row in bought for row in offered] == [False, False]


def test_store_sales_beat_the_naive_and_follow_the_plan():
    errors, days, planned, plain = run(SAMPLES / "store_sales.dmx")
    error = errors.set_index("ModelName")["Mean error"]
    assert error["Demand"] < 0.8 * error["Seasonal naive"]
    plan = pd.read_csv(DATA / "stores" / "Plan.csv").query(
        "Store == 'Station' and Product == 'Coffee'"
    )
    assert [day[:10] for day in days["Next.Day"]] == list(plan.Day)
    # As make_data.py draws them: the weekdays' trade, the flyer's lift, and the price's.
    lifts = np.where(plan.Promotion == "Flyer", 1.6, 1) * (plan.Price / 6) ** -1.5
    expected = 24 * 1.8 * np.tile([0.8, 0.8, 0.9, 1, 1.2, 1.6, 0.7], 2) * lifts
    assert list(days["Next.Units"]) == pytest.approx(list(expected), rel=0.2)
    assert (days["Next.Stock"] > days["Next.Units"]).all()
    assert (planned["Planned.Units"] > 1.15 * plain["Plain.Units"]).all()


def test_segments_differ_and_odd_customers_stand_out(shop):
    segments, person, odd, folds = run(SAMPLES / "segments.dmx", "--source", f"Shop={shop[0]}")
    assert list(segments.Segment) == ["Mainstream", "Cluster 2", "Cluster 3", "Cluster 4"]
    assert segments.Share.sum() == pytest.approx(1)
    memberships = pd.DataFrame(person.Memberships[0]).set_index("$CLUSTER")["$PROBABILITY"]
    buying = segments.set_index("Segment")["Buying.Share"]
    assert person["Chance of buying"][0] == pytest.approx(memberships @ buying, abs=0.002)
    assert odd.Likelihood.max() < 0.05
    assert folds.Likelihood.min() > 0.65
