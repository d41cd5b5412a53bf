"""Wells as SynergyFinder's table."""

import math

import polars as pl

from isobole.errors import InputError
from isobole.notices import note, warn
from isobole.wells.matrices import Matrices, group_matrices
from isobole.wells.units import drug_units


def synergyfinder_table(wells: pl.DataFrame) -> pl.DataFrame:
    """One block for each run of a matrix, with its nearest single agents, in percent viability."""
    grouped = group_matrices(wells)
    if grouped.runs.is_empty():
        raise InputError("No well has two drugs, and SynergyFinder needs combinations.")
    runs = grouped.runs.join(grouped.matrices, on="matrix", maintain_order="left")
    parts = [grouped.combinations]
    if 3 in grouped.slots:
        faces = _faces(runs, grouped)
        runs = runs.filter(~pl.col("run").is_in(faces["pair"].implode()))
        parts.append(faces)
    for slot in grouped.slots:
        parts.append(_edge(runs, grouped, slot))
    parts.append(_corners(runs, grouped))
    levels = [f"level{slot}" for slot in grouped.slots]
    cells = pl.concat(
        (part.select("run", "viability", pl.col(r"^level\d$")) for part in parts), how="diagonal"
    )
    table = (
        runs.with_row_index("block_id", 1)
        .join(cells.with_columns(pl.col(levels).fill_null(0.0)), on="run")
        .sort("block_id", *levels, "viability")
    )
    _warn_of_gaps(table, levels)
    units = drug_units(wells)
    return table.select(
        "block_id",
        *(f"drug{slot}" for slot in grouped.slots),
        *(pl.col(f"level{slot}").alias(f"conc{slot}") for slot in grouped.slots),
        (100 * pl.col("viability")).round_sig_figs(14).alias("response"),
        *(
            pl.col(f"drug{slot}")
            .replace_strict(units, default="uM", return_dtype=pl.String)
            .str.replace("µ", "u")
            .alias(f"conc_unit{slot}")
            for slot in grouped.slots
        ),
        cell_line_name="sample",
    )


def _edge(runs: pl.DataFrame, grouped: Matrices, slot: int) -> pl.DataFrame:
    """Single agents at the block's doses; at all their doses if they are its own, or none match."""
    level = f"level{slot}"
    doses = grouped.combinations.select("run", level).unique().with_columns(used=True)
    used = pl.col("used").is_not_null()
    return (
        runs.select("run", curve=f"curve{slot}", source=f"singles{slot}")
        .join(grouped.singles.rename({"level": level}), on="curve")
        .join(doses, on=["run", level], how="left")
        .filter(used | ~used.any().over("run") | (pl.col("source") == "block"))
    )


def _faces(runs: pl.DataFrame, grouped: Matrices) -> pl.DataFrame:
    """The two-drug wells of each three-drug run, and the `pair` run that they come from."""
    place = ["sample", "batch", "block"]
    pairs = runs.filter(pl.col("drug3").is_null()).select(*place, "drug1", "drug2", pair="run")
    return pl.concat(
        (
            runs.drop_nulls("drug3")
            .select("run", *place, drug1=f"drug{one}", drug2=f"drug{other}")
            .join(pairs, on=[*place, "drug1", "drug2"], nulls_equal=True)
            .join(grouped.combinations.rename({"run": "pair"}), on="pair")
            .select(
                "run", "pair", "viability", **{f"level{one}": "level1", f"level{other}": "level2"}
            )
            for one, other in ((1, 2), (1, 3), (2, 3))
        ),
        how="diagonal",
    )


def _corners(runs: pl.DataFrame, grouped: Matrices) -> pl.DataFrame:
    """A block's own untreated wells; else the mean of the nearest; else 100%."""
    own = runs.filter(untreated="block").select("run", "control").join(grouped.controls, "control")
    means = grouped.controls.group_by("control").agg(pl.mean("viability"))
    rest = runs.join(own, on="run", how="anti").join(means, on="control", how="left")
    if absent := rest["viability"].null_count():
        note(
            "no-corner",
            f"{absent:,} blocks have no untreated well, so their corner is 100.",
        )
    corners = (part.select("run", pl.col("viability").fill_null(1.0)) for part in (own, rest))
    return pl.concat(corners)


def _warn_of_gaps(table: pl.DataFrame, levels: list[str]) -> None:
    full = math.prod(pl.col(level).n_unique() for level in levels)
    edges = pl.all_horizontal([(pl.col(level) == 0).sum() > 1 for level in levels])
    blocks = table.group_by("block_id").agg(whole=(pl.struct(levels).n_unique() == full) & edges)
    if gaps := (~blocks["whole"]).sum():
        warn(
            "gaps",
            f"{gaps:,} blocks are not full grids, so SynergyFinder will impute.",
        )
