"""Simulated matrices whose combination index, shifts, MICs and MuSyC parameters are known."""

from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl


class Design(NamedTuple):
    doses: int = 7
    step: float = 2.5
    ray: bool = False
    noise: float = 0.04
    uneven: bool = False
    """Whether untreated wells are three times as noisy as dead ones."""
    replicates: int = 1
    runs: int = 1
    run_sd: float = 0.0
    """Of the log combination index, and twice that of each drug's log potency, between runs."""
    slopes: tuple[float, float] = (0.7, 3.0)
    bottom: float = 0.0

    def grid(self) -> np.ndarray:
        doses = [0, *self.step ** (np.arange(self.doses) - (self.doses - 1) / 2)]
        cells = (c for c in product(doses, doses) if not self.ray or c[0] == c[1] or 0 in c)
        return np.repeat(np.array(list(cells)), self.replicates, axis=0).T


def root(rising, low, high):
    for _ in range(45):
        middle = (low + high) / 2
        over = rising(middle) > 0
        low, high = np.where(over, low, middle), np.where(over, middle, high)
    return middle


class Pairs(NamedTuple):
    """Surfaces on which every mixture has the same combination index. Drugs are on axis 0."""

    ec50: np.ndarray
    slope: np.ndarray
    bottom: np.ndarray
    index: np.ndarray
    greco: np.ndarray
    """Or else the weight of Greco's interaction term."""

    @classmethod
    def random(cls, count, design, rng):
        slope = np.exp(rng.uniform(*np.log(design.slopes), count) + rng.normal(0, 0.1, (2, count)))
        bottom, index = rng.uniform(0, design.bottom, count), np.exp(rng.normal(-0.2, 0.5, count))
        return cls(np.exp(rng.normal(0, 0.5, (2, count))), slope, bottom, index, 0 * index)

    def of(self, rows):
        return Pairs(*(part[..., rows] for part in self))

    def alone(self, viability):
        return self.ec50 * ((1 - viability) / (viability - self.bottom)) ** (1 / self.slope)

    def viability(self, doses):
        index = np.where((doses > 0).all(axis=0), self.index, 1)

        def excess(viability):
            shares = doses / self.alone(viability)
            return shares.sum(axis=0) + self.greco * shares.prod(axis=0) - index

        return root(excess, self.bottom, 1.0)


def measured(truth, matrix, doses, design, rng, **more) -> pl.DataFrame:
    sd = design.noise * ((0.5 + truth) if design.uneven else 1)
    columns = {f"dose{n}": own for n, own in enumerate(doses, 1)}
    names = {f"drug{n}": name for n, name in enumerate("ABC"[: len(doses)], 1)}
    table = pl.DataFrame({"sample": matrix, **names, **columns, "viability": rng.normal(truth, sd)})
    return table.with_columns(pl.col("sample").cast(str).str.zfill(5), **more)


def crossed(count, grid):
    return np.repeat(np.arange(count), grid.shape[1]), np.tile(grid, count)


def pair_screen(count: int, design: Design, seed=0, greco=False) -> tuple[pl.DataFrame, Pairs]:
    rng = np.random.default_rng(seed)
    pairs, (matrix, doses), runs = (
        Pairs.random(count, design, rng),
        crossed(count, design.grid()),
        [],
    )
    if greco:
        pairs = pairs._replace(index=np.ones(count), greco=rng.exponential(3, count))
    for run in range(design.runs):
        potency, index = np.exp(rng.normal(0, design.run_sd, (2, 2, count)))
        own = pairs._replace(ec50=pairs.ec50 * potency**0.5, index=pairs.index * index[0])
        truth = own.of(matrix).viability(doses)
        runs.append(measured(truth, matrix, doses, design, rng, batch=pl.lit(str(run))))
    return pl.concat(runs), pairs


def musyc_viability(doses, plateaus, slope, ec50, alpha21, alpha12):
    """By solving for the steady state of the four states' rates."""
    a, b = (doses / ec50) ** slope
    rates = np.zeros((len(a), 4, 4))
    rates[:, 1, 0], rates[:, 2, 0] = a, b
    rates[:, 3, 1], rates[:, 3, 2] = b * alpha12 ** slope[1], a * alpha21 ** slope[0]
    rates[:, 0, 1] = rates[:, 0, 2] = rates[:, 1, 3] = rates[:, 2, 3] = 1
    rates[:, range(4), range(4)] = -rates.sum(axis=1)
    rates[:, 3] = 1
    return (np.linalg.solve(rates, np.eye(4)[3]) * plateaus.T).sum(axis=1)


def musyc_screen(count: int, design: Design, seed: int = 0) -> tuple[pl.DataFrame, np.ndarray]:
    """The wells, and each matrix's beta and two log alphas."""
    rng = np.random.default_rng(seed)
    pairs, (matrix, doses) = Pairs.random(count, design, rng), crossed(count, design.grid())
    alone = rng.uniform(0.1, 0.7, (2, count))
    both = alone.min(axis=0) * rng.uniform(0, 1.4, count)
    log_alphas = rng.uniform(-1, 1, (2, count))
    parts = (
        np.array([np.ones(count), *alone, both]),
        pairs.slope,
        pairs.ec50,
        *10 ** log_alphas[::-1],
    )
    truth = musyc_viability(doses, *(part[..., matrix] for part in parts))
    beta = (alone.min(axis=0) - both) / (1 - alone.min(axis=0))
    return measured(truth, matrix, doses, design, rng), np.array([beta, *log_alphas])
