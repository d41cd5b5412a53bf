"""The look that all figures share. Every scale can be read with any kind of colour blindness."""

import html
from collections.abc import Sequence
from typing import Any

import polars as pl

from isobole.reporting.blocks import Spec, each, ref

INK, MUTED, FAINT, RULE = "#1f2933", "#66727f", "#b4bcc5", "#e9ecef"
RED, BLUE, TEAL, AMBER, VIOLET = "#c2452d", "#2a6fb0", "#14707a", "#d99a00", "#7554a3"
FONT = "Inter, 'Segoe UI', 'Helvetica Neue', Arial, sans-serif"

SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)
"""Okabe and Ito's colours."""
CALL_COLOURS = {
    "not tested": "#d9dee3",
    "none": FAINT,
    "additive": MUTED,
    "borderline": VIOLET,
    "antagonistic": BLUE,
    "mixed": AMBER,
    "synergistic": RED,
}
CLASS_COLOURS = {"Good": TEAL, "Medium": AMBER, "Bad": RED}


def scale(*colours: str) -> list[list[Any]]:
    return [[n / (len(colours) - 1), colour] for n, colour in enumerate(colours)]


SYNERGY_SCALE = scale("#1b5596", "#5b9fcb", "#bcd8e8", "#f1f1ee", "#f9c7ae", "#dd7059", "#a51c2c")
RESIDUAL_SCALE = scale("#54278b", "#a79fca", "#f1f1ee", "#f5b061", "#a85206")
VIABILITY_SCALE = scale("#0b3142", "#17657a", "#4fa3a5", "#b0d8c8", "#f6f6e4")
AMOUNT_SCALE = scale("#eef0f3", "#aab6c6", "#5c6f8a", "#222f43")
PREDICTED_SCALE = scale("#2f1a52", "#66479a", "#a391c8", "#d6cee8", "#f8f6fb")

SYNERGY_AXIS, VIABILITY_AXIS = "Synergy (points of viability)", "Viability (%)"
BLISS_AXIS = "Bliss score (points of viability)"

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "%{": "&#37;{", "$": "&#36;", "\n": "<br>"}
LETTER, LINE = 6, 13
"""The room that small type takes, in pixels."""
_AXIS = {
    "automargin": True,
    "ticks": "",
    "ticklabelstandoff": 3,
    "gridcolor": RULE,
    "linecolor": FAINT,
    "zerolinecolor": FAINT,
    "title": {"standoff": 8, "font": {"size": 12}},
    "tickfont": {"size": 11, "color": MUTED},
}
_THEME = {
    "font": {"family": FONT, "size": 12, "color": INK},
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "colorway": list(SERIES),
    "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
    "hovermode": "closest",
    "hoverlabel": {"bgcolor": "white", "bordercolor": FAINT, "font": {"color": INK}},
    "legend": {
        "orientation": "h",
        "font": {"size": 11},
        "maxheight": 1,
        "xref": "container",
        "x": 0.02,
        "yref": "container",
        "y": 1,
        "yanchor": "top",
    },
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}


def literal(text: pl.Expr) -> pl.Expr:
    """Users' text, which Plotly would otherwise read as markup, a template or LaTeX."""
    return text.cast(pl.String).str.replace_many(_ENTITIES)


def literals(texts: pl.Series | Sequence[str]) -> list[str]:
    return pl.select(literal(pl.lit(pl.Series(texts, dtype=pl.String)))).to_series().to_list()


def plain(text: str, line_break: str = "") -> str:
    """Undoes `literal` and `wrapped`."""
    return html.unescape(text.replace("<br>", line_break))


def wrapped(text: pl.Expr, most: int = 30) -> pl.Expr:
    """A `literal` in lines of up to `most` characters, so that no long name is cut."""
    lines = text.cast(pl.String).str.extract_all(
        rf".{{1,{most}}}(\s+|$)|.{{1,{most - 1}}}[-_/]|.{{{most}}}"
    )
    return literal(lines.list.join("\n"))


def room_for(names: Sequence[str]) -> tuple[int, int]:
    """The width of the widest of some wrapped names, and the height of the tallest."""
    lines = [plain(name, "\n").split("\n") for name in names] or [[""]]
    return LETTER * max(len(line) for own in lines for line in own), LINE * max(map(len, lines))


def least(width: Any = 0, height: Any = 0) -> Spec:
    """For a layout's `meta`: the room, in pixels, in which the figure can be read."""
    return {"width": width, "height": height}


def rounded(value: pl.Expr, digits: int = 1) -> pl.Expr:
    """Few digits keep a page small. JSON has no NaN or infinity."""
    value = value.cast(pl.Float64)
    return pl.when(value.is_finite()).then(value.round(digits) + 0.0)


def values(table: pl.DataFrame, value: str | pl.Expr, digits: int = 1) -> list[float | None]:
    chosen = pl.col(value) if isinstance(value, str) else value
    return table.select(rounded(chosen, digits)).to_series().to_list()


def figure(*traces: Spec, x: Spec | None = None, y: Spec | None = None, **layout: Any) -> Spec:
    axes = {name: axis for name, axis in (("xaxis", x), ("yaxis", y)) if axis}
    return {"data": list(traces), "layout": {"template": {"layout": _THEME}, **axes, **layout}}


def axis(title: str | Spec, **more: Any) -> Spec:
    return {"title": {"text": title}, **more}


def labels(title: str | Spec = "", **more: Any) -> Spec:
    """An axis of names, which stay names even if they look like numbers or dates."""
    return axis(title, type="category", showgrid=False, **more)


def colour_bar(title: str, **more: Any) -> Spec:
    return {
        "title": {"text": title, "side": "right", "font": {"size": 11}},
        "thickness": 9,
        "outlinewidth": 0,
        "xpad": 4,
        "ypad": 0,
        "tickfont": {"size": 10, "color": MUTED},
        **more,
    }


def colours(title: str, colour_scale: list[list[Any]], low: Any, high: Any) -> Spec:
    return {"colorscale": colour_scale, "zmin": low, "zmax": high, "colorbar": colour_bar(title)}


def heat_map(x: Any, y: Any, z: Any, hover: str, **more: Any) -> Spec:
    cells = {"type": "heatmap", "x": x, "y": y, "z": z, "xgap": 1, "ygap": 1}
    return cells | {"hoverongaps": False, "hovertemplate": hover + "<extra></extra>", **more}


def dots(x: Any, y: Any, hover: str, marker: Spec, **more: Any) -> Spec:
    points = {"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": marker}
    return points | {"hovertemplate": hover + "<extra></extra>", **more}


def line(x: Any, y: Any, colour: str | Spec, dash: str = "solid", **more: Any) -> Spec:
    stroke = {"color": colour, "width": 2, "dash": dash}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": stroke, **more}


def band(
    x: Any, lower: Any, upper: Any, colour: str, of: str = "band, ", **more: Any
) -> list[Spec]:
    edge = {"line": {"width": 0}, "hoverinfo": "skip", "showlegend": False, **more}
    red, green, blue = bytes.fromhex(colour[1:])
    shade = {"fill": "tonexty", "fillcolor": f"rgba({red},{green},{blue},0.16)"}
    lines = (
        line(x, y, colour, name=f"{of}{end}") for y, end in ((lower, "lower"), (upper, "upper"))
    )
    return [next(lines) | edge, next(lines) | edge | shade]


def level(y: float, text: str) -> Spec:
    """A labelled horizontal rule, for `shapes`."""
    label = {"text": text, "textposition": "start", "font": {"size": 10, "color": MUTED}}
    stroke = {"color": MUTED, "width": 1, "dash": "dot"}
    across = {"xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y}
    return {"type": "line", **across, "line": stroke, "label": label | {"yanchor": "bottom"}}


def frame(place: str) -> Spec:
    """For `shapes`: a frame round each cell in the record's field, by `x0, x1, y0, y1`."""
    ends = {end: ref(end) for end in ("x0", "x1", "y0", "y1")}
    return each(place, {"type": "rect", **ends, "line": {"color": INK, "width": 2}})


def square_map(cells: Spec, names: Sequence[str]) -> tuple[Spec, int, int]:
    """A heat map of names against themselves; the columns and the height that show every name."""
    side, (margin, _) = max(12 * len(names), 150), room_for(names)
    ticks: Spec = {"dtick": 1, "constrain": "domain", "tickfont": {"size": 10}}
    x, y = labels(**ticks, tickangle=-90), labels(**ticks, autorange="reversed", scaleanchor="x")
    y["constraintoward"] = "top"
    cells = cells | {
        "colorbar": cells["colorbar"] | {"lenmode": "pixels", "len": 180, "y": 1, "yanchor": "top"}
    }
    spec = figure(cells, x=x, y=y, meta=least(side + margin + 90, side + margin + 30))
    return spec, 12 if side + margin > 560 else 6, max(side, 300) + margin + 30


def intervals(rows: pl.DataFrame, marker: Spec, digits: int = 1) -> Spec:
    """Points with horizontal bars, from `place, middle, lower, upper`."""
    middle = pl.col("middle")
    bars = {
        "array": values(rows, pl.col("upper") - middle, digits),
        "arrayminus": values(rows, middle - pl.col("lower"), digits),
        "color": marker["color"],
        "width": 0,
        "thickness": 1.5,
    }
    x, y = values(rows, middle, digits), values(rows, "place")
    return dots(
        x,
        y,
        "%{text}<br>%{x}",
        marker | {"size": 9, "line": {"width": 2, "color": marker["color"]}},
        error_x=bars,
    )


def ranks(places: Any, names: Any, span: Any = None) -> Spec:
    """The axis for `intervals`."""
    bare = {"zeroline": False, "showgrid": False, "fixedrange": True, "tickfont": {"color": INK}}
    return axis(
        "", tickvals=places, ticktext=names, range=span or [len(places) - 0.4, -0.6], **bare
    )


def ranked_rows(table: pl.DataFrame, name: pl.Expr) -> Spec:
    """For `figure`: an axis with each row's name, from the top, and the room that they need."""
    names = table.select(wrapped(name)).to_series().to_list()
    width, height = room_for(names)
    meta = least(width + 150, 90 + len(names) * max(height + 5, 20))
    return {"y": ranks(list(range(len(names))), names), "meta": meta}
