"""One plate as a Gaussian process over what its wells hold, blind to where they are.

Wells vary together when they share a drug, a treatment or a condition, or when they do so on other
plates of the same layout. What position explains beyond that is estimated by generalised least
squares, so an effect that the layout confounds with the drugs gets a large standard error.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy

from isobole.numerics.arrays import Flags, Floats, Integers

_ROUNDS = 3
_LEAST_NOISE = 0.01**2
_OUTLYING = 2.0
_DOSE_WIDTH = np.log(10)
_VAGUE, _SPATIAL = 1.0, 0.1**2


class PlateWells(NamedTuple):
    """`drugs` to `steps` have a column a slot, with -1 for none. Samples share no number."""

    values: Floats
    rows: Integers
    columns: Integers
    drugs: Integers
    treatments: Integers
    log_doses: Floats
    steps: Integers
    """How many of its drug's doses on the plate lie above each treatment's."""
    mixtures: Integers
    conditions: Integers
    predictors: Floats
    """Columns that the values may follow with any slope."""
    foreseen: Flags
    """Whether a model, or another plate, knows all of the well's treatments."""
    references: Floats
    """The same wells on other plates of the layout: a column a plate, perhaps none."""

    def part(self, wells: Integers | slice) -> "PlateWells":
        parts: list[Any] = [field[wells] for field in self]
        return PlateWells(*parts)


class PlateFit(NamedTuple):
    """For spatial patterns X and covariance K: X'K⁻¹X, X'K⁻¹y, and each well's residual."""

    information: Floats
    score: Floats
    residuals: Floats


def fit_plate(wells: PlateWells, patterns: Floats, confounded: Flags) -> PlateFit:
    """Estimate the variance of each source and discount outlying wells, in turns."""
    size = len(wells.values)
    kernels = _Kernels(wells)
    template = [wells.references.mean(axis=1)] if wells.references.size else []
    # Any drug does more at the top of its series, and many layouts put all the tops in one line.
    steps, _ = indicators(wells.steps)
    free = np.column_stack([np.ones(size), wells.predictors, *template, steps])
    # Patterns that follow no drug have a variance of their own, or a fault would inflate the rest.
    factors = np.hstack([np.sqrt(_VAGUE) * free, np.sqrt(_SPATIAL) * patterns[:, ~confounded]])
    known = factors @ factors.T
    left = wells.values - free @ np.linalg.lstsq(free, wells.values)[0]
    spread = max(float(left.var()), _LEAST_NOISE)
    variances = spread / 4 / np.maximum(kernels.traces() / size, 1e-12)
    shape = _noise_shape(wells)
    noise, inflation = spread / 4, np.ones(size)
    for _ in range(_ROUNDS):
        scale = shape * inflation
        inverse = _inverse_upper(kernels.added_to(known.copy(), variances, noise * scale))
        diagonal, weights = (
            inverse.diagonal(),
            scipy.linalg.blas.dsymv(1, inverse.T, wells.values, lower=1),
        )
        explained = kernels.quadratic_forms(weights)
        expected = kernels.inner_products(inverse)
        variances *= np.clip(explained / np.maximum(expected, 1e-12), 0.02, 20)
        noise = max(float(noise * (scale @ weights**2) / (scale @ diagonal)), _LEAST_NOISE)
        # Each well's error, given all the others, against what is usual without inflation.
        error, usual = weights / diagonal, np.maximum(1 / diagonal - noise * (scale - shape), 1e-9)
        excess = np.maximum((error / _OUTLYING) ** 2 - usual, 0)
        inflation = 1 + excess / (noise * shape)
    noises = noise * shape * inflation
    covariance = kernels.added_to(_VAGUE * free @ free.T, variances, noises)
    return _without_patterns(wells.values, patterns, covariance, noises)


def indicators(numbers: Integers) -> tuple[Floats, Integers]:
    """How often each well holds each distinct number but -1, and a flat index to one of each."""
    held = np.flatnonzero(numbers >= 0)
    _, first, column = np.unique(numbers.flat[held], return_index=True, return_inverse=True)
    holds = np.zeros((len(numbers), len(first)))
    np.add.at(holds, (held // numbers.shape[1], column), 1)
    return holds, held[first]


def _without_patterns(
    values: Floats, patterns: Floats, covariance: Floats, noise: Floats
) -> PlateFit:
    sides = np.column_stack([patterns, values])
    _, solved, _ = scipy.linalg.lapack.dposv(covariance.T, sides, lower=1, overwrite_a=1)
    information, score = patterns.T @ solved[:, :-1], patterns.T @ solved[:, -1]
    effects = np.linalg.solve(information + np.eye(len(score)) / _SPATIAL, score)
    own_errors = noise * (solved[:, -1] - solved[:, :-1] @ effects)
    return PlateFit(information, score, patterns @ effects + own_errors)


def _inverse_upper(covariance: Floats) -> Floats:
    """The upper triangle of the inverse, from that of `covariance`, which is used up."""
    factor, _ = scipy.linalg.lapack.dpotrf(covariance.T, lower=1, overwrite_a=1)
    return scipy.linalg.lapack.dpotri(factor, lower=1, overwrite_c=1)[0].T


def _noise_shape(wells: PlateWells) -> Floats:
    if not wells.references.size:
        return np.ones(len(wells.values))
    variance = wells.references.var(axis=1) + _LEAST_NOISE
    return 0.5 + 0.5 * variance / variance.mean()


class _Kernels:
    """How alike wells are by each source: the upper triangles' entries that can be above 0."""

    def __init__(self, wells: PlateWells) -> None:
        size, slots = wells.drugs.shape
        drugs = indicators(wells.drugs)[0].astype(np.float32)
        related = (drugs @ drugs.T > 0) | (wells.mixtures[:, None] == wells.mixtures)
        self._places = np.flatnonzero(np.triu(related | bool(wells.references.size)))
        i, j = self._rows, self._columns = np.divmod(self._places, size)

        self._values = np.zeros((5 if wells.references.size else 4, len(i)))
        same_drug, same_treatment, same_mixture, same_condition = self._values[:4]
        doses, treatments = wells.log_doses.T / _DOSE_WIDTH, wells.treatments.T
        for a, b in np.ndindex(slots, slots):
            own = wells.drugs[:, a].take(i)
            at = np.flatnonzero((own == wells.drugs[:, b].take(j)) & (own >= 0))
            same_drug[at] += np.exp(-0.5 * (doses[a][i[at]] - doses[b][j[at]]) ** 2)
            same_treatment[at] += treatments[a][i[at]] == treatments[b][j[at]]
        at = np.flatnonzero(wells.mixtures[i] == wells.mixtures[j])
        same_mixture[at] = np.exp(-0.5 * ((doses[:, i[at]] - doses[:, j[at]]) ** 2).sum(axis=0))
        same_condition[at] = wells.conditions[i[at]] == wells.conditions[j[at]]
        if wells.references.size:
            centred = wells.references - wells.references.mean(axis=1, keepdims=True)
            self._values[4] = (centred @ centred.T).take(self._places)
        self._counts = 2.0 - (i == j)

    def traces(self) -> Floats:
        return self._values @ (2 - self._counts)

    def quadratic_forms(self, vector: Floats) -> Floats:
        return self._values @ (vector[self._rows] * vector[self._columns] * self._counts)

    def inner_products(self, upper: Floats) -> Floats:
        """With the symmetric matrix that has this upper triangle."""
        return self._values @ (upper.take(self._places) * self._counts)

    def added_to(self, covariance: Floats, variances: Floats, noise: Floats) -> Floats:
        flat = covariance.reshape(-1)
        flat[self._places] += variances @ self._values
        flat[:: len(noise) + 1] += noise
        return covariance
