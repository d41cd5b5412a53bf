"""Which drugs, and which samples, behave alike."""

from itertools import cycle

import numpy as np
import polars as pl

from isobole.numerics.arrays import Floats
from isobole.reporting import style
from isobole.reporting.blocks import PREDICTED, Chart, Listing
from isobole.reporting.style import axis, literals, rounded, values
from isobole.screen.clusters import clusters_in

_FEWEST, _MOST = 3, 250
_MAP = np.array([480, 380])  # The least size of the map itself, in pixels.
_SIDES = {
    f"{down} {across}": np.array([x, y])
    for down, y in (("middle", 0), ("top", 1), ("bottom", -1))
    for across, x in (("right", 1), ("left", -1), ("center", 0))
    if x or y
}
ALONE = "in no cluster"
_IS_NAMED = pl.col("side").is_not_null()
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")


def similarity_heat_map(square: pl.DataFrame, kind: str) -> Chart | None:
    """From a square table of correlations whose first column names each `kind`."""
    if square.height < _FEWEST:
        return None
    shown = square[:_MOST, : _MOST + 1]
    names = literals(shown.to_series())
    rows = (
        shown[:, 1:].select(rounded(pl.nth(n), 2).alias(str(n)) for n in range(len(names))).rows()
    )
    shades = style.colours("Correlation (no unit)", style.RESIDUAL_SCALE, -1, 1)
    cells = style.heat_map(names, names, rows, "%{y} and %{x}: %{z}", **shades)
    spec, columns, height = style.square_map(cells, names)
    caption = f"Orange blocks are {kind}s whose predicted responses rise and fall together."
    if shown.height < square.height:
        caption += f" Shown: the first {shown.height} of {square.height:,}."
    title = f"{kind.title()} similarity"
    return Chart(f"{kind}_similarity", title, caption, spec, PREDICTED, columns, height)


def similarity_map(places: pl.DataFrame, kind: str) -> Chart | None:
    """From `kind, cluster, x, y`."""
    if places.height < _FEWEST:
        return None
    points = places.select("x", "y").to_numpy()
    low, span = points.min(axis=0), np.maximum(np.ptp(points, axis=0), 1e-9)
    low, span = low - 0.08 * span, 1.16 * span
    sides = _free_sides((points - low) / span * _MAP, places[kind].str.len_chars().to_list())
    places = places.with_columns(side=pl.Series(sides, dtype=pl.String))
    clusters = clusters_in(places)
    alone = places.filter(pl.len().over("cluster") == 1)
    looks = zip(clusters, cycle(style.SERIES), cycle(_SYMBOLS))
    groups = [(f"cluster {rows['cluster'][0]}", rows, hue, shape) for rows, hue, shape in looks]
    traces = [
        style.dots(
            *(values(rows, "x", 3), values(rows, "y", 3), "%{text}"),
            {"color": colour, "size": 8, "symbol": symbol},
            name=name,
            text=literals(rows[kind]),
            texttemplate=literals(rows.select(pl.when(_IS_NAMED).then(kind).fill_null(" "))[kind]),
            textposition=rows["side"].fill_null("top center").to_list(),
            textfont={"size": 10},
            mode="markers+text",
        )
        for name, rows, colour, symbol in [*groups, (ALONE, alone, style.MUTED, "circle-open")]
        if len(rows)
    ]
    bare = {"showticklabels": False, "showgrid": False, "zeroline": False, "showline": True}
    x, y = np.column_stack([low, low + span]).round(4).tolist()
    legend = 20 * (len(traces) // 4 + 1)
    spec = style.figure(
        *traces,
        x=axis("First axis (no unit)", **bare, range=x),
        y=axis("Second axis (no unit)", **bare, range=y),
        showlegend=True,
        meta=style.least(*(_MAP + np.array([50, 50 + legend])).tolist()),
    )
    caption = f"{kind.title()}s that lie close together behave alike. The axes have no meaning."
    if unnamed := places["side"].null_count():
        caption += f" There is no room to name {unnamed:,}: point at them, or see the table."
    return Chart(f"{kind}_map", f"Map of the {kind}s", caption, spec, PREDICTED)


def _free_sides(points: Floats, lengths: list[int]) -> list[str | None]:
    """For each point, a side on which its name meets no other name or point, if there is one."""
    centres, halves, sides = points, np.full(points.shape, 4.0), []
    for point, length in zip(points, lengths, strict=True):
        half, found = np.array([style.LETTER * length, style.LINE]) / 2, None
        for side, way in _SIDES.items():
            centre = point + way * (half + 6)
            is_inside = (centre >= half).all() and (centre + half <= _MAP).all()
            if is_inside and (np.abs(centres - centre) >= halves + half).any(axis=1).all():
                centres, halves, found = (
                    np.vstack([centres, centre]),
                    np.vstack([halves, half]),
                    side,
                )
                break
        sides.append(found)
    return sides


def members(places: pl.DataFrame, kind: str) -> Listing | None:
    if places.height < 2:
        return None
    groups = {str(rows["cluster"][0]): rows for rows in clusters_in(places)}
    groups[ALONE.capitalize()] = places.filter(pl.len().over("cluster") == 1)
    rows = [(name, str(len(own)), "; ".join(own[kind])) for name, own in groups.items() if len(own)]
    table = pl.DataFrame(rows, ["Cluster", f"{kind.title()}s", "Members"], orient="row")
    return Listing(f"{kind}-clusters", f"The {kind}s of each cluster", table, shown=30)
