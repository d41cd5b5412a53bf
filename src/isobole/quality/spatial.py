"""Residuals and spatial findings for every plate whose wells have addresses."""

from itertools import chain

import numpy as np
import polars as pl

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.tasks import Jobs, run_tasks
from isobole.quality.faults import ROTATED
from isobole.quality.patterns import Finding, confounded, find_patterns, patterns_of
from isobole.quality.plate_model import PlateWells, fit_plate
from isobole.quality.plate_set import Plate, PlateSet
from isobole.quality.rotation import rotated_plates
from isobole.wells.schema import NEGATIVE, TREATED

FINDINGS = pl.Schema(
    {
        "plate": pl.String,
        "kind": pl.String,
        "where": pl.String,
        "points": pl.Float64,
        "shared_by": pl.Int64,
    }
)

_FEWEST_WELLS, _MOST_WELLS_AT_ONCE = 24, 400
_PLATES_A_TASK = 16


def spatial_findings(placed: pl.DataFrame, jobs: Jobs) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`FINDINGS`, and `index, residual` for the wells that were tested.

    `placed` is described wells with ordered pairs and levels, and `index, row, column, expected`
    and whether the well's plate `passed`.
    """
    tested = tested_wells(placed)
    if placed.is_empty():
        return pl.DataFrame(schema=FINDINGS), tested.select("index", residual="viability")
    plates = PlateSet(tested)
    guesses = tested.select("index", guess=pl.coalesce("expected", pl.Series(plates.guesses())))
    rotated = rotated_plates(placed.join(guesses, "index", how="left", maintain_order="left"))
    found: list[tuple[object, ...]] = [(name, ROTATED, "", None, 1) for name in rotated]
    residuals = (tested["viability"] - guesses["guess"]).to_numpy().copy()

    upright = [number for number, name in enumerate(plates.names) if name not in rotated]
    tasks = [
        [plates.plate(number) for number in upright[start : start + _PLATES_A_TASK]]
        for start in range(0, len(upright), _PLATES_A_TASK)
    ]
    results = run_tasks(_examine_each, tasks, jobs=jobs, description="Checking plates")
    for number, (findings, own) in zip(upright, chain.from_iterable(results), strict=True):
        found += [(plates.names[number], *finding, 1) for finding in findings]
        residuals[plates.wells_of(number)] = own
    # A fault that a layout's plates share is usual for them, so their median is tested by itself.
    for layout in plates.layouts:
        findings, _ = _examine(plates.median_plate(layout))
        names = [plates.names[number] for number in layout.plates]
        found += [(name, *finding, len(names)) for name in names for finding in findings]
    table = pl.DataFrame(found, FINDINGS, orient="row").sort("plate", maintain_order=True)
    return table, tested.select("index", residual=pl.Series(residuals))


def tested_wells(placed: pl.DataFrame) -> pl.DataFrame:
    """Treated wells, and on a plate that is mostly untreated, the untreated ones too."""
    treated, untreated = pl.col("role") == TREATED, pl.col("role") == NEGATIVE
    mostly_untreated = (untreated.sum() > treated.sum()).over("plate")
    return (
        placed.drop_nulls("viability")
        .filter(treated | (untreated & mostly_untreated))
        .filter(pl.len().over("plate") >= _FEWEST_WELLS)
        .sort("plate", "row", "column", "viability")
    )


def _examine_each(plates: list[Plate]) -> list[tuple[list[Finding], Floats]]:
    return [_examine(plate.with_references()) for plate in plates]


def pieces_of(plate: PlateWells) -> list[Integers]:
    """The cost of a fit is cubic, so a large plate is fitted in pieces of related wells."""
    count = -(-len(plate.values) // _MOST_WELLS_AT_ONCE)
    return np.array_split(np.argsort(plate.conditions, kind="stable"), count)


def _examine(plate: PlateWells) -> tuple[list[Finding], Floats]:
    patterns = patterns_of(plate.rows, plate.columns)
    size, count = patterns.values.shape
    pieces = pieces_of(plate)
    information, score, residuals = np.zeros((count, count)), np.zeros(count), np.empty(size)
    doubtful = confounded(patterns, plate)
    for piece in pieces:
        fit = fit_plate(plate.part(piece), patterns.values[piece], doubtful)
        information += fit.information
        score += fit.score
        residuals[piece] = fit.residuals
    # Each piece counted anew the treatments that a doubtful pattern follows.
    discount = len(pieces) if doubtful.mean() > 0.25 else 1
    evidence = information / discount, score / discount
    return find_patterns(patterns, *evidence, doubtful, plate.foreseen), residuals
