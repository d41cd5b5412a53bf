"""How much `synergy` varies when a matrix is run again, beyond the noise of its wells."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from isobole.numerics.robust import MAD_TO_SD
from isobole.synergy.ordinary import Spread
from isobole.synergy.screen import ScreenFits
from isobole.wells.frames import joined
from isobole.wells.matrices import Matrices

ASSUMED_SD = 5.0

_SMALLEST_SD = 1.0  # No surface is known better than this, however well runs agree.
_ASSUMED_REPEATS = 4  # The weight of the assumed sd against a screen's own repeats.
_SCREEN_REPEATS = 8  # The weight of the screen's sd against a matrix's own repeats.
_ASSUMED_MATRICES = 10  # The weight of the assumed sd against the spread of a screen.
_LOCAL_RATIO = 1.25  # A window of doses varies more between runs than the whole matrix does.
_FEWEST_GROUPS = 6
_TYPICAL_VIABILITY = 0.5
_FEWEST_PLACES = 3
_UNSHARED = 0.5  # Of a single agent's variance between plates, the part that reaches `synergy`.


class RunVariation(NamedTuple):
    sd: float
    """The screen's, in points."""
    source: str

    def __str__(self) -> str:
        return f"{self.sd:.1f} points ({self.source})"


def estimate_variation(
    fits: ScreenFits,
    sound_matrices: pl.Series,
    spread: Spread | None,
    grouped: Matrices,
    wells: pl.DataFrame,
) -> tuple[RunVariation, pl.DataFrame]:
    """The screen's variation, and each fitted `matrix` with its own `run_sd` and `local_sd`."""
    sound = pl.col("matrix").is_in(sound_matrices.implode())
    noise_sd = (
        100 * fits.matrices.filter(sound).select(pl.col("noise_sd").median().fill_null(0)).item()
    )
    # Controls show only a part of the variation, so they may raise the assumed sd but not lower it.
    start = max(
        RunVariation(ASSUMED_SD, "assumed"),
        RunVariation(_from_controls(grouped, noise_sd), "from untreated wells"),
    )
    shifts = fits.parts.group_by("run").agg(pl.col("shift").mean())
    runs = joined(fits.runs, "run", [shifts]).with_columns(pl.col("shared") - pl.col("shift"))
    variation, local = _from_repeats(runs.filter(sound), start), _LOCAL_RATIO
    if spread:
        sd = _blended(spread.whole, start.sd, spread.matrices)
        ordinary = RunVariation(sd, f"from the spread of {spread.matrices:,} matrices")
        variation = _from_repeats(runs.filter(sound), ordinary)
        if spread.window:
            local = max(_blended(spread.window, local * start.sd, spread.matrices) / sd, 1)
    runs = runs.join(_from_single_agents(grouped, wells, noise_sd), "matrix")
    return variation, _with_local(_matrix_sds(runs, variation.sd), local)


def fixed_variation(variation: RunVariation, fits: ScreenFits) -> tuple[RunVariation, pl.DataFrame]:
    sds = fits.matrices.select("matrix").with_columns(run_sd=variation.sd)
    return variation, _with_local(sds, _LOCAL_RATIO)


def _with_local(sds: pl.DataFrame, ratio: float) -> pl.DataFrame:
    return sds.with_columns(local_sd=ratio * pl.col("run_sd"))


def _blended(spread: float, assumed: float, matrices: int) -> float:
    variance = matrices * spread**2 + _ASSUMED_MATRICES * assumed**2
    return max(math.sqrt(variance / (matrices + _ASSUMED_MATRICES)), _SMALLEST_SD)


def _from_repeats(runs: pl.DataFrame, start: RunVariation) -> RunVariation:
    """Repeats show all that differs between runs, and count for more the more there are."""
    repeated = _repeated(runs)
    if repeated.is_empty():
        return start
    matrix = repeated["matrix"].rle_id().to_numpy()
    values, noise = repeated["shared"].to_numpy(), repeated["shared_sd"].to_numpy() ** 2
    count = int(matrix[-1]) + 1
    # Paule and Mandel's equation, with the start as a few repeats more.
    low, high = _SMALLEST_SD, 200.0
    for _ in range(30):
        sd = (low + high) / 2
        weights = 1 / (noise + sd**2)
        means = np.bincount(matrix, weights * values) / np.bincount(matrix, weights)
        scatter = weights @ (values - means[matrix]) ** 2 + _ASSUMED_REPEATS * (start.sd / sd) ** 2
        low, high = (sd, high) if scatter > len(values) - count + _ASSUMED_REPEATS else (low, sd)
    return RunVariation(sd, f"from {count:,} repeated {'matrix' if count == 1 else 'matrices'}")


def _matrix_sds(runs: pl.DataFrame, sd: float) -> pl.DataFrame:
    """The screen's sd, or more for a matrix whose single agents or own runs disagree more."""
    repeats = pl.len() - 1
    usual = pl.col("least_sd").first().clip(lower_bound=sd) ** 2
    own = pl.col("shared").var() - (pl.col("shared_sd") ** 2).mean()
    blended = (_SCREEN_REPEATS * usual + repeats * own) / (_SCREEN_REPEATS + repeats)
    return runs.group_by("matrix").agg(run_sd=pl.max_horizontal(usual, blended).sqrt())


def _from_single_agents(grouped: Matrices, wells: pl.DataFrame, noise_sd: float) -> pl.DataFrame:
    """`matrix, least_sd`: how far its single agents differ from one plate or block to the next."""
    places = [label for label in ("batch", "block", "plate") if label in wells.columns]
    treatment, viability = ["sample", "drug", "level"], pl.col("viability")
    singles = grouped.singles.hstack(
        wells.select("sample", *places, drug="drug1")[grouped.singles["row"]]
    )
    variance = viability.var() - (noise_sd / 100) ** 2 * (1 / pl.col("len")).mean()
    spreads = (
        singles.unique("row")
        .group_by(*treatment, *places)
        .agg(viability.mean().clip(0, 1), pl.len())
        .group_by(treatment)
        .agg(
            alone=viability.mean(),
            sd=pl.when(pl.len() >= _FEWEST_PLACES).then(variance.clip(0).sqrt()),
        )
    )
    uses = pl.concat(grouped.runs.select("matrix", curve=f"curve{n}", slot=n) for n in (1, 2))
    users = uses.group_by("curve").agg(low=pl.col("matrix").min(), high=pl.col("matrix").max())
    shared = pl.col("low").min().over("row") < pl.col("high").max().over("row")
    curves = (
        singles.join(spreads, treatment)
        .join(users, "curve")
        .with_columns(shared=shared)
        .group_by("curve")
        .agg(pl.col("alone", "sd").mean(), pl.col("shared").any())
    )
    # A matrix with single agents of its own takes any shift in them along.
    sd = pl.when(pl.col("shared").any().over("matrix")).then("sd").fill_null(0)
    drugs = uses.join(curves, "curve").with_columns(sd=sd)
    drugs = drugs.group_by("matrix", "slot").agg(pl.col("alone", "sd").mean())
    other = pl.col("alone").sum() - pl.col("alone")  # Bliss scales one's error by the other.
    least = (_UNSHARED * ((pl.col("sd") * other) ** 2).sum()).sqrt() * 100
    return drugs.group_by("matrix").agg(least_sd=least)


def _repeated(runs: pl.DataFrame) -> pl.DataFrame:
    return runs.drop_nulls("shared").filter(pl.len().over("matrix") > 1)


def _from_controls(grouped: Matrices, noise_sd: float) -> float:
    """A run whose untreated wells are off by some share has all its wells off by that share."""
    sets = grouped.controls.group_by("control").agg(pl.col("viability").median() * 100, pl.len())
    if sets.height < _FEWEST_GROUPS:
        return 0.0
    levels = sets["viability"].to_numpy()
    spread = MAD_TO_SD * np.median(np.abs(levels - np.median(levels)))
    variance = spread**2 - noise_sd**2 * np.mean(1 / sets["len"].to_numpy())
    return _TYPICAL_VIABILITY * float(np.sqrt(max(variance, 0)))
