"""Intervals that include the variation between runs and the errors that matrices share.

A shared error cannot be told from a drug that truly helps most partners. So an estimate stays the
matrix's own, and its interval reaches from there to what is left without the shared part.
"""

from statistics import NormalDist

import polars as pl
from scipy.special import ndtri

from isobole.synergy.regions import STEPS, WHOLE
from isobole.wells.frames import in_blocks

Z95 = NormalDist().inv_cdf(0.975)
PLACE = ["matrix", "row", "column"]
IS_WHOLE = pl.col("row") == WHOLE


def members(parts: pl.DataFrame, regions: pl.DataFrame) -> pl.DataFrame:
    """The rows of `parts`, once for each of `regions` that they lie in, under its `row, column`."""
    corners = [(pl.col("row") - down, pl.col("column") - across) for down, across in STEPS]
    windows = pl.concat(parts.with_columns(*corner) for corner in corners)
    whole = parts.with_columns(pl.lit(WHOLE, pl.Int16).alias(name) for name in PLACE[1:])
    inside = pl.concat([whole, windows.filter(pl.col("row") >= 0, pl.col("column") >= 0)])
    return inside.join(regions, PLACE, "semi", maintain_order="left")


def with_shifts(regions: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    """Each region with the mean `shift` of its cells and `shift_sd`, of which runs average out."""
    return regions.hstack(in_blocks(_shifts, regions.select(PLACE), parts))


def _shifts(places: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    cells = members(cell_shifts(parts), places)
    means = cells.group_by(PLACE).agg(pl.col("shift", "shift_sd").mean())
    return places.join(means, PLACE, "left", maintain_order="left").drop(PLACE)


def cell_shifts(parts: pl.DataFrame) -> pl.DataFrame:
    return parts.group_by(*PLACE, "dose1", "dose2", maintain_order=True).agg(
        pl.col("shift", "shift_sd").mean()
    )


def _ends(
    lower: pl.Expr, upper: pl.Expr, extra: pl.Expr, z: pl.Expr | float = Z95
) -> list[pl.Expr]:
    """From how far the wells' own interval reaches on each side, and the variance to add."""
    own, shift = pl.col("synergy"), pl.col("shift").fill_null(0)
    wider = [(reach**2 + z**2 * extra).sqrt() for reach in (lower, upper)]
    return [
        (own - pl.max_horizontal(lower, wider[0] + shift)).alias("synergy_lower"),
        (own + pl.max_horizontal(upper, wider[1] - shift)).alias("synergy_upper"),
    ]


def widen_matrices(matrices: pl.DataFrame) -> pl.DataFrame:
    """Scale the wells' part of the interval by `factor`, and add `run_variance` and `shift`."""
    own, extra = pl.col("synergy"), pl.col("run_variance") + pl.col("shift_sd") ** 2
    reaches = own - pl.col("synergy_lower"), pl.col("synergy_upper") - own, pl.col("synergy_sd")
    lower, upper, sd = (reach * pl.col("factor") for reach in reaches)
    return matrices.with_columns(
        *_ends(lower, upper, extra),
        synergy_sd=(sd**2 + extra).sqrt(),
        synergy_well_sd=sd,
        shared_error="shift",
    )


def widen_cells(cells: pl.DataFrame, matrices: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    """Give each combination an interval, from its matrix's `local_sd` and its own shift."""
    widened = in_blocks(_of_cells, cells, matrices.select("matrix", "local_sd"), parts)
    return cells.drop("runs").with_columns(widened)


def _of_cells(cells: pl.DataFrame, sds: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    keys = ["matrix", "dose1", "dose2"]
    table = cells.join(cell_shifts(parts).drop(PLACE[1:]), keys, "left", maintain_order="left")
    table = table.join(sds, "matrix", "left", maintain_order="left")
    combined, sd = (pl.col("dose1") > 0) & (pl.col("dose2") > 0), pl.col("synergy_sd")
    extra = pl.col("local_sd") ** 2 / pl.col("runs") + pl.col("shift_sd").fill_null(0) ** 2
    table = table.with_columns(pl.when(combined).then("synergy"))
    table = table.with_columns(
        *_ends(Z95 * sd, Z95 * sd, extra), pl.when(combined).then((sd**2 + extra).sqrt())
    )
    return table.select(pl.col("^synergy.*$").cast(pl.Float32))


def peaks(strongest: pl.DataFrame, parts: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """The most synergistic combination of each matrix's `strongest` region.

    Where the surface has smoothed it below the region's own excess, that stands for it. Its
    interval is widened for the `searched` regions, by Bonferroni's rule.
    """
    doses = ["matrix", "dose1", "dose2"]
    own = pl.col("synergy").cast(pl.Float64)
    fitted = members(cell_shifts(parts), strongest).select(doses).join(cells, doses)
    fitted = fitted.sort(own, *doses).unique("matrix", keep="last")
    fitted = fitted.select(*doses, own, "synergy_sd", "synergy_lower", "synergy_upper")
    sd, extra = pl.col("bliss_sd"), pl.col("extra_variance")
    region = strongest.with_columns(synergy="bliss").select(
        "matrix", own, *_ends(Z95 * sd, Z95 * sd, extra), synergy_sd=(sd**2 + extra).sqrt()
    )
    best = pl.concat([fitted, region.join(fitted.select(doses), "matrix")], how="diagonal_relaxed")
    best = best.sort(own, "synergy_sd").unique("matrix", keep="last")
    best = best.join(strongest.select("matrix", "searched"), "matrix")
    z = pl.Series(-ndtri(0.025 / best["searched"].clip(lower_bound=1).to_numpy()))
    more = (z - Z95) * pl.col("synergy_sd")
    return best.select(
        "matrix",
        peak_synergy=own,
        peak_synergy_lower=pl.col("synergy_lower") - more,
        peak_synergy_upper=pl.col("synergy_upper") + more,
        peak_dose1="dose1",
        peak_dose2="dose2",
    )
