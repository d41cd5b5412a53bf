import numpy as np
import pytest
from scipy import stats

from isobole.numerics.discoveries import adjusted_for_discoveries


@pytest.mark.parametrize("count", [2, 7, 300])
def test_it_agrees_with_scipy_even_with_ties(count):
    p_values = (np.random.default_rng(count).random(count) ** 3).round(2)
    expected = stats.false_discovery_control(p_values)
    assert adjusted_for_discoveries(p_values) == pytest.approx(expected)
