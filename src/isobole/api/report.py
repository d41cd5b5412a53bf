"""`report`: a campaign's page, workbook and tables."""

from pathlib import Path

import polars as pl

from isobole.api.analyze import Analysis, analyze
from isobole.bench.layouts import MATRIX, SHAM
from isobole.campaign.accuracy import forecasts
from isobole.campaign.coverage import pair_coverage
from isobole.campaign.measured import CONFIRMATION, MEASURED, Measured
from isobole.campaign.progress import status_of
from isobole.campaign.ranking import Ranking
from isobole.campaign.record import Record
from isobole.campaign.results import write_results
from isobole.campaign.shown import still_to_run, with_those_set_aside
from isobole.campaign.store import changing, load
from isobole.campaign.wells import WELL_COLUMNS
from isobole.models.options import Fitting
from isobole.notices import collected, note
from isobole.numerics.tasks import Jobs
from isobole.reporting.contents import Contents
from isobole.reporting.guide import PAGE, WORKBOOK, write_guide
from isobole.reporting.report import write_report
from isobole.screen.clusters import Clusters
from isobole.screen.evidence import evidence_of
from isobole.screen.fit import Fit
from isobole.screen.quality import quality_of
from isobole.wells.schema import CONDITION, EMPTY, TREATED

_FEWEST_TO_CLUSTER = 5


def report_campaign(
    measured: Measured, output: Path, method: str, seed: int | None, jobs: Jobs
) -> Path:
    record = measured.record
    settings = record.settings
    ranking = Ranking(measured, Fitting(seed=seed, jobs=jobs))
    fit, seed = ranking.fit, ranking.fit.seed
    hits = ranking.hits if ranking.conditions_to_rank else None
    analysis = _confirmation(measured, method, seed, jobs)
    if hits is not None:
        with changing(record.folder) as change:
            ranking.record(change)
            change.describe(
                "report", "Ranked the hits.", {"seed": seed}, settings.model_dump_json()
            )
        now = Record(record.folder, load(record.folder))
        if now.state != record.state:  # Another command changed the data during the fit.
            return report_campaign(Measured(now), output, method, seed, jobs)
        if len(now.history) == len(record.history) + 1:
            measured.go_on_with(now)
        else:  # Another command has planned or cancelled plates.
            measured = Measured(now)
    notices = [*fit.screen.notices, *(analysis.notices if analysis else ())]
    status = status_of(measured)
    with collected(passed_on=False):  # The log says it all.
        quality = quality_of(measured.screen, None, jobs)
    note("verdict", quality.verdict.answer)
    contents = Contents(
        title=settings.name or record.folder.resolve().name,
        simulated=settings.simulated,
        analysis=analysis,
        plates=with_those_set_aside(quality, measured),
        verdict=quality.verdict,
        log=quality.log,
        reading=quality.reading,
        notices=notices,
        rounds=status.plates.select("plate", "round"),
        hits=hits,
        evidence=None if hits is None else evidence_of(fit, hits, ranking.objective),
        forecasts=forecasts(measured).select(
            *CONDITION, "viability", "predicted", "lower", "upper", "round"
        ),
        accuracy=status.accuracy,
        coverage=pair_coverage(measured),
        similarity=_similarity(fit),
        next_plates=still_to_run(measured),
        advice=[step.text for step in status.advice],
        progress=status.progress,
        settings={
            "model": fit.name,
            "strategy": settings.rounds.chosen_strategy,
            "layout": settings.rounds.layout,
            "exposure": f"{settings.plate.exposure_hours:g} h",
            "seed": seed,
        },
        sheets={"Rounds": status.rounds, "History": record.history, "Inputs": record["inputs"]},
    )
    tables = {"hits.csv": hits, "confirmation.csv": analysis.matrices if analysis else None}
    write_results(tables, output)
    page = write_report(output, contents)
    written = [name for name, table in tables.items() if table is not None]
    write_guide(output, "report", [PAGE, WORKBOOK, *written])
    return page


def _confirmation(measured: Measured, method: str, seed: int, jobs: Jobs) -> Analysis | None:
    plates = measured.plates.filter(kind=CONFIRMATION, state=MEASURED)
    wells = measured.read.join(plates, "plate", "semi").filter(
        pl.col("purpose").is_in([MATRIX, SHAM]) | ~pl.col("role").is_in([TREATED, EMPTY])
    )
    # A well that missed its drug is no part of its matrix's grid.
    wells = wells.filter(~pl.col("corrected")).select(WELL_COLUMNS)
    if not wells["drug2"].count():
        return None
    return analyze(wells, method=method, keep_plates=["all"], seed=seed, jobs=jobs)


def _similarity(fit: Fit) -> Clusters | None:
    paired = fit.wells.drop_nulls("drug2")
    if len({*paired["drug1"].unique(), *paired["drug2"].unique()}) < _FEWEST_TO_CLUSTER:
        return None
    return fit.similarity()
