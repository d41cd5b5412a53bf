"""Evidence that a run's combination wells are broken: what no interaction, however large, can do.

The classifier also calls a run Bad when its combinations lie far from its single agents, which a
strong synergy or one wrong single agent does too. So the combinations are judged by themselves.
"""

import polars as pl

from isobole.quality.features import run_features

# All in points of viability.
_OUT_OF_ORDER, _ROUGH, _SCATTERED, _WILD = 18, 9, 8, 35
_SMOOTH, _UNEVEN = 8, 20
_POSSIBLE = (-30, 170)
_STRIPE, _REVERSED, _LIFELESS = 20, 20, 50


def second_opinion(cells: pl.DataFrame) -> pl.DataFrame:
    """For each `run` of falling `Matrices.cells()`: whether it is `broken`, and whether it is
    `smooth`, so that nothing but an interaction sets it apart."""
    percent, first, second = 100 * pl.col("viability"), pl.col("level1"), pl.col("level2")
    edges = cells.group_by("run").agg(
        untreated=percent.filter(first == 0, second == 0).first(),
        uneven_alone=pl.max_horizontal(
            _zigzag(percent.filter(one == 0)) for one in (first, second)
        ),
        liveliest=percent.max(),
        weakest_alone=pl.min_horizontal(
            percent.filter(first > 0, second == 0).first(),
            percent.filter(first == 0, second > 0).first(),
            100,
        ),
    )
    size = pl.col
    # A valley of synergy is out of order too, but smooth apart from its rim.
    jumbled = (size("rise") >= _OUT_OF_ORDER) & (size("misfit") >= _ROUGH)
    jumbled &= (size("scatter") >= _SCATTERED) | (size("spike_second") >= _WILD)
    # One drug may block the other, but then the lowest doses read as they do alone.
    no_control = size("untreated") < _LIFELESS
    dead_at_first = no_control | (size("start") <= size("weakest_alone") - _REVERSED)
    backwards = (size("fall") <= -_REVERSED) & dead_at_first
    striped = (size("stripe_even") >= _STRIPE) | (size("stripe") >= 1.5 * _STRIPE)
    lifeless = no_control & (size("liveliest") < _LIFELESS)
    wild = ~percent.is_between(*_POSSIBLE)  # One such well says nothing of the others.
    others = cells.filter(first > 0, second > 0).filter(~wild | (wild.sum().over("run") > 1))
    inside = run_features(others).join(edges, "run")
    broken = (jumbled | backwards | striped | lifeless).fill_null(False)
    smooth = (size("misfit") < _SMOOTH) & (size("wiggle") < _SMOOTH / 2) & ~broken
    smooth &= pl.max_horizontal("zigzag_max", "spike", "uneven_alone") < _UNEVEN
    smooth &= size("untreated").is_between(_LIFELESS, _POSSIBLE[1]).fill_null(True)
    has_no_wild = pl.col("run").is_in(cells.filter(wild)["run"].implode()).not_()
    return inside.select("run", broken=broken, smooth=smooth & has_no_wild)


def _zigzag(series: pl.Expr) -> pl.Expr:
    """The most that a value of a dose series lies beyond both of its neighbours."""
    up, down = series - series.shift(1), series - series.shift(-1)
    height = pl.min_horizontal(up.abs(), down.abs())
    return pl.when(up * down > 0).then(height).otherwise(0).max()
