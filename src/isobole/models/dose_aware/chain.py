"""One Gibbs chain of the dose-aware model.

y[k, i, j] = alone[k, i] alone[k, j] + gain u[k] . (v[i] * v[j])
             + shapes . (sample's + pair's + matrix's effects) + noise
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from isobole.models.block_kernels import Prior, Residuals, Term, draw_groups, subtract_term
from isobole.models.blocks import DisjointEffects, Effects, draw_scale
from isobole.models.cells import Numbering, carry
from isobole.models.chains import Parameters
from isobole.models.dose_aware import tuning
from isobole.models.dose_aware.cells import Cells
from isobole.models.dose_aware.curves import Curves
from isobole.models.dose_aware.doses import Smoothness
from isobole.models.dose_aware.noise import Noise, bands_of
from isobole.models.dose_aware.shapes import CURVE_SHAPES, PAIR_SHAPES, SAMPLE_SHAPES, Shapes
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.lanes import WIDTH, table_of_rows

EFFECT_STEP = 2.0**-13
"""Draws of pairs' and matrices' effects, the bulk of a posterior, are int16 multiples of this."""


class Estimates(NamedTuple):
    """What is tuned during warm-up and then held still, which keeps every update Gaussian."""

    alone: Floats
    shapes: Shapes
    terms: dict[str, Term]
    """Each level's regression on the shapes."""
    bands: Integers
    interaction: Floats

    @classmethod
    def of(cls, cells: Cells, alone: Floats, fitted: Floats) -> "Estimates":
        shapes = Shapes.of(cells.conditions, alone, cells.axes.position)
        bands = bands_of(fitted, cells.conditions.is_combination)
        groupings = {"sample": cells.by_sample, "pair": cells.by_pair, "matrix": cells.by_matrix}
        terms = {level: grouping.term(shapes.values) for level, grouping in groupings.items()}
        return cls(alone, shapes, terms, bands, fitted - cells.conditions.bliss(alone))


class DoseAwareChain:
    estimates: Estimates

    def __init__(self, cells: Cells, rng: Generator) -> None:
        self.cells, self.rng, self.sweeps = cells, rng, 0
        self.curves, self.noise = Curves(cells, rng), Noise(cells)
        samples, axes = len(cells.space.samples), cells.axes

        self.u = Effects(samples, WIDTH, scale=tuning.LOW_RANK_EFFECT, mean_scale=0.02)
        self.u.values[:] = self.u.mean[:] = 0.01 * rng.standard_normal(WIDTH)
        self.v = table_of_rows(cells.space.treatment_count)
        self.v[1:] = 0.5 * rng.standard_normal((len(axes.levels) + 1, WIDTH))[axes.drug[1:]]
        self.v_scale: Floats = np.ones(len(axes.levels) + 1)
        self.v_smoothness = Smoothness(axes)

        self.effects = {
            "sample": Effects(samples, SAMPLE_SHAPES, scale=tuning.SAMPLE_EFFECT, mean_scale=0.1)
        }
        for level, grouping in (("pair", cells.by_pair), ("matrix", cells.by_matrix)):
            self.effects[level] = DisjointEffects(
                grouping, PAIR_SHAPES, scale=tuning.PAIR_EFFECT, tails=tuning.EFFECT_TAILS
            )
        self.root_weight = 10 * np.sqrt(cells.weights)

    def take(self, ended: Parameters, earlier: Numbering) -> None:
        """Start from the parameters with which a chain on earlier data ended."""
        self.curves.take(ended, earlier)
        self.noise.take(ended, earlier)
        for level, effects in (("u", self.u), *self.effects.items()):
            effects.take_prior(ended, level)
        carry(self.u.values, ended["u"], earlier.sample)
        carry(self.v, ended["v"], earlier.treatment)
        carry(self.v_scale, ended["v_scale"], earlier.drug)
        self.v_smoothness.take(ended, "v", earlier.drug)
        self.sweeps = tuning.WITHOUT_MATRICES

    def use(self, estimates: Estimates) -> None:
        """Adopt new estimates, and work the residuals out afresh."""
        cells, shapes = self.cells, estimates.shapes
        self.estimates, visits, by_sample = estimates, cells.visits, cells.by_sample
        self.u_term = Term(
            by_sample.offsets, by_sample.cell, shapes.gain,
            self.v, cells.first, self.v, cells.second,
        )  # fmt: skip
        self.v_term = Term(
            cells.treatment_offsets, visits.row, shapes.gain,
            self.u.values, visits.sample, self.v, visits.partner,
        )  # fmt: skip
        self.residual = cells.viability - cells.conditions.bliss(self.curves.alone)
        subtract_term(self.u.values, self.u_term, self.residual)
        for level, effects in self.effects.items():
            subtract_term(effects.values, self.estimates.terms[level], self.residual)

    def shared_fit(self) -> Floats:
        """The cells' fitted values without their matrices' own effects."""
        fitted = self.cells.viability - self.residual
        subtract_term(self.effects["matrix"].values, self.estimates.terms["matrix"], fitted)
        return fitted

    def advance(self, sweeps: int) -> None:
        for _ in range(sweeps):
            fit = Residuals(self.residual, self.root_weight)
            if self.sweeps >= tuning.WITHOUT_MATRICES:
                for level in ("pair", "matrix"):
                    self.effects[level].draw(self.estimates.terms[level], fit, self.rng)
            self.curves.draw(fit, self.rng)
            if self.sweeps >= tuning.CURVES_ALONE:
                self._draw_shared_interactions(fit)
            if self.sweeps % 2:
                self._draw_priors()
            self.sweeps += 1

    def _draw_shared_interactions(self, fit: Residuals) -> None:
        axes = self.cells.axes
        prior = Prior(
            mean=table_of_rows(1),
            lane_root=table_of_rows(1, 1),
            group_root=(1 / self.v_scale[axes.drug]).astype(np.float32),
            first_coupled=axes.columns[:, 0].copy(),
            coupling=self.v_smoothness.precision,
        )
        draw_groups(self.v, 1, WIDTH, self.v_term, prior, fit, self.rng)
        self.u.draw(self.u_term, fit, self.rng)
        self.effects["sample"].draw(self.estimates.terms["sample"], fit, self.rng)

    def _draw_priors(self) -> None:
        axes, rng = self.cells.axes, self.rng
        self.curves.draw_prior(rng)
        self.root_weight = self.noise.draw(self.residual, self.estimates.bands, rng)
        if self.sweeps < 2 * tuning.CURVES_ALONE:
            return
        self.u.draw_prior(rng)
        for level in self.effects if self.sweeps >= tuning.WITHOUT_MATRICES else ["sample"]:
            self.effects[level].draw_prior(rng)
        # Left free, these spreads grow until a few pairs stand in for their drugs' curves.
        pair = self.effects["pair"]
        pair.scale[:, CURVE_SHAPES] = pair.scale[:, CURVE_SHAPES].clip(max=pair.usual_scale)
        scatter = axes.scatter(self.v.T.astype(np.float64))
        self.v_smoothness.draw(scatter / self.v_scale[axes.drug, None] ** 2, WIDTH, rng)
        squares = axes.sum_by_drug((self.v_smoothness.precision * scatter).sum(axis=1))
        self.v_scale = draw_scale(squares, np.append(0, axes.levels) * WIDTH, 1.0, rng)

    def parameters(self) -> Parameters:
        drawn = (
            self.curves.parameters() | self.noise.parameters() | self.v_smoothness.parameters("v")
        )
        drawn |= {"v": self.v, "v_scale": self.v_scale}
        for level, effects in (("u", self.u), *self.effects.items()):
            drawn |= effects.parameters(level)
        copied = {name: values.astype(np.float32) for name, values in drawn.items()}
        for level in ("pair", "matrix"):
            steps = np.rint(copied[level] / EFFECT_STEP)
            copied[level] = steps.clip(-32767, 32767).astype(np.int16)
        return copied
