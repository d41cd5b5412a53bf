"""How a drug's effects at its different doses are correlated."""

import numpy as np
from numpy.random import Generator

from isobole.errors import InputError
from isobole.models.chains import Parameters
from isobole.models.dose_aware import tuning
from isobole.numerics.arrays import Floats, Integers
from isobole.wells.space import Space

MOST_LEVELS = 64

# Each drug picks a Matérn 3/2 length, in decades of dose, and a share of independent variance.
_LENGTH, _NUGGET = (grid.ravel() for grid in np.meshgrid(tuning.LENGTHS, tuning.NUGGETS))
CHOICES = len(_LENGTH)
_USUAL_CHOICE = int(np.flatnonzero((_LENGTH == 1.2) & (_NUGGET == 0.02))[0])
_NARROWEST_HALF_RANGE = 0.3


def correlations(log_doses: Floats) -> Floats:
    """The correlation matrix of these doses under each choice."""
    distance = np.sqrt(3) * np.abs(log_doses[:, None] - log_doses) / _LENGTH[:, None, None]
    nugget = _NUGGET[:, None, None]
    return (1 - nugget) * (1 + distance) * np.exp(-distance) + nugget * np.eye(len(log_doses))


def positions(log_doses: Floats, tested: Floats) -> Floats:
    """Log doses on a scale where the tested range runs from -1 to 1."""
    half_range = max(np.ptp(tested) / 2, _NARROWEST_HALF_RANGE)
    return (log_doses - (tested.max() + tested.min()) / 2) / half_range


class DoseAxes:
    """Block-diagonal matrices over treatments, stored as bands: row i holds its drug's columns."""

    def __init__(self, space: Space) -> None:
        self.first_treatment, self.levels = space.first_treatment, np.diff(space.first_treatment)
        count, width = space.treatment_count, self.levels.max(initial=1)
        if width > MOST_LEVELS:
            raise InputError(
                f"{space.drugs[self.levels.argmax()]} has {width} dose levels; the dose-aware "
                f"model takes at most {MOST_LEVELS} a drug. Round its doses."
            )
        self.drug = space.drug + 1
        """Each treatment's drug, counted from 1 so that no drug is 0."""
        self.position, self.columns = np.zeros(count), np.zeros((count, width), np.int64)
        self.precision, self.root = np.zeros((2, CHOICES, count, width))
        self.log_determinant = np.zeros((CHOICES, len(space.drugs) + 1))
        for d, levels in enumerate(self.levels):
            own = space.treatments_of(d)
            self.position[own] = positions(space.log_dose[own], space.log_dose[own])
            self.columns[own, :levels] = np.arange(own.start, own.stop)
            matrices = correlations(space.log_dose[own])
            self.precision[:, own, :levels] = np.linalg.inv(matrices)
            self.root[:, own, :levels] = np.linalg.cholesky(matrices)
            self.log_determinant[:, d + 1] = np.linalg.slogdet(matrices)[1]

    def scatter(self, curves: Floats) -> Floats:
        """The band of the sum of the rows' outer products."""
        by_treatment = np.ascontiguousarray(curves.T)
        return np.einsum("ir,imr->im", by_treatment, by_treatment[self.columns])

    def times(self, band: Floats, curves: Floats) -> Floats:
        """Multiply each row of `curves` by the band's matrix."""
        return np.einsum("im,imr->ri", band, np.ascontiguousarray(curves.T)[self.columns])

    def sum_by_drug(self, values: Floats) -> Floats:
        """Sum the last axis over each drug's treatments, no drug first."""
        return np.add.reduceat(values, np.append(0, self.first_treatment[:-1]), axis=-1)


class Smoothness:
    """Each drug's choice of correlation for one kind of curve, and how common each choice is."""

    def __init__(self, axes: DoseAxes) -> None:
        self.axes, self.shares = axes, np.full(CHOICES, 1 / CHOICES)
        self.choose(np.full(len(axes.levels) + 1, _USUAL_CHOICE))

    def choose(self, choice: Integers) -> None:
        self.choice = choice
        chosen = choice[self.axes.drug], np.arange(len(self.axes.drug))
        self.precision, self.root = self.axes.precision[chosen], self.axes.root[chosen]

    def draw(self, scatter: Floats, curves: int, rng: Generator) -> None:
        """Choose again, given the scatter of that many curves of unit variance."""
        axes = self.axes
        squares = axes.sum_by_drug(np.einsum("cim,im->ci", axes.precision, scatter))
        log_odds = np.log(self.shares)[:, None] - (squares + curves * axes.log_determinant) / 2
        self.choose((log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=0))
        self.shares = rng.dirichlet(np.bincount(self.choice[1:], minlength=CHOICES) + 0.3) + 1e-12

    def parameters(self, kind: str) -> Parameters:
        return {f"{kind}_choice": self.choice, f"{kind}_shares": self.shares}

    def take(self, ended: Parameters, kind: str, drug: Integers) -> None:
        """Start from an earlier fit, in which each drug had the number `drug`, or -1."""
        self.shares = ended[f"{kind}_shares"]
        self.choose(np.where(drug >= 0, ended[f"{kind}_choice"][drug].astype(int), self.choice))
