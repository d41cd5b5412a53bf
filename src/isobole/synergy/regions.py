"""A matrix's excess over each reference, in the whole and in each small window of doses.

It needs only the wells and draws of the surfaces, which may come from any sampler or approximation.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from isobole.numerics.arrays import Flags, Floats, Integers

REFERENCES = {"bliss": "Bliss", "loewe": "Loewe", "hsa": "HSA"}
COLUMNS = ("row", "column", "expected", *(name + end for name in REFERENCES for end in ("", "_sd")))
WHOLE = -1
"""The `row` and `column` of the whole matrix. A window has those of its lowest doses."""
STEPS = ((0, 0), (0, 1), (1, 0), (1, 1))
"""From a window's lowest doses to each of its combinations."""

FEWEST_FOR_MEDIAN = 3

_FEWEST_CELLS = 2  # One well could be wild.
_MEDIAN_VARIANCE = 1.2  # Of the median of four, over that of their mean.


def ranks(measured: Flags) -> Floats:
    """The row and column of each measured cell, among the doses that were combined."""
    return np.array([np.unique(at, return_inverse=True)[1] for at in np.nonzero(measured)], float)


class Cells(NamedTuple):
    """The measured cells of like matrices, as shares of the untreated level."""

    expected: Mapping[str, Floats]
    """Draws of each of REFERENCES, of shape (matrices, cells, draws)."""
    fitted: Floats
    """Draws too, of the same shape."""
    measured: Floats
    variance: Floats
    """Of `measured`, from the noise of wells."""


def summarise_regions(measured: Flags, cells: Cells) -> Floats:
    """For each matrix, a table with COLUMNS, in points.

    A smooth surface takes a sharp window for a few wild wells. So a window with enough
    cells has the median excess of their wells, where that is further from 0 than the surface's.
    """
    corners, members = _regions(measured)
    weights = members / members.sum(axis=1, keepdims=True)
    by_wells = members.sum(axis=1) >= FEWEST_FOR_MEDIAN
    by_wells[0] = False
    seen, counts = members[by_wells], members[by_wells].sum(axis=1)
    noise = _MEDIAN_VARIANCE * (seen * cells.variance[:, None]).sum(axis=2) / counts**2
    table = [*corners.T, (weights @ cells.expected["bliss"]).mean(axis=2)]
    for name in REFERENCES:
        # Only Bliss says what drugs that raise the signal do together.
        top = np.inf if name == "bliss" else 1.0
        expected = np.minimum(cells.expected[name], top)
        reference = weights @ expected
        draws = reference - weights @ np.minimum(cells.fitted, top)
        mean, sd = draws.mean(axis=2), draws.std(axis=2)
        excess = expected.mean(axis=2) - np.minimum(cells.measured, top)
        robust = _cautious_median(np.where(seen, excess[:, None], np.inf), counts, np.sqrt(noise))
        smooth = mean[:, by_wells]
        mean[:, by_wells] = np.where(abs(robust) > abs(smooth), robust, smooth)
        sd[:, by_wells] = np.sqrt(reference[:, by_wells].var(axis=2) + noise)
        table += [100 * mean, 100 * sd]
    return np.stack(np.broadcast_arrays(*table), axis=-1)


def _cautious_median(values: Floats, counts: Integers, reach: Floats) -> Floats:
    """Of each row's `counts` lowest values. Two of four, such as a bad row, cannot move it far."""
    ordered, at = np.sort(values), np.arange(len(counts))
    low, high = ordered[:, at, (counts - 1) // 2], ordered[:, at, counts // 2]
    nearest = np.clip(0, low, high)
    return np.asarray(np.clip((low + high) / 2, nearest - reach, nearest + reach))


def _regions(measured: Flags) -> tuple[Floats, Flags]:
    """Each region's row and column, and whether each cell is in it. The whole comes first."""
    rows, columns = ranks(measured)
    corners = np.indices([max(int(at.max()), 1) for at in (rows, columns)]).reshape(2, -1, 1)
    inside = (abs(rows - corners[0] - 0.5) < 1) & (abs(columns - corners[1] - 0.5) < 1)
    regions = {np.ones(len(rows), bool).tobytes(): [WHOLE, WHOLE]}
    for n in np.flatnonzero(inside.sum(axis=1) >= _FEWEST_CELLS):
        regions.setdefault(inside[n].tobytes(), corners[:, n, 0].tolist())
    members = np.frombuffer(b"".join(regions), bool).reshape(len(regions), -1)
    return np.array(list(regions.values()), float), members
