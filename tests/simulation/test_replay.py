import numpy as np
import polars as pl
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import isobole
from isobole.numerics.accuracy import area_under_roc
from isobole.simulation.metrics import viability_metrics, with_savings
from isobole.simulation.plates import retrospective_plates
from isobole.simulation.replay import Finished
from isobole.simulation.validation import splits
from isobole.wells.schema import CONDITION
from isobole.wells.space import Space
from isobole.wells.table import as_wells

QUICK = isobole.DoseAware(chains=2, draws=10, most_work=0)
SMALL = {"rounds": 3, "samples": 2, "plates_per_sample": 1, "wells_per_plate": 40}


def test_oneil_is_cut_into_the_papers_plates(shared_data):
    screen = Finished.of(isobole.read_wells(shared_data / "screens" / "oneil_median.parquet"))
    plates = retrospective_plates(screen.conditions, None, np.random.default_rng(0))
    assert len({len(plate) for plate in plates}) == 1
    assert (len(plates), len(plates[0])) == pytest.approx((546, 569), rel=0.1)


@pytest.mark.parametrize("layout", ["stamped", "free"])
def test_the_curve_can_be_checked_from_the_tables(small_lab, layout):
    result = isobole.simulate(
        small_lab.wells, model=QUICK, strategy="uncertainty", layout=layout, **SMALL
    )
    chosen, curve = result.chosen, result.curve
    assert curve["wells"].to_list() == [(chosen["round"] <= n).sum() for n in range(4)]
    everything = pl.concat([chosen.select(CONDITION), result.holdout.select(CONDITION)])
    assert not everything.is_duplicated().any()
    refit = isobole.predict(chosen, at=result.holdout)
    assert r2_score(refit["viability"], refit["predicted"]) == pytest.approx(
        curve["r2"][-1], abs=0.1
    )
    assert curve["r2"][0] < curve["r2"][-1] < curve["full_r2"][0]


@pytest.mark.parametrize("strategy", ["pdbal", "uncertainty"])
def test_unrevealed_values_cannot_sway_the_choice(small_lab, strategy):
    options = {
        "model": isobole.Tensor(2, 30, 8, 1),
        "strategy": strategy,
        "full_data": False,
        "keep_bad": True,  # Or the scrambling would change which screen is replayed.
        "scale": "fraction-viability",
        **SMALL,
    }
    chosen = isobole.simulate(small_lab.wells, **options).chosen
    seen = chosen.filter(pl.col("round") < 3).select(*CONDITION, seen=True)
    scrambled = small_lab.wells.join(seen, CONDITION, "left", nulls_equal=True).select(
        *CONDITION, viability=pl.when("seen").then("viability").otherwise(1 - pl.col("viability"))
    )
    assert (
        isobole.simulate(scrambled, **options)
        .chosen.select(CONDITION)
        .equals(chosen.select(CONDITION))
    )


def test_the_synergy_study_starts_with_every_single_agent(small_lab):
    result = isobole.simulate(
        small_lab.wells, model="interaction", strategy="random", sample_share=0.5, **SMALL
    )
    singles = result.chosen.filter(pl.col("drug2").is_null())
    assert (len(singles), singles["round"].max()) == (2 * 30, 0)
    assert "antagonism_auc" in result.curve.columns


def test_savings_count_randoms_extra_rounds():
    curve = pl.DataFrame(
        {
            "model": "m",
            "seed": 0,
            "strategy": ["random"] * 3 + ["good"] * 3,
            "round": [0, 1, 2] * 2,
            "wells": [10, 110, 210] * 2,
            "r2": [0.1, 0.3, 0.5, 0.1, 0.45, 0.8],
        }
    )
    saved = with_savings(curve)[3:]["rounds_saved", "wells_saved", "saved_is_minimum"]
    assert saved.rows() == [(0, 0, False), (1, 100, False), (0, 0, True)]


def test_auc_matches_scikit_learn():
    rng = np.random.default_rng(0)
    is_hit, scores = rng.random(300) < 0.2, rng.integers(10, size=300).astype(float)
    assert area_under_roc(is_hit, scores + is_hit) == pytest.approx(
        roc_auc_score(is_hit, scores + is_hit)
    )


@pytest.mark.parametrize(
    ("unit", "columns"),
    [
        ("wells", CONDITION),
        ("matrices", ["sample", "drug1", "drug2"]),
        ("pairs", ["drug1", "drug2"]),
        ("samples", ["sample"]),
    ],
)
def test_folds_hold_out_whole_units_once_each(small_lab, unit, columns):
    wells = as_wells(pl.concat([small_lab.wells] * 2))
    paired = wells["drug2"].is_not_null().to_numpy()
    folds = splits(Space.of(wells).encode(wells), unit, 4, None, 0)
    assert (sum(test for _, test in folds) == paired).all()
    for train, test in folds:
        assert (train == ~test).all()
        assert wells.filter(test).join(wells.filter(train & paired), columns, "semi").is_empty()


def test_validation_sets_the_model_beside_bliss(small_lab):
    result = isobole.validate(small_lab.wells, model=QUICK, folds=3)
    ours, bliss = result.summary.iter_rows(named=True)
    assert bliss["model"] == "bliss"
    assert ours["r2"] > bliss["r2"]
    assert ours["synergy_rmse"] < bliss["synergy_rmse"]
    own = result.predictions.filter(model=ours["model"])
    assert ours["r2"] == pytest.approx(r2_score(own["viability"], own["predicted"]))


def test_a_short_holdout_has_no_top_therapeutic_index(small_lab):
    wells = small_lab.wells.filter(drug1="Drug-01", drug2="Drug-02").sort(pl.all())
    wells = wells.filter(pl.col("sample").is_in(["Tumour-1", "Normal-1"]))
    values = wells["viability"].to_numpy()
    assert np.isnan(viability_metrics(Space.of(wells).encode(wells), values, values)["top20_ti"])
