"""The table of features, one row a run."""

import numpy as np
import polars as pl

from isobole.quality.grids import batches
from isobole.quality.mqc import MQC_FEATURES, mqc_features
from isobole.quality.roughness import ROUGHNESS_FEATURES, roughness_features

FEATURES = (*MQC_FEATURES, *ROUGHNESS_FEATURES)


def run_features(cells: pl.DataFrame) -> pl.DataFrame:
    """`run` and `FEATURES` from `Matrices.cells()`. A feature that the design lacks is null."""
    runs = cells["run"].unique().sort()
    numbers = runs.to_numpy()
    table = np.empty((len(runs), len(FEATURES)))
    for grid, batch, percent in batches(cells):
        found = mqc_features(grid, percent) | roughness_features(grid, percent)
        table[np.searchsorted(numbers, batch)] = np.column_stack([found[name] for name in FEATURES])
    # Rounding keeps a class from depending on the order of sums.
    features = pl.DataFrame(table, FEATURES, orient="row").select(pl.all().round_sig_figs(9))
    return features.fill_nan(None).insert_column(0, runs)
