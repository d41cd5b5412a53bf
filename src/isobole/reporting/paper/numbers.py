"""The numbers of a figure, a row for each point or cell. A test holds `numbers.js` to this."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from isobole.reporting.blocks import Spec
from isobole.reporting.style import plain

BOX = ("lowerfence", "q1", "median", "q3", "upperfence")


def numbers_of(spec: Spec) -> pl.DataFrame:
    """The columns are named as the axes are. `lower` and `upper` are the ends of a bar."""
    data, axes = spec["data"], spec["layout"].get("scene", spec["layout"])
    x, y, z = (axes.get(f"{name}axis", {}) for name in "xyz")
    shade = title_of(data[0].get("colorbar", {})) if data else ""
    headers = {"series": "series", "x": title_of(x) or "x", "y": title_of(y) or "y"}
    headers |= {"z": title_of(z) or shade or "z", "colour": shade}
    headers |= {name: name for name in ("lower", "upper", "label")}
    if headers["y"] == headers["x"]:
        headers["y"] += " again"
    names = dict(zip(y.get("tickvals", ()), y.get("ticktext", ()), strict=False))
    rows = [
        point | {"series": trace.get("name") or None, "y": names.get(point["y"], point["y"])}
        for trace in data
        for point in _points(trace)
    ]
    columns = ((header, [row.get(key) for row in rows]) for key, header in headers.items())
    return pl.DataFrame(
        pl.Series(header, [plain(v) if isinstance(v, str) else v for v in values], strict=False)
        for header, values in columns
        if any(value is not None for value in values)
    )


def title_of(part: Spec, line_break: str = "") -> str:
    return plain(part.get("title", {}).get("text") or "", line_break)


def _points(trace: Spec) -> Iterator[dict[str, Any]]:
    x, y = trace.get("x") or [], trace.get("y") or []
    if trace["type"] == "box":
        yield from ({"x": x[0], "y": trace[label][0], "label": label} for label in BOX)
    elif "z" in trace:
        colours = trace.get("surfacecolor")
        for row, values in enumerate(trace["z"]):
            for column, value in enumerate(values):
                if value is not None:
                    colour = colours[row][column] if colours else None
                    yield {"x": x[column], "y": y[row], "z": value, "colour": colour}
    else:
        along, (below, above) = x if "error_x" in trace else y, bars_of(trace)
        for n, place in enumerate(zip(x, y, strict=False)):
            if None not in place:
                yield dict(zip("xy", place, strict=True)) | {
                    "lower": _end(along[n], -1, below and below[n]),
                    "upper": _end(along[n], 1, above and above[n]),
                    "label": trace["text"][n] if trace.get("text") else None,
                }


def bars_of(trace: Spec) -> tuple[Any, Any]:
    """How far each error bar reaches below its point and above it, or None."""
    bars = trace.get("error_x") or trace.get("error_y") or {}
    return bars.get("arrayminus", bars.get("array")), bars.get("array")


def _end(middle: float, sign: int, size: float | None) -> float | None:
    return None if size is None else float(f"{middle + sign * size:.10g}")
