"""Each matrix as its mean viability at each set of doses, over all its runs."""

from dataclasses import dataclass
from itertools import combinations

import polars as pl

from isobole.wells.matrices import Matrices

LEVELS = ("level1", "level2", "level3")
MIXED = (pl.col("level1") > 0) & (pl.col("level2") > 0)
"""Among the cells of a pair, its mixtures."""

_WILD = 0.3  # Of three or more replicates, none counts as further than this from their median.
_MOST_WELLS = 32  # Hundreds of pooled controls would dictate the noise.
_RANGE = -0.5, 2.5


@dataclass(frozen=True)
class Cells:
    """`matrix` may number any set of wells that share their noise and their untreated level."""

    table: pl.DataFrame
    """`cell, matrix`, the `LEVELS`, `wells`, the mean `viability`, the wells' `squares` about it,
    and the `median` and `variance` of the runs' means, with the count of `runs`."""
    by_run: pl.DataFrame
    """`cell`, the run's `place` in its matrix, and the `shift` that it gives the cell's mean."""

    @classmethod
    def pooled(cls, parts: pl.DataFrame) -> "Cells":
        """From `matrix, place`, the `LEVELS` and what `averaged` gives."""
        keys, wells, value = ["matrix", *LEVELS], pl.col("wells"), pl.col("viability")
        parts = parts.sort(*keys, "place", "viability").with_columns(cell=pl.struct(keys).rle_id())
        mean = ((wells * value).sum() / wells.sum()).over("cell")
        parts = parts.with_columns(gap=value - mean, mean=mean)
        gap = pl.col("gap")
        table = parts.group_by("cell", maintain_order=True).agg(
            pl.col(keys).first(),
            wells.sum(),
            viability=pl.col("mean").first(),
            squares=(pl.col("squares") + wells * gap**2).sum(),
            median=value.median(),
            variance=value.var(),
            runs=pl.len(),
        )
        shifts = parts.select("cell", "place", shift=gap * wells / wells.sum().over("cell"))
        return cls(table, shifts.filter(pl.col("shift") != 0))


def averaged(wells: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """For each of `keys`: `wells`, their mean `viability`, and their `squares` about it."""
    value = pl.col("viability").clip(*_RANGE)
    middle = value.median().over(keys)
    tamed = pl.when(pl.len().over(keys) > 2).then(value.clip(middle - _WILD, middle + _WILD))
    count = pl.len().clip(upper_bound=_MOST_WELLS).cast(pl.Float64)
    return (
        wells.select(*keys, viability=tamed.otherwise(value))
        .group_by(keys)
        .agg(
            pl.col("viability").mean().round(12),  # Whatever the order of the sum.
            wells=count,
            squares=(pl.col("viability").var().fill_null(0) * (count - 1)).round(14),
        )
    )


class MatrixCells:
    """Builds the cells of some matrices at a time, since single agents are shared by many."""

    def __init__(self, grouped: Matrices) -> None:
        self._grouped, levels = grouped, [f"level{slot}" for slot in grouped.slots]
        self._runs = grouped.runs.with_columns(place=pl.int_range(pl.len()).over("matrix"))
        self._mixtures = averaged(grouped.combinations, "run", *levels)
        self._singles = averaged(grouped.singles, "curve", "level")
        self._controls = averaged(grouped.controls, "control")

    def of(self, matrices: pl.DataFrame) -> Cells:
        runs = self._runs.join(matrices, "matrix", "semi", maintain_order="left")

        def linked(key: str, source: pl.DataFrame, own: pl.DataFrame = runs) -> pl.DataFrame:
            """Wells that several runs share count once."""
            first = own.select("matrix", "place", key).unique(["matrix", key], keep="first")
            return first.join(source, key).drop(key)

        parts = [linked("run", self._mixtures), linked("control", self._controls)]
        for slot in self._grouped.slots:
            names = {"curve": f"curve{slot}", "level": f"level{slot}"}
            parts.append(linked(f"curve{slot}", self._singles.rename(names)))
        if 3 in self._grouped.slots:
            for a, b in combinations((1, 2, 3), 2):
                pairs = self._mixtures.drop("level3")
                pairs = pairs.rename({"level1": f"level{a}", "level2": f"level{b}"})
                parts.append(linked("run", pairs, self._runs_of_pair(runs, a, b)))
        levels = pl.DataFrame(schema=dict.fromkeys(LEVELS, pl.Float64))
        table = pl.concat([*parts, levels], how="diagonal")
        return Cells.pooled(table.with_columns(pl.col(LEVELS).fill_null(0.0)))

    def _runs_of_pair(self, runs: pl.DataFrame, a: int, b: int) -> pl.DataFrame:
        """For each run of three drugs, those of two of them: its own, or its batch's, or any."""
        names = self._grouped.matrices
        pairs = self._runs.join(names.filter(pl.col("drug3").is_null()), "matrix")
        triples = runs.join(names.drop_nulls("drug3"), "matrix").select(
            "matrix", "place", "batch", "block", "sample", drug1=f"drug{a}", drug2=f"drug{b}"
        )
        batch, block = (pl.col(n).eq_missing(pl.col(f"{n}_right")) for n in ("batch", "block"))
        nearness = batch.cast(int) + (batch & block).cast(int)
        found = triples.join(pairs, ["sample", "drug1", "drug2"])
        return found.filter(nearness == nearness.max().over("matrix", "place")).sort("place")
