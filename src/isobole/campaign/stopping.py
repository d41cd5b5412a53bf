"""Whether screening can stop. Only newly measured combinations count as evidence."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from isobole.campaign.accuracy import FEWEST_SCORED, known_before
from isobole.campaign.measured import COMBINATIONS, Measured

_TOP = 10
_SETTLED_OVERLAP = 0.8
_SETTLED_GAIN = 0.1  # The share by which the error may still move from one round to the next.
# A search ends with so few strong synergies left, or this share of them all.
_NONE_LEFT, _SHARE_LEFT = 0.5, 0.1
_FRESH = 0.5  # Two fits are worth comparing if this share of a round came between them.


class Evidence(NamedTuple):
    measured: Measured
    accuracy: pl.DataFrame
    """The rounds of new combinations, each with the combination wells `known` when planned."""
    hits: pl.DataFrame | None
    """The latest ranking, unless it lacks more than the last round, or has wells since dropped."""
    earlier: pl.DataFrame | None
    """The latest one before it that was made from clearly fewer combinations."""


class Verdict(NamedTuple):
    stop: bool
    reason: str
    lines: list[str]
    """What `status` says of progress."""


def verdict(measured: Measured, accuracy: pl.DataFrame) -> Verdict:
    record = measured.record
    rounds = accuracy.filter(pl.col("combinations") >= FEWEST_SCORED, kind=COMBINATIONS)
    rounds = rounds.join(record["rounds"].select("round", "change"), "round", maintain_order="left")
    rounds = rounds.with_columns(known=known_before(measured, rounds["change"]))
    evidence = Evidence(measured, rounds, *_rankings(measured, rounds))
    return RULES[record.settings.rounds.goal](evidence)


def _rankings(
    measured: Measured, rounds: pl.DataFrame
) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
    record, rankings = measured.record, measured.record["rankings"]
    if rankings.is_empty():
        return None, None
    rankings = rankings.with_columns(known=known_before(measured, rankings["change"]))
    last = rankings.row(-1, named=True)
    hits = record.stored(last["hits"])
    if last["state"] != record.state:
        since = record["changes"].filter(pl.col("change") > last["change"])
        arrived = measured.usable.drop_nulls("drug2").filter(pl.col("arrived") > last["change"])
        ranked_by = record.settings.rounds.rank_by or hits["ranked_by"][0]
        dropped = since["verb"].is_in(["exclude", "undo"]).any()
        if dropped or arrived["change"].n_unique() > 1 or ranked_by != hits["ranked_by"][0]:
            return None, None
    fresh = _FRESH * max(rounds["combinations"].tail(1), default=2 * FEWEST_SCORED)
    before = rankings.filter(pl.col("known") <= last["known"] - fresh)["hits"].tail(1)
    alike = (
        one for one in map(record.stored, before) if one["ranked_by"][0] == hits["ranked_by"][0]
    )
    return hits, next(alike, None)


def settled(evidence: Evidence) -> Verdict:
    steady, on_accuracy = _accuracy_settled(evidence.accuracy)
    stable, on_hits = _hits_settled(evidence.hits, evidence.earlier)
    reason = "Accuracy and the top hits have settled."
    return Verdict(steady and stable, reason, on_accuracy + on_hits)


def exhausted(evidence: Evidence) -> Verdict:
    """By efficacy or selectivity there is no count of hits, so the top list has to settle."""
    hits = evidence.hits
    if hits is None or "unfound" not in hits.columns:
        return settled(evidence)
    found, unfound = hits.select("found", "unfound").row(0)
    line = f"Probably about {unfound:,.0f} strong synergies are still to be found."
    if unfound < 1.5:
        line = "Probably about one strong synergy is still to be found."
    if unfound < _NONE_LEFT:
        line = "Probably no strong synergy is left to find."
    is_tested = not evidence.accuracy.is_empty()
    stop = is_tested and unfound < max(_NONE_LEFT, _SHARE_LEFT * (found + unfound))
    lines = [line, *_accuracy_settled(evidence.accuracy)[1][:2]]
    return Verdict(stop, "Few or no strong synergies are left to find.", lines)


RULES: dict[str, Callable[[Evidence], Verdict]] = {"map": settled, "hits": exhausted}
"""By the campaign's goal."""


def _accuracy_settled(rounds: pl.DataFrame) -> tuple[bool, list[str]]:
    if rounds.is_empty():
        return False, []
    last = rounds.row(-1, named=True)
    lines = [
        f"The model explains {max(last['r2'], 0):.0%} of the variation in a new round "
        f"(R² {last['r2']:.2f}).",
        f"Before round {last['round']} was seen, it missed by {last['error']:.1f} points, where "
        f"multiplying single agents missed by {last['baseline_error']:.1f}, and its 90% intervals "
        f"held {last['coverage']:.0%} of the wells.",
    ]
    earlier = rounds.filter(pl.col("known") <= last["known"] - _FRESH * last["combinations"])
    if earlier.is_empty():
        same = "These rounds were planned from much the same data, so they show no trend yet."
        return False, lines + [same] * (len(rounds) > 1)
    before = earlier.row(-1, named=True)
    change = last["error"] / before["error"] - 1
    steady = abs(change) < _SETTLED_GAIN
    # A larger error need not mean a worse model: the round's wells may have been harder.
    how = "has settled" if steady else "is still improving" if change < 0 else "has not settled"
    trend = f"Accuracy {how}: the error changed by {change:+.0%} from round {before['round']}."
    return steady, [*lines, trend]


def _hits_settled(
    hits: pl.DataFrame | None, earlier: pl.DataFrame | None
) -> tuple[bool, list[str]]:
    if hits is None or earlier is None:
        return False, []
    # Below the likely hits, pairs are too alike for their order ever to settle.
    likely = [len(one.head(_TOP).filter(pl.col("probability") >= 0.5)) for one in (hits, earlier)]
    top = hits.head(max(likely) or _TOP)
    same = len(top.join(earlier.head(len(top)), ["drug1", "drug2"], "semi"))
    stable = same >= _SETTLED_OVERLAP * len(top)
    return stable, [
        f"The top hits {'have settled' if stable else 'are still changing'}: when last ranked, "
        f"{same} of the best {len(top)} pairs were there a round earlier."
    ]
