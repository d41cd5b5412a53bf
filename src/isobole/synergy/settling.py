"""Spending full sampling only on the matrices whose verdict it could change."""

from collections.abc import Callable

import polars as pl

from isobole.synergy import calls
from isobole.synergy.sampling import QUICK, SHORT, USUAL
from isobole.synergy.screen import Fitter, ScreenFits
from isobole.synergy.tables import SHORT_CHAINS_FAILED, Judged

_FEWEST_MATRICES = 100  # Fewer take only seconds, and would pass chance errors on to each other.
_MOST_TO_RUN_ON = 20_000
_FEW_REPEATS = 30
_MARGIN = 3.0  # Monte Carlo errors.


def settle(fitter: Fitter, matrices: list[int], judge: Callable[[ScreenFits], Judged]) -> Judged:
    """Short chains for all, and then full sampling for any that is near a call or fitted poorly.

    The new fits move the screen's errors a little, so this goes on until no hit has short chains.
    """
    if len(matrices) < _FEWEST_MATRICES:
        fitter.fit(matrices, USUAL)
        return judge(fitter.fits())
    # A few repeated matrices set the variation between runs, and so bear on every call.
    repeated = fitter.repeated(matrices)
    in_full = repeated if len(repeated) <= _FEW_REPEATS else []
    fitter.fit(in_full, USUAL, "Fitting repeated matrices")
    plan = SHORT if len(matrices) <= _MOST_TO_RUN_ON else QUICK
    fitter.fit(sorted(set(matrices).difference(in_full)), plan)
    judged = judge(fitter.fits())
    wanted = sorted({*_poorly_fitted(judged), *_near_a_call(judged)})
    while wanted:
        del judged  # Two sets of a large screen's tables would double its memory.
        fitter.fit(wanted, USUAL, "Sampling possible hits in full")
        judged = judge(fitter.fits())
        hits = judged.calls.filter(pl.col("call").is_in(calls.HITS))
        is_open = judged.matrices.join(hits, "matrix", "semi")["short"].any()
        wanted = _near_a_call(judged) if is_open else []
    return judged


def _poorly_fitted(judged: Judged) -> list[int]:
    """A broken matrix gets no call however long it is sampled, and is the slowest to settle."""
    poor = judged.matrices.filter(SHORT_CHAINS_FAILED, ~pl.col("barred"))
    return [*judged.fits.failures, *poor["matrix"]]


def _near_a_call(judged: Judged) -> list[int]:
    """Those with short chains that are a hit or borderline, or would be with a little more luck."""
    reach = pl.when("short").then(_MARGIN / pl.col("ess").sqrt()).otherwise(0)
    regions = judged.errors.regions.filter("tested").join(
        judged.matrices.select("matrix", reach=reach), "matrix", maintain_order="left"
    )
    shown = calls.within_reach(regions, judged.rules.limits)
    return judged.matrices.filter("short", pl.col("matrix").is_in(shown.implode()))[
        "matrix"
    ].to_list()
