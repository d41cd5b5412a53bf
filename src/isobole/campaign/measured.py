"""A campaign's wells as they stand: dispensed, read, corrected, normalised and checked."""

from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from isobole.bench.dosing import dmso_volume
from isobole.bench.transfers import KILLER
from isobole.campaign.account import history_of, reading_of
from isobole.campaign.dispensing import Dispensed
from isobole.campaign.doubts import ROTATION, SWAP, Finding, doubts
from isobole.campaign.record import DAY_ZERO, Record
from isobole.campaign.store import load
from isobole.campaign.upgrading import say_what_undo_now_means
from isobole.errors import InputError, listed
from isobole.io.options import FilePath
from isobole.io.scales import SCALE, STANDARD
from isobole.notices import collected, note, warn
from isobole.quality.controls import GOOD_Z_PRIME, KEPT, described_wells, judged_plates
from isobole.remedies import Command
from isobole.wells.levels import dose_levels, treatments_of
from isobole.wells.names import fold, folded
from isobole.wells.normalisation import normalise
from isobole.wells.schema import CONDITION, EMPTY, NEGATIVE, PLACE, POSITIVE, SAMPLE_ROLE, TREATED

if TYPE_CHECKING:
    from isobole.screen.screen import Screen

COMBINATIONS, SINGLE_AGENTS, CONFIRMATION = "combinations", "single-agents", "confirmation"
VEHICLE = "vehicle"
PENDING, MEASURED, FAILED, ROTATED = "pending", "measured", "failed", "looks rotated"
EXCLUDED, CANCELLED, SWAPPED, IN_DOUBT = "excluded", "cancelled", "looks swapped", "in doubt"
HELD = (ROTATED, SWAPPED, IN_DOUBT)
"""The states of a plate that was read, and waits for a decision."""

_HELD_FOR = {ROTATION: ROTATED, SWAP: SWAPPED}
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
_OF_WELLS = ("plates", "reads", "decisions", "dispensed", "imports", "drugs", "samples")
_MOST_LEVELS, _STEPS_A_DECADE = 40, 6

WELL_COLUMNS = list(_WELLS)
FITS = ".fits"


class Measured:
    def __init__(self, record: Record) -> None:
        self.record = record

    @classmethod
    def in_folder(cls, folder: FilePath) -> Self:
        record = Record(Path(folder), load(Path(folder)))
        say_what_undo_now_means(record)
        return cls(record)

    def with_findings(self, record: Record) -> None:
        """Go on with a record that differs only in its findings."""
        self.record = record
        vars(self).pop("plates", None)

    @cached_property
    def dispensed(self) -> Dispensed:
        return self.record.once(
            partial(Dispensed, self.record), "dispensed", ["dispensed", "plates"]
        )

    @cached_property
    def doubts(self) -> list[Finding]:
        return doubts(self.record, self.everything, self.dispensed)

    @cached_property
    def everything(self) -> pl.DataFrame:
        """Every planned or imported well, with `excluded`: the change that did so, or null."""
        wells = self.record.once(self._every_well, "wells", _OF_WELLS)
        rules = self.record["exclusions"].iter_rows(named=True)
        excluded = [pl.when(covered_by(rule)).then(rule["change"]) for rule in rules]
        return wells.with_columns(excluded=pl.coalesce(*excluded, pl.lit(None, pl.Int64)))

    def _every_well(self) -> pl.DataFrame:
        imports = self.record["imports"].select("change", "wells").iter_rows()
        parts = [self.record.stored(name).with_columns(change=n, arrived=n) for n, name in imports]
        if len(self.record.plates):
            parts.insert(0, self._planned())
        wells = pl.concat([_SCHEMA.to_frame(), *parts], how="diagonal_relaxed")
        samples = {fold(name): name for name in self.record.samples["sample"]}
        names = [_respelled(wells[slot], self.record.drug_names) for slot in ("drug1", "drug2")]
        names.append(_respelled(wells["sample"], samples))
        roles = dict(self.record.samples.select("sample", "role").iter_rows())
        role = pl.col("sample").replace_strict(roles, default=None, return_dtype=pl.String)
        return wells[list(_SCHEMA)].with_columns(names).with_columns(role.alias(SAMPLE_ROLE))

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
        found = found.drop("change", "rotated").cast({"turned": pl.Boolean})
        holding = [(one.plate, one.kind, one.detail) for one in self.doubts if one.holds]
        held = pl.DataFrame(
            holding, dict.fromkeys(("plate", "doubt", "detail"), pl.String), orient="row"
        )
        held = held.group_by("plate").agg(pl.first("doubt"), pl.col("detail").str.join("; "))
        plates = self.record.plates
        for more, key in (
            (judged, "plate"),
            (scaled, "plate"),
            (held, "plate"),
            (found, ["plate", "digest", "turned"]),
        ):
            plates = plates.join(more, key, "left", maintain_order="left")
        failure = pl.when("scaled").then("failure").otherwise(pl.lit("the controls give no scale"))
        doubt = pl.col("doubt").replace_strict(_HELD_FOR, default=IN_DOUBT)
        state = (
            pl.when("cancelled").then(pl.lit(CANCELLED))
            .when(~pl.col("plate").is_in(left["plate"].unique().drop_nulls().to_list())).then(pl.lit(EXCLUDED))
            .when(pl.col("digest").is_null()).then(pl.lit(PENDING))
            .when(pl.col("doubt").is_not_null()).then(doubt)
            .when("kept", "scaled").then(pl.lit(MEASURED))
            .when(failure.is_not_null()).then(pl.lit(FAILED))
            .otherwise(pl.lit(MEASURED))
        )  # fmt: skip
        z_prime = pl.col("z_prime")
        weak = pl.when(z_prime <= GOOD_Z_PRIME).then(pl.format("Z' is only {}", z_prime.round(2)))
        own_notes = pl.col("note").str.replace_all(r"(; )?(stripe|looks rotated)[^;]*", "")
        notes = pl.concat_str(
            weak,
            own_notes.str.strip_prefix("; ").replace("", None),
            separator="; ",
            ignore_nulls=True,
        ).replace("", None)
        reason = pl.when(state == FAILED).then(failure).when(state == MEASURED).then(notes)
        return plates.with_columns(
            state=state, reason=reason.when(state != EXCLUDED).then("detail")
        )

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
        """Wells that are on their way. A plate that is held waits for a decision."""
        wells = self.everything.filter(pl.col("excluded").is_null()).drop_nulls("round")
        return self._on_plates(wells, PENDING, *HELD)

    @cached_property
    def screen(self) -> "Screen":
        """Failed plates are in it, to be left out or kept as in any other screen."""
        from isobole.screen.screen import Defaults, Screen

        wells = _with_few_levels(self._on_plates(self.read, MEASURED, FAILED))
        kept = pl.col("plate").is_in(self.plates.filter("kept")["plate"].to_list()).fill_null(False)
        more = ("dmso_percent", SAMPLE_ROLE, kept.alias(KEPT), pl.lit(str(STANDARD)).alias(SCALE))
        rounds = self.record.settings.rounds
        return Screen(
            wells.select(*WELL_COLUMNS, *more),
            reading_of(self.record),
            expected=wells.select(pl.when(~pl.col("corrected")).then("predicted")).to_series(),
            history=partial(history_of, self),
            pending=self.pending.filter(role=TREATED).select(*CONDITION, "unit1", "unit2"),
            constraints=self.record.constraints,
            defaults=Defaults(
                rounds.model,
                rounds.ranking,
                rounds.seed,
                dict(self.record.drugs.select("drug", "mechanism").drop_nulls().rows()),
            ),
            cache=self.record.folder / FITS,
        )

    def table(self) -> pl.DataFrame:
        """The screen's wells, for a command that needs some."""
        if self.screen.wells.is_empty():
            raise InputError(
                f"{self.record.folder}: No assay plate is measured yet. Add plate reads first."
            )
        if held := self.plates.filter(pl.col("state").is_in(HELD))["plate"].to_list():
            warn(
                "held-plates",
                f"Left out {listed(held)}, until what is in doubt is settled. See ",
                Command("status", self.record.folder),
                ".",
            )
        return self.screen.wells

    def _planned(self) -> pl.DataFrame:
        record = self.record
        wells = pl.concat(map(record.stored, record["rounds"]["wells"]))
        plates = record.plates.select("plate", "change", "round", "kind", "date", "arrived")
        wells = wells.join(plates, "plate", maintain_order="left").with_columns(corrected=False)
        if record.plates["digest"].count():
            wells = wells.with_columns(signal=_signals(record, wells))
        deviations = self.dispensed.deviations.filter((pl.col("share") - 1).abs() > 1e-6)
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
