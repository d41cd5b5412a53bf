"""A campaign's wells as they stand: dispensed, read, corrected, normalised and checked."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import polars as pl

from isobole.bench.dosing import dmso_volume
from isobole.bench.transfers import KILLER
from isobole.campaign.record import Record
from isobole.campaign.store import load
from isobole.errors import InputError, listed
from isobole.io.options import FilePath
from isobole.io.scales import SCALE, STANDARD
from isobole.notices import collected, note, warn
from isobole.quality.controls import GOOD_Z_PRIME, KEPT, described_wells, judged_plates
from isobole.remedies import Command
from isobole.screen.screen import Defaults, Screen
from isobole.wells.levels import dose_levels, treatments_of
from isobole.wells.names import fold, folded
from isobole.wells.normalisation import normalise
from isobole.wells.schema import CONDITION, EMPTY, NEGATIVE, POSITIVE, SAMPLE_ROLE, TREATED

COMBINATIONS, SINGLE_AGENTS, CONFIRMATION = "combinations", "single-agents", "confirmation"
VEHICLE, DAY_ZERO = "vehicle", "day-0"
PENDING, MEASURED, FAILED, ROTATED = "pending", "measured", "failed", "looks rotated"
EXCLUDED, CANCELLED = "excluded", "cancelled"

_PLACE = ["plate", "well"]
_WELLS = {
    **dict.fromkeys((*CONDITION, "unit1", "unit2", "viability"), pl.String),
    **dict.fromkeys((*_PLACE, "role", "signal", "round", "batch", "block", "replicate"), pl.String),
    **dict.fromkeys(("dose1", "dose2", "viability", "signal"), pl.Float64),
    "round": pl.Int64,
}
_OWN = {
    **dict.fromkeys(("lot1", "lot2", "purpose", "kind", "date"), pl.String),
    **dict.fromkeys(("change", "row", "column"), pl.Int64),
    **dict.fromkeys(("dmso_percent", "predicted", "lower", "upper", "baseline"), pl.Float64),
    "corrected": pl.Boolean,
}
_SCHEMA = pl.Schema(_WELLS | _OWN)
_MOST_LEVELS, _STEPS_A_DECADE = 40, 6

WELL_COLUMNS = list(_WELLS)
FITS = ".fits"


class Measured:
    def __init__(self, record: Record) -> None:
        self.record = record

    @classmethod
    def in_folder(cls, folder: FilePath) -> Self:
        return cls(Record(Path(folder), load(Path(folder))))

    @cached_property
    def everything(self) -> pl.DataFrame:
        """Every planned or imported well, with `excluded`: the change that did so, or null."""
        imports = self.record["imports"].select("change", "wells").iter_rows()
        parts = [self.record.stored(name).with_columns(change=n) for n, name in imports]
        if len(self.record.plates):
            parts.insert(0, self._planned())
        wells = pl.concat([_SCHEMA.to_frame(), *parts], how="diagonal_relaxed").select(
            list(_SCHEMA)
        )
        named = {name: self.record.drug_names.get(fold(name), name) for name in _drugs_in(wells)}
        samples = dict(self.record.samples.select(folded("sample"), name="sample").iter_rows())
        wells = wells.with_columns(
            pl.col("drug1", "drug2").replace(named),
            pl.col("sample").replace(
                {n: samples.get(fold(n), n) for n in wells["sample"].unique()}
            ),
        )
        rules = self.record["exclusions"].iter_rows(named=True)
        excluded = [pl.when(covered_by(rule)).then(rule["change"]) for rule in rules]
        roles = dict(self.record.samples.select("sample", "role").iter_rows())
        return wells.with_columns(
            pl.col("sample")
            .replace_strict(roles, default=None, return_dtype=pl.String)
            .alias(SAMPLE_ROLE),
            excluded=pl.coalesce(*excluded, pl.lit(None, pl.Int64)),
        )

    @cached_property
    def read(self) -> pl.DataFrame:
        """The wells of plates that were read and the imported ones, less those excluded."""
        plates = self.record.plates.filter(pl.col("digest").is_not_null())["plate"].to_list()
        wells = self.everything.filter(pl.col("excluded").is_null())
        own = wells.filter(pl.col("round").is_not_null() & pl.col("plate").is_in(plates))
        if own.filter(role=NEGATIVE)["signal"].count():
            with collected(passed_on=False):  # Each plate's state says it all.
                own = normalise(own)
        return pl.concat([own, wells.filter(pl.col("round").is_null())])

    @cached_property
    def plates(self) -> pl.DataFrame:
        """Each planned plate with its `state`, and the `reason` for anything amiss."""
        own = self.read.drop_nulls("round")
        judged = judged_plates(described_wells(own)).select("plate", "z_prime", "failure")
        scaled = own.group_by("plate").agg(scaled=pl.col("viability").count() > 0)
        left = self.everything.filter(pl.col("excluded").is_null() & (pl.col("role") != EMPTY))
        found = self.record["findings"].unique(["plate", "digest", "turned"], keep="last")
        found = found.drop("change").cast({"turned": pl.Boolean, "rotated": pl.Boolean})
        plates = self.record.plates
        for more, key in (
            (judged, "plate"),
            (scaled, "plate"),
            (found, ["plate", "digest", "turned"]),
        ):
            plates = plates.join(more, key, "left", maintain_order="left")
        failure = pl.when("scaled").then("failure").otherwise(pl.lit("the controls give no scale"))
        state = (
            pl.when("cancelled").then(pl.lit(CANCELLED))
            .when(~pl.col("plate").is_in(left["plate"].unique().drop_nulls().to_list())).then(pl.lit(EXCLUDED))
            .when(pl.col("digest").is_null()).then(pl.lit(PENDING))
            .when("kept", "scaled").then(pl.lit(MEASURED))
            .when("rotated").then(pl.lit(ROTATED))
            .when(failure.is_not_null()).then(pl.lit(FAILED))
            .otherwise(pl.lit(MEASURED))
        )  # fmt: skip
        z_prime = pl.col("z_prime")
        weak = pl.when(z_prime <= GOOD_Z_PRIME).then(pl.format("Z' is only {}", z_prime.round(2)))
        notes = pl.concat_str(weak, "note", separator="; ", ignore_nulls=True).replace("", None)
        reason = pl.when(state == FAILED).then(failure).when(state == MEASURED).then(notes)
        return plates.with_columns(state=state, reason=reason)

    def _on_plates(self, wells: pl.DataFrame, *states: str) -> pl.DataFrame:
        """A day-0 plate is no assay plate, and is never among them."""
        plates = self.plates.filter(pl.col("state").is_in(states) & (pl.col("kind") != DAY_ZERO))
        chosen = pl.col("plate").is_in(plates["plate"].to_list()) | pl.col("round").is_null()
        return wells.filter(chosen & pl.col("role").ne_missing(EMPTY))

    @cached_property
    def usable(self) -> pl.DataFrame:
        """The treated wells of the sound plates, with all that the record says of them."""
        wells = self._on_plates(self.read, MEASURED).drop_nulls(["viability", "drug1"])
        return _with_few_levels(wells.filter(pl.col("role").ne_missing(POSITIVE)))

    @cached_property
    def pending(self) -> pl.DataFrame:
        """Wells that are on their way. A plate that looks rotated waits for a decision."""
        wells = self.everything.filter(pl.col("excluded").is_null()).drop_nulls("round")
        return self._on_plates(wells, PENDING, ROTATED)

    @cached_property
    def screen(self) -> Screen:
        """Failed plates are in it, to be left out or kept as in any other screen."""
        wells = _with_few_levels(self._on_plates(self.read, MEASURED, FAILED))
        kept = pl.col("plate").is_in(self.plates.filter("kept")["plate"].to_list()).fill_null(False)
        more = ("dmso_percent", SAMPLE_ROLE, kept.alias(KEPT), pl.lit(str(STANDARD)).alias(SCALE))
        rounds = self.record.settings.rounds
        return Screen(
            wells.select(*WELL_COLUMNS, *more),
            pending=self.pending.filter(role=TREATED).select(*CONDITION, "unit1", "unit2"),
            constraints=self.record.constraints,
            defaults=Defaults(rounds.model, rounds.ranking, rounds.seed),
            cache=self.record.folder / FITS,
        )

    def table(self) -> pl.DataFrame:
        """The screen's wells, for a command that needs some."""
        if self.screen.wells.is_empty():
            raise InputError(
                f"{self.record.folder}: No assay plate is measured yet. Add plate reads first."
            )
        if held := self.plates.filter(state=ROTATED)["plate"].to_list():
            warn(
                "rotated",
                f"Left out {listed(held)}, which look rotated. See ",
                Command("status", self.record.folder),
                ".",
            )
        return self.screen.wells

    def _planned(self) -> pl.DataFrame:
        record = self.record
        wells = pl.concat(map(record.stored, record["rounds"]["wells"]))
        plates = record.plates.select("plate", "change", "round", "kind", "date", "turned")
        wells = wells.join(plates, "plate", maintain_order="left").with_columns(corrected=False)
        in_use = record.plates.drop_nulls("digest").select("plate", "digest", "signals")
        if len(in_use):
            signals = pl.concat(map(record.stored, in_use["signals"].unique().sort()))
            signals = signals.join(in_use, ["plate", "digest"], "semi").unique(
                ["plate", "row", "column"]
            )
            seen_at = (
                pl.when("turned").then(side.max().over("plate") + 1 - side).otherwise(side)
                for side in (pl.col("row"), pl.col("column"))
            )
            place = ["plate", "row", "column"]
            found = wells.select("plate", *seen_at).join(
                signals, place, "left", maintain_order="left"
            )
            wells = wells.with_columns(found["signal"])
        return _as_dispensed(wells, record) if len(record["dispensed"]) else wells


def covered_by(rule: dict[str, Any]) -> pl.Expr:
    """The wells that an exclusion covers. Those planned after it are a fresh try."""
    tests = [pl.col("change") < rule["change"]]
    tests += [
        pl.col(n) == rule[n] for n in ("plate", "well", "row", "column", "round", "date") if rule[n]
    ]
    if rule["sample"]:
        tests.append(folded("sample") == fold(str(rule["sample"])))
    if named := [name for name in ("drug", "lot") if rule[name]]:
        slots = (pl.all_horizontal(pl.col(f"{n}{slot}") == rule[n] for n in named) for slot in "12")
        tests.append(pl.any_horizontal(slots))
    return pl.all_horizontal(tests).fill_null(False)


def _drugs_in(wells: pl.DataFrame) -> list[str]:
    return pl.concat([wells["drug1"].unique(), wells["drug2"].unique()]).drop_nulls().to_list()


def shortfalls(record: Record) -> pl.DataFrame:
    """The transfers that fell short, with the `share` that arrived, over all transfer reports.

    A report may list only failures, and a later one may make up for them.
    """
    reports = pl.concat(map(record.stored, record["dispensed"]["transfers"]))
    short = reports.filter(pl.col("given") < pl.col("listed")).select(_PLACE)
    unlisted = (pl.first("volume") - pl.max("listed")).clip(lower_bound=0)
    return (
        reports.join(short, _PLACE, "semi")
        .group_by(*_PLACE, "slot", "source_plate")
        .agg(pl.first("volume", "solvent"), share=(unlisted + pl.sum("given")) / pl.first("volume"))
        .filter(pl.col("share") < 1 - 1e-6)
    )


def _as_dispensed(wells: pl.DataFrame, record: Record) -> pl.DataFrame:
    share, slot = pl.col("share"), pl.col("slot")
    short = (
        shortfalls(record)
        .group_by(_PLACE)
        .agg(
            *(share.filter(slot == n).first().alias(f"share{n}") for n in (1, 2, KILLER)),
            lost=record.settings.dmso_percent((dmso_volume() * (1 - share)).sum()),
        )
    )
    wells = wells.join(short, _PLACE, "left", maintain_order="left").with_columns(
        *(
            (pl.col(f"dose{n}") * pl.col(f"share{n}").fill_null(1.0)).round_sig_figs(12)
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


def _with_few_levels(wells: pl.DataFrame) -> pl.DataFrame:
    """Where partial transfers have given a drug more doses than a model takes, round theirs."""
    if not wells["corrected"].any():
        return wells
    levels = dose_levels(treatments_of(wells)).group_by("drug").agg(pl.n_unique("level"))
    crowded = levels.filter(pl.col("level") > _MOST_LEVELS)["drug"].sort().to_list()
    if crowded:
        note("rounded-doses", f"Rounded the doses of partial transfers of {listed(crowded)}.")
    return wells.with_columns(
        pl.when("corrected", pl.col(f"drug{n}").is_in(crowded))
        .then(10 ** ((pl.col(f"dose{n}").log10() * _STEPS_A_DECADE).round() / _STEPS_A_DECADE))
        .otherwise(f"dose{n}")
        .alias(f"dose{n}")
        for n in "12"
    )
