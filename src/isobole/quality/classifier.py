"""Boosted trees as plain data: reading, writing and evaluating them."""

import functools
import json
from dataclasses import asdict, dataclass
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax

from isobole.errors import InputError
from isobole.io.cells.opening import reading
from isobole.numerics.arrays import Floats, Integers
from isobole.quality.features import FEATURES
from isobole.quality.tree_kernels import leaves_of

GOOD, MEDIUM, BAD = CLASSES = ("Good", "Medium", "Bad")

_FORMAT, _VERSION = "isobole-qc-classifier", 1
_RUNS_AT_ONCE = 4096


@dataclass(frozen=True)
class Tree:
    """Node i sends a run to `left[i]` if its `feature[i]` is at most `threshold[i]`, and otherwise
    to `right[i]`. A leaf has `left` -1, and gives the tree's `weight` to the class `vote[i]`."""

    weight: float
    feature: list[int]
    threshold: list[float]
    left: list[int]
    right: list[int]
    vote: list[int]

    def votes(self, values: Floats) -> Integers:
        """Each run's class."""
        nodes = map(np.array, (self.feature, self.threshold, self.left, self.right))
        return np.take(self.vote, leaves_of(values, *nodes))

    def is_sound(self, features: int) -> bool:
        nodes = zip(self.feature, self.threshold, self.left, self.right, self.vote, strict=True)
        return (
            self.weight > 0
            and len(self.left) > 0
            and all(
                isinstance(threshold, int | float)
                and all(isinstance(index, int) for index in (feature, left, right, vote))
                and 0 <= vote < len(CLASSES)
                and (left < 0 or (0 <= feature < features and node < left < right < len(self.left)))
                for node, (feature, threshold, left, right, vote) in enumerate(nodes)
            )
        )


@dataclass(frozen=True, repr=False)
class Classifier:
    """AdaBoost's trees, and the linear map from their shares of the vote to log probabilities."""

    features: list[str]
    trees: list[Tree]
    slopes: list[list[float]]
    intercepts: list[float]

    def vote_shares(self, features: pl.DataFrame) -> Floats:
        values = feature_array(features, self.features)
        votes = np.zeros((len(values), len(CLASSES)))
        for start in range(0, len(values), _RUNS_AT_ONCE):
            part = values[start : start + _RUNS_AT_ONCE]
            runs = start + np.arange(len(part))
            for tree in self.trees:
                votes[runs, tree.votes(part)] += tree.weight
        return votes / sum(tree.weight for tree in self.trees)

    def probabilities(self, features: pl.DataFrame) -> Floats:
        """For each row, the probability of each of `CLASSES`."""
        scores = self.vote_shares(features) @ np.array(self.slopes).T + self.intercepts
        return softmax(scores, axis=1)

    def to_json(self) -> str:
        stored = {"format": _FORMAT, "version": _VERSION, **asdict(self)}
        return json.dumps(stored, separators=(",", ":")) + "\n"


ClassifierSource = Classifier | str | PathLike[str] | None
"""A classifier, the file that `train-qc` wrote, or None for the one that is shipped."""


def feature_array(features: pl.DataFrame, names: list[str]) -> Floats:
    """What the trees see. A missing untreated well counts as a perfect one; other gaps are -1."""
    filled = features.with_columns(pl.col("dmso_v").fill_null(100.0)).select(names).fill_null(-1.0)
    return filled.cast(pl.Float32).to_numpy(order="c")


def load_classifier(source: ClassifierSource = None) -> Classifier:
    if source is None:
        return _shipped()
    if isinstance(source, Classifier):
        return source
    with reading(source):
        return _parsed(Path(source).read_bytes())


@functools.cache
def _shipped() -> Classifier:
    """A test checks that it is sound, which takes longer than classing a small screen."""
    return _built(json.loads(files("isobole.quality").joinpath("classifier.json").read_bytes()))


def _built(stored: dict[str, Any]) -> Classifier:
    trees = [Tree(**tree) for tree in stored["trees"]]
    return Classifier(stored["features"], trees, stored["slopes"], stored["intercepts"])


def _parsed(text: bytes) -> Classifier:
    try:
        stored = json.loads(text)
        kind, version = stored["format"], stored["version"]
        if version == _VERSION:
            found = _built(stored)
            sound = kind == _FORMAT and _is_sound(found)
    except (AttributeError, KeyError, TypeError, ValueError):
        version, sound = _VERSION, False
    if version != _VERSION:
        raise InputError(f"This classifier has format {version}. Update isobole, or train it anew.")
    if not sound:
        raise InputError("This is not a whole QC classifier. Give the file that train-qc wrote.")
    return found


def _is_sound(classifier: Classifier) -> bool:
    linear_map = np.column_stack([classifier.slopes, classifier.intercepts]).astype(float)
    return (
        set(classifier.features) <= set(FEATURES)
        and linear_map.shape == (len(CLASSES), len(CLASSES) + 1)
        and bool(np.isfinite(linear_map).all())
        and len(classifier.trees) > 0
        and all(tree.is_sound(len(classifier.features)) for tree in classifier.trees)
    )
