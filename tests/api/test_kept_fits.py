"""A fit is made once for the same wells, model and seed, and losing it costs only time."""

import stat
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import isobole
from isobole.models.excess.posterior import Excess
from isobole.screen import cache

QUICK = isobole.DoseAware(chains=2, draws=10, most_work=0)
LAB = isobole.SimulatedLab(drugs=5, samples=2, controls=0, synergies=1)
WELLS = LAB.measure(LAB.conditions())[::2]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ISOBOLE_CACHE", str(tmp_path / "fits"))
    return tmp_path / "fits"


@pytest.fixture
def fits(monkeypatch):
    """A list that grows by one whenever the default model is fitted."""
    made, fit = [], isobole.DoseAware.fit

    def counted(self, *data, **options):
        made.append(self)
        return fit(self, *data, **options)

    monkeypatch.setattr(isobole.DoseAware, "fit", counted)
    return made


def test_only_a_changed_well_model_version_or_seed_refits(folder, fits, monkeypatch):
    first = isobole.hits(WELLS, model=QUICK)
    assert_frame_equal(isobole.hits(WELLS, model=QUICK), first)
    isobole.predict(WELLS, at=WELLS, model=QUICK)
    assert len(fits) == 1
    nudged = WELLS.with_columns(pl.col("viability") + 0.01 * (pl.row_index() == 7))
    isobole.fit(nudged, model=QUICK)
    isobole.fit(WELLS, model=QUICK, seed=1)
    isobole.fit(WELLS, model=isobole.DoseAware(chains=2, draws=12, most_work=0))
    monkeypatch.setattr(cache, "_version", lambda: "the next")
    isobole.fit(WELLS, model=QUICK)
    assert len(fits) == 5
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    assert modes == {0o700, 0o600} or sys.platform == "win32"  # It has no such modes.


@pytest.mark.parametrize("model", [QUICK, "tensor", "interaction", "bliss", "pairs", "pmf"])
def test_a_kept_fit_predicts_and_recommends_as_the_fresh_one(folder, model):
    whole = LAB.measure(LAB.conditions())
    wells = isobole.summarise(whole)[:-4] if model in ("pairs", "pmf") else whole[:-20]
    fresh, kept = (isobole.fit(wells, model=model) for _ in range(2))
    assert len(list(folder.iterdir())) == 1
    assert not any(str(notice).startswith("Fitted") for notice in kept.notices)
    assert_frame_equal(kept.predict(wells), fresh.predict(wells))
    assert_frame_equal(kept.recommend(), fresh.recommend())


def test_synergy_is_fitted_only_when_asked_for_and_then_kept(folder, monkeypatch):
    made, fitted = [], Excess.fitted
    monkeypatch.setattr(Excess, "fitted", lambda *given: made.append(1) or fitted(*given))
    isobole.hits(WELLS, model=QUICK)
    assert not made
    later = isobole.hits(WELLS, model=QUICK, by="synergy")
    assert_frame_equal(isobole.hits(WELLS, model=QUICK, by="synergy"), later)
    assert len(made) == 1
    next(folder.iterdir()).unlink()
    assert_frame_equal(isobole.hits(WELLS, model=QUICK, by="synergy"), later)


@pytest.mark.parametrize("damage", ["cut short", "one byte", "a file in the way"])
def test_a_damaged_or_unwritable_cache_costs_only_time(folder, fits, damage):
    first = isobole.hits(WELLS, model=QUICK)
    (path,) = folder.iterdir()
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content[:1000] if damage == "cut short" else content)
    if damage == "a file in the way":
        path.unlink()
        folder.rmdir()
        folder.touch()
    assert_frame_equal(isobole.hits(WELLS, model=QUICK), first)
    assert len(fits) == 2


def test_the_least_recently_used_fits_go_when_the_cache_is_full(folder, fits, monkeypatch):
    isobole.fit(WELLS, model=QUICK)
    monkeypatch.setattr(cache, "MOST_BYTES", 2.5 * next(folder.iterdir()).stat().st_size)
    for seed in (1, 0, 2, 0):
        isobole.fit(WELLS, model=QUICK, seed=seed)
    assert (len(fits), len(list(folder.iterdir()))) == (3, 2)


def test_a_campaigns_commands_share_its_fit_and_its_constraints(tmp_path, fits):
    drugs = pl.DataFrame({"drug": LAB.drugs, "stock": "10 mM", "doses": "1; 3 µM"})
    settings = {"rounds": {"seed": 3, "banned": [["Drug-01", "Drug-02"]]}}
    samples = pl.DataFrame({"sample": LAB.samples})
    campaign = isobole.init(tmp_path, drugs=drugs, samples=samples, settings=settings)
    campaign.add(screen=WELLS.with_columns(unit=pl.lit("µM")))
    campaign.report()
    campaign.report()
    isobole.hits(tmp_path)
    campaign.retire(drug="Drug-03", sample="Tumour-2")
    chosen = isobole.recommend(tmp_path)
    assert len(fits) == 1
    assert set(chosen["sample"]) == {"Tumour-1"}
    assert "Drug-03" not in {*chosen["drug1"], *chosen["drug2"]}
    assert chosen.filter(drug1="Drug-01", drug2="Drug-02").is_empty()
    campaign.exclude(drug="Drug-04", reason="It came out of solution.")
    isobole.hits(tmp_path)
    assert len(fits) == 2
