"""Warming up and running the NUTS kernel: four chains that share a step size and a metric."""

import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from isobole.numerics.arrays import Floats
from isobole.numerics.chain_lanes import WIDTH, blank_rows
from isobole.numerics.nuts_kernels import STRETCHES, Metric, Trace

CHAINS = WIDTH

_MOST_DENSE = 192  # Past this many parameters, a dense metric costs more than it saves.
_SHALLOW = 5  # Before the metric is known, long trajectories are wasted.
_STRANDED = 25.0  # A chain this far below the best log density has found a mode with no mass.


class Effort(NamedTuple):
    windows: tuple[int, ...]
    """Warm-up iterations. The metric is estimated after each window but the last."""
    draws: int
    """For each chain."""
    acceptance: float
    deepest: int
    stretches: int = 1
    """How many times `draws` the chains may run to."""


class Chains(NamedTuple):
    draws: Floats
    """Of shape (draws, parameters, chains)."""
    divergences: int


def sample(
    advance: Callable[..., float],
    centre: Floats,
    scales: Floats,
    effort: Effort,
    random: np.random.Generator,
) -> Iterator[Chains]:
    """Run `advance`, a kernel from `nuts_for` bound to its target, from `centre` ± `scales`.

    Yields all the draws so far after each stretch.
    """
    size = len(centre)
    dense = min(size, _MOST_DENSE) // 4 * 4
    factor = np.diag(scales[:dense])
    metric = Metric(centre, factor, factor, scales)
    scratch = blank_rows(STRETCHES * size + 1)
    position = scratch[:size]
    position[:] = random.uniform(-1, 1, position.shape)

    def run(iterations: int, *tuning: float) -> tuple[Trace, float]:
        points = np.empty((2, iterations, size, CHAINS))
        trace = Trace(*points, *np.empty((2, iterations, CHAINS)))
        return trace, advance(metric, scratch, tuning, random, trace)

    step = 0.1
    for number, window in enumerate(effort.windows[:-1]):
        deepest = min(effort.deepest, _SHALLOW + number)
        trace, step = run(window, step, min(effort.acceptance, 0.8), deepest)
        if number < 2:
            trace = _without_stranded_chains(trace, position)
        metric = _adapted(metric, trace, position, correlated=number > 0)
        step = max(step, 0.15)
    _, step = run(effort.windows[-1], step, effort.acceptance, effort.deepest)
    draws, divergences = [], 0
    for _ in range(effort.stretches):
        trace, _ = run(effort.draws, step, 0.0, effort.deepest)
        draws.append(_unwhitened(metric, trace.positions))
        divergences += int(trace.divergent.sum())
        yield Chains(np.concatenate(draws), divergences)


def _unwhitened(metric: Metric, positions: Floats) -> Floats:
    dense = len(metric.factor)
    parameters = np.empty_like(positions)
    parameters[:, :dense] = metric.factor @ positions[:, :dense]
    parameters[:, dense:] = positions[:, dense:] * metric.scales[dense:, None]
    return parameters + metric.centre[:, None]


def _without_stranded_chains(trace: Trace, position: Floats) -> Trace:
    """The later half of an early window. A stranded chain restarts from the best one."""
    later = Trace(*(part[len(part) // 2 :] for part in trace))
    heights = np.fmax(later.log_densities.mean(axis=0), -np.inf)
    stranded = heights < heights.max() - _STRANDED - np.sqrt(len(position))
    if stranded.any():
        for part in (position, later.positions, later.gradients):
            part[..., stranded] = part[..., [heights.argmax()]]
    return later


def _adapted(metric: Metric, trace: Trace, position: Floats, *, correlated: bool) -> Metric:
    """Whiten further, by the covariances of both draws and gradients, and move `position` along.

    For a normal target, their geometric mean is exact with hardly more draws than parameters.
    """
    size, dense = len(metric.centre), len(metric.factor)
    draws, gradients = (part.swapaxes(0, 1).reshape(size, -1) for part in trace[:2])
    draws, gradients = (part - part.mean(axis=1, keepdims=True) for part in (draws, gradients))
    scales = (((draws**2).sum(axis=1) + 1e-6) / ((gradients**2).sum(axis=1) + 1e-6)) ** 0.25
    if correlated:
        column = scales[:dense, None]
        change = column * _balancing_factor(draws[:dense] / column, gradients[:dense] * column)
        position[:dense] = np.linalg.solve(change, position[:dense])
        position[dense:] /= scales[dense:, None]
        factor = metric.factor @ change
    else:
        position /= scales[:, None]
        factor = metric.factor * scales[:dense]
    return Metric(metric.centre, factor, np.ascontiguousarray(factor.T), metric.scales * scales)


def _balancing_factor(draws: Floats, gradients: Floats) -> Floats:
    """The Cholesky factor of the S that solves S cov(gradients) S = cov(draws)."""
    typical = statistics.median((draws**2).sum(axis=1).tolist())
    ridge = np.eye(len(draws)) * (0.02 * typical + 1e-9)
    root = np.linalg.cholesky(gradients @ gradients.T + ridge)
    values, vectors = np.linalg.eigh(root.T @ (draws @ draws.T + ridge) @ root)
    half = np.linalg.solve(root.T, vectors * np.abs(values) ** 0.25)
    return np.linalg.cholesky(half @ half.T)
