"""Student-t noise whose scale depends on the sample and on the fitted viability."""

import numpy as np
from numpy.random import Generator

from isobole.models.dose_aware.noise_kernels import mix_weights
from isobole.models.dose_aware.screen import Cells, Screen
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.numerics.bulk_random import bulk_gammas

TAILS = 5.0

_BAND_EDGES = np.array([0.05, 0.12, 0.25, 0.45, 0.7, 0.9, 1.05], np.float32)
_SINGLE_AGENTS = len(_BAND_EDGES) + 1
_BANDS = _SINGLE_AGENTS + 1
_USUAL_NOISE, _LEAST_NOISE = 0.06, 0.004
_BAND_SHAPE, _SAMPLE_SHAPE = 2.0, 5.0  # Of the Gamma priors, with mean 1, on their factors.
_T_QUANTILE = 1.476  # Four fifths of Student-t values, with `TAILS`, are nearer to 0.


def bands_of(fitted: Floats, is_combination: Flags) -> Integers:
    return np.where(is_combination, np.searchsorted(_BAND_EDGES, fitted), _SINGLE_AGENTS)


def replicate_variances(cells: Cells, bands: Integers) -> Floats:
    """For each band, what a single well's squared scale has beyond a usual cell's."""
    variances, error = np.zeros(_BANDS), cells.replicate_error
    for band in range(_BANDS) if len(error) else ():
        own = error[bands[cells.replicate_cell] == band]
        counts = cells.replicates[bands == band] if len(own) >= 20 else cells.replicates
        scale = np.quantile(own if len(own) >= 20 else error, 0.8) / _T_QUANTILE
        variances[band] = scale**2 * (1 - np.mean(1 / counts))
    return variances


class Noise:
    """A cell's precision is the product of a factor for its band and one for its sample."""

    def __init__(self, screen: Screen) -> None:
        self.screen, self.overall = screen, 0.1**-2
        self.by_band, self.by_sample = np.ones(_BANDS), np.ones(len(screen.space.samples))

    def precisions(self) -> Floats:
        """A row a sample and a column a band."""
        return np.minimum(self.overall * np.outer(self.by_sample, self.by_band), _LEAST_NOISE**-2)

    def draw(self, residual: Floats, bands: Integers, rng: Generator) -> Floats:
        """Return each cell's new root weight."""
        place = self.screen.conditions.sample * _BANDS + bands
        weights = bulk_gammas(rng, (TAILS + 1) / 2, len(residual))
        sums = mix_weights(
            weights, TAILS, residual, self.screen.weights, place, self.precisions().ravel()
        )
        halves, rates = sums.reshape(2, -1, _BANDS) / 2
        rate = 2 * _USUAL_NOISE**2 + self.by_sample @ rates @ self.by_band
        self.overall = rng.standard_gamma(2 + halves.sum()) / rate
        rate = _BAND_SHAPE + self.overall * self.by_sample @ rates
        self.by_band = rng.standard_gamma(_BAND_SHAPE + halves.sum(axis=0)) / rate
        rate = _SAMPLE_SHAPE + self.overall * rates @ self.by_band
        self.by_sample = rng.standard_gamma(_SAMPLE_SHAPE + halves.sum(axis=1)) / rate
        return np.sqrt(weights * self.precisions().astype(np.float32).take(place))

    def take(self, earlier: "Noise", sample: Integers) -> None:
        self.overall, self.by_band = earlier.overall, earlier.by_band
        self.by_sample[sample >= 0] = earlier.by_sample[sample[sample >= 0]]
