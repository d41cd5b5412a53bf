"""One Gibbs chain for the excess over Bliss of the measured combinations.

synergy = (1 + matrix's amplitude) x borrowed
          + (1 + matrix's + sample's amplitude) x (mechanisms' + propensity x pair's + its strong)
          + propensity x matrix's + matrix's strong synergy
excess  = synergy + shifts of the sample, its drugs and its treatments + noise
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from isobole.models.block_kernels import Residuals, Term, subtract_term
from isobole.models.blocks import DisjointEffects, Effects, Grouping
from isobole.models.cells import unsigned
from isobole.models.chains import Parameters
from isobole.models.dose_aware.cells import Readings
from isobole.models.dose_aware.noise import Noise
from isobole.models.excess import tuning
from isobole.models.excess.strong import Strong, draw_odds, swap
from isobole.models.excess.terms import STEP, Ends, lanes_of
from isobole.models.mechanisms import joined
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.lanes import table_of_rows

_PLACED = ("sample", "drug", "treatment", "pair", "matrix")
_SPARING = "treatment on a sample"
# For the levels whose features are those of a cell's other treatment, what that one is known by.
_PARTNERS = {"drug": "drug", "treatment": "treatment"} | dict.fromkeys(tuning.SHIFTS, _SPARING)


def _keys_of(ends: Ends) -> Iterator[tuple[str, Integers]]:
    """A level at a time, since all of a large screen's keys would take much memory."""
    yield from ends.keys().items()
    yield from ends.mechanism_keys().items()
    yield from {"screen": 0 * ends.sample[None], "sample": ends.sample[None]}.items()
    for level, numbers in (("drug", ends.drug), ("treatment", ends.treatment)):
        yield level, numbers
        yield f"{level} on a sample", joined(ends.sample, numbers)


class Layout:
    """The measured combinations, grouped for each update. Chains share it."""

    def __init__(self, cells: Readings, ends: Ends, borrowed: Floats) -> None:
        self.cells, self.borrowed, k = cells, borrowed, ends.sample
        self.excess = ends.bliss - cells.viability.clip(0, 1)
        self.bands = ends.bands
        self.shapes, self.forms = ends.shapes()
        self.groups: dict[str, Grouping] = {}
        self._partners: dict[str, Integers] = {}
        self._zeros = np.zeros(2 * len(k), np.uint32)
        places = {}
        for level, keys in _keys_of(ends):
            own = self.groups[level] = Grouping.of(np.flatnonzero(keys >= 0), keys[keys >= 0])
            if level in (*_PLACED, _SPARING):
                places[level] = np.searchsorted(own.keys, keys).astype(np.int32)
        self.places = {level: places[level] for level in _PLACED}
        """For some levels, the group of each cell, or of each of its two ends."""
        for level, own in self.groups.items():
            if level in _PARTNERS:
                self._partners[level] = unsigned(places[_PARTNERS[level]][::-1].ravel()[own.cell])
            np.remainder(own.cell, max(len(k), 1), out=own.cell)  # From an end to its cell.
        self.mechanisms = [own for own in ends.mechanism_keys() if len(self.groups[own].keys)]
        spared = np.empty(len(self.groups[_SPARING].keys), np.float32)
        spared[places[_SPARING]] = ends.alone
        usual = ends.alone[::-1].ravel().sum() / max(ends.alone.size, 1)
        self.spared = lanes_of(len(spared), 1, spared - usual)
        """What a shift is multiplied by, for each treatment on a sample as the partner."""
        self.spared *= min(1, len(self.groups["drug"].keys) / tuning.DRUGS_TO_SHIFT)

    def term(self, level: str, gain: Floats, features: Floats, *, of_partner: bool) -> Term:
        """`features` has one row, or one a cell, or one for each group of a cell's other end."""
        groups = self.groups[level]
        zeros = self._zeros[: len(groups.cell)]
        rows = zeros if len(features) == 1 else groups.cell
        rows = self._partners[level] if of_partner else rows
        return Term(groups.offsets, groups.cell, gain, features, rows, table_of_rows(1, 1), zeros)


class _Block(NamedTuple):
    """Effects, and the cells that they act on with a gain that other blocks set."""

    effects: Effects
    term: Term

    def draw(self, gain: Floats | float, fit: Residuals, rng: Generator) -> None:
        self.term.gain[:] = gain
        self.effects.draw(self.term, fit, rng)

    def part(self, gain: Floats | float = 1.0) -> Floats:
        """What it adds to each cell."""
        self.term.gain[:] = gain
        negative = np.zeros_like(self.term.gain)
        subtract_term(self.effects.values, self.term, negative)
        return -negative


class ExcessChain:
    def __init__(self, layout: Layout, rng: Generator) -> None:
        self.layout, self.rng, self.sweeps = layout, rng, 0
        groups, shapes, ones = layout.groups, layout.shapes, table_of_rows(1, 1)
        gain = np.empty_like(layout.excess)  # Each block fills it before use.
        self.places = layout.places

        def block(
            level: str, features: Floats, *scales: float, tails: float, of_partner: bool = False
        ) -> _Block:
            size, scale = len(scales), np.array(scales)
            if level in ("pair", "matrix"):
                effects: Effects = DisjointEffects(groups[level], size, scale=scale, tails=tails)
            else:
                effects = Effects(len(groups[level].keys), size, scale=scale, tails=tails)
            return _Block(effects, layout.term(level, gain, features, of_partner=of_partner))

        self.shifts = [
            block(level, layout.spared, *scales, tails=tuning.TAILS, of_partner=True)
            for level, scales in tuning.SHIFTS.items()
        ]
        self.mechanisms = {
            level: block(level, shapes, *tuning.MECHANISM_SHAPES, tails=tuning.TAILS)
            for level in layout.mechanisms
        }
        self.pair, self.matrix = (
            block(level, shapes, *tuning.SHAPES, tails=tuning.TAILS) for level in ("pair", "matrix")
        )
        self.amplitudes = {
            level: block(level, ones, tuning.AMPLITUDE, tails=tuning.AMPLITUDE_TAILS)
            for level in ("sample", "matrix")
        }
        self.propensities = {}
        for level, spread in (("drug", tuning.DRUG_SPREAD), ("treatment", tuning.DOSE_SPREAD)):
            own = Effects(len(groups[level].keys), 1, scale=spread)
            own.values[:, 0] = own.mean[0, 0] = 1
            term = layout.term(level, gain, own.values, of_partner=True)
            self.propensities[level] = _Block(own, term)

        self.strong = [Strong(self.places[n][0], self.places["drug"]) for n in ("pair", "matrix")]
        self.odds: Floats = np.ones(len(groups["drug"].keys))
        self.form = block("screen", layout.forms, *tuning.FORM_DOUBT, tails=np.inf)
        self.form.effects.values[:] = self.form.effects.mean[:] = lanes_of(1, *tuning.FORM)
        self.noise, self.detail = (
            Noise(layout.cells, tuning.NOISE_TAILS),
            np.zeros_like(layout.excess),
        )
        weights = np.sqrt(layout.cells.weights) / tuning.WELL_NOISE
        self.fit = Residuals(layout.excess - layout.borrowed, weights)

    def _ends(self, blocks: dict[str, _Block], level: str) -> Floats:
        return blocks[level].effects.values[:, 0].take(self.places[level])

    def _propensity(self, level: str) -> Floats:
        first, second = self._ends(self.propensities, level)
        return first * second

    def advance(self, sweeps: int) -> None:
        for _ in range(sweeps if len(self.layout.excess) else 0):
            own = [self._ends(self.amplitudes, level)[0] for level in self.amplitudes]
            amplitude, is_settled = 1 + own[0] + own[1], self.sweeps >= tuning.BROAD_ALONE
            self._draw_effects(amplitude, is_settled)
            if self.sweeps % 2 == 0:
                self._draw_strong(amplitude, is_settled)
            elif is_settled:
                self._draw_factors(amplitude)
            self.sweeps += 1

    def _draw_effects(self, amplitude: Floats, is_settled: bool) -> None:
        fit, rng = self.fit, self.rng
        propensity = self._propensity("drug") * self._propensity("treatment")
        blocks: list[tuple[_Block, Floats | float]] = [(block, 1.0) for block in self.shifts]
        if is_settled:
            blocks += [(block, amplitude) for block in self.mechanisms.values()]
            blocks += [(self.pair, amplitude * propensity), (self.matrix, propensity)]
        for block, gain in blocks:
            block.draw(gain, fit, rng)
            if is_settled and self.sweeps % 2:
                block.effects.draw_prior(rng)
                block.effects.stretch(block.part(gain), tuning.STRETCH, fit, rng)

    def _draw_strong(self, amplitude: Floats, is_settled: bool) -> None:
        """These steps integrate the cells' weights out, so the weights are drawn last."""
        layout, fit, rng, (pair, matrix) = self.layout, self.fit, self.rng, self.strong
        self.form.draw(amplitude * pair.of_cells() + matrix.of_cells(), fit, rng)
        sample = layout.cells.conditions.sample
        precision = self.noise.precisions().astype(np.float32)[sample, layout.bands]
        form, precision = self.form.part(), precision * layout.cells.weights
        pair.draw(amplitude * form, fit.value, precision, self.odds, rng)
        if is_settled:
            matrix.draw(form, fit.value, precision, self.odds, rng)
            swap(pair, matrix, amplitude, self.odds, rng)
        self.odds = draw_odds(self.strong, self.odds, rng)
        fit.root_weight[:] = self.noise.draw(fit.value, layout.bands, rng)
        if self.sweeps >= tuning.WARM_UP:
            tame = np.minimum(
                1, (tuning.NOISE_TAILS + 1) / (tuning.NOISE_TAILS + fit.value**2 * precision)
            )
            count = 1 + (self.sweeps - tuning.WARM_UP) // 2
            self.detail += (tame * fit.value - self.detail) / count

    def _draw_factors(self, amplitude: Floats) -> None:
        fit, rng, pair = self.fit, self.rng, self.pair.part()
        own = amplitude * pair + self.matrix.part()
        self.propensities["drug"].draw(own * self._propensity("treatment"), fit, rng)
        self.propensities["treatment"].draw(own * self._propensity("drug"), fit, rng)
        shared = pair * self._propensity("drug") * self._propensity("treatment")
        shared += self.form.part(self.strong[0].of_cells())
        shared += sum(block.part() for block in self.mechanisms.values())
        # What is borrowed has fitted these very wells: a sample's amplitude would only inflate it.
        gains = shared, shared + self.layout.borrowed
        for block, gain in zip(self.amplitudes.values(), gains, strict=True):
            block.draw(gain, fit, rng)
            block.effects.draw_prior(rng)

    def parameters(self) -> Parameters:
        """A pair's and a matrix's lanes are its shapes, its amplitude, and its strong synergy."""
        drawn = {level: own.effects.values[:, 0] for level, own in self.propensities.items()}
        drawn |= {"odds": self.odds, "rates": np.array([own.rate for own in self.strong])}
        drawn |= {"noise": 1 / self.noise.precisions()}
        form = self.form.effects
        drawn["form"] = (form.values if len(form.values) else form.mean)[0, : form.size]
        blocks = self.mechanisms | {"pair": self.pair, "matrix": self.matrix}
        for level, block in blocks.items():
            drawn |= block.effects.parameters(level)
        for level, block in self.amplitudes.items():
            drawn |= block.effects.parameters(f"{level} amplitude")
        pair, matrix = (own.values[:, None] for own in self.strong)
        drawn["pair"] = np.hstack([drawn["pair"], 0 * pair, pair])
        drawn["matrix"] = np.hstack([drawn["matrix"], drawn.pop("matrix amplitude"), matrix])
        copied = {name: values.astype(np.float32) for name, values in drawn.items()}
        for level in blocks:
            copied[level] = np.rint(copied[level] / STEP).clip(-32767, 32767).astype(np.int16)
        return copied
