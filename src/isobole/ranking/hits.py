"""Ranking combinations by a model's draws."""

from dataclasses import replace

import numpy as np
import polars as pl

from isobole.errors import InputError
from isobole.io.options import several
from isobole.models.protocol import Posterior
from isobole.models.summaries import interval
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.tasks import Jobs, local, run_tasks
from isobole.ranking.objective import Objective, Scoring
from isobole.wells.space import NO_DRUG, Conditions

_LEAST_GAIN = 0.05
"""What a pair must add to its stronger drug, in viability, to count as more than that drug."""


def every_combination(measured: Conditions) -> Conditions:
    """Each pair of different drugs at each pair of doses, on sample 0.

    A drug that has been in combinations keeps to the doses that it had in them.
    """
    space, paired = measured.space, measured[measured.is_combination]
    combined = np.union1d(paired.first, paired.second)
    usable = ~np.isin(space.drug, space.drug[combined])
    usable[combined], usable[NO_DRUG] = True, False
    drug = space.drug.astype(np.int32)
    first, second = np.nonzero((drug[:, None] < drug) & usable[:, None] & usable)
    return Conditions.of(space, 0, first, second)


def combinations_among(conditions: Conditions) -> Conditions:
    """The distinct pairs of treatments of different drugs, on sample 0."""
    paired = conditions[conditions.is_combination & ~conditions.is_sham]
    return Conditions.from_keys(conditions.space, np.unique(paired.on(0).keys))


def mean_scores(scoring: Scoring, combinations: Conditions, *, jobs: Jobs) -> tuple[Floats, Floats]:
    """Each combination's posterior mean and standard deviation."""

    def moments(rows: slice) -> Floats:
        draws = scoring.draws(combinations[rows])
        return np.stack([draws.mean(axis=1), draws.std(axis=1)])

    batches = scoring.batches(len(combinations))
    parts = run_tasks(moments, batches, jobs=local(jobs), description="Scoring combinations")
    mean, deviation = np.concatenate(list(parts), axis=1)
    return mean, deviation


def best_of_each_pair(combinations: Conditions, scores: Floats) -> Integers:
    """The row of each pair's best doses, best pair first."""
    order = np.argsort(-scores, kind="stable")
    return order[np.sort(np.unique(combinations.pair_keys[order], return_index=True)[1])]


def rank_hits(
    posterior: Posterior,
    measured: Conditions,
    objective: Objective,
    *,
    among: Conditions | None = None,
    all_doses: bool = False,
    per_sample: bool = False,
    top: int | None = None,
    jobs: Jobs = 1,
) -> pl.DataFrame:
    """The ranked table. `among` limits it to those conditions' pairs of treatments."""
    space = measured.space
    combinations = every_combination(measured) if among is None else combinations_among(among)
    if not len(combinations):
        raise InputError("There is no pair of different drugs to rank.")
    objectives = [objective]
    if per_sample:
        targets, _ = objective.check(space)
        objectives = [replace(objective, targets=[space.samples[k]]) for k in targets]
    tables = []
    for one in objectives:
        scoring = Scoring(one, posterior, space)
        scores, _ = mean_scores(scoring, combinations, jobs=jobs)
        rows = (
            np.argsort(-scores, kind="stable")
            if all_doses
            else best_of_each_pair(combinations, scores)
        )
        tables.append(_described(scoring, combinations[rows[:top]], measured, jobs))
    table = pl.concat(tables).sort(
        scoring.sign * pl.col("score"), descending=True, maintain_order=True
    )
    if len(scoring.targets) > 1:
        table = table.drop("sample")
    return table[:top].with_row_index("rank", offset=1)


def _described(
    scoring: Scoring, best: Conditions, measured: Conditions, jobs: Jobs
) -> pl.DataFrame:
    def summarise(rows: slice) -> pl.DataFrame:
        draws = scoring.draws(best[rows])
        shown = scoring.sign * draws
        lower, upper = interval(shown)
        passing = None if scoring.threshold is None else (draws > scoring.threshold).mean(axis=1)
        columns = {"score": shown.mean(axis=1), "lower": lower, "upper": upper}
        return pl.DataFrame(columns | {"probability": passing})

    batches = scoring.batches(len(best))
    scores = pl.concat(run_tasks(summarise, batches, jobs=local(jobs), description="Ranking"))
    if scoring.objective.controls and not len(scoring.controls):
        scores = scores.with_columns(control_score=_on_controls(scoring, best, jobs))
    samples = scoring.samples
    seen = _samples_measured(best, measured[np.isin(measured.sample, samples)])
    return (
        best.on(scoring.targets[0])
        .to_frame()
        .with_columns(
            *scores.select(pl.all().cast(pl.Float64).round_sig_figs(6)),
            evidence=pl.Series(np.where(seen == len(samples), "measured", "predicted")),
            samples_measured=seen,
            ranked_by=pl.lit(scoring.objective.name if scoring.space.has_doses else "value"),
            **(
                {"matched_by": _matched_by(scoring, best, scores["score"], jobs)}
                if scoring.space.has_doses
                else {}
            ),
        )
    )


def _on_controls(scoring: Scoring, combinations: Conditions, jobs: Jobs) -> Floats:
    """The highest score on a control, where the ranking itself does not weigh them."""
    aims = (
        replace(scoring.objective, targets=[n], controls=())
        for n in several(scoring.objective.controls)
    )
    own = (Scoring(aim, scoring.posterior, scoring.space) for aim in aims)
    return np.max([one.sign * mean_scores(one, combinations, jobs=jobs)[0] for one in own], axis=0)


def _matched_by(scoring: Scoring, best: Conditions, scores: pl.Series, jobs: Jobs) -> pl.Series:
    """The drug that scores about as well alone, at the same dose. Synergy allows for that."""
    space = scoring.space
    if scoring.objective.name == "synergy":
        return pl.Series([None] * len(best), dtype=pl.String)
    treatments, alone = np.union1d(best.first, best.second), np.zeros(space.treatment_count)
    singles = Conditions.of(space, 0, NO_DRUG, treatments)
    alone[treatments] = mean_scores(scoring, singles, jobs=jobs)[0]
    stronger = np.where(alone[best.first] >= alone[best.second], best.first, best.second)
    names = pl.Series(space.drugs, dtype=pl.String).gather(space.drug[stronger])
    return names.set(scores - alone[stronger] >= _LEAST_GAIN, None)


def _samples_measured(combinations: Conditions, measured: Conditions) -> Integers:
    seen = np.sort(Conditions.from_keys(measured.space, np.unique(measured.keys)).on(0).keys)
    keys = combinations.keys
    return np.searchsorted(seen, keys, "right") - np.searchsorted(seen, keys, "left")
