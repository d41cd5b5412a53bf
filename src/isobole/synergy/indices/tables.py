"""Every index of every pair of a screen."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from isobole.numerics.tasks import Jobs, local, run_tasks
from isobole.synergy.indices import combination, median_effect, mic, musyc
from isobole.synergy.indices.cells import MatrixCells
from isobole.synergy.indices.fits import Fits
from isobole.synergy.indices.lines import rays, rows_and_columns
from isobole.synergy.indices.shifts import ic50_shifts
from isobole.synergy.texts import sharing_texts, sharing_texts_between
from isobole.wells.frames import joined, stacked
from isobole.wells.matrices import Matrices
from isobole.wells.typed import Units

CONSTANT_RATIO, CHECKERBOARD = "constant ratio", "checkerboard"

_MATRICES_A_TASK = 2048
_INDICES = ("^ci(_lower|_upper)?$", "^dri_.*$", "classical_ci", "note")
_ROUGH = pl.col(
    "^(.*_lower|.*_upper|dri_.|alone.|fold_shift)$"
)  # Seven digits serve, and a large screen has millions.


@dataclass(frozen=True)
class Indices:
    """Tables that the number in `matrix` joins."""

    matrices: pl.DataFrame
    combination_index: pl.DataFrame
    mixtures: pl.DataFrame
    median_effect: pl.DataFrame
    ic50_shifts: pl.DataFrame

    def details(self) -> dict[str, pl.DataFrame]:
        return {name: table for name, table in vars(self).items() if name != "matrices"}

    def emptied(self, reason: str) -> "Indices":
        blank = self.matrices.select("matrix", pl.when(False).then(pl.exclude("matrix")))
        notes = (pl.lit(reason).alias(name) for name in blank.columns if name.endswith("_note"))
        details = {name: table.clear() for name, table in self.details().items()}
        return Indices(blank.with_columns(notes), **details)


def pair_indices(
    grouped: Matrices,
    *,
    inhibition: float,
    with_musyc: bool,
    seed: int,
    jobs: Jobs,
    units: Units | None = None,
) -> Indices | None:
    """None if no matrix is of two drugs. `inhibition` is that of a MIC, in percent."""
    names = grouped.matrices
    names = names.filter(pl.col("drug3").is_null()) if 3 in grouped.slots else names
    chunks = list(names.select("matrix", "drug1", "drug2").iter_slices(_MATRICES_A_TASK))
    work = partial(_of_chunk, MatrixCells(grouped), inhibition, with_musyc, units or {})
    parts: dict[str, list[pl.DataFrame]] = {}
    grids = []
    for part, own in run_tasks(work, chunks, jobs=local(jobs)):
        grids += own
        for name, table in vars(part).items():
            parts.setdefault(name, []).append(table)
    if not parts:
        return None
    for name in parts:
        parts[name] = sharing_texts_between(parts[name])
    tables = {"matrices": stacked(parts.pop("matrices"))}
    tables |= {name: pl.concat(own) for name, own in parts.items()}
    if with_musyc:
        fit = partial(musyc.fit_musyc, seed)
        found = run_tasks(fit, grids, jobs=jobs, description="Fitting MuSyC")
        by_matrix = {grid["matrix"][0]: row for grid, row in zip(grids, found, strict=True)}
        more = musyc.musyc_table(names, by_matrix)
        tables["matrices"] = joined(tables["matrices"], "matrix", [more])
    return Indices(**tables)


def _of_chunk(
    source: MatrixCells, inhibition: float, with_musyc: bool, units: Units, names: pl.DataFrame
) -> tuple[Indices, list[pl.DataFrame]]:
    cells = source.of(names)
    on_rays, constant = rays(cells.table)
    with np.errstate(all="ignore"):  # What lies out of range is worked out, and then left empty.
        fits = Fits(cells, pl.concat([rows_and_columns(cells.table), on_rays]))
        effects = combination.at_effects(fits, names, constant)
        mixtures, shifts = combination.at_mixtures(fits, names), ic50_shifts(fits, names)
    lines = median_effect.straight_lines(fits)
    effects = median_effect.with_classical_index(effects, lines, pl.col("effect") / 100)
    mixtures = mixtures.with_columns(viability=fits.cells["viability"].gather(mixtures["cell"]))
    mixtures = median_effect.with_classical_index(mixtures, lines, 1 - pl.col("viability"))
    fics = mic.fic_indices(fits, names, inhibition, units)
    cleared = mic.checkerboards(fits.cells).join(fics.drop_nulls("fici_wells"), "matrix", "semi")
    designs = pl.concat(
        table.with_columns(design=pl.lit(name))
        for name, table in ((CONSTANT_RATIO, constant), (CHECKERBOARD, cleared))
    )
    parts = [
        designs.unique("matrix", keep="first"),
        combination.headlines(fits, names, effects),
        fics,
    ]
    details = (
        effects.select("matrix", "ray", "effect", "^(dose|alone)[12]$", *_INDICES),
        mixtures.select("matrix", "^dose.$", "effect", *_INDICES),
        median_effect.median_effects(lines, effects),
        shifts,
    )
    compact = (table.with_columns(_ROUGH.cast(pl.Float32)) for table in details)
    table = joined(names.select("matrix"), "matrix", parts)
    indices = Indices(*map(sharing_texts, (table, *compact)))
    return indices, musyc.grids_for_musyc(fits) if with_musyc else []
