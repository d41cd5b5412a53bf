"""Write src/isobole/numerics/compiler/jobs.json: the kernels that each job calls, with their types.

Run it after adding a kernel to one of these jobs, or changing a kernel's arguments.
"""

import json
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numba

import isobole
from isobole.numerics import jit
from isobole.numerics.compiler.ahead import LISTS
from isobole.numerics.compiler.signatures import written
from isobole.simulation.examples import EXAMPLES


def _analysis(folder: Path, **options) -> None:
    isobole.analyze(EXAMPLES["matrix"].write(folder), **options).write(folder / "results")


def _fit(folder: Path) -> None:
    lab = isobole.SimulatedLab(drugs=4, samples=2, controls=0)
    model = isobole.DoseAware(chains=1, draws=10, most_work=0)
    with patch.dict("os.environ", ISOBOLE_CACHE=str(folder)):
        isobole.hits(lab.measure(lab.conditions()), model=model, by="synergy", jobs=1)


def calls_of(job) -> list[list]:
    """Those with the most code come first, since they take the longest to compile."""
    calls, call = set(), jit.Kernel.__call__

    def recorded(kernel, *arguments):
        calls.add((kernel, tuple(map(numba.typeof, arguments))))
        return call(kernel, *arguments)

    with patch.object(jit.Kernel, "__call__", recorded), tempfile.TemporaryDirectory() as folder:
        job(Path(folder))
    return [
        [f"{kernel.__module__}:{kernel.__name__}", *map(written, kinds)]
        for kernel, kinds in sorted(
            calls, key=lambda c: -c[0].dispatcher._cache.path(c[1]).stat().st_size
        )
    ]


JOBS = {"analysis": _analysis, "quick analysis": partial(_analysis, method="quick"), "fit": _fit}

if __name__ == "__main__":
    lists = (
        f'"{name}": [\n' + ",\n".join(map(json.dumps, calls_of(job))) + "\n]"
        for name, job in JOBS.items()
    )
    LISTS.write_text("{" + ",\n".join(lists) + "}\n", "utf-8")
