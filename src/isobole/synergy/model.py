"""The choices that make a response-surface model, and their priors."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, NamedTuple

from isobole.errors import InputError, choose, unknown
from isobole.remedies import Option
from isobole.synergy import density_kernels as density
from isobole.synergy.field_kernels import KERNELS
from isobole.synergy.noise_kernels import LIKELIHOODS, STUDENT_DEGREES

PAPER_NOISE_RATIO = 0.005

GAIN = math.exp(-5)
"""For a drug that raises the signal. It is small, so that such a curve hardly kills."""

_SHIFT_SD = 0.1
_UNTREATED_SD, _BY_CHANCE = 0.02, 0.04
_USUAL_RISE = 0.15


@dataclass(frozen=True)
class SurfaceModel:
    """Log-logistic single agents, and a bounded Gaussian-process departure from Bliss."""

    paper: bool = False
    """bayesynergy's priors, on doses as given, with all runs of a matrix in one fit."""
    kernel: str = "matern32"
    likelihood: str = "student"
    """`student`, `normal`, or `robust`: the log-Pareto-tailed normal."""
    robust_mass: float = 0.9
    """The share of the robust likelihood that is normal."""
    heteroscedastic: bool = True
    noise_ratio: float | None = None
    """Lambda, the variance of dead wells over that of untreated ones, if it is to be fixed."""
    lower_asymptote: bool = True
    """False makes every drug kill all cells at a high enough dose."""
    pc_prior: bool = False
    pc_settings: tuple[float, float, float, float] = (1.0, 0.1, 1.0, 0.2)
    """A length scale and the chance of a shorter one; an sd and the chance of a larger one."""
    interaction: bool = True

    def __post_init__(self) -> None:
        if self.kernel not in KERNELS:
            raise unknown("kernel", self.kernel, KERNELS)
        if self.likelihood not in LIKELIHOODS:
            raise unknown("likelihood", self.likelihood, LIKELIHOODS)
        if self.pc_prior and not self.kernel.startswith("matern"):
            raise InputError(f"The PC prior needs a Matérn kernel, not {self.kernel}.")
        length, shorter, sd, larger = self.pc_settings
        if not (length > 0 and sd > 0 and 0 < shorter < 1 and 0 < larger < 1):
            raise InputError("The PC prior needs positive scales, and chances between 0 and 1.")
        if not 0.6827 < self.robust_mass < 1:
            raise InputError(Option("robust_mass"), " must be between 0.6827 and 1.")
        if self.noise_ratio is not None and not 0 < self.noise_ratio < math.inf:
            raise InputError(Option("noise_ratio"), f" must be above 0, not {self.noise_ratio}.")


def surface_model(preset: str | None = None, **changes: Any) -> SurfaceModel:
    """The default model or the paper's, with those of `changes` that are not None."""
    presets = {"default": SurfaceModel(), "paper": SurfaceModel(paper=True, likelihood="normal")}
    given = {name: value for name, value in changes.items() if value is not None}
    return replace(choose("preset", preset or "default", presets), **given)


class FirstLook(NamedTuple):
    """What a run's untreated wells and single agents suggest, before any fit."""

    untreated: float = 1.0
    controls: float | None = None
    """The median of its untreated wells, if it has any."""
    rises: tuple[bool, ...] = (False, False)
    """Whether each drug raises the signal."""


class Prior(NamedTuple):
    """A density for an unconstrained scalar u, and where to start looking."""

    numbers: tuple[float, float, float, float]
    constant: float
    start: float
    scale: float


def _normal(mean: float, sd: float) -> Prior:
    constant = -math.log(sd * math.sqrt(2 * math.pi))
    return Prior((density.NORMAL_PRIOR, mean, sd**-2, 0), constant, mean, min(sd, 1) / 2)


def _gamma(shape: float, rate: float, power: float) -> Prior:
    """exp(power u) is Gamma(shape, rate)."""
    constant = shape * math.log(rate) - math.lgamma(shape) + math.log(abs(power))
    start = math.log(shape / rate) / power
    return Prior((density.GAMMA_PRIOR, shape, rate, power), constant, start, 0.4)


def _beta(a: float, b: float, power: float, start: float) -> Prior:
    """The logistic function of power u is Beta(a, b)."""
    constant = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + math.log(power)
    return Prior((density.BETA_PRIOR, a, b, power), constant, start, 0.4)


def scalar_priors(
    model: SurfaceModel, measured_ratio: float | None, look: FirstLook
) -> dict[int, Prior | float]:
    """Each scalar's prior, or its fixed value. `measured_ratio` is lambda from the controls."""
    for_each_drug: dict[int, Prior | float] = {
        density.BOTTOM: _beta(1, 1.25, 1, start=-1) if model.lower_asymptote else -math.inf,
        density.SLOPE: _gamma(1, 1, 1) if model.paper else _normal(0.2, 0.8),
        # The kernel adds the midpoint's density, which depends on its variance.
        density.MIDPOINT: Prior((density.NORMAL_PRIOR, 0, 0, 0), _normal(0, 1).constant, 0, 0.4),
        density.MIDPOINT_VARIANCE: _gamma(3, 2, -1),
        density.LINK: _normal(1, 0.1) if model.interaction else 1.0,
    }
    raised = {
        density.BOTTOM + drug: _normal(math.log(_USUAL_RISE / GAIN), 1.25)
        for drug, rises in enumerate(look.rises)
        if rises
    }
    return {
        **{place + drug: prior for place, prior in for_each_drug.items() for drug in (0, 1)},
        **raised,
        density.NOISE: _beta(0.5, 0.5, 2, start=-2),  # Half-Cauchy.
        density.NOISE_RATIO: _noise_ratio_prior(model, measured_ratio),
        density.SHIFT: _normal(0, _SHIFT_SD) if model.interaction and not model.paper else 0.0,
        density.UNTREATED: 0.0 if model.paper else _untreated_prior(look),
        **_field_priors(model),
    }


def _untreated_prior(look: FirstLook) -> Prior:
    """Narrow unless the wells say otherwise. Heavy tails would do the same, with two modes."""
    start = math.log(look.untreated)
    if look.controls is None:  # Low doses alone leave a long ridge of levels and shallow curves.
        return _normal(start, math.hypot(_UNTREATED_SD, start / 3))._replace(scale=_UNTREATED_SD)
    sd = math.hypot(_UNTREATED_SD, 2 * max(abs(math.log(look.controls)) - _BY_CHANCE, 0))
    return _normal(0, sd)._replace(start=start, scale=_UNTREATED_SD)


def _noise_ratio_prior(model: SurfaceModel, measured: float | None) -> Prior | float:
    if not model.heteroscedastic:
        return 50.0
    if model.noise_ratio or model.paper:
        return math.log(model.noise_ratio or measured or PAPER_NOISE_RATIO)
    return _normal(math.log(measured), 1) if measured else _normal(math.log(0.1), 2)


def _field_priors(model: SurfaceModel) -> dict[int, Prior | float]:
    if not model.interaction:
        return {density.LENGTH: 0.0, density.AMPLITUDE: -math.inf, density.ALPHA: 0.0}
    length, amplitude = _gamma(5, 5, -1), _normal(1, 1) if model.paper else _normal(0, 1.25)
    if model.pc_prior:
        shortest, shorter, sd, larger = model.pc_settings
        length = _gamma(1, -shortest * math.log(shorter), -1)
        amplitude = _gamma(1, -math.log(larger) / sd, 0.5)
    alpha = _gamma(1, 1, 1) if model.kernel == "rational-quadratic" else 0.0
    return {density.LENGTH: length, density.AMPLITUDE: amplitude, density.ALPHA: alpha}


def robust_tail(mass: float) -> tuple[float, float]:
    """Where the log-Pareto tail starts, in sds, and its exponent kappa."""
    start = NormalDist().inv_cdf((1 + mass) / 2)
    return start, 2 * NormalDist().pdf(start) * start * math.log(start) / (1 - mass)


def well_constant(likelihood: str) -> float:
    """The log density of noise with scale 1, at 0."""
    if likelihood != "student":
        return -math.log(2 * math.pi) / 2
    half = STUDENT_DEGREES / 2
    return math.lgamma(half + 0.5) - math.lgamma(half) - math.log(2 * half * math.pi) / 2
