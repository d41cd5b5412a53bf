"""The class of each matrix, with its reason."""

from dataclasses import dataclass

import polars as pl

from isobole.quality.breakage import second_opinion
from isobole.quality.classifier import BAD, CLASSES, GOOD, MEDIUM, ClassifierSource, load_classifier
from isobole.quality.features import FEATURES, run_features
from isobole.quality.mqc import MQC_FEATURES
from isobole.quality.repeats import repeats_in_runs
from isobole.wells.matrices import Matrices

_FEWEST_CELLS = 3


@dataclass(frozen=True)
class MatrixQuality:
    matrices: pl.DataFrame
    """A row for each of `Matrices.matrices`, in its order, that describes its middle run."""
    runs: pl.DataFrame
    """The same columns for each of `Matrices.runs`."""


def check_matrices(matrices: Matrices, *, classifier: ClassifierSource = None) -> MatrixQuality:
    """Class each run. A matrix has its median run's class, or the worse of the middle two."""
    names = matrices.matrices.columns[1:]
    cells, owners = _grids(matrices)
    found = _classified(run_features(cells), classifier).join(_halving(cells), "run", "left")
    found = _reconsidered(found, cells, own_classifier=classifier is not None)
    found = found.with_columns(run=owners.gather(found["run"]))
    found = _middle(found, "run")
    runs = matrices.runs.select("run", "matrix", "batch", "block")
    for more, key in (
        (matrices.matrices, "matrix"),
        (found, "run"),
        (repeats_in_runs(matrices), "run"),
    ):
        runs = runs.join(more, key, "left", maintain_order="left")
    runs = runs.select(
        *("matrix", *names, "batch", "block", "qc_class", "p_bad"),
        _reason().alias("qc_reason"),
        pl.col("broken").fill_null(False),
        *("qc_confidence", *MQC_FEATURES),
        _mott_failures().alias("mott_failures"),
        "discordant_wells",
        pl.col("copied").is_not_null(),
        *FEATURES[len(MQC_FEATURES) :],
    ).cast({"cells": pl.Int64})
    return MatrixQuality(_middle_runs(runs), runs.drop("matrix"))


def _reconsidered(
    found: pl.DataFrame, cells: pl.DataFrame, *, own_classifier: bool
) -> pl.DataFrame:
    """Add `broken` and `smooth`. What a lab's own labels call Bad needs no further evidence."""
    if own_classifier:
        return found.with_columns(broken=pl.col("qc_class") == BAD, smooth=False)
    suspects = cells.join(found.filter(qc_class=BAD), "run", "semi", maintain_order="left")
    return found.join(second_opinion(suspects), "run", "left", maintain_order="left").with_columns(
        qc_class=pl.when("smooth").then(pl.lit(MEDIUM)).otherwise("qc_class"),
        qc_confidence=pl.when("smooth").then(1 - pl.col("p_bad")).otherwise("qc_confidence"),
    )


def _grids(matrices: Matrices) -> tuple[pl.DataFrame, pl.Series]:
    """Cells, and the run that each grid is from. Three drugs give a grid a dose of the third."""
    cells, owners = matrices.cells(), matrices.runs["run"]
    if 3 not in matrices.slots:
        return cells, owners
    place = ["run", "level3", "level1", "level2"]
    slices = matrices.combinations.filter(pl.col("level3") > 0).group_by(place)
    grids = slices.agg(pl.col("viability").mean()).sort(place)
    grids = grids.with_columns(number=pl.struct(place[:2]).rle_id() + len(owners))
    more = grids.unique("number", maintain_order=True)["run"]
    grids = grids.select("level1", "level2", "viability", run="number")
    return pl.concat([cells, grids], how="diagonal_relaxed"), pl.concat([owners, more])


def _middle(classed: pl.DataFrame, group: str) -> pl.DataFrame:
    """The row of median quality in each group; of two, the worse."""
    if classed[group].n_unique() == len(classed):  # Then a large screen's table is not copied.
        return classed
    severity = pl.col("qc_class").cast(pl.Enum(CLASSES))
    ranked = classed.sort(group, severity, "p_bad", nulls_last=True, maintain_order=True)
    return ranked.filter((pl.int_range(pl.len()) == severity.count() // 2).over(group))


def _classified(features: pl.DataFrame, classifier: ClassifierSource) -> pl.DataFrame:
    probabilities = load_classifier(classifier).probabilities(features)
    verdicts = {
        "qc_class": pl.Series(CLASSES).gather(probabilities.argmax(axis=1)),
        "p_bad": pl.Series(probabilities[:, CLASSES.index(BAD)]),
        "qc_confidence": pl.Series(probabilities.max(axis=1)),
    }
    judged = (pl.col("cells") >= _FEWEST_CELLS) & pl.col("mono_v").is_not_null()
    return features.with_columns(pl.when(judged).then(v).alias(n) for n, v in verdicts.items())


def _halving(cells: pl.DataFrame) -> pl.DataFrame:
    """Each run's untreated level, and whether both single agents pass through 50% viability."""
    value, first, second = pl.col("viability"), pl.col("level1") == 0, pl.col("level2") == 0
    edges = cells.filter(first | second)
    lowest = [value.filter(edge).min() for edge in (first & ~second, second & ~first)]
    return edges.group_by("run").agg(
        untreated=100 * value.filter(first & second).first(),
        halved=(lowest[0] <= 0.5) & (lowest[1] <= 0.5),
    )


def _mott_failures() -> pl.Expr:
    """The criteria of Mott et al. that fail. One that the design cannot test does not."""
    passes = {
        "control": pl.col("untreated").is_between(80, 120),
        "ic50": pl.col("halved"),
        "single_agent_range": pl.col("sa_min") > 20,
        "combination_range": pl.col("sa_matrix") > 25,
        "autocorrelation": pl.col("moran_p") < 0.05,
    }
    failures = (pl.when(~passed).then(pl.lit(name)) for name, passed in passes.items())
    return pl.concat_str(failures, separator="; ", ignore_nulls=True).replace("", None)


def _reason() -> pl.Expr:
    """The symptoms that are plain, or else the plainest, each measured against a telling size."""
    size = pl.col
    symptoms = [
        ("the untreated well reads {}%", size("untreated"), 100, 70),
        ("the lowest doses read {}%", size("start"), 100, 180),
        ("viability is {} points higher at high doses than at low", -size("fall"), 0, 20),
        ("a row or column is {} points out of line", size("stripe"), 0, 18),
        ("a well is {} points from all its neighbours", size("spike"), 0, 40),
        ("wells scatter by {} points around a smooth surface", size("misfit"), 0, 11),
        ("viability rises by up to {} points with dose", size("rise_max"), 0, 60),
    ]
    weights = [(value - sound) / (telling - sound) for _, value, sound, telling in symptoms]
    plain = pl.min_horizontal(pl.max_horizontal(weights), 1)
    told = [
        pl.when(
            pl.col("qc_class") != GOOD, weight >= plain, pl.col("smooth").ne_missing(True)
        ).then(pl.format(text, value.round().cast(pl.Int64, strict=False)))
        for (text, value, _, _), weight in zip(symptoms, weights, strict=True)
    ]
    verdict = (
        pl.when(qc_class=GOOD)
        .then(pl.lit("no sign of a technical fault"))
        .when("smooth")
        .then(pl.lit("smooth, but far from its single agents: check that both drugs went in"))
        .when(pl.col("qc_class").is_null())
        .then(pl.lit("not classed: too few doses to compare"))
    )
    count = pl.col("discordant_wells")
    apart = pl.when(count > 0).then(pl.format("wells over 0.5 from their replicates: {}", count))
    return pl.concat_str(verdict, *told, apart, "copied", separator="; ", ignore_nulls=True)


def _middle_runs(runs: pl.DataFrame) -> pl.DataFrame:
    counted = runs.with_columns(
        pl.col("discordant_wells").sum().over("matrix"),
        pl.col("copied").any().over("matrix"),
        pl.col("broken").all().over("matrix"),
        qc_runs=pl.col("qc_class").count().over("matrix"),
        bad_runs=(pl.col("qc_class") == BAD).sum().over("matrix"),
    )
    middle = _middle(counted, "matrix")
    tally = pl.when((pl.col("qc_runs") > 1) & (pl.col("bad_runs") > 0)).then(
        pl.format("Bad in {} of {} runs", "bad_runs", "qc_runs")
    )
    reason = pl.concat_str("qc_reason", tally, separator="; ", ignore_nulls=True)
    return middle.with_columns(qc_reason=reason).drop("matrix", "batch", "block")
