"""Each kind of round as plates: combinations, single agents, confirmation and assay set-up."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import polars as pl

from isobole.bench.dosing import (
    Dosing,
    Drug,
    Earlier,
    for_curves,
    in_droplets,
    in_stamps,
    limit_nl,
    with_doses,
)
from isobole.bench.layouts import (
    MATRIX,
    REFERENCE,
    SHAM,
    SINGLE,
    FreeLayout,
    Plate,
    StampedLayout,
    Well,
)
from isobole.campaign.choosing import Chooser
from isobole.campaign.continuity import control_patterns, earlier_dosing
from isobole.campaign.measured import MEASURED, PENDING, SINGLE_AGENTS, Measured
from isobole.design.baselines import Balanced
from isobole.design.constraints import Pair
from isobole.design.protocol import Strategy
from isobole.design.rounds import RoundSize
from isobole.errors import InputError, listed
from isobole.models.protocol import Posterior
from isobole.numerics.random import stream
from isobole.ranking.objective import Objective
from isobole.remedies import Option
from isobole.wells.schema import NEGATIVE


@dataclass(frozen=True)
class Design:
    plates: list[Plate]
    dosing: Dosing
    stamped: bool = False


@dataclass(eq=False)
class Designer:
    measured: Measured
    ready: list[str]
    replicates: int
    seed: int
    banned: Sequence[Pair] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._record, self._settings = self.measured.record, self.measured.record.settings
        self._rng = stream(self.seed, "layout")
        active = self._record.drugs.filter(~pl.col("retired"))
        self._drugs: dict[str, Drug] = {drug["drug"]: drug for drug in active.iter_rows(named=True)}
        if not self._drugs:
            raise InputError("Every drug is retired. Add some with ", Option("drugs"), ".")

    @cached_property
    def library(self) -> Dosing:
        return in_droplets(self._drugs.values(), self._settings, self._earlier(firm=True))

    def _earlier(self, *, firm: bool) -> Earlier:
        return earlier_dosing(self._record, firm=firm)

    def _beside_library(self, drugs: Iterable[Drug], per_well: int = 2) -> Dosing:
        """At the library's solvent levels, but for the limits: its doses may not be final yet."""
        earlier = replace(self._earlier(firm=False), levels=self.library.levels)
        dosing = in_droplets(drugs, self._settings, earlier, per_well=per_well)
        levels = {s: min(nl, limit_nl(s, self._settings)) for s, nl in dosing.levels.items()}
        return dosing._replace(levels=levels)

    @cached_property
    def _layout(self) -> FreeLayout:
        return FreeLayout(self._settings, control_patterns(self.measured))

    def combinations(
        self,
        size: RoundSize,
        forced: Sequence[Pair],
        strategy: Strategy,
        objective: Objective,
        fit: Callable[[], Posterior],
        *,
        stamped: bool,
    ) -> Design:
        self._check_pairs(forced)
        library = in_stamps(self._drugs.values(), self._settings) if stamped else self.library
        usable = self.measured.screen.modelled.drop_nulls("drug1")
        chooser = Chooser(
            library.recipes,
            usable,
            self.measured.pending,
            self.ready,
            self._record.samples["sample"].to_list(),
            forced,
            [pair for pair in self.banned if set(pair) <= self._drugs.keys()],
            strategy if len(usable) else Balanced(),  # With no data, an even spread is the best.
            objective,
            fit,
            self.seed,
        )
        if stamped:
            layout = StampedLayout(self._settings, control_patterns(self.measured))
            stamps = [layout.plate(*one, self._rng) for one in chooser.stamped(size, layout.shape)]
            copies = product(stamps, range(1, self.replicates + 1))
            return Design([replace(one, replicate=n) for one, n in copies], library, stamped=True)
        references = self._references(library)
        room = self._layout.room - len(references)
        plates = []
        for sample, wells in chooser.free(size.samples, size.plates_per_sample * room).items():
            plates += self._dealt(sample, wells, references)
        return Design(plates, library)

    def single_agents(self) -> Design:
        """A curve of each drug on each sample that has none yet."""
        curves = self._beside_library(map(for_curves, self._drugs.values()), per_well=1)
        references, plates = self._references(curves), []
        sound = self.measured.plates.filter(pl.col("state").is_in([MEASURED, PENDING]))
        done = self.measured.everything.filter(
            pl.col("excluded").is_null(), kind=SINGLE_AGENTS, purpose=SINGLE
        ).join(sound, "plate", "semi")
        for sample in self.ready:
            have = set(done.filter(sample=sample)["drug1"])
            wells = [
                Well(n, 0, SINGLE) for n, d in enumerate(curves.recipes["drug"], 1) if d not in have
            ]
            plates += self._dealt(sample, wells, references)
        return Design(plates, curves)

    def confirmation(self, pairs: Sequence[Pair]) -> Design:
        """Whole matrices with their own single agents, and the first drug against itself."""
        self._check_pairs(pairs)
        named, count = {drug for pair in pairs for drug in pair}, self._settings.rounds.matrix_doses
        drugs = (with_doses(d, count) if name in named else d for name, d in self._drugs.items())
        doses = self._beside_library(drugs)
        references, plates = self._references(doses), []
        room = self._layout.room - len(references)
        sham = pairs[0][0], pairs[0][0]
        matrices = [self._matrix(pair, doses) for pair in dict.fromkeys([*pairs, sham])]
        if (largest := max(map(len, matrices))) > room:
            raise InputError(
                f"A matrix needs {largest} wells, and a plate has {room}. Lower matrix_doses."
            )
        groups: list[list[Well]] = [[]]
        for matrix in matrices:
            if len(groups[-1]) + len(matrix) > room:
                groups.append([])
            groups[-1] += matrix
        for day, sample, group in product(range(1, self.replicates + 1), self.ready, groups):
            wells = [well._replace(block=f"{sample}: {well.block}") for well in group]
            plates.append(self._layout.plate(sample, references + wells, self._rng, day))
        return Design(plates, doses)

    def vehicle(self) -> Design:
        wells, runs = [Well(role=NEGATIVE)] * self._layout.room, range(1, self.replicates + 1)
        plates = [self._layout.plate(s, wells, self._rng, n) for s, n in product(self.ready, runs)]
        return Design(plates, self._beside_library(self._drugs.values(), per_well=1))

    def _matrix(self, pair: Pair, doses: Dosing) -> list[Well]:
        first, second = ((doses.recipes["drug"] == drug).arg_true() + 1 for drug in pair)
        cells = [(a, b) for a, b in product([0, *first], [0, *second]) if a or b]
        if pair[0] != pair[1]:
            return [Well(a, b, MATRIX, block=" + ".join(pair)) for a, b in cells]
        # The sham must not raise the solvent of the whole round.
        volumes, most = [0, *doses.recipes["volume"]], doses.levels[self._drugs[pair[0]]["solvent"]]
        cells = [(a, b) for a, b in cells if a <= b and volumes[a] + volumes[b] <= most]
        return [Well(a, b, SHAM, block=" + ".join(pair)) for a, b in cells]

    def is_banned(self, pair: Pair) -> bool:
        return pair in self.banned or pair[::-1] in self.banned

    def _check_pairs(self, pairs: Sequence[Pair]) -> None:
        if retired := sorted({drug for pair in pairs for drug in pair} - self._drugs.keys()):
            raise InputError(f"{listed(retired)} is retired. Undo that, or add a new lot of it.")
        if both := list(filter(self.is_banned, pairs)):
            raise InputError(
                f"{listed(map('+'.join, both))} is banned. Lift the ban or leave it out."
            )

    def _dealt(self, sample: str, wells: list[Well], references: list[Well]) -> list[Plate]:
        count = -(-len(wells) // (self._layout.room - len(references)))
        shuffled = [wells[n] for n in self._rng.permutation(len(wells))]
        return [
            self._layout.plate(sample, references + shuffled[start::count], self._rng, replicate)
            for start in range(count)
            for replicate in range(1, self.replicates + 1)
        ]

    def _references(self, dosing: Dosing) -> list[Well]:
        """Those of the earlier rounds, for as long as they can be made; else drugs' top doses."""
        earlier = self.measured.everything.filter(purpose=REFERENCE, corrected=False)
        made = dosing.recipes.with_row_index("number", 1)
        same = earlier.select(drug="drug1", dose="dose1").join(
            made, ["drug", "dose"], maintain_order="left"
        )
        names = list(self._drugs)
        tops = [
            (names[n], self._drugs[names[n]]["doses"][-1])
            for n in stream(0, "references").permutation(len(names))
        ]
        count = self._settings.controls.reference
        nearest = (
            made.filter(drug=drug).sort((pl.col("dose") / top).log().abs())["number"][0]
            for drug, top in tops[:count]
        )
        return [Well(n, 0, REFERENCE) for n in dict.fromkeys([*same["number"], *nearest])][:count]
