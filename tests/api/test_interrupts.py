"""Ctrl-C, sent to the command in a process of its own."""

import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import polars as pl
import pytest

import isobole
from isobole.io.checkpoints import FILE

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGINT to send")

COMMAND = """
import multiprocessing, signal, sys, threading, time
import isobole
from isobole import InputError, cli

def work():
    try:
        {action}
    except KeyboardInterrupt:
        {reaction}
    sys.exit()

isobole.demo = work
sys.argv = ["isobole", "demo"]
cli.main()
"""


def has_results(path):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT 1 FROM parts").fetchone()


def started(*arguments):
    return subprocess.Popen(
        [sys.executable, *arguments],
        # A job in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.mark.parametrize(
    "reaction",
    ["raise", "raise InputError('Not written.')", "raise OSError(9)", "threading.Event().wait(60)"],
)
def test_ctrl_c_ends_quietly_whatever_the_interrupted_code_makes_of_it(reaction, capfd):
    script = COMMAND.format(action="signal.raise_signal(signal.SIGINT)", reaction=reaction)
    assert started("-c", script).wait() == 130
    assert not capfd.readouterr().err.strip()


def test_a_command_does_not_wait_for_a_process_that_a_plugin_forked():
    child = "multiprocessing.get_context('fork').Process(target=time.sleep, args=[90], daemon=True)"
    script = COMMAND.format(action=f"{child}.start()", reaction="raise")
    assert started("-c", script).wait(timeout=30) == 0


@pytest.mark.parametrize("doses", [True, False])
def test_an_interrupted_simulation_stops_and_resumes(command, small_lab, tmp_path, doses):
    screen = small_lab.wells if doses else isobole.summarise(small_lab.wells)
    screen.write_parquet(tmp_path / "screen.parquet")
    options = ["simulate", tmp_path / "screen.parquet", "--repeats", "12", "--rounds", "3"]
    options += ["--model", "bliss", "--wells-per-plate", "20"] if doses else ["--model", "pmf"]
    options += ["-o", tmp_path]
    # On many cores, all the repeats could finish together before the signal is sent.
    process = started("-m", "isobole", *options, "--jobs", "2")
    while not has_results(tmp_path / FILE):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert not (tmp_path / "curve.csv").exists()
    assert "Reusing" in command(*options).err
    assert pl.read_csv(tmp_path / "curve.csv")["seed"].n_unique() == 12
    assert not (tmp_path / FILE).exists()
