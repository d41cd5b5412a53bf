"""The No-U-Turn sampler (Hoffman and Gelman 2014, with multinomial choice) on `Lanes`.

The chains double their trajectories in step, and one that has turned stands still until all have.
Their randomness and decisions are their own. They move in whitened coordinates x, where the
parameters are `centre + factor x`. A point is three stretches of rows: x, gradient, momentum.

Short chains use trajectories of a fixed length instead. A tree of a few steps seldom turns, and its
draw lies on average halfway along it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from isobole.numerics.arrays import Floats
from isobole.numerics.chain_lanes import WIDTH, Lanes, Rows, exp, rows, spread, total, where
from isobole.numerics.jit import bulky, lean

DEEPEST = 10
STRETCHES = 13 + 2 * DEEPEST
"""The scratch space is this many rows a parameter, and one more row."""

_DIVERGENT_ENERGY = 1000.0


class Metric(NamedTuple):
    centre: Floats
    factor: Floats
    """Lower triangular, for the leading parameters. Its size is a multiple of four."""
    transposed: Floats
    scales: Floats
    """For the parameters past `factor`."""


class Trace(NamedTuple):
    """One entry an iteration, of shape (parameters, chains) or (chains,)."""

    positions: Floats
    """Whitened."""
    gradients: Floats
    log_densities: Floats
    divergent: Floats


@lean
def _multiply(matrix: Floats, lower: bool, vector: Rows, out: Rows) -> None:
    """A triangular product, four rows at a time so that each load serves four sums."""
    size = len(matrix)
    for i in range(0, size, 4):
        a = b = c = d = spread(0.0)
        for column in range(0 if lower else i, i + 4 if lower else size):
            j, value = np.uintp(column), vector[column]
            a += matrix[np.uintp(i), j] * value
            b += matrix[np.uintp(i + 1), j] * value
            c += matrix[np.uintp(i + 2), j] * value
            d += matrix[np.uintp(i + 3), j] * value
        out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d


@lean
def _uniform(random: np.random.Generator, spare: Floats) -> Lanes:
    for lane in range(WIDTH):
        spare[lane] = random.random()
    return rows(spare)[0]


@lean
def _copy_where(chosen: Lanes, source: Rows, target: Rows, count: int) -> None:
    for i in range(count):
        target[i] = where(chosen, source[i], target[i])


@lean
def _turn_round(turning: Lanes, front: Rows, back: Rows, momentum_sum: Rows, size: int) -> None:
    """Both ends keep their momentum pointing outwards, so going back in time is an exchange."""
    for i in range(3 * size):
        front[i], back[i] = where(turning, back[i], front[i]), where(turning, front[i], back[i])
    for i in range(size):
        momentum_sum[i] = where(turning, -momentum_sum[i], momentum_sum[i])


@lean
def _subtrees_go_on(leaf: int, momentum: Rows, running: Rows, marks: Rows, size: int) -> Lanes:
    """Add a leaf to the `running` momentum, and test each subtree that ends there for a U-turn.

    `marks` is a stack of the first momentum of each open subtree, and the sum before it.
    """
    top, rest = 0, leaf >> 1
    while rest:
        top, rest = top + (rest & 1), rest >> 1
    mark = marks + 2 * size * top
    if leaf % 2 == 0:
        for i in range(size):
            mark[i], mark[size + i] = momentum[i], running[i]
    for i in range(size):
        running[i] += momentum[i]
    going = spread(1.0)
    while leaf & 1:
        first = last = spread(0.0)
        for i in range(size):
            span = running[i] - mark[size + i]
            first += span * mark[i]
            last += span * momentum[i]
        going *= (first > 0.0) * (last > 0.0)
        leaf, mark = leaf >> 1, mark + -2 * size
    return going


@lean
def _tree_goes_on(momentum_sum: Rows, front: Rows, back: Rows, size: int) -> Lanes:
    ahead = behind = spread(0.0)
    for i in range(size):
        ahead += momentum_sum[i] * front[2 * size + i]
        behind += momentum_sum[i] * back[2 * size + i]
    return (ahead > 0.0) * (behind < 0.0)


def _whitened(log_density: Callable[..., Lanes]) -> Callable[..., Lanes]:
    @lean
    def evaluate(target: Any, metric: Metric, point: Rows, scratch: Rows) -> Lanes:
        size, dense = len(metric.centre), len(metric.factor)
        parameters, gradient = scratch, scratch + size
        _multiply(metric.factor, True, point, parameters)
        for i in range(dense, size):
            parameters[i] = metric.scales[i] * point[i]
        for i in range(size):
            parameters[i] += metric.centre[i]
        value = log_density(target, parameters, gradient)
        _multiply(metric.transposed, False, gradient, point + size)
        for i in range(dense, size):
            point[size + i] = metric.scales[i] * gradient[i]
        return value

    return evaluate


def _leapfrog_with(evaluate: Callable[..., Lanes]) -> Callable[..., tuple[Lanes, Lanes]]:
    @bulky
    def leapfrog(
        target: Any, metric: Metric, point: Rows, step: Lanes, scratch: Rows
    ) -> tuple[Lanes, Lanes]:
        """Move `point`, and give its log density and energy."""
        size = len(metric.centre)
        gradient, momentum, half = point + size, point + 2 * size, 0.5 * step
        for i in range(size):
            momentum[i] += half * gradient[i]
            point[i] += step * momentum[i]
        value, squares = evaluate(target, metric, point, scratch), spread(0.0)
        for i in range(size):
            momentum[i] += half * gradient[i]
            squares += momentum[i] * momentum[i]
        return value, 0.5 * squares - value

    return leapfrog


@lean
def _launch(
    state: Rows, front: Rows, size: int, random: np.random.Generator, spare: Floats
) -> Lanes:
    """Put `front` at `state`, with a fresh momentum. Gives its kinetic energy."""
    squares = spread(0.0)
    for i in range(size):
        for lane in range(WIDTH):
            spare[lane] = random.standard_normal()
        momentum = rows(spare)[0]
        front[i], front[size + i], front[2 * size + i] = state[i], state[size + i], momentum
        squares += momentum * momentum
    return 0.5 * squares


def _transition_with(leapfrog: Callable[..., tuple[Lanes, Lanes]]) -> Callable[..., Any]:
    @lean
    def transition(
        target: Any,
        metric: Metric,
        state: Rows,
        value: Lanes,
        step: float,
        deepest: int,
        random: np.random.Generator,
        spare: Floats,
    ) -> tuple[Lanes, Lanes, Lanes]:
        """Replace the point at `state`, whose log density is `value`.

        Gives the new log density, the acceptance, and whether it diverged.
        """
        size = len(metric.centre)
        front, back, candidate = state + 2 * size, state + 5 * size, state + 8 * size
        momentum_sum, scratch, marks = state + 10 * size, state + 11 * size, state + 13 * size
        start = _launch(state, front, size, random, spare) - value
        for i in range(2 * size):
            back[i] = front[i]
        for i in range(size):
            momentum_sum[i], back[2 * size + i] = front[2 * size + i], -front[2 * size + i]
        going = weight = spread(1.0)
        accepted = leaves = divergent = candidate_value = spread(0.0)
        for depth in range(deepest):
            _turn_round(_uniform(random, spare) < 0.5, front, back, momentum_sum, size)
            new_weight = spread(0.0)
            for leaf in range(1 << depth):
                reached, energy = leapfrog(target, metric, front, going * step, scratch)
                sound = energy - start < _DIVERGENT_ENERGY
                leaves, divergent = leaves + going, divergent + going * (1.0 - sound)
                going *= sound
                leaf_weight = where(going, exp(start - energy), 0.0)
                accepted, new_weight = accepted + min(leaf_weight, 1.0), new_weight + leaf_weight
                chosen = _uniform(random, spare) * new_weight < leaf_weight
                _copy_where(chosen, front, candidate, 2 * size)
                candidate_value = where(chosen, reached, candidate_value)
                going *= _subtrees_go_on(leaf, front + 2 * size, momentum_sum, marks, size)
                if total(going) == 0:
                    break
            chosen = going * (_uniform(random, spare) * weight < new_weight)
            _copy_where(chosen, candidate, state, 2 * size)
            value, weight = where(chosen, candidate_value, value), weight + new_weight
            going *= _tree_goes_on(momentum_sum, front, back, size)
            if total(going) == 0:
                break
        return value, accepted / leaves, divergent

    return transition


def _fixed_transition_with(leapfrog: Callable[..., tuple[Lanes, Lanes]]) -> Callable[..., Any]:
    @lean
    def transition(
        target: Any,
        metric: Metric,
        state: Rows,
        value: Lanes,
        step: float,
        deepest: int,
        random: np.random.Generator,
        spare: Floats,
    ) -> tuple[Lanes, Lanes, Lanes]:
        """As many steps as the deepest tree has points, and the Metropolis rule at their end."""
        size = len(metric.centre)
        front, scratch = state + 2 * size, state + 5 * size
        start = _launch(state, front, size, random, spare) - value
        reached, energy, own_step = value, start, step * (0.5 + 0.7 * _uniform(random, spare))
        for _ in range(1 << deepest):
            reached, energy = leapfrog(target, metric, front, own_step, scratch)
        sound = energy - start < _DIVERGENT_ENERGY
        accepted = where(sound, min(exp(start - energy), 1.0), 0.0)
        chosen = _uniform(random, spare) < accepted
        _copy_where(chosen, front, state, 2 * size)
        return where(chosen, reached, value), accepted, 1.0 - sound

    return transition


def nuts_for(log_density: Callable[..., Lanes], *, fixed: bool = False) -> Callable[..., float]:
    """The sampler for a compiled `log_density(target, parameters, gradient)`.

    Call it from a kernel beside the density: Numba cannot cache a function made here.
    """
    leapfrog = _leapfrog_with(_whitened(log_density))
    transition = (_fixed_transition_with if fixed else _transition_with)(leapfrog)

    @lean
    def advance(
        target: Any,
        metric: Metric,
        scratch: Floats,
        tuning: tuple[float, float, int],
        random: np.random.Generator,
        trace: Trace,
    ) -> float:
        """Fill `trace`, from the whitened start in the first rows of `scratch`.

        `tuning` is the step size, the acceptance to tune it to (0 for none) and the deepest tree.
        Gives the tuned step size.
        """
        step, acceptance, deepest = tuning
        size, state, spare = len(metric.centre), rows(scratch), scratch[-1]
        settled = np.log(step)
        for i in range(size, 3 * size):
            state[i] = 0.0
        value = leapfrog(target, metric, state, spread(0.0), state + 3 * size)[0]
        for n in range(len(trace.positions)):
            # A varied step cannot resonate with the target, and enters narrow places more often.
            varied = step * (0.75 + 0.5 * random.random())
            value, accepted, divergent = transition(
                target, metric, state, value, varied, deepest, random, spare
            )
            for i in range(size):
                rows(trace.positions)[n * size + i] = state[i]
                rows(trace.gradients)[n * size + i] = state[size + i]
            rows(trace.log_densities)[n], rows(trace.divergent)[n] = value, divergent
            if acceptance > 0:
                step *= np.exp(3.0 / (n + 2) ** 0.6 * (total(accepted) / WIDTH - acceptance))
                settled += (np.log(step) - settled) * 2 / (n + 2)
        return np.exp(settled)

    return advance
