"""One Gibbs chain of the dose-aware model.

y[k, i, j] = alone[k, i] alone[k, j] + gain u[k] . (v[i] * v[j])
             + shapes . (sample's + pair's + matrix's effects) + noise
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from isobole.models.block_kernels import Prior, Residuals, Term, draw_groups, subtract_term
from isobole.models.blocks import DisjointEffects, Effects, draw_scale
from isobole.models.chains import Parameters
from isobole.models.dose_aware.curves import Curves
from isobole.models.dose_aware.doses import Smoothness
from isobole.models.dose_aware.noise import Noise, bands_of
from isobole.models.dose_aware.screen import Screen
from isobole.models.dose_aware.shapes import CURVE_SHAPES, PAIR_SHAPES, SAMPLE_SHAPES, Shapes
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.lanes import WIDTH, table_of_rows

EFFECT_TAILS = 8.0
EFFECT_STEP = 2.0**-13
"""Draws of pairs' and matrices' effects, the bulk of a posterior, are int16 multiples of this."""

# A cold start adds terms from the broadest to the most particular, so that matrices' own effects
# do not take up what the curves and the shared interaction can explain.
_CURVES_ALONE, _WITHOUT_MATRICES = 8, 60


class Estimates(NamedTuple):
    """What is tuned during warm-up and then held still, which keeps every update Gaussian."""

    alone: Floats
    shapes: Shapes
    bands: Integers
    interaction: Floats

    @classmethod
    def of(cls, screen: Screen, alone: Floats, fitted: Floats) -> "Estimates":
        shapes = Shapes.of(screen.conditions, alone, screen.axes.position)
        bands = bands_of(fitted, screen.conditions.is_combination).astype(np.int8)
        return cls(alone, shapes, bands, fitted - screen.conditions.bliss(alone))


class DoseAwareChain:
    estimates: Estimates

    def __init__(self, screen: Screen, rng: Generator) -> None:
        self.screen, self.rng, self.sweeps = screen, rng, 0
        self.cells_at_start = len(screen.conditions)
        self.curves, self.noise = Curves(screen, rng), Noise(screen)
        samples, axes = len(screen.space.samples), screen.axes

        self.u = Effects(samples, WIDTH, scale=0.003, mean_scale=0.02)
        self.u.values[:] = self.u.mean[:] = 0.01 * rng.standard_normal(WIDTH)
        self.v = table_of_rows(screen.space.treatment_count)
        self.v[1:] = 0.5 * rng.standard_normal((len(axes.levels) + 1, WIDTH))[axes.drug[1:]]
        self.v_scale: Floats = np.ones(len(axes.levels) + 1)
        self.v_smoothness = Smoothness(axes)

        self.effects = {
            "sample": Effects(samples, SAMPLE_SHAPES, scale=0.015, mean_scale=0.1),
            "pair": DisjointEffects(screen.by_pair, PAIR_SHAPES, scale=0.012, tails=EFFECT_TAILS),
            "matrix": DisjointEffects(
                screen.by_matrix, PAIR_SHAPES, scale=0.012, tails=EFFECT_TAILS
            ),
        }
        self.root_weight = 10 * np.sqrt(screen.weights)

    def take(self, earlier: "DoseAwareChain") -> None:
        """Start where a chain on earlier data ended."""
        known, space = earlier.screen.space, self.screen.space
        sample, treatment = known.find_samples(space.samples), known.find_treatments(space)
        found = known.find_drugs(space.drugs)
        drug = np.append(0, np.where(found >= 0, found + 1, -1))
        self.curves.take(earlier.curves, sample, treatment, drug)
        self.noise.take(earlier.noise, sample)
        self.u.take_prior(earlier.u)
        self.u.values[sample >= 0] = earlier.u.values[sample[sample >= 0]]
        self.v[treatment >= 0] = earlier.v[treatment[treatment >= 0]]
        self.v_scale[drug >= 0] = earlier.v_scale[drug[drug >= 0]]
        self.v_smoothness.take(earlier.v_smoothness, drug)
        for level, effects in self.effects.items():
            effects.take_prior(earlier.effects[level])
        self.sweeps, self.cells_at_start = _WITHOUT_MATRICES, earlier.cells_at_start

    def use(self, estimates: Estimates) -> None:
        """Adopt new estimates, and work the residuals out afresh."""
        screen, shapes = self.screen, estimates.shapes
        self.estimates, visits, by_sample = estimates, screen.visits, screen.by_sample
        self.u_term = Term(
            by_sample.offsets,
            by_sample.cell,
            shapes.gain,
            self.v,
            screen.first,
            self.v,
            screen.second,
        )
        self.v_term = Term(
            screen.treatment_offsets, visits.row, shapes.gain,
            self.u.values, visits.sample, self.v, visits.partner,
        )  # fmt: skip
        groupings = {"sample": by_sample, "pair": screen.by_pair, "matrix": screen.by_matrix}
        self.terms = {level: group.term(shapes.values) for level, group in groupings.items()}
        self.residual = screen.cells.viability - screen.conditions.bliss(self.curves.alone)
        subtract_term(self.u.values, self.u_term, self.residual)
        for level, effects in self.effects.items():
            subtract_term(effects.values, self.terms[level], self.residual)

    def shared_fit(self) -> Floats:
        """The cells' fitted values without their matrices' own effects."""
        fitted = self.screen.cells.viability - self.residual
        subtract_term(self.effects["matrix"].values, self.terms["matrix"], fitted)
        return fitted

    def advance(self, sweeps: int) -> None:
        for _ in range(sweeps):
            fit = Residuals(self.residual, self.root_weight)
            if self.sweeps >= _WITHOUT_MATRICES:
                for level in ("pair", "matrix"):
                    self.effects[level].draw(self.terms[level], fit, self.rng)
            self.curves.draw(fit, self.rng)
            if self.sweeps >= _CURVES_ALONE:
                self._draw_shared_interactions(fit)
            if self.sweeps % 2:
                self._draw_priors()
            self.sweeps += 1

    def _draw_shared_interactions(self, fit: Residuals) -> None:
        axes = self.screen.axes
        prior = Prior(
            mean=table_of_rows(1),
            lane_root=table_of_rows(1, 1),
            group_root=(1 / self.v_scale[axes.drug]).astype(np.float32),
            first_coupled=axes.columns[:, 0].copy(),
            coupling=self.v_smoothness.precision,
        )
        draw_groups(self.v, 1, WIDTH, self.v_term, prior, fit, self.rng)
        self.u.draw(self.u_term, fit, self.rng)
        self.effects["sample"].draw(self.terms["sample"], fit, self.rng)

    def _draw_priors(self) -> None:
        axes, rng = self.screen.axes, self.rng
        self.curves.draw_prior(rng)
        self.root_weight = self.noise.draw(self.residual, self.estimates.bands, rng)
        if self.sweeps < 2 * _CURVES_ALONE:
            return
        self.u.draw_prior(rng)
        for level in self.effects if self.sweeps >= _WITHOUT_MATRICES else ["sample"]:
            self.effects[level].draw_prior(rng)
        # Left free, these spreads grow until a few pairs stand in for their drugs' curves.
        pair = self.effects["pair"]
        pair.scale[:, CURVE_SHAPES] = pair.scale[:, CURVE_SHAPES].clip(max=pair.usual_scale)
        scatter = axes.scatter(self.v.T.astype(np.float64))
        self.v_smoothness.draw(scatter / self.v_scale[axes.drug, None] ** 2, WIDTH, rng)
        squares = axes.sum_by_drug((self.v_smoothness.precision * scatter).sum(axis=1))
        self.v_scale = draw_scale(squares, np.append(0, axes.levels) * WIDTH, 1.0, rng)

    def parameters(self) -> Parameters:
        drawn = self.curves.parameters() | {
            "v": self.v,
            "v_scale": self.v_scale,
            "v_choice": self.v_smoothness.choice,
            "noise_variance": 1 / self.noise.precisions(),
            "usual_noise_variance": 1 / (self.noise.overall * self.noise.by_band),
        }
        for level, effects in (("u", self.u), *self.effects.items()):
            lanes = slice(effects.size)
            drawn[level] = effects.values[:, lanes]
            drawn[f"{level}_mean"] = effects.mean[0, lanes]
            drawn[f"{level}_scale"] = effects.scale[0, lanes]
        copied = {name: values.astype(np.float32) for name, values in drawn.items()}
        for level in ("pair", "matrix"):
            copied[level] = (
                np.rint(copied[level] / EFFECT_STEP).clip(-32767, 32767).astype(np.int16)
            )
        return copied
