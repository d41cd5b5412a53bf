import numpy as np
import polars as pl
import pytest

DOSES = (0.1, 0.3, 1.0, 3.0, 10.0)


def hill(dose, bottom=0.2, slope=1.0, ec50=2.0):
    return bottom + (1 - bottom) / (1 + (dose / ec50) ** slope)


def simulated_matrix(
    effect=0.0, noise=0.03, seed=0, drugs=("A", "B"), doses=DOSES, surface=None, **labels
):
    """A full grid with its edges, on which each combination kills `effect` more than Bliss's."""
    a, b = (axis.ravel() for axis in np.meshgrid((0.0, *doses), (0.0, *doses), indexing="ij"))
    mean = surface(a, b) if surface else hill(a, 0.4) * hill(b, 0.5, 1.5, 3.0)
    values = mean - effect * (a * b > 0) + noise * np.random.default_rng(seed).normal(size=len(a))
    columns = {"drug1": drugs[0], "dose1": a, "drug2": drugs[1], "dose2": b, "viability": values}
    return pl.DataFrame({"sample": "S"} | labels | columns)


@pytest.fixture(scope="session")
def matrix():
    return simulated_matrix


@pytest.fixture
def curve():
    return hill
