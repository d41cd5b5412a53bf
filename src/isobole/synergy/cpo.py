"""Conditional predictive ordinates: how likely each well's reading is, given all the others."""

import math

import numpy as np
from scipy import special

from isobole.numerics.arrays import Floats
from isobole.synergy.model import SurfaceModel, robust_tail
from isobole.synergy.noise_kernels import STUDENT_DEGREES


def log_cpo(readings: Floats, mean: Floats, scale: Floats, model: SurfaceModel) -> Floats:
    """The log harmonic mean of each well's density. `mean` and `scale` are (wells, draws)."""
    logs = log_noise_density((readings[:, None] - mean) / scale, model) - np.log(scale)
    return math.log(logs.shape[1]) - special.logsumexp(-logs, axis=1)


def log_noise_density(residual: Floats, model: SurfaceModel) -> Floats:
    if model.likelihood == "student":
        half = STUDENT_DEGREES / 2
        constant = special.betaln(half, 0.5) + math.log(STUDENT_DEGREES) / 2
        return -(half + 0.5) * np.log1p(residual**2 / STUDENT_DEGREES) - constant
    start, kappa = robust_tail(model.robust_mass) if model.likelihood == "robust" else (np.inf, 0)
    size = np.abs(residual)
    logs, tail = -(np.minimum(size, start) ** 2 + math.log(2 * math.pi)) / 2, size > start
    far = np.log(size[tail])
    logs[tail] += math.log(start) - far - (kappa + 1) * np.log(far / math.log(start))
    return logs
