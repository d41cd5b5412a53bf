"""How well rounds were foreseen, and whether that and the top hits have stopped changing."""

import polars as pl

from isobole.bench.layouts import REFERENCE
from isobole.campaign.measured import (
    COMBINATIONS,
    Measured,
)
from isobole.campaign.record import Record

_TOP = 10
_SETTLED_OVERLAP = 0.8
_SETTLED_GAIN = 0.1  # The share by which the error may still move from one round to the next.
_FEWEST_SCORED = 20


def forecasts(measured: Measured) -> pl.DataFrame:
    """The usable wells that were predicted when they were planned, and made as planned."""
    wells = measured.usable.drop_nulls("predicted")
    return wells.filter(~pl.col("corrected") & (pl.col("purpose") != REFERENCE))


def accuracy_by_round(measured: Measured) -> pl.DataFrame:
    """Errors and drift are in points of viability."""
    seen = pl.col("viability")

    def squared_error(name: str) -> pl.Expr:
        return ((seen - pl.col(name)) ** 2).mean()

    scores = (
        forecasts(measured)
        .group_by("round", "kind")
        .agg(
            wells=pl.len(),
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
        scores.filter(pl.col("wells") >= _FEWEST_SCORED).join(drift, "round", "left").sort("round")
    )


def accuracy_settled(accuracy: pl.DataFrame) -> tuple[bool, list[str]]:
    rounds = accuracy.filter(kind=COMBINATIONS).tail(2).to_dicts()
    if not rounds:
        return False, []
    last = rounds[-1]
    lines = [
        f"The model predicts a new round with R² {last['r2']:.2f}.",
        f"Before round {last['round']} was seen, it missed by {last['error']:.1f} points, where "
        f"multiplying single agents missed by {last['baseline_error']:.1f}, and its 90% intervals "
        f"held {last['coverage']:.0%} of the wells.",
    ]
    if len(rounds) < 2:
        return False, lines
    change = last["error"] / rounds[0]["error"] - 1
    settled = abs(change) < _SETTLED_GAIN
    # A larger error need not mean a worse model: the round's wells may have been harder.
    verdict = "is still improving" if change < 0 else "has not settled"
    verdict = "has settled" if settled else verdict
    return settled, [
        *lines,
        f"Accuracy {verdict}: the error changed by {change:+.0%} from round {rounds[0]['round']}.",
    ]


def hits_settled(record: Record, hits: pl.DataFrame | None) -> tuple[bool, list[str]]:
    rankings = record["rankings"]
    if hits is None:
        outdated = "The last ranking is out of date: the data or settings have changed."
        return False, [outdated] if len(rankings) else []
    now = rankings.filter(state=record.state)["rounds"][-1]
    earlier = [record.stored(name) for name in rankings.filter(pl.col("rounds") < now)["hits"][-1:]]
    if not earlier or earlier[0]["ranked_by"][0] != hits["ranked_by"][0]:
        return False, []
    # Below the likely hits, pairs are too alike for their order ever to settle.
    likely = [len(one.head(_TOP).filter(pl.col("probability") >= 0.5)) for one in (hits, *earlier)]
    top = hits.head(max(likely) or _TOP)
    same = len(top.join(earlier[0].head(len(top)), ["drug1", "drug2"], "semi"))
    settled = same >= _SETTLED_OVERLAP * len(top)
    verdict = "have settled" if settled else "are still changing"
    return settled, [
        f"The top hits {verdict}: {same} of the best {len(top)} pairs were there a round earlier."
    ]
