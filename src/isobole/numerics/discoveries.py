"""False discovery rates. SciPy has them too, but its `stats` takes 0.4 seconds to import."""

import numpy as np

from isobole.numerics.arrays import Floats


def adjusted_for_discoveries(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's q-values."""
    order, count = np.argsort(p_values)[::-1], len(p_values)
    adjusted = np.empty(count)
    adjusted[order] = np.minimum.accumulate(p_values[order] * count / np.arange(count, 0, -1))
    return adjusted
