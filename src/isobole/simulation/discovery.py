"""The discovery study: how many of a finished screen's strongest synergies few wells find."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from isobole.design.protocol import Strategy
from isobole.design.rounds import RoundPlanner
from isobole.errors import InputError
from isobole.models.protocol import Posterior
from isobole.models.summaries import POINTS, Synergy
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.lookup import positions_in
from isobole.numerics.random import derived_seed, stream
from isobole.numerics.tasks import Jobs, tracked
from isobole.ranking.objective import Objective
from isobole.simulation.probing import Probing
from isobole.simulation.replay import Finished, Run
from isobole.wells.space import NO_DRUG, Conditions, Space

SHARES = (0.02, 0.04, 0.06, 0.08, 0.10, 0.15, 0.20)
"""Of the combinations, measured by the end of each round."""
TRUE_TOP, LISTED_TOP = 0.02, 0.04

_LIMITS, _FEWEST_CONDITIONS, _FEWEST_MATRICES, _POLISHES = (-0.2, 1.5), 4, 50, 8


@dataclass(frozen=True, eq=False)
class Scored:
    """One median a condition: the single agents, and the combinations that they can score."""

    singles: Finished
    combinations: Finished

    @classmethod
    def of(cls, wells: pl.DataFrame, space: Space) -> Self:
        treated = wells.drop_nulls("drug1")
        medians = (
            treated.select("viability", key=space.encode(treated).keys)
            .group_by("key")
            .agg(pl.col("viability").median().clip(*_LIMITS))
            .sort("key")
        )
        every = Finished(
            Conditions.from_keys(space, medians["key"].to_numpy()), medians["viability"].to_numpy()
        )
        own = cls(every[~every.conditions.is_combination], every)
        known = every.conditions
        paired = every[known.is_combination & ~known.is_sham & ~np.isnan(known.bliss(own.alone))]
        _, matrix, sizes = np.unique(
            paired.conditions.matrix_keys, return_inverse=True, return_counts=True
        )
        # A screen with a dose or two a drug has no larger matrices.
        fewest = min(_FEWEST_CONDITIONS, sizes.max(initial=0))
        return cls(own.singles, paired[sizes[matrix] >= fewest])

    @cached_property
    def alone(self) -> Floats:
        singles, space = self.singles.conditions, self.singles.conditions.space
        alone = np.full((len(space.samples), space.treatment_count), np.nan)
        alone[singles.sample, singles.second] = self.singles.values.clip(0, 1)
        alone[:, NO_DRUG] = 1
        return alone

    @cached_property
    def excess(self) -> Floats:
        paired = self.combinations
        return POINTS * (paired.conditions.bliss(self.alone) - paired.values.clip(0, 1))

    def true_synergy(self) -> tuple[Integers, Floats]:
        """Each matrix's key and mean excess, less what its treatments do with every partner."""
        paired, excess = self.combinations.conditions, self.excess
        ends = np.append(paired.first, paired.second)
        groups = pl.DataFrame({"sample": np.tile(paired.sample, 2), "treatment": ends})
        for _ in range(_POLISHES):
            both = groups.with_columns(excess=np.tile(excess, 2))
            medians = both.select(pl.col("excess").median().over("sample", "treatment"))
            excess = excess - medians.to_numpy().reshape(2, -1).sum(axis=0) / 2
        keys, matrix = np.unique(paired.matrix_keys, return_inverse=True)
        return keys, np.bincount(matrix, excess) / np.bincount(matrix)


class _Round(NamedTuple):
    rows: Integers
    estimates: Floats
    """Of each matrix's synergy."""


@dataclass(frozen=True, eq=False)
class DiscoveryStudy:
    """Only `run` reads `truth`, and only once a search has ranked the matrices."""

    screen: Scored
    truth: Floats
    """For each matrix, in order of their keys."""
    shares: Sequence[float]

    @classmethod
    def of(cls, wells: pl.DataFrame, repeat: pl.DataFrame | None, shares: Sequence[float]) -> Self:
        """The truth comes from `repeat`, another run of the screen, if there is one."""
        space = Space.of(wells) if repeat is None else Space.of(wells, repeat)
        screen = Scored.of(wells, space)
        keys, truth = (screen if repeat is None else Scored.of(repeat, space)).true_synergy()
        own = screen.combinations.conditions.matrix_keys
        screen = Scored(screen.singles, screen.combinations[positions_in(keys, own) >= 0])
        truth = truth[np.isin(keys, own)]
        if len(truth) < _FEWEST_MATRICES:
            raise InputError(
                f"The discovery study needs at least {_FEWEST_MATRICES} matrices whose single "
                "agents were measured on the same sample at the same doses, and there are "
                f"{len(truth)}."
            )
        return cls(screen, truth, shares)

    @property
    def hit_count(self) -> int:
        return round(TRUE_TOP * len(self.truth))

    def run(self, jobs: Jobs, run: Run) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The curve, and the wells in the order of their rounds. No strategy means probing."""
        paired, hits = self.screen.combinations, np.argsort(-self.truth)[: self.hit_count]
        counts = np.diff([0, *(max(round(share * len(paired.values)), 1) for share in self.shares)])
        search = self._searched(run, run.strategy, counts, jobs) if run.strategy else None
        title = f"{run.model_name}, {run.strategy_name}, seed {run.seed}"
        rounds = tracked(search or self._probed(run.seed, counts), title, len(counts))
        curve, chosen = [], []
        for number, (rows, estimates) in enumerate(rounds, 1):
            ties = stream(run.seed, "ties").random(len(estimates))
            listed = np.lexsort((ties, -estimates))[: round(LISTED_TOP * len(estimates))]
            wells = int(counts[:number].sum())
            progress = {
                "round": number,
                "wells": wells,
                "share_measured": wells / len(paired.values),
            }
            curve.append(progress | {"hits_found": float(np.isin(hits, listed).mean())})
            chosen.append(paired.wells(rows).with_columns(round=pl.lit(number, pl.Int64)))
        return pl.DataFrame(curve), pl.concat(chosen)

    def _searched(
        self, run: Run, strategy: Strategy, counts: Integers, jobs: Jobs
    ) -> Iterator[_Round]:
        singles, paired = self.screen.singles, self.screen.combinations
        offered, known = paired.conditions, np.zeros(len(paired.values), bool)
        matrix = np.unique(offered.matrix_keys, return_inverse=True)[1]

        def fitted(number: int, start: Posterior | None) -> Posterior:
            wells = pl.concat([singles.wells(slice(None)), paired.wells(np.flatnonzero(known))])
            seed = derived_seed(run.seed, "fit", number)
            return run.model.fit(wells, seed=seed, jobs=jobs, start=start)

        posterior = None
        for number, count in enumerate(counts.tolist(), 1):
            planner = RoundPlanner(
                strategy=strategy,
                fit=lambda last=posterior: last or fitted(0, None),  # type: ignore[misc]
                measured=Conditions.joined(offered.space, [singles.conditions, offered[known]]),
                objective=Objective("synergy"),
                seed=derived_seed(run.seed, "round", number),
                offered=offered,
            )
            rows = paired.rows_of(planner.spend(count))
            known[rows] = True
            posterior = fitted(number, posterior)
            synergy = Synergy(posterior, offered.space, jobs)
            means = np.concatenate([synergy(own).mean.mean(axis=1) for own in offered.chunks()])
            yield _Round(rows, np.bincount(matrix, means) / np.bincount(matrix))

    def _probed(self, seed: int, counts: Integers) -> Iterator[_Round]:
        screen, known = self.screen, np.empty(0, np.int64)
        probing = Probing(screen.combinations.conditions, screen.alone, stream(seed, "probing"))
        for count in counts.tolist():
            rows = probing.next_rows(known, screen.excess[known], count)
            known = np.append(known, rows)
            yield _Round(rows, probing.estimates(known, screen.excess[known]))

    def matrices(self) -> pl.DataFrame:
        """Each matrix with its true synergy, strongest first."""
        paired = self.screen.combinations.conditions
        table = paired[np.unique(paired.matrix_keys, return_index=True)[1]].to_frame()
        table = table.select("sample", "drug1", "drug2", observed_synergy=self.truth)
        return table.sort("observed_synergy", descending=True, maintain_order=True)
