"""Adding, changing and retiring a campaign's drugs and samples. Each returns what it did."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from isobole.bench.dosing import Drug
from isobole.campaign.record import Record
from isobole.campaign.sheets import read_drugs, read_samples
from isobole.campaign.store import Change, digest
from isobole.errors import InputError, listed
from isobole.io.tables.headers import key
from isobole.notices import warn
from isobole.remedies import Option
from isobole.wells.levels import LEVEL_RATIO
from isobole.wells.names import fold

_SOURCE = ("source_plate", "source_wells", "volume_ul", "lot", "stock")


def register_drugs(change: Change, record: Record, path: Path) -> list[str]:
    """A row that is as it was last given changes nothing, so what is retired stays retired."""
    current, new, changed = _by_name(record), list[str](), list[str]()
    for drug in read_drugs(path, record.drug_names):
        old = current.get(drug["drug"])
        drug["as_given"] = digest(json.dumps(drug).encode())
        if old:
            drug["aliases"] = sorted({*old["aliases"], *drug["aliases"]})
            if drug["as_given"] == old["as_given"]:
                continue
            if old["unit"] != drug["unit"]:
                raise InputError(f"{path}: {drug['drug']} is dosed in {old['unit']}. Keep to that.")
        same_wells = old and all(old[field] == drug[field] for field in _SOURCE)
        drug |= {"filled": old["filled"] if old and same_wells else change.number, "retired": False}
        (changed if old else new).append(drug["drug"])
        current[drug["drug"]] = drug
        _save(change, drug)
    _check_library(path, [drug for drug in current.values() if not drug["retired"]])
    change.keep_original(path, "drugs")
    return _told("Added {} drugs", new) + _told("Changed {} drugs", changed)


def register_samples(change: Change, record: Record, path: Path) -> list[str]:
    current = {fold(row["sample"]): row for row in record.samples.iter_rows(named=True)}
    new, changed = list[str](), list[str]()
    for name, role in read_samples(path).iter_rows():
        old = current.get(fold(name))
        if not old or old["role"] != role:
            change.add("samples", sample=old["sample"] if old else name, role=role, retired=False)
            (changed if old else new).append(name)
    change.keep_original(path, "samples")
    return _told("Added {} samples", new) + _told("Changed {} samples", changed)


def refill(change: Change, record: Record, names: Sequence[str]) -> list[str]:
    drugs = _by_name(record)
    chosen = list(drugs) if list(names) == ["all"] else [record.drug(name) for name in names]
    for name in chosen:
        _save(change, drugs[name] | {"filled": change.number})
    return _told("Noted full source wells for {} drugs", chosen)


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
    names, lines = [record.sample(name) for name in samples], [record.drug(d) for d in drugs]
    for name in names:
        role = record.samples.filter(sample=name)["role"].item()
        change.add("samples", sample=name, role=role, retired=True)
    for name in lines:
        drug = _by_name(record)[name]
        left = _without(drug, doses) if doses else []
        _save(change, drug | ({"doses": left} if left else {"retired": True}))
    at = f" at {listed(f'{dose:g}' for dose in doses)}" if doses else ""
    return [f"Retired {listed([*(name + at for name in lines), *names])}."]


def _without(drug: Drug, doses: Sequence[float]) -> list[float]:
    own = np.array(drug["doses"])
    same = np.abs(own[:, None] - doses) <= (LEVEL_RATIO - 1) * own[:, None]
    if not same.any(axis=0).all():
        known = listed(f"{dose:g}" for dose in own)
        raise InputError(f"The doses of {drug['drug']} are {known} {drug['unit']}. Name those.")
    return own[~same.any(axis=1)].tolist()


def _by_name(record: Record) -> dict[str, Drug]:
    return {row["drug"]: row for row in record.drugs.iter_rows(named=True)}


def _save(change: Change, drug: Drug) -> None:
    lists = {k: json.dumps(v, ensure_ascii=False) for k, v in drug.items() if isinstance(v, list)}
    change.add("drugs", **drug | lists)


def _check_library(path: Path, drugs: list[Drug]) -> None:
    holders: dict[tuple[str, str], str] = {}
    alike = defaultdict(list)
    for drug in drugs:
        name, plate = drug["drug"], drug["source_plate"]
        alike[key(name)].append(name)
        for well in drug["source_wells"]:
            if (other := holders.setdefault((plate, well), name)) != name:
                raise InputError(
                    f"{path}: {other} and {name} are both in well {well} of {plate}. If they are "
                    "one drug, put one name in the other's aliases."
                )
    if doubles := [" and ".join(names) for names in alike.values() if len(names) > 1]:
        warn("alike", f"{listed(doubles)} are kept apart. If they are one drug, use aliases.")


def _told(what: str, names: list[str]) -> list[str]:
    return [f"{what.format(len(names))}: {listed(names, most=5)}."] if names else []
