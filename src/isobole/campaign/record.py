"""What a campaign's record says now: the latest of everything, less what was undone."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import polars as pl

from isobole.campaign.settings import SETTINGS_FILE, Settings
from isobole.campaign.store import Rows, digest, read_stored
from isobole.design.constraints import Constraints
from isobole.errors import InputError, unknown
from isobole.wells.names import fold, folded

CANCEL, ROTATE, KEEP, USE_READ = "cancel", "rotate", "keep", "use-read"

_LEAVE_THE_DATA_ALONE = ["plan", "report", "cancel", "retire", "undo"]


class Record:
    def __init__(self, folder: Path, tables: Rows) -> None:
        self.folder, self._tables = folder, tables
        self._undone = tables["undone"]["target"].to_list()

    def __getitem__(self, table: str) -> pl.DataFrame:
        return self._tables[table].filter(~pl.col("change").is_in(self._undone))

    def stored(self, name: str) -> pl.DataFrame:
        return read_stored(self.folder, name)

    @property
    def history(self) -> pl.DataFrame:
        return self._tables["changes"].with_columns(undone=pl.col("change").is_in(self._undone))

    @cached_property
    def settings(self) -> Settings:
        path = self.folder / SETTINGS_FILE
        settings = Settings.read(path)
        hours = self["rounds"]["exposure_hours"]
        if len(hours) and hours[0] != settings.plate.exposure_hours:
            raise InputError(
                f"{path}: Earlier rounds had exposure_hours = {hours[0]:g}, and exposures must not "
                "be pooled. Set it back, and start another campaign for the new one."
            )
        return settings

    @cached_property
    def drugs(self) -> pl.DataFrame:
        """Retired ones included. `doses` and `aliases` are lists."""
        return _latest(self["drugs"], "drug").with_columns(
            pl.col("doses").str.json_decode(pl.List(pl.Float64)),
            pl.col("aliases", "source_wells").str.json_decode(pl.List(pl.String)),
        )

    @cached_property
    def samples(self) -> pl.DataFrame:
        return _latest(self["samples"], "sample")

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
        for drug, listed in self["drugs"].select("drug", "doses").iter_rows():
            doses[self.drug(drug)] |= dict.fromkeys(json.loads(listed), False)
        for drug, own in self.drugs.filter(~pl.col("retired")).select("drug", "doses").iter_rows():
            doses[drug] |= dict.fromkeys(own, True)
        return Constraints(
            banned=list(map(self.pair, self.settings.rounds.banned)),
            retired_samples=self.samples.filter("retired")["sample"].to_list(),
            doses={drug: own for drug, own in doses.items() if not all(own.values())},
        )

    @cached_property
    def plates(self) -> pl.DataFrame:
        """Each planned plate, with the decisions about it and the read that is in use."""
        decisions = self["decisions"].unique(["plate", "decision"], keep="last")

        def decided(decision: str) -> pl.Expr:
            return pl.col("plate").is_in(decisions.filter(decision=decision)["plate"].to_list())

        # Only the read was rotated: another of the same plate may have gone in the right way.
        rotations = self["decisions"].filter(decision=ROTATE)["value"].to_list()
        turned = pl.col("digest").is_in(rotations).fill_null(False)
        chosen = decisions.filter(decision=USE_READ).select("plate", digest="value", chosen=True)
        reads = (
            self["reads"]
            .with_columns(read=pl.int_range(1, pl.len() + 1).over("plate"))
            .with_columns(reads=pl.len().over("plate"))
            .join(chosen, ["plate", "digest"], "left")
            .sort("chosen", "missing", "read", nulls_last=True)
            .unique("plate", keep="first")
        )
        return (
            self["plates"]
            .join(self["rounds"].select("round", "kind"), "round", maintain_order="left")
            .join(reads.drop("change", "chosen"), "plate", "left", maintain_order="left")
            .with_columns(cancelled=decided(CANCEL), turned=turned, kept=decided(KEEP))
        )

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


def _latest(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    latest = rows.group_by(key=folded(name), maintain_order=True).last()
    return latest.drop("key").cast({"retired": pl.Boolean})
