"""Columns that have been recognised, in the schema's names, types and slots."""

from collections.abc import Mapping, Sequence

import polars as pl

from isobole.errors import InputError, listed
from isobole.io.cells.numbers import split_units, with_numbers, with_own_types
from isobole.io.options import ReadOptions
from isobole.io.scales import SCALES, Scale, ask
from isobole.io.tables.doses import dose_slots, unlogged, with_dose_units
from isobole.io.tables.headers import UNDOSED, Columns
from isobole.wells.checks import LINE, MISSING_WORDS, as_text
from isobole.wells.schema import LABEL_COLUMNS, NUMBER_COLUMNS, SLOTS, TEXT_COLUMNS, slots_of

_SIGNALS = ("control_signal", "day0_signal")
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
    slots = dose_slots(table)
    texts = {*TEXT_COLUMNS, *(f"{field}{slot}" for slot in slots for field in ("drug", "unit"))}
    table = table.with_columns(as_text(table[n]) for n in table.columns if n in texts)
    table = with_dose_units(table, columns.units, options.dose_unit)
    signs = {name: split_units(table[name], percent=True) for name in responses.values()}
    table = table.with_columns(numbers for numbers, _ in signs.values())
    numeric = (*NUMBER_COLUMNS, *_SIGNALS, *responses.values(), *(f"dose{n}" for n in slots))
    numeric = tuple(name for name in dict.fromkeys(numeric) if name in table.columns)
    table = unlogged(with_numbers(table, numeric, options.decimal), options)
    marked = {name: sign.is_not_null() for name, (_, sign) in signs.items()}
    table, scale = _with_percent_signs(table, marked, columns.scale, options)
    if slots and slots[-1] > SLOTS[-1]:
        table = _in_three_slots(table, slots)
    if not typed:
        table = with_own_types(table, [name for name in table.columns if name not in _OWN])
        table = table.with_columns(_whole(table[n]) for n in LABEL_COLUMNS if n in table.columns)
    if len(responses) > 1:
        table = _replicates_in_rows(table, list(responses.values()))
    return _without_placeholders(table), scale


def _with_percent_signs(
    table: pl.DataFrame, marked: Mapping[str, pl.Series], scale: Scale, options: ReadOptions
) -> tuple[pl.DataFrame, Scale]:
    """85% is a percentage whatever the scale. Beside it, 0.5 may be a fraction or not."""
    if not any(signs.any() for signs in marked.values()):
        return table, scale
    bare = pl.concat(table[name].filter(~signs) for name, signs in marked.items()).drop_nulls()
    bare = bare.filter(bare != 0)
    if (options.scale or "").startswith("fraction"):
        shares = (pl.when(signs).then(pl.col(n) / 100).otherwise(n) for n, signs in marked.items())
        return table.with_columns(shares), scale
    if not options.scale and len(bare) and (bare.abs() <= 2).all():
        raise ask(
            f"Some responses have a % sign, and others, such as {bare[0]:g}, have none.",
            *(name for name, one in SCALES.items() if scale.inhibition in (None, one.inhibition)),
        )
    return table, scale._replace(percent=True)


def _in_three_slots(table: pl.DataFrame, slots: list[int]) -> pl.DataFrame:
    """Any number of drugs may have columns, if no well holds more than three."""
    if lacking := [f"drug{slot}" for slot in slots if f"drug{slot}" not in table.columns]:
        raise InputError(f"There is no column {listed(lacking)}. Name the drug of each dose.")
    table = table.with_row_index("_row", 1)
    treatments = pl.concat(
        table.select(
            "_row",
            drug=f"drug{slot}",
            dose=f"dose{slot}",
            unit=pl.coalesce(pl.col(f"^unit{slot}$"), pl.lit(None, pl.String)),
        )
        for slot in slots
    )
    wells = in_slots(treatments.filter(pl.col("dose") != 0), ["_row"])
    table = table.drop(r"^(drug|dose|unit)\d+$")
    table = table.join(wells, on="_row", how="left", maintain_order="left")
    return table.drop("_row").with_columns(pl.col("dose1").fill_null(0.0))


def with_second_slot(table: pl.DataFrame) -> pl.DataFrame:
    """Give a table of single agents, or of controls alone, the columns that it lacks."""
    for slot in (1, 2):
        if not {f"drug{slot}", f"dose{slot}"} & set(table.columns):
            empty = {f"drug{slot}": pl.lit(None, pl.String), f"dose{slot}": pl.lit(0.0)}
            table = table.with_columns(**empty)
    return table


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
    measured = "viability" in table.columns
    for slot in slots_of(table):
        drug, dose = f"drug{slot}", f"dose{slot}"
        if dose in table.columns:
            names = table[drug].drop_nulls().unique()
            words = [
                name
                for name in names
                if name.lower() in MISSING_WORDS or (measured and UNDOSED.match(name))
            ]
            absent = pl.col(drug).is_in(words) & (pl.col(dose).fill_null(0) == 0)
            table = table.with_columns(pl.when(~absent).then(drug)) if words else table
    return table
