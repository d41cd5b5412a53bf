"""Smoothing a grid of viabilities so that it never rises with any dose."""

from functools import lru_cache

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.ranking.isotonic_kernels import fit_isotonic


def isotonic(values: Floats, weights: Floats) -> Floats:
    """The weighted least-squares fit that never rises along any axis.

    A cell of no weight gets the middle of the range that the other cells allow it.
    """
    measured = weights > 0
    given = np.where(measured, values, 0.0).ravel()
    fitted = fit_isotonic(given, weights.astype(float).ravel(), neighbours(values.shape))
    fitted = fitted.reshape(values.shape)
    if measured.all():
        return fitted
    most = np.where(measured, fitted, fitted[measured].max())
    least = np.flip(np.where(measured, fitted, fitted[measured].min()))
    for axis in range(values.ndim):
        most, least = np.minimum.accumulate(most, axis), np.maximum.accumulate(least, axis)
    return (most + np.flip(least)) / 2


@lru_cache(64)
def neighbours(shape: tuple[int, ...]) -> Integers:
    """For each cell, those one dose lower along each axis, then those one higher; -1 for none."""
    padded = np.pad(np.arange(np.prod(shape)).reshape(shape), 1, constant_values=-1)
    inside = (slice(1, -1),) * len(shape)
    shifted = [np.roll(padded, way, axis)[inside] for way in (1, -1) for axis in range(len(shape))]
    return np.stack(shifted, axis=-1).reshape(-1, 2 * len(shape))
