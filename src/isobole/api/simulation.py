"""The result of `simulate`."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from isobole.io.read import FilePath
from isobole.io.write import write_tables
from isobole.reporting.contents import Contents
from isobole.reporting.report import write_report


@dataclass(frozen=True, repr=False)
class Simulation:
    curve: pl.DataFrame
    """One row for each model, strategy, seed and round. Round 0 is the starting batch."""
    summary: pl.DataFrame
    chosen: pl.DataFrame
    holdout: pl.DataFrame
    settings: Mapping[str, object]

    def write(self, folder: FilePath) -> None:
        """Write the tables and `report.html`."""
        tables = {"curve.csv": self.curve, "summary.csv": self.summary}
        write_tables(
            tables | {"chosen.parquet": self.chosen, "holdout.parquet": self.holdout}, folder
        )
        sheets = {"Summary": self.summary}
        write_report(folder, Contents(curve=self.curve, settings=self.settings, sheets=sheets))

    def __repr__(self) -> str:
        return repr(self.summary)
