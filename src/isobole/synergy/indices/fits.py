"""Curves along the lines of matrices, the noise that they leave, and intervals that follow."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse, special

from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.synergy.indices.cells import LEVELS, Cells
from isobole.synergy.indices.estimates import Estimate
from isobole.synergy.indices.hill_kernels import SIZE, fit_lines
from isobole.synergy.indices.lines import FEWEST_DOSES, RAY
from isobole.synergy.texts import ABOVE, BELOW
from isobole.wells.matrices import offsets

_ASSUMED_SD, _LEAST_SD = 0.05, 0.002
_ASSUMED_DEGREES = 4
_PASSES = 4
_WILD_SDS, _WILD_GAP = 3.5, 0.2  # A wild cell is further than both from each of its curves.
_NOISE_RATIOS = np.log([0.25, 0.5, 1, 2, 4, 8])  # The sd of untreated wells over that of dead ones.
_RATIO_PRIOR = np.log([0.03, 0.07, 0.35, 0.25, 0.2, 0.1])
# A level counts as measured if the end of the curve misses it by less than both of these.
_NEAR_IN_VIABILITY, _NEAR_IN_LOG_DOSE = 0.02, np.log(1.25)


class Hill(NamedTuple):
    """Some of the fitted curves. Doses are natural logs."""

    top: Estimate
    bottom: Estimate
    slope: Estimate
    midpoint: Estimate
    low: Floats
    high: Floats

    def at(self, x: Floats) -> Estimate:
        odds = (x - self.midpoint) * self.slope
        effect = special.expit(odds.value)
        return self.top + (self.bottom - self.top) * odds.mapped(effect, effect * (1 - effect))

    def reaching(self, viability: Estimate) -> Estimate:
        odds = (self.top - viability) / (viability - self.bottom)
        return self.midpoint + odds.log() / self.slope

    def dose_for(self, viability: Floats) -> Floats:
        """Like `reaching`, but infinite for a viability that the curve never has."""
        above, below = self.top.value - viability, viability - self.bottom.value
        odds = np.where(above > 0, above / np.maximum(below, 0), 0)
        return self.midpoint.value + np.log(odds) / self.slope.value

    def spans(self, viability: Floats, reach: Floats) -> Floats:
        """How far below and above the dose for `viability` its interval of ± `reach` truly runs.

        Errors are even in viability, not in dose: near a plateau a bound runs far out.
        """
        x = self.dose_for(viability)
        margin = reach * 1e-7 / (self.dose_for(viability - 1e-7) - x)
        return np.abs([self.dose_for(viability + sign * margin) - x for sign in (1, -1)])

    def side(self, viability: Floats) -> Integers:
        """1 if `viability` needs more than the top dose, -1 if less than the lowest, or else 0."""
        x, top = self.dose_for(viability), self.top.value
        end = np.clip(x, self.low, self.high)
        effect = special.expit(self.slope.value * (end - self.midpoint.value))
        missed = np.abs(top + (self.bottom.value - top) * effect - viability)
        near = (missed < _NEAR_IN_VIABILITY) & (np.abs(x - end) < _NEAR_IN_LOG_DOSE)
        return np.where(near, 0, np.where(x > self.high, 1, -1))

    def covers(self, x: Floats) -> Flags:
        return np.abs(x - np.clip(x, self.low, self.high)) < 0.02


class Fits:
    """`points` are from `lines`. `self.lines` has `line, matrix, slot, key, alone, doses`."""

    def __init__(self, cells: Cells, points: pl.DataFrame, gains: Floats | float = 1.0) -> None:
        """`gains` is what a change of scale has done to the variance of each cell's wells."""
        self._gains = gains
        self.cells, self._by_run = cells.table, cells.by_run
        x, dosed = pl.col("x"), pl.col("x").filter(pl.col("x").is_finite())
        self.points = points.sort("slot", "key", "x").with_columns(
            line=pl.struct("slot", "key").rle_id()
        )
        self.lines = self.points.group_by("line", maintain_order=True).agg(
            pl.first("matrix", "slot", "key", "alone"),
            doses=dosed.len(),
            low=dosed.min(),
            high=x.last(),
        )
        self._group = self.cells["matrix"].rle_id().to_numpy()
        self._cell, self._line = (self.points[name].to_numpy() for name in ("cell", "line"))
        self._low, self._high = (self.lines[end].to_numpy() for end in ("low", "high"))
        self._fit()

    def curves(self, lines: Integers | pl.Series) -> Hill:
        lines = np.asarray(lines, np.int64)
        first = len(self.cells) + SIZE * lines
        top, bottom, log_slope, midpoint = (
            Estimate.inputs(self._values, first + n) for n in range(SIZE)
        )
        return Hill(top, bottom, log_slope.exp(), midpoint, self._low[lines], self._high[lines])

    def means(self, cells: Integers | pl.Series) -> Estimate:
        return Estimate.inputs(self._values, np.asarray(cells, np.int64))

    def singles(self, slot: int, fewest: int = FEWEST_DOSES) -> pl.DataFrame:
        """`matrix`, and as `single1`... the line of that drug alone."""
        lines = self.lines.filter("alone", pl.col("doses") >= fewest, slot=slot)
        return lines.select("matrix", pl.col("line").alias(f"single{slot}"))

    def well_sd(self, estimate: Estimate) -> Floats:
        """The standard error that the noise of wells gives."""
        return np.sqrt((estimate.slopes @ self._noise_sources).power(2).sum(axis=1))

    def reach(self, estimate: Estimate, cells: Integers | pl.Series) -> Floats:
        """Half of the 95% interval. `cells` has any cell of each value's matrix.

        It is wider where the runs disagree about the value more than their wells explain.
        """
        group = self._group[np.asarray(cells)]
        variance, runs = self.well_sd(estimate) ** 2, self._runs[group]
        between = (estimate.slopes @ self._run_sources).power(2).sum(axis=1)
        excess = np.maximum(between * runs / np.maximum(runs - 1, 1) - variance / 2, 0)
        by_wells, by_runs = self._quantiles[:, group]
        return np.sqrt(by_wells**2 * variance + by_runs**2 * excess)

    def by_run(self, estimate: Estimate, cells: Integers | pl.Series) -> list[list[float]]:
        """Each value as each of its matrix's runs has it."""
        runs = self._runs[self._group[np.asarray(cells)]].astype(int)
        shifts = np.pad((estimate.slopes @ self._run_sources).toarray(), ((0, 0), (0, runs.max())))
        values = estimate.value[:, None] + runs[:, None] * shifts
        return [row[:count].tolist() for row, count in zip(values, runs, strict=True)]

    @property
    def quantile(self) -> Floats:
        """For each cell, the 97.5% point of t for its matrix's noise."""
        return self._quantiles[0, self._group]

    @cached_property
    def _parallel(self) -> Integers:
        """A number that points share if their lines hold the same partners, at other doses."""
        held = self.cells.select(pl.col(LEVELS) > 0)[self._cell]
        ray = pl.when(slot=RAY).then("line")
        keys = self.points.select("matrix", "slot", "x", ray=ray).hstack(held)
        return keys.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy()

    @cached_property
    def _quantiles(self) -> Floats:
        return special.stdtrit([self._degrees, self._runs], 0.975)

    @cached_property
    def _runs(self) -> Floats:
        runs = np.ones(self._group[-1] + 1)
        np.maximum.at(runs, self._group, self.cells["runs"].to_numpy().astype(float))
        return runs

    @cached_property
    def _from_cells(self) -> Any:
        """What a change in each cell does to the cells, and to the curves' parameters."""
        rows = (SIZE * self._line[:, None].astype(np.int64) + np.arange(SIZE)).ravel()
        shape = SIZE * len(self.lines), len(self.cells)
        pulls = sparse.csr_array((self._pulls.ravel(), (rows, self._cell.repeat(SIZE))), shape)
        return sparse.vstack([sparse.eye_array(shape[1], format="csr"), pulls], format="csr")

    @cached_property
    def _noise_sources(self) -> Any:
        """Each cell's noise, and each prior's doubt, at one sd."""
        count = SIZE * len(self.lines)
        columns = (np.arange(count) // SIZE * SIZE)[:, None] + np.arange(SIZE)
        starts = np.concatenate([np.zeros(len(self.cells), int), SIZE * np.arange(count + 1)])
        doubts = sparse.csr_array(
            (self._doubts.ravel(), columns.ravel(), starts), (len(starts) - 1, count)
        )
        noise = self._from_cells @ sparse.diags_array(np.sqrt(self.variance))
        return sparse.hstack([noise, doubts], format="csr")

    @cached_property
    def _run_sources(self) -> Any:
        cell, place, shift = (column.to_numpy() for column in self._by_run)
        shape = len(self.cells), place.max(initial=0) + 1
        return self._from_cells @ sparse.csr_array((shift, (cell, place)), shape)

    def _fit(self) -> None:
        centre, starts = (self._low + self._high) / 2, offsets(self.points["line"], len(self.lines))
        # Rounded, so that every unit gives the very same numbers.
        x = (self.points["x"].to_numpy() - centre[self._line]).round(9)
        viability, wells = (self.cells[name].to_numpy() for name in ("viability", "wells"))
        y = viability[self._cell]
        priors = self._priors(y[starts[:-1]], np.isinf(x[starts[:-1]]))
        found = self._start(x, y, starts, priors)
        self.variance = self.usual_variance = _ASSUMED_SD**2 * self._gains / wells
        """Of each cell's mean: as the fits take it, and as if the cell were not wild."""
        for done in range(1, _PASSES + 1):
            precision = 1 / self.variance[self._cell]
            covariances, fitted, leverages, self._pulls = fit_lines(
                x, y, precision, starts, priors, found
            )
            if done < _PASSES:
                self.usual_variance = self._well_variance(y - fitted, 1 - leverages) / wells
                self.variance = self._allowing_for_wild_cells(y - fitted)
        self._doubts = covariances / priors[:, None, 1]
        found[:, -1] += centre
        self._values = np.concatenate([viability, found.ravel()])

    def _priors(self, first: Floats, has_zero: Flags) -> Floats:
        """Weak, but for this: with no untreated well, viability is taken to start at 1."""
        untreated = (self.lines["alone"] | (self.lines["slot"] == RAY)).to_numpy()
        top = np.where(untreated & ~has_zero, 1.0, first)
        one, size = np.ones(len(top)), np.maximum(top, 0.3)
        top_sd = np.where(untreated & ~has_zero, 0.02, 0.3)
        means = top, 0.1 * top, 0.5 * one, 0 * one
        sds = top_sd, 0.3 * size, 0.8 * one, (self._high - self._low).round(9) / 2 + 2
        return np.ascontiguousarray(np.array([means, sds]).transpose(2, 0, 1))

    def _start(self, x: Floats, y: Floats, starts: Integers, priors: Floats) -> Floats:
        """A curve that falls to the lowest point, at the dose which the area above it implies."""
        found, width = priors[:, 0].copy(), (self._high - self._low).round(9)
        top, dosed = found[:, 0], np.isfinite(x)
        found[:, 1] = bottom = np.minimum(np.minimum.reduceat(y, starts[:-1]), top - 0.1)
        fallen = ((top[self._line] - y) / (top - bottom)[self._line]).clip(0, 1) * dosed
        share = np.add.reduceat(fallen, starts[:-1]) / self.lines["doses"].to_numpy()
        found[:, 3] = (0.5 - share) * width
        return found

    def _well_variance(self, residuals: Floats, freedom: Floats) -> Floats:
        """From replicates and residuals, averaged over how the noise may grow with viability."""
        count, group = len(self.cells), self._group
        viability, wells, squares = (
            self.cells[name].to_numpy() for name in ("viability", "wells", "squares")
        )
        lines = np.maximum(np.bincount(self._cell, minlength=count), 1)
        # What parallel lines all miss at one dose is the curves' shape, and not noise.
        sizes = np.bincount(self._parallel)[self._parallel]
        common = (sizes > 1) * np.bincount(self._parallel, residuals)[self._parallel] / sizes
        own, freedom = residuals - common, freedom * (1 - (sizes > 1) / sizes)
        residual, squared, free = (
            np.bincount(self._cell, values, count) / lines
            for values in (residuals, own**2, freedom)
        )
        squared = np.minimum(squared / self.variance, _WILD_SDS**2) * self.usual_variance
        squares, free = (squares + wells * squared) / self._gains, wells - 1 + free
        level = (viability - residual).clip(0, 1)
        degrees = np.bincount(group, free)
        shapes = np.exp(2 * _NOISE_RATIOS[:, None] * level)
        scales = np.array([np.bincount(group, squares / shape) for shape in shapes])
        scales = scales / np.maximum(degrees, 1e-9) + 1e-12
        evidence = _RATIO_PRIOR[:, None] - degrees / 2 * np.log(scales)
        evidence -= _NOISE_RATIOS[:, None] * np.bincount(group, free * level)
        variance = ((special.softmax(evidence, axis=0) * scales)[:, group] * shapes).sum(axis=0)
        known = degrees >= 2
        self._degrees = np.where(known, degrees, _ASSUMED_DEGREES)
        variance = np.where(known[group], np.maximum(variance, _LEAST_SD**2), _ASSUMED_SD**2)
        return variance * self._gains

    def _allowing_for_wild_cells(self, residuals: Floats) -> Floats:
        """A wild cell is taken to be as noisy as its residual."""
        least = np.full(len(self.cells), np.inf)
        np.minimum.at(least, self._cell, residuals**2)
        wild = (least > np.maximum(_WILD_SDS**2 * self.usual_variance, _WILD_GAP**2)) & (
            least < np.inf
        )
        return np.where(wild, least, self.usual_variance)


def with_bounds(name: str, log: Floats, reach: Floats, given: Flags) -> dict[str, pl.Series]:
    """Columns for a ratio or a dose, from its log, that are empty where it is not `given`."""
    down, up = np.broadcast_to(reach, (2, len(log)))
    ends = {name: log, f"{name}_lower": log - down, f"{name}_upper": log + up}
    return {name: finite(np.where(given, np.exp(end), np.nan)) for name, end in ends.items()}


def finite(values: Floats) -> pl.Series:
    return pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True)


def side_text(side: str) -> pl.Expr:
    """`Hill.side` in words."""
    return pl.col(side).replace_strict({1: ABOVE, -1: BELOW}, default=None, return_dtype=pl.String)
