"""`qc`: what to trust; `analyze`: the synergy of every matrix; `fit_matrix`: the draws of one."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import polars as pl

from isobole.api.opening import Opening, Source
from isobole.errors import InputError
from isobole.io.options import FilePath
from isobole.numerics.tasks import Jobs
from isobole.options import About, Preset, Seed, verb
from isobole.reporting.contents import Contents
from isobole.reporting.report import write_results
from isobole.screen.analysis import Draws, Testing, posterior_of, synergies_of
from isobole.screen.indices import Numbers
from isobole.screen.quality import Quality, quality_of
from isobole.screen.synergies import Synergies
from isobole.synergy.field_kernels import KERNELS
from isobole.synergy.model import SurfaceModel, surface_model
from isobole.synergy.noise_kernels import LIKELIHOODS
from isobole.synergy.posterior import Posterior
from isobole.wells.units import drug_units

_MOST_CSV_ROWS = 1_000_000  # No spreadsheet opens more.
_KERNELS = "matern12, matern32, matern52, squared-exponential or rational-quadratic."


@dataclass(frozen=True, repr=False)
class QcResult(Quality):
    def contents(self) -> Contents:
        return Contents(quality=self, notices=self.notices)

    def write(self, folder: FilePath) -> None:
        """Write the tables, `report.html` and `results.xlsx`."""
        write_results(folder, "qc", self.tables(), self.contents())


@dataclass(frozen=True, repr=False)
class Analysis(Synergies):
    """What `analyze` returns: tables that are joined by the number in `matrix`."""

    def contents(self) -> Contents:
        return Contents(analysis=self, notices=self.notices)

    def write(self, folder: FilePath) -> None:
        """Write the report, and each table as CSV or, if no spreadsheet could open it, Parquet."""
        tables: dict[str, pl.DataFrame | pl.LazyFrame] = {**self.quality.tables()}
        tables |= {"matrices.csv": self.matrices, "hits.csv": self.hits}
        tables["suspects.csv"] = self.suspects.with_columns(unit=self._unit_of_suspects())
        tables |= {"over_time.csv": timed} if len(timed := self.over_time) else {}
        del tables["runs.csv"]
        names = self.matrices.select("matrix", "sample", "^(drug|unit).$")
        details = {name: getattr(self, name) for name in ("runs", "cells", "curves", "wells")}
        details |= {"cpo": self.cpo} if len(self.cpo) else {}
        for name, table in (details | (self.indices.details() if self.indices else {})).items():
            large = table.height > _MOST_CSV_ROWS
            labels = names.cast({pl.String: pl.Categorical}) if large else names
            file = f"{name}.{'parquet' if large else 'csv'}"
            tables[file] = table if name == "wells" else _labelled(table, labels)
        write_results(folder, "analyze", tables, self.contents())

    def _unit_of_suspects(self) -> pl.Expr:
        unit = pl.col("name").replace_strict(drug_units(self.wells), default=None).cast(pl.String)
        return pl.when(pl.col("dose").is_not_null()).then(unit)


def _labelled(table: pl.DataFrame, labels: pl.DataFrame) -> pl.LazyFrame:
    """With its matrices' names first and their units last. Its own columns are not copied."""
    rows = table.lazy().select("matrix").join(labels.lazy(), "matrix", maintain_order="left")
    both = pl.concat([rows, table.lazy().drop("matrix", "^unit.$")], how="horizontal")
    return both.select(pl.exclude("^unit.$"), "^unit.$")


@dataclass(frozen=True, kw_only=True)
class Surface:
    """A preset or a `model`, and what to change in it."""

    preset: Preset = None
    model: SurfaceModel | None = None
    kernel: Annotated[str | None, About(_KERNELS, "NAME", "matern32", choices=KERNELS)] = None
    likelihood: Annotated[
        str | None,
        About(
            "student, normal or robust.",
            "NAME",
            "student; normal in the paper",
            choices=LIKELIHOODS,
        ),
    ] = None
    noise_ratio: Annotated[
        float | None, About("Fix lambda: the variance of dead wells over that of untreated ones.")
    ] = None
    heteroscedastic: Annotated[bool | None, About("By default noise grows with viability.")] = None
    lower_asymptote: Annotated[bool | None, About("By default a drug may level off above 0.")] = (
        None
    )
    pc_prior: Annotated[bool | None, About("Use the penalised-complexity prior.")] = None

    def chosen(self) -> SurfaceModel:
        if self.preset and self.model:
            raise InputError("Give a preset or a model: surface_model(preset, ...) combines them.")
        changes = {k: v for k, v in vars(self).items() if v is not None}
        model = changes.pop("model", None) or surface_model(changes.pop("preset", None))
        return replace(model, **changes)


@verb
def qc(
    source: Source, *, expected: pl.Series | None = None, jobs: Jobs = None, opening: Opening
) -> QcResult:
    """Check a screen's plates, then class its matrices on the plates that passed.

    `expected` is a model's viability for each well, which sharpens the spatial tests.
    """
    return QcResult(**vars(quality_of(opening.screen(source), expected, jobs)))


@verb
def analyze(
    source: Source,
    *,
    testing: Testing,
    numbers: Numbers,
    surface: Surface,
    checkpoint: FilePath | None = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    opening: Opening,
) -> Analysis:
    """Check a screen's quality, score and fit every matrix, and call the hits.

    Finished fits are kept in the file `checkpoint`, and reused while their wells are unchanged.
    """
    model, kept = surface.chosen(), Path(checkpoint) if checkpoint else None
    found = synergies_of(opening.screen(source), model, testing, kept, seed, jobs, numbers)
    return Analysis(**vars(replace(found, quality=QcResult(**vars(found.quality)))))


@verb
def fit_matrix(
    source: Source,
    *,
    sample: str | None = None,
    drugs: tuple[str, str] | None = None,
    draws: Draws = None,
    surface: Surface,
    seed: Seed = 0,
    opening: Opening,
) -> Posterior:
    """The posterior of one matrix, for summaries of your own. Its drugs are alphabetical."""
    return posterior_of(opening.screen(source), sample, drugs, surface.chosen(), draws, seed)
