"""Evidence that a run's combination wells are broken: what no interaction, however large, can do.

The classifier also calls a run Bad when its combinations lie far from its single agents, which a
strong synergy or one wrong single agent does too. So the combinations are judged by themselves.
"""

import polars as pl

from isobole.quality.features import run_features

# All in points of viability.
_OUT_OF_ORDER, _ROUGH, _SCATTERED, _WILD = 18, 9, 8, 35
_STRIPE, _REVERSED, _LIFELESS = 20, 20, 50


def broken_grids(cells: pl.DataFrame) -> pl.Series:
    """The numbers of the runs, among falling `Matrices.cells()`, that show such evidence."""
    percent, first, second = 100 * pl.col("viability"), pl.col("level1"), pl.col("level2")
    edges = cells.group_by("run").agg(
        untreated=percent.filter(first == 0, second == 0).first(),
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
    inside = run_features(cells.filter(first > 0, second > 0)).join(edges, "run")
    return inside.filter(jumbled | backwards | striped | lifeless)["run"]
