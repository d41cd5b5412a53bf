"""One sample's predictions as a linear function of its single-agent curves, for plate design."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse

from isobole.models.dose_aware import tuning
from isobole.models.protocol import Unexplained
from isobole.numerics.arrays import Floats
from isobole.wells.space import NO_DRUG, Conditions


@dataclass(frozen=True, eq=False)
class CurveLinearisation:
    """Early slopes are mostly prior, and following them would skip the high doses. They are
    shrunk towards their mean, so a first round simply spreads its wells.
    """

    prior: Floats
    alone: Floats
    noise_variance: float
    interaction_variances: Callable[[Conditions], tuple[Floats, Floats]]
    measured: Conditions
    wells_a_treatment: float

    def _shrunk(self, values: Floats) -> Floats:
        trust = self.wells_a_treatment**2 / (self.wells_a_treatment**2 + tuning.WELLS_TO_TRUST**2)
        return trust * values + (1 - trust) * values.mean()

    @cached_property
    def _slopes(self) -> Floats:
        # The root mean square, since an uncertain partner still passes information on.
        slopes = self._shrunk(np.sqrt(np.mean(self.alone**2, axis=-1, dtype=np.float64)))
        slopes[NO_DRUG] = 1
        return slopes

    @property
    def covariance(self) -> Floats:
        measured = self.measured
        if not len(measured):
            return self.prior.copy()
        noise = self.unexplained(measured).together(measured)
        slopes = self.gradient(measured) / np.sqrt(noise)[:, None]
        information = slopes.T @ slopes
        return np.linalg.solve(np.eye(len(self.prior)) + (information @ self.prior).T, self.prior)

    def gradient(self, conditions: Conditions) -> scipy.sparse.csr_array:
        treatments = np.column_stack([conditions.first, conditions.second])
        starts, shape = np.arange(0, treatments.size + 1, 2), (len(conditions), len(self.prior))
        slopes = self._slopes[treatments[:, ::-1]]
        return scipy.sparse.csr_array((slopes.ravel(), treatments.ravel(), starts), shape)

    def unexplained(self, conditions: Conditions) -> Unexplained:
        pair, matrix = np.hstack([self.interaction_variances(c) for c in conditions.chunks()])
        noise = np.full(len(conditions), tuning.MISFIT * self.noise_variance)
        return Unexplained(self._shrunk(pair), self._shrunk(matrix), noise)
