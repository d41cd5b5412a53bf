"""Views of all the measured combinations at once, from `ranked_matrices`."""

from collections.abc import Iterator

import polars as pl

from isobole.reporting import style
from isobole.reporting.blocks import FITTED, MEASURED, Chart, Gallery, Spec, ref
from isobole.reporting.frames import (
    MOST_POINTS,
    combination,
    combination_in_sample,
    completed,
    grids,
    has,
    mirrored,
    square,
    symmetric,
    thinned,
)
from isobole.reporting.matrices import GALLERY, openable_rank
from isobole.reporting.style import axis, dots, figure, labels, literal, literals, rounded, values
from isobole.synergy.calls import BORDERLINE, HITS, NOT_TESTED

_MOST_DRUGS = 120
_MOST_CELLS = 500_000
_TOP_HITS, _TOP_PAIRS = 12, 20
_LEAST_SCALE = 20


def score_of(ranked: pl.DataFrame) -> str | None:
    """The best measure of synergy that the screen has."""
    return next((name for name in ("synergy", "bliss") if has(ranked, name)), None)


def _score_axis(score: str) -> str:
    return style.SYNERGY_AXIS if score == "synergy" else style.BLISS_AXIS


def _source(score: str) -> str:
    return FITTED if score == "synergy" else MEASURED


def _by_call(table: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, str, Spec]]:
    """Each call's rows, its colour, and what its trace has to name and open them."""
    for call, colour in style.CALL_COLOURS.items():
        if (rows := table.filter(pl.col("call").fill_null(NOT_TESTED) == call)).height:
            points = rows.select(
                text=literal(combination_in_sample(rows)), customdata=openable_rank()
            )
            yield rows, colour, {"name": call, **points.to_dict(as_series=False)}


def top_hits(ranked: pl.DataFrame) -> Chart:
    top = ranked.drop_nulls("synergy").head(_TOP_HITS).with_row_index("place")
    named = combination_in_sample(top) if ranked["sample"].n_unique() > 1 else combination(top)
    top = top.with_columns(middle="synergy", lower="synergy_lower", upper="synergy_upper")
    spec = figure(
        *(style.intervals(rows, {"color": hue}) | points for rows, hue, points in _by_call(top)),
        x=axis(style.SYNERGY_AXIS, autorangeoptions={"include": [-1, 1]}),
        **style.ranked_rows(top, named),
        showlegend=True,
    )
    caption = (
        "Bars are 95% intervals, and include the variation between runs. Click one to open it."
    )
    return Chart("top_hits", "The surest synergy", caption, spec, FITTED, opens=GALLERY)


def efficacy_against_synergy(ranked: pl.DataFrame, score: str) -> Chart:
    scored = ranked.select("rank", "sample", "^drug.$", "call", "viability", score)
    scored = scored.drop_nulls([score, "viability"])
    called = pl.col("call").is_in(HITS).fill_null(False)
    # A few wild wells would otherwise squeeze every other point into a corner.
    in_view = called | (pl.col("viability").is_between(-1, 2) & (pl.col(score).abs() <= 100))
    ordered = scored.filter(in_view).sort(~called, -pl.col(score).abs())
    shown = pl.concat(
        [ordered.head(MOST_POINTS // 2), thinned(ordered.slice(MOST_POINTS // 2), MOST_POINTS // 2)]
    )
    traces = []
    for rows, colour, points in _by_call(shown):
        plain = points["name"] not in (*HITS, BORDERLINE) and scored.height > 50
        marker = {"color": colour, "size": 5 if plain else 9, "opacity": 0.6 if plain else 0.9}
        marker["symbol"] = {style.BLUE: "square", style.AMBER: "diamond"}.get(colour, "circle")
        x, y = values(rows, 100 - 100 * pl.col("viability")), values(rows, score)
        traces.append(dots(x, y, "%{text}<br>inhibition %{x}%, synergy %{y}", marker, **points))
    spec = figure(
        *traces,
        x=axis("Mean inhibition by the combination (%)", zeroline=False),
        y=axis(_score_axis(score)),
        showlegend=has(ranked, "call"),
    )
    caption = "The best combinations are at the upper right: they both kill and are synergistic."
    if shown.height < ordered.height:
        caption += f" Shown: the extremes and a random sample, {shown.height:,} of {len(scored):,}."
    if wild := scored.height - ordered.height:
        caption += f" Not shown: {wild:,} with values far off the scale."
    title = "Efficacy against synergy"
    return Chart("efficacy_synergy", title, caption, spec, _source(score), opens=GALLERY)


def _sound_pairs(ranked: pl.DataFrame, score: str) -> pl.DataFrame:
    is_pair = pl.col("drug3").is_null() if "drug3" in ranked.columns else pl.lit(True)
    return (
        ranked.select("sample", "drug1", "drug2", score=score, opens=openable_rank())
        .filter(ranked.select(is_pair & pl.col("broken").ne_missing(True)).to_series())
        .drop_nulls("score")
    )


def _score_map(x: object, y: object, fields: Spec, score: str) -> Spec:
    shades = style.colours(_score_axis(score), style.SYNERGY_SCALE, fields["low"], fields["high"])
    hover = "%{y}<br>%{x}<br>%{z} points"
    return style.heat_map(x, y, fields["z"], hover, customdata=fields["opens"], **shades)


def _ends(pairs: pl.DataFrame) -> Spec:
    ends = symmetric(pl.col("score").abs().quantile(0.995), _LEAST_SCALE)
    return pairs.select(**ends).row(0, named=True)


def drug_by_drug(ranked: pl.DataFrame, score: str) -> Gallery | None:
    """The mean over samples, then each sample. None for under three drugs."""
    pairs = _sound_pairs(ranked, score)
    both = mirrored(pairs)
    means = both.group_by("drug1").agg(pl.col("score").mean())
    drugs = means.sort("score", "drug1", descending=[True, False])["drug1"]
    if len(drugs) < 3:
        return None
    shown, samples = drugs.head(_MOST_DRUGS), pairs["sample"].unique().sort()
    kept = samples.head(_MOST_CELLS // len(shown) ** 2)
    views = both.with_columns(view=pl.col("sample").cast(pl.Enum(kept), strict=False).to_physical())
    views, titles = views.cast({"view": pl.Int64}).drop_nulls("view"), kept.to_list()
    if len(samples) > 1:
        views = pl.concat([views, both.with_columns(view=pl.lit(-1, pl.Int64))])
        titles.insert(0, f"Mean of {len(samples):,} samples")
    # A mean opens the sample that did most to give it its colour.
    pull = pl.col("score") * pl.col("score").mean().sign()
    cells = views.group_by("view", "drug1", "drug2").agg(
        pl.col("score").mean(), pl.col("opens").sort_by(pull).last()
    )
    fields = {"z": rounded(pl.col("score")), "opens": pl.col("opens")}
    records = square(cells, shown, **fields).with_columns(title=pl.Series(titles))
    records = records.with_columns(sample=pl.when(pl.col("view") >= 0).then("title"))
    texts = literals(shown)
    trace = _score_map(texts, texts, {name: ref(name) for name in fields} | _ends(pairs), score)
    caption = (
        "Drugs are in order of their mean synergy. A drug that is red with every partner may have "
        "a wrong single-agent curve. A blank cell was not measured, or its matrix is Bad. "
        "Click a cell to open it."
    )
    spec, width, height = style.square_map(trace, texts)
    title = "Synergy, drug by drug"
    chart = Chart(
        "drug_by_drug", title, caption, spec, _source(score), width, height, opens=GALLERY
    )
    limits = [
        f"the {len(shown)} drugs with most synergy, of {len(drugs):,}" * (len(shown) < len(drugs)),
        f"the first {len(kept)} of {len(samples):,} samples" * (len(kept) < len(samples)),
    ]
    note = f"Shown: {' and '.join(filter(None, limits))}." if any(limits) else ""
    return Gallery("sample", [chart], records, noun="sample", note=note)


def pairs_across_samples(ranked: pl.DataFrame, score: str) -> Chart | None:
    pairs = _sound_pairs(ranked, score)
    if pairs["sample"].n_unique() < 2:
        return None
    pairs = pairs.with_columns(pair=combination(pairs), view=0)
    best = pairs.group_by("pair").agg(pl.col("score").mean()).sort(-pl.col("score"), "pair")
    top = best["pair"].head(_TOP_PAIRS)
    cells = pairs.with_columns(pl.col("pair").cast(pl.Enum(top), strict=False)).drop_nulls("pair")
    samples = cells["sample"].unique().sort()
    cells = completed(cells, "view", "pair", "sample")
    fields = grids(
        cells, "view", "pair", "sample", z=rounded(pl.col("score")), opens=pl.col("opens")
    )
    names, across = (
        top.to_frame().select(style.wrapped(pl.col("pair"))).to_series(),
        literals(samples),
    )
    trace = _score_map(across, names.to_list(), fields.row(0, named=True) | _ends(pairs), score)
    if has_numbers := len(samples) <= 20:
        trace |= {"texttemplate": "%{z:.0f}", "textfont": {"size": 11}}
    (left, line), (under, _) = style.room_for(list(names)), style.room_for(across)
    height = 70 + under + len(top) * max(line + 4, 20)
    spec = figure(
        trace,
        x=labels("Sample", dtick=1, autotickangles=[0, -90]),
        y=labels(autorange="reversed", dtick=1),
        meta=style.least(left + 90 + len(samples) * (26 if has_numbers else 13), height),
    )
    return Chart(
        "across_samples",
        "The best pairs, across samples",
        "These pairs have the highest mean synergy. One that recurs is less likely to be a fluke.",
        spec,
        _source(score),
        columns=6 if len(samples) <= 8 else 12,
        height=max(height, 240),
        opens=GALLERY,
    )
