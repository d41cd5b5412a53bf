import numpy as np
import polars as pl
import pytest

import isobole


def test_a_bad_run_does_not_take_its_matrixs_sound_run_with_it(caplog):
    lab = isobole.SimulatedLab(drugs=2, samples=1, controls=0, doses=6, synergies=0)
    clean = lab.conditions().with_columns(viability=lab.viability(lab.conditions()), batch=1)
    noise = pl.Series(np.random.default_rng(0).normal(0, 0.4, len(clean)))
    spoilt = clean.with_columns(pl.col("viability") + noise, batch=2)
    both = pl.concat([clean, spoilt])
    assert isobole.qc(both).runs["qc_class"].to_list() == ["Good", "Bad"]
    assert isobole.summarise(both)["value"][0] == pytest.approx(
        isobole.summarise(clean)["value"][0]
    )
    assert "1 Bad matrices (Drug-01 + Drug-02 on Tumour-1), but for their sound runs" in caplog.text
