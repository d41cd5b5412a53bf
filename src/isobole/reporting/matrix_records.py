"""The numbers behind each matrix's figures, worked out for many matrices at once."""

import polars as pl

from isobole.reporting.frames import (
    cell_frame,
    completed,
    dose_text,
    dose_titles,
    grid_room,
    grids,
    symmetric,
    with_every,
)
from isobole.reporting.isoboles import isoboles
from isobole.reporting.matrix_wells import REFERENCES, MatrixWells
from isobole.reporting.style import INK, rounded
from isobole.wells.frames import joined
from isobole.wells.typed import as_typed

_FITTED = ("fitted", "expected", "synergy", "synergy_sd", "synergy_lower", "synergy_upper")
_SHIFT_COLOURS = (INK, "#3b528b", "#21918c", "#4cae4f", "#c9a400")
_LEAST_SYNERGY_SCALE = 30
_CELLS_OF_WORDS = 30  # The room that the text and curves beside a grid take.

_INSIDE = (pl.col("dose1") > 0) & (pl.col("dose2") > 0)
_COMBINED = _INSIDE & pl.col("measured").is_not_null()


def grid_sizes(listed: pl.DataFrame, behind: MatrixWells) -> pl.DataFrame:
    """`matrix, size`: the room that each matrix's record takes, in cells."""
    grouped, analysis = behind.grouped, behind.analysis
    runs = grouped.runs.select("run", "matrix").join(listed, "matrix", "semi")
    sizes = (
        grouped.combinations.select("run", "level1", "level2")
        .join(runs, "run")
        .group_by("matrix")
        .agg(size=(pl.col("level1").n_unique() + 1) * (pl.col("level2").n_unique() + 1) + pl.len())
    )
    padded = pl.col("size") + _CELLS_OF_WORDS
    if analysis is None:
        return sizes.with_columns(padded)
    fitted = analysis.cells["matrix"].value_counts(name="size")
    return pl.concat([sizes, fitted]).with_columns(padded).group_by("matrix").sum()


def matrix_records(chosen: pl.DataFrame, behind: MatrixWells) -> pl.DataFrame:
    """A record for each row of `chosen`, which has `matrix, drug1, drug2, unit1, unit2`."""
    analysis, names = behind.analysis, chosen.select("matrix", "drug1", "drug2")

    def own(table: pl.DataFrame) -> pl.DataFrame:
        named = table.join(names, "matrix", maintain_order="left")
        return as_typed(named, behind.units).drop("drug1", "drug2")

    measured, wells = map(own, behind.of(chosen.select("matrix")))
    fits = None if analysis is None else own(analysis.cells)
    cells, wells = _cells(measured, fits), wells.with_columns(map(_shortened, ("dose1", "dose2")))
    tested = _at_tested_doses(cells)
    parts = [
        *(_measured(tested), _scored(tested), _listed(wells)),
        *(part(cells, slot) for part in (_alone, _ticks) for slot in (1, 2)),
        *(_replicates(wells, slot) for slot in (1, 2)),
    ]
    if analysis is not None and fits is not None:
        cells, tested = cells.drop_nulls("fitted"), tested.drop_nulls("fitted")
        parts += [_fitted(tested), _peak(tested, chosen), _landscape(cells), isoboles(cells)]
        both = analysis.curves.join(names, "matrix", "semi", maintain_order="left")
        for slot in (1, 2):
            curves = own(both.filter(slot=slot).rename({"dose": f"dose{slot}"}))
            parts += [_curve(curves, fits, slot), _shifts(cells, wells, slot)]
    return joined(chosen.select("matrix", *dose_titles()), "matrix", parts).drop("matrix")


def _cells(measured: pl.DataFrame, fits: pl.DataFrame | None) -> pl.DataFrame:
    """Each matrix's grid in percent: the model's if it was fitted, and otherwise as measured."""
    key = ["matrix", "dose1", "dose2"]
    doses = pl.col("dose1", "dose2").cast(pl.Float64).round_sig_figs(6)
    cells = measured.with_columns(doses)
    if fits is not None:
        fits = fits.select("matrix", doses, *_FITTED)
        fitted = fits.join(cells, key, "left")
        cells = pl.concat([fitted, cells.join(fits, "matrix", "anti")], how="diagonal_relaxed")
    return (
        cells.fill_nan(None)
        .with_columns(
            pl.col("^(measured|spread|fitted|expected)$").cast(pl.Float64) * 100,
            *map(_shortened, ("dose1", "dose2")),
        )
        .sort(key)
    )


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
    doses = tested.group_by("matrix").agg(_doses("doses"), **grid_room())
    return doses.join(_grids(tested, measured=rounded(pl.col("measured"))), "matrix")


def _scored(tested: pl.DataFrame) -> pl.DataFrame:
    """The measured excess over each reference, on one scale."""
    size = pl.max_horizontal(pl.col(*REFERENCES).abs()).max()
    ends = tested.group_by("matrix").agg(**symmetric(size, _LEAST_SYNERGY_SCALE))
    maps = (
        _grids(
            tested.filter(pl.col(name).count().over("matrix") > 0),
            **{f"over_{name}": rounded(pl.col(name), 0)},
        )
        for name in REFERENCES
    )
    return joined(ends.rename({"low": "score_low", "high": "score_high"}), "matrix", maps)


def _listed(wells: pl.DataFrame) -> pl.DataFrame:
    names = [name for name in wells.columns if name != "matrix" and wells[name].count()]
    lists = wells.with_columns(rounded(pl.col("viability") * 100)).group_by("matrix").agg(names)
    return lists.select("matrix", wells=pl.struct(names) if names else pl.lit(None))


def _peak(tested: pl.DataFrame, chosen: pl.DataFrame) -> pl.DataFrame:
    """The cell with the peak of synergy, where there surely is one."""
    ends = ["peak_dose1", "peak_dose2", "peak_synergy_lower"]
    peaks = with_every(chosen, ends, pl.Float64).filter(pl.col(ends[2]) > 0).select("matrix", *ends)
    is_peak = pl.all_horizontal(
        (pl.col(f"dose{n}") / pl.col(f"peak_dose{n}") - 1).abs() < 0.006 for n in (1, 2)
    )
    return tested.join(peaks, "matrix").group_by("matrix").agg(peak=cell_frame(is_peak))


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
        dose.alias(f"alone_doses{slot}"),
        rounded(measured).alias(f"alone{slot}"),
        rounded(pl.col("spread")).alias(f"alone_sd{slot}"),
    )


def _replicates(wells: pl.DataFrame, slot: int) -> pl.DataFrame:
    dose = pl.col(f"dose{slot}")
    edge = wells.filter(pl.col(f"dose{3 - slot}") == 0, dose > 0)
    return edge.group_by("matrix").agg(
        dose.alias(f"well_doses{slot}"), rounded(pl.col("viability") * 100).alias(f"well{slot}")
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
    edge = fits.filter(pl.col(f"dose{slot}") > 0, pl.col(f"dose{3 - slot}") == 0)
    points = (table.select("matrix", *shown, dose=f"dose{slot}") for table in (curves, edge))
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


def _shifts(cells: pl.DataFrame, wells: pl.DataFrame, slot: int) -> pl.DataFrame:
    """One drug's curve alone, and at a few doses of the other."""
    varied, held = pl.col(f"dose{slot}"), pl.col(f"dose{3 - slot}")
    curves = (
        cells.filter(varied > 0, _tested(3 - slot))
        .with_columns(rounded(pl.col("fitted", "measured", "spread")))
        .group_by("matrix", held, maintain_order=True)
        .agg(x=varied, y="fitted", seen="measured", sd="spread")
    )
    at_each = wells.filter(varied > 0).group_by("matrix", held)
    replicates = at_each.agg(well_x=varied, well_y=rounded(pl.col("viability") * 100))
    rank, most = pl.int_range(pl.len()), len(_SHIFT_COLOURS) - 1
    spread = _spread(rank, pl.max_horizontal(pl.len() - 1, 1), most).over("matrix")
    colour = rank.over("matrix").replace_strict(dict(enumerate(_SHIFT_COLOURS)), default=INK)
    return (
        curves.filter((held == 0) | spread)
        .with_columns(label=dose_text(held), colour=colour)
        .with_columns(
            of_wells=pl.col("label") + ", wells", of_means=pl.col("label") + ", mean ± sd"
        )
        .join(replicates, ["matrix", f"dose{3 - slot}"], "left", maintain_order="left")
        .group_by("matrix")
        .agg(pl.struct(pl.exclude(f"dose{3 - slot}", "matrix")).alias(f"shifts{slot}"))
    )
