"""Fitting every matrix of a screen: in parallel, resumably, and past any that fails."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from isobole.errors import InputError
from isobole.io.checkpoints import Finished, finished
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.nuts import Effort
from isobole.numerics.tasks import Jobs, run_tasks
from isobole.synergy.experiments import Experiment, Experiments
from isobole.synergy.model import SurfaceModel
from isobole.synergy.posterior import QUICK, fit_posterior
from isobole.synergy.summary import COLUMNS, Summary, summarise
from isobole.wells.frames import joined

_MATRICES_A_TASK, _QUICK_MATRICES_A_TASK = 4, 64
_MATRICES_A_CHUNK = 4096
_COUNTS = ("wells", "runs", "part", "slot", "divergences", "attempts")


class Settings(NamedTuple):
    model: SurfaceModel
    efforts: tuple[Effort, ...]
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


class _Batches(Sequence[_Batch]):
    """The tasks, built only as they are handed out."""

    def __init__(self, experiments: Experiments, matrices: list[int], size: int) -> None:
        self._experiments = experiments
        self._parts = [matrices[n : n + size] for n in range(0, len(matrices), size)]

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, number: Any) -> Any:
        return [(matrix, self._experiments.build(matrix)[0]) for matrix in self._parts[number]]


def fit_screen(
    experiments: Experiments,
    matrices: list[int],
    settings: Settings,
    *,
    jobs: Jobs,
    checkpoint: Path | None,
) -> ScreenFits:
    """Fit those of `matrices` that `checkpoint` does not hold already."""
    failures: dict[int, str] = {}
    with finished(checkpoint if matrices else None, (COLUMNS, settings)) as store:
        keys = {matrix: store.key(experiments.build(matrix)[0]) for matrix in matrices}
        wanted = [matrices[n] for n in store.lacking(list(keys.values()))]
        size = _QUICK_MATRICES_A_TASK if settings.efforts == QUICK else _MATRICES_A_TASK
        batches = _Batches(experiments, wanted, size)
        work = partial(_fit_batch, settings)
        for batch in run_tasks(work, batches, jobs=jobs, description="Fitting matrices"):
            store.add((keys[matrix], fit) for matrix, fit in batch if isinstance(fit, list))
            failures |= {matrix: fit for matrix, fit in batch if isinstance(fit, str)}
        return _collected(experiments, store, keys, failures)


def _fit_batch(settings: Settings, batch: _Batch) -> list[tuple[int, list[bytes] | str]]:
    return [(matrix, _fit_one(settings, experiment)) for matrix, experiment in batch]


def _fit_one(settings: Settings, experiment: Experiment) -> list[bytes] | str:
    """The summary as it is stored, or why there is none."""
    try:
        with np.errstate(all="ignore"):
            posterior = fit_posterior(experiment, settings.model, settings.efforts, settings.seed)
            summary = summarise(posterior, bayes_factor=settings.bayes_factor)
    except InputError as error:
        return str(error)
    except (ArithmeticError, MemoryError, ValueError) as error:
        return f"The sampler failed ({error}); check this matrix's values."
    if (
        not np.isfinite(posterior.synergy).all()
        or np.ptp(posterior.fits[0].draws, axis=0).max() == 0
    ):
        return "The sampler could not move; check this matrix's values."
    return [part.tobytes() for part in summary]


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
    tables = {name: pl.concat(parts) for name, parts in chunks.items()}
    numbered = tables["runs"].with_columns(run=pl.Series(runs, dtype=pl.UInt32))
    firsts = numbered.group_by("matrix").agg(pl.col("run").min())
    return ScreenFits(
        tables["matrix"],
        numbered,
        joined(tables["parts"], "matrix", [firsts]).with_columns(pl.col("run") + pl.col("part")),
        tables["regions"],
        tables["cells"],
        tables["curves"],
        tables["cpo"],
        np.unique(np.concatenate(outlier_rows)),
        failures,
    )


def _table(name: str, matrices: list[int], parts: list[Floats]) -> pl.DataFrame:
    columns = COLUMNS[name]
    values = np.vstack([np.empty((0, len(columns))), *parts])
    table = pl.DataFrame(values, schema=list(columns), orient="row").fill_nan(None)
    compact = name not in ("matrix", "runs", "cpo")
    kinds: dict[str, Any] = {c: pl.Float32 for c in columns if compact and "dose" not in c}
    kinds |= {column: pl.UInt32 for column in columns if column in _COUNTS}
    kinds |= {column: pl.Int16 for column in columns if column in ("row", "column")}
    numbers = np.repeat(np.array(matrices, np.uint32), [len(part) for part in parts])
    return table.cast(kinds).insert_column(0, pl.Series("matrix", numbers))  # type: ignore[arg-type]
