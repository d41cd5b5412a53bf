"""Running Gibbs chains side by side, and judging them by their predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self, TypeVar

import numpy as np

from isobole.numerics.arrays import Floats
from isobole.numerics.diagnostics import convergence
from isobole.numerics.tasks import Jobs, run_tasks, tracked
from isobole.wells.space import Conditions

Parameters = dict[str, Floats]

_STAGES = 5  # Chains meet this often, which moves the progress bar.
_BYTES_A_STAGE = 50_000_000  # They meet more often if more than this would wait to be put away.


class Chain(Protocol):
    def advance(self, sweeps: int) -> None: ...

    def parameters(self) -> Parameters:
        """A copy of what predictions need."""
        ...


C = TypeVar("C", bound=Chain)


@dataclass(frozen=True)
class Diagnostics:
    """R-hat and effective sample size of a few hundred predictions."""

    rhat: float
    worst_rhat: float
    ess: float
    lowest_ess: float

    @classmethod
    def of(cls, predictions: Floats, chains: int) -> Self:
        """From one row a prediction, with the chains' draws one after another along it."""
        if not len(predictions):
            return cls(1.0, 1.0, predictions.shape[1], predictions.shape[1])
        rhat, ess = convergence(predictions.T.reshape(chains, -1, len(predictions)))
        return cls(*map(float, (np.median(rhat), rhat.max(), np.median(ess), ess.min())))

    def __str__(self) -> str:
        return (
            f"R-hat {self.rhat:.2f} (worst {self.worst_rhat:.2f}), "
            f"effective sample size {self.ess:.0f} (lowest {self.lowest_ess:.0f})"
        )


def spread_over(conditions: Conditions, count: int = 256) -> Conditions:
    """Evenly spaced conditions, whose predictions stand for all in the diagnostics."""
    return conditions[np.linspace(0, len(conditions) - 1, min(count, len(conditions))).astype(int)]


def run_chains(
    chains: Sequence[C], *, warm_up: int, draws: int, thin: int, jobs: Jobs
) -> tuple[list[C], Parameters]:
    """Return the advanced chains and their draws, chain after chain along the last axis."""
    steps = [(len(part), False) for part in np.array_split(np.arange(warm_up), 1 + warm_up // thin)]
    steps += [(thin, True)] * draws
    each = len(chains) * sum(values.nbytes for values in chains[0].parameters().values())
    length = min(-(-len(steps) // _STAGES), max(_BYTES_A_STAGE // max(each, 1), 1))
    stages = [steps[start : start + length] for start in range(0, len(steps), length)]
    drawn: Parameters = {}
    done = 0
    for stage in tracked(stages, "Fitting", len(stages)):
        results = run_tasks(partial(_run_steps, stage), chains, jobs=jobs)
        advanced: list[C] = []
        # The draws of a large screen are most of its memory, so they go straight into place.
        for chain, kept in results:
            start = len(advanced) * draws + done
            for name, first in kept[0].items() if kept else ():
                if name not in drawn:
                    drawn[name] = np.empty((*first.shape, len(chains) * draws), first.dtype)
                together = np.array([own[name] for own in kept])
                drawn[name][..., start : start + len(kept)] = np.moveaxis(together, 0, -1)
            advanced.append(chain)
        chains = advanced
        done += sum(keep for _, keep in stage)
    return list(chains), drawn


def _run_steps(steps: Sequence[tuple[int, bool]], chain: C) -> tuple[C, list[Parameters]]:
    kept = []
    for sweeps, keep in steps:
        chain.advance(sweeps)
        if keep:
            kept.append(chain.parameters())
    return chain, kept
