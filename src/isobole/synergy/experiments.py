"""The wells of each matrix, as the arrays that the surface model is fitted to."""

from typing import NamedTuple

import numpy as np
import polars as pl

from isobole.numerics.arrays import Floats, Integers
from isobole.synergy.fit import Wells
from isobole.wells.direction import has_ceiling
from isobole.wells.matrices import Matrices, offsets
from isobole.wells.names import folded
from isobole.wells.schema import EMPTY, POSITIVE

_FEWEST_CONTROLS, _MOST_CONTROLS = 3, 256


class Experiment(NamedTuple):
    names: tuple[str, ...]
    """The sample and the drugs, which choose the random numbers."""
    runs: tuple[Wells, ...]
    """The parts that are fitted apart, each with its single agents and untreated wells."""
    noise_ratio: float | None
    ceiling: bool = True
    """Whether the readout has a greatest possible effect, without which Bliss is undefined."""

    def pooled(self) -> Wells:
        if len(self.runs) == 1:
            return self.runs[0]
        return Wells(*map(np.concatenate, zip(*self.runs, strict=True)))

    def grid_size(self) -> tuple[int, ...]:
        """How many doses each drug has in the first run."""
        return tuple(len(set(doses[doses > 0].tolist())) for doses in self.runs[0][:2])


class Experiments:
    """Builds one matrix's experiment at a time, since single agents are shared by many."""

    def __init__(self, grouped: Matrices, wells: pl.DataFrame, *, paper: bool) -> None:
        self._paper, self._ceiling = paper, has_ceiling(wells)
        self._names = grouped.matrices.select("sample", "drug1", "drug2")
        self._first_runs = offsets(grouped.runs["matrix"], grouped.matrices.height)
        links = grouped.runs.select("run", "curve1", "curve2", "control").cast(pl.Int64)
        self._parts = links.fill_null(-1).to_numpy()
        self._ratios = _noise_ratios(grouped, wells)
        dose = "dose" if paper else "level"
        self._sources = (
            _Source.of(grouped.combinations, "run", pl.col(f"{dose}1"), pl.col(f"{dose}2")),
            _Source.of(grouped.singles, "curve", pl.col(dose), pl.lit(0.0)),
            _Source.of(grouped.singles, "curve", pl.lit(0.0), pl.col(dose)),
            _Source.of(_thinned(grouped.controls), "control", pl.lit(0.0), pl.lit(0.0)),
        )

    def runs_of(self, matrix: int) -> range:
        return range(self._first_runs[matrix], self._first_runs[matrix + 1])

    def build(self, matrix: int) -> tuple[Experiment, Integers]:
        """The experiment, and the `row` of each of its wells."""
        runs = [
            np.hstack(list(map(_Source.wells, self._sources, self._parts[run])))
            for run in self.runs_of(matrix)
        ]
        if self._paper and len(runs) > 1:  # Runs may share single agents, which count once.
            pooled = np.hstack(runs)
            first = np.unique(2 * pooled[3] + (pooled[0] > 0), return_index=True)[1]
            runs = [pooled[:, np.sort(first)]]
        ratio = self._ratios[matrix]
        experiment = Experiment(
            self._names.row(matrix),
            tuple(Wells(*run[:3]) for run in runs),
            None if np.isnan(ratio) else float(ratio),
            self._ceiling,
        )
        return experiment, np.concatenate([run[3] for run in runs]).astype(np.uint32)


class _Source(NamedTuple):
    columns: Floats
    """Both doses, viability and row."""
    starts: Integers

    @classmethod
    def of(cls, table: pl.DataFrame, key: str, dose1: pl.Expr, dose2: pl.Expr) -> "_Source":
        columns = table.select(dose1.alias("a"), dose2.alias("b"), "viability", "row").to_numpy()
        return cls(columns.T, offsets(table[key], table[key].n_unique()))

    def wells(self, number: int) -> Floats:
        if number < 0:
            return self.columns[:, :0]
        return self.columns[:, self.starts[number] : self.starts[number + 1]]


def _thinned(controls: pl.DataFrame) -> pl.DataFrame:
    """Evenly spaced quantiles stand for a batch's controls, which all its matrices may share."""
    rank, count = pl.int_range(pl.len()), pl.len()
    passed = [((rank + n) * _MOST_CONTROLS + count // 2) // count for n in (0, 1)]
    return controls.filter((passed[0] < passed[1]).over("control"))


def _noise_ratios(grouped: Matrices, wells: pl.DataFrame) -> Floats:
    """Each matrix's lambda: the median, over its plates, of their controls' ratio of variances."""
    ratios = np.full(grouped.matrices.height, np.nan)
    if "role" not in wells.columns:
        return ratios
    plate = pl.col("plate") if "plate" in wells.columns else pl.lit(None, pl.String)
    table = wells.select("viability", "drug1", role=folded("role").fill_null(""), plate=plate)
    table = table.with_columns(pl.col("plate").fill_null(""))

    def variance(chosen: pl.Expr) -> pl.Expr:
        values = pl.col("viability").filter(chosen)
        return pl.when(values.count() >= _FEWEST_CONTROLS).then(values.var())

    untreated = pl.col("drug1").is_null() & ~pl.col("role").is_in([POSITIVE, EMPTY])
    plates = table.group_by("plate").agg(
        ratio=variance(pl.col("role") == POSITIVE) / variance(untreated)
    )
    known = (
        grouped.combinations.select("run", plate=table["plate"].gather(grouped.combinations["row"]))
        .unique()
        .join(plates.filter(pl.col("ratio").is_finite() & (pl.col("ratio") > 0)), "plate")
        .join(grouped.runs, "run")
        .group_by("matrix")
        .agg(pl.col("ratio").median().clip(1e-4, 100))
    )
    ratios[known["matrix"].to_numpy()] = known["ratio"].to_numpy()
    return ratios
