import numpy as np

from isobole.numerics.chain_lanes import WIDTH, exp, log, rows
from isobole.numerics.jit import kernel


@kernel
def exp_and_log(x, powers, logs):
    for n in range(len(x) // WIDTH):
        rows(powers)[n], rows(logs)[n] = exp(rows(x)[n]), log(exp(rows(x)[n]))


def test_exp_and_log_agree_with_numpy_over_their_range():
    x = np.concatenate([np.linspace(-699, 699, 4000), np.linspace(-2, 2, 4000)])
    powers, logs = np.empty_like(x), np.empty_like(x)
    exp_and_log(x, powers, logs)
    np.testing.assert_allclose(powers, np.exp(x), rtol=1e-13)
    np.testing.assert_allclose(logs, np.log(powers), rtol=1e-14, atol=1e-15)


def test_nan_is_kept():
    x, powers, logs = np.full((3, WIDTH), np.nan)
    exp_and_log(x, powers, logs)
    assert np.isnan([powers, logs]).all()
