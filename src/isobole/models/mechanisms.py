"""What is known of the drugs beforehand: which act alike."""

from collections.abc import Iterable, Mapping

import numpy as np

from isobole.numerics.arrays import Integers
from isobole.wells.names import fold

Mechanisms = Mapping[str, str]
"""Each drug's mechanism. Drugs may be left out, and case does not matter."""


def numbered(mechanisms: Mechanisms | None) -> dict[str, int]:
    """By each drug's folded name. A mechanism that only one drug has shares nothing."""
    own = {fold(drug): fold(kind) for drug, kind in (mechanisms or {}).items() if kind}
    _, number, counts = np.unique(list(own.values()), return_inverse=True, return_counts=True)
    return {drug: n for drug, n in zip(own, number.tolist(), strict=True) if counts[n] > 1}


def numbers_of(drugs: Iterable[str], numbers: Mapping[str, int]) -> Integers:
    """Each drug's mechanism or -1, and a last -1 for no drug."""
    return np.array([*(numbers.get(fold(drug), -1) for drug in drugs), -1])


def mechanism_keys(sample: Integers, drug: Integers, mechanism: Integers) -> dict[str, Integers]:
    """The groups through which like drugs share strength: a row for each that a condition is in.

    `drug` and `mechanism` have a row for each of its two drugs. What is unknown is -1.
    """
    kinds = joined(mechanism.min(axis=0), mechanism.max(axis=0))
    return {
        "mechanisms": kinds[None],
        "mechanisms on a sample": joined(sample, kinds)[None],
        "drug with a mechanism": joined(drug, mechanism[::-1]),
    }


def joined(one: Integers, other: Integers) -> Integers:
    """One key for two numbers, by Cantor's pairing, or -1 if either is."""
    total = one.astype(np.int64) + other
    return np.where((one < 0) | (other < 0), -1, total * (total + 1) // 2 + other)
