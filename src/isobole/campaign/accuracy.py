"""How well rounds were foreseen by the model, before they were seen."""

import polars as pl

from isobole.bench.layouts import REFERENCE
from isobole.campaign.measured import COMBINATIONS, Measured

FEWEST_SCORED = 20

_WAS_FORECAST = (
    pl.col("predicted").is_not_null() & ~pl.col("corrected") & (pl.col("purpose") != REFERENCE)
)
_SCORED = ("round", "kind", "viability", "predicted", "lower", "upper", "baseline")


def forecasts(measured: Measured) -> pl.DataFrame:
    """The usable wells that were predicted when they were planned, and made as planned."""
    return measured.usable.filter(_WAS_FORECAST)


def accuracy_by_round(measured: Measured) -> pl.DataFrame:
    """A round of new combinations is scored on those alone. Errors are in points of viability."""
    seen = pl.col("viability")

    def squared_error(name: str) -> pl.Expr:
        return ((seen - pl.col(name)) ** 2).mean()

    is_new = pl.col("is_new")
    enough = (pl.col("kind") == COMBINATIONS) & (is_new.sum().over("round") >= FEWEST_SCORED)
    scores = (
        measured.usable.select(*_SCORED, is_new=_is_new(), was_forecast=_WAS_FORECAST)
        .filter("was_forecast")
        .filter(is_new | ~enough)
        .group_by("round", "kind")
        .agg(
            wells=pl.len(),
            combinations=is_new.sum(),
            r2=1 - squared_error("predicted") / seen.var(0),
            error=100 * squared_error("predicted").sqrt(),
            coverage=seen.is_between("lower", "upper").mean(),
            baseline_r2=1 - squared_error("baseline") / seen.var(0),
            baseline_error=100 * squared_error("baseline").sqrt(),
        )
    )
    same, round_ = ("sample", "drug1", "dose1"), pl.col("round")
    is_first = round_ == round_.min().over(same)
    drift = (
        measured.usable.filter(purpose=REFERENCE, corrected=False)
        .with_columns(is_first=is_first)
        .with_columns(drift=100 * (seen - seen.filter("is_first").median().over(same)))
        .filter(~pl.col("is_first"))
        .group_by("round")
        .agg(pl.median("drift"))
    )
    return (
        scores.filter(pl.col("wells") >= FEWEST_SCORED).join(drift, "round", "left").sort("round")
    )


def known_before(measured: Measured, changes: pl.Series) -> pl.Series:
    """How many of the usable wells of combinations had arrived before each change."""
    arrivals = measured.usable["drug2", "arrived"].drop_nulls("drug2")["arrived"].sort()
    return arrivals.search_sorted(changes, "left").cast(pl.Int64)


def _is_new() -> pl.Expr:
    """Whether a well has a combination that no earlier round or imported screen has measured."""
    one, other = (pl.struct(drug=f"drug{n}", dose=f"dose{n}").hash() for n in "12")
    is_first = pl.col("change") == pl.col("change").min().over("sample", one ^ other)
    return is_first & pl.col("drug2").is_not_null()
