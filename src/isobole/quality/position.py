"""Correcting edge effects and gradients, on plates whose layout tells position from treatment."""

import numpy as np
import polars as pl

from isobole.errors import listed
from isobole.numerics.arrays import Floats
from isobole.numerics.tasks import run_tasks
from isobole.quality.patterns import SMOOTH, confounded, patterns_of
from isobole.quality.plate_model import fit_plate
from isobole.quality.plate_set import Plate, PlateSet
from isobole.quality.plates import prepared
from isobole.quality.spatial import pieces_of, tested_wells
from isobole.wells.schema import NEGATIVE, TREATED

RAW = "raw_viability"

_USUAL_EFFECT = 0.1  # The prior sd of a gradient across the plate, and of the edge, as a share.
_MOST_UNCERTAIN = 0.05


def corrected_for_position(wells: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """The wells with corrected viabilities beside the `RAW` ones, and what was done, in words."""
    table = prepared(wells, None).with_columns(passed=True).drop_nulls(["plate", "row"])
    tested = tested_wells(table)
    if tested.is_empty():
        return wells, "none, as it needs `plate` and `well`, and 24 treated wells on a plate"
    plates = PlateSet(tested)
    numbered = [plates.plate(number) for number in range(len(plates.names))]
    effects = run_tasks(_effects, numbered, jobs=None, description="Correcting for position")
    found = {name: own for name, own in zip(plates.names, effects, strict=True) if own.any()}
    factors, sizes = np.ones(len(wells)), []
    extents = tested.partition_by("plate", as_dict=True)
    assayed = table.filter(pl.col("role").is_in([TREATED, NEGATIVE]))
    for (name,), own in assayed.filter(pl.col("plate").is_in(list(found))).group_by("plate"):
        field = 1 / (1 - _smooth(own, extents[name,]) @ found[name])
        # Viability is relative to the untreated wells, which have their own places.
        untreated = field[(own["role"] == NEGATIVE).to_numpy()]
        factors[own["index"]] = (untreated.mean() if len(untreated) else 1) / field
        sizes.append(100 * np.ptp(field))
    said = "edges and gradients corrected on no plate"
    if sizes:
        said = (
            f"edges and gradients corrected on {len(sizes):,} of {len(plates.names):,} plates, by "
            f"a median of {np.median(sizes):.0f}% from one side to the other"
        )
        wells = wells.with_columns(wells["viability"].alias(RAW), pl.col("viability") * factors)
    if left := [name for name in plates.names if name not in found]:
        said += f"; the layout of {listed(left, most=3)} cannot tell position from treatment"
    return wells, said


def _smooth(wells: pl.DataFrame, extent: pl.DataFrame) -> Floats:
    """The centred patterns of the tested `extent`, for wells that may lie outside it."""
    inside, asked = (table.select("row", "column").to_numpy() for table in (extent, wells))
    rows, columns = np.vstack([inside, asked.clip(inside.min(axis=0), inside.max(axis=0))]).T
    values = patterns_of(rows, columns).values[:, SMOOTH]
    return values[len(extent) :] - values[: len(extent)].mean(axis=0)


def _effects(plate: Plate) -> Floats:
    """The two gradients and the edge, as shares of a well's signal; 0 where that is unclear."""
    wells = plate.with_references()
    patterns = patterns_of(wells.rows, wells.columns)
    free = ~confounded(patterns, wells)[SMOOTH]
    effects = np.zeros(len(SMOOTH))
    if not free.any():
        return effects
    smooth = patterns.values[:, SMOOTH][:, free]
    # Position changes how well cells grow, so it does nothing to a dead well.
    scaled = (smooth - smooth.mean(axis=0)) * np.clip(wells.values, 0, 1.5)[:, None]
    plain = np.zeros(free.sum(), bool)
    fits = [fit_plate(wells.part(piece), scaled[piece], plain) for piece in pieces_of(wells)]
    covariance = np.linalg.inv(
        sum(fit.information for fit in fits) + np.diag(~plain) / _USUAL_EFFECT**2
    )
    is_clear = covariance.diagonal() < _MOST_UNCERTAIN**2
    effects[free] = is_clear * (covariance @ sum(fit.score for fit in fits))
    return np.clip(effects, -0.4, 0.4)
