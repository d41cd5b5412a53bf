"""The fitted surfaces of like matrices, in shared arrays.

Most steps on one matrix cost less than calling them does, so they are taken for many at once. The
axes of an array are always in the order: matrix, run, dose of drug 1, dose of drug 2, draw.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.numerics.nuts import CHAINS
from isobole.numerics.random import stream
from isobole.synergy import density_kernels as density
from isobole.synergy.curves import Curve, loewe
from isobole.synergy.experiments import Experiment
from isobole.synergy.fit import Axis, Fit
from isobole.synergy.model import SurfaceModel

Doses = tuple[Floats, Floats]


@dataclass(frozen=True, repr=False)
class Fitted:
    """A matrix with the draws of each of its runs. The matrix is the mean of its runs."""

    experiment: Experiment
    model: SurfaceModel
    fits: tuple[Fit, ...]
    seed: int
    attempts: int

    @property
    def axes(self) -> tuple[Axis, Axis]:
        return self.fits[0].problem.axes

    def random(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, *self.experiment.names, purpose)


class Placed(NamedTuple):
    """Where each well of a stack lies. A place is 0 for no drug, and -1 for a dose off the grid."""

    matrix: Integers
    run: Integers
    place1: Integers
    place2: Integers


@dataclass(frozen=True)
class Stack:
    """Viabilities are shares of the untreated level, and excesses are in points."""

    members: Sequence[Fitted]
    doses: Doses
    scalars: Floats
    """Unconstrained, with a first axis in the order of `density_kernels`."""
    run_viability: Floats
    every: int
    """It has every so many draws of each of its members' chains."""

    @classmethod
    def of(cls, members: Sequence[Fitted], doses: Sequence[Doses], every: int = 1) -> Self:
        """Each matrix at its own positive `doses`."""
        scalars, surfaces = [], []
        for member, own in zip(members, doses, strict=True):
            random = member.random("surface")
            for fit in (whole.thinned(every) for whole in member.fits):
                scalars.append(fit.scalars())
                surfaces.append(fit.surface(*own, random))
        shape = len(members), len(members[0].fits)
        first, second = map(np.array, zip(*doses, strict=True))
        stack = cls(
            members,
            (first, second),
            np.stack(scalars, axis=1).reshape(density.SCALARS, *shape, -1),
            np.array(surfaces).reshape(*shape, *surfaces[0].shape),
            every,
        )
        return (
            stack if stack.model.interaction else replace(stack, run_viability=stack._run_bliss())
        )

    def only(self, chosen: Flags) -> Self:
        if chosen.all():
            return self
        return type(self)(
            [member for member, is_kept in zip(self.members, chosen, strict=True) if is_kept],
            (self.doses[0][chosen], self.doses[1][chosen]),
            self.scalars[:, chosen],
            self.run_viability[chosen],
            self.every,
        )

    def thinned(self, every: int) -> Self:
        if every == 1:
            return self
        kept = np.arange(self.scalars.shape[-1]).reshape(-1, CHAINS)[::every].ravel()
        scalars, surfaces = (each.take(kept, -1) for each in (self.scalars, self.run_viability))
        return replace(self, scalars=scalars, run_viability=surfaces, every=self.every * every)

    def at_all_doses(self, every: int = 1) -> Self:
        """With those that were only measured alone."""
        doses = [(member.axes[0].doses, member.axes[1].doses) for member in self.members]
        if tuple(map(len, doses[0])) == self.run_viability.shape[2:4]:
            return self.thinned(every)
        return self.of(self.members, doses, self.every * every)

    @property
    def model(self) -> SurfaceModel:
        return self.members[0].model

    @cached_property
    def readings(self) -> Floats:
        """Both doses and the viability of each well, matrix by matrix and run by run."""
        runs = [wells for member in self.members for wells in member.experiment.runs]
        return np.array([np.concatenate(column) for column in zip(*runs, strict=True)])

    @cached_property
    def wells(self) -> Placed:
        counts = [len(run.viability) for member in self.members for run in member.experiment.runs]
        matrix, run = (at.repeat(counts) for at in np.indices(self.scalars.shape[1:3]))
        places = []
        for grid, dose in zip(self.doses, self.readings[:2], strict=True):
            place = np.where(dose > 0, -1, 0)
            for n, level in enumerate(grid.T, 1):
                place[dose == level[matrix]] = n
            places.append(place)
        return Placed(matrix, run, *places)

    @cached_property
    def measured(self) -> Flags:
        """Whether each run measured each pair of doses."""
        measured = np.zeros(self.run_viability.shape[:-1], bool)
        wells = np.array(self.wells)
        matrix, run, place1, place2 = wells[:, wells[2:].min(axis=0) > 0]
        measured[matrix, run, place1 - 1, place2 - 1] = True
        return measured

    @cached_property
    def run_weights(self) -> Floats:
        """A cell is the mean of the runs that measured it, or of all if none did."""
        counted = self.measured | ~self.measured.any(axis=1, keepdims=True)
        return counted / counted.sum(axis=1, keepdims=True)

    def over_runs(self, grids: Floats) -> Floats:
        if grids.shape[1] == 1:
            return grids[:, 0]
        return np.asarray(np.einsum("mrij,mrijd->mijd", self.run_weights, grids))

    @cached_property
    def scored(self) -> Flags:
        """The cells that `synergy` is the mean of."""
        return np.asarray(self.measured.any(axis=1) | self.model.paper)

    @cached_property
    def curves(self) -> list[Curve]:
        """Each drug's, in its doses' unit, with one place on the axis of doses."""
        gains = np.array([[fit.problem.target.gains for fit in m.fits] for m in self.members])
        curves, scalars = [], self.scalars[..., None, :]
        for drug in (0, 1):
            scales = np.array([member.axes[drug][1:] for member in self.members])
            centre, stretch = scales.T[..., None, None, None]
            logit = scalars[density.BOTTOM + drug]
            bottom = (1 + np.tanh(logit / 2)) / 2 + gains[..., drug, None, None] * np.exp(logit)
            slope = np.exp(scalars[density.SLOPE + drug]) * stretch
            curves.append(Curve(bottom, slope, scalars[density.MIDPOINT + drug] / stretch + centre))
        return curves

    @cached_property
    def log_doses(self) -> list[Floats]:
        """Shaped to meet `curves`."""
        return [np.log10(doses)[:, None, :, None] for doses in self.doses]

    @cached_property
    def alone(self) -> list[Floats]:
        """Each run's viability under each drug alone."""
        return [curve.at(x) for curve, x in zip(self.curves, self.log_doses, strict=True)]

    @cached_property
    def untreated(self) -> Floats:
        """Each run's untreated level."""
        return np.exp(self.scalars[density.UNTREATED])

    @cached_property
    def noise(self) -> Floats:
        """The squared scale of a well's noise is the first of these plus the second times f."""
        noise = self.members[0].fits[0].problem.target.noise
        ratio = np.exp(self.scalars[density.NOISE_RATIO])
        scale = np.exp(2 * self.scalars[density.NOISE]) / (1 + noise.normalised * ratio)
        return np.array([scale * ratio + noise.floor, scale])

    @cached_property
    def run_expected(self) -> Floats:
        """By Bliss. For a readout with no ceiling it is by Loewe."""
        has_ceiling = self.members[0].experiment.ceiling
        return self._run_bliss() if has_ceiling else self._run_loewe(np.ones_like(self.scored))

    @cached_property
    def viability(self) -> Floats:
        return self.over_runs(self.run_viability)

    @cached_property
    def expected(self) -> Floats:
        return self.over_runs(self.run_expected)

    @cached_property
    def hsa(self) -> Floats:
        return self.over_runs(np.minimum(self.alone[0][:, :, :, None], self.alone[1][:, :, None]))

    @cached_property
    def loewe(self) -> Floats:
        """Only at the scored cells."""
        return self.over_runs(self._run_loewe(self.scored))

    @cached_property
    def synergy(self) -> Floats:
        return self.excess(self.expected)

    def excess(self, expected: Floats) -> Floats:
        """The mean over the scored cells of how far viability lies below a reference."""
        weights = 100 * self.scored / self.scored.sum(axis=(1, 2), keepdims=True)
        return _summed(weights, expected) - _summed(weights, self.viability)

    def quantities(self) -> dict[str, Floats]:
        """Draws of the summaries, but for Loewe's, and of the parameters."""
        weights = 100 * _trapezoid(self.doses[0])[:, :, None] * _trapezoid(self.doses[1])[:, None]
        found = {
            "synergy": self.synergy,
            "synergy_hsa": self.excess(self.hsa),
            "untreated": self.untreated.mean(axis=1),
            "rvus_f": 100 - _summed(weights, self.viability),
            "rvus_p0": 100 - _summed(weights, self.expected),
        }
        for name, expected in (("vus", self.expected), ("vus_hsa", self.hsa)):
            delta = self.viability - expected
            whole = _summed(weights, delta)
            below = _summed(weights, np.minimum(delta, 0, out=delta))
            found |= {f"{name}_delta": whole, f"{name}_syn": below}
            found[f"{name}_ant"] = np.maximum(whole - below, 0)
        for drug, (curve, x) in enumerate(zip(self.curves, self.log_doses, strict=True), 1):
            own = curve.mean_inhibition(x[:, :, :1], x[:, :, -1:]), *curve[:3]
            for name, draws in zip(("dss", "bottom", "slope", "log10_ec50"), own, strict=True):
                found[f"{name}_{drug}"] = draws[:, :, 0].mean(axis=1)
        scalars = np.exp(self.scalars[density.NOISE : density.ALPHA]).mean(axis=2)
        names = "noise_sd", "noise_ratio", "length_scale", "amplitude"
        return found | dict(zip(names, scalars, strict=True))

    def _run_bliss(self) -> Floats:
        return self.alone[0][:, :, :, None] * self.alone[1][:, :, None]

    def _run_loewe(self, wanted: Flags) -> Floats:
        """Loewe has no expectation for a drug that raises the signal, and HSA stands in."""
        matrix, row, column = np.nonzero(wanted)
        first, second = (Curve(*(part[matrix] for part in own[:3])) for own in self.curves)
        x1, x2 = self.log_doses[0][matrix, :, row, None], self.log_doses[1][matrix, :, column, None]
        expected = loewe(first, x1, second, x2, halvings=10)
        if (raised := (first.bottom > 1) | (second.bottom > 1)).any():
            expected = np.where(raised, np.minimum(first.at(x1), second.at(x2)), expected)
        grids = np.zeros(self.run_viability.shape)
        grids[matrix, :, row, column] = expected[:, :, 0]
        return grids


def with_edges(interior: Floats, first: Floats, second: Floats) -> Floats:
    """Grids of draws with a first row and column for the single agents, and 1 for no drug."""
    *leading, rows, columns, draws = interior.shape
    whole = np.empty((*leading, rows + 1, columns + 1, draws), np.float32)
    whole[..., 0, 0, :], whole[..., 1:, 1:, :] = 1, interior
    whole[..., 1:, 0, :], whole[..., 0, 1:, :] = first, second
    return whole


def _summed(weights: Floats, grids: Floats) -> Floats:
    """Each matrix's weighted sum over its cells, draw by draw."""
    count, *_, draws = grids.shape
    return (weights.reshape(count, 1, -1) @ grids.reshape(count, -1, draws))[:, 0]


def _trapezoid(doses: Floats) -> Floats:
    if doses.shape[1] == 1:
        return np.ones_like(doses)
    x = np.log10(np.hstack([doses[:, :1], doses, doses[:, -1:]]))
    return (x[:, 2:] - x[:, :-2]) / (2 * (x[:, -1:] - x[:, :1]))
