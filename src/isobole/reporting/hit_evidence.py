"""The figures of one ranked hit, and their numbers."""

import polars as pl

from isobole.reporting import style
from isobole.reporting.blocks import PREDICTED, Chart, Column, Spec, ref
from isobole.reporting.frames import (
    cell_frame,
    completed,
    dose_titles,
    grid_room,
    grids,
    symmetric,
    treatment,
    with_every,
)
from isobole.reporting.matrix_charts import predicted_charts
from isobole.reporting.style import INK, VIOLET, axis, dots, figure, rounded, wrapped
from isobole.screen.evidence import MOST_SINGLE_WELLS, Evidence
from isobole.wells.frames import joined
from isobole.wells.schema import CONTROL
from isobole.wells.typed import Units, as_typed

WELL_COLUMNS = (
    Column("sample", "Sample"),
    Column("dose1", "{heading1}", "dose"),
    Column("dose2", "{heading2}", "dose"),
    Column("viability", "Viability %", "number"),
    *(Column(name, name.title()) for name in ("plate", "well", "round")),
)

_LEAST_SYNERGY_SCALE = 30
_ARMS = {
    "alone1": (-0.26, style.SERIES[0], "triangle-up-open"),
    "alone2": (0.0, style.SERIES[1], "triangle-down-open"),
    "together": (0.26, VIOLET, "circle-open"),
}
"""Each one's place within its sample's row, and its look."""
_DOSES = pl.col("dose1", "dose2").round_sig_figs(3)


def evidence_charts(by: str) -> list[Chart]:
    return [_scores(by), _viabilities(), *predicted_charts(" on {variant}")]


def _scores(by: str) -> Chart:
    def points(field: str, name: str, colour: str, symbol: str) -> Spec:
        ends = {"array": ref(f"{field}_above"), "arrayminus": ref(f"{field}_below")}
        bars = ends | {"color": colour, "width": 0, "thickness": 1.5}
        marker = {"color": colour, "size": 9, "symbol": symbol}
        return dots(ref(field), ref(f"{field}_place"), "%{x}", marker, error_x=bars, name=name)

    bar = {"symbol": "line-ns-open", "size": 18, "color": style.RED, "line": {"width": 2}}
    own = "Synergy (points)" if by == "synergy" else "Cells killed (%)"
    spec = figure(
        points("each", "each sample", VIOLET, "circle-open"),
        points("whole", "overall score", INK, "diamond"),
        dots(ref("threshold"), ref("whole_place"), "threshold %{x}", bar, name="threshold"),
        x=axis(own, autorangeoptions={"include": [0, 1]}),
        y=style.ranks(ref("places"), ref("rows"), ref("span")),
        showlegend=True,
        meta=style.least(ref("rows_width"), ref("rows_height")),
    )
    caption = (
        "Each sample is shown at the pair's best doses, with a 90% interval. The last row is the "
        "overall score, by which the pair is ranked."
    )
    return Chart(
        "hit_scores", "The score on every sample", caption, spec, PREDICTED, 6, 240, "each"
    )


def _viabilities() -> Chart:
    arms = [
        dots(
            *(ref(arm), ref(f"{arm}_place"), "%{text}: predicted %{x}%"),
            {"color": colour, "symbol": symbol, "size": 10},
            name=ref(f"{arm}_name"),
            text=ref("rows"),
        )
        for arm, (_, colour, symbol) in _ARMS.items()
    ]
    marker = {"color": INK, "size": 4}
    wells = dots(ref("seen"), ref("seen_place"), "%{text}: measured %{x}%", marker)
    spec = figure(
        *arms,
        wells | {"name": "measured wells", "text": ref("seen_sample")},
        x=axis(style.VIABILITY_AXIS, autorangeoptions={"include": [0, 100]}),
        y=style.ranks(ref("places"), ref("rows"), ref("sample_span")),
        showlegend=True,
        meta=style.least(ref("rows_width"), ref("arms_height")),
    )
    caption = (
        "Hollow marks are predictions. The dots level with each are the wells measured at those "
        f"doses; up to {MOST_SINGLE_WELLS} are shown for a drug alone."
    )
    title = "Each drug alone, and both"
    return Chart("hit_samples", title, caption, spec, PREDICTED, 6, 240, "each")


def evidence_records(
    shown: pl.DataFrame, evidence: Evidence, units: Units, by: str, factor: int
) -> pl.DataFrame:
    """For each row of `shown_hits`. `factor` turns the evidence's scores into the page's."""
    hits = shown.with_columns(hit=pl.col("record").cast(pl.UInt32))
    order = evidence.samples.select("sample", "role").unique(maintain_order=True)
    order = order.with_row_index("place").cast({"place": pl.Float64})
    samples = evidence.samples.join(order.drop("role"), "sample").sort("hit", "place")
    score, place = factor * pl.col("score"), pl.col("place")
    each = samples.group_by("hit").agg(
        *(rounded(pl.col(arm) * 100) for arm in _ARMS),
        *((place + shift).alias(f"{arm}_place") for arm, (shift, *_) in _ARMS.items()),
        each=rounded(score),
        each_place=place,
        each_above=rounded(factor * pl.col("upper") - score),
        each_below=rounded(score - factor * pl.col("lower")),
    )
    name = pl.when(role=CONTROL).then(pl.col("sample") + " (control)").otherwise("sample")
    rows = [*order.select(wrapped(name, 24)).to_series(), by.title()]
    (width, line), last = style.room_for(rows), len(order)
    bar = None if evidence.threshold is None else factor * evidence.threshold
    constants = {
        "rows": rows,
        "places": list(range(last + 1)),
        "whole_place": [last],
        "span": [last + 0.6, -0.6],
        "sample_span": [last - 0.5, -0.5],
        "threshold": [bar],
        "rows_width": width + 170,
        "rows_height": 110 + (last + 1) * max(line + 4, 18),
        "arms_height": 150 + last * max(line + 4, 36),
    }
    whole = hits.select(
        "hit",
        *dose_titles(),
        *(wrapped(treatment(n) + " alone").alias(f"alone{n}_name") for n in (1, 2)),
        together_name=pl.lit("both"),
        whole=pl.concat_list(rounded(pl.col("score"))),
        whole_above=pl.concat_list(rounded(pl.col("upper") - pl.col("score"))),
        whole_below=pl.concat_list(rounded(pl.col("score") - pl.col("lower"))),
        **{name: pl.lit(value) for name, value in constants.items()},
    )
    parts = [
        each,
        *_wells(as_typed(evidence.wells, units).with_columns(_DOSES), order),
        _variants(as_typed(evidence.grids, units), samples, hits),
    ]
    return joined(whole, "hit", parts).drop("hit")


def _wells(wells: pl.DataFrame, order: pl.DataFrame) -> list[pl.DataFrame]:
    wells = wells.with_columns(rounded(pl.col("viability") * 100), pl.col("^round$").cast(str))
    names = [column.name for column in WELL_COLUMNS if column.name in wells.columns]
    first, second, both = (shift for shift, *_ in _ARMS.values())
    shift = pl.when(dose2=0).then(first).when(dose1=0).then(second).otherwise(both)
    seen = wells.filter("at_best").join(order, "sample", maintain_order="left")
    return [
        wells.group_by("hit").agg(names).select("hit", wells=pl.struct(names)),
        seen.group_by("hit").agg(
            seen="viability",
            seen_place=pl.col("place") + shift,
            seen_sample=style.literal(pl.col("sample")),
        ),
    ]


def _variants(cells: pl.DataFrame, samples: pl.DataFrame, hits: pl.DataFrame) -> pl.DataFrame:
    """Each sample's grids. First comes the target nearest the median, which the score is."""
    score, is_control = pl.col("score"), pl.col("role") == CONTROL
    distance = (score - score.filter(~is_control).median().over("hit")).abs()
    ordered = samples.sort("hit", is_control, distance, "sample").with_row_index("grid")
    best = hits.select("hit", best1=pl.col("dose1"), best2=pl.col("dose2"))
    cells = cells.join(ordered.select("hit", "sample", "grid"), ["hit", "sample"]).join(best, "hit")
    cells = cells.with_columns(_DOSES, pl.col("best1", "best2").round_sig_figs(3))
    is_best = (pl.col("dose1") == pl.col("best1")) & (pl.col("dose2") == pl.col("best2"))
    fields = grid_fields(cells.unique(["grid", "dose1", "dose2"]), is_best)
    variants = ordered.select("hit", "grid", variant="sample").join(fields, "grid").sort("grid")
    variants = variants.with_columns(pl.min("low").over("hit"), pl.max("high").over("hit"))
    return variants.group_by("hit").agg(variants=pl.struct(pl.exclude("hit", "grid")))


def grid_fields(cells: pl.DataFrame, is_best: pl.Expr) -> pl.DataFrame:
    """For each `grid` of `dose1, dose2, predicted, synergy`, the fields of `predicted_charts`."""
    cells, synergy = completed(cells, "grid", "dose2", "dose1"), pl.col("synergy")
    axes = cells.group_by("grid").agg(
        *(pl.col(f"dose{n}").unique().sort().alias(f"doses{n}") for n in (1, 2)),
        **symmetric(synergy.abs().max(), _LEAST_SYNERGY_SCALE),
        **grid_room(),
        peak=cell_frame(is_best),
    )
    with_synergy = cells.filter(synergy.count().over("grid") > 0)
    maps = [
        grids(cells, "grid", "dose2", "dose1", predicted=rounded(pl.col("predicted") * 100)),
        grids(with_synergy, "grid", "dose2", "dose1", synergy=rounded(synergy)),
    ]
    return joined(axes, "grid", maps)


def predicted_record(chosen: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """Of the one matrix that `chosen` names, from `predict` on a grid of doses."""
    keys = ["sample", "drug1", "drug2"]
    cells = with_every(predictions, ["synergy"], pl.Float64)
    cells = cells.select(*keys, "dose1", "dose2", "predicted", "synergy")
    swapped = cells.rename({f"{n}{a}": f"{n}{3 - a}" for n in ("drug", "dose") for a in (1, 2)})
    cells = pl.concat([cells, swapped], how="diagonal").join(chosen, keys, "semi")
    cells = cells.with_columns(_DOSES, grid=0).unique(["dose1", "dose2"])
    titles = with_every(chosen, ("unit1", "unit2"), pl.String).select(dose_titles())
    return titles.hstack(grid_fields(cells, pl.col("dose1") < 0))
