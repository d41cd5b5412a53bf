"""`qc`: which plates and matrices to trust."""

from collections.abc import Collection
from dataclasses import asdict, dataclass

import polars as pl

from isobole.api.sources import read_wells
from isobole.errors import listed
from isobole.io.read import FilePath, Source
from isobole.io.write import write_tables
from isobole.numerics.tasks import Jobs
from isobole.quality.classifier import CLASSES, ClassifierSource, load_classifier
from isobole.quality.controls import without_failed
from isobole.quality.matrices import check_matrices
from isobole.quality.plates import check_plates
from isobole.quality.screen import Verdict, bliss_by_class, screen_verdict
from isobole.reporting.contents import Contents
from isobole.reporting.report import write_report
from isobole.synergy.classical import Scores, classical_scores
from isobole.wells.matrices import Matrices, group_matrices


@dataclass(frozen=True, repr=False)
class QcResult:
    """The tables are described in docs/quality.md."""

    verdict: Verdict
    plates: pl.DataFrame
    findings: pl.DataFrame
    wells: pl.DataFrame
    """A row for each well given, in order, with its `residual` and `flag`."""
    matrices: pl.DataFrame
    runs: pl.DataFrame
    bliss_by_class: pl.DataFrame
    usable: pl.DataFrame
    """The table of wells without the plates that are not `used`."""
    grouped: Matrices
    """`usable` as matrices, in the order of `matrices` and `runs`."""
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

    def write(self, folder: FilePath) -> None:
        """Write the tables, `report.html` and `results.xlsx`."""
        write_tables(self.tables(), folder)
        write_report(folder, Contents(quality=self))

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


def qc(
    source: Source,
    *,
    keep_plates: Collection[str] = (),
    classifier: ClassifierSource = None,
    rising: bool | None = None,
    expected: pl.Series | None = None,
    jobs: Jobs = None,
) -> QcResult:
    """Check a screen's plates, then class its matrices on the plates that passed.

    Args:
        source: A table of wells, or files.
        keep_plates: Failed plates to use anyway, or `["all"]`.
        classifier: A lab's own from `train_qc`, or its file.
        rising: Whether the readout rises with a drug's effect. By default the data settle it.
        expected: A model's viability for each well, which sharpens the spatial tests.
        jobs: Threads, or an executor.
    """
    classifier = load_classifier(classifier)
    wells = read_wells(source)
    plates = check_plates(wells, expected=expected, keep_plates=keep_plates, jobs=jobs)
    usable = without_failed(wells, plates.wells["plate"], plates.plates)
    grouped = group_matrices(usable)
    classed = check_matrices(grouped, classifier=classifier, rising=rising)
    scores = classical_scores(grouped)
    matrices = classed.matrices.with_columns(scores.matrices["bliss"])
    return QcResult(
        verdict=screen_verdict(plates.plates, classed.matrices),
        plates=plates.plates,
        findings=plates.findings,
        wells=plates.wells,
        matrices=matrices,
        runs=classed.runs,
        bliss_by_class=bliss_by_class(matrices),
        usable=usable,
        grouped=grouped,
        scores=scores,
    )


def _some(plates: pl.Series, state: str) -> str:
    names = f" ({listed(plates, most=3)})" if len(plates) else ""
    return f"{len(plates):,} {state}{names}"
