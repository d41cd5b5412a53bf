"""The log-logistic curve and what follows from it. Arguments broadcast against each other."""

import math
from typing import NamedTuple

import numpy as np

from isobole.numerics.arrays import Floats
from isobole.numerics.chain_lanes import WIDTH
from isobole.synergy.curve_kernels import solve_loewe

_LN10 = math.log(10)


class Curve(NamedTuple):
    bottom: Floats
    slope: Floats
    midpoint: Floats
    """log10 EC50."""
    top: Floats | float = 1.0

    def at(self, x: Floats) -> Floats:
        """Viability at log10 doses."""
        odds = np.exp(np.minimum(_LN10 * self.slope * (x - self.midpoint), 700))
        return self.bottom + (self.top - self.bottom) / (1 + odds)

    def mean_inhibition(self, low: Floats, high: Floats) -> Floats:
        """In percent, between two log10 doses: the DSS, or relative inhibition."""
        steepness, width = _LN10 * self.slope, np.maximum(high - low, 1e-6)
        start = steepness * (low - self.midpoint)
        area = np.logaddexp(0, start + steepness * width) - np.logaddexp(0, start)
        return 100 * (1 - self.top + (self.top - self.bottom) * area / (steepness * width))

    def reaching(self, viability: float) -> Floats:
        """The log10 dose that gives `viability`; infinite if none does."""
        with np.errstate(divide="ignore"):
            odds = (self.top - viability) / np.maximum(viability - self.bottom, 0)
        return self.midpoint + np.log10(odds) / self.slope


def loewe(first: Curve, x1: Floats, second: Curve, x2: Floats, *, halvings: int = 32) -> Floats:
    """The viability that Loewe additivity expects at two log10 doses."""
    parts = [
        part
        for curve, x in ((first, x1), (second, x2))
        for part in (curve.bottom, 1 / curve.slope, _LN10 * (x - curve.midpoint))
    ]
    shape = np.broadcast_shapes(*(part.shape for part in parts))
    size = math.prod(shape)
    terms = np.empty((len(parts), size + -size % WIDTH))
    terms[:, size:] = 1
    for row, part in zip(terms, parts, strict=True):
        row[:size].reshape(shape)[...] = part
    viability = np.full(terms.shape[1], 0.5)
    solve_loewe(terms, halvings, viability)
    return viability[:size].reshape(shape)
