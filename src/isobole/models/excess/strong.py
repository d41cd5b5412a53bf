"""Rare, strong synergies: each pair and each matrix has one, or has none."""

import numpy as np
import scipy
from numpy.random import Generator

from isobole.models.excess import tuning
from isobole.numerics.arrays import Floats, Integers


class Strong:
    """Each group's multiple of the screen's strong synergy: mostly 0, and otherwise about 1."""

    def __init__(self, place: Integers, drugs: Integers) -> None:
        """For each cell, its group and its two drugs."""
        self.place, self.first = place, np.unique(place, return_index=True)[1]
        self.drugs, self.values = drugs[:, self.first], np.zeros(len(self.first), np.float32)
        self.rate = tuning.STRONG_SHARE

    def of_cells(self) -> Floats:
        return self.values.take(self.place)

    def rates(self, odds: Floats) -> Floats:
        return self.rate * odds[self.drugs[0]] * odds[self.drugs[1]]

    def log_odds(self, odds: Floats) -> Floats:
        return np.log(np.expm1(self.rates(odds).clip(1e-30, 30)))

    def draw(
        self, size: Floats, residual: Floats, precision: Floats, odds: Floats, rng: Generator
    ) -> None:
        """Metropolis steps under the noise's heavy tails, which would hide a synergy as wild."""
        count, log_odds = len(self.values), self.log_odds(odds)
        misfit = np.log1p(residual**2 * precision / tuning.NOISE_TAILS)
        for _ in range(2):
            is_strong = rng.random(count) < 0.5
            tried = is_strong * rng.lognormal(0, tuning.STRONG_SPREAD, count).astype(np.float32)
            moved = residual - size * (tried - self.values)[self.place]
            new = np.log1p(moved**2 * precision / tuning.NOISE_TAILS)
            cost = (tuning.NOISE_TAILS + 1) / 2 * np.bincount(self.place, new - misfit, count)
            cost -= log_odds * (is_strong - (self.values > 0).astype(int))
            accepted = rng.standard_exponential(count) > cost
            self.values[:], changed = np.where(accepted, tried, self.values), accepted[self.place]
            residual[:], misfit = np.where(changed, moved, residual), np.where(changed, new, misfit)


def swap(pair: Strong, matrix: Strong, amplitude: Floats, odds: Floats, rng: Generator) -> None:
    """Seen on one sample only, a strong synergy fits as the pair's and as the matrix's alike."""
    parent, factor = pair.place[matrix.first], amplitude[matrix.first]
    of_pair, of_matrix = pair.values[parent], matrix.values
    is_lone = (np.bincount(parent)[parent] == 1) & (factor > 0)
    own = np.flatnonzero(is_lone & ((of_pair > 0) != (of_matrix > 0)))
    parent, factor, is_pairs = parent[own], factor[own], of_pair[own] > 0
    as_pair = np.where(is_pairs, of_pair[own], of_matrix[own] / factor)
    favour = (np.log(as_pair * factor) ** 2 - np.log(as_pair) ** 2) / (2 * tuning.STRONG_SPREAD**2)
    favour += pair.log_odds(odds)[parent] - matrix.log_odds(odds)[own]
    is_pairs = rng.logistic(size=len(own)) < favour
    pair.values[parent], matrix.values[own] = as_pair * is_pairs, as_pair * factor * ~is_pairs


def draw_odds(levels: list[Strong], odds: Floats, rng: Generator) -> Floats:
    """Each level's rate, and each drug's factor on it, as if strong synergies were Poisson."""
    found, expected = np.zeros((2, len(odds)))
    for level in levels:
        is_strong = level.values > 0
        exposure = level.rates(odds).sum() / level.rate
        level.rate = rng.standard_gamma(2 + is_strong.sum()) / (2 / tuning.STRONG_SHARE + exposure)
        for own, partner in (level.drugs, level.drugs[::-1]):
            found += np.bincount(own, is_strong, len(odds))
            expected += np.bincount(own, level.rate * odds[partner], len(odds))
    shape = _draw_shape(found, expected, rng)
    return rng.standard_gamma(shape + found) / (shape + expected)


def _draw_shape(found: Floats, expected: Floats, rng: Generator) -> float:
    """How alike the drugs' odds are. With the odds integrated out, counts are negative binomial."""
    shapes, log_gamma = np.array(tuning.ODDS_SHAPES)[:, None], scipy.special.gammaln
    fits = log_gamma(shapes + found) - log_gamma(shapes) + shapes * np.log(shapes)
    fits -= (shapes + found) * np.log(shapes + expected)
    return tuning.ODDS_SHAPES[np.argmax(fits.sum(axis=1) + rng.gumbel(size=len(shapes)))]
