"""The spread of ordinary matrices, on excesses whose true sd between runs is 5."""

import numpy as np
import polars as pl
import pytest

from isobole.synergy.ordinary import ordinary_spread
from isobole.synergy.regions import WHOLE


def ordinary_of(excess):
    regions = pl.DataFrame({"bliss": excess}).with_row_index("matrix")
    own = {"bliss_sd": 2.0, "shift": 0.0, "shift_sd": 0.0, "share": 1.0, "expected": 0.5}
    return ordinary_spread(regions.with_columns(**own, row=WHOLE, tested=True, design=9))


def spread_of(excess):
    return ordinary_of(excess).whole


def null_screens(count, size):
    return np.random.default_rng(0).normal(0, np.hypot(5, 2), (count, size))


def test_a_screen_with_no_hits_is_not_taken_for_quieter_than_it_is():
    assert np.mean([spread_of(each) for each in null_screens(30, 150)]) == pytest.approx(
        5, abs=0.25
    )


def test_hits_on_one_side_hardly_widen_it():
    excess = null_screens(1, 2000)[0]
    excess[:200] += np.linspace(10, 40, 200)
    assert spread_of(excess) == pytest.approx(5, abs=0.3)


def test_the_centre_moves_far_less_than_the_samplers_errors_move_each_matrix():
    errors = np.random.default_rng(1).normal(0, 0.2, (40, 400))
    moves = [
        ordinary_of(excess + error).centre - ordinary_of(excess).centre
        for excess, error in zip(null_screens(40, 400), errors, strict=True)
    ]
    assert np.std(moves) < 0.2 / 4
