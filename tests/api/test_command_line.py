"""What is typed at the command line, and the commands that messages print for typing."""

import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from isobole import loading, remedies
from isobole.cli import HELP
from isobole.cli.terminal import show_table
from isobole.remedies import Command, CommandLine

HEAVY = """
import atexit, sys
from isobole.cli import main
atexit.register(lambda: print("loaded:", *sorted({"numpy", "polars", "numba"} & set(sys.modules))))
main()
"""


def printed(*arguments):
    return subprocess.check_output([sys.executable, "-c", HEAVY, *map(str, arguments)], text=True)


def test_help_imports_nothing_heavy():
    assert printed("--help").endswith("loaded:\n")
    shown = printed("analyze", "--help")
    assert "--min-effect POINTS" in shown
    assert shown.endswith("loaded:\n")


def test_the_kept_help_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "write_reference.py"))
    assert json.loads(HELP.read_bytes()) == script["helps"](), "Run scripts/write_reference.py"


def table(path, viability):
    path.write_text(f"sample,drug1,dose1,drug2,dose2,viability\nS,A,1,,0,{viability}\n", "utf-8")


def test_a_command_that_runs_no_kernel_does_not_load_numba(tmp_path):
    table(tmp_path / "wells.csv", 0.5)
    shown = printed("convert", tmp_path / "wells.csv", "--scale", "fraction-viability")
    assert shown.endswith("loaded: numpy polars\n")


def test_patterns_that_a_shell_left_alone_are_expanded_but_names_are_not(
    command, tmp_path, monkeypatch
):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for name, viability in (("run [1].csv", 0.4), ("run 1.csv", 0.5), ("run [1]b.csv", 0.6)):
        table(tmp_path / name, viability)

    def read(pattern):
        outcome = command("convert", pattern, "--scale", "fraction-viability", "-o", "~/out.csv")
        rows = (tmp_path / "out.csv").read_text("utf-8-sig") if outcome.status == 0 else ""
        return [value for value in ("0.4", "0.5", "0.6") if value in rows]

    assert read("~/run*.csv") == ["0.4", "0.5", "0.6"]
    assert read(tmp_path / "run [1].csv") == ["0.4"]
    assert read(tmp_path / "run [1]*.csv") == ["0.4", "0.6"]
    assert read(tmp_path / "none*.csv") == []


@pytest.mark.parametrize(
    ("word", "in_cmd", "in_powershell"),
    [
        (r"C:\data\plate-1.csv", r"C:\data\plate-1.csv", None),
        (r"C:\My data\Bob's.csv", r'''"C:\My data\Bob's.csv"''', None),
        ("C:\\My data\\", '"C:\\My data\\\\"', None),
        ("drug1=A&B, 10% (old)", '"drug1=A&B, 10% (old)"', None),
        ("-0.5", "-0.5", None),
        ("-log.ic50", '"-log.ic50"', None),
        ("Bob's $read", '''"Bob's $read"''', "'Bob''s $read'"),
        ('the "old" lot', '"the ""old"" lot"', """'the "old" lot'"""),
    ],
)
def test_printed_commands_suit_the_shells_of_windows(monkeypatch, word, in_cmd, in_powershell):
    monkeypatch.setattr(remedies, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setenv("PROMPT", "$P$G")
    assert CommandLine().command(Command("qc", word)) == f"`isobole qc {in_cmd}`"
    monkeypatch.delenv("PROMPT")
    assert CommandLine().command(Command("qc", word)) == f"`isobole qc {in_powershell or in_cmd}`"


def test_loading_leaves_the_collector_and_numpy_as_they_were():
    script = """
import gc, sys, isobole.loading
isobole.loading.defer_numpys_tools()
isobole.analyze
assert gc.isenabled() and not gc.get_freeze_count() and "numpy.f2py" not in sys.modules
sys.modules["numpy"].testing.assert_equal(1, 1)
gc.disable()
isobole.hits
assert not gc.isenabled()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("width", [44, 60, 80])
def test_a_narrow_window_cuts_no_name_or_number_short(monkeypatch, capsys, width):
    row = {"sample": "Simulated-line-1", "drug1": "Alphanib", "call": "synergistic", "note": "a b"}
    row |= {"synergy": 23.4, "lower": -13.4, "evidence": "unconfirmed"}
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    show_table(pl.DataFrame([row]), "Title")
    shown, _, hidden = capsys.readouterr().out.partition("A wider window would also show")
    assert "Simulated-line-1" in shown
    assert bool(hidden) == (width < 80)
    for name, value in row.items():
        assert name in hidden or set(str(value).split()) <= set(shown.split())


@pytest.mark.parametrize(
    ("line", "threads"),
    [
        ("analyze small.csv -o .", "1"),
        ("predict small.csv --at large.csv", None),
        ("analyze small.csv .", None),
        ("app", None),
    ],
)
def test_only_small_files_are_read_on_one_thread(tmp_path, monkeypatch, line, threads):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loading, "os", SimpleNamespace(environ={}))
    Path("small.csv").write_bytes(bytes(1000))
    Path("large.csv").write_bytes(bytes(1_000_000))
    loading.prepare_libraries(line.split())
    assert loading.os.environ.get("POLARS_MAX_THREADS") == threads
