"""What a matrix's own wells at the neighbouring doses add to a prediction at an untested one."""

from collections.abc import Callable

import numpy as np

from isobole.models.dose_aware import tuning
from isobole.models.dose_aware.cells import Cells
from isobole.models.dose_aware.extension import Extended
from isobole.numerics.arrays import Floats
from isobole.wells.space import Conditions


def local_detail(
    conditions: Conditions, extended: Extended, cells: Cells, fitted: Callable[[Conditions], Floats]
) -> Floats:
    """The residuals of the measured cells around each condition, interpolated in log dose."""
    detail, place = np.zeros(len(conditions), np.float32), extended.place
    first, second = place[conditions.first], place[conditions.second]
    sample = extended.known_sample[conditions.sample]
    rows = np.flatnonzero(
        ((first % 1 > 0) | (second % 1 > 0)) & (first > 0) & (second > 0) & (sample >= 0)
    )
    if not len(rows):
        return detail
    first, second = first[rows], second[rows]
    one = np.floor(first) + np.array([[0], [0], [1], [1]])
    other = np.floor(second) + np.array([[0], [1], [0], [1]])
    weights = (1 - np.abs(one - first)) * (1 - np.abs(other - second))
    keys = Conditions.of(cells.space, sample[rows], one.astype(int), other.astype(int)).keys
    found = cells.find(keys)
    measured = np.flatnonzero((found >= 0) & (weights.ravel() > 0))
    residuals = np.zeros(len(keys))
    near = found[measured]
    residuals[measured] = cells.viability[near] - fitted(cells.conditions[near])
    residuals = residuals.clip(-tuning.LARGEST_RESIDUAL, tuning.LARGEST_RESIDUAL).reshape(
        weights.shape
    )
    detail[rows] = tuning.CARRIED_OVER * (weights * residuals).sum(axis=0)
    return detail
