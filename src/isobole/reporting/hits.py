"""A model's ranking of combinations, measured or not."""

from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from isobole.reporting import style
from isobole.reporting.blocks import MEASURED, PREDICTED, Chart, Column, Gallery, Table
from isobole.reporting.frames import (
    combination,
    combination_in_sample,
    dose_text,
    mirrored,
    number,
    square,
    symmetric,
    with_every,
)
from isobole.reporting.style import axis, literal, literals, rounded
from isobole.wells.typed import Units

if TYPE_CHECKING:
    from isobole.screen.evidence import Evidence

GALLERY = "hit"

_MOST_ROWS = 5000
_MOST_DRUGS = 100
_TOP = 12


class Score(NamedTuple):
    name: str
    unit: str
    factor: float
    digits: int = 1


_SCORES = (
    Score("efficacy", "% inhibition", 100),
    Score("synergy", "points", 1),
    Score("selectivity", "points", 100),
)


def score_of(hits: pl.DataFrame) -> Score:
    by = hits["ranked_by"][0]
    return next((s for s in _SCORES if s.name == by), Score(by, "as given", 1, 2))


def shown_hits(hits: pl.DataFrame) -> pl.DataFrame:
    """With scores in the units that the page uses, and names and doses as text."""
    score = score_of(hits)
    hits = with_every(hits.head(_MOST_ROWS), ("sample", "unit1", "unit2", "matched_by"), pl.String)
    hits = with_every(hits, ("dose1", "dose2", "probability"), pl.Float64)
    doses = (
        dose_text(pl.col(f"dose{n}")) + (" " + pl.col(f"unit{n}")).fill_null("") for n in (1, 2)
    )
    return hits.with_columns(
        pl.col("score", "lower", "upper") * score.factor,
        combination=combination(hits),
        title=combination_in_sample(hits),
        doses=pl.concat_str(doses, separator=" + "),
        record=pl.int_range(pl.len()),
    ).with_columns(story=_story(score))


def _story(score: Score) -> pl.Expr:
    ends = (number(pl.col(name), score.digits) for name in ("score", "lower", "upper"))
    unit = "" if score.unit == "as given" else f" {score.unit}".replace(" %", "%")
    alone = pl.format(". {} alone does as much, so the pair is not worth confirming.", "matched_by")
    return pl.concat_str(
        pl.lit(f"Its {score.name} is"),
        pl.format("{}" + unit + " (90% interval {} to {})", *ends),
        pl.format("at {}", "doses"),
        separator=" ",
        ignore_nulls=True,
    ) + pl.coalesce(
        alone,
        pl.when(evidence=MEASURED).then(pl.lit(". It has been measured there.")),
        pl.lit(". This is a prediction: measure it before relying on it."),
    )


def hit_gallery(hits: pl.DataFrame, evidence: "Evidence | None", units: Units) -> Gallery:
    """`hits` has its doses as typed already, and `evidence` has not."""
    from isobole.reporting.hit_evidence import WELL_COLUMNS, evidence_charts, evidence_records

    shown, score = shown_hits(hits), score_of(hits)
    label = f"{score.name.title()} ({score.unit}), 90% interval"
    columns = (
        Column("rank", "Rank", "number", 0),
        Column("combination", "Combination"),
        Column("sample", "Sample"),
        Column("doses", "Best doses"),
        Column("score", label, "interval", score.digits, ("lower", "upper")),
        Column("probability", "Chance of a hit, %", "percent", 0),
        Column("evidence", "Evidence", "tag"),
        Column("matched_by", "No better than this drug alone"),
    )
    records, charts = shown.select("title", "story", "drug1", "drug2", "unit1", "unit2"), []
    notes = [f"Listed: the first {len(shown):,} of {len(hits):,}."] * (len(shown) < len(hits))
    if evidence is not None:
        factor = 1 if score.name == "synergy" else 100
        records = records.hstack(evidence_records(shown, evidence, units, score.name, factor))
        charts = evidence_charts(score.name)
        for part, what in ((evidence.samples, "figures"), (evidence.grids, "grids of doses")):
            if (count := part["hit"].n_unique()) < len(shown):
                notes.append(f"To keep the page light, only the first {count:,} have {what}.")
    table = Table("hits", shown, columns, ["evidence"])
    wells = WELL_COLUMNS if evidence else ()
    return Gallery(GALLERY, charts, records, table, "combination", " ".join(notes), wells=wells)


def top_ranked(hits: pl.DataFrame) -> Chart:
    top, score, traces = shown_hits(hits.head(_TOP)), score_of(hits), []
    looks = {MEASURED: (style.TEAL, "circle"), PREDICTED: (style.VIOLET, "circle-open")}
    for evidence, (colour, symbol) in looks.items():
        if (rows := top.filter(evidence=evidence)).height:
            points = rows.select(text=literal(pl.col("title")), customdata="record")
            trace = style.intervals(
                rows.select(place="record", middle="score", lower="lower", upper="upper"),
                {"color": colour, "symbol": symbol},
                score.digits,
            )
            traces.append(trace | {"name": evidence, **points.to_dict(as_series=False)})
    x = axis(f"{score.name.title()} ({score.unit})")
    caption = "Each pair is at its best doses, with a 90% interval. Hollow points are predictions."
    spec = style.figure(*traces, x=x, **style.ranked_rows(top, pl.col("title")), showlegend=True)
    return Chart("top_ranked", "The model's best combinations", caption, spec, opens=GALLERY)


def ranked_drug_by_drug(hits: pl.DataFrame) -> Chart | None:
    """Each pair's best score. None for under three drugs."""
    score, record = score_of(hits), pl.col("record")
    pairs = hits.select("drug1", "drug2", pl.col("score") * score.factor).with_row_index("record")
    cells = (
        mirrored(pairs).sort("record").unique(["drug1", "drug2"], keep="first", maintain_order=True)
    )
    drugs = cells["drug1"].unique(maintain_order=True)
    if len(drugs) < 3:
        return None
    shown, title = drugs.head(_MOST_DRUGS), f"{score.name.title()} ({score.unit})"
    fields = {
        "z": rounded(pl.col("score"), score.digits),
        "opens": pl.when(record < _MOST_ROWS).then(record),
    }
    z, opens = square(cells.with_columns(view=0), shown, **fields).select(*fields).row(0)
    shades = style.colours(title, style.AMOUNT_SCALE, *pairs["score"].sort().gather([0, -1]))
    if score.unit == "points":
        ends = pairs.select(**symmetric(pl.col("score").abs().max(), 20)).row(0)
        shades = style.colours(title, style.SYNERGY_SCALE, *ends)
    names = literals(shown)
    trace = style.heat_map(names, names, z, "%{y} + %{x}: %{z}", customdata=opens, **shades)
    spec, width, height = style.square_map(trace, names)
    caption = "Each pair is at its best doses, which flatters it. The best drugs come first."
    if len(shown) < len(drugs):
        caption += f" Shown: {len(shown)} of {len(drugs):,} drugs."
    heading = f"{score.name.title()}, drug by drug"
    return Chart("ranked_map", heading, caption, spec, PREDICTED, width, height, opens=GALLERY)
