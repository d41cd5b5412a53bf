"""The pipetting steps that fill plates by hand, through intermediate plates.

A pass is one stroke of a multichannel pipette, into a column or a row of the assay plate. It draws
from a line of an intermediate plate, or from a reservoir where all its tips get the same. Every
liquid in those is medium with the same share of each solvent.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from isobole.bench.mixing import LEAST_UL, liquid_name
from isobole.bench.setup import Setup
from isobole.bench.transfers import ACROSS, ROWS
from isobole.errors import InputError
from isobole.wells.addresses import well_name

CELLS, MEDIUM, VEHICLE, POSITIVE_MIX = "cells", "medium", "vehicle", "positive control mix"
FROM_RESERVOIR, FROM_TUBE, FROM_PLATE = "reservoir", "tube", "plate"

_LINES = {ROWS: 12, ACROSS: 8}  # On an intermediate plate, which has 96 wells.
_SPARE_UL, _RESERVOIR_UL, _DEEP_WELL_UL = 20, 500, 2000
_RATIOS = 2 - 1e-6, 11  # Outside these, a serial step would overflow or be too small to be true.

Place = tuple[int, int]


class Liquid(NamedTuple):
    drug: str
    dose: float
    solvent: str
    dilution: float
    is_deadly: bool = False


Sides = Mapping[str, Mapping[Place, Liquid | None]]
"""What each well that is used gets from each side. None is the vehicle."""


class Step(NamedTuple):
    source: str
    source_kind: str
    destination: str
    wells: Sequence[str]
    volume_ul: float
    source_wells: Sequence[str] = ()
    dilution: float | None = None

    def __str__(self) -> str:
        what = f"of {liquid_name(self.source, self.dilution)}"
        if self.source_wells:
            what = f"from {self.source} {_spanned(self.source_wells)}"
        elif self.dilution == 1:
            what += " stock"
        is_serial = self.source_wells and self.destination.startswith(tuple(_LINES))
        where = f"{self.destination} {_spanned(self.wells)}".strip()
        return f"{self.volume_ul:g} µL {what} into {where}{', and mix' * bool(is_serial)}."


def _spanned(wells: Sequence[str]) -> str:
    """A01 to H01, where they are evenly spaced."""
    places = [ord(well[0]) + int(well[1:]) for well in wells]
    gaps = {after - before for before, after in pairwise(places)}
    if len(wells) < 3 or gaps not in ({1}, {2}):
        return ", ".join(wells)
    return f"{wells[0]} to {wells[-1]}" + " (every other well)" * (gaps == {2})


@dataclass(eq=False)
class _Line:
    side: str
    plate: str
    number: int
    liquids: dict[int, Liquid | None] = field(default_factory=dict)
    """By channel, from 1."""
    drawn: Counter[int] = field(default_factory=Counter)

    def wells(self, channels: Sequence[int]) -> list[str]:
        places = ((channel, self.number) for channel in channels)
        return [well_name(*(place if self.side == ROWS else place[::-1])) for place in places]


class Pipetting:
    """One day's plates. `volumes` are the nL of each solvent that a well gets from each side."""

    def __init__(self, setup: Setup, volumes: Mapping[str, float]) -> None:
        self._setup, self._pitch = setup, setup.plate.shape.rows // 8
        self.dose_ul = max(LEAST_UL, round(setup.plate.volume_ul / 10, 1))
        self.cells_ul = round(setup.plate.volume_ul - 2 * self.dose_ul, 6)
        self._shares = {solvent: nl / 1000 / self.dose_ul for solvent, nl in volumes.items()}
        if self.cells_ul < 2 * self.dose_ul or sum(self._shares.values()) > 0.9:
            raise InputError(
                f"Wells of {setup.plate.volume_ul:g} µL are too small to fill by hand with these "
                "stocks. Raise volume_ul in the settings, or use stronger stocks."
            )
        most_drawn = self.dose_ul * (setup.plate.shape.columns - 2) + _SPARE_UL
        least = LEAST_UL / min(self._shares.values(), default=1) / 2
        self._diluent_ul = 50 * math.ceil(max(most_drawn, least) / 50 - 1e-9)
        self.well_ul = 2 * self._diluent_ul
        if self.well_ul > _DEEP_WELL_UL:
            raise InputError(
                f"An intermediate well would need {self.well_ul:,} µL, and a deep one holds "
                f"{_DEEP_WELL_UL:,}. Lower volume_ul, or raise the solvents' limits."
            )
        self._lines_used: Counter[str] = Counter()
        self._reservoirs: dict[Liquid | None, float] = defaultdict(float)

    def plate(self, name: str, sides: Sides, unseeded: Sequence[Place] = ()) -> list[Step]:
        seeded = dict.fromkeys(sides[ROWS].keys() - set(unseeded))
        steps = [
            Step(CELLS, FROM_RESERVOIR, name, wells, self.cells_ul)
            for wells, _ in self._passes(ROWS, seeded)
        ]
        lines, doses = list[_Line](), []
        for side, liquids in sides.items():
            for wells, channels in self._passes(side, liquids):
                own = set(channels.values())
                if len(own) == 1 and ((only := own.pop()) is None or only.is_deadly):
                    source = POSITIVE_MIX if only else VEHICLE
                    doses.append(Step(source, FROM_RESERVOIR, name, wells, self.dose_ul))
                    self._reservoirs[only] += len(wells) * self.dose_ul
                    continue
                line = self._line_for(side, channels, lines)
                drawn = line.wells(list(channels))
                doses.append(Step(line.plate, FROM_PLATE, name, wells, self.dose_ul, drawn))
        return [*steps, *self._filled(lines), *doses]

    def _passes(
        self, side: str, liquids: Mapping[Place, Liquid | None]
    ) -> Iterator[tuple[list[str], dict[int, Liquid | None]]]:
        """On 384 wells a pipette reaches every other well, so a column or a row takes two."""
        passes: dict[Place, dict[int, Place]] = defaultdict(dict)
        for place in sorted(liquids):
            along, line = place if side == ROWS else place[::-1]
            channel, offset = divmod(along - 1, self._pitch)
            passes[line, offset][channel + 1] = place
        for _, own in sorted(passes.items()):
            yield [well_name(*p) for p in own.values()], {n: liquids[p] for n, p in own.items()}

    def _line_for(self, side: str, channels: dict[int, Liquid | None], lines: list[_Line]) -> _Line:
        def serves(line: _Line) -> bool:
            agrees = all(line.liquids.get(n, own) == own for n, own in channels.items())
            drawn = self.dose_ul * (1 + max(line.drawn.values()))
            return line.side == side and agrees and drawn + _SPARE_UL <= self._diluent_ul

        if not (line := next(filter(serves, lines), None)):
            plate, number = divmod(self._lines_used[side], _LINES[side])
            self._lines_used[side] += 1
            lines.append(line := _Line(side, f"{side}-{plate + 1}", number + 1))
        line.liquids |= channels
        line.drawn.update(channels.keys())
        return line

    def _filled(self, lines: list[_Line]) -> Iterator[Step]:
        """Each series starts from a tube, and goes on by serial dilution where its doses allow."""
        serial, from_tubes = self._series(lines)
        takes = {solvent: round(share * self.well_ul, 2) for solvent, share in self._shares.items()}
        for line in lines:
            tops = {
                n: own for n, own in sorted(line.liquids.items()) if own and (line, n) in from_tubes
            }
            if rest := sorted(line.liquids.keys() - tops.keys()):
                self._reservoirs[None] += len(rest) * self._diluent_ul
                yield Step(VEHICLE, FROM_RESERVOIR, line.plate, line.wells(rest), self._diluent_ul)
            if tops:
                medium = round(self.well_ul - sum(takes.values()), 2)
                yield Step(MEDIUM, FROM_RESERVOIR, line.plate, line.wells(list(tops)), medium)
            for solvent, take in takes.items():
                if others := [n for n, own in tops.items() if own.solvent != solvent]:
                    yield Step(solvent, FROM_TUBE, line.plate, line.wells(others), take)
            for n, own in tops.items():
                take, wells = takes[own.solvent], line.wells([n])
                yield Step(own.drug, FROM_TUBE, line.plate, wells, take, dilution=own.dilution)
        yield from serial

    def _series(self, lines: list[_Line]) -> tuple[list[Step], set[tuple[_Line, int]]]:
        """The serial steps, and the wells that are made from tubes."""
        wells = [(own, line, n) for line in lines for n, own in line.liquids.items() if own]
        ends: dict[tuple[str, str], list[tuple[Liquid, _Line, int, int, float]]] = defaultdict(list)
        moves, tops = defaultdict(list), set()
        for liquid, line, channel in sorted(wells, key=lambda one: -one[0].dose):
            open_ends, made = ends[line.side, liquid.drug], (0, float(self.well_ul))
            for end in sorted(open_ends, key=lambda end: (end[0].dose, end[2] != channel)):
                above, source, place, depth, left = end
                ratio = above.dose / liquid.dose
                carried = round(self._diluent_ul / max(ratio - 1, 1e-9), 1)
                needed = self.dose_ul * source.drawn[place] + _SPARE_UL
                if _RATIOS[0] <= ratio <= _RATIOS[1] and left - carried >= needed:
                    # Channels that all move alike make one step.
                    moves[depth, source, line, carried, place - channel].append((place, channel))
                    made = depth + 1, self._diluent_ul + carried
                    open_ends.remove(end)
                    break
            if not made[0]:
                tops.add((line, channel))
            open_ends.append((liquid, line, channel, *made))
        steps = []
        ordered = sorted(moves.items(), key=lambda m: (m[0][1].side != ROWS, m[0][0], m[1]))
        for (_, source, line, carried, shift), own in ordered:
            # Within a line, the pipette would have to be shifted along it: those go one by one.
            for group in [[one] for one in own] if shift else [own]:
                drawn, filled = zip(*sorted(group), strict=True)
                steps.append(
                    Step(
                        source.plate,
                        FROM_PLATE,
                        line.plate,
                        line.wells(filled),
                        carried,
                        source.wells(drawn),
                    )
                )
        return steps, tops

    def reservoirs(self) -> Iterator[Step]:
        """What to mix first, for all the plates so far."""
        for liquid, used in self._reservoirs.items():
            least = max(used + _RESERVOIR_UL, self.well_ul)
            total, name = (
                _RESERVOIR_UL * math.ceil(least / _RESERVOIR_UL),
                POSITIVE_MIX if liquid else VEHICLE,
            )
            takes = {solvent: round(share * total, 2) for solvent, share in self._shares.items()}
            yield Step(MEDIUM, FROM_RESERVOIR, name, (), round(total - sum(takes.values()), 2))
            for solvent, take in takes.items():
                if liquid and liquid.solvent == solvent:
                    yield Step(liquid.drug, FROM_TUBE, name, (), take, dilution=liquid.dilution)
                else:
                    yield Step(solvent, FROM_TUBE, name, (), take)
