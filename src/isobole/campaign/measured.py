"""A campaign as it stands: each plate's state, the wells that can be used, and its screen."""

from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl

from isobole.campaign.account import history_of, reading_of
from isobole.campaign.dispensing import Dispensed
from isobole.campaign.doubts import ROTATION, SWAP, Finding, doubts
from isobole.campaign.record import DAY_ZERO, Record
from isobole.campaign.store import load
from isobole.campaign.upgrading import say_what_undo_now_means
from isobole.campaign.wells import (
    WELL_COLUMNS,
    every_well,
    normalised,
    plates_left,
    unfinished_wells,
    with_exclusions,
)
from isobole.errors import InputError, listed
from isobole.io.options import FilePath
from isobole.io.scales import SCALE, STANDARD
from isobole.notices import note, warn
from isobole.quality.controls import GOOD_Z_PRIME, KEPT, described_wells, judged_plates
from isobole.remedies import Command
from isobole.wells.levels import dose_levels, treatments_of
from isobole.wells.schema import CONDITION, EMPTY, POSITIVE, SAMPLE_ROLE, TREATED

if TYPE_CHECKING:
    from isobole.screen.screen import Screen

COMBINATIONS, SINGLE_AGENTS, CONFIRMATION = "combinations", "single-agents", "confirmation"
VEHICLE = "vehicle"
PENDING, MEASURED, FAILED, ROTATED = "pending", "measured", "failed", "looks rotated"
EXCLUDED, CANCELLED, SWAPPED, IN_DOUBT = "excluded", "cancelled", "looks swapped", "in doubt"
HELD = (ROTATED, SWAPPED, IN_DOUBT)
"""The states of a plate that was read, and waits for a decision."""

_HELD_FOR = {ROTATION: ROTATED, SWAP: SWAPPED}
_OF_WELLS = ("plates", "reads", "decisions", "dispensed", "imports", "drugs", "samples")
_MOST_LEVELS, _STEPS_A_DECADE = 40, 6

FITS = ".fits"


class Measured:
    def __init__(self, record: Record) -> None:
        self.record = record

    @classmethod
    def in_folder(cls, folder: FilePath) -> Self:
        record = Record(Path(folder), load(Path(folder)))
        say_what_undo_now_means(record)
        return cls(record)

    def go_on_with(self, record: Record) -> None:
        """Take a record that differs only in its findings or rankings."""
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
        wells = self.record.once(
            lambda: every_well(self.record, self.dispensed), "wells", _OF_WELLS
        )
        return with_exclusions(self.record, wells)

    @cached_property
    def unfinished(self) -> pl.DataFrame:
        """The part of `everything` in rounds that are not all read, which takes far less work."""
        return with_exclusions(self.record, unfinished_wells(self.record, self.dispensed))

    @cached_property
    def read(self) -> pl.DataFrame:
        """The wells of plates that were read and the imported ones, less those excluded."""
        plates = self.record.plates.filter(pl.col("digest").is_not_null())["plate"].to_list()
        in_use, is_own = pl.col("excluded").is_null(), pl.col("round").is_not_null()
        wells = self.everything.drop("^(lot.*|drug_meant.|date)$")  # Only exclusions go by these.
        own = wells.filter(in_use, is_own, pl.col("plate").is_in(plates))
        return pl.concat([normalised(own), wells.filter(in_use, ~is_own)])

    @cached_property
    def plates(self) -> pl.DataFrame:
        """Each planned plate with its `state`, and the `reason` for anything amiss."""
        own = self.read.drop_nulls("round")
        judged = judged_plates(described_wells(own)).select("plate", "z_prime", "failure")
        scaled = own.group_by("plate").agg(scaled=pl.col("viability").count() > 0)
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
            .when(~pl.col("plate").is_in(plates_left(self.everything))).then(pl.lit(EXCLUDED))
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

    def _on_plates(self, *states: str) -> pl.Expr:
        """Their filled wells, and the imported ones. A day-0 plate is no assay plate."""
        plates = self.plates.filter(pl.col("state").is_in(states) & (pl.col("kind") != DAY_ZERO))
        chosen = pl.col("plate").is_in(plates["plate"].to_list()) | pl.col("round").is_null()
        return chosen & pl.col("role").ne_missing(EMPTY)

    @cached_property
    def usable(self) -> pl.DataFrame:
        """The treated wells of the sound plates, with all that the record says of them."""
        is_treated = pl.col("drug1").is_not_null() & pl.col("role").ne_missing(POSITIVE)
        is_read = self._on_plates(MEASURED) & pl.col("viability").is_not_null()
        return _with_few_levels(self.read.filter(is_read, is_treated))

    @cached_property
    def pending(self) -> pl.DataFrame:
        """Wells that are on their way. A plate that is held waits for a decision."""
        is_planned = pl.col("excluded").is_null() & pl.col("round").is_not_null()
        return self.everything.filter(is_planned, self._on_plates(PENDING, *HELD))

    @cached_property
    def screen(self) -> "Screen":
        """Failed plates are in it, to be left out or kept as in any other screen."""
        from isobole.screen.screen import Defaults, Screen

        wells = _with_few_levels(self.read.filter(self._on_plates(MEASURED, FAILED)))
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
