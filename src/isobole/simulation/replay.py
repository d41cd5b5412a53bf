"""Replaying a finished screen round by round, revealing only what a strategy chose."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from isobole.design.covering import covering_rows
from isobole.design.protocol import Options, Strategy
from isobole.design.rounds import RoundPlanner, RoundSize
from isobole.errors import InputError
from isobole.models.bliss import SingleAgents
from isobole.models.protocol import Model, Posterior
from isobole.models.summaries import mean_readout
from isobole.notices import note
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.numerics.random import derived_seed, stream
from isobole.numerics.tasks import Jobs, tracked
from isobole.ranking.objective import Objective
from isobole.simulation.metrics import synergy_metrics, viability_metrics
from isobole.simulation.plates import retrospective_plates
from isobole.wells.space import Conditions, Space
from isobole.wells.table import readout_of

HOLDOUT_SHARE = 0.1


@dataclass(frozen=True)
class Finished:
    """Distinct conditions in order of their keys, each with the mean of its replicates."""

    conditions: Conditions
    values: Floats

    @classmethod
    def of(cls, wells: pl.DataFrame) -> "Finished":
        space = Space.of(wells)
        treated = wells.drop_nulls("drug1")
        keys, row = np.unique(space.encode(treated).keys, return_inverse=True)
        means = np.bincount(row, treated[readout_of(wells)].to_numpy()) / np.bincount(row)
        return cls(Conditions.from_keys(space, keys), means)

    def __getitem__(self, rows: Flags) -> "Finished":
        return Finished(self.conditions[rows], self.values[rows])

    def wells(self, rows: Integers | slice) -> pl.DataFrame:
        table = self.conditions[rows].to_frame()
        return table.with_columns(pl.Series(readout_of(table), self.values[rows]))

    def rows_of(self, conditions: Conditions) -> Integers:
        return np.searchsorted(self.conditions.keys, conditions.keys)


@dataclass(frozen=True)
class Protocol:
    rounds: int
    size: RoundSize
    wells_per_plate: int | None
    is_free: bool
    sample_count: int
    """How many of the screen's samples, drawn at random, are in the study."""
    singles_given: bool = False
    scores_synergy: bool = False
    objective: Objective = field(default_factory=Objective)


class Study(NamedTuple):
    """One seed's division of the screen's rows, which every model and strategy shares."""

    first: Integers
    plates: list[Integers]
    holdout: Integers

    @classmethod
    def of(cls, screen: Finished, protocol: Protocol, seed: int) -> "Study":
        conditions, rng = screen.conditions, stream(seed, "study")
        samples = rng.permutation(len(conditions.space.samples))[: protocol.sample_count]
        inside, paired = np.isin(conditions.sample, samples), conditions.is_combination
        given = np.flatnonzero(inside & ~paired & protocol.singles_given)
        combined = np.union1d(conditions.first[paired], conditions.second[paired])
        alone = np.isin(conditions.second, combined) & (not protocol.singles_given)
        rows = np.flatnonzero(inside & (paired | alone))
        if len(rows) < 2 / HOLDOUT_SHARE:
            raise InputError(f"A replay needs at least 20 combinations, and there are {len(rows)}.")

        if protocol.is_free:
            plates = [rng.permutation(rows)]
        else:
            wells = protocol.wells_per_plate and round(
                protocol.wells_per_plate / (1 - HOLDOUT_SHARE)
            )
            plates = [rows[own] for own in retrospective_plates(conditions[rows], wells, rng)]
        held = max(1, round(HOLDOUT_SHARE * len(plates[0])))
        training = np.concatenate([plate[held:] for plate in plates])
        cover = training[covering_rows(conditions[training], rng)]
        left = [np.setdiff1d(plate[held:], cover) for plate in plates]
        holdout = np.sort(np.concatenate([plate[:held] for plate in plates]))
        return cls(np.append(given, cover), [plate for plate in left if len(plate)], holdout)


class Run(NamedTuple):
    model_name: str
    model: Model
    strategy_name: str
    strategy: Strategy | None
    """None fits all the training data at once or, in the discovery study, probes."""
    seed: int

    def labelled(self, table: pl.DataFrame) -> pl.DataFrame:
        names = {
            "model": self.model_name,
            "strategy": self.strategy_name,
            "seed": np.int64(self.seed),
        }
        return table.select(*(pl.lit(value).alias(name) for name, value in names.items()), pl.all())


def replay(
    screen: Finished, protocol: Protocol, jobs: Jobs, run: Run
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The learning curve, and the wells in the order they were revealed."""
    study = Study.of(screen, protocol, run.seed)
    batches, plates = [[study.first]], dict(enumerate(study.plates))
    if run.strategy is None:
        batches, plates = [[study.first, *study.plates]], {}
    curve, posterior = [], None
    title = f"{run.model_name}, {run.strategy_name}, seed {run.seed}"
    for number in tracked(range(protocol.rounds + 1), title, protocol.rounds + 1):
        revealed = np.concatenate([plate for batch in batches for plate in batch])
        seed = derived_seed(run.seed, "round", number)
        posterior = run.model.fit(screen.wells(revealed), seed=seed, jobs=jobs, start=posterior)
        accuracy = _accuracy(screen, protocol, study.holdout, posterior)
        curve.append({"round": number, "wells": len(revealed)} | accuracy)
        if run.strategy is None or number == protocol.rounds:
            break
        batch = _next_batch(screen, protocol, run.strategy, posterior, revealed, plates, seed)
        if not batch:
            note("no-candidates", f"The candidates ran out after round {number}.", place=title)
            break
        batches.append(batch)
    chosen = pl.concat(
        screen.wells(rows).with_columns(
            round=pl.lit(number, pl.Int64), plate=pl.lit(f"R{number}-{n}")
        )
        for number, batch in enumerate(batches if run.strategy else [[study.first]])
        for n, rows in enumerate(batch, 1)
    )
    return pl.DataFrame(curve).fill_nan(None), chosen


def _next_batch(
    screen: Finished,
    protocol: Protocol,
    strategy: Strategy,
    posterior: Posterior,
    revealed: Integers,
    plates: dict[int, Integers],
    seed: int,
) -> list[Integers]:
    """Take the chosen plates out of `plates`. The strategy is handed conditions, never values."""
    conditions, size = screen.conditions, protocol.size
    if not plates:
        return []
    planner = RoundPlanner(
        strategy=strategy,
        fit=lambda: posterior,
        measured=conditions[revealed],
        objective=protocol.objective,
        seed=seed,
        offered=conditions[np.concatenate(list(plates.values()))],
    )
    if protocol.is_free and protocol.wells_per_plate:
        possible = size.within(planner.situation.candidates.counts // protocol.wells_per_plate)
        if not possible:
            return []
        chosen = planner.wells(possible, protocol.wells_per_plate)
        return [screen.rows_of(plate.conditions) for plate in chosen]
    numbers = list(plates)
    options = Options.plates(conditions.space, [conditions[rows] for rows in plates.values()])
    possible = size.within(np.bincount(options.sample))
    chosen = planner.plates(options, possible) if possible else []
    return [plates.pop(numbers[plate.option]) for plate in chosen]


def _accuracy(
    screen: Finished, protocol: Protocol, holdout: Integers, posterior: Posterior
) -> dict[str, float]:
    held, observed = screen.conditions[holdout], screen.values[holdout]
    predicted = mean_readout(posterior, held)
    if not protocol.scores_synergy:
        return viability_metrics(held, observed, predicted)
    bliss = SingleAgents.of(screen.conditions, screen.values, needed_by="interaction").bliss(held)
    return synergy_metrics(bliss - observed, bliss - predicted)
