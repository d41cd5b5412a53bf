"""Each treatment's viability alone on each sample: a mean curve, shared factors and a residual."""

import numpy as np
from numpy.random import Generator

from isobole.models.block_kernels import Residuals
from isobole.models.blocks import draw_normal, draw_scale
from isobole.models.cells import Numbering, carry
from isobole.models.chains import Parameters
from isobole.models.dose_aware import curve_kernels, tuning
from isobole.models.dose_aware.cells import Cells
from isobole.models.dose_aware.doses import Smoothness
from isobole.wells.space import NO_DRUG


class Curves:
    """A treatment's `scale` sizes both its residuals and its loadings."""

    def __init__(self, cells: Cells, rng: Generator) -> None:
        axes = self.axes = cells.axes
        samples, treatments = len(cells.space.samples), cells.space.treatment_count
        factors = self.factors = min(tuning.MOST_FACTORS, max(samples - 1, 0))
        self.visits, known = cells.visits, cells.conditions
        is_sparse = np.bincount(known.sample, minlength=samples) <= tuning.SPARSE_CELLS
        self._sparse_samples, self._sparse_rows = is_sparse, np.flatnonzero(is_sparse[known.sample])
        self._sparse_cells = known[self._sparse_rows]

        self.trend = np.array(tuning.USUAL_TREND)
        self.trend_basis = np.stack([np.ones(treatments), axes.position])
        self.mean_spread = np.full(len(axes.levels) + 1, tuning.USUAL_MEAN_SPREAD)
        self.scale, self.log_scale = (
            np.full(treatments, tuning.USUAL_SCALE),
            np.log(tuning.USUAL_SCALE),
        )
        self.strength, self.tilt = np.arange(1, factors + 1) ** -0.5, np.zeros(factors)
        self.smoothness = {kind: Smoothness(axes) for kind in ("mean", "loading", "residual")}

        self.loadings = np.zeros((factors + 1, treatments))
        self.loadings[0] = self.trend @ self.trend_basis
        self.loadings[0, NO_DRUG] = 1
        self.scores = np.vstack([np.ones(samples), rng.standard_normal((factors, samples))])
        self.alone = (self.scores.T @ self.loadings).astype(np.float32)

    def draw(self, fit: Residuals, rng: Generator) -> None:
        axes, smoothness = self.axes, self.smoothness
        prior = curve_kernels.CurvePrior(
            np.vstack([self.trend @ self.trend_basis, np.outer(self.tilt, self.scale)]),
            np.vstack([self.mean_spread[axes.drug], np.outer(self.strength, self.scale)]),
            smoothness["mean"].precision,
            smoothness["loading"].precision,
            self.scale,
            smoothness["residual"].root,
        )
        values = curve_kernels.CurveValues(self.alone, self.loadings, self.scores)
        curve_kernels.draw_curves(axes.first_treatment, self.visits, values, prior, fit, rng)
        if self.factors:
            loadings = self.loadings[1:] / self.scale
            weighted = axes.times(smoothness["residual"].precision, loadings)
            shift = weighted @ ((self.alone - self.loadings[0]) / self.scale).T
            self.scores[1:] = draw_normal(weighted @ loadings.T + np.eye(self.factors), shift, rng)

        if self.factors and self._sparse_samples.any():
            for step in tuning.SCORE_STEPS:
                self._move_sparse_samples(step, fit, rng)

    def _move_sparse_samples(self, step: float, fit: Residuals, rng: Generator) -> None:
        """Metropolis on the scores, with the curves carried along.

        A sample's curves pin its scores down even when no well pins the curves, so Gibbs steps
        alone would crawl. The proposal keeps the prior, which leaves only the likelihood.
        """
        cells, rows, scores = self._sparse_cells, self._sparse_rows, self.scores[1:]
        change = (np.sqrt(1 - step**2) - 1) * scores + step * rng.standard_normal(scores.shape)
        moved = self.alone + (change.T @ self.loadings[1:]).astype(np.float32)
        k, i, j = cells.sample, cells.first, cells.second
        old = fit.value[rows]
        new = old + self.alone[k, i] * self.alone[k, j] - moved[k, i] * moved[k, j]
        cost = np.bincount(k, (new**2 - old**2) * fit.root_weight[rows] ** 2 / 2, len(moved))
        accepted = self._sparse_samples & (rng.standard_exponential(len(moved)) > cost)
        scores += change * accepted
        self.alone[accepted] = moved[accepted]
        fit.value[rows] = np.where(accepted[k], new, old)

    def draw_prior(self, rng: Generator) -> None:
        self._draw_scales(rng)
        self._draw_factor_prior(rng)
        self._draw_mean_prior(rng)

    def _draw_scales(self, rng: Generator) -> None:
        axes, residual, loading = self.axes, self.smoothness["residual"], self.smoothness["loading"]
        samples, scale = len(self.alone), self.scale
        residuals = axes.scatter(self.alone - self.scores.T @ self.loadings)
        loadings = axes.scatter(self.loadings[1:] / self.strength[:, None])
        scatter = residual.precision * residuals + loading.precision * loadings
        # The tilt gives the loadings' density a term linear in 1 / scale.
        pull = (self.tilt / self.strength**2) @ self.loadings[1:] * loading.precision.sum(axis=1)
        log_prior = self.log_scale, tuning.SCALE_SPREAD
        curve_kernels.draw_scales(
            axes.first_treatment, scatter, pull, samples + self.factors, log_prior, scale, rng
        )

        logs = np.append(np.log(scale[1:]), np.log(tuning.USUAL_SCALE))
        self.log_scale = rng.normal(logs.mean(), tuning.SCALE_SPREAD / np.sqrt(len(logs)))
        residual.draw(residuals / (scale[:, None] * scale[axes.columns]), samples, rng)

    def _draw_factor_prior(self, rng: Generator) -> None:
        """A factor's tilt is its mean loading: some samples are sensitive to every drug."""
        axes, smoothness = self.axes, self.smoothness["loading"]
        loadings, weights = self.loadings[1:] / self.scale, smoothness.precision.sum(axis=1)
        information = weights.sum() + 1
        noise = rng.standard_normal(self.factors) * self.strength * np.sqrt(information)
        self.tilt = (loadings @ weights + noise) / information
        loadings -= self.tilt[:, None]
        squares = (axes.times(smoothness.precision, loadings) * loadings).sum(axis=1)
        self.strength = draw_scale(
            squares + self.tilt**2, len(self.scale), tuning.USUAL_STRENGTH, rng
        )
        smoothness.draw(axes.scatter(loadings / self.strength[:, None]), self.factors, rng)

    def _draw_mean_prior(self, rng: Generator) -> None:
        axes, smoothness, basis = self.axes, self.smoothness["mean"], self.trend_basis
        scatter = axes.scatter(self.loadings[:1] - self.trend @ basis)
        smoothness.draw(scatter / self.mean_spread[axes.drug, None] ** 2, 1, rng)
        squares = axes.sum_by_drug((smoothness.precision * scatter).sum(axis=1))
        self.mean_spread = draw_scale(
            squares, np.append(0, axes.levels), tuning.USUAL_MEAN_SPREAD, rng
        )
        weighted = axes.times(smoothness.precision, basis) / self.mean_spread[axes.drug] ** 2
        shift = weighted @ self.loadings[0] + np.array(tuning.USUAL_TREND) / tuning.TREND_SPREAD**2
        self.trend = draw_normal(
            weighted @ basis.T + np.eye(2) / tuning.TREND_SPREAD**2, shift, rng
        )

    def take(self, ended: Parameters, earlier: Numbering) -> None:
        sample, treatment, drug = earlier
        shared = min(self.factors, len(ended["tilt"]))
        self.trend, self.log_scale = ended["trend"], ended["log_scale"][0]
        self.strength[:shared] = ended["strength"][:shared]
        self.tilt[:shared] = ended["tilt"][:shared]
        carry(self.mean_spread, ended["mean_spread"], drug)
        carry(self.scale, ended["scale"], treatment)
        carry(self.loadings[: shared + 1].T, ended["loadings"][: shared + 1].T, treatment)
        carry(self.scores[: shared + 1].T, ended["scores"][: shared + 1].T, sample)
        known = np.outer(sample >= 0, treatment >= 0)
        self.alone[:] = np.where(
            known, ended["alone"][sample][:, treatment], self.scores.T @ self.loadings
        )
        for kind, smoothness in self.smoothness.items():
            smoothness.take(ended, kind, drug)

    def parameters(self) -> Parameters:
        names = "alone", "loadings", "scores", "scale", "strength", "tilt", "trend", "mean_spread"
        drawn = {name: getattr(self, name) for name in names}
        for kind, smoothness in self.smoothness.items():
            drawn |= smoothness.parameters(kind)
        return drawn | {"log_scale": np.array([self.log_scale])}
