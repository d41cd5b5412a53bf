"""Arrays that carry their derivatives, so that a formula gives its own standard error."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from isobole.numerics.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Estimate:
    value: Floats
    slopes: Any
    """Sparse: a row for each value, and a column for each of the inputs that it rests on."""

    __array_ufunc__ = None  # So that an array on the left leaves the arithmetic to this class.

    @classmethod
    def inputs(cls, values: Floats, chosen: Integers) -> "Estimate":
        rows = np.arange(len(chosen) + 1)
        shape = len(chosen), len(values)
        return cls(values[chosen], sparse.csr_array((np.ones(len(chosen)), chosen, rows), shape))

    def mapped(self, value: Floats, derivative: Floats | float) -> "Estimate":
        """`value`, a function of this estimate that has `derivative`."""
        own = self.slopes
        factors = np.broadcast_to(derivative, len(value)).repeat(np.diff(own.indptr))
        parts = own.data * factors, own.indices, own.indptr
        return Estimate(value, sparse.csr_array(parts, own.shape))

    def __getitem__(self, rows: Integers) -> "Estimate":
        return Estimate(self.value[rows], self.slopes[rows])

    def __add__(self, other: "Estimate | Floats | float") -> "Estimate":
        if isinstance(other, Estimate):
            return Estimate(self.value + other.value, self.slopes + other.slopes)
        return Estimate(self.value + other, self.slopes)

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, -self.slopes)

    def __sub__(self, other: "Estimate | Floats | float") -> "Estimate":
        return self + -other

    def __rsub__(self, other: Floats | float) -> "Estimate":
        return -self + other

    def __mul__(self, other: "Estimate | Floats | float") -> "Estimate":
        if not isinstance(other, Estimate):
            return self.mapped(self.value * other, other)
        value = self.value * other.value
        return self.mapped(value, other.value) + other.mapped(0 * value, self.value)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        return self * other.mapped(1 / other.value, -1 / other.value**2)

    __radd__, __rmul__ = __add__, __mul__

    def log(self) -> "Estimate":
        return self.mapped(np.log(self.value), 1 / self.value)

    def exp(self) -> "Estimate":
        return self.mapped(value := np.exp(self.value), value)

    def where(self, kept: Flags, otherwise: "Estimate") -> "Estimate":
        both = sparse.vstack([self.slopes, otherwise.slopes], format="csr")
        rows = np.arange(len(kept)) + len(kept) * ~kept
        return Estimate(np.where(kept, self.value, otherwise.value), both[rows])

    def means(self, group: Integers) -> "Estimate":
        """The mean of each group. Groups are numbered from 0, and none is empty."""
        counts = np.bincount(group)
        shares = sparse.csr_array((1 / counts[group], (group, np.arange(len(group)))))
        return Estimate(shares @ self.value, shares @ self.slopes)
