"""Student-t noise whose scale depends on the sample and on the fitted viability."""

import numpy as np
from numpy.random import Generator

from isobole.models.cells import Numbering, carry
from isobole.models.chains import Parameters
from isobole.models.dose_aware import tuning
from isobole.models.dose_aware.cells import Cells, Readings
from isobole.models.dose_aware.noise_kernels import mix_weights
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.numerics.bulk_random import bulk_gammas

_BAND_EDGES = np.array(tuning.BAND_EDGES, np.float32)
_SINGLE_AGENTS = len(_BAND_EDGES) + 1
_BANDS = _SINGLE_AGENTS + 1
_T_QUANTILE = 1.476  # Four fifths of Student-t values, with `TAILS`, are nearer to 0.


def bands_of(fitted: Floats, is_combination: Flags) -> Integers:
    bands = np.where(is_combination, np.searchsorted(_BAND_EDGES, fitted), _SINGLE_AGENTS)
    return bands.astype(np.int8)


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

    def __init__(self, cells: Readings, tails: float = tuning.TAILS) -> None:
        self.cells, self.tails, self.overall = cells, tails, 0.1**-2
        self.by_band, self.by_sample = np.ones(_BANDS), np.ones(len(cells.space.samples))

    def precisions(self) -> Floats:
        """A row a sample and a column a band."""
        return np.minimum(
            self.overall * np.outer(self.by_sample, self.by_band), tuning.LEAST_NOISE**-2
        )

    def draw(self, residual: Floats, bands: Integers, rng: Generator) -> Floats:
        """Return each cell's new root weight."""
        place = self.cells.conditions.sample * _BANDS + bands
        weights = bulk_gammas(rng, (self.tails + 1) / 2, len(residual))
        sums = mix_weights(
            weights, self.tails, residual, self.cells.weights, place, self.precisions().ravel()
        )
        halves, rates = sums.reshape(2, -1, _BANDS) / 2
        rate = 2 * tuning.USUAL_NOISE**2 + self.by_sample @ rates @ self.by_band
        self.overall = rng.standard_gamma(2 + halves.sum()) / rate
        rate = tuning.BAND_SHAPE + self.overall * self.by_sample @ rates
        self.by_band = rng.standard_gamma(tuning.BAND_SHAPE + halves.sum(axis=0)) / rate
        rate = tuning.SAMPLE_SHAPE + self.overall * rates @ self.by_band
        self.by_sample = rng.standard_gamma(tuning.SAMPLE_SHAPE + halves.sum(axis=1)) / rate
        return np.sqrt(weights * self.precisions().astype(np.float32).take(place))

    def parameters(self) -> Parameters:
        factors = {"overall": np.array(self.overall), "by_band": self.by_band}
        return factors | {"by_sample": self.by_sample, "noise_variance": 1 / self.precisions()}

    def take(self, ended: Parameters, earlier: Numbering) -> None:
        self.overall, self.by_band = float(ended["overall"]), ended["by_band"].astype(float)
        carry(self.by_sample, ended["by_sample"], earlier.sample)
