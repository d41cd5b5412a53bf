"""Which plates and matrices to trust."""

from dataclasses import dataclass

import polars as pl

from isobole.io.reading import Reading
from isobole.notices import Noted
from isobole.numerics.tasks import Jobs
from isobole.quality.plates import PlateQuality, check_plates
from isobole.quality.screen import bliss_by_class
from isobole.screen.log import Entry, of_answers, of_plates
from isobole.screen.screen import Screen
from isobole.screen.verdict import Verdict, verdict_on
from isobole.synergy.classical import Scores, classical_scores
from isobole.wells.matrices import Matrices


@dataclass(frozen=True, repr=False)
class Quality(PlateQuality, Noted):
    """The tables are described in docs/quality.md."""

    verdict: Verdict
    reading: Reading
    log: list[Entry]
    """Every finding, answer, exclusion and amendment."""
    matrices: pl.DataFrame
    runs: pl.DataFrame
    bliss_by_class: pl.DataFrame
    checked: pl.DataFrame
    """The table of wells without the plates that are not `used`."""
    grouped: Matrices
    """`checked` as matrices, in the order of `matrices` and `runs`."""
    excess: pl.DataFrame
    """Each combination's `row` in `checked`, and its excess over each reference, in points."""

    def tables(self) -> dict[str, pl.DataFrame]:
        """Each table under the name of its file."""
        return {
            "plates.csv": self.plates,
            "matrices.csv": self.matrices,
            "runs.csv": self.runs,
            "bliss_by_class.csv": self.bliss_by_class,
            "flagged_wells.csv": self.wells.drop_nulls("flag"),
            "screen.csv": pl.DataFrame([vars(self.verdict)]).drop("tone", "details"),
        }

    def __repr__(self) -> str:
        return str(self.verdict)


def quality_of(
    screen: Screen, expected: pl.Series | None, jobs: Jobs, scores: Scores | None = None
) -> Quality:
    """`scores` are those of `screen.grouped`, if they are known already."""
    wells, kept = screen.require_doses().wells, screen.options.keep_plates
    expected, history = screen.expected if expected is None else expected, screen.history()
    plates = check_plates(wells, expected=expected, keep_plates=kept, jobs=jobs)
    classed, scores = screen.matrix_quality, scores or classical_scores(screen.grouped)
    matrices = classed.matrices.with_columns(scores.matrices["bliss"])
    return Quality(
        **vars(plates),
        verdict=verdict_on(plates, screen.judged_matrices, history),
        reading=screen.reading,
        log=[*of_plates(plates), *history, *of_answers(screen.options)],
        matrices=matrices,
        runs=classed.runs,
        bliss_by_class=bliss_by_class(matrices),
        checked=screen.checked,
        grouped=screen.grouped,
        excess=scores.wells.select("row", "bliss", "loewe", "hsa"),
    )
