"""What a dispenser is: it says what it can dispense, writes its files, and reads its reports."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, Protocol

import polars as pl

from isobole.bench.dosing import Dosing, Drug, Earlier
from isobole.bench.transfers import Supplies
from isobole.errors import InputError, listed
from isobole.io.cells.escaping import escaped

FREE, STAMPED, SERIES = "free", "stamped", "series"
"""Layouts: any pair in any well; rows crossed with columns; the same with dilution series."""

SOURCES = "source_plates.csv"


class Task(NamedTuple):
    """A part of the printed sheet, with a box to tick for each row."""

    title: str
    text: str
    rows: pl.DataFrame


class Papers(NamedTuple):
    liquids: pl.DataFrame
    """What the round takes: `drug, lot, solvent, unit, concentration, dilution`, the
    `dispensed_ul`, and the `needed_ul` of those that are to `prepare`."""
    tables: Mapping[str, pl.DataFrame]
    """For people, by file name."""
    texts: Mapping[str, str]
    """For the instrument, to be written as they are."""
    tasks: Sequence[Task]
    tasks_by_plate: Mapping[str, Task] = MappingProxyType({})


class Reports(Protocol):
    """An instrument's reports of its runs."""

    def is_report(self, path: Path) -> bool: ...

    def run_of(self, path: Path) -> str:
        """What tells a second run from a second copy of the report, if anything does."""
        ...

    def listed_in(self, path: Path, planned: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        """A row for each transfer, with its `plate` as well as the report lets that be told."""
        ...

    def matched(
        self, report: pl.DataFrame, planned: pl.DataFrame, excluded: pl.DataFrame
    ) -> pl.DataFrame:
        """Each planned transfer that the report has, with the nL `listed` and `given`."""
        ...


class Dispenser(Protocol):
    """It is made from a `Setup`, and raises an `InputError` for what it cannot do."""

    @property
    def title(self) -> str: ...

    @property
    def instruction(self) -> str:
        """What to do with a round's files."""
        ...

    @property
    def ending(self) -> str:
        """Of the file for a single plate."""
        ...

    @property
    def formats(self) -> tuple[int, ...]: ...

    @property
    def layouts(self) -> tuple[str, ...]:
        """The first is its usual one."""
        ...

    @property
    def least_backfill(self) -> float:
        """In nL."""
        ...

    @property
    def reports(self) -> Reports | None: ...

    def dosing(self, drugs: Sequence[Drug], earlier: Earlier, layout: str, per_well: int) -> Dosing:
        """The doses that it can give, from which the round is then chosen."""
        ...

    def transfers(
        self, wells: pl.DataFrame, dosing: Dosing, layout: str, supplies: Supplies
    ) -> pl.DataFrame: ...

    def papers(
        self, wells: pl.DataFrame, transfers: pl.DataFrame, files: Mapping[str, str]
    ) -> Papers:
        """`files` names each plate's own file."""
        ...


def refuse_formulas(names: pl.Series) -> None:
    """A dispenser reads its files literally, so they cannot escape a name as other files do."""
    names = names.drop_nulls().unique(maintain_order=True)
    if risky := names.filter((escaped(names) != names) | names.str.contains("[\r\n]")).to_list():
        raise InputError(
            f"{listed(map(repr, risky))} cannot go in a dispenser's file: a spreadsheet would take "
            "it for a formula. Use a name on one line that does not start with =, +, - or @."
        )


def short_well(column: str) -> pl.Expr:
    """A01 as A1."""
    return pl.col(column).str.replace(r"^([A-Z]+)0", "${1}")
