"""Fitting every matrix of a screen: in parallel, resumably, and past any that fails."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from isobole.errors import InputError
from isobole.io.checkpoints import Finished, finished
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.nuts import CHAINS
from isobole.numerics.tasks import Jobs, run_tasks
from isobole.synergy.experiments import Experiment, Experiments
from isobole.synergy.model import SurfaceModel
from isobole.synergy.sampling import Plan, sample_matrices
from isobole.synergy.summary import COLUMNS, Summary, summarise
from isobole.wells.frames import joined, stacked

_MATRICES_A_TASK, _SHORT_MATRICES_A_TASK = 4, 128
_MATRICES_A_CHUNK = 4096
_COUNTS = ("wells", "runs", "part", "slot", "divergences", "attempts")
_STUCK = "The sampler could not move; check this matrix's values."


class Settings(NamedTuple):
    model: SurfaceModel
    bayes_factor: bool
    seed: int


@dataclass(frozen=True)
class ScreenFits:
    """The tables of `summary.COLUMNS`, each with the `matrix` first."""

    matrices: pl.DataFrame
    runs: pl.DataFrame
    """With `run`, which is the matrix's first where its runs were pooled."""
    parts: pl.DataFrame
    """With `run` too."""
    regions: pl.DataFrame
    cells: pl.DataFrame
    curves: pl.DataFrame
    cpo: pl.DataFrame
    outlier_rows: Integers
    failures: dict[int, str]


_Batch = list[tuple[int, Experiment]]
_Outcome = list[bytes] | str
"""A summary as it is stored, or why there is none."""


class _Batches(Sequence[_Batch]):
    """The tasks, built only as they are handed out."""

    def __init__(self, experiments: Experiments, matrices: list[int], size: int) -> None:
        self._experiments = experiments
        self._parts = [matrices[n : n + size] for n in range(0, len(matrices), size)]

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, number: Any) -> Any:
        return [(matrix, self._experiments.build(matrix)[0]) for matrix in self._parts[number]]


class Fitter:
    """Keeps the latest fit of each matrix in a store, so that memory stays small."""

    def __init__(
        self, experiments: Experiments, settings: Settings, store: Finished, jobs: Jobs
    ) -> None:
        self._experiments, self._settings, self._store = experiments, settings, store
        self._jobs = jobs
        self._keys: dict[int, bytes] = {}
        self._failures: dict[int, str] = {}

    def fit(self, matrices: list[int], plan: Plan, description: str = "Fitting matrices") -> None:
        """Fit those of `matrices` that the store does not hold already."""
        if not matrices:
            return
        store, keys, sizes = self._store, self._keys, {}
        for matrix in matrices:
            experiment = self._experiments.build(matrix)[0]
            keys[matrix], sizes[matrix] = store.key((plan, experiment)), experiment.grid_size()
            self._failures.pop(matrix, None)
        wanted = [matrices[n] for n in store.lacking([keys[matrix] for matrix in matrices])]
        wanted.sort(key=sizes.__getitem__)  # So that the matrices of a task share stacks.
        size = _SHORT_MATRICES_A_TASK if plan.is_short else _MATRICES_A_TASK
        batches = _Batches(self._experiments, wanted, size)
        work = partial(_fit_batch, self._settings, plan)
        for batch in run_tasks(work, batches, jobs=self._jobs, description=description):
            store.add((keys[matrix], fit) for matrix, fit in batch if isinstance(fit, list))
            self._failures |= {matrix: fit for matrix, fit in batch if isinstance(fit, str)}

    def repeated(self, matrices: list[int]) -> list[int]:
        return [matrix for matrix in matrices if len(self._experiments.runs_of(matrix)) > 1]

    def fits(self) -> ScreenFits:
        keys = dict(sorted(self._keys.items()))
        return _collected(self._experiments, self._store, keys, dict(self._failures))


@contextmanager
def screen_fitter(
    experiments: Experiments, settings: Settings, *, jobs: Jobs, checkpoint: Path | None
) -> Iterator[Fitter]:
    with finished(checkpoint, (COLUMNS, settings)) as store:
        yield Fitter(experiments, settings, store, jobs)


def _fit_batch(settings: Settings, plan: Plan, batch: _Batch) -> list[tuple[int, _Outcome]]:
    try:
        with np.errstate(all="ignore"):
            return list(_outcomes(settings, plan, batch))
    except (ArithmeticError, MemoryError, ValueError) as error:
        if len(batch) > 1:  # Find the one that is at fault.
            return [found for one in batch for found in _fit_batch(settings, plan, [one])]
        vague = f"The sampler failed ({error}); check this matrix's values."
        return [(batch[0][0], str(error) if isinstance(error, InputError) else vague)]


def _outcomes(settings: Settings, plan: Plan, batch: _Batch) -> Iterator[tuple[int, _Outcome]]:
    matrices, experiments = zip(*batch, strict=True)
    for sampled in sample_matrices(experiments, settings.model, plan, settings.seed):
        summaries = summarise(sampled, plan, bayes_factor=settings.bayes_factor)
        scalars = sampled.stack.scalars[:, :, 0]
        has_moved = (scalars[..., CHAINS:] != scalars[..., :-CHAINS]).any(axis=(0, 2))
        is_sound = has_moved & np.isfinite(sampled.stack.synergy).all(axis=1)
        for number, summary, sound in zip(sampled.numbers, summaries, is_sound, strict=True):
            yield matrices[number], [part.tobytes() for part in summary] if sound else _STUCK


def _collected(
    experiments: Experiments, store: Finished, keys: dict[int, bytes], failures: dict[int, str]
) -> ScreenFits:
    names = ("matrix", "runs", "parts", "regions", "cells", "curves", "cpo")
    chunks: dict[str, list[pl.DataFrame]] = {name: [] for name in names}
    outlier_rows: list[Integers] = [np.empty(0, np.uint32)]
    runs: list[int] = []
    matrices = list(keys)
    for start in range(0, len(matrices) or 1, _MATRICES_A_CHUNK):
        stored = ((m, store.get(keys[m])) for m in matrices[start : start + _MATRICES_A_CHUNK])
        fits = {matrix: Summary(*map(np.frombuffer, fit)) for matrix, fit in stored if fit}
        for name in names:
            parts = [getattr(fit, name).reshape(-1, len(COLUMNS[name])) for fit in fits.values()]
            chunks[name].append(_table(name, list(fits), parts))
        for matrix, fit in fits.items():
            runs.extend(experiments.runs_of(matrix)[: len(fit.runs) // len(COLUMNS["runs"])])
            if fit.outliers.size:
                outlier_rows.append(experiments.build(matrix)[1][fit.outliers.astype(int)])
    curves = pl.concat(chunks.pop("curves"))  # It gains no column, so it may stay in pieces.
    tables = {name: stacked(parts) for name, parts in chunks.items()}
    numbered = tables["runs"].with_columns(run=pl.Series(runs, dtype=pl.UInt32))
    firsts = numbered.group_by("matrix").agg(pl.col("run").min())
    return ScreenFits(
        tables["matrix"],
        numbered,
        joined(tables["parts"], "matrix", [firsts]).with_columns(pl.col("run") + pl.col("part")),
        tables["regions"],
        tables["cells"],
        curves,
        tables["cpo"],
        np.unique(np.concatenate(outlier_rows)),
        failures,
    )


def _table(name: str, matrices: list[int], parts: list[Floats]) -> pl.DataFrame:
    columns = COLUMNS[name]
    values = pl.Series("values", np.concatenate([np.empty(0), *parts], axis=None), nan_to_null=True)
    compact = name not in ("matrix", "runs", "cpo")
    kinds: dict[str, Any] = {c: pl.Float32 for c in columns if compact and "dose" not in c}
    kinds |= {column: pl.UInt32 for column in columns if column in _COUNTS}
    kinds |= {column: pl.Int16 for column in columns if column in ("row", "column")}
    kinds |= {column: pl.Boolean for column in columns if column == "short"}
    numbers = np.repeat(np.array(matrices, np.uint32), [len(part) for part in parts])
    table = values.to_frame().select(
        pl.first().gather_every(len(columns), n).cast(kinds.get(column, pl.Float64)).alias(column)
        for n, column in enumerate(columns)
    )
    return table.insert_column(0, pl.Series("matrix", numbers))
