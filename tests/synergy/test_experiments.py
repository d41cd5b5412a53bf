import numpy as np
import polars as pl
import pytest

from isobole import SimulatedLab
from isobole.synergy.experiments import Experiments
from isobole.wells.matrices import group_matrices
from isobole.wells.table import as_wells


@pytest.mark.parametrize(("count", "kept"), [(1, 1), (256, 256), (257, 256), (5000, 256)])
def test_quantiles_stand_for_a_large_pool_of_controls(count, kept):
    lab, values = SimulatedLab(drugs=2, samples=1, controls=0), np.linspace(0.8, 1.2, count)
    controls = pl.DataFrame({"sample": "Tumour-1", "dose1": 0.0, "viability": values})
    wells = as_wells(pl.concat([lab.measure(lab.conditions()), controls], how="diagonal"))
    (run,) = Experiments(group_matrices(wells), wells, paper=False).build(0)[0].runs
    untreated = run.viability[(run.dose1 == 0) & (run.dose2 == 0)]
    assert len(untreated) == kept
    assert untreated == pytest.approx(
        np.quantile(values, (np.arange(kept) + 0.5) / kept), abs=0.002
    )
