"""Correcting simulated plates for an edge effect and a gradient."""

import polars as pl
import pytest

import isobole

IS_EDGE = pl.col("r").is_in([1, 16]) | pl.col("c").is_in([1, 24])
IS_PLANTED = pl.col("drug1").is_in(["D0", "D1"]) & pl.col("drug2").is_in(["D20", "D21", "D22"])


def with_synergy_and_faults(wells, size):
    field = (1 - size * IS_EDGE) * (1 + size * (pl.col("c") / 24 - 0.5))
    planted = pl.col("truth") * pl.when(IS_PLANTED).then(0.5).otherwise(1)
    noise = pl.col("viability") - pl.col("truth")
    wells = wells.with_columns(truth=planted, viability=planted * field + noise)
    untreated = pl.col("viability").filter(role="negative").mean().over("plate")
    return wells.with_columns(pl.col("viability") / untreated)


def error(wells, column):
    treated = wells.filter(role="treated")
    return (treated[column] - treated["truth"]).std()


@pytest.mark.parametrize("size", [0, 0.25])
def test_faults_go_and_planted_synergy_stays(simulated, size):
    wells = with_synergy_and_faults(simulated.plates(count=8, noise=0.03), size)
    screen = isobole.open_screen(wells, correct_position=True)
    corrected = screen.checked
    assert corrected["raw_viability"].equals(wells["viability"], check_names=False)
    assert error(corrected, "viability") < 0.034
    assert size == 0 or error(corrected, "raw_viability") > 0.05
    planted = corrected.filter(IS_PLANTED, role="treated")
    assert (
        abs((planted["viability"] - planted["raw_viability" if not size else "truth"]).mean())
        < 0.01
    )
    assert "corrected on 8 of 8 plates" in str(screen.reading)


def test_a_stamped_plate_is_not_corrected(simulated):
    wells = with_synergy_and_faults(simulated.plates("stamped", count=2), 0.25)
    screen = isobole.open_screen(wells, correct_position=True)
    assert screen.checked["viability"].equals(wells["viability"])
    assert "P00, P01 cannot tell position from treatment" in str(screen.reading)
