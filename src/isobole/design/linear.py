"""How much a well or a plate lowers the variance of one sample's predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from isobole.design.protocol import Situation
from isobole.models.protocol import Linearisable, Linearisation, Posterior, Unexplained
from isobole.numerics.arrays import Floats, Integers
from isobole.wells.space import Conditions


@dataclass(frozen=True)
class _Ensemble:
    """Any posterior as a linear model: its parameters are weights on the centred draws."""

    posterior: Posterior
    draws: int

    @property
    def covariance(self) -> Floats:
        return np.eye(self.draws)

    def gradient(self, conditions: Conditions) -> Floats:
        mean = self.posterior.draws(conditions).mean
        return (mean - mean.mean(axis=1, keepdims=True)) / np.sqrt(self.draws)

    def unexplained(self, conditions: Conditions) -> Unexplained:
        noise = self.posterior.draws(conditions).noise_variance.mean(axis=1)
        return Unexplained(np.zeros_like(noise), np.zeros_like(noise), noise)


def linearisation_of(situation: Situation, sample: int) -> Linearisation:
    posterior = situation.posterior
    if isinstance(posterior, Linearisable):
        return posterior.linearised(situation.measured, sample)
    return _Ensemble(posterior, posterior.draws(situation.scope(sample, 1)).mean.shape[1])


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _quadratic_forms(slopes: Any, matrix: Floats) -> Floats:
    blocks = (slopes[start : start + 1024] for start in range(0, slopes.shape[0], 1024))
    return np.concatenate([(block * (block @ matrix)).sum(axis=1) for block in blocks])


class Belief:
    """The parameters' covariance, judged by the weighted variance of some conditions."""

    def __init__(self, model: Linearisation, judged: Conditions, weights: Floats) -> None:
        self.covariance = np.ascontiguousarray(model.covariance, np.float64)
        slopes = model.gradient(judged) * np.sqrt(weights)[:, None]
        self.importance = slopes.T @ slopes

    def variances(self, slopes: Any) -> Floats:
        return _quadratic_forms(slopes, self.covariance)

    def _update(self, slopes: Any, noise: Floats) -> tuple[Floats, Floats]:
        """Measuring these wells takes `columns @ middle @ columns.T` from the covariance."""
        touched: Integers = np.flatnonzero(abs(slopes).sum(axis=0))
        weighted = _dense(slopes[:, touched]) / np.sqrt(noise)[:, None]
        information, columns = weighted.T @ weighted, self.covariance[touched].T
        system = np.eye(len(touched)) + information @ columns[touched]
        return columns, np.linalg.solve(system, information)

    def plate_gain(self, slopes: Any, noise: Floats) -> float:
        columns, middle = self._update(slopes, noise)
        return float(np.sum(middle * (columns.T @ (self.importance @ columns))))

    def take_plate(self, slopes: Any, noise: Floats) -> None:
        columns, middle = self._update(slopes, noise)
        self.covariance -= columns @ middle @ columns.T


class WellGains:
    """The gains of many single wells, kept current by a rank-one update for each one taken."""

    def __init__(self, belief: Belief, slopes: Any) -> None:
        self.belief, self.slopes, covariance = belief, slopes, belief.covariance
        self.variances = belief.variances(slopes)
        self._effects = _quadratic_forms(slopes, covariance @ (belief.importance @ covariance))

    def gains(self, noise: Floats) -> Floats:
        return self._effects / (self.variances + noise)

    def take(self, well: int, noise: float) -> None:
        belief, root = self.belief, np.sqrt(self.variances[well] + noise)
        moved = (self.slopes[well : well + 1] @ belief.covariance)[0] / root
        judged = belief.importance @ moved
        along, across = self.slopes @ moved, self.slopes @ (belief.covariance @ judged)
        self.variances -= along**2
        self._effects += along * (along * (moved @ judged) - 2 * across)
        scipy.linalg.blas.dger(-1.0, moved, moved, a=belief.covariance.T, overwrite_a=True)
