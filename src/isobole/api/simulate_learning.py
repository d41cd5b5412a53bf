"""`simulate`'s study of how fast a screen with doses is learned, as in BATCHIE's paper."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from isobole.design.protocol import Strategy
from isobole.design.rounds import AskedSize, RoundSize
from isobole.errors import InputError, choose
from isobole.io.checkpoints import run_resumably
from isobole.io.options import FilePath
from isobole.models.protocol import Model
from isobole.numerics.tasks import Jobs, within_and_between
from isobole.ranking.objective import Objective
from isobole.simulation.metrics import summary_of, with_savings
from isobole.simulation.replay import Finished, Protocol, Run, Study, replay
from isobole.simulation.validation import has_single_agents

_USUAL_ROUNDS, _FREE_WELLS_A_ROUND = 15, 624
_FULL_DATA = "full data"
_SCORES_SYNERGY = {"synergy": True, "viability": False, "discovery": True}


def protocol_for(
    screen: Finished,
    models: Mapping[str, Model],
    objective: Objective,
    asked: AskedSize,
    *,
    layout: str,
    study: str,
    rounds: int | None,
    sample_share: float,
) -> Protocol:
    samples, wells_per_plate = asked.samples, asked.wells_per_plate
    rounds = _USUAL_ROUNDS if rounds is None else rounds
    count = max(1, round(sample_share * len(screen.conditions.space.samples)))
    if samples and samples > count:
        raise InputError(f"A round cannot take {samples} samples: the study has {count}.")
    is_free = choose("layout", layout, {"free": True, "stamped": False})
    size = RoundSize(
        samples or (count if is_free else max(1, count // 10)),
        asked.plates_per_sample or (1 if is_free else 3),
    )
    if is_free and not wells_per_plate:
        usual = min(_FREE_WELLS_A_ROUND, len(screen.values) // 40)
        wells_per_plate = max(1, usual // (size.samples * size.plates_per_sample))
    scores_synergy = choose("study", study, _SCORES_SYNERGY)
    singles_given = scores_synergy or bool({"bliss", "interaction"} & set(models))
    if singles_given and not has_single_agents(screen.conditions):
        raise InputError("This study needs single agents (drug2 empty, dose2 0); there are none.")
    return Protocol(
        rounds, size, wells_per_plate, is_free, count, singles_given, scores_synergy, objective
    )


def simulate_learning(
    screen: Finished,
    protocol: Protocol,
    models: Mapping[str, Model],
    strategies: Mapping[str, Strategy],
    *,
    full_data: bool,
    seeds: Sequence[int],
    checkpoint: FilePath | None,
    jobs: Jobs,
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The curve, its summary, the wells chosen and those held out."""
    ways: dict[str, Strategy | None] = {**strategies, **({_FULL_DATA: None} if full_data else {})}
    runs = [Run(*one, *way, own) for one in models.items() for way in ways.items() for own in seeds]
    held = {seed: Study.of(screen, protocol, seed).holdout for seed in seeds}
    holdout = [screen.wells(held[n]).with_columns(seed=pl.lit(n, pl.Int64)) for n in sorted(held)]
    within, jobs = within_and_between(jobs, sum(run.strategy is not None for run in runs))
    work, inputs = partial(replay, screen, protocol, within), (screen, protocol)
    results = run_resumably(
        work, runs, inputs=inputs, checkpoint=checkpoint, jobs=jobs, description="Replays"
    )
    curves, wells = [], []
    for run, (curve, chosen) in zip(runs, results, strict=True):
        curves.append(run.labelled(curve))
        wells += [run.labelled(chosen)] if run.strategy else []
    curve = pl.concat(curves, how="vertical_relaxed")
    full = curve.filter(strategy=_FULL_DATA).select("model", "seed", full_r2="r2")
    curve = curve.filter(pl.col("strategy") != _FULL_DATA)
    if len(full):
        curve = curve.join(full, ["model", "seed"], maintain_order="left")
        curve = curve.with_columns(relative_r2=pl.col("r2") / pl.col("full_r2"))
    curve = with_savings(curve)
    return curve, summary_of(curve), pl.concat(wells), pl.concat(holdout)
