"""How many samples, plates and wells a round of combinations gets."""

from dataclasses import dataclass

from isobole.design.rounds import RoundSize
from isobole.errors import InputError
from isobole.remedies import Option


@dataclass(frozen=True)
class Budget:
    """Treated wells count, with reference wells and every copy of a plate."""

    samples: int
    plates_per_sample: int | None
    """None for as many as the wells take."""
    wells: int | None = None
    replicates: int = 1

    def _of_a_sample(self, full: int, least: int) -> tuple[int, int]:
        """Its plates, and the treated wells on them all."""
        if self.wells is None:
            return self.plates_per_sample or 1, full * (self.plates_per_sample or 1)
        if (each := self.wells // (self.samples * self.replicates)) < least:
            raise InputError(
                f"{self.wells:,} wells are too few: a plate needs at least {least}, and the round "
                f"has {self.samples * self.replicates}. Raise ",
                *(
                    Option("wells"),
                    ", or lower ",
                    Option("samples"),
                    " or ",
                    Option("replicates"),
                    ".",
                ),
                kind="budget",
            )
        plates = min(-(-each // full), self.plates_per_sample or each)
        return plates, min(each, plates * full)

    def free(self, room: int, references: int) -> int:
        """The wells to choose for each sample. A plate has `room` for them and its references."""
        plates, wells = self._of_a_sample(room, references + 1)
        return max(wells - plates * references, (plates - 1) * (room - references))

    def crossed(self, shape: tuple[int, int]) -> tuple[RoundSize, tuple[int, int]]:
        """With as many rows and columns as fit. Each of those also has a single agent."""
        full = (shape[0] + 1) * (shape[1] + 1) - 1
        plates, wells = self._of_a_sample(full, 3)
        fitting = (
            (rows, min(shape[1], (wells // plates + 1) // (rows + 1) - 1))
            for rows in range(1, shape[0] + 1)
        )
        return RoundSize(self.samples, plates), max(fitting, key=lambda own: own[0] * own[1])

    def check(self, treated: int) -> None:
        """For a round whose size is not its own to choose."""
        if self.wells is not None and treated > self.wells:
            raise InputError(
                f"This round needs {treated:,} treated wells, and the budget is {self.wells:,}. ",
                "Raise ",
                *(Option("wells"), ", or name fewer samples with ", Option("ready"), "."),
                kind="budget",
            )
