"""Minimum inhibitory concentrations, and the fractional inhibitory concentration (FIC) index."""

import numpy as np
import polars as pl

from isobole.synergy.indices.cells import MIXED
from isobole.synergy.indices.fits import Fits
from isobole.synergy.texts import ABOVE, BELOW, sentences
from isobole.wells.frames import joined
from isobole.wells.typed import Units, as_typed

SYNERGY, NO_INTERACTION, ANTAGONISM = "synergy", "no interaction", "antagonism"

_MOST_FOR_SYNERGY, _MOST_FOR_NONE = 0.5, 4.0
_ROUNDED_DOSES = 1.045  # Two-fold series are written as 0.03, 0.06, 0.12 or 0.125, 0.25.
# Evidence is a squared distance from the limit, in half-widths of the well's interval, so 1 is the
# edge of doubt. Any well may be a mishap, which caps it. Growth has the higher cap, so that a
# skipped well is read as the higher MIC.
_MOST_IF_CLEAR, _MOST_IF_GROWN = 2.4, 2.5
_NEARLY_CLEAR, _FEWEST_CLEAR = 0.3, 10
_READINGS = {"": 0.0, "_lower": -1.0, "_upper": 1.0}
"""The evidence that a well needs to count as clear, for a MIC and for its two bounds."""


def fic_indices(fits: Fits, names: pl.DataFrame, inhibition: float, units: Units) -> pl.DataFrame:
    """For each matrix: `mic_1, mic_2, fici` with their bounds, and what goes with them."""
    cells = _read(fits, inhibition)
    blank = pl.lit(None, pl.String)
    names = as_typed(names.with_columns(dose1=1.0, dose2=1.0, unit1=blank, unit2=blank), units)
    mics = joined(names, "matrix", [_mics(cells, slot) for slot in (1, 2)])
    mixtures = cells.filter(MIXED, pl.col("margin") > _READINGS["_lower"]).join(mics, "matrix")

    def least(needed: float, end: str) -> pl.DataFrame:
        index = pl.sum_horizontal(
            (pl.col(f"level{n}") / pl.col(f"step{n}{end}") for n in (1, 2)), ignore_nulls=False
        )
        clear = mixtures.filter(pl.col("margin") > needed).with_columns(index=index.round(9))
        return clear.filter(pl.col("index") == pl.col("index").min().over("matrix"))

    best = (
        least(0, "")
        .sort("level1")
        .group_by("matrix")
        .agg(
            pl.first("index"),
            fici_wells=_wells(),
            at_the_start=(pl.col("first1") & pl.col("first2")).any(),
        )
    )
    ends = [
        least(needed, end).group_by("matrix").agg(pl.first("index").alias(name))
        for name, needed, end in (("fici_lower", -1, "_upper"), ("fici_upper", 1, "_lower"))
    ]
    skips = (
        cells.filter("skipped")
        .join(names, "matrix")
        .sort("cell")
        .group_by("matrix")
        .agg(skipped_wells=_wells())
    )
    return _worded(joined(mics, "matrix", [best, *ends, skips]), inhibition)


def _wells() -> pl.Expr:
    """Their doses as text, in the units that were typed."""
    doses = (
        (pl.col(f"level{n}") * pl.col(f"dose{n}"))
        .round_sig_figs(4)
        .cast(str)
        .str.strip_suffix(".0")
        + (" " + pl.col(f"unit{n}")).fill_null("")
        for n in (1, 2)
    )
    return pl.format("{} + {}", *doses).str.join("; ")


def _read(fits: Fits, inhibition: float) -> pl.DataFrame:
    """Add each cell's `margin`: the evidence that it is clear, from the rest of its lines."""
    cells, dosed = fits.cells, pl.col("level1") + pl.col("level2") > 0
    untreated = pl.when(~dosed).then("viability").max().over("matrix").fill_null(1.0)
    # Curves fit a sharp edge of growth badly, so the clear wells' own scatter may say more.
    low = pl.col("viability").filter(pl.col("viability") < _NEARLY_CLEAR)
    scatter = pl.when(low.len() >= _FEWEST_CLEAR).then(low.var()).over("matrix")
    noise = pl.min_horizontal(pl.Series(fits.usual_variance), scatter.clip(lower_bound=1e-6))
    variance = pl.max_horizontal(noise, pl.col("variance") / pl.col("runs"))
    gap = (1 - inhibition / 100) * untreated - pl.col("median") + 1e-9
    z = gap / (pl.Series(fits.quantile) * variance.sqrt())
    evidence = (z * z.abs()).clip(-_MOST_IF_GROWN, _MOST_IF_CLEAR)
    cells = cells.select("cell", "matrix", "level1", "level2", evidence=evidence).filter(dosed)
    own, margins = pl.col("evidence"), []
    for slot in (1, 2):
        # The cost of reading the line's first clear well as this one, or as the next.
        line, rising = ["matrix", f"level{3 - slot}"], pl.col(f"level{slot}") > 0
        through = (own * rising).cum_sum()
        if_clear = through.cum_min().shift(fill_value=0).clip(upper_bound=0)
        margin = (through.cum_min(reverse=True) - if_clear).over(line)
        margins.append(pl.when(rising).then(margin))
    # Either line may vouch for a well, since a partner can raise a MIC.
    cells = cells.with_columns(margin=pl.max_horizontal(margins))
    lowest = (pl.when(MIXED).then(f"level{n}").min().over("matrix") for n in (1, 2))
    return cells.with_columns(
        *((pl.col(f"level{n}") == low).alias(f"first{n}") for n, low in enumerate(lowest, 1)),
        # Sure growth among clear wells, or a clear well under sure growth.
        skipped=(own * pl.col("margin") < 0)
        & (pl.min_horizontal(own, pl.col("margin") - own) < -1),
    )


def _mics(cells: pl.DataFrame, slot: int) -> pl.DataFrame:
    """`step1` and its bounds are what the index divides by, even if the MIC is off the scale."""
    dose = pl.col(f"level{slot}")
    table = (
        cells.filter(pl.col(f"level{3 - slot}") == 0)
        .group_by("matrix")
        .agg(
            *(
                dose.filter(pl.col("margin") > m).min().alias(f"mic{e}")
                for e, m in _READINGS.items()
            ),
            lowest=dose.min(),
            beyond=dose.last()
            * (dose.last() / dose.shift().last()).clip(upper_bound=2).fill_null(2),
        )
    )
    mic, lower, upper, lowest = (
        pl.col(name) for name in ("mic", "mic_lower", "mic_upper", "lowest")
    )
    side = pl.when(mic.is_null()).then(pl.lit(ABOVE)).when(mic == lowest).then(pl.lit(BELOW))
    least = pl.when(lower == lowest).then(0.0).otherwise(lower.fill_null(pl.col("beyond")))
    columns = {
        f"mic_{slot}": pl.when(mic > lowest).then(mic),
        f"mic_{slot}_lower": least.replace(0.0, None),
        f"mic_{slot}_upper": upper,
        f"mic_{slot}_range": side.replace(BELOW, f"at or {BELOW}"),
        f"step{slot}": mic.fill_null(pl.col("beyond")),
        f"step{slot}_lower": least,
        f"step{slot}_upper": upper.fill_null(np.inf),
    }
    return table.select("matrix", **columns)


def _worded(table: pl.DataFrame, inhibition: float) -> pl.DataFrame:
    index, sides = pl.col("index"), [pl.col(f"mic_{n}_range") for n in (1, 2)]
    on_scale = pl.col("mic_1").is_not_null() & pl.col("mic_2").is_not_null()
    at_most = pl.all_horizontal(side.fill_null(ABOVE) == ABOVE for side in sides)
    verdict = (
        pl.when(at_most & (index <= _MOST_FOR_SYNERGY * _ROUNDED_DOSES))
        .then(pl.lit(SYNERGY))
        .when(on_scale & ~pl.col("at_the_start"))
        .then(
            pl.when(index > _MOST_FOR_NONE)
            .then(pl.lit(ANTAGONISM))
            .otherwise(pl.lit(NO_INTERACTION))
        )
    )
    reasons = [
        *(
            pl.when(pl.col(f"step{n}").is_null())
            .then(pl.format("{} was not measured alone.", f"drug{n}"))
            .otherwise(pl.format("The MIC of {} is {}.", f"drug{n}", side))
            for n, side in enumerate(sides, 1)
        ),
        pl.when(
            pl.col("at_the_start").is_null()
            & pl.col("step1", "step2").is_not_null().pipe(pl.all_horizontal)
        ).then(pl.lit(f"No mixture gives {inhibition:g}% inhibition.")),
        pl.when("at_the_start").then(
            pl.lit("The lowest mixture is clear, so the index may be less.")
        ),
        pl.when(pl.col("skipped_wells").is_not_null()).then(pl.lit("It has skipped wells.")),
    ]
    bounded = (
        pl.when(pl.col(n).is_between(0, np.inf, "none")).then(n)
        for n in ("fici_lower", "fici_upper")
    )
    return table.select(
        "matrix",
        "^mic_.*$",
        pl.when(on_scale).then(index).alias("fici"),
        *bounded,
        verdict.alias("fici_class"),
        "fici_wells",
        "skipped_wells",
        fici_note=sentences(reasons),
    )


def checkerboards(cells: pl.DataFrame) -> pl.DataFrame:
    """Each `matrix` that is nearly a full grid of two-fold steps."""
    doses = [pl.col(f"level{n}").unique().sort() for n in (1, 2)]
    grids = (
        cells.filter(MIXED)
        .group_by("matrix")
        .agg(
            *((d.len() > 2).alias(f"long{n}") for n, d in enumerate(doses)),
            *(
                (d / d.shift()).is_between(1.8, 2.2).all().alias(f"even{n}")
                for n, d in enumerate(doses)
            ),
            full=pl.len() >= 0.8 * doses[0].len() * doses[1].len(),
        )
    )
    return grids.filter(pl.all_horizontal(pl.exclude("matrix"))).select("matrix")
