"""Candidate plates that cross dilution series, built around the wells that a strategy wants."""

from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from isobole.design.protocol import Options, Planner
from isobole.design.rounds import RoundPlanner, pool_of
from isobole.design.stamping import Stamp
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.wells.space import NO_DRUG, Conditions

_MOST_TREATMENTS, _SURVEYED = 160, 3000
_SERIES = (2, 3, 2, 4, 2, 3, 16)  # The doses in a series, for each set of plates in turn.
_PLATES_OFFERED, _FEWEST_SETS = 240, 3
_WHIM = 0.25  # The scatter of the logarithm of each worth, so that sets differ.
_SPENT = 0.1  # What is left of a pair's worth once a plate of the set has it.


def series_grids(
    planner: RoundPlanner, shape: tuple[int, int], plates: int
) -> tuple[Options, list[Stamp]]:
    """For each sample, several sets of so many plates. They have their single agents."""
    situation = planner.situation
    space, scorer = situation.space, planner.started()
    samples = np.flatnonzero(situation.candidates.counts).tolist()
    sets = max(_FEWEST_SETS, _PLATES_OFFERED // (plates * max(len(samples), 1)))
    found: dict[tuple[object, ...], Stamp] = {}
    for sample in samples:
        rng = situation.stream("grids", sample)
        treatments = _promising(planner, scorer, sample, max(_MOST_TREATMENTS, 2 * sum(shape)), rng)
        worth = _worth(planner, scorer, sample, treatments)
        is_anchor = (
            np.zeros(len(treatments), bool)
            if planner.anchors is None
            else planner.anchors[treatments]
        )
        for length in islice(cycle(_SERIES), sets):
            left = worth.copy()
            for _ in range(plates):
                grid = _Grid(left, space.drug[treatments], is_anchor, length, rng)
                if sides := grid.filled(shape):
                    rows, columns = (np.sort(treatments[side]) for side in sides)
                    found.setdefault((sample, *rows, 0, *columns), Stamp(sample, rows, columns))
                    grid.spend(*sides)
    stamps = list(found.values())
    wells = (
        Conditions.of(space, k, np.append(NO_DRUG, rows)[:, None], np.append(NO_DRUG, columns))[1:]
        for k, rows, columns in stamps
    )
    return Options.plates(space, list(wells)), stamps


def _scores(scorer: Planner, wells: Conditions) -> Floats:
    """Above 0, whatever the strategy's own scale."""
    scorer.offer(Options.wells(wells))
    scores = scorer.scores(np.arange(len(wells)))
    scores = scores - min(scores.min(), 0)
    return scores + 1e-6 * (scores.max() or 1)


def _promising(
    planner: RoundPlanner, scorer: Planner, sample: int, most: int, rng: Generator
) -> Integers:
    """Every usable treatment or, of a large library, those of the drugs in the best wells."""
    space = planner.measured.space
    usable = np.arange(1, space.treatment_count)
    usable = usable if planner.treatments is None else usable[planner.treatments[1:]]
    if len(usable) <= most:
        return usable
    pool = pool_of(scorer, planner.situation, sample, _SURVEYED)
    best = pool[np.argsort(-_scores(scorer, pool) * rng.lognormal(0, 1e-3, len(pool)))]
    drugs = space.drug[np.column_stack([best.first, best.second]).ravel()]
    drugs = drugs[np.sort(np.unique(drugs, return_index=True)[1])]
    drugs = drugs[drugs >= 0]
    sizes = np.bincount(space.drug[usable], minlength=len(space.drugs))[drugs]
    return usable[np.isin(space.drug[usable], drugs[sizes.cumsum() <= most])]


def _worth(planner: RoundPlanner, scorer: Planner, sample: int, treatments: Integers) -> Floats:
    """Of each crossing: 0 where it is no candidate, and minus infinity where it may not be made."""
    space, size = planner.measured.space, len(treatments)
    one, other = np.triu_indices(size, 1)
    wells = Conditions.of(space, sample, treatments[one], treatments[other])
    wanted, worth = planner.situation.candidates.contains(wells), np.zeros((size, size))
    if wanted.any():
        worth[one[wanted], other[wanted]] = _scores(scorer, wells[wanted])
    drug = space.drug[treatments]
    return np.where(
        planner.clashes(treatments, treatments) | (drug[:, None] == drug), -np.inf, worth + worth.T
    )


class _Grid:
    """One plate, filled greedily. A series is a run of a drug's doses, as places in `worth`."""

    def __init__(
        self, worth: Floats, drug: Integers, is_anchor: Flags, length: int, rng: Generator
    ) -> None:
        self._worth, self._drug, self._is_anchor, self._length = worth, drug, is_anchor, length
        self._whim = rng.lognormal(0, _WHIM, len(drug))
        self._sides: tuple[list[int], list[int]] = [], []

    def filled(self, shape: tuple[int, int]) -> tuple[list[int], list[int]] | None:
        rows, columns = sides = self._sides
        liked = self._worth * self._whim * self._whim[:, None]
        if not (liked > 0).any():
            return None
        start = sorted(
            divmod(int(liked.argmax()), len(liked)), key=lambda n: not self._is_anchor[n]
        )
        rows.append(start[0])
        columns.append(start[1])
        for side in (0, 1):
            while len(sides[side]) < min(self._length, shape[side]) and self._lengthen(side):
                pass
        for grow in (self._add_series, self._lengthen):
            growing = [0, 1]
            while growing:
                growing = [n for n in growing if len(sides[n]) < shape[n] and grow(n, shape[n])]
        return sides

    def _gains(self, side: int) -> Floats:
        gains = self._worth[:, self._sides[1 - side]].sum(axis=1) * self._whim
        gains[self._sides[side]] = -np.inf
        return gains

    def _add_series(self, side: int, room: int) -> bool:
        own, drug, gains = self._sides[side], self._drug, self._gains(side)
        gains[np.isin(drug, drug[own])] = -np.inf
        room = min(self._length, room - len(own))
        # The series that starts at each dose, and is as long as it should be.
        doses = np.bincount(drug)[drug]
        lengths, starts = np.minimum(doses, room), np.arange(len(drug))
        totals = np.append(0, np.where(gains > -np.inf, gains, 0).cumsum())
        ends = np.minimum(starts + lengths, len(drug))
        is_whole = (ends - starts == lengths) & (drug[ends - 1] == drug) & (gains > -np.inf)
        means = np.where(
            is_whole & (lengths >= np.minimum(doses, 2)),
            (totals[ends] - totals[starts]) / lengths,
            0,
        )
        if means[best := int(means.argmax())] <= 0:
            return False
        own += range(best, ends[best])
        return True

    def _lengthen(self, side: int, _room: int = 0) -> bool:
        own, drug, gains = np.array(self._sides[side]), self._drug, self._gains(side)
        near = np.clip(np.append(own - 1, own + 1), 0, len(drug) - 1)
        near = near[(drug[near] == np.tile(drug[own], 2)) & (gains[near] > -np.inf)]
        self._sides[side].extend(near[np.argsort(-gains[near])[:1]].tolist())
        return bool(len(near))

    def spend(self, rows: list[int], columns: list[int]) -> None:
        """Later plates of the set should hold other pairs."""
        down, across = (np.isin(self._drug, self._drug[side]) for side in (rows, columns))
        for block in (np.ix_(down, across), np.ix_(across, down)):
            self._worth[block] *= _SPENT
        self._worth[np.ix_(rows, columns)] = self._worth[np.ix_(columns, rows)] = 0
