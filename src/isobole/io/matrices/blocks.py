"""Finding matrices anywhere in a sheet: a row of doses, with a column of doses below its corner."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from isobole.errors import InputError
from isobole.io.accounts import Account, Box
from isobole.io.cells.numbers import is_dose, is_number
from isobole.io.cells.sheets import Row, cell, filled
from isobole.io.tables.headers import SUMMARY, UNDOSED
from isobole.notices import warn

_BLANK = re.compile(r"(?i)(blanks?|background|medi(um|a)( only)?|no cells):?")
_ZERO = re.compile(r"0([.,]0*)?([eE][+-]?\d+)?\s*([^\d.,].*)?")


class Block(NamedTuple):
    """`left` is the column of the row doses, and `lines` are the rows under the header."""

    header: int
    left: int
    right: int
    lines: list[int]
    shared: int | None = None
    """The column of the row doses, where they are those of a matrix further left."""

    @property
    def doses_at(self) -> int:
        return self.left if self.shared is None else self.shared

    @property
    def box(self) -> Box:
        return Box(self.header, self.left, self.lines[-1], self.right)

    def axes(self, rows: Sequence[Row]) -> tuple[Row, Row]:
        down = [rows[line][self.doses_at] for line in self.lines]
        return down, rows[self.header][self.left + 1 : self.right + 1]

    def cells(self, rows: Sequence[Row]) -> Iterator[tuple[int, str, str, str]]:
        """The line, both doses and the response."""
        for line in self.lines:
            for column in range(self.left + 1, self.right + 1):
                if text := cell(rows[line], column):
                    yield line + 1, rows[line][self.doses_at], rows[self.header][column], text

    def blanks(self, rows: Sequence[Row]) -> Iterator[tuple[Box, list[str]]]:
        """The numbers of a row or column headed Blank that touches the matrix."""
        top, left, bottom, right = self.box
        if _BLANK.fullmatch(cell(rows[top], right + 1)):
            texts = [cell(rows[line], right + 1) for line in self.lines]
            yield Box(top, right + 1, bottom, right + 1), filled(texts)
        for line in range(bottom + 1, min(bottom + 3, len(rows))):
            if _BLANK.fullmatch(cell(rows[line], left)):
                yield Box(line, left, line, right), filled(rows[line][left + 1 : right + 1])

    def untreated(self, rows: Sequence[Row]) -> list[Box]:
        across = range(self.left + 1, self.right + 1)
        columns = [column for column in across if _is_zero(cell(rows[self.header], column))]
        lines = [line for line in self.lines if _is_zero(cell(rows[line], self.doses_at))]
        return [Box.at(line, column) for line in lines for column in columns]

    def has_untreated(self, rows: Sequence[Row]) -> bool:
        return all(any(map(_is_zero, axis)) for axis in self.axes(rows))


def _is_zero(text: str) -> bool:
    return bool(_ZERO.fullmatch(text) or UNDOSED.match(text))


def find_blocks(rows: Sequence[Row]) -> list[Block]:
    """In reading order: across the sheet, then down."""
    blocks: list[Block] = []
    taken: dict[int, list[Block]] = defaultdict(list)
    for header, row in enumerate(rows):
        start = 0
        while (first := _next_dose(row, start)) is not None:
            inside = [one for one in taken.get(header, ()) if one.left <= first <= one.right]
            start = inside[0].right + 1 if inside else [*row, ""].index("", first)
            if inside or not first:
                continue
            before = blocks[-1] if blocks and blocks[-1].header == header else None
            if block := _block_at(rows, header, first - 1, start) or _beside(rows, before, first):
                blocks.append(block)
                start = block.right + 1
                for line in block.lines:
                    taken[line].append(block)
    return blocks


def refuse_lost_numbers(rows: Sequence[Row], blocks: Sequence[Block], account: Account) -> None:
    """Numbers beside or under a matrix may be a part of it whose dose could not be read."""
    left_over: dict[int, list[int]] = defaultdict(list)
    for line, first, last in account.unclaimed(rows):
        left_over[line] += [n for n in range(first, last + 1) if is_number(rows[line][n])]
    ending_at = {(block.lines[-1], block.left): block for block in blocks}
    for block in blocks:
        beside = [(line, n) for line in block.lines for n in left_over[line]]
        for line, column in beside:
            count = sum(n == column for _, n in beside)
            attached = column in (block.left - 1, block.right + 1) or count > len(block.lines) / 2
            if attached and not SUMMARY.search(cell(rows[block.header], column)):
                raise InputError(
                    f"Line {line + 1} has a number with no dose above it in line "
                    f"{block.header + 1}. Give the dose, or remove the number."
                )
        # A row whose dose is missing looks like the header of a matrix made of the rows below.
        above = ending_at.get((block.header - 1, block.left))
        if above and above.axes(rows)[1] != block.axes(rows)[1] and not block.has_untreated(rows):
            raise _no_dose(rows, block.header, block.left)
        if sum(block.left < n <= block.right for n in left_over[block.header - 1]) > 1:
            raise _no_dose(rows, block.header, block.left)
        for line in range(block.lines[-1] + 1, min(block.lines[-1] + 3, len(rows))):
            count = sum(block.left < n <= block.right for n in left_over[line])
            label = cell(rows[line], block.left)
            if count > max(1, (block.right - block.left) / 2) and not SUMMARY.search(label):
                raise _no_dose(rows, line, block.left)
    if lines := [line + 1 for line, columns in sorted(left_over.items()) if len(columns) > 2]:
        text = f"Numbers from line {lines[0]} to {lines[-1]} are in no matrix, and were not read."
        warn("unread-numbers", text, place=account.place)


def _no_dose(rows: Sequence[Row], line: int, column: int) -> InputError:
    return InputError(
        f"Line {line + 1} starts with {cell(rows[line], column)!r}, which is no dose. "
        "Give the dose, or remove the line."
    )


@lru_cache(maxsize=4096)
def _is_axis(text: str) -> bool:
    return is_dose(text) or UNDOSED.match(text) is not None


def _next_dose(row: Row, start: int) -> int | None:
    found = next(filter(_is_axis, filter(None, row[start:])), None)
    return None if found is None else row.index(found, start)


def _beside(rows: Sequence[Row], before: Block | None, first: int) -> Block | None:
    """A replicate with the same doses across the top, and no row doses of its own."""
    if before is None or any(cell(rows[line], first - 1) for line in before.lines):
        return None
    across = before.axes(rows)[1]
    if rows[before.header][first : first + len(across)] != across:
        return None
    return before._replace(left=first - 1, right=first + len(across) - 1, shared=before.doses_at)


def _block_at(rows: Sequence[Row], header: int, left: int, gap: int) -> Block | None:
    row, lines = rows[header], []
    for below in range(header + 1, len(rows)):
        if _is_axis(cell(rows[below], left)):
            lines.append(below)
        elif any(rows[below][left:gap]):
            break
    if not lines:
        return None
    for column in range(left + 2, gap):  # The next matrix's corner may follow with no gap.
        if not _is_axis(row[column]) and all(
            cell(rows[line], column) == rows[line][left] for line in lines
        ):
            gap = column
            break
    right = next(n for n in reversed(range(gap)) if _is_axis(row[n]))
    lone = right == left + 1
    if lone and (len(filled(row)) > 1 or len(lines) == 1):
        return None
    return Block(header, left, right, lines)
