import numpy as np
import polars as pl
import pytest

from isobole.api.analyze import fit_matrix
from isobole.errors import InputError
from isobole.synergy.model import surface_model

SUMMARIES = ["dss_1", "dss_2", "rVUS_f", "rVUS_p0", "VUS_delta", "VUS_syn", "VUS_ant"]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("mathews_DLBCL", "TMD8|ibrutinib|ispinesib"),
        ("ONeil_ovarian_10pairs", "OVCAR3|MK-4827|MK-8776"),
        ("decrease_4pairs", "BT-549|GSK269962|Trametinib"),
    ],
)
def test_paper_preset_matches_bayesynergy(shared_data, file, name):
    folder, (sample, *drugs) = shared_data / "reference", name.split("|")
    stored = pl.read_csv(folder / "reference_posteriors.csv", null_values="NA").filter(
        experiment=name
    )
    stored = {row["quantity"]: row for row in stored.iter_rows(named=True)}
    posterior = fit_matrix(folder / f"{file}.csv", sample=sample, drugs=drugs, preset="paper")
    draws = posterior.draws()
    for summary in SUMMARIES:
        ours, theirs = draws[summary.lower()], stored[summary]
        assert ours.mean() == pytest.approx(theirs["mean"], abs=0.15 * theirs["sd"]), summary
        assert ours.std() == pytest.approx(theirs["sd"], rel=0.2), summary
    factor = stored["log_bayes_factor"]["mean"]
    assert posterior.log_bayes_factor() == pytest.approx(factor, abs=0.5, rel=0.05)


def test_units_and_drug_order_change_only_the_random_numbers(matrix):
    table = matrix(0.12, noise=0.06)
    other = table.with_columns(drug1=pl.lit("Z"), dose1=pl.col("dose1") * 1e4)
    first, second = fit_matrix(table).draws(), fit_matrix(other).draws()
    second = second.with_columns(dss_1="dss_2", log10_ec50_1=pl.col("log10_ec50_2") - 4)
    for name in ("synergy", "vus_delta", "synergy_loewe", "dss_1", "log10_ec50_1"):
        assert second[name].mean() == pytest.approx(
            first[name].mean(), abs=0.15 * first[name].std()
        )


def test_finer_grid_passes_through_the_fitted_one(matrix):
    posterior = fit_matrix(matrix(0.1), draws=400)
    coarse, fine = posterior.surface(), posterior.surface([3.0, 1.7, 1.0], [0.3, 0.55, 50.0])
    np.testing.assert_allclose(fine.viability[[2, 0], 0], coarse.viability[[2, 3], 1], atol=1e-9)
    means, spreads = fine.viability.mean(axis=2), (fine.bliss - fine.viability).std(axis=2)
    assert means[0, 0] < means[1, 0] < means[2, 0]
    assert spreads[1, 2] > spreads[1, 1]
    with pytest.raises(InputError, match="above 0"):
        posterior.surface([0.0, 1.0])


def test_hsa_and_loewe_come_from_the_same_draws(matrix, curve):
    table = matrix(noise=0.01, surface=lambda a, b: curve(a + b, 0, 0.7, 1))
    draws = fit_matrix(table, draws=1000).draws()
    inside = table.filter(pl.col("dose1") * pl.col("dose2") > 0)
    stronger = curve(np.maximum(inside["dose1"], inside["dose2"]), 0, 0.7, 1)
    assert draws["synergy_loewe"].mean() == pytest.approx(0, abs=1.5)
    assert draws["synergy_hsa"].mean() == pytest.approx(
        100 * (stronger - inside["viability"]).mean(), abs=1.5
    )
    assert draws["synergy"].mean() < -5


def test_lambda_comes_from_the_plates_controls(matrix):
    spread = np.array([-1.0, 0, 1, -1, 0, 1])
    controls = pl.DataFrame(
        {
            "viability": [*(1 + 0.04 * spread), *(0.02 * spread)],
            "role": ["negative"] * 6 + ["positive"] * 6,
        }
    ).with_columns(sample=pl.lit("S"), plate=pl.lit("P"))
    table = pl.concat([matrix(plate="P")[1:], controls], how="diagonal")
    draws = fit_matrix(table, preset="paper", draws=100).draws()
    assert draws["noise_ratio"].to_numpy() == pytest.approx(0.25)


def test_choosing_a_matrix(matrix):
    table = pl.concat([matrix(), matrix(drugs=("A", "Cisplatin"))])
    assert fit_matrix(table, drugs=("cisplatin", "a"), draws=100).experiment.names[2] == "Cisplatin"
    with pytest.raises(InputError, match="2 matrices match"):
        fit_matrix(table)
    with pytest.raises(InputError, match="Did you mean Cisplatin"):
        fit_matrix(table, drugs=("A", "Cisplatn"))


@pytest.mark.parametrize(
    "options",
    [{"kernel": "matern"}, {"noise_ratio": 0}, {"pc_prior": True, "kernel": "squared-exponential"}],
)
def test_impossible_models_are_refused(options):
    with pytest.raises(InputError):
        surface_model(**options)
