"""Predictions from the dose-aware model's draws."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from isobole.models.chains import Diagnostics, Parameters, spread_over
from isobole.models.dose_aware import tuning
from isobole.models.dose_aware.cells import Cells
from isobole.models.dose_aware.effect_kernels import add_bliss, keep_within
from isobole.models.dose_aware.extension import Extended, Extension
from isobole.models.dose_aware.interactions import GroupEffects, Interactions
from isobole.models.dose_aware.linearisation import CurveLinearisation
from isobole.models.dose_aware.neighbours import local_detail
from isobole.models.dose_aware.noise import bands_of, replicate_variances
from isobole.models.dose_aware.synergy import SynergyStage
from isobole.models.protocol import Draws, once_per_space
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.tasks import Jobs
from isobole.wells.space import Conditions, Space


@dataclass(eq=False)
class DoseAwarePosterior:
    cells: Cells
    drawn: Parameters
    alone: Floats
    """This and the next two are the estimates that the chains held still."""
    bands: Integers
    interaction: Floats
    chains: int
    sweeps: int
    cells_at_start: int
    """When these chains, or those that they were started from, began."""
    seed: int
    mechanisms: dict[str, int] = field(default_factory=dict)
    synergy_stage: SynergyStage | None = None

    def __post_init__(self) -> None:
        self.fitted, position = self.cells.conditions, self.cells.axes.position
        is_combined = np.zeros(len(position), bool)
        is_combined[self.cells.first] = is_combined[self.cells.second] = True
        self.extension = Extension(
            self.fitted.space,
            self.drawn,
            self.alone,
            position,
            self.seed,
            self.mechanisms,
            is_combined,
        )

    def draws(self, conditions: Conditions) -> Draws:
        extended = self.extension.to(conditions.space)
        draws = self._smooth_draws(conditions, extended)
        detail = local_detail(conditions, extended, self.cells, self._fitted_means)
        return replace(draws, mean=draws.mean + detail[:, None]) if detail.any() else draws

    def fit_synergy(self, jobs: Jobs) -> SynergyStage:
        """On first use, since most rankings and rounds need only viability."""
        if self.synergy_stage is None:
            self.synergy_stage = SynergyStage(self.cells, self.extension, jobs)
        return self.synergy_stage

    def synergy(self, conditions: Conditions, *, learnable: bool) -> Draws:
        return self.fit_synergy(1).draws(conditions, learnable=learnable)

    def _fitted_means(self, cells: Conditions) -> Floats:
        return self._smooth_draws(cells, self._unextended).mean.mean(axis=1)

    @cached_property
    def _unextended(self) -> Extended:
        return self.extension.to(self.fitted.space)

    def _smooth_draws(self, conditions: Conditions, extended: Extended) -> Draws:
        terms, k = Interactions(self._effects, conditions, extended), conditions.sample
        mean, singles = terms.shared, (extended.alone, k, conditions.first, conditions.second)
        bands = bands_of(add_bliss(mean, *singles), conditions.is_combination)
        terms.add_own(mean)
        keep_within(mean, terms.untried, self._usual_range, *singles)
        sample = extended.known_sample[k]
        squared = self._squared_noise_table[self._noise_row[sample], bands]
        if (is_unchecked := (self._noise_row[sample] < 0) & (sample >= 0)).any():
            a, b = (extended.estimated_alone[k, i] for i in (conditions.first, conditions.second))
            error = tuning.UNCHECKED * self._squared_noise_table[-1, -1] * (a * a + b * b)
            squared = squared + is_unchecked * conditions.is_combination * error
        noise = np.sqrt(squared)[:, None]
        return Draws(mean, noise, tuning.TAILS)

    @cached_property
    def _noise_row(self) -> Integers:
        """Single agents do not show how noisy a sample's combinations are: it counts as new."""
        is_combined = np.diff(self.cells.by_sample.offsets) > 0
        return np.append(np.where(is_combined, np.arange(len(is_combined)), -1), -1)

    @cached_property
    def _usual_range(self) -> Floats:
        """With no well of a pair to hold it, the low-rank term can reach impossible viabilities."""
        viability = np.append(self.cells.viability, [0, 1])
        lowest, highest = np.quantile(viability, tuning.USUAL_SHARES)
        return np.array([min(lowest, 0), max(highest, 1)], np.float32)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        fitted = spread_over(self.fitted)
        predictions = self.draws(fitted).mean if len(fitted) else self.drawn["trend"][:0]
        return Diagnostics.of(predictions, self.chains)

    def linearised(self, measured: Conditions, sample: int) -> CurveLinearisation:
        space, extended = measured.space, self.extension.to(measured.space)
        squared_noise = np.median(self._squared_noise_table[extended.known_sample[sample]])
        return CurveLinearisation(
            prior=self._curve_covariance(space),
            alone=extended.alone[sample],
            noise_variance=squared_noise / (1 - 2 / tuning.TAILS),
            interaction_variances=self.interaction_variances,
            measured=measured[measured.sample == sample],
            wells_a_treatment=2 * len(measured) / space.treatment_count,
        )

    @once_per_space
    def _curve_covariance(self, space: Space) -> Floats:
        return self.extension.curve_covariance(self.extension.to(space), space)

    def interaction_variances(self, conditions: Conditions) -> tuple[Floats, Floats]:
        """Of the interaction that samples share, and of each matrix's own."""
        terms = Interactions(self._effects, conditions, self.extension.to(conditions.space))
        own = np.zeros_like(terms.shared)
        terms.add_own(own)
        return terms.shared.var(axis=1), own.var(axis=1)

    @cached_property
    def _effects(self) -> GroupEffects:
        matrices = self.cells.by_matrix
        squared_noise = self._squared_noise_table[self.fitted.sample, self.bands]
        ratios = (self.interaction**2 / squared_noise)[matrices.cell]
        signal_to_noise = np.add.reduceat(ratios, matrices.offsets[:-1])
        return GroupEffects(self.cells, self.drawn, signal_to_noise, self.seed)

    @cached_property
    def _squared_noise_table(self) -> Floats:
        """For one new well: a row a sample, a last row for new ones, and a column a band."""
        usual = 1 / (self.drawn["overall"] * self.drawn["by_band"])
        cells = np.concatenate([self.drawn["noise_variance"], usual[None]])
        wells = replicate_variances(self.cells, self.bands)
        return (np.median(cells, axis=-1) + wells).astype(np.float32)
