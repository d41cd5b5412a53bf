"""What a model is: it fits wells, and its posterior gives draws for any conditions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np
import polars as pl

from isobole.numerics.arrays import Floats
from isobole.numerics.tasks import Jobs
from isobole.wells.space import Conditions, Space

T = TypeVar("T")

LAST = "_last_"
"""Begins the names of the attributes in which `once_per_space` keeps its tables."""


@dataclass(frozen=True)
class Draws:
    """A row for each condition and a column for each posterior draw."""

    mean: Floats
    noise: Floats
    """The scale of a new measurement about `mean`. It broadcasts to the shape of `mean`."""
    degrees_of_freedom: float = np.inf
    """The noise is Student-t; infinity makes it normal."""
    to_readout: Callable[[Floats], Floats] = np.asarray
    """For a model that works on another scale: a rising map from it to viability."""

    @property
    def readout(self) -> Floats:
        """The means as viability, or as the value of a pair."""
        return self.to_readout(self.mean)

    @property
    def noise_variance(self) -> Floats:
        return np.broadcast_to(self.noise**2 / (1 - 2 / self.degrees_of_freedom), self.mean.shape)

    @property
    def scatter(self) -> Floats:
        """A new measurement's standard deviation, on the scale of `readout`."""
        upper = self.to_readout(self.mean + np.sqrt(self.noise_variance))
        return np.maximum(upper - self.readout, 1e-30)


class Posterior(Protocol):
    def draws(self, conditions: Conditions) -> Draws:
        """Column s must be the same draw in every call, so that draws can be combined."""
        ...


class Model(Protocol):
    """What a model of your own must have."""

    def fit(
        self, wells: pl.DataFrame, *, seed: int, jobs: Jobs, start: Posterior | None
    ) -> Posterior:
        """Fit a table of wells. `start` is this model's fit to earlier data, and may be ignored."""
        ...


@runtime_checkable
class KnowsSynergy(Protocol):
    """A posterior whose synergy is more than Bliss, from its own single agents, less its means."""

    def synergy(self, conditions: Conditions, *, learnable: bool) -> Draws:
        """As a fraction. If `learnable`, only the doubt that other wells can settle."""
        ...


class Unexplained(NamedTuple):
    """For each condition, the variances that a linearisation's parameters leave out."""

    pair: Floats
    """Shared by a pair's conditions on every sample."""
    matrix: Floats
    noise: Floats

    def together(self, conditions: Conditions) -> Floats:
        """Each well's error if all are measured: wells of one matrix share theirs."""
        _, group, sizes = np.unique(conditions.matrix_keys, return_inverse=True, return_counts=True)
        return self.noise + (self.pair + self.matrix) * sizes[group]


class Linearisation(Protocol):
    """One sample's predictions as a linear function of a few uncertain parameters."""

    @property
    def covariance(self) -> Floats:
        """The parameters' posterior covariance."""
        ...

    def gradient(self, conditions: Conditions) -> Any:
        """A dense or SciPy sparse array with a row a condition and a column a parameter."""
        ...

    def unexplained(self, conditions: Conditions) -> Unexplained: ...


@runtime_checkable
class Linearisable(Protocol):
    """A posterior that offers more to plate design than the covariance of its draws."""

    def linearised(self, measured: Conditions, sample: int) -> Linearisation:
        """Linearise `sample`, a number in the space of `measured`, the wells that were fitted."""
        ...


def once_per_space(method: Callable[[Any, Space], T]) -> Callable[[Any, Space], T]:
    """Keep a posterior's tables for the space that it was last asked about."""
    slot = LAST + method.__name__

    @wraps(method)
    def remembering(self: Any, space: Space) -> T:
        last = vars(self).get(slot)
        if last is None or last[0] is not space:
            last = vars(self)[slot] = space, method(self, space)
        return last[1]

    return remembering
