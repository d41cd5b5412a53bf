"""Columns that have been recognised, in the schema's names, types and slots."""

from collections.abc import Mapping, Sequence

import polars as pl

from isobole.errors import InputError
from isobole.io.cells.numbers import split_units, with_numbers, with_own_types
from isobole.io.options import ReadOptions
from isobole.io.scales import Scale
from isobole.io.tables.headers import UNDOSED, Columns, key
from isobole.notices import note
from isobole.wells.checks import LINE, MISSING_WORDS, as_text
from isobole.wells.schema import LABEL_COLUMNS, NUMBER_COLUMNS, SLOTS, TEXT_COLUMNS, slots_of

_STAND_INS = {
    "batch": ("screener", "site", "experiment"),
    "block": ("bioreplicate", "biologicalreplicate", "biorep"),
}
_OWN = (*TEXT_COLUMNS, *NUMBER_COLUMNS, "unit", "duration", LINE)


def in_schema(
    table: pl.DataFrame, columns: Columns, options: ReadOptions, *, typed: bool
) -> tuple[pl.DataFrame, Scale]:
    """Rename and parse the matched columns, and put replicates in rows. Others are kept."""
    renamed = {header: name for name, header in columns.named.items()}
    responses = {header: f"_response{n}" for n, header in enumerate(columns.responses, 1)}
    if len(responses) == 1:
        responses = {columns.responses[0]: "viability"}
    renamed |= responses
    displaced = {*renamed.values(), *(["viability"] if responses else [])} - renamed.keys()
    table = table.rename({name: f"{name} (unused)" for name in displaced} | renamed, strict=False)
    table = table.with_columns(as_text(table[n]) for n in TEXT_COLUMNS if n in table.columns)
    table = _with_stand_ins(table)
    table = with_dose_units(table, columns.units, options.dose_unit)
    scale = columns.scale
    for name in responses.values():
        numbers, signs = split_units(table[name], percent=True)
        if signs.is_not_null().any():
            table, scale = table.with_columns(numbers), scale._replace(percent=True)
    numeric = dict.fromkeys((*NUMBER_COLUMNS, *responses.values()))
    table = with_numbers(table, [n for n in numeric if n in table.columns], options.decimal)
    if not typed:
        table = with_own_types(table, [name for name in table.columns if name not in _OWN])
        table = table.with_columns(_whole(table[n]) for n in LABEL_COLUMNS if n in table.columns)
    if len(responses) > 1:
        table = _replicates_in_rows(table, list(responses.values()))
    return _without_placeholders(table), scale


def with_dose_units(
    table: pl.DataFrame, in_headers: Mapping[str, str], otherwise: str | None
) -> pl.DataFrame:
    """Fill `unit1`... from the dose's cell, a column of units, the header or the user's word."""
    for slot in SLOTS:
        dose, unit = f"dose{slot}", f"unit{slot}"
        if dose not in table.columns:
            continue
        numbers, in_cells = split_units(table[dose])
        stated = [pl.col(name).cast(pl.String) for name in (unit, "unit") if name in table.columns]
        if dose in in_headers:
            stated.insert(int(unit in table.columns), pl.lit(in_headers[dose]))
        if otherwise:
            stated.append(pl.lit(otherwise))
        if stated or in_cells.is_not_null().any():
            table = table.with_columns(numbers, pl.coalesce(in_cells, *stated).alias(unit))
    return table.drop("unit", strict=False) if "dose1" in table.columns else table


def with_second_slot(table: pl.DataFrame) -> pl.DataFrame:
    """Give a table of single agents, or of controls alone, the columns that it lacks."""
    for slot in (1, 2):
        if not {f"drug{slot}", f"dose{slot}"} & set(table.columns):
            empty = {f"drug{slot}": pl.lit(None, pl.String), f"dose{slot}": pl.lit(0.0)}
            table = table.with_columns(**empty)
    return table


def treatments_in(
    table: pl.DataFrame,
    drugs: Mapping[str, tuple[str, str | None]],
    well: Sequence[str],
    options: ReadOptions,
) -> pl.DataFrame:
    """A column of doses for each of `drugs`, with its name and unit, as `drug, dose, unit`."""
    table = with_numbers(table, list(drugs), options.decimal)
    return pl.concat(
        table.select(*well, drug=pl.lit(drug), dose=header, unit=pl.lit(unit, pl.String))
        for header, (drug, unit) in drugs.items()
    ).with_columns(pl.col("unit").fill_null(pl.lit(options.dose_unit)))


def in_slots(treatments: pl.DataFrame, well: Sequence[str]) -> pl.DataFrame:
    """Rows of `drug, dose, unit` as one row for each `well`. A drug given twice is added up."""
    summed = treatments.group_by(*well, "drug", "unit", maintain_order=True).agg(
        pl.when(pl.col("dose").is_not_null().all()).then(pl.sum("dose"))
    )
    summed = summed.with_columns(slot=pl.int_range(1, pl.len() + 1).over(well))
    if not (crowded := summed.filter(pl.col("slot") > len(SLOTS))).is_empty():
        place = " ".join(map(str, crowded.select(well).row(0)))
        raise InputError(f"Well {place} holds more than three drugs, the most that is supported.")
    slots = range(1, (summed.select(pl.max("slot")).item() or 1) + 1)
    return summed.group_by(well, maintain_order=True).agg(
        pl.col(field).filter(slot=slot).first().alias(f"{field}{slot}")
        for slot in slots
        for field in ("drug", "dose", "unit")
    )


def _whole(labels: pl.Series) -> pl.Series:
    """pandas writes plate 12 as 12.0 where the column has gaps."""
    return labels.str.strip_suffix(".0") if labels.str.ends_with(".0").all() else labels


def _with_stand_ins(table: pl.DataFrame) -> pl.DataFrame:
    headers = {key(header): header for header in table.columns}
    for name, spellings in _STAND_INS.items():
        found = [headers[word] for word in spellings if word in headers]
        if found and name not in table.columns:
            note("runs", f"Took column {found[0]} as the {name}.")
            table = table.with_columns(as_text(table[found[0]]).alias(name))
    return table


def _replicates_in_rows(table: pl.DataFrame, responses: list[str]) -> pl.DataFrame:
    """An empty cell is a replicate that was not run; a row with none at all is kept."""
    rest = table.drop(responses).with_row_index("_row")
    earlier = [pl.col("replicate")] if "replicate" in rest.columns else []
    unread = table.select(pl.all_horizontal(pl.col(responses).is_null())).to_series()
    runs = (
        rest.with_columns(
            viability=table[name],
            replicate=pl.concat_str(*earlier, pl.lit(str(n)), separator=".", ignore_nulls=True),
        ).filter(table[name].is_not_null() | (unread & (n == 1)))
        for n, name in enumerate(responses, 1)
    )
    return pl.concat(runs).sort("_row", maintain_order=True).drop("_row")


def _without_placeholders(table: pl.DataFrame) -> pl.DataFrame:
    """`NULL` or `DMSO` with no dose is no drug."""
    # Where signals are yet to be normalised, DMSO marks the controls.
    placeholders = (*MISSING_WORDS, *(UNDOSED if "viability" in table.columns else ()))
    for slot in slots_of(table):
        drug, dose = f"drug{slot}", f"dose{slot}"
        if dose in table.columns:
            names = table[drug].drop_nulls().unique()
            words = [name for name in names if name.lower() in placeholders]
            absent = pl.col(drug).is_in(words) & (pl.col(dose).fill_null(0) == 0)
            table = table.with_columns(pl.when(~absent).then(drug)) if words else table
    return table
