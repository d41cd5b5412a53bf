"""Groups of samples compared, pair by pair."""

from typing import Protocol

import polars as pl

from isobole.reporting import style
from isobole.reporting.blocks import Chart, Column, Gallery, Table, ref
from isobole.reporting.frames import combination, number
from isobole.reporting.style import axis, dots, figure, literal, rounded
from isobole.wells.frames import joined

GALLERY = "pair"

_TOP, _MOST_ROWS = 12, 20_000
_COLUMNS = (
    Column("combination", "Combination"),
    Column("groups", "Groups"),
    Column("difference", "Difference, 95% interval", "interval", ends=("lower", "upper")),
    Column("q_value", "q-value", "number", 3),
    Column("result", "Result", "tag"),
    Column("note", "Note", "long"),
)


class Compared(Protocol):
    """What `compare` returns."""

    @property
    def table(self) -> pl.DataFrame: ...
    @property
    def values(self) -> pl.DataFrame: ...
    @property
    def measure(self) -> str: ...
    @property
    def fdr(self) -> float: ...


def shown_rows(compared: Compared) -> pl.DataFrame:
    table = compared.table.head(_MOST_ROWS)
    results = {True: "differs", False: "none"}
    table = table.with_columns(
        combination=combination(table),
        groups=pl.format("{} minus {}", "group1", "group2"),
        result=pl.col("differs").replace_strict(results, default="not tested"),
        record=pl.int_range(pl.len()),
    )
    several = table["groups"].n_unique() > 1
    ends = (number(pl.col(name)) for name in ("difference", "lower", "upper"))
    return table.with_columns(
        title=pl.format("{}, {}", "combination", "groups") if several else "combination",
        story=pl.format("{} is {} (95% interval {} to {}).", "groups", *ends),
    )


def _axis(compared: Compared) -> str:
    return f"{compared.measure} ({'as given' if compared.measure == 'value' else 'points'})"


def surest_differences(compared: Compared) -> Chart | None:
    top = shown_rows(compared).drop_nulls("lower").head(_TOP)
    top = top.with_columns(place=pl.int_range(pl.len()), middle="difference")
    traces = [
        style.intervals(rows, {"color": colour}, 2)
        | rows.select(text=literal(pl.col("title")), customdata="record").to_dict(as_series=False)
        | {"name": name}
        for result, name, colour in (
            ("differs", "differs", style.RED),
            ("none", "could be chance", style.MUTED),
        )
        if len(rows := top.filter(result=result))
    ]
    if not traces:
        return None
    x = axis(f"Difference in {_axis(compared)}", autorangeoptions={"include": [0, 0]})
    spec = figure(*traces, x=x, **style.ranked_rows(top, pl.col("title")), showlegend=True)
    groups = f"Each is {top['groups'][0]}. " * (top["groups"].n_unique() == 1)
    caption = (
        f"{groups}Bars are 95% intervals. A pair is red only if its difference holds up after "
        "allowing for the number of pairs tested."
    )
    return Chart("differences", "The surest differences", caption, spec, columns=12, opens=GALLERY)


def comparison_gallery(compared: Compared) -> Gallery:
    rows = shown_rows(compared)
    groups = compared.values.select(pl.col("group").unique().sort()).with_row_index("place")
    values = compared.values.drop_nulls("value").join(groups, "group")
    values = values.with_columns(combination=combination(values)).sort("place", "sample")
    # Side by side, so that no sample hides another.
    within = (pl.int_range(pl.len()) + 0.5) / pl.len() - 0.5
    x = pl.col("place") + 0.4 * within.over("combination", "group")
    samples = (
        values.with_columns(x=x)
        .group_by("combination")
        .agg(
            rounded(pl.col("x"), 2),
            y=rounded(pl.col("value"), 2),
            samples=literal(pl.col("sample")),
        )
    )
    two = rows.select(
        "record",
        places=pl.concat_list(pl.col("group1", "group2").replace_strict(*groups["group", "place"])),
        means=pl.concat_list(rounded(pl.col("mean1", "mean2"), 2)),
    )
    records = joined(
        rows.select("record", "combination", "title", "story"), "combination", [samples]
    )
    mean = {"symbol": "line-ew-open", "size": 44, "color": style.INK, "line": {"width": 2}}
    names = groups.select(style.wrapped(pl.col("group"), 16)).to_series().to_list()
    ticks = {"tickvals": groups["place"].to_list(), "ticktext": names, "tickangle": 0}
    marker = {"color": style.TEAL, "size": 8, "opacity": 0.8}
    spec = figure(
        dots(ref("x"), ref("y"), "%{text}: %{y}", marker, text=ref("samples"), name="samples"),
        dots(ref("places"), ref("means"), "mean %{y}", mean, name="mean"),
        x=axis("Group", **ticks, range=[-0.5, len(names) - 0.5], zeroline=False, showgrid=False),
        y=axis(_axis(compared).capitalize()),
        showlegend=False,
        meta=style.least(70 + len(names) * max(style.room_for(names)[0] + 10, 60)),
    )
    caption = "Each dot is a sample, and each bar the mean of a group that is compared."
    chart = Chart("by_group", "Each sample, by group", caption, spec, height=320, needs="y")
    note = f"Listed: the first {len(rows):,} of {len(compared.table):,}."
    return Gallery(
        GALLERY,
        [chart],
        joined(records, "record", [two]),
        Table("compare/comparison", rows, _COLUMNS, ["result", "groups"]),
        "comparison",
        note * (len(rows) < len(compared.table)),
    )
