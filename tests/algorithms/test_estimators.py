"""Added algorithms: against the estimators themselves, and in saved catalogs."""

import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils.parallel import Parallel
from threadpoolctl import threadpool_limits

import dmxlite
from dmxlite.algorithms.estimators import model as estimator_model
from dmxlite.algorithms.estimators.declaration import REGISTERED
from dmxlite.algorithms.registry import find_algorithm
from tests.algorithms import test_contract as contract
from tests.algorithms.trees import JOIN, Trained


class Mine(Trained):
    using = "Mine"


class Constant(RegressorMixin, BaseEstimator):
    """Once fitted, it holds a class that its arguments do not show."""

    def __init__(self, answer=1.0):
        self.answer = answer

    def fit(self, inputs, answers):
        self.half_ = Fraction(1, 2)
        return self

    def predict(self, inputs):
        return np.full(len(inputs), self.half_ * self.answer)


@pytest.fixture(autouse=True)
def nothing_registered():
    with threadpool_limits(1):
        yield
    REGISTERED.clear()


def synthetic_cases(count=200, seed=0):
    random = np.random.default_rng(seed)
    colour, x = random.choice(["red", "blue", "tan"], count), random.normal(size=count)
    z = x + (colour == "red") + random.normal(size=count) / 2
    frame = pd.DataFrame({"colour": colour, "x": x * 100, "y": z})
    frame.loc[::9, "x"], frame.loc[::11, "colour"] = None, None
    return frame


def classes():
    return synthetic_cases().assign(y=lambda frame: np.digitize(frame["y"], [0, 1]))


def matrix(frame, mean):
    states = pd.get_dummies(frame["colour"])
    return np.column_stack([states, frame["x"].fillna(mean), frame["x"].isna()]).astype(float)


def test_a_classifier_gives_its_own_probabilities_with_the_arguments_of_using(monkeypatch):
    monkeypatch.setattr(estimator_model, "_CELLS_AT_ONCE", 35)
    dmxlite.register_algorithm("Mine", make_pipeline(StandardScaler(), LogisticRegression()))
    frame, fresh = classes(), synthetic_cases(50, 1).drop(columns="y")
    model, mean = Mine(frame, "LogisticRegression__C = 0.01"), frame["x"].mean()
    peer = make_pipeline(StandardScaler(), LogisticRegression(C=0.01))
    chances = peer.fit(matrix(frame, mean), frame["y"]).predict_proba(matrix(fresh, mean))
    ours = model.predict("PredictProbability(y, 2)", fresh)
    np.testing.assert_allclose(ours, (chances[:, 2] * 200 + 1) / 204)
    places = model.nodes("NODE_TYPE = 10")["NODE_DESCRIPTION"]
    assert places.tolist() == ["columns 0 to 2", "columns 3 to 4"]
    [(listed,)] = model.db.execute("SELECT MINING_PARAMETERS FROM $SYSTEM.DMSCHEMA_MINING_MODELS")
    assert "LOGISTICREGRESSION__C=0.01" in listed


def test_a_regressor_gives_its_own_estimates():
    dmxlite.register_algorithm("Mine", Ridge(alpha=30))
    frame = synthetic_cases()
    inputs = matrix(frame, frame["x"].mean())
    expected = Ridge(alpha=30).fit(inputs, frame["y"]).predict(inputs)
    np.testing.assert_allclose(Mine(frame).predict("y"), expected)


def test_the_error_is_not_that_on_the_fitted_cases():
    dmxlite.register_algorithm("Mine", KNeighborsRegressor(1))
    random = np.random.default_rng(0)
    model = Mine(pd.DataFrame(random.normal(size=(2000, 2)), columns=["x", "y"]))
    # The neighbour's noise and the case's own.
    assert model.predict("PredictVariance(y)")[0] == pytest.approx(2, abs=0.4)


def test_an_unseeded_estimator_is_seeded_and_gets_nan_if_it_takes_it():
    dmxlite.register_algorithm("Mine", ExtraTreesRegressor(3, max_depth=3))
    first, second = Mine(synthetic_cases()), Mine(synthetic_cases())
    assert first.predict("y") == second.predict("y")
    assert first.nodes("NODE_TYPE = 10")["NODE_DESCRIPTION"][1] == "column 3"


def test_a_classifier_without_probabilities_is_sure_and_says_so():
    dmxlite.register_algorithm("Mine", RidgeClassifier())
    model = Mine(classes())
    assert "gives no probabilities" in model.notices[0]
    assert model.predict("PredictProbability(y)") == pytest.approx([201 / 204] * 200)


def test_an_added_algorithm_keeps_the_contract(monkeypatch):
    classifier = make_pipeline(StandardScaler(), LogisticRegression())
    dmxlite.register_algorithm("Mine", classifier, Ridge())
    algorithm = find_algorithm("mine")
    contract.test_learns_a_planted_signal(algorithm)
    contract.test_row_order_changes_nothing(algorithm)
    contract.test_singleton_equals_batch(algorithm)
    contract.test_histograms_are_distributions(algorithm)
    contract.test_a_target_is_not_its_own_input(algorithm)
    contract.test_predicts_with_no_inputs(algorithm)
    contract.test_content_is_one_tree(algorithm)
    contract.test_cross_validates(algorithm)
    contract.test_recommends_what_goes_together(algorithm)
    contract.test_an_interrupt_during_training_changes_nothing(algorithm)
    for awkward in contract.AWKWARD.keys() - {"huge values"}:  # Too much for Ridge itself.
        contract.test_awkward_data_trains_and_gives_no_nan(algorithm, awkward)
    contract.test_batch_size_changes_nothing(algorithm, monkeypatch)
    contract.test_thread_count_changes_nothing(algorithm, monkeypatch)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("Random_forest", Ridge()), "Random_Forest is built in"),
        (("my model", Ridge()), "cannot name an algorithm"),
        ((None, Ridge()), "name"),
        (("Mine", Ridge), "not a complete"),
        (("Mine", "Ridge"), "not a complete"),
        (("Mine", SelfTrainingClassifier()), "not a complete|neither"),
        (("Mine", KMeans()), "neither a classifier nor a regressor"),
        (("Mine", StandardScaler()), "neither a classifier nor a regressor"),
        (("Mine", Ridge(), Ridge()), "one must be a classifier"),
    ],
)
def test_a_wrong_registration_is_refused(arguments, message):
    with pytest.raises(dmxlite.InterfaceError, match=message):
        dmxlite.register_algorithm(*arguments)
    assert not REGISTERED


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        (LogisticRegression(), "", r"Mine cannot predict \[y\]: it has no regressor"),
        (Ridge(), "ALPA = 1", "has no parameter ALPA"),
        (Ridge(), "ALPHA = -1", r"Mine failed to learn \[y\]: InvalidParameterError"),
        (make_pipeline(Ridge()), "MEMORY = 'folder'", "MEMORY cannot be 'folder'"),
        (Constant(np.nan), "", "Mine did not give a finite number"),
    ],
)
def test_what_an_estimator_cannot_do_is_a_clear_error(estimator, settings, message):
    dmxlite.register_algorithm("Mine", estimator)
    with pytest.raises(dmxlite.Error, match=message) as raised:
        Mine(synthetic_cases(), settings)
    assert not isinstance(raised.value, dmxlite.InternalError)


def catalog(folder, using="Mine", target="DOUBLE CONTINUOUS"):
    frame = synthetic_cases() if "CONTINUOUS" in target else classes()
    db = dmxlite.connect(folder)
    db.executescript(
        f"""CREATE MINING STRUCTURE S (Id LONG KEY, colour TEXT DISCRETE, x DOUBLE CONTINUOUS, y {target});
        ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, colour, x, y PREDICT) USING {using};
        ALTER MINING STRUCTURE S ADD MINING MODEL T (Id, x, y PREDICT) USING Microsoft_Decision_Trees;
        INSERT INTO S (Id, colour, x, y) @rows""",
        {"rows": frame.reset_index()},
    )
    return db


def answers(db, model="M"):
    query = f"SELECT PredictHistogram(y) {JOIN}".replace("FROM M", f"FROM {model}")
    return db.execute(query, {"rows": synthetic_cases(20, 1)[["colour", "x"]]}).fetchall()


def test_an_unregistered_algorithm_loses_nothing_and_stops_nothing_else(tmp_path):
    dmxlite.register_algorithm("Mine", KNeighborsClassifier())
    db = catalog(tmp_path / "a", "Mine (N_NEIGHBORS = 9, WEIGHTS = 'distance')", "LONG DISCRETE")
    expected, of_tree = answers(db), answers(db, "T")
    REGISTERED.clear()

    db = dmxlite.connect(tmp_path / "a")
    assert answers(db, "T") == of_tree
    listed = db.execute("SELECT SERVICE_NAME FROM $SYSTEM.DMSCHEMA_MINING_MODELS").fetchall()
    assert listed == [("Mine",), ("Microsoft_Decision_Trees",)]
    [(text,)] = db.execute("SELECT NODE_DESCRIPTION FROM M.CONTENT WHERE NODE_TYPE = 1001")
    assert text == "KNeighborsClassifier(n_neighbors=9, weights='distance')"
    retrain = "INSERT OR REPLACE INTO S (Id, colour, x, y) @rows", {"rows": classes().reset_index()}
    for needs_it in lambda: answers(db), lambda: db.execute(*retrain):
        with pytest.raises(dmxlite.OperationalError, match="Mine, which is not registered"):
            needs_it()
    db.executescript(
        """DROP MINING MODEL T; RENAME MINING MODEL M TO N; EXPORT MINING MODEL N TO @file""",
        {"file": str(tmp_path / "n.dmb")},
    )
    other = dmxlite.connect(tmp_path / "b")
    other.execute("IMPORT FROM @file", {"file": str(tmp_path / "n.dmb")})

    dmxlite.register_algorithm("MINE", KNeighborsClassifier())
    assert answers(db, "N") == answers(dmxlite.connect(tmp_path / "b"), "N") == expected
    db.execute(*retrain)
    assert answers(db, "N") == expected


def test_what_cannot_be_saved_safely_is_refused_but_works_in_memory(tmp_path):
    doubled = make_pipeline(FunctionTransformer(lambda inputs: 2 * inputs), Ridge())
    for name, estimator, why in ("A", doubled, "lambda"), ("B", Constant(), "fractions.Fraction"):
        dmxlite.register_algorithm(name, estimator)
        assert len(answers(catalog(None, name))) == 20
        with pytest.raises(dmxlite.NotSupportedError, match=f"cannot be saved safely.*{why}"):
            catalog(tmp_path / name, name)
        query = "SELECT IS_POPULATED FROM $SYSTEM.DMSCHEMA_MINING_MODELS"
        assert dmxlite.connect(tmp_path / name).execute(query).fetchall() == [(False,), (False,)]


def test_a_saved_model_makes_only_what_the_registration_vouches_for(tmp_path):
    dmxlite.register_algorithm("Mine", Constant(), trusted=[Fraction])
    expected = answers(catalog(tmp_path))
    assert answers(dmxlite.connect(tmp_path)) == expected
    dmxlite.register_algorithm("Mine", Constant())
    with pytest.raises(dmxlite.OperationalError, match=r"holds fractions\.Fraction"):
        answers(dmxlite.connect(tmp_path))


class Holder(Constant):
    def fit(self, inputs, answers):
        self.half_, self.held_ = 0.5, Parallel
        return self


def test_scikit_learns_estimators_are_saved_but_not_its_utilities(tmp_path):
    parts = [("a", ExtraTreesRegressor(2)), ("b", GradientBoostingRegressor(n_estimators=2))]
    dmxlite.register_algorithm("Mine", make_pipeline(SimpleImputer(), VotingRegressor(parts)))
    assert answers(catalog(tmp_path / "a")) == answers(dmxlite.connect(tmp_path / "a"))
    dmxlite.register_algorithm("Mine", Holder())
    with pytest.raises(dmxlite.NotSupportedError, match=r"holds sklearn\.utils\.parallel"):
        catalog(tmp_path / "b")


@pytest.fixture
def package(tmp_path, monkeypatch):
    """As pip would install it."""
    folder = tmp_path / "site"
    (folder / "offering-1.dist-info").mkdir(parents=True)
    (folder / "offering-1.dist-info" / "METADATA").write_text("Name: offering\nVersion: 1\n")
    (folder / "offering-1.dist-info" / "entry_points.txt").write_text(
        "[dmxlite.algorithms]\nOffered = offering:Own\nPair = offering:pair\nBroken = offering:lost"
    )
    (folder / "offering.py").write_text(
        "from sklearn.linear_model import Ridge, RidgeClassifier\nclass Own(Ridge): pass\n"
        "def pair(): return dict(estimator=RidgeClassifier(), regressor=Ridge(), description='Two.')"
    )
    monkeypatch.syspath_prepend(folder)
    yield
    sys.modules.pop("offering", None)


def test_a_package_is_imported_only_when_its_algorithm_has_work(package, tmp_path):
    expected = answers(catalog(tmp_path / "c", "offered"))
    REGISTERED.clear()
    del sys.modules["offering"]
    db = dmxlite.connect(tmp_path / "c")
    db.execute("SELECT * FROM $SYSTEM.DMSCHEMA_MINING_MODELS").fetchall()
    db.execute("SELECT * FROM M.CONTENT").fetchall()
    with pytest.raises(dmxlite.Error, match="no algorithm") as raised:
        catalog(None, "Ofered")
    assert "Offered" in raised.value.hint
    dmxlite.register_algorithm("Offered", Ridge())
    with pytest.raises(dmxlite.OperationalError, match=r"holds offering\.Own"):
        answers(db)
    assert "offering" not in sys.modules
    REGISTERED.clear()
    assert answers(db) == expected


def test_help_lists_added_algorithms_and_imports_only_the_one_asked_for(package):
    dmxlite.register_algorithm("Mine", Ridge(), description="Shrinks.")
    listed = [each.name for each in dmxlite.help_topics() if each.kind == "algorithm"]
    assert listed[-4:] == ["Broken", "Mine", "Offered", "Pair"]
    [mine] = dmxlite.help_topics("mine")
    assert mine.doc.startswith("Shrinks.")
    assert "offering" not in sys.modules
    assert "ALPHA" in dmxlite.help_topics("offered")[0].doc


def test_a_broken_package_hides_no_other(package, caplog):
    query = "SELECT SERVICE_NAME, DESCRIPTION FROM $SYSTEM.DMSCHEMA_MINING_SERVICES"
    assert dmxlite.connect().execute(query).fetchall()[-2:] == [
        ("Offered", "Own."),
        ("Pair", "Two."),
    ]
    assert "Broken" in caplog.text
    with pytest.raises(dmxlite.OperationalError, match="cannot load the algorithm Broken from"):
        catalog(None, "Broken")
