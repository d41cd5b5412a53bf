"""Bliss, HSA, Loewe, ZIP, CSS and gamma for every well, run and matrix of a screen at once."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from isobole.synergy.curve_kernels import fit_curves
from isobole.synergy.curves import Curve, loewe
from isobole.synergy.texts import ABOVE, BELOW, sentences
from isobole.wells.frames import joined
from isobole.wells.levels import LEVEL_RATIO
from isobole.wells.matrices import Matrices, offsets

SCORES = ("bliss", "hsa", "loewe", "zip", "css", "gamma")

_FEWEST_DOSES = 3
_RAISED = 1.2  # A drug whose top dose gives more than this, and rises to it, raises the signal.
_PAIR = (1, 2)
_FEWEST_CONTROLS, _OFF_LEVEL, _PLAINLY = 3, 0.05, 4.0  # Wells, a share and standard errors.


@dataclass(frozen=True)
class Scores:
    """Positive is synergy, in points of viability; `gamma` is below 1 for synergy."""

    matrices: pl.DataFrame
    """`matrix`, the mean `viability` of the combinations, the scores, each drug's relative
    inhibition `ri_1` and `ic50_1`, and a `score_note` that says why any is missing."""
    runs: pl.DataFrame
    wells: pl.DataFrame
    """`row, run` and the scores of each well with several drugs."""


def classical_scores(grouped: Matrices) -> Scores:
    """A run's score is the mean over its dose combinations, and a matrix's the mean of its runs."""
    levels = _untreated_levels(grouped)
    grouped = _relative(grouped, levels)
    singles = grouped.singles.group_by("curve", "level", maintain_order=True).agg(
        pl.col("viability").mean(), wells=pl.len()
    )
    curves = single_agent_curves(singles)
    keys = ["run", *(f"level{slot}" for slot in grouped.slots)]
    cells = grouped.combinations.group_by(keys, maintain_order=True).agg(
        pl.col("viability").mean(), wells=pl.len()
    )
    cells = cells.join(grouped.runs.select("run", pl.col("^curve.$")), "run", maintain_order="left")
    for slot in grouped.slots:
        cells = _with_single_agent(cells, singles, curves, slot)
    alone = [pl.col(f"alone{slot}") for slot in grouped.slots]
    product = alone[0] * alone[1]
    if 3 in grouped.slots:
        product *= pl.when(level3=0).then(1.0).otherwise("alone3")
    cells = cells.with_columns(bliss=product).with_columns(
        hsa=pl.when(pl.col("bliss").is_not_null()).then(pl.min_horizontal(alone))
    )
    fitted, css = _from_curves(cells, curves)
    cells = cells.join(fitted, on=keys, how="left", maintain_order="left")
    runs = _run_scores(cells).join(css, on="run", how="left", maintain_order="left")
    runs = joined(runs, "run", [levels]).with_columns(pl.col("viability") * pl.col("untreated"))
    wells = grouped.combinations.join(cells.drop("viability"), on=keys, maintain_order="left")
    return Scores(
        matrices=_matrix_scores(grouped, runs, curves),
        runs=runs.select("run", "viability", *SCORES),
        wells=wells.select(
            "row", "run", *_excesses(), gamma=_finite(pl.col("viability") / pl.col("hsa"))
        ),
    )


def _untreated_levels(grouped: Matrices) -> pl.DataFrame:
    """`run, untreated`: 1, unless the run's or matrix's untreated wells plainly differ."""
    value, runs = pl.col("viability"), grouped.runs.select("run", "matrix", "control")
    gap, error = (value.median() - 1).abs(), value.std() / pl.len().sqrt()
    plain = (gap > pl.max_horizontal(_OFF_LEVEL, _PLAINLY * error)) & (value.median() > _OFF_LEVEL)
    level = pl.when(pl.len() >= _FEWEST_CONTROLS).then(
        pl.when(plain).then(value.median()).otherwise(1)
    )
    own = joined(runs, "control", [grouped.controls.group_by("control").agg(own=level)])
    few = own.filter(pl.col("own").is_null()).join(grouped.controls, "control")
    pooled = few.unique(["matrix", "row"]).group_by("matrix").agg(pooled=level)
    return joined(own, "matrix", [pooled]).select(
        "run", untreated=pl.coalesce("own", "pooled", 1.0)
    )


def _relative(grouped: Matrices, levels: pl.DataFrame) -> Matrices:
    if (levels["untreated"] == 1).all():
        return grouped
    uses = pl.concat(
        levels.with_columns(curve=grouped.runs[f"curve{slot}"]) for slot in grouped.slots
    )
    of_curves = uses.group_by("curve").agg(pl.col("untreated").median())
    combinations, singles = (
        joined(wells, key, [own])
        .with_columns(pl.col("viability") / pl.col("untreated"))
        .drop("untreated")
        for wells, key, own in (
            (grouped.combinations, "run", levels),
            (grouped.singles, "curve", of_curves),
        )
    )
    return replace(grouped, combinations=combinations, singles=singles)


def _fit(points: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """A curve for each of `keys` through its `level, viability, wells`, from a fixed `top`."""
    points = points.sort(*keys, "level").with_columns(
        x=pl.col("level").log10(), number=pl.struct(keys).rle_id()
    )
    starts = offsets(points["number"], points["number"].n_unique())
    curves = points[starts[:-1]].select(*keys, "top", low="x")
    x, counts, tops = points["x"].to_numpy(), np.diff(starts), curves["top"].to_numpy()
    high = x[starts[1:] - 1]
    centres = (x[starts[:-1]] + high) / 2
    out = np.empty((3, curves.height))
    fit_curves(
        (x - centres.repeat(counts)).round(9),  # So that every unit gives the very same numbers.
        points["viability"].to_numpy() - tops.repeat(counts),
        points["wells"].to_numpy().astype(float),
        starts,
        tops.copy(),
        out,
    )
    curves = curves.with_columns(
        high=high, doses=counts, bottom=out[0], slope=out[1], midpoint=out[2] + centres
    )
    inhibition = _curve(curves).mean_inhibition(curves["low"].to_numpy(), high)
    return curves.with_columns(ri=inhibition)


def _curve(table: pl.DataFrame, suffix: str = "") -> Curve:
    return Curve(*(table[field + suffix].to_numpy() for field in Curve._fields))


def _at(table: pl.DataFrame, x: pl.Series) -> pl.Series:
    return pl.Series(_curve(table).at(x.to_numpy()), nan_to_null=True)


def _finite(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_finite()).then(value)


def single_agent_curves(singles: pl.DataFrame) -> pl.DataFrame:
    viability = pl.col("viability").sort_by("level")
    rises = singles.group_by("curve").agg(
        rises=viability.last() > pl.max_horizontal(_RAISED, viability.first() + 0.1)
    )
    enough = singles.filter(pl.len().over("curve") >= _FEWEST_DOSES)
    curves = _fit(enough.with_columns(top=1.0), ["curve"])
    return curves.with_columns(ic50=_curve(curves).reaching(0.5)).join(rises, "curve")


def _with_single_agent(
    cells: pl.DataFrame, singles: pl.DataFrame, curves: pl.DataFrame, slot: int
) -> pl.DataFrame:
    """Add the drug's viability: on its `smooth` curve, and `alone`, as measured if it was."""
    own = cells.select(curve=f"curve{slot}", level=f"level{slot}")
    own = own.join(singles, on=["curve", "level"], how="left", maintain_order="left")
    own = own.join(curves, on="curve", how="left", maintain_order="left")
    own = own.with_columns(smooth=_at(own, own["level"].log10())).select(
        "smooth",
        alone=pl.coalesce("viability", "smooth"),
        beyond=(pl.col("level") / LEVEL_RATIO).log10() > pl.col("high"),
    )
    return cells.hstack(own.select(pl.all().name.suffix(str(slot))))


def _from_curves(cells: pl.DataFrame, curves: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Loewe's expectation and the ZIP score for each cell of a pair, and each run's CSS."""
    keys = cells.select("run", pl.col("^level.$")).columns
    if "level3" in keys:
        cells = cells.filter(level3=0)
    for slot in _PAIR:
        own = curves.select("curve", *Curve._fields, "rises")
        own = own.select(pl.all().name.suffix(str(slot)))
        cells = cells.join(own, on=f"curve{slot}", maintain_order="left")
    x1, x2 = (cells[f"level{slot}"].log10().to_numpy() for slot in _PAIR)
    expected = loewe(_curve(cells, "1"), x1, _curve(cells, "2"), x2)
    (along1, css1), (along2, css2) = _slices(cells, 1, 2), _slices(cells, 2, 1)
    fitted = cells.with_columns(loewe=expected).select(
        *keys,
        loewe=pl.when(~pl.col("rises1"), ~pl.col("rises2")).then("loewe"),
        zip=100 * (pl.col("smooth1") * pl.col("smooth2") - pl.mean_horizontal(along1, along2)),
    )
    return fitted, pl.concat([css1, css2]).group_by("run").agg(css=pl.col("ri").mean())


def _slices(cells: pl.DataFrame, varied: int, held: int) -> tuple[pl.Series, pl.DataFrame]:
    """Curves along one drug at each dose of the other: each cell's value, and half of the CSS."""
    points = cells.select(
        "run",
        "viability",
        "wells",
        level=f"level{varied}",
        held=f"level{held}",
        top=f"smooth{held}",
    )
    slices = _fit(points.filter(pl.len().over("run", "held") > 1), ["run", "held"])
    own = points.drop("top").join(slices, on=["run", "held"], how="left", maintain_order="left")

    runs = cells.select("run", *(pl.col(f + str(varied)).alias(f) for f in Curve._fields))
    ranges = slices.group_by("run").agg(pl.col("low").min(), pl.col("high").max())
    runs = runs.unique("run").join(ranges, "run")
    ec50 = runs.select(pl.col("midpoint").clip("low", "high")).to_series()
    readings = slices.join(runs.select("run", ec50=ec50, alone=_at(runs, ec50)), "run")
    readings = readings.select(
        "run", level="held", viability=_at(readings, readings["ec50"]), wells=1, top="alone"
    )
    return _at(own, own["level"].log10()).alias(f"along{varied}"), _fit(readings, ["run"])


def _excesses() -> list[pl.Expr]:
    expected = ("bliss", "hsa", "loewe")
    return [*((pl.col(name) - pl.col("viability")) * 100 for name in expected), pl.col("zip")]


def _run_scores(cells: pl.DataFrame) -> pl.DataFrame:
    stronger = pl.col("hsa")
    return cells.group_by("run", maintain_order=True).agg(
        pl.col("viability").mean(),
        *(excess.mean() for excess in _excesses()),
        gamma=_finite((pl.col("viability") * stronger).sum() / (stronger**2).sum()),
        unscored=pl.col("bliss").is_null().any(),
        beyond=pl.any_horizontal("^beyond.$").any(),
    )


def range_of(log_dose: pl.Expr, low: pl.Expr, high: pl.Expr, name: str) -> list[pl.Expr]:
    """A potency as a dose, or as `name`_range if it lies outside the tested log10 doses."""
    side = pl.when(log_dose > high).then(pl.lit(ABOVE))
    return [
        pl.when(log_dose.is_between(low, high)).then(10**log_dose).alias(name),
        side.when(log_dose < low).then(pl.lit(BELOW)).alias(f"{name}_range"),
    ]


def _matrix_scores(grouped: Matrices, runs: pl.DataFrame, curves: pl.DataFrame) -> pl.DataFrame:
    runs = runs.join(grouped.runs, "run", maintain_order="left")
    for slot in grouped.slots:
        own = curves.select("curve", "ri", "ic50", "low", "high", "rises")
        own = own.select(pl.all().name.suffix(str(slot)))
        runs = runs.join(own, on=f"curve{slot}", how="left", maintain_order="left")
    summary = runs.group_by("matrix").agg(
        pl.col("viability", *SCORES, "^ri.$").mean(),
        pl.col("^ic50.$").clip(-99, 99).median(),
        pl.col("^low.$").min(),
        pl.col("^high.$", "^curve.$").max(),
        pl.col("unscored", "beyond", "^rises.$").any(),
        rescaled=(pl.col("untreated") != 1).any(),
    )
    table = grouped.matrices.join(summary, "matrix", maintain_order="left")
    for_each_drug = (
        column
        for n in grouped.slots
        for column in (
            pl.col(f"ri{n}").alias(f"ri_{n}"),
            *range_of(pl.col(f"ic50{n}"), pl.col(f"low{n}"), pl.col(f"high{n}"), f"ic50_{n}"),
        )
    )
    notes = sentences(_reasons(grouped.slots))
    return table.select("matrix", "viability", *SCORES, *for_each_drug, score_note=notes)


def _reasons(slots: list[int]) -> list[pl.Expr]:
    triple = pl.col("drug3").is_not_null() if 3 in slots else pl.lit(False)
    reasons = []
    for n in slots:
        drug, unmeasured = f"drug{n}", pl.col(f"curve{n}").is_null()
        few = f"{{}} has fewer than {_FEWEST_DOSES} doses alone, too few for Loewe, ZIP and CSS."
        reasons.append(
            pl.when(unmeasured)
            .then(pl.format("{} has no single-agent wells in this sample.", drug))
            .when(pl.col(f"ri{n}").is_null() & ~triple)
            .then(pl.format(few, drug))
            .when(pl.col(f"rises{n}") & pl.col("loewe").is_not_null())
            .then(pl.format("{} raises the signal in some runs, which Loewe leaves out.", drug))
            .when(pl.col(f"rises{n}") & ~triple)
            .then(pl.format("{} raises the signal, so Loewe is undefined.", drug))
        )
    measured = pl.all_horizontal(
        pl.col(f"curve{n}").is_not_null() | pl.col(f"drug{n}").is_null() for n in slots
    )
    curved = pl.col("ri1").is_not_null() & pl.col("ri2").is_not_null() & ~triple
    others = {
        "Untreated wells are not at 1, so scores are relative to them.": pl.col("rescaled"),
        "Loewe, ZIP, CSS and the surface model are for two drugs.": triple,
        "Doses that were not measured alone have no Bliss or HSA.": pl.col("unscored") & measured,
        "ZIP and CSS need two combinations in a row or column.": curved & pl.col("zip").is_null(),
        "Some doses are above those measured alone, so curves are extrapolated.": pl.col("beyond"),
        "Gamma is undefined where a single agent leaves no signal.": pl.col("gamma").is_null()
        & pl.col("hsa").is_not_null(),
    }
    return reasons + [pl.when(holds).then(pl.lit(text)) for text, holds in others.items()]
