"""`train-qc`: a matrix classifier from a lab's own labels."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated

import polars as pl

from isobole.api.opening import Source, read_wells
from isobole.errors import InputError, choose, listed, located
from isobole.io.options import ReadOptions
from isobole.io.read import FilePath, read_table
from isobole.io.write import replacing
from isobole.notices import Noted, note
from isobole.options import About, Preset, Seed, verb
from isobole.quality.classifier import CLASSES, Classifier
from isobole.quality.features import FEATURES, run_features
from isobole.quality.labels import labels_by_pair, labels_by_well
from isobole.quality.mqc import MQC_FEATURES
from isobole.quality.training import FOLDS, train
from isobole.screen.options import Rising
from isobole.wells.direction import as_falling
from isobole.wells.matrices import group_matrices
from isobole.wells.schema import Frame


@dataclass(frozen=True, repr=False)
class TrainedQc(Noted):
    classifier: Classifier
    """Give it, or the file that `write` makes, to `qc` or `analyze`."""
    mcc: float
    """The multiclass Matthews correlation in cross-validation: 1 is perfect, and 0 is chance."""
    importance: pl.DataFrame
    confusion: pl.DataFrame
    """For each `label`, how many held-out runs were given each class."""

    def write(self, path: FilePath) -> None:
        with replacing(path) as scratch:
            scratch.write_text(self.classifier.to_json(), encoding="utf-8")

    def __repr__(self) -> str:
        runs = self.confusion.drop("label").sum_horizontal().sum()
        return (
            f"Trained on {runs:,} labelled runs. Multiclass MCC in {FOLDS}-fold cross-validation: "
            f"{self.mcc:.2f}. Most important: {listed(self.importance['feature'].head(3))}."
        )


@verb
def train_qc(
    source: Source,
    *,
    labels: Annotated[
        Frame | FilePath | None,
        About("sample, drug1, drug2, label, if the wells have none.", "TABLE", typed=Path),
    ] = None,
    label_column: Annotated[
        str | None,
        About("The column that says Good, Medium or Bad.", "NAME", "label, qc_class or mqc_class"),
    ] = None,
    rising: Rising = None,
    preset: Preset = None,
    seed: Seed = 0,
    read_options: ReadOptions,
) -> TrainedQc:
    """Train AdaBoost on matrices labelled Good, Medium or Bad, as in a corrected matrices.csv."""
    names = FEATURES if preset is None else choose("preset", preset, {"paper": MQC_FEATURES})
    wells = read_wells(source, **vars(read_options))
    grouped = group_matrices(as_falling(wells, rising))
    if labels is None:
        labelled = labels_by_well(grouped, wells, label_column)
    elif isinstance(labels, str | PathLike):
        with located(labels):
            labelled = labels_by_pair(grouped, read_table(labels), label_column)
    else:
        labelled = labels_by_pair(grouped, labels, label_column)
    features = run_features(grouped.cells())
    table = features.join(labelled, "run").join(grouped.runs.select("run", "matrix"), "run")
    table = table.sort("run")
    if unlabelled := len(features) - len(table):
        note("unlabelled", f"Left out {unlabelled:,} runs that have no label.")
    _require_enough(table)
    training = train(table, table["label"], table["matrix"], list(names), seed)
    confusion = (
        pl.DataFrame([table["label"], training.held_out])
        .group_by("label")
        .agg((pl.col("held_out") == name).sum().alias(name) for name in CLASSES)
        .sort(pl.col("label").cast(pl.Enum(CLASSES)))
    )
    return TrainedQc(training.classifier, training.mcc, training.importance, confusion)


def _require_enough(table: pl.DataFrame) -> None:
    counts = {name: table.filter(label=name)["matrix"].n_unique() for name in CLASSES}
    if sum(count >= FOLDS for count in counts.values()) < 2:
        found = listed(f"{count} {name}" for name, count in counts.items())
        raise InputError(f"Label at least {FOLDS} matrices in each of two classes, not {found}.")
