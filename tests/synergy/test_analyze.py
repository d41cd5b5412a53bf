import pickle
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from isobole.api.analyze import analyze
from isobole.errors import InputError
from isobole.synergy import screen

COMBINED = pl.col("dose1") * pl.col("dose2") > 0
DESIGNS = {
    "line": pl.col("dose2") == 1,
    "cross": (pl.col("dose1") == 1) | (pl.col("dose2") == 1),
    "diagonal": pl.col("dose1") == pl.col("dose2"),
    "one well": (pl.col("dose1") == 1) & (pl.col("dose2") == 1),
}


@pytest.fixture
def small_screen(matrix):
    return pl.concat(matrix(0.03 * n, seed=n, sample=f"S{n}") for n in range(9))


@pytest.mark.parametrize("design", DESIGNS)
def test_sparse_designs_are_scored_where_they_were_measured(matrix, design):
    result = analyze(matrix(0.15, noise=0.01).filter(DESIGNS[design] | ~COMBINED))
    found = result.matrices.row(0, named=True)
    assert found["status"] == "ok"
    assert found["synergy"] == pytest.approx(15, abs=3)
    cells = result.cells.filter(COMBINED)
    assert len(cells) == 25
    assert cells.filter(pl.col("wells") > 0)["synergy"].mean() == pytest.approx(
        found["synergy"], abs=1e-3
    )


def test_predictive_intervals_cover_new_wells(matrix):
    measured, fresh = (
        pl.concat(matrix(0.1, noise=0.05, seed=start + n, sample=f"S{n:02}") for n in range(20))
        for start in (0, 100)
    )
    cells = analyze(measured, method="quick", jobs=1).cells.hstack(fresh.select("viability"))
    inside = cells["viability"].is_between(cells["predicted_lower"], cells["predicted_upper"])
    assert 0.93 < inside.mean() < 0.99


def test_blocks_with_other_doses_are_parts_of_one_matrix(matrix):
    low, high = (
        matrix(0.2, doses=(0.1, 0.2, 0.4), block="1"),
        matrix(0.1, doses=(1.0, 3.0, 9.0), block="2"),
    )
    found = analyze(pl.concat([low, high])).matrices.row(0, named=True)
    assert found["synergy"] == pytest.approx(15, abs=3)
    assert found["evidence"] == "unconfirmed"


def test_results_do_not_depend_on_row_order_or_workers(small_screen):
    class Pickling(Executor):
        def submit(self, *call):
            return threads.submit(*pickle.loads(pickle.dumps(call)))

    first = analyze(small_screen, jobs=1)
    with ThreadPoolExecutor(2) as threads:
        second = analyze(small_screen.sample(fraction=1, shuffle=True, seed=0), jobs=Pickling())
    assert_frame_equal(first.matrices, second.matrices)
    assert_frame_equal(first.cells, second.cells)


def test_an_interrupted_analysis_resumes(small_screen, tmp_path, monkeypatch):
    fit, fitted = screen.sample_matrices, []

    def interrupted_once(experiments, *arguments):
        for experiment in experiments:
            fitted.append(experiment.names[0])
            if len(fitted) == 6:
                raise KeyboardInterrupt
        return fit(experiments, *arguments)

    whole = analyze(small_screen, jobs=1)
    monkeypatch.setattr(screen, "sample_matrices", interrupted_once)
    options = {"checkpoint": tmp_path / "fits", "jobs": 1}
    with pytest.raises(KeyboardInterrupt):
        analyze(small_screen, **options)
    assert_frame_equal(analyze(small_screen, **options).matrices, whole.matrices)
    assert fitted.count("S0") == 1

    fitted[:] = [""] * 6
    small_screen[40, "viability"] += 0.01
    analyze(small_screen, **options)
    assert fitted[6:] == ["S1"]


def test_a_file_that_is_no_checkpoint_is_refused_and_kept(matrix, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("Not a database. " * 20)
    with pytest.raises(InputError, match=r"notes\.txt"):
        analyze(matrix(), checkpoint=path)
    assert path.read_text().startswith("Not a database.")


def test_each_matrix_has_a_status_and_none_stops_the_rest(matrix):
    many = tuple(1.1 ** np.arange(50))
    tables = [
        matrix(sample="1 sound"),
        matrix(sample="2 no edges").filter(COMBINED),
        matrix(sample="3 too many doses", doses=many).filter(DESIGNS["diagonal"] | ~COMBINED),
        matrix(sample="4 constant", noise=0, surface=lambda a, b: np.ones(len(a))),
        matrix(sample="5 unread").with_columns(pl.when(~COMBINED).then("viability")),
    ]
    found = analyze(pl.concat(tables), jobs=1).matrices
    assert found["status"].to_list() == [
        "ok",
        "no single agents",
        "failed",
        "ok",
        "no usable wells",
    ]
    assert found["synergy"].is_null().to_list() == [False, True, True, False, True]
    assert found["note"][[1, 2, 4]].null_count() == 0


def test_failed_plates_stay_out_unless_kept(matrix):
    def plate(name, dead):
        wobble = np.linspace(-0.03, 0.03, 6)
        controls = pl.DataFrame(
            {
                "viability": [*(1 + wobble), *(dead + wobble)],
                "role": ["negative"] * 6 + ["positive"] * 6,
            }
        ).with_columns(sample=pl.lit("S"), plate=pl.lit(name))
        return pl.concat([matrix(drugs=("A", name), plate=name), controls], how="diagonal")

    table = pl.concat([plate("good", 0), plate("poor", 0.98)])
    assert analyze(table).matrices["status"].to_list() == ["ok", "no usable wells"]
    assert analyze(table, keep_plates=["poor"]).matrices["status"].to_list() == ["ok", "ok"]


def test_a_bad_matrix_is_no_hit_unless_kept(matrix):
    table = matrix(0.25, doses=(0.03, 0.1, 0.3, 1.0, 3.0, 10.0))
    table = table.with_columns(
        pl.when(pl.col("dose1").is_in([0.1, 1.0]))
        .then(0.0)
        .otherwise("viability")
        .alias("viability")
    )
    result = analyze(table, run_sd=0)
    assert (result.matrices["qc_class"][0], len(result.hits)) == ("Bad", 0)
    assert len(analyze(table, run_sd=0, keep_bad=True).hits) == 1


def test_each_kind_of_hit_is_listed_with_the_surest_first(matrix):
    effects = {"a": -0.1, "b": 0.1, "c": -0.18, "d": 0.18}
    table = pl.concat(matrix(effect, noise=0.01, sample=name) for name, effect in effects.items())
    hits = analyze(table, method="quick", reference="bliss", run_sd=0, keep_bad=True).hits
    assert hits["sample"].to_list() == ["d", "b", "c", "a"]


def test_scores_alone(small_screen):
    result = analyze(small_screen, method="scores")
    assert result.matrices["status"].unique().to_list() == ["scores only"]
    assert (result.matrices["bliss"].null_count(), result.matrices["synergy"].count()) == (0, 0)


def test_quick_mode_is_close_to_nuts(small_screen):
    full, quick = (
        analyze(small_screen, method=name, jobs=1).matrices for name in ("nuts", "quick")
    )
    assert ((quick["synergy"] - full["synergy"]).abs() < 0.6 * full["synergy_well_sd"]).all()


def test_the_paper_preset_pools_runs_and_counts_shared_wells_once(matrix):
    edges = matrix(block="edges").filter(~COMBINED)
    runs = [matrix(0.1, seed=n, block=str(n)).filter(COMBINED) for n in (1, 2)]
    table = pl.concat([edges, *runs])
    apart, together = (
        analyze(t, preset="paper", draws=400).matrices for t in (table, table.drop("block"))
    )
    assert apart["vus_delta"][0] == together["vus_delta"][0]
    assert apart["synergy_sd"][0] == apart["synergy_well_sd"][0]


def test_the_paper_preset_still_confirms_a_hit_by_its_runs(matrix):
    table = pl.concat(matrix(0.2, seed=n, block=str(n)) for n in (1, 2))
    assert analyze(table, preset="paper", draws=400).hits["evidence"].to_list() == ["confirmed"]


def test_command(command, matrix, tmp_path):
    matrix(0.2).write_csv(tmp_path / "wells.csv")
    outcome = command("analyze", tmp_path / "wells.csv", "-o", tmp_path / "out", "--bayes-factor")
    assert (outcome.status, "synergistic" in outcome.out) == (0, True)
    found = pl.read_csv(tmp_path / "out/matrices.csv")
    promised = """bliss hsa loewe zip css synergy synergy_lower synergy_upper call vus_delta
        vus_delta_sd ess rhat status qc_class p_bad qc_reason log_bayes_factor"""
    assert found.select(promised.split()).null_count().sum_horizontal().item() == 0
    assert found["log_bayes_factor"][0] > 5
    assert {"plates.csv", "report.html"} <= {path.name for path in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize(
    "options", [("--fdr", 5), ("--method", "advi"), ("--preset", "papr"), ("--run-sd", -1)]
)
def test_mistaken_options_leave_nothing_behind(command, matrix, tmp_path, options):
    matrix().write_csv(tmp_path / "wells.csv")
    outcome = command("analyze", tmp_path / "wells.csv", "-o", tmp_path / "out", *options)
    assert (outcome.status, (tmp_path / "out").exists()) == (2, False)
