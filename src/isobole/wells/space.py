"""A screen's samples and treatments, numbered, and conditions as arrays of those numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from isobole.errors import InputError
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.wells.levels import LEVEL_RATIO, dose_levels, treatments_of
from isobole.wells.names import fold, folded
from isobole.wells.schema import has_doses
from isobole.wells.units import drug_units

NO_DRUG = 0
"""The number of the absent treatment in a single-agent or untreated well."""

_DECADES_APART = 1000.0  # Puts every drug's log doses on one sorted axis.


@dataclass(frozen=True, eq=False)
class Space:
    """Samples and drugs in alphabetical order, and each drug's dose levels in rising order.

    Where there is one number a pair, each drug has one treatment, at a nominal dose of 1.
    """

    samples: list[str]
    drugs: list[str]
    drug: Integers
    """Each treatment's drug; -1 for `NO_DRUG`."""
    dose: Floats
    lowest_dose: Floats
    """The lowest of the actual doses that each level stands for."""
    units: dict[str, str]
    has_doses: bool

    @classmethod
    def of(cls, *tables: pl.DataFrame) -> Self:
        """The space that standardised tables span. The first to use a name spells it."""
        dosed = [_with_doses(table) for table in tables]
        used = pl.concat(treatments_of(table.drop("drug3", strict=False)) for table in dosed)
        drugs = _distinct_names(used["drug"])
        numbered = used.with_columns(drug=_numbers(used["drug"], drugs)).unique()
        levels = dose_levels(numbered.sort("drug", "dose"))
        levels = levels.group_by("drug", "level").agg(pl.col("dose").min()).sort("drug", "level")
        return cls(
            samples=_distinct_names(pl.concat(table["sample"].unique() for table in tables)),
            drugs=drugs,
            drug=np.append(-1, levels["drug"].to_numpy()),
            dose=np.append(0.0, levels["level"].to_numpy()),
            lowest_dose=np.append(0.0, levels["dose"].to_numpy()),
            units=_agreed_units(tables),
            has_doses=has_doses(tables[0]),
        )

    @property
    def treatment_count(self) -> int:
        """`NO_DRUG` included."""
        return len(self.dose)

    @cached_property
    def first_treatment(self) -> Integers:
        """Drug d's treatments run from `first_treatment[d]` up to `first_treatment[d + 1]`."""
        return np.searchsorted(self.drug, np.arange(len(self.drugs) + 1))

    def treatments_of(self, drug: int) -> slice:
        return slice(self.first_treatment[drug], self.first_treatment[drug + 1])

    @cached_property
    def log_dose(self) -> Floats:
        return np.log10(np.append(1.0, self.dose[1:]))

    def encode(self, table: pl.DataFrame) -> "Conditions":
        """The rows of one of the tables that span this space."""
        table = _with_doses(table)
        starts = self.drug[1:] * _DECADES_APART + np.log10(self.lowest_dose[1:]) - 1e-9
        treatments = []
        for slot in (1, 2):
            drug = _numbers(table[f"drug{slot}"], self.drugs).to_numpy()
            dose = np.where(drug >= 0, table[f"dose{slot}"].to_numpy(), 1.0)
            treatments.append(np.searchsorted(starts, drug * _DECADES_APART + np.log10(dose)))
        return Conditions.of(self, _numbers(table["sample"], self.samples).to_numpy(), *treatments)

    def find_samples(self, names: Sequence[str]) -> Integers:
        """Each name's number, or -1."""
        return _numbers(pl.Series(names, dtype=pl.String), self.samples).to_numpy()

    def find_drugs(self, names: Sequence[str]) -> Integers:
        """Each name's number, or -1."""
        return _numbers(pl.Series(names, dtype=pl.String), self.drugs).to_numpy()

    def find_treatments(self, other: "Space") -> Integers:
        """The number here of each of the treatments of `other`, or -1."""
        drug = self.find_drugs(other.drugs)[other.drug[1:]]
        wanted = drug * _DECADES_APART + other.log_dose[1:]
        known = np.concatenate(
            [[-np.inf], (self.drug * _DECADES_APART + self.log_dose)[1:], [np.inf]]
        )
        above = np.searchsorted(known, wanted)
        nearest = above - (wanted - known[above - 1] < known[above] - wanted)
        matched = np.abs(known[nearest] - wanted) <= np.log10(LEVEL_RATIO)
        return np.append(NO_DRUG, np.where(matched, nearest, -1))


@dataclass(frozen=True, eq=False)
class Conditions:
    """Conditions as numbers in a space. `first <= second`, so a single agent is `second`."""

    space: Space
    sample: Integers
    first: Integers
    second: Integers

    @classmethod
    def of(cls, space: Space, sample: Integers | int, one: Integers | int, other: Integers) -> Self:
        """From treatments in either order. The arrays broadcast."""
        columns = np.broadcast_arrays(sample, np.minimum(one, other), np.maximum(one, other))
        return cls(space, *(column.astype(np.int32, order="C").ravel() for column in columns))

    @classmethod
    def from_keys(cls, space: Space, keys: Integers) -> Self:
        rest, second = np.divmod(keys, space.treatment_count)
        return cls.of(space, *np.divmod(rest, space.treatment_count), second)

    @classmethod
    def joined(cls, space: Space, parts: Sequence["Conditions"]) -> Self:
        keys = [part.keys for part in parts]
        return cls.from_keys(space, np.concatenate([np.empty(0, np.int64), *keys]))

    def __len__(self) -> int:
        return len(self.sample)

    def __getitem__(self, rows: slice | Integers | Flags) -> "Conditions":
        return Conditions(self.space, self.sample[rows], self.first[rows], self.second[rows])

    @property
    def keys(self) -> Integers:
        """One number a condition, which sorts by sample and then by treatments."""
        count = self.space.treatment_count
        return (self.sample.astype(np.int64) * count + self.first) * count + self.second

    @property
    def pair_keys(self) -> Integers:
        """One number a pair of drugs. Each single agent has its own."""
        drug = self.space.drug + 1
        return drug[self.first] * (len(self.space.drugs) + 1) + drug[self.second]

    @property
    def matrix_keys(self) -> Integers:
        return self.sample.astype(np.int64) * (len(self.space.drugs) + 1) ** 2 + self.pair_keys

    @property
    def is_combination(self) -> Flags:
        return self.first != NO_DRUG

    @property
    def is_sham(self) -> Flags:
        return self.is_combination & (self.space.drug[self.first] == self.space.drug[self.second])

    def bliss(self, alone: Floats) -> Floats:
        """The product of each condition's two entries in a table by sample and treatment."""
        return alone[self.sample, self.first] * alone[self.sample, self.second]

    def on(self, sample: int) -> "Conditions":
        """The same treatments on one sample."""
        return Conditions(self.space, np.full_like(self.sample, sample), self.first, self.second)

    def chunks(self, size: int = 4096) -> Iterator["Conditions"]:
        """Runs short enough for their draws to stay in the processor's cache."""
        return (self[start : start + size] for start in range(0, len(self), size))

    def to_frame(self) -> pl.DataFrame:
        """`sample, drug1, dose1, drug2, dose2`, with units where they are known."""
        space = self.space
        names = pl.Series([None, *space.drugs], dtype=pl.String)
        units = pl.Series([None, *(space.units.get(fold(d)) for d in space.drugs)], dtype=pl.String)
        columns = {"sample": pl.Series(space.samples, dtype=pl.String).gather(self.sample)}
        paired = self.is_combination
        slots = np.where(paired, self.first, self.second), np.where(paired, self.second, NO_DRUG)
        for slot, treatment in enumerate(slots, 1):
            columns[f"drug{slot}"] = names.gather(space.drug[treatment] + 1)
            if space.has_doses:
                columns[f"dose{slot}"] = pl.Series(space.dose[treatment])
            if space.units:
                columns[f"unit{slot}"] = units.gather(space.drug[treatment] + 1)
        return pl.DataFrame(columns)


def _with_doses(table: pl.DataFrame) -> pl.DataFrame:
    return table if has_doses(table) else table.with_columns(dose1=1.0, dose2=1.0)


def _distinct_names(names: pl.Series) -> list[str]:
    keyed = names.to_frame("name").with_columns(key=folded("name"))
    return keyed.unique("key", keep="first").sort("key")["name"].to_list()


def _numbers(names: pl.Series, known: Sequence[str]) -> pl.Series:
    number = {fold(name): index for index, name in enumerate(known)}
    found = {name: number.get(fold(name), -1) for name in names.drop_nulls().unique()}
    return names.replace_strict(found, default=-1, return_dtype=pl.Int64)


def _agreed_units(tables: Sequence[pl.DataFrame]) -> dict[str, str]:
    """Each drug's unit, by folded name."""
    units: dict[str, str] = {}
    for table in tables:
        for drug, unit in drug_units(table).items():
            if units.setdefault(fold(drug), unit) != unit:
                raise InputError(
                    f"{drug} is in {units[fold(drug)]} in one table and in {unit} in another. "
                    "Give all its doses in molar units, or all in mass units."
                )
    return units
