"""Adding the draws of each term to predictions."""

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.jit import as_index, kernel

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing.


@kernel
def add_effects(
    totals: Floats,
    shapes: Floats,
    measured: Floats,
    step: float,
    rows: Integers,
    library: Floats,
    keys: Integers,
) -> None:
    """Add each condition's shapes times its group's effects, draws along the last axis.

    A group with a row in `measured` has effects in multiples of `step`. There are too many others
    to store, so each takes the prior draws in `library` at a place hashed from its key, which
    makes them the same in every call.
    """
    size, draws = library.shape[1], library.shape[2]
    for n in range(len(totals)):
        if rows[n] >= 0:
            own = np.uint64(rows[n])
            for t in range(size):
                shape = shapes[n, t] * np.float32(step)
                for s in range(draws):
                    totals[n, s] += shape * np.float32(measured[own, t, s])
        else:
            own = (np.uint64(keys[n]) * _GOLDEN_RATIO >> np.uint64(40)) % np.uint64(len(library))
            for t in range(size):
                for s in range(draws):
                    totals[n, s] += shapes[n, t] * library[own, t, s]


@kernel
def add_sample_effects(
    totals: Floats, gain: Floats, shapes: Floats, effects: Floats, sample: Integers
) -> None:
    """Scale each condition's draws by its gain, and add its shapes times its sample's effects."""
    for n in range(len(totals)):
        k = as_index(sample[n])
        for s in range(totals.shape[1]):
            totals[n, s] *= gain[n]
        for t in range(effects.shape[1]):
            for s in range(totals.shape[1]):
                totals[n, s] += shapes[n, t] * effects[k, t, s]


@kernel
def add_bliss(
    totals: Floats, alone: Floats, sample: Integers, first: Integers, second: Integers
) -> Floats:
    """Add the product of each condition's single agents, and give the mean of its draws."""
    means = np.empty(len(totals), np.float32)
    for n in range(len(totals)):
        k, i, j, total = as_index(sample[n]), as_index(first[n]), as_index(second[n]), np.float32(0)
        for s in range(totals.shape[1]):
            totals[n, s] += alone[k, i, s] * alone[k, j, s]
            total += totals[n, s]
        means[n] = total / totals.shape[1]
    return means


@kernel
def keep_within(
    totals: Floats,
    rows: Integers,
    limits: Floats,
    alone: Floats,
    sample: Integers,
    first: Integers,
    second: Integers,
) -> None:
    """Hold the draws of `rows` between the two `limits`, or between one of them and Bliss."""
    lowest, highest = limits[0], limits[1]
    for row in rows:
        n = as_index(row)
        k, i, j = as_index(sample[n]), as_index(first[n]), as_index(second[n])
        for s in range(totals.shape[1]):
            bliss = alone[k, i, s] * alone[k, j, s]
            totals[n, s] = min(max(totals[n, s], min(lowest, bliss)), max(highest, bliss))
