"""Three drugs: their excess over each reference, and over what their three pairs explain."""

from itertools import combinations

import numpy as np
import polars as pl

from isobole.numerics.arrays import Floats
from isobole.synergy.indices.cells import LEVELS, MatrixCells
from isobole.synergy.indices.estimates import Estimate
from isobole.synergy.indices.fits import Fits, Hill
from isobole.synergy.indices.lines import rows_and_columns

_HALVINGS = 30


def triple_excesses(source: MatrixCells, triples: pl.DataFrame) -> pl.DataFrame:
    """`matrix`, and `bliss, loewe, hsa, emergent`, each with its `_sd`, `_reach` and `_by_run`.

    They are in points of the untreated level, and are means over the mixtures whose doses lie
    within those measured alone. A matrix with no such mixture has no row.
    """
    if triples.is_empty():
        return pl.DataFrame()
    cells = source.of(triples)
    with np.errstate(all="ignore"):
        fits = Fits(cells, rows_and_columns(cells.table))
        rows = _mixtures(fits)
        if rows.is_empty():
            return pl.DataFrame()
        curves = [fits.curves(rows[f"single{n}"]) for n in (1, 2, 3)]
        doses = [np.log(rows[level].to_numpy()) for level in LEVELS]
        a, b, c = (curve.at(x) / curve.top for curve, x in zip(curves, doses, strict=True))
        untreated = (curves[0].top + curves[1].top + curves[2].top) * (1 / 3)
        seen, ab, ac, bc = (
            fits.means(rows[name].fill_null(0)) / untreated
            for name in ("cell", "cell12", "cell13", "cell23")
        )
        by_pairs = a * bc + b * ac + c * ab - 2 * a * b * c
        expected = {
            "bliss": a * b * c,
            "loewe": _loewe(curves, doses),
            "hsa": _least(_least(a, b), c),
            "emergent": by_pairs * (by_pairs.value > 0).astype(float),
        }
        table = rows.select(pl.col("matrix").unique(maintain_order=True))
        for name, viability in expected.items():
            kept = rows.with_row_index().drop_nulls(None if name == "emergent" else "cell")
            if len(kept):
                excess = (100 * (viability - seen))[kept["index"].to_numpy()]
                table = table.join(_means(fits, kept, excess, name), "matrix", "left")
    return table.sort("matrix")


def _mixtures(fits: Fits) -> pl.DataFrame:
    """Each mixture of three, with its single agents' lines and the cells of its pairs."""
    cells = fits.cells.select("cell", "matrix", *LEVELS)
    rows = cells.filter(pl.min_horizontal(LEVELS) > 0)
    for slot, level in enumerate(LEVELS, 1):
        rows = rows.join(fits.singles(slot, 1), "matrix", maintain_order="left")
        rows = rows.filter(
            fits.curves(rows[f"single{slot}"]).covers(np.log(rows[level].to_numpy()))
        )
    for first, second in combinations((1, 2, 3), 2):
        absent = f"level{6 - first - second}"
        pair = cells.filter(pl.col(absent) == 0).drop(absent)
        keys = pair.drop("cell").columns
        rows = rows.join(pair, keys, "left", suffix=f"{first}{second}", maintain_order="left")
    return rows


def _least(one: Estimate, other: Estimate) -> Estimate:
    return one.where(one.value <= other.value, other)


def _loewe(curves: list[Hill], doses: list[Floats]) -> Estimate:
    """The level at which the doses' shares add up to 1. A drug has no share below its bottom."""
    drugs = list(zip(curves, doses, strict=True))

    def shares(level: Floats) -> Floats:
        return np.array([np.exp(x - c.dose_for(level * c.top.value)) for c, x in drugs])

    level = np.full(len(doses[0]), 0.25)
    for halving in range(_HALVINGS):
        level = level + np.where(shares(level).sum(axis=0) > 1, -0.375, 0.375) / 2**halving
    level, total = np.minimum(level, 1 - 1e-6), 0 * curves[0].top
    for (curve, x), share in zip(drugs, shares(level), strict=True):
        acts = (share > 0) & np.isfinite(share)
        total += (x - curve.reaching(curve.top * level)).exp().where(acts, 0 * curve.top)
    rate = (shares(level + 1e-8) - shares(level)).sum(axis=0) / 1e-8
    return total.mapped(level, np.where(rate > 0, -1 / rate, 0))


def _means(fits: Fits, rows: pl.DataFrame, excess: Estimate, name: str) -> pl.DataFrame:
    mean = excess.means(rows["matrix"].rle_id().to_numpy())
    first = rows.unique("matrix", keep="first", maintain_order=True)
    columns: dict[str, Floats | pl.Series] = {
        name: mean.value,
        f"{name}_sd": fits.well_sd(mean),
        f"{name}_reach": fits.reach(mean, first["cell"]),
        f"{name}_by_run": pl.Series(fits.by_run(mean, first["cell"])),
    }
    return first.select("matrix", **columns)
