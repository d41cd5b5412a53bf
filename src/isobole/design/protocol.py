"""What a strategy is: it scores options, plates or single wells, given what it has taken so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.random import Generator

from isobole.design.candidates import Candidates, ListedCandidates
from isobole.models.protocol import Posterior
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.random import stream
from isobole.ranking.objective import Objective
from isobole.wells.space import Conditions, Space

STRATEGIES_HELP = (
    "uncertainty, hits, pdbal, pdbal-ti, eig, variance, balanced, random or, for pairs, greedy."
)
WELLS_HELP = "The most treated wells in the round."
PER_SAMPLE_HELP = "Choose each sample's wells for its own best pairs, as for a new patient."


@dataclass(frozen=True, eq=False)
class Options:
    """Groups of conditions, each on one sample. Option n is rows `offsets[n]:offsets[n + 1]`."""

    conditions: Conditions
    offsets: Integers

    @classmethod
    def wells(cls, conditions: Conditions) -> Self:
        return cls(conditions, np.arange(len(conditions) + 1))

    @classmethod
    def plates(cls, space: Space, plates: Sequence[Conditions]) -> Self:
        return cls(Conditions.joined(space, plates), np.cumsum([0, *map(len, plates)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def rows(self, option: int) -> slice:
        return slice(self.offsets[option], self.offsets[option + 1])

    def __getitem__(self, option: int) -> Conditions:
        return self.conditions[self.rows(option)]

    @cached_property
    def sample(self) -> Integers:
        return self.conditions.sample[self.offsets[:-1]]

    @cached_property
    def option_of_row(self) -> Integers:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def means(self, values: Floats) -> Floats:
        """Each option's mean of a value for each row."""
        return np.add.reduceat(values, self.offsets[:-1]) / np.diff(self.offsets)


@dataclass(frozen=True, eq=False)
class Situation:
    """All that a strategy may know. Conditions hold no readings, so none can leak."""

    fit: Callable[[], Posterior]
    measured: Conditions
    candidates: Candidates
    seed: int = 0
    objective: Objective = field(default_factory=Objective)

    @property
    def space(self) -> Space:
        return self.measured.space

    @cached_property
    def posterior(self) -> Posterior:
        """Fitted on first use: some strategies need no model."""
        return self.fit()

    @cached_property
    def _measured(self) -> ListedCandidates:
        return ListedCandidates(self.measured, without=self.measured[:0])

    @property
    def scope_counts(self) -> Integers:
        """The number of each sample's conditions that matter: those measured or on offer."""
        return self._measured.counts + self.candidates.counts

    def scope(self, sample: int, count: int) -> Conditions:
        """About `count` of those conditions at random, or all if there are no more."""
        share, rng = count / max(self.scope_counts[sample], 1), self.stream("scope", sample)
        sources = self._measured, self.candidates
        parts = [s.draw(sample, int(np.ceil(share * s.counts[sample])), rng) for s in sources]
        return Conditions.joined(self.space, parts)

    def stream(self, *labels: object) -> Generator:
        return stream(self.seed, "design", *labels)


class Planner(Protocol):
    """One round's choices. What is taken stays taken when other options are offered."""

    def offer(self, options: Options) -> None: ...

    def scores(self, options: Integers) -> Floats:
        """Of these offered options; the highest is taken."""
        ...

    def take(self, option: int) -> None: ...


class Strategy(Protocol):
    """What a strategy of your own must have.

    It may also have `wells_compared`, a limit on the single wells scored for each pick, and its
    planner `favourites(sample)`, conditions to offer beside a random draw of the candidates.
    """

    def planner(self, situation: Situation) -> Planner: ...
