"""Reading a WORDS column: a text's terms, and the scores that a linear model gives them.

A *term* is a word, or two words in a row. Each term of a text counts once, by its rarity, and the
text's rarities are scaled to a length of 1 (TF-IDF).
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, pairwise, repeat
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dmxlite.algorithms.automatic.derivations import Derivation
from dmxlite.algorithms.automatic.goal import Goal
from dmxlite.algorithms.network.linear import dot, minimise
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, Texts
from dmxlite.cases.validation import require, require_shape
from dmxlite.common.arrays import Floats, Indices, offsets_of, owners_of
from dmxlite.errors import counted
from dmxlite.limits import MOST_TERMS, MOST_WORDS_READ
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

# These scripts put no spaces between words, so each character stands for one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Vowel signs and accents, which `\w` leaves out: general, Hebrew and Arabic, and Indic.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0970-\u0dff"
_WORD = re.compile(f"[{_UNSPACED}]|(?:[^\\W_{_UNSPACED}]|[{_MARKS}])+")
_ASCII_WORD = re.compile("[a-z0-9]+")
_MOST_WEIGHTS = 2**19
# Terms are chosen from the first texts, up to so many characters.
_MOST_SURVEYED = 2**24
_PRECISIONS = 8.0 * 4.0 ** -np.arange(6)
_TOLERANCE_PER_CASE = 1e-4
_TERMS_SHOWN = 5


def terms_of(text: str | None) -> set[str]:
    """Return a text's distinct terms. Letter case and punctuation play no part."""
    if not text:
        return set()
    if text.isascii():
        words = _ASCII_WORD.findall(text.lower())
    else:
        words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    del words[MOST_WORDS_READ:]
    return {*words, *map(" ".join, pairwise(words))}


@dataclass(frozen=True, eq=False, kw_only=True)
class WordScores(Derivation):
    """A text's scores by a linear model of its terms, and last the log of 1 plus their number."""

    terms: tuple[str, ...]
    rarities: Floats
    weights: Floats  # [term, score]

    @property
    def width(self) -> int:
        return int(self.weights.shape[1]) + 1

    def values(self, block: Block) -> Floats:
        matrix, lengths = self.read(block.texts_of(self.source))
        return np.vstack([(matrix @ self.weights).T, lengths])

    def read(self, texts: Texts) -> tuple[Any, Floats]:
        """Return the sparse matrix [text, term] of scaled rarities, and each text's log length."""
        distinct: dict[str | None, int] = {}
        rows = np.array([distinct.setdefault(text, len(distinct)) for text in texts], np.int64)
        places, lengths = _places(distinct, self._positions)
        owners, is_known = owners_of(offsets_of(lengths)), places >= 0
        owners, places = owners[is_known], places[is_known]
        # A set's order varies from run to run, and would change the rounding of each sum.
        places = np.sort(owners * len(self.terms) + places) - owners * len(self.terms)
        rarities = self.rarities[places]
        rarities /= np.sqrt(np.bincount(owners, rarities**2))[owners]
        offsets = offsets_of(np.bincount(owners, minlength=len(distinct)))
        matrix = csr_array((rarities, places, offsets), shape=(len(distinct), len(self.terms)))
        return matrix[rows], np.log1p(lengths)[rows]

    def describe(self) -> str:
        # A rare term needs a large weight to count at all, so the commoner ones say more.
        sizes = np.abs(self.weights).max(axis=1) / self.rarities
        strongest = np.argsort(-sizes, kind="stable")[:_TERMS_SHOWN].tolist()
        shown = ", ".join(f"'{self.terms[term]}'" for term in strongest)
        return f"{counted(len(self.terms), 'term')} (chiefly {shown})"

    def validate(self, attributes: Attributes) -> None:
        require(self.source in attributes.worded and not self.state_count)
        require_shape((len(self.terms),), self.rarities)
        require_shape((len(self.terms), self.width - 1), self.weights)
        require(self.terms and self.width > 1 and self.rarities.min() > 0)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.terms, count()))


def _places(texts: Iterable[str | None], positions: Mapping[str, int]) -> tuple[Indices, Indices]:
    """Return the positions of all the texts' terms, with -1 for unknown; and each text's count."""
    lengths: list[int] = []

    def places_in(text: str | None) -> Iterable[int]:
        lengths.append(len(terms := terms_of(text)))
        return map(positions.get, terms, repeat(-1))

    places = np.fromiter(chain.from_iterable(map(places_in, texts)), np.int64)
    return places, np.array(lengths, dtype=np.int64)


def fit_words(
    source: int, texts: Texts, goal: Goal, parts: Indices, monitor: Monitor
) -> tuple[WordScores, Floats] | None:
    """Learn a WORDS column, or return None if no term is in two texts.

    Also return its derived values for these cases. Each case's come from a model that was fitted
    to the other `parts`, so that learners trust them no more than they deserve on new cases.
    """
    if not (unfitted := _with_terms(source, texts, goal.output.width)):
        return None
    matrix, lengths = unfitted.read(texts)
    held = [np.flatnonzero(parts == part) for part in range(parts.max() + 1)]
    rests = [np.flatnonzero(parts != part) for part in range(len(held))]
    losses = [_TermLoss(matrix[rest], goal, rest, 0.0) for rest in rests]
    fitted, scores = [unfitted.weights] * len(held), np.zeros((len(goal), goal.output.width))
    least = goal.loss(scores + goal.output.baseline)[0]
    for precision in _PRECISIONS.tolist():

        def fit(part: int, precision: float = precision, starts: list[Floats] = fitted) -> Floats:
            loss, tolerance = replace(losses[part], precision=precision), _TOLERANCE_PER_CASE
            return minimise(loss, starts[part], tolerance * len(goal), lambda _: monitor.check())[0]

        tried, own = list(ordered_map(fit, range(len(held)))), np.empty_like(scores)
        for cases, weights in zip(held, tried, strict=True):
            own[cases] = matrix[cases] @ weights
        if (loss := goal.loss(own + goal.output.baseline)[0]) > least:
            break
        least, fitted, scores = loss, tried, own
    return replace(unfitted, weights=np.mean(fitted, axis=0)), np.vstack([scores.T, lengths])


def _with_terms(source: int, texts: Texts, width: int) -> WordScores | None:
    """Choose the commonest terms that are in two texts or more. Their weights are still 0."""
    sizes = np.cumsum([len(text or "") for text in texts])
    surveyed = texts[: sizes.searchsorted(_MOST_SURVEYED) + 2]
    counts = Counter(chain.from_iterable(map(terms_of, surveyed)))
    ranked = sorted((-found, term) for term, found in counts.items() if found > 1)
    if not (ranked := ranked[: min(MOST_TERMS, _MOST_WEIGHTS // width)]):
        return None
    found = -np.array([negated for negated, _ in ranked], dtype=np.float64)
    return WordScores(
        source=source,
        terms=tuple(term for _, term in ranked),
        rarities=1 + np.log((1 + len(surveyed)) / (1 + found)),
        weights=np.zeros((len(ranked), width)),
    )


@dataclass(frozen=True, eq=False)
class _TermLoss:
    """The loss of the terms' weights on some cases, plus that of a normal prior."""

    matrix: Any
    goal: Goal
    cases: Indices
    precision: float

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        loss, errors = self.goal.loss(self._scores(weights), self.cases)
        prior = self.precision * weights
        return loss + dot(prior, weights) / 2, self.matrix.T @ errors + prior

    def inverse_curvature(self, weights: Floats) -> Callable[[Floats], Floats]:
        curvatures = self.goal.output.curvatures(self._scores(weights))
        diagonal = self.matrix.power(2).T @ (curvatures * self.goal.weights[self.cases, None])
        return lambda gradient: gradient / (diagonal + self.precision)

    def _scores(self, weights: Floats) -> Floats:
        return np.asarray(self.matrix @ weights + self.goal.output.baseline)
