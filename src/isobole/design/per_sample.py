"""Choosing each sample's wells for its own list of pairs, as for a new patient."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy.sparse

from isobole.design.guided import Hits
from isobole.design.linear import Belief, WellGains
from isobole.design.protocol import Options, Planner, Situation, Strategy
from isobole.design.uncertainty import Uncertainty
from isobole.io.options import several
from isobole.models.protocol import Unexplained
from isobole.numerics.arrays import Floats, Integers
from isobole.ranking.objective import Objective
from isobole.wells.space import NO_DRUG, Conditions

_FEWEST_EARLIER, _MOST_EARLIER, _JUDGED = 3, 60, 20_000
_LEAST_SPREAD = 0.02
# Shares of the variance between samples: a mixture of the earlier ones, the sample's own response
# to a drug and to one of its doses, and what a matrix keeps to itself.
_MIXTURE, _DRUG, _DOSE, _MATRIX = 0.4, 0.15, 0.1, 0.1


@dataclass(frozen=True)
class PerSample:
    """Runs a strategy once for each sample, with that sample as the only target."""

    strategy: Strategy

    @property
    def wells_compared(self) -> int | None:
        return getattr(self.strategy, "wells_compared", None)

    def planner(self, situation: Situation) -> Planner:
        return _EachAlone(self.strategy, situation)


def for_each_sample(named: Strategy | None, objective: Objective, *, doses: bool) -> PerSample:
    """Unless one is named, the strategy is the one that suits what makes a hit."""
    is_searched = objective.name == "synergy" or not doses
    return PerSample(named or (Hits() if is_searched else Profile()))


class _EachAlone:
    def __init__(self, strategy: Strategy, situation: Situation) -> None:
        space, objective = situation.space, situation.objective
        controls = space.find_samples(several(objective.controls))

        def started(sample: int) -> Planner:
            alone = replace(objective, targets=[space.samples[sample]])
            own = objective if sample in controls else alone
            return strategy.planner(
                replace(situation, fit=lambda: situation.posterior, objective=own)
            )

        self._planner, self._nothing = cache(started), situation.measured[:0]

    def favourites(self, sample: int) -> Conditions:
        own = getattr(self._planner(sample), "favourites", None)
        return own(sample) if own else self._nothing

    def offer(self, options: Options) -> None:
        self._sample, self._place = options.sample, np.zeros(len(options), np.int64)
        for sample in np.unique(options.sample).tolist():
            own = options.sample == sample
            self._place[own] = np.arange(own.sum())
            offsets = np.append(0, np.diff(options.offsets)[own].cumsum())
            self._planner(sample).offer(
                Options(options.conditions[own[options.option_of_row]], offsets)
            )

    def scores(self, options: Integers) -> Floats:
        scores, samples = np.empty(len(options)), self._sample[options]
        for sample in np.unique(samples).tolist():
            own = samples == sample
            scores[own] = self._planner(sample).scores(self._place[options[own]])
        return scores

    def take(self, option: int) -> None:
        self._planner(int(self._sample[option])).take(int(self._place[option]))


class Profile:
    """Measure what best tells how a sample's pairs differ from those of the earlier samples.

    It serves one sample at a time, under `PerSample`. Where too few samples came before to show
    how samples differ, it lowers the model's own uncertainty.
    """

    def planner(self, situation: Situation) -> Planner:
        measured = situation.measured
        known = np.unique(measured.sample[measured.is_combination])
        if len(known) <= _FEWEST_EARLIER:
            return Uncertainty().planner(situation)
        return _ProfilePlanner(situation, known)


class _Variation:
    """A sample as a mixture of the earlier ones, plus responses of its own to drugs and doses."""

    def __init__(self, situation: Situation, earlier: Integers) -> None:
        self._situation, self._earlier, space = situation, earlier, situation.space
        self.covariance = np.eye(len(earlier) + len(space.drugs) + 1 + space.treatment_count)
        self._last: tuple[Conditions, Floats, Floats, Floats] | None = None

    def _between_samples(self, conditions: Conditions) -> tuple[Floats, Floats, Floats]:
        """The earlier samples' departures from their mean, the spread of those, and the noise."""
        if self._last is None or self._last[0] is not conditions:
            means, noise = (
                np.zeros((len(conditions), len(self._earlier))),
                np.zeros(len(conditions)),
            )
            for column, sample in enumerate(self._earlier.tolist()):
                parts = map(self._situation.posterior.draws, conditions.on(sample).chunks())
                mean, scatter = np.hstack(
                    [
                        [d.readout.mean(axis=1), np.sqrt(d.noise_variance.mean(axis=1))]
                        for d in parts
                    ]
                )
                means[:, column], noise = mean, noise + scatter**2 / len(self._earlier)
            apart = means - means.mean(axis=1, keepdims=True)
            self._last = conditions, apart, np.hypot(apart.std(axis=1), _LEAST_SPREAD), noise
        return self._last[1:]

    def gradient(self, conditions: Conditions) -> scipy.sparse.csr_array:
        space, (apart, spread, _) = conditions.space, self._between_samples(conditions)
        treatments = np.column_stack([conditions.first, conditions.second])
        weight = spread[:, None] * (treatments != NO_DRUG)
        starts, blocks = np.arange(0, treatments.size + 1, 2), []
        for share, columns, width in (
            (_DRUG, space.drug[treatments] + 1, len(space.drugs) + 1),
            (_DOSE, treatments, space.treatment_count),
        ):
            entries = np.sqrt(share) * weight.ravel(), columns.ravel(), starts
            blocks.append(scipy.sparse.csr_array(entries, (len(conditions), width)))
        mixture = scipy.sparse.csr_array(apart * np.sqrt(_MIXTURE / len(self._earlier)))
        return scipy.sparse.hstack([mixture, *blocks], "csr")

    def unexplained(self, conditions: Conditions) -> Unexplained:
        _, spread, noise = self._between_samples(conditions)
        return Unexplained(np.zeros_like(noise), _MATRIX * spread**2, noise)


class _ProfilePlanner:
    """Lowers the variance of the differences between the sample's pairs, each over its doses."""

    def __init__(self, situation: Situation, known: Integers) -> None:
        self._situation, self._known, self._start = situation, known, cache(self._started)
        self._taken: dict[int, int] = {}

    def _started(self, sample: int) -> tuple[_Variation, Belief]:
        situation = self._situation
        earlier = situation.stream("earlier").permutation(self._known[self._known != sample])
        model = _Variation(situation, np.sort(earlier[:_MOST_EARLIER]))
        scope = situation.scope(sample, _JUDGED)
        belief = Belief(model, scope, np.ones(len(scope)))
        _, pair, sizes = np.unique(scope.pair_keys, return_inverse=True, return_counts=True)
        means = scipy.sparse.csr_array(
            (1 / sizes[pair], (pair, np.arange(len(pair))))
        ) @ model.gradient(scope)
        centre = means.mean(axis=0)
        belief.importance = (means.T @ means).toarray() - len(sizes) * np.outer(centre, centre)
        if len(own := situation.measured[situation.measured.sample == sample]):
            belief.take_plate(model.gradient(own), model.unexplained(own).together(own))
            self._count(own)
        return model, belief

    def _count(self, wells: Conditions) -> None:
        for key in wells.pair_keys.tolist():
            self._taken[key] = self._taken.get(key, 0) + 1

    def offer(self, options: Options) -> None:
        self._options, wells = options, options.conditions
        model, self._belief = self._start(int(options.sample[0]))
        self._slopes, self._variances = model.gradient(wells), model.unexplained(wells)
        self._keys = wells.pair_keys
        self._repeats = np.array([self._taken.get(key, 0) for key in self._keys.tolist()])
        self._wells = WellGains(self._belief, self._slopes) if len(options) == len(wells) else None

    def _noise(self) -> Floats:
        """Wells of one matrix share its own error."""
        return self._variances.noise + self._variances.matrix * (1 + 2 * self._repeats)

    def _plate(self, option: int) -> tuple[scipy.sparse.csr_array, Floats]:
        rows = self._options.rows(option)
        own = Unexplained(*(variance[rows] for variance in self._variances))
        return self._slopes[rows], own.together(self._options[option])

    def scores(self, options: Integers) -> Floats:
        if self._wells:
            return self._wells.gains(self._noise())[options]
        return np.array([self._belief.plate_gain(*self._plate(n)) for n in options.tolist()])

    def take(self, option: int) -> None:
        if self._wells:
            self._wells.take(option, self._noise()[option])
        else:
            self._belief.take_plate(*self._plate(option))
        self._count(self._options[option])
        self._repeats += np.isin(self._keys, self._options[option].pair_keys)
