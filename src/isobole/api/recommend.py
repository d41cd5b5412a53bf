"""`recommend`: the next plates."""

import logging
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from isobole.api.campaign_defaults import (
    own_model,
    own_ranking,
    with_own_pending,
    with_own_roles,
)
from isobole.api.learning import requested, wells_to_fit
from isobole.api.sources import read_measured
from isobole.design.candidates import Candidates, ListedCandidates, UnmeasuredCandidates
from isobole.design.covering import covering_rows
from isobole.design.protocol import Options, Situation, Strategy
from isobole.design.registry import named_strategy
from isobole.design.rounds import ChosenPlate, RoundSize, choose_plates, choose_wells
from isobole.design.stamping import STAMPED_WELLS, stamp_shape, stamped_plates
from isobole.design.starting import FIRST_SHARE, LATER_SHARE, StartingDesign
from isobole.errors import InputError, NoRowsError, choose, require_at_least
from isobole.io.read import FilePath, Source, read_conditions
from isobole.models.protocol import Model
from isobole.models.registry import fit_model, is_paper, named_model
from isobole.numerics.arrays import Integers
from isobole.numerics.tasks import Jobs
from isobole.ranking.objective import Objective
from isobole.wells.checks import refuse
from isobole.wells.requests import standardised
from isobole.wells.schema import CONDITION, MATRIX, Frame, has_doses
from isobole.wells.space import Conditions, Space

log = logging.getLogger(__name__)

_USUAL_SAMPLES = _USUAL_PLATES = 3
_READINGS = ("viability", "viability_scale", "signal", "value")


def recommend(
    measured: Source | None = None,
    *,
    candidates: Frame | FilePath | None = None,
    pending: Frame | FilePath | None = None,
    layout: str | None = None,
    samples: int | None = None,
    plates_per_sample: int | None = None,
    wells_per_plate: int | None = None,
    model: str | Model | None = None,
    strategy: str | Strategy | None = None,
    design: str | None = None,
    by: str | None = None,
    targets: Sequence[str] = (),
    controls: Sequence[str] = (),
    threshold: float | None = None,
    high_is_good: bool = True,
    preset: str | None = None,
    keep_plates: Collection[str] = (),
    seed: int = 0,
    jobs: Jobs = None,
) -> pl.DataFrame:
    """The chosen conditions in order, with `plate` and `score`.

    Candidates with a `plate` column are chosen as whole plates; with no candidates, every
    unmeasured condition is one. With nothing measured, the result is a first round. By default a
    round is 3 samples with 3 plates of 315 wells, or as much of that as the candidates allow.
    `by`, `targets` and `controls` tell the `hits` strategy what a hit is.

    With one number a pair, a round is 5% of every sample's pairs. A first round is 10%, laid out by
    `design`, and the `hits` strategy seeks values past `threshold`.
    """
    require_at_least(
        1, samples=samples, plates_per_sample=plates_per_sample, wells_per_plate=wells_per_plate
    )
    wells, blank = _measured_so_far(measured, candidates, keep_plates)
    given, offered = requested(candidates, wells) if candidates is not None else (None, wells[:0])
    as_pending = waiting = wells[:0]
    if (pending := with_own_pending(measured, pending)) is not None:
        with suppress(NoRowsError):
            as_pending, waiting = requested(pending, wells)
    space = Space.of(wells, offered, waiting, blank)
    done, on_offer, planned = (space.encode(table) for table in (wells, offered, waiting))
    used = Conditions.joined(space, [done, planned])
    pool: Candidates = (
        UnmeasuredCandidates(space, without=used, single_agents=not done.is_combination.all())
        if given is None
        else ListedCandidates(on_offer, without=used)
    )
    if not pool.counts.any():
        raise InputError("Every candidate is measured or pending: there is nothing left to choose.")
    by, roles = own_ranking(measured, by, controls), with_own_roles(wells, targets, controls)
    objective = Objective(by, *roles, threshold, high_is_good)
    objective.check(space)
    _, chosen_model = named_model(own_model(measured, model, preset), wells, preset=preset)
    situation = Situation(
        lambda: fit_model(chosen_model, wells, seed=seed, jobs=jobs), done, pool, seed, objective
    )
    _, chosen_strategy = named_strategy(strategy, preset=preset, doses=space.has_doses)
    request = _Request(
        chosen_strategy, situation, planned, samples, plates_per_sample, wells_per_plate
    )

    is_free = choose("layout", layout, {"free": True, "stamped": False}) if layout else None
    is_plated = given is not None and "plate" in given.columns and not is_free
    is_first_of_pairs = not (space.has_doses or len(used) or is_plated or is_free is False)
    if design is not None and not is_first_of_pairs:
        raise InputError(
            "--design lays out a first round of single pairs: give --candidates with no doses or "
            "plates, and nothing measured or pending."
        )
    if threshold is not None and space.has_doses:
        raise InputError("--threshold is for one number a pair.")
    can_join_up = (wells_per_plate or np.inf) * (plates_per_sample or 1) >= len(space.drugs) - 1
    if design or (is_first_of_pairs and can_join_up and strategy in (None, "hits", "greedy")):
        plates = request.started(StartingDesign.named(design or "random"))
    elif is_paper(preset) and space.has_doses and not len(used):
        plates = _covering_plates(on_offer, situation)
    elif given is not None and is_plated:
        return request.whole_plates(given.drop(_READINGS, strict=False), on_offer)
    elif is_free is False or (is_free is None and is_paper(preset) and space.has_doses):
        plates = request.stamped(single_agents=given is None)
    else:
        plates = request.free()
    return _as_table(plates, given, on_offer, _last_plate_number(wells, as_pending))


def plates_of(chosen: pl.DataFrame) -> pl.DataFrame:
    """One row for each plate of a recommendation."""
    by_plate = chosen.group_by("plate", "sample", maintain_order=True)
    return by_plate.agg(wells=pl.len(), mean_score=pl.col("score").mean())


def _measured_so_far(
    measured: Source | None, candidates: Frame | FilePath | None, keep_plates: Collection[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows to fit, and pairs with no value yet, whose drugs are part of the screen too."""
    if measured is not None:
        with suppress(NoRowsError) if candidates is not None else nullcontext():
            table = read_measured(measured)
            wells = wells_to_fit(table, keep_plates)
            return wells, wells[:0] if has_doses(wells) else table.filter(pl.col("value").is_null())
    if candidates is None:
        raise InputError("Give the measured wells or, for a first round, --candidates.")
    log.info("Nothing is measured yet: this is a first round.")
    offered = read_conditions(candidates, doses=False)
    columns, readout = (CONDITION, "viability") if has_doses(offered) else (MATRIX, "value")
    nothing = standardised(offered, offered[:0]).select(columns)[:0]
    nothing = nothing.with_columns(pl.lit(None, pl.Float64).alias(readout))
    return nothing, nothing


@dataclass(frozen=True)
class _Request:
    strategy: Strategy
    situation: Situation
    pending: Conditions
    samples: int | None
    plates_per_sample: int | None
    wells_per_plate: int | None

    def _size(self, plates: Integers) -> RoundSize:
        """What was asked for, and for the rest the usual size or as much as there is."""
        most = np.sort(plates)[::-1]
        available = np.count_nonzero(most >= (self.plates_per_sample or 1))
        samples = self.samples or int(np.clip(available, 1, _USUAL_SAMPLES))
        each = int(np.clip(most[:samples].min(), 1, _USUAL_PLATES))
        return RoundSize(samples, self.plates_per_sample or each)

    def _best_of(self, plates: Options) -> list[ChosenPlate]:
        size = self._size(np.bincount(plates.sample, minlength=1))
        return choose_plates(self.strategy, self.situation, plates, size, self.pending)

    def whole_plates(self, given: pl.DataFrame, conditions: Conditions) -> pl.DataFrame:
        refuse(given, pl.col("plate").is_null(), "plate", "Name every candidate's plate.")
        is_new = self.situation.candidates.contains(conditions)
        plates = (
            pl.DataFrame({"sample": conditions.sample, "plate": given["plate"], "new": is_new})
            .with_row_index("row")
            .group_by("sample", "plate")
            .agg("row", pl.col("new").any())
            .filter("new")
            .sort("sample", "plate")
        )
        rows = [own.to_numpy() for own in plates["row"]]
        space = conditions.space
        distinct = [Conditions.from_keys(space, np.unique(conditions[own].keys)) for own in rows]
        chosen = self._best_of(Options.plates(space, distinct))
        return pl.concat(given[rows[p.option]].with_columns(score=p.scores[0]) for p in chosen)

    def stamped(self, *, single_agents: bool) -> list[ChosenPlate]:
        situation, shape = self.situation, stamp_shape(self.wells_per_plate or STAMPED_WELLS)
        if self.wells_per_plate:
            single_agents = False  # They would make the plate larger than was asked for.
        rng = situation.stream("stamps")
        plates, _ = stamped_plates(
            situation.space, situation.candidates, shape, rng, single_agents=single_agents
        )
        return self._best_of(plates)

    def _pair_round(self) -> tuple[RoundSize, int]:
        """By default one plate for each sample that has enough pairs left."""
        situation, plates = self.situation, self.plates_per_sample or 1
        counts = situation.candidates.counts
        share = LATER_SHARE if len(situation.measured) + len(self.pending) else FIRST_SHARE
        usual = round(share * np.median(situation.scope_counts[counts > 0]))
        room = np.sort(counts)[::-1][: self.samples or 1].min()
        wells = self.wells_per_plate or max(1, int(min(usual, room)) // plates)
        samples = self.samples or max(1, int(np.sum(counts >= wells * plates)))
        return RoundSize(samples, plates), wells

    def started(self, design: StartingDesign) -> list[ChosenPlate]:
        """Unless its size is given, a design grows to join up all its drugs."""
        (size, wells), candidates = self._pair_round(), self.situation.candidates
        counts, rng, plates = candidates.counts, self.situation.stream("start"), []
        count = wells * size.plates_per_sample
        samples = np.flatnonzero(counts >= (count if self.wells_per_plate else 1))
        if len(samples) < (self.samples or 1):
            raise InputError(
                f"There are too few candidates: {len(samples)} samples have {count:,} pairs. "
                "Lower --samples, --plates-per-sample or --wells-per-plate."
            )
        for sample in np.sort(rng.permutation(samples)[: self.samples]).tolist():
            offered = candidates.draw(sample, counts[sample], rng)
            offered = offered[~offered.is_sham]
            rows = design.rows(offered, count, rng)
            if self.wells_per_plate and len(rows) > count:
                raise InputError(
                    f"It takes {len(rows):,} pairs to join up these drugs, not {count:,}. "
                    "Raise --wells-per-plate or --plates-per-sample."
                )
            for own in np.array_split(rows, size.plates_per_sample):
                plates.append(ChosenPlate(offered[own], np.zeros(len(own))))
        return plates

    def free(self) -> list[ChosenPlate]:
        counts = self.situation.candidates.counts
        if not self.situation.space.has_doses:
            size, wells = self._pair_round()
        elif self.wells_per_plate:
            size, wells = self._size(counts // self.wells_per_plate), self.wells_per_plate
        else:
            size = self._size(
                np.maximum(counts // STAMPED_WELLS, np.minimum(counts, self.plates_per_sample or 1))
            )
            room = np.sort(counts)[::-1][: size.samples].min() // size.plates_per_sample
            wells = int(np.clip(room, 1, STAMPED_WELLS))
        return choose_wells(self.strategy, self.situation, size, wells, self.pending)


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
