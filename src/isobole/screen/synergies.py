"""The synergy of every matrix of a screen."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from isobole.errors import listed
from isobole.notices import Noted
from isobole.screen.over_time import over_time
from isobole.screen.quality import Quality
from isobole.synergy import calls
from isobole.synergy.indices.tables import Indices
from isobole.synergy.tables import OK, Results
from isobole.wells.matrices import Matrices


@dataclass(frozen=True, repr=False)
class Synergies(Results, Noted):
    """Tables joined by the number in `matrix`; docs/synergy.md lists their columns.

    `matrices` has a row for each matrix and `runs` for each of its runs. `cells` has each fitted
    matrix's full grid of doses, `curves` its single agents, and `wells` the wells that were used.
    `suspects` has the single agents, plates and batches that shift many matrices alike.
    """

    quality: Quality
    grouped: Matrices
    """Of `wells`."""
    settings: dict[str, Any]
    cpo: pl.DataFrame
    """Each fitted well's predictive ordinate, with the paper's model or a Bayes factor."""
    indices: Indices | None = None
    """The tables behind the indices in `matrices`, if the screen has pairs."""

    @property
    def hits(self) -> pl.DataFrame:
        """The synergistic matrices, then the mixed and the antagonistic, the surest first."""
        call = pl.col("call")
        kind = call.replace_strict({calls.SYNERGISTIC: 0, calls.MIXED: 1}, default=2)
        doubt = (
            pl.when(call=calls.ANTAGONISTIC)
            .then("synergy_upper")
            .otherwise(-pl.col("synergy_lower"))
        )
        return self.matrices.filter(call.is_in(calls.HITS)).sort(kind, doubt, maintain_order=True)

    @property
    def over_time(self) -> pl.DataFrame:
        """Each pair's synergy at each of its sample's times; empty if there is only one."""
        return over_time(self.matrices, self.quality.checked)

    def overview(self, most: int = 12) -> tuple[pl.DataFrame, str]:
        """The main columns of a small screen, or of the best of a large one, and a title."""
        table, title = self.matrices, "Synergy, in points of viability, with 95% intervals"
        if table.height > most:
            ranked = table.sort("synergy_lower", "bliss", descending=True, nulls_last=True)
            table = (ranked if self.hits.is_empty() else self.hits).head(most)
            title += ": the highest"
        shown = table.select(
            "sample",
            "^drug.$",
            pl.col("synergy").round(1),
            pl.col("synergy_lower", "synergy_upper").round(1).name.map(lambda name: name[8:]),
            "call",
            "evidence",
            pl.col("peak_synergy").round().cast(pl.Int64).alias("peak"),
            pl.col("bliss", "loewe").round(1),
            pl.col("qc_class").alias("quality"),
            pl.when(pl.col("status") != OK).then("status"),
        )
        return shown.select(column for column in shown if column.count()), title

    def __repr__(self) -> str:
        def counts(column: str) -> str:
            found = self.matrices[column].drop_nulls().value_counts().sort("count", column)
            return listed(f"{count:,} {name}" for name, count in found.reverse().iter_rows())

        lines = [repr(self.quality), f"Fits: {counts('status')}."]
        if counts("call"):
            lines.append(f"Calls: {counts('call')}.")
            if self.matrices.height == 1:
                lines.append(f"The combination is {self.matrices['verdict'][0]}.")
            if counts("evidence"):
                lines.append(f"Hits: {counts('evidence')}.")
            wider = (self.matrices["run_sd"] > 1.1 * self.run_variation.sd).sum()
            more = f", or more for {wider:,} whose runs or single agents vary more" if wider else ""
            if (self.matrices["shared_error"].abs() > 1).any():
                more += ", and errors that matrices share"
            lines.append(f"Intervals include an sd between runs of {self.run_variation}{more}.")
        return "\n".join(lines)
