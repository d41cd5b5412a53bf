"""The rows, columns and rays of matrices, along which curves are fitted."""

import numpy as np
import polars as pl

from isobole.synergy.indices.cells import LEVELS, MIXED

RAY = 0
"""The `slot` of a line along which both drugs of a pair rise together."""
FEWEST_DOSES = 3

_SAME_RATIO = np.log(1.12)  # Series such as 1, 3, 10 keep their ratio only so well.
_SHORTER = 2  # By how many mixtures a ray may fall short of its matrix's longest.


def rows_and_columns(cells: pl.DataFrame) -> pl.DataFrame:
    """`matrix, slot, key, alone, cell, x`: one drug's doses, at each dose of the others.

    `key` is the line's first cell, and `x` the natural log of the dose.
    """
    parts = []
    for slot, level in enumerate(LEVELS, 1):
        if cells[level].max():
            others = [name for name in LEVELS if name != level]
            line, alone = ["matrix", *others], pl.sum_horizontal(others) == 0
            doses = (pl.col(level) > 0).sum().over(line)
            points = cells.filter(doses >= pl.when(alone).then(1).otherwise(FEWEST_DOSES)).select(
                "matrix",
                slot=pl.lit(slot),
                key=pl.col("cell").min().over(line),
                alone=alone,
                cell="cell",
                x=pl.col(level).log(),
            )
            parts.append(points)
    return pl.concat(parts)


def rays(cells: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The like of `rows_and_columns` for the rays of pairs; and each `matrix` of constant ratios.

    A ray's mixtures have one ratio or, in a grid with no longer such line, lie on a diagonal.
    `x` is the mean of the two log doses.
    """
    first, second = pl.col("level1"), pl.col("level2")
    mixtures = cells.filter(MIXED).select(
        "matrix",
        "cell",
        x=(first.log() + second.log()) / 2,
        skew=(first / second).log().round(9),
        diagonal=(first.rank("dense").cast(int) - second.rank("dense").cast(int)).over("matrix"),
        whole=(first.n_unique() * second.n_unique()).over("matrix"),
    )
    apart = (pl.col("skew").diff() > _SAME_RATIO) | (pl.col("matrix").diff() != 0)
    mixtures = mixtures.sort("matrix", "skew").with_columns(ratio=apart.fill_null(True).cum_sum())
    spread = (pl.col("skew").max() - pl.col("skew").min()).over("ratio")
    mixtures = mixtures.with_columns(
        on_ratio=pl.len().over("ratio") * (spread <= 2 * _SAME_RATIO),
        on_diagonal=pl.len().over("matrix", "diagonal"),
    )
    by_ratio = (pl.col("on_ratio").max() >= pl.col("on_diagonal").max()).over("matrix")
    constant = (pl.col("on_ratio") >= FEWEST_DOSES).all() & (pl.len() < pl.col("whole").first())
    mixtures = mixtures.with_columns(constant=constant.over("matrix"))
    by_ratio |= pl.col("constant")
    mixtures = mixtures.with_columns(
        ray=pl.when(by_ratio).then("ratio").otherwise("diagonal"),
        length=pl.when(by_ratio).then("on_ratio").otherwise("on_diagonal").cast(int),
    )
    length = pl.col("length")
    long = pl.col("constant") | (length >= length.max().over("matrix") - _SHORTER)
    points = mixtures.filter(long, length >= FEWEST_DOSES).select(
        "matrix", key=pl.col("cell").min().over("matrix", "ray"), cell="cell", x="x"
    )
    untreated = cells.filter(level1=0, level2=0).select("matrix", "cell", x=-np.inf)
    points = pl.concat([points, points.select("matrix", "key").unique().join(untreated, "matrix")])
    points = points.select("matrix", slot=pl.lit(RAY), key="key", alone=False, cell="cell", x="x")
    return points, mixtures.filter("constant").select("matrix").unique()
