"""A figure laid out for a journal's column, and written as SVG, PDF or PNG with no browser."""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from isobole.notices import warn
from isobole.reporting.blocks import Spec
from isobole.reporting.paper import ASPECT, DPI, FONTS, MOST_SHRINKING
from isobole.reporting.paper.numbers import title_of
from isobole.reporting.paper.traces import DASHES, POINTS_A_PIXEL, Painter
from isobole.reporting.style import INK, MUTED, plain

_PIXELS_AN_INCH, _MM_AN_INCH = 96, 25.4
_TYPE, _LETTER, _LINE = 11, 6.0, 14  # In pixels.
_STYLE = {
    "font.family": ["sans-serif", "DejaVu Sans"],
    "font.sans-serif": [*FONTS, "DejaVu Sans"],
    "svg.fonttype": "none",
    "svg.hashsalt": "isobole",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.1,
    "legend.handlelength": 1.5,
    "axes.linewidth": 0.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), INK),
    **{f"{side}tick.major.{n}": v for side in "xy" for n, v in (("width", 0.5), ("size", 2))},
}
_one_at_a_time = Lock()  # Matplotlib's settings are global.


def draw(spec: Spec, titles: Sequence[str], millimetres: float, path: Path) -> float:
    """Returns the width in mm, which is more than was asked if it would have been illegible."""
    least = spec["layout"].get("meta", {})
    asked = millimetres / _MM_AN_INCH * _PIXELS_AN_INCH
    width = max(asked, least.get("width", 0))
    scale = max(asked / width, 1 / MOST_SHRINKING)
    lines = [line for text in titles for line in textwrap.wrap(text, int(width / _LETTER))]
    height = max(least.get("height", 0), ASPECT * width) + _LINE * len(lines)
    size = _TYPE * POINTS_A_PIXEL * scale
    sizes = {"font.size": size, "legend.fontsize": size * 10 / _TYPE}
    sizes |= {f"{side}tick.labelsize": size * 10 / _TYPE for side in "xy"}
    with _one_at_a_time, mpl.rc_context(), warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE | sizes)  # type: ignore[arg-type]
        inches = (width * scale / _PIXELS_AN_INCH, height * scale / _PIXELS_AN_INCH)
        figure = Figure(inches, layout="constrained" if "scene" in spec["layout"] else "compressed")
        figure.suptitle("\n".join(lines), x=0.015, ha="left", size=size)
        _paint(figure, spec)
        undated = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
        figure.savefig(path, dpi=DPI, metadata=undated.get(path.suffix.lower()))
    if path.suffix.lower() != ".svg" and any("missing from" in str(c.message) for c in complaints):
        warn("missing-letters", "The font lacks some letters of the names. An SVG file keeps them.")
    return width * scale / _PIXELS_AN_INCH * _MM_AN_INCH


def _paint(figure: Figure, spec: Spec) -> None:
    layout = spec["layout"]
    axes: Any = figure.add_subplot(projection="3d" if "scene" in layout else None)
    painter = Painter(axes, layout)
    for trace in spec["data"]:
        painter.draw(trace)
    for label in (*painter.cell_labels, *painter.point_labels):
        label.set(size=mpl.rcParams["legend.fontsize"], in_layout=False)
    if "scene" in layout:
        _set_scene(axes, layout["scene"])
    else:
        for shape in layout.get("shapes", ()):
            _add_shape(axes, shape)
        for side in "xy":
            _set_axis(axes, side, layout.get(f"{side}axis", {}), painter.categories[side])
    if painter.shades:
        _add_colour_bar(figure, axes, *painter.shades)
    if painter.legend and layout.get("showlegend", len(painter.legend) > 1):
        _add_legend(figure, painter.legend, title_of(layout.get("legend", {}), "\n"))
    if "scene" not in layout:
        _make_room(figure, axes, painter)


def _number(value: float, _: object = None) -> str:
    text = np.format_float_positional(value + 0.0, 6, fractional=False, trim="-")
    return "0" if abs(value) < 1e-14 else text.replace("-", "−")


def _set_axis(axes: Any, side: str, given: Spec, categories: dict[Any, int]) -> None:
    axis = getattr(axes, f"{side}axis")
    axis.set_label_text(title_of(given, "\n"))
    is_log = given.get("type") == "log"
    if is_log:
        axes.set(**{f"{side}scale": "log"})
    if included := given.get("autorangeoptions", {}).get("include"):
        points = np.ones((len(included), 2))
        points[:, "xy".index(side)] = included
        axes.update_datalim(points, updatex=side == "x", updatey=side == "y")
    axes.autoscale_view()
    low, high = axis.get_view_interval()
    if given.get("rangemode") == "tozero":
        low = min(0, axis.get_data_interval()[0])
    low = max(low, given.get("autorangeoptions", {}).get("clipmin", low))
    if categories:
        low, high = -0.5, len(categories) - 0.5
        names = (plain(n, "\n") if isinstance(n, str) else _number(n) for n in categories)
        axis.set_ticks(range(len(categories)), list(names))
    elif ticks := given.get("tickvals"):
        texts = [plain(text, "\n") for text in given.get("ticktext", map(_number, ticks))]
        axis.set_ticks(ticks, texts)
    elif given.get("showticklabels") is False:
        axis.set_ticks([])
    else:
        whole = "dtick" in given or given.get("tickformat", "").endswith("d")
        if not is_log:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
        axis.set_major_formatter(FuncFormatter(_number))
    axis.set_minor_locator(NullLocator())
    if "range" in given and given.get("autorange") is not True:
        low, high = (10**end if is_log else end for end in given["range"])
    axes.set(**{f"{side}lim": (high, low) if given.get("autorange") == "reversed" else (low, high)})
    if given.get("scaleanchor"):
        axes.set_aspect("equal")
    if not (categories or is_log) and low < 0 < high and given.get("zeroline", True):
        (axes.axvline if side == "x" else axes.axhline)(0, color="#b4bcc5", lw=0.5, zorder=0)


def _set_scene(axes: Any, scene: Spec) -> None:
    for side in "xyz":
        axis, given = getattr(axes, f"{side}axis"), scene[f"{side}axis"]
        axis.set_label_text("\n".join(textwrap.wrap(title_of(given), 22)), linespacing=1)
        axis.labelpad = 4 * axis.get_label_text().count("\n") - 3
        axis.set_tick_params(pad=-2)
        axis.set_pane_color("white")
        if side != "z":
            ticks = given["tickvals"][:: -(-len(given["tickvals"]) // 4)]
            axis.set_ticks(np.log10(ticks), list(map(_number, ticks)))
    low, high = axes.get_zlim()
    axes.set_zlim(min(low, 0), max(high, 100))
    axes.view_init(elev=24, azim=45)
    axes.set_box_aspect((1, 1, 0.8), zoom=0.82)


def _add_shape(axes: Any, shape: Spec) -> None:
    line = shape["line"]
    look = {"linestyle": DASHES[line.get("dash", "solid")], "linewidth": 0.6 * line["width"]}
    x0, x1, y0, y1 = (shape[end] for end in ("x0", "x1", "y0", "y1"))
    if shape["type"] == "rect":
        frame = Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, color=line["color"], **look)
        axes.add_patch(frame).set_clip_on(False)
        return
    words = {"color": MUTED, "size": mpl.rcParams["legend.fontsize"], "va": "bottom"}
    axes.axhline(y0, color=line["color"], **look)
    axes.text(
        0.01, y0, plain(shape["label"]["text"]), transform=axes.get_yaxis_transform(), **words
    )


def _add_colour_bar(figure: Figure, axes: Any, shades: Any, given: Spec) -> None:
    bar: Any = figure.colorbar(shades, ax=axes, label=title_of(given), aspect=28, pad=0.02)
    bar.solids.set(rasterized=False, edgecolor="face")
    bar.outline.set_visible(False)
    if "ticktext" in given:
        bar.set_ticks(given["tickvals"], labels=given["ticktext"])


def _add_legend(figure: Figure, handles: dict[str, Any], title: str) -> None:
    """Under the figure, in as many columns as fit."""
    for columns in range(len(handles), 0, -1):
        legend = figure.legend(
            handles.values(),
            handles,
            loc="outside lower center",
            ncols=columns,
            title=title or None,
        )
        if columns == 1 or legend.get_window_extent().width < 0.97 * figure.bbox.width:
            return
        legend.remove()


def _make_room(figure: Figure, axes: Any, painter: Painter) -> None:
    """Turn ticks that would collide, and drop the names of points that would."""
    figure.draw_without_rendering()
    ticks = [tick for tick in axes.get_xticklabels() if tick.get_text()]
    if len(_apart(ticks, gap=2)) < len(ticks):
        axes.tick_params("x", labelrotation=90)
        figure.draw_without_rendering()
    kept = _apart(painter.point_labels, gap=0)
    for label in painter.point_labels:
        label.set_visible(label in kept)


def _apart(labels: Sequence[Any], gap: float) -> list[Any]:
    kept: dict[Any, Any] = {}
    for label in labels:
        box = label.get_window_extent().padded(gap / 2)
        if not box.count_overlaps(list(kept.values())):
            kept[label] = box
    return list(kept)
