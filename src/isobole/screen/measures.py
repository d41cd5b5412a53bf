"""One number for each sample and pair, on which samples can be compared."""

from pathlib import Path

import polars as pl

from isobole.errors import InputError
from isobole.numerics.tasks import Jobs
from isobole.remedies import Option
from isobole.screen.analysis import Testing, synergies_of
from isobole.screen.growth import Correction
from isobole.screen.screen import Screen
from isobole.synergy.indices.cells import averaged
from isobole.synergy.model import surface_model
from isobole.wells.matrices import Matrices, group_matrices
from isobole.wells.schema import MATRIX, has_doses
from isobole.wells.table import order_pairs

SYNERGY, EFFICACY = MEASURES = "synergy", "efficacy"


def values_of(
    screen: Screen,
    members: pl.DataFrame,
    measure: str | None,
    method: str,
    correction: Correction,
    checkpoint: Path | None,
    seed: int,
    jobs: Jobs,
) -> tuple[pl.DataFrame, str]:
    """`sample, group`, the drugs, `value` and `note` for the `members`; and the value's name."""
    if not has_doses(screen.wells):
        if measure or correction.is_wanted:
            raise InputError("This table has one number a pair, so only that can be compared.")
        table = order_pairs(screen.modelled).group_by(MATRIX).agg(pl.col("value").mean())
        return _finished(table.with_columns(note=pl.lit(None, pl.String)), members), "value"
    wells = screen.usable.join(members, "sample", "semi")
    corrected = measure == EFFICACY and correction.is_wanted
    grouped = group_matrices(correction.applied(wells) if corrected else wells)
    cells = _cells(grouped)
    if measure == EFFICACY:
        return _finished(_efficacy(cells, grouped), members), EFFICACY
    testing = Testing(method=method, **vars(correction))
    found = synergies_of(screen, surface_model(None), testing, checkpoint, seed, jobs).matrices
    names = grouped.matrices.drop("matrix").columns
    found = found.select(*names, value=pl.coalesce("synergy", "bliss"))
    unlike = pl.lit("Its doses differ between samples, which can itself change synergy.")
    notes = cells.group_by("matrix").agg(note=pl.when(~pl.col("shared").all()).then(unlike))
    table = grouped.matrices.join(found, names, nulls_equal=True).join(notes, "matrix")
    if len(table) and not table["value"].count():
        raise InputError(
            "Synergy needs each drug alone in the same sample. Add single agents, or give ",
            *(Option("measure", EFFICACY), "."),
        )
    return _finished(table, members), SYNERGY


def _cells(grouped: Matrices) -> pl.DataFrame:
    """Each matrix's mixtures, and whether they are `shared` by all the samples of its pair."""
    levels, drugs = ([f"{name}{n}" for n in grouped.slots] for name in ("level", "drug"))
    runs = averaged(grouped.combinations, "run", *levels).join(grouped.runs, "run")
    cells = runs.group_by("matrix", *levels).agg(pl.col("viability").mean())
    shared = pl.len().over(*drugs, *levels) == pl.col("matrix").n_unique().over(drugs)
    return cells.join(grouped.matrices, "matrix").with_columns(shared=shared)


def _efficacy(cells: pl.DataFrame, grouped: Matrices) -> pl.DataFrame:
    shared = pl.col("shared")
    apart = pl.lit("No mixture was measured in all of its samples, so efficacy does not compare.")
    means = cells.group_by("matrix").agg(
        value=(100 - 100 * pl.col("viability").filter(shared).mean()).round(9),
        note=pl.when(~shared.any()).then(apart),
    )
    return grouped.matrices.join(means, "matrix")


def _finished(table: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    table = table.join(members, "sample").select("^drug.$", "group", "sample", "value", "note")
    return table.sort(pl.exclude("value", "note"))
