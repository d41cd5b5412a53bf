"""The one round planner. It chooses greedily: K samples with N plates each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from isobole.design.candidates import (
    Candidates,
    ListedCandidates,
    UnmeasuredCandidates,
    is_among,
    is_anchored,
)
from isobole.design.constraints import Pair, pair_keys
from isobole.design.protocol import Options, Planner, Situation, Strategy
from isobole.design.stamping import Stamp, stamped_plates
from isobole.errors import InputError, require_at_least
from isobole.models.protocol import Posterior
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.numerics.tasks import tracked
from isobole.options import About
from isobole.ranking.objective import Objective
from isobole.remedies import Option, Part
from isobole.wells.space import Conditions

_WELLS_OFFERED = 6000
SIZE_OPTIONS: tuple[Part, ...] = (
    *(Option("samples"), ", ", Option("plates_per_sample"), " or ", Option("wells_per_plate")),
)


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


@dataclass(frozen=True, kw_only=True)
class AskedSize:
    """What a user says of a round's size. Each verb has its own usual size for the rest."""

    samples: Annotated[int | None, About("Samples in a round.", "K")] = None
    plates_per_sample: Annotated[int | None, About("Plates for each of them.", "N")] = None
    wells_per_plate: Annotated[int | None, About("Conditions on a plate.", "W")] = None

    def __post_init__(self) -> None:
        require_at_least(1, **{own.name: getattr(self, own.name) for own in fields(AskedSize)})


class ChosenPlate(NamedTuple):
    conditions: Conditions
    scores: Floats
    """For each well, its own score or its plate's."""
    option: int = -1
    """The plate's number among those offered, where whole plates were."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RoundPlanner:
    """Serves `recommend`, `plan` and `simulate`. It holds conditions, and no reading."""

    strategy: Strategy
    fit: Callable[[], Posterior]
    measured: Conditions
    objective: Objective
    seed: int
    pending: Conditions | None = None
    offered: Conditions | None = None
    """By default every unmeasured pair of different drugs, at every dose."""
    single_agents: bool = False
    """Whether that default has the single agents too."""
    samples: Flags | None = None
    treatments: Flags | None = None
    """Which may be used; by default all."""
    banned: Sequence[Pair] = ()
    planned_anyway: Sequence[Pair] = ()
    anchors: Flags | None = None
    """Treatments of which each combination has exactly one."""

    @cached_property
    def situation(self) -> Situation:
        space = self.measured.space
        used = Conditions.joined(space, [self.measured, self.pending or self.measured[:0]])
        allowed = UnmeasuredCandidates(
            space,
            without=used if self.offered is None else used[:0],
            single_agents=self.single_agents or self.offered is not None,
            samples=self.samples,
            treatments=self.treatments,
            banned_pairs=pair_keys(space, [*self.banned, *self.planned_anyway]),
            anchors=self.anchors,
        )
        candidates: Candidates = allowed
        if self.offered is not None:
            candidates = ListedCandidates(self.offered[allowed.permits(self.offered)], without=used)
        return Situation(self.fit, self.measured, candidates, self.seed, self.objective)

    def plates(self, plates: Options, size: RoundSize) -> list[ChosenPlate]:
        """The best plate first, and each later one given those before it."""
        counts = np.bincount(plates.sample, minlength=len(self.measured.space.samples))
        eligible = _eligible(counts, size.plates_per_sample, size.samples, "plates")
        planner = self.started()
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

    def wells(self, size: RoundSize, wells_per_plate: int) -> list[ChosenPlate]:
        """Any condition in any well. Only a few thousand candidates are in memory at a time."""
        require_at_least(1, wells_per_plate=wells_per_plate)
        situation = self.situation
        wanted = size.plates_per_sample * wells_per_plate
        samples = _eligible(situation.candidates.counts, wanted, size.samples, "conditions")
        planner = self.started()
        if len(samples) > size.samples:
            trials = [pool_of(planner, situation, sample, wanted)[:wanted] for sample in samples]
            planner.offer(Options.plates(situation.space, trials))
            samples = samples[np.argsort(-planner.scores(np.arange(len(samples))), kind="stable")]

        chosen = []
        for sample in tracked(samples[: size.samples], "Choosing wells", size.samples):
            wells, scores = self._best_wells(planner, [sample], wanted)
            by_plate = np.arange(wanted).reshape(-1, wells_per_plate)
            chosen += [ChosenPlate(wells[rows], scores[rows]) for rows in by_plate]
        return chosen

    def spend(self, count: int) -> Conditions:
        """That many wells in all, on whichever samples the strategy prefers, if it can tell."""
        planner, counts = self.started(), self.situation.candidates.counts
        count = min(count, int(counts.sum()))
        if getattr(planner, "compares_samples", False):
            return self._best_wells(planner, np.flatnonzero(counts).tolist(), count)[0]
        ends = np.floor(np.cumsum(counts) * count / counts.sum() + self._rng.random())
        shares = enumerate(np.diff(ends, prepend=0).astype(int).tolist())
        parts = [self._best_wells(planner, [k], own)[0] for k, own in shares if own]
        return Conditions.joined(self.measured.space, parts)

    def _best_wells(
        self, planner: Planner, samples: list[int], count: int
    ) -> tuple[Conditions, Floats]:
        offered = max(_WELLS_OFFERED // len(samples), 4 * count)
        pools = [pool_of(planner, self.situation, sample, offered) for sample in samples]
        pool = Conditions.joined(self.measured.space, pools)
        planner.offer(Options.wells(pool))
        left, compared = np.ones(len(pool), bool), getattr(self.strategy, "wells_compared", None)
        if len(samples) > 1:  # Few can rise from far down the list, and all would cost much time.
            order = np.argsort(-planner.scores(np.arange(len(pool))))
            left[order[_WELLS_OFFERED + 8 * count :]] = False
        rows, scores = np.empty(count, np.int64), np.empty(count)
        for n in range(count):
            options = np.flatnonzero(left)
            if compared and compared < len(options):
                options = self._rng.choice(options, compared, replace=False)
            rows[n], scores[n] = _take_best(planner, options)
            left[rows[n]] = False
        return pool[rows], scores

    @cached_property
    def _rng(self) -> np.random.Generator:
        return self.situation.stream("wells")

    def stamps(self, shape: tuple[int, int], *, single_agents: bool) -> tuple[Options, list[Stamp]]:
        """Plates to choose from. A stamp crosses everything, so a row with a banned pair goes."""
        space, situation = self.measured.space, self.situation
        usable = None if self.treatments is None else np.flatnonzero(self.treatments[1:]) + 1
        options, stamps = stamped_plates(
            space,
            situation.candidates,
            shape,
            situation.stream("stamps"),
            treatments=usable,
            single_agents=single_agents,
        )
        if not self.banned:
            return options, stamps
        plates, kept = [], []
        for number, stamp in enumerate(stamps):
            clashing, wells = self.clashes(stamp.rows, stamp.columns).any(axis=1), options[number]
            gone = stamp.rows[clashing]
            wells = wells[~np.isin(wells.first, gone) & ~np.isin(wells.second, gone)]
            if wells.is_combination.any():
                plates.append(wells)
                kept.append(stamp._replace(rows=stamp.rows[~clashing]))
        return Options.plates(space, plates), kept

    def clashes(self, rows: Integers, columns: Integers) -> Flags:
        """Which crossings of these treatments are banned."""
        wells = Conditions.of(self.measured.space, 0, rows[:, None], columns)
        clashing = is_among(wells.pair_keys, self._banned_keys) | ~is_anchored(wells, self.anchors)
        return clashing.reshape(len(rows), len(columns))

    @cached_property
    def _banned_keys(self) -> Integers:
        return pair_keys(self.measured.space, self.banned)

    def started(self) -> Planner:
        """Pending wells count as already chosen."""
        planner, pending = self.strategy.planner(self.situation), self.pending
        if pending:
            by_sample = [pending[pending.sample == sample] for sample in np.unique(pending.sample)]
            planner.offer(Options.plates(pending.space, by_sample))
            for option in range(len(by_sample)):
                planner.take(option)
        return planner


def pool_of(planner: Planner, situation: Situation, sample: int, count: int) -> Conditions:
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
            f"{counts.max(initial=0):,}). Lower ",
            *SIZE_OPTIONS,
            ", or add candidates.",
        )
    return eligible


def _take_best(planner: Planner, options: Integers) -> tuple[int, float]:
    scores = planner.scores(options)
    best = int(options[scores.argmax()])
    planner.take(best)
    return best, float(scores.max())
