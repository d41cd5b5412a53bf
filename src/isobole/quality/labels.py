"""A lab's labels for its matrices, as a table of `run, label`."""

import polars as pl

from isobole.errors import InputError, unknown
from isobole.notices import warn
from isobole.quality.classifier import CLASSES
from isobole.remedies import Option
from isobole.wells.checks import refuse
from isobole.wells.matrices import Matrices
from isobole.wells.names import fold, folded, listed_matrices
from isobole.wells.schema import MATRIX, Frame
from isobole.wells.table import as_pairs, order_pairs

_USUAL_COLUMNS = ("label", "qc_class", "mqc_class", "class", "quality")


def labels_by_well(grouped: Matrices, wells: pl.DataFrame, column: str | None) -> pl.DataFrame:
    """From a column of the wells that were grouped. One combination well can label its run."""
    labels = _labels(wells, column).gather(grouped.combinations["row"])
    return _agreed(grouped, grouped.combinations.select("run", labels))


def labels_by_pair(grouped: Matrices, frame: Frame, column: str | None) -> pl.DataFrame:
    """From a table with a row a matrix, or a row a run if it has their `batch` and `block`."""
    given = order_pairs(as_pairs(frame, measured=False))
    key = [*MATRIX, *(name for name in ("batch", "block") if name in given.columns)]
    given = given.select(*map(folded, key), _labels(given, column)).drop_nulls("label")
    runs = grouped.runs.join(grouped.matrices, "matrix").select("run", *map(folded, key))
    strangers = given.join(runs, key, "anti", nulls_equal=True)
    if len(strangers):
        names = listed_matrices(strangers)
        warn("no-wells", f"No wells for {len(strangers)} labelled matrices: {names}.")
    return _agreed(grouped, runs.join(given, key, nulls_equal=True).select("run", "label"))


def _labels(table: pl.DataFrame, column: str | None) -> pl.Series:
    columns = {fold(name): name for name in table.columns}
    wanted = _USUAL_COLUMNS if column is None else [fold(column)]
    name = next((columns[name] for name in wanted if name in columns), None)
    if name is None and column is not None:
        raise unknown("column", column, table.columns)
    if name is None:
        raise InputError(
            "There are no labels. Add a column named label that says Good, Medium or Bad, name "
            "another with ",
            *(Option("label_column"), ", or give a table of them with ", Option("labels"), "."),
        )
    text = folded(pl.col(name).cast(pl.String)).replace("", None)
    classes = {fold(known): known for known in CLASSES}
    refuse(table, ~text.is_in(list(classes)), name, "Write Good, Medium or Bad, or nothing.")
    return table.select(label=text.replace(classes)).to_series()


def _agreed(grouped: Matrices, labelled: pl.DataFrame) -> pl.DataFrame:
    labelled = labelled.drop_nulls().unique()
    disputed = labelled.filter(pl.col("run").is_duplicated()).join(grouped.runs, "run")
    if len(disputed):
        names = listed_matrices(grouped.matrices.join(disputed, "matrix", "semi"))
        raise InputError(f"These matrices have more than one label: {names}. Give each one.")
    return labelled
