"""`report`: a campaign's page, workbook and tables."""

from pathlib import Path

import polars as pl

from isobole.api.analyze import Analysis, analyze
from isobole.bench.layouts import MATRIX, SHAM
from isobole.campaign.accuracy import forecasts
from isobole.campaign.coverage import pair_coverage
from isobole.campaign.measured import (
    CONFIRMATION,
    FAILED,
    MEASURED,
    WELL_COLUMNS,
    Measured,
)
from isobole.campaign.progress import status_of
from isobole.campaign.ranking import Ranking
from isobole.campaign.record import Record
from isobole.campaign.results import write_results
from isobole.campaign.store import changing, load
from isobole.models.options import Fitting
from isobole.numerics.tasks import Jobs
from isobole.quality.plates import PlateQuality, check_plates
from isobole.reporting.contents import Contents
from isobole.reporting.report import write_report
from isobole.screen.clusters import Clusters
from isobole.screen.fit import Fit
from isobole.wells.schema import CONDITION, EMPTY, TREATED

_HITS_DRAWN = 50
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
        measured = Measured(now)
    status = status_of(measured)
    contents = Contents(
        title=settings.name or record.folder.resolve().name,
        simulated=settings.simulated,
        analysis=analysis,
        plates=_plate_quality(measured, jobs),
        held=[f"{one.plate} ({one.detail})" for one in status.findings if one.holds],
        rounds=status.plates.select("plate", "round"),
        hits=hits,
        predictions=None if hits is None else _on_dose_grids(hits, ranking),
        forecasts=forecasts(measured).select(
            *CONDITION, "viability", "predicted", "lower", "upper", "round"
        ),
        accuracy=status.accuracy,
        coverage=pair_coverage(measured),
        similarity=_similarity(fit),
        next_plates=measured.pending.select(WELL_COLUMNS).drop("viability", "signal"),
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
    return write_report(output, contents)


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


def _plate_quality(measured: Measured, jobs: Jobs) -> PlateQuality | None:
    plates = measured.plates.filter(pl.col("state").is_in([MEASURED, FAILED]))
    wells = measured.read.join(plates, "plate", "semi")
    if wells.is_empty():
        return None
    return check_plates(
        wells.select(WELL_COLUMNS),
        expected=wells.select(pl.when(~pl.col("corrected")).then("predicted")).to_series(),
        keep_plates=plates.filter("kept")["plate"].to_list(),
        jobs=jobs,
    )


def _on_dose_grids(hits: pl.DataFrame, ranking: Ranking) -> pl.DataFrame:
    """The best pairs at every dose that was planned or imported, on the first target."""
    grid = hits.head(_HITS_DRAWN).select("drug1", "drug2", "unit1", "unit2")
    used = ranking.measured.usable.filter(~pl.col("corrected")).drop_nulls("drug2")
    doses = pl.concat(used.select(drug=f"drug{n}", dose=f"dose{n}") for n in "12").unique()
    for n in "12":
        own = doses.sort(pl.all()).select(pl.all().name.suffix(n))
        grid = grid.join(own, f"drug{n}", maintain_order="left_right")
    grid = grid.with_columns(sample=pl.lit(ranking.objective.targets[0]))
    return grid.hstack(ranking.fit.predicted(grid))


def _similarity(fit: Fit) -> Clusters | None:
    paired = fit.wells.drop_nulls("drug2")
    if len({*paired["drug1"].unique(), *paired["drug2"].unique()}) < _FEWEST_TO_CLUSTER:
        return None
    return fit.similarity()
