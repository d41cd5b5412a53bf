"""`analyze`: the quality and synergy of every matrix; `fit_matrix`: the draws of one."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import polars as pl

from isobole.api.analysis import Analysis
from isobole.api.qc import QcResult, qc
from isobole.api.sources import read_measured
from isobole.errors import InputError, choose, require_at_least, unknown
from isobole.io.read import FilePath, Source
from isobole.numerics.nuts import CHAINS, Effort
from isobole.numerics.tasks import Jobs
from isobole.quality.classifier import ClassifierSource
from isobole.quality.controls import require_wells, usable_wells
from isobole.quality.mqc import MQC_FEATURES
from isobole.synergy.between_runs import RunVariation, estimate_variation
from isobole.synergy.experiments import Experiments
from isobole.synergy.model import SurfaceModel, surface_model
from isobole.synergy.posterior import QUICK, THOROUGH, USUAL, Posterior, fit_posterior
from isobole.synergy.screen import ScreenFits, Settings, fit_screen
from isobole.synergy.tables import Results, Rules, assemble, fittable
from isobole.wells.matrices import Matrices, group_matrices
from isobole.wells.names import fold, folded
from isobole.wells.schema import has_doses
from isobole.wells.table import order_pairs

_QC_COLUMNS = ("qc_class", "p_bad", "qc_reason", "qc_confidence", *MQC_FEATURES)


def analyze(
    source: Source,
    *,
    preset: str | None = None,
    model: SurfaceModel | None = None,
    method: str = "nuts",
    run_sd: float | None = None,
    fdr: float = 0.05,
    min_effect: float = 5.0,
    bayes_factor: bool = False,
    draws: int | None = None,
    keep_plates: Collection[str] = (),
    keep_bad: bool = False,
    classifier: ClassifierSource = None,
    rising: bool | None = None,
    checkpoint: FilePath | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Analysis:
    """Check a screen's quality, score and fit every matrix, and call the hits.

    `method` is `nuts`, `quick` (short chains) or `scores` (the classical scores alone).
    `run_sd`, the sd of `synergy` between runs, and `min_effect` are in points of viability.
    Failed plates stay out unless `keep_plates` names them or is `["all"]`, and Bad matrices get
    no call unless `keep_bad`.
    Finished fits are kept in the file `checkpoint`, and reused while their wells are unchanged.
    """
    model = _model(preset, model)
    require_at_least(0, run_sd=run_sd, min_effect=min_effect)
    if not 0 < fdr < 1:
        raise InputError(f"fdr must be a share between 0 and 1, such as 0.05, not {fdr}.")
    if bayes_factor and method != "nuts":
        raise InputError("The Bayes factor needs the method nuts.")
    efforts = _efforts(method, draws, thorough=model.paper or bayes_factor)
    given = _wells_in(source)
    quality = qc(given, keep_plates=keep_plates, classifier=classifier, rising=rising, jobs=jobs)
    wells, grouped = require_wells(quality.usable), _with_matrices(quality.grouped)

    fits = fit_screen(
        Experiments(grouped, wells, paper=model.paper),
        fittable(grouped) if efforts else [],
        Settings(model, efforts, bayes_factor, seed),
        jobs=jobs,
        checkpoint=Path(checkpoint) if checkpoint else None,
    )
    variation, run_sds = _run_variation(run_sd, model, fits, grouped, wells)
    rules = Rules(fdr, min_effect, run_sds, method == "quick")
    bad = quality.matrices["qc_class"].eq_missing("Bad") & (not keep_bad)
    tables = assemble(wells, grouped, quality.scores, fits, rules, bad.arg_true())
    tables = _with_quality(tables, quality, given)
    settings = {
        "model": model,
        "method": method,
        "fdr": fdr,
        "min_effect": min_effect,
        "seed": seed,
    }
    return Analysis(**vars(tables), quality=quality, run_variation=variation, settings=settings)


def fit_matrix(
    source: Source,
    *,
    sample: str | None = None,
    drugs: tuple[str, str] | None = None,
    preset: str | None = None,
    model: SurfaceModel | None = None,
    draws: int | None = None,
    keep_plates: Collection[str] = (),
    seed: int = 0,
) -> Posterior:
    """The posterior of one matrix, for summaries of your own. Its drugs are alphabetical."""
    model, wells = _model(preset, model), usable_wells(_wells_in(source), keep_plates=keep_plates)
    grouped = _with_matrices(group_matrices(wells))
    found = _chosen(grouped, sample, drugs)
    if found not in fittable(grouped):
        raise InputError("The model needs two drugs, and single-agent wells of both in the sample.")
    experiment, _ = Experiments(grouped, wells, paper=model.paper).build(found)
    return fit_posterior(experiment, model, _efforts("nuts", draws, thorough=True), seed)


def _wells_in(source: Source) -> pl.DataFrame:
    table = read_measured(source)
    if not has_doses(table):
        raise InputError("Synergy needs wells with doses, and this table has one number a pair.")
    return table


def _model(preset: str | None, model: SurfaceModel | None) -> SurfaceModel:
    if preset and model:
        raise InputError("Give a preset or a model: surface_model(preset, ...) combines them.")
    return model or surface_model(preset)


def _efforts(method: str, draws: int | None, *, thorough: bool) -> tuple[Effort, ...]:
    require_at_least(100, draws=draws)
    methods = {"nuts": THOROUGH if thorough else USUAL, "quick": QUICK, "scores": ()}
    efforts: tuple[Effort, ...] = choose("method", method, methods)
    if draws is None:
        return efforts
    each = -(-draws // CHAINS)
    return tuple(e._replace(draws=max(each, e.draws) if n else each) for n, e in enumerate(efforts))


def _with_matrices(grouped: Matrices) -> Matrices:
    if grouped.matrices.is_empty():
        raise InputError("No usable well has two drugs at doses above 0, so there is no matrix.")
    return grouped


def _chosen(grouped: Matrices, sample: str | None, drugs: tuple[str, str] | None) -> int:
    found = grouped.matrices
    known = {*found["drug1"], *found["drug2"]}
    for kind, names, given in (("sample", set(found["sample"]), [sample]), ("drug", known, drugs)):
        for name in filter(None, given or ()):
            if fold(name) not in map(fold, names):
                raise unknown(kind, name, names)
    if sample:
        found = found.filter(folded("sample") == fold(sample))
    if drugs:
        first, second = sorted(map(fold, drugs))
        found = found.filter(folded("drug1") == first, folded("drug2") == second)
    if 3 in grouped.slots:
        found = found.filter(pl.col("drug3").is_null())
    if found.height != 1:
        raise InputError(f"{found.height:,} matrices match. Choose one with sample and drugs.")
    return int(found["matrix"][0])


def _run_variation(
    run_sd: float | None,
    model: SurfaceModel,
    fits: ScreenFits,
    grouped: Matrices,
    wells: pl.DataFrame,
) -> tuple[RunVariation, pl.DataFrame]:
    if run_sd is None and not model.paper:
        return estimate_variation(fits, grouped, wells)
    fixed = RunVariation(float(run_sd or 0), "as in the paper" if run_sd is None else "as set")
    return fixed, fits.matrices.select("matrix").with_columns(run_sd=fixed.sd)


def _with_quality(tables: Results, quality: QcResult, given: pl.DataFrame) -> Results:
    """Add the QC columns, and a row for each matrix of `given` that has no usable well."""
    table, at = tables.matrices, tables.matrices.columns.index("status")
    classes = quality.matrices.select(_QC_COLUMNS)
    table = table.hstack(classes).select(
        *table.columns[:at], *_QC_COLUMNS[:3], *table.columns[at:], *_QC_COLUMNS[3:]
    )
    names = table.select("sample", "^drug.$").columns
    lost = order_pairs(given.select(names).drop_nulls("drug2").unique()).unique().sort(names)
    lost = lost.join(table, names, how="anti", nulls_equal=True, maintain_order="left")
    lost = lost.with_columns(
        status=pl.lit("no usable wells"),
        note=pl.lit("Its wells have no reading, or lie on plates that failed."),
    )
    return replace(
        tables,
        matrices=pl.concat([table, lost], how="diagonal"),
        runs=tables.runs.hstack(quality.runs.select(_QC_COLUMNS[:3])),
    )
