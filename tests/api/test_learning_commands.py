import polars as pl
import pytest

HEADER = "sample,drug1,dose1,drug2,dose2,viability\n"


@pytest.fixture
def files(small_lab, tmp_path):
    small_lab.measured.write_csv(tmp_path / "measured.csv")
    small_lab.unmeasured.write_parquet(tmp_path / "rest.parquet")
    return tmp_path / "measured.csv", tmp_path / "rest.parquet"


def test_each_command_writes_its_tables(command, files, tmp_path):
    (measured, rest), out, bliss = files, tmp_path / "out.csv", ("--model", "bliss")
    assert command("predict", measured, "--at", rest, "-o", out, *bliss).status == 0
    assert len(pl.read_csv(out)["predicted", "lower", "upper", "synergy"].drop_nulls()) == 640
    nothing = command("recommend", measured, "--pending", out, "-o", tmp_path / "n.csv", *bliss)
    assert nothing.status == 2
    assert "nothing left to choose" in nothing.err
    assert "next-1" in command("recommend", measured, "-o", out, *bliss).out
    assert (
        "selectivity" in command("hits", measured, "--controls", "Normal-1", "-o", out, *bliss).out
    )
    assert command("validate", measured, "-o", tmp_path, *bliss).status == 0
    assert pl.read_csv(tmp_path / "summary.csv")["r2"][0] > 0.6
    assert command("simulate", measured, "-o", tmp_path, "--rounds", 1, *bliss).status == 0
    assert set(pl.read_csv(tmp_path / "curve.csv")["strategy"]) == {
        "uncertainty",
        "balanced",
        "random",
    }


def test_a_header_alone_means_a_first_round(command, files, tmp_path):
    files[0].write_text(HEADER)
    outcome = command(
        "recommend",
        files[0],
        "--candidates",
        files[1],
        "--strategy",
        "balanced",
        "-o",
        tmp_path / "out.csv",
    )
    assert outcome.status == 0
    assert "first round" in outcome.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        ("sample,drug1,drug2,dose2,viability\ns,A,B,1,0.5\n", "dose1"),
        (HEADER + "s,A,1,B,1,0.5\ns,A,lots,B,1,0.5\n", "lots"),
        (HEADER + "s,A,1,B,-1,0.5\n", "negative"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(command, files, tmp_path, text, cause):
    files[0].write_text(text)
    outcome = command("predict", files[0], "--at", files[1], "-o", tmp_path / "out.csv")
    assert outcome.status == 2
    assert cause in outcome.err
    assert "measured.csv" in outcome.err
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("verb", ["hits", "recommend", "summarise", "convert", "train-qc"])
def test_an_output_never_replaces_an_input(command, files, verb):
    measured, before = files[0], files[0].read_bytes()
    for source in (measured, measured.parent):
        outcome = command(verb, source, "-o", measured)
        assert outcome.status == 2
        assert "one of the inputs" in outcome.err
    assert measured.read_bytes() == before


def test_a_folder_of_results_never_replaces_an_input(command, files, tmp_path):
    measured = files[0].rename(tmp_path / "folds.csv")
    before = measured.read_bytes()
    outcome = command("validate", measured, "-o", tmp_path, "--model", "bliss")
    assert outcome.status == 2
    assert "one of the inputs" in outcome.err
    assert measured.read_bytes() == before
    assert not (tmp_path / "summary.csv").exists()
    assert "is a file" in command("validate", measured, "-o", files[1]).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--threshold", "70"], "is a fraction"),
        (["--threshold", "nan"], "must be a number"),
        (["--low-is-good"], "one number a pair"),
    ],
)
def test_options_that_would_rank_wrongly_are_refused(command, files, tmp_path, options, message):
    outcome = command("hits", files[0], "-o", tmp_path / "out.csv", "--model", "bliss", *options)
    assert outcome.status == 2
    assert message in outcome.err


def test_recommended_plates_are_numbered_on_from_pending_ones(command, files, tmp_path):
    first, second = tmp_path / "first.xlsx", tmp_path / "second.csv"
    options = "--model", "bliss", "--samples", 2, "--plates-per-sample", 1, "--wells-per-plate", 5
    command("recommend", files[0], "-o", first, *options)
    command("recommend", files[0], "--pending", first, "-o", second, *options)
    assert set(pl.read_csv(second)["plate"]) == {"next-3", "next-4"}


def test_a_folder_is_no_table_of_conditions(command, files, tmp_path):
    outcome = command("predict", files[0], "--at", tmp_path, "-o", tmp_path / "out.csv")
    assert "This is a folder" in outcome.err


def test_a_warning_is_given_once(command, small_lab, tmp_path):
    lacking = pl.col("drug2").is_null() & (pl.col("drug1") == "Drug-01")
    small_lab.wells.filter(~lacking | (pl.col("sample") != "Tumour-1")).write_csv(
        screen := tmp_path / "screen.csv"
    )
    outcome = command("validate", screen, "-o", tmp_path, "--model", "bliss")
    assert outcome.err.count("averages stand in") == 1
