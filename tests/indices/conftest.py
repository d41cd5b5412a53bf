from itertools import product

import numpy as np
import polars as pl
import pytest

import isobole
from isobole.synergy.indices.tables import pair_indices
from isobole.wells.matrices import group_matrices


@pytest.fixture
def measure():
    """Simulated wells of a function of the doses of A, B and perhaps C, in `samples` samples."""

    def wells(viability, *axes, keep=lambda *doses: True, noise=0.0, samples=1, seed=0):
        doses = np.array([c for c in product(*([0.0, *axis] for axis in axes)) if keep(*c)]).T
        names = np.repeat([f"S{n:03}" for n in range(samples)], doses.shape[1])
        values = np.tile(viability(*doses), samples)
        columns = {"sample": names, "viability": np.random.default_rng(seed).normal(values, noise)}
        for n, own in enumerate(doses, 1):
            columns |= {f"drug{n}": "ABC"[n - 1], f"dose{n}": np.tile(own, samples)}
        return pl.DataFrame(columns)

    return wells


@pytest.fixture
def indices_of():
    def found(wells, inhibition=90, musyc=False):
        grouped = group_matrices(isobole.read_wells(wells, scale="fraction-viability"))
        return pair_indices(grouped, inhibition=inhibition, with_musyc=musyc, seed=0, jobs=1)

    return found


@pytest.fixture
def coverage():
    def share(table, name, truth):
        given = table.drop_nulls(name)
        assert len(given) > 100
        lower, upper = pl.col(f"{name}_lower"), pl.col(f"{name}_upper")
        return 1 - given.select(((truth < lower) | (truth > upper)).fill_null(False).mean()).item()

    return share
