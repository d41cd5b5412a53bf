"""The conditions that may be chosen: a list, or everything unmeasured without listing it."""

from typing import Protocol

import numpy as np
from numpy.random import Generator

from isobole.numerics.arrays import Flags, Integers
from isobole.numerics.lookup import positions_in
from isobole.wells.space import NO_DRUG, Conditions, Space

_LISTABLE = 4  # With under this many conditions for each one wanted, list them all.


class Candidates(Protocol):
    @property
    def counts(self) -> Integers:
        """How many each sample has."""
        ...

    def contains(self, conditions: Conditions) -> Flags: ...

    def draw(self, sample: int, count: int, rng: Generator) -> Conditions:
        """`count` distinct ones at random, or all if there are no more."""
        ...


def is_among(keys: Integers, sorted_keys: Integers) -> Flags:
    return positions_in(sorted_keys, keys) >= 0


def is_anchored(conditions: Conditions, anchors: Flags | None) -> Flags:
    """Whether each is a single agent or has exactly one anchor. With no anchors, all are."""
    if anchors is None:
        return np.ones(len(conditions), bool)
    return ~conditions.is_combination | (anchors[conditions.first] != anchors[conditions.second])


class ListedCandidates:
    def __init__(self, conditions: Conditions, *, without: Conditions) -> None:
        self.space, self._keys = conditions.space, np.setdiff1d(conditions.keys, without.keys)
        starts = np.arange(len(self.space.samples) + 1) * self.space.treatment_count**2
        self._offsets = np.searchsorted(self._keys, starts)
        self.counts = np.diff(self._offsets)

    def contains(self, conditions: Conditions) -> Flags:
        return is_among(conditions.keys, self._keys)

    def draw(self, sample: int, count: int, rng: Generator) -> Conditions:
        own = self._keys[self._offsets[sample] : self._offsets[sample + 1]]
        return Conditions.from_keys(
            self.space, rng.choice(own, min(count, len(own)), replace=False)
        )


class UnmeasuredCandidates:
    """Every pair of different drugs at every dose, and single agents if wanted, less `without`."""

    def __init__(
        self,
        space: Space,
        *,
        without: Conditions,
        single_agents: bool,
        samples: Flags | None = None,
        treatments: Flags | None = None,
        banned_pairs: Integers | None = None,
        anchors: Flags | None = None,
    ) -> None:
        """The flags say which samples and treatments may be used. Pairs are `pair_keys`.

        Where some treatments are `anchors`, a combination has exactly one of them.
        """
        self._anchors = anchors
        self.space, self._without = space, np.unique(without.keys)
        self._samples = np.ones(len(space.samples), bool) if samples is None else samples
        self._usable = (
            np.ones(space.treatment_count, bool) if treatments is None else treatments.copy()
        )
        self._usable[NO_DRUG] = single_agents
        self._treatments = np.flatnonzero(self._usable)
        self._banned = np.unique(np.empty(0, np.int64) if banned_pairs is None else banned_pairs)

        levels = np.bincount(space.drug[self._treatments] + 1, minlength=len(space.drugs) + 1)
        one, other = np.divmod(self._banned, len(levels))
        counted, combinations = one < other, (levels.sum() ** 2 - levels @ levels) // 2
        if anchors is not None:
            is_anchor = np.append(False, anchors[space.first_treatment[: len(space.drugs)]])
            counted &= is_anchor[one] != is_anchor[other]
            combinations = (levels @ is_anchor) * (levels[1:] @ ~is_anchor[1:])
            combinations += levels[0] * levels[1:].sum()
        per_sample = int(combinations - (levels[one] * levels[other])[counted].sum())
        done = Conditions.from_keys(space, self._without)
        used = np.bincount(done.sample[self._allowed(done)], minlength=len(space.samples))
        self.counts = (per_sample - used) * self._samples

    def permits(self, conditions: Conditions) -> Flags:
        """Whether their samples, treatments and pairs may be used."""
        usable = self._usable[conditions.first] & self._usable[conditions.second]
        usable &= self._samples[conditions.sample]
        usable &= is_anchored(conditions, self._anchors)
        return usable & ~is_among(conditions.pair_keys, self._banned)

    def _allowed(self, conditions: Conditions) -> Flags:
        drug = self.space.drug
        return self.permits(conditions) & (drug[conditions.first] != drug[conditions.second])

    def contains(self, conditions: Conditions) -> Flags:
        return self._allowed(conditions) & ~is_among(conditions.keys, self._without)

    def draw(self, sample: int, count: int, rng: Generator) -> Conditions:
        treatments, available = self._treatments, self.counts[sample]
        if not available:
            return Conditions.of(self.space, sample, treatments[:0], treatments[:0])
        if self._anchors is not None:
            drawn = self._anchored(sample, self._anchors[treatments])
            return ListedCandidates(drawn[self.contains(drawn)], without=drawn[:0]).draw(
                sample, count, rng
            )
        if available < _LISTABLE * count:
            one, other = np.triu_indices(len(treatments), 1)
        else:
            tries = int(0.7 * count * len(treatments) ** 2 / available) + 100
            one, other = rng.integers(len(treatments), size=(2, tries))
        drawn = Conditions.of(self.space, sample, treatments[one], treatments[other])
        return ListedCandidates(drawn[self.contains(drawn)], without=drawn[:0]).draw(
            sample, count, rng
        )

    def _anchored(self, sample: int, is_anchor: Flags) -> Conditions:
        """Anchors are few, so all of their combinations can be listed."""
        space, treatments = self.space, self._treatments
        paired = Conditions.of(space, sample, treatments[is_anchor, None], treatments[~is_anchor])
        return Conditions.joined(space, [paired, Conditions.of(space, sample, NO_DRUG, treatments)])
