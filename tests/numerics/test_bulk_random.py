import numpy as np
import pytest
from scipy import stats

from isobole.numerics.bulk_random import bulk_gammas, bulk_normals
from isobole.numerics.random import stream


def test_normals_are_normal_and_independent():
    values = bulk_normals(stream(0), 400_001)
    assert len(values) == 400_001
    assert stats.kstest(values, "norm").pvalue > 0.01
    assert values.var() == pytest.approx(1, abs=0.01)
    assert np.corrcoef(values[:-1].reshape(-1, 8).T) == pytest.approx(np.eye(8), abs=0.02)


@pytest.mark.parametrize("shape", [3, 5.5, 10])
def test_gammas_follow_their_distribution(shape):
    assert (
        stats.kstest(bulk_gammas(stream(0), shape, 400_000), stats.gamma(shape).cdf).pvalue > 0.01
    )
