"""Guided screening of pairs: measure those that are likely to be hits."""

from functools import cache

import numpy as np
from scipy.special import ndtr

from isobole.design.baselines import FixedScores
from isobole.design.hit_search import HitSearch
from isobole.design.protocol import Options, Planner, Situation
from isobole.design.synergy_search import SynergySearch
from isobole.errors import InputError
from isobole.models.pairs.posterior import PairPosterior
from isobole.numerics.arrays import Floats, Integers
from isobole.ranking.objective import PAIR_HIT_SHARE
from isobole.wells.space import Conditions

_CURIOSITY = 5.0
_RARE, _FLOOR = 0.15, 0.3  # Hits are rare below the first share; the second is then floored.
_TESTS_TO_HALVE = 4  # This many tests of a pair's drugs in one round halve its doubt's variance.
_JUDGED, _MOST_SCORED, _FAVOURITES = 5000, 500_000, 5000


class Greedy:
    """The PMF paper's rule: the pairs with the best predictions."""

    def planner(self, situation: Situation) -> Planner:
        if situation.space.has_doses:
            raise InputError("The greedy strategy is for one number a pair. Use hits.")
        return _GreedyPlanner(situation)


class Hits:
    """Search for synergy, or for pairs past a bar. By efficacy or selectivity, settle the top."""

    def planner(self, situation: Situation) -> Planner:
        if situation.space.has_doses and situation.objective.name == "synergy":
            return SynergySearch(situation)
        if situation.space.has_doses or situation.objective.name == "selectivity":
            return HitSearch().planner(situation)
        return _GuidedPlanner(situation)


class _GreedyPlanner(FixedScores):
    def __init__(self, situation: Situation) -> None:
        super().__init__(self._promise)
        self._situation, self._sign = situation, situation.objective.pair_sign
        self._posterior = situation.posterior

    def _promise(self, pairs: Conditions) -> Floats:
        return self._sign * self._posterior.draws(pairs).readout.mean(axis=1)

    def favourites(self, sample: int) -> Conditions:
        """A random draw from a large library would miss most of the best."""
        situation = self._situation
        pairs = situation.candidates.draw(sample, _MOST_SCORED, situation.stream("best", sample))
        if len(pairs) <= 1.2 * _FAVOURITES:
            return pairs[:0]
        promise = np.concatenate([self._promise(chunk) for chunk in pairs.chunks()])
        return pairs[np.argsort(-promise)[: max(_FAVOURITES, len(pairs) // 10)]]


class _GuidedPlanner(_GreedyPlanner):
    """A pair scores its chance of being a hit, plus the doubt about that chance.

    Settling doubt helps to find later hits, so it counts in proportion to the hits still out there.
    """

    def __init__(self, situation: Situation) -> None:
        super().__init__(situation)
        space = situation.space
        self._targets, _ = situation.objective.check(space)
        self._taken = np.zeros((len(space.samples), space.treatment_count))
        self._outlook, self._curiosity = cache(self._outlook_of), _CURIOSITY
        self.compares_samples = situation.objective.threshold is not None
        if situation.objective.threshold is not None and situation.measured:
            self._focus_on_rare_hits(self._sign * situation.objective.threshold)

    def _focus_on_rare_hits(self, bar: float) -> None:
        """How bad the bad pairs are says little about rare hits, yet would rule the fit."""
        situation, each = self._situation, 1 + _JUDGED // len(self._targets)
        scopes = [situation.scope(sample, each) for sample in self._targets.tolist()]
        benefit, noise = self._benefits(Conditions.joined(situation.space, scopes))
        values = benefit + noise * situation.stream("floor").standard_normal(benefit.shape)
        is_rare = values.size and np.mean(values > bar) < _RARE
        if is_rare and isinstance(self._posterior, PairPosterior):
            self._posterior = self._posterior.floored(
                float(np.quantile(values, _FLOOR)), self._sign
            )
            self._curiosity = 0.0  # Testing the likeliest is then also what teaches most.

    def _benefits(self, pairs: Conditions) -> tuple[Floats, Floats]:
        """Draws of each pair's value, turned so that high is good, and a measurement's scatter."""
        draws = self._posterior.draws(pairs)
        return self._sign * draws.readout, draws.scatter

    def _outlook_of(self, sample: int) -> tuple[float, float]:
        """What a hit must pass on this sample, and the share of its hits yet to be measured."""
        situation = self._situation
        scope = situation.scope(sample, _JUDGED)
        benefit, noise = self._benefits(scope)
        if situation.objective.threshold is None:
            scatter = situation.stream("bar", sample).standard_normal(benefit.shape, np.float32)
            bar = float(np.quantile(benefit + noise * scatter, 1 - PAIR_HIT_SHARE))
        else:
            bar = self._sign * situation.objective.threshold
        chance = ndtr((benefit - bar) / noise).mean(axis=1) + 1e-12
        return bar, float(chance[situation.candidates.contains(scope)].sum() / chance.sum())

    def offer(self, options: Options) -> None:
        self._options, pairs = options, options.conditions
        self._chance, self._doubt = np.zeros((2, len(pairs)))
        for sample in np.intersect1d(pairs.sample, self._targets).tolist():
            (bar, unfound), own = self._outlook(sample), np.flatnonzero(pairs.sample == sample)
            for rows in np.array_split(own, 1 + len(own) // _JUDGED):
                benefit, noise = self._benefits(pairs[rows])
                chance = ndtr((benefit - bar) / noise)
                self._chance[rows] = chance.mean(axis=1)
                self._doubt[rows] = self._curiosity * unfound * chance.std(axis=1)

    def scores(self, options: Integers) -> Floats:
        is_single = len(self._options) == len(self._chance)
        rows = options if is_single else slice(None)
        pairs = self._options.conditions[rows]
        tests = self._taken[pairs.sample, pairs.first] + self._taken[pairs.sample, pairs.second]
        worth = self._chance[rows] + self._doubt[rows] / np.sqrt(1 + tests / _TESTS_TO_HALVE)
        return worth if is_single else self._options.means(worth)[options]

    def take(self, option: int) -> None:
        pairs = self._options[option]
        for treatment in (pairs.first, pairs.second):
            np.add.at(self._taken, (pairs.sample, treatment), 1)
