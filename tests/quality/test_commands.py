import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import isobole
from isobole.quality import classifier
from isobole.quality.classifier import load_classifier
from isobole.quality.screen import screen_verdict


@pytest.fixture(scope="module")
def labelled(simulated):
    """A strict lab, which calls Bad what the shipped classifier accepts."""
    rng = np.random.default_rng(0)
    return pl.concat(
        simulated.matrix(
            simulated.surface(6, 6) + rng.normal(0, noise, (6, 6)), f"{label}{n}", label=label
        )
        for label, noise in (("good", 0.01), ("BAD", 0.05))
        for n in range(12)
    )


def test_the_shipped_classifier_is_sound():
    assert load_classifier(Path(classifier.__file__).with_suffix(".json")) == load_classifier()


def test_qc_writes_its_tables(command, simulated, tmp_path):
    simulated.plates(count=2, shape=(8, 12)).write_csv(tmp_path / "wells.csv")
    outcome = command("qc", tmp_path / "wells.csv", "-o", tmp_path / "qc")
    assert outcome.status == 0
    assert "No fault was found on the 2 plates." in outcome.out
    plates, matrices = (pl.read_csv(tmp_path / "qc" / f"{n}.csv") for n in ("plates", "matrices"))
    assert plates.columns[:4] == ["plate", "z_prime", "passed", "reason"]
    assert matrices.columns[:6] == ["sample", "drug1", "drug2", "qc_class", "p_bad", "qc_reason"]


def test_a_labs_classifier_follows_its_labels(command, labelled, tmp_path):
    pytest.importorskip("sklearn")
    wells, model = tmp_path / "wells.csv", tmp_path / "lab.json"
    labelled.write_csv(wells)
    outcome = command("train-qc", wells, "-o", model)
    assert "MCC" in outcome.out
    assert "Feature importance" in outcome.out
    assert set(isobole.qc(labelled).matrices["qc_class"]) == {"Good"}
    assert command("qc", wells, "-o", tmp_path, "--classifier", model).status == 0
    classes = pl.read_csv(tmp_path / "matrices.csv")["qc_class"]
    assert classes.to_list() == ["Bad"] * 12 + ["Good"] * 12


def test_labels_in_a_table_and_labels_that_mean_nothing(labelled):
    pytest.importorskip("sklearn")
    pairs = labelled.select("sample", "label", drug1="drug2", drug2="drug1")
    pairs = pairs.unique(maintain_order=True)
    trained = isobole.train_qc(labelled.drop("label"), labels=pairs)
    assert trained.mcc > 0.8
    assert trained.importance["importance"].sum() == pytest.approx(1)
    assert trained.classifier == isobole.train_qc(labelled).classifier
    meaningless = pairs.with_columns(label=pl.Series(["Good", "Medium", "Bad"] * 8))
    assert isobole.train_qc(labelled, labels=meaningless, preset="paper").mcc < 0.4


def test_stored_trees_vote_as_scikit_learn_does():
    ensemble = pytest.importorskip("sklearn.ensemble")
    from sklearn.tree import DecisionTreeClassifier

    from isobole.quality.training import _as_data

    values = np.random.default_rng(0).normal(size=(600, 4)).astype(np.float32)
    classes = np.digitize(values[:, 0] * values[:, 1] + values[:, 2], [-0.5, 0.5])
    boosted = ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), random_state=0)
    boosted.fit(values[:300], classes[:300])
    trees = map(_as_data, boosted.estimators_, boosted.estimator_weights_)
    votes = sum(tree.weight * np.eye(3)[tree.votes(values[300:])] for tree in trees)
    assert (votes.argmax(axis=1) == boosted.predict(values[300:])).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop("label"), "There are no labels"),
        (lambda table: table.with_columns(label=pl.lit("Fine")), "'Fine'.*Good, Medium or Bad"),
        (lambda table: table.filter(label="good"), "two classes, not 12 Good, 0 Medium, 0 Bad"),
        (lambda table: table.with_columns(pl.col("label").shift(20)), "more than one label"),
    ],
)
def test_unusable_labels_are_refused(labelled, change, message):
    with pytest.raises(isobole.InputError, match=message):
        isobole.train_qc(change(labelled))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stored: stored.update(version=2), "has format 2"),
        (lambda stored: stored.pop("trees"), "not a whole"),
        (lambda stored: stored["trees"][0]["left"].__setitem__(0, 0), "not a whole"),
        (lambda stored: stored.update(features=["colour"]), "not a whole"),
    ],
)
def test_a_damaged_classifier_is_refused(tmp_path, change, message):
    stored = json.loads(load_classifier().to_json())
    change(stored)
    (tmp_path / "lab.json").write_text(json.dumps(stored))
    with pytest.raises(isobole.InputError, match=f"lab.json.*{message}"):
        load_classifier(tmp_path / "lab.json")


@pytest.mark.parametrize(
    ("z_prime", "good", "bad", "passed"),
    [(0.6, 61, 9, True), (0.5, 61, 9, False), (0.6, 60, 9, False), (0.6, 61, 10, False)],
)
def test_the_papers_verdict(z_prime, good, bad, passed):
    classes = ["Good"] * good + ["Bad"] * bad + ["Medium"] * (100 - good - bad)
    plates, matrices = pl.DataFrame({"z_prime": [z_prime]}), pl.DataFrame({"qc_class": classes})
    assert screen_verdict(plates, matrices).passed is passed


@pytest.mark.parametrize("screen", ["decrease", "ncats_panc1"])
def test_most_real_matrices_are_not_bad(shared_data, screen):
    runs = isobole.qc(shared_data / "screens" / f"{screen}.parquet").runs
    assert (runs["qc_class"] != "Bad").mean() >= 0.85
