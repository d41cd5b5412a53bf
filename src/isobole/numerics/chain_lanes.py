"""Four numbers that kernels treat as one, so that four chains share each vector instruction.

Numba vectorises long, simple loops only, and never its `exp` and `log`. A `Lanes` is an LLVM
vector: arithmetic on it reads like scalar code, and compiles on any processor. A comparison
gives 1 or 0 in each lane. They exist only inside compiled functions.
"""

from typing import Any, TypeAlias

import numpy as np

from isobole.numerics.arrays import Floats
from isobole.numerics.jit import instruction

WIDTH = 4

Lanes: TypeAlias = Any
Rows: TypeAlias = Any
"""A pointer to consecutive `Lanes`, from `rows`. Index it, or add an offset to it."""

exp, log, sqrt, where = (instruction("chain_lanes", one) for one in ("exp", "log", "sqrt", "where"))
spread = instruction("chain_lanes", "spread")
"""One number in every lane."""
total = instruction("chain_lanes", "total")
"""The sum over the lanes."""
rows = instruction("chain_lanes", "rows")
"""View an array as `Rows`. It must be an argument of the kernel, so that it outlives the view."""


def blank_rows(count: int) -> Floats:
    """Zeros for a kernel to view as `count` rows, none of which straddles two cache lines."""
    store = np.zeros((count + 1) * WIDTH)
    start = -store.ctypes.data // store.itemsize % WIDTH
    return store[start : start + count * WIDTH].reshape(count, WIDTH)
