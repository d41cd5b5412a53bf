"""Repeats that disagree too much, and ones that agree too well."""

import polars as pl

from isobole.wells.addresses import ROW_NAMES
from isobole.wells.matrices import Matrices
from isobole.wells.schema import slots_of

DISAGREEMENT = 0.5

FEWEST_DISTINCT = 6  # Fewer values than this can recur by chance, or by clipping.


def discordant(table: pl.DataFrame, condition: list[str]) -> pl.Series:
    """BATCHIE's rule: both of two replicates that differ by over 0.5; of more, any so far from
    their median."""
    value = pl.col("viability")
    summary = table.group_by(condition).agg(median=value.median(), count=value.count())
    joined = table.select(*condition, value).join(
        summary, condition, "left", nulls_equal=True, maintain_order="left"
    )
    gap = (value - pl.col("median")).abs() * pl.when(count=2).then(2).otherwise(1)
    return joined.select(discordant=(gap > DISAGREEMENT + 1e-9).fill_null(False)).to_series()


def condition_columns(wells: pl.DataFrame) -> list[str]:
    """What makes wells with ordered pairs and levels replicates."""
    treatments = [f"{field}{slot}" for slot in slots_of(wells) for field in ("drug", "level")]
    return ["sample", "batch", *treatments]


def copied_plates(wells: pl.DataFrame) -> pl.DataFrame:
    """`plate, copied`: a note for each plate that shares all, or a line, of its values."""
    wells = wells.select("plate", "row", "column", value=pl.coalesce("signal", "viability"))
    wells = wells.drop_nulls(["plate", "value"])
    if wells.is_empty():
        return wells.select("plate", copied=pl.lit(None, pl.String))
    whole = _twins(wells, ["plate"], "value", pl.format("plate {}", "plate"))
    notes = [whole.select("plate", copied=pl.format("values copied to or from {}", "twin"))]
    placed = wells.drop_nulls("row").join(whole, "plate", "anti")
    letters = pl.col("row").replace_strict(dict(enumerate(ROW_NAMES, 1)), return_dtype=pl.String)
    for line, along, name in (("row", "column", letters), ("column", "row", pl.col("column"))):
        label = pl.format(f"{line} {{}} of plate {{}}", name, "plate")
        note = pl.format(f"{line} {{}} copied to or from {{}}", name, "twin")
        notes.append(_twins(placed, ["plate", line], along, label).select("plate", copied=note))
    return pl.concat(notes).unique("plate", keep="first", maintain_order=True)


def repeats_in_runs(matrices: Matrices) -> pl.DataFrame:
    """For each `run`: `discordant_wells`, and a note if its values are `copied`."""
    cell = ["run", *(f"level{slot}" for slot in matrices.slots)]
    wells = matrices.combinations
    cells = (
        wells.with_columns(discordant(wells, cell))
        .group_by(cell, maintain_order=True)
        .agg(
            pl.col("discordant").sum(),
            value=pl.col("viability").first(),
            repeated=pl.len() > 1,
            varied=pl.col("viability").min() < pl.col("viability").max(),
        )
    )
    distinct = pl.col("value").filter("repeated").n_unique()
    runs = cells.group_by("run").agg(
        discordant_wells=pl.col("discordant").sum(),
        identical=(distinct >= FEWEST_DISTINCT) & ~pl.col("varied").any(),
    )
    names = matrices.runs.select("run", "matrix").join(matrices.matrices, "matrix")
    label = pl.format("{} + {} on {}", "drug1", "drug2", "sample")
    twins = _twins(cells.with_row_index("at"), ["run"], "at", label, names)
    note = pl.when("identical").then(pl.lit("its replicates are exact copies"))
    return runs.join(twins, "run", "left").select(
        "run",
        "discordant_wells",
        copied=note.otherwise(pl.format("values copied to or from a run of {}", "twin")),
    )


def _twins(
    table: pl.DataFrame,
    key: list[str],
    order: str,
    label: pl.Expr,
    names: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """The groups whose `value`s, in `order`, are another group's, with the label of that `twin`."""
    groups = table.group_by(key).agg(pl.col("value").sort_by(order, "value"))
    groups = groups.filter(pl.col("value").list.n_unique() >= FEWEST_DISTINCT)
    groups = groups.filter(pl.len().over("value") > 1)
    if names is not None:
        groups = groups.join(names, key)
    own = pl.col("label")
    twin = pl.when(pl.int_range(pl.len()) == 0).then(own.last()).otherwise(own.first())
    return groups.sort(key).with_columns(label=label).select(*key, twin=twin.over("value"))
