"""Single-precision random numbers by the million, for the Gibbs samplers.

Each is one of a distribution's 65,536 evenly spaced quantiles, so 64 random bits give four. That
is several times as quick as NumPy's exact draws, and cuts a normal off at 4.3 sd.
"""

from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import gammaincinv, ndtr, ndtri

from isobole.numerics.arrays import Floats
from isobole.numerics.jit import kernel

_QUANTILES = 2**16


def bulk_normals(rng: Generator, count: int) -> Floats:
    return _drawn(_normal_quantiles(), rng, count)


def bulk_gammas(rng: Generator, shape: float, count: int) -> Floats:
    return _drawn(_gamma_quantiles(shape), rng, count)


def _drawn(quantiles: Floats, rng: Generator, count: int) -> Floats:
    return _looked_up(quantiles, rng.bit_generator.random_raw(-(-count // 4)).view("<u2")[:count])


@kernel
def _looked_up(quantiles: Floats, places: NDArray[np.uint16]) -> Floats:
    values = np.empty(len(places), np.float32)
    for n in range(len(places)):
        values[n] = quantiles[places[n]]
    return values


@cache
def _normal_quantiles() -> Floats:
    return ndtri((np.arange(_QUANTILES) + 0.5) / _QUANTILES).astype(np.float32)


@cache
def _gamma_quantiles(shape: float) -> Floats:
    """Interpolated, since each exact one takes a microsecond."""
    scores = np.linspace(-4.4, 4.4, 1000)
    exact = gammaincinv(shape, ndtr(scores))
    return np.interp(_normal_quantiles(), scores, exact).astype(np.float32)
