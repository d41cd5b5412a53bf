"""Fitting the classifier. Only this module needs scikit-learn."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from isobole.errors import missing_extra
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.random import derived_seed
from isobole.numerics.tasks import tracked
from isobole.quality.classifier import CLASSES, Classifier, Tree, feature_array

FOLDS = 5
_TREES = 100


@dataclass(frozen=True)
class Training:
    classifier: Classifier
    mcc: float
    """The multiclass Matthews correlation of the held-out classes."""
    importance: pl.DataFrame
    """`feature, importance`: shares of the fall in impurity, largest first."""
    held_out: pl.Series
    """Each row's class by trees that had not seen its group."""


def train(
    features: pl.DataFrame, labels: pl.Series, groups: pl.Series, names: list[str], seed: int
) -> Training:
    """Fit to `labels`, which are among `CLASSES`. Rows of one group are held out together."""
    if find_spec("sklearn") is None:
        raise missing_extra("Training", "scikit-learn", "learn")
    from sklearn.metrics import matthews_corrcoef
    from sklearn.model_selection import StratifiedGroupKFold

    values = feature_array(features, names)
    classes = labels.cast(pl.Enum(CLASSES)).to_physical().to_numpy()
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=derived_seed(seed, "folds"))
    shares = np.empty((len(values), len(CLASSES)))
    splits = folds.split(values, classes, groups.to_numpy())
    for seen, unseen in tracked(splits, "Cross-validating", FOLDS):
        trees, _ = _boosted(values[seen], classes[seen], names, seed)
        shares[unseen] = trees.vote_shares(features[unseen])
    classifier, importance = _boosted(values, classes, names, seed)
    slopes, intercepts = _calibration(shares, classes)
    held_out = (shares @ slopes.T + intercepts).argmax(axis=1)
    ranked = pl.DataFrame({"feature": names, "importance": importance})
    return Training(
        replace(classifier, slopes=slopes.tolist(), intercepts=intercepts.tolist()),
        float(matthews_corrcoef(classes, held_out)),
        ranked.sort("importance", "feature", descending=[True, False]),
        pl.Series("held_out", CLASSES).gather(held_out),
    )


def _boosted(
    values: Floats, classes: Integers, names: list[str], seed: int
) -> tuple[Classifier, Floats]:
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    # A hundred labelled matrices support stumps with a branch or two; thousands support more.
    leaves = int(np.clip(np.sqrt(len(values)) / 3, 3, 48))
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, max_features=0.3, min_samples_leaf=2)
    boosted = AdaBoostClassifier(
        tree, n_estimators=_TREES, learning_rate=0.3, random_state=derived_seed(seed, "trees")
    ).fit(values, classes)
    trees = list(map(_as_data, boosted.estimators_, boosted.estimator_weights_))
    uncalibrated = Classifier(names, trees, np.eye(len(CLASSES)).tolist(), [0.0] * len(CLASSES))
    return uncalibrated, boosted.feature_importances_


def _as_data(estimator: Any, weight: float) -> Tree:
    tree = estimator.tree_
    return Tree(
        weight=round(float(weight), 6),
        feature=tree.feature.tolist(),
        threshold=[float(f"{threshold:.6g}") for threshold in tree.threshold],
        left=tree.children_left.tolist(),
        right=tree.children_right.tolist(),
        vote=estimator.classes_[tree.value[:, 0].argmax(axis=1)].tolist(),
    )


def _calibration(shares: Floats, classes: Integers) -> tuple[Floats, Floats]:
    """AdaBoost's own probabilities all lie near a third, so fit them to the held-out votes."""
    from sklearn.linear_model import LogisticRegression

    # Weights loosen the penalty in every version of scikit-learn, whose name for it changes.
    fit = LogisticRegression(max_iter=1000).fit(shares, classes, np.full(len(classes), 30.0))
    slopes, intercepts = np.zeros((len(CLASSES), len(CLASSES))), np.full(len(CLASSES), -100.0)
    intercepts[fit.classes_] = 0
    # With two classes, scikit-learn gives only the second one's terms.
    fitted = fit.classes_[-len(fit.coef_) :]
    slopes[fitted], intercepts[fitted] = fit.coef_, fit.intercept_
    return slopes.round(5), intercepts.round(5)
