"""The D300e's run reports, set against the protocol."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from isobole.bench.transfers import BACKFILL
from isobole.errors import InputError, listed
from isobole.io.cells.numbers import with_numbers
from isobole.io.cells.opening import reading, sheets_if_any
from isobole.io.cells.sheets import Sheet
from isobole.io.tables.headers import key, split_unit
from isobole.io.tools.d300e import BACKFILL_FLUID
from isobole.notices import note
from isobole.wells.addresses import standard_wells
from isobole.wells.checks import LINE, refuse
from isobole.wells.schema import PLACE

SOURCE, BACKFILLED = "D300e", " normalization"
"""A planned transfer's `source_plate`. Its `source_well` is the fluid, and a backfill ends so."""

_TRANSFER = [*PLACE, "source_well"]
_NANOLITRES = {"pl": 1e-3, "nl": 1.0, "μl": 1e3, "ul": 1e3}
_CLOSE = 0.03  # Volumes are reported rounded, and the instrument may take the next step.
_SAME_PLATE = 0.95


def is_report(path: Path) -> bool:
    return bool(_tables(sheets_if_any(path)))


def run_of(path: Path) -> str:
    """The time of its first dispense, where it has one."""
    sheet, header = _tables(sheets_if_any(path))[0]
    names, *rows = sheet.head[header:]
    times = (row[n] for n, name in enumerate(names) if key(name) == "starttime" for row in rows)
    return next(filter(None, times), "")


def _tables(sheets: list[Sheet]) -> list[tuple[Sheet, int]]:
    """With their header rows. One with a row for each dispense comes first."""
    found = [
        (sheet, number)
        for sheet in sheets
        for number, row in enumerate(sheet.head)
        if "dispensedwell" in map(key, row)
    ]
    return sorted(found, key=lambda one: "fluidname" not in map(key, one[0].head[one[1]]))


def listed_in(path: Path, planned: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """`plate, well, source_well, given`. A plate with no Plate ID is known by what it got."""
    sheets = sheets_if_any(path)
    with reading(path):
        summaries = (sheet for sheet in sheets if key(sheet.origin.sheet) == "summary")
        if any("simulated" in map(key, row) for sheet in summaries for row in sheet.head):
            raise InputError(
                "This run was simulated, and dispensed nothing. Add the report of the real run."
            )
        report = _dispenses(*_tables(sheets)[0])
    named = {}
    if len(unnamed := report.filter(pl.col("barcode").is_null())):
        known = planned().filter(source_plate=SOURCE).select(_TRANSFER).unique()
        fluids = unnamed.filter(~pl.col("source_well").str.contains(BACKFILL_FLUID))
        fluids = fluids.select("number", "well", "source_well").unique()
        shares = (
            fluids.with_columns(size=pl.len().over("number"))
            .join(known, ["well", "source_well"])
            .group_by("number", "plate")
            .agg(share=pl.len() / pl.first("size"))
            .filter(pl.col("share") >= _SAME_PLATE)
        )
        named = dict(shares.filter(pl.len().over("number") == 1)["number", "plate"].iter_rows())
    plate = pl.coalesce("barcode", pl.col("number").replace(named))
    return report.select("well", "source_well", "given", plate=plate)


def _dispenses(sheet: Sheet, header: int) -> pl.DataFrame:
    table = sheet.table(header)
    names = [name for name in table.columns if name != LINE]
    found = {key(split_unit(name)[0]): name for name in reversed(names)}

    def text(meaning: str) -> pl.Expr:
        return (
            pl.col(found[meaning]).cast(pl.String) if meaning in found else pl.lit(None, pl.String)
        )

    # Each fluid's name, its column of volumes, and their unit.
    fluids: list[tuple[pl.Expr, str, pl.Expr]] = []
    if column := found.get("dispensedvolume") if "fluidname" in found else None:
        stated, beside = split_unit(column)[1], names[names.index(column) + 1 :][:1]
        unit = pl.lit(stated, pl.String) if stated or not beside else pl.col(beside[0])
        fluids.append((text("fluidname"), column, unit))
    for name in names if not fluids else ():
        start, _, fluid = name.partition(")")
        if start.lower().startswith("volume") and fluid.strip():
            fluids.append((pl.lit(fluid.strip()), name, pl.lit(start.partition("(")[2])))
    if not fluids:
        raise InputError("No column holds volumes. Give the report with its Tabular Detail sheet.")
    table, parts = with_numbers(table, [column for _, column, _ in fluids], None), []
    for fluid_name, column, unit in fluids:
        scale = (
            unit.str.normalize("NFKC").str.to_lowercase().replace_strict(_NANOLITRES, default=None)
        )
        own = table.filter(pl.col(column) > 0)
        refuse(
            own, scale.is_null() & pl.col(column).is_not_null(), column, "Give it in pL, nL or µL."
        )
        parts.append(
            own.select(
                well=text("dispensedwell"),
                barcode=text("plateid").replace("", None),
                number="plate " + text("plate").fill_null("1"),
                source_well=fluid_name,
                given=pl.col(column) * scale,
            )
        )
    report = pl.concat(parts)
    return report.with_columns(standard_wells(report["well"]))


def matched(report: pl.DataFrame, planned: pl.DataFrame, excluded: pl.DataFrame) -> pl.DataFrame:
    planned = planned.join(report, "plate", "semi")
    is_backfill, volume = pl.col("source_well").str.contains(BACKFILL_FLUID), pl.col("volume")
    totals = planned.group_by(_TRANSFER).agg(pl.sum("volume"), pl.first("slot"))
    given = report.filter(~is_backfill).group_by(_TRANSFER).agg(pl.sum("given"))
    strays = given.join(totals, _TRANSFER, "anti").join(excluded, PLACE, "anti").sort(_TRANSFER)
    if len(strays):
        places = (f"{fluid} in {plate} {well}" for plate, well, fluid in strays[_TRANSFER].rows())
        raise InputError(
            f"The protocol has no {listed(places, most=3)}. Check that this report is of that "
            "protocol, and that each Plate ID is right. If the D300e did dispense those, exclude "
            "the wells that got them, and add the report again.",
            kind="wrong-source",
        )
    # The instrument names a backfill for its class, so a well's backfills are taken together.
    backfills = totals.filter(slot=BACKFILL).with_columns(whole=volume.sum().over(PLACE))
    got = report.filter(is_backfill).group_by(PLACE).agg(got=pl.sum("given"))
    if got.is_empty() and len(backfills):
        note(
            "no-backfill", "The D300e's report lists no backfill, which is taken to be as planned."
        )
        got = backfills.select(*PLACE, got="whole").unique()
    backfills = backfills.join(got, PLACE).with_columns(
        given=pl.when((pl.col("got") - pl.col("whole")).abs() <= 1)
        .then(volume)
        .otherwise(volume * pl.col("got") / pl.col("whole"))
    )
    found = pl.concat([totals.join(given, _TRANSFER), backfills.drop("whole", "got")])
    step = pl.when(volume > 3.5).then(0.57).otherwise(0.021)
    close = (pl.col("given") - volume).abs() <= pl.max_horizontal(
        _CLOSE * volume, step.clip(upper_bound=volume / 5)
    )
    found = found.select(
        *_TRANSFER, listed=volume, given=pl.when(close).then(volume).otherwise("given")
    )
    slots = planned.select(*PLACE, "source_well", "source_plate", "slot", "volume", "solvent")
    return slots.join(found, _TRANSFER).sort(*_TRANSFER, "slot")
