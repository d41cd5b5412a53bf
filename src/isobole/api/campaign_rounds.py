"""`plan`: from what the user asks for to a round on record."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from isobole.api.campaign_fit import CampaignFit
from isobole.bench.dosing import usual_dmso
from isobole.campaign.advice import plate_steps
from isobole.campaign.designs import Design, Designer
from isobole.campaign.measured import (
    COMBINATIONS,
    CONFIRMATION,
    DAY_ZERO,
    SINGLE_AGENTS,
    VEHICLE,
    Measured,
)
from isobole.campaign.planning import Plan, record_round
from isobole.campaign.record import Record
from isobole.campaign.store import Change
from isobole.design.protocol import Strategy
from isobole.design.registry import named_strategy
from isobole.design.rounds import RoundSize
from isobole.errors import InputError, choose, listed, require_at_least
from isobole.io.options import several
from isobole.models.protocol import Model
from isobole.numerics.random import derived_seed
from isobole.numerics.tasks import Jobs

log = logging.getLogger(__name__)

Pairs = Sequence[str | tuple[str, str]]

_KINDS = dict.fromkeys((COMBINATIONS, SINGLE_AGENTS, CONFIRMATION, VEHICLE, DAY_ZERO))
_MOST_RANKED_IN_PASSING = 5_000_000
_MOST_PLATES = 1000


@dataclass(frozen=True, kw_only=True)
class RoundRequest:
    """What is left out comes from the settings. A pair is `("A", "B")` or `"A+B"`."""

    kind: str | None = None
    """`combinations`, `single-agents`, `confirmation`, `vehicle` or `day-0`."""
    ready: str | Sequence[str] = ()
    """The samples that can be plated now; by default all."""
    samples: int | None = None
    """How many of them get combinations; by default all that `ready` names."""
    plates_per_sample: int | None = None
    layout: str | None = None
    replicates: int | None = None
    """Copies of each plate: by default 1, and for confirmation 2, on separate days."""
    force: Pairs = ()
    ban: Pairs = ()
    confirm: Pairs = ()
    confirm_top: int | None = None
    barcodes: Sequence[str] | None = None
    """The lab's own; the first unused ones are taken."""
    model: str | Model | None = None
    strategy: str | Strategy | None = None
    seed: int | None = None
    jobs: Jobs = None

    def __post_init__(self) -> None:
        counts = ("samples", "plates_per_sample", "replicates", "confirm_top")
        require_at_least(1, **{name: getattr(self, name) for name in counts})
        choose("kind of round", self.chosen_kind, _KINDS)
        choose("layout", self.layout or "free", {"free": None, "stamped": None})
        if (self.chosen_kind == CONFIRMATION) != bool(self.confirm or self.confirm_top):
            raise InputError(
                "A confirmation round, and no other, takes --confirm or --confirm-top."
            )
        only_there = (
            self.force or self.samples or self.plates_per_sample or self.layout == "stamped"
        )
        if only_there and self.chosen_kind != COMBINATIONS:
            raise InputError(
                "--force, --samples, --plates-per-sample and stamping are for rounds of "
                "combinations. Name this round's samples with --ready."
            )
        if (self.plates_per_sample or 1) * (self.replicates or 1) > _MOST_PLATES:
            raise InputError(
                f"A round has at most {_MOST_PLATES:,} plates a sample. Ask for fewer."
            )

    @property
    def chosen_kind(self) -> str:
        return self.kind or (CONFIRMATION if self.confirm or self.confirm_top else COMBINATIONS)


def plan_round(change: Change, measured: Measured, request: RoundRequest) -> Plan:
    record, kind = measured.record, request.chosen_kind
    seed = record.settings.rounds.seed if request.seed is None else request.seed
    fit = CampaignFit(measured, request.model, seed, request.jobs)
    designer = Designer(
        measured,
        _ready(record, several(request.ready)),
        request.replicates or (2 if kind == CONFIRMATION else 1),
        derived_seed(seed, "round", len(record["rounds"]) + 1),
        _pairs(record, request.ban) + _pairs(record, record.settings.rounds.banned),
    )
    for line in plate_steps(measured, measured.plates):
        log.warning("%s", line)
    design = _design(designer, request, fit)
    plan = record_round(
        change,
        measured,
        design,
        kind=kind,
        seed=seed,
        least_dmso=0.0 if design.stamped else _least_dmso(designer, kind),
        barcodes=request.barcodes,
        forecaster=fit.predict,
    )
    if (
        kind in (COMBINATIONS, CONFIRMATION)
        and 0 < fit.conditions_to_rank <= _MOST_RANKED_IN_PASSING
    ):
        fit.record_ranking(change)
    return plan


def _least_dmso(designer: Designer, kind: str) -> float:
    """Set-up and single-agent rounds may run before the doses are fit for combinations."""
    settings, usual = designer.measured.record.settings, usual_dmso(designer.library)
    dispenser = settings.dispenser
    droplets = dispenser.dmso_limit_percent / settings.dmso_percent(dispenser.droplet_nl)
    return (
        usual if kind == COMBINATIONS else min(usual, int(droplets + 1e-9) * dispenser.droplet_nl)
    )


def _design(designer: Designer, request: RoundRequest, fit: CampaignFit) -> Design:
    record, kind = designer.measured.record, request.chosen_kind
    if kind == SINGLE_AGENTS:
        return designer.single_agents()
    if kind == CONFIRMATION:
        return designer.confirmation(_to_confirm(designer, request, fit))
    if kind != COMBINATIONS:
        return designer.vehicle()
    usual, ready = record.settings.rounds, len(designer.ready)
    if request.samples and request.samples > ready:
        raise InputError(f"{request.samples} samples were asked for, and {ready} are ready.")
    samples = request.samples or (ready if request.ready else min(ready, usual.samples))
    return designer.combinations(
        RoundSize(samples, request.plates_per_sample or usual.plates_per_sample),
        _pairs(record, request.force),
        named_strategy(request.strategy or usual.strategy)[1],
        fit.objective,
        lambda: fit.posterior,
        stamped=(request.layout or usual.layout) == "stamped",
    )


def _to_confirm(
    designer: Designer, request: RoundRequest, fit: CampaignFit
) -> list[tuple[str, str]]:
    record = designer.measured.record
    pairs = _pairs(record, request.confirm)
    if request.confirm_top:
        if not fit.conditions_to_rank:
            raise InputError("No combination is measured yet, so there are no top hits to confirm.")
        active = record.drugs.filter(~pl.col("retired"))["drug"].to_list()
        best = fit.hits.filter(pl.col("drug1").is_in(active), pl.col("drug2").is_in(active))
        allowed = (
            p for p in best.select("drug1", "drug2").iter_rows() if not designer.is_banned(p)
        )
        pairs += [pair for pair, _ in zip(allowed, range(request.confirm_top), strict=False)]
    if not pairs:
        raise InputError("Every ranked pair is retired or banned. Name the pairs with --confirm.")
    return list({frozenset(pair): pair for pair in pairs}.values())


def _pairs(record: Record, given: Pairs) -> list[tuple[str, str]]:
    pairs = [record.pair(pair) for pair in ([given] if isinstance(given, str) else given)]
    if twice := [one for one, other in pairs if one == other]:
        raise InputError(f"{listed(twice)} is paired with itself. Name two different drugs.")
    return pairs


def _ready(record: Record, names: Sequence[str]) -> list[str]:
    active = record.samples.filter(~pl.col("retired"))["sample"].to_list()
    ready = list(dict.fromkeys(map(record.sample, names))) or active
    if not ready or (set(ready) - set(active)):
        retired = listed(sorted(set(ready) - set(active))) or "Every sample"
        raise InputError(f"{retired} is retired. Undo that, or add samples.")
    return ready
