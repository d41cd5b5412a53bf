"""Which wells are controls, and viability from their signals."""

import polars as pl

from isobole.errors import Answer, InputError, Question
from isobole.io.options import ReadOptions, several
from isobole.io.tables.headers import key
from isobole.notices import note
from isobole.remedies import Option
from isobole.wells.checks import refuse
from isobole.wells.normalisation import normalise
from isobole.wells.schema import EMPTY, NEGATIVE, POSITIVE, TREATED, slots_of

_CELLS_ALONE = "cells alone"
"""Untreated and without the solvent: the negative control only where no well has the solvent."""

UNTREATED_ROLES = [NEGATIVE, _CELLS_ALONE]
_INITIALS = {"nc", "pc", "neg", "pos", "blk"}
_WORDS = {
    NEGATIVE: "negative negativecontrol negcontrol negctrl negcon neg nc dmso dmsocontrol vehicle "
    "vehiclecontrol veh solvent control ctrl highcontrol",
    _CELLS_ALONE: "untreated untreatedcontrol cells cellsonly cellsalone",
    POSITIVE: "positive positivecontrol poscontrol posctrl poscon pos pc bzcl blank blk medium "
    "media mediumonly mediaonly nocells background lowcontrol",
    EMPTY: "empty unused",
    TREATED: "treated treatment sample compound drug test combination combo single singleagent",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}


def with_standard_roles(table: pl.DataFrame) -> pl.DataFrame:
    """Respell the roles that are known, in a table that has its responses already."""
    if "role" not in table.columns:
        return table
    roles = {name: _ROLES.get(key(name), name) for name in table["role"].drop_nulls().unique()}
    return table.with_columns(pl.col("role").replace(roles).replace(_CELLS_ALONE, NEGATIVE))


def with_roles(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """Give every well a role, from its `role` or a control's name in place of a drug."""
    words = _ROLES | {key(name): NEGATIVE for name in several(options.negative_control)}
    words |= {key(name): POSITIVE for name in several(options.positive_control)}
    controls = {word: role for word, role in words.items() if role != TREATED}
    slots = slots_of(table)
    for word in _drugs_too(table, options):
        del controls[word]
    named = [_looked_up(table[f"drug{slot}"], controls) for slot in slots]
    stated = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    if "role" in table.columns:
        stated = _looked_up(table["role"], words)
    dosed = []
    for slot, control in zip(slots, named, strict=True):
        drug, dose = pl.col(f"drug{slot}"), pl.col(f"dose{slot}")
        real = control.is_null()
        table = table.with_columns(
            pl.when(real).then(drug).alias(f"drug{slot}"),
            pl.when(real).then(dose).otherwise(0.0).alias(f"dose{slot}"),
        )
        dosed.append(drug.is_not_null() & dose.ne_missing(0.0))
    any_drug = pl.any_horizontal(dosed)
    if "role" in table.columns:
        unclear = pl.col("role").is_not_null() & stated.is_null() & ~any_drug
        remedy = "Use negative, positive, treated or empty, or give it to "
        refuse(table, unclear, "role", remedy, Option("negative_control"))

    def says(role: str) -> pl.Expr:
        return pl.any_horizontal(pl.lit(control).eq_missing(role) for control in named)

    at_zero = pl.any_horizontal(pl.col(f"drug{slot}").is_not_null() for slot in slots)
    implied = (
        pl.when(says(POSITIVE)).then(pl.lit(POSITIVE))
        .when(any_drug).then(pl.lit(TREATED))
        .when(says(NEGATIVE) | at_zero).then(pl.lit(NEGATIVE))
        .when(says(_CELLS_ALONE)).then(pl.lit(_CELLS_ALONE))
        .when(says(EMPTY)).then(pl.lit(EMPTY))
        .when(pl.col("dose1").is_not_null()).then(pl.lit(_CELLS_ALONE))
        .otherwise(pl.lit(EMPTY))
    )  # fmt: skip
    table = table.with_columns(role=pl.coalesce(stated, implied))
    return _without_control_drugs(table)


def normalised(wells: pl.DataFrame) -> pl.DataFrame:
    """Add `viability`. On a plate, each sample and `_own` experiment has its own controls."""
    role, sample = pl.col("role"), pl.col("sample")
    shared = sample.drop_nulls().n_unique().over("plate") > 1
    first = sample.drop_nulls().min().over("plate")
    wells = wells.with_columns(
        pl.when(~shared | role.is_in([POSITIVE, EMPTY]))
        .then(sample.fill_null(first))
        .otherwise(sample)
    )
    refuse(wells, sample.is_null(), "sample", "Name the sample of every well that has cells.")
    spare = (role == _CELLS_ALONE) & (role == NEGATIVE).any().over("plate", "sample", "_own")
    if count := wells.select(spare.sum()).item():
        note("solvent", f"Normalised to the solvent controls, not to {count:,} wells of cells.")
    wells = wells.with_columns(
        role=pl.when(spare).then(pl.lit(EMPTY)).otherwise(role.replace(_CELLS_ALONE, NEGATIVE))
    )
    if not (wells["role"] == NEGATIVE).any():
        parts = (
            "No well is a negative control, so there is nothing to normalise to. Call the "
            "untreated wells DMSO, or give their name to ",
            Option("negative_control"),
        )
        answer = Answer("the lowest doses stand for no drug", {"lowest_dose": "vehicle"})
        if wells["drug2"].has_nulls():
            raise InputError(*parts)
        raise Question(*parts, ".", kind="no-untreated", answers=[answer])
    unit = pl.when(shared).then(pl.format("{} ({})", "plate", sample)).otherwise("plate")
    unit = pl.concat_str(unit, "_own", separator=" ", ignore_nulls=True)
    groups = wells.select("plate", "role", "signal", unit=unit)
    lacking = groups.filter(~(role == POSITIVE).any().over("unit")).select("plate", "unit").unique()
    borrowed = lacking.join(groups.filter(role=POSITIVE).drop("unit"), on="plate")
    groups = pl.concat([groups, borrowed], how="diagonal").with_columns(plate="unit")
    return wells.with_columns(normalise(groups)["viability"].head(wells.height))


def _drugs_too(table: pl.DataFrame, options: ReadOptions) -> set[str]:
    """NC and PC are also drugs' names, which shows in a series of doses or in a partner."""
    told = set(map(key, [*several(options.negative_control), *several(options.positive_control)]))
    slots, found = slots_of(table), set()
    for slot in slots:
        names = table[f"drug{slot}"].drop_nulls().unique()
        for name in (name for name in names if key(name) in _INITIALS - told):
            own = table.filter(pl.col(f"drug{slot}") == name, pl.col(f"dose{slot}") > 0)
            mixed = own.select((pl.sum_horizontal(pl.col(r"^dose\d$") > 0) > 1).any()).item()
            if mixed or own[f"dose{slot}"].n_unique() > 1:
                option = Option(f"{_ROLES[key(name)]}_control", name)
                note("drug-name", f"Took {name} for a drug, as it has doses. If not, give ", option)
                found.add(key(name))
    return found


def _looked_up(names: pl.Series, words: dict[str, str]) -> pl.Series:
    found = {name: words.get(key(name)) for name in names.drop_nulls().unique()}
    return names.replace_strict(found, default=None, return_dtype=pl.String)


def _without_control_drugs(table: pl.DataFrame) -> pl.DataFrame:
    """What a control well holds, such as the agent that kills it, is no part of the screen."""
    treated = pl.col("role") == TREATED
    for slot in slots_of(table):
        table = table.with_columns(
            pl.when(treated).then(f"drug{slot}"),
            pl.when(treated).then(f"dose{slot}").otherwise(0.0),
        )
    return table
