"""Fitting the dose-aware model: warm-up, then sampling until the chains agree."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from isobole.errors import require_at_least
from isobole.models.chains import Parameters, run_chains
from isobole.models.dose_aware.chain import DoseAwareChain, Estimates
from isobole.models.dose_aware.posterior import DoseAwarePosterior
from isobole.models.dose_aware.screen import Cells, Screen
from isobole.models.protocol import Posterior
from isobole.numerics.arrays import Floats
from isobole.numerics.random import stream
from isobole.numerics.tasks import Jobs, run_tasks, tracked

_COLD_STAGES = (10, 15, 15, 20, 20, 25, 25)
_WARM_STAGES = (10, 20)
_MOST_GROWTH = 1.4
_SETTLING = 10  # Sweeps after the last tuning.
_FIRST_THIN = 3
_MOST_EFFECT_DRAWS = 24_000_000  # Matrices and pairs, times draws: about 600 MB.
_SWEEP_OVERHEAD = 3  # A sweep spends on a sample's treatment what it does on this many cells.


@dataclass(frozen=True)
class DoseAware:
    """The default model. Sampling doubles until its diagnostics or its work limit are met."""

    chains: int = 4
    draws: int = 40
    """Kept from each chain; fewer on screens with more than 150,000 measured matrices."""
    rhat: float = 1.05
    ess: float = 100
    most_work: float = 1e8
    """Cells times sweeps, past which sampling is not extended."""

    def fit(
        self, wells: pl.DataFrame, *, seed: int, jobs: Jobs, start: Posterior | None
    ) -> DoseAwarePosterior:
        require_at_least(1, chains=self.chains)
        require_at_least(4, draws=self.draws)
        screen = Screen(Cells.of(wells))
        chains = [DoseAwareChain(screen, stream(seed, "dose-aware", n)) for n in range(self.chains)]
        stages: tuple[int, ...] = _COLD_STAGES
        if isinstance(start, DoseAwarePosterior) and _is_close(start, screen):
            stages = _WARM_STAGES
            for number, chain in enumerate(chains):
                chain.take(start.chains[number % len(start.chains)])
        chains = _warmed_up(chains, stages, jobs)

        groups = len(screen.by_matrix.keys) + len(screen.by_pair.keys) + 1
        draws = min(self.draws, max(8, _MOST_EFFECT_DRAWS // groups // self.chains))
        thin = _FIRST_THIN * self.draws // draws
        chains, drawn = run_chains(chains, warm_up=_SETTLING, draws=draws, thin=thin, jobs=jobs)
        sweep = len(screen.conditions) + _SWEEP_OVERHEAD * chains[0].curves.alone.size + 5000
        while True:
            posterior = DoseAwarePosterior(chains, drawn, seed)
            good = posterior.diagnostics.rhat <= self.rhat and posterior.diagnostics.ess >= self.ess
            if good or self.chains * (chains[0].sweeps + draws * thin) * sweep > self.most_work:
                return posterior
            chains, more = run_chains(chains, warm_up=0, draws=draws, thin=thin, jobs=jobs)
            drawn, thin = _every_other(drawn, more, self.chains), 2 * thin


def _is_close(start: DoseAwarePosterior, screen: Screen) -> bool:
    """Chains that began on much less data stay in poorer modes, so they are started afresh."""
    return len(screen.conditions) <= _MOST_GROWTH * start.chains[0].cells_at_start


def _warmed_up(
    chains: list[DoseAwareChain], stages: tuple[int, ...], jobs: Jobs
) -> list[DoseAwareChain]:
    screen = chains[0].screen
    alone = np.mean([chain.curves.alone for chain in chains], axis=0)
    fitted = screen.conditions.bliss(alone)
    for sweeps in tracked(stages, "Warming up", len(stages)):
        stage = partial(_run_stage, Estimates.of(screen, alone, fitted), sweeps)
        results = list(run_tasks(stage, chains, jobs=jobs))
        chains = [chain for chain, _, _ in results]
        alone = np.mean([own for _, own, _ in results], axis=0)
        fitted = np.mean([own for _, _, own in results], axis=0)
    estimates = Estimates.of(screen, alone, fitted)
    for chain in chains:
        chain.use(estimates)
    return chains


def _run_stage(
    estimates: Estimates, sweeps: int, chain: DoseAwareChain
) -> tuple[DoseAwareChain, Floats, Floats]:
    """Also return the means of the curves and of the fit over the stage."""
    chain.use(estimates)
    alone, fitted = np.zeros_like(chain.curves.alone), np.zeros_like(chain.residual)
    for _ in range(sweeps // 5):
        chain.advance(5)
        alone += chain.curves.alone
        fitted += chain.shared_fit()
    return chain, alone / (sweeps // 5), fitted / (sweeps // 5)


def _every_other(earlier: Parameters, later: Parameters, chains: int) -> Parameters:
    """Append each chain's later draws to its earlier ones, and keep half."""
    thinned = {}
    for name, values in earlier.items():
        by_chain = (*values.shape[:-1], chains, values.shape[-1] // chains)
        both = np.concatenate(
            [values.reshape(by_chain), later.pop(name).reshape(by_chain)], axis=-1
        )
        thinned[name] = np.ascontiguousarray(both[..., 1::2]).reshape(values.shape)
    return thinned
