"""One set of wells under one model: its density, its draws, and their surfaces."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.chain_lanes import blank_rows
from isobole.numerics.nuts import CHAINS, Effort, sample
from isobole.synergy import density_kernels as density
from isobole.synergy.density_kernels import Target
from isobole.synergy.field_kernels import KERNELS
from isobole.synergy.model import (
    GAIN,
    FirstLook,
    Prior,
    SurfaceModel,
    robust_tail,
    scalar_priors,
    well_constant,
)
from isobole.synergy.noise_kernels import LIKELIHOODS, Noise

_NARROWEST_RANGE = 2.0  # Decades. A narrower range of doses is stretched to this.
_NOISE_FLOOR = 0.01  # Clipped or copied values would otherwise drive the noise to zero.
_MOST_REPLICATES = 32
_RAISED = 1.06
_LEAST_LEVEL = 0.1


class Wells(NamedTuple):
    dose1: Floats
    dose2: Floats
    viability: Floats

    def combined_doses(self) -> tuple[Floats, Floats]:
        """Each drug's distinct doses among the wells that have both."""
        both = (self.dose1 > 0) & (self.dose2 > 0)
        return _distinct(self.dose1[both]), _distinct(self.dose2[both])


class Axis(NamedTuple):
    """A drug's doses, and the scale on which the priors see them."""

    doses: Floats
    """Distinct, positive and ascending."""
    centre: float
    stretch: float

    @classmethod
    def of(cls, doses: Floats, model: SurfaceModel) -> "Axis":
        distinct = _distinct(doses[doses > 0])
        if model.paper:
            return cls(distinct, 0.0, 1.0)
        low, high = math.log10(distinct[0]), math.log10(distinct[-1])
        stretch = _NARROWEST_RANGE / max(high - low, 0.3) if high > low else 1.0
        return cls(distinct, (low + high) / 2, max(stretch, 1.0))

    def x(self, doses: Floats) -> Floats:
        return (np.log10(doses) - self.centre) * self.stretch


@dataclass(frozen=True)
class Problem:
    target: Target
    axes: tuple[Axis, Axis]
    combined: tuple[Floats, Floats]
    """The doses of each drug at which the latent field is sampled."""
    start: Floats
    scales: Floats

    def log_density(self, points: Floats) -> Floats:
        return self.evaluate(points)[0]

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """Log densities and gradients at points shaped like draws: (count, parameters, chains)."""
        values, gradients = np.empty((len(points), CHAINS)), np.empty(points.shape)
        density.evaluate(self.target, np.ascontiguousarray(points), values, gradients)
        return values, gradients

    def sample(
        self, effort: Effort, random: np.random.Generator, *, fixed: bool = False
    ) -> Iterator["Fit"]:
        """Ever longer fits, as far as `effort` allows, by NUTS or by `fixed` trajectories."""
        advance = partial(density.advance_fixed if fixed else density.advance, self.target)
        for chains in sample(advance, self.start, self.scales, effort, random):
            yield Fit(self, *chains)


@dataclass(frozen=True)
class Fit:
    """Arrays of draws have them on the last axis, with the chains interleaved."""

    problem: Problem
    draws: Floats
    divergences: int

    def scalars(self) -> Floats:
        """Every scalar, unconstrained, in the order of `density_kernels`."""
        target = self.problem.target
        values = np.repeat(target.fixed[:, None], len(self.draws) * CHAINS, axis=1)
        free = self.draws[:, : len(target.free)]
        values[target.free] = free.swapaxes(0, 1).reshape(len(target.free), -1)
        return values

    def thinned(self, every: int) -> "Fit":
        return Fit(self.problem, np.ascontiguousarray(self.draws[::every]), self.divergences)

    def surface(self, doses1: Floats, doses2: Floats, random: np.random.Generator) -> Floats:
        """Viability, as a share of the untreated level, at every pair of these positive doses."""
        problem = self.problem
        order1, order2 = map(_combined_first, problem.combined, (doses1, doses2))
        target = problem.target._replace(
            x=np.concatenate([problem.axes[0].x(order1), problem.axes[1].x(order2)]),
            doses1=len(order1),
            scratch=blank_rows(density.scratch_rows(len(order1), len(order2))),
        )
        shape = len(order1), len(order2)
        out = np.empty((*shape, len(self.draws) * CHAINS))
        density.fill_surface(target, self.draws, random, np.empty((*shape, CHAINS)), out)
        return out[_places(order1, doses1)[:, None], _places(order2, doses2)]


def pose(
    wells: Wells, axes: tuple[Axis, Axis], model: SurfaceModel, measured_ratio: float | None = None
) -> Problem:
    """Lay out wells and a model for the kernels."""
    in_field = (wells.dose1 > 0) & (wells.dose2 > 0) & model.interaction
    combined = _distinct(wells.dose1[in_field]), _distinct(wells.dose2[in_field])
    order1, order2 = map(_combined_first, combined, (axis.doses for axis in axes))
    none = len(order1) + len(order2)
    place1, place2 = _places(order1, wells.dose1), _places(order2, wells.dose2)
    entry = np.where(in_field, place1 * len(combined[1]) + place2, -1)
    place1 = np.where(wells.dose1 > 0, place1, none)
    place2 = np.where(wells.dose2 > 0, place2 + len(order1), none)
    cells, viability = _cells(np.array([place1, place2, entry]), wells.viability, model)

    look = FirstLook() if model.paper else _first_look(wells)
    scalars = sorted(scalar_priors(model, measured_ratio, look).items())
    priors = {place: prior for place, prior in scalars if isinstance(prior, Prior)}
    field_size = len(combined[0]) * len(combined[1])
    target = Target(
        x=np.concatenate([axes[0].x(order1), axes[1].x(order2)]),
        doses1=len(order1),
        combined1=len(combined[0]),
        combined2=len(combined[1]),
        cells=cells,
        viability=viability,
        fixed=np.array([0.0 if isinstance(prior, Prior) else prior for _, prior in scalars]),
        free=np.array(list(priors)),
        priors=np.array([prior.numbers for prior in priors.values()], float),
        gains=GAIN * np.array(look.rises),
        kernel=KERNELS.index(model.kernel),
        noise=_noise(model),
        constant=sum(prior.constant for prior in priors.values())
        + len(viability) * well_constant(model.likelihood)
        + field_size * well_constant("normal"),
        scratch=blank_rows(density.scratch_rows(len(order1), len(order2))),
    )
    starts = {place: prior.start for place, prior in priors.items()}
    for drug, axis in enumerate(axes):
        starts[density.MIDPOINT + drug] = float(axis.x(axis.doses[[0, -1]]).mean())
    start = np.array([*starts.values(), *[0.0] * field_size])
    scales = np.array([*(prior.scale for prior in priors.values()), *[0.3] * field_size])
    return Problem(target, axes, combined, start, scales)


def _first_look(wells: Wells) -> FirstLook:
    """A curve that might either rise or fall has two modes, which short chains do not cross."""
    series = []
    for dose, other in ((wells.dose1, wells.dose2), (wells.dose2, wells.dose1)):
        alone = (dose > 0) & (other == 0)
        level = np.searchsorted(_distinct(dose[alone]), dose[alone])
        series.append(np.bincount(level, wells.viability[alone]) / np.bincount(level))
    controls = wells.viability[(wells.dose1 == 0) & (wells.dose2 == 0)]
    lowest = sorted(float(means[0]) for means in series)
    median: float | None
    if len(controls):
        median = max(statistics.median(controls.tolist()), _LEAST_LEVEL)
        untreated = median if len(controls) > 2 else sorted([1, lowest[1], median])[1]
    else:  # Drugs can only be told from a level below 1 by untreated wells.
        untreated, median = max(lowest[0], 1), None
    rises = (min(m[len(m) // 2 :].mean(), m[-1]) > _RAISED * untreated for m in series)
    return FirstLook(untreated, median, tuple(map(bool, rises)))


def _distinct(doses: Floats) -> Floats:
    """For so few, this takes a fraction of the time of `np.unique`."""
    return np.array(sorted(set(doses.tolist())))


def _combined_first(combined: Floats, doses: Floats) -> Floats:
    return np.array([*combined, *sorted(set(doses.tolist()).difference(combined.tolist()))])


def _places(order: Floats, doses: Floats) -> Integers:
    ascending = np.argsort(order)
    return ascending[np.searchsorted(order[ascending], doses)]


def _cells(keys: Integers, viability: Floats, model: SurfaceModel) -> tuple[Integers, Floats]:
    """Group wells by their column of `keys`.

    A pool of hundreds of controls or single agents would dictate the noise and the curves' shape,
    so evenly spaced quantiles stand for it.
    """
    order = np.lexsort((viability, keys[1], keys[0]))
    keys = keys[:, order]
    ends = np.append(np.flatnonzero((keys[:, 1:] != keys[:, :-1]).any(axis=0)) + 1, len(order))
    starts = np.append(0, ends[:-1])
    counts = ends - starts
    if not model.paper and counts.max() > _MOST_REPLICATES:
        kept = np.minimum(counts, _MOST_REPLICATES)
        cell = np.arange(len(kept)).repeat(kept)
        rank = np.arange(len(cell)) - (kept.cumsum() - kept)[cell]
        chosen = starts[cell] + ((rank + 0.5) * counts[cell] / kept[cell]).astype(int)
        order, counts = order[chosen], kept
    cells = np.vstack([keys[:, starts], counts.cumsum()]).T
    return np.ascontiguousarray(cells, np.int64), viability[order]


def _noise(model: SurfaceModel) -> Noise:
    return Noise(
        LIKELIHOODS.index(model.likelihood),
        float(not (model.paper and model.heteroscedastic)),
        0.0 if model.paper else _NOISE_FLOOR**2,
        *robust_tail(model.robust_mass),
    )
