"""BATCHIE's two models (Tosh et al. 2025): `tensor` for viability, `interaction` for synergy."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.random import Generator

from isobole.errors import require_at_least
from isobole.models import tensor_kernels
from isobole.models.bliss import SingleAgents
from isobole.models.cells import Visits, encoded, offsets_of, unsigned
from isobole.models.chains import Diagnostics, Parameters, run_chains, spread_over
from isobole.models.products import triple_products
from isobole.models.protocol import Draws, Posterior, once_per_space
from isobole.models.tensor_kernels import OFFSET, RANK, Data, Horseshoe, State
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.lanes import WIDTH, table_of_rows
from isobole.numerics.random import stream
from isobole.numerics.tasks import Jobs
from isobole.wells.space import NO_DRUG, Conditions, Space

_CLIP = 0.01
_FIRST_PRECISION = 100.0


def _logit(viability: Floats) -> Floats:
    clipped = viability.clip(_CLIP, 1 - _CLIP)
    return np.log(clipped / (1 - clipped))


def _viability(logit: Floats) -> Floats:
    return (0.5 + 0.5 * np.tanh(logit / 2)).clip(_CLIP, 1 - _CLIP)


class TensorChain:
    """One chain on rows sorted by sample."""

    def __init__(self, data: Data, space: Space, rng: Generator) -> None:
        def horseshoe() -> Horseshoe:
            local = np.full((space.treatment_count, WIDTH), _FIRST_PRECISION)
            return Horseshoe(table_of_rows(space.treatment_count), local, np.ones(WIDTH))

        self.data, self.rng = data, rng
        self.state = State(
            samples=table_of_rows(len(space.samples)),
            sample_precision=np.full(WIDTH, _FIRST_PRECISION),
            increments=np.ones(RANK),
            single=horseshoe(),
            pair=horseshoe(),
            noise_precision=np.full(1, _FIRST_PRECISION),
        )

    def advance(self, sweeps: int) -> None:
        tensor_kernels.sweep(self.data, self.state, sweeps, self.rng)

    def parameters(self) -> Parameters:
        state = self.state
        drawn = {
            "samples": state.samples[:, : OFFSET + 1],
            "single": state.single.values[:, : OFFSET + 1],
            "pair": state.pair.values[:, : OFFSET + 1],
            "samples_scale": state.sample_precision[: OFFSET + 1] ** -0.5,
            "noise": state.noise_precision**-0.5,
        }
        return {name: values.astype(np.float32) for name, values in drawn.items()}


def arrange(conditions: Conditions, y: Floats, *, has_single_effects: bool) -> Data:
    """Rows that are sorted by sample, as the sweep takes them."""
    visits, y = Visits.of(conditions), y.astype(np.float32)
    offsets = offsets_of(conditions.sample, len(conditions.space.samples))
    treatments = unsigned(conditions.first), unsigned(conditions.second)
    return Data(offsets, *treatments, y, visits, y[visits.row], has_single_effects, clamped=True)


@dataclass(frozen=True, eq=False)
class TensorPosterior:
    """Draws of the embeddings, and the predictions that follow from them."""

    fitted: Conditions
    parameters: Parameters
    chains: int
    seed: int
    offset: float = 0.0
    single_agents: SingleAgents | None = None
    """With these, the embeddings give the excess over Bliss, not the logit of viability."""

    def draws(self, conditions: Conditions) -> Draws:
        mean, noise = self.mean(conditions), self.parameters["noise"]
        if self.single_agents:
            return Draws(self.single_agents.bliss(conditions)[:, None] - mean, noise)
        return Draws(mean + self.offset, noise, to_readout=_viability)

    def mean(self, conditions: Conditions) -> Floats:
        samples, pair, effects = self._in_space(conditions.space)
        k, i, j = conditions.sample, conditions.first, conditions.second
        return triple_products(samples, pair, k, i, j) + effects[k, i] + effects[k, j]

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics.of(self.mean(spread_over(self.fitted)), self.chains)

    @once_per_space
    def _in_space(self, space: Space) -> tuple[Floats, Floats, Floats]:
        known, drawn = self.fitted.space, self.parameters
        found = known.find_samples(space.samples)
        samples = np.empty((len(found), *drawn["samples_scale"].shape), np.float32)
        samples[found >= 0] = drawn["samples"][found[found >= 0]]
        for k in np.flatnonzero(found < 0):
            normal = stream(self.seed, space.samples[k]).standard_normal(samples.shape[1:])
            samples[k] = normal * drawn["samples_scale"]
        single, pair = (self._treatments(drawn[name], space) for name in ("single", "pair"))
        offsets, samples[:, OFFSET] = samples[:, OFFSET].copy(), 1
        effects = np.einsum("kts,its->kis", samples, single) + offsets[:, None] / 2
        return samples, pair, effects

    def _treatments(self, embeddings: Floats, space: Space) -> Floats:
        """The model knows no dose order, so in each draw a new treatment is like a random one."""
        found: Integers = self.fitted.space.find_treatments(space)
        extended, draws = embeddings[found], np.arange(embeddings.shape[-1])
        for i in np.flatnonzero((found < 0) & (len(embeddings) > 1)):
            rng = stream(
                self.seed, space.drugs[space.drug[i]], i - space.first_treatment[space.drug[i]]
            )
            extended[i] = embeddings[rng.integers(1, len(embeddings), len(draws)), :, draws].T
        return extended


@dataclass(frozen=True)
class _Settings:
    chains: int = 4
    warm_up: int = 600
    draws: int = 50
    """Kept from each chain."""
    thin: int = 10

    @classmethod
    def published(cls) -> Self:
        return cls(chains=5, warm_up=2000, draws=40, thin=40)

    def _sample(
        self, conditions: Conditions, y: Floats, has_single_effects: bool, seed: int, jobs: Jobs
    ) -> TensorPosterior:
        require_at_least(1, chains=self.chains, thin=self.thin)
        require_at_least(4, draws=self.draws)
        # A treatment paired with itself enters squared, which has no Gaussian update.
        usable = (conditions.first != conditions.second) | (conditions.second == NO_DRUG)
        data = arrange(conditions[usable], y[usable], has_single_effects=has_single_effects)
        streams = (stream(seed, "tensor", chain) for chain in range(self.chains))
        chains = [TensorChain(data, conditions.space, rng) for rng in streams]
        _, drawn = run_chains(
            chains, warm_up=self.warm_up, draws=self.draws, thin=self.thin, jobs=jobs
        )
        if not has_single_effects:
            drawn["samples_scale"][OFFSET] = 0
        return TensorPosterior(conditions, drawn, self.chains, seed)


class Tensor(_Settings):
    """Logit viability as offsets plus embeddings of samples and treatments."""

    def fit(
        self, wells: pl.DataFrame, *, seed: int, jobs: Jobs, start: Posterior | None
    ) -> TensorPosterior:
        conditions, viability = encoded(wells)
        y = _logit(viability)
        offset = float(y.mean()) if len(y) else 0.0
        return replace(self._sample(conditions, y - offset, True, seed, jobs), offset=offset)


class Interaction(_Settings):
    """The excess over Bliss alone, with the measured single agents taken as exact."""

    def fit(
        self, wells: pl.DataFrame, *, seed: int, jobs: Jobs, start: Posterior | None
    ) -> TensorPosterior:
        conditions, viability = encoded(wells)
        single_agents = SingleAgents.of(conditions, viability, needed_by="interaction")
        paired = conditions.is_combination
        excess = single_agents.bliss(conditions[paired]) - viability[paired]
        factors = self._sample(conditions[paired], excess, False, seed, jobs)
        return replace(factors, single_agents=single_agents)
