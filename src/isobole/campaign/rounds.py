"""From what the user asks for to a round on record."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import polars as pl

from isobole.bench.protocol import FREE
from isobole.campaign.advice import open_findings, plate_steps
from isobole.campaign.budgets import Budget
from isobole.campaign.designs import Design, Designer
from isobole.campaign.entries import ONCE
from isobole.campaign.measured import COMBINATIONS, CONFIRMATION, SINGLE_AGENTS, Measured
from isobole.campaign.planning import Plan, record_round
from isobole.campaign.ranking import Ranking
from isobole.campaign.record import Record
from isobole.campaign.requests import Pairs, RoundRequest
from isobole.campaign.sheets import read_barcodes
from isobole.campaign.store import Change
from isobole.design.per_sample import for_each_sample
from isobole.design.registry import named_strategy
from isobole.errors import InputError, listed
from isobole.io.options import several
from isobole.notices import note, tell, warn
from isobole.numerics.random import derived_seed
from isobole.remedies import Command, Option

_MOST_RANKED_IN_PASSING = 5_000_000


def plan_round(change: Change, measured: Measured, request: RoundRequest) -> Plan:
    record, kind = measured.record, request.chosen_kind
    ranking = Ranking(measured, request)
    seed, barcodes = ranking.fit.seed, request.barcodes
    if isinstance(barcodes, str | PathLike):
        barcodes = read_barcodes(Path(barcodes))
    designer = Designer(
        measured,
        _ready(record, several(request.ready), kind),
        request.replicates or (2 if kind == CONFIRMATION else 1),
        derived_seed(seed, "round", len(record["rounds"]) + 1),
        _pairs(record, request.ban) + _pairs(record, record.constraints.banned),
        request.layout or (record.settings.rounds.layout if kind == COMBINATIONS else None),
    )
    for line in plate_steps(open_findings(measured)):
        tell(replace(line, is_warning=True))
    design = _design(designer, request, ranking)
    if request.layout == FREE != design.layout:
        raise InputError(
            "By hand, rows are crossed with columns. Leave out ", Option("layout"), "."
        )
    treated = sum(
        bool(w.first or w.second) for plate in design.plates for w in plate.wells.values()
    )
    Budget(len(designer.ready), None, request.wells).check(treated)
    plan = record_round(
        change,
        measured,
        design,
        kind=kind,
        seed=seed,
        barcodes=barcodes,
        forecaster=ranking.fit.predicted,
    )
    is_ranked = kind in (COMBINATIONS, CONFIRMATION)
    if is_ranked and 0 < ranking.conditions_to_rank <= _MOST_RANKED_IN_PASSING:
        ranking.record(change)
    return plan


def _design(designer: Designer, request: RoundRequest, ranking: Ranking) -> Design:
    record, kind = designer.measured.record, request.chosen_kind
    if kind == SINGLE_AGENTS:
        return designer.single_agents()
    if kind == CONFIRMATION:
        return designer.confirmation(_to_confirm(designer, request, ranking))
    if kind != COMBINATIONS:
        return designer.vehicle()
    usual, ready = record.settings.rounds, len(designer.ready)
    if request.samples and request.samples > ready:
        raise InputError(f"{request.samples} samples were asked for, and {ready} are ready.")
    samples = request.samples or (ready if request.ready else min(ready, usual.samples))
    plates = request.plates_per_sample or (None if request.wells else usual.plates_per_sample)
    once = record.samples.filter(arrives=ONCE)["sample"]
    strategy = named_strategy(request.strategy or usual.chosen_strategy)[1]
    if request.per_sample or set(designer.ready) <= set(once):
        named = strategy if request.strategy or usual.strategy else None
        strategy = for_each_sample(named, ranking.objective, doses=True)
    return designer.combinations(
        Budget(samples, plates, request.wells, designer.replicates),
        _pairs(record, request.force),
        strategy,
        ranking.objective,
        lambda: ranking.fit.posterior_for(ranking.objective),
    )


def _to_confirm(
    designer: Designer, request: RoundRequest, ranking: Ranking
) -> list[tuple[str, str]]:
    record = designer.measured.record
    pairs = _pairs(record, request.confirm)
    if request.confirm_top:
        if not ranking.conditions_to_rank:
            raise InputError("No combination is measured yet, so there are no top hits to confirm.")
        active = record.drugs.filter(~pl.col("retired"))["drug"].to_list()
        best = ranking.hits.filter(pl.col("drug1").is_in(active), pl.col("drug2").is_in(active))
        if len(matched := best.head(request.confirm_top).drop_nulls("matched_by")):
            names = (f"{a}+{b}" for a, b in matched.select("drug1", "drug2").iter_rows())
            note("matched", f"Passed over {listed(names)}: one of the two does as much alone.")
        best = best.filter(pl.col("matched_by").is_null())
        allowed = (
            p for p in best.select("drug1", "drug2").iter_rows() if not designer.is_banned(p)
        )
        pairs += [pair for pair, _ in zip(allowed, range(request.confirm_top), strict=False)]
    if not pairs:
        raise InputError(
            "Every ranked pair is retired, banned or no better than one of its drugs. "
            "Name the pairs with ",
            Option("confirm"),
            ".",
        )
    return list({frozenset(pair): pair for pair in pairs}.values())


def _pairs(record: Record, given: Pairs) -> list[tuple[str, str]]:
    pairs = [record.pair(pair) for pair in ([given] if isinstance(given, str) else given)]
    if twice := [one for one, other in pairs if one == other]:
        raise InputError(f"{listed(twice)} is paired with itself. Name two different drugs.")
    return pairs


def _ready(record: Record, names: Sequence[str], kind: str) -> list[str]:
    """Unless it is named, a sample that arrives once gets one round, which is of combinations."""
    active = record.samples.filter(~pl.col("retired"))
    ready = list(dict.fromkeys(map(record.sample, names)))
    if (retired := sorted(set(ready) - set(active["sample"]))) or active.is_empty():
        raise InputError(
            f"{listed(retired) or 'Every sample'} is retired. Undo that, or add samples."
        )
    if again := [name for name in ready if name in record.used_up]:
        warn(
            "used-up",
            f"{listed(again)} arrives once, and already has plates. Check that cells are left.",
        )
    spared = (
        record.used_up if kind == COMBINATIONS else active.filter(arrives=ONCE)["sample"].to_list()
    )
    if not (ready := ready or [name for name in active["sample"] if name not in spared]):
        raise InputError(
            "Every sample arrives once, and none is free for this round. Add a new one with ",
            *(
                Command("add", record.folder, samples="FILE"),
                ", or name one that has cells with ",
                Option("ready"),
                ".",
            ),
        )
    return ready
