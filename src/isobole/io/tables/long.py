"""Long tables: what kind a sheet holds, and which of its columns are which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from isobole.errors import InputError, counted, listed
from isobole.io.accounts import Box
from isobole.io.cells.numbers import is_number
from isobole.io.cells.sheets import Row, Sheet, filled
from isobole.io.options import ReadOptions, column, several
from isobole.io.parts import Measured, PlateMap
from isobole.io.plates.grids import address_columns, joined_address
from isobole.io.reading import account
from isobole.io.scales import SCALE
from isobole.io.tables.conforming import in_schema
from isobole.io.tables.factors import INCIDENTAL, is_run, with_factors
from isobole.io.tables.headers import (
    SUMMARY,
    Columns,
    is_unit,
    key,
    match_columns,
    meaning,
    scale_of,
    split_unit,
    which_column,
)
from isobole.io.tables.wide import dose_headers, with_drug_columns, with_mixtures_in_rows
from isobole.notices import note, warn
from isobole.remedies import Option
from isobole.wells.checks import LINE, refuse
from isobole.wells.names import folded
from isobole.wells.readouts import KIND
from isobole.wells.schema import DAY_ZERO, DOSE_COLUMNS, SLOTS, has_doses

PLAIN = "a table of wells"
_OWN = (LINE, SCALE, KIND, DAY_ZERO)
_BREEZE = {"screenname", "wellsignal", "concentration"}
_SUMMARY_ROW = r"^(grand )?(totals?|sum|mean|average):?$"


def table_under(sheet: Sheet, header: int) -> pl.DataFrame:
    """The sheet's table, with any row of units below the header moved into it."""
    table = sheet.table(header)
    if sheet.typed or table.is_empty():
        return table
    first = {name: text for name, text in table.drop(LINE).row(0, named=True).items() if text}
    units = {name: text.strip("()[]") for name, text in first.items()}
    if all(unit in ("%", "-", "h", "hours", "days") or is_unit(unit) for unit in units.values()):
        renamed = {name: f"{name} ({unit})" for name, unit in units.items() if unit != "-"}
        table = table.slice(1).rename(renamed)
        account().boxes = {renamed.get(name, name): box for name, box in account().boxes.items()}
    if table.width > 2:  # Tables that were pasted under one another repeat their header.
        again = (table[:, 1] == table.columns[1]) & (table[:, 2] == table.columns[2])
        table = table.filter(~again.fill_null(False)) if again.any() else table
    last = table.tail(1)
    for name in last.columns[1:]:
        summary = folded(name).str.contains(_SUMMARY_ROW) & (last.null_count().max_horizontal() > 0)
        refuse(last, summary, name, "Remove the row of totals.")
    return table


def named_columns(
    table: pl.DataFrame, spellings: Mapping[str, Sequence[str]], required: Sequence[str] = ()
) -> pl.DataFrame:
    """Rename the first column that has each name, or one of its spellings, in any case."""
    headers = {key(split_unit(h)[0]): h for h in reversed(table.columns) if h != LINE}
    headers |= {key(header): header for header in reversed(table.columns) if header != LINE}
    renamed = {}
    for name, others in spellings.items():
        found = [headers[word] for word in map(key, (name, *others)) if word in headers]
        if found:
            renamed[name if name in table.columns else found[0]] = name
        elif name in required:
            raise InputError(f"There is no column {(others or [name])[0]}. {_has(table)}")
    account().columns |= {old: new for old, new in renamed.items() if old in account().boxes}
    return table.rename(renamed)


def read_long_table(sheet: Sheet, header: int, options: ReadOptions) -> Measured | PlateMap | None:
    """Wells, pairs or a plate map; None if the header names neither drugs nor roles."""
    headers = [name for name in sheet.head[header] if name]
    if not _describes_wells(sheet, header, options):
        return None
    table = table_under(sheet, header)
    if not sheet.typed:
        table = _without_footnotes(table)
    _warn_of_unmatched(table, options)
    stacked = with_mixtures_in_rows(table)
    layout = PLAIN if stacked is table else "a constant-ratio table"
    columns = match_columns(stacked.drop(LINE, strict=False).columns, options)
    table, columns = with_drug_columns(stacked, columns, options)
    if not {"drug1", "role"} & columns.named.keys():
        account().boxes = {}
        return None
    if columns.named.get("drug1", "").startswith("_") and layout == PLAIN:
        layout = "a table with a dose column for each drug"
    if columns.responses and "dose1" not in columns.named:
        columns = _as_value(table, columns)
    columns = _with_a_response(table, columns, options)
    if set(map(key, headers)) >= _BREEZE and not options.dose_unit and not columns.units:
        note("assumed-unit", "Took the doses of a Breeze table as nM; see ", Option("dose_unit"))
        options = replace(options, dose_unit="nM")
    used = {header: name for name, header in columns.named.items()}
    used |= dict.fromkeys(columns.responses, "response")
    account().columns |= {header: used[header] for header in account().boxes if header in used}
    spare = [name for name in table.columns if name not in (*used, *_OWN)]
    table = _with_stated_above(_without_summaries(table, columns), columns, sheet.head[:header])
    table, scale = in_schema(table, columns, options, typed=sheet.typed)
    if not {"viability", "value", "well"} & set(table.columns):
        table = _with_well_from_row_and_column(table)
    if "drug1" not in table.columns:
        warn("no-drugs", "With no drugs, only the plates can be judged.", place=sheet.origin)
    is_map = not {"viability", "signal", "value"} & set(table.columns) and "well" in table.columns
    if not is_map:
        _require_columns(table)
    account().layout = "a plate map" if is_map else layout if has_doses(table) else "a table"
    if SCALE not in table.columns:  # Such a table was written from wells that had been read.
        table = with_factors(table, [name for name in spare if name in table.columns], options)
    if is_map:
        return PlateMap(sheet.origin, table)
    numbered = key(columns.named.get("block", "")) in ("blockid", "pairindex")
    return Measured(sheet.origin, table, scale, numbered)


def _describes_wells(sheet: Sheet, header: int, options: ReadOptions) -> bool:
    headers = list(dict.fromkeys(filled(sheet.head[header])))
    below = [row for row in sheet.head[header + 1 :] if any(row)]
    axes = (row for row in below if not row[0] and all(map(is_number, filled(row))))
    if headers[0].endswith(":") or (len(headers) <= 3 and any(len(filled(r)) > 2 for r in axes)):
        return False  # These are the labels of a matrix.
    columns = match_columns(headers, options)
    named = columns.named.keys()
    measured = bool(columns.responses or named & {"signal", "value"})
    if "drug1" in named and (measured or len(named) > 1):
        return True
    if "role" in named and (measured or "well" in named):
        return True
    if any(map(is_number, headers)) or len(headers) < max(map(len, map(filled, below)), default=0):
        return False
    doses = len(dose_headers(headers)) + sum(name.startswith("dose") for name in named)
    if "well" in named:  # A reader's list of wells may have a column of concentrations too.
        return doses > 1 or bool(dose_headers(headers)) or bool(columns.responses)
    return (doses > 0) + measured + (len(headers) > 2) > 1


def _with_a_response(table: pl.DataFrame, columns: Columns, options: ReadOptions) -> Columns:
    """Under a header that means nothing, the one column of measured numbers is the response."""
    named = columns.named
    complete = all(f"dose{n}" in named for n in SLOTS if f"drug{n}" in named) and "dose1" in named
    if columns.responses or named.keys() & {"signal", "value", "well"} or not complete:
        return columns
    if address_columns(table.columns):
        return columns
    found = []
    for header in (h for h in table.columns if h not in (*named.values(), *_OWN)):
        if not (table[header].dtype.is_nested() or INCIDENTAL.fullmatch(key(header))):
            texts = table[header].head(1000).drop_nulls().cast(pl.String)
            numeric = sum(map(is_number, texts)) > 0.9 * len(texts)
            found += [header] if numeric and 2 * texts.n_unique() > len(texts) else []
    if len(found) > 1:
        raise which_column("response", found, options)
    return columns._replace(responses=found, scale=scale_of("".join(found)))


def _without_summaries(table: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """Rows that are labelled Mean or SD among the replicates."""
    for header in table.columns:
        repeats = header == columns.named.get("replicate") or is_run(header)
        if repeats and table[header].dtype == pl.String:
            words = [
                text for text in table[header].drop_nulls().unique() if SUMMARY.fullmatch(text)
            ]
            kept = table.filter(~pl.col(header).is_in(words).fill_null(False)) if words else table
            if 0 < kept.height < table.height:
                count = table.height - kept.height
                note(
                    "summary-rows",
                    f"Left out {counted(count, 'row')} whose {header} is {listed(words)}.",
                )
                table = kept
    return table


def _with_stated_above(table: pl.DataFrame, columns: Columns, above: list[Row]) -> pl.DataFrame:
    """A line such as `Cell line: A549` over the header stands for a column that is not there."""
    for line, row in enumerate(above):
        texts = filled(row)
        name, *values = texts[0].split(":", 1) if len(texts) == 1 else texts or [""]
        meant = getattr(meaning(name), "name", "")
        value = values[0].strip() if len(values) == 1 else ""
        named_drug = re.fullmatch("drug[123]", meant) and columns.named.get(meant) == f"_{meant}"
        fits = meant in ("sample", "duration") or (meant.startswith("unit") and is_unit(value))
        if value and (named_drug or (fits and not {meant} & {*columns.named, *table.columns})):
            table = table.with_columns(pl.lit(value).alias(f"_{meant}" if named_drug else meant))
            account().use(Box(line, 0, line, len(row) - 1), meant, texts[0])
    return table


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
        account().pass_over(Box.at(line - 1, 0), "a footnote", first)
        note("footnote", f"Left out line {line:,}, which holds only {first!r}.")
        table = table.head(-1)
    return table


def _warn_of_unmatched(table: pl.DataFrame, options: ReadOptions) -> None:
    keys = set(map(key, table.columns))
    for name, wanted in options.columns.items():
        for header in several(wanted):
            if key(header) not in (*keys, "sheet") and name not in table.columns:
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
        slots = [n for n in range(1, 100) if present & {f"drug{n}", f"dose{n}"}]
        needed = [f"{field}{slot}" for slot in slots for field in ("drug", "dose")]
        needed += [] if "signal" in present else ["viability"]
    if missing := [name for name in needed if name not in present]:
        option = "response" if missing[0] == "viability" else missing[0]
        raise InputError(
            f"There is no column {listed(missing)}. {_has(table)} Add it, or give ", column(option)
        )


def _has(table: pl.DataFrame) -> str:
    return f"The table has {listed((name for name in table.columns if name != LINE), most=20)}."
