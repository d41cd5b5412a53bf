"""Choosing a round's combinations with a strategy, around what must and must not be there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from isobole.bench.layouts import CHOSEN, FORCED, SINGLE, Well
from isobole.design.candidates import is_among
from isobole.design.constraints import Constraints, Pair
from isobole.design.grids import series_grids
from isobole.design.protocol import Options, Strategy
from isobole.design.rounds import RoundPlanner, RoundSize
from isobole.design.stamping import Stamp
from isobole.errors import InputError, listed
from isobole.models.protocol import Posterior
from isobole.numerics.arrays import Integers
from isobole.ranking.objective import Objective
from isobole.remedies import Option
from isobole.wells.schema import CONDITION
from isobole.wells.space import NO_DRUG, Conditions, Space


def alone(recipes: pl.DataFrame, samples: Sequence[str]) -> pl.DataFrame:
    """Each treatment as a single agent on each sample, sample after sample."""
    nothing = pl.lit(None, pl.String)
    singles = recipes.select(
        drug1="drug", dose1="dose", drug2=nothing, dose2=0.0, unit1="unit", unit2=nothing
    )
    return pl.DataFrame({"sample": samples}).join(singles, how="cross", maintain_order="left_right")


@dataclass(frozen=True, eq=False)
class Chooser:
    """Gives treatments as rows of `recipes`, counted from 1."""

    recipes: pl.DataFrame
    measured: pl.DataFrame
    pending: pl.DataFrame
    ready: Sequence[str]
    others: Sequence[str]
    """Samples that the objective may name."""
    forced: Sequence[Pair]
    banned: Sequence[Pair]
    constraints: Constraints
    strategy: Strategy
    objective: Objective
    fit: Callable[[], Posterior]
    seed: int

    @cached_property
    def _space(self) -> Space:
        library = alone(self.recipes, self.ready[:1])
        samples = alone(self.recipes[:1], [*self.ready, *self.others])
        used = (t.select(*CONDITION, "unit1", "unit2") for t in (self.measured, self.pending))
        return Space.of(samples, library, *used)

    @cached_property
    def _recipe(self) -> Integers:
        """Each of the space's treatments as a row of the recipes; 0 if it cannot be made now."""
        recipe = np.zeros(self._space.treatment_count, np.int64)
        treatments = self._space.encode(alone(self.recipes, self.ready[:1])).second
        recipe[treatments] = np.arange(1, len(self.recipes) + 1)
        return recipe

    @cached_property
    def _treatments(self) -> Integers:
        return np.flatnonzero(self._recipe)

    @cached_property
    def _waiting(self) -> Conditions:
        waiting = self._space.encode(self.pending)
        return waiting[(waiting.second != NO_DRUG) & ~waiting.is_sham]

    @cached_property
    def _used(self) -> Conditions:
        return Conditions.joined(self._space, [self._space.encode(self.measured), self._waiting])

    def _doses(self, drug: str) -> Integers:
        drugs = self._space.drug[self._treatments]
        return self._treatments[drugs == self._space.find_drugs([drug])]

    def _matrices(self, pairs: Sequence[Pair]) -> Conditions:
        parts = [
            Conditions.of(self._space, 0, self._doses(a)[:, None], self._doses(b)) for a, b in pairs
        ]
        keys = np.unique(Conditions.joined(self._space, parts).keys)
        return Conditions.from_keys(self._space, keys)

    def _planner(self, samples: Integers) -> RoundPlanner:
        return RoundPlanner(
            strategy=self.strategy,
            fit=self.fit,
            measured=self._space.encode(self.measured),
            objective=self.objective,
            seed=self.seed,
            pending=self._waiting,
            samples=np.isin(np.arange(len(self._space.samples)), samples),
            treatments=self._recipe > 0,
            banned=self.banned,
            planned_anyway=self.forced,
            anchors=self.constraints.anchored(self._space),
        )

    def free(self, count: int, room: int, most_singles: int) -> dict[str, list[Well]]:
        """Up to `room` wells for each of `count` samples, the most needed first.

        Forced pairs come first, then the single agents that a sample lacks, top doses first.
        """
        space, ready = self._space, self._space.find_samples(self.ready)
        forced, used = self._wells(self._matrices(self.forced), FORCED), np.sort(self._used.keys)
        if len(forced) > room:
            raise InputError(
                f"The forced pairs need {len(forced)} wells of each sample, and there are {room}. "
                "Raise ",
                *(Option("plates_per_sample"), " or ", Option("wells"), "."),
            )
        wells = {}
        for k in ready.tolist():
            singles = Conditions.of(space, k, NO_DRUG, self._treatments)
            singles = singles[~is_among(singles.keys, used)]
            if len(singles) > most_singles:
                drug = space.drug[singles.second]
                from_top = np.searchsorted(drug, drug, "right") - np.arange(len(drug))
                singles = singles[np.argsort(from_top, kind="stable")[:most_singles]]
            wells[k] = forced + self._wells(singles, SINGLE)
        # A sample with no data at all is served first.
        new = [k for k in wells if k not in self._used.sample]
        chosen = self._fill(wells, new, min(count, len(new)), room)
        chosen += self._fill(wells, [k for k in wells if k not in new], count - len(chosen), room)
        return {space.samples[k]: wells[k][:room] for k in sorted(chosen) if wells[k]}

    def _fill(
        self, wells: dict[int, list[Well]], samples: list[int], count: int, room: int
    ) -> list[int]:
        """Choose `count` of these samples, and add combinations to their wells."""
        if not samples or not count:
            return []
        wanted = room - min(len(wells[k]) for k in samples)
        if wanted <= 0:
            return sorted(samples, key=lambda k: -len(wells[k]))[:count]
        planner, chosen = self._planner(np.array(samples)), []
        situation = planner.situation
        left = situation.candidates.counts
        if rich := min(count, int(np.sum(left >= wanted))):
            for plate in planner.wells(RoundSize(rich, 1), wanted):
                chosen.append(int(plate.conditions.sample[0]))
                wells[chosen[-1]] += self._wells(plate.conditions, CHOSEN)
        rest = set(samples) - set(chosen)
        nearly_done = sorted(rest, key=lambda k: (-left[k] - len(wells[k]), k))
        for k in nearly_done[: count - rich]:
            chosen.append(k)
            drawn = situation.candidates.draw(k, wanted, situation.stream(k))
            wells[k] += self._wells(drawn, CHOSEN)
        return chosen

    def _wells(self, conditions: Conditions, purpose: str) -> list[Well]:
        pairs = zip(self._recipe[conditions.first], self._recipe[conditions.second], strict=True)
        return [Well(int(first), int(second), purpose) for first, second in pairs]

    def stamped(
        self, size: RoundSize, shape: tuple[int, int], *, in_series: bool
    ) -> list[tuple[str, Integers, Integers]]:
        """Each plate's sample, rows and columns. Forced pairs take one of each sample's plates."""
        space, ready = self._space, self._space.find_samples(self.ready)
        planner = self._planner(ready)
        stamps, each = [], size.plates_per_sample - bool(self.forced)
        if each and planner.situation.candidates.counts.any():
            # Stamps dealt at random would cross the library with itself.
            if in_series or self.constraints.anchors:
                options, offered = series_grids(planner, shape, each)
            else:
                options, offered = planner.stamps(shape, single_agents=True)
            plates = np.bincount(options.sample, minlength=1)
            new = np.setdiff1d(np.flatnonzero(plates), self._used.sample)
            if in_series and len(new) >= size.samples:  # A sample with no data is served first.
                offered = [stamp for stamp in offered if stamp.sample in new]
                own = np.flatnonzero(np.isin(options.sample, new)).tolist()
                options = Options.plates(space, [options[n] for n in own])
                plates = np.bincount(options.sample)
            if possible := RoundSize(size.samples, each).within(plates):
                stamps = [offered[plate.option] for plate in planner.plates(options, possible)]
        if self.forced:
            samples = sorted({stamp.sample for stamp in stamps}) or ready[: size.samples].tolist()
            forced = self._forced_stamp(planner, shape)
            stamps += [forced._replace(sample=k) for k in samples]
        stamps.sort(key=lambda stamp: stamp.sample)
        return [(space.samples[k], self._recipe[r], self._recipe[c]) for k, r, c in stamps]

    def _forced_stamp(self, planner: RoundPlanner, shape: tuple[int, int]) -> Stamp:
        rows, columns = (
            np.unique(np.concatenate([self._doses(pair[side]) for pair in self.forced]))
            for side in (0, 1)
        )
        if len(rows) > shape[0] or len(columns) > shape[1] or planner.clashes(rows, columns).any():
            raise InputError(
                f"{listed(map('+'.join, self.forced))} do not fit on one stamp of {shape[0]} x "
                f"{shape[1]} without a banned pair or one that lacks an anchor. Force fewer, or "
                "plan their matrices with ",
                *(Option("confirm"), "."),
            )
        spare = planner.situation.stream("forced").permutation(
            np.setdiff1d(self._treatments, [*rows, *columns])
        )
        more = spare[~planner.clashes(spare, columns).any(axis=1)][
            : min(shape[0] - len(rows), len(spare) // 2)
        ]
        rows, spare = np.append(rows, more), spare[~np.isin(spare, more)]
        more = spare[~planner.clashes(rows, spare).any(axis=0)][: shape[1] - len(columns)]
        return Stamp(0, np.sort(rows), np.sort(np.append(columns, more)))
