"""The posterior of one matrix: its surfaces, and its summaries draw by draw.

Each run is fitted apart, and the matrix is their mean. Arrays have the draws on the last axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from isobole.errors import InputError
from isobole.numerics.arrays import Flags, Floats
from isobole.numerics.bridge import log_evidence
from isobole.numerics.diagnostics import convergence
from isobole.numerics.nuts import CHAINS, Effort
from isobole.numerics.random import stream
from isobole.synergy import density_kernels as density
from isobole.synergy.cpo import log_cpo
from isobole.synergy.curves import Curve, loewe
from isobole.synergy.experiments import Experiment
from isobole.synergy.fit import Axis, Fit, Wells, pose
from isobole.synergy.model import SurfaceModel

MOST_DOSES = 48
GOOD_RHAT, GOOD_ESS = 1.05, 400

QUICK = (Effort((10, 14, 20, 6), 50, 0.75, 4),)
USUAL = (
    Effort((20, 30, 40, 50, 20), 300, 0.85, 5, stretches=8),
    Effort((30, 50, 80, 120, 40), 800, 0.9, 7, stretches=6),
    Effort((40, 80, 120, 200, 60), 2500, 0.95, 9, stretches=3),
)
THOROUGH = (
    Effort((20, 30, 50, 100, 40), 2000, 0.9, 9),
    Effort((40, 80, 120, 200, 60), 3000, 0.95, 10),
    Effort((40, 80, 160, 400, 100), 4000, 0.98, 10),
)

_MOST_DIVERGENT = 0.05


class Surface(NamedTuple):
    """Draws of viability as a share of the untreated level, of shape (doses, doses, draws)."""

    doses1: Floats
    doses2: Floats
    viability: Floats
    bliss: Floats
    """What the single agents lead one to expect. For a fold change this is by Loewe."""


@dataclass(frozen=True, repr=False)
class Posterior:
    experiment: Experiment
    model: SurfaceModel
    fits: tuple[Fit, ...]
    seed: int
    attempts: int

    def __repr__(self) -> str:
        (sample, *drugs), synergy = self.experiment.names, self.synergy
        return (
            f"<Posterior of {' + '.join(drugs)} on {sample}: {len(synergy):,} draws, synergy "
            f"{synergy.mean():.1f} ± {synergy.std():.1f} points before variation between runs>"
        )

    def draws(self) -> pl.DataFrame:
        """One row a draw, with the parameters and every summary."""
        chain = np.arange(len(self.synergy)) % CHAINS
        loewe = self.excess(self.loewe_grid()).mean(axis=0)
        return pl.DataFrame({"chain": chain, **self.quantities(), "synergy_loewe": loewe})

    def surface(
        self, doses1: Sequence[float] | None = None, doses2: Sequence[float] | None = None
    ) -> Surface:
        """The surface at any positive doses; by default, at those in the data."""
        wanted = [
            axis.doses if doses is None else np.asarray(doses, float)
            for axis, doses in zip(self.axes, (doses1, doses2), strict=True)
        ]
        if not all(d.ndim == 1 and d.size and (np.isfinite(d) & (d > 0)).all() for d in wanted):
            raise InputError("Give each drug a list of doses above 0.")
        return self._mean_of(self._run_surfaces(*wanted))

    def single_agent(self, drug: int, doses: Floats) -> Floats:
        """Draws of the viability under drug 1 or 2 alone: (doses, draws)."""
        x = np.log10(doses)[:, None]
        return _mean([curves[drug - 1].at(x) for curves in self.curves])

    def log_bayes_factor(self) -> float:
        """The natural log of the evidence for an interaction over that for none, in these runs."""
        random, total = self.random("evidence"), 0.0
        null = replace(self.model, interaction=False)
        for wells, fit in zip(self.experiment.runs, self.fits, strict=True):
            problem = pose(wells, self.axes, null, self.experiment.noise_ratio)
            for sign, each in ((1, fit), (-1, next(problem.sample(THOROUGH[-1], random)))):
                total += sign * log_evidence(each.problem.log_density, each.draws, random)
        return total

    def cpo(self) -> pl.DataFrame:
        """Each well with the log of its conditional predictive ordinate. Their sum is the LPML."""
        runs = enumerate(self.experiment.runs)
        logs = [log_cpo(wells.viability, *self.predicted(n), self.model) for n, wells in runs]
        return pl.DataFrame(self.experiment.pooled()._asdict() | {"log_cpo": np.concatenate(logs)})

    def random(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, *self.experiment.names, purpose)

    @property
    def axes(self) -> tuple[Axis, Axis]:
        return self.fits[0].problem.axes

    @cached_property
    def measured(self) -> Flags:
        """Whether each run measured each pair of doses: (runs, doses, doses)."""
        return self._measured_at(self.axes[0].doses, self.axes[1].doses)

    @cached_property
    def run_surfaces(self) -> list[Surface]:
        return self._run_surfaces(self.axes[0].doses, self.axes[1].doses)

    @cached_property
    def grid(self) -> Surface:
        return self._mean_of(self.run_surfaces)

    @cached_property
    def scored(self) -> Flags:
        """The cells that `synergy` is the mean of."""
        return np.asarray(self.measured.any(axis=0) | self.model.paper)

    @cached_property
    def synergy(self) -> Floats:
        return self.excess(self.grid.bliss).mean(axis=0)

    def excess(self, expected: Floats, every: int = 1) -> Floats:
        """Points beyond a reference that has every so many draws: (scored cells, draws)."""
        return 100 * (expected[self.scored] - self.grid.viability[..., ::every][self.scored])

    @cached_property
    def untreated(self) -> Floats:
        return _mean([fit.untreated() for fit in self.fits])

    @cached_property
    def diagnostics(self) -> tuple[float, float, int]:
        """R-hat and effective sample size of `synergy`, and the number of divergences."""
        rhat, ess = convergence(self.synergy.reshape(-1, CHAINS).T[..., None])
        return float(rhat[0]), float(ess[0]), sum(fit.divergences for fit in self.fits)

    @cached_property
    def noise(self) -> Floats:
        return _mean([fit.noise() for fit in self.fits])

    def quantities(self) -> dict[str, Floats]:
        """Draws of the summaries, but for Loewe's, and of the parameters."""
        grid, (axis1, axis2) = self.grid, self.axes
        weights = 100 * np.outer(_trapezoid(axis1.doses), _trapezoid(axis2.doses)).ravel()
        stronger = self.hsa_grid
        f, p, hsa = (a.reshape(len(weights), -1) for a in (grid.viability, grid.bliss, stronger))
        found = {
            "synergy": self.synergy,
            "synergy_hsa": self.excess(stronger).mean(axis=0),
            "untreated": self.untreated,
            "rvus_f": 100 - weights @ f,
            "rvus_p0": 100 - weights @ p,
        }
        for name, delta in (("vus", f - p), ("vus_hsa", f - hsa)):
            whole, below = weights @ delta, weights @ np.minimum(delta, 0)
            found |= {f"{name}_delta": whole, f"{name}_syn": below}
            found[f"{name}_ant"] = np.maximum(whole - below, 0)
        for drug, axis in enumerate(self.axes):
            curves, ends = [pair[drug] for pair in self.curves], np.log10(axis.doses[[0, -1]])
            found[f"dss_{drug + 1}"] = _mean([curve.mean_inhibition(*ends) for curve in curves])
            for n, name in enumerate(("bottom", "slope", "log10_ec50")):
                found[f"{name}_{drug + 1}"] = _mean([np.asarray(curve[n]) for curve in curves])
        scalars = _mean([np.exp(fit.scalars()[density.NOISE : density.ALPHA]) for fit in self.fits])
        names = "noise_sd", "noise_ratio", "length_scale", "amplitude"
        return found | dict(zip(names, scalars, strict=True))

    @cached_property
    def hsa_grid(self) -> Floats:
        x1, x2 = np.log10(self.axes[0].doses)[:, None, None], np.log10(self.axes[1].doses)[:, None]
        return _by_runs([np.minimum(a.at(x1), b.at(x2)) for a, b in self.curves], self.measured)

    def loewe_grid(self, every: int = 1) -> Floats:
        """What Loewe additivity expects at the scored cells, for every so many draws."""
        at = np.nonzero(self.scored)
        x1, x2 = (np.log10(axis.doses[n])[:, None] for axis, n in zip(self.axes, at, strict=True))
        grids = np.full((len(self.fits), *self.grid.viability[..., ::every].shape), np.nan)
        for grid, pair in zip(grids, self.curves, strict=True):
            first, second = (Curve(*(np.asarray(a)[::every] for a in curve[:3])) for curve in pair)
            grid[at] = _additive(first, x1, second, x2)
        return _by_runs(list(grids), self.measured)

    def predicted(self, run: int) -> tuple[Floats, Floats]:
        """The mean and the scale of each of a run's wells, as it was read: (wells, draws)."""
        wells, fit, surface = self.experiment.runs[run], self.fits[run], self.run_surfaces[run]
        doses = surface.doses1, surface.doses2
        alone = (c.at(np.log10(d)[:, None]) for c, d in zip(self.curves[run], doses, strict=True))
        at = (np.searchsorted(d, own, "right") for d, own in zip(doses, wells[:2], strict=True))
        mean = with_edges(surface.viability, *alone)[tuple(at)] * fit.untreated()
        offset, gain = fit.noise()
        return mean, np.sqrt(offset + gain * mean)

    @cached_property
    def curves(self) -> list[list[Curve]]:
        return [[Curve(*drug) for drug in fit.curves()] for fit in self.fits]

    def _run_surfaces(self, doses1: Floats, doses2: Floats) -> list[Surface]:
        random, surfaces = self.random("surface"), []
        for fit, (first, second) in zip(self.fits, self.curves, strict=True):
            x1, x2 = np.log10(doses1)[:, None, None], np.log10(doses2)[:, None]
            bliss = first.at(x1) * second.at(x2)
            viability = fit.surface(doses1, doses2, random) if self.model.interaction else bliss
            expected = bliss if self.experiment.ceiling else _additive(first, x1, second, x2)
            surfaces.append(Surface(doses1, doses2, viability, expected))
        return surfaces

    def _measured_at(self, doses1: Floats, doses2: Floats) -> Flags:
        return np.array(
            [
                (doses1[:, None] == w.dose1) @ (w.dose2[:, None] == doses2)
                for w in self.experiment.runs
            ]
        )

    def _mean_of(self, surfaces: list[Surface]) -> Surface:
        doses1, doses2, *_ = surfaces[0]
        measured = self._measured_at(doses1, doses2)
        viability, bliss = ([run[n] for run in surfaces] for n in (2, 3))
        return Surface(doses1, doses2, _by_runs(viability, measured), _by_runs(bliss, measured))


def _by_runs(grids: list[Floats], measured: Flags) -> Floats:
    if len(grids) == 1:
        return grids[0]
    return _sum([w[..., None] * grid for w, grid in zip(run_weights(measured), grids, strict=True)])


def with_edges(interior: Floats, first: Floats, second: Floats) -> Floats:
    """A grid with a first row and column for the single agents, and 1 for no drug."""
    whole = np.ones((len(first) + 1, len(second) + 1, *interior.shape[2:]), np.float32)
    whole[1:, 0], whole[0, 1:], whole[1:, 1:] = first, second, interior
    return whole


def run_weights(measured: Flags) -> Floats:
    """A cell is the mean of the runs that measured it, or of all if none did."""
    counted = measured | ~measured.any(axis=0)
    return counted / counted.sum(axis=0)


def fit_posterior(
    experiment: Experiment, model: SurfaceModel, efforts: Sequence[Effort], seed: int
) -> Posterior:
    """Sample with each of `efforts` in turn, until the chains agree on `synergy`."""
    wells: Wells = experiment.pooled()
    axes = Axis.of(wells.dose1, model), Axis.of(wells.dose2, model)
    for drug, axis in zip(experiment.names[1:], axes, strict=True):
        if len(axis.doses) > MOST_DOSES:
            raise InputError(f"{drug} has {len(axis.doses)} doses; the model takes {MOST_DOSES}.")
    problems = [pose(run, axes, model, experiment.noise_ratio) for run in experiment.runs]
    random = stream(seed, *experiment.names)
    for attempt, effort in enumerate(efforts, 1):
        for fits in zip(*(problem.sample(effort, random) for problem in problems), strict=True):
            posterior = Posterior(experiment, model, fits, seed, attempt)
            rhat, ess, divergences = posterior.diagnostics
            is_smooth = divergences <= _MOST_DIVERGENT * len(fits) * len(posterior.synergy)
            if is_smooth and rhat <= GOOD_RHAT and ess >= GOOD_ESS:
                return posterior
            # Running on beats starting again, if it can be expected to get there.
            longest = effort.stretches * effort.draws * CHAINS
            if not (is_smooth and ess * longest / len(posterior.synergy) >= GOOD_ESS):
                break
    return posterior


def _additive(first: Curve, x1: Floats, second: Curve, x2: Floats) -> Floats:
    """Loewe's expectation. It has none for a drug that raises the signal, and HSA stands in."""
    expected = loewe(first, x1, second, x2, halvings=12)
    raised = (first.bottom > 1) | (second.bottom > 1)
    return (
        np.where(raised, np.minimum(first.at(x1), second.at(x2)), expected)
        if raised.any()
        else expected
    )


def _sum(arrays: list[Floats]) -> Floats:
    return sum(arrays[1:], arrays[0])


def _mean(arrays: list[Floats]) -> Floats:
    return arrays[0] if len(arrays) == 1 else _sum(arrays) / len(arrays)


def _trapezoid(doses: Floats) -> Floats:
    if len(doses) == 1:
        return np.ones(1)
    x = np.log10(np.concatenate([doses[:1], doses, doses[-1:]]))
    return (x[2:] - x[:-2]) / (2 * (x[-1] - x[0]))
