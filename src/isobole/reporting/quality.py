"""Quality over the course of a screen."""

import polars as pl

from isobole.quality.classifier import GOOD
from isobole.quality.controls import GOOD_Z_PRIME
from isobole.reporting import style
from isobole.reporting.blocks import MEASURED, Chart
from isobole.reporting.frames import has
from isobole.reporting.plates import GALLERY, STATE_COLOURS
from isobole.reporting.style import axis, figure, literals, values

_SYMBOLS = {
    "passed": "circle",
    "flagged": "diamond",
    "failed": "x",
    "held": "square",
    "excluded": "square-open",
}
_MOST_LABELS = 15
_LOWEST_Z_PRIME = -1


def _naturally(name: str) -> pl.Expr:
    """An order in which 2 comes before 10."""
    padded = pl.col(name).cast(pl.String).str.replace_all(r"\d+", "000000000$0")
    return padded.str.replace_all(r"0*(\d{10})", "$1")


def plates_over_time(ranked: pl.DataFrame) -> Chart | None:
    """From `ranked_plates`: Z', or the residuals' sd where controls are lacking."""
    measure = next((name for name in ("z_prime", "residual_sd") if has(ranked, name)), None)
    if measure is None or ranked.height < 2:
        return None
    period = "round" if has(ranked, "round") else "batch"
    table = ranked.sort(_naturally(period), _naturally("plate")).with_row_index("place", 1)
    traces = []
    for state, colour in STATE_COLOURS.items():
        if (rows := table.filter(state=state).drop_nulls(measure)).height:
            y = values(rows, pl.col(measure).clip(lower_bound=_LOWEST_Z_PRIME), 2)
            marker = {
                "color": colour,
                "symbol": _SYMBOLS[state],
                "size": 8 - 3 * (len(table) > 150),
            }
            points = {"text": literals(rows["plate"]), "customdata": rows["rank"].to_list()}
            x = values(rows, "place")
            traces.append(style.dots(x, y, "%{text}: %{y}", marker, name=state, **points))
    x_axis = axis("Plates, in order of name", zeroline=False, showgrid=False, tickformat="d")
    x_axis["range"] = [0.4, table.height + 0.6]
    if has(table, period):
        starts = table.drop_nulls(period).unique(period, keep="first", maintain_order=True)
        starts = starts.gather_every(-(-starts.height // _MOST_LABELS))
        ticks = {
            "tickvals": values(starts, pl.col("place") - 0.5),
            "showgrid": True,
            "ticklabelposition": "outside right",
        }
        x_axis |= axis(f"Plates, by {period}", **ticks, ticktext=literals(starts[period].cast(str)))
    if measure == "z_prime":
        y_axis = axis("Z′ (no unit)", autorangeoptions={"include": [0, 1]})
        caption = "Z′ says how well a plate's untreated and dead controls are told apart."
        caption += " Values under −1 are drawn at −1." * bool(
            (table[measure] < _LOWEST_Z_PRIME).any()
        )
        shapes = [style.level(GOOD_Z_PRIME, "good")]
    else:
        y_axis, shapes = axis("SD of residuals (points of viability)", rangemode="tozero"), []
        caption = "This is each plate's noise. Z′ would need both untreated and dead controls."
    spec = figure(*traces, x=x_axis, y=y_axis, shapes=shapes, showlegend=True)
    title = "Plate quality over time"
    return Chart("plates_over_time", title, caption, spec, MEASURED, 12, 280, opens=GALLERY)


def classes_over_time(runs: pl.DataFrame) -> Chart | None:
    """From the `runs` of `qc`: by batch, or by sample if there is one batch."""
    classed = runs.drop_nulls("qc_class")
    group = next((name for name in ("batch", "sample") if classed[name].n_unique() > 1), None)
    if group is None or (classed["qc_class"] == GOOD).all():
        return None
    shares = (
        classed.group_by(pl.col(group).fill_null("none"))
        .agg(
            pl.len(), **{name: (pl.col("qc_class") == name).mean() for name in style.CLASS_COLOURS}
        )
        .sort(_naturally(group))
    )
    names = [
        f"{name} ({n:,})" for name, n in zip(literals(shares[group]), shares["len"], strict=True)
    ]
    bars = [
        {
            "type": "bar",
            "name": name,
            "marker": {"color": colour},
            "x": names,
            "y": values(shares, 100 * pl.col(name)),
            "hovertemplate": "%{x}: %{y}%",
        }
        for name, colour in reversed(style.CLASS_COLOURS.items())
    ]
    x, y = style.labels(f"{group.title()} (matrices)"), axis("Matrices (%)", range=[0, 100])
    x |= {"dtick": 1, "autotickangles": [0, -90]}
    room = style.least(70 + 14 * len(names), 230 + style.room_for(names)[0])
    spec = figure(*bars, x=x, y=y, barmode="stack", bargap=0.35, meta=room)
    caption = f"A {group} with many Bad matrices points to its cells, timing or dispensing."
    return Chart("classes", f"Matrix quality by {group}", caption, spec, MEASURED, height=300)


def bliss_by_class(matrices: pl.DataFrame) -> Chart | None:
    scored = matrices.drop_nulls(["qc_class", "bliss"])
    if scored["qc_class"].n_unique() < 2 or scored.height < 10:
        return None
    shares = {"lowerfence": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "upperfence": 0.95}
    boxes = []
    for name, colour in style.CLASS_COLOURS.items():
        if (rows := scored.filter(qc_class=name)).height:
            bliss = pl.col("bliss")
            ends = {end: values(rows, bliss.quantile(q, "linear")) for end, q in shares.items()}
            look = {"line": {"color": colour, "width": 1.5}, "name": name}
            boxes.append({"type": "box", "x": [f"{name} ({rows.height:,})"], **ends, **look})
    x, y = style.labels("Quality (matrices)"), axis(style.BLISS_AXIS)
    caption = (
        "If Bad matrices score higher, faults are being taken for synergy. Each box holds half of "
        "the matrices, and its whiskers reach 90% of them."
    )
    spec = figure(*boxes, x=x, y=y, showlegend=False, boxgap=0.55)
    return Chart("bliss_by_class", "Synergy by quality", caption, spec, MEASURED, height=300)
