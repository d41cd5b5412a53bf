"""A round of the size that was asked for, or else of the usual size or as much as there is."""

from dataclasses import dataclass

import numpy as np

from isobole.design.grids import series_grids
from isobole.design.protocol import Options
from isobole.design.rounds import SIZE_OPTIONS, AskedSize, ChosenPlate, RoundPlanner, RoundSize
from isobole.design.stamping import STAMPED_WELLS, stamp_shape
from isobole.design.starting import FIRST_SHARE, LATER_SHARE, StartingDesign
from isobole.errors import InputError, require_at_least
from isobole.numerics.arrays import Integers
from isobole.remedies import Option

_USUAL_SAMPLES = _USUAL_PLATES = 3


@dataclass(frozen=True)
class SizedRound:
    planner: RoundPlanner
    asked: AskedSize
    budget: int | None = None
    """The most wells in all."""
    every_sample: bool = False
    """Whether the usual round takes all the samples that have candidates."""

    def __post_init__(self) -> None:
        require_at_least(1, wells=self.budget)

    def _within_budget(self, full: int | None) -> "SizedRound":
        """Equal plates of at most `full` wells, which leave the least of the budget unspent."""
        if self.budget is None:
            return self
        asked, counts = self.asked, self.planner.situation.candidates.counts
        usual = _USUAL_SAMPLES if full and not self.every_sample else len(counts)
        samples = asked.samples or min(usual, int(np.count_nonzero(counts)), self.budget)
        self.check(samples * (asked.plates_per_sample or 1))
        each = max(1, min(self.budget // samples, int(np.sort(counts)[::-1][:samples].min())))
        full = asked.wells_per_plate or full or each
        plates = asked.plates_per_sample or -(-each // full)
        wells = max(1, min(full, each // plates))
        size = AskedSize(samples=samples, plates_per_sample=plates, wells_per_plate=wells)
        return SizedRound(self.planner, size)

    def check(self, wells: int) -> None:
        if self.budget is not None and wells > self.budget:
            raise InputError(
                f"This round needs at least {wells:,} wells, and the budget is {self.budget:,}. ",
                *("Raise ", Option("wells"), "."),
                kind="budget",
            )

    def _size(self, plates: Integers) -> RoundSize:
        most, asked = np.sort(plates)[::-1], self.asked
        available = np.count_nonzero(most >= (asked.plates_per_sample or 1))
        usual = len(plates) if self.every_sample else _USUAL_SAMPLES
        samples = asked.samples or int(np.clip(available, 1, usual))
        each = int(np.clip(most[:samples].min(), 1, _USUAL_PLATES))
        return RoundSize(samples, asked.plates_per_sample or each)

    def best_of(self, plates: Options, wells: Integers | None = None) -> list[ChosenPlate]:
        """Whole plates, of so many `wells` each, for as long as the budget lasts."""
        counts = np.bincount(plates.sample, minlength=1)
        size = self._size(counts)
        if self.budget is None or wells is None:
            return self.planner.plates(plates, size)
        self.check(int(wells.min()))
        most = self.budget // int(wells.min())
        samples = min(size.samples, most)
        each = self.asked.plates_per_sample or min(
            -(-most // samples), int(np.sort(counts)[-samples])
        )
        chosen, left = list[ChosenPlate](), self.budget
        for plate in self.planner.plates(plates, RoundSize(samples, each)):
            if wells[plate.option] <= left or not chosen:
                chosen.append(plate)
                left -= int(wells[plate.option])
        self.check(self.budget - left)
        return chosen

    def stamped(self, *, single_agents: bool) -> list[ChosenPlate]:
        """Single agents are left off where they would make a plate larger than was asked for."""
        if self.budget:
            return self._within_budget(STAMPED_WELLS).stamped(single_agents=False)
        wells = self.asked.wells_per_plate
        shape = stamp_shape(wells or STAMPED_WELLS)
        if self.planner.anchors is not None:
            each = self.asked.plates_per_sample or _USUAL_PLATES
            grids = series_grids(self.planner, shape, each)[0]
            kept = [
                grids[n][grids[n].is_combination | (single_agents and not wells)]
                for n in range(len(grids))
            ]
            return self.best_of(Options.plates(grids.conditions.space, kept))
        return self.best_of(
            self.planner.stamps(shape, single_agents=single_agents and not wells)[0]
        )

    def _pair_round(self) -> tuple[RoundSize, int]:
        """By default one plate for each sample that has enough pairs left."""
        situation, asked = self.planner.situation, self.asked
        counts, plates = situation.candidates.counts, asked.plates_per_sample or 1
        share = LATER_SHARE if situation.measured or self.planner.pending else FIRST_SHARE
        usual = round(share * np.median(situation.scope_counts[counts > 0]))
        room = np.sort(counts)[::-1][: asked.samples or 1].min()
        wells = asked.wells_per_plate or max(1, int(min(usual, room)) // plates)
        samples = asked.samples or max(1, int(np.sum(counts >= wells * plates)))
        return RoundSize(samples, plates), wells

    def started(self, design: StartingDesign) -> list[ChosenPlate]:
        """Unless its size is given, a design grows to join up all its drugs."""
        if self.budget:
            return self._within_budget(None).started(design)
        (size, wells), situation, asked = self._pair_round(), self.planner.situation, self.asked
        counts, rng, plates = situation.candidates.counts, situation.stream("start"), []
        count = wells * size.plates_per_sample
        samples = np.flatnonzero(counts >= (count if asked.wells_per_plate else 1))
        if len(samples) < (asked.samples or 1):
            text = f"There are too few candidates: {len(samples)} samples have {count:,} pairs. "
            raise InputError(text, "Lower ", *SIZE_OPTIONS, ".")
        samples = np.sort(rng.permutation(samples)[: asked.samples])
        drawn = (situation.candidates.draw(k, counts[k], rng) for k in samples.tolist())
        pairs = [own[~own.is_sham] for own in drawn]
        designed = design.rows_of_samples(pairs, [count] * len(pairs), rng)
        for offered, rows in zip(pairs, designed, strict=True):
            if asked.wells_per_plate and len(rows) > count:
                raise InputError(
                    f"It takes {len(rows):,} pairs to join up these drugs, not {count:,}. Raise ",
                    *(Option("wells_per_plate"), " or ", Option("plates_per_sample"), "."),
                )
            for own in np.array_split(rows, size.plates_per_sample):
                plates.append(ChosenPlate(offered[own], np.zeros(len(own))))
        return plates

    def free(self) -> list[ChosenPlate]:
        counts, asked = self.planner.situation.candidates.counts, self.asked
        if self.budget:
            return self._within_budget(
                STAMPED_WELLS if self.planner.measured.space.has_doses else None
            ).free()
        if not self.planner.measured.space.has_doses:
            size, wells = self._pair_round()
        elif asked.wells_per_plate:
            size, wells = self._size(counts // asked.wells_per_plate), asked.wells_per_plate
        else:
            least = np.minimum(counts, asked.plates_per_sample or 1)
            size = self._size(np.maximum(counts // STAMPED_WELLS, least))
            room = np.sort(counts)[::-1][: size.samples].min() // size.plates_per_sample
            wells = int(np.clip(room, 1, STAMPED_WELLS))
        return self.planner.wells(size, wells)
