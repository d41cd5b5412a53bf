"""Draws of the terms by which combinations depart from Bliss."""

import numpy as np
from numpy.random import Generator

from isobole.models.chains import Parameters
from isobole.models.dose_aware import tuning
from isobole.models.dose_aware.cells import Cells
from isobole.models.dose_aware.chain import EFFECT_STEP
from isobole.models.dose_aware.effect_kernels import add_effects, add_sample_effects
from isobole.models.dose_aware.extension import Extended
from isobole.models.dose_aware.shapes import Shapes
from isobole.models.products import mirror, triple_products
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.lookup import positions_in
from isobole.numerics.random import stream
from isobole.wells.space import Conditions

_PRIOR_DRAWS = 509  # Unmeasured pairs and matrices share this many sets of draws.


class GroupEffects:
    """The draws of each pair's and matrix's effects, measured or not."""

    def __init__(self, cells: Cells, drawn: Parameters, signal_to_noise: Floats, seed: int) -> None:
        """`signal_to_noise` sums, for each measured matrix, its cells' squared ratios."""
        self.cells, self._drawn, rng = cells, drawn, stream(seed, "unmeasured")
        # With few matrices a drug, the shared terms fit them better than they will fit new ones.
        drugs_a_matrix = len(cells.space.drugs) / max(len(cells.by_matrix.keys), 1)
        widening = np.sqrt(1 + 2 * min(drugs_a_matrix, 1))
        self._priors = {
            level: _prior_draws(widening * drawn[f"{level}_scale"], rng)
            for level in ("pair", "matrix")
        }
        self._amplitudes = _prior_draws(np.ones_like(drawn["matrix_scale"][:1]), rng)
        precision = np.append(signal_to_noise, 0) + tuning.AMPLITUDE_SPREAD**-2
        self._amplitude_spread = (precision**-0.5).astype(np.float32)

    def add(
        self, level: str, totals: Floats, shapes: Floats, rows: Integers, keys: Integers
    ) -> None:
        add_effects(
            totals, shapes, self._drawn[level], EFFECT_STEP, rows, self._priors[level], keys
        )

    def add_amplitudes(self, totals: Floats, size: Floats, rows: Integers, keys: Integers) -> None:
        """Add the doubt about each interaction's `size` that its matrix's own wells leave."""
        spread, no_rows = (size * self._amplitude_spread[rows])[:, None], np.full_like(rows, -1)
        add_effects(totals, spread, self._drawn["matrix"], 0.0, no_rows, self._amplitudes, keys)


def _prior_draws(scale: Floats, rng: Generator) -> Floats:
    """Student-t, with one mixing weight for all of a group's shapes."""
    halves = scale[:, ::2] * rng.standard_normal((_PRIOR_DRAWS, *scale[:, ::2].shape))
    mixing = rng.chisquare(tuning.EFFECT_TAILS, (_PRIOR_DRAWS, 1, halves.shape[-1]))
    halves /= np.sqrt(mixing / tuning.EFFECT_TAILS)
    return mirror(halves, scale.shape[-1])


class Interactions:
    """The terms for one run of conditions. Draws are along the last axis."""

    def __init__(self, effects: GroupEffects, conditions: Conditions, extended: Extended) -> None:
        self._effects, self._keys, k = effects, conditions.matrix_keys, conditions.sample
        self._shapes = shapes = Shapes.of(conditions, extended.estimated_alone, extended.position)
        pairs, self._matrices = _places_in(effects.cells, conditions, extended)
        self.untried = np.flatnonzero(pairs < 0)
        """The rows whose pair no sample has measured."""
        self.shared = triple_products(
            extended.u, extended.v, k, conditions.first, conditions.second
        )
        """All but each matrix's own part."""
        add_sample_effects(self.shared, shapes.gain, shapes.values, extended.sample_effects, k)
        effects.add("pair", self.shared, shapes.values, pairs, conditions.pair_keys)
        self._size = self.shared.mean(axis=1)

    def add_own(self, totals: Floats) -> None:
        self._effects.add("matrix", totals, self._shapes.values, self._matrices, self._keys)
        self._effects.add_amplitudes(totals, self._size, self._matrices, self._keys)


def _places_in(
    cells: Cells, conditions: Conditions, extended: Extended
) -> tuple[Integers, Integers]:
    """Each condition's place among the measured pairs, and among the matrices, or -1."""
    drug = np.append(extended.known_drug, -1)[conditions.space.drug] + 1
    first, second = drug[conditions.first], drug[conditions.second]
    base = len(cells.space.drugs) + 1
    pairs = np.where((first > 0) & (second > 0), first * base + second, 0)
    matrices = pairs + extended.known_sample[conditions.sample] * base**2
    return positions_in(cells.by_pair.keys, pairs), positions_in(cells.by_matrix.keys, matrices)
