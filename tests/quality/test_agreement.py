"""A drug that reads on one plate unlike it does on the others."""

import polars as pl
import pytest

import isobole

LAB = isobole.SimulatedLab(drugs=25, samples=1, controls=0, synergies=0, seed=2)
ON_THE_PLATE = pl.col("plate") == "Drug-01 / 0"


@pytest.fixture(scope="module")
def wells():
    """As in ALMANAC: a plate has one drug with several others, and the single agents are apart."""
    third = pl.col("drug2").str.slice(5).cast(pl.Int64) % 3
    return LAB.measure(LAB.conditions()).with_columns(plate=pl.format("{} / {}", "drug1", third))


def killed(wells, where):
    return wells.with_columns(pl.col("viability") * pl.when(where).then(0.15).otherwise(1))


def test_a_plate_that_is_dead_with_every_partner_fails(wells):
    assert not isobole.qc(wells).plates["departure"].count()
    spoilt = killed(wells, ON_THE_PLATE)
    plates = isobole.qc(spoilt).plates.filter("flagged")
    assert plates.select("plate", "used").rows() == [("Drug-01 / 0", False)]
    assert plates["reason"][0].startswith("Drug-01 reads")
    assert isobole.open_screen(spoilt).usable.filter(ON_THE_PLATE).is_empty()


def test_a_strong_synergy_or_two_on_a_plate_is_no_fault(wells):
    strong = killed(wells, ON_THE_PLATE & pl.col("drug2").is_in(["Drug-03", "Drug-06"]))
    assert not isobole.qc(strong).plates["departure"].count()


@pytest.mark.parametrize("alone_too", [True, False])
def test_a_plates_own_single_agents_are_the_evidence(wells, alone_too):
    singles = wells.filter(pl.col("drug2").is_null(), drug1="Drug-01")
    own = singles.with_columns(plate=pl.lit("Drug-01 / 0"))
    spoilt = pl.concat([killed(wells, ON_THE_PLATE), killed(own, pl.lit(alone_too))])
    plate = isobole.qc(spoilt).plates.filter(ON_THE_PLATE).row(0, named=True)
    assert (plate["flagged"], plate["used"]) == (alone_too, True)


def test_almanacs_dead_plate_fails(shared_data):
    plates = isobole.qc(shared_data / "screens" / "almanac_786-0.parquet").plates
    assert plates.filter(~pl.col("used"))["plate"].to_list() == ["CD049CP48786O"]
