"""The table of features, one row a run."""

import numpy as np
import polars as pl

from isobole.notices import note
from isobole.quality.grids import batches
from isobole.quality.mqc import MQC_FEATURES, mqc_features
from isobole.quality.roughness import ROUGHNESS_FEATURES, roughness_features

FEATURES = (*MQC_FEATURES, *ROUGHNESS_FEATURES)

_CLEAR_TREND = 0.15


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


def as_falling(cells: pl.DataFrame, rising: bool | None) -> pl.DataFrame:
    """Turn over a readout that rises with dose, such as caspase, to run from 1 towards 0.

    With `rising` None, the readout rises if three quarters of the runs with a clear trend do.
    """
    if rising is False or cells.is_empty():
        return cells
    value = pl.col("viability")
    depth = pl.col("level1").rank("dense") + pl.col("level2").rank("dense")
    runs = cells.group_by("run").agg(
        start=value.first(),
        trend=value.filter(depth > depth.mean()).median()
        - value.filter(depth < depth.mean()).median(),
    )
    start, peak = np.median(runs["start"]), np.quantile(cells["viability"], 0.98)
    untreated = 1.0 if start > 0.5 else 0.0
    if rising is None:
        clear = runs["trend"].filter(runs["trend"].abs() > _CLEAR_TREND).to_numpy()
        # A lone matrix that climbs from 0 to 1 is more likely to have its doses reversed.
        plausible = peak > 1.5 if untreated else len(clear) >= 5
        if not (plausible and len(clear) and (clear > 0).mean() >= 0.75):
            return cells
        note(
            "rising",
            "The readout rises with dose, so matrix QC reads a high value as a strong effect.",
        )
    return cells.with_columns(viability=1 - (value - untreated) / max(1.0, peak - untreated))
