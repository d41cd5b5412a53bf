"""That what is drawn and said agrees with the fit, the wells and the terminal."""

import numpy as np
import polars as pl
import pytest

import isobole
from isobole import figures
from isobole.reporting.contents import Contents
from isobole.reporting.isoboles import isoboles
from isobole.reporting.over_time import course_gallery
from isobole.reporting.page import pack_texts
from isobole.reporting.report import write_report
from isobole.reporting.sections import sections
from isobole.screen.verdict import verdict_on
from isobole.simulation.lab import SimulatedLab
from isobole.wells.typed import as_typed

DOSES = np.r_[0, np.geomspace(1 / 8, 8, 7)]


def matrix_of(viability, noise=0.01, **labels):
    a, b = (axis.ravel() for axis in np.meshgrid(DOSES, DOSES))
    read = viability(a, b) + np.random.default_rng(0).normal(0, noise, len(a))
    wells = {"sample": "S", "drug1": "A", "dose1": a, "drug2": "B", "dose2": b}
    return pl.DataFrame(wells | {"viability": read} | labels)


def synergistic(a, b):
    return 1 / (1 + a) / (1 + b) / (1 + a * b)


def antagonistic(a, b):
    """Each drug alone passes 50%, and no mixture near the diagonal does."""
    return 1 - 0.8 * np.abs(a / (1 + a) - b / (1 + b))


@pytest.fixture(scope="module", params=[synergistic, antagonistic])
def fitted(request):
    """Both have the same draws, so what differs is the drawing and not the sampler's luck."""
    wells = matrix_of(request.param)
    return request.param, isobole.analyze(wells, jobs=1), isobole.fit_matrix(wells)


def test_every_stretch_of_an_isobole_lies_on_its_surface(fitted):
    truth, result, posterior = fitted
    figure = figures.matrix(result, "isobologram")
    level = float(figure.layout.legend.title.text.partition("%")[0]) / 100
    for trace, name in zip(figure.data, ("viability", "bliss"), strict=False):
        points = np.array([trace.x, trace.y], float).T
        points = np.vstack([points, (points[1:] + points[:-1]) / 2])
        inside = points[(points >= DOSES[1]).all(axis=1)]
        assert len(inside) > 3
        for a, b in inside:
            draws = getattr(posterior.surface(np.array([a]), np.array([b])), name)[0, 0]
            assert (draws * posterior.untreated).mean() == pytest.approx(level, abs=0.04)
    assert (None in figure.data[0].x) == (truth is antagonistic)


def test_bands_and_contours_are_those_of_the_posterior(fitted):
    _, result, posterior = fitted
    for slot in (1, 2):
        lower, upper, middle = figures.matrix(result, f"single_agent{slot}").data[:3]
        draws = 100 * posterior.single_agent(slot, np.array(middle.x)) * posterior.untreated
        np.testing.assert_allclose(middle.y, draws.mean(axis=1), atol=0.7)
        ends = np.quantile(draws, [0.025, 0.975], axis=1)
        np.testing.assert_allclose([lower.y, upper.y], ends, atol=1.2)
    landscape, spread, surface = (
        figures.matrix(result, view).data[0] for view in ("landscape", "uncertainty", "surface")
    )
    grid = posterior.surface(np.array(landscape.x), np.array(landscape.y))
    excess = 100 * (grid.bliss - grid.viability)
    np.testing.assert_allclose(landscape.z, excess.mean(axis=2).T, atol=1)
    assert (np.array(spread.z) > 0.8 * excess.std(axis=2).T - 0.1).all()
    heights = 100 * (grid.viability * posterior.untreated).mean(axis=2).T
    np.testing.assert_allclose(surface.z, heights, atol=1.5)


def test_an_island_of_effect_has_a_closed_isobole_and_no_loewe_line():
    cells = matrix_of(lambda a, b: np.where((a == 1) & (b == 1), 0.3, 0.9), noise=0)
    cells = cells.select(
        "dose1", "dose2", matrix=0, fitted=100 * pl.col("viability"), expected=90.0
    )
    lines = isoboles(cells.sort("dose1", "dose2")).row(0, named=True)
    assert (lines["isobole"], lines["loewe1"], lines["bliss1"]) == ("50% viability", None, None)
    assert lines["isobole1"][0] == lines["isobole1"][-1]
    assert (min(lines["isobole1"]), max(lines["isobole1"])) == pytest.approx(
        (2 ** (-1 / 3), 2 ** (1 / 3)), 1e-3
    )


def test_the_references_and_the_peak_are_drawn_as_the_tables_have_them(analysis):
    best = analysis.hits.row(0, named=True)
    chosen = {"sample": best["sample"], "drugs": (best["drug1"], best["drug2"])}
    for reference in ("bliss", "loewe", "hsa"):
        cells = np.array(figures.matrix(analysis, reference, **chosen).data[0].z, float)
        assert np.nanmean(cells) == pytest.approx(best[reference], abs=0.5)
    figure = figures.matrix(analysis, "interaction", **chosen)
    (frame,), cells = figure.layout.shapes, figure.data[0]
    framed = cells.x[round(frame.x0 + 0.5)], cells.y[round(frame.y0 + 0.5)]
    assert framed == pytest.approx((1000 * best["peak_dose1"], 1000 * best["peak_dose2"]))


def test_a_mean_opens_the_sample_that_gave_it_its_colour(analysis):
    ranked, cells = analysis.contents().ranked, figures.drug_by_drug(analysis).data[0]
    means, opens = np.array(cells.z, float), np.array(cells.customdata, float)
    for place, pick in ((np.nanargmin(means), min), (np.nanargmax(means), max)):
        opened = ranked.row(int(opens.flat[place]), named=True)
        assert opened["synergy"] == pick(
            ranked.filter(drug1=opened["drug1"], drug2=opened["drug2"])["synergy"]
        )


SCREENS = {
    "Yes: the screen passes": lambda w: w.filter(batch=1),
    "With care: the screen passes, but 1 plate failed": lambda w: w,
    "No: the screen does not pass": lambda w: w.filter(batch=3),
}


@pytest.mark.parametrize("answer", SCREENS)
def test_the_terminal_the_page_and_the_workbook_give_one_verdict(
    wells, command, words, tmp_path, answer
):
    isobole.write_table(SCREENS[answer](wells), tmp_path / "wells.csv")
    said = command("qc", tmp_path / "wells.csv", "-o", tmp_path / "qc").out.splitlines()[:-1]
    said = said[next(n for n, line in enumerate(said) if line.startswith(answer)) :]
    page, book = words(tmp_path / "qc/report.html"), tmp_path / "qc/results.xlsx"
    findings = pl.read_excel(book, sheet_name="Findings").to_series().to_list()
    assert all(line in page and line in findings for line in said)
    assert pl.read_csv(tmp_path / "qc/screen.csv")["text"].item() == " ".join(said)
    assert ("No fault was found" in page) == answer.startswith("Yes")
    assert page.index("wells.csv") < page.index("Can it be trusted?")


def test_flagged_plates_are_named_worst_first_and_their_wells_can_be_found(wells, tmp_path):
    stripe = pl.col("well").str.starts_with("C") & (pl.col("role") == "treated")
    depth = 0.15 + 0.1 * pl.col("plate").rank("dense")
    result = isobole.qc(
        wells.filter(pl.col("batch") < 3).with_columns(pl.col("viability") + depth * stripe), jobs=1
    )
    assert result.verdict.details[0].startswith("Flagged, worst first: P2-Tumour-1 (stripe: row C")
    assert result.verdict.details[0].endswith("P2-Normal-1, P1-Tumour-1, P1-Normal-1.")
    flagged = result.tables()["flagged_wells.csv"].filter(role="treated")
    place = ["plate", "well", "sample"]
    given = flagged.join(wells, place, suffix="_given")
    assert len(given) == len(flagged) > 20
    total = pl.col("dose1") + pl.col("dose2")
    assert given.select(1000 * total).to_series().to_list() == pytest.approx(
        given.select(pl.col("dose1_given") + pl.col("dose2_given")).to_series().to_list()
    )
    assert (
        verdict_on(result, result.matrices[:0], []).answer
        == "With care: the screen passes, but 4 plates are flagged."
    )


def test_real_screens_get_the_verdict_that_they_deserve(shared_data):
    verdict = isobole.qc(shared_data / "files/gdr_data1", jobs=1).verdict
    assert verdict.answer == "With care: the screen passes, but 6 plates are flagged."
    assert verdict.details[0].startswith("Flagged, worst first")


def test_the_page_lists_what_the_user_settled(wells, words, tmp_path):
    isobole.write_table(wells.drop("unit"), tmp_path / "wells.csv")
    result = isobole.qc(tmp_path / "wells.csv", dose_unit="nM", keep_plates=["P3-Normal-1"], jobs=1)
    text = words(write_report(tmp_path, result.contents()))
    assert "Given: dose_unit='nM'" in text
    assert "Finding: P3-Normal-1: Z' is" in text.partition("For a manuscript")[2]
    assert "The plate failed, but is used as asked." in text


def test_doses_are_shown_as_typed_and_stored_with_their_unit(analysis, tmp_path):
    analysis.write(tmp_path)
    for path in tmp_path.glob("*.csv"):
        columns = pl.read_csv(path, n_rows=0).columns
        assert not any("dose" in name for name in columns) or any(
            "unit" in name for name in columns
        ), path
    cells = pl.read_csv(tmp_path / "cells.csv")
    assert set(cells["unit1"]) == {"µM"}
    assert cells["dose1"].to_list() == pytest.approx(analysis.cells["dose1"].to_list())
    sheet = pl.read_excel(tmp_path / "results.xlsx", sheet_name="Matrices").drop_nulls("peak_dose1")
    assert set(sheet["unit1"]) == {"nM"}
    assert sheet["peak_dose1"].sum() == pytest.approx(1000 * analysis.matrices["peak_dose1"].sum())
    guide = (tmp_path / "README.txt").read_text("utf-8-sig")
    lines = [
        line.split(maxsplit=1)
        for line in guide.splitlines()
        if line[2:3].isalpha() and line[:2] == "  "
    ]
    assert [name for name, _ in lines[:2]] == ["report.html", "results.xlsx"]
    assert {name for name, _ in lines} == {path.name for path in tmp_path.iterdir()} - {
        "README.txt"
    }


def test_each_drug_keeps_its_own_typed_unit():
    stored = {"drug1": "A", "dose1": 0.03, "unit1": "µM", "mic_1": 0.5, "drug2": "B", "dose2": 2.0}
    table = pl.DataFrame(stored | {"unit2": "µg/mL"})
    shown = as_typed(table, {"A": "nanomolar", "B": "ng/ml"}).row(0)
    assert shown == ("A", 30, "nM", 500, "B", 2000, "ng/mL")


def test_a_checkerboard_typed_in_nanomolar_has_its_indices_in_that_unit(tmp_path):
    wells = matrix_of(lambda a, b: 1 / (1 + (a + b + 6 * a * b) ** 6), unit="nM")
    result = isobole.analyze(wells, method="scores", jobs=1)
    result.write(tmp_path)
    row = pl.read_excel(tmp_path / "results.xlsx", sheet_name="MIC and FIC").row(0, named=True)
    assert (row["mic_1"], row["unit1"], result.matrices["mic_1"].item()) == (2, "nM", 0.002)
    assert "nM" in row["fici_wells"]


def test_a_readme_of_the_users_own_is_kept(analysis, tmp_path):
    (tmp_path / "README.txt").write_text("Our notes")
    analysis.quality.write(tmp_path)
    assert (tmp_path / "README.txt").read_text() == "Our notes"


@pytest.fixture(scope="module")
def panel():
    lab = SimulatedLab(drugs=12, samples=4, controls=1, doses=3, synergies=2, seed=1)
    wells = lab.measure(lab.conditions()).with_columns(unit=pl.lit("µM"))
    return lab, wells, isobole.fit(wells, model=isobole.DoseAware(chains=2, draws=20), jobs=1)


@pytest.mark.parametrize("by", ["selectivity", "synergy"])
def test_a_hit_at_any_rank_shows_every_sample_and_agrees_with_its_score(panel, by):
    lab, wells, fit = panel
    aim = {"by": by, "controls": lab.controls}
    hit = fit.hits(**aim).row(56, named=True)
    drugs, factor = (hit["drug1"], hit["drug2"]), 100 if by == "selectivity" else 1
    scores = isobole.figure(figures.hit(fit, drugs=drugs, **aim))
    own = dict(scores.filter(series="each sample").select(pl.nth(2, 1)).rows())
    control = own.pop("Normal-1 (control)")
    assert list(own) == lab.targets
    rebuilt = np.median(list(own.values())) - control * (by == "selectivity")
    assert rebuilt == pytest.approx(factor * hit["score"], abs=1.5)
    assert scores.filter(series="threshold")[0, 1] == {"selectivity": 20, "synergy": 10}[by]

    seen = isobole.figure(figures.hit(fit, "hit_samples", drugs=drugs, **aim))
    first, second = (
        pl.any_horizontal(
            (pl.col(f"drug{k}") == hit[f"drug{n}"]) & (pl.col(f"dose{k}") == hit[f"dose{n}"])
            for k in "12"
        )
        for n in "12"
    )
    behind = wells.filter((first & second) | ((first | second) & pl.col("drug2").is_null()))
    assert len(behind) == 3 * len(lab.samples)
    measured = seen.filter(series="measured wells")["Viability (%)"].sort()
    np.testing.assert_allclose(measured, 100 * behind["viability"].sort(), atol=0.051)

    grid = figures.hit(fit, "predicted", drugs=drugs, sample="Normal-1", **aim)
    (frame,) = grid.layout.shapes
    together = seen.filter(series="both", label="Normal-1 (control)")["Viability (%)"].item()
    assert grid.data[0].z[round(frame.y0 + 0.5)][round(frame.x0 + 0.5)] == pytest.approx(
        together, abs=0.11
    )


def test_clusters_have_one_count_and_a_table(panel, words, tmp_path):
    result = isobole.similarity(panel[2], clusters=8)
    result.write(tmp_path)
    sizes = result.drug_map["cluster"].value_counts()["count"]
    count, text = (sizes > 1).sum(), words(tmp_path / "report.html")
    assert 1 < count < 8
    assert f"form {count} clusters" in text
    assert f"in {count} clusters" in repr(result)
    legend = [trace.name for trace in figures.similarity(result, "drug_map").data]
    assert legend == [*(f"cluster {n + 1}" for n in range(count)), "in no cluster"]
    assert "; ".join(result.drug_map.filter(cluster=1)["drug"]) in text
    assert sorted(pl.read_excel(tmp_path / "results.xlsx")["Drug"]) == sorted(panel[0].drugs)


def test_a_replay_gives_the_size_of_the_screen_and_the_wells_saved(panel, words, tmp_path):
    options = {"model": "bliss", "strategy": ["balanced", "random"], "rounds": 3, "layout": "free"}
    result = isobole.simulate(panel[1], **options, jobs=1)
    result.write(tmp_path)
    text, saved = words(tmp_path / "report.html"), result.summary["wells_saved"].max()
    assert f"4 samples, 12 drugs and {len(panel[2].wells):,} wells" in text
    assert f"against random choice, at the best round: {saved:,.0f} by “balanced”." in text


def test_groups_are_drawn_from_their_samples(everything, words, tmp_path):
    compared = everything.comparison
    drugs = compared.table.select("drug1", "drug2").row(0)
    numbers = isobole.figure(compared, "by_group", drugs=drugs).filter(series="samples")
    own = compared.values.filter(drug1=drugs[0], drug2=drugs[1])
    assert dict(numbers.select("label", pl.nth(2)).rows()) == pytest.approx(
        dict(own["sample", "value"].rows()), abs=0.006
    )
    assert repr(compared) in words(write_report(tmp_path, Contents(comparison=compared)))


def test_wells_are_drawn_per_doubling_where_they_were_fitted_so():
    timing = {"growth_rate": True, "doubling_time": 24, "exposure_hours": 72}
    result = isobole.analyze(matrix_of(synergistic), **timing, method="quick", jobs=1)
    drawn = isobole.figure(result, "measured").sort(pl.nth(0, 1))
    cells = result.cells.drop_nulls("measured").sort("dose1", "dose2")
    np.testing.assert_allclose(drawn[:, 2], 100 * cells["measured"], atol=0.051)
    index = pack_texts(sections(result.contents()), False)["index"]()
    assert "Viability per doubling (%)" in index


def test_a_time_course_is_drawn_and_each_point_opens_its_matrix():
    late = matrix_of(synergistic, duration="72 h")
    early = matrix_of(lambda a, b: 1 / (1 + a) / (1 + b), duration="24 h")
    result = isobole.analyze(pl.concat([late, early]), method="quick", jobs=1)
    numbers, timed = isobole.figure(result, "over_time"), result.over_time
    assert timed["hours"].to_list() == [24, 72]
    for series, column in (("each time", "synergy"), ("band, lower", "synergy_lower")):
        np.testing.assert_allclose(
            numbers.filter(series=series)[:, 1:3], timed["hours", column], atol=0.051
        )
    ranked = result.contents().ranked
    opens = course_gallery(timed, ranked).records["opens"][0]
    assert ranked["matrix"][opens].to_list() == timed["matrix"].to_list()
