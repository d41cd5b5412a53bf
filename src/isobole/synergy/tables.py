"""Scores, fits and calls put together as the tables that users read."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from isobole.synergy import calls
from isobole.synergy.classical import SCORES, Scores, range_of, sentences
from isobole.synergy.posterior import GOOD_ESS, GOOD_RHAT
from isobole.synergy.screen import ScreenFits
from isobole.wells.frames import joined
from isobole.wells.matrices import Matrices
from isobole.wells.units import drug_units

OK, APPROXIMATE, NOT_CONVERGED = "ok", "approximate", "not converged"
NO_SINGLE_AGENTS, SCORES_ONLY, FAILED = "no single agents", "scores only", "failed"

_HEADLINE = ("synergy", "synergy_lower", "synergy_upper", "call", "evidence", "q_value")


class Rules(NamedTuple):
    """How fits become calls."""

    fdr: float
    min_effect: float
    run_sds: pl.DataFrame
    """`matrix, run_sd`."""
    quick: bool


@dataclass(frozen=True)
class Results:
    matrices: pl.DataFrame
    runs: pl.DataFrame
    cells: pl.DataFrame
    curves: pl.DataFrame
    wells: pl.DataFrame


def fittable(grouped: Matrices) -> list[int]:
    """The matrices of two drugs that both have single agents."""
    runs = grouped.runs.drop_nulls(["curve1", "curve2"]).join(grouped.matrices, "matrix")
    if 3 in grouped.slots:
        runs = runs.filter(pl.col("drug3").is_null())
    return runs["matrix"].unique().sort().to_list()


def assemble(
    wells: pl.DataFrame,
    grouped: Matrices,
    scores: Scores,
    fits: ScreenFits,
    rules: Rules,
    barred: pl.Series,
) -> Results:
    """The matrices whose numbers are `barred` get scores and intervals but no call."""
    runs = _runs(grouped, scores, fits)
    fitted = _fitted(grouped, fits, rules)
    cells = calls.widen_cells(fits.cells, fitted)
    table = joined(grouped.matrices, "matrix", [fitted, scores.matrices, _designs(grouped)])
    table = _with_status(table, fits, rules).with_columns(
        sham=(pl.col("drug1") == pl.col("drug2")) & pl.col("synergy").is_not_null()
    )
    tested = table.filter(
        pl.col("status").is_in([OK, APPROXIMATE]),
        ~pl.col("sham"),
        ~pl.col("matrix").is_in(barred.implode()),
    )
    called = calls.call_matrices(tested, cells, fdr=rules.fdr, min_effect=rules.min_effect)
    table = joined(
        table,
        "matrix",
        [
            called,
            calls.confirmations(called, _run_effects(runs, fits), rules.min_effect),
            calls.promiscuous_drugs(tested, rules.min_effect),
        ],
    )
    untested = pl.when(pl.col("synergy").is_not_null()).then(pl.lit(calls.NONE))
    table = table.with_columns(call=pl.coalesce("call", untested), note=_notes(barred))
    table = _with_units(table, wells, grouped.slots)
    first = [*grouped.matrices.columns[1:], *_HEADLINE, *SCORES, "viability", "status", "note"]
    hidden = ["matrix", "score_note", "failure", "sham", "run_variance"]
    return Results(
        table.select(*first, pl.exclude(*first, *hidden), "matrix"),
        runs,
        cells,
        fits.curves,
        _wells(wells, grouped, scores, fits),
    )


def _runs(grouped: Matrices, scores: Scores, fits: ScreenFits) -> pl.DataFrame:
    described = grouped.runs.select("matrix", "run", "batch", "block", "^singles.$", "untreated")
    counts = described.group_by("matrix").agg(runs=pl.len())
    apart = fits.runs.join(counts, "matrix").filter(pl.len().over("matrix") == pl.col("runs"))
    apart = apart.select("run", "synergy", synergy_well_sd="synergy_sd")
    return joined(described, "run", [apart, scores.runs])


def _run_effects(runs: pl.DataFrame, fits: ScreenFits) -> pl.DataFrame:
    """Blocks with no dose in common are parts of one design, and do not repeat each other."""
    repeated = fits.runs.group_by("matrix").agg(repeated=pl.col("shared").is_not_null().all())
    runs = joined(runs, "run", [fits.runs.select("run", "minor")]).join(repeated, "matrix")
    return runs.select("matrix", "repeated", "minor", effect=pl.coalesce("synergy", "bliss"))


def _fitted(grouped: Matrices, fits: ScreenFits, rules: Rules) -> pl.DataFrame:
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
    table = joined(fits.matrices, "matrix", [rules.run_sds, shares, doses])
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
        run_variance=pl.col("run_sd") ** 2 * pl.col("share"),
    )
    return calls.widen_matrices(table).drop("share", "^(min|max).$")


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


def _with_status(table: pl.DataFrame, fits: ScreenFits, rules: Rules) -> pl.DataFrame:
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
        APPROXIMATE: pl.lit(rules.quick),
        OK: converged,
        NOT_CONVERGED: pl.lit(True),
    }
    status = pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in statuses.items())
    return joined(table, "matrix", [failures]).with_columns(status=status)


def _notes(barred: pl.Series) -> pl.Expr:
    suspect = "Suspect the single-agent wells of {}: synergy with most partners."
    return sentences(
        [
            pl.col("failure"),
            pl.when(status=NOT_CONVERGED).then(pl.lit("Its chains disagree, so it gets no call.")),
            pl.when("sham").then(pl.lit("A drug with itself gets no call.")),
            pl.when(pl.col("matrix").is_in(barred.implode())).then(
                pl.lit("Its quality is Bad, so it gets no call.")
            ),
            pl.format(suspect, "promiscuous"),
            pl.col("score_note"),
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
