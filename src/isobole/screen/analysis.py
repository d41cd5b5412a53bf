"""Fitting and testing every matrix of a screen, or drawing from the posterior of one."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import polars as pl

from isobole.errors import InputError, choose, listed, require_at_least, unknown
from isobole.notices import warn
from isobole.numerics.jit import compile_ahead
from isobole.numerics.tasks import Jobs
from isobole.options import About
from isobole.quality.controls import require_wells
from isobole.quality.mqc import MQC_FEATURES
from isobole.remedies import Option
from isobole.screen.growth import Correction
from isobole.screen.indices import Numbers, with_indices
from isobole.screen.quality import Quality, quality_of
from isobole.screen.screen import Screen
from isobole.screen.synergies import Synergies
from isobole.synergy.between_runs import RunVariation
from isobole.synergy.calls import CONSENSUS, Thresholds
from isobole.synergy.classical import classical_scores
from isobole.synergy.experiments import Experiments
from isobole.synergy.model import SurfaceModel
from isobole.synergy.posterior import Posterior
from isobole.synergy.regions import REFERENCES
from isobole.synergy.sampling import QUICK, THOROUGH, USUAL, Plan, sample_matrices
from isobole.synergy.screen import Settings, screen_fitter
from isobole.synergy.settling import settle
from isobole.synergy.shared_errors import suspect_name
from isobole.synergy.tables import Results, Rules, assemble, fittable, judge
from isobole.wells.direction import has_ceiling
from isobole.wells.matrices import Matrices, group_matrices
from isobole.wells.names import fold, folded
from isobole.wells.table import order_pairs

_QC_COLUMNS = ("qc_class", "p_bad", "qc_reason", "broken", "qc_confidence", *MQC_FEATURES)
METHODS = ("auto", "nuts", "quick", "scores")
_METHODS = (
    "auto samples in full only where it could change a call; nuts does so for every matrix, and "
    "quick for none; scores gives the classical scores alone."
)
_REFERENCES = "What a call must differ from: consensus (both Bliss and Loewe), bliss, loewe or hsa."

Draws = Annotated[int | None, About("Draws a matrix.", default="1200; 8000 with the paper's model")]


@dataclass(frozen=True, kw_only=True)
class Testing(Correction):
    method: Annotated[str, About(_METHODS, "NAME", choices=METHODS)] = "auto"
    reference: Annotated[str, About(_REFERENCES, "NAME", choices=(CONSENSUS, *REFERENCES))] = (
        CONSENSUS
    )
    run_sd: Annotated[
        float | None, About("The sd of synergy between runs.", "POINTS", "from the data, or else 5")
    ] = None
    fdr: Annotated[float, About("The share of calls that may be false.")] = 0.05
    min_effect: Annotated[float, About("The least synergy that gets a call.", "POINTS")] = 5.0
    bayes_factor: Annotated[bool, About("Also weigh interaction against none.")] = False
    draws: Draws = None

    def __post_init__(self) -> None:
        require_at_least(0, run_sd=self.run_sd, min_effect=self.min_effect)
        if not 0 < self.fdr < 1:
            text = f" must be between 0 and 1, such as 0.05, not {self.fdr:g}."
            raise InputError(Option("fdr"), text)
        choose("method", self.method, dict.fromkeys(METHODS))
        choose("reference", self.reference, {CONSENSUS: "", **REFERENCES})
        needs_fits = ("reference", "run_sd", "fdr", "min_effect", "draws")
        for name in needs_fits if self.method == "scores" else ():
            if getattr(self, name) != getattr(Testing, name):
                raise InputError(
                    Option(name), " has no effect with ", Option("method", "scores"), "."
                )
        if self.bayes_factor and self.method in ("quick", "scores"):
            raise InputError("The Bayes factor needs ", Option("method", "nuts"), ".")


def synergies_of(
    screen: Screen,
    model: SurfaceModel,
    testing: Testing,
    checkpoint: Path | None,
    seed: int,
    jobs: Jobs,
    numbers: Numbers | None = None,
) -> Synergies:
    plan = _plan(testing, model)
    if testing.method != "scores":
        compile_ahead("quick analysis" if testing.method == "quick" else "analysis", jobs)
    scores = classical_scores(screen.require_doses().grouped)
    quality = quality_of(screen, None, jobs, scores)
    wells, grouped, broken = _scored(screen)
    if testing.is_wanted:
        grouped = group_matrices(wells := testing.applied(wells))
    scores = scores if grouped is quality.grouped else classical_scores(grouped)
    limits = Thresholds(testing.fdr, testing.min_effect)
    rules = Rules(testing.reference, limits, _set_variation(testing, model))
    judging = partial(judge, wells, grouped, scores, rules, broken)
    matrices = [] if testing.method == "scores" else fittable(grouped)
    with screen_fitter(
        Experiments(grouped, wells, paper=model.paper),
        Settings(model, testing.bayes_factor, seed),
        jobs=jobs,
        checkpoint=checkpoint if matrices else None,
    ) as fitter:
        if plan:
            fitter.fit(matrices, plan)
        judged = judging(fitter.fits()) if plan else settle(fitter, matrices, judging)
    tables, cpo = assemble(wells, grouped, scores, judged), judged.fits.cpo
    del fitter, judging, judged, scores  # They hold a quarter of a large screen's memory.
    tables = _with_quality(tables, quality, screen)
    _tell_of(tables, testing, has_bliss=has_ceiling(wells))
    settings = {"model": model, **vars(testing), "seed": seed}
    found = Synergies(**vars(tables), quality=quality, grouped=grouped, settings=settings, cpo=cpo)
    return with_indices(found, grouped, numbers, rules, jobs) if numbers else found


def posterior_of(
    screen: Screen,
    sample: str | None,
    drugs: tuple[str, str] | None,
    model: SurfaceModel,
    draws: int | None,
    seed: int,
) -> Posterior:
    wells, grouped, _ = _scored(screen.require_doses())
    found = _chosen(grouped, sample, drugs)
    if found not in fittable(grouped):
        raise InputError("The model needs two drugs, and single-agent wells of both in the sample.")
    experiment, _ = Experiments(grouped, wells, paper=model.paper).build(found)
    stack = next(sample_matrices([experiment], model, THOROUGH.with_draws(draws), seed)).stack
    return Posterior(stack.at_all_doses())


def _scored(screen: Screen) -> tuple[pl.DataFrame, Matrices, pl.Series]:
    """The usable wells, and those of the matrices with no usable run, whose numbers come last.

    Such a matrix is still scored, so that its fault can be seen. It gets no call.
    """
    wells, grouped = require_wells(screen.checked), screen.grouped
    if grouped.matrices.is_empty():
        raise InputError("No usable well has two drugs at doses above 0, so there is no matrix.")
    sound = grouped.runs.join(screen.withheld_runs, "run", "anti")
    broken = grouped.matrices.join(sound, "matrix", "anti")["matrix"]
    spare = screen.withheld_runs.join(sound, "matrix", "semi")
    if len(spare) or len(screen.copies):
        wells = screen.without(spare)
        grouped = group_matrices(wells)
    return wells, grouped, broken


def _plan(testing: Testing, model: SurfaceModel) -> Plan | None:
    """How every matrix is sampled, or None where each is to get what it needs."""
    if testing.method == "quick":
        return QUICK.with_draws(testing.draws)
    if model.paper or testing.bayes_factor:
        return THOROUGH.with_draws(testing.draws)
    is_full = testing.method == "nuts" or testing.draws is not None
    return USUAL.with_draws(testing.draws) if is_full else None


def _chosen(grouped: Matrices, sample: str | None, drugs: tuple[str, str] | None) -> int:
    found = grouped.matrices
    for kind, column, names in (("sample", "sample", [sample]), ("drug", "^drug[12]$", drugs)):
        known = set(found.select(column).to_numpy().ravel())
        if strangers := [n for n in names or () if n and fold(n) not in map(fold, known)]:
            raise unknown(kind, strangers[0], known)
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


def _set_variation(testing: Testing, model: SurfaceModel) -> RunVariation | None:
    if testing.run_sd is not None:
        return RunVariation(float(testing.run_sd), "as set")
    return RunVariation(0.0, "as in the paper") if model.paper else None


def _tell_of(found: Results, testing: Testing, *, has_bliss: bool) -> None:
    if not has_bliss and testing.reference in (CONSENSUS, "bliss"):
        text = "Bliss is undefined for a readout with no ceiling, so synergy is against Loewe."
        warn("no-bliss", text)
    if len(found.suspects):
        names = listed(
            found.suspects.select(suspect_name()).to_series().unique(maintain_order=True), most=4
        )
        warn(
            "shared-errors",
            f"Check {names}: most matrices that depend on one of these are shifted alike. "
            "Intervals and calls allow for it, and the table of suspects gives each shift.",
        )


def _with_quality(tables: Results, quality: Quality, screen: Screen) -> Results:
    """Add the QC columns, and a row for each matrix that has no usable well."""
    table, at = tables.matrices, tables.matrices.columns.index("status")
    classes = quality.matrices.select(_QC_COLUMNS)
    table = table.hstack(classes).select(
        *table.columns[:at], *_QC_COLUMNS[:4], *table.columns[at:], *_QC_COLUMNS[4:]
    )
    names = table.select("sample", "^drug.$").columns
    lost = order_pairs(screen.wells.select(names).drop_nulls("drug2").unique()).unique().sort(names)
    lost = lost.join(table, names, how="anti", nulls_equal=True, maintain_order="left")
    lost = lost.with_columns(
        status=pl.lit("no usable wells"),
        note=pl.lit("Its wells have no reading, or lie on plates that failed."),
    )
    key = ["matrix", "batch", "block"]
    classes = screen.grouped.runs.select(key).hstack(quality.runs.select(_QC_COLUMNS[:4]))
    runs = tables.runs.join(classes, key, "left", nulls_equal=True, maintain_order="left")
    table = pl.concat([table, lost], how="diagonal", rechunk=True) if len(lost) else table
    return replace(tables, matrices=table, runs=runs)
