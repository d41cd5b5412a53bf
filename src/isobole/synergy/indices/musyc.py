"""MuSyC (Meyer et al. 2019, Wooten et al. 2021): synergy of potency and of efficacy, apart."""

from collections.abc import Callable

import numpy as np
import polars as pl

from isobole.numerics.arrays import Floats
from isobole.numerics.random import stream
from isobole.synergy.indices.cells import MIXED
from isobole.synergy.indices.fits import Fits
from isobole.synergy.indices.lines import FEWEST_DOSES
from isobole.synergy.indices.musyc_kernels import LOG_ALPHA, SIZE, STATES, log_likelihoods
from isobole.synergy.texts import sentences

NAMES = ("musyc_beta", "musyc_log_alpha12", "musyc_log_alpha21")
COLUMNS = [name + end for name in NAMES for end in ("", "_lower", "_upper")]

_PARTICLES, _MOVES, _LAST_MOVES, _MOST_STAGES = 400, 6, 24, 60
_WIDEST = {"musyc_beta": 1.0, "musyc_log_alpha12": 2.0, "musyc_log_alpha21": 2.0}
"""An interval wider than this says little more than the prior does."""


def grids_for_musyc(fits: Fits) -> list[pl.DataFrame]:
    """The cells of each matrix that crosses three doses of each drug, and has them alone."""
    first, second = pl.col("level1"), pl.col("level2")
    enough = [
        ((dose > 0) & (other == 0)).sum().over("matrix") >= FEWEST_DOSES
        for dose, other in ((first, second), (second, first))
    ]
    cells = fits.cells.with_columns(precision=1 / fits.variance).filter(*enough)
    for held in ("level1", "level2"):
        cells = cells.filter(MIXED.sum().over("matrix", held).max().over("matrix") >= FEWEST_DOSES)
    return cells.partition_by("matrix")


def fit_musyc(seed: int, cells: pl.DataFrame) -> list[float]:
    """The `COLUMNS` of one matrix: posterior medians with 95% intervals."""
    # The stronger drug goes first, so that the drugs' names cannot change the draws.
    alone = [cells.filter(pl.col(f"level{n}") == 0)["viability"].sum() for n in (2, 1)]
    swapped = bool(alone[1] < alone[0])
    levels = ["level2", "level1"] if swapped else ["level1", "level2"]
    guesses, plateaus = _posterior(cells.sort(levels), levels, stream(seed, "musyc"))
    stronger = plateaus[:, 1:3].min(axis=1)
    beta = (stronger - plateaus[:, 3]) / np.maximum(plateaus[:, 0] - stronger, 1e-6)
    alpha21, alpha12 = (guesses[:, LOG_ALPHA : LOG_ALPHA + 2] / np.log(10)).T[
        :: -1 if swapped else 1
    ]
    return np.quantile([beta, alpha12, alpha21], [0.5, 0.025, 0.975], axis=1).T.ravel().tolist()


def _posterior(
    cells: pl.DataFrame, levels: list[str], random: np.random.Generator
) -> tuple[Floats, Floats]:
    axes = [np.unique(cells[level], return_inverse=True) for level in levels]
    x, widths = np.full((2, max(len(doses) for doses, _ in axes)), -np.inf), []
    for row, (doses, _) in zip(x, axes, strict=True):
        logs = np.log(doses[1:])
        row[1 : len(doses)] = (logs - (logs[0] + logs[-1]) / 2).round(9)
        widths.append(row[len(doses) - 1])
    places = np.array([place for _, place in axes])
    y, precision, squares, wells = (
        cells.select("viability", "precision", "squares", "wells").to_numpy().T
    )
    values = np.array([y.clip(min=-0.1), precision]).round(6)
    extra = np.array([(squares * precision / wells).sum(), (wells - 1).sum()]).round(6)

    def evaluate(guesses: Floats) -> Floats:
        normals = random.standard_normal((len(guesses), STATES))
        return np.nan_to_num(
            log_likelihoods(guesses, x, places, values, extra, normals), nan=-1e300
        )

    means = np.array([0.3, 0.3, 0, 0, 0, 0, 0])
    sds = np.array([0.7, 0.7, widths[0] + 1, widths[1] + 1, np.log(10), np.log(10), 0.7])
    guesses, found = _tempered(evaluate, means, sds, random)
    return guesses, found[:, 1:]


def _tempered(
    evaluate: Callable[[Floats], Floats], means: Floats, sds: Floats, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Sequential Monte Carlo from the prior, which needs no start and follows several modes."""
    z = random.standard_normal((_PARTICLES, SIZE))
    found, heat = evaluate(means + sds * z), 0.0

    def move(count: int) -> None:
        """Metropolis steps along the differences between particles."""
        lengths = 0.9 * np.exp(-2 * random.random((count, _PARTICLES, 1)))
        partners = random.integers(_PARTICLES, size=(count, 2, _PARTICLES))
        limits = -random.standard_exponential((count, _PARTICLES))
        for length, (one, other), limit in zip(lengths, partners, limits, strict=True):
            trial = z + length * (z[one] - z[other])
            tried = evaluate(means + sds * trial)
            gain = (
                heat * (tried[:, 0] - found[:, 0]) + np.einsum("ij,ij->i", z - trial, z + trial) / 2
            )
            taken = (gain > limit)[:, None]
            np.copyto(z, trial, where=taken)
            np.copyto(found, tried, where=taken)

    for stages_left in range(_MOST_STAGES, 0, -1):
        # The largest step that keeps half of the particles in play.
        steps = (1 - heat) * 0.7 ** np.arange(50 if stages_left > 1 else 1)
        weights = np.exp(steps[:, None] * (found[:, 0] - found[:, 0].max()))
        kept = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1) >= _PARTICLES / 2
        best = int(kept.argmax()) if kept.any() else len(steps) - 1
        marks = (np.arange(_PARTICLES) + random.random()) / _PARTICLES * weights[best].sum()
        chosen = np.searchsorted(weights[best].cumsum(), marks).clip(max=_PARTICLES - 1)
        z, found, heat = z[chosen], found[chosen], heat + steps[best]
        move(_MOVES)
        if best == 0:
            break
    kept_draws = []
    for _ in range(_LAST_MOVES // _MOVES):
        move(_MOVES)
        kept_draws.append(np.hstack([means + sds * z, found]))
    draws = np.vstack(kept_draws)
    return draws[:, :SIZE], draws[:, SIZE:]


def musyc_table(names: pl.DataFrame, fitted: dict[int, list[float]]) -> pl.DataFrame:
    """For each matrix, the `COLUMNS` and a `musyc_note` that says what they come to."""
    found = pl.DataFrame(list(fitted.values()), dict.fromkeys(COLUMNS, pl.Float64), orient="row")
    found = found.with_columns(matrix=pl.Series(list(fitted), dtype=pl.UInt32))
    subjects = (
        (pl.lit("the combination"), pl.lit("the greatest effect")),
        (pl.col("drug1"), pl.format("the potency of {}", "drug2")),
        (pl.col("drug2"), pl.format("the potency of {}", "drug1")),
    )
    said: list[pl.Expr] = []
    values = []
    for name, (who, what) in zip(NAMES, subjects, strict=True):
        lower, upper = pl.col(f"{name}_lower"), pl.col(f"{name}_upper")
        vague = upper - lower > _WIDEST[name]
        values.append(pl.when(~vague).then(name))
        verb = pl.when(lower > 0).then(pl.lit("raises")).when(upper < 0).then(pl.lit("lowers"))
        how = pl.when(vague).then(pl.lit(", but cannot tell how far")).otherwise(pl.lit(""))
        said.append(
            pl.when(verb.is_not_null())
            .then(pl.format("The data show that {} {} {}{}.", who, verb, what, how))
            .when(vague)
            .then(pl.format("The data cannot tell whether {} changes {}.", who, what))
            .when(~vague)
            .then(pl.format("There is no sign that {} changes {}.", who, what))
        )
    needs = f"MuSyC needs a grid of {FEWEST_DOSES} doses of each drug, and as many of each alone."
    table = names.join(found, "matrix", "left", maintain_order="left")
    table = table.with_columns(*values, musyc_note=sentences(said).fill_null(needs))
    return table.select("matrix", *COLUMNS, "musyc_note")
