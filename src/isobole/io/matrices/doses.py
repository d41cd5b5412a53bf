"""Matrices of doses (SynergyFinder, Combenefit or drawn by hand)."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from isobole.errors import InputError
from isobole.io.cells.numbers import is_dose, is_number
from isobole.io.cells.sheets import Row, Sheet, cell, filled
from isobole.io.options import ReadOptions
from isobole.io.parts import Measured
from isobole.io.scales import Scale
from isobole.io.tables.conforming import in_schema
from isobole.io.tables.headers import UNDOSED, Columns, key, meaning, scale_of, split_unit
from isobole.notices import note
from isobole.wells.checks import LINE
from isobole.wells.units import parse_unit

_LABELS = ("sample", "drug1", "drug2", "unit1", "unit2")
_CELLS = ("dose1", "dose2", "viability")
_ZERO = re.compile(r"0([.,]0*)?([eE][+-]?\d+)?\s*([^\d.,].*)?")


class _Block(NamedTuple):
    """`left` is the column of the row doses, and `lines` are the rows under the header."""

    header: int
    left: int
    width: int
    lines: list[int]


def find_dose_matrices(sheet: Sheet, options: ReadOptions) -> Measured | None:
    """Drug 1 runs down the rows, and drug 2 across the columns."""
    rows = sheet.rows
    blocks = list(_blocks(rows))
    records: list[tuple[object, ...]] = []
    scale, since = Scale(), 0
    for number, block in enumerate(blocks, 1):
        end = block.lines[-1] + 1
        if key("".join(next(filter(any, rows[end:]), []))) == "agent1" and len(blocks) == 1:
            labels, scale = _combenefit_labels(rows[end:]), Scale(percent=True, inhibition=False)
        else:
            above = rows[since : block.header]
            labels = _drawn_labels(rows, block, above) | _stated_labels(above)
            said = [scale_of(text) for row in (*above, rows[block.header]) for text in filled(row)]
            scale = next((one for one in said if one.inhibition is not None), scale)
        cells = list(_cells(rows, block))
        if not {"drug1", "drug2"} <= labels.keys():
            if not records and not any(
                _ZERO.fullmatch(a) and _ZERO.fullmatch(b) for _, a, b, _ in cells
            ):
                return None
            labels = _unnamed(labels, block, len(blocks))
        _refuse_cut_short(rows, block, end)
        records += [(str(number), *map(labels.get, _LABELS), *one) for one in cells]
        since = end
    _refuse_unread_matrix(rows, blocks)
    if not records:
        return None
    schema = dict.fromkeys(("block", *_LABELS), pl.String) | {LINE: pl.Int64}
    table = pl.DataFrame(records, schema | dict.fromkeys(_CELLS, pl.String), orient="row")
    table = table.drop(name for name in _LABELS if table[name].is_null().all())
    down, across = table.select("drug1", "drug2").row(0)
    note("orientation", f"Read {down} down the rows and {across} across the columns.")
    table, scale = in_schema(table, Columns({}, {}, ["viability"], scale), options, typed=True)
    return Measured(sheet.origin, table, scale, numbered_blocks=True)


def _is_axis(text: str) -> bool:
    return is_dose(text) or text.lower() in UNDOSED


def _blocks(rows: Sequence[Row]) -> Iterator[_Block]:
    index = 0
    while index < len(rows):
        row, header = rows[index], index
        index += 1
        first = next((n for n, text in enumerate(row) if text and _is_axis(text)), 0)
        if first == 0:
            continue
        gap = [*row, ""].index("", first)
        width = next(n for n in reversed(range(gap)) if _is_axis(row[n])) - first + 1
        if width == 1 and len(filled(row)) > 1:
            continue
        lines = []
        for below in range(index, len(rows)):
            if _is_axis(cell(rows[below], first - 1)):
                lines.append(below)
            elif any(rows[below]):
                break
        if len(lines) > (width == 1):
            yield _Block(header, first - 1, width, lines)
            index = lines[-1] + 1


def _cells(rows: Sequence[Row], block: _Block) -> Iterator[tuple[int, str, str, str]]:
    def dose(text: str) -> str:
        return "0" if text.lower() in UNDOSED else text

    for line in block.lines:
        for column in range(block.left + 1, block.left + 1 + block.width):
            if text := cell(rows[line], column):
                yield line + 1, dose(rows[line][block.left]), dose(rows[block.header][column]), text


def _refuse_cut_short(rows: Sequence[Row], block: _Block, end: int) -> None:
    """Numbers beside or under a matrix may be a part of it whose dose could not be read."""
    for line in block.lines:
        outside = rows[line][: block.left] + rows[line][block.left + 1 + block.width :]
        if any(map(is_number, outside)):
            raise InputError(
                f"Line {line + 1} has a number with no dose above it in line {block.header + 1}. "
                "Give the dose, and put matrices under one another with nothing beside them."
            )
    for line in range(end, min(end + 2, len(rows))):
        following = next(_blocks(rows[line : line + 4]), None)
        if following and following.header == 0:
            return
        if sum(map(is_number, rows[line])) > max(1, block.width / 2):
            raise InputError(
                f"Line {line + 1} starts with {cell(rows[line], block.left)!r}, which is no dose. "
                "Give the dose, or remove the line."
            )


def _refuse_unread_matrix(rows: Sequence[Row], blocks: Sequence[_Block]) -> None:
    starts = [
        n
        for n, row in enumerate(rows)
        if next(filter(None, row), "").lower().replace(" ", "") == "drug1:"
    ]
    for start, end in pairwise([*starts, len(rows)]):
        if not any(start < block.header < end for block in blocks):
            raise InputError(
                f"No matrix follows line {start + 1}. Give a row of drug 2's doses after an empty "
                "cell, then a row for each dose of drug 1."
            )


def _stated_labels(above: Sequence[Row]) -> dict[str, str]:
    labels = {}
    for texts in map(filled, above):
        name, *values = (
            [part.strip() for part in texts[0].split(":", 1)] if len(texts) == 1 else texts or [""]
        )
        if filled(values) and (meant := meaning(name)):
            labels[meant.name] = values[0]
    shared = {"unit1": labels["unit"], "unit2": labels["unit"]} if "unit" in labels else {}
    return shared | labels


def _drawn_labels(rows: Sequence[Row], block: _Block, above: Sequence[Row]) -> dict[str, str]:
    """Names in the corner, as in `A \\ B`, or beside the row doses and above the column doses."""
    corner = rows[block.header][block.left]
    names = re.split(r"\s*\\\s*|\s+/\s+", corner)
    if len(names) != 2:
        beside = {text for line in block.lines for text in filled(rows[line][: block.left])}
        over = filled(above[-1][block.left + 1 :]) if above and not cell(above[-1], 0) else []
        side = beside or set(filled([corner]))
        names = [*side, *over] if len(side) == len(over) == 1 else []
    labels = {}
    for slot, (name, unit) in enumerate(map(split_unit, names), 1):
        known = unit is not None and parse_unit(unit) is not None
        labels[f"drug{slot}"] = name if known else names[slot - 1]
        labels |= {f"unit{slot}": unit} if unit and known else {}
    return labels


def _combenefit_labels(below: Sequence[Row]) -> dict[str, str]:
    """Writers spell the five labels in different ways, but keep their order."""
    values = [cell(texts, 1) for texts in map(filled, below) if texts][1:]
    names = ("drug1", "drug2", "unit1", "unit2", "sample")
    return {name: value for name, value in zip(names, values, strict=False) if value}


def _unnamed(labels: dict[str, str], block: _Block, count: int) -> dict[str, str]:
    if count > 1 or labels.keys() & {"drug1", "drug2"}:
        raise InputError(
            f"The matrix in line {block.header + 1} does not name both drugs. Put rows "
            "`Drug1:` (down the rows) and `Drug2:` above it, each with the name in the next cell."
        )
    return labels | {"drug1": "row drug", "drug2": "column drug"}
