"""Choosing one round greedily: K samples with N plates each, as whole plates or well by well."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isobole.design.protocol import Options, Planner, Situation, Strategy
from isobole.errors import InputError, require_at_least
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.tasks import tracked
from isobole.wells.space import Conditions

_WELLS_OFFERED = 6000


@dataclass(frozen=True)
class RoundSize:
    samples: int
    plates_per_sample: int

    def __post_init__(self) -> None:
        require_at_least(1, samples=self.samples, plates_per_sample=self.plates_per_sample)

    def within(self, plates: Integers) -> "RoundSize | None":
        """The most of this round that samples with that many plates left can supply."""
        each = min(self.plates_per_sample, int(plates.max(initial=0)))
        return RoundSize(min(self.samples, int((plates >= each).sum())), each) if each else None


class ChosenPlate(NamedTuple):
    conditions: Conditions
    scores: Floats
    """For each well, its own score or its plate's."""
    option: int = -1
    """The plate's number among those offered, where whole plates were."""


def choose_plates(
    strategy: Strategy, situation: Situation, plates: Options, size: RoundSize, pending: Conditions
) -> list[ChosenPlate]:
    """The best plate first, and each later one given those before it."""
    counts = np.bincount(plates.sample, minlength=len(situation.space.samples))
    eligible = _eligible(counts, size.plates_per_sample, size.samples, "plates")
    planner = _started(strategy, situation, pending)
    planner.offer(plates)
    left, per_sample = np.isin(plates.sample, eligible), np.zeros_like(counts)
    chosen, picks = [], range(size.samples * size.plates_per_sample)
    for _ in tracked(picks, "Choosing plates", len(picks)):
        is_open = per_sample < size.plates_per_sample
        if np.count_nonzero(per_sample) == size.samples:
            is_open &= per_sample > 0
        best, score = _take_best(planner, np.flatnonzero(left & is_open[plates.sample]))
        left[best] = False
        per_sample[plates.sample[best]] += 1
        chosen.append(ChosenPlate(plates[best], np.full(len(plates[best]), score), best))
    return chosen


def choose_wells(
    strategy: Strategy,
    situation: Situation,
    size: RoundSize,
    wells_per_plate: int,
    pending: Conditions,
) -> list[ChosenPlate]:
    """Any condition in any well. Only a few thousand candidates are in memory at a time."""
    require_at_least(1, wells_per_plate=wells_per_plate)
    wanted, rng = size.plates_per_sample * wells_per_plate, situation.stream("wells")
    samples = _eligible(situation.candidates.counts, wanted, size.samples, "conditions")
    planner = _started(strategy, situation, pending)
    if len(samples) > size.samples:
        trials = [_pool(planner, situation, sample, wanted)[:wanted] for sample in samples]
        planner.offer(Options.plates(situation.space, trials))
        samples = samples[np.argsort(-planner.scores(np.arange(len(samples))), kind="stable")]

    chosen, compared = [], getattr(strategy, "wells_compared", None)
    for sample in tracked(samples[: size.samples], "Choosing wells", size.samples):
        pool = _pool(planner, situation, sample, max(_WELLS_OFFERED, 4 * wanted))
        planner.offer(Options.wells(pool))
        left, picks = np.ones(len(pool), bool), []
        for _ in range(wanted):
            options = np.flatnonzero(left)
            if compared and compared < len(options):
                options = rng.choice(options, compared, replace=False)
            picks.append(_take_best(planner, options))
            left[picks[-1][0]] = False
        rows, scores = (np.reshape(v, (-1, wells_per_plate)) for v in zip(*picks, strict=True))
        chosen += [ChosenPlate(pool[r], s) for r, s in zip(rows, scores, strict=True)]
    return chosen


def _pool(planner: Planner, situation: Situation, sample: int, count: int) -> Conditions:
    """Distinct candidates: `count` at random and the planner's favourites, shuffled."""
    rng, candidates = situation.stream("pool", sample, count), situation.candidates
    keys = candidates.draw(sample, count, rng).keys
    if favourites := getattr(planner, "favourites", None):
        liked = favourites(sample)
        keys = np.union1d(keys, liked[candidates.contains(liked)].keys)
    return Conditions.from_keys(situation.space, rng.permutation(keys))


def _eligible(counts: Integers, each: int, samples: int, unit: str) -> Integers:
    eligible = np.flatnonzero(counts >= each)
    if samples > len(counts):
        raise InputError(f"A round cannot take {samples} samples: the screen has {len(counts)}.")
    if len(eligible) < samples:
        raise InputError(
            f"There are too few candidates: {samples} samples need {each:,} {unit} each, and "
            f"{len(eligible)} of {np.count_nonzero(counts)} have that many (the most is "
            f"{counts.max(initial=0):,}). Lower --samples, --plates-per-sample or "
            "--wells-per-plate, or add candidates."
        )
    return eligible


def _started(strategy: Strategy, situation: Situation, pending: Conditions) -> Planner:
    """Pending wells count as already chosen."""
    planner = strategy.planner(situation)
    if len(pending):
        by_sample = [pending[pending.sample == sample] for sample in np.unique(pending.sample)]
        planner.offer(Options.plates(situation.space, by_sample))
        for option in range(len(by_sample)):
            planner.take(option)
    return planner


def _take_best(planner: Planner, options: Integers) -> tuple[int, float]:
    scores = planner.scores(options)
    best = int(options[scores.argmax()])
    planner.take(best)
    return best, float(scores.max())
