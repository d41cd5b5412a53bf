"""The cache of compiled kernels, in a copy of the package that a test can change."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import isobole
from isobole.numerics.compiler.ahead import LISTS
from isobole.numerics.compiler.signatures import read, written
from isobole.numerics.jit import kernel, lean

CALLEE = """
from isobole.numerics.jit import inner

@inner
def answer():
    return {}
"""
CALLER = """
from isobole.callee_kernels import answer
from isobole.numerics.jit import kernel

@kernel
def ask():
    return answer()

print(ask(), "cached" if ask.dispatcher.stats.cache_hits else "compiled")
"""
PAIR = """
from isobole.numerics.jit import kernel

@kernel
def first(number):
    return number + 1

@kernel
def second(number):
    return number + 2
"""
AHEAD = """
import logging
from isobole import collected
from isobole.numerics.compiler import ahead
from isobole.numerics.tasks import progress_listener
from isobole.pair_kernels import first, second

seen = []
ahead._compile_unclaimed = lambda *_: None  # This process leaves both to its helper.
logging.basicConfig()
logging.getLogger("isobole").setLevel("INFO")
progress_listener.set(lambda step, done, total: seen.append(f"{done}/{total}"))
with collected() as notices:
    ahead.compile_ahead("job", 2)
    print(*seen[:1], *seen[-1:], "|", first(1), second(1), end=" | ")
compiled = sum(len(kernel.dispatcher.stats.cache_misses) for kernel in (first, second))
print("compiled here:", compiled, "| notices:", len(notices))
"""


@pytest.fixture
def package(tmp_path):
    folder, ignored = tmp_path / "isobole", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(isobole.__file__).parent, folder, ignore=ignored)
    (folder / "callee_kernels.py").write_text(CALLEE.format(1))
    (folder / "caller.py").write_text(CALLER)
    return folder


def run(package, script="import isobole.caller", **variables):
    return subprocess.run(
        [sys.executable, "-B", "-c", script],
        cwd=package.parent,
        env=os.environ | {"NUMBA_CACHE_DIR": "", "PYTHONPATH": str(package.parent)} | variables,
        capture_output=True,
        text=True,
        check=True,
    )


def test_a_changed_callee_is_compiled_again(package):
    assert [run(package).stdout for _ in range(2)] == ["1 compiled\n", "1 cached\n"]
    (package / "callee_kernels.py").write_text(CALLEE.format(2))
    assert run(package).stdout == "2 compiled\n"
    [kept] = package.glob("__pycache__/*.nbc")
    kept.write_bytes(kept.read_bytes()[:100])
    assert run(package).stdout == "2 compiled\n"


def test_a_jobs_kernels_are_compiled_side_by_side_and_the_wait_is_explained(package):
    (package / "pair_kernels.py").write_text(PAIR)
    job = [[f"isobole.pair_kernels:{name}", "int64"] for name in ("first", "second", "gone")]
    (package / "numerics/compiler/jobs.json").write_text(json.dumps({"job": job}))
    cold, warm = run(package, AHEAD), run(package, AHEAD)
    assert cold.stdout == "0/2 2/2 | 2 3 | compiled here: 0 | notices: 0\n"
    assert cold.stderr.count("Compiling") == 1
    assert (warm.stdout, warm.stderr) == ("| 2 3 | compiled here: 0 | notices: 0\n", "")


@pytest.mark.parametrize("job", json.loads(LISTS.read_bytes()))
def test_the_lists_name_the_kernels_that_each_job_calls(job):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/write_kernel_lists.py"))
    called, listed = script["calls_of"](script["JOBS"][job]), json.loads(LISTS.read_bytes())[job]
    assert sorted(called, key=str) == sorted(listed, key=str), "Run scripts/write_kernel_lists.py"
    assert all(written(read(kind)) == kind for _, *kinds in listed for kind in kinds)


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is Linux's.")
def test_kernels_run_where_the_package_or_everything_is_unwritable(package):
    (package / "__pycache__").touch()  # A file in the way stops root too.
    own = str(package.parent / "cache")
    assert [run(package, XDG_CACHE_HOME=own).stdout for _ in range(2)][1] == "1 cached\n"
    nowhere = run(package, XDG_CACHE_HOME=str(package / "caller.py"))
    assert nowhere.stdout == "1 compiled\n"
    assert nowhere.stderr.count("Set NUMBA_CACHE_DIR") == 1


def test_a_lean_function_cannot_count_references():
    @lean
    def allocating():
        return np.zeros(3)[0]

    with pytest.raises(Exception, match="NRT"):
        kernel(lambda: allocating())()
