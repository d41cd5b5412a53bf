"""The doses that give one viability: the contours of a matrix's surfaces, with their gaps."""

from typing import Any

import numpy as np
import polars as pl
from contourpy import contour_generator

from isobole.numerics.arrays import Floats
from isobole.wells.frames import joined

_DOSES = ("dose1", "dose2")


def isoboles(cells: pl.DataFrame) -> pl.DataFrame:
    """From each matrix's whole grid, in percent and sorted by its doses: as fitted, by Bliss, and
    on Loewe's straight line. A null separates two pieces of a contour."""
    levels = cells.group_by("matrix").agg(level=_level()).filter(pl.col("level") < 100)
    # The grids lie under one another with an empty row between, so that one call traces them all.
    sheet = cells.join(levels, "matrix", maintain_order="left").with_columns(
        row=pl.struct("matrix", "dose1").rle_id() + pl.col("matrix").rle_id(),
        column=pl.int_range(pl.len()).over("matrix", "dose1"),
    )
    fitted = _contours(sheet, "fitted")
    alone = fitted.group_by("matrix").agg(
        pl.col(f"dose{n}").filter(pl.col(f"dose{3 - n}") == 0).min() for n in (1, 2)
    )
    straight = alone.drop_nulls().select(
        "matrix", loewe1=pl.concat_list("dose1", 0.0), loewe2=pl.concat_list(0.0, "dose2")
    )
    names = levels.select("matrix", isobole=pl.format("{}% viability", pl.col("level").cast(int)))
    parts = [names, _lines(_contours(sheet, "expected"), "bliss"), straight]
    return joined(_lines(fitted, "isobole"), "matrix", parts)


def _level() -> pl.Expr:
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
    return ((level / 10).ceil() * 10).clip(lower_bound=50)


def _contours(sheet: pl.DataFrame, surface: str) -> pl.DataFrame:
    """`matrix, dose1, dose2` of each point. A row with no doses ends each piece."""
    places = sheet["row"].to_numpy(), sheet["column"].to_numpy()

    def spread(values: pl.Series) -> Floats:
        grid = np.full([axis.max(initial=0) + 2 for axis in places], np.nan)
        grid[places] = values.to_numpy()
        return grid

    excess = spread(sheet[surface] - sheet["level"])
    traced: Any = contour_generator(z=excess.T, line_type="ChunkCombinedNan").lines(0)
    points = np.empty((0, 2)) if traced[0][0] is None else np.vstack([traced[0][0], [np.nan] * 2])
    (row, column), (down, across) = np.divmod(np.nan_to_num(points).round(8).T, 1)
    row, column = row.astype(int), column.astype(int)
    first, second = (spread(sheet[name]) for name in _DOSES)
    found = {
        "matrix": spread(sheet["matrix"])[row, column],
        "dose1": _between(first[row, column], first[row + 1, column], down),
        "dose2": _between(second[row, column], second[row, column + 1], across),
    }
    is_point = pl.Series(np.isfinite(points[:, 0]))
    table = pl.DataFrame(found).select(pl.when(is_point).then(pl.all().fill_nan(None)))
    return table.with_columns(
        pl.col("matrix").forward_fill().cast(pl.UInt32), pl.col(_DOSES).round_sig_figs(4)
    )


def _between(low: Floats, high: Floats, share: Floats) -> Floats:
    """Between doses on a log scale, but on a plain one up from 0."""
    ratio = high / np.where(low > 0, low, 1)
    return np.where(share == 0, low, np.where(low > 0, low * ratio**share, share * high))


def _lines(points: pl.DataFrame, name: str) -> pl.DataFrame:
    own = (pl.col(f"dose{n}").head(pl.len() - 1).alias(f"{name}{n}") for n in (1, 2))
    return points.group_by("matrix", maintain_order=True).agg(own)
