"""Concentrations as a drug sheet gives them: one or several to a cell, in any unit."""

import re
from collections.abc import Sequence

import polars as pl

from isobole.errors import InputError, located
from isobole.io.cells.numbers import with_numbers
from isobole.wells.checks import LINE, MISSING_WORDS
from isobole.wells.units import MICROGRAMS_PER_ML, MICROMOLAR, parse_unit

Quantity = tuple[float, str | None]

_QUANTITY = re.compile(r"([0-9.,][0-9.,' ]*?(?:[eE][+-]?[0-9]+)?)\s*([^\d\s.,'+-][^\d;]*)?")
_EXAMPLES = {"doses": "Write them like 0.1; 1; 10 uM.", "dilution_factor": "Write it like 3."}
_RANGE = 1e-15, 1e15


def quantities_in(
    table: pl.DataFrame, columns: Sequence[str], decimal: str | None
) -> list[dict[str, list[Quantity]]]:
    """For each row, those in each of its filled cells. The whole sheet shows its decimal mark."""
    cells = []
    for index, (line, drug, *texts) in enumerate(table.select(LINE, "drug", *columns).iter_rows()):
        for column, text in zip(columns, texts, strict=True):
            if text and text.lower() not in MISSING_WORDS:
                place = f"In line {line} ({drug})"
                with located(place):
                    parts = _split(text, column)
                cells += [(number, line, index, column, unit, place) for number, unit in parts]
    schema = {"concentration": str, LINE: int, "row": int, "column": str, "unit": str, "place": str}
    numbers = with_numbers(pl.DataFrame(cells, schema, orient="row"), ["concentration"], decimal)
    found: list[dict[str, list[Quantity]]] = [{} for _ in range(len(table))]
    for value, _, index, column, unit, place in numbers.iter_rows():
        if value == 0 and column == "doses":
            continue
        if not _RANGE[0] < value < _RANGE[1]:
            raise InputError(f"{column} is {value:g}. It must be a number above 0.", place=place)
        found[index].setdefault(column, []).append((value, unit))
    return found


def _split(text: str, column: str) -> list[tuple[str, str | None]]:
    """A unit holds for the doses before it, back to the unit before."""
    items = _listed_doses(text) if column == "doses" else [text]
    parts, unit = [], None
    for item in reversed(items):
        if not (match := _QUANTITY.fullmatch(item)):
            how = _EXAMPLES.get(column, "Write a finite number above 0, like 10 mM.")
            raise InputError(f"{column} is {text!r}. {how}")
        unit = match[2] or unit
        parts.append((match[1].strip(), unit))
    return parts[::-1]


def _listed_doses(text: str) -> list[str]:
    separator = ";" if ";" in text else ", " if ", " in text else ","
    items = [item.strip() for item in text.split(separator) if item.strip()]
    if separator != "," or len(items) < 2:
        return items
    if len(items) == 2 and "." not in text and re.search(r"\d,\d", text):
        raise InputError(
            f"The doses {text!r} may be one or two. Use a decimal point, or ; between doses."
        )
    numbers = [float(match[0]) for item in items if (match := re.match(r"\d*\.?\d+", item))]
    in_order = numbers in (sorted(numbers), sorted(numbers, reverse=True))
    if re.search(r"\d,0\d", text) or (re.search(r"\d,\d{3}\b", text) and not in_order):
        raise InputError(
            f"In the doses {text!r}, a comma may mark thousands or decimals. Put ; between doses."
        )
    return items


def standard(quantity: Quantity, usual: str | None, what: str) -> tuple[float, str]:
    """A unit that is neither molar nor of mass, such as IU/mL, stays as it is."""
    value, unit = quantity[0], quantity[1] or usual
    if not unit:
        raise InputError(f"There is no unit for the {what}. Add it, as in 10 mM or 5 ug/mL.")
    name, factor = parse_unit(unit) or (unit.strip(), 1.0)
    return value * factor, name


def in_unit(value: float, unit: str, wanted: str, weight: float | None) -> float:
    if _spelled(unit) != _spelled(wanted):
        convertible = {unit, wanted} == {MICROMOLAR, MICROGRAMS_PER_ML}
        if not (weight and convertible):
            how = ", or add a column molecular_weight" * convertible
            raise InputError(
                f"It mixes {unit} with {wanted}. Keep its stock and doses to one kind of unit{how}."
            )
        value *= weight / 1000 if unit == MICROMOLAR else 1000 / weight
    return float(f"{value:.12g}")


def _spelled(unit: str) -> str:
    """Only the litre may change its case: mU and MU differ."""
    return unit.replace(" ", "").replace("l", "L")
