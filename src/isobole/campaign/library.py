"""Adding, changing and retiring a campaign's drugs and samples. Each returns what it did."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from isobole.campaign.entries import REFILLED, RETIRED, WITHOUT, Entry
from isobole.campaign.record import Record
from isobole.campaign.store import Change
from isobole.errors import InputError, counted, listed, located
from isobole.io import limits
from isobole.notices import warn
from isobole.remedies import Option
from isobole.wells.levels import LEVEL_RATIO
from isobole.wells.units import MICROGRAMS_PER_ML, MICROMOLAR

SHOWN = {
    "drug": (
        *("stock", "doses", "top_dose", "solvent", "lot", "source_plate", "source_wells"),
        *("volume_ul", "aliases", "mechanism", "role", RETIRED),
    ),
    "sample": ("role", "arrives", RETIRED),
}

_MOST_TOLD = 20
_PREFIXED = {MICROMOLAR: ("nM", "mM"), MICROGRAMS_PER_ML: ("ng/mL", "mg/mL")}


def register(change: Change, kind: str, path: Path, decimal: str | None = None) -> list[str]:
    """A sheet of drugs or of samples. It changes only what it gives."""
    from isobole.campaign.sheets import read_drugs, read_samples  # `status` needs no readers.

    before = Record.so_far(change)
    if kind == "drug":
        rows = read_drugs(path, before.entries(kind).by_name, before.drug_names, decimal)
    else:
        rows = read_samples(path)
    for name, given in rows.items():
        _save(change, kind, name, given)
    after = Record.so_far(change)
    entries = after.entries(kind).by_name.values()
    with located(path):
        (limits.DRUGS if kind == "drug" else limits.SAMPLES).check(len(entries))
        check_source_wells(after)
    _point_out_alike(kind, [entry[kind] for entry in entries if not entry[RETIRED]], rows)
    change.keep_original(path, f"{kind}s")
    return differences(before, after, kind)


def refill(change: Change, record: Record, names: Sequence[str]) -> list[str]:
    chosen = record.drugs["drug"].to_list() if list(names) == ["all"] else map(record.drug, names)
    chosen = list(dict.fromkeys(chosen))
    for name in chosen:
        _save(change, "drug", name, {REFILLED: True})
    return _told("Noted full source wells for", "drug", chosen)


def retire(
    change: Change,
    record: Record,
    drugs: Sequence[str],
    doses: Sequence[float],
    samples: Sequence[str],
) -> list[str]:
    """What was measured stays in use."""
    if not (drugs or samples) or (doses and not drugs):
        raise InputError("Name a ", Option("drug"), ", with or without doses, or a sample.")
    samples = list(dict.fromkeys(map(record.sample, samples)))
    drugs = list(dict.fromkeys(map(record.drug, drugs)))
    for name in samples:
        _save(change, "sample", name, {RETIRED: True})
    for drug in record.drugs.filter(pl.col("drug").is_in(drugs)).iter_rows(named=True):
        given = {WITHOUT: _own_doses(drug, doses)} if doses else {RETIRED: True}
        _save(change, "drug", drug["drug"], given)
    after = Record.so_far(change)
    if after.drugs.equals(record.drugs) and after.samples.equals(record.samples):
        return []
    at = f" at {listed(f'{dose:g}' for dose in doses)}" if doses else ""
    return [f"Retired {listed([*(name + at for name in drugs), *samples])}."]


def _own_doses(drug: Entry, doses: Sequence[float]) -> list[float]:
    own = np.array(drug["doses"])
    same = np.abs(own[:, None] - doses) <= (LEVEL_RATIO - 1) * own[:, None]
    if not same.any(axis=0).all():
        known = listed((f"{dose:g}" for dose in own), most=len(own))
        raise InputError(f"The doses of {drug['drug']} are {known} {drug['unit']}. Name those.")
    return own[same.any(axis=1)].tolist()


def _save(change: Change, kind: str, name: str, given: Entry) -> None:
    change.add(f"{kind}s", **{kind: name}, given=json.dumps(given, ensure_ascii=False))


def check_source_wells(record: Record) -> None:
    holders: dict[tuple[str, str], str] = {}
    active = record.drugs.filter(~pl.col(RETIRED))
    for name, plate, wells in active.select("drug", "source_plate", "source_wells").iter_rows():
        for well in wells:
            if (other := holders.setdefault((plate, well), name)) != name:
                raise InputError(
                    f"{other} and {name} are both in well {well} of {plate}. If they are one drug, "
                    "put one name in the other's aliases."
                )


def _point_out_alike(kind: str, names: Iterable[str], given: Iterable[str]) -> None:
    from isobole.io.tables.headers import key

    alike = defaultdict(list)
    for name in names:
        alike[key(name)].append(name)
    groups = (alike[word] for word in dict.fromkeys(map(key, given)))
    if doubles := [" and ".join(group) for group in groups if len(group) > 1]:
        how = "use aliases" if kind == "drug" else "undo this and use one spelling"
        warn("alike", f"{listed(doubles)} are kept apart. If they are one {kind}, {how}.")


def changed_fields(old: Entry, new: Entry, kind: str) -> list[str]:
    return [field for field in SHOWN[kind] if old[field] != new[field]]


def differences(before: Record, after: Record, kind: str) -> list[str]:
    old, new = before.entries(kind).by_name, after.entries(kind).by_name
    changed = [
        f"Changed {entry[kind]}: "
        + ", ".join(f"{f} from {shown(old[name], f)} to {shown(entry, f)}" for f in fields)
        + "."
        for name, entry in new.items()
        if name in old and (fields := changed_fields(old[name], entry, kind))
    ]
    rest = len(changed) - _MOST_TOLD
    return [
        *_told("Added", kind, [entry[kind] for name, entry in new.items() if name not in old]),
        *_told("Removed", kind, [entry[kind] for name, entry in old.items() if name not in new]),
        *changed[:_MOST_TOLD],
        *[f"Changed {rest:,} more {kind}s."] * (rest > 0),
    ]


def as_understood(record: Record, kind: str, since: Record | None = None) -> pl.DataFrame:
    """The drugs or samples in words and units, or only those that differ from `since`."""
    old = since.entries(kind).by_name if since else {}
    entries = [
        entry
        for name, entry in record.entries(kind).by_name.items()
        if name not in old or changed_fields(old[name], entry, kind)
    ]
    fields = [field for field in (kind, *SHOWN[kind]) if any(entry[field] for entry in entries)]
    return pl.DataFrame({field: [shown(e, field, "") for e in entries] for field in fields})


def shown(entry: Entry, field: str, nothing: str = "none") -> str:
    value: Any = entry[field]
    if field == RETIRED:
        return "yes" if value else "no"
    if not value:
        return nothing
    if field in ("stock", "top_dose", "doses"):
        return _with_unit(value if field == "doses" else [value], entry["unit"])
    if isinstance(value, list):
        return "; ".join(value)
    return f"{value:g}" if field == "volume_ul" else value


def _with_unit(values: list[float], unit: str) -> str:
    scale = 1.0
    if unit in _PREFIXED and not (max(values) >= 1 and min(values) < 1000):
        scale, unit = (1000, _PREFIXED[unit][0]) if max(values) < 1 else (0.001, _PREFIXED[unit][1])
    return "; ".join(f"{float(f'{value * scale:.4g}'):.10g}" for value in values) + f" {unit}"


def _told(what: str, kind: str, names: list[str]) -> list[str]:
    return [f"{what} {counted(len(names), kind)}: {listed(names, most=5)}."] if names else []
