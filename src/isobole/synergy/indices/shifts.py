"""How far each dose of one drug moves the other's IC50."""

import numpy as np
import polars as pl

from isobole.synergy.indices.cells import MIXED
from isobole.synergy.indices.fits import Fits, side_text, with_bounds
from isobole.synergy.indices.lines import FEWEST_DOSES

_LEAST_LEFT = 0.25  # The viability that a partner must leave, for half of it to be measurable.


def ic50_shifts(fits: Fits, names: pl.DataFrame) -> pl.DataFrame:
    """A row for each drug, and each dose of its partner."""
    both = (_of_drug(fits, names, slot, 3 - slot) for slot in (1, 2))
    return pl.concat(both).sort("matrix", "slot", "partner_dose")


def _of_drug(fits: Fits, names: pl.DataFrame, slot: int, other: int) -> pl.DataFrame:
    keys, held = ["matrix", "partner_dose"], pl.col(f"level{other}").alias("partner_dose")
    lines = fits.lines.filter(~pl.col("alone"), slot=slot)
    rows = (
        lines.hstack(fits.cells.select(held, anchored=pl.col(f"level{slot}") == 0)[lines["key"]])
        .join(fits.singles(slot), "matrix")
        .join(fits.singles(other, 1), "matrix")
    )
    mixed, alone, partner = (
        fits.curves(rows[line]) for line in ("line", f"single{slot}", f"single{other}")
    )
    x, anchored = np.log(rows["partner_dose"].to_numpy()), rows["anchored"].to_numpy()
    left = mixed.top.where(anchored, partner.at(x))
    ic50, usual = mixed.reaching(0.5 * left), alone.reaching(0.5 * alone.top)
    sides = {"side": mixed.side(left.value / 2), "side_alone": alone.side(alone.top.value / 2)}
    known, room = anchored | partner.covers(x), left.value >= _LEAST_LEFT * alone.top.value
    given, fold = known & room & (sides["side"] == 0), usual - ic50
    reach, of_fold = (fits.reach(value, rows["key"]) for value in (ic50, fold))
    spans = mixed.spans(left.value / 2, reach)
    of_fold = np.sqrt(np.maximum(of_fold**2 - reach**2, 0) + spans[::-1] ** 2)
    rows = rows.select(
        *keys,
        **with_bounds("ic50", ic50.value, spans, given),
        **with_bounds("fold_shift", fold.value, of_fold, given & (sides["side_alone"] == 0)),
        **sides,
        known=known,
        room=room,
    )
    drug, partner_name = pl.col(f"drug{slot}"), pl.col(f"drug{other}")
    note = (
        pl.when(pl.col("side").is_null())
        .then(
            pl.format(f"It needs {FEWEST_DOSES} doses of {{}}, alone and with its partner.", drug)
        )
        .when(~pl.col("known"))
        .then(pl.format("This dose lies outside those of {} alone.", partner_name))
        .when(~pl.col("room"))
        .then(pl.format("{} alone leaves too little viability.", partner_name))
        .when(pl.col("side") != 0)
        .then(pl.format("The IC50 with this dose lies {}.", side_text("side")))
        .otherwise(pl.format("The IC50 of {} alone lies {}.", drug, side_text("side_alone")))
    )
    every = fits.cells.filter(MIXED).select("matrix", held).unique().join(names, "matrix")
    return every.join(rows, keys, "left").select(
        "matrix",
        pl.lit(slot, pl.UInt32).alias("slot"),
        drug.alias("drug"),
        "partner_dose",
        "^(ic50|fold_shift).*$",
        note=note,
    )
