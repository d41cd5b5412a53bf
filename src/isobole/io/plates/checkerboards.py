"""A plate map from a few lines: each drug's rows or columns, top dose and dilution factor."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import polars as pl

from isobole.errors import InputError, located
from isobole.io.cells.numbers import with_numbers
from isobole.io.options import ReadOptions
from isobole.io.parts import Origin, PlateMap
from isobole.io.plates.grids import Place
from isobole.io.reading import account
from isobole.io.tables.doses import with_dose_units
from isobole.io.tables.headers import key, split_unit
from isobole.io.tables.long import named_columns
from isobole.notices import note
from isobole.wells.addresses import LARGEST_PLATE, ROW_NAMES, parse_wells, well_name
from isobole.wells.checks import LINE, as_text

_SPELLINGS = {
    "drug": ["drug", "compound", "what", "name", "contents"],
    "wells": ["wells", "where", "position"],
    "dose1": ["top dose", "top", "top conc", "top concentration", "highest dose", "start dose"],
    "dilution": ["dilution", "dilution factor", "factor", "fold"],
    "zero": ["no drug", "zero", "zero dose", "none", "without"],
    "unit": ["unit", "units"],
    "sample": ["sample", "cell line", "strain"],
    "plate": ["plate", "barcode"],
}
_DILUTIONS, _TOP_DOSES = (tuple(map(key, _SPELLINGS[name])) for name in ("dilution", "dose1"))
_TO = r"\s*(?:-|–|:|\bto\b)\s*"


class _Series(NamedTuple):
    line: dict[str, Any]
    axis: str
    doses: dict[int, float]


def describes_checkerboards(keys: set[str]) -> bool:
    """From the keys of a header, which may end in a unit."""
    return not keys.isdisjoint(_DILUTIONS) and any(word.startswith(_TOP_DOSES) for word in keys)


def read_checkerboards(origin: Origin, table: pl.DataFrame, options: ReadOptions) -> PlateMap:
    """Each two lines of drugs cross as one checkerboard. The other lines place the controls."""
    headers = table.columns
    table = named_columns(table, _SPELLINGS, ["drug", "wells", "dose1", "dilution"])
    in_header = split_unit(headers[table.columns.index("dose1")])[1]
    table = table.with_columns(as_text(table[n]) for n in _SPELLINGS if n in table.columns)
    table = with_dose_units(table, {"dose1": in_header} if in_header else {}, options.dose_unit)
    factor = pl.col("dilution").str.replace_all(r"(?i)^1\s*[:/]\s*|\s*(x|×|-?\s*fold)$", "")
    table = with_numbers(table.with_columns(factor), ["dose1", "dilution"], options.decimal)
    lines = table.to_dicts()
    series = [_series(line) for line in lines if line["dilution"] is not None]
    if len(series) % 2 or not series:
        raise InputError("Give two lines for each checkerboard: one drug in rows, one in columns.")
    wells: dict[tuple[str | None, Place], dict[str, Any]] = {}
    boards = list(zip(series[::2], series[1::2], strict=True))
    for line, place, contents in (well for board in boards for well in _crossed(*board)):
        _put(wells, line, place, contents)
    large = any(row > 8 or column > 12 for _, (row, column) in wells)
    for line in (line for line in lines if line["dilution"] is None):
        for place in _places(line, wells, large):
            contents = {"drug1": line["drug"], "dose1": line["dose1"] or 0.0}
            _put(wells, line, place, contents | {"unit1": line.get("unit1")})
    rows = [{"plate": plate, "well": well_name(*at), **own} for (plate, at), own in wells.items()]
    layout = pl.DataFrame(rows, infer_schema_length=None)
    layout = layout.drop(name for name in layout.columns if layout[name].is_null().all())
    note("plate-map", _drawn(wells, boards), place=origin)
    account().layout = "a description of checkerboards"
    return PlateMap(origin, layout)


def _place_of(line: dict[str, Any]) -> str:
    return f"Line {line[LINE]}" if LINE in line else str(line["drug"])


def _series(line: dict[str, Any]) -> _Series:
    with located(_place_of(line)):
        axis, numbers = _lines_of(line["wells"] or "")
        if not (line["drug"] and (line["dose1"] or 0) > 0 and 1 < line["dilution"] < 1e6):
            raise InputError("Give the drug, its top dose, and a dilution factor above 1.")
        doses = {
            n: float(f"{line['dose1'] / line['dilution'] ** i:.6g}") for i, n in enumerate(numbers)
        }
        zero_axis, zeros = _lines_of(line["zero"]) if line.get("zero") else (axis, [])
        if zero_axis != axis:
            raise InputError(f"The drug is diluted along {axis}s, so `no drug` must be a {axis}.")
        if overlap := doses.keys() & set(zeros):  # People count the zero among the drug's rows.
            doses = dict(
                zip([n for n in numbers if n not in overlap], doses.values(), strict=False)
            )
        return _Series(line, axis, doses | dict.fromkeys(zeros, 0.0))


def _lines_of(text: str) -> tuple[str, list[int]]:
    """`rows G-A` or `columns 1-10`, in the order given."""
    ends = re.split(_TO, re.sub(r"(?i)^(rows?|col(umn)?s?\.?)\s+", "", text.strip()).upper())
    if len(ends) <= 2 and all(end in ROW_NAMES for end in ends):
        return "row", _span(*(ROW_NAMES.index(end) + 1 for end in (ends[0], ends[-1])))
    if len(ends) <= 2 and all(e.isdecimal() and 1 <= int(e) <= LARGEST_PLATE.columns for e in ends):
        return "column", _span(int(ends[0]), int(ends[-1]))
    raise InputError(f"{text!r} names no rows or columns. Write `rows A-G` or `columns 1-10`.")


def _span(first: int, last: int) -> list[int]:
    step = 1 if last >= first else -1
    return list(range(first, last + step, step))


def _crossed(
    one: _Series, other: _Series
) -> Iterator[tuple[dict[str, Any], Place, dict[str, Any]]]:
    with located(_place_of(other.line)):
        if one.axis == other.axis:
            raise InputError("Of a checkerboard's two lines, one needs rows and the other columns.")
        line = dict(other.line)
        for name in ("sample", "plate"):
            if len(given := {one.line.get(name), other.line.get(name)} - {None}) > 1:
                raise InputError(f"A checkerboard's two lines must name one {name}.")
            line[name] = next(iter(given), None)
    for (at, dose), (other_at, other_dose) in product(one.doses.items(), other.doses.items()):
        contents: dict[str, Any] = {}
        for slot, (own, amount) in enumerate(((one, dose), (other, other_dose)), 1):
            contents |= {f"drug{slot}": own.line["drug"], f"dose{slot}": amount}
            contents[f"unit{slot}"] = own.line.get("unit1")
        yield line, (at, other_at) if one.axis == "row" else (other_at, at), contents


def _places(
    line: dict[str, Any], taken: dict[tuple[str | None, Place], Any], large: bool
) -> Iterator[Place]:
    """Wells and rectangles of them, or what is left of whole rows and columns."""
    for text in re.split(r"\s*[,;]\s*|\s+and\s+", line["wells"] or ""):
        ends = re.split(_TO, text)
        if len(ends) <= 2 and len(found := parse_wells(ends)) == len(set(ends)):
            yield from product(*map(_span, found[ends[0]], found[ends[-1]]))
            continue
        with located(_place_of(line)):
            axis, numbers = _lines_of(text)
        large |= max(numbers) > (8 if axis == "row" else 12)
        across = range(1, (12 if axis == "row" else 8) * (2 if large else 1) + 1)
        places = product(numbers, across) if axis == "row" else product(across, numbers)
        free = [place for place in places if (line.get("plate"), place) not in taken]
        if not free:
            raise InputError(f"{_place_of(line)}: Every well of {text} is taken by a line above.")
        yield from free


def _put(
    wells: dict[tuple[str | None, Place], dict[str, Any]],
    line: dict[str, Any],
    place: Place,
    contents: dict[str, Any],
) -> None:
    if (line.get("plate"), place) in wells:
        raise InputError(f"{_place_of(line)}: Well {well_name(*place)} is described twice.")
    wells[line.get("plate"), place] = contents | {"sample": line.get("sample")}


def _drawn(
    wells: dict[tuple[str | None, Place], dict[str, Any]], boards: list[tuple[_Series, _Series]]
) -> str:
    """Each plate as a grid, then each drug's doses."""

    def shown(own: dict[str, Any] | None) -> str:
        if own is None or "drug2" not in own:
            return str(own["drug1"])[:5] if own else "."
        return "+".join(own[f"drug{n}"][:2] for n in (1, 2) if own[f"dose{n}"]) or "none"

    lines = ["The plate map is:"]
    for plate in dict.fromkeys(plate for plate, _ in wells):
        rows, columns = (range(1, max(at[n] for p, at in wells if p == plate) + 1) for n in (0, 1))
        lines += [f"Plate {plate}"] if plate else []
        lines.append("  " + "".join(f"{column:>6}" for column in columns))
        for row in rows:
            cells = (shown(wells.get((plate, (row, column)))) for column in columns)
            lines.append(f"{ROW_NAMES[row - 1]:<2}" + "".join(f"{text:>6}" for text in cells))
    for line, axis, doses in (one for board in boards for one in board):
        at = (f"{ROW_NAMES[n - 1] if axis == 'row' else n}: {dose:g}" for n, dose in doses.items())
        unit = f" ({line['unit1']})" if line.get("unit1") else ""
        lines.append(f"{line['drug']}{unit} by {axis}: {', '.join(at)}")
    return "\n".join(lines)
