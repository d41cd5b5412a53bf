"""The one verdict on a screen, which the terminal, the page and the workbook all repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from isobole.errors import counted, listed
from isobole.quality.classifier import BAD, CLASSES, GOOD
from isobole.quality.plates import PlateQuality
from isobole.quality.screen import FEWEST_FOR_SHARES, Criteria, screen_verdict
from isobole.screen.log import AMENDMENT, EXCLUSION, FINDING, Entry, sentence, worst_first
from isobole.wells.names import listed_matrices

FINE, CAUTION, POOR = "fine", "caution", "poor"


@dataclass(frozen=True)
class Verdict(Criteria):
    """`text` is the `answer` and its `details`."""

    answer: str
    tone: str
    details: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join([self.answer, *self.details])


def verdict_on(plates: PlateQuality, matrices: pl.DataFrame, history: Sequence[Entry]) -> Verdict:
    """`history` is what a campaign found, and did, before its wells came to be these."""
    table, criteria = worst_first(plates), screen_verdict(plates.plates, matrices)
    failed, flagged = table.filter(~pl.col("passed")), table.filter("passed", "flagged")
    held = list(dict.fromkeys(entry.plate for entry in history if entry.holds))
    doubtful = matrices.filter(pl.col("qc_class") != GOOD)
    passed = False if 2 * len(failed) >= len(table) > 0 else criteria.passed
    reservations = {
        _counted(len(held), "plate waits", "plates wait") + " for a decision": len(held),
        counted(len(failed), "plate") + " failed": len(failed),
        _counted(len(flagged), "plate is", "plates are") + " flagged": len(flagged),
        "many plates share a fault": table["layout_fault"].count(),
        _counted(len(doubtful), "matrix is", "matrices are") + " in doubt": (
            len(doubtful) * (matrices["qc_class"].count() < FEWEST_FOR_SHARES)
        ),
    }
    doubts = " and ".join([text for text, applies in reservations.items() if applies][:2])
    if passed is False:
        answer, tone = "No: the screen does not pass quality control.", POOR
    elif passed is None:
        answer = "The screen cannot be judged" + f", and {doubts}" * bool(doubts) + "."
        tone = CAUTION
    elif doubts:
        answer, tone = f"With care: the screen passes, but {doubts}.", CAUTION
    else:
        answer, tone = "Yes: the screen passes quality control.", FINE
    details = (
        *[f"Left out until that is settled: {listed(held, most=6)}."] * bool(held),
        *_of_plates(table, failed, flagged),
        *(_of_history(history) or _clean(table)),
        *_of_matrices(matrices, doubtful),
        criteria.text,
    )
    figures: dict[str, Any] = vars(criteria) | {
        "passed": passed,
        "text": " ".join([answer, *details]),
    }
    return Verdict(**figures, answer=answer, tone=tone, details=details)


def _counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"


def _of_plates(table: pl.DataFrame, failed: pl.DataFrame, flagged: pl.DataFrame) -> list[str]:
    details = []
    for used, fate in ((False, "left out"), (True, "used as asked")):
        if len(own := failed.filter(used=used)["plate"]):
            details.append(
                f"{len(own):,} of {counted(len(table), 'plate')} failed, and "
                f"{'is' if len(own) == 1 else 'are'} {fate}: {listed(own, most=3)}."
            )
    if len(flagged):
        first, *others = flagged["plate"]
        faults = listed(flagged["reason"][0].split("; "), most=1)
        names = listed([f"{first} ({faults})", *others], most=6)
        details.append(f"Flagged{', worst first' * bool(others)}: {names}.")
    if len(shared := table["layout_fault"].drop_nulls()):
        details.append(f"{len(shared):,} plates share a fault of their layout: {shared[0]}.")
    return details


def _of_history(history: Sequence[Entry]) -> list[str]:
    counts = {
        kind: sum(e.kind == kind for e in history) for kind in (FINDING, EXCLUSION, AMENDMENT)
    }
    told = [counted(count, kind) for kind, count in counts.items() if count]
    return [f"The record has {listed(told)}."] if told else []


def _clean(table: pl.DataFrame) -> list[str]:
    was_checked = table["z_prime"].count() or table["residual_sd"].count()
    faulty = table.filter(
        pl.col("flagged") | ~pl.col("passed") | pl.col("layout_fault").is_not_null()
    )
    plates = "the plate" if len(table) == 1 else f"the {len(table):,} plates"
    return [f"No fault was found on {plates}."] if was_checked and faulty.is_empty() else []


def _of_matrices(matrices: pl.DataFrame, doubtful: pl.DataFrame) -> list[str]:
    classes = matrices["qc_class"].fill_null("not classed")
    counts = {name: int((classes == name).sum()) for name in (*CLASSES, "not classed")}
    shown = listed(f"{count:,} {name}" for name, count in counts.items() if count)
    if len(matrices) == matrices["qc_class"].count() == 1:
        return [sentence(f"The matrix is {classes[0]}: {matrices['qc_reason'][0]}")]
    details = [f"Matrices: {shown}."] if shown else []
    if 0 < len(doubtful) < FEWEST_FOR_SHARES:
        worst = doubtful.sort(pl.col("qc_class") != BAD, -pl.col("p_bad"))
        details.append(f"In doubt, worst first: {listed_matrices(worst)}.")
    return details
