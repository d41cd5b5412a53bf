"""Differences between groups of samples, pair by pair, with the sample as the unit."""

from itertools import combinations

import numpy as np
import polars as pl
from scipy import special

from isobole.numerics.arrays import Floats
from isobole.numerics.discoveries import adjusted_for_discoveries

_FEWEST_TO_POOL, _FEWEST_FOR_TREND = 3, 30
_FEWEST_FOR_OWN_VARIANCE = 3
_MOST_PRIOR_DEGREES = 40  # Pairs share drugs, so they are less independent than they seem.
_LEAST_VARIANCE = 1e-12


def compare_groups(values: pl.DataFrame, pair: list[str], fdr: float) -> pl.DataFrame:
    """A row for each `pair` and two groups, from `sample, group, value`. The surest come first."""
    groups = values["group"].unique().sort()
    table = pl.concat(_contrast(values, pair, *two) for two in combinations(groups, 2))
    p = table["p_value"]
    q = p.clone().scatter(
        p.is_not_null().arg_true(), adjusted_for_discoveries(p.drop_nulls().to_numpy())
    )
    table = table.with_columns(q_value=q, differs=q <= fdr)
    first = [*pair, "group1", "group2", "difference", "lower", "upper", "q_value", "differs"]
    return table.select(*first, pl.exclude(first)).sort(
        pl.col("p_value").round_sig_figs(9), *pair, "group1", "group2", nulls_last=True
    )


def _contrast(values: pl.DataFrame, pair: list[str], first: str, second: str) -> pl.DataFrame:
    own = values.filter(pl.col("group").is_in([first, second])).sort(*pair, "sample")
    row, column = own.select(pl.struct(pair).rle_id(), pl.col("sample").rank("dense") - 1)
    names = own.select(pair).unique(maintain_order=True)
    grid = np.full((len(names), own["sample"].n_unique()), np.nan)
    grid[row, column] = own["value"].to_numpy()
    in_first = own.unique("sample").sort("sample")["group"].to_numpy() == first
    sides = grid[:, in_first], grid[:, ~in_first]
    with np.errstate(all="ignore"):
        counts = np.array([np.isfinite(side).sum(axis=1) for side in sides])
        means = np.array([np.nansum(side, axis=1) for side in sides]) / counts
        residuals = [side - mean[:, None] for side, mean in zip(sides, means, strict=True)]
        variance, degrees = _variance_of_difference(residuals, counts, means)
        difference, sd = means[0] - means[1], np.sqrt(variance)
        reach = special.stdtrit(degrees, 0.975) * sd
        p = 2 * special.stdtr(degrees, -np.abs(difference) / sd)
    table = names.with_columns(
        group1=pl.lit(first),
        group2=pl.lit(second),
        difference=difference,
        lower=difference - reach,
        upper=difference + reach,
        p_value=p,
        mean1=means[0],
        mean2=means[1],
        samples1=counts[0],
        samples2=counts[1],
    ).fill_nan(None)
    lacking = pl.when(samples1=0).then("group1").when(samples2=0).then("group2")
    alone = pl.lit("One sample a group cannot show how much samples vary.")
    note = pl.format("No sample of {} has a value.", lacking)
    return table.with_columns(note=note.fill_null(pl.when(pl.col("lower").is_null()).then(alone)))


def _variance_of_difference(
    residuals: list[Floats], counts: Floats, means: Floats
) -> tuple[Floats, Floats]:
    """With its degrees of freedom. Pooling is safe for groups of one size; others go by Welch."""
    freedom, level = np.maximum(counts - 1, 0), np.nansum(means, axis=0) / (counts > 0).sum(axis=0)
    pooled, degrees = _between_samples(np.hstack(residuals), freedom.sum(axis=0), level)
    apart = [_between_samples(*group, level) for group in zip(residuals, freedom, strict=True)]
    own = _summed(*((variance / n, d) for (variance, d), n in zip(apart, counts, strict=True)))
    welch = (counts[0] != counts[1]) & (counts.min(axis=0) >= _FEWEST_FOR_OWN_VARIANCE)
    variance = np.where(welch, own[0], pooled * (1 / counts).sum(axis=0))
    return np.maximum(variance, _LEAST_VARIANCE), np.where(welch, own[1], degrees)


def _between_samples(residuals: Floats, freedom: Floats, level: Floats) -> tuple[Floats, Floats]:
    """Each pair's variance between the samples of a group, and its degrees of freedom.

    Pairs lend each other what is their own. What a sample does to all of its pairs is seen only
    once a sample, however many pairs there are, so it keeps its few degrees.
    """
    varied = freedom > 0
    count = int(varied.sum())
    if count < _FEWEST_TO_POOL:
        return np.nansum(residuals**2, axis=1) / freedom, freedom
    seen = np.isfinite(residuals) & varied[:, None]
    common = np.where(seen, residuals, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    shared = ((seen * common**2).sum() / freedom.sum(), freedom.max())
    squares = np.nansum((residuals - common) ** 2, axis=1)[varied]
    prior, weight = _prior(
        np.maximum(squares / freedom[varied], _LEAST_VARIANCE), freedom[varied], level[varied]
    )
    variance, degrees = np.full((2, len(freedom)), np.nan)
    degrees[varied] = freedom[varied] + weight
    variance[varied] = (squares + weight * prior) / degrees[varied]
    return _summed(shared, (variance, degrees))


def _prior(variances: Floats, freedom: Floats, level: Floats) -> tuple[Floats, float]:
    """The scaled inverse chi-square that the variances come from, by Smyth's moments (2004).

    Its scale follows each pair's `level`: in real screens, unusual pairs vary most between samples.
    """
    floor = 1e-3 * np.median(variances)
    logs = np.log(np.maximum(variances, floor)) - special.digamma(freedom / 2) + np.log(freedom / 2)
    terms = [np.ones(len(logs))]
    if len(logs) >= _FEWEST_FOR_TREND:
        terms += [level, np.abs(level - np.median(level))]
    trend = np.linalg.lstsq(np.transpose(terms), logs)[0] @ terms
    excess = (logs - trend).var(ddof=len(terms)) - special.polygamma(1, freedom / 2).mean()
    most = min(_MOST_PRIOR_DEGREES, (len(variances) - 2) * freedom.mean())
    weights = np.geomspace(most, 0.01, 400)
    weight = float(np.interp(excess, special.polygamma(1, weights / 2), weights))
    return np.exp(trend + special.digamma(weight / 2)) / (weight / 2), weight


def _summed(*parts: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    """A sum of variances, with Satterthwaite's degrees of freedom."""
    total = parts[0][0] + parts[1][0]
    spread = sum(variance**2 / degrees for variance, degrees in parts)
    return total, total**2 / spread
