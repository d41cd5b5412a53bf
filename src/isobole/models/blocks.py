"""Groups of coefficients under a learned prior: a building block of the samplers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from isobole.models import block_kernels
from isobole.models.block_kernels import Prior, Residuals, Term, draw_groups
from isobole.models.cells import offsets_of, unsigned
from isobole.models.chains import Parameters
from isobole.models.disjoint_kernels import draw_disjoint_groups
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.bulk_random import bulk_gammas, bulk_normals
from isobole.numerics.lanes import WIDTH, table_of_rows

_PRIOR_SHAPE = 2.0  # Of the Gamma prior on a precision: worth four observations.
_GROUPS_AT_A_TIME = 8192
_STRETCHES = (0.5, 0.3, 0.2, 0.1, 0.05, 0.02)


def draw_scale(
    squares: Floats | float, count: Floats | Integers | int, usual: Floats | float, rng: Generator
) -> Floats:
    """A standard deviation, given `count` normal values' sum of squares and its usual size."""
    shape = np.broadcast_to(_PRIOR_SHAPE + np.divide(count, 2), np.shape(squares))
    return np.sqrt((_PRIOR_SHAPE * usual**2 + squares / 2) / rng.standard_gamma(shape))


def draw_normal(precision: Floats, shift: Floats, rng: Generator) -> Floats:
    """Draws with one precision matrix; each column of `shift` is the precision times a mean."""
    noise = np.linalg.cholesky(precision) @ rng.standard_normal(shift.shape)
    return np.linalg.solve(precision, shift + noise)


@dataclass(frozen=True)
class Grouping:
    """Cells sorted into the groups that their keys name."""

    keys: Integers
    offsets: Integers
    cell: Integers

    @classmethod
    def of(cls, cells: Integers, keys: Integers, *, count: int | None = None) -> Self:
        """With `count`, the groups are 0 up to `count`, whether they have cells or not."""
        order = np.argsort(keys, kind="stable")
        groups = np.unique(keys) if count is None else np.arange(count)
        offsets = offsets_of(np.searchsorted(groups, keys[order]), len(groups))
        return cls(groups, offsets, unsigned(cells[order]))

    @cached_property
    def by_size(self) -> Integers:
        return unsigned(np.argsort(np.diff(self.offsets), kind="stable"))

    def term(self, features: Floats) -> Term:
        """The regression of each group's cells on their rows of `features`."""
        gain, only_row = np.ones(len(features), np.float32), np.zeros(len(self.cell), np.uint32)
        return Term(
            self.offsets, self.cell, gain, features, self.cell, table_of_rows(1, 1), only_row
        )


class Effects:
    """`size` coefficients a group, normal about a shared mean with a learned scale a lane."""

    def __init__(
        self,
        groups: int,
        size: int,
        *,
        scale: Floats | float,
        mean_scale: float = 0,
        tails: float = np.inf,
    ) -> None:
        """`tails` are Student-t degrees of freedom, which let a whole group stand out."""
        self.size, self.usual_scale, self.mean_scale, self.tails = size, scale, mean_scale, tails
        self.values, self.mean = table_of_rows(groups), table_of_rows(1)
        self.scale = table_of_rows(1, 1)
        self.scale[0, :size] = scale
        self.group_root, self.stretched = np.ones(groups, np.float32), 1.0

    def draw(self, term: Term, fit: Residuals, rng: Generator) -> None:
        draw_groups(self.values, 0, self.size, term, self.prior(self.mean), fit, rng)

    def prior(self, mean: Floats) -> Prior:
        uncoupled = np.empty(0, np.int64), np.empty((0, 0))
        return Prior(mean, 1 / self.scale, self.group_root, *uncoupled)

    def draw_prior(self, rng: Generator) -> None:
        values, weights = self.values[:, : self.size], self.group_root**2
        mean, scale = self.mean[0, : self.size], self.scale[0, : self.size]
        if self.mean_scale:
            precision = weights.sum() / scale**2 + self.mean_scale**-2
            noise = rng.standard_normal(self.size) * np.sqrt(precision)
            mean[:] = (weights @ values / scale**2 + noise) / precision
        squares = block_kernels.lane_squares(self.values, self.mean, weights)[: self.size]
        scale[:] = draw_scale(squares, len(values), self.usual_scale * self.stretched, rng)
        if np.isfinite(self.tails):
            gamma = bulk_gammas(rng, (self.tails + self.size) / 2, len(values))
            precisions = self.scale**-2 * (np.arange(WIDTH) < self.size)
            squares = block_kernels.group_squares(self.values, self.mean, precisions)
            self.group_root = np.sqrt(2 * gamma / (self.tails + squares))

    def stretch(self, part: Floats, spread: float, fit: Residuals, rng: Generator) -> None:
        """Multiply values and scales by one factor, given what the values add to each cell.

        With few wells a group, scales and values hold each other still, and `draw_prior` crawls.
        """
        weighted = part * fit.root_weight
        information = float(weighted @ weighted)
        pull = float(weighted @ (fit.value * fit.root_weight))
        so_far, factor = np.log(self.stretched), 1.0

        def cost(at: float) -> float:
            prior = ((so_far + np.log(at)) / spread) ** 2 / 2
            return float((at - 1) * (information * (at - 1) / 2 - pull) + prior)

        steps = rng.normal(0, _STRETCHES)
        for step, slack in zip(steps, rng.standard_exponential(len(steps)), strict=True):
            tried = factor * np.exp(step)
            if slack > cost(tried) - cost(factor):
                factor = float(tried)
        fit.value[:] -= (factor - 1) * part
        self.values *= factor
        self.scale *= factor
        self.stretched *= factor

    def parameters(self, name: str) -> Parameters:
        rows = {"": self.values, "_mean": self.mean[0], "_scale": self.scale[0]}
        return {name + part: values[..., : self.size] for part, values in rows.items()}

    def take_prior(self, ended: Parameters, name: str) -> None:
        """Start from what an earlier fit learned."""
        self.values[:, : self.size] = self.mean[:, : self.size] = ended[f"{name}_mean"]
        self.scale[:, : self.size] = ended[f"{name}_scale"]


class DisjointEffects(Effects):
    """Of many groups that share no cell, and so can be drawn side by side."""

    def __init__(
        self, grouping: Grouping, size: int, *, scale: Floats | float, tails: float
    ) -> None:
        super().__init__(len(grouping.keys), size, scale=scale, tails=tails)
        self._order = grouping.by_size

    def draw(self, term: Term, fit: Residuals, rng: Generator) -> None:
        prior = self.prior(self.mean)
        for first in range(0, len(self._order), _GROUPS_AT_A_TIME):
            order = self._order[first : first + _GROUPS_AT_A_TIME]
            rows = -(-len(order) // WIDTH) * self.size
            normals = bulk_normals(rng, rows * WIDTH).reshape(rows, WIDTH)
            draw_disjoint_groups(self.values, self.size, order, term, prior, fit, normals)
