"""The combination index and MuSyC beside the `synergy` package, on 80 real matrices.

Set SYNERGY_PYTHON to the Python of an environment that has `synergy` and `pandas`.
"""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from measure import DATA, cpu_seconds, report
from scipy import stats
from simulated_indices import musyc_viability

import isobole
from isobole.synergy.indices.cells import MatrixCells
from isobole.synergy.indices.musyc import NAMES, fit_musyc
from isobole.synergy.indices.tables import pair_indices
from isobole.wells.matrices import group_matrices


def real_matrices(each=40):
    """Evenly spaced ones, as the means that both programs then get."""
    parts = []
    for n, name in enumerate(("decrease", "ncats_panc1")):
        grouped = group_matrices(isobole.read_wells(DATA / "screens" / f"{name}.parquet"))
        chosen = grouped.matrices.gather_every(len(grouped.matrices) // each).head(each)
        cells = MatrixCells(grouped).of(chosen).table
        number = pl.col("matrix").rle_id() + n * each
        parts.append(cells.select("viability", matrix=number, dose1="level1", dose2="level2"))
    return pl.concat(parts)


def theirs(cells, python):
    with TemporaryDirectory() as folder:
        cells.write_csv(path := Path(folder, "cells.csv"))
        lines = subprocess.check_output([python, Path(__file__).with_name("peer_synergy.py"), path])
    return [json.loads(line) for line in lines.splitlines()]


def combination_index(cells, found, peer):
    index = [
        v
        for own, fit in zip(cells.partition_by("matrix"), peer, strict=True)
        for v in fit.get("ci", [np.nan] * len(own))
    ]
    keys = ["matrix", "dose1", "dose2"]
    both = found.mixtures.join(cells.select(keys).with_columns(peer=pl.Series(index)), keys)
    finite = both.filter(pl.col("peer").is_finite() & (pl.col("peer") > 0))
    shared = finite.drop_nulls("classical_ci")
    gap = (shared["classical_ci"] / shared["peer"] - 1).abs()
    report("mixtures, and those with the package's index", f"{len(both):,}, {len(finite):,}")
    report(
        "with `classical_ci` too, and their matrices",
        f"{len(shared):,}, {shared['matrix'].n_unique()}",
    )
    report("largest relative difference", gap.max())
    left = finite.filter(pl.col("classical_ci").is_null())
    report("only in the package: outside the measured effects", f"{left['note'].count():,}")
    report("only in the package: a line that does not fall", f"{left['note'].null_count():,}")
    lines = found.median_effect.filter(pl.col("agent") != "mixture").pivot(
        "agent", index="matrix", values=["m", "dm"]
    )
    every = finite.join(cells, keys).join(lines, "matrix").drop_nulls(["dm_drug1", "dm_drug2"])
    odds = 1 / pl.col("viability") - 1
    shares = (
        pl.col(f"dose{n}") / pl.col(f"dm_drug{n}") / odds ** (1 / pl.col(f"m_drug{n}"))
        for n in (1, 2)
    )
    gaps = every.select((pl.sum_horizontal(shares) / pl.col("peer") - 1).abs()).to_series()
    report(
        "from our `m` and `dm`: mixtures, matrices", f"{len(every):,}, {every['matrix'].n_unique()}"
    )
    report("largest relative difference", gaps.max())
    report("`ci` against it: rank correlation", stats.spearmanr(shared["ci"], shared["peer"])[0])
    report(
        "`ci` against it: median fold difference",
        np.exp(np.median(np.abs(np.log(shared["ci"] / shared["peer"])))),
    )


def why_apart(fit, own, row, name, value):
    slopes, ec50s = (np.array([fit[f"{p}1"], fit[f"{p}2"]]) for p in "hC")
    doses = own.select("dose1", "dose2").to_numpy()
    if row[name] is None:
        return "we say that the data cannot tell"
    if name != NAMES[0] and not 1e-3 < fit[name[-7:]] < 1e3:
        return "its alpha is beyond a thousand-fold"
    if (ec50s > doses.max(axis=0)).any() or (
        ec50s < np.where(doses > 0, doses, np.inf).min(axis=0)
    ).any():
        return "its EC50 of a drug is outside the doses"
    if not ((slopes > 0.2) & (slopes < 8)).all():
        return "its slope of a drug is under 0.2 or over 8"
    if min(fit[f"E{n}"] for n in (1, 2, 3)) < 1e-3:
        return "a plateau of its fit lies on the bound of 0"
    alike = own.rename({"dose1": "level1", "dose2": "level2"})
    alike = alike.with_columns(precision=fit["rmse"] ** -2, squares=0.0, wells=1.0)
    _, lower, upper = np.reshape(fit_musyc(0, alike), (3, 3))[NAMES.index(name)]
    return "inside, if we weigh all wells alike" if lower <= value <= upper else "none of these"


def musyc(cells, found, peer):
    reasons, gaps, pairs = Counter(), [], {name: [] for name in NAMES}
    for own, row, fit in zip(
        cells.partition_by("matrix"), found.matrices.iter_rows(named=True), peer, strict=True
    ):
        if "beta" not in fit:
            reasons["its fit failed"] += len(NAMES)
            continue
        plateaus, slopes, ec50s = (
            np.array([[v] for k, v in fit.items() if k[0] == p]) for p in "EhC"
        )
        doses, seen = own.select("dose1", "dose2").to_numpy().T, own["viability"].to_numpy()
        with np.errstate(all="ignore"):
            again = musyc_viability(doses, plateaus, slopes, ec50s, fit["alpha21"], fit["alpha12"])
        gaps.append(abs(np.mean((again - seen) ** 2) ** 0.5 - fit["rmse"]))
        values = fit["beta"], *np.log10(np.maximum([fit["alpha12"], fit["alpha21"]], 1e-300))
        for name, value in zip(NAMES, values, strict=True):
            inside = row[f"{name}_lower"] <= value <= row[f"{name}_upper"]
            why = "inside our interval" if inside else why_apart(fit, own, row, name, value)
            reasons[why] += 1
            if why == "none of these":
                ends = (f"{row[name + end]:.2f}" for end in ("_lower", "_upper"))
                print(f"  matrix {row['matrix']}: {name} {value:.2f}, against {' to '.join(ends)}")
            if row[name] is not None:
                pairs[name].append((value, row[name]))
    report("its RMSE against our equations at its parameters, median gap", np.nanmedian(gaps))
    for why, count in reasons.most_common():
        report(why, count)
    for name, values in pairs.items():
        report(f"{name}: median gap, of {len(values)}", np.median(np.abs(np.diff(values))))


def beside_the_package():
    if not (python := os.environ.get("SYNERGY_PYTHON")):
        return report("beside the `synergy` package", "not run: set SYNERGY_PYTHON")
    cells = real_matrices()
    sample = pl.col("matrix").cast(str).str.zfill(2)
    wells = cells.with_columns(sample=sample, drug1="A" + sample, drug2="B" + sample).drop("matrix")
    grouped = group_matrices(isobole.read_wells(wells, scale="fraction-viability"))

    def ours():
        return pair_indices(grouped, inhibition=90, with_musyc=True, seed=0, jobs=1)

    found, seconds, peer = ours(), cpu_seconds(ours), theirs(cells, python)
    combination_index(cells, found, peer)
    musyc(cells, found, peer)
    its = len(peer) * np.mean([fit["seconds"] for fit in peer if "seconds" in fit])
    report("CPU seconds a matrix: ours, its", f"{seconds / len(peer):.3f}, {its / len(peer):.2f}")
    return report("times as fast", its / seconds, "at least 10")


BENCHMARKS = [beside_the_package]
