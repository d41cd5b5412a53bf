"""Doses as people write them: with units, as logarithms, and with a stand-in for no drug."""

import math
import re
from collections.abc import Mapping

import polars as pl

from isobole.errors import Answer, Question, listed
from isobole.io.cells.numbers import split_units
from isobole.io.options import ReadOptions
from isobole.io.tables.headers import LOGGED, UNDOSED
from isobole.notices import note, warn
from isobole.remedies import Option
from isobole.wells.schema import slots_of

_BASES = {"log": 10.0, "log10": 10.0, "log2": 2.0, "ln": math.e}


def dose_slots(table: pl.DataFrame) -> list[int]:
    """A file may have more dose columns than a well can have drugs."""
    return sorted(int(name[4:]) for name in table.columns if re.fullmatch(r"dose\d+", name))


def with_dose_units(
    table: pl.DataFrame, in_headers: Mapping[str, str], otherwise: str | None
) -> pl.DataFrame:
    """Fill `unit1`... from the dose's cell, a column of units, the header or the user's word.

    A word such as DMSO in place of a dose becomes 0, or minus infinity among logarithms.
    """
    for slot in dose_slots(table):
        dose, unit = f"dose{slot}", f"unit{slot}"
        numbers, in_cells = split_units(table[dose])
        stated = [pl.col(name).cast(pl.String) for name in (unit, "unit") if name in table.columns]
        logged = LOGGED.fullmatch(in_header := in_headers.get(dose, ""))
        if in_header := logged[2] if logged else in_header:
            stated.insert(int(unit in table.columns), pl.lit(in_header))
        if otherwise and (bare := LOGGED.fullmatch(otherwise)) and not bare[2]:
            logged = logged or bare
        elif otherwise:
            stated.append(pl.lit(otherwise))
        units = pl.coalesce(in_cells, *stated)
        if logged:
            units = logged[1] + " " + units.fill_null("").str.replace(LOGGED.pattern, "$2")
        if stated or logged or in_cells.is_not_null().any():
            table = table.with_columns(numbers, units.alias(unit))
        if numbers.dtype == pl.String and not numbers.str.contains(r"^[\d.]+$").all():
            words = numbers.str.contains(UNDOSED.pattern).fill_null(False)
            in_logs = pl.col(f"^{unit}$").str.contains(LOGGED.pattern)
            zero = (
                pl.when(pl.any_horizontal(in_logs, False))
                .then(pl.lit("-inf"))
                .otherwise(pl.lit("0"))
            )
            table = table.with_columns(pl.when(words).then(zero).otherwise(dose).alias(dose))
    return table.drop("unit", strict=False) if "dose1" in table.columns else table


def unlogged(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """Doses whose unit is such as `log10 nM`, in that unit. An empty one is no drug."""
    for slot in (slot for slot in dose_slots(table) if f"unit{slot}" in table.columns):
        dose, unit = pl.col(f"dose{slot}"), pl.col(f"unit{slot}")
        for text in table[f"unit{slot}"].drop_nulls().unique():
            if not (match := LOGGED.fullmatch(text)):
                continue
            logs = table.filter(unit == text)[f"dose{slot}"].fill_null(-math.inf)
            base = _BASES[re.sub(r"[\s_]", "", match[1].lower())]
            none = dose.is_null() | ((dose == 0) & _zero_is_no_drug(logs, base, options))
            plain = pl.when(none).then(0.0).otherwise(_rounded(base**dose, logs))
            table = table.with_columns(
                pl.when(unit == text).then(plain).otherwise(dose).alias(f"dose{slot}"),
                unit.replace(text, match[2] or None),
            )
            note("log-doses", f"Read doses in {text.strip()} as logarithms, and unlogged them.")
    if any(_look_logged(table[f"dose{slot}"].head(1000)) for slot in dose_slots(table)):
        text = "The doses look like logarithms, as 1.477 is of 30. If they are, give "
        warn("log-doses", text, Option("dose_unit", "log10"))
    return table


def _look_logged(doses: pl.Series) -> bool:
    """Evenly spaced numbers that are odd as doses, and round as powers of ten."""
    levels = doses.filter(doses > 0).unique().sort()
    if len(levels) < 4 or levels[-1] > 6 or levels[-1] / levels[1] > 10:
        return False
    are_round = (((10**levels).round_sig_figs(2) / 10**levels - 1).abs() < 0.007).mean() == 1
    steps = levels.diff().drop_nulls().to_numpy()
    return bool(
        are_round and (levels.round(1) != levels).sum() > 1 and steps.max() < 1.8 * steps.min()
    )


def _rounded(doses: pl.Expr, logs: pl.Series) -> pl.Expr:
    """A logarithm with three decimals gives three digits: 1.477 is 30, not 29.99."""
    return doses.round_sig_figs(3 if (logs.round(3) == logs).all() else 4)


def _zero_is_no_drug(logs: pl.Series, base: float, options: ReadOptions) -> bool:
    others = logs.filter(logs != 0)
    if len(others) == len(logs) or logs.is_infinite().any():
        return False
    if (base**others < 0.005).all():  # Nobody adds 1 M to a series in µM.
        return True
    if (others < 0).any() or options.lowest_dose:
        return not (others < 0).any() and options.lowest_dose == "vehicle"
    raise _ask("The doses are logarithms, so 0 may be a dose of 1 or stand for no drug.")


def with_vehicle_as_zero(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """A log axis has no 0, so people write a tiny dose for the vehicle."""
    slots = slots_of(table)
    told = options.lowest_dose == "vehicle"
    if options.lowest_dose == "drug" or (not told and table["drug2"].has_nulls()):
        return table
    treatments = pl.concat(table.select(drug=f"drug{n}", dose=f"dose{n}").unique() for n in slots)
    doses = pl.col("dose").unique().sort()
    steps = (doses / doses.shift()).slice(1)
    series = (
        treatments.drop_nulls()
        .group_by("drug")
        .agg(lowest=doses.first(), gap=steps.first(), step=steps.slice(1).max(), count=doses.len())
    )
    zeroless = series.filter(pl.col("lowest") > 0, pl.col("count") > 1).sort("drug")
    if zeroless.is_empty():
        return table
    if not told:
        gap = pl.col("gap")
        apart = zeroless.filter(gap >= 30, gap >= 0.99 * pl.col("step") ** 2)
        if 2 * apart.height < series.height:
            if zeroless.height == series.height and _corner_is_the_reference(table):
                raise _ask("No dose is 0, but the lowest doses read exactly as untreated wells do.")
            return table
        if (apart["gap"] < 999).any():
            raise _ask(f"The lowest dose of {listed(apart['drug'])} is far below the others.")
        zeroless = apart
    lowest = dict(zeroless.select("drug", "lowest").rows())
    shown = listed(f"{dose:g} of {drug}" for drug, dose in lowest.items())
    note("vehicle-dose", f"Took these doses for the vehicle, with no drug: {shown}.")
    return table.with_columns(
        pl.when(pl.col(f"dose{n}") == pl.col(f"drug{n}").replace_strict(lowest, default=None))
        .then(0.0)
        .otherwise(f"dose{n}")
        .alias(f"dose{n}")
        for n in slots
    )


def _corner_is_the_reference(table: pl.DataFrame) -> bool:
    """Normalising to a well makes it exactly 100, 1 or 0, which a treated well hardly ever is."""
    if "viability" not in table.columns or table.height < 9:
        return False
    value = pl.col("viability")
    corner = pl.all_horizontal(pl.col(n) == pl.col(n).min() for n in ("dose1", "dose2"))
    matrices = table.group_by("sample", "drug1", "drug2").agg(
        level=value.filter(corner).mean(),
        rare=(value == value.filter(corner).mean()).mean() < 0.25,
    )
    exact = pl.col("level").round(6).is_in([0.0, 1.0, 100.0]).fill_null(False)
    return bool(matrices.select((exact & pl.col("rare")).all()).item())


def _ask(doubt: str) -> Question:
    answers = {"the lowest dose stands for no drug": "vehicle", "it is a real dose": "drug"}
    return Question(
        doubt,
        kind="lowest-dose",
        answers=[Answer(meaning, {"lowest_dose": value}) for meaning, value in answers.items()],
    )
