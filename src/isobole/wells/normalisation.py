"""Signals as viability, by each plate's own controls."""

import polars as pl

from isobole.errors import InputError, listed
from isobole.notices import note, warn
from isobole.numerics.robust import MAD_TO_SD
from isobole.wells.schema import NEGATIVE, POSITIVE

# A failed control is far from its fellows by both measures, so that a tight cluster of three
# or a noisy plate loses none.
_FAILED_SPREADS = 5 * MAD_TO_SD
_FAILED_SHARE_OF_WINDOW = 0.25


def failed_controls(wells: pl.DataFrame) -> pl.Series:
    """Which rows of `plate, role, signal` are control wells far from the others of their kind."""
    signal, kind = pl.col("signal"), ("plate", "role")
    high, low = (signal.filter(role=role).median().over("plate") for role in (NEGATIVE, POSITIVE))
    distance = pl.col("distance")
    return (
        wells.select(*kind, signal)
        .with_columns(
            distance=(signal - signal.median().over(kind)).abs(),
            window=(high - low.fill_null(0.0)).abs(),
        )
        .select(
            failed=pl.col("role").is_in([NEGATIVE, POSITIVE])
            & (distance > _FAILED_SPREADS * distance.median().over(kind))
            & (distance > _FAILED_SHARE_OF_WINDOW * pl.col("window"))
        )
        .to_series()
        .fill_null(False)
    )


def control_levels(wells: pl.DataFrame) -> pl.DataFrame:
    """Each `plate` with the mean signal of its sound `negative` and `positive` controls.

    A level is null where the plate has no such control. `failed` counts the wells left out.
    """
    sound = pl.when(~pl.col("failed")).then("signal")
    return (
        wells.select("plate", "role", "signal", failed_controls(wells))
        .group_by("plate", maintain_order=True)
        .agg(
            *(sound.filter(role=role).mean().alias(role) for role in (NEGATIVE, POSITIVE)),
            pl.col("failed").sum(),
        )
    )


def normalise(wells: pl.DataFrame) -> pl.DataFrame:
    """Add `viability` = (signal − positive) / (negative − positive) to `plate, role, signal`.

    Every row and column is kept. Without positive controls, a signal of 0 is viability 0. A plate
    whose controls give no scale gets no viability, and is named.
    """
    levels = control_levels(wells)
    floor = pl.col(POSITIVE).fill_null(0.0)
    levels = levels.with_columns(floor=floor, window=(pl.col(NEGATIVE) - floor).replace(0.0, None))
    _report(levels)
    scale = wells.select("plate").join(
        levels, on="plate", how="left", nulls_equal=True, maintain_order="left"
    )
    return wells.with_columns(viability=(pl.col("signal") - scale["floor"]) / scale["window"])


def _report(levels: pl.DataFrame) -> None:
    def plates(where: pl.Expr) -> str:
        return listed(levels.filter(where)["plate"])

    if levels[NEGATIVE].is_null().all():
        raise InputError(
            f"No negative control has a signal on plate {listed(levels['plate'])}, so there is "
            "nothing to normalise to. Give the untreated wells the role negative."
        )
    if names := plates(pl.col("window").is_null()):
        warn(
            "no-controls",
            f"No viability for plate {names}: the negative controls are missing or "
            "equal the positive.",
        )
    if names := plates(pl.col(POSITIVE).is_null() & pl.col("window").is_not_null()):
        note(
            "no-blanks", f"No positive control or blank on plate {names}: signal 0 is viability 0."
        )
    if names := plates(pl.col("failed") > 0):
        count = levels["failed"].sum()
        note("outliers", f"Normalised without {count} outlying control wells, on plate {names}.")
