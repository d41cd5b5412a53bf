"""What a campaign's record says now: what follows from the changes that are still in force."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import polars as pl

from isobole.bench.solvents import DMSO
from isobole.campaign.entries import ANCHOR, ONCE, Edit, Entries, edits_in
from isobole.campaign.settings import BEFORE_GOALS, SETTINGS_FILE, Settings
from isobole.campaign.store import Change, Rows, digest, read_stored
from isobole.design.constraints import Constraints
from isobole.errors import InputError, located, unknown
from isobole.wells.names import fold, folded

T = TypeVar("T")

CANCEL, ROTATE, KEEP, USE_READ, MOVE = "cancel", "rotate", "keep", "use-read", "move"
ACCEPT = "accept"
"""The decision to take a plate's doses as its transfer reports have them."""

DAY_ZERO = "day-0"
"""The kind of round whose plates are read at dosing."""

_LEAVE_THE_DATA_ALONE = ["plan", "report", "cancel", "retire", "undo"]
_ON_TIME = 0.1  # The share of the exposure by which a read may be early or late.


class Record:
    def __init__(self, folder: Path, tables: Rows, shared: dict[object, Any] | None = None) -> None:
        self.folder, self._tables, self._shared = folder, tables, {} if shared is None else shared
        self._undone = tables["undone"]["target"].to_list()

    @classmethod
    def so_far(cls, change: Change) -> Self:
        """As it will be, if the change is committed as it stands."""
        return cls(change.folder, change.so_far(), change.shared)

    def __getitem__(self, table: str) -> pl.DataFrame:
        """The rows that are in force."""
        rows = self._tables[table]
        return rows.filter(~pl.col("change").is_in(self._undone)) if self._undone else rows

    def once(self, make: Callable[[], T], name: object, tables: Iterable[str] = ()) -> T:
        """What follows from these tables alone is worked out once for all records of a change."""
        key = name, *(tuple(self[table]["change"].to_list()) for table in tables)
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def stored(self, name: str) -> pl.DataFrame:
        return self.once(lambda: read_stored(self.folder, name), name)

    def always(self, table: str) -> pl.DataFrame:
        """Undone rows too."""
        return self._tables[table]

    def in_format_1(self, change: int) -> bool:
        """Whether version 0.1.0 made this change; -1 is the last. It knew of no goal."""
        settings = self._tables["changes"]["settings"]
        made = settings[change - 1 if change > 0 else change] if len(settings) else None
        return made is not None and "goal" not in json.loads(made)["rounds"]

    @property
    def history(self) -> pl.DataFrame:
        return self._tables["changes"].with_columns(undone=pl.col("change").is_in(self._undone))

    @cached_property
    def settings(self) -> Settings:
        path = self.folder / SETTINGS_FILE
        settings = Settings.read(path, BEFORE_GOALS if self.in_format_1(1) else None)
        with located(path):
            self.check_settings(settings)
        return settings

    def check_settings(self, settings: Settings) -> None:
        """Refuse those that the rounds so far rule out."""
        hours = self["rounds"]["exposure_hours"]
        if len(hours) and hours[0] != settings.plate.exposure_hours:
            raise InputError(
                f"Earlier rounds had exposure_hours = {hours[0]:g}, and exposures must not be "
                "pooled. Set it back, and start another campaign for the new one."
            )

    def edits(self, kind: str) -> list[Edit]:
        """Of a `drug` or a `sample`."""
        undone = set(self._undone)
        return [edit for edit in self.every_edit(kind) if edit.change not in undone]

    def every_edit(self, kind: str) -> list[Edit]:
        """Undone ones too."""
        name = kind, len(self._tables[f"{kind}s"])
        return self.once(lambda: list(edits_in(self._tables, kind)), name)

    def entries(self, kind: str, *, until: int | None = None, as_it_was: bool = False) -> Entries:
        """Now, or before change `until`: without what was undone since, unless `as_it_was`."""
        if until is None:
            return self.once(lambda: Entries(kind, self.edits(kind)), kind, [f"{kind}s"])
        undone = self._tables["undone"]
        gone = set((undone.filter(pl.col("change") < until) if as_it_was else undone)["target"])
        edits = self.every_edit(kind)
        return Entries(kind, (e for e in edits if e.change < until and e.change not in gone))

    @cached_property
    def drugs(self) -> pl.DataFrame:
        """Retired ones included. Source wells on no named plate are on one for their solvent."""
        solvent, plate = pl.col("solvent"), pl.col("source_plate")
        ending = solvent.str.to_uppercase().str.replace_all("[^A-Z0-9]", "")
        unnamed = pl.when(solvent == DMSO).then(pl.lit("STOCKS")).otherwise("STOCKS-" + ending)
        return (
            self.entries("drug")
            .table()
            .with_columns(
                solvent.first().over(folded("solvent")),
                pl.when(pl.col("source_wells").list.len() > 0).then(plate.fill_null(unnamed)),
            )
        )

    @cached_property
    def samples(self) -> pl.DataFrame:
        return self.entries("sample").table()

    @cached_property
    def drug_names(self) -> dict[str, str]:
        """Each drug's name, by that name or an alias, folded."""
        rows = self.drugs.select("drug", "aliases").iter_rows()
        return {fold(name): drug for drug, aliases in rows for name in (*aliases, drug)}

    def drug(self, name: str) -> str:
        return _known("drug", name, self.drug_names)

    def sample(self, name: str) -> str:
        return known_name("sample", name, self.samples["sample"])

    def pair(self, given: str | tuple[str, str]) -> tuple[str, str]:
        """Two drugs, or `A+B`. A name may have a plus sign of its own."""
        if not isinstance(given, str):
            return self.drug(given[0]), self.drug(given[1])
        splits = [(given[:n], given[n + 1 :]) for n, sign in enumerate(given) if sign == "+"]
        fitting = [s for s in splits if all(fold(name) in self.drug_names for name in s)]
        if not splits or len(fitting) > 1:
            raise InputError(f"{given!r} is not one pair of drugs. Write it as A+B.")
        return self.pair((fitting or splits)[0])

    @cached_property
    def constraints(self) -> Constraints:
        doses: dict[str, dict[float, bool]] = defaultdict(dict)
        for edit in self.edits("drug"):
            if "doses" in edit.given and fold(edit.name) in self.drug_names:
                doses[self.drug(edit.name)] |= dict.fromkeys(edit.given["doses"], False)
        for drug, own in self.drugs.filter(~pl.col("retired")).select("drug", "doses").iter_rows():
            doses[drug] |= dict.fromkeys(own, True)
        return Constraints(
            banned=list(map(self.pair, self.settings.rounds.banned)),
            retired_samples=[*self.samples.filter("retired")["sample"], *self.used_up],
            anchors=self.drugs.filter(role=ANCHOR)["drug"].to_list(),
            doses={drug: own for drug, own in doses.items() if not all(own.values())},
        )

    @cached_property
    def used_up(self) -> list[str]:
        """The samples that arrive once, and have been given plates."""
        plated = self.plates.filter(~pl.col("cancelled"))
        return self.samples.filter(arrives=ONCE).join(plated, "sample", "semi")["sample"].to_list()

    @cached_property
    def reads(self) -> pl.DataFrame:
        """Each read under the plate that it now belongs to, numbered from 1 as they were added."""
        decisions = self["decisions"]
        owners = dict(decisions.filter(decision=MOVE).select("value", "target").iter_rows())
        # Only the read was rotated: another of the same plate may have gone in the right way.
        rotations = decisions.filter(decision=ROTATE)["value"].to_list()
        owner = pl.col("digest").replace_strict(
            owners, default=pl.col("plate"), return_dtype=pl.String
        )
        return (
            self["reads"]
            .with_columns(plate=owner)
            .with_columns(
                read=pl.int_range(1, pl.len() + 1).over("plate"),
                reads=pl.len().over("plate"),
                in_file=pl.len().over("plate", "input"),
                turned=pl.col("digest").is_in(rotations),
            )
        )

    @cached_property
    def plates(self) -> pl.DataFrame:
        """Each planned plate, with the decisions about it and the read that is in use."""
        decisions, read = self["decisions"], ["plate", "digest"]
        rounds = self["rounds"].select("round", "kind", "exposure_hours")
        plates = self["plates"].join(rounds, "round", maintain_order="left")
        chosen = decisions.filter(decision=USE_READ).select(
            "plate", digest="value", chosen="change"
        )
        late = (pl.col("hours") / pl.col("exposure_hours") - 1).abs()
        rank = pl.when(late <= _ON_TIME).then(0).when(late.is_null()).then(1).otherwise(1 + late)
        reads = (
            self.reads.join(plates.select("plate", "exposure_hours"), "plate")
            .join(chosen.group_by(read).max(), read, "left")
            .with_columns(on_time=late <= _ON_TIME)
            .sort(-pl.col("chosen"), rank, "missing", late, "read", nulls_last=True)
            .unique("plate", keep="first")
            .drop("exposure_hours")
            .rename({"change": "arrived"})
        )
        accepted = decisions.filter(decision=ACCEPT).group_by("plate")
        cancelled = pl.col("plate").is_in(decisions.filter(decision=CANCEL)["plate"].to_list())
        return (
            plates.join(reads, "plate", "left", maintain_order="left")
            .join(
                accepted.agg(accepted_at=pl.max("change")), "plate", "left", maintain_order="left"
            )
            .join(self._kept(), read, "left", maintain_order="left")
            .with_columns(
                pl.col("turned").fill_null(False),
                cancelled=cancelled,
                kept=pl.col("kept_at").is_not_null(),
            )
        )

    def _kept(self) -> pl.DataFrame:
        """`plate, digest, kept_at`. Format 1 kept a plate, for as long as a read of then stands."""
        keeps = self["decisions"].filter(decision=KEEP).select("plate", "value", kept_at="change")
        reads = self.reads.select("plate", "digest", first=pl.min("change").over("plate"))
        of_plate = pl.col("value").is_null() & (pl.col("first") < pl.col("kept_at"))
        kept = keeps.join(reads, "plate").filter(of_plate | (pl.col("value") == pl.col("digest")))
        return kept.group_by("plate", "digest").agg(pl.max("kept_at"))

    def planned_wells(self, plate: str) -> pl.DataFrame:
        number = self["plates"].filter(plate=plate)["round"].item()
        return self.stored(self["rounds"].filter(round=number)["wells"].item()).filter(plate=plate)

    def plate(self, name: str) -> str:
        return known_name("plate", name, self.plates["plate"])

    @cached_property
    def state(self) -> str:
        """Differs whenever a fit or a ranking could."""
        changes = self["changes"].filter(~pl.col("verb").is_in(_LEAVE_THE_DATA_ALONE))
        rounds = self.settings.rounds
        facts = [changes["change"].to_list(), rounds.model, rounds.rank_by]
        return digest(json.dumps(facts).encode())


def known_name(kind: str, name: str, names: Iterable[str]) -> str:
    """`name` as it is spelled among `names`."""
    return _known(kind, name, {fold(known): known for known in names})


def _known(kind: str, name: str, names: dict[str, str]) -> str:
    if fold(name) not in names:
        raise unknown(kind, name.strip(), set(names.values()))
    return names[fold(name)]
