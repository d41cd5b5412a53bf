"""SoftMax Pro's text export: a section for each plate, as a grid or as one row of wells."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from isobole.errors import InputError
from isobole.io.accounts import Box
from isobole.io.cells.sheets import Row, cell
from isobole.io.parts import Caption
from isobole.io.plates.grids import Place
from isobole.io.plates.vendors import Found, not_an_endpoint
from isobole.io.reading import account
from isobole.wells.addresses import LARGEST_PLATE, parse_wells

_FORMS = ("PlateFormat", "TimeFormat")


def is_softmax(rows: Sequence[Row]) -> bool:
    first = "".join(next(filter(any, rows), [""])[:1])
    return first.startswith("##BLOCKS") or any(map(_starts_a_plate, rows))


def softmax_reads(rows: Sequence[Row]) -> Iterator[Found]:
    """Only the table with a column of temperatures is raw: reduced values and groups follow it."""
    ends = [n for n, row in enumerate(rows) if cell(row, 0) == "~End"] + [len(rows)]
    seen: set[str] = set()
    for start, row in enumerate(rows):
        if cell(row, 1).startswith("Temperature(") and not _starts_a_plate(rows[start - 1]):
            raise InputError(f"Line {start} does not start a plate's section. Export it again.")
        if not (_starts_a_plate(row) or cell(row, 0).startswith("Group:")):
            continue
        end = ends[bisect_right(ends, start)]
        if not _starts_a_plate(row):
            box = Box(start, 0, end - 1, max(map(len, rows[start:end])) - 1)
            account().pass_over(box, "calculated by SoftMax Pro", row[0])
            continue
        if cell(row, 4) != "Endpoint":
            raise not_an_endpoint(f"Line {start + 1} ({cell(row, 4)})")
        header = start + 1
        if header == end or not cell(rows[header], 1).startswith("Temperature"):
            if any(map(any, rows[header:end])):
                raise InputError(f"Plate {row[1]} has only reduced data. Export its raw data.")
            continue
        # Two sections may have one name, and are two plates all the same.
        plate = row[1] if row[1] not in seen else f"{row[1]} (line {start + 1})"
        seen.add(plate)
        tables = list((_grids if row[3] == "PlateFormat" else _lines)(rows, header, end))
        for name, (box, cells) in zip(_read_names(row, len(tables)), tables, strict=True):
            barcode, label = ("", plate) if re.fullmatch(r"Plate ?#?\d+", plate) else (plate, "")
            if cells:
                yield Found(Caption(barcode=barcode, label=label, read=name, raw=True), cells, box)


def _starts_a_plate(row: Row) -> bool:
    return len(row) > 3 and row[0] == "Plate:" and row[3] in _FORMS


def _read_names(settings: Row, count: int) -> list[str]:
    at = next((n for n, text in enumerate(settings) if n > 4 and text in ("Raw", "Reduced")), 0)
    lengths = cell(settings, at + 9).split()
    if len(set(lengths)) != count:
        lengths = [f"read {n + 1}" if count > 1 else "" for n in range(count)]
    return [f"{cell(settings, 5)} {length}".strip() for length in lengths]


def _grids(rows: Sequence[Row], header: int, end: int) -> Iterator[tuple[Box, dict[Place, str]]]:
    """Wavelengths lie side by side. Rows have no letters, and unread ones are blank."""
    names = rows[header]
    for left in (
        n for n, text in enumerate(names) if text.isdigit() and not names[n - 1].isdigit()
    ):
        width = next(n for n, text in enumerate([*names[left:], ""]) if not text.isdigit())
        widest = min(int(names[left + width - 1]), LARGEST_PLATE.columns)
        lines = rows[header + 1 : min(header + 1 + max(widest * 2 // 3, 3), end)]
        cells = {
            (number, int(column)): text
            for number, row in enumerate(lines, 1)
            for column, text in zip(names[left : left + width], row[left:], strict=False)
            if text
        }
        yield Box(header + 1, left, header + len(lines), left + width - 1), cells


def _lines(rows: Sequence[Row], header: int, end: int) -> Iterator[tuple[Box, dict[Place, str]]]:
    """Each wavelength has one line, until the wells are named again for the reduced values."""
    names = rows[header]
    places = parse_wells(names[2:])
    for line in range(header + 1, end):
        if rows[line][2:4] == names[2:4]:
            return
        cells = zip(names, rows[line], strict=False)
        if found := {places[name]: text for name, text in cells if name in places and text}:
            yield Box(line, 2, line, len(names) - 1), found
