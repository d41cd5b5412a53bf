"""The doses that give one viability: the contours of a matrix's surfaces, with their gaps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from contourpy import contour_generator

from isobole.numerics.arrays import Floats

_LINES = ("isobole", "bliss", "loewe")
_SCHEMA: dict[str, Any] = {
    "matrix": pl.UInt32,
    "isobole": pl.String,
    **{f"{name}{slot}": pl.List(pl.Float64) for name in _LINES for slot in (1, 2)},
}


def isoboles(cells: pl.DataFrame) -> pl.DataFrame:
    """From each matrix's whole grid, in percent and sorted by its doses: as fitted, by Bliss, and
    on Loewe's straight line. A null separates two pieces of a contour."""
    fitted = pl.col("fitted")
    floor = pl.max_horizontal(fitted.filter(pl.col(f"dose{n}") == 0).min() for n in (1, 2))
    both = pl.max_horizontal(fitted.min(), pl.col("expected").min())
    # Half viability if possible, but above all a level that leaves something to compare with.
    level = (
        pl.when(floor < 75)
        .then(floor + 5)
        .when(both < 85)
        .then(both + 5)
        .otherwise(fitted.min() + 15)
    )
    matrices = cells.group_by("matrix", maintain_order=True).agg(
        level=((level / 10).ceil() * 10).clip(lower_bound=50),
        size=pl.len(),
        columns=pl.col("dose2").n_unique(),
    )
    values = cells.select("dose1", "dose2", "fitted", "expected").to_numpy().astype(float)
    grids = np.split(values, matrices["size"].cum_sum()[:-1].to_list()) if len(matrices) else []
    rows = []
    for (matrix, percent, _, columns), grid in zip(matrices.iter_rows(), grids, strict=True):
        shaped = grid.reshape(-1, columns, 4)
        if percent < 100 and min(shaped.shape[:2]) > 1 and (lines := _lines(shaped, percent)):
            rows.append({"matrix": matrix, "isobole": f"{percent:.0f}% viability", **lines})
    doses = pl.col(pl.List(pl.Float64)).list.eval(pl.element().fill_nan(None).round_sig_figs(4))
    return pl.DataFrame(rows, _SCHEMA).with_columns(doses)


def _lines(grid: Floats, level: float) -> dict[str, Any]:
    doses, fitted, expected = (grid[:, 0, 0], grid[0, :, 1]), grid[..., 2], grid[..., 3]
    if not len(found := _contour(fitted, level)):
        return {}
    alone = (found[found[:, 1 - n] == 0, n] for n in (0, 1))
    ends = [places.min() for places in alone if len(places)]
    straight = np.diag(ends) if len(ends) == 2 else np.empty((0, 2))
    lines = zip(_LINES, (found, _contour(expected, level), straight), strict=True)
    return {
        f"{name}{n + 1}": _dose_at(places[:, n], doses[n]).tolist()
        for name, places in lines
        for n in (0, 1)
        if len(places)
    }


def _contour(surface: Floats, level: float) -> Floats:
    """In steps of the grid, with a row of NaN between its pieces."""
    pieces: Any = contour_generator(z=surface.T, line_type="Separate").lines(level)

    def parted() -> Iterator[Floats]:
        for piece in pieces:
            yield from (np.full((1, 2), np.nan), piece)

    return np.concatenate([np.empty((0, 2)), *parted()])[1:]


def _dose_at(steps: Floats, doses: Floats) -> Floats:
    """Between doses on a log scale, but on a plain one up from 0, which is the first."""
    between = np.exp(np.interp(steps, np.arange(1, len(doses)), np.log(doses[1:])))
    return np.where(steps < 1, steps * doses[1], between)
