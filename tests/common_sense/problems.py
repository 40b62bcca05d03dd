"""Things to predict, each as training and held-out cases: synthetic ones, and the real tables.

Every frame has the key `Id` and the target `y`. Text is discrete, and numbers and dates are
continuous.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

CLASSES, NUMBER = "classes", "number"
REAL_TABLES = {
    **dict.fromkeys(
        ["bank_calls", "bird_strikes", "car_crashes", "caravan", "compute_jobs", "storms"], CLASSES
    ),
    **dict.fromkeys(["bike_rentals", "borrower_incomes", "hotel_rates", "package_checks"], NUMBER),
}


@dataclass(frozen=True, eq=False)
class Problem:
    train: pd.DataFrame
    test: pd.DataFrame

    @property
    def has_classes(self):
        return not pd.api.types.is_numeric_dtype(self.train["y"])

    @property
    def numbers(self):
        """The inputs that are numbers."""
        return [*self.train.drop(columns=["Id", "y"]).select_dtypes("number")]

    def with_both(self, change):
        return Problem(change(self.train), change(self.test))


def synthetic(shape, kind, seed=0):
    count = 100 if shape == "few cases" else 1200
    random = np.random.default_rng(seed)
    size = count + 1200
    frame = pd.DataFrame(
        {
            "Id": np.arange(size),
            "Up": random.normal(50, 10, size),
            "Down": random.uniform(0, 1, size),
            "Group": random.choice(["high", "middle", "low"], size),
        }
    )
    effects = frame["Group"].map({"high": 1.0, "middle": 0.0, "low": -1.0})
    signal = (frame["Up"] - 50) / 8 - 3 * (frame["Down"] - 0.5) + effects
    match shape:
        case "pure noise":
            signal *= 0
            frame = frame.assign(**{f"Noise{n}": random.normal(size=size) for n in range(12)})
        case "near copies":
            signal /= 3
            copies = {f"Up{n}": frame["Up"] + random.normal(size=size) for n in range(20)}
            frame = frame.assign(**copies)
        case "many states":
            frame["Town"] = [f"town {n}" for n in random.integers(0, 90, size)]
        case "skewed":
            frame["Up"] = np.exp(frame["Up"] / 8)
        case "later cases":
            # The held-out cases come after a burst that did not go on.
            frame["Day"] = frame["Id"].astype(float)
            signal += np.where(frame["Id"].between(count - 40, count - 1), frame["Id"] % 40 / 20, 0)
    if kind == CLASSES:
        threshold = 4 if shape == "skewed" else 0
        frame["y"] = np.where(signal + random.logistic(size=size) > threshold, "yes", "no")
    elif shape == "skewed":
        frame["y"] = np.exp(5 + signal / 3 + random.normal(size=size) / 2)
    else:
        frame["y"] = 100 + 10 * (signal + random.normal(size=size))
    return Problem(frame[:count], frame[count:])


SHAPES = ["plain", "few cases", "pure noise", "near copies", "many states", "skewed", "later cases"]


def real_table(folder, name):
    """With all its columns but free text and the group, as someone in a hurry would model it."""
    about = pd.read_csv(folder / "tables" / "index.csv", index_col="name").fillna("").loc[name]
    dates = about["date_columns"].split("|") if about["date_columns"] else []
    frame = pd.read_csv(folder / "tables" / f"{name}.csv.gz", parse_dates=dates)
    unused = ["split", about["group_column"], *about["text_columns"].split("|")]
    is_training = frame["split"] == "train"
    frame = frame.drop(columns=unused, errors="ignore")
    frame = frame.rename(columns={"id": "Id", about["target"]: "y"})
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(bool), str))
    return Problem(frame[is_training], frame[~is_training])


def _some(frame, share, seed):
    return np.random.default_rng(seed).permutation(len(frame)) < share * len(frame)


def blank_targets(problem):
    train = problem.train
    return replace(problem, train=train.assign(y=train["y"].mask(_some(train, 0.15, 1))))


def sentinel_inputs(problem):
    """One case in 400 has 999999 or -999999 in each number."""
    train = problem.train
    changed = {
        name: train[name].mask(_some(train, 1 / 400, seed), (-1) ** seed * 999999)
        for seed, name in enumerate(problem.numbers)
    }
    return replace(problem, train=train.assign(**changed))


def sentinel_targets(problem):
    train = problem.train
    if problem.has_classes:
        return problem
    return replace(
        problem, train=train.assign(y=train["y"].mask(_some(train, 1 / 400, 2), 999999999))
    )


def constant_column(problem):
    return problem.with_both(lambda frame: frame.assign(Same=7.0, SameText="x"))


def noise_column(problem):
    random = np.random.default_rng(3)
    return problem.with_both(lambda frame: frame.assign(Random=random.normal(size=len(frame))))


def other_units(problem):
    factors = dict(zip(problem.numbers, [1e6, 1e-6] * len(problem.numbers), strict=False))
    if not problem.has_classes:
        factors["y"] = 1e-3
    return problem.with_both(
        lambda frame: frame.assign(
            **{name: (frame[name] + 32) * by for name, by in factors.items()}
        )
    )


# In an order in which they can be applied one after another.
MESSES = [
    blank_targets,
    sentinel_inputs,
    sentinel_targets,
    constant_column,
    noise_column,
    other_units,
]
