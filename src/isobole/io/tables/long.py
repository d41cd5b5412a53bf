"""Long tables: what kind a sheet holds, and which of its columns are which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from isobole.errors import InputError, listed
from isobole.io.cells.sheets import Sheet
from isobole.io.options import ReadOptions, column, several
from isobole.io.parts import Measured, PlateMap
from isobole.io.plates.grids import address_columns, joined_address
from isobole.io.reading import account_of
from isobole.io.tables.conforming import in_schema, in_slots, treatments_in
from isobole.io.tables.headers import Columns, key, match_columns, split_unit
from isobole.notices import note, warn
from isobole.remedies import Option
from isobole.wells.checks import LINE, refuse
from isobole.wells.names import folded
from isobole.wells.schema import DOSE_COLUMNS, SLOTS
from isobole.wells.units import parse_unit

_BREEZE = {"screenname", "wellsignal", "concentration"}
_SUMMARY_ROW = r"^(grand )?(totals?|sum|mean|average):?$"


def table_under(sheet: Sheet, header: int) -> pl.DataFrame:
    """The sheet's table, with any row of units below the header moved into it."""
    table = sheet.table(header)
    if sheet.typed or table.is_empty():
        return table
    first = {name: text for name, text in table.drop(LINE).row(0, named=True).items() if text}
    units = {name: text.strip("()[]") for name, text in first.items()}
    if all(unit in ("%", "-") or parse_unit(unit) for unit in units.values()):
        renamed = {name: f"{name} ({unit})" for name, unit in units.items() if unit != "-"}
        table = table.slice(1).rename(renamed)
    last = table.tail(1)
    for name in last.columns[1:]:
        summary = folded(name).str.contains(_SUMMARY_ROW) & (last.null_count().max_horizontal() > 0)
        refuse(last, summary, name, "Remove the row of totals.")
    return table


def named_columns(
    table: pl.DataFrame, spellings: Mapping[str, Sequence[str]], required: Sequence[str] = ()
) -> pl.DataFrame:
    """Rename the first column that has each name, or one of its spellings, in any case."""
    headers = {key(split_unit(header)[0]): header for header in reversed(table.columns)}
    headers |= {key(header): header for header in reversed(table.columns) if header != LINE}
    renamed = {}
    for name, others in spellings.items():
        found = [headers[word] for word in map(key, (name, *others)) if word in headers]
        if found:
            renamed[name if name in table.columns else found[0]] = name
        elif name in required:
            raise InputError(f"There is no column {(others or [name])[0]}. {_has(table)}")
    return table.rename(renamed)


def read_long_table(sheet: Sheet, header: int, options: ReadOptions) -> Measured | PlateMap | None:
    """Wells, pairs or a plate map; None if the header names neither drugs nor roles."""
    headers = [name for name in sheet.head[header] if name]
    if not _describes_wells(headers, options):
        return None
    table = table_under(sheet, header)
    if not sheet.typed:
        table = _without_footnotes(table)
    _warn_of_unmatched(table, options)
    columns = match_columns([name for name in table.columns if name != LINE], options.columns)
    if "drug1" not in columns.named and _drug_headers(table.columns):
        table = _from_column_for_each_drug(table, options)
        columns = match_columns(table.drop(LINE, strict=False).columns, options.columns)
    if columns.responses and "dose1" not in columns.named:
        columns = _as_value(table, columns)
    if set(map(key, headers)) >= _BREEZE and not options.dose_unit and not columns.units:
        note("assumed-unit", "Took the doses of a Breeze table as nM; see ", Option("dose_unit"))
        options = replace(options, dose_unit="nM")
    account_of(sheet.origin).columns = dict.fromkeys(columns.responses, "response") | {
        header: name for name, header in columns.named.items()
    }
    table, scale = in_schema(table, columns, options, typed=sheet.typed)
    if not {"viability", "value", "well"} & set(table.columns):
        table = _with_well_from_row_and_column(table)
    if "drug1" not in table.columns:
        warn("no-drugs", "With no drugs, only the plates can be judged.", place=sheet.origin)
    if not {"viability", "signal", "value"} & set(table.columns) and "well" in table.columns:
        return PlateMap(sheet.origin, table)
    _require_columns(table)
    numbered = key(columns.named.get("block", "")) in ("blockid", "pairindex")
    return Measured(sheet.origin, table, scale, numbered)


def _describes_wells(headers: list[str], options: ReadOptions) -> bool:
    columns = match_columns(list(dict.fromkeys(headers)), options.columns)
    named = columns.named.keys()
    measured = bool(columns.responses or named & {"signal", "value"})
    if "drug1" in named:
        return measured or len(named) > 1
    roles = "role" in named and (measured or "well" in named)
    return roles or (bool(_drug_headers(headers)) and (measured or "well" in named))


def _drug_headers(headers: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Headers such as `Trametinib (nM)`, with their drug and unit."""
    split = {header: split_unit(header) for header in headers}
    return {
        header: (name, unit)
        for header, (name, unit) in split.items()
        if name and unit and parse_unit(unit) and not re.search("(?i)conc|dose|[ie]c50", name)
    }


def _from_column_for_each_drug(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    drugs = _drug_headers(table.columns)
    note("drug-columns", f"Read columns {listed(drugs)} as doses of those drugs.")
    table = table.with_row_index("_row")
    treatments = treatments_in(table, drugs, ["_row"], options).filter(pl.col("dose") != 0)
    slots = in_slots(treatments, ["_row"])
    return table.drop(drugs).join(slots, on="_row", how="left", maintain_order="left").drop("_row")


def _as_value(table: pl.DataFrame, columns: Columns) -> Columns:
    """Without doses, a response is one number a pair, unless other columns may be the doses."""
    used = {*columns.named.values(), *columns.responses, LINE}
    if "value" in columns.named:
        return columns._replace(responses=[])
    if len(columns.responses) > 1 or set(table.columns) - used or "drug2" not in columns.named:
        return columns
    return columns._replace(named=columns.named | {"value": columns.responses[0]}, responses=[])


def _with_well_from_row_and_column(table: pl.DataFrame) -> pl.DataFrame:
    found = [table.columns[index] for index in address_columns(table.columns)]
    if len(found) != 2:
        return table
    names = [joined_address(*at) for at in table[found].cast(pl.String).fill_null("").rows()]
    return table.drop(found).with_columns(well=pl.Series(names, dtype=pl.String))


def _without_footnotes(table: pl.DataFrame) -> pl.DataFrame:
    """Last rows with text in their first cell alone."""
    while table.height > 1 and table.width > 3:
        line, first, *rest = table.row(-1)
        if any(rest):
            break
        note("footnote", f"Left out line {line:,}, which holds only {first!r}.")
        table = table.head(-1)
    return table


def _warn_of_unmatched(table: pl.DataFrame, options: ReadOptions) -> None:
    keys = set(map(key, table.columns))
    for name, wanted in options.columns.items():
        for header in several(wanted):
            if key(header) not in keys and name not in table.columns:
                warn(
                    "unknown-column", f"There is no column {header} to use as {name}. {_has(table)}"
                )


def _require_columns(table: pl.DataFrame) -> None:
    present = set(table.columns)
    if "value" in present and not present & {*DOSE_COLUMNS, "viability", "signal"}:
        needed = ["drug1", "drug2"]
        doses = [name for name in table.columns if re.search("(?i)dose|conc", name)]
        if doses and table.select(present & {"sample", *needed}).is_duplicated().any():
            raise InputError(
                f"Pairs are repeated, so {listed(doses)} may hold doses. Remove them, or give ",
                Option("columns", {"dose1": "HEADER", "dose2": "HEADER"}),
            )
    else:
        slots = [n for n in SLOTS if present & {f"drug{n}", f"dose{n}"}]
        needed = [f"{field}{slot}" for slot in slots for field in ("drug", "dose")]
        needed += [] if "signal" in present else ["viability"]
    if missing := [name for name in needed if name not in present]:
        option = "response" if missing[0] == "viability" else missing[0]
        raise InputError(
            f"There is no column {listed(missing)}. {_has(table)} Add it, or give ", column(option)
        )


def _has(table: pl.DataFrame) -> str:
    return f"The table has {listed((name for name in table.columns if name != LINE), most=20)}."
