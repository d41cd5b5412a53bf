"""The search for synergy: measure the wells that may move a matrix into the top list, or out."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from isobole.design.candidates import is_among
from isobole.design.protocol import Options, Situation
from isobole.io.options import several
from isobole.models.summaries import Synergy
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.ranking.matrix_means import WholeMatrices
from isobole.wells.space import Conditions

_LISTS = (0.03, 0.01)  # Shares of the matrices: a long list to get into, and a short one.
_MOST_OF_PROBED = 0.25  # In a vast library, the long list is at most this share of those probed.
_BOLDNESS = 2.0  # Surprises have heavier tails than a normal with their variance.
_REPEAT, _SAME_PAIR = 1.1, 0.1  # How fast wells of one round tell less about a matrix, or a pair.
_OFF_TARGET = 0.01  # Other samples come last, but get telling wells if they get any.
_SURVEYED, _ALL_SCORED, _FAVOURITES, _BEST_DRUGS = 4000, 200_000, 20_000, 80


class _Outlook(NamedTuple):
    """For each well, in points."""

    mean: Floats
    """Its matrix's expected synergy."""
    news: Floats
    """The standard deviation of the change in that, once the well is read."""


class SynergySearch:
    """A well scores its knowledge gradient: the expected gain of the top lists from reading it.

    So a matrix is first probed at its most telling doses, and gets more wells only while it may
    cross a list's bar. Drugs, pairs and samples with few wells are uncertain, which draws probes.
    """

    compares_samples = True

    def __init__(self, situation: Situation) -> None:
        self._situation, space, measured = situation, situation.space, situation.measured
        self._targets, _ = situation.objective.check(space)
        is_new = np.bincount(measured.sample, minlength=len(space.samples)) == 0
        is_new[space.find_samples(several(situation.objective.controls))] = False
        self._weights = np.where(is_new, 1, _OFF_TARGET)
        self._weights[self._targets] = 1
        self._synergy = partial(Synergy(situation.posterior, space), learnable=True)
        self._measured = np.unique(measured.keys)
        self._probed = measured[_is_sought(measured)]
        self._taken: tuple[dict[int, int], dict[int, int]] = {}, {}
        self._bars = self._list_bars()

    def _list_bars(self) -> Floats:
        situation = self._situation
        if situation.objective.threshold is not None:
            return np.array([situation.objective.threshold])
        counts = situation.scope_counts[self._targets]
        shares = np.ceil(_SURVEYED * counts / max(counts.sum(), 1)).astype(int)
        parts = map(situation.scope, self._targets.tolist(), shares.tolist())
        scope = Conditions.joined(situation.space, list(parts))
        scope = scope[_is_sought(scope)]
        if not len(scope):
            return np.zeros(1)
        probed = is_among(scope.matrix_keys, np.unique(self._probed.matrix_keys)).mean()
        shorter = np.clip(_MOST_OF_PROBED * probed / _LISTS[0], 0.05, 1)
        return np.quantile(self._outlook(scope).mean, 1 - shorter * np.array(_LISTS))

    def _outlook(self, wells: Conditions) -> _Outlook:
        """Of combinations of different drugs."""
        known, candidates = np.union1d(self._measured, wells.keys), self._situation.candidates
        grid = WholeMatrices.around(
            wells, lambda own: candidates.contains(own) | is_among(own.keys, known)
        )
        parts = [np.empty((2, 0))]
        for draws, means, matrix in grid.drawn(self._synergy):
            apart, mean = draws.mean, means.mean(axis=1)
            apart -= apart.mean(axis=1, keepdims=True)
            shared = np.vecdot(apart, means[matrix]).clip(min=1e-6) / apart.shape[1]
            variance = np.vecdot(apart, apart) / apart.shape[1] + np.mean(draws.noise**2, axis=-1)
            parts.append(np.array([mean[matrix], _BOLDNESS * shared / np.sqrt(variance)]))
        keys = grid.conditions.keys
        order = np.argsort(keys)
        return _Outlook(*np.hstack(parts)[:, order[np.searchsorted(keys[order], wells.keys)]])

    def _worth(self, mean: Floats, news: Floats) -> Floats:
        z = -np.abs(mean - self._bars[:, None]) / news
        return news * (1e-9 + np.sum(z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi), axis=0))

    def favourites(self, sample: int) -> Conditions:
        """In a vast library: the pairs probed on any sample, and those of promising drugs."""
        situation, space = self._situation, self._situation.space
        candidates, rng = situation.candidates, situation.stream("survey", sample)
        is_vast = candidates.counts[sample] > _ALL_SCORED
        wells = candidates.draw(sample, _FAVOURITES if is_vast else _ALL_SCORED, rng)
        singles = Conditions.of(space, sample, 0, np.arange(1, space.treatment_count))
        wells = wells[_is_sought(wells)]
        if is_vast:
            worth = np.tile(self._worth(*self._outlook(wells)), 2)
            drug = space.drug[np.append(wells.first, wells.second)]
            promise = np.bincount(drug, worth) / np.maximum(np.bincount(drug), 1)
            best = space.first_treatment[np.argsort(-promise)[:_BEST_DRUGS]]
            crossed = Conditions.of(space, sample, best[:, None], best)
            liked = Conditions.joined(space, [crossed[~crossed.is_sham], self._probed.on(sample)])
            wells = WholeMatrices.around(liked, candidates.contains).conditions
        if len(wells) > _FAVOURITES:
            wells = wells[np.argsort(-self._worth(*self._outlook(wells)))[:_FAVOURITES]]
        return Conditions.joined(space, [wells, singles])

    def offer(self, options: Options) -> None:
        self._options, wells = options, options.conditions
        self._rows = np.flatnonzero(_is_sought(wells))
        sought, option = wells[self._rows], options.option_of_row[self._rows]
        self._mean, self._news = self._outlook(sought)
        self._groups = [_Groups(sought.matrix_keys), _Groups(sought.pair_keys)]
        # A plate's own wells of one matrix repeat each other.
        self._repeats = _REPEAT * _ranks(option * len(sought) + self._groups[0].of_row, self._news)
        for groups, taken, share in zip(
            self._groups, self._taken, (_REPEAT, _SAME_PAIR), strict=True
        ):
            counts = np.array([taken.get(key, 0) for key in groups.keys.tolist()], np.int64)
            self._repeats += share * counts[groups.of_row]
        self._option_of, self._own = (
            option,
            self._worth(self._mean, self._news / (1 + self._repeats)),
        )
        # No synergy can be read until its single agents are.
        is_needed = ~wells.is_combination & ~is_among(wells.keys, self._measured)
        self._scores = options.means(is_needed * 2.0 * self._own.max(initial=1e-9))
        self._sizes = np.diff(options.offsets)
        self._scores += np.bincount(option, self._own, len(options)) / self._sizes

    def scores(self, options: Integers) -> Floats:
        return self._scores[options] * self._weights[self._options.sample[options]]

    def take(self, option: int) -> None:
        own = np.arange(*np.searchsorted(self._option_of, [option, option + 1]))
        for groups, taken, share in zip(
            self._groups, self._taken, (_REPEAT, _SAME_PAIR), strict=True
        ):
            for group in groups.of_row[own].tolist():
                key = int(groups.keys[group])
                taken[key] = taken.get(key, 0) + 1
                self._repeats[groups.rows(group)] += share
        pairs = self._groups[1]
        rows = np.concatenate([own[:0], *map(pairs.rows, set(pairs.of_row[own].tolist()))])
        worth = self._worth(self._mean[rows], self._news[rows] / (1 + self._repeats[rows]))
        changed = self._option_of[rows]
        np.add.at(self._scores, changed, (worth - self._own[rows]) / self._sizes[changed])
        self._own[rows] = worth


def _is_sought(wells: Conditions) -> Flags:
    return wells.is_combination & ~wells.is_sham


class _Groups:
    def __init__(self, keys: Integers) -> None:
        self.keys, self.of_row, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self._order, self._offsets = np.argsort(self.of_row), np.append(0, np.cumsum(sizes))

    def rows(self, group: int) -> Integers:
        return self._order[self._offsets[group] : self._offsets[group + 1]]


def _ranks(groups: Integers, values: Floats) -> Integers:
    """Each value's place in its group, from 0 for the highest."""
    order, ranks = np.lexsort((-values, groups)), np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
