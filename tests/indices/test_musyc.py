"""MuSyC, against surfaces that come from solving its rate equations."""

import numpy as np
import pytest
from scipy.linalg import null_space

DOSES = 3.0 ** np.arange(-3, 5)


def musyc(plateaus, alpha12, alpha21, slopes=(1.0, 1.6)):
    @np.vectorize
    def viability(a, b):
        rates = np.zeros((4, 4))  # To a row, from a column: neither drug, A, B, both.
        rates[1, 0], rates[2, 0] = a ** slopes[0], b ** slopes[1]
        rates[3, 1], rates[3, 2] = (alpha12 * b) ** slopes[1], (alpha21 * a) ** slopes[0]
        rates[0, 1] = rates[0, 2] = rates[1, 3] = rates[2, 3] = 1
        state = null_space(rates - np.diag(rates.sum(axis=0)))[:, 0]
        return state @ plateaus / state.sum()

    return viability


def test_potency_and_efficacy_are_told_apart(measure, indices_of):
    wells = measure(musyc([1, 0.5, 0.4, 0.1], 10, 1), DOSES, DOSES, noise=0.005)
    row = indices_of(wells, musyc=True).matrices.row(0, named=True)
    found = [row[f"musyc_{name}"] for name in ("beta", "log_alpha12", "log_alpha21")]
    assert found == pytest.approx([0.5, 1, 0], abs=0.1)
    assert "the combination raises the greatest effect" in row["musyc_note"]
    assert "A raises the potency of B" in row["musyc_note"]
    assert "no sign that B changes the potency of A" in row["musyc_note"]


def test_intervals_hold_the_truth(measure, indices_of):
    wells = measure(musyc([1, 0.6, 0.5, 0.1], 3, 0.5), DOSES, DOSES, noise=0.03, samples=50)
    table = indices_of(wells, musyc=True).matrices
    truths = {"beta": 0.8, "log_alpha12": np.log10(3), "log_alpha21": np.log10(0.5)}
    held = [
        ((table[f"musyc_{name}_lower"] < truth) & (table[f"musyc_{name}_upper"] > truth)).mean()
        for name, truth in truths.items()
    ]
    assert 0.9 <= np.mean(held) < 1


def test_it_says_where_the_data_cannot_tell(measure, indices_of):
    # With the same plateau for A alone and for both, nothing shows what A does to B.
    wells = measure(musyc([1, 0.1, 1, 0.1], 10, 1), DOSES, DOSES, noise=0.04)
    row = indices_of(wells, musyc=True).matrices.row(0, named=True)
    assert row["musyc_log_alpha12"] is None
    assert "cannot tell whether A changes the potency of B" in row["musyc_note"]
    ray = wells.filter((wells["dose1"] == wells["dose2"]) | (wells["dose1"] * wells["dose2"] == 0))
    row = indices_of(ray, musyc=True).matrices.row(0, named=True)
    assert row["musyc_beta"] is row["musyc_beta_lower"] is None
    assert "needs a grid" in row["musyc_note"]
