"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al. 2021).

Draws have shape (chains, draws, quantities), and each result has one value a quantity.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from isobole.numerics.arrays import Floats


def convergence(draws: Floats) -> tuple[Floats, Floats]:
    """Each quantity's R-hat and effective sample size. A constant one has 1 and every draw."""
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, -half:]])
    bulk = _normal_scores(split)
    tails = _normal_scores(np.abs(split - np.median(split, axis=(0, 1))))
    constant = np.ptp(split, axis=(0, 1)) == 0
    with np.errstate(invalid="ignore", divide="ignore"):
        rhat, ess = np.fmax(_rhat(bulk), _rhat(tails)), _effective_size(bulk)
    return np.where(constant, 1.0, rhat), np.where(constant, len(split) * half, ess)


def _normal_scores(draws: Floats) -> Floats:
    pooled = np.ascontiguousarray(draws.reshape(-1, draws.shape[2]).T)
    count = pooled.shape[1]
    order = np.argsort(pooled, axis=1)
    rises = np.diff(np.take_along_axis(pooled, order, axis=1), axis=1) != 0
    # Tied draws share the mean of their first and last ranks.
    position = np.arange(count)
    first = np.where(np.insert(rises, 0, True, axis=1), position, 0)
    last = np.where(np.insert(rises, count - 1, True, axis=1), position, count)
    first = np.maximum.accumulate(first, axis=1)
    last = np.minimum.accumulate(last[:, ::-1], axis=1)[:, ::-1]
    scores = np.empty(pooled.shape)
    np.put_along_axis(scores, order, _scores_of_half_ranks(count)[first + last], axis=1)
    return scores.T.reshape(draws.shape)


@lru_cache(maxsize=32)
def _scores_of_half_ranks(count: int) -> Floats:
    return ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))


def _within_and_total_variance(draws: Floats) -> tuple[Floats, Floats]:
    length = draws.shape[1]
    within = draws.var(axis=1, ddof=1).mean(axis=0)
    return within, within * (length - 1) / length + draws.mean(axis=1).var(axis=0, ddof=1)


def _rhat(draws: Floats) -> Floats:
    within, total = _within_and_total_variance(draws)
    return np.asarray(np.sqrt(total / within))


def _effective_size(draws: Floats) -> Floats:
    chains, length, _ = draws.shape
    within, total = _within_and_total_variance(draws)
    spectrum = np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), 2 * length, axis=1)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=0)
    autocovariance = np.fft.irfft(power, axis=0)[: length - length % 2] / length
    correlation = 1 - (within - autocovariance) / total
    correlation[0] = 1
    # Geyer's initial monotone sequence.
    pairs = np.minimum.accumulate(correlation[0::2] + correlation[1::2], axis=0).clip(min=0)
    count = chains * length
    return np.asarray(count / np.maximum(2 * pairs.sum(axis=0) - 1, 1 / np.log10(count)))
