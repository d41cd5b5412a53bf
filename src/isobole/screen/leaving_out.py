"""Leaving wells and plates out of a screen, by a table of rules that each give a reason."""

from os import PathLike

import polars as pl

from isobole.errors import InputError, counted, located, unknown
from isobole.io.options import FilePath
from isobole.io.plates.roles import normalised
from isobole.io.read import read_table
from isobole.notices import collected, note
from isobole.screen.log import EXCLUSION, Entry, sentence
from isobole.wells.addresses import standard_wells
from isobole.wells.checks import as_polars
from isobole.wells.direction import FOLD_CHANGE
from isobole.wells.names import fold, folded
from isobole.wells.schema import DAY_ZERO, NEGATIVE, POSITIVE, SLOTS, Frame, drug_count, slots_of
from isobole.wells.typed import Units, as_typed
from isobole.wells.units import parse_unit

Rule = dict[str, str]

_LABELS = ("plate", "well", "sample", "batch", "block", "replicate")
_TREATMENTS = tuple(f"{name}{slot}" for slot in SLOTS for name in ("drug", "dose", "unit"))
COLUMNS = (*_LABELS, *_TREATMENTS, "viability", "reason")
# People copy both from a figure, where they are rounded.
_DOSE_SHARE, _VIABILITY_DISTANCE = 0.005, 0.0006


def rules_in(source: Frame | FilePath) -> list[Rule]:
    """The filled cells of each row."""
    table = read_table(source) if isinstance(source, str | PathLike) else as_polars(source)
    table = table.rename(fold).cast(pl.String)
    if strangers := [name for name in table.columns if name not in COLUMNS]:
        with located(source if isinstance(source, str | PathLike) else "The wells to leave out"):
            raise unknown("column", strangers[0], COLUMNS)
    return [{name: text for name, text in row.items() if text} for row in table.to_dicts()]


def rule_for(wells: pl.DataFrame, index: int, units: Units) -> Rule:
    """The rule that names one row of a result's table of wells, with its doses as typed."""
    wells = wells.with_columns(pl.col(r"^dose\d$", "viability").cast(pl.Float64))
    well = as_typed(wells[index], units).row(0, named=True)
    if well.get("plate") and well.get("well"):
        return {"plate": well["plate"], "well": well["well"]}
    known = [name for name in (*_LABELS, *_TREATMENTS) if well.get(name) is not None]
    rule = {name: f"{well[name]:.12g}" if "dose" in name else str(well[name]) for name in known}
    if _matched(wells, rule).sum() > 1:
        rule["viability"] = f"{float(well.get(FOLD_CHANGE) or well['viability']):.4f}"
    return rule


def in_words(rule: Rule) -> str:
    """Which wells a rule names."""
    treatments = [
        " ".join(filter(None, [rule[f"drug{n}"], rule.get(f"dose{n}"), rule.get(f"unit{n}")]))
        for n in SLOTS
        if f"drug{n}" in rule
    ]
    labels = [f"{name} {rule[name]}" for name in (*_LABELS, "viability") if name in rule]
    doses = [f"{name} {text}" for name, text in rule.items() if name.startswith("dose")]
    return ", ".join(filter(None, [" + ".join(treatments or doses), *labels]))


def leave_out(wells: pl.DataFrame, source: Frame | FilePath) -> tuple[pl.DataFrame, list[Entry]]:
    """The wells that remain, and an entry of the log for each rule."""
    gone, told = pl.repeat(False, len(wells), eager=True), []
    for rule in rules_in(source):
        if not (what := in_words(rule)):
            raise InputError("Say which wells to leave out: give a plate, sample or drug.")
        with located(f"Leaving out {what}"):
            if "reason" not in rule:
                raise InputError("Give a reason, for the record.")
            if not (count := int((matched := _matched(wells, rule)).sum())):
                raise InputError("No well matches all of that.", kind="no-such-well")
        gone |= matched
        how_many = counted(count, "well")
        outcome = f"Left out {how_many}: {what}."
        told.append(Entry(EXCLUSION, rule.get("plate"), sentence(rule["reason"]), outcome))
        note("left-out", f"Left out {how_many} ({what}): {rule['reason'].rstrip('.')}.")
    if gone.all():
        raise InputError("That leaves out every well.")
    return _rescaled(wells.filter(~gone), wells.filter(gone)), told


def _matched(wells: pl.DataFrame, rule: Rule) -> pl.Series:
    if "well" in rule:
        rule = rule | {"well": standard_wells(pl.Series([rule["well"]]))[0]}
    tests = [
        folded(pl.col(name).cast(pl.String)) == fold(rule[name])
        if name in wells.columns
        else pl.lit(False)
        for name in _LABELS
        if name in rule
    ]
    everywhere = pl.repeat(True, pl.len())
    test = pl.all_horizontal(everywhere, *tests, *_treated_as(wells, rule)).fill_null(False)
    matched = wells.select(test).to_series()
    if "viability" in rule and "viability" in wells.columns and matched.sum() > 1:
        distance = (wells["viability"] - _number(rule, "viability")).abs()
        matched &= (distance < _VIABILITY_DISTANCE).fill_null(False)
    return matched


def _treated_as(wells: pl.DataFrame, rule: Rule) -> list[pl.Expr]:
    """Drugs match in any order. With a dose for each, a well holds nothing else."""
    named = [n for n in SLOTS if f"drug{n}" in rule]
    doses = {n: _dose(rule, n) for n in SLOTS if f"dose{n}" in rule}
    if any(dose and n not in named for n, dose in doses.items()):
        raise InputError("Name the drug of each dose.")
    if doses and "dose1" not in wells.columns:
        return [pl.lit(False)]

    def holds(n: int, slot: int) -> pl.Expr:
        is_drug = (folded(f"drug{slot}") == fold(rule[f"drug{n}"])).fill_null(False)
        if not doses.get(n):
            return is_drug
        is_dose = (pl.col(f"dose{slot}") / doses[n] - 1).abs() <= _DOSE_SHARE
        if (unit := _unit(rule, n)[0]) and f"unit{slot}" in wells.columns:
            is_dose &= (folded(f"unit{slot}") == fold(unit)).fill_null(True)
        return is_drug & is_dose

    present = [n for n in named if doses.get(n) != 0]
    tests = [pl.any_horizontal(holds(n, slot) for slot in slots_of(wells)) for n in present]
    if doses and doses.keys() >= set(named):
        tests.append(drug_count(wells) == len(present))
    return tests


def _dose(rule: Rule, slot: int) -> float:
    return _number(rule, f"dose{slot}") * _unit(rule, slot)[1]


def _unit(rule: Rule, slot: int) -> tuple[str, float]:
    """As a table of wells has it, and the factor that converts to it."""
    text = rule.get(f"unit{slot}", "")
    return parse_unit(text) or (text, 1.0)


def _number(rule: Rule, name: str) -> float:
    try:
        return float(rule[name])
    except ValueError:
        raise InputError(f"{name} is {rule[name]!r}. Write a number, such as 0.5.") from None


def _rescaled(wells: pl.DataFrame, gone: pl.DataFrame) -> pl.DataFrame:
    """A control that is left out no longer sets its plate's scale."""
    if not {"plate", "role", "signal"} <= set(wells.columns):
        return wells
    plates = gone.filter(pl.col("role").is_in([NEGATIVE, POSITIVE])).drop_nulls("signal")["plate"]
    affected = wells["plate"].is_in(plates.implode()).fill_null(False)
    if not affected.any():
        return wells
    own = wells.filter(affected).with_columns(_own=pl.lit(None, pl.String), old="viability")
    if own.filter(role=NEGATIVE)["plate"].n_unique() < own["plate"].n_unique():
        raise InputError("That leaves a plate with no untreated well. Leave out the whole plate.")
    with collected(passed_on=False):
        own = normalised(own)
    stretch = (pl.col("viability").std() / pl.col("old").std()).over("plate", "sample")
    changed = own.select("viability", pl.col(f"^{DAY_ZERO}$") * stretch)
    return wells.with_columns(
        wells[column.name].clone().scatter(affected.arg_true(), column) for column in changed
    )
