"""Each pair's synergy over time, where a sample was read at several times."""

import polars as pl

from isobole.reporting import matrices, style
from isobole.reporting.blocks import FITTED, MEASURED, Chart, Gallery, ref
from isobole.reporting.frames import combination_in_sample, has
from isobole.reporting.style import TEAL, axis, dots, figure, line, rounded
from isobole.synergy.calls import NOT_TESTED

_MOST_COURSES = 2000


def course_gallery(timed: pl.DataFrame, ranked: pl.DataFrame) -> Gallery | None:
    """From `Synergies.over_time`. The pair with the surest synergy at any time comes first."""
    score = next((name for name in ("synergy", "bliss") if has(timed, name)), None)
    if score is None:
        return None
    timed = timed.join(ranked.select("matrix", "rank"), "matrix").drop_nulls(score)
    records = (
        timed.with_columns(title=combination_in_sample(timed))
        .sort("hours")
        .group_by("title", "sample", "^drug.$")
        .agg(
            "hours",
            first=pl.min("rank"),
            middle=rounded(pl.col(score)),
            lower=rounded(pl.col("synergy_lower")),
            upper=rounded(pl.col("synergy_upper")),
            calls=pl.col("call").fill_null(NOT_TESTED),
            opens=matrices.openable_rank(),
        )
        .sort("first")
    )
    hours, middle, is_fitted = ref("hours"), ref("middle"), score == "synergy"
    points = {"text": ref("calls"), "customdata": ref("opens"), "name": "each time"}
    spec = figure(
        *(style.band(hours, ref("lower"), ref("upper"), TEAL) if is_fitted else ()),
        line(hours, middle, TEAL, hoverinfo="skip", name="line"),
        dots(hours, middle, "%{x} h: %{y} points, %{text}", {"color": TEAL, "size": 8}, **points),
        x=axis("Hours since dosing", rangemode="tozero"),
        y=axis(
            style.SYNERGY_AXIS if is_fitted else style.BLISS_AXIS,
            autorangeoptions={"include": [-5, 5]},
        ),
        showlegend=False,
    )
    caption = "Each time is a matrix of its own. Click one to open it."
    caption += " The band joins their 95% intervals." * is_fitted
    source, opens = FITTED if is_fitted else MEASURED, matrices.GALLERY
    chart = Chart("over_time", "Synergy over time", caption, spec, source, 12, 320, opens=opens)
    note = f"Shown: the first {_MOST_COURSES:,} of {len(records):,} pairs."
    note *= len(records) > _MOST_COURSES
    return Gallery("course", [chart], records.head(_MOST_COURSES), noun="pair", note=note)
