"""Trees' contributions, against the Shapley sum over all subsets and against the shap package."""

from itertools import combinations
from math import comb

import numpy as np
import pytest

from dmxlite.algorithms.trees.walk import estimate, leaves_of
from dmxlite.cases.blocks import values_of
from dmxlite.catalog.training import UNFILTERED
from tests.validation.shoppers import TREES, add, explained, shop, shoppers

FRAME = shoppers(3000)
INPUTS = "Area, Income, Age, Noise, Basket (Good, Amount)"


@pytest.fixture(scope="module")
def db():
    return shop(FRAME)


def opened(db, name, count):
    """The trained model, some test cases as a block, and the same as rows."""
    snapshot = db._catalog.snapshot
    model, store = snapshot.models[name.lower()], snapshot.structures["s"].store
    block = UNFILTERED.sample(model, store, range(count)).encoded(model.trained.attributes).block()
    return model.trained, block, FRAME.iloc[store.columns["Id"][:count].to_numpy()]


def shapley(worth, players):
    worths = {
        frozenset(known): worth(known)
        for size in range(len(players) + 1)
        for known in combinations(players, size)
    }
    return {
        player: sum(
            (worths[known | {player}] - value) / len(players) / comb(len(players) - 1, len(known))
            for known, value in worths.items()
            if player not in known
        )
        for player in players
    }


def child_for(tree, node, value, is_range):
    claims = [
        child
        for child in tree.children(node)
        if (value >= tree.bounds[child] if is_range else value == tree.bounds[child])
    ]
    return claims[-1] if claims else tree.defaults[node]


def expected(tree, attributes, case, known, leaf_worth, node=0):
    """Known inputs follow the case; the others follow the training cases."""
    if (split := tree.inputs[node]) < 0:
        return leaf_worth(node, known)
    if split in known:
        shares = {child_for(tree, node, case[split], attributes.is_continuous[split]): 1}
    else:
        shares = {at: tree.counts[at].sum() / tree.counts[node].sum() for at in tree.children(node)}
    return sum(
        share * expected(tree, attributes, case, known, leaf_worth, child)
        for child, share in shares.items()
    )


def check(tree, attributes, case, leaf_worth, baseline, ours):
    def worth(known):
        return expected(tree, attributes, case, known, leaf_worth)

    players = [at for at in range(len(attributes)) if attributes[at].name in ours]
    assert baseline == pytest.approx(worth(()))
    for player, value in shapley(worth, players).items():
        assert ours[attributes[player].name] == pytest.approx(value, abs=1e-11)
    assert baseline + ours.sum() == pytest.approx(worth(range(len(attributes))))


@pytest.mark.parametrize("method", [1, 2])
def test_binary_and_multiway_splits(db, method):
    name, settings = f"Split{method}", f"SPLIT_METHOD = {method}, COMPLEXITY_PENALTY = 0.01"
    add(db, name, f"{INPUTS}, Tier PREDICT) USING {TREES} ({settings})")
    model, block, rows = opened(db, name, 20)
    [tree], attributes = model.trees, model.attributes
    assert len(tree) > 30 and (np.diff(tree.child_offsets).max() > 3) == (method == 2)
    baselines, ours = explained(db, name, "Tier", rows, "gold")
    gold = tree.probabilities[:, attributes[tree.target].labels.index("gold")]
    for at, case in enumerate(values_of(block, np.arange(len(attributes))).T):
        check(tree, attributes, case, lambda leaf, _: gold[leaf], baselines[at], ours.iloc[at])


@pytest.mark.parametrize("stretch", [1, 1000])
def test_leaves_with_formulas(db, stretch):
    """An unknown regressor stands at the leaf's mean. Stretched cases pass the leaves' limits."""
    add(db, name := f"Spend{stretch}", f"{INPUTS}, Spend PREDICT) USING {TREES}")
    model, block, rows = opened(db, name, 15)
    [tree], attributes = model.trees, model.attributes
    rows = rows.assign(Income=rows.Income * stretch, Age=rows.Age * stretch)
    block.numbers[:2] *= stretch
    baselines, ours = explained(db, name, "Spend", rows)
    leaves = leaves_of(tree, block)
    estimates, shrunk = estimate(tree, tree.formulas, block, leaves)[0], 0
    assert len(tree) > 5 and len(tree.formulas.regressors) > 5
    for at, case in enumerate(values_of(block, np.arange(len(attributes))).T):
        terms = {}
        for leaf in np.flatnonzero(tree.inputs < 0):
            formula = tree.formulas[leaf]
            span = slice(*tree.formulas.offsets[leaf : leaf + 2])
            held = case[formula.regressors].clip(
                tree.formulas.lows[span], tree.formulas.highs[span]
            )
            offsets = np.nan_to_num(held - formula.means)
            own = formula.coefficients * offsets
            if leaf == leaves[at] and not np.isclose(formula.mean + own.sum(), estimates[at]):
                own, shrunk = own * (estimates[at] - formula.mean) / own.sum(), shrunk + 1
            terms[leaf] = dict(zip(formula.regressors, own, strict=True))

        def worth(leaf, known, terms=terms):
            return tree.formulas.mean[leaf] + sum(terms[leaf].get(each, 0) for each in known)

        check(tree, attributes, case, worth, baselines[at], ours.iloc[at])
    assert bool(shrunk) == (stretch > 1)


def for_shap(ensemble, binned, score):
    """shap's trees compare with a threshold, so each split is on the bin of its own input.

    One case is explained at a time, with thresholds that send it where the tables do.
    """
    trees = []
    for tree, root in enumerate(ensemble.roots):
        if not 0 <= (column := score - ensemble.first_scores[tree]) < ensemble.values.shape[1]:
            continue
        own = slice(root, [*ensemble.roots, None][tree + 1])
        splits = ensemble.splits[own]
        turns = ensemble.turns[np.where(splits < 0, 0, ensemble.first_turns[own] + binned[splits])]
        left, right = np.where(splits < 0, -1, ensemble.children[own].T - root)
        trees.append(
            {"children_left": left, "children_right": right, "children_default": left}
            | {"features": splits, "thresholds": np.where(turns, -1.0, 1.0)}
            | {"values": ensemble.values[own, [column]], "node_sample_weight": ensemble.covers[own]}
        )
    return {"trees": trees, "base_offset": ensemble.baseline[score]}


@pytest.mark.parametrize("algorithm", ["Gradient_Boosted_Trees", "Random_Forest"])
@pytest.mark.parametrize(("target", "state"), [("Buys", "yes"), ("Tier", "gold"), ("Spend", None)])
def test_ensembles_agree_with_shap(db, algorithm, target, state):
    shap = pytest.importorskip("shap")
    add(
        db,
        name := algorithm + target,
        f"{INPUTS}, {target} PREDICT) USING {algorithm} (TREE_COUNT = 6)",
    )
    model, block, rows = opened(db, name, 5)
    [ensemble], count = model.learners, model.learners[0].case_count
    _, ours = explained(db, name, target, rows, state)
    weights = np.array([0, 1.0, 0] if target == "Tier" else [1.0])  # basic, gold, silver
    if algorithm == "Random_Forest" and state:
        weights *= count / (count + (4 if target == "Tier" else 3))
    elif target == "Tier":
        weights[[0, 2]] = -0.5
    names = [model.attributes[at].name for at in ensemble.bins.inputs]
    for at, binned in enumerate(ensemble.bins.apply(block).T):
        theirs = [
            shap.TreeExplainer(for_shap(ensemble, binned, score)).shap_values(
                np.zeros((1, len(names)))
            )[0]
            for score in range(len(weights))
        ]
        assert list(ours.iloc[at].reindex(names).fillna(0)) == pytest.approx(
            weights @ theirs, abs=1e-10
        )


def mean_leaf(ensemble, bins, node):
    """`bins` has the known inputs alone."""
    if (split := ensemble.splits[node]) < 0:
        return ensemble.values[node, 0]
    children = ensemble.children[node]
    if split in bins:
        turn = ensemble.turns[ensemble.first_turns[node] + bins[split]]
        return mean_leaf(ensemble, bins, children[turn])
    means = [mean_leaf(ensemble, bins, child) for child in children]
    return np.average(means, weights=ensemble.covers[children])


def test_an_input_that_an_ensemble_is_not_given_takes_no_part(db):
    using = "Random_Forest (TREE_COUNT = 3, MAXIMUM_DEPTH = 5)"
    add(db, "Lacking", f"Area, Income, Age, Noise, Spend PREDICT) USING {using}")
    model, block, rows = opened(db, "Lacking", 3)
    [ensemble] = model.learners
    names = [model.attributes[at].name for at in ensemble.bins.inputs]
    _, ours = explained(db, "Lacking", "Spend", rows.drop(columns="Income"))
    players = [at for at, name in enumerate(names) if name != "Income"]
    assert len(players) == 3 < len(names)
    for at, binned in enumerate(ensemble.bins.apply(block).T):

        def worth(known, binned=binned):
            bins = {each: binned[each] for each in known}
            return sum(mean_leaf(ensemble, bins, root) for root in ensemble.roots)

        expected = {names[each]: value for each, value in shapley(worth, players).items()}
        found = ours.iloc[at].reindex(names).fillna(0).to_dict()
        assert found == pytest.approx(expected | {"Income": 0}, abs=1e-9)
