"""The baseline: a combination is the product of its single agents."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from isobole.errors import InputError, listed
from isobole.models.cells import Numbering, encoded
from isobole.models.products import mirror
from isobole.models.protocol import Draws, Posterior, once_per_space
from isobole.notices import warn
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.numerics.random import stream
from isobole.numerics.tasks import Jobs
from isobole.wells.space import NO_DRUG, Conditions, Space

_DRAWS = 100
_USUAL_NOISE = 0.1  # Stands in until combinations show how far they fall from Bliss.


@dataclass(frozen=True, eq=False)
class SingleAgents:
    """The mean viability of each treatment alone on each sample; NaN where not measured."""

    space: Space
    means: Floats
    counts: Integers

    @classmethod
    def of(cls, conditions: Conditions, viability: Floats, *, needed_by: str) -> Self:
        space = conditions.space
        alone = ~conditions.is_combination & (conditions.second != NO_DRUG)
        if not alone.any():
            raise InputError(
                f"The {needed_by} model needs single agents (drug2 empty, dose2 0), and there "
                "are none. Add them, or use the dose-aware model."
            )
        shape = len(space.samples), space.treatment_count
        sums, counts = np.zeros(shape), np.zeros(shape, np.int64)
        places = conditions.sample[alone], conditions.second[alone]
        np.add.at(sums, places, viability[alone])
        np.add.at(counts, places, 1)
        return cls(space, np.where(counts, sums, np.nan) / np.maximum(counts, 1), counts)

    def bliss(self, conditions: Conditions) -> Floats:
        return conditions.bliss(self.in_space(conditions.space))

    def covers(self, conditions: Conditions) -> Flags:
        """Whether both drugs of conditions in this space were tested alone on their sample."""
        tested = np.add.reduceat(self.counts, self.space.first_treatment[:-1], axis=1) > 0
        k, drug = conditions.sample, self.space.drug
        return tested[k, drug[conditions.first]] & tested[k, drug[conditions.second]]

    @once_per_space
    def in_space(self, space: Space) -> Floats:
        """Interpolated in log dose, and constant beyond the doses tested.

        A drug not tested on a sample takes its mean over the other samples, and one tested on
        none the mean of all drugs.
        """
        alone = np.full((len(space.samples), space.treatment_count), np.nanmean(self.means))
        alone[:, NO_DRUG] = 1
        samples, lacking = self.space.find_samples(space.samples), []
        for d, known in enumerate(self.space.find_drugs(space.drugs)):
            wanted = space.treatments_of(d)
            curves = self._curves(known, space.log_dose[wanted])
            if curves:
                usual = np.mean(list(curves.values()), axis=0)
                alone[:, wanted] = [curves.get(k, usual) for k in samples]
            if any(k not in curves for k in samples):
                lacking.append(space.drugs[d])
        if lacking:
            text = f"Some samples have no single agents of {listed(lacking)}; averages stand in."
            warn("missing-single-agents", text)
        return alone.astype(np.float32)

    def _curves(self, drug: int, log_doses: Floats) -> dict[int, Floats]:
        if drug < 0:
            return {}
        tested = self.space.treatments_of(drug)
        x, curves = self.space.log_dose[tested], {}
        for k, means in enumerate(self.means[:, tested]):
            if (measured := ~np.isnan(means)).any():
                curves[k] = np.interp(log_doses, x[measured], means[measured])
        return curves


@dataclass(frozen=True, eq=False)
class BlissPosterior:
    single_agents: SingleAgents
    noise: float
    seed: int

    def draws(self, conditions: Conditions) -> Draws:
        mean = conditions.bliss(self._alone(conditions.space))
        return Draws(mean, np.full((1, 1), self.noise, np.float32))

    @once_per_space
    def _alone(self, space: Space) -> Floats:
        """A single agent's error is half the combinations' scatter, less with replicates."""
        known = self.single_agents
        samples, treatments, _ = Numbering.of(space, known.space)
        measured = np.outer(samples >= 0, treatments >= 0)
        counts = known.counts[np.ix_(samples, treatments)] * measured
        error = self.noise / 2 / np.sqrt(np.maximum(counts, 0.25))
        error[:, NO_DRUG] = 0
        half = stream(self.seed, "bliss").standard_normal((*error.shape, _DRAWS // 2))
        return known.in_space(space)[..., None] + mirror(error[..., None] * half, _DRAWS)


@dataclass(frozen=True)
class Bliss:
    """No interaction. Intervals come from how far the measured combinations fall from it."""

    def fit(
        self, wells: pl.DataFrame, *, seed: int, jobs: Jobs, start: Posterior | None
    ) -> BlissPosterior:
        conditions, viability = encoded(wells)
        single_agents = SingleAgents.of(conditions, viability, needed_by="bliss")
        paired = conditions.is_combination
        misses = np.abs(viability[paired] - single_agents.bliss(conditions[paired]))
        noise = float(np.quantile(misses, 0.9)) / 1.645 if len(misses) >= 10 else _USUAL_NOISE
        return BlissPosterior(single_agents, max(noise, 1e-3), seed)
