"""The next round for a screen, as a table of conditions."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import compress
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl

from isobole.design.covering import covering_rows
from isobole.design.per_sample import for_each_sample
from isobole.design.protocol import (
    PER_SAMPLE_HELP,
    STRATEGIES_HELP,
    WELLS_HELP,
    Options,
    Situation,
    Strategy,
)
from isobole.design.registry import named_strategy
from isobole.design.rounds import AskedSize, ChosenPlate, RoundPlanner
from isobole.design.sizing import SizedRound
from isobole.design.starting import DESIGNS_HELP, StartingDesign
from isobole.errors import InputError, NoRowsError, choose
from isobole.io.options import FilePath, several
from isobole.models.protocol import Posterior
from isobole.models.registry import is_paper
from isobole.notices import note, warn
from isobole.numerics.arrays import Flags
from isobole.options import About
from isobole.ranking.objective import Objective
from isobole.remedies import Option
from isobole.screen.screen import Screen
from isobole.wells.checks import refuse
from isobole.wells.schema import Frame, has_doses
from isobole.wells.space import Conditions, Space

_READINGS = ("viability", "viability_scale", "signal", "value")
_CANDIDATES = "What may be chosen; whole plates if it has a plate column."
_LAYOUTS = "Any pair in any well, or rows crossed with columns."


@dataclass(frozen=True, kw_only=True)
class NextRound(AskedSize):
    wells: Annotated[int | None, About(WELLS_HELP, "N")] = None
    per_sample: Annotated[bool, About(PER_SAMPLE_HELP)] = False
    candidates: Annotated[
        Frame | FilePath | None, About(_CANDIDATES, "TABLE", "every unmeasured condition", Path)
    ] = None
    pending: Annotated[
        Frame | FilePath | None, About("Conditions planned but not yet read.", "TABLE", typed=Path)
    ] = None
    layout: Annotated[str | None, About(_LAYOUTS, "free|stamped", "free")] = None
    strategy: Annotated[
        str | Strategy | None, About(STRATEGIES_HELP, "NAME", "uncertainty", str)
    ] = None
    design: Annotated[
        str | None, About(f"A first round of pairs: {DESIGNS_HELP}", "NAME", "random")
    ] = None


def recommended(
    screen: Screen,
    fit: Callable[[], Posterior],
    objective: Objective,
    wanted: NextRound,
    preset: str | None,
    seed: int,
) -> pl.DataFrame:
    wells, given = screen.modelled, None
    offered = as_pending = waiting = wells[:0]
    if wanted.candidates is not None:
        given, offered = screen.conditions(wanted.candidates)
    if wanted.pending is not None:
        with suppress(NoRowsError):
            as_pending, waiting = screen.conditions(wanted.pending)
    on_the_way = [waiting] if screen.pending is None else [waiting, screen.pending]
    # The drugs of pairs that have no value yet are part of the screen too.
    blank = wells[:0] if has_doses(wells) else screen.wells.filter(pl.col("value").is_null())
    objective, constraints = screen.objective(objective), screen.constraints
    space = Space.of(wells, offered, *on_the_way, blank)
    if wanted.per_sample and given is None and len(wells):
        space = Space.of(wells, *on_the_way, blank, _new_samples(objective, space, wells))
    samples, treatments = constraints.samples(space), constraints.treatments(space)
    if len(waiting) and given is None:
        known = _not_only_pending(space, Space.of(wells, *on_the_way[1:], blank))
        samples, treatments = samples & known[0], treatments & known[1]
    strategy = named_strategy(wanted.strategy, preset=preset, doses=space.has_doses)[1]
    if wanted.per_sample:
        samples = samples & np.isin(np.arange(len(samples)), objective.check(space)[0])
        named = strategy if wanted.strategy else None
        strategy = for_each_sample(named, objective, doses=space.has_doses)
    done, on_offer = space.encode(wells), space.encode(offered)
    planner = RoundPlanner(
        strategy=strategy,
        fit=fit,
        measured=done,
        objective=objective,
        seed=seed,
        pending=Conditions.joined(space, list(map(space.encode, on_the_way))),
        offered=None if given is None else on_offer,
        single_agents=not done.is_combination.all(),
        samples=samples,
        treatments=treatments,
        banned=constraints.banned,
        anchors=constraints.anchored(space),
    )
    if not planner.situation.candidates.counts.any():
        raise InputError("Every candidate is measured or pending: there is nothing left to choose.")
    planner.objective.check(space)
    if objective.threshold is not None and space.has_doses and planner.objective.name != "synergy":
        raise InputError(Option("threshold"), " is for synergy, or for one number a pair.")

    layout = wanted.layout and choose("layout", wanted.layout, {n: n for n in ("free", "stamped")})
    is_plated = given is not None and "plate" in given.columns and layout != "free"
    is_first, paper = not (done or planner.pending), is_paper(preset) and space.has_doses
    request = SizedRound(planner, wanted, wanted.wells, wanted.per_sample)
    if _is_designed(wanted, space, is_first and not is_plated and layout != "stamped"):
        plates = request.started(StartingDesign.named(wanted.design or "random"))
    elif paper and is_first:
        plates = _covering_plates(on_offer, planner.situation)
    elif given is not None and is_plated:
        return _whole_plates(request, given.drop(_READINGS, strict=False), on_offer)
    elif layout == "stamped" or (paper and not layout):
        plates = request.stamped(single_agents=given is None)
    else:
        plates = request.free()
    request.check(sum(len(plate.conditions) for plate in plates))
    return _as_table(plates, given, on_offer, _last_plate_number(wells, as_pending))


def plates_of(chosen: pl.DataFrame) -> pl.DataFrame:
    """One row for each plate of a recommendation."""
    by_plate = chosen.group_by("plate", "sample", maintain_order=True)
    return by_plate.agg(wells=pl.len(), mean_score=pl.col("score").mean())


def _new_samples(objective: Objective, space: Space, wells: pl.DataFrame) -> pl.DataFrame:
    """A row for each target that has no wells yet."""
    names = several(objective.targets)
    new = list(compress(names, space.find_samples(names) < 0))
    for name in new:
        near = get_close_matches(name, space.samples, n=1)
        hint = f" If you meant {near[0]}, correct it." if near else ""
        note("new-sample", f"{name} has no wells yet, so it is taken for a new sample.{hint}")
    return (
        wells[:1].drop("sample").join(pl.Series("sample", new, pl.String).to_frame(), how="cross")
    )


def _not_only_pending(space: Space, known: Space) -> tuple[Flags, Flags]:
    """The samples and treatments. A misspelt name would look like what most needs measuring."""
    samples, drugs = known.find_samples(space.samples) >= 0, known.find_drugs(space.drugs) >= 0
    for kind, names, found, others in (
        ("sample", space.samples, samples, known.samples),
        ("drug", space.drugs, drugs, known.drugs),
    ):
        for name in compress(names, ~found):
            text = f"The {kind} {name!r} is only in the pending table, so it is not recommended."
            near = get_close_matches(name, others, n=1)
            hint = (
                f" If it is {near[0]}, correct it, or those wells may be chosen again."
                if near
                else ""
            )
            warn("only-pending", text + hint)
    return samples, np.append(True, drugs[space.drug[1:]])


def _is_designed(wanted: NextRound, space: Space, is_first_and_free: bool) -> bool:
    """Whether this is a first round of pairs, which a starting design lays out."""
    suited = is_first_and_free and not space.has_doses
    if wanted.design is not None and not suited:
        raise InputError(
            *(Option("design"), " lays out a first round of single pairs: give "),
            *(Option("candidates"), " with no doses or plates, and nothing measured or pending."),
        )
    room = (wanted.wells_per_plate or np.inf) * (wanted.plates_per_sample or 1)
    room = min(room, (wanted.wells or np.inf) / (wanted.samples or len(space.samples)))
    by_default = room >= len(space.drugs) - 1 and wanted.strategy in (None, "hits", "greedy")
    return bool(wanted.design or (suited and by_default))


def _whole_plates(request: SizedRound, given: pl.DataFrame, conditions: Conditions) -> pl.DataFrame:
    refuse(given, pl.col("plate").is_null(), "plate", "Name every candidate's plate.")
    is_new = request.planner.situation.candidates.contains(conditions)
    plates = (
        pl.DataFrame({"sample": conditions.sample, "plate": given["plate"], "new": is_new})
        .with_row_index("row")
        .group_by("sample", "plate")
        .agg("row", pl.col("new").any())
        .filter("new")
        .sort("sample", "plate")
    )
    rows, space = [own.to_numpy() for own in plates["row"]], conditions.space
    distinct = [Conditions.from_keys(space, np.unique(conditions[own].keys)) for own in rows]
    chosen = request.best_of(Options.plates(space, distinct), np.array(list(map(len, rows))))
    return pl.concat(given[rows[p.option]].with_columns(score=p.scores[0]) for p in chosen)


def _covering_plates(offered: Conditions, situation: Situation) -> list[ChosenPlate]:
    distinct = Conditions.from_keys(offered.space, np.unique(offered.keys))
    cover = distinct[covering_rows(distinct, situation.stream("cover"))]
    by_sample = (cover[cover.sample == sample] for sample in np.unique(cover.sample))
    return [ChosenPlate(wells, np.zeros(len(wells))) for wells in by_sample]


def _last_plate_number(*tables: pl.DataFrame) -> int:
    """Of earlier recommendations. Two plates of one name would be taken for one."""
    names = (table["plate"].unique().cast(pl.String) for table in tables if "plate" in table)
    numbers = (own.str.extract(r"^next-([0-9]{1,9})$").drop_nulls() for own in names)
    return max((int(number) for own in numbers for number in own), default=0)


def _as_table(
    plates: list[ChosenPlate], given: pl.DataFrame | None, offered: Conditions, earlier: int
) -> pl.DataFrame:
    """Listed candidates come back as the user wrote them."""
    chosen = Conditions.joined(offered.space, [plate.conditions for plate in plates])
    if given is None:
        table = chosen.to_frame()
    else:
        keys, rows = np.unique(offered.keys, return_index=True)
        table = given[rows[np.searchsorted(keys, chosen.keys)]].drop(
            *_READINGS, "well", strict=False
        )
    last = earlier + len(plates)
    names = [f"next-{n:0{len(str(last))}}" for n in range(earlier + 1, last + 1)]
    return table.with_columns(
        plate=np.repeat(names, [len(plate.conditions) for plate in plates]),
        score=np.concatenate([plate.scores for plate in plates]),
    )
