"""`simulate`: replay a finished screen to see how fast models and strategies learn it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import polars as pl

from isobole.api.opening import Opening, Source
from isobole.api.simulate_discovery import PROBING, simulate_discovery
from isobole.api.simulate_learning import protocol_for, simulate_learning
from isobole.api.simulate_pairs import PairOptions, simulate_pairs
from isobole.design.protocol import STRATEGIES_HELP, Strategy
from isobole.design.registry import named_strategy
from isobole.design.rounds import AskedSize
from isobole.errors import InputError, require_at_least
from isobole.io.options import as_list
from isobole.io.read import FilePath
from isobole.models.options import Drugs, Models
from isobole.models.registry import is_paper, named_models
from isobole.notices import Noted
from isobole.numerics.tasks import Jobs
from isobole.options import About, Preset, Seed, verb
from isobole.ranking.objective import Objective
from isobole.remedies import Command, Option, Part
from isobole.reporting.contents import Contents
from isobole.reporting.report import write_results
from isobole.screen.knowledge import knowing, read_mechanisms
from isobole.simulation.discovery import SHARES, DiscoveryStudy
from isobole.simulation.metrics import BASELINE
from isobole.simulation.replay import Finished
from isobole.wells.schema import has_doses

_STUDIES = "Discovery; with doses, viability or synergy; for pairs, guided, hidden or designs."
_USUAL_STRATEGIES = (
    "uncertainty, balanced and random; for discovery, hits, probing and random; "
    "for pairs, hits and random"
)

Strategies = Annotated[
    str | Strategy | Sequence[str | Strategy] | None,
    About(f"Repeatable: {STRATEGIES_HELP}", "NAME", _USUAL_STRATEGIES, list[str], commas=True),
]


@dataclass(frozen=True, repr=False)
class Simulation(Noted):
    curve: pl.DataFrame
    """One row for each model, strategy, seed and round. Round 0 is the starting batch."""
    summary: pl.DataFrame
    chosen: pl.DataFrame
    holdout: pl.DataFrame
    settings: Mapping[str, object]

    def contents(self) -> Contents:
        sheets, size = {"Summary": self.summary}, str(self.settings.get("screen", ""))
        return Contents(
            curve=self.curve,
            settings=self.settings,
            sheets=sheets,
            scope=size,
            notices=self.notices,
        )

    def write(self, folder: FilePath) -> None:
        """Write the tables and `report.html`."""
        tables = {"curve.csv": self.curve, "summary.csv": self.summary}
        tables |= {"chosen.parquet": self.chosen, "holdout.parquet": self.holdout}
        write_results(folder, "simulate", tables, self.contents())

    def __repr__(self) -> str:
        return repr(self.summary)


@verb
def simulate(
    screen: Source,
    *,
    model: Models = None,
    strategy: Strategies = None,
    layout: Annotated[
        str | None,
        About("Rows crossed with columns, or any pair in any well.", "stamped|free", "stamped"),
    ] = None,
    rounds: Annotated[
        int | None, About("Rounds after the first batch.", "R", "15; for pairs, all")
    ] = None,
    asked: AskedSize,
    repeats: Annotated[int, About("Seeds to run, from the seed on.", "N")] = 1,
    sample_share: Annotated[float, About("Use only this share of the samples.", "SHARE")] = 1.0,
    study: Annotated[
        str | None, About(_STUDIES, "NAME", "viability; synergy for the interaction model; guided")
    ] = None,
    truth: Annotated[
        Source | None,
        About("For discovery: another run of the screen, to judge by.", "FILE", typed=list[Path]),
    ] = None,
    drugs: Drugs = None,
    full_data: Annotated[bool, About("Also fit all the data, for relative accuracy.")] = True,
    objective: Objective,
    of_pairs: PairOptions,
    preset: Preset = None,
    checkpoint: FilePath | None = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    opening: Opening,
) -> Simulation:
    """Replay a finished screen, for `repeats` seeds from `seed` on.

    The `discovery` study gives every single agent, measures 2 to 20% of the combinations in seven
    rounds, and counts how many of the strongest 2% of synergies are in a search's own top 4%. With
    one number a pair, it tests 1% of the pairs a round, up to 20%.

    Otherwise, with doses, this is BATCHIE's study, of 15 rounds.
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
    require_at_least(1, repeats=repeats)
    if not 0 < sample_share <= 1:
        raise InputError(
            Option("sample_share"), f" must be above 0 and at most 1, not {sample_share:g}."
        )
    wells = opening.screen(screen).require_treatments()
    finished, models = Finished.of(wells), named_models(model, wells, preset=preset)
    mechanisms = {} if drugs is None else read_mechanisms(drugs)
    models = {name: knowing(own, name, mechanisms, wells) for name, own in models.items()}
    if truth is not None and not (study == "discovery" and has_doses(wells)):
        raise InputError(Option("truth"), " is for the discovery study of a screen with doses.")
    objective.check(finished.conditions.space)
    seeds = range(seed, seed + repeats)
    if not has_doses(wells):
        _refuse(
            ("one number a pair, whose rounds are set by ", Option("step")),
            layout=layout == "stamped", **vars(asked), sample_share=sample_share < 1,
            targets=objective.targets, controls=objective.controls,
        )  # fmt: skip
        if study in ("hidden", "designs"):
            _refuse((f"the {study} study",), strategy=strategy, step=of_pairs.step, rounds=rounds)
        guides = strategy or ["greedy" if is_paper(preset) else "hits", BASELINE]
        tables = simulate_pairs(
            finished, models, _named_strategies(guides, preset), objective, of_pairs,
            study=study or "guided", rounds=rounds, seeds=seeds, checkpoint=checkpoint, jobs=jobs,
        )  # fmt: skip
        return Simulation(*tables, {"study": study or "guided", "screen": _size(wells)})
    case = ("a screen with doses (", Command("summarise"), " makes one number a pair)")
    _refuse(case, **vars(of_pairs), threshold=objective.threshold)
    if study == "discovery":
        _refuse(
            ("the discovery study, which ranks every matrix by synergy",),
            layout=layout == "stamped", **vars(asked), sample_share=sample_share < 1,
            by=objective.by not in (None, "synergy"), targets=objective.targets,
            controls=objective.controls, preset=preset,
        )  # fmt: skip
        require_at_least(1, rounds=rounds)
        repeat = None if truth is None else opening.screen(truth).require_doses().modelled
        names = as_list(strategy) if strategy else ["hits", PROBING, BASELINE]
        searches = dict((PROBING, None) if own == PROBING else named_strategy(own) for own in names)
        tables = simulate_discovery(
            DiscoveryStudy.of(wells, repeat, SHARES[:rounds]), models, searches,
            seeds=seeds, checkpoint=checkpoint, jobs=jobs,
        )  # fmt: skip
        return Simulation(*tables, {"study": study, "screen": _size(wells)})
    layout = layout or "stamped"
    study = study or ("synergy" if "interaction" in models else "viability")
    protocol = protocol_for(
        finished, models, objective, asked,
        layout=layout, study=study, rounds=rounds, sample_share=sample_share,
    )  # fmt: skip
    tables = simulate_learning(
        finished, protocol, models, _named_strategies(strategy, preset),
        full_data=full_data, seeds=seeds, checkpoint=checkpoint, jobs=jobs,
    )  # fmt: skip
    return Simulation(*tables, {"layout": layout, "study": study, "screen": _size(wells)})


def _size(wells: pl.DataFrame) -> str:
    drugs = pl.concat([wells["drug1"], wells["drug2"]]).drop_nulls().n_unique()
    rows = "wells" if has_doses(wells) else "measured pairs"
    return f"{wells['sample'].n_unique():,} samples, {drugs:,} drugs and {len(wells):,} {rows}"


def _refuse(case: tuple[Part, ...], **options: object) -> None:
    if given := [name for name, value in options.items() if value]:
        raise InputError(Option(given[0]), " is not for ", *case, ".")


def _named_strategies(strategy: Strategies, preset: str | None) -> dict[str, Strategy]:
    given = as_list(strategy) if strategy else [None, "balanced", BASELINE]
    return dict(named_strategy(one, preset=preset) for one in given)
