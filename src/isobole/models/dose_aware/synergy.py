"""The synergy model on top of the dose-aware one, which lends it curves and shared interactions."""

from typing import NamedTuple

import numpy as np

from isobole.models.dose_aware.cells import Cells
from isobole.models.dose_aware.effect_kernels import add_sample_effects
from isobole.models.dose_aware.extension import Extended, Extension
from isobole.models.dose_aware.shapes import Shapes
from isobole.models.dose_aware.tuning import FURTHEST_POSITION
from isobole.models.excess import tuning
from isobole.models.excess.chain import Layout
from isobole.models.excess.posterior import Excess
from isobole.models.excess.terms import Ends
from isobole.models.mechanisms import numbers_of
from isobole.models.products import triple_products
from isobole.models.protocol import Draws, once_per_space
from isobole.numerics.arrays import Floats
from isobole.numerics.lookup import positions_in
from isobole.numerics.random import stream
from isobole.numerics.tasks import Jobs
from isobole.wells.space import Conditions, Space


class _InSpace(NamedTuple):
    """By one space's samples and treatments."""

    ends: Ends
    usual: Floats
    doubt: Floats


class SynergyStage:
    def __init__(self, cells: Cells, extension: Extension, jobs: Jobs) -> None:
        self._extension, space = extension, cells.space
        is_paired, curves = cells.conditions.is_combination, extension.drawn["alone"]
        paired, singles = cells.only(is_paired), cells.conditions[~is_paired]
        self._order = np.append(np.argsort(paired.conditions.keys), -1)
        self._keys = paired.conditions.keys[self._order[:-1]]

        # A fitted curve leans towards its combinations, and would hide part of their synergy.
        measured = np.full(curves.shape[:2], np.nan, np.float32)
        measured[singles.sample, singles.second] = cells.viability[~is_paired]
        measured[np.abs(measured - curves.mean(axis=-1)) > tuning.WILD_SINGLE_AGENT] = np.nan
        self._measured = measured
        alone = np.where(np.isnan(measured), curves.mean(axis=-1), measured)
        self._onsets = _onsets(space, alone)
        self._doubt = _doubt_of_curves(measured, curves, paired.conditions)
        self._usual = _usual_interactions(paired.conditions, extension.to(space), extension.seed)

        wells = 2 * len(self._keys) / max(len(np.union1d(cells.first, cells.second)), 1)
        density = wells / tuning.WELLS_TO_BORROW / np.sqrt(max(len(space.samples), 1))
        self._trust = float(density**3 / (1 + density**3))
        means = [self._borrowed(chunk).mean(axis=1) for chunk in paired.conditions.chunks()]
        borrowed = np.concatenate([np.empty(0, np.float32), *means])
        layout = Layout(paired, Ends.of(paired.conditions, self._in_space(space).ends), borrowed)
        self.excess = Excess.fitted(layout, curves.shape[-1], extension.seed, jobs)

    def draws(self, conditions: Conditions, *, learnable: bool) -> Draws:
        own, k = self._in_space(conditions.space), conditions.sample
        ends = Ends.of(conditions, own.ends)
        keys = Conditions(self._extension.known, ends.sample, *ends.treatment).keys
        keys[(ends.sample < 0) | (ends.treatment < 0).any(axis=0)] = -1
        cell, factors = self._order[positions_in(self._keys, keys)], self._factors(conditions.space)
        draws = self.excess.draws(conditions, ends, factors, self._borrowed(conditions), cell)
        if learnable:
            return Draws(draws.smooth, np.sqrt(draws.detail + draws.noise)[:, None])
        by_end = own.doubt[k, np.array([conditions.first, conditions.second])]
        variance = draws.detail + np.sum((by_end * ends.alone[::-1]) ** 2, axis=0)
        drawn = self.excess.normals(conditions.keys, variance)
        return Draws(np.add(drawn, draws.smooth, out=drawn), np.sqrt(draws.noise)[:, None])

    def _borrowed(self, conditions: Conditions) -> Floats:
        usual, k = self._in_space(conditions.space).usual, conditions.sample
        draws = _shared(conditions, self._extension.to(conditions.space))
        draws -= (usual[k, conditions.first] + usual[k, conditions.second])[:, None]
        draws *= self._trust
        return draws

    @once_per_space
    def _factors(self, space: Space) -> tuple[Floats, Floats, Floats]:
        return self.excess.factors(self._in_space(space).ends)

    @once_per_space
    def _in_space(self, space: Space) -> _InSpace:
        extended = self._extension.to(space)
        sample, place = extended.known_sample, extended.place
        treatment = np.where(place % 1 == 0, place, -1).astype(np.int64)

        def own(table: Floats, unknown: float) -> Floats:
            return np.pad(table, (0, 1), constant_values=unknown)[sample][:, treatment]

        measured = own(self._measured, np.nan)
        alone = np.where(np.isnan(measured), extended.alone.mean(axis=-1), measured).clip(0, 1)
        drug = np.append(extended.known_drug, -1)[space.drug]
        mechanism = numbers_of(space.drugs, self._extension.mechanisms)[space.drug]
        position = extended.position.clip(-FURTHEST_POSITION, FURTHEST_POSITION).astype(np.float32)
        usual = own(self._usual, 0)
        if len(self._usual):
            usual[sample < 0] = np.append(self._usual.mean(axis=0), 0)[treatment]
        below = (self._onsets[sample][:, drug] - space.log_dose).astype(np.float32)
        below = np.where(drug < 0, (1 - position) / 2, below).clip(min=0)
        ends = Ends(sample, treatment, drug, mechanism, alone, position, below)
        return _InSpace(ends, usual, own(self._doubt, 0))


def _shared(conditions: Conditions, extended: Extended) -> Floats:
    """Draws of the excess that the low-rank term and the sample's own shapes give."""
    shapes, k = (
        Shapes.of(conditions, extended.estimated_alone, extended.position),
        conditions.sample,
    )
    totals = triple_products(extended.u, extended.v, k, conditions.first, conditions.second)
    add_sample_effects(totals, -shapes.gain, -shapes.values, extended.sample_effects, k)
    return totals


def _usual_interactions(paired: Conditions, extended: Extended, seed: int) -> Floats:
    """By sample and treatment. What a treatment does with every partner alike is no synergy."""
    usual = np.zeros(extended.alone.shape[:2], np.float32)
    combined = np.union1d(paired.first, paired.second)
    every = np.arange(1, paired.space.treatment_count)
    partners = stream(seed, "partners").permutation(combined)[: tuning.PARTNERS]
    for k in range(len(usual)) if len(combined) else ():
        block = Conditions.of(paired.space, k, every[:, None], partners)
        means = np.concatenate([_shared(chunk, extended).mean(axis=1) for chunk in block.chunks()])
        medians = np.median(means.reshape(len(every), -1), axis=1)
        usual[k, every] = medians - np.median(medians[combined - 1]) / 2
    return usual


def _onsets(space: Space, alone: Floats) -> Floats:
    """By sample and drug, the log dose from which it acts, or else its highest.

    A last row serves new samples, and a last column new drugs.
    """
    onsets = np.zeros((len(alone) + 1, len(space.drugs) + 1))
    for d in range(len(space.drugs)) if len(alone) else ():
        own = space.treatments_of(d)
        doses, backwards = space.log_dose[own], alone[:, own][:, ::-1]
        falling = np.maximum.accumulate(backwards, axis=1)[:, ::-1]
        before, after = falling[:, :-1], falling[:, 1:]
        passed = (before - tuning.ONSET) / np.maximum(before - after, 1e-6)
        onsets[:-1, d] = doses[0] + passed.clip(0, 1) @ np.diff(doses)
        onsets[-1, d] = onsets[:-1, d].mean()
    return onsets


def _doubt_of_curves(measured: Floats, curves: Floats, paired: Conditions) -> Floats:
    """The error of each single agent that was combined on a sample, but not measured alone.

    Combinations cannot settle it: they look the same if the drug helps every partner alike. Between
    two measured doses it may lie anywhere from the one's viability to the other's.
    """
    space, doubt = paired.space, np.zeros_like(measured)
    doubt[np.tile(paired.sample, 2), np.append(paired.first, paired.second)] = 1
    doubt *= np.isnan(measured) * curves.std(axis=-1)
    order, is_known = np.arange(len(space.drug)), ~np.isnan(measured)
    below = np.maximum.accumulate(np.where(is_known, order, 0), axis=1)
    above = np.minimum.accumulate(np.where(is_known, order, order[-1])[:, ::-1], axis=1)[:, ::-1]
    k, i = np.nonzero((doubt > 0) & (space.drug[below] == space.drug[above]))
    low, high, x = below[k, i], above[k, i], space.log_dose
    share = (x[i] - x[low]) / (x[high] - x[low])
    between = np.abs(measured[k, high] - measured[k, low]) * np.sqrt(share * (1 - share) / 3)
    doubt[k, i] = np.fmax(doubt[k, i], between)
    return doubt
