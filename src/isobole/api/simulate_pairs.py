"""`simulate`, for a screen with one number a pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Annotated

import numpy as np
import polars as pl

from isobole.design.protocol import Strategy
from isobole.design.starting import DESIGNS, DESIGNS_HELP, FIRST_SHARE, LATER_SHARE, StartingDesign
from isobole.errors import InputError, choose, require_at_least, require_shares
from isobole.io.checkpoints import run_resumably
from isobole.io.options import FilePath, several
from isobole.models.protocol import Model
from isobole.notices import note
from isobole.numerics.tasks import Jobs, within_and_between
from isobole.options import About
from isobole.ranking.objective import Objective
from isobole.remedies import Option
from isobole.simulation.discovery import TRUE_TOP
from isobole.simulation.pair_studies import PairRun, PairStudy
from isobole.simulation.replay import Finished

_DISCOVERY_STEP, _DISCOVERY_ROUNDS = 0.01, 19
_USUAL_SHARES = {
    "guided": (FIRST_SHARE,),
    "discovery": (_DISCOVERY_STEP,),
    "hidden": (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    "designs": (0.05, 0.1, 0.2, 0.3, 0.5),
}
_FEWEST_PAIRS = 20
_RUN = ("model", "strategy", "design")


@dataclass(frozen=True, kw_only=True)
class PairOptions:
    design: Annotated[
        str | Sequence[str],
        About(f"Repeatable, for pairs: {DESIGNS_HELP}", "NAME", "random", list[str], commas=True),
    ] = ()
    known: Annotated[
        float | Sequence[float],
        About("Repeatable: the share of pairs known at the start.", "SHARE", typed=list[float]),
    ] = ()
    step: Annotated[float | None, About("Pairs tested each round.", "SHARE", "0.05")] = None


def simulate_pairs(
    screen: Finished,
    models: Mapping[str, Model],
    strategies: Mapping[str, Strategy],
    objective: Objective,
    options: PairOptions,
    *,
    study: str,
    rounds: int | None,
    seeds: Sequence[int],
    checkpoint: FilePath | None,
    jobs: Jobs,
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The curve, its summary, the pairs chosen and those held out."""
    designs, known, step = several(options.design), np.ravel(options.known).tolist(), options.step
    usual = choose("study", study, _USUAL_SHARES)
    shares = sorted(set(known or usual))
    for share in shares:
        require_shares(known=share, step=step)
    ways: Sequence[tuple[str, Strategy | None]] = [("", None)]
    if study == "discovery":
        step, rounds = step or _DISCOVERY_STEP, _DISCOVERY_ROUNDS if rounds is None else rounds
        if objective.threshold is None:
            share = 1 - TRUE_TOP if objective.high_is_good else TRUE_TOP
            objective = replace(objective, threshold=float(np.quantile(screen.values, share)))
    if study in ("guided", "discovery"):
        shares, ways = _stepped(shares, step or LATER_SHARE, rounds), list(strategies.items())
    designs = list(dict.fromkeys(designs or (DESIGNS if study == "designs" else ["random"])))
    for design in designs:
        StartingDesign.named(design)
    runs = [
        PairRun(*model, name or design, strategy, design, seed)
        for model, (name, strategy), design, seed in product(models.items(), ways, designs, seeds)
    ]
    within, jobs = within_and_between(jobs, len(runs))
    inputs = screen, shares, objective
    work = partial(_study_of(*inputs).run, within)
    results = run_resumably(
        work, runs, inputs=inputs, checkpoint=checkpoint, jobs=jobs, description="Replays"
    )
    curve, chosen, holdout = (
        pl.concat(map(_labelled, runs, tables), how="vertical_relaxed")
        for tables in zip(*results, strict=True)
    )
    summary = curve.group_by(*_RUN, "round", maintain_order=True).agg(
        pl.len().alias("seeds"), pl.exclude("seed").mean()
    )
    return curve, summary, chosen, holdout


def _stepped(starts: Sequence[float], step: float, rounds: int | None) -> list[float]:
    """Up to the last round that leaves something to predict."""
    if len(starts) > 1:
        raise InputError(
            "The guided study starts from one share. For several, use ",
            *(Option("study", "hidden"), "."),
        )
    require_at_least(0.001, step=step)
    count = int(np.ceil((1 - starts[0]) / step - 1e-9))
    return [starts[0] + step * n for n in range(count)][: None if rounds is None else rounds + 1]


def _study_of(screen: Finished, shares: Sequence[float], objective: Objective) -> PairStudy:
    paired = ~screen.conditions.is_sham
    if paired.sum() < _FEWEST_PAIRS:
        raise InputError(f"A study needs at least {_FEWEST_PAIRS} pairs, not {paired.sum()}.")
    study = PairStudy(screen[paired], shares, objective)
    if not study.is_hit.any():
        raise InputError(
            f"No pair is a hit: values run from {screen.values.min():.4g} to "
            f"{screen.values.max():.4g}. Give a ",
            *(Option("threshold"), " between them."),
        )
    side = "above" if objective.high_is_good else "below"
    rule = ("the best quarter on each sample (", Option("threshold"), " changes this).")
    own = [] if objective.threshold is None else [f"the values {side} {objective.threshold:g}."]
    note("hits", f"The {study.is_hit.sum():,} hits are ", *(own or rule))
    return study


def _labelled(run: PairRun, table: pl.DataFrame) -> pl.DataFrame:
    names = zip(_RUN, (run.model_name, run.strategy_name, run.design), strict=True)
    labels = [pl.lit(value).alias(name) for name, value in names]
    return table.select(*labels, pl.lit(run.seed, pl.Int64).alias("seed"), pl.all())
