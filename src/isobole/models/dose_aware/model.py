"""Fitting the dose-aware model: warm-up, then sampling until the chains agree."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from isobole.errors import require_at_least
from isobole.models.cells import Numbering
from isobole.models.chains import Parameters, run_chains
from isobole.models.dose_aware import tuning
from isobole.models.dose_aware.cells import Cells
from isobole.models.dose_aware.chain import DoseAwareChain, Estimates
from isobole.models.dose_aware.posterior import DoseAwarePosterior
from isobole.models.mechanisms import Mechanisms, numbered
from isobole.models.protocol import Posterior
from isobole.numerics.arrays import Floats
from isobole.numerics.jit import compile_ahead
from isobole.numerics.random import stream
from isobole.numerics.tasks import Jobs, run_tasks, tracked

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
    mechanisms: Mechanisms | None = None

    def fit(
        self, wells: pl.DataFrame, *, seed: int, jobs: Jobs, start: Posterior | None
    ) -> DoseAwarePosterior:
        compile_ahead("fit", jobs)
        require_at_least(1, chains=self.chains)
        require_at_least(4, draws=self.draws)
        cells = Cells.of(wells)
        chains = [DoseAwareChain(cells, stream(seed, "dose-aware", n)) for n in range(self.chains)]
        stages: tuple[int, ...] = tuning.COLD_STAGES
        at_start = size = len(cells.conditions)
        if (
            isinstance(start, DoseAwarePosterior)
            and size <= tuning.MOST_GROWTH * start.cells_at_start
        ):
            stages, at_start = tuning.WARM_STAGES, start.cells_at_start
            earlier = Numbering.of(cells.space, start.cells.space)
            each = len(start.drawn["overall"]) // start.chains
            for number, chain in enumerate(chains):
                last = (number % start.chains + 1) * each - 1
                chain.take({name: own[..., last] for name, own in start.drawn.items()}, earlier)
        chains = _warmed_up(chains, stages, jobs)

        groups = len(cells.by_matrix.keys) + len(cells.by_pair.keys) + 1
        draws = min(self.draws, max(8, _MOST_EFFECT_DRAWS // groups // self.chains))
        thin = _FIRST_THIN * self.draws // draws
        chains, drawn = run_chains(
            chains, warm_up=tuning.SETTLING, draws=draws, thin=thin, jobs=jobs
        )
        sweep = size + _SWEEP_OVERHEAD * chains[0].curves.alone.size + 5000
        alone, _, _, bands, interaction = chains[0].estimates
        while True:
            sweeps = chains[0].sweeps
            posterior = DoseAwarePosterior(
                cells,
                drawn,
                alone,
                bands,
                interaction,
                self.chains,
                sweeps,
                at_start,
                seed,
                numbered(self.mechanisms),
            )
            good = posterior.diagnostics.rhat <= self.rhat and posterior.diagnostics.ess >= self.ess
            if good or self.chains * (sweeps + draws * thin) * sweep > self.most_work:
                return posterior
            chains, more = run_chains(chains, warm_up=0, draws=draws, thin=thin, jobs=jobs)
            drawn, thin = _every_other(drawn, more, self.chains), 2 * thin


def _warmed_up(
    chains: list[DoseAwareChain], stages: tuple[int, ...], jobs: Jobs
) -> list[DoseAwareChain]:
    cells = chains[0].cells
    alone = np.mean([chain.curves.alone for chain in chains], axis=0)
    fitted = cells.conditions.bliss(alone)
    for sweeps in tracked(stages, "Warming up", len(stages)):
        stage = partial(_run_stage, Estimates.of(cells, alone, fitted), sweeps)
        results = list(run_tasks(stage, chains, jobs=jobs))
        chains = [chain for chain, _, _ in results]
        alone = np.mean([own for _, own, _ in results], axis=0)
        fitted = np.mean([own for _, _, own in results], axis=0)
    estimates = Estimates.of(cells, alone, fitted)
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
