"""Intervals that include the variation between runs, and calls that control false discoveries."""

from statistics import NormalDist

import numpy as np
import polars as pl
import scipy  # Its parts load on first use, and `stats` is slow to.
from scipy.special import ndtr

SYNERGISTIC, ANTAGONISTIC, MIXED, NONE = "synergistic", "antagonistic", "mixed", "none"

_Z95 = NormalDist().inv_cdf(0.975)
_FEWEST_PARTNERS = 4


def widen_matrices(matrices: pl.DataFrame) -> pl.DataFrame:
    """Add `run_variance` to the interval and sd of `synergy`."""
    mean, extra = pl.col("synergy"), _Z95**2 * pl.col("run_variance")
    return matrices.with_columns(
        synergy_lower=mean - ((mean - pl.col("synergy_lower")) ** 2 + extra).sqrt(),
        synergy_upper=mean + ((pl.col("synergy_upper") - mean) ** 2 + extra).sqrt(),
        synergy_sd=(pl.col("synergy_sd") ** 2 + pl.col("run_variance")).sqrt(),
        synergy_well_sd="synergy_sd",
    )


def widen_cells(cells: pl.DataFrame, matrices: pl.DataFrame) -> pl.DataFrame:
    """Add each matrix's `run_sd` to the sd of its combinations, and give them intervals."""
    sds = matrices.select("matrix", pl.col("run_sd").cast(pl.Float32))
    run_sd = cells.select("matrix").join(sds, "matrix", maintain_order="left")["run_sd"]
    combined = (pl.col("dose1") > 0) & (pl.col("dose2") > 0)
    variance = pl.col("synergy_sd") ** 2 + run_sd**2 / pl.col("runs").cast(pl.Float32)
    mean, reach = pl.col("synergy"), _Z95 * pl.col("synergy_sd")
    return (
        cells.with_columns(pl.when(combined).then(mean), pl.when(combined).then(variance.sqrt()))
        .with_columns(synergy_lower=mean - reach, synergy_upper=mean + reach)
        .drop("runs")
    )


def call_matrices(
    tested: pl.DataFrame, cells: pl.DataFrame, *, fdr: float, min_effect: float
) -> pl.DataFrame:
    """`matrix, q_value, call` for the matrices that may get a call.

    A mixed matrix has a significant combination on each side of 0, which no offset could cause.
    """
    effect, z = pl.col("synergy"), pl.col("synergy") / pl.col("synergy_sd")
    gain, loss = effect.clip(lower_bound=0).mean(), (-effect).clip(lower_bound=0).mean()
    sides = (
        cells.select("matrix", "wells", "synergy", "synergy_sd")
        .filter(pl.col("wells") > 0, effect.is_not_null())
        .group_by("matrix")
        .agg(
            tests=pl.len(),
            weaker_z=pl.min_horizontal(z.max(), -z.min()),
            minor=pl.min_horizontal(gain, loss),
            major=pl.max_horizontal(gain, loss),
        )
    )
    table = tested.select("matrix", "synergy", z=z).join(sides, "matrix", maintain_order="left")
    table = table.fill_nan(0)
    either = table["tests"].to_numpy() * ndtr(-table["weaker_z"].to_numpy())
    table = table.with_columns(
        q_value=scipy.stats.false_discovery_control(2 * ndtr(-np.abs(table["z"].to_numpy()))),
        q_mixed=scipy.stats.false_discovery_control(either.clip(max=1)),
    )
    mixed = (pl.col("q_mixed") <= fdr) & (
        pl.col("minor") >= pl.max_horizontal(min_effect / 2, pl.col("major") / 3)
    )
    return table.select(
        "matrix",
        q_value=pl.when(mixed).then("q_mixed").otherwise("q_value"),
        call=pl.when(mixed)
        .then(pl.lit(MIXED))
        .when((pl.col("q_value") > fdr) | (effect.abs() < min_effect))
        .then(pl.lit(NONE))
        .when(effect > 0)
        .then(pl.lit(SYNERGISTIC))
        .otherwise(pl.lit(ANTAGONISTIC)),
    )


def confirmations(called: pl.DataFrame, runs: pl.DataFrame, min_effect: float) -> pl.DataFrame:
    """`matrix, evidence` for each hit: confirmed if most of its runs, and two at least, show it."""
    towards = pl.when(call=ANTAGONISTIC).then(-1).otherwise(1) * pl.col("effect")
    strength = pl.when(call=MIXED).then(pl.col("minor") * 2).otherwise(towards)
    shows = (strength >= min_effect / 2).fill_null(False)
    confirmed = (shows.sum() >= 2) & (shows.mean() > 0.5) & pl.col("repeated").all()
    return (
        called.filter(pl.col("call") != NONE)
        .join(runs, "matrix")
        .group_by("matrix")
        .agg(evidence=pl.when(confirmed).then(pl.lit("confirmed")).otherwise(pl.lit("unconfirmed")))
    )


def promiscuous_drugs(tested: pl.DataFrame, min_effect: float) -> pl.DataFrame:
    """`matrix, promiscuous`: its drugs that synergise with three in four of their partners.

    One wrong single-agent curve is the usual cause, so each sample is judged apart.
    """
    uses = pl.concat(
        tested.select("matrix", "sample", "synergy", drug=drug) for drug in ("drug1", "drug2")
    )
    share = (pl.col("synergy") >= max(min_effect, 1)).mean()
    suspect = ((pl.len() >= _FEWEST_PARTNERS) & (share >= 0.75)).over("sample", "drug")
    return uses.filter(suspect).group_by("matrix").agg(promiscuous=pl.col("drug").str.join(", "))
