"""The wells behind each matrix, and their mean and spread at each pair of doses."""

import polars as pl

from isobole.reporting.blocks import Column
from isobole.reporting.frames import narrowed, with_every
from isobole.screen.quality import Quality
from isobole.screen.synergies import Synergies
from isobole.wells.matrices import Matrices

REFERENCES = ("bliss", "loewe", "hsa")
_LABELS = ("plate", "well", "batch", "block", "replicate")
WELL_COLUMNS = (
    Column("dose1", "{heading1}", "dose"),
    Column("dose2", "{heading2}", "dose"),
    Column("viability", "Viability %", "number"),
    *(Column(name, name.title()) for name in _LABELS),
    Column("flag", "Flag"),
)

_MOST_SHARED = 12  # A big screen's single agents and controls have hundreds of wells at a dose.
_CELL = ["matrix", "dose1", "dose2"]


class MatrixWells:
    def __init__(self, quality: Quality, analysis: Synergies | None) -> None:
        self.analysis, self.units = analysis, quality.reading.units
        self.grouped = (analysis or quality).grouped
        self._table = quality.checked if analysis is None else analysis.wells
        if analysis is None:
            self._scores = quality.excess
        else:
            self._scores = narrowed(self._table, REFERENCES).with_row_index("row")

    def of(self, wanted: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The cells and the wells of the pairs among the `matrix` of `wanted`.

        A cell has `matrix, dose1, dose2`, the mean `measured` of all its wells, their sd `spread`,
        and the excess over each of `REFERENCES`. A well has `matrix`, `WELL_COLUMNS`, and its
        `index` among those of the result.
        """
        table, grouped = self._table, self.grouped
        pairs = with_every(grouped.matrices, ["drug3"], pl.String).filter(pl.col("drug3").is_null())
        runs = grouped.runs.join(pairs.join(wanted, "matrix", "semi"), "matrix", "semi")
        mixed = grouped.combinations.join(runs.select("run", "matrix"), "run")
        mixed = mixed.select("matrix", "row", "viability", dose1="level1", dose2="level2")
        mixed = mixed.join(self._scores.join(mixed, "row", "semi"), "row", "left")
        inside = mixed.group_by(_CELL).agg(*_sums(), pl.col(*REFERENCES).mean())
        edges, shared = zip(*_edges(grouped, runs), strict=True)
        edge = pl.concat(edges).group_by(_CELL).sum()
        count, total = pl.col("count"), pl.col("total")
        variance = (pl.col("squares") - total**2 / count).clip(lower_bound=0) / (count - 1)
        cells = pl.concat([inside, edge], how="diagonal").select(
            *_CELL,
            *REFERENCES,
            measured=total / count,
            spread=pl.when(count > 1).then(variance.sqrt()),
        )
        wells = pl.concat([mixed.drop(REFERENCES), *shared], how="diagonal")
        wells = wells.unique(["matrix", "row"]).sort(
            "matrix", pl.col("dose1") * pl.col("dose2") == 0, "dose1", "dose2", "row"
        )
        # With no column it would have no rows.
        labels = narrowed(table, ("viability", "outlier", *_LABELS))[wells["row"]]
        labels = with_every(labels, _LABELS, pl.String)
        labels = with_every(labels, ["outlier"], pl.Boolean).select(
            pl.col(_LABELS).cast(pl.String), flag=pl.when("outlier").then(pl.lit("outlier"))
        )
        return cells, wells.hstack(labels).rename({"row": "index"})


def _sums() -> list[pl.Expr]:
    value = pl.col("viability")
    return [pl.len().alias("count"), value.sum().alias("total"), (value**2).sum().alias("squares")]


def _edges(grouped: Matrices, runs: pl.DataFrame) -> list[tuple[pl.DataFrame, pl.DataFrame]]:
    """For each drug alone and the untreated corner: sums over its wells, and a few of those."""
    untreated = grouped.controls.select("row", "viability", curve="control", level=0.0)
    sources = {
        "curve1": (grouped.singles, pl.col("level"), pl.lit(0.0)),
        "curve2": (grouped.singles, pl.lit(0.0), pl.col("level")),
        "control": (untreated, pl.lit(0.0), pl.lit(0.0)),
    }
    found = []
    for link, (wells, first, second) in sources.items():
        users = runs.select("matrix", curve=link).unique()
        groups = wells.join(users, "curve", "semi").sort("row").group_by("curve", "level")
        few = groups.head(_MOST_SHARED).select("curve", "level", "row", "viability")
        sums, listed = (
            users.join(part, "curve").with_columns(dose1=first, dose2=second).drop("curve", "level")
            for part in (groups.agg(_sums()), few)
        )
        found.append((sums, listed))
    return found
