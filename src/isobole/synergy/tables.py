"""Scores, fits and calls put together as the tables that users read."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import polars as pl

from isobole.synergy import calls, intervals
from isobole.synergy.between_runs import RunVariation
from isobole.synergy.classical import SCORES, Scores, range_of
from isobole.synergy.sampling import GOOD_ESS, GOOD_RHAT, SHORT
from isobole.synergy.screen import ScreenFits
from isobole.synergy.texts import sentences
from isobole.synergy.uncertainty import Errors, estimate_errors
from isobole.wells.direction import has_ceiling
from isobole.wells.frames import in_blocks, joined
from isobole.wells.matrices import Matrices
from isobole.wells.units import drug_units

OK, APPROXIMATE, NOT_CONVERGED = "ok", "approximate", "not converged"
NO_SINGLE_AGENTS, SCORES_ONLY, FAILED = "no single agents", "scores only", "failed"

SHORT_CHAINS_FAILED = pl.col("short") & (
    (pl.col("rhat") > SHORT.rhat) | (pl.col("ess") < SHORT.ess)
)

_HEADLINE = (
    *("synergy", "synergy_lower", "synergy_upper", "call", "verdict", "evidence", "q_value"),
    *("peak_synergy", "peak_synergy_lower", "peak_synergy_upper", "peak_dose1", "peak_dose2"),
)
_BY_BLISS = "^(bliss|zip|vus_(delta|syn|ant).*|rvus_p0.*|.*_score|log_bayes_factor)$"
_WORKING = (
    *("matrix", "score_note", "failure", "sham", "barred", "tested", "first", "second"),
    *("has_loewe", "share", "factor", "shift", "shift_sd", "run_variance", "local_sd"),
    *("chain_gap", "unsettled", "short"),
)


class Rules(NamedTuple):
    """How fits become calls."""

    reference: str
    limits: calls.Thresholds
    variation: RunVariation | None
    """Between runs, if it is not to be estimated. At 0, shared errors are left out too."""


class Judged(NamedTuple):
    """A screen's fits, with the errors that they share and their calls."""

    matrices: pl.DataFrame
    fits: ScreenFits
    errors: Errors
    calls: pl.DataFrame
    rules: Rules


@dataclass(frozen=True)
class Results:
    matrices: pl.DataFrame
    runs: pl.DataFrame
    cells: pl.DataFrame
    curves: pl.DataFrame
    wells: pl.DataFrame
    suspects: pl.DataFrame
    run_variation: RunVariation


def fittable(grouped: Matrices) -> list[int]:
    """The matrices of two drugs that both have single agents."""
    runs = grouped.runs.drop_nulls(["curve1", "curve2"]).join(grouped.matrices, "matrix")
    if 3 in grouped.slots:
        runs = runs.filter(pl.col("drug3").is_null())
    return runs["matrix"].unique().sort().to_list()


def judge(
    wells: pl.DataFrame,
    grouped: Matrices,
    scores: Scores,
    rules: Rules,
    barred: pl.Series,
    fits: ScreenFits,
) -> Judged:
    """The matrices whose numbers are `barred` get scores and intervals but no call."""
    table = _described(wells, grouped, scores, fits, rules, barred)
    errors = estimate_errors(table, fits, grouped, wells, rules.variation, rules.limits.min_effect)
    called = calls.call_matrices(errors.regions.filter("tested"), rules.limits)
    return Judged(table, replace(fits, parts=errors.shared.parts), errors, called, rules)


def assemble(wells: pl.DataFrame, grouped: Matrices, scores: Scores, judged: Judged) -> Results:
    table, fits, errors, _, rules = judged
    cells = intervals.widen_cells(fits.cells, errors.matrices, fits.parts)
    found = [
        _with_evidence(judged, _by_run(grouped, scores, fits)),
        in_blocks(partial(_peaks, rules.limits), errors.regions, fits.parts, cells),
        calls.promiscuous_drugs(table.filter("tested"), rules.limits.min_effect),
        errors.shared.blamed,
    ]
    table = joined(intervals.widen_matrices(errors.matrices), "matrix", found)
    undecided = pl.col("unsettled") & (pl.col("rhat") > GOOD_RHAT)
    undecided &= ~pl.col("call").is_in(calls.HITS)
    table = table.with_columns(
        pl.when(~undecided).then(pl.col("call", "verdict", "q_value")),
        reference=pl.when(~undecided, pl.col("call").is_not_null()).then(calls.both_named("and")),
        note=_notes(undecided, rules, has_bliss=has_ceiling(wells)),
    )
    table = _with_units(table, wells, grouped.slots)
    first = [*grouped.matrices.columns[1:], *_HEADLINE, *SCORES, "viability", "status", "note"]
    table = table.select(*first, pl.exclude(*first, *_WORKING), "matrix")
    scored = [table, _runs(grouped, scores, fits), _wells(wells, grouped, scores, fits)]
    if not has_ceiling(wells):
        scored = [each.with_columns(pl.when(False).then(pl.col(_BY_BLISS))) for each in scored]
    table, runs, wells = scored
    return Results(table, runs, cells, fits.curves, wells, errors.shared.suspects, errors.variation)


def _peaks(
    limits: calls.Thresholds, regions: pl.DataFrame, parts: pl.DataFrame, cells: pl.DataFrame
) -> pl.DataFrame:
    return intervals.peaks(calls.strongest(regions, limits), parts, cells)


def _described(
    wells: pl.DataFrame,
    grouped: Matrices,
    scores: Scores,
    fits: ScreenFits,
    rules: Rules,
    barred: pl.Series,
) -> pl.DataFrame:
    """Each matrix with its fit and scores, whether it is `tested`, and its references."""
    parts = [_fitted(grouped, fits), scores.matrices, _designs(grouped)]
    fitted, is_barred = pl.col("synergy").is_not_null(), pl.col("matrix").is_in(barred.implode())
    sham = fitted & (pl.col("drug1") == pl.col("drug2"))
    table = _with_status(joined(grouped.matrices, "matrix", parts), fits, is_barred).with_columns(
        sham=sham,
        barred=is_barred,
        tested=fitted & ~sham & ~is_barred,
        unsettled=pl.col("status") == NOT_CONVERGED,
        has_loewe=pl.col("loewe").is_not_null(),
    )
    return table.with_columns(**calls.references(rules.reference, has_bliss=has_ceiling(wells)))


def _with_evidence(judged: Judged, parts: pl.DataFrame) -> pl.DataFrame:
    """Blocks with no dose in common are parts of one design, and do not confirm each other."""
    _, fits, errors, called, rules = judged
    evidence = calls.confirmations(called, errors.regions, parts, rules.limits.min_effect)
    repeated = fits.runs.group_by("matrix").agg(repeated=pl.col("shared").is_not_null().all())
    word = pl.when("repeated").then("evidence").otherwise(pl.lit("unconfirmed"))
    evidence = evidence.join(repeated, "matrix").select("matrix", evidence=word)
    return joined(called.select("matrix", "call", "verdict", "q_value"), "matrix", [evidence])


def _by_run(grouped: Matrices, scores: Scores, fits: ScreenFits) -> pl.DataFrame:
    """The fits' `parts`. Runs that were fitted together are told apart by classical scores."""
    pooled = grouped.runs.join(fits.runs, "run", "anti").join(fits.runs, "matrix", "semi")
    if pooled.is_empty():
        return fits.parts
    wells = grouped.combinations.join(scores.wells.select("row", "bliss"), "row")
    cells = wells.group_by("run", "dose1", "dose2").agg(synergy=pl.col("bliss").mean())
    cells = cells.join(grouped.runs.select("run", "matrix"), "run").with_columns(by_wells="synergy")
    return fits.parts.drop("run", "synergy", "by_wells").join(cells, ["matrix", "dose1", "dose2"])


def _runs(grouped: Matrices, scores: Scores, fits: ScreenFits) -> pl.DataFrame:
    described = grouped.runs.select("matrix", "run", "batch", "block", "^singles.$", "untreated")
    counts = described.group_by("matrix").agg(runs=pl.len())
    apart = fits.runs.join(counts, "matrix").filter(pl.len().over("matrix") == pl.col("runs"))
    apart = apart.select("run", "synergy", synergy_well_sd="synergy_sd")
    return joined(described, "run", [apart, scores.runs])


def _fitted(grouped: Matrices, fits: ScreenFits) -> pl.DataFrame:
    counts = grouped.runs.group_by("matrix").agg(runs=pl.len())
    shares = (
        fits.runs.join(counts, "matrix")
        .group_by("matrix")
        .agg(share=(pl.col("weight") ** 2).sum() * pl.len() / pl.col("runs").first())
    )
    doses = fits.curves.group_by("matrix").agg(
        getattr(pl.col("dose").filter(slot=slot), end)().log10().alias(f"{end}{slot}")
        for slot in (1, 2)
        for end in ("min", "max")
    )
    table = joined(fits.matrices, "matrix", [shares, doses])
    table = table.with_columns(
        *(
            column
            for n in (1, 2)
            for column in range_of(
                pl.col(f"log10_ec50_{n}"), pl.col(f"min{n}"), pl.col(f"max{n}"), f"ec50_{n}"
            )
        ),
        synergy_score=(pl.col("vus_syn") / pl.col("vus_syn_sd")).fill_nan(0),
        antagonism_score=(pl.col("vus_ant") / pl.col("vus_ant_sd")).fill_nan(0),
    )
    return table.drop("^(min|max).$")


def _designs(grouped: Matrices) -> pl.DataFrame:
    wells = grouped.combinations.group_by("run").agg(wells=pl.len())
    sources = [pl.col(f"singles{slot}") for slot in grouped.slots]
    return (
        grouped.runs.join(wells, "run")
        .group_by("matrix")
        .agg(
            pl.col("wells").sum(),
            pl.len().alias("runs"),
            *(source.unique().sort().str.join(", ").replace("", None) for source in sources),
        )
    )


def _with_status(table: pl.DataFrame, fits: ScreenFits, is_barred: pl.Expr) -> pl.DataFrame:
    failures = pl.DataFrame(
        list(fits.failures.items()), {"matrix": pl.UInt32, "failure": pl.String}, orient="row"
    )
    lacking = pl.any_horizontal(
        pl.col(f"singles{n}").is_null() & pl.col(f"drug{n}").is_not_null()
        for n in (1, 2, 3)
        if f"drug{n}" in table.columns
    )
    converged = (pl.col("rhat") <= GOOD_RHAT) & (pl.col("ess") >= GOOD_ESS)
    statuses = {
        NO_SINGLE_AGENTS: lacking,
        FAILED: pl.col("failure").is_not_null(),
        SCORES_ONLY: pl.col("synergy").is_null(),
        APPROXIMATE: pl.col("short") & ~(is_barred & SHORT_CHAINS_FAILED),
        OK: converged,
        NOT_CONVERGED: pl.lit(True),
    }
    status = pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in statuses.items())
    return joined(table, "matrix", [failures]).with_columns(status=status)


def _notes(undecided: pl.Expr, rules: Rules, *, has_bliss: bool) -> pl.Expr:
    fitted = pl.col("synergy").is_not_null()
    needs_loewe = rules.reference in (calls.CONSENSUS, "loewe")
    texts = {
        "Its chains disagree and the result is not clear, so it gets no call.": undecided,
        "A drug with itself gets no call.": pl.col("sham"),
        "Its quality is Bad, so it gets no call.": pl.col("barred"),
        "Bliss is undefined for a readout with no ceiling, so `synergy` is against Loewe.": fitted
        & pl.lit(not has_bliss),
        "HSA stands in for Loewe in the call.": pl.col("call").is_not_null()
        & ~pl.col("has_loewe")
        & pl.lit(needs_loewe or not has_bliss),
    }
    shift = pl.col("shift").round().cast(pl.Int64)
    return sentences(
        [
            pl.col("failure"),
            pl.format("Check {}: shared errors move `synergy` by {} points.", "suspect", shift),
            pl.format(
                "Suspect the single-agent wells of {}: synergy with most partners.", "promiscuous"
            ),
            pl.col("score_note"),
            *(pl.when(holds).then(pl.lit(text)) for text, holds in texts.items()),
        ]
    )


def _with_units(table: pl.DataFrame, wells: pl.DataFrame, slots: list[int]) -> pl.DataFrame:
    if not (units := drug_units(wells)):
        return table
    return table.with_columns(
        pl.col(f"drug{n}").replace_strict(units, default=None).alias(f"unit{n}") for n in slots
    )


def _wells(
    wells: pl.DataFrame, grouped: Matrices, scores: Scores, fits: ScreenFits
) -> pl.DataFrame:
    scored = joined(scores.wells, "run", [grouped.runs.select("run", "matrix")]).drop("run")
    rows = joined(wells.select(row=pl.int_range(pl.len(), dtype=pl.UInt32)), "row", [scored])
    rows = rows.with_columns(outlier=pl.col("row").is_in(pl.Series(fits.outlier_rows).implode()))
    rows = rows.drop("row")
    theirs = {name: f"given_{name}" for name in rows.columns if name in wells.columns}
    return wells.rename(theirs).hstack(rows)
