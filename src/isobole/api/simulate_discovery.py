"""`simulate`'s discovery study, for a screen with doses."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from isobole.design.protocol import Strategy
from isobole.io.checkpoints import run_resumably
from isobole.io.options import FilePath
from isobole.models.protocol import Model
from isobole.notices import note
from isobole.numerics.tasks import Jobs, within_and_between
from isobole.simulation.discovery import LISTED_TOP, TRUE_TOP, DiscoveryStudy
from isobole.simulation.metrics import with_savings
from isobole.simulation.replay import Run

PROBING = "probing"


def simulate_discovery(
    study: DiscoveryStudy,
    models: Mapping[str, Model],
    strategies: Mapping[str, Strategy | None],
    *,
    seeds: Sequence[int],
    checkpoint: FilePath | None,
    jobs: Jobs,
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The curve, its summary, the wells chosen, and each matrix's true synergy."""
    note(
        "hits",
        f"The {study.hit_count:,} hits are the top {TRUE_TOP:.0%} of {len(study.truth):,} matrices "
        f"by synergy. One is found when it is in a search's own top {LISTED_TOP:.0%}.",
    )
    runs = [
        Run(*one, *way, n) for one in models.items() for way in strategies.items() for n in seeds
    ]
    within, jobs = within_and_between(jobs, sum(run.strategy is not None for run in runs))
    inputs = study.screen.singles, study.screen.combinations, study.truth, study.shares
    results = run_resumably(
        partial(study.run, within), runs,
        inputs=inputs, checkpoint=checkpoint, jobs=jobs, description="Replays",
    )  # fmt: skip
    curve, chosen = (
        pl.concat(map(Run.labelled, runs, tables)) for tables in zip(*results, strict=True)
    )
    curve = with_savings(curve, "hits_found")
    summary = curve.group_by("model", "strategy", "round", maintain_order=True).agg(
        pl.len().alias("seeds"),
        pl.exclude("seed", "rounds_saved", "saved_is_minimum").mean(),
        pl.col("^saved_is_minimum$").any(),
    )
    return curve, summary, chosen, study.matrices()
