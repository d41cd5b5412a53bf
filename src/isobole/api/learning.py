"""The first steps of every command that fits a model."""

import logging
from collections.abc import Collection

import polars as pl

from isobole.api.sources import read_measured
from isobole.campaign.record import SAMPLE_ROLE
from isobole.errors import InputError
from isobole.io.read import FilePath, Source, read_conditions
from isobole.quality.controls import usable_wells
from isobole.quality.matrices import bad_runs
from isobole.wells.connections import name_the_gaps
from isobole.wells.names import listed_matrices
from isobole.wells.requests import standardised
from isobole.wells.schema import MATRIX, Frame, has_doses
from isobole.wells.table import measurements, order_pairs

log = logging.getLogger(__name__)


def wells_to_fit(source: Source, keep_plates: Collection[str] = ()) -> pl.DataFrame:
    """The measurements of one or two drugs, on plates that passed quality control."""
    given = usable_wells(read_measured(source), keep_plates=keep_plates)
    wells = measurements(given)
    if not has_doses(given):
        name_the_gaps(given)
    if "drug3" in wells.columns:
        triples = wells["drug3"].count()
        log.warning("Left out %s wells of three drugs: use follow-up for them.", f"{triples:,}")
        wells = wells.filter(pl.col("drug3").is_null()).drop(
            "drug3", "dose3", "unit3", strict=False
        )
    if wells["drug1"].null_count() == len(wells):
        raise InputError("No well has one or two drugs at a dose above 0: there is nothing to fit.")
    return wells


def only_sample(wells: pl.DataFrame | None) -> str | None:
    """With one sample measured, a table of conditions need not name it."""
    return wells["sample"][0] if wells is not None and wells["sample"].n_unique() == 1 else None


def requested(source: Frame | FilePath, wells: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A table of conditions as it was given, and standardised row for row."""
    given = read_conditions(source, doses=has_doses(wells), sample_name=only_sample(wells))
    return given, standardised(given, wells)


def split_off_bad(wells: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The wells outside the Bad runs of Bad matrices, and those inside, which a warning names.

    Wells that a campaign chose one by one, over plates and weeks, are no matrix to judge as one.
    """
    scattered = pl.lit(False)
    if {SAMPLE_ROLE, "round"} <= set(wells.columns):
        scattered = pl.col("round").is_not_null() & pl.col("drug2").is_not_null()
        scattered &= pl.col("block").is_null() if "block" in wells.columns else True
    if not has_doses(wells) or not (judged := wells.filter(~scattered))["drug2"].count():
        return wells, wells[:0]
    runs = bad_runs(judged)
    key = [name for name in runs.columns if name in wells.columns]
    wells = order_pairs(wells)
    sound, bad = (wells.join(runs, key, how, nulls_equal=True) for how in ("anti", "semi"))
    if len(matrices := runs.select(MATRIX).unique(maintain_order=True)):
        log.warning(
            "Left out %s Bad matrices (%s)%s. `isobole qc` says why; --keep-bad keeps them.",
            f"{len(matrices):,}",
            listed_matrices(matrices),
            ", but for their sound runs" if len(sound.join(matrices, MATRIX, "semi")) else "",
        )
    return sound, bad
