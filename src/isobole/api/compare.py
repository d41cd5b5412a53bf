"""`compare`: which pairs differ between groups of samples."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated

import polars as pl

from isobole.api.opening import Opening, Source
from isobole.errors import InputError, choose, listed, located, require_shares, unknown
from isobole.io.options import FilePath
from isobole.io.read import read_table
from isobole.notices import Noted, warn
from isobole.numerics.tasks import Jobs
from isobole.options import About, Seed, verb
from isobole.ranking.comparison import compare_groups
from isobole.reporting.contents import Contents
from isobole.reporting.report import write_results
from isobole.screen.analysis import METHODS
from isobole.screen.growth import Correction
from isobole.screen.measures import MEASURES, values_of
from isobole.wells.checks import as_polars
from isobole.wells.names import fold, folded, unify_names
from isobole.wells.schema import Frame

_SAMPLE_HEADERS = ("sample", "cell line", "cell_line", "strain")


@dataclass(frozen=True, repr=False)
class Comparison(Noted):
    table: pl.DataFrame
    """A row for each pair and two groups, the surest differences first."""
    values: pl.DataFrame
    """Each sample's own value."""
    measure: str
    fdr: float

    def contents(self) -> Contents:
        sheets = {"Comparison": self.table, "By sample": self.values}
        return Contents(comparison=self, sheets=sheets, notices=self.notices)

    def write(self, folder: FilePath) -> None:
        tables = {"comparison.csv": self.table, "by_sample.csv": self.values}
        write_results(folder, "compare", tables, self.contents())

    def __repr__(self) -> str:
        tests, found = self.table["differs"].count(), self.table["differs"].sum()
        if not tests:
            return f"Nothing could be tested. {self.table['note'][0]}"
        return (
            f"{found:,} of {tests:,} comparisons show a difference in {self.measure}, at a false "
            f"discovery rate of {100 * self.fdr:g}%."
        )


@verb
def compare(
    source: Source,
    *,
    groups: Annotated[
        Frame | FilePath, About("A table with a column sample.", "TABLE", typed=Path)
    ],
    by: Annotated[str, About("Its column that names each sample's group.", "COLUMN")],
    measure: Annotated[
        str | None, About("synergy or efficacy.", "NAME", "synergy", choices=MEASURES)
    ] = None,
    fdr: Annotated[float, About("The share of differences that may be false.")] = 0.05,
    method: Annotated[
        str, About("quick, auto, nuts or scores, as in analyze.", "NAME", choices=METHODS)
    ] = "quick",
    correction: Correction,
    checkpoint: FilePath | None = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    opening: Opening,
) -> Comparison:
    """Test which pairs differ in synergy or efficacy between groups of samples.

    Each sample counts once, however many wells and runs it has. Every two groups are compared.
    """
    choose("measure", measure or MEASURES[0], dict.fromkeys(MEASURES))
    require_shares(fdr=fdr)
    screen = opening.screen(source)
    members = _members(groups, by, screen.wells["sample"].drop_nulls().unique().sort())
    kept = Path(checkpoint) if checkpoint else None
    values, name = values_of(screen, members, measure, method, correction, kept, seed, jobs)
    _require_two(values, "with usable combinations")
    pair = values.select("^drug.$").columns
    table = compare_groups(values, pair, fdr)
    reasons = values.group_by(pair).agg(reason=pl.col("note").drop_nulls().min())
    table = table.join(reasons, pair, "left", nulls_equal=True, maintain_order="left")
    table = table.with_columns(note=pl.coalesce("reason", "note")).drop("reason")
    return Comparison(table, values, name, fdr)


def _members(groups: Frame | FilePath, by: str, samples: pl.Series) -> pl.DataFrame:
    """`sample, group`, with the samples spelled as the screen has them."""
    is_file = isinstance(groups, str | PathLike)
    table = read_table(groups) if isinstance(groups, str | PathLike) else as_polars(groups)
    headers = {fold(header): header for header in table.columns}
    with located(groups if is_file else "The table of groups"):
        if not (named := [headers[name] for name in _SAMPLE_HEADERS if name in headers]):
            raise InputError(f"It needs a column sample, and has {listed(table.columns)}.")
        if fold(by) not in headers:
            raise unknown("column", by, table.columns)
        table = table.select(
            key=folded(pl.col(named[0]).cast(str)),
            group=pl.col(headers[fold(by)]).cast(str).str.strip_chars().replace("", None),
        )
        table = unify_names(table.drop_nulls(), ["group"]).unique().sort("key")
        if len(twice := table.filter(pl.col("key").is_duplicated())["key"].unique().sort()):
            raise InputError(f"These samples are in more than one group: {listed(twice)}.")
        known = samples.to_frame("sample").with_columns(key=folded("sample"))
        members = known.join(table, "key").drop("key")
        _require_two(members, f"of the screen ({listed(samples, most=4)})")
    if len(left := known.join(table, "key", "anti")["sample"]):
        warn("no-group", f"Left out the samples that have no {by}: {listed(left)}.")
    return members


def _require_two(members: pl.DataFrame, which: str) -> None:
    if (count := members["group"].n_unique()) < 2:
        raise InputError(f"A comparison needs two groups, and the samples {which} are in {count}.")
