"""Each kind of round as plates: combinations, single agents, confirmation and assay set-up."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product

import polars as pl

from isobole.bench.dispensers import dispenser_of
from isobole.bench.dosing import Dosing, Drug, Earlier, for_curves, limit_nl, with_doses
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
from isobole.bench.protocol import FREE, SERIES, STAMPED
from isobole.bench.series import SeriesLayout, as_serial_curve, matrix_of
from isobole.campaign.budgets import Budget
from isobole.campaign.choosing import Chooser
from isobole.campaign.continuity import control_patterns, earlier_dosing
from isobole.campaign.measured import MEASURED, PENDING, SINGLE_AGENTS, Measured
from isobole.design.baselines import Balanced
from isobole.design.constraints import Pair
from isobole.design.per_sample import PerSample
from isobole.design.protocol import Strategy
from isobole.errors import InputError, listed
from isobole.models.protocol import Posterior
from isobole.numerics.random import stream
from isobole.ranking.objective import Objective
from isobole.remedies import Command, Option
from isobole.wells.schema import NEGATIVE


@dataclass(frozen=True)
class Design:
    plates: list[Plate]
    dosing: Dosing
    layout: str


@dataclass(eq=False)
class Designer:
    measured: Measured
    ready: list[str]
    replicates: int
    seed: int
    banned: Sequence[Pair] = field(default_factory=list)
    asked_layout: str | None = None

    def __post_init__(self) -> None:
        self._record, self._settings = self.measured.record, self.measured.record.settings
        self._rng = stream(self.seed, "layout")
        active = self._record.drugs.filter(~pl.col("retired"))
        self._drugs: dict[str, Drug] = {drug["drug"]: drug for drug in active.iter_rows(named=True)}
        if not self._drugs:
            raise InputError("Every drug is retired. Add some with ", Option("drugs"), ".")
        self._dispenser = dispenser = dispenser_of(self._settings)
        # By hand, every plate is rows crossed with columns.
        self._kind = SERIES if SERIES in dispenser.layouts else self.asked_layout or FREE
        if self._kind not in dispenser.layouts:
            raise InputError(
                f"Plates are not stamped with {dispenser.title}, which can fill any well. Use ",
                *(Option("layout", FREE), "."),
            )

    @cached_property
    def library(self) -> Dosing:
        drugs = list(self._drugs.values())
        return self._dispenser.dosing(drugs, self._earlier(firm=True), self._kind, 2)

    def _earlier(self, *, firm: bool) -> Earlier:
        return earlier_dosing(self._record, firm=firm)

    def _beside_library(self, drugs: Iterable[Drug], per_well: int = 2) -> Dosing:
        """At the library's solvent levels, but for the limits: its doses may not be final yet."""
        earlier = replace(self._earlier(firm=False), levels=self.library.levels)
        dosing = self._dispenser.dosing(list(drugs), earlier, self._kind, per_well)
        levels = {s: min(nl, limit_nl(s, self._settings)) for s, nl in dosing.levels.items()}
        return dosing._replace(levels=levels)

    @cached_property
    def _layout(self) -> FreeLayout:
        return FreeLayout(self._settings, control_patterns(self.measured))

    def _series(self, dosing: Dosing) -> SeriesLayout:
        return SeriesLayout(self._settings, control_patterns(self.measured), dosing, self._rng)

    def combinations(
        self,
        budget: Budget,
        forced: Sequence[Pair],
        strategy: Strategy,
        objective: Objective,
        fit: Callable[[], Posterior],
    ) -> Design:
        self._check_pairs(forced)
        self._check_anchors()
        library = self.library
        usable = self.measured.screen.modelled.drop_nulls("drug1")
        chooser = Chooser(
            library.recipes,
            usable,
            self.measured.pending,
            self.ready,
            self._record.samples["sample"].to_list(),
            forced,
            [pair for pair in self.banned if set(pair) <= self._drugs.keys()],
            self._record.constraints,
            strategy if len(usable) else Balanced(),  # With no data, an even spread is the best.
            objective,
            fit,
            self.seed,
        )
        if self._kind != FREE:
            layout: StampedLayout | SeriesLayout
            if self._kind == STAMPED:
                layout = StampedLayout(self._settings, control_patterns(self.measured))
            else:
                layout = self._series(library)
            chosen = chooser.stamped(*budget.crossed(layout.shape), in_series=self._kind == SERIES)
            return self._copied((layout.plate(*one, self._rng) for one in chosen), library)
        references = self._references(library)
        room = most_singles = budget.free(self._layout.room, len(references))
        if budget.wells or isinstance(strategy, PerSample):
            # Synergy is read against single agents. Efficacy needs none.
            most_singles = room // 2 if objective.name == "synergy" or not len(usable) else 0
        plates = []
        for sample, wells in chooser.free(budget.samples, room, most_singles).items():
            plates += self._dealt(sample, wells, references)
        return Design(plates, library, FREE)

    def _copied(self, plates: Iterable[Plate], dosing: Dosing) -> Design:
        copies = product(plates, range(1, self.replicates + 1))
        return Design([replace(one, replicate=n) for one, n in copies], dosing, self._kind)

    def single_agents(self) -> Design:
        """A curve of each drug on each sample that has none yet."""
        in_series = self._kind == SERIES
        as_curve = partial(as_serial_curve, setup=self._settings) if in_series else for_curves
        curves = self._beside_library(map(as_curve, self._drugs.values()), per_well=1)
        sound = self.measured.plates.filter(pl.col("state").is_in([MEASURED, PENDING]))
        done = self.measured.everything.filter(
            pl.col("excluded").is_null(), kind=SINGLE_AGENTS, purpose=SINGLE
        ).join(sound, "plate", "semi")
        numbered = (
            curves.recipes.with_row_index("number", 1)
            .group_by("drug", maintain_order=True)
            .agg("number")
        )
        wanted = {
            sample: numbered.join(
                done.filter(sample=sample),
                left_on="drug",
                right_on="drug1",
                how="anti",
                maintain_order="left",
            )["number"].to_list()
            for sample in self.ready
        }
        if in_series:
            layout = self._series(curves)
            return self._copied((p for own in wanted.items() for p in layout.curves(*own)), curves)
        references, plates = self._references(curves), []
        for sample, series in wanted.items():
            plates += self._dealt(
                sample, [Well(n, 0, SINGLE) for own in series for n in own], references
            )
        return Design(plates, curves, FREE)

    def confirmation(self, pairs: Sequence[Pair]) -> Design:
        """Whole matrices with their own single agents, and the first drug against itself."""
        self._check_pairs(pairs)
        named, count = {drug for pair in pairs for drug in pair}, self._settings.rounds.matrix_doses
        drugs = (with_doses(d, count) if name in named else d for name, d in self._drugs.items())
        doses = self._beside_library(drugs)
        pairs = list(dict.fromkeys([*pairs, (pairs[0][0], pairs[0][0])]))
        runs = product(range(1, self.replicates + 1), self.ready)
        if self._kind == SERIES:
            layout, plates = self._series(doses), list[Plate]()
            for day, sample in runs:
                squares = [
                    matrix_of(
                        [_numbers(doses, a), _numbers(doses, b)],
                        SHAM if a == b else MATRIX,
                        f"{sample}: {a} + {b}",
                    )
                    for a, b in pairs
                ]
                plates += (replace(one, replicate=day) for one in layout.matrices(sample, squares))
            return Design(plates, doses, SERIES)
        references, plates = self._references(doses), []
        room = self._layout.room - len(references)
        matrices = [self._matrix(pair, doses) for pair in pairs]
        if (largest := max(map(len, matrices))) > room:
            raise InputError(
                f"A matrix needs {largest} wells, and a plate has {room}. Lower matrix_doses."
            )
        groups: list[list[Well]] = [[]]
        for matrix in matrices:
            if len(groups[-1]) + len(matrix) > room:
                groups.append([])
            groups[-1] += matrix
        for (day, sample), group in product(runs, groups):
            wells = [well._replace(block=f"{sample}: {well.block}") for well in group]
            plates.append(self._layout.plate(sample, references + wells, self._rng, day))
        return Design(plates, doses, FREE)

    def vehicle(self) -> Design:
        dosing = self._beside_library(self._drugs.values(), per_well=1)
        if self._kind == SERIES:
            return self._copied(map(self._series(dosing).vehicle, self.ready), dosing)
        wells, runs = [Well(role=NEGATIVE)] * self._layout.room, range(1, self.replicates + 1)
        plates = [self._layout.plate(s, wells, self._rng, n) for s, n in product(self.ready, runs)]
        return Design(plates, dosing, FREE)

    def _matrix(self, pair: Pair, doses: Dosing) -> list[Well]:
        first, second = (_numbers(doses, drug) for drug in pair)
        cells = [(a, b) for a, b in product([0, *first], [0, *second]) if a or b]
        if pair[0] != pair[1]:
            return [Well(a, b, MATRIX, block=" + ".join(pair)) for a, b in cells]
        # The sham must not raise the solvent of the whole round.
        volumes, most = [0, *doses.recipes["volume"]], doses.levels[self._drugs[pair[0]]["solvent"]]
        most -= self._dispenser.least_backfill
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

    def _check_anchors(self) -> None:
        anchors = self._record.constraints.anchors
        if anchors and len({name in anchors for name in self._drugs}) == 1:
            lacking = "library drug" if next(iter(self._drugs)) in anchors else "anchor"
            raise InputError(
                f"Each combination takes an anchor and a library drug, and no {lacking} is in use. "
                "Change a drug's role with ",
                *(Command("add", self._record.folder, drugs="FILE"), "."),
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


def _numbers(dosing: Dosing, drug: str) -> list[int]:
    return ((dosing.recipes["drug"] == drug).arg_true() + 1).to_list()
