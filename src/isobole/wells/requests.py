"""Conditions that a user asks about, set beside the measured ones."""

import numpy as np
import polars as pl

from isobole.errors import InputError, listed
from isobole.notices import note, warn
from isobole.remedies import Option
from isobole.wells.checks import refuse
from isobole.wells.schema import has_doses
from isobole.wells.space import Space
from isobole.wells.table import as_conditions, as_pairs
from isobole.wells.units import drug_units

_NEAR_TESTED = 0.5  # Decades of dose.


def standardised(given: pl.DataFrame, measured: pl.DataFrame) -> pl.DataFrame:
    """The rows of a checked table, in order, ready for a space that they share with `measured`."""
    if not has_doses(measured):
        table = as_pairs(given.select("sample", "drug1", "drug2"), measured=False)
    else:
        table = as_conditions(given)
        if "drug3" in table.columns:
            remedy = "The models take one or two drugs a well; follow-up takes three."
            refuse(table, pl.col("drug3").is_not_null(), "drug3", remedy)
    if len(measured) and len(table):
        _name_the_unmeasured(Space.of(measured), Space.of(table))
        check_units(measured, table)
    return table


def check_units(measured: pl.DataFrame, other: pl.DataFrame) -> None:
    if bool(drug_units(measured)) != bool(drug_units(other)):
        _check_unstated_units(Space.of(measured), Space.of(other))


def _name_the_unmeasured(known: Space, asked: Space) -> None:
    for kind, names, found in (
        ("samples", asked.samples, known.find_samples(asked.samples)),
        ("drugs", asked.drugs, known.find_drugs(asked.drugs)),
    ):
        if new := [name for name, number in zip(names, found, strict=True) if number < 0]:
            warn(
                "no-data", f"These {kind} have no data, so their intervals are wide: {listed(new)}."
            )


def _check_unstated_units(known: Space, asked: Space) -> None:
    """One table states its units and the other does not: go on only if the doses look alike."""
    drug = known.find_drugs(asked.drugs)[asked.drug[1:]]
    log_dose, drug = asked.log_dose[1:][drug >= 0], drug[drug >= 0]
    lowest = known.log_dose[known.first_treatment[drug]] - _NEAR_TESTED
    highest = known.log_dose[known.first_treatment[drug + 1] - 1] + _NEAR_TESTED
    units = listed(sorted(set((known.units or asked.units).values())))
    if 2 * np.count_nonzero((lowest <= log_dose) & (log_dose <= highest)) < len(drug):
        raise InputError(
            f"Only one of the tables states its dose units, and in {units} their doses are far "
            "apart. Add a unit column to the other, or give ",
            Option("dose_unit"),
        )
    note("assumed-unit", f"Took the doses that state no unit to be in {units}, like the others.")
