"""Each kind of trace that the report uses, drawn by Matplotlib from Plotly's specification."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba

from isobole.numerics.arrays import Floats
from isobole.reporting.blocks import Spec
from isobole.reporting.paper.numbers import BOX, bars_of
from isobole.reporting.style import INK, plain

POINTS_A_PIXEL = 0.75

DASHES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-."}
_SYMBOLS = {
    "circle": "o",
    "square": "s",
    "diamond": "D",
    "x": "X",
    "cross": "P",
    "triangle-up": "^",
    "triangle-down": "v",
    "line-ns": "|",
    "line-ew": "_",
}
_SIDES = {"top": (1, "bottom"), "bottom": (-1, "top"), "middle": (0, "center")}
_ENDS = {"left": (-1, "right"), "right": (1, "left"), "center": (0, "center")}


class Painter:
    """Draws traces in turn on one pair of axes."""

    def __init__(self, axes: Any, layout: Spec) -> None:
        self.axes, self.layout = axes, layout
        self.categories: dict[str, dict[Any, int]] = {"x": {}, "y": {}}
        self.legend: dict[str, Any] = {}
        self.shades: tuple[ScalarMappable, Spec] | None = None
        self.cell_labels: list[Any] = []
        self.point_labels: list[Any] = []
        self._last: Floats = np.empty(0)
        self._stacked: dict[float, float] = defaultdict(float)

    def places(self, trace: Spec, side: str) -> Floats:
        values = trace.get(side) or ()
        if self.layout.get(f"{side}axis", {}).get("type") != "category":
            return np.array(values, float)
        known = self.categories[side]
        return np.array([known.setdefault(value, len(known)) for value in values], float)

    def draw(self, trace: Spec) -> None:
        x, y = self.places(trace, "x"), self.places(trace, "y")
        if len(x) and (len(y) or trace["type"] == "box"):
            handle = getattr(self, f"_{trace['type']}")(trace, x, y)
            if handle is not None and trace.get("name") and trace.get("showlegend", True):
                self.legend[plain(trace["name"], "\n")] = handle

    def _scatter(self, trace: Spec, x: Floats, y: Floats) -> Any:
        line, marker, mode = trace.get("line", {}), trace.get("marker", {}), trace["mode"]
        if fill := trace.get("fill"):
            shade = {"color": colour_of(trace["fillcolor"]), "linewidth": 0}
            if fill == "toself":
                self.axes.fill(x, y, **shade)
            else:
                self.axes.fill_between(x, self._last, y, **shade)
        self._last = y
        colour = marker.get("color") or line.get("color", INK)
        look = {"color": colour, "alpha": marker.get("opacity"), "linestyle": "none"}
        if "lines" in mode:
            width = 0.6 * line.get("width", 2)
            look |= {"linestyle": DASHES[line.get("dash", "solid")], "linewidth": width}
        if "markers" in mode:
            look |= _marker(marker, colour)
        below, above = bars_of(trace)
        if above:
            side = "x" if "error_x" in trace else "y"
            sizes: dict[str, Any] = {f"{side}err": np.array([below, above], float).clip(0)}
            bars = trace[f"error_{side}"]
            stroke = {"ecolor": bars.get("color", colour), "capsize": 0.6 * bars.get("width", 0)}
            self.axes.errorbar(x, y, fmt="none", elinewidth=0.7, capthick=0.7, **stroke, **sizes)
        if "text" in mode:
            self._name_points(trace, x, y)
        return self.axes.plot(x, y, **look, clip_on=trace.get("cliponaxis", True))[0]

    def _name_points(self, trace: Spec, x: Floats, y: Floats) -> None:
        for *place, text, where in zip(
            x, y, trace["texttemplate"], trace["textposition"], strict=True
        ):
            (up, va), (across, ha) = _SIDES[where.split()[0]], _ENDS[where.split()[1]]
            shift = {"xytext": (4 * across, 4 * up), "textcoords": "offset points"}
            self.point_labels.append(
                self.axes.annotate(plain(text, "\n"), place, **shift, ha=ha, va=va, size="small")
            )

    def _shaded(self, trace: Spec, low: str, high: str) -> ScalarMappable:
        scale = LinearSegmentedColormap.from_list("", [tuple(stop) for stop in trace["colorscale"]])
        self.shades = ScalarMappable(Normalize(trace[low], trace[high]), scale), trace["colorbar"]
        return self.shades[0]

    def _heatmap(self, trace: Spec, x: Floats, y: Floats) -> None:
        z, shades = np.array(trace["z"], float), self._shaded(trace, "zmin", "zmax")
        edges = (np.append(places - 0.5, places[-1] + 0.5) for places in (x, y))
        self.axes.pcolormesh(
            *edges, z, cmap=shades.cmap, norm=shades.norm, edgecolors="white", linewidth=0.3
        )
        if not (template := trace.get("texttemplate")):
            return
        for row, column in np.argwhere(np.isfinite(z)):
            value = z[row, column]
            whole = f"{np.copysign(np.floor(abs(value) + 0.5), value) + 0:.0f}".replace("-", "−")
            text = plain(trace["text"][row][column]) if template == "%{text}" else whole
            is_dark = np.dot(shades.to_rgba(value)[:3], (0.299, 0.587, 0.114)) < 0.5
            look = {"ha": "center", "va": "center", "color": "white" if is_dark else INK}
            self.cell_labels.append(self.axes.text(x[column], y[row], text, **look, size="small"))

    def _contour(self, trace: Spec, x: Floats, y: Floats) -> None:
        shades, bands = self._shaded(trace, "zmin", "zmax"), trace["contours"]
        levels = np.arange(bands["start"], bands["end"] + bands["size"] / 2, bands["size"])
        middles = np.append(levels, levels[-1] + bands["size"]) - bands["size"] / 2
        z = np.array(trace["z"], float)
        self.axes.contourf(x, y, z, levels, colors=shades.to_rgba(middles), extend="both")

    def _surface(self, trace: Spec, x: Floats, y: Floats) -> None:
        shades, at = self._shaded(trace, "cmin", "cmax"), np.array(trace["surfacecolor"], float)
        tiles = (at[1:, 1:] + at[1:, :-1] + at[:-1, 1:] + at[:-1, :-1]) / 4
        grid, z = np.meshgrid(np.log10(x), np.log10(y)), np.array(trace["z"], float)
        surface = self.axes.plot_surface(
            *grid, z, facecolors=shades.to_rgba(tiles), shade=False, rstride=1, cstride=1
        )
        surface.set(edgecolor="#8793a0", linewidth=0.2)

    def _bar(self, trace: Spec, x: Floats, y: Floats) -> Any:
        bottom = [self._stacked[place] for place in x]
        self._stacked.update(zip(x, bottom + y, strict=True))
        return self.axes.bar(x, y, 0.65, bottom, color=trace["marker"]["color"])

    def _box(self, trace: Spec, x: Floats, _: Floats) -> None:
        names = ("whislo", "q1", "med", "q3", "whishi")
        ends = {name: trace[end][0] for name, end in zip(names, BOX, strict=True)}
        parts = ("boxprops", "whiskerprops", "capprops", "medianprops")
        look = {part: {"color": trace["line"]["color"]} for part in parts}
        self.axes.bxp([ends], x, widths=0.45, showfliers=False, manage_ticks=False, **look)


def _marker(marker: Spec, colour: str) -> Spec:
    symbol, is_open, _ = marker.get("symbol", "circle").partition("-open")
    rim = marker.get("line", {})
    return {
        "marker": _SYMBOLS[symbol],
        "markersize": 0.62 * marker.get("size", 6),
        "markerfacecolor": "none" if is_open else colour,
        "markeredgecolor": colour if is_open else rim.get("color", colour),
        "markeredgewidth": 0.5 * rim.get("width", 1.4 if is_open else 0),
    }


def colour_of(colour: str) -> tuple[float, ...]:
    if not colour.startswith("rgba"):
        return to_rgba(colour)
    *channels, opacity = map(float, re.findall(r"[\d.]+", colour))
    return (*(channel / 255 for channel in channels), opacity)
