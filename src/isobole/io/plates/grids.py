"""Finding plate-shaped grids and lists of wells in a sheet, by their shape alone."""

import functools
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

from isobole.errors import InputError
from isobole.io.accounts import Box
from isobole.io.cells.numbers import is_number
from isobole.io.cells.sheets import Row, Sheet, cell, filled
from isobole.io.tables.headers import key
from isobole.wells.addresses import LARGEST_PLATE, PLATE_FORMATS, parse_wells, row_numbers

Place = tuple[int, int]

_COLUMN_NUMBERS = {
    spelling: number
    for number in range(1, LARGEST_PLATE.columns + 1)
    for spelling in (f"{number}", f"{number:02}", f"{number}.0", f"{number},0")
}
_ROW_LABEL = re.compile(r"[A-Za-z]|[A-Ha-h][A-Fa-f]")
_WELL_HEADERS = ("well", "wells", "wellid", "wellname", "wellposition", "wellpositions", "position")


class Grid(NamedTuple):
    """The cells of one quantity, by row and column. `start` and `end` are rows of the sheet."""

    cells: dict[Place, str]
    start: int
    end: int
    name: str = ""
    """Given in the grid itself: after each row, or as a list's header."""
    corner: str = ""
    left: int = 0

    @property
    def box(self) -> Box:
        columns = {column for _, column in self.cells}
        if self.left < 0:  # It has no labels.
            return Box(self.start, 0, self.end - 1, max(columns) - 1)
        return Box(self.start, self.left, self.end - 1, self.left + len(columns) + bool(self.name))


class WellList(NamedTuple):
    places: list[Place]
    columns: dict[str, Row]
    start: int
    box: Box


@functools.lru_cache(maxsize=1)  # A sheet is searched for a plate map, and then for reads.
def labelled_grids(sheet: Sheet) -> list[Grid]:
    """Grids with column numbers above and row letters beside them."""
    rows = sheet.rows
    grids: list[Grid] = []
    start = 0
    while start < len(rows):
        runs = list(_column_runs(rows[start]))
        found = [grid for first, run in runs for grid in _grids_under(rows, start, first, run)]
        if (
            found
            and any(b[0] == a[-1] + 1 for (_, a), (_, b) in pairwise(runs))
            and len({g.left for g in found}) < len(runs)
        ):
            raise InputError(f"A column interrupts the grid under line {start + 1}. Remove it.")
        grids += found
        start = max((grid.end for grid in found), default=start + 1)
    return grids


def refuse_headless_grid(rows: Sequence[Row], grids: Sequence[Grid]) -> None:
    """Lettered rows of numbers outside every grid are a plate that would be lost."""
    covered = {index for grid in grids for index in range(grid.start, grid.end)}
    letters = ""
    for index, row in enumerate(rows):
        texts = [] if index in covered else filled(row)
        lettered = len(texts) > 3 and len(texts[0]) == 1 and all(map(is_number, texts[1:4]))
        letters = letters + texts[0] if lettered else ""
        if len(letters) == 3 and letters in ascii_uppercase:
            raise InputError(
                f"The grid from line {index - 1} has no row of column numbers above it. "
                "Number its columns 1, 2, 3 and so on."
            )


def bare_grid(rows: Sequence[Row], start: int, end: int) -> Grid | None:
    """The numbers with no labels in `rows[start:end]`, which follow one blank row or none."""
    block = rows[start:end]
    used = [n for n, row in enumerate(block) if any(row)]
    if not used or not any(map(is_number, block[used[0]])):
        return None
    width = max(index + 1 for n in used for index, text in enumerate(block[n]) if text)
    readings = (  # Unread rows look like blank ones: accept only a count that leaves no doubt.
        ([block[n] for n in used], 0),
        ([row for row in block if len(row) > 1], 0),
        (block[1:] if used[0] else block, 2),
    )
    for lines, spare in readings:
        for shape in PLATE_FORMATS.values():
            fits = width <= shape.columns and not any(map(any, lines[shape.rows :]))
            if fits and shape.rows <= len(lines) <= shape.rows + spare:
                return Grid(cells_by_place(lines), start + used[0], start + used[-1] + 1, left=-1)
    raise InputError(
        f"The grid from line {start + used[0] + 1} has no row letters, and its {len(used)} rows of "
        f"{width} cells fit no plate. Export it with row and column labels."
    )


def cells_by_place(rows: Sequence[Row]) -> dict[Place, str]:
    """The cells that hold anything, where the first row and column are the plate's."""
    return {(r, c): text for r, row in enumerate(rows, 1) for c, text in enumerate(row, 1) if text}


def well_lists(rows: Sequence[Row]) -> Iterator[WellList]:
    """Tables with a column of well names, or of rows and columns; or with wells across the top."""
    starts, height = [n for n, row in enumerate(rows) if address_columns(row)], len(rows)
    if not starts and all(len(row) == 2 and parse_wells(row[:1]) for row in rows if any(row)):
        rows, starts = [["well", "signal"], *rows], [0]
    for start, end in pairwise([*starts, len(rows)]):
        header, *body = rows[start:end]
        last = max(
            (n for n in range(start, min(end, height)) if len(filled(rows[n])) > 1), default=start
        )
        box = Box(start, 0, last, len(header) - 1)
        if len(parse_wells(header[1:4])) == 3:
            body = [row for row in body if row and row[0]]
            turned = [[cell(row, n) for row in (header, *body)] for n in range(len(header))]
            header, *body = turned
        where = address_columns(header)
        names = [joined_address(*(cell(row, index) for index in where)) for row in body]
        places = parse_wells(names)
        for number, (name, row) in enumerate(zip(names, body, strict=True), start + 2):
            if (
                name not in places
                and re.fullmatch(r"[A-Za-z]{1,2}\d+", name)
                and len(filled(row)) > 1
            ):
                raise InputError(f"In line {number}, {name!r} is no well of a plate. Correct it.")
        body = [row for name, row in zip(names, body, strict=True) if name in places]
        columns = {
            text if text not in header[:index] else f"{text} ({index + 1})": [
                cell(r, index) for r in body
            ]
            for index, text in enumerate(header)
            if text and index not in where
        }
        if body:
            yield WellList([places[name] for name in names if name in places], columns, start, box)


def address_columns(row: Row) -> list[int]:
    """The header's column of wells, or its columns of rows and columns."""
    keys = [key(text) if text[:1].isalpha() else "" for text in row[:40]]
    for index, word in enumerate(keys):
        if word in _WELL_HEADERS:
            return [index]
    for pair in (("wellrow", "wellcol"), ("row", "column"), ("row", "col")):
        if set(pair) <= set(keys):
            return [keys.index(word) for word in pair]
    return []


def joined_address(row: str = "", column: str = "") -> str:
    """A well's name, from its one cell or from two."""
    return f"r{row}c{column}" if row.isdigit() and column else row + column


def _column_runs(row: Row) -> Iterator[tuple[int, list[int]]]:
    """Each stretch of rising column numbers, with the index of its first cell."""
    if _COLUMN_NUMBERS.keys().isdisjoint(row):
        return
    run: list[int] = []
    for index, text in enumerate([*row, ""]):
        number = _COLUMN_NUMBERS.get(text)
        if run and (number is None or number <= run[-1]):
            corner = cell(row, index - len(run) - 1)
            lone = len(run) == 1 and len(filled(row)) > 1 + (corner == "<>")
            if not (lone or number or is_number(corner) or is_number(text)):
                yield index - len(run), run
            run = []
        if number:
            run.append(number)


def _grids_under(rows: Sequence[Row], start: int, first: int, columns: list[int]) -> list[Grid]:
    corner = cell(rows[start], first - 1)
    if len(corner) == 1 and corner.isalpha():
        return []
    first = max(first, 1)  # An editor may have trimmed the header's empty corner.
    lines, end = _grid_lines(rows, start + 1, first, len(columns))
    numbers = row_numbers(label for label, _ in lines)
    order = [numbers.get(label, 0) for label in dict.fromkeys(label for label, _ in lines)]
    if not lines or (len(order) == 1 and len(columns) == 1):
        return []
    if 0 in order or order != sorted(set(order)):
        if len(order) < 3 or len(columns) < 3:
            return []
        raise InputError(f"The row letters under line {start + 1} are out of order. Check them.")
    after = first + len(columns)
    names = {cell(row, after) for _, row in lines}
    complete = len({(label, cell(row, after)) for label, row in lines}) == len(lines)
    named = complete and len(names) * len(order) == len(lines) and "" not in names
    spilled = any(is_number(cell(row, after)) for _, row in lines)
    if spilled and not named and not cell(rows[start], after):
        raise InputError(
            f"Rows under line {start + 1} have more numbers than the grid has columns. "
            "With decimal commas, separate the cells by semicolons or tabs."
        )
    if not named and len(lines) > len(order):
        raise InputError(f"The grid under line {start + 1} has rows with no letter. Add them.")
    grids: dict[str, dict[Place, str]] = {}
    for label, row in lines:
        cells = grids.setdefault(cell(row, after) if named else "", {})
        number = numbers[label]
        cells |= {(number, c): text for c, text in zip(columns, row[first:], strict=False) if text}
    return [Grid(cells, start, end, name, corner, first - 1) for name, cells in grids.items()]


def _grid_lines(
    rows: Sequence[Row], start: int, first: int, width: int
) -> tuple[list[tuple[str, Row]], int]:
    """A grid's rows with their letters. Gen5 lists further reads of a row under it, unlettered."""
    lines: list[tuple[str, Row]] = []
    end, seen = start, set()
    for index in range(start, len(rows)):
        row = rows[index]
        label = cell(row, first - 1)
        if not any(row[first - 1 : first + width + 1]):
            continue
        if _ROW_LABEL.fullmatch(label):
            if label in seen:
                raise InputError(f"Line {index + 1} repeats row {label} of its grid. Remove one.")
            seen.add(label)
        elif (
            lines
            and not label
            and cell(row, first + width)
            and _continues(row, lines, first + width)
        ):
            label = lines[-1][0]
        else:
            _refuse_interruption(rows, index, first, lines)
            break
        lines.append((label, row))
        end = index + 1
    return lines, end


def _continues(row: Row, lines: list[tuple[str, Row]], name_at: int) -> bool:
    in_first_row = lines[-1][0] == lines[0][0]
    names = {cell(line, name_at) for label, line in lines if label == lines[0][0]}
    return "" not in names and (in_first_row or row[name_at] in names)


def _refuse_interruption(
    rows: Sequence[Row], index: int, first: int, lines: list[tuple[str, Row]]
) -> None:
    following = rows[index + 1] if index + 1 < len(rows) else []
    resumes = _ROW_LABEL.fullmatch(cell(following, first - 1)) and is_number(cell(following, first))
    if lines and resumes and not any(_column_runs(rows[index])):
        raise InputError(f"Line {index + 1} interrupts a grid and has no row letter. Correct it.")
