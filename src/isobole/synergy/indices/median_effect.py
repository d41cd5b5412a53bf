"""The median-effect method as it is classically done: straight lines, and no intervals."""

import polars as pl

from isobole.synergy.indices.fits import Fits
from isobole.synergy.indices.lines import RAY


def _log_odds(effect: pl.Expr) -> pl.Expr:
    return (effect / (1 - effect)).log()


def straight_lines(fits: Fits) -> pl.DataFrame:
    """`line, matrix, slot, points, m, log_dm, r` for each drug alone and each ray."""
    points = fits.points.filter(pl.col("alone") | (pl.col("slot") == RAY), pl.col("x").is_finite())
    cells = fits.cells.select("viability", total=pl.col("level1") + pl.col("level2"))
    points = points.hstack(cells[points["cell"]]).with_columns(
        y=_log_odds(1 - pl.col("viability")), x=pl.col("total").log()
    )
    x, y = pl.col("x"), pl.col("y")
    lines = points.filter(y.is_finite()).group_by("line", "matrix", "slot", maintain_order=True)
    table = lines.agg(
        x.mean(), y.mean(), points=pl.len(), m=pl.cov(x, y) / x.var(), r=pl.corr(x, y)
    )
    return (
        table.filter(pl.col("points") > 1).with_columns(log_dm=x - y / pl.col("m")).drop("x", "y")
    )


def with_classical_index(rows: pl.DataFrame, lines: pl.DataFrame, effect: pl.Expr) -> pl.DataFrame:
    """Add `classical_ci` wherever there is a `ci`. Rows with a `line` take its doses from it."""
    on_ray = "line" in rows.columns
    dose = (pl.col("log_dm") + _log_odds(effect) / pl.col("m")).exp()
    for key in ("single1", "single2", *["line"] * on_ray):
        own = lines.filter(pl.col("m") > 0).select(pl.col("line").alias(key), "log_dm", "m")
        rows = rows.join(own, key, "left", maintain_order="left")
        rows = rows.with_columns(dose.alias(f"by_{key}")).drop("log_dm", "m")
    index = pl.col("dose1") / pl.col("by_single1") + pl.col("dose2") / pl.col("by_single2")
    if on_ray:
        index *= pl.col("by_line") / (pl.col("dose1") + pl.col("dose2"))
    return rows.with_columns(
        classical_ci=pl.when(pl.col("ci").is_not_null() & index.is_finite()).then(index)
    )


def median_effects(lines: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    """The lines of the drugs alone, and of the rays that `effects` has."""
    rays = effects.select("line", "ray").unique()
    table = lines.join(rays, "line", "left").filter(
        (pl.col("slot") != RAY) | pl.col("ray").is_not_null()
    )
    agent = pl.col("slot").replace_strict({RAY: "mixture", 1: "drug1", 2: "drug2"})
    dm = pl.col("log_dm").exp()
    return table.select(
        "matrix",
        agent.alias("agent"),
        "ray",
        "points",
        pl.col("m", "r").fill_nan(None),
        dm=pl.when((pl.col("m") > 0) & dm.is_finite()).then(dm),
    ).sort("matrix", "agent", "ray")
