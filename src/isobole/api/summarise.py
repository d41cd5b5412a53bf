"""`summarise`: a screen of dose matrices as one number a pair."""

from typing import Annotated

import polars as pl

from isobole.api.opening import Opening, Source
from isobole.errors import InputError, choose, listed
from isobole.notices import warn
from isobole.options import About, verb
from isobole.remedies import Option
from isobole.synergy.classical import classical_scores
from isobole.wells.matrices import Matrices, group_matrices
from isobole.wells.names import listed_matrices
from isobole.wells.schema import MATRIX, has_doses

_STRONGEST = 3
_INHIBITION = 100 * (1 - pl.col("viability"))
_OF_CELLS = {"efficacy": _INHIBITION.top_k(_STRONGEST).mean(), "inhibition": _INHIBITION.mean()}
_VALUES = dict.fromkeys((*_OF_CELLS, "bliss", "hsa", "loewe", "zip", "css"))


@verb
def summarise(
    measured: Source,
    *,
    value: Annotated[str, About(f"{listed(_VALUES)}.", "NAME")] = "efficacy",
    opening: Opening,
) -> pl.DataFrame:
    """`sample, drug1, drug2, value`, in percentage points. High is always good.

    `efficacy` is the mean inhibition at a pair's three strongest dose combinations, and
    `inhibition` that at all of them. `bliss`, `hsa`, `loewe`, `zip` and `css` are `analyze`'s.
    """
    choose("value", value, _VALUES)
    wells = opening.screen(measured).require_treatments()
    if not has_doses(wells):
        raise InputError("This table has one number a pair already.")
    grouped = group_matrices(wells)
    if grouped.matrices.is_empty():
        raise InputError("There is no matrix of two drugs to summarise.")
    pairs = grouped.matrices.select(*MATRIX, value=_values(grouped, value))
    lacking = pairs.filter(pl.col("value").is_null()).select(MATRIX)
    if len(lacking) == len(pairs):
        raise InputError(
            f"No matrix has a {value} score, which needs single agents (drug2 empty, dose2 0). "
            "Add them, or use ",
            *(Option("value", "efficacy"), "."),
        )
    if len(lacking):
        names = listed_matrices(lacking)
        warn("no-score", f"{len(lacking):,} matrices have no {value} score: {names}.")
    return pairs


def _values(grouped: Matrices, value: str) -> pl.Series:
    if value not in _OF_CELLS:
        return classical_scores(grouped).matrices[value].fill_nan(None)
    cells = (
        grouped.combinations.join(grouped.runs.select("run", "matrix"), "run")
        .group_by("matrix", "level1", "level2")
        .agg(pl.col("viability").mean())
    )
    return cells.group_by("matrix").agg(value=_OF_CELLS[value]).sort("matrix")["value"].round(6)
