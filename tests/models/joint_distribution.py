"""What the tests of a sampler's joint distribution share."""

import numpy as np
from scipy.stats import wilcoxon


def spread(usual, rng, size=None):
    """A standard deviation from the prior of `draw_scale`."""
    return rng.gamma(2, 1 / (2 * usual**2), size) ** -0.5


def drifting_or_stuck(pairs):
    """The statistics that drift, or that hardly ever move, from before some sweeps to after."""
    names = pairs[0][0]
    changes = {name: np.array([new[name] - old[name] for old, new in pairs]) for name in names}
    return {
        name
        for name, change in changes.items()
        if np.mean(change != 0) < 0.2 or wilcoxon(change).pvalue < 1e-4
    }
