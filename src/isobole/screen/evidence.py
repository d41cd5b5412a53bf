"""What lies behind each row of a ranking: every sample, the single agents, and the wells."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from isobole.models.summaries import interval, mean_readout
from isobole.ranking.objective import Objective, Scoring
from isobole.screen.fit import Fit
from isobole.wells.levels import LEVEL_RATIO
from isobole.wells.schema import CONTROL, TARGET, TREATMENTS
from isobole.wells.space import Conditions, Space

MOST_SINGLE_WELLS = 8
_MOST_AT_BEST_DOSES, _MOST_ON_GRIDS = 150_000, 250_000
_NEAR = float(np.log(LEVEL_RATIO))


@dataclass(frozen=True)
class Evidence:
    """Tables whose `hit` is a row of the ranking, from 0. A huge ranking's end is left out."""

    samples: pl.DataFrame
    """`hit, sample, role` at the hit's doses: the predicted viability `together`, and `alone1` and
    `alone2`; and the sample's own efficacy or synergy as `score, lower, upper`."""
    grids: pl.DataFrame
    """`hit, sample, dose1, dose2, predicted, synergy`, at every dose of the pair, and 0."""
    wells: pl.DataFrame
    """In the order of the hit's drugs: the pair's wells at its doses, and at the others too if it
    has grids; and the latest few of each drug alone at its dose. `at_best` marks its doses."""
    threshold: float | None
    meaning: str
    """What the score and the threshold are, in words."""


def evidence_of(fit: Fit, hits: pl.DataFrame, objective: Objective) -> Evidence:
    """`hits` is a ranking with doses, made by `fit` for `objective`."""
    space = Space.of(fit.wells)
    targets, _ = objective.check(space)
    roles = {space.samples[n]: TARGET for n in targets}
    roles |= {space.samples[n]: CONTROL for n in space.find_samples(list(objective.controls))}
    best = hits.head(_MOST_AT_BEST_DOSES // len(roles)).with_row_index("hit")
    best = best.select("hit", *TREATMENTS, "^unit[12]$")
    by = "synergy" if objective.name == "synergy" else "efficacy"
    scorings = {sample: Scoring(Objective(by, [sample]), fit.posterior, space) for sample in roles}
    samples = pl.concat(
        _on_sample(scoring, best).with_columns(sample=pl.lit(name), role=pl.lit(roles[name]))
        for name, scoring in scorings.items()
    )
    threshold = Scoring(objective, fit.posterior, space).threshold
    wells = fit.wells.filter(pl.col("sample").is_in(list(roles)))
    grids = _grids(fit, best, list(roles))
    meaning = _meaning(objective.name, len(targets), threshold or 0)
    return Evidence(
        samples, grids, _wells(best, wells, grids["hit"].n_unique()), threshold, meaning
    )


def _on_sample(scoring: Scoring, best: pl.DataFrame) -> pl.DataFrame:
    space, sample = scoring.space, scoring.space.samples[scoring.targets[0]]
    named = best.with_columns(sample=pl.lit(sample))
    together = space.encode(named)
    parts = []
    for rows in scoring.batches(len(best)):
        draws = scoring.draws(together[rows])
        parts.append(np.column_stack([draws.mean(axis=1), *interval(draws)]))
    readouts = {"together": mean_readout(scoring.posterior, together)}
    for slot in "12":
        alone = named.select("sample", drug1=f"drug{slot}", dose1=f"dose{slot}")
        alone = alone.with_columns(drug2=pl.lit(None, pl.String), dose2=0.0)
        keys, back = np.unique(space.encode(alone).keys, return_inverse=True)
        means = mean_readout(scoring.posterior, Conditions.from_keys(space, keys))
        readouts[f"alone{slot}"] = means[back]
    scores = pl.DataFrame(np.concatenate(parts), ["score", "lower", "upper"], orient="row")
    return best.select("hit").with_columns(**readouts).hstack(scores)


def _grids(fit: Fit, best: pl.DataFrame, samples: list[str]) -> pl.DataFrame:
    paired = fit.wells.drop_nulls("drug2")
    used = pl.concat(paired.select(drug=f"drug{n}", dose=f"dose{n}") for n in "12")
    # A short transfer gives one well a dose of its own, which is no part of the drug's series.
    counts = used.group_by("drug", "dose").len()
    doses = counts.filter(10 * pl.col("len") > pl.max("len").over("drug")).drop("len")
    own = [best.select(drug=f"drug{n}", dose=f"dose{n}") for n in "12"]
    doses = pl.concat([doses, *own, own[0].with_columns(dose=0.0), own[1].with_columns(dose=0.0)])
    grid = best.select("hit", "drug1", "drug2")
    for n in "12":
        grid = grid.join(doses.unique().select(pl.all().name.suffix(n)), f"drug{n}")
    sizes = grid.group_by("hit").len().sort("hit")
    kept = sizes.filter(len(samples) * pl.col("len").cum_sum() <= _MOST_ON_GRIDS)
    grid = grid.join(kept, "hit", "semi").join(pl.DataFrame({"sample": samples}), how="cross")
    grid = grid.sort("hit", "sample", "dose1", "dose2")
    conditions = grid.with_columns(pl.when(pl.col(f"dose{n}") > 0).then(f"drug{n}") for n in "12")
    is_first = pl.col("dose1") > 0
    conditions = conditions.select(
        "sample",
        drug1=pl.coalesce("drug1", "drug2"),
        dose1=pl.when(is_first).then("dose1").otherwise("dose2"),
        drug2=pl.when(is_first).then("drug2"),
        dose2=pl.when(is_first).then("dose2").otherwise(0.0),
    )
    distinct = conditions.unique(maintain_order=True)
    predicted = distinct.hstack(fit.predicted(distinct).select("predicted", "synergy"))
    found = conditions.join(predicted, conditions.columns, nulls_equal=True, maintain_order="left")
    return grid.hstack(found.select("predicted", "synergy"))


def _wells(best: pl.DataFrame, wells: pl.DataFrame, gridded: int) -> pl.DataFrame:
    wells = wells.select("sample", *TREATMENTS, "viability", "^(plate|well|round)$")
    swapped = wells.rename({f"{n}{a}": f"{n}{3 - a}" for n in ("drug", "dose") for a in (1, 2)})
    both, parts = pl.concat([wells, swapped], how="diagonal"), []
    wanted = best.select("hit", "drug1", "drug2", best1="dose1", best2="dose2")
    at_best = pl.all_horizontal(
        (pl.col(f"dose{n}") == 0) | ((pl.col(f"dose{n}") / pl.col(f"best{n}")).log().abs() < _NEAR)
        for n in "12"
    )
    pair = wanted.join(both, ["drug1", "drug2"]).with_columns(at_best=at_best)
    parts.append(pair.filter(pl.col("at_best") | (pl.col("hit") < gridded)))
    for own, other in ("12", "21"):
        key = [f"drug{own}", f"dose{own}"]
        alone = both.filter(pl.col(f"drug{other}").is_null()).drop(f"drug{other}")
        alone = alone.group_by("sample", *key).tail(MOST_SINGLE_WELLS)
        doses = wanted.join(alone.select(key).unique(), f"drug{own}")
        doses = doses.filter((pl.col(f"dose{own}") / pl.col(f"best{own}")).log().abs() < _NEAR)
        parts.append(doses.join(alone, key).with_columns(at_best=True))
    found = pl.concat(parts, how="diagonal").drop("best1", "best2")
    return found.sort(
        "hit",
        ~pl.col("at_best"),
        pl.col("dose1") * pl.col("dose2") == 0,
        "sample",
        "dose1",
        "dose2",
        "viability",
    )


def _meaning(by: str, targets: int, threshold: float) -> str:
    over = f"the median over the {targets} target samples" if targets > 1 else "on the target"
    scores = {
        "efficacy": f"Efficacy is the share of cells that the pair kills, {over}.",
        "synergy": "Synergy is how many more points the pair kills than its drugs would if they "
        f"acted independently, {over}.",
        "selectivity": f"Selectivity is the share of cells that the pair kills, {over}, less the "
        "share that it kills of the most sensitive control.",
    }
    bar = f"{threshold:g} points" if by == "synergy" else f"{100 * threshold:g} points"
    bar = f"{100 * threshold:g}%" if by == "efficacy" else bar
    return (
        f"{scores[by]} A hit passes the threshold of {bar}. Each pair is shown at the doses where "
        "its score is highest, which flatters it a little."
    )
