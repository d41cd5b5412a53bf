"""The numbers behind each matrix's figures, worked out for many matrices at once."""

from dataclasses import replace

import polars as pl

from isobole.reporting.frames import completed, dose_text, grids, symmetric, with_every
from isobole.reporting.style import INK, literal, rounded
from isobole.screen.quality import Quality
from isobole.screen.synergies import Synergies
from isobole.wells.frames import joined

_FITTED = ("fitted", "expected", "synergy", "synergy_sd", "synergy_lower", "synergy_upper")
_SHIFT_COLOURS = (INK, "#3b528b", "#21918c", "#5ec962", "#d9b500")
_LEAST_SYNERGY_SCALE = 30
_CELLS_OF_WORDS = 30  # The room that the text and curves beside a grid take.

_INSIDE = (pl.col("dose1") > 0) & (pl.col("dose2") > 0)
_COMBINED = _INSIDE & pl.col("measured").is_not_null()


def grid_sizes(quality: Quality, analysis: Synergies | None) -> pl.DataFrame:
    """`matrix, size`: the room that each matrix's record takes, in cells."""
    runs = quality.grouped.runs.select("run", "matrix")
    sizes = (
        quality.grouped.combinations.select("run", "level1", "level2")
        .join(runs, "run")
        .group_by("matrix")
        .agg(size=(pl.col("level1").n_unique() + 1) * (pl.col("level2").n_unique() + 1))
    )
    padded = pl.col("size") + _CELLS_OF_WORDS
    if analysis is None:
        return sizes.with_columns(padded)
    fitted = analysis.cells.group_by("matrix").agg(size=pl.len())
    return pl.concat([sizes, fitted]).with_columns(padded).group_by("matrix").sum()


def matrix_records(
    chosen: pl.DataFrame, quality: Quality, analysis: Synergies | None
) -> pl.DataFrame:
    """A record for each row of `chosen`, which has `matrix, drug1, drug2, unit1, unit2`."""
    wanted = chosen.select("matrix")
    fits = None if analysis is None else analysis.cells.join(wanted, "matrix", "semi")
    cells = _cells(wanted, quality, fits)
    tested = _at_tested_doses(cells)
    parts = [
        _measured(tested),
        *(part(cells, slot) for part in (_alone, _ticks) for slot in (1, 2)),
    ]
    if analysis is not None and fits is not None:
        cells, tested = cells.drop_nulls("fitted"), tested.drop_nulls("fitted")
        curves = analysis.curves.join(wanted, "matrix", "semi")
        parts += [_fitted(tested), _landscape(cells), _isoboles(cells)]
        for slot in (1, 2):
            parts += [_curve(curves, fits, slot), _shifts(cells, slot)]
    return joined(chosen.select("matrix", *_dose_titles()), "matrix", parts).drop("matrix")


def _dose_titles() -> list[pl.Expr]:
    return [
        literal(pl.format("{} ({})", f"drug{n}", pl.col(f"unit{n}").fill_null("dose"))).alias(
            f"axis{n}"
        )
        for n in (1, 2)
    ]


def _cells(wanted: pl.DataFrame, quality: Quality, fits: pl.DataFrame | None) -> pl.DataFrame:
    """Each matrix's grid in percent: the model's if it was fitted, and otherwise as measured."""
    parts = []
    if fits is not None:
        parts.append(fits.select("matrix", "dose1", "dose2", "measured", *_FITTED))
        wanted = wanted.join(fits, "matrix", "anti")
    if wanted.height or not parts:
        runs = quality.grouped.runs.join(wanted, "matrix", "semi")
        wells = pl.col("wells")
        parts.append(
            replace(quality.grouped, runs=runs)
            .cells()
            .join(runs.select("run", "matrix"), "run")
            .group_by("matrix", dose1="level1", dose2="level2")
            .agg(measured=(pl.col("viability") * wells).sum() / wells.sum())
        )
    cells = pl.concat(parts, how="diagonal_relaxed").fill_nan(None)
    return cells.with_columns(
        pl.col("^(measured|fitted|expected)$").cast(pl.Float64) * 100,
        *map(_shortened, ("dose1", "dose2")),
    ).sort("matrix", "dose1", "dose2")


def _shortened(name: str) -> pl.Expr:
    """Three digits, unless two of a matrix's doses would then be the same."""
    dose, short = pl.col(name), pl.col(name).round_sig_figs(3)
    return pl.when((short.n_unique() == dose.n_unique()).over("matrix")).then(short).otherwise(dose)


def _tested(slot: int) -> pl.Expr:
    """Whether a cell's dose of one drug is 0, or was measured in a combination."""
    return (pl.col(f"dose{slot}") == 0) | _COMBINED.any().over("matrix", f"dose{slot}")


def _at_tested_doses(cells: pl.DataFrame) -> pl.DataFrame:
    return completed(cells.filter(_tested(1), _tested(2)), "matrix", "dose2", "dose1")


def _grids(cells: pl.DataFrame, **fields: pl.Expr) -> pl.DataFrame:
    return grids(cells, "matrix", "dose2", "dose1", **fields)


def _doses(prefix: str) -> list[pl.Expr]:
    return [pl.col(f"dose{n}").unique().sort().alias(f"{prefix}{n}") for n in (1, 2)]


def _measured(tested: pl.DataFrame) -> pl.DataFrame:
    doses = tested.group_by("matrix").agg(_doses("doses"))
    return doses.join(_grids(tested, measured=rounded(pl.col("measured"))), "matrix")


def _fitted(tested: pl.DataFrame) -> pl.DataFrame:
    synergy = pl.col("synergy")
    sure = pl.col("synergy_lower") * pl.col("synergy_upper") > 0
    digits = synergy.round().cast(pl.Int64).cast(pl.String).str.replace("-", "−")
    ends = tested.group_by("matrix").agg(**symmetric(synergy.abs().max(), _LEAST_SYNERGY_SCALE))
    # Eleven bands of colour, so that the middle one is neutral.
    high = pl.col("high")
    ends = ends.with_columns(
        half=high / 2, band=high / 5, first_band=-0.9 * high, last_band=0.9 * high
    )
    return _grids(
        tested,
        fitted=rounded(pl.col("fitted")),
        residual=rounded(pl.col("measured") - pl.col("fitted"), 0),
        synergy=rounded(synergy),
        reach=rounded(pl.col("synergy_upper") - synergy),
        marked=pl.when(sure).then(digits + "*").otherwise(digits).fill_null(""),
    ).join(ends, "matrix")


def _landscape(cells: pl.DataFrame) -> pl.DataFrame:
    inside = cells.filter(_INSIDE)
    inside = inside.filter(*(pl.col(f"dose{n}").n_unique().over("matrix") > 1 for n in (1, 2)))
    axes = inside.group_by("matrix").agg(
        *_doses("grid"),
        rounded(pl.col("fitted").max().clip(lower_bound=100) + 5, 0).alias("ceiling"),
        *(pl.col(f"dose{n}").filter(_COMBINED).alias(f"spots{n}") for n in (1, 2)),
    )
    return _grids(
        inside,
        landscape=rounded(pl.col("synergy")),
        landscape_sd=rounded(pl.col("synergy_sd")),
        surface=rounded(pl.col("fitted"), 0),
    ).join(axes, "matrix")


def _spread(rank: pl.Expr, count: pl.Expr, most: int) -> pl.Expr:
    """Keeps up to `most` of `count` things at even steps, back from the last. `rank` is from 1."""
    return (count - rank) % ((count + most - 1) // most) == 0


def _alone(cells: pl.DataFrame, slot: int) -> pl.DataFrame:
    dose, measured = pl.col(f"dose{slot}"), pl.col("measured")
    edge = cells.filter(pl.col(f"dose{3 - slot}") == 0, dose > 0, measured.is_not_null())
    return edge.group_by("matrix").agg(
        dose.alias(f"alone_doses{slot}"), rounded(measured).alias(f"alone{slot}")
    )


def _ticks(cells: pl.DataFrame, slot: int) -> pl.DataFrame:
    """Round numbers for a log axis: finer steps for a narrower range, and else its two ends."""
    dose, tick, low, high = (pl.col(name) for name in (f"dose{slot}", "tick", "low", "high"))
    ends = cells.filter(dose > 0).group_by("matrix").agg(low=dose.min(), high=dose.max())
    powers = pl.int_ranges(low.log10().floor().cast(int), high.log10().floor().cast(int) + 1)
    ticks = (
        ends.with_columns(power=powers)
        .explode("power")
        .join(pl.DataFrame({"step": [1, 2, 5]}), how="cross")
        .with_columns(tick=(pl.col("step") * 10.0 ** pl.col("power").cast(float)).round_sig_figs(1))
        .filter(tick.is_between(low, high), (pl.col("step") == 1) | (high < 100 * low))
        .group_by("matrix")
        .agg(tick.sort())
    )
    shown = pl.when(tick.list.len() > 1).then(tick).otherwise(pl.concat_list(low, high))
    return ends.join(ticks, "matrix", "left").select("matrix", shown.alias(f"ticks{slot}"))


def _curve(curves: pl.DataFrame, fits: pl.DataFrame, slot: int) -> pl.DataFrame:
    """With the tested doses too, or a steep curve would seem to miss its wells."""
    shown = {"fitted": "curve", "fitted_lower": "curve_lower", "fitted_upper": "curve_upper"}
    edge = fits.rename({f"dose{slot}": "dose"}).filter(
        pl.col("dose") > 0, pl.col(f"dose{3 - slot}") == 0
    )
    points = (table.select("matrix", "dose", *shown) for table in (curves.filter(slot=slot), edge))
    return (
        pl.concat(points, how="vertical_relaxed")
        .sort("matrix", "dose")
        .select(
            "matrix",
            pl.col("dose").cast(pl.Float64).round_sig_figs(3).alias(f"curve_doses{slot}"),
            *(rounded(100 * pl.col(old)).alias(f"{new}{slot}") for old, new in shown.items()),
        )
        .group_by("matrix")
        .all()
    )


def _shifts(cells: pl.DataFrame, slot: int) -> pl.DataFrame:
    """One drug's curve alone, and at a few doses of the other."""
    varied, held = pl.col(f"dose{slot}"), pl.col(f"dose{3 - slot}")
    curves = (
        cells.filter(varied > 0, _tested(3 - slot))
        .with_columns(rounded(pl.col("fitted")), rounded(pl.col("measured")))
        .group_by("matrix", held, maintain_order=True)
        .agg(x=varied, y="fitted", seen="measured")
    )
    rank, most = pl.int_range(pl.len()), len(_SHIFT_COLOURS) - 1
    spread = _spread(rank, pl.max_horizontal(pl.len() - 1, 1), most).over("matrix")
    colour = rank.over("matrix").replace_strict(dict(enumerate(_SHIFT_COLOURS)), default=INK)
    return (
        curves.filter((held == 0) | spread)
        .with_columns(label=dose_text(held), colour=colour)
        .group_by("matrix")
        .agg(pl.struct("x", "y", "seen", "label", "colour").alias(f"shifts{slot}"))
    )


def _isoboles(cells: pl.DataFrame) -> pl.DataFrame:
    """The doses that give one viability: as fitted, by Bliss, and on Loewe's straight line."""
    fitted = pl.col("fitted")
    floor = pl.max_horizontal(fitted.filter(pl.col(f"dose{n}") == 0).min() for n in (1, 2))
    both = pl.max_horizontal(fitted.min(), pl.col("expected").min())
    # Half viability if possible, but above all a level that leaves something to compare with.
    level = (
        pl.when(floor < 75)
        .then(floor + 5)
        .when(both < 85)
        .then(both + 5)
        .otherwise(fitted.min() + 15)
    )
    levels = cells.group_by("matrix").agg(level=((level / 10).ceil() * 10).clip(lower_bound=50))
    cells = cells.join(levels.filter(pl.col("level") < 100), "matrix", maintain_order="left")
    found = _crossings(cells, "fitted")
    ends = found.filter(~_INSIDE).filter(pl.len().over("matrix") == 2)
    titles = levels.select("matrix", isobole=pl.format("{}% viability", pl.col("level").cast(int)))
    lines = {"isobole": found, "bliss": _crossings(cells, "expected"), "loewe": ends}
    drawn = [
        points.group_by("matrix").agg(pl.col(f"dose{n}").alias(f"{name}{n}") for n in (1, 2))
        for name, points in lines.items()
    ]
    return joined(drawn[0], "matrix", [*drawn[1:], titles])


def _crossings(cells: pl.DataFrame, surface: str) -> pl.DataFrame:
    """Where each row and column of the grid first falls to `level`, in order round the origin."""
    value, level, found = pl.col(surface), pl.col("level"), []
    for varied, held in (("dose1", "dose2"), ("dose2", "dose1")):
        dose, last = pl.col(varied), pl.col(varied).shift()
        share = (value.shift() - level) / (value.shift() - value)
        between = pl.when(last > 0).then(last * (dose / last) ** share).otherwise(dose * share)
        found.append(
            cells.sort("matrix", held, varied)
            .with_columns(between.round_sig_figs(3).alias(varied), inner=dose > 0)
            .filter(value <= level)
            .unique(["matrix", held], keep="first")
            .filter("inner")
            .select("matrix", "dose1", "dose2")
        )
    return pl.concat(found).sort("matrix", pl.col("dose1") / pl.col("dose2"))


def predicted_records(chosen: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """A record for each row of `chosen`: `matrix, sample, drug1, drug2, unit1, unit2`."""
    keys = ["sample", "drug1", "drug2"]
    cells = with_every(predictions, ["synergy"], pl.Float64)
    cells = cells.select(*keys, "dose1", "dose2", "predicted", "synergy")
    swapped = cells.rename({f"{n}{a}": f"{n}{3 - a}" for n in ("drug", "dose") for a in (1, 2)})
    cells = (
        pl.concat([cells, swapped], how="diagonal")
        .join(chosen.select("matrix", *keys), keys)
        .with_columns(map(_shortened, ("dose1", "dose2")))
        .unique(["matrix", "dose1", "dose2"])
    )
    cells = completed(cells, "matrix", "dose2", "dose1")
    synergy = pl.col("synergy")
    ends = symmetric(synergy.abs().max(), _LEAST_SYNERGY_SCALE)
    parts = [
        cells.group_by("matrix").agg(*_doses("doses"), **ends),
        _grids(cells, predicted=rounded(100 * pl.col("predicted"))),
        _grids(cells.filter(synergy.count().over("matrix") > 0), synergy=rounded(synergy)),
    ]
    return joined(chosen.select("matrix", *_dose_titles()), "matrix", parts).drop("matrix")
