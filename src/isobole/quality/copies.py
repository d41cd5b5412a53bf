"""Repeats that are only copies of one experiment, exact or rounded."""

import polars as pl

from isobole.quality.repeats import FEWEST_DISTINCT
from isobole.wells.matrices import Matrices

_ROUNDING = 0.0051  # To whole percent. No real repeat agrees so well in nearly every well.
_COARSE_ROUNDING = 0.0501
_NEARLY_ALL = 0.9
_VALUE = pl.col("viability")
_DIGITS = pl.sum_horizontal((_VALUE.round(n) - _VALUE).abs() > 1e-9 for n in range(1, 8))


def copied_wells(grouped: Matrices) -> pl.DataFrame:
    """`row, matrix` of each well that only repeats another's number. The finer value stays."""
    levels = [f"level{slot}" for slot in grouped.slots]
    wells = grouped.combinations.join(grouped.runs.select("run", "matrix"), "run")
    runs = _copied_runs(wells, levels)
    whole, kept = wells.join(runs, "run", "semi"), grouped.runs.join(runs, "run", "anti")
    doubled = _copied_replicates(wells.join(kept, "run", "semi"), "run", levels, FEWEST_DISTINCT)
    found = [whole.select("row", "matrix"), doubled.select("row", "matrix")]
    if runs.is_empty() and doubled.is_empty():
        return found[0]
    sources = [(grouped.singles, "curve", f"curve{slot}") for slot in grouped.slots]
    for alone, key, link in [
        *sources,
        (grouped.controls.with_columns(level=0), "control", "control"),
    ]:
        links = grouped.runs.select("run", "matrix", pl.col(link).alias(key))
        needed = pl.concat([kept[name] for name in kept.columns if name.startswith(key)])
        spare = alone.join(alone.filter(pl.col(key).is_in(needed.implode())), "row", "anti")
        found.append(spare.join(links.join(runs, "run", "semi"), key).select("row", "matrix"))
        own = alone.join(links.join(doubled, "run", "semi").unique(key), key)
        found.append(_copied_replicates(own, key, ["level"], 1).select("row", "matrix"))
    return pl.concat(found).unique("row").sort("row")


def _is_copy(agrees: pl.Expr, fewest: int) -> pl.Expr:
    return (agrees.mean() >= _NEARLY_ALL) & (_VALUE.filter(agrees).round(2).n_unique() >= fewest)


def _copied_runs(wells: pl.DataFrame, levels: list[str]) -> pl.DataFrame:
    repeated = wells.filter(pl.col("run").n_unique().over("matrix") > 1)
    cells = repeated.group_by("matrix", "run", *levels).agg(_VALUE.mean(), digits=_DIGITS.max())
    digits = pl.col("digits")
    cells = cells.with_columns(digits.max().over("run"), size=pl.len().over("run"))
    finer = pl.col("digits_right")
    pairs = cells.join(cells, ["matrix", *levels]).filter(
        (digits < finer) | ((digits == finer) & (pl.col("run") > pl.col("run_right")))
    )
    coarse = (digits == 0) & (finer > 0)
    reach = pl.when(coarse).then(_COARSE_ROUNDING).otherwise(_ROUNDING)
    agrees = (_VALUE - pl.col("viability_right")).abs() <= reach
    covered = pl.len() >= _NEARLY_ALL * pl.col("size").first()
    copies = pairs.group_by("run", "run_right").agg(
        copy=_is_copy(agrees, FEWEST_DISTINCT) & covered
    )
    return copies.filter("copy").select("run").unique()


def _copied_replicates(wells: pl.DataFrame, key: str, cell: list[str], fewest: int) -> pl.DataFrame:
    """All but one well of each cell, where nearly every cell of `key` holds one value twice."""
    cells = wells.group_by(key, *cell).agg(
        _VALUE.first(), agrees=(pl.len() > 1) & (_VALUE.max() - _VALUE.min() <= _ROUNDING)
    )
    copies = cells.filter("agrees", _is_copy(pl.col("agrees"), fewest).over(key))
    copied = wells.join(copies, [key, *cell], "semi").sort(_DIGITS, _VALUE, descending=True)
    return copied.filter(~pl.struct(key, *cell).is_first_distinct())
