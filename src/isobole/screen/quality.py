"""Which plates and matrices to trust."""

from dataclasses import asdict, dataclass

import polars as pl

from isobole.errors import listed
from isobole.notices import Noted
from isobole.numerics.tasks import Jobs
from isobole.quality.classifier import CLASSES
from isobole.quality.plates import PlateQuality, check_plates
from isobole.quality.screen import Verdict, bliss_by_class, screen_verdict
from isobole.screen.screen import Screen
from isobole.synergy.classical import Scores, classical_scores
from isobole.wells.matrices import Matrices


@dataclass(frozen=True, repr=False)
class Quality(PlateQuality, Noted):
    """The tables are described in docs/quality.md."""

    verdict: Verdict
    matrices: pl.DataFrame
    runs: pl.DataFrame
    bliss_by_class: pl.DataFrame
    checked: pl.DataFrame
    """The table of wells without the plates that are not `used`."""
    grouped: Matrices
    """`checked` as matrices, in the order of `matrices` and `runs`."""
    scores: Scores
    """The classical scores of `grouped`."""

    def tables(self) -> dict[str, pl.DataFrame]:
        """Each table under the name of its file."""
        return {
            "plates.csv": self.plates,
            "matrices.csv": self.matrices,
            "runs.csv": self.runs,
            "bliss_by_class.csv": self.bliss_by_class,
            "flagged_wells.csv": self.wells.drop_nulls("flag"),
            "screen.csv": pl.DataFrame([asdict(self.verdict)]),
        }

    def __repr__(self) -> str:
        lines = [self.verdict.text]
        if len(self.plates):
            failed = self.plates.filter(~pl.col("passed"))["plate"]
            flagged = self.plates.filter("passed", "flagged")["plate"]
            lines.append(
                f"Plates: {len(self.plates):,}, of which {_some(failed, 'failed')} "
                f"and {_some(flagged, 'passed with a flag')}."
            )
            faults = self.plates["layout_fault"].drop_nulls().unique(maintain_order=True)
            lines += [f"Shared by many plates: {fault}." for fault in faults]
        classes = self.matrices["qc_class"].fill_null("not classed")
        counts = {name: (classes == name).sum() for name in (*CLASSES, "not classed")}
        shown = [f"{count:,} {name}" for name, count in counts.items() if count]
        return "\n".join([*lines, f"Matrices: {', '.join(shown) or 'none'}."])


def quality_of(screen: Screen, expected: pl.Series | None, jobs: Jobs) -> Quality:
    wells, kept = screen.require_doses().wells, screen.options.keep_plates
    plates = check_plates(wells, expected=expected, keep_plates=kept, jobs=jobs)
    classed, scores = screen.matrix_quality, classical_scores(screen.grouped)
    matrices = classed.matrices.with_columns(scores.matrices["bliss"])
    return Quality(
        **vars(plates),
        verdict=screen_verdict(plates.plates, classed.matrices),
        matrices=matrices,
        runs=classed.runs,
        bliss_by_class=bliss_by_class(matrices),
        checked=screen.checked,
        grouped=screen.grouped,
        scores=scores,
    )


def _some(plates: pl.Series, state: str) -> str:
    return f"{len(plates):,} {state}" + (f" ({listed(plates, most=3)})" if len(plates) else "")
