"""From a posterior's draws to the numbers that users read."""

import numpy as np
import polars as pl
import scipy  # Its parts load on first use.

from isobole.models.protocol import Draws, KnowsSynergy, Posterior
from isobole.numerics.arrays import Floats
from isobole.numerics.random import stream
from isobole.numerics.tasks import Jobs, local, run_tasks
from isobole.wells.space import Conditions, Space

POINTS = 100.0
INTERVAL = (0.05, 0.95)

_SIMULATED_MEASUREMENTS = 800


def mean_readout(posterior: Posterior, conditions: Conditions) -> Floats:
    means = (posterior.draws(chunk).readout.mean(axis=1) for chunk in conditions.chunks())
    return np.concatenate([np.empty(0), *means])


def interval(draws: Floats) -> tuple[Floats, Floats]:
    """Each row's 90% interval."""
    ordered, count = np.sort(draws, axis=1), draws.shape[1]

    def quantile(share: float) -> Floats:
        below, part = divmod(np.clip(share * count - 0.5, 0, count - 1), 1)
        return (1 - part) * ordered[:, int(below)] + part * ordered[
            :, min(int(below) + 1, count - 1)
        ]

    return quantile(INTERVAL[0]), quantile(INTERVAL[1])


class Synergy:
    """The excess over Bliss, in points, draw by draw, with the noise of one well's reading."""

    def __init__(self, posterior: Posterior, space: Space, jobs: Jobs = 1) -> None:
        if fit_synergy := getattr(posterior, "fit_synergy", None):
            fit_synergy(jobs)  # Now, or each thread that asks for draws would fit it.
        self._posterior = posterior
        self._own = posterior if isinstance(posterior, KnowsSynergy) else None
        if not self._own:
            samples, treatments = np.arange(len(space.samples)), np.arange(space.treatment_count)
            singles = Conditions.of(space, samples[:, None], np.zeros_like(treatments), treatments)
            alone = np.concatenate([posterior.draws(chunk).readout for chunk in singles.chunks()])
            self._alone = alone.reshape(len(samples), len(treatments), -1)

    def __call__(self, conditions: Conditions, *, learnable: bool = False) -> Draws:
        if self._own:
            draws = self._own.synergy(conditions, learnable=learnable)
            excess, noise = draws.mean, draws.noise
        else:
            draws = self._posterior.draws(conditions)
            excess, noise = conditions.bliss(self._alone) - draws.readout, draws.scatter
        excess *= (np.float32(POINTS) * conditions.is_combination)[:, None]
        return Draws(excess, POINTS * noise)


def predictions(posterior: Posterior, conditions: Conditions, *, jobs: Jobs = 1) -> pl.DataFrame:
    """`predicted`, `lower` and `upper` for a new measurement, and synergy where there are doses."""
    synergy = Synergy(posterior, conditions.space, jobs) if conditions.space.has_doses else None

    def summarise(chunk: Conditions) -> pl.DataFrame:
        draws = posterior.draws(chunk)
        readout = draws.readout
        lower, upper = _measurement_interval(draws)
        columns = {"predicted": readout.mean(axis=1), "lower": lower, "upper": upper}
        if synergy:
            excess = synergy(chunk).mean
            lower, upper = interval(excess)
            columns |= {
                "synergy": excess.mean(axis=1),
                "synergy_lower": lower,
                "synergy_upper": upper,
            }
        return pl.DataFrame(columns)

    chunks = list(conditions.chunks(1024))
    parts = run_tasks(summarise, chunks, jobs=local(jobs), description="Predicting")
    return pl.concat(parts).select(pl.all().cast(pl.Float64).round_sig_figs(6))


def _measurement_interval(draws: Draws) -> tuple[Floats, Floats]:
    """Every condition gets the same evenly spread noise, so none depends on its neighbours."""
    rows, count = draws.mean.shape
    repeats = -(-_SIMULATED_MEASUREMENTS // count)
    shares = (stream(0, "noise").permutation(count * repeats) + 0.5) / (count * repeats)
    tails = draws.degrees_of_freedom
    noise = (
        scipy.special.stdtrit(tails, shares) if np.isfinite(tails) else scipy.special.ndtri(shares)
    )
    scale = np.broadcast_to(draws.noise, draws.mean.shape)[:, None]
    measured = draws.mean[:, None] + scale * noise.astype(np.float32).reshape(repeats, count)
    lower, upper = interval(measured.reshape(rows, -1))
    return draws.to_readout(lower), draws.to_readout(upper)
