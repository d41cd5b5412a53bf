"""The figures of one matrix. Their references are to the fields of `matrix_records`."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

from isobole.reporting import style
from isobole.reporting.blocks import FITTED, MEASURED, PREDICTED, Chart, Spec, each, ref
from isobole.reporting.style import (
    INK,
    MUTED,
    SYNERGY_AXIS,
    TEAL,
    VIABILITY_AXIS,
    axis,
    colours,
    dots,
    figure,
    line,
)

_panel = partial(Chart, columns=4, height=300)

_SYNERGY = colours(SYNERGY_AXIS, style.SYNERGY_SCALE, ref("low"), ref("high"))
_REFERENCES = {
    "bliss": ("Bliss", "if the drugs acted independently"),
    "loewe": ("Loewe", "if the doses simply added up"),
    "hsa": ("HSA", "with the stronger drug alone"),
}
_VIABILITY = colours(VIABILITY_AXIS, style.VIABILITY_SCALE, 0, 100)
_AT = "%{x} and %{y}<br>"
_WELLS = "Rings are single wells, and dots are their mean and standard deviation."


def matrix_charts(*, fitted: bool, bounded: bool = True, per_doubling: bool = False) -> list[Chart]:
    """A readout that is not `bounded` is a fold change, for which there is no Bliss."""
    charts = _charts(fitted, "Bliss" if bounded else "Loewe, from the curves")
    if bounded and not per_doubling:
        return charts
    title = "Viability per doubling (%)" if bounded else "100 / fold change"
    return [replace(one, spec=_with_axis(one.spec, title)) for one in charts]


def _with_axis(spec: Spec, title: str) -> Spec:
    return json.loads(json.dumps(spec).replace(VIABILITY_AXIS, title))


def _charts(fitted: bool, expected: str) -> list[Chart]:
    measured = _viability_map(
        MEASURED, "Each cell is the mean of its wells. A blank cell was not measured."
    )
    alone = [_single_agent(slot, fitted=fitted) for slot in (1, 2)]
    references = list(map(_over, _REFERENCES))
    if not fitted:
        return [measured, *alone, *references]
    smooth = _viability_map(
        FITTED, "These are the same wells after the model has smoothed out noise."
    )
    return [
        *(measured, smooth, _synergy()),
        *references,
        *(_landscape(), _uncertainty(), _surface()),
        *(*alone, _isobologram(expected)),
        *(_shifts(1), _shifts(2), _residuals()),
    ]


def predicted_charts(on: str = "") -> list[Chart]:
    """`on` ends their titles."""
    shades = colours(f"Predicted {VIABILITY_AXIS.lower()}", style.PREDICTED_SCALE, 0, 100)
    excess = _SYNERGY | {"colorbar": style.colour_bar("Predicted synergy (points)")}
    viability = _dose_map("predicted", "predicted: %{z}%", shades, framed=True)
    synergy = _dose_map("synergy", "predicted: %{z} points", excess, framed=True)
    panel = partial(Chart, source=PREDICTED, height=320)
    expected = "This is what the model expects at each dose, whether or not it was measured."
    expected += " The frame marks the best doses." * bool(on)
    red = "Red is more killing than the two drugs would give independently; blue is less."
    return [
        panel("predicted", f"Predicted viability{on}", expected, viability, needs="predicted"),
        panel("predicted_synergy", f"Predicted synergy{on}", red, synergy, needs="synergy"),
    ]


def _dose_map(field: str, hover: str, shades: Spec, *, framed: bool = False, **more: Any) -> Spec:
    cells = style.heat_map(ref("doses1"), ref("doses2"), ref(field), _AT + hover, **shades)
    numbers = {"texttemplate": "%{z:.0f}", "textfont": {"size": 11}}
    return figure(
        cells | numbers | {"meta": {"x": "dose1", "y": "dose2"}, **more},
        x=style.labels(ref("axis1"), fixedrange=True, autotickangles=[0, -90], dtick=1),
        y=style.labels(ref("axis2"), fixedrange=True, dtick=1),
        shapes=[style.frame("peak")] if framed else [],
        meta=style.least(ref("grid_width"), ref("grid_height")),
    )


def _over(reference: str) -> Chart:
    name, meaning = _REFERENCES[reference]
    ends = ref("score_low"), ref("score_high")
    shades = colours(f"Excess over {name} (points)", style.SYNERGY_SCALE, *ends)
    field = f"over_{reference}"
    caption = f"Red wells had fewer live cells than {meaning}, and blue wells had more."
    spec = _dose_map(field, "%{z} points", shades)
    return _panel(reference, f"Excess over {name}", caption, spec, MEASURED, needs=field)


def _log_doses(slot: int, **more: Any) -> Spec:
    ticks = {"tickvals": ref(f"ticks{slot}"), "tickformat": ".6~g", "autotickangles": [0, -90]}
    return axis(ref(f"axis{slot}"), type="log", **ticks, **more)


def _means(x: Spec, y: Spec, sd: Spec, colour: str | Spec, **more: Any) -> Spec:
    bars = {"array": sd, "color": colour, "thickness": 1, "width": 3}
    return dots(x, y, "%{x}: mean %{y}%", {"color": colour, "size": 6}, error_y=bars, **more)


def _wells(x: Spec, y: Spec, slot: int, colour: str | Spec, **more: Any) -> Spec:
    marker = {"color": colour, "size": 4, "opacity": 0.55, "symbol": "circle-open"}
    meta = {"x": f"dose{slot}", "y": "viability"}
    return dots(x, y, "%{x}: one well, %{y}%", marker, meta=meta, **more)


def _viability() -> Spec:
    return axis(VIABILITY_AXIS, autorangeoptions={"include": [0, 100]})


def _viability_map(field: str, caption: str) -> Chart:
    spec = _dose_map(field, "%{z}% viable", _VIABILITY)
    return _panel(field, f"{field.title()} viability", caption, spec, field, needs=field)


def _synergy() -> Chart:
    marks = {"text": ref("marked"), "texttemplate": "%{text}", "customdata": ref("reach")}
    spec = _dose_map("synergy", "%{z} ± %{customdata} points (95%)", _SYNERGY, framed=True, **marks)
    caption = (
        "Red is more killing than expected, and blue is less. A star means that the 95% interval "
        "excludes 0. A frame marks the peak, if there is a sure one."
    )
    return _panel("interaction", "Synergy at each dose", caption, spec, FITTED, needs="synergy")


def _contours(field: str, shades: Spec, **bands: Any) -> Spec:
    grid = {"type": "contour", "x": ref("grid1"), "y": ref("grid2"), "z": ref(field), **shades}
    lines = {
        "contours": bands,
        "line": {"width": 0.5, "color": "rgba(255,255,255,0.5)"},
    }
    marker = {"size": 5, "color": INK, "line": {"width": 1, "color": "white"}}
    return figure(
        grid | lines | {"hovertemplate": _AT + "%{z} points<extra></extra>"},
        dots(
            ref("spots1"),
            ref("spots2"),
            _AT + "measured",
            marker,
            cliponaxis=False,
            name="measured",
        ),
        x=_log_doses(1, showgrid=False),
        y=_log_doses(2, showgrid=False),
        showlegend=False,
    )


def _landscape() -> Chart:
    shades = _SYNERGY | {"colorbar": style.colour_bar(SYNERGY_AXIS, tick0=0, dtick=ref("half"))}
    spec = _contours(
        "landscape", shades, start=ref("first_band"), end=ref("last_band"), size=ref("band")
    )
    caption = "Dots mark the measured doses. The model fills in the synergy between them."
    return _panel("landscape", "Where the drugs interact", caption, spec, FITTED, needs="landscape")


def _uncertainty() -> Chart:
    shades = colours("SD of synergy (points)", style.AMOUNT_SCALE, 0, 20)
    spec = _contours("landscape_sd", shades, start=1, end=19, size=1)
    caption = "Darker is less certain. Trust synergy of more than twice this standard deviation."
    return _panel("uncertainty", "How uncertain that is", caption, spec, FITTED, needs="landscape")


def _surface() -> Chart:
    trace = {
        "type": "surface",
        "x": ref("grid1"),
        "y": ref("grid2"),
        "z": ref("surface"),
        "surfacecolor": ref("landscape"),
        "cmin": ref("low"),
        "cmax": ref("high"),
        "colorscale": style.SYNERGY_SCALE,
        "colorbar": style.colour_bar(SYNERGY_AXIS),
        "contours": {"z": {"show": True, "start": 10, "end": 100, "size": 10, "color": MUTED}},
        "lighting": {"ambient": 0.85, "diffuse": 0.3, "specular": 0},
        "hovertemplate": _AT + "%{z}% viable<extra></extra>",
    }
    axes = {
        "xaxis": _log_doses(1),
        "yaxis": _log_doses(2),
        "zaxis": axis(VIABILITY_AXIS, range=[0, ref("ceiling")], tickvals=[50, 100]),
    }
    for settings in axes.values():
        settings.pop("autotickangles", None)
        settings["title"]["font"] = {"size": 11}
        settings |= {"tickfont": {"size": 10, "color": MUTED}, "gridcolor": style.FAINT}
    view = {"eye": {"x": 1.7, "y": 1.55, "z": 1.0}, "center": {"x": 0, "y": 0, "z": -0.2}}
    shape = {"aspectmode": "manual", "aspectratio": {"x": 1, "y": 1, "z": 0.8}}
    spec = figure(trace, scene={**axes, **shape, "camera": view}, margin={"l": 0, "r": 0})
    caption = "Height is viability and colour is synergy."
    return _panel("surface", "Response surface", caption, spec, FITTED, needs="landscape")


def _single_agent(slot: int, *, fitted: bool) -> Chart:
    doses, alone = ref(f"curve_doses{slot}"), f"alone{slot}"
    traces = [
        _wells(ref(f"well_doses{slot}"), ref(f"well{slot}"), slot, MUTED, name="wells"),
        _means(
            ref(f"alone_doses{slot}"), ref(alone), ref(f"alone_sd{slot}"), INK, name="mean ± sd"
        ),
    ]
    caption = _WELLS
    if fitted:
        ends = ref(f"curve_lower{slot}"), ref(f"curve_upper{slot}")
        curve = line(doses, ref(f"curve{slot}"), TEAL, hoverinfo="skip", name="fitted")
        traces = [*style.band(doses, *ends, TEAL), curve, *traces]
        caption += " The band is the curve's 95% interval."
    spec = figure(*traces, x=_log_doses(slot), y=_viability(), showlegend=False)
    title = f"{{drug{slot}}} alone"
    source = FITTED if fitted else MEASURED
    return _panel(f"single_agent{slot}", title, caption, spec, source, needs=alone)


def _shifts(slot: int) -> Chart:
    field, colour = f"shifts{slot}", ref("colour")
    group = {"legendgroup": ref("label"), "showlegend": False}
    curve = line(ref("x"), ref("y"), colour, hoverinfo="skip", name=ref("label"))
    wells = _wells(ref("well_x"), ref("well_y"), slot, colour, name=ref("of_wells"), **group)
    means = _means(ref("x"), ref("seen"), ref("sd"), colour, name=ref("of_means"), **group)
    title = {"text": ref(f"axis{3 - slot}"), "side": "top", "font": {"size": 11}}
    spec = figure(
        *(each(field, trace) for trace in (curve | group | {"showlegend": True}, wells, means)),
        x=_log_doses(slot),
        y=_viability(),
        legend={"title": title, "font": {"size": 10}, "tracegroupgap": 0, "traceorder": "normal"},
        showlegend=True,
        meta=style.least(height=340),
    )
    caption = f"Each curve is at one dose of the other drug. {_WELLS}"
    return _panel(
        f"shift{slot}", f"Curve shift of {{drug{slot}}}", caption, spec, FITTED, needs=field
    )


def _isobologram(expected: str) -> Chart:
    def isobole(field: str, name: str, colour: str, dash: str) -> Spec:
        hover = "%{x} and %{y}<extra></extra>"
        return line(
            ref(f"{field}1"), ref(f"{field}2"), colour, dash, name=name, hovertemplate=hover
        )

    spec = figure(
        isobole("isobole", "Fitted", TEAL, "solid"),
        isobole("bliss", expected, MUTED, "dash"),
        isobole("loewe", "Loewe", style.AMBER, "dot"),
        x=axis(ref("axis1"), rangemode="tozero", tickformat=".6~g", nticks=6),
        y=axis(ref("axis2"), rangemode="tozero", tickformat=".6~g", nticks=6),
        legend={"title": {"text": ref("isobole"), "side": "top", "font": {"size": 11}}},
        showlegend=True,
    )
    caption = (
        "Each line joins the doses that give this viability, within the tested range. There is "
        "synergy where the solid line is nearer to zero than a broken one."
    )
    return _panel("isobologram", "Isobologram", caption, spec, FITTED, needs="isobole")


def _residuals() -> Chart:
    shades = colours("Measured − fitted (points)", style.RESIDUAL_SCALE, -30, 30)
    spec = _dose_map("residual", "%{z} points", shades)
    caption = "A strongly coloured cell, row or column suggests a dispensing fault."
    return _panel("residuals", "Measured minus fitted", caption, spec, needs="residual")
