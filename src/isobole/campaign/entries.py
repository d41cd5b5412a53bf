"""The drugs and samples, worked out from the edits that are still in force.

An edit holds only what a command gave, never the state that resulted. Leaving one out therefore
gives the state without it, whatever came later.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import polars as pl

from isobole.bench.solvents import DMSO, solvent_name
from isobole.campaign.store import Rows
from isobole.wells.names import fold
from isobole.wells.schema import TARGET

Entry = dict[str, Any]

RETIRED, WITHOUT, REFILLED, WHOLE = "retired", "without", "refilled", "whole"
"""Keys of edits that are no column of a sheet. A `whole` row replaces all that was there."""
TYPED_UNIT = "typed_unit"
"""The units in which an edit's doses were typed. It changes only how a report shows them."""

ANCHOR, LIBRARY, ONCE = "anchor", "library", "once"

SCHEMAS = {
    "drug": pl.Schema(
        [
            *((name, pl.String) for name in ("drug", "unit", "solvent", "lot", "source_plate")),
            *((name, pl.Float64) for name in ("stock", "top_dose", "volume_ul")),
            *((name, pl.List(pl.String)) for name in ("aliases", "source_wells")),
            ("doses", pl.List(pl.Float64)),
            *((name, pl.String) for name in ("mechanism", "role")),
            ("filled", pl.Int64),
            (RETIRED, pl.Boolean),
        ]
    ),
    "sample": pl.Schema(
        {"sample": pl.String, "role": pl.String, "arrives": pl.String, RETIRED: pl.Boolean}
    ),
}
_DEFAULTS: dict[str, Entry] = {
    "drug": {"solvent": DMSO, "aliases": [], "source_wells": []},
    "sample": {"role": TARGET},
}
_NEEDED = {"drug": {"stock", "doses"}, "sample": set[str]()}
_SOURCE = {"source_plate", "source_wells", "volume_ul", "lot", "stock"}


class Edit(NamedTuple):
    change: int
    name: str
    given: Entry


class Entries:
    """`kind` is drug or sample."""

    def __init__(self, kind: str, edits: Iterable[Edit]) -> None:
        self.kind = kind
        self.by_name: dict[str, Entry] = {}
        """By the folded name."""
        self.orphans: list[Edit] = []
        """Edits of something that is not there."""
        self._last_given: dict[str, Entry] = {}
        for edit in edits:
            self.apply(edit)

    def apply(self, edit: Edit) -> None:
        key, given = fold(edit.name), edit.given
        entry = self.by_name.get(key)
        if not given.keys() & {RETIRED, WITHOUT, REFILLED}:
            if entry or _NEEDED[self.kind] <= given.keys():
                self.by_name[key] = self._with_row(entry, edit)
                return
        elif entry and set(given.get(WITHOUT, ())) <= set(entry.get("doses", ())):
            self.by_name[key] = entry | _effect(entry, edit)
            return
        if REFILLED not in given:
            self.orphans.append(edit)

    def _with_row(self, entry: Entry | None, edit: Edit) -> Entry:
        """A cell that is as it was last given changes nothing, so what is retired stays so."""
        last = self._last_given.setdefault(fold(edit.name), {})
        old = entry or {
            **dict.fromkeys(SCHEMAS[self.kind]),
            **_DEFAULTS[self.kind],
            self.kind: edit.name,
            RETIRED: False,
        }
        whole = WHOLE in edit.given
        new = {k: v for k, v in edit.given.items() if k in old and (whole or v != last.get(k, ...))}
        last |= new
        if "aliases" in new:
            new["aliases"] = sorted({*old["aliases"], *new["aliases"]})
        changed = {field for field, value in new.items() if value != old[field]}
        if changed or whole:
            new[RETIRED] = False
        if changed & _SOURCE:
            new["filled"] = edit.change
        return old | new

    def table(self) -> pl.DataFrame:
        return pl.DataFrame(list(self.by_name.values()), SCHEMAS[self.kind])


def _effect(entry: Entry, edit: Edit) -> Entry:
    if REFILLED in edit.given:
        return {"filled": edit.change}
    if WITHOUT in edit.given and (left := sorted({*entry["doses"]} - {*edit.given[WITHOUT]})):
        return {"doses": left}
    return {RETIRED: True}


def edits_in(rows: Rows, kind: str) -> Iterator[Edit]:
    """All of them, undone or not. Format 1 kept each resulting state, which tells the edit."""
    verbs = dict(rows["changes"].select("change", "verb").iter_rows())
    undone_at = dict(rows["undone"].select("target", "change").iter_rows())
    states: dict[str, list[Entry]] = {}
    for row in rows[f"{kind}s"].iter_rows(named=True):
        change, name = row["change"], row[kind]
        if row["given"] is not None:
            yield Edit(change, name, json.loads(row["given"]))
            continue
        earlier = states.setdefault(fold(name), [])
        seen = (one for one in reversed(earlier) if undone_at.get(one["change"], change) >= change)
        before = next(seen, {})
        earlier.append(row)
        if (
            before
            and verbs[change] != "retire"
            and before.get("as_given", "") == row.get("as_given")
        ):
            yield Edit(change, name, {REFILLED: True})
            continue
        state, before = state_in(row), state_in(before)
        if verbs[change] == "retire":
            gone = sorted({*before.get("doses", ())} - {*state.get("doses", ())})
            yield Edit(change, name, {WITHOUT: gone} if gone else {RETIRED: True})
        else:
            fields = SCHEMAS[kind].keys() & state.keys() - {kind, RETIRED, "filled"}
            yield Edit(change, name, {field: state[field] for field in fields} | {WHOLE: True})


def state_in(row: Entry) -> Entry:
    """A row of format 1."""
    if "drug" not in row:
        return row
    lists = {name: json.loads(row[name]) for name in ("doses", "aliases", "source_wells")}
    return row | lists | {"solvent": solvent_name(row["solvent"])}
