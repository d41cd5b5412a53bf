import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from isobole.numerics.tasks import run_tasks


@pytest.mark.parametrize("tasks", [1, 3])
def test_sums_do_not_depend_on_the_threads_that_blas_was_given(tasks):
    values = np.random.default_rng(0).normal(size=(20, 100_000))

    def squares(_):
        return [row @ row for row in values]

    def with_threads(count):
        with threadpool_limits(count):
            return list(run_tasks(squares, range(tasks), jobs=2))

    assert with_threads(1) == with_threads(2)
