"""Chou and Talalay's combination and dose-reduction indices."""

import numpy as np
import polars as pl

from isobole.numerics.arrays import Floats, Integers
from isobole.synergy.indices.cells import MIXED
from isobole.synergy.indices.estimates import Estimate
from isobole.synergy.indices.fits import Fits, finite, with_bounds
from isobole.synergy.indices.lines import FEWEST_DOSES, RAY
from isobole.synergy.texts import ABOVE, BELOW, sentences

HEADLINE_EFFECTS = (50, 75, 90)

_PLOTTED_EFFECTS = (10, 20, 30, 40, 60, 70, 80, 95)
_FOR_A_MIXTURE_MORE = 0.4  # A longer ray is preferred unless it is this much less balanced.
_TOO_FEW = f"It needs {FEWEST_DOSES} doses of each drug alone."


def _with_singles(rows: pl.DataFrame, fits: Fits) -> pl.DataFrame:
    for slot in (1, 2):
        rows = rows.join(fits.singles(slot), "matrix", maintain_order="left")
    return rows


def _indices(fits: Fits, rows: pl.DataFrame, shares: list[Estimate]) -> pl.DataFrame:
    """From each drug's log dose in the mixture over its dose alone. `rows` has `cell` and sides."""
    on_ray = rows["side"].to_numpy() == 0 if "side" in rows.columns else True
    given = [(rows[f"side{slot}"].to_numpy() == 0) & on_ray for slot in (1, 2)]
    index = (shares[0].exp() + shares[1].exp()).log()
    columns = with_bounds("ci", index.value, fits.reach(index, rows["cell"]), given[0] & given[1])
    for slot, share, known in zip((1, 2), shares, given, strict=True):
        columns |= with_bounds(f"dri_{slot}", -share.value, fits.reach(share, rows["cell"]), known)
    return rows.with_columns(**columns)


def _out_of_range(subjects: dict[str, pl.Expr]) -> pl.Expr:
    """Such as: above the top dose of A alone and of the mixture."""

    def on(sign: int) -> pl.Expr:
        found = (pl.when(pl.col(side) == sign).then(name) for side, name in subjects.items())
        return sentences(found, " and of ")

    return sentences([f"{ABOVE} of " + on(1), f"{BELOW} of " + on(-1)], ", and ")


_ALONE = {f"side{slot}": pl.format("{} alone", f"drug{slot}") for slot in (1, 2)}


def at_effects(fits: Fits, names: pl.DataFrame, constant: pl.DataFrame) -> pl.DataFrame:
    """A row for each ray and effect. A grid keeps only its `main` ray, the most balanced one."""
    rays = _with_singles(fits.lines.filter(slot=RAY), fits).with_columns(
        cell="key", constant=pl.col("matrix").is_in(constant["matrix"].implode())
    )
    halfway = _along_rays(fits, rays.with_columns(effect=50))[0]
    imbalance = (pl.col("dose1") / pl.col("alone1") * pl.col("alone2") / pl.col("dose2")).log()
    merit = _FOR_A_MIXTURE_MORE * pl.col("doses") - imbalance.abs().fill_null(1e3)
    weakest = fits.cells["viability"].gather(halfway["cell"])
    rays = halfway.with_columns(merit=merit.round(6), weakest=weakest)
    rays = rays.sort("matrix", -pl.col("merit"), "weakest").select(
        "matrix", "line", "cell", "^single.$", "constant", main=pl.col("matrix").is_first_distinct()
    )
    effects = pl.DataFrame({"effect": sorted(HEADLINE_EFFECTS + _PLOTTED_EFFECTS)})
    rows = rays.with_columns(ray=pl.int_range(1, pl.len() + 1).over("matrix"))
    rows = rows.join(effects, how="cross", maintain_order="left_right").filter(
        pl.col("constant") | (pl.col("main") & pl.col("effect").is_in(HEADLINE_EFFECTS))
    )
    rows = _indices(fits, *_along_rays(fits, rows)).join(names, "matrix", maintain_order="left")
    where = _out_of_range(_ALONE | {"side": pl.lit("the mixture")})
    return rows.with_columns(note=pl.format("{}% effect lies {}.", "effect", where))


def _along_rays(fits: Fits, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Estimate]]:
    """Add the doses that give each `effect`, in the mixture and alone, and their sides."""
    left, found = 1 - rows["effect"].to_numpy() / 100, []
    for line, side in (("line", "side"), ("single1", "side1"), ("single2", "side2")):
        curve = fits.curves(rows[line])
        level = curve.top * left
        found.append(curve.reaching(level))
        rows = rows.with_columns(pl.Series(side, curve.side(level.value)))
    middle, *alone = found
    skew = middle.mapped(*_skews(fits, rows["line"].to_numpy(), middle.value))
    mixed = middle + skew, middle - skew
    for slot, dose, single in zip((1, 2), mixed, alone, strict=True):
        rows = rows.with_columns(
            pl.when(pl.col(side) == 0).then(finite(np.exp(x.value))).alias(f"{name}{slot}")
            for name, x, side in (("dose", dose, "side"), ("alone", single, f"side{slot}"))
        )
    return rows, [dose - single for dose, single in zip(mixed, alone, strict=True)]


def _skews(fits: Fits, lines: Integers, x: Floats) -> tuple[Floats, Floats]:
    """Half the log ratio of the doses at `x` along each ray, and how fast that changes."""
    points = fits.points.filter(pl.col("x").is_finite(), slot=RAY)
    own, at = points["line"].to_numpy(), points["x"].to_numpy()
    skew = np.log(fits.cells["level1"].to_numpy()[points["cell"].to_numpy()]) - at
    first, last = np.searchsorted(own, lines), np.searchsorted(own, lines, "right") - 1
    before = np.searchsorted(own * 1e3 + at, lines * 1e3 + x).clip(first + 1, last) - 1
    rate = (skew[before + 1] - skew[before]) / (at[before + 1] - at[before])
    return skew[before] + rate * (x - at[before]), rate


def at_mixtures(fits: Fits, names: pl.DataFrame) -> pl.DataFrame:
    """A row for each measured mixture, at the effect that it was measured to have."""
    every = fits.cells.filter(MIXED).select("cell", "matrix", dose1="level1", dose2="level2")
    rows = _with_singles(every, fits)
    seen, curves = fits.means(rows["cell"]), [fits.curves(rows[f"single{n}"]) for n in (1, 2)]
    doses = [np.log(rows[f"dose{slot}"].to_numpy()) for slot in (1, 2)]
    rows = rows.with_columns(
        *(pl.Series(f"side{n}", curve.side(seen.value)) for n, curve in enumerate(curves, 1)),
        effect=100 - 200 * seen.value / (curves[0].top.value + curves[1].top.value),
    )
    shares = [x - curve.reaching(seen) for x, curve in zip(doses, curves, strict=True)]
    rows = _indices(fits, rows, shares)

    def logs_at(viability: Floats) -> dict[str, Floats]:
        first, second = (x - c.dose_for(viability) for x, c in zip(doses, curves, strict=True))
        return {"ci": np.logaddexp(first, second), "dri_1": -first, "dri_2": -second}

    # Errors are even in viability, not in dose: near a plateau a bound runs far out.
    here, beside = logs_at(seen.value), logs_at(seen.value + 1e-7)
    for name, log in here.items():
        reach = (rows[f"{name}_upper"] / rows[name]).log().to_numpy() * 1e-7 / (beside[name] - log)
        rows = rows.with_columns(
            pl.when(pl.col(name).is_not_null())
            .then(finite(np.exp(logs_at(seen.value + sign * reach)[name])))
            .alias(f"{name}_{end}")
            for end, sign in (("lower", -1), ("upper", 1))
        )
    rows = every.join(rows.drop("matrix", "^dose.$"), "cell", "left", maintain_order="left")
    outside = pl.format("Its effect lies {}.", _out_of_range(_ALONE))
    note = pl.when(pl.col("side1").is_null()).then(pl.lit(_TOO_FEW)).otherwise(outside)
    return rows.join(names, "matrix", maintain_order="left").with_columns(note=note)


def headlines(fits: Fits, names: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    """For each matrix, `ci50`... with their bounds, and a `ci_note`."""
    table, main = names.select("matrix"), effects.filter("main")
    for effect in HEADLINE_EFFECTS:
        ends = {f"ci{effect}{end}": f"ci{end}" for end in ("", "_lower", "_upper")}
        own = main.filter(effect=effect).select("matrix", **ends, **{f"note{effect}": "note"})
        table = table.join(own, "matrix", "left", maintain_order="left")
    curved = pl.col("matrix").is_in(_with_singles(table, fits)["matrix"].implode())
    note = (
        pl.when(~curved)
        .then(pl.lit(_TOO_FEW))
        .when(~pl.col("matrix").is_in(main["matrix"].implode()))
        .then(pl.lit(f"It needs {FEWEST_DOSES} mixtures in which both doses rise together."))
        .otherwise(sentences([pl.col("^note.*$")]))
    )
    return table.with_columns(ci_note=note).drop("^note.*$")
