"""Fitting the synergy model, and its draws for any conditions."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from isobole.models.chains import Parameters, run_chains
from isobole.models.dose_aware.effect_kernels import add_effects
from isobole.models.excess import tuning
from isobole.models.excess.chain import ExcessChain, Layout
from isobole.models.excess.kernels import Factors, Level, add_interactions
from isobole.models.excess.terms import STEP, Ends
from isobole.models.products import mirror
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.lookup import positions_in
from isobole.numerics.random import stream
from isobole.numerics.tasks import Jobs
from isobole.wells.space import Conditions

_PRIOR_SETS = 251  # Groups with no well share this many sets of draws.
_THINNED_BELOW = 30_000  # With more cells, sweeps are dear and draws differ little.


class Drawn(NamedTuple):
    smooth: Floats
    """Draws of each condition's synergy."""
    detail: Floats
    """The variance of what they leave out of it."""
    noise: Floats
    """The further variance of a well's reading."""


@dataclass(eq=False)
class Excess:
    drawn: Parameters
    groups: dict[str, Integers]
    """The keys of each level's groups that have a well."""
    wells: Floats
    """Of each of those matrices, and a last 0."""
    detail: Floats
    """Each cell's residual, with a wild one tamed, and a last 0."""
    seed: int

    @classmethod
    def fitted(cls, layout: Layout, count: int, seed: int, jobs: Jobs) -> Self:
        chains, drawn = run_chains(
            [ExcessChain(layout, stream(seed, "excess", n)) for n in range(tuning.CHAINS)],
            warm_up=tuning.WARM_UP,
            draws=-(-count // tuning.CHAINS),
            thin=2 if len(layout.excess) < _THINNED_BELOW else 1,
            jobs=jobs,
        )
        drawn = {name: np.ascontiguousarray(values[..., :count]) for name, values in drawn.items()}
        groups = {level: grouping.keys for level, grouping in layout.groups.items()}
        wells = np.append(np.diff(layout.groups["matrix"].offsets), 0).astype(np.float32)
        detail = np.append(np.mean([chain.detail for chain in chains], axis=0), np.float32(0))
        return cls(drawn, groups, wells, detail, seed)

    def factors(self, tables: Ends) -> tuple[Floats, Floats, Floats]:
        """For one space: each treatment's propensity and odds, and each sample's amplitude."""

        def of(level: str, numbers: Integers, known: Floats, unknown: Floats | float) -> Floats:
            last = np.broadcast_to(np.float32(unknown), (1, known.shape[1]))
            return np.vstack([known, last])[positions_in(self.groups[level], numbers)]

        drawn, spreads = self.drawn, (tuning.DRUG_SPREAD, tuning.DOSE_SPREAD)
        drug, dose = (
            of(level, numbers, drawn[level], np.hypot(1, spread))
            for level, numbers, spread in zip(
                ("drug", "treatment"), (tables.drug, tables.treatment), spreads, strict=True
            )
        )
        unseen = self._priors["sample amplitude"][0]
        amplitude = 1 + of("sample", tables.sample, drawn["sample amplitude"][:, 0], unseen)
        return drug * dose, of("drug", tables.drug, drawn["odds"], 1).mean(axis=1), amplitude

    def draws(
        self,
        conditions: Conditions,
        ends: Ends,
        factors: tuple[Floats, Floats, Floats],
        borrowed: Floats,
        cell: Integers,
    ) -> Drawn:
        """Overwrites `borrowed`. `cell` is each condition's place among the measured, or -1."""
        (shapes, forms), (propensity, odds, amplitude) = ends.shapes(), factors
        i, j, k = conditions.first, conditions.second, conditions.sample
        rates = self.drawn["rates"].mean(axis=1)[:, None] * odds[i] * odds[j]
        names = conditions.pair_keys, conditions.matrix_keys
        pair, matrix = (
            Level(
                self.drawn[level], STEP, positions_in(self.groups[level], keys[0]),
                self._priors[level], name % _PRIOR_SETS, -np.expm1(-rate),
            )
            for (level, keys), name, rate in zip(ends.keys().items(), names, rates, strict=True)
        )  # fmt: skip
        liked = self._of_mechanisms(shapes, ends)
        # A matrix's own effects were fitted around the mean of what it borrows.
        left = tuning.BORROWED_DOUBT * (1 + self.wells[matrix.rows]) ** -0.5
        own = Factors(propensity, i, j, amplitude, k)
        add_interactions(
            borrowed, left, liked, shapes, forms, self.drawn["form"], pair, matrix, own
        )

        scatter = self._scatter[ends.sample, ends.bands]
        share, is_measured = (1 - tuning.WELL_NOISE**2 / scatter).clip(0, 1), cell >= 0
        misfit = tuning.MISFIT * borrowed.mean(axis=1)
        detail = share * (1 - share * is_measured) * scatter + misfit**2 + tuning.BROAD**2
        borrowed += (share * self.detail[cell])[:, None]
        return Drawn(borrowed, detail, (1 - share) * scatter + tuning.SHIFT_NOISE**2)

    def normals(self, keys: Integers, variance: Floats) -> Floats:
        """Independent draws about 0, which are the same for a key in every call."""
        return self._normals[keys % _PRIOR_SETS] * np.sqrt(variance, dtype=np.float32)[:, None]

    def _of_mechanisms(self, shapes: Floats, ends: Ends) -> Floats:
        levels = {name: keys for name, keys in ends.mechanism_keys().items() if name in self.drawn}
        totals = np.zeros((len(shapes) if levels else 1, len(self._normals[0])), np.float32)
        for level, both in levels.items():
            for keys in both:
                rows, gated = positions_in(self.groups[level], keys), shapes * (keys >= 0)[:, None]
                add_effects(totals, gated, self.drawn[level], STEP, rows, self._priors[level], keys)
        return totals

    @cached_property
    def _scatter(self) -> Floats:
        """About the smooth shapes: a row a sample, a last row for new ones, and a column a band."""
        known = self.drawn["noise"].mean(axis=-1)
        return np.vstack([known, known.mean(axis=0) if len(known) else known.sum(axis=0) + 0.01])

    @cached_property
    def _normals(self) -> Floats:
        unit = np.ones_like(self.drawn["rates"][:1])
        return _prior_draws(unit, np.inf, stream(self.seed, "detail"))[:, 0]

    @cached_property
    def _priors(self) -> Parameters:
        rng = stream(self.seed, "no well")
        priors = {
            name.removesuffix("_scale"): _prior_draws(scale, tuning.TAILS, rng)
            for name, scale in self.drawn.items()
            if name.endswith("_scale")
        }
        amplitude = priors["matrix amplitude"]
        for level in ("pair", "matrix"):
            evenly = (rng.random(amplitude.shape).argsort() + 0.5) / amplitude.shape[-1]
            priors[level] = np.hstack([priors[level], amplitude, evenly], dtype=np.float32)
        return priors


def _prior_draws(scale: Floats, tails: float, rng: Generator) -> Floats:
    """Student-t draws whose sets have one spread, so that chance favours no unmeasured group."""
    size, count = scale.shape
    halves = rng.standard_normal((_PRIOR_SETS, size, (count + 1) // 2))
    if np.isfinite(tails):
        halves /= np.sqrt(rng.chisquare(tails, halves[:, :1].shape) / tails)
    if halves.shape[-1] > 2 * size:
        root = np.linalg.cholesky(halves @ halves.swapaxes(1, 2) / halves.shape[-1])
        halves = np.linalg.solve(root, halves) / np.sqrt(1 - 2 / tails)
    return mirror(halves * np.sqrt(np.mean(scale**2, axis=1, keepdims=True)), count)
