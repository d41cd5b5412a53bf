"""How well a model predicts, and how much of the space has been measured."""

from itertools import cycle
from typing import NamedTuple

import polars as pl

from isobole.reporting import style
from isobole.reporting.blocks import MEASURED, PREDICTED, Chart, Spec
from isobole.reporting.frames import has, mirrored, square, thinned
from isobole.reporting.style import axis, figure, line, literals, rounded, values

_DASHES = ("solid", "dash", "dot", "dashdot")
_MOST_DRUGS = 250


class Measure(NamedTuple):
    title: str
    axis: str
    caption: str
    factor: int = 1


class Effort(NamedTuple):
    amount: pl.Expr
    axis: str
    unit: str


MEASURES = {
    "r2": Measure(
        "Learning curves",
        "R² on held-out data (1 is perfect)",
        "The sooner a curve rises, the fewer wells are needed.",
    ),
    "hits_found": Measure(
        "Hits found",
        "Share of all hits found (%)",
        "The sooner a curve rises, the less of the screen needs measuring.",
        100,
    ),
    "top_hit_auc": Measure(
        "Finding the top hits",
        "Area under the ROC curve (0.5 is chance)",
        "How well the model picks out the best 1% of the held-out data.",
    ),
    "top20_ti": Measure(
        "How good its top 20 are",
        "Measured selectivity (points of viability)",
        "The true gap between two samples, for the 20 held-out choices that the model ranks first.",
        100,
    ),
}


def measures(curve: pl.DataFrame) -> list[str]:
    """In guided screening R² is on the untested pairs, so strategies cannot be compared by it."""
    return (
        ["hits_found"] if has(curve, "hits_found") else [m for m in MEASURES if m != "hits_found"]
    )


def effort_of(curve: pl.DataFrame) -> Effort:
    if has(curve, "share_measured"):
        share = 100 * pl.col("share_measured")
        return Effort(share, "Combinations measured (%)", "% of the combinations")
    if has(curve, "share_tested"):
        return Effort(100 * pl.col("share_tested"), "Pairs tested (%)", "% of pairs")
    return Effort(pl.col("wells"), "Wells measured", " wells")


def mean_curves(curve: pl.DataFrame, measure: str = "r2") -> pl.DataFrame:
    """`name, round, effort, mean, lowest, highest`: each model and strategy, over its seeds."""
    varied = [name for name in ("model", "strategy") if curve[name].n_unique() > 1]
    effort = effort_of(curve).amount.mean().alias("effort")
    value = pl.col(measure) * MEASURES[measure].factor
    return (
        curve.with_columns(name=pl.concat_str(varied or ["strategy"], separator=", "))
        .fill_nan(None)
        .drop_nulls(measure)
        .group_by("name", "round", maintain_order=True)
        .agg(effort, mean=value.mean(), lowest=value.min(), highest=value.max())
    )


def learning_curves(curve: pl.DataFrame, measure: str = "r2") -> Chart | None:
    if not has(curve.fill_nan(None), measure):
        return None
    means, traces = mean_curves(curve, measure), []
    title, y_title, caption, _ = MEASURES[measure]
    looks = zip(cycle(style.SERIES), cycle(_DASHES))
    for rows, (colour, dash) in zip(means.partition_by("name"), looks, strict=False):
        name, x = literals(rows["name"])[0], values(rows, "effort")
        y, lowest, highest = (values(rows, end, 3) for end in ("mean", "lowest", "highest"))
        traces += style.band(x, lowest, highest, colour, f"{name}, ", legendgroup=name)
        hover = {"hovertemplate": "%{x:,}: %{y}", "legendgroup": name}
        traces.append(line(x, y, colour, dash, name=name, mode="lines+markers", **hover))
    # One very negative first round would flatten the rest.
    limits: Spec = {"clipmin": 0} if measure == "r2" and (means["mean"] > 0).any() else {}
    shapes = []
    if measure == "r2" and has(curve, "full_r2"):
        full = curve.group_by("model").agg(pl.col("full_r2").mean())["full_r2"].to_numpy().max()
        shapes.append(style.level(float(full), "with the whole screen"))
        limits["include"] = [float(full) + 0.03]
    spec = figure(
        *traces,
        x=axis(effort_of(curve).axis, rangemode="tozero", tickformat=",d"),
        y=axis(y_title, autorangeoptions=limits),
        shapes=shapes,
        showlegend=True,
    )
    if (seeds := curve["seed"].n_unique()) > 1:
        caption += f" Lines are means of {seeds} seeds, and bands their range."
    return Chart(f"learning_{measure}", title, caption, spec)


def accuracy_by_round(accuracy: pl.DataFrame) -> Chart | None:
    rows = accuracy.fill_nan(None).drop_nulls("r2").sort("round")
    if rows.is_empty():
        return None
    x, y = values(rows, "round", 0), values(rows, "r2", 3)
    trace = line(x, y, style.VIOLET, mode="lines+markers", name="", marker={"size": 8})
    spec = figure(
        trace | {"hovertemplate": "Round %{x}: R² %{y}"},
        x=axis("Round", dtick=max(1, len(x) // 10), zeroline=False),
        y=axis("R² (1 is perfect)", autorangeoptions={"include": [0, 1]}),
    )
    caption = (
        "Each point shows how well a round was predicted before it was read. Once the line levels "
        "off, further rounds teach the model little."
    )
    return Chart("accuracy", "Accuracy by round", caption, spec)


def predicted_against_measured(forecasts: pl.DataFrame) -> Chart | None:
    outcome = "viability" if "viability" in forecasts.columns else "value"
    known = forecasts.fill_nan(None).drop_nulls([outcome, "predicted"])
    if known.is_empty():
        return None
    factor, digits, unit = (100, 1, "viability (%)") if outcome == "viability" else (1, 4, "value")
    seen, predicted, shown = pl.col(outcome), pl.col("predicted"), thinned(known)
    x, y = (values(shown, factor * column, digits) for column in (predicted, seen))
    ends = values(known, factor * predicted.min().append(predicted.max()), digits)
    marker = {"color": style.VIOLET, "size": 5, "opacity": 0.4, "symbol": "circle-open"}
    spec = figure(
        style.dots(x, y, "predicted %{x}, measured %{y}", marker, name="wells"),
        line(ends, ends, style.INK, "dot", hoverinfo="skip", name="equality"),
        x=axis(f"Predicted {unit}", zeroline=False),
        y=axis(f"Measured {unit}", zeroline=False),
        showlegend=False,
    )
    r2 = known.select(1 - ((seen - predicted) ** 2).mean() / seen.var(ddof=0)).item()
    caption = f"R² is {r2:.2f} on {known.height:,} measurements that the model had not seen."
    if has(known, "lower"):
        inside = known.select(seen.is_between("lower", "upper").mean()).item()
        caption += f" Its 90% intervals held {inside:.0%} of them."
    if shown.height < known.height:
        caption += f" A random {shown.height:,} are drawn."
    return Chart("forecasts", "Predicted against measured", caption, spec, PREDICTED)


def coverage_map(coverage: pl.DataFrame) -> Chart:
    counts = coverage.select("drug1", pl.coalesce("drug2", "drug1"), "measured", "possible")
    both = mirrored(counts)
    drugs = both["drug1"].unique().sort()
    shown = drugs.head(_MOST_DRUGS)
    cells = both.group_by("drug1", "drug2").sum().with_columns(view=0)
    share = rounded(pl.col("measured") * 100 / pl.col("possible"))
    z = square(cells, shown, z=share)
    names, top = literals(shown), cells.select(share.max()).item()
    shades = style.colours("Conditions measured (%)", style.AMOUNT_SCALE, 0, top or 100)
    trace = style.heat_map(names, names, z["z"].to_list()[0], "%{y} + %{x}: %{z}%", **shades)
    measured, possible = counts.select("measured", "possible").sum().row(0)
    caption = (
        f"{measured:,} of {possible:,} conditions ({measured / max(possible, 1):.1%}) are "
        "measured. The model predicts the rest."
    )
    if len(shown) < len(drugs):
        caption += f" Shown: the first {len(shown)} of {len(drugs):,} drugs."
    spec, columns, height = style.square_map(trace, names)
    return Chart("coverage", "How much has been measured", caption, spec, MEASURED, columns, height)
