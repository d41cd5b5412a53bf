"""All that a screen adds to the uncertainty of each matrix's own fit."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from isobole.synergy.between_runs import RunVariation, estimate_variation, fixed_variation
from isobole.synergy.intervals import IS_WHOLE, with_shifts
from isobole.synergy.ordinary import moderation, ordinary_spread
from isobole.synergy.screen import ScreenFits
from isobole.synergy.shared_errors import SharedErrors, estimate_shared_errors, no_shared_errors
from isobole.wells.frames import joined
from isobole.wells.matrices import Matrices


class Errors(NamedTuple):
    matrices: pl.DataFrame
    """With `run_sd, local_sd, run_variance, shift, shift_sd`, and the wells' sd's `factor`."""
    regions: pl.DataFrame
    """With their references, `shift`, and the `extra_variance` beyond that of their wells."""
    shared: SharedErrors
    variation: RunVariation


def estimate_errors(
    matrices: pl.DataFrame,
    fits: ScreenFits,
    grouped: Matrices,
    wells: pl.DataFrame,
    given: RunVariation | None,
    least: float,
) -> Errors:
    """A `given` variation between runs is not estimated, and at 0 neither are shared errors."""
    shared = no_shared_errors(fits.parts)
    if given is None or given.sd > 0:
        tested = matrices.select("matrix", "sample", "tested").filter("tested")
        shared = estimate_shared_errors(fits.parts, tested, grouped, wells, least)
    fits = replace(fits, parts=shared.parts)
    described = matrices.select("matrix", "tested", "share", "first", "second", design="wells")
    regions = joined(with_shifts(fits.regions, fits.parts), "matrix", [described])
    spread = None if given else ordinary_spread(regions)
    regions = regions.with_columns(
        pl.col("shift") + (spread.centre if spread else 0),
        factor=moderation(spread.own_share) if spread else 1.0,
    )
    sound = matrices.filter(~pl.col("barred"))["matrix"]
    variation, sds = (
        fixed_variation(given, fits)
        if given
        else estimate_variation(fits, sound, spread, grouped, wells)
    )
    own = pl.col("shift", "shift_sd", "factor").cast(pl.Float64)
    matrices = joined(matrices, "matrix", [sds, regions.filter(IS_WHOLE).select("matrix", own)])
    matrices = matrices.with_columns(run_variance=_variance("run_sd"))
    variances = matrices.select("matrix", "run_variance", local_variance=_variance("local_sd"))
    between = pl.when(IS_WHOLE).then("run_variance").otherwise("local_variance")
    regions = joined(regions, "matrix", [variances]).with_columns(
        pl.col("^(bliss|loewe|hsa)_sd$") * pl.col("factor"),
        extra_variance=between + pl.col("shift_sd") ** 2,
    )
    return Errors(matrices, regions, shared, variation)


def _variance(sd: str) -> pl.Expr:
    """What runs with this sd add to the variance of a mean over them. Unsettled chains add more."""
    unsettled = pl.when("unsettled").then(pl.col("chain_gap") ** 2).otherwise(0)
    return pl.col(sd) ** 2 * pl.col("share") + unsettled
