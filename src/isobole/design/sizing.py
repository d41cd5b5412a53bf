"""A round of the size that was asked for, or else of the usual size or as much as there is."""

from dataclasses import dataclass

import numpy as np

from isobole.design.protocol import Options
from isobole.design.rounds import SIZE_OPTIONS, AskedSize, ChosenPlate, RoundPlanner, RoundSize
from isobole.design.stamping import STAMPED_WELLS, stamp_shape
from isobole.design.starting import FIRST_SHARE, LATER_SHARE, StartingDesign
from isobole.errors import InputError
from isobole.numerics.arrays import Integers
from isobole.remedies import Option

_USUAL_SAMPLES = _USUAL_PLATES = 3


@dataclass(frozen=True)
class SizedRound:
    planner: RoundPlanner
    asked: AskedSize

    def _size(self, plates: Integers) -> RoundSize:
        most, asked = np.sort(plates)[::-1], self.asked
        available = np.count_nonzero(most >= (asked.plates_per_sample or 1))
        samples = asked.samples or int(np.clip(available, 1, _USUAL_SAMPLES))
        each = int(np.clip(most[:samples].min(), 1, _USUAL_PLATES))
        return RoundSize(samples, asked.plates_per_sample or each)

    def best_of(self, plates: Options) -> list[ChosenPlate]:
        return self.planner.plates(plates, self._size(np.bincount(plates.sample, minlength=1)))

    def stamped(self, *, single_agents: bool) -> list[ChosenPlate]:
        """Single agents are left off where they would make a plate larger than was asked for."""
        wells = self.asked.wells_per_plate
        shape = stamp_shape(wells or STAMPED_WELLS)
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
        (size, wells), situation, asked = self._pair_round(), self.planner.situation, self.asked
        counts, rng, plates = situation.candidates.counts, situation.stream("start"), []
        count = wells * size.plates_per_sample
        samples = np.flatnonzero(counts >= (count if asked.wells_per_plate else 1))
        if len(samples) < (asked.samples or 1):
            text = f"There are too few candidates: {len(samples)} samples have {count:,} pairs. "
            raise InputError(text, "Lower ", *SIZE_OPTIONS, ".")
        for sample in np.sort(rng.permutation(samples)[: asked.samples]).tolist():
            offered = situation.candidates.draw(sample, counts[sample], rng)
            offered = offered[~offered.is_sham]
            rows = design.rows(offered, count, rng)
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
