"""TEXT WORDS columns: how Automatic reads them, and how other algorithms skip them."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import dmxlite
from dmxlite.algorithms.automatic.words import WordScores, terms_of
from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.cases.schema import ContentType
from tests.catalog.shop import saved_and_loaded

JOIN = "FROM M NATURAL PREDICTION JOIN @rows AS t"
CHANCE = "PredictProbability(Left_, 'yes')"


def notes(count, seed):
    """A customer leaves if the note says `not happy` or `refund`. Nearly every note is unique."""
    random = np.random.default_rng(seed)
    moods = random.choice(["not happy", "happy, not cross", "REFUND!", "thanks"], count)
    fill = random.integers(0, 200, (count, 3))
    texts = [f"w{a} w{b} {mood} w{c}" for mood, (a, b, c) in zip(moods, fill, strict=True)]
    leaves = np.isin(moods, ["not happy", "REFUND!"]) ^ (random.random(count) < 0.05)
    frame = pd.DataFrame({"Id": range(count), "Words": texts, "Age": random.normal(size=count)})
    frame.loc[::25, "Words"] = None
    return frame.assign(Left_=np.where(leaves, "yes", "no"))


def train(frame, using="Automatic (EFFORT = 1)", age="CONTINUOUS", target="TEXT DISCRETE"):
    db = dmxlite.connect()
    columns = f"Id LONG KEY, Words TEXT WORDS, Age DOUBLE {age}, Left_ {target} PREDICT"
    db.execute(f"CREATE MINING MODEL M ({columns}) USING {using} WITH DRILLTHROUGH")
    return db, db.execute("INSERT INTO M BY NAME @rows", {"rows": frame}).notices


@cache
def model():
    return train(notes(800, 0))[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Engine FAILED, no.2", ["engine", "failed", "no", "2"]),
        ("Straße cafe\u0301_x", ["strasse", "café", "x"]),
        ("很好ok", ["很", "好", "ok"]),
        ("बहुत अच्छा।", ["बहुत", "अच्छा"]),
        ("?!", []),
    ],
)
def test_terms_are_words_and_their_pairs(text, words):
    pairs = [" ".join(words[start : start + 2]) for start in range(len(words) - 1)]
    assert terms_of(text) == {*words, *pairs}


def test_texts_are_read_as_by_scikit_learn():
    blend = model()._catalog.snapshot.models["m"].trained.learners[0]
    [scores] = (it for it in blend.derivations if isinstance(it, WordScores))
    reference = TfidfVectorizer(ngram_range=(1, 2), min_df=2, binary=True, token_pattern=r"\w+")
    reference.fit(notes(800, 0)["Words"].fillna(""))
    assert sorted(scores.terms) == sorted(reference.vocabulary_)
    texts = notes(50, 1)["Words"].fillna("").to_numpy(dtype=object)
    expected = reference.transform(texts)[:, [reference.vocabulary_[it] for it in scores.terms]]
    assert scores.read(texts)[0].toarray() == pytest.approx(expected.toarray())


def test_new_texts_are_judged_by_their_words_and_lose_nothing():
    fresh = notes(400, 1)
    result = model().execute(f"SELECT Left_ {JOIN}", {"rows": fresh.drop(columns="Left_")})
    assert np.mean(result.to_pandas()["Left_"] == fresh["Left_"]) > 0.89  # At best 0.93.
    assert not result.notices


def test_singletons_batches_and_a_saved_model_agree(tmp_path):
    texts = ["I want a refund", "HAPPY, not cross", "", None, "unheard of", "?"]
    frame = pd.DataFrame({"Words": texts, "Age": 0.5})
    batch = [*model().execute(f"SELECT {CHANCE} {JOIN}", {"rows": frame})]
    assert batch[0][0] > 0.8 > 0.2 > batch[1][0]
    loaded = saved_and_loaded(model(), tmp_path)
    query = (
        f"SELECT {CHANCE} FROM M NATURAL PREDICTION JOIN (SELECT @text AS Words, 0.5 AS Age) AS t"
    )
    singly = [loaded.execute(query, {"text": text}).fetchone()[0] for text in texts]
    assert singly == pytest.approx([chance for (chance,) in batch], abs=1e-12)


def test_words_are_explained_under_their_column():
    frame = pd.DataFrame({"Words": ["refund now", "thanks"], "Age": 0.0})
    query = f"SELECT PredictExplanation(Left_, 1, 'yes') {JOIN}"
    [([refund],), ([thanks],)] = model().execute(query, {"rows": frame})
    assert (refund["Attribute"], refund["Value"]) == ("Words", "refund now")
    assert refund["Contribution"] > 1 > -1 > thanks["Contribution"]
    call = "CALL SystemGetAttributeImportance(M, @rows, 'Left_')"
    ranked = model().execute(call, {"rows": notes(300, 1)}).to_pandas()
    assert ranked["Attribute"].tolist() == ["Words", "Age"]
    assert ranked["Importance"][0] > 0.5
    query = "SELECT NODE_DESCRIPTION FROM M.CONTENT WHERE ATTRIBUTE_NAME = 'Words'"
    assert "'refund'" in model().execute(query).fetchone()[0]


def test_words_that_say_nothing_do_not_seem_to():
    frame = notes(600, 0)
    frame["Left_"] = np.random.default_rng(3).permutation(frame["Left_"].to_numpy())
    chances = train(frame)[0].execute(f"SELECT {CHANCE} {JOIN}", {"rows": notes(200, 1)})
    assert chances.to_pandas().iloc[:, 0].std() < 0.06


SKIPPING = [
    each
    for each in ALGORITHMS
    if each.offers(Predictor) and ContentType.WORDS not in each.content_types
]


@pytest.mark.parametrize("algorithm", SKIPPING, ids=lambda each: each.name)
def test_other_algorithms_skip_words_with_a_notice(algorithm):
    frame, takes = notes(200, 0), algorithm.content_types
    age = "CONTINUOUS" if ContentType.CONTINUOUS in takes else "DISCRETIZED"
    target = "TEXT DISCRETE" if ContentType.DISCRETE in takes else "DOUBLE CONTINUOUS"
    frame["Left_"] = (frame["Age"] > 0).astype(int)
    db, notices = train(frame, algorithm.name, age, target)
    assert f"[M]: [Words] skipped: {algorithm.name} cannot read WORDS, as Automatic can" in notices
    query = f"SELECT PredictHistogram(Left_) {JOIN}"
    without = db.execute(query, {"rows": frame.drop(columns="Words")})
    assert [*db.execute(query, {"rows": frame})] == [*without]
    assert not without.notices
    assert db.execute("SELECT Words FROM M.CASES WHERE Id = 1").fetchone() == (frame["Words"][1],)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("a LONG WORDS, y TEXT DISCRETE PREDICT", "a LONG column cannot be WORDS"),
        ("a LONG DISCRETE, y TEXT WORDS PREDICT", r"the WORDS of \[y\] cannot be predicted"),
        ("t TABLE (k TEXT KEY, a TEXT WORDS), y TEXT DISCRETE PREDICT", "nested column cannot"),
    ],
)
def test_words_are_refused_where_they_mean_nothing(columns, message):
    with pytest.raises(dmxlite.ProgrammingError, match=message):
        dmxlite.connect().execute(f"CREATE MINING MODEL M (Id LONG KEY, {columns}) USING Automatic")
