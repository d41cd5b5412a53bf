"""Everything that is checked on plates, gathered into one row a plate and one a well."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from isobole.errors import InputError, listed
from isobole.notices import warn
from isobole.numerics.tasks import Jobs
from isobole.quality.controls import GOOD_Z_PRIME, KEPT, described_wells, judged_plates
from isobole.quality.faults import COLUMN, DRIFT, EDGE, ROTATED, ROW
from isobole.quality.repeats import condition_columns, copied_plates, discordant
from isobole.quality.spatial import spatial_findings
from isobole.wells.addresses import ROW_NAMES, rows_and_columns
from isobole.wells.frames import joined
from isobole.wells.levels import with_levels
from isobole.wells.normalisation import failed_controls
from isobole.wells.schema import NEGATIVE, POSITIVE, TREATED
from isobole.wells.table import order_pairs

_FLAGS = {DRIFT: "drift", EDGE: "edge_effect", ROW: "row_stripe", COLUMN: "column_stripe"}
_NOTABLE_SHARE_DISCORDANT = 0.02

# What dozens of plates share is the screen's fault. Flagging each would bury the odd ones.
_OWN = pl.col("shared_by") < 24


@dataclass(frozen=True)
class PlateQuality:
    plates: pl.DataFrame
    """One row a plate: control statistics, `passed`, `used`, `flagged`, `reason` and each flag."""
    findings: pl.DataFrame
    """`plate, kind, where, points, shared_by`: each drift, edge effect, stripe and rotation."""
    wells: pl.DataFrame
    """For each well, in order: `plate, well, row, column, role, viability, residual, flag`, and
    its sample and treatments."""


def check_plates(
    wells: pl.DataFrame,
    *,
    expected: pl.Series | None = None,
    keep_plates: Collection[str] = (),
    jobs: Jobs = None,
) -> PlateQuality:
    """Check a table from `as_wells`. `expected` is a model's viability for each row, or null."""
    table = prepared(wells, expected)
    plates = judged_plates(table, keep_plates)
    table = table.join(plates.select("plate", "passed"), "plate", "left", maintain_order="left")
    placed = table.drop_nulls(["plate", "row"])
    findings, residuals = spatial_findings(placed, jobs)
    table = table.join(residuals, "index", "left", maintain_order="left")
    compared = (pl.col("role") == TREATED) & pl.col("passed").fill_null(True)
    replicates = table.with_columns(pl.when(compared).then("viability"))
    table = table.with_columns(discordant(replicates, condition_columns(table)))
    counts = table.group_by("plate").agg(
        discordant_wells=pl.col("discordant").sum(), residual_sd=100 * pl.col("residual").std()
    )
    plates = joined(plates, "plate", [counts, _by_plate(findings), copied_plates(table)])
    return PlateQuality(_with_reasons(plates), findings, _flagged_wells(table, findings))


def prepared(wells: pl.DataFrame, expected: pl.Series | None) -> pl.DataFrame:
    if expected is not None and len(expected) != len(wells):
        raise InputError(f"Give one expected value a well: {len(wells):,}, not {len(expected):,}.")
    table = described_wells(wells)
    places = rows_and_columns(table["well"], strict=False)
    strange = table["well"].filter(places["row"].is_null() & table["plate"].is_not_null())
    if strange.count():
        names = listed(map(repr, strange.drop_nulls().unique().sort()), most=3)
        warn("well-names", f"No spatial checks for wells {names}: name them like A1 or P24.")
    treatments = pl.col("^(drug|dose|unit)[123]$")
    table = table.select(
        *("sample", treatments, "plate", "well", "role", "corner", "batch", "signal", "viability"),
        pl.col(f"^{KEPT}$"),
        *places,
        expected=pl.lit(expected, pl.Float64).fill_nan(None),
    )
    return with_levels(order_pairs(table)).with_row_index("index")


def _by_plate(findings: pl.DataFrame) -> pl.DataFrame:
    kind, points = pl.col("kind"), pl.col("points")
    size = points.abs().round().cast(pl.Int64)
    way = pl.when(points > 0).then(pl.lit("high")).otherwise(pl.lit("low"))
    note = (
        pl.when(kind == ROTATED)
        .then(pl.lit("looks rotated by 180 degrees"))
        .when(kind == DRIFT)
        .then(
            pl.format(
                "drift: a gradient of {} points from {}",
                size * points.sign().cast(pl.Int64),
                "where",
            )
        )
        .when(kind == EDGE)
        .then(pl.format("edge effect: outer wells are {} points {}", size, way))
        .otherwise(pl.format("stripe: {} {} is {} points {}", kind, "where", size, way))
    )
    sharing = pl.col("shared_by")
    note += (
        pl.when(sharing > 1).then(pl.format(" on {} plates of one layout", sharing)).fill_null("")
    )
    return findings.group_by("plate").agg(
        *(((kind == name) & _OWN).any().alias(flag) for name, flag in _FLAGS.items()),
        rotated=(kind == ROTATED).any(),
        spatial=note.filter(_OWN).str.join("; ").replace("", None),
        layout_fault=note.filter(~_OWN).str.join("; ").replace("", None),
    )


def _with_reasons(plates: pl.DataFrame) -> pl.DataFrame:
    z_prime, count = pl.col("z_prime"), pl.col("discordant_wells")
    notes = pl.concat_str(
        pl.when(pl.col("rotated").is_null() | ~pl.col("rotated")).then("failure"),
        pl.when(pl.col("passed") & (z_prime <= GOOD_Z_PRIME)).then(
            pl.format("Z' is only {}", z_prime.round(2))
        ),
        pl.when(pl.col("failure").ne_missing(pl.col("departure"))).then("departure"),
        "spatial",
        pl.when(count > _NOTABLE_SHARE_DISCORDANT * pl.col("wells")).then(
            pl.format("{} wells disagree with their replicates by over 0.5", count)
        ),
        "copied",
        separator="; ",
        ignore_nulls=True,
    ).replace("", None)
    first = ["plate", "z_prime", "passed", "reason", "used", "flagged"]
    return plates.with_columns(
        pl.col(*_FLAGS.values(), "rotated").fill_null(False),
        reason=notes,
        flagged=notes.is_not_null(),
        copied=pl.col("copied").is_not_null(),
    ).select(*first, pl.exclude(*first, "spatial", "window"))


def _flagged_wells(table: pl.DataFrame, findings: pl.DataFrame) -> pl.DataFrame:
    numbers = {name: str(number) for number, name in enumerate(ROW_NAMES, 1)}
    for line in (ROW, COLUMN):
        place = pl.col("where").replace(numbers).cast(pl.Int64).alias(line)
        stripes = findings.filter(_OWN, kind=line).select("plate", place).unique()
        stripes = stripes.with_columns(pl.lit(f"{line} stripe").alias(f"{line}_stripe"))
        table = table.join(stripes, ["plate", line], "left", maintain_order="left")
    is_control = pl.col("role").is_in([NEGATIVE, POSITIVE]) & pl.col("plate").is_not_null()
    controls = table.filter(is_control).with_columns(signal=pl.coalesce("signal", "viability"))
    controls = controls.select(
        "index",
        failed=pl.when(failed_controls(controls)).then(pl.lit("outlying control")),
        departure=pl.col("viability") - pl.col("viability").median().over("plate", "role"),
    )
    flag = pl.concat_str(
        "failed",
        pl.when("discordant").then(pl.lit("disagrees with its replicates")),
        *(f"{line}_stripe" for line in (ROW, COLUMN)),
        separator="; ",
        ignore_nulls=True,
    )
    return (
        table.join(controls, "index", "left", maintain_order="left")
        .select(
            *("plate", "well", "row", "column", "role", "viability"),
            residual=pl.coalesce("residual", "departure"),
            flag=flag.replace("", None),
        )
        .hstack(table.select("sample", "^(drug|dose|unit)[123]$"))
    )
