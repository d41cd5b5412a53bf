"""Growth-rate (GR) values and metrics (Hafner et al. 2016), which no speed of growth changes."""

import numpy as np
import polars as pl

from isobole.synergy.indices.cells import Cells, averaged
from isobole.synergy.indices.fits import Fits, finite, side_text, with_bounds
from isobole.synergy.indices.lines import FEWEST_DOSES, rows_and_columns
from isobole.synergy.intervals import Z95
from isobole.wells.frames import joined
from isobole.wells.levels import with_levels

DOUBLINGS = "doublings"
FEWEST_DOUBLINGS = 0.25
"""With less growth than this, GR values are all noise."""

_LEAST_RATIO = 1e-6  # To the count at dosing, as in the published code.
_HALF = 0.75  # GR 0.5, as viability per doubling.


def per_doubling() -> pl.Expr:
    """The viability that one doubling of the untreated cells would have given: (GR + 1) / 2.

    A product of viabilities stays a product, so Bliss independence keeps its meaning.
    """
    doublings = pl.when(pl.col(DOUBLINGS) >= FEWEST_DOUBLINGS).then(DOUBLINGS)
    return pl.col("viability").clip(lower_bound=_LEAST_RATIO * 0.5**doublings) ** (1 / doublings)


def growth_metrics(wells: pl.DataFrame, doubts: pl.DataFrame) -> pl.DataFrame:
    """`gr50` and `gr_max` of each `sample, drug`, from wells with `DOUBLINGS`.

    `doubts` has, for some samples, the relative sd of their doublings as `doubt`.
    """
    runs = [name for name in ("batch", "block") if name in wells.columns]
    alone = with_levels(wells.filter(pl.col("drug2").is_null()))
    alone = alone.with_columns(viability=per_doubling()).drop_nulls("viability")
    means = averaged(alone, "sample", "drug1", "level1", *runs)
    treated = means.drop_nulls("drug1")
    names = treated.select("sample", "drug1").unique().sort(pl.all()).with_row_index("matrix")
    if names.is_empty():
        return pl.DataFrame(schema={"sample": pl.String, "drug": pl.String})
    keys = ["sample", *runs]
    untreated = means.filter(pl.col("drug1").is_null()).drop("drug1")
    untreated = treated.select(*keys, "drug1").unique().join(untreated, keys, nulls_equal=True)
    parts = pl.concat([treated, untreated], how="diagonal").join(names, ["sample", "drug1"])
    place = pl.struct(keys).rank("dense").over("matrix") - 1
    cells = Cells.pooled(parts.with_columns(place=place, level2=0.0, level3=0.0))
    speeds = alone.group_by("sample").agg(pl.col(DOUBLINGS).mean())
    doublings = joined(names, "sample", [speeds])[DOUBLINGS].to_numpy()[cells.table["matrix"]]
    # Taking a root stretches the noise of low viabilities.
    slopes = cells.table["viability"].to_numpy().clip(0.25, 1) ** (1 - doublings) / doublings
    with np.errstate(all="ignore"):
        table = _metrics(Fits(cells, rows_and_columns(cells.table), slopes**2), names, doubts)
    return table.rename({"drug1": "drug"})


def _metrics(fits: Fits, names: pl.DataFrame, doubts: pl.DataFrame) -> pl.DataFrame:
    tops = fits.cells.filter(pl.col("level1") > 0).group_by("matrix", maintain_order=True).tail(2)
    strongest = tops.sort("matrix", "viability").unique("matrix", keep="first", maintain_order=True)
    cells, curves = strongest["cell"], fits.curves(fits.lines["line"])
    doubt = names.join(doubts, "sample", "left", maintain_order="left")["doubt"].fill_null(0)
    unsure = Z95 * doubt.to_numpy()

    level = curves.top * _HALF
    gr50, side = curves.reaching(level), curves.side(level.value)
    moved = curves.dose_for(level.value * _HALF**unsure) - gr50.value
    spans = curves.spans(level.value, np.hypot(fits.reach(gr50, cells), moved))
    enough = fits.lines["doses"].to_numpy() >= FEWEST_DOSES

    # Dividing by the untreated level, and multiplying by its value, brings in its error alone.
    least = fits.means(cells) / curves.top * curves.top.value
    reach = np.hypot(fits.reach(least, cells), least.value * np.log(least.value) * unsure)
    ends = {"gr_max": 0, "gr_max_lower": -reach, "gr_max_upper": reach}
    table = names.drop("matrix").with_columns(
        **with_bounds("gr50", gr50.value, spans, enough & (side == 0)),
        **{name: finite(2 * (least.value + step) - 1).clip(-1) for name, step in ends.items()},
        side=side,
        enough=enough,
    )
    note = pl.when("enough").then(pl.format("GR50 lies {}.", side_text("side")))
    too_few = pl.lit(f"GR50 needs {FEWEST_DOSES} doses.")
    return table.with_columns(note=note.otherwise(too_few)).drop("side", "enough")
