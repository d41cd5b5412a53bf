"""The table of measured combinations, and each one's account in words."""

import re
from functools import partial

import polars as pl

from isobole.remedies import Command
from isobole.reporting import indices
from isobole.reporting.blocks import Chart, Column, Gallery, Table
from isobole.reporting.frames import (
    combination,
    combination_in_sample,
    dose_text,
    facts,
    has,
    narrowed,
    number,
    with_every,
)
from isobole.reporting.matrix_charts import matrix_charts
from isobole.reporting.matrix_records import grid_sizes, matrix_records
from isobole.reporting.matrix_wells import WELL_COLUMNS, MatrixWells
from isobole.screen.quality import Quality
from isobole.screen.synergies import Synergies
from isobole.synergy.calls import (
    ADDITIVE,
    ANTAGONISTIC,
    BORDERLINE,
    HITS,
    MIXED,
    NONE,
    NOT_TESTED,
    SYNERGISTIC,
)
from isobole.synergy.tables import APPROXIMATE, FAILED, NOT_CONVERGED
from isobole.synergy.texts import sentences
from isobole.wells.direction import has_ceiling
from isobole.wells.frames import joined
from isobole.wells.typed import as_typed
from isobole.wells.units import drug_units

GALLERY = "matrix"

_MOST_ROWS = 50_000
_MOST_CELLS = 2_200_000  # Cells and wells, in about 40 MB.

_TEXTS = (
    *("call", "verdict", "reference", "evidence", "status", "note"),
    *("qc_class", "qc_reason", "unit1", "unit2"),
)
_NUMBERS = (
    *("synergy", "synergy_lower", "synergy_upper", "q_value", "viability", "wells", "runs"),
    *("peak_synergy", "peak_synergy_lower", "peak_synergy_upper", "peak_dose1", "peak_dose2"),
    *("bliss", "hsa", "loewe", "zip", "css"),
)
_OTHERS = r"^(matrix|sample|drug.|unit3|broken|p_bad|promiscuous|design|skipped_wells)$"
_OTHERS += r"|^(ci\d|ci_|mic_|fici|musyc_|emergent)"
_DOUBTS = {
    NOT_CONVERGED: "The fit did not settle, so its intervals may be wrong.",
    FAILED: "No surface could be fitted to these wells.",
}
_NAMES = (Column("combination", "Combination"), Column("sample", "Sample"))
_BLISS, _QUALITY = Column("bliss", "Bliss", "number"), Column("qc_class", "Quality", "tag")
_ANALYSIS_COLUMNS = (
    *_NAMES,
    Column("synergy", "Synergy, 95% interval", "interval", ends=("synergy_lower", "synergy_upper")),
    Column("call", "Call", "tag"),
    Column("evidence", "Evidence"),
    Column("peak_synergy", "Peak synergy", "number", 0),
    Column("viability", "Viability %", "percent", 0),
    _BLISS,
    Column("loewe", "Loewe", "number"),
    Column("zip", "ZIP", "number"),
    *indices.COLUMNS,
    _QUALITY,
)
_QUALITY_COLUMNS = (
    *_NAMES,
    _QUALITY,
    Column("p_bad", "Chance that it is Bad, %", "percent", 0),
    Column("qc_reason", "Why", "long"),
    _BLISS,
)


def ranked_matrices(quality: Quality, analysis: Synergies | None) -> pl.DataFrame:
    """Every matrix with its `rank` from 0: the surest synergy first, or else the worst quality."""
    if analysis is None:
        units = drug_units(quality.checked)
        table = quality.matrices.with_row_index("matrix").with_columns(
            pl.col(f"drug{n}").replace_strict(units, default=None).cast(str).alias(f"unit{n}")
            for n in (1, 2)
        )
        order = [pl.col("p_bad")]
    else:
        table = analysis.matrices
        sound = pl.col("broken").ne_missing(True)
        order = [pl.col("call").eq_missing(SYNERGISTIC), sound, pl.col("synergy_lower", "bliss")]
        order.append(-pl.col("viability"))
    table = narrowed(table, (*_TEXTS, *_NUMBERS, *filter(re.compile(_OTHERS).match, table.columns)))
    table = with_every(with_every(table, _TEXTS, pl.String), _NUMBERS, pl.Float64)
    ranked = table.sort(order, descending=True, nulls_last=True, maintain_order=True)
    return as_typed(ranked, quality.reading.units).with_row_index("rank")


def openable_rank() -> pl.Expr:
    """The row of the page's table that a point of a figure opens."""
    return pl.when(pl.col("rank") < _MOST_ROWS).then("rank")


def matrix_gallery(ranked: pl.DataFrame, quality: Quality, analysis: Synergies | None) -> Gallery:
    listed, behind = ranked.head(_MOST_ROWS), MatrixWells(quality, analysis)
    called = pl.col("call").is_in(HITS).fill_null(False)
    drawn = (
        listed.join(grid_sizes(listed, behind), "matrix", "left")
        .sort(~called, "rank")
        .filter(pl.col("size").fill_null(0).cum_sum() <= _MOST_CELLS)
    )
    rows = listed.join(
        drawn.select("rank").with_row_index("record"), "rank", "left", maintain_order="left"
    ).with_columns(combination=combination(listed), title=combination_in_sample(listed))
    if has(rows, "synergy"):
        rows = rows.with_columns(pl.col("call").fill_null(NOT_TESTED))
    columns = _QUALITY_COLUMNS if analysis is None else _ANALYSIS_COLUMNS
    return Gallery(
        GALLERY,
        charts_for(listed, analysis),
        drawn.with_columns(title=combination_in_sample(drawn)),
        Table("analyze/matrices", indices.suited(rows), columns, ("call", "evidence", "qc_class")),
        "combination",
        _left_out(ranked.height, listed.height, drawn.height, analysis),
        "Its figures are left out, to keep the page light. Draw them with isobole.figures.matrix, "
        "or run this sample alone.",
        WELL_COLUMNS,
        partial(described_records, behind=behind),
    )


def charts_for(matrices: pl.DataFrame, analysis: Synergies | None) -> list[Chart]:
    fitted = analysis is not None and analysis.cells.height > 0
    bounded = analysis is None or has_ceiling(analysis.wells)
    per_doubling = analysis is not None and "endpoint_viability" in analysis.wells.columns
    charts = matrix_charts(fitted=fitted, bounded=bounded, per_doubling=per_doubling)
    return indices.with_index_charts(charts, matrices)


def described_records(chosen: pl.DataFrame, behind: MatrixWells) -> pl.DataFrame:
    analysis = behind.analysis
    runs = pl.DataFrame(schema={"matrix": pl.UInt32, "synergy": pl.Float64})
    runs = (runs if analysis is None else analysis.runs).select("matrix", "synergy").drop_nulls()
    runs = runs.join(chosen, "matrix", "semi", maintain_order="left")
    by_run = runs.group_by("matrix").agg(by_run=number(pl.col("synergy"), 0).str.join(", "))
    words = joined(chosen, "matrix", [by_run]).select(
        *("sample", "drug1", "drug2", "unit1", "unit2"),
        title=combination_in_sample(chosen),
        story=sentences([story(), indices.index_story(chosen)]),
        warning=_warning(chosen),
        facts=_facts(),
    )
    if analysis is not None and analysis.indices is not None:
        words = words.hstack(indices.index_records(chosen, analysis.indices, behind.units))
    return words.hstack(matrix_records(chosen, behind))


def _left_out(every: int, listed: int, drawn: int, analysis: Synergies | None) -> str:
    if drawn == every:
        return ""
    first = "the worst in quality" if analysis is None else "those with a call, then the highest"
    note = f"To stay light, this page has the figures of {drawn:,} of {every:,} matrices: {first}."
    if listed < every:
        note += f" The table lists the first {listed:,}; matrices.csv has them all."
    return note


def story() -> pl.Expr:
    """What a matrix's synergy comes to, in plain words."""
    synergy, call = pl.col("synergy"), pl.col("call")
    lower, upper = pl.col("synergy_lower"), pl.col("synergy_upper")
    size = pl.format(
        "On average, viability is {} points {} than if the drugs {} "
        "(95% interval for synergy: {} to {}).",
        number(synergy.abs()),
        pl.when(synergy >= 0).then(pl.lit("lower")).otherwise(pl.lit("higher")),
        pl.when(pl.col("bliss").is_null() & pl.col("hsa").is_not_null())
        .then(pl.lit("added up"))
        .otherwise(pl.lit("acted independently")),
        number(lower),
        number(upper),
    )
    words = {
        SYNERGISTIC: "Synergistic",
        ANTAGONISTIC: "Antagonistic",
        MIXED: "Mixed",
        BORDERLINE: "Borderline",
        ADDITIVE: "Additive",
        NONE: "No interaction is established",
    }
    evidence = {
        "confirmed": "Repeat runs confirm it.",
        "unconfirmed": "No repeat run confirms it yet.",
    }
    doses = (
        pl.concat_str(
            dose_text(pl.col(f"peak_dose{n}").round_sig_figs(3)),
            f"unit{n}",
            f"drug{n}",
            separator=" ",
            ignore_nulls=True,
        )
        for n in (1, 2)
    )
    peak = (number(pl.col(f"peak_synergy{end}"), 0) for end in ("", "_lower", "_upper"))
    return pl.concat_str(
        pl.when(call.is_null() & synergy.is_not_null())
        .then(pl.lit("It was not tested."))
        .otherwise(pl.format("{}: {}.", call.replace_strict(words, default=None), "verdict")),
        size,
        pl.when(
            call.is_in([SYNERGISTIC, MIXED, BORDERLINE]), pl.col("peak_synergy_lower") > 0
        ).then(pl.format("It peaks at {} points ({} to {}), with {} and {}.", *peak, *doses)),
        pl.col("evidence").replace_strict(evidence, default=None),
        separator=" ",
        ignore_nulls=True,
    )


def _warning(chosen: pl.DataFrame) -> pl.Expr:
    status, quality = pl.col("status"), pl.col("qc_class")
    three = pl.col("drug3").is_not_null() if "drug3" in chosen.columns else pl.lit(False)
    return pl.concat_str(
        pl.when(quality != "Good").then(pl.format("Quality is {}: {}.", quality, "qc_reason")),
        pl.when(three)
        .then(pl.lit(f"Three drugs have no figures here: use {Command('follow_up')}."))
        .otherwise(status.replace_strict(_DOUBTS, default=None)),
        "note",
        separator=" ",
        ignore_nulls=True,
    )


def _facts() -> pl.Expr:
    scores = {"Bliss": "bliss", "HSA": "hsa", "Loewe": "loewe", "ZIP": "zip", "CSS": "css"}
    return facts(
        **{label: number(pl.col(name)) for label, name in scores.items()},
        **{"q-value": _q_value(), "Quality": pl.col("qc_class")},
        **{name.title(): number(pl.col(name), 0) for name in ("wells", "runs")},
        **{"Synergy in each run": pl.when(pl.col("runs") > 1).then("by_run")},
        Fit=pl.when(status=APPROXIMATE).then(pl.lit("quick and approximate")),
    )


def _q_value() -> pl.Expr:
    q = pl.col("q_value")
    return pl.when(q < 0.001).then(pl.lit("< 0.001")).otherwise(dose_text(q.round_sig_figs(2)))
