"""The account of one sheet: each cell is used as something, or passed over for a reason."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from isobole.errors import listed

NOTES = "notes or settings"
_NOT_NEEDED = "not needed"
_MOST_STRAYS = 200

_Stretch = tuple[int, int, int]
"""A row, and its first and last column."""


class Box(NamedTuple):
    """A rectangle of cells, counted from 0, with both ends included."""

    top: int
    left: int
    bottom: int
    right: int

    def __str__(self) -> str:
        first, last = cell_name(self.top, self.left), cell_name(self.bottom, self.right)
        return first if first == last else f"{first}:{last}"

    @classmethod
    def at(cls, row: int, column: int) -> "Box":
        return cls(row, column, row, column)


class Cells(NamedTuple):
    box: Box
    what: str
    """What they were used as, such as `dose1` or `response`, or why they were passed over."""
    text: str = ""
    """Their header, their title, or the first thing that they say."""


@dataclass
class Account:
    """One sheet, text file or frame."""

    file: str = ""
    sheet: str = ""
    layout: str = ""
    encoding: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    """What each header of a table was used as."""
    unused: dict[str, str] = field(default_factory=dict)
    """Why each of its other headers was not."""
    used: list[Cells] = field(default_factory=list)
    passed_over: list[Cells] = field(default_factory=list)
    untreated: list[Box] = field(default_factory=list)
    """The cells of its matrices, among those used, that have neither drug."""
    boxes: dict[str, Box] = field(default_factory=dict)
    """Where each header's column lies."""

    @property
    def place(self) -> str:
        return f"{self.file}, sheet {self.sheet}" if self.sheet else self.file or "The frame"

    def use(self, box: Box, what: str, text: str = "") -> None:
        self.used.append(Cells(box, what, text))

    def pass_over(self, box: Box, why: str, text: str = "") -> None:
        self.passed_over.append(Cells(box, why, text[:60]))

    def close(self, rows: Sequence[Sequence[str]]) -> None:
        """Account for the columns, and for whatever in `rows` no reader has claimed."""
        for header, box in self.boxes.items():
            if header in self.columns:
                self.use(box, self.columns[header], header)
            else:
                self.pass_over(box, self.unused.setdefault(header, _NOT_NEEDED), header)
        self.boxes = {}
        groups: list[list[_Stretch]] = []
        for stretch in self.unclaimed(rows):
            if not groups or (groups[-1][-1][0] + 1 != stretch[0] and len(groups) < _MOST_STRAYS):
                groups.append([])
            groups[-1].append(stretch)
        for lines, lefts, rights in (zip(*group, strict=True) for group in groups):
            box = Box(lines[0], min(lefts), lines[-1], max(rights))
            self.pass_over(box, NOTES, rows[lines[0]][lefts[0]])

    def unclaimed(self, rows: Sequence[Sequence[str]]) -> Iterator[_Stretch]:
        """Each row's stretches of filled cells that are neither used nor passed over."""
        claimed: list[list[tuple[int, int]]] = [[] for _ in rows]
        # The reads of one list of wells all have the same box.
        for box in {cells.box for cells in (*self.used, *self.passed_over)}:
            for spans in claimed[box.top : box.bottom + 1]:
                spans.append((box.left, box.right + 1))
        for line, (row, spans) in enumerate(zip(rows, claimed, strict=True)):
            start = 0
            for left, right in (*sorted(spans), (len(row), len(row))):
                if at := list(compress(range(start, left), row[start:left])):
                    yield line, at[0], at[-1]
                start = max(start, right)

    def __str__(self) -> str:
        encoding = f" ({self.encoding})" if self.encoding else ""
        line = f"{self.place}{encoding}: {self.layout or 'no data'}"
        plain = {"response": "viability"}
        used = [h if h in (n, plain.get(n)) else f"{h!r} as {n}" for h, n in self.columns.items()]
        if not used and (boxes := [cells.box for cells in self.used if cells.what in _READINGS]):
            used = [f"readings in {listed(dict.fromkeys(boxes), most=4)}"]
        line += f", with {listed(used, most=20)}." if used else "."
        reasons: dict[str, list[str]] = {}
        for header, why in self.unused.items():
            reasons.setdefault(why, []).append(f"column {header!r}")
        for box, why, text in self.passed_over if self.layout else ():
            if why == NOTES or text not in self.unused:
                reasons.setdefault(why, []).append(f"{box} {text[:30]!r}".removesuffix(" ''"))
        unused = [
            listed(what, most=8 if why in self.unused.values() else 2)
            + ("" if why == _NOT_NEEDED else f" ({why})")
            for why, what in reasons.items()
        ]
        return line + (f"\n  Not used: {'; '.join(unused)}." if unused else "")


_READINGS = ("response", "signal", "value")


def cell_name(row: int, column: int) -> str:
    """As a spreadsheet shows it: cell 0, 0 is A1."""
    letters, column = "", column + 1
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"
