"""`hits`: combinations ranked by efficacy, synergy or selectivity."""

import logging
from collections.abc import Collection, Sequence

import polars as pl

from isobole.api.campaign_defaults import own_model, own_ranking, with_own_roles
from isobole.api.learning import requested, split_off_bad, wells_to_fit
from isobole.errors import require_at_least
from isobole.io.read import FilePath, Source
from isobole.models.protocol import Model
from isobole.models.registry import fit_model, named_model
from isobole.numerics.tasks import Jobs
from isobole.ranking.hits import rank_hits
from isobole.ranking.objective import Objective
from isobole.wells.connections import with_gaps_noted, with_measured_values
from isobole.wells.schema import Frame, has_doses
from isobole.wells.space import Space

log = logging.getLogger(__name__)


def hits(
    measured: Source,
    *,
    by: str | None = None,
    targets: Sequence[str] = (),
    controls: Sequence[str] = (),
    threshold: float | None = None,
    high_is_good: bool = True,
    candidates: Frame | FilePath | None = None,
    all_doses: bool = False,
    per_sample: bool = False,
    top: int | None = None,
    model: str | Model | None = None,
    preset: str | None = None,
    keep_plates: Collection[str] = (),
    keep_bad: bool = False,
    seed: int = 0,
    jobs: Jobs = None,
) -> pl.DataFrame:
    """One row a pair at its best doses, best first, with a 90% interval for its `score`.

    `probability` is that of passing `threshold`. `candidates` limits the ranking to their drugs
    and doses. Matrices of Bad quality stay out unless `keep_bad`. A campaign's own targets,
    controls, `model` and `rank_by` are the default.
    """
    require_at_least(1, top=top)
    wells = wells_to_fit(measured, keep_plates)
    among = [requested(candidates, wells)[1]] if candidates is not None else []
    space = Space.of(wells, *among)
    by = own_ranking(measured, by, controls)
    targets, controls = with_own_roles(wells, targets, controls)
    objective = Objective(by, targets, controls, threshold, high_is_good)
    objective.check(space)
    name, chosen = named_model(own_model(measured, model, preset), wells, preset=preset)
    if name == "bliss" and objective.name == "synergy":
        log.warning("The bliss model has no synergy, so every score is 0. Choose another --model.")
    wells, bad = (wells, wells[:0]) if keep_bad else split_off_bad(wells)
    if objective.name == "synergy" and has_doses(wells) and not wells["drug2"].null_count():
        log.warning("There are no single agents, so synergy rests on the model's estimate of them.")
    table = rank_hits(
        fit_model(chosen, wells, seed=seed, jobs=jobs),
        space.encode(wells),
        objective,
        among=space.encode(among[0]) if among else None,
        distrusted=space.encode(bad),
        all_doses=all_doses,
        per_sample=per_sample,
        top=top,
        jobs=jobs,
    )
    return with_gaps_noted(with_measured_values(table, wells), wells)
