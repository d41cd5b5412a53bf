"""A plate as a picture, and a selection of its wells as lines of a checkerboard's layout."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from isobole.errors import InputError
from isobole.wells.addresses import PLATE_FORMATS, ROW_NAMES, parse_wells, well_name
from isobole.wells.schema import NEGATIVE, POSITIVE, SLOTS

Line = dict[str, str]

HEADERS = ("drug", "wells", "top dose", "dilution", "no drug")
CONTROLS = {NEGATIVE: "DMSO", POSITIVE: "blank"}
KINDS = {
    "mixed": "combination",
    "alone": "one drug",
    NEGATIVE: "untreated",
    POSITIVE: "dead or blank",
}


class Well(NamedTuple):
    name: str
    kind: str = ""
    holds: str = ""
    signal: float | None = None
    shade: float = 0.0


class Plate(NamedTuple):
    name: str
    rows: dict[str, list[Well]]
    kinds: dict[str, str]


def plate_of(table: pl.DataFrame) -> Plate | None:
    """The first plate of a table that has a `well`, with whatever else is known of each."""
    if "well" not in table.columns or (table := table.drop_nulls("well")).is_empty():
        return None
    name = table["plate"][0] if "plate" in table.columns else None
    table = table.filter(plate=name) if name else table
    known = {row["well"]: row for row in table.unique("well", keep="first").to_dicts()}
    places = {place: known[well] for well, place in parse_wells(known).items()}
    reach = [max((place[n] for place in places), default=0) for n in (0, 1)]
    fitting = (s for s in PLATE_FORMATS.values() if s.rows >= reach[0] and s.columns >= reach[1])
    if not places or not (shape := next(fitting, None)):
        return None
    most = max(row.get("signal") or 0 for row in places.values()) or 1
    rows = {
        ROW_NAMES[row - 1]: [
            _well(well_name(row, column), places.get((row, column), {}), most)
            for column in range(1, shape.columns + 1)
        ]
        for row in range(1, shape.rows + 1)
    }
    kinds = {well.kind for row in rows.values() for well in row}
    return Plate(name or "", rows, {kind: KINDS[kind] for kind in KINDS if kind in kinds})


def _well(name: str, row: Mapping[str, Any], most: float) -> Well:
    drugs = [
        f"{row[f'drug{n}']} {row[f'dose{n}']:.3g} {row.get(f'unit{n}') or ''}".strip()
        for n in SLOTS
        if row.get(f"drug{n}") and row.get(f"dose{n}")
    ]
    role = row.get("role", "")
    kind = role if role in CONTROLS else "mixed" if drugs[1:] else "alone" if drugs else ""
    signal = row.get("signal")
    holds = " + ".join(drugs) or KINDS.get(kind, "")
    return Well(name, kind, holds, signal, max(signal or 0, 0) / most)


def lines_for(form: Mapping[str, str]) -> list[Line]:
    """What the form says of the selected wells."""
    corners = [text.strip() for text in form["wells"].replace("-", ":").split(":")]
    if len(corners) > 2 or len(places := parse_wells(corners)) != len(set(corners)):
        raise InputError("Drag across some wells first, or type their corners, as in A1:H10.")
    rows, columns = (sorted(place[n] for place in places.values()) for n in (0, 1))
    if control := CONTROLS.get(form["holds"]):
        wells = f"{well_name(rows[0], columns[0])}:{well_name(rows[-1], columns[-1])}"
        return [{"drug": control, "wells": wells}]
    numbers = [str(number) for number in range(columns[0], columns[-1] + 1)]
    return [
        _series(form, "row", list(ROW_NAMES[rows[0] - 1 : rows[-1]])),
        _series(form, "column", numbers),
    ]


def _series(form: Mapping[str, str], axis: str, lines: list[str]) -> Line:
    lines = lines[::-1] if form.get(f"{axis}_start") == "last" else lines
    if len(lines) < 2:
        raise InputError(f"A checkerboard needs at least two {axis}s. Select more wells.")
    zero = f"{axis} {lines.pop()}" if form.get(f"{axis}_zero") else ""
    drug, top, dilution = (form[f"{axis}_{name}"].strip() for name in ("drug", "top", "dilution"))
    if not (drug and top and dilution):
        raise InputError(f"Give the drug of the {axis}s, its top dose and its dilution.")
    values = (drug, f"{axis}s {lines[0]}-{lines[-1]}", top, dilution, zero)
    return dict(zip(HEADERS, values, strict=True))
