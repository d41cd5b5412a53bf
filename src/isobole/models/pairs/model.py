"""Fitting the pairs model."""

from dataclasses import dataclass

import polars as pl

from isobole.errors import InputError, require_at_least
from isobole.models.chains import run_chains
from isobole.models.mechanisms import Mechanisms, numbered
from isobole.models.pairs.chain import Layout, PairChain
from isobole.models.pairs.entries import Entries
from isobole.models.pairs.posterior import PairPosterior
from isobole.models.protocol import Posterior
from isobole.numerics.random import stream
from isobole.numerics.tasks import Jobs

_MOST_SAMPLE_DRUGS = 1_000_000
_MOST_STORED = 80_000_000  # Parameters times draws: 320 MB.
_FEWEST_DRAWS = 6


@dataclass(frozen=True)
class Pairs:
    """Bayesian and symmetric, with every scale learned from the data."""

    chains: int = 4
    warm_up: int = 50
    draws: int = 40
    """Kept from each chain; fewer where samples times drugs pass 70,000."""
    thin: int = 3
    mechanisms: Mechanisms | None = None

    def fit(
        self, wells: pl.DataFrame, *, seed: int, jobs: Jobs, start: Posterior | None
    ) -> PairPosterior:
        require_at_least(1, chains=self.chains, thin=self.thin)
        require_at_least(4, draws=self.draws)
        require_at_least(40, warm_up=self.warm_up)
        return self.fit_entries(Entries.of(wells), numbered(self.mechanisms), seed, jobs)

    def fit_entries(
        self, entries: Entries, mechanisms: dict[str, int], seed: int, jobs: Jobs
    ) -> PairPosterior:
        space = entries.conditions.space
        if len(space.samples) * len(space.drugs) > _MOST_SAMPLE_DRUGS:
            raise InputError(
                f"{len(space.samples):,} samples times {len(space.drugs):,} drugs is past the "
                f"limit of {_MOST_SAMPLE_DRUGS:,}. Check the sample column, or split the screen."
            )
        layout = Layout(entries, mechanisms)
        affordable = _MOST_STORED // max(layout.parameter_count, 1) // self.chains // 2 * 2
        draws = min(self.draws, max(affordable, _FEWEST_DRAWS))
        chains, drawn = run_chains(
            [PairChain(layout, stream(seed, "pairs", n)) for n in range(self.chains)],
            warm_up=self.warm_up,
            draws=draws,
            thin=self.thin * self.draws // draws,
            jobs=jobs,
        )
        tails = {name: effects.tails for name, effects in chains[0].effects.items()}
        return PairPosterior(
            entries,
            drawn,
            layout.by_pair.keys,
            tails,
            self.chains,
            seed,
            mechanisms,
            {level: own.keys for level, own in layout.by_mechanism.items()},
        )
