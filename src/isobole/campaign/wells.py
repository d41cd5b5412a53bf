"""Every well that a campaign has planned or imported, and which ones an exclusion covers."""

from typing import Any

import polars as pl

from isobole.bench.dosing import dmso_volume
from isobole.bench.transfers import KILLER
from isobole.campaign.dispensing import Dispensed
from isobole.campaign.record import Record
from isobole.notices import collected
from isobole.wells.names import fold, folded
from isobole.wells.normalisation import normalise
from isobole.wells.schema import CONDITION, EMPTY, NEGATIVE, PLACE, SAMPLE_ROLE

_SLOTS = ("1", "2", "_meant1", "_meant2")
"""A well that is in no transfer report also answers to the drugs that it was meant to get."""
_WELLS = {
    **dict.fromkeys((*CONDITION, "unit1", "unit2", "viability"), pl.String),
    **dict.fromkeys((*PLACE, "role", "signal", "round", "batch", "block", "replicate"), pl.String),
    **dict.fromkeys(("dose1", "dose2", "viability", "signal"), pl.Float64),
    "round": pl.Int64,
}
_OWN = {
    **dict.fromkeys(("lot1", "lot2", "purpose", "kind", "date"), pl.String),
    **dict.fromkeys(("drug_meant1", "drug_meant2", "lot_meant1", "lot_meant2"), pl.String),
    **dict.fromkeys(("change", "arrived", "row", "column"), pl.Int64),
    **dict.fromkeys(("dmso_percent", "predicted", "lower", "upper", "baseline"), pl.Float64),
    "corrected": pl.Boolean,
}
_SCHEMA = pl.Schema(_WELLS | _OWN)
WELL_COLUMNS = list(_WELLS)


def every_well(record: Record, dispensed: Dispensed) -> pl.DataFrame:
    """Those planned, with their signals and the doses that they got, and then those imported."""
    imports = record["imports"].select("change", "wells").iter_rows()
    parts = [record.stored(name).with_columns(change=n, arrived=n) for n, name in imports]
    return _as_one(record, [_planned(record, dispensed, record.plates), *parts])


def unfinished_wells(record: Record, dispensed: Dispensed) -> pl.DataFrame:
    """Like `every_well`, for only the rounds that have a plate with no read."""
    plates = record.plates.filter(pl.col("digest").is_null().any().over("round"))
    return _as_one(record, [_planned(record, dispensed, plates)])


def with_exclusions(record: Record, wells: pl.DataFrame) -> pl.DataFrame:
    """With `excluded`: the change that did so, or null."""
    rules = record["exclusions"].iter_rows(named=True)
    excluded = [pl.when(covered_by(rule)).then(rule["change"]) for rule in rules]
    return wells.with_columns(excluded=pl.coalesce(*excluded, pl.lit(None, pl.Int64)))


def plates_left(wells: pl.DataFrame) -> list[str]:
    """Those with a filled well that is not excluded."""
    is_left = pl.col("excluded").is_null() & (pl.col("role") != EMPTY)
    return wells.select(pl.col("plate").filter(is_left).unique().drop_nulls()).to_series().to_list()


def _as_one(record: Record, parts: list[pl.DataFrame]) -> pl.DataFrame:
    wells = pl.concat([_SCHEMA.to_frame(), *parts], how="diagonal_relaxed")
    samples = {fold(name): name for name in record.samples["sample"]}
    names = [_respelled(wells[slot], record.drug_names) for slot in ("drug1", "drug2")]
    names.append(_respelled(wells["sample"], samples))
    roles = dict(record.samples.select("sample", "role").iter_rows())
    role = pl.col("sample").replace_strict(roles, default=None, return_dtype=pl.String)
    return wells[list(_SCHEMA)].with_columns(names).with_columns(role.alias(SAMPLE_ROLE))


def normalised(wells: pl.DataFrame) -> pl.DataFrame:
    """With no notices: each plate's state says it all."""
    if not wells.filter(role=NEGATIVE)["signal"].count():
        return wells
    with collected(passed_on=False):
        return normalise(wells)


def _planned(record: Record, dispensed: Dispensed, plates: pl.DataFrame) -> pl.DataFrame:
    """`plates` are all those of some rounds."""
    if plates.is_empty():
        return _SCHEMA.to_frame()
    rounds = record["rounds"].filter(pl.col("round").is_in(plates["round"].implode()))
    wells = pl.concat(map(record.stored, rounds["wells"]))
    about = plates.select("plate", "change", "round", "kind", "date", "arrived")
    wells = wells.join(about, "plate", "left", maintain_order="left").with_columns(corrected=False)
    if plates["digest"].count():
        wells = wells.with_columns(signal=_signals(record, wells))
    deviations = dispensed.deviations.filter((pl.col("share") - 1).abs() > 1e-6)
    return _as_dispensed(wells, deviations, record) if len(deviations) else wells


def _signals(record: Record, wells: pl.DataFrame) -> pl.Series:
    """For all the wells of all plates, in order. A read that was moved is known by its digest."""
    plates = wells.group_by("plate", maintain_order=True).agg(pl.len(), width=pl.max("column"))
    plates = plates.with_columns(start=pl.col("len").cum_sum() - pl.col("len"))
    in_use = record.plates.select("plate", "digest", "signals", "turned").join(plates, "plate")
    stored = pl.concat(map(record.stored, in_use["signals"].drop_nulls().unique()))
    row, column, size, width = pl.col("row"), pl.col("column"), pl.col("len"), pl.col("width")
    place = (row - 1) * width + column - 1
    found = stored.join(in_use.drop("plate", "signals"), "digest").select(
        "signal", at=pl.col("start") + pl.when("turned").then(size - 1 - place).otherwise(place)
    )
    return pl.repeat(None, len(wells), dtype=pl.Float64, eager=True).scatter(
        found["at"], found["signal"]
    )


def covered_by(rule: dict[str, Any]) -> pl.Expr:
    """The wells that an exclusion covers. Those planned after it are a fresh try."""
    tests = [pl.col("change") < rule["change"]]
    tests += [
        pl.col(n) == rule[n] for n in ("plate", "well", "row", "column", "round", "date") if rule[n]
    ]
    if rule["sample"]:
        tests.append(folded("sample") == fold(str(rule["sample"])))
    if named := [name for name in ("drug", "lot") if rule[name]]:
        slots = (
            pl.all_horizontal(pl.col(f"{n}{slot}") == rule[n] for n in named) for slot in _SLOTS
        )
        tests.append(pl.any_horizontal(slots))
    return pl.all_horizontal(tests).fill_null(False)


def _respelled(names: pl.Series, known: dict[str, str]) -> pl.Series:
    spelled = ((name, known.get(fold(name), name)) for name in names.unique().drop_nulls())
    changed = {name: own for name, own in spelled if own != name}
    return names.replace(changed) if changed else names


def _as_dispensed(wells: pl.DataFrame, deviations: pl.DataFrame, record: Record) -> pl.DataFrame:
    share, slot = pl.col("share"), pl.col("slot")
    short = deviations.group_by(PLACE).agg(
        *(share.filter(slot == n).first().alias(f"share{n}") for n in (1, 2, KILLER)),
        missing=pl.any("missing"),
        lost=record.settings.percent((dmso_volume() * (1 - share)).sum()),
    )
    wells = wells.join(short, PLACE, "left", maintain_order="left").with_columns(
        *(
            (pl.col(f"dose{n}") * pl.col(f"share{n}").fill_null(1.0)).round_sig_figs(12)
            for n in "12"
        ),
        *(
            pl.when("missing").then(f"{name}{n}").alias(f"{name}_meant{n}")
            for name in ("drug", "lot")
            for n in "12"
        ),
        pl.col("dmso_percent") - pl.col("lost").fill_null(0.0),
        role=pl.when(pl.col(f"share{KILLER}") < 1).then(pl.lit(EMPTY)).otherwise("role"),
        corrected=pl.coalesce("share1", "share2").is_not_null(),
    )
    labels = ("drug", "unit", "lot")
    wells = wells.with_columns(
        pl.when(pl.col(f"dose{n}") > 0).then(f"{label}{n}") for label in labels for n in "12"
    )
    gap = pl.col("drug1").is_null()
    return wells.with_columns(
        pl.when(gap).then(f"{field}{other}").otherwise(f"{field}{own}").alias(f"{field}{own}")
        for field in (*labels, "dose")
        for own, other in ("12", "21")
    )
