"""Predictions from the dose-aware model's draws."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from isobole.models.chains import Diagnostics, Parameters, spread_over
from isobole.models.dose_aware.chain import EFFECT_STEP, EFFECT_TAILS, DoseAwareChain
from isobole.models.dose_aware.effect_kernels import (
    add_bliss,
    add_effects,
    add_sample_effects,
    keep_within,
)
from isobole.models.dose_aware.extension import Extended, Extension
from isobole.models.dose_aware.linearisation import CurveLinearisation
from isobole.models.dose_aware.neighbours import local_detail
from isobole.models.dose_aware.noise import TAILS, bands_of, replicate_variances
from isobole.models.dose_aware.shapes import Shapes
from isobole.models.products import triple_products
from isobole.models.protocol import Draws, once_per_space
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.lookup import positions_in
from isobole.numerics.random import stream
from isobole.wells.space import Conditions, Space

_PRIOR_DRAWS = 509  # Unmeasured pairs and matrices share this many sets of draws.
_USUAL_SHARES = (0.01, 0.99)


class DoseAwarePosterior:
    def __init__(self, chains: list[DoseAwareChain], drawn: Parameters, seed: int) -> None:
        self.chains, self.drawn, self.seed = chains, drawn, seed
        self.screen, estimates = chains[0].screen, chains[0].estimates
        self.fitted = self.screen.conditions
        position = self.screen.axes.position
        self.extension = Extension(self.fitted.space, drawn, estimates.alone, position, seed)

    def draws(self, conditions: Conditions) -> Draws:
        extended = self.extended(conditions.space)
        draws = self._smooth_draws(conditions, extended)
        detail = local_detail(conditions, extended, self.screen.cells, self._fitted_means)
        return replace(draws, mean=draws.mean + detail[:, None]) if detail.any() else draws

    def _fitted_means(self, cells: Conditions) -> Floats:
        return self._smooth_draws(cells, self._unextended).mean.mean(axis=1)

    @cached_property
    def _unextended(self) -> Extended:
        return self.extension.to(self.fitted.space)

    def _smooth_draws(self, conditions: Conditions, extended: Extended) -> Draws:
        shapes = Shapes.of(conditions, extended.estimated_alone, extended.position)
        mean = self._shared_interaction(conditions, extended, shapes)
        k = conditions.sample
        singles = extended.alone, k, conditions.first, conditions.second
        shared = add_bliss(mean, *singles)
        bands = bands_of(shared, conditions.is_combination)
        noise = np.sqrt(self._squared_noise_table[extended.known_sample[k], bands])[:, None]
        self._add_effects("matrix", conditions, extended, shapes, mean)
        untried = np.flatnonzero(self._rows("pair", conditions, extended) < 0)
        keep_within(mean, untried, self._usual_range, *singles)
        return Draws(mean, noise, TAILS)

    @cached_property
    def _usual_range(self) -> Floats:
        """With no well of a pair to hold it, the low-rank term can reach impossible viabilities."""
        viability = np.append(self.screen.cells.viability, [0, 1])
        lowest, highest = np.quantile(viability, _USUAL_SHARES)
        return np.array([min(lowest, 0), max(highest, 1)], np.float32)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        fitted = spread_over(self.fitted)
        predictions = self.draws(fitted).mean if len(fitted) else self.drawn["trend"][:0]
        return Diagnostics.of(predictions, len(self.chains))

    def linearised(self, measured: Conditions, sample: int) -> CurveLinearisation:
        space, extended = measured.space, self.extended(measured.space)
        squared_noise = np.median(self._squared_noise_table[extended.known_sample[sample]])
        return CurveLinearisation(
            prior=self._curve_covariance(space),
            alone=extended.alone[sample],
            noise_variance=squared_noise / (1 - 2 / TAILS),
            interaction_variances=self.interaction_variances,
            measured=measured[measured.sample == sample],
            wells_a_treatment=2 * len(measured) / space.treatment_count,
        )

    @once_per_space
    def _curve_covariance(self, space: Space) -> Floats:
        return self.extension.curve_covariance(self.extended(space), space)

    @once_per_space
    def extended(self, space: Space) -> Extended:
        return self.extension.to(space)

    def interaction_variances(self, conditions: Conditions) -> tuple[Floats, Floats]:
        """Of the interaction that samples share, and of each matrix's own."""
        extended = self.extended(conditions.space)
        shapes = Shapes.of(conditions, extended.estimated_alone, extended.position)
        shared = self._shared_interaction(conditions, extended, shapes)
        own = np.zeros_like(shared)
        self._add_effects("matrix", conditions, extended, shapes, own)
        return shared.var(axis=1), own.var(axis=1)

    def _shared_interaction(
        self, conditions: Conditions, extended: Extended, shapes: Shapes
    ) -> Floats:
        k = conditions.sample
        total = triple_products(extended.u, extended.v, k, conditions.first, conditions.second)
        add_sample_effects(total, shapes.gain, shapes.values, extended.sample_effects, k)
        self._add_effects("pair", conditions, extended, shapes, total)
        return total

    def _add_effects(
        self, level: str, conditions: Conditions, extended: Extended, shapes: Shapes, to: Floats
    ) -> None:
        rows = self._rows(level, conditions, extended)
        keys = conditions.matrix_keys if level == "matrix" else conditions.pair_keys
        add_effects(
            to, shapes.values, self.drawn[level], EFFECT_STEP, rows, self._priors[level], keys
        )

    def _rows(self, level: str, conditions: Conditions, extended: Extended) -> Integers:
        """Each condition's place among the measured pairs, or matrices, or -1."""
        drug = np.append(extended.known_drug, -1)[conditions.space.drug] + 1
        first, second = drug[conditions.first], drug[conditions.second]
        base = len(self.fitted.space.drugs) + 1
        keys, measured = first * base + second, self.screen.by_pair.keys
        if level == "matrix":
            keys += extended.known_sample[conditions.sample] * base**2
            measured = self.screen.by_matrix.keys
        return np.where((first > 0) & (second > 0), positions_in(measured, keys), -1)

    @cached_property
    def _priors(self) -> dict[str, Floats]:
        """Each draw is mirrored in the next, so that an unmeasured effect averages to 0."""
        rng, priors = stream(self.seed, "unmeasured"), {}
        # With few matrices a drug, the shared terms fit them better than they will fit new ones.
        drugs_a_matrix = len(self.fitted.space.drugs) / max(len(self.screen.by_matrix.keys), 1)
        widening = np.sqrt(1 + 2 * min(drugs_a_matrix, 1))
        for level in ("pair", "matrix"):
            scale = widening * self.drawn[f"{level}_scale"]
            halves = scale[:, ::2] * rng.standard_normal((_PRIOR_DRAWS, *scale[:, ::2].shape))
            mixing = rng.chisquare(EFFECT_TAILS, (_PRIOR_DRAWS, 1, halves.shape[-1]))
            halves /= np.sqrt(mixing / EFFECT_TAILS)
            mirrored = np.stack([halves, -halves], axis=-1).reshape(_PRIOR_DRAWS, len(scale), -1)
            priors[level] = np.ascontiguousarray(mirrored[..., : scale.shape[-1]], np.float32)
        return priors

    @cached_property
    def _squared_noise_table(self) -> Floats:
        """For one new well: a row a sample, a last row for new ones, and a column a band."""
        cells = np.concatenate(
            [self.drawn["noise_variance"], self.drawn["usual_noise_variance"][None]]
        )
        wells = replicate_variances(self.screen.cells, self.chains[0].estimates.bands)
        return (np.median(cells, axis=-1) + wells).astype(np.float32)
