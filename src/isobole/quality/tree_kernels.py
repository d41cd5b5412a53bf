"""Sending runs down a decision tree."""

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.jit import as_index, kernel


@kernel
def leaves_of(
    values: Floats, feature: Integers, threshold: Floats, left: Integers, right: Integers
) -> Integers:
    """The node at which each row of `values` ends. The arrays are those of a sound `Tree`."""
    leaves = np.empty(len(values), np.int64)
    for run in range(len(values)):
        node = as_index(0)
        while left[node] >= 0:
            is_low = values[run, as_index(feature[node])] <= threshold[node]
            node = as_index(left[node] if is_low else right[node])
        leaves[run] = node
    return leaves
