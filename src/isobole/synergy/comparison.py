"""Measures by which models of a matrix are compared: the Bayes factor, and predictive ordinates."""

import math
from dataclasses import replace

import numpy as np
import scipy

from isobole.numerics.arrays import Floats
from isobole.numerics.bridge import log_evidence
from isobole.synergy.fit import pose
from isobole.synergy.model import SurfaceModel, robust_tail, well_constant
from isobole.synergy.noise_kernels import STUDENT_DEGREES
from isobole.synergy.sampling import THOROUGH
from isobole.synergy.stack import Fitted, Stack, with_edges


def log_bayes_factor(fitted: Fitted) -> float:
    random, total = fitted.random("evidence"), 0.0
    null = replace(fitted.model, interaction=False)
    for wells, fit in zip(fitted.experiment.runs, fitted.fits, strict=True):
        problem = pose(wells, fitted.axes, null, fitted.experiment.noise_ratio)
        for sign, each in ((1, fit), (-1, next(problem.sample(THOROUGH.efforts[-1], random)))):
            total += sign * log_evidence(each.problem.log_density, each.draws, random)
    return total


def log_cpo(stack: Stack) -> Floats:
    """How likely each well's reading is, given all the others."""
    wells = stack.wells
    mean = with_edges(stack.run_viability, *stack.alone)[wells] * stack.untreated[wells[:2]]
    offset, gain = stack.noise[:, wells.matrix, wells.run]
    return log_ordinates(stack.readings[2], mean, np.sqrt(offset + gain * mean), stack.model)


def log_ordinates(readings: Floats, mean: Floats, scale: Floats, model: SurfaceModel) -> Floats:
    """The log harmonic mean of each well's density. `mean` and `scale` are (wells, draws)."""
    logs = log_noise_density((readings[:, None] - mean) / scale, model) - np.log(scale)
    return np.asarray(math.log(logs.shape[1]) - scipy.special.logsumexp(-logs, axis=1))


def log_noise_density(residual: Floats, model: SurfaceModel) -> Floats:
    constant = well_constant(model.likelihood)
    if model.likelihood == "student":
        return constant - (STUDENT_DEGREES + 1) / 2 * np.log1p(residual**2 / STUDENT_DEGREES)
    start, kappa = robust_tail(model.robust_mass) if model.likelihood == "robust" else (np.inf, 0)
    size = np.abs(residual)
    logs, tail = constant - np.minimum(size, start) ** 2 / 2, size > start
    far = np.log(size[tail])
    logs[tail] += math.log(start) - far - (kappa + 1) * np.log(far / math.log(start))
    return logs
