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
from isobole.numerics.lookup import positions_in
from isobole.ranking.objective import Objective
from isobole.wells.space import NO_DRUG, Conditions

_FEWEST_EARLIER, _MOST_EARLIER, _JUDGED, _MOST_MATRICES = 3, 60, 20_000, 1500
# Shares of the variance between the earlier samples. Of all of it, what a mixture of them gives;
# of the single agents', what is a drug's own and a dose's own; of the rest, what is a matrix's own.
_MIXTURE, _DRUG, _DOSE, _MATRIX = 0.4, 0.5, 0.1, 0.5
_LEAST_VARIANCE = 1e-5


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
    """A sample as a mixture of the earlier ones, plus curves and matrices of its own."""

    def __init__(self, situation: Situation, earlier: Integers, scope: Conditions) -> None:
        self._situation, self._earlier, space = situation, earlier, situation.space
        singles = Conditions.of(space, 0, NO_DRUG, np.arange(1, space.treatment_count))
        self._alone = np.vstack([np.ones(len(earlier)), self._on_earlier(singles)[0]])
        pairs, sizes = np.unique(scope.pair_keys, return_counts=True)
        self._pairs = np.sort(pairs[np.argsort(-sizes, kind="stable")[:_MOST_MATRICES]])
        curves = np.cov(self._alone, bias=True) * (space.drug[:, None] == space.drug)
        curves = _DRUG * curves + np.diag(_DOSE * curves.diagonal() + _LEAST_VARIANCE)
        self.covariance = scipy.linalg.block_diag(
            np.eye(len(earlier)), curves, np.eye(len(self._pairs))
        )
        self._last: tuple[Conditions, scipy.sparse.csr_array, Floats] | None = None

    def _on_earlier(self, conditions: Conditions) -> tuple[Floats, Floats]:
        """A column of predictions for each earlier sample, and the variance of a reading."""
        means, noise = np.zeros((len(conditions), len(self._earlier))), np.zeros(len(conditions))
        for column, sample in enumerate(self._earlier.tolist()):
            parts = map(self._situation.posterior.draws, conditions.on(sample).chunks())
            moments = [[own.readout.mean(axis=1), np.mean(own.scatter**2, axis=1)] for own in parts]
            means[:, column], scatter = np.hstack(moments)
            noise += scatter / len(self._earlier)
        return means, noise

    def _linear(self, conditions: Conditions) -> tuple[scipy.sparse.csr_array, Floats]:
        if self._last is None or self._last[0] is not conditions:
            (means, noise), count = self._on_earlier(conditions), len(conditions)
            treatments = np.column_stack([conditions.first, conditions.second])
            own = _MATRIX * (means - self._alone[treatments].prod(axis=1)).var(axis=1)
            # A drug's curve shows only as far as its partner leaves cells alive.
            partners = np.sqrt(np.mean(self._alone**2, axis=1))[treatments[:, ::-1]]
            entries = partners.ravel(), treatments.ravel(), np.arange(0, 2 * count + 1, 2)
            place = positions_in(self._pairs, conditions.pair_keys)
            matrices = np.sqrt(own) * (place >= 0), place.clip(0), np.arange(count + 1)
            apart = (means - means.mean(axis=1, keepdims=True)) / np.sqrt(len(self._earlier))
            blocks = [
                scipy.sparse.csr_array(np.sqrt(_MIXTURE) * apart),
                scipy.sparse.csr_array(entries, (count, len(self._alone))),
                scipy.sparse.csr_array(matrices, (count, len(self._pairs))),
            ]
            self._last = conditions, scipy.sparse.hstack(blocks, "csr"), 2 * noise + own
        return self._last[1:]

    def gradient(self, conditions: Conditions) -> scipy.sparse.csr_array:
        return self._linear(conditions)[0]

    def unexplained(self, conditions: Conditions) -> Unexplained:
        noise = self._linear(conditions)[1]
        return Unexplained(np.zeros_like(noise), np.zeros_like(noise), noise)


class _ProfilePlanner:
    """Lowers the variance of the differences between the sample's pairs, each over its doses."""

    def __init__(self, situation: Situation, known: Integers) -> None:
        self._situation, self._known, self._start = situation, known, cache(self._started)

    def _started(self, sample: int) -> tuple[_Variation, Belief]:
        situation, measured = self._situation, self._situation.measured
        earlier = situation.stream("earlier").permutation(self._known[self._known != sample])
        scope = situation.scope(sample, _JUDGED)
        scope = scope[scope.is_combination] or scope
        model = _Variation(situation, np.sort(earlier[:_MOST_EARLIER]), scope)
        belief = Belief(model, scope, np.ones(len(scope)))
        _, pair, sizes = np.unique(scope.pair_keys, return_inverse=True, return_counts=True)
        averaging = scipy.sparse.csr_array((1 / sizes[pair], (pair, np.arange(len(pair)))))
        means = averaging @ model.gradient(scope)
        centre = means.mean(axis=0)
        belief.importance = (means.T @ means).toarray() - len(sizes) * np.outer(centre, centre)
        if own := measured[measured.sample == sample]:
            belief.take_plate(model.gradient(own), model.unexplained(own).noise)
        return model, belief

    def favourites(self, sample: int) -> Conditions:
        """A random draw of the usual size would miss many of the best."""
        return self._situation.scope(sample, _JUDGED)

    def offer(self, options: Options) -> None:
        self._options, wells = options, options.conditions
        model, self._belief = self._start(int(options.sample[0]))
        self._slopes, self._noise = model.gradient(wells), model.unexplained(wells).noise
        self._wells = WellGains(self._belief, self._slopes) if len(options) == len(wells) else None

    def _plate(self, option: int) -> tuple[scipy.sparse.csr_array, Floats]:
        rows = self._options.rows(option)
        return self._slopes[rows], self._noise[rows]

    def scores(self, options: Integers) -> Floats:
        if self._wells:
            return self._wells.gains(self._noise)[options]
        return np.array([self._belief.plate_gain(*self._plate(n)) for n in options.tolist()])

    def take(self, option: int) -> None:
        if self._wells:
            self._wells.take(option, self._noise[option])
        else:
            self._belief.take_plate(*self._plate(option))
