"""BATCHIE's measures of a replay: accuracy on the holdout, and what a strategy saves."""

import numpy as np
import polars as pl

from isobole.numerics.accuracy import area_under_roc, r_squared
from isobole.numerics.arrays import Floats
from isobole.wells.space import Conditions

BASELINE = "random"

_TOP, _HIT_QUANTILE = 20, 0.99


def viability_metrics(held: Conditions, observed: Floats, predicted: Floats) -> dict[str, float]:
    """A therapeutic index is the difference between two samples on which a combination is held."""
    rows = pl.DataFrame({"key": held.on(0).keys}).with_row_index("row")
    both = rows.join(rows, "key").filter(pl.col("row") != pl.col("row_right")).sort(pl.all())
    control, target = both["row"].to_numpy(), both["row_right"].to_numpy()
    true, expected = observed[control] - observed[target], predicted[control] - predicted[target]
    # Each difference is there both ways round, so in a short list the top would cancel itself out.
    top = true[np.argsort(-expected)[:_TOP]]
    return {
        "r2": r_squared(observed, predicted),
        "top20_ti": float(top.mean()) if len(true) >= 2 * _TOP else np.nan,
        "top_hit_auc": _top_hit_auc(true, expected),
    }


def synergy_metrics(observed: Floats, predicted: Floats) -> dict[str, float]:
    return {
        "r2": r_squared(observed, predicted),
        "top_hit_auc": _top_hit_auc(observed, predicted),
        "antagonism_auc": _top_hit_auc(-observed, -predicted),
    }


def _top_hit_auc(observed: Floats, predicted: Floats) -> float:
    if not len(observed):
        return np.nan
    return area_under_roc(observed >= np.quantile(observed, _HIT_QUANTILE), predicted)


def with_savings(curve: pl.DataFrame, measure: str = "r2") -> pl.DataFrame:
    """Add how many more rounds and wells the random strategy took to reach each row's `measure`.

    Where it never got there, `saved_is_minimum` is true and they count up to its last round.
    """
    run = ["model", "seed"]
    baseline = curve.filter(strategy=BASELINE).select(*run, "round", "wells", measure)
    if baseline.is_empty():
        return curve
    reached = pl.col(f"{measure}_right") >= pl.col(measure)

    def saved(name: str) -> pl.Expr:
        theirs = pl.col(f"{name}_right")
        return theirs.filter(reached).min().fill_null(theirs.max()) - pl.col(name).first()

    keys = [*run, "strategy", "round"]
    savings = (
        curve.filter(pl.col("strategy") != BASELINE)
        .join(baseline, run)
        .group_by(keys)
        .agg(
            rounds_saved=saved("round"), wells_saved=saved("wells"), saved_is_minimum=~reached.any()
        )
    )
    return curve.join(savings, keys, how="left", maintain_order="left")


def summary_of(curve: pl.DataFrame) -> pl.DataFrame:
    """Each model and strategy at its last round, averaged over seeds.

    Savings are the most at any round, since late in a short study they are only lower bounds.
    """
    run = ["model", "strategy"]
    saved = pl.col("^(rounds|wells)_saved$")
    ends = (
        curve.drop("saved_is_minimum", strict=False)
        .with_columns(saved.max().over(*run, "seed"))
        .group_by(*run, "seed", maintain_order=True)
        .last()
    )
    return ends.group_by(run, maintain_order=True).agg(
        pl.len().alias("seeds"),
        pl.col("round", "wells", "^r2$").mean(),
        pl.col("^r2$").std().name.suffix("_sd"),
        pl.exclude("seed", "round", "wells", "r2").mean(),
    )
