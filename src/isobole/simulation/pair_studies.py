"""The PMF paper's studies of a finished screen with one number a pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from isobole.design.protocol import Strategy
from isobole.design.rounds import RoundPlanner
from isobole.design.starting import StartingDesign
from isobole.models.protocol import Model, Posterior
from isobole.models.summaries import mean_readout
from isobole.numerics.accuracy import area_under_roc, r_squared
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.numerics.random import derived_seed, stream
from isobole.numerics.tasks import Jobs, tracked
from isobole.ranking.objective import PAIR_HIT_SHARE, Objective
from isobole.simulation.replay import Finished


class PairRun(NamedTuple):
    model_name: str
    model: Model
    strategy_name: str
    strategy: Strategy | None
    """With none, each round is a fresh design of its size."""
    design: str
    seed: int


class PairResult(NamedTuple):
    curve: pl.DataFrame
    chosen: pl.DataFrame
    holdout: pl.DataFrame
    """The pairs still hidden in the last round, with their predictions."""


@dataclass(frozen=True, eq=False)
class PairStudy:
    screen: Finished
    shares: Sequence[float]
    """Of each sample's pairs, known in each round."""
    objective: Objective

    @cached_property
    def rows_by_sample(self) -> list[Integers]:
        sample = self.screen.conditions.sample
        return np.split(np.arange(len(sample)), np.flatnonzero(np.diff(sample)) + 1)

    @cached_property
    def _bar(self) -> Floats:
        """For each row, what `sign * value` must pass to be a hit."""
        sign, threshold = self.objective.pair_sign, self.objective.threshold
        bar = np.empty(len(self.screen.values))
        for rows in self.rows_by_sample:
            usual = np.quantile(sign * self.screen.values[rows], 1 - PAIR_HIT_SHARE)
            bar[rows] = usual if threshold is None else sign * threshold
        return bar

    @cached_property
    def is_hit(self) -> Flags:
        return self.objective.pair_sign * self.screen.values > self._bar

    def run(self, jobs: Jobs, run: PairRun) -> PairResult:
        screen, curve, chosen = self.screen, [], []
        known, posterior = np.zeros(len(screen.values), bool), None
        title = f"{run.model_name}, {run.strategy_name}, seed {run.seed}"
        for number, share in enumerate(tracked(self.shares, title, len(self.shares))):
            seed = derived_seed(run.seed, "round", number)
            if run.strategy is None or posterior is None:
                known[:], posterior = False, None
                rows = self._designed(StartingDesign.named(run.design), share, run.seed)
            else:
                rows = self._guided(run.strategy, posterior, known, share, seed)
            known[rows] = True
            chosen.append(screen.wells(rows).with_columns(round=pl.lit(number, pl.Int64)))
            measured, hidden = screen.wells(np.flatnonzero(known)), np.flatnonzero(~known)
            posterior = run.model.fit(measured, seed=seed, jobs=jobs, start=posterior)
            predicted = mean_readout(posterior, screen.conditions[hidden])
            progress = {"round": number, "wells": len(measured), "share_tested": known.mean()}
            if run.strategy is None:
                progress["share_hidden"] = 1 - known.mean()
            else:
                progress["hits_found"] = known[self.is_hit].mean()
            curve.append(progress | self._accuracy(hidden, predicted))
        holdout = screen.wells(hidden).with_columns(predicted=predicted)
        return PairResult(pl.DataFrame(curve).fill_nan(None), pl.concat(chosen), holdout)

    def _designed(self, design: StartingDesign, share: float, seed: int) -> Integers:
        counts = [round(share * len(own)) for own in self.rows_by_sample]
        offered = [self.screen.conditions[own] for own in self.rows_by_sample]
        chosen = design.rows_of_samples(offered, counts, stream(seed, "start"))
        return np.concatenate([own[n] for own, n in zip(self.rows_by_sample, chosen, strict=True)])

    def _guided(
        self, strategy: Strategy, posterior: Posterior, known: Flags, share: float, seed: int
    ) -> Integers:
        """The rows that bring the screen up to `share`. The strategy never sees a value.

        With no threshold each sample has its own hits, and so its own share of the tests.
        """
        pairs, chosen = self.screen.conditions, []
        measured, is_shared = pairs[known], self.objective.threshold is not None
        for own in [np.arange(len(pairs))] if is_shared else self.rows_by_sample:
            if (count := round(share * len(own)) - int(known[own].sum())) > 0:
                planner = RoundPlanner(
                    strategy=strategy,
                    fit=lambda: posterior,
                    measured=measured,
                    objective=self.objective,
                    seed=seed,
                    offered=pairs[own],
                )
                chosen.append(planner.spend(count))
        return self.screen.rows_of(pairs.joined(pairs.space, chosen))

    def _accuracy(self, hidden: Integers, predicted: Floats) -> dict[str, float]:
        if not len(hidden):
            return dict.fromkeys(("r2", "rmse", "accuracy", "auc"), np.nan)
        observed, is_hit = self.screen.values[hidden], self.is_hit[hidden]
        margin = self.objective.pair_sign * predicted - self._bar[hidden]
        return {
            "r2": r_squared(observed, predicted),
            "rmse": float(np.sqrt(np.mean((observed - predicted) ** 2))),
            "accuracy": float(np.mean((margin > 0) == is_hit)),
            "auc": area_under_roc(is_hit, margin),
        }
