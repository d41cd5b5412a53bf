"""What the ordinary matrices of a large screen say about the errors of all.

Most pairs hardly interact, so their spread around Bliss is that of the errors.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from isobole.numerics.arrays import Floats
from isobole.numerics.robust import MAD_TO_SD
from isobole.synergy.intervals import IS_WHOLE

_FEWEST = 50
_ROOM = 0.15, 0.85  # Outside these viabilities, a matrix can hardly stray to one of the sides.
_LOPSIDED = 0.5  # Three matrices in four lie on one side.
_REACH = 3.0
_TAILS_DIFFER = 1.77  # By chance: the sd of their log ratio, times the root of the count.
_VARIANCE_WITHIN_REACH = 0.961  # Of a standard normal.
_LEAST_SD, _LARGEST_SD, _STEP, _HALVINGS = 0.5, 60.0, 1.08, 6
_OWN_SHARES = (1.0, 0.7, 0.45, 0.25, 0.1, 0.0)
_MOST_WEIGHT = 250  # More matrices would only pick one of the few shares again.
_MOST_NARROWING = 0.55  # A matrix that is far noisier than the rest stays so.


class Spread(NamedTuple):
    matrices: int
    own_share: float
    """How far a matrix's own estimate of its wells' variance counts, against the screen's."""
    centre: float
    """What the whole screen is shifted by, in points."""
    whole: float
    """The sd between runs, in points."""
    window: float | None = None


def moderation(own_share: float) -> pl.Expr:
    """The factor that draws a region's `bliss_sd` towards that of others with its `design`.

    A few wells estimate their own noise poorly, and a true interaction passes partly for noise.
    """
    variance = pl.col("bliss_sd") ** 2
    usual = variance.filter("tested").median().over("design", IS_WHOLE)
    factor = (own_share + (1 - own_share) * usual / variance).sqrt()
    return factor.clip(_MOST_NARROWING, 1 / _MOST_NARROWING).fill_nan(1).fill_null(1)


def ordinary_spread(regions: pl.DataFrame) -> Spread | None:
    """None unless the screen is large, and its matrices fall on both sides of 0."""
    regions = regions.filter("tested", pl.col("expected").is_between(*_ROOM))
    whole, windows = regions.filter(IS_WHOLE), regions.filter(~IS_WHOLE)
    if not _is_ordinary(whole):
        return None
    centre = _centre(_left(whole))
    whole, windows = (kind.with_columns(pl.col("shift") + centre) for kind in (whole, windows))
    kinds = [whole, windows] if _is_ordinary(windows) else [whole]
    # An average, since the single best share would jump with the samplers' chance errors.
    logs = np.array([sum(_fit(kind, share)[1] for kind in kinds) for share in _OWN_SHARES])
    weights = np.exp((logs - logs.max()) * min(whole.height / 2, _MOST_WEIGHT))
    share = float(np.average(_OWN_SHARES, weights=weights))
    return Spread(whole.height, share, centre, *(_fit(kind, share)[0] for kind in kinds))


def _left(regions: pl.DataFrame) -> Floats:
    return (regions["bliss"] - regions["shift"]).to_numpy()


def _centre(values: Floats) -> float:
    """The mean of the central values, which hits on one side move less than they do a median."""
    centre = np.median(values)
    reach = max(1.25 * MAD_TO_SD * np.median(np.abs(values - centre)), 1e-9)
    for _ in range(15):
        # With a sharp edge, it would jump as the samplers' chance errors move values across.
        centre = np.average(values, weights=1 / (1 + ((values - centre) / reach) ** 12))
    return float(centre)


def _is_ordinary(regions: pl.DataFrame) -> bool:
    enough = regions["matrix"].n_unique() >= _FEWEST
    return enough and bool(abs(np.sign(_left(regions)).mean()) <= _LOPSIDED)


def _fit(regions: pl.DataFrame, own_share: float) -> tuple[float, float]:
    """The sd between runs, and a region's mean log likelihood."""
    variance = (moderation(own_share) * pl.col("bliss_sd")) ** 2 + pl.col("shift_sd") ** 2
    known, left = regions.select(variance).to_series().to_numpy(), _left(regions)
    weights, share = _weights(left, regions["matrix"].n_unique()), regions["share"].to_numpy()
    sd = _least_sd(left**2, known, share, weights)
    variances = known + share * sd**2
    costs = np.minimum(left**2 / variances, _REACH**2) + np.log(variances)
    return sd, -0.5 * float(np.average(costs, weights=weights))


def _weights(left: Floats, matrices: int) -> Floats:
    """Hits crowd one side, which counts for less the more plainly its tail is the longer.

    The shorter tail alone would understate the spread of a screen that has no hits.
    """
    below, above = (np.quantile(np.abs(left[side]), 0.9) for side in (left < 0, left > 0))
    gap = np.log(above / below) * np.sqrt(matrices) / _TAILS_DIFFER
    return np.where(left * gap > 0, np.exp(-(gap**2) / 4), 1.0)


def _least_sd(squares: Floats, known: Floats, share: Floats, weights: Floats) -> float:
    """Widen the sd until the values within reach of it are no more spread than normal ones."""

    def is_enough(sd: float) -> bool:
        variances = known + share * sd**2
        scores = squares / variances
        within = 1 / (1 + (scores / _REACH**2) ** 6)  # A sharp edge would give several answers.
        # As in maximum likelihood, a matrix whose wells leave little doubt says the most.
        excess = within * (scores - _VARIANCE_WITHIN_REACH) @ (weights * share / variances)
        return bool(np.average(within, weights=weights) > 0.5 and excess <= 0)

    sd, step = _LEAST_SD, _STEP
    while sd < _LARGEST_SD and not is_enough(sd):
        sd *= step
    for _ in range(_HALVINGS if sd > _LEAST_SD else 0):
        step **= 0.5
        sd = sd / step if is_enough(sd / step) else sd
    return sd
