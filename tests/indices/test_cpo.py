"""Conditional predictive ordinates, against closed forms and bayesynergy's stored LPML."""

import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

import isobole
from isobole.synergy.comparison import log_noise_density, log_ordinates


@pytest.mark.parametrize("likelihood", ["normal", "student", "robust"])
def test_each_density_sums_to_one(likelihood):
    model = isobole.surface_model(likelihood=likelihood)
    logs = np.linspace(-12, 350, 400_000)  # The robust tail is very long.
    mass = 2 * integrate.trapezoid(np.exp(log_noise_density(np.exp(logs), model) + logs), logs)
    assert mass == pytest.approx(1, abs=1e-3)


def test_it_is_the_density_given_the_other_wells():
    random = np.random.default_rng(0)
    readings = random.normal(size=20)
    means = random.normal(readings.mean(), 20**-0.5, (1, 50_000))
    found = log_ordinates(readings, means, np.ones(1), isobole.surface_model("paper"))
    others = stats.norm((readings.sum() - readings) / 19, (1 + 1 / 19) ** 0.5)
    assert found == pytest.approx(others.logpdf(readings), abs=0.01)


def test_a_wild_well_is_the_surprise(measure, tmp_path):
    doses = [0.1, 0.3, 1, 3, 10]
    wells = measure(
        lambda a, b: 1 / (1 + a) / (1 + b) + 0.3 * (a * b == 9), doses, doses, noise=0.02
    )
    result = isobole.analyze(wells, preset="paper", draws=1000, jobs=1)
    result.write(tmp_path)
    table = pl.read_csv(tmp_path / "cpo.csv").sort("log_cpo")
    assert (len(table), table["dose1"][0], table["dose2"][0]) == (36, 3, 3)
    assert result.matrices["lpml"][0] == pytest.approx(table["log_cpo"].sum())


def test_lpml_matches_bayesynergy(shared_data):
    folder, drugs = shared_data / "reference", ("MK-4827", "MK-8776")
    stored = pl.read_csv(folder / "peer_timings.csv", null_values="NA")
    theirs = stored.filter(experiment="OVCAR3|MK-4827|MK-8776")["LPML"].item()
    file = folder / "ONeil_ovarian_10pairs.csv"
    posterior = isobole.fit_matrix(file, sample="OVCAR3", drugs=drugs, preset="paper")
    assert posterior.cpo()["log_cpo"].sum() == pytest.approx(theirs, abs=1)
