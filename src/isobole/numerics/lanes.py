"""A row of sixteen float32 numbers as one value in a kernel.

The Gibbs samplers spend their time on rows of at most 16 numbers. Loops that short defeat both the
auto-vectoriser and BLAS, so kernels work on whole rows: `row(u, k) * row(v, j)`.
"""

import numpy as np

from isobole.numerics.arrays import Floats
from isobole.numerics.jit import instruction

WIDTH = 16

row, set_row, sqrt = (instruction("lanes", name) for name in ("row", "set_row", "sqrt"))
filled = instruction("lanes", "filled")
"""One number in every lane."""
total = instruction("lanes", "total")
"""The sum over the lanes."""


def table_of_rows(count: int, fill: float = 0.0) -> Floats:
    """An array whose rows kernels can read with `row` and write with `set_row`."""
    return np.full((count, WIDTH), fill, np.float32)
