"""Maps of measured and planned plates."""

from functools import partial
from typing import Any

import polars as pl

from isobole.quality.plates import PlateQuality
from isobole.reporting import style
from isobole.reporting.blocks import MEASURED, PLANNED, Chart, Column, Gallery, Spec, Table, ref
from isobole.reporting.frames import facts, grids, has, number, treatment, with_every
from isobole.reporting.style import colours, literal, rounded
from isobole.screen.log import worst_first
from isobole.wells.addresses import PLATE_FORMATS, ROW_NAMES, rows_and_columns
from isobole.wells.frames import joined
from isobole.wells.schema import EMPTY, NEGATIVE, POSITIVE, TREATED, drug_count, slots_of
from isobole.wells.typed import Units, as_typed

GALLERY = "plate"
STATE_COLOURS = {
    "passed": style.TEAL,
    "flagged": style.AMBER,
    "failed": style.RED,
    "held": style.VIOLET,
    "excluded": style.MUTED,
}

_MOST_WELLS, _PLATES_AT_ONCE = 400_000, 200
_MOST_PLANNED_WELLS = 100_000
_PLACE = {"x": "column", "y": "row"}
_COLUMNS = (
    Column("plate", "Plate"),
    Column("sample", "Sample"),
    Column("round", "Round", "number", 0),
    Column("batch", "Batch"),
    Column("state", "Result", "tag"),
    Column("z_prime", "Z′", "number", 2),
    Column("negative_cv", "Control CV, %", "number"),
    Column("reason", "Why", "long"),
)
_WELL_COLUMNS = (
    Column("well", "Well"),
    Column("sample", "Sample"),
    Column("held", "Contents", "long"),
    Column("viability", "Viability %", "number"),
    Column("residual", "Residual, points", "number", 0),
    Column("flag", "Flag", "long"),
)
_KINDS = {
    "Empty": "#f1f3f5",
    "Untreated": "#e69f00",
    "Dead control": style.INK,
    "One drug": "#0072b2",
    "Combination": "#b5d5e8",
}


def ranked_plates(plates: PlateQuality, rounds: pl.DataFrame | None) -> pl.DataFrame:
    """Every plate with its `state` and its `rank` from 0, the worst first."""
    table = with_every(worst_first(plates), ["state"], pl.String)
    if rounds is not None:
        table = joined(table, "plate", [rounds.select("plate", "round").unique("plate")])
    flagged = pl.when(~pl.col("passed")).then(pl.lit("failed")).when("flagged")
    state = flagged.then(pl.lit("flagged")).otherwise(pl.lit("passed"))
    table = with_every(table, ["round"], pl.Int64)
    return table.with_columns(pl.col("state").fill_null(state)).with_row_index("rank")


def plate_gallery(ranked: pl.DataFrame, plates: PlateQuality, units: Units) -> Gallery:
    drawn = ranked.filter(pl.col("wells").cum_sum() <= _MOST_WELLS)
    rows = ranked.with_columns(
        record=pl.when(pl.col("rank") < drawn.height).then("rank"), title="plate"
    )
    note = f"To stay light, this page maps the {drawn.height:,} worst of {ranked.height:,} plates."
    parts = list(drawn.iter_slices(_PLATES_AT_ONCE)) or [drawn]
    return Gallery(
        GALLERY,
        plate_charts(),
        pl.concat([plate_records(part, plates, units) for part in parts], how="vertical_relaxed"),
        Table("qc/plates", rows, _COLUMNS, ["state"]),
        "plate",
        note if drawn.height < ranked.height else "",
        "Its maps are left out, to keep the page light. Draw them with isobole.figures.plate.",
        _WELL_COLUMNS,
    )


def plate_records(chosen: pl.DataFrame, plates: PlateQuality, units: Units) -> pl.DataFrame:
    wells = (
        plates.wells.join(chosen, "plate", "semi")
        .drop_nulls("row")
        .filter(pl.col("role").ne_missing(EMPTY))
    )
    wells = _with_contents(wells, units).sort("plate", "row", "column")
    listed = wells.with_columns(
        rounded(pl.col("viability") * 100), rounded(pl.col("residual") * 100, 0)
    )
    names = [*(column.name for column in _WELL_COLUMNS), "row", "column"]
    lists = listed.group_by("plate").agg(names).select("plate", wells=pl.struct(names))
    parts = [_axes(wells), lists]
    parts.append(_maps(wells, parts[0], held=_hover()))
    for name in ("viability", "residual"):
        known = wells.filter(pl.col(name).count().over("plate") > 0)
        parts.append(_maps(known, parts[0], **{name: rounded(100 * pl.col(name), 0)}))
    marked = {role: pl.col("role") == role for role in (NEGATIVE, POSITIVE)}
    marked["flagged"] = pl.col("flag").is_not_null()
    marked["excluded"] = pl.col("flag").str.starts_with("excluded")
    for name, rows in marked.items():
        places = [pl.col("column", "row"), literal(pl.coalesce("flag", "role"))]
        marks = wells.filter(rows).select("plate", *places).group_by("plate").all()
        parts.append(marks.select("plate", pl.exclude("plate").name.prefix(f"{name}_")))
    verdict = (
        pl.when(state="excluded")
        .then(pl.lit("It is excluded"))
        .when(state="held")
        .then(pl.lit("It is left out until this is settled"))
        .when("passed")
        .then(pl.lit("It passed, with a flag"))
        .when("used")
        .then(pl.lit("It failed, but is used as asked"))
        .otherwise(pl.lit("It failed and is left out"))
    )
    words = chosen.select(
        "plate",
        title=pl.format("Plate {}", "plate"),
        warning=pl.format("{}: {}.", verdict, pl.col("reason").str.strip_suffix(".")),
        facts=facts(
            **{"Z′": number(pl.col("z_prime"), 2), "SSMD": number(pl.col("ssmd"))},
            **{"Signal to background": number(pl.col("signal_to_background"))},
            **{"Noise (SD), points": number(pl.col("residual_sd"))},
        ),
    )
    return joined(words, "plate", parts)


def _with_contents(wells: pl.DataFrame, units: Units) -> pl.DataFrame:
    """Add what each well `held`, in words."""
    drugs = pl.concat_str(map(treatment, slots_of(wells)), separator=" + ", ignore_nulls=True)
    roles = {NEGATIVE: "Untreated", TREATED: "Untreated", POSITIVE: "Dead control", EMPTY: "Empty"}
    role = pl.col("role").fill_null(NEGATIVE).replace(roles)
    return as_typed(wells, units).with_columns(held=drugs.replace("", None).fill_null(role))


def _hover() -> pl.Expr:
    parts = pl.concat_str("sample", "held", separator=": ", ignore_nulls=True)
    return style.wrapped(parts.replace("", None), 44).fill_null("Empty")


def _axes(wells: pl.DataFrame) -> pl.DataFrame:
    """For each plate, the numbers and names of its format's rows and columns."""
    formats = pl.DataFrame(
        {
            "rows": list(range(1, shape.rows + 1)),
            "columns": list(range(1, shape.columns + 1)),
            "across": [0.5, shape.columns + 0.5],
            "down": [shape.rows + 0.5, 0.5],
            "plate_width": 120 + 14 * shape.columns,
            "plate_height": 100 + 14 * shape.rows,
            "letters": list(ROW_NAMES[: shape.rows]),
        }
        for shape in PLATE_FORMATS.values()
    )
    reach = wells.group_by("plate").agg(pl.col("row", "column").max()).join(formats, how="cross")
    fits = [pl.col(name) <= pl.col(f"{name}s").list.len() for name in ("row", "column")]
    smallest = reach.filter(fits).sort(pl.col("rows").list.len()).unique("plate", keep="first")
    return smallest.drop("row", "column")


def _maps(wells: pl.DataFrame, axes: pl.DataFrame, **fields: pl.Expr) -> pl.DataFrame:
    place = ["plate", "row", "column"]
    whole = axes.join(wells, "plate", "semi").select("plate", row="rows", column="columns")
    cells = whole.explode("row").explode("column").join(wells.unique(place), place, "left")
    return grids(cells, "plate", "row", "column", **fields)


def _plate_figure(field: str, hover: str, *marks: Spec, **more: Any) -> Spec:
    cells = style.heat_map(ref("columns"), ref("rows"), ref(field), "%{y}%{x}: " + hover, **more)
    cells |= {"text": ref("held"), "meta": _PLACE}
    plain = {"showgrid": False, "zeroline": False, "constrain": "domain", "fixedrange": True}
    rows = {"tickvals": ref("rows"), "ticktext": ref("letters"), "range": ref("down")}
    columns = {"tickvals": ref("columns"), "tickangle": 0, "range": ref("across")}
    return style.figure(
        cells,
        *marks,
        x=style.axis("Column", **plain, **columns, tickfont={"size": 10}),
        y=style.axis("Row", **plain, **rows, scaleanchor="x", tickfont={"size": 10}),
        meta=style.least(ref("plate_width"), ref("plate_height")),
    )


def _marks(name: str, label: str, symbol: str, colour: str) -> Spec:
    x, y, text = (ref(f"{name}_{field}") for field in ("column", "row", "flag"))
    marker = {
        "symbol": symbol,
        "size": 7,
        "color": colour,
        "line": {"width": 1.2, "color": "white"},
    }
    return style.dots(
        x, y, "%{y}%{x}: %{text}", marker, text=text, name=label, showlegend=True, meta=_PLACE
    )


def plate_charts() -> list[Chart]:
    readings = _plate_figure(
        "viability",
        "%{z}%<br>%{text}",
        _marks(NEGATIVE, "untreated control", "circle-open", style.RED),
        _marks(POSITIVE, "dead control", "diamond-open", style.AMBER),
        _marks("excluded", "excluded", "x", style.INK),
        **colours(style.VIABILITY_AXIS, style.VIABILITY_SCALE, 0, 120),
    )
    residuals = _plate_figure(
        "residual",
        "%{z} points<br>%{text}",
        _marks("flagged", "flagged well", "x", style.INK),
        **colours("Measured − expected (points)", style.RESIDUAL_SCALE, -30, 30),
    )
    chart = partial(Chart, source=MEASURED, height=380)
    noise = "This is what the drugs do not explain. It should have no stripe, slope or rim."
    return [
        chart(
            "plate",
            "Viability",
            "Each well is shown as it was read. Click one to find it in the list below.",
            readings,
            needs="viability",
        ),
        chart("plate_residuals", "Residuals", noise, residuals, needs="residual"),
    ]


def planned_gallery(planned: pl.DataFrame, units: Units) -> Gallery:
    """The next round's plates, from a table of wells."""
    wells = with_every(planned, ("role", "sample", "unit1", "unit2", "unit3"), pl.String)
    wells = _with_contents(wells.hstack(rows_and_columns(wells["well"])), units)
    role, drugs = pl.col("role"), drug_count(wells)
    wells = wells.with_columns(
        kind=pl.when(role == POSITIVE)
        .then(2)
        .when(drugs > 0)
        .then(2 + drugs.clip(upper_bound=2))
        .when(role.fill_null(NEGATIVE).is_in([NEGATIVE, TREATED]))
        .then(1),
    )
    kind = pl.col("kind")
    counts = {name: (kind == n).sum().cast(pl.String) for n, name in enumerate(_KINDS) if n}
    plates = wells.group_by("plate", maintain_order=True).agg(
        facts(**counts), samples=pl.col("sample").drop_nulls().unique().sort(), wells=pl.len()
    )
    drawn = plates.filter(pl.col("wells").cum_sum() <= _MOST_PLANNED_WELLS)
    title = pl.format("{}: {}", "plate", pl.col("samples").list.join(", "))
    axes = _axes(wells.join(drawn, "plate", "semi"))
    records = joined(
        drawn.select("plate", "facts", title=title if has(wells, "sample") else "plate"),
        "plate",
        [axes, _maps(wells, axes, kind=kind.fill_null(0), held=_hover())],
    ).with_columns(map_width=pl.col("plate_width") + 30)
    note = f"Shown: the first {drawn.height:,} of {plates.height:,} plates."
    note *= drawn.height < plates.height
    return Gallery("planned", [_planned_chart()], records, noun="plate", note=note)


def _planned_chart() -> Chart:
    count = len(_KINDS)
    steps = [[(n + end) / count, hue] for n, hue in enumerate(_KINDS.values()) for end in (0, 1)]
    shades = colours("", steps, -0.5, count - 0.5)
    shades["colorbar"] |= {"tickvals": list(range(count)), "ticktext": list(_KINDS), "len": 0.5}
    spec = _plate_figure("kind", "%{text}", **shades)
    spec["layout"]["meta"]["width"] = ref("map_width")
    caption = "Point at a well to see its drugs and doses."
    return Chart("next_plate", "Plate map", caption, spec, PLANNED, 8, 470)
