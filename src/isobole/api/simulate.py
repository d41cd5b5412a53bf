"""`simulate`: replay a finished screen to see how fast models and strategies learn it."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import polars as pl

from isobole.api.learning import wells_to_fit
from isobole.api.simulate_pairs import simulate_pairs
from isobole.api.simulation import Simulation
from isobole.design.protocol import Strategy
from isobole.design.registry import named_strategy
from isobole.design.rounds import RoundSize
from isobole.errors import InputError, choose, require_at_least
from isobole.io.checkpoints import run_resumably
from isobole.io.options import as_list, several
from isobole.io.read import FilePath, Source
from isobole.models.protocol import Model
from isobole.models.registry import is_paper, named_models
from isobole.numerics.tasks import Jobs
from isobole.ranking.objective import Objective
from isobole.simulation.metrics import BASELINE, summary_of, with_savings
from isobole.simulation.replay import Protocol, Run, Screen, Study, replay
from isobole.simulation.validation import has_single_agents
from isobole.wells.schema import has_doses

_USUAL_ROUNDS, _FREE_WELLS_A_ROUND = 15, 624
_FULL_DATA = "full data"


def simulate(
    screen: Source,
    *,
    model: str | Model | Sequence[str | Model] | None = None,
    strategy: str | Strategy | Sequence[str | Strategy] | None = None,
    layout: str | None = None,
    rounds: int | None = None,
    samples: int | None = None,
    plates_per_sample: int | None = None,
    wells_per_plate: int | None = None,
    repeats: int = 1,
    sample_share: float = 1.0,
    study: str | None = None,
    full_data: bool = True,
    by: str | None = None,
    targets: Sequence[str] = (),
    controls: Sequence[str] = (),
    threshold: float | None = None,
    high_is_good: bool = True,
    design: str | Sequence[str] = (),
    known: float | Sequence[float] = (),
    step: float | None = None,
    preset: str | None = None,
    keep_plates: Collection[str] = (),
    checkpoint: FilePath | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Simulation:
    """Replay a finished screen, for `repeats` seeds from `seed` on.

    With doses this is BATCHIE's study, of 15 rounds.
    A stamped round is a tenth of the samples with 3 plates each. A free round is one small plate
    for every sample, about 624 wells in all. With no strategy named, the default one runs beside
    `balanced` and `random`. The `synergy` study, the `interaction` model's default, gives all
    single agents at the start and scores the excess over Bliss.

    With one number a pair, the `guided` study starts from a `design` with 10% `known`, adds a
    `step` of 5% each round, and counts the hits found: values past `threshold`, or else each
    sample's best quarter. `hidden` and `designs` score predictions at several `known` shares.

    Finished replays wait in the folder `checkpoint`, so that an interrupted run resumes.
    """
    require_at_least(0, rounds=rounds)
    require_at_least(
        1,
        repeats=repeats,
        samples=samples,
        plates_per_sample=plates_per_sample,
        wells_per_plate=wells_per_plate,
    )
    if not 0 < sample_share <= 1:
        raise InputError(f"sample-share must be above 0 and at most 1, not {sample_share}.")
    wells = wells_to_fit(screen, keep_plates)
    finished, models = Screen.of(wells), named_models(model, wells, preset=preset)
    objective = Objective(by, targets, controls, threshold, high_is_good)
    objective.check(finished.conditions.space)
    seeds = range(seed, seed + repeats)
    if not has_doses(wells):
        _refuse(
            "one number a pair, whose rounds are set by --known and --step",
            layout=layout == "stamped", samples=samples, plates_per_sample=plates_per_sample,
            wells_per_plate=wells_per_plate, sample_share=sample_share < 1, targets=targets,
            controls=controls,
        )  # fmt: skip
        if study in ("hidden", "designs"):
            _refuse(f"the {study} study", strategy=strategy, step=step, rounds=rounds)
        guides = strategy or ["greedy" if is_paper(preset) else "hits", BASELINE]
        return simulate_pairs(
            finished, models, _named_strategies(guides, preset), objective,
            study=study or "guided", designs=several(design),
            known=np.ravel(known).tolist(), step=step, rounds=rounds, seeds=seeds,
            checkpoint=checkpoint, jobs=jobs,
        )  # fmt: skip
    _refuse(
        "a screen with doses (`isobole summarise` makes one number a pair)",
        design=design, known=known, step=step, threshold=threshold,
    )  # fmt: skip
    strategies, layout = _named_strategies(strategy, preset), layout or "stamped"
    rounds = _USUAL_ROUNDS if rounds is None else rounds

    count = max(1, round(sample_share * len(finished.conditions.space.samples)))
    if samples and samples > count:
        raise InputError(f"A round cannot take {samples} samples: the study has {count}.")
    is_free = choose("layout", layout, {"free": True, "stamped": False})
    size = RoundSize(
        samples or (count if is_free else max(1, count // 10)),
        plates_per_sample or (1 if is_free else 3),
    )
    if is_free and not wells_per_plate:
        usual = min(_FREE_WELLS_A_ROUND, len(finished.values) // 40)
        wells_per_plate = max(1, usual // (size.samples * size.plates_per_sample))
    study = study or ("synergy" if "interaction" in models else "viability")
    scores_synergy = choose("study", study, {"synergy": True, "viability": False})
    singles_given = scores_synergy or bool({"bliss", "interaction"} & set(models))
    if singles_given and not has_single_agents(finished.conditions):
        raise InputError("This study needs single agents (drug2 empty, dose2 0); there are none.")
    protocol = Protocol(
        rounds, size, wells_per_plate, is_free, count, singles_given, scores_synergy, objective
    )

    ways: dict[str, Strategy | None] = {**strategies, **({_FULL_DATA: None} if full_data else {})}
    runs = [Run(*one, *way, own) for one in models.items() for way in ways.items() for own in seeds]
    return Simulation(
        *_replayed(finished, protocol, runs, checkpoint, jobs), {"layout": layout, "study": study}
    )


def _refuse(case: str, **options: object) -> None:
    if given := [name.replace("_", "-") for name, value in options.items() if value]:
        raise InputError(f"--{given[0]} is not for {case}.")


def _named_strategies(
    strategy: str | Strategy | Sequence[str | Strategy] | None, preset: str | None
) -> dict[str, Strategy]:
    given: list[str | Strategy | None] = [None, "balanced", BASELINE]
    if strategy:
        given = as_list(strategy)
    return dict(named_strategy(one, preset=preset) for one in given)


def _replayed(
    screen: Screen, protocol: Protocol, runs: list[Run], checkpoint: FilePath | None, jobs: Jobs
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    seeds = sorted({run.seed for run in runs})
    holdout = pl.concat(
        screen.wells(Study.of(screen, protocol, seed).holdout).with_columns(
            seed=pl.lit(seed, pl.Int64)
        )
        for seed in seeds
    )
    # One replay can only share out its chains; several keep the cores busier side by side.
    side_by_side = sum(run.strategy is not None for run in runs) > 1
    work = partial(replay, screen, protocol, 1 if side_by_side else jobs)
    results = run_resumably(
        work,
        runs,
        inputs=(screen, protocol),
        checkpoint=checkpoint,
        jobs=jobs if side_by_side else 1,
        description="Replays",
    )
    curves, wells = [], []
    for run, (curve, chosen) in zip(runs, results, strict=True):
        names = {"model": run.model_name, "strategy": run.strategy_name, "seed": np.int64(run.seed)}
        labels = [pl.lit(value).alias(name) for name, value in names.items()]
        curves.append(curve.select(*labels, pl.all()))
        wells += [chosen.with_columns(labels)] if run.strategy else []
    curve = pl.concat(curves, how="vertical_relaxed")
    full = curve.filter(strategy=_FULL_DATA).select("model", "seed", full_r2="r2")
    curve = curve.filter(pl.col("strategy") != _FULL_DATA)
    if len(full):
        curve = curve.join(full, ["model", "seed"], maintain_order="left")
        curve = curve.with_columns(relative_r2=pl.col("r2") / pl.col("full_r2"))
    curve = with_savings(curve)
    return curve, summary_of(curve), pl.concat(wells), holdout
