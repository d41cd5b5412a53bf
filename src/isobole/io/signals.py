"""Raw signals as viability, each by the controls of its own experiment."""

import polars as pl

from isobole.errors import InputError, listed
from isobole.io.options import ReadOptions
from isobole.io.parts import Origin
from isobole.io.plates.roles import UNTREATED_ROLES, normalised, with_roles
from isobole.notices import note
from isobole.wells.addresses import standard_wells
from isobole.wells.checks import checked, refuse
from isobole.wells.names import unify_names
from isobole.wells.schema import DAY_ZERO, EMPTY, POSITIVE, TREATED

_SIGNAL, _ROLE = pl.col("signal"), pl.col("role")


def from_signals(table: pl.DataFrame, origin: Origin, options: ReadOptions) -> pl.DataFrame:
    if "control_signal" in table.columns:
        control = pl.col("control_signal").replace(0.0, None)
        level = (pl.col("^day0_signal$") / control).name.map(lambda _: DAY_ZERO)
        return table.with_columns(level, viability=_SIGNAL / control)
    pair = pl.concat_str("drug1", "drug2", separator=" + ")
    table = with_roles(table.with_columns(_pair=pair), options)
    checked(table, ())
    table = unify_names(table, ["sample"])
    on_plates = "plate" in table.columns
    if not on_plates:
        table = table.with_columns(plate=pl.lit(f"{origin.stem} {origin.sheet}".strip() or "1"))
    refuse(table, pl.col("plate").is_null(), "plate", "Name the plate in every row.")
    if "well" in table.columns:
        table = _with_each_well_once(table.with_columns(standard_wells(table["well"])))
    table, early = _apart_from_day_zero(table)
    table = normalised(_with_experiments(table, on_plates))
    table = table.with_columns(
        plate=pl.concat_str("plate", "_own", separator=" ", ignore_nulls=True)
    )
    return _with_day_zero(table, early).drop("_own", "_pair")


def _with_each_well_once(table: pl.DataFrame) -> pl.DataFrame:
    twice = pl.struct("plate", "well").is_duplicated() & pl.col("well").is_not_null()
    for label in ("sample", "batch", "block", "duration", "replicate"):  # Plates count in these.
        if label in table.columns and table.select(twice.any()).item():
            named = pl.concat_str(label, "plate", separator=" ", ignore_nulls=True)
            table = table.with_columns(plate=named) if table[label].n_unique() > 1 else table
    refuse(table, twice, "well", "List each well of a plate once.")
    return table


def _with_experiments(table: pl.DataFrame, on_plates: bool) -> pl.DataFrame:
    """Add `_own`: what, within a plate, has untreated wells of its own."""
    table = table.with_columns(_own=pl.lit(None, pl.String))
    labels = ("duration", "batch", *(() if on_plates else ("block", "replicate", "_pair")))
    within = ["plate", "sample", "_own"]
    for label in (name for name in labels if name in table.columns):
        groups = table.group_by(*within, label).agg(
            controls=_SIGNAL.filter(_ROLE.is_in(UNTREATED_ROLES)).count() > 0,
            treated=(_ROLE == TREATED).any(),
        )
        have = groups.filter("treated").filter(pl.len().over(within) > 1)["controls"]
        # Another day's or time's controls are never borrowed, unless they share the plate.
        if have.any() and (have.all() or (label in labels[:2] and not on_plates)):
            own = pl.col(label).cast(pl.String)
            first = own.filter(_ROLE == TREATED).min().over(within)
            own = pl.when(_ROLE.is_in([POSITIVE, EMPTY])).then(own.fill_null(first)).otherwise(own)
            joined = pl.concat_str("_own", own, separator=" ", ignore_nulls=True).replace("", None)
            table = table.with_columns(_own=joined)
    return table


def _apart_from_day_zero(table: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    if "duration" not in table.columns:
        return table, table.clear()
    hours = table["duration"].cast(pl.String).str.extract(r"(\d+\.?\d*)").cast(pl.Float64)
    start = pl.col("start")
    whole_plate = (start.any() & start.all()).over("plate")  # For wells that are in no map.
    at_start = table.select("plate", start=hours == 0).select(start.fill_null(whole_plate))["start"]
    if at_start.all():
        raise InputError("Every plate was read at time 0. Give the assay plates too.")
    return table.filter(~at_start), table.filter(at_start)


def _with_day_zero(wells: pl.DataFrame, early: pl.DataFrame) -> pl.DataFrame:
    """Keep the wells read at dosing, marked, and give their level to the later ones."""
    blank = _SIGNAL.filter(_ROLE == POSITIVE).mean().over("plate").fill_null(0.0)
    early = early.with_columns(_net=_SIGNAL - blank).filter(~_ROLE.is_in([POSITIVE, EMPTY]))
    if (early := early.drop_nulls("sample")).is_empty():
        return wells
    plates = listed(early["plate"].unique(maintain_order=True))
    note(
        "day-zero", f"Wells read at time 0 have the role {DAY_ZERO}, and are not fitted: {plates}."
    )
    net = pl.col("_net").drop_nulls().sort()
    middle_half = net.slice(net.len() // 4, net.len() - 2 * (net.len() // 4))
    levels = early.group_by("sample").agg(_net=middle_half.mean())
    # Viability is linear in the signal, so their ranges give the signal that is 1.
    span = pl.col("signal", "viability").max() - pl.col("signal", "viability").min()
    slopes = wells.group_by("plate", "sample").agg(span).join(levels, on="sample")
    slopes = slopes.select(
        "plate", "sample", (pl.col("_net") * pl.col("viability") / _SIGNAL).alias(DAY_ZERO)
    )
    wells = wells.join(slopes, on=["plate", "sample"], how="left", maintain_order="left")
    early = early.drop("_net", r"^(drug|unit)\d$").with_columns(
        pl.col(r"^dose\d$").fill_null(0.0) * 0, role=pl.lit(DAY_ZERO)
    )
    return pl.concat([wells, early], how="diagonal_relaxed")
