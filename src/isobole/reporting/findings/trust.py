"""Whether the screen can be trusted."""

from collections.abc import Sequence

import polars as pl

from isobole.errors import listed
from isobole.quality.classifier import BAD, GOOD, MEDIUM
from isobole.quality.controls import GOOD_Z_PRIME
from isobole.quality.plates import PlateQuality
from isobole.quality.screen import screen_verdict
from isobole.reporting.findings.finding import CAUTION, FINE, POOR, Finding, is_or_are
from isobole.reporting.frames import counted, has, the
from isobole.screen.quality import Quality

_TRUST = "Can it be trusted?"
_FEWEST_FOR_SHARES = 10


def trust(quality: Quality | None, plates: PlateQuality) -> Finding:
    table, details = plates.plates, _plates(plates.plates)
    failed = table.filter(~pl.col("passed")).height
    matrices = pl.DataFrame(schema={"qc_class": pl.String}) if quality is None else quality.matrices
    classes, verdict = matrices["qc_class"].drop_nulls(), screen_verdict(table, matrices)
    if matrices.height == len(classes) == 1:
        return _one_quality(matrices, details)
    details = [*_classes(matrices), *details]
    controls_work = verdict.z_prime is None or verdict.z_prime > GOOD_Z_PRIME
    doubtful = int((classes != GOOD).sum())
    if controls_work and 0 < doubtful < len(classes) < _FEWEST_FOR_SHARES:
        answer = f"In part: {doubtful} of {len(classes)} matrices {is_or_are(doubtful)} in doubt."
        return Finding(_TRUST, answer, details, CAUTION)
    passed, reasons = verdict.passed, verdict.text.partition(": ")[2]
    details.append(reasons[:1].upper() + reasons[1:])
    if passed is False or 2 * failed >= table.height > 0:
        return Finding(_TRUST, "No: it does not pass quality control.", details, POOR)
    if passed is None:
        return Finding(_TRUST, "There is too little to judge it by.", details, CAUTION)
    if failed:
        answer = f"Yes, apart from {counted(failed, 'failed plate')}."
        return Finding(_TRUST, answer, details, CAUTION)
    return Finding(_TRUST, "Yes: it passes quality control.", details, FINE)


def held(doubts: Sequence[str], others: PlateQuality | None) -> Finding:
    details = [f"Left out until that is settled: {listed(doubts, most=4)}."]
    details += _plates(others.plates) if others else []
    answer = f"Not yet: {counted(len(doubts), 'finding')} on its plates must be settled."
    return Finding(_TRUST, answer, details, CAUTION)


def _plates(table: pl.DataFrame) -> list[str]:
    failed, flagged = table.filter(~pl.col("passed")), table.filter("passed", "flagged")
    details = []
    if failed.height:
        fate = "used as asked" if failed["used"].all() else "left out"
        fate = "partly used, as asked" if failed["used"].n_unique() > 1 else fate
        details.append(
            f"{failed.height:,} of {counted(table.height, 'plate')} failed, and "
            f"{is_or_are(failed.height)} {fate}: {listed(failed['plate'], most=2)}."
        )
    if flagged.height:
        details.append(f"{counted(flagged.height, 'plate')} passed with a flag; see Quality.")
    if has(table, "layout_fault"):
        faults = table["layout_fault"].drop_nulls()
        details.append(f"{len(faults):,} plates share a fault of their layout: {faults[0]}.")
    if not details and (has(table, "z_prime") or has(table, "residual_sd")):
        details.append(f"No fault was found on {the(table.height, 'plate')}.")
    return details


def _classes(matrices: pl.DataFrame) -> list[str]:
    classes = matrices["qc_class"].drop_nulls()
    looks = {GOOD: "sound", MEDIUM: "doubtful", BAD: "faulty"}
    counts = {f"{look} ({name})": (classes == name).sum() for name, look in looks.items()}
    shown = listed(f"{count:,} {look}" for look, count in counts.items() if count)
    return [f"Matrices: {shown}."] if shown else []


def _one_quality(matrices: pl.DataFrame, details: list[str]) -> Finding:
    answer, tone = {
        GOOD: ("Yes: the matrix looks sound.", FINE),
        MEDIUM: ("With care: the matrix is of Medium quality.", CAUTION),
        BAD: ("No: the matrix looks faulty.", POOR),
    }[matrices["qc_class"][0]]
    return Finding(_TRUST, answer, [f"{matrices['qc_reason'][0].capitalize()}.", *details], tone)
