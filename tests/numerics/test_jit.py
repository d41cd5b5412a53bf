"""The cache of compiled kernels, in a copy of the package that a test can change."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import isobole
from isobole.numerics.jit import lean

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

print(ask(), "cached" if ask.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    folder, ignored = tmp_path / "isobole", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(isobole.__file__).parent, folder, ignore=ignored)
    (folder / "callee_kernels.py").write_text(CALLEE.format(1))
    (folder / "caller.py").write_text(CALLER)
    return folder


def run(package, **variables):
    return subprocess.run(
        [sys.executable, "-B", "-c", "import isobole.caller"],
        cwd=package.parent,
        env=os.environ | {"NUMBA_CACHE_DIR": ""} | variables,
        capture_output=True,
        text=True,
        check=True,
    )


def test_a_changed_callee_is_compiled_again(package):
    assert [run(package).stdout for _ in range(2)] == ["1 compiled\n", "1 cached\n"]
    (package / "callee_kernels.py").write_text(CALLEE.format(2))
    assert run(package).stdout == "2 compiled\n"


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
        numba.njit(lambda: allocating())()
