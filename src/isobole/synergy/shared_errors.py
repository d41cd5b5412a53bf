"""Errors that matrices share: a wrong single agent, or a plate or batch that is off.

Each moves all the combinations that depend on it alike, so the median over those matrices shows
it, while the few true interactions among them do not count.
"""

from typing import NamedTuple

import polars as pl

from isobole.numerics.robust import MAD_TO_SD
from isobole.wells.frames import joined
from isobole.wells.matrices import Matrices

SINGLE_AGENT, PLATE, BATCH = "single agent", "plate", "batch"

_PASSES = 8
_CELLS_A_PIECE = 50_000
_FEWEST_MATRICES = 3
_FEWEST_OWNERS = 6  # So many drugs, plates or batches show how large such errors usually are.
_MANY_MATRICES, _MANY_IF_MEASURED_ONCE = 10, 4  # So many show an unusual error by themselves.
_CLEAR = 3.0  # Standard errors.
_MEDIAN_VARIANCE = 1.5  # Over that of a mean.
_LEAST_SCATTER = 2.0
_REPLICATED_SD = 5.0  # Points: the usual sd between runs.
_UNEVEN = 0.25  # An error moves a combination more where more cells are alive.
_PLACE = pl.struct("matrix", "row", "column")
_NAMES = ("kind", "sample", "name", "dose")


class SharedErrors(NamedTuple):
    parts: pl.DataFrame
    """The fits' `parts`, each with the `shift` that it owes to them, in points, and `shift_sd`."""
    suspects: pl.DataFrame
    """`kind, sample, name, dose, matrices, shift, shift_sd` for each that is clearly off."""
    blamed: pl.DataFrame
    """`matrix, suspect`: the one that moves a matrix most."""


def no_shared_errors(parts: pl.DataFrame) -> SharedErrors:
    texts = dict.fromkeys(_NAMES[:3], pl.String())
    numbers = {"dose": pl.Float64(), "matrices": pl.UInt32(), "shift": pl.Float64()}
    return SharedErrors(
        parts.with_columns(shift=0.0, shift_sd=0.0),
        pl.DataFrame(schema=texts | numbers | {"shift_sd": pl.Float64()}),
        pl.DataFrame(schema={"matrix": pl.UInt32, "suspect": pl.String}),
    )


def estimate_shared_errors(
    parts: pl.DataFrame, sound: pl.DataFrame, grouped: Matrices, wells: pl.DataFrame, least: float
) -> SharedErrors:
    """Fit them all at once to the `sound` matrices, by median polish. A suspect is `least` off."""
    numbered = parts.with_row_index("cell")
    pieces, sources = _in_pieces(numbered, sound, grouped, wells)
    if not pieces or not (sources["matrices"] >= _FEWEST_MATRICES).any():
        return no_shared_errors(parts)
    sources = sources.with_columns(shift=0.0)
    for step in range(_PASSES):
        # Two or three sources may each claim a cell's whole excess, so each takes half a step.
        found = _estimated(pl.concat(_medians(links, sources) for links in pieces), sources)
        pace = 0.5 if step < _PASSES - 1 else 0.0
        sources = found.with_columns(
            shift=pl.col("shift") + pace * (pl.col("best") - pl.col("shift"))
        )
    size = pl.col("shift").abs()
    suspects = sources.filter(size >= least, size >= _CLEAR * pl.col("shift_sd"), size > 0)
    variance = pl.col("shift_sd") ** 2 + (_UNEVEN * pl.col("shift")) ** 2
    sums, blamed = [], []
    for piece in pieces:
        links = piece.with_columns(sources.select("shift", "shift_sd")[piece["source"]])
        sums.append(links.group_by("cell").agg(pl.col("shift").sum(), variance.sum().sqrt()))
        blamed.append(_blamed(links, suspects, least))
    shifted = joined(numbered, "cell", [pl.concat(sums)]).drop("cell")
    return SharedErrors(
        shifted.with_columns(pl.col("shift", "shift_sd").fill_null(0)),
        suspects.sort(size, *_NAMES, descending=True).select(*_NAMES, "matrices", "^shift.*$"),
        pl.concat(blamed),
    )


def _in_pieces(
    cells: pl.DataFrame, sound: pl.DataFrame, grouped: Matrices, wells: pl.DataFrame
) -> tuple[list[pl.DataFrame], pl.DataFrame]:
    """The links of a few samples at a time, to save memory, and all sources. None spans samples."""
    sizes = cells.group_by("matrix").len().join(sound.select("matrix", "sample"), "matrix")
    samples = sizes.group_by("sample").agg("matrix", pl.col("len").sum()).sort("sample")
    samples = samples.with_columns(piece=pl.col("len").cum_sum() // _CELLS_A_PIECE)
    pieces = []
    sources: list[pl.DataFrame] = []
    for piece in samples.partition_by("piece"):
        own = cells.join(piece.select("matrix").explode("matrix"), "matrix", "semi")
        links, found = _links(own, grouped, wells)
        own = own.select("cell", "matrix", "synergy", place=_PLACE.rank("dense"))
        numbered_on = pl.col("source") + sum(map(len, sources))
        pieces.append(joined(links.with_columns(numbered_on), "cell", [own]))
        sources.append(found.with_columns(numbered_on))
    return pieces, pl.concat(sources) if sources else pl.DataFrame()


def _links(
    cells: pl.DataFrame, grouped: Matrices, wells: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`cell, source` for all that a cell depends on, and those sources."""
    runs = grouped.runs.select("run", "matrix", "batch", "curve1", "curve2")
    cells = cells.select("cell", "run", "dose1", "dose2").join(runs, "run")
    cells = cells.join(grouped.matrices, "matrix")
    # The first of its wells names a single agent's dose, or its curve if the dose was not measured.
    levels = grouped.singles.group_by("curve", dose="level").agg(
        own=pl.col("row").min(), once=pl.len() == 1
    )
    curves = levels.group_by("curve").agg(pl.col("own").min().alias("any"))
    found = [
        cells.select(
            "cell", "matrix", "sample", name=f"drug{n}", dose=f"dose{n}", curve=f"curve{n}"
        )
        .join(levels, ["curve", "dose"], "left")
        .join(curves, "curve")
        .select("cell", "matrix", "sample", "name", "dose", "once", first=pl.coalesce("own", "any"))
        .with_columns(kind=pl.lit(SINGLE_AGENT))
        for n in (1, 2)
    ]
    if "plate" in wells.columns:
        mixed = grouped.combinations.join(cells, "run", "semi")
        plates = mixed.with_columns(name=wells["plate"].gather(mixed["row"]))
        plates = plates.group_by("run", dose1="level1", dose2="level2").agg(pl.col("name").min())
        on_plates = cells.join(plates, ["run", "dose1", "dose2"])
        found.append(on_plates.select("cell", "matrix", "sample", "name", kind=pl.lit(PLATE)))
    found.append(cells.select("cell", "matrix", "sample", name="batch", kind=pl.lit(BATCH)))
    keys = [*_NAMES, "first"]
    links = pl.concat(found, how="diagonal").drop_nulls("name")
    sources = links.group_by(keys).agg(pl.col("once").any(), matrices=pl.col("matrix").n_unique())
    sources = sources.sort(keys).with_row_index("source")
    links = links.join(sources, keys, nulls_equal=True).select("cell", "source")
    return links.sort("cell", "source"), sources


def _medians(links: pl.DataFrame, sources: pl.DataFrame) -> pl.DataFrame:
    """Over each `source`'s matrices, the `median` excess that nothing else explains, and its `gap`.

    What a matrix also shows in runs that do not depend on the source is no error of that source.
    """
    left, shift, value = pl.col("left"), pl.col("shift"), pl.col("value")
    table = links.with_columns(shift=sources["shift"].gather(links["source"]))
    table = table.with_columns(left=pl.col("synergy") - shift.sum().over("cell"))
    runs = table.unique("cell", keep="first", maintain_order=True)
    elsewhere: pl.Expr = pl.lit(0.0)
    if runs["place"].max() != len(runs):  # Some combination was measured in several runs.
        runs = runs.group_by("place").agg(total=left.sum(), runs=pl.len())
        table = table.join(runs, "place", maintain_order="left")
        others = pl.col("runs") - pl.len().over("place", "source")
        total = pl.col("total") - left.sum().over("place", "source")
        elsewhere = pl.when(others > 0).then(total / others)
    means = table.with_columns(value=left + shift, elsewhere=elsewhere).group_by("source", "matrix")
    return (
        means.agg(value.mean(), pl.col("elsewhere").mean().fill_null(0))
        .with_columns(value - _within(pl.col("elsewhere"), value))
        .group_by("source")
        .agg(median=_broad_median(value), gap=(value - value.median()).abs().median())
    )


def _estimated(medians: pl.DataFrame, sources: pl.DataFrame) -> pl.DataFrame:
    """The sources, each with the `best` estimate of its shift, and `shift_sd`."""
    count, median = pl.col("matrices"), pl.col("median")
    table = joined(sources.drop("median", "gap", strict=False), "source", [medians])
    known = count >= _FEWEST_MATRICES
    gap = (pl.col("gap") * count / (count - 1.2)).filter(known).median()  # Medians hug few values.
    scatter = (MAD_TO_SD * gap).clip(lower_bound=_LEAST_SCATTER).over("kind")
    # Only a difference from the other plates or batches says that one is off.
    middle = [median.filter(known).quantile(0.5, way).over("kind") for way in ("lower", "higher")]
    usual = pl.lit(0.0).clip(*middle) * (pl.col("kind") != SINGLE_AGENT)
    table = table.with_columns(
        median=median - _within(usual, median), error=_MEDIAN_VARIANCE * scatter**2 / count
    )
    error = pl.col("error")
    owners = pl.col("name").filter(known).n_unique().over("kind")
    typical = (
        (MAD_TO_SD * median.abs().filter(known).median()) ** 2 - error.filter(known).median()
    ).over("kind")
    typical = pl.when(owners >= _FEWEST_OWNERS).then(typical.clip(lower_bound=0)).otherwise(0.0)
    exposed = count >= pl.when("once").then(_MANY_IF_MEASURED_ONCE).otherwise(_MANY_MATRICES)
    prior = pl.max_horizontal(typical, pl.when(exposed).then(median**2 - _CLEAR**2 * error))
    # A source that cannot be judged may be one of the few that are far off.
    anywhere = ((median**2 - error).filter(known).mean()).over("kind")
    prior = (
        pl.when(known | (typical == 0)).then(prior).otherwise(pl.max_horizontal(prior, anywhere))
    )
    # A replicated single agent is off by no more than runs differ. What its few partners share
    # beyond that is the drug's own doing, as in a screen of promising pairs.
    is_steady = (pl.col("kind") == SINGLE_AGENT) & ~pl.col("once") & (count < _MANY_MATRICES)
    beyond = (pl.max_horizontal(prior, median**2) - _REPLICATED_SD**2).clip(lower_bound=0)
    prior = pl.when(is_steady).then(prior.clip(upper_bound=_REPLICATED_SD**2)).otherwise(prior)
    error += pl.when(is_steady).then(beyond).otherwise(0.0)
    trust = pl.when(known).then(prior / (prior + error)).otherwise(0.0).fill_null(0)
    return table.with_columns(
        best=(trust * median).fill_null(0), shift_sd=((1 - trust) * prior).sqrt()
    )


def _broad_median(value: pl.Expr) -> pl.Expr:
    """The mean of the central quarter. A plain median hands on one fit's chance error whole."""
    count = pl.len()
    dropped = pl.min_horizontal((3 * count + 7) // 8, (count - 1) // 2)
    return value.sort().slice(dropped, count - 2 * dropped).mean()


def _within(value: pl.Expr, bound: pl.Expr) -> pl.Expr:
    """`value`, kept between 0 and `bound`."""
    return value.clip(pl.min_horizontal(bound, 0), pl.max_horizontal(bound, 0))


def suspect_name() -> pl.Expr:
    alone = pl.when(kind=SINGLE_AGENT).then(pl.format("{} alone", "name"))
    return alone.otherwise(pl.format("{} {}", "kind", "name"))


def _blamed(links: pl.DataFrame, suspects: pl.DataFrame, least: float) -> pl.DataFrame:
    named = suspects.select("source", suspect=suspect_name())
    return (
        links.join(named, "source")
        .group_by("matrix", "suspect")
        .agg(pl.col("shift").sum().abs())
        .join(links.group_by("matrix").agg(len=pl.col("cell").n_unique()), "matrix")
        .filter(pl.col("shift") >= least * pl.col("len"))
        .sort("shift", "suspect")
        .group_by("matrix")
        .agg(pl.col("suspect").last())
    )
