"""Simulated matrices with known synergy, for calibration."""

from typing import NamedTuple

import numpy as np
import polars as pl


class Scenario(NamedTuple):
    design: str
    noise: float
    """The sd of an untreated well, in points."""
    rising_noise: bool = False
    """Whether noise shrinks with viability."""
    wild: float = 0.0
    """The share of wells replaced by any value from 0 to 1.5."""
    offset: float = 0.0
    """The sd, in points, of a shift in all the combination wells of a run."""
    effect: float = 0.0
    """Planted effects are uniform up to this many points, where there is room."""
    runs: int = 1
    planted: float = 1.0
    """The share of matrices, from the first on, that have the effect."""
    kind: str = "bump"
    """`bump`: smooth. `window`: `effect` points at 2 x 2 doses. `factor`: `effect` percent of what
    Bliss leaves. With no effect: `sham`, one drug twice; `stimulant`, one drug raises the signal;
    `baseline`, an untreated level from 0.6 to 1.6."""
    one_wild: float = 0.0
    """The share of matrices with one wild well."""


def layout(design):
    """Log10 doses of single agents and of combinations, and the replicates of each."""
    size = {"4x4": 3, "6x6": 5, "8x8": 7, "diagonal": 7, "shifted": 4}[design]
    axis = np.linspace(-1, 1, size) * (1.5 if size == 7 else 1)
    pairs = np.array([(a, b) for a in axis for b in axis if design != "diagonal" or a == b])
    if design == "shifted":
        return np.linspace(-2, 1.5, 8).repeat(6), pairs.repeat(4, axis=0)
    return axis, pairs


def _windows(x, count, random):
    """For each matrix, whether each well lies in a window of 2 x 2 doses, anywhere."""
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    steps = ranks - random.integers(1, ranks.max(), (count, 1, 2))
    return ((steps == 0) | (steps == 1)).all(axis=2)


def simulate(scenario, count, seed):
    """A table of wells, each matrix on a sample of its own, and each one's true synergy."""
    random = np.random.default_rng(seed)
    alone, pairs = layout(scenario.design)
    none = np.full(len(alone), -np.inf)
    x = np.vstack([pairs, np.c_[alone, none], np.c_[none, alone], [[-np.inf, -np.inf]]])
    combined = np.isfinite(x).all(axis=1)
    shape = (count, 1, 2)
    bottom, slope = random.uniform(0, 0.6, shape), np.exp(random.normal(0.1, 0.4, shape))
    midpoint = random.uniform(-0.5, 1.5, shape)
    bliss = (bottom + (1 - bottom) / (1 + 10 ** (slope * (x - midpoint)))).prod(axis=2)
    bump = 0.4 + np.exp(-((x - random.uniform(-0.7, 0.7, shape)) ** 2).sum(axis=2) / 1.5)
    bump *= combined / bump[:, combined].mean(axis=1, keepdims=True)
    effect = np.minimum(random.uniform(0, scenario.effect / 100, (count, 1)) * bump, 0.95 * bliss)
    if scenario.kind == "window":
        effect = np.minimum(scenario.effect / 100 * _windows(x, count, random), 0.95 * bliss)
    elif scenario.kind == "factor":
        effect = scenario.effect / 100 * bliss * combined
    effect[round(scenario.planted * count) :] = 0
    truth = bliss - effect
    if scenario.kind == "sham":
        slope = np.exp(random.uniform(np.log(0.5), np.log(4), (count, 1)))
        floor = bottom[..., 0] * (random.random((count, 1)) < 0.5)
        truth = floor + (1 - floor) / (
            1 + ((10**x).sum(axis=1) / 10 ** (midpoint[..., 0] - 0.5)) ** slope
        )
    elif scenario.kind == "stimulant":
        bottom[..., 0], midpoint[..., 0] = (
            random.uniform(1.1, 1.6, (count, 1)),
            midpoint[..., 0] - 0.7,
        )
        truth = (bottom + (1 - bottom) / (1 + 10 ** (slope * (x - midpoint)))).prod(axis=2)
    elif scenario.kind == "baseline":
        truth *= random.uniform(0.6, 1.6, (count, 1))
    spread = scenario.noise / 100 * (np.sqrt(0.05 + 0.95 * truth) if scenario.rising_noise else 1)
    samples = np.array([f"S{n:06}" for n in range(count)])
    runs = []
    for run in range(scenario.runs):
        values = truth + spread * random.normal(size=truth.shape)
        values += combined * random.normal(0, scenario.offset / 100, (count, 1))
        wild = random.random(truth.shape) < scenario.wild
        if scenario.one_wild:
            struck = np.flatnonzero(random.random(count) < scenario.one_wild)
            wild[struck, random.integers(len(x), size=len(struck))] = True
        values[wild] = random.uniform(0, 1.5, wild.sum())
        doses = np.tile(10**x, (count, 1))
        table = {"sample": samples.repeat(len(x)), "dose1": doses[:, 0], "dose2": doses[:, 1]}
        runs.append(
            pl.DataFrame(table | {"viability": values.ravel()}).with_columns(
                drug1=pl.lit("A"), drug2=pl.lit("B"), block=pl.lit(str(run))
            )
        )
    return pl.concat(runs), 100 * effect[:, combined].mean(axis=1)
