"""Run the `synergy` package on a CSV file of matrices, for bench_indices_peer.py.

That package is GPL-3, so this runs in an environment of its own, with `synergy` and `pandas`.
"""

import json
import sys
import time
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from synergy.combination import CombinationIndex, MuSyC
from synergy.exceptions import ModelNotFitToDataError

warnings.simplefilter("ignore")
bounds = {f"E{n}_bounds": (0, 1.6) for n in range(4)}
for number, wells in pd.read_csv(sys.argv[1]).groupby("matrix"):
    a, b, y = (wells[name].to_numpy() for name in ("dose1", "dose2", "viability"))
    found = {"matrix": int(number)}
    with suppress(ModelNotFitToDataError, ValueError):  # Too few wells between 0 and 1.
        found["ci"] = CombinationIndex().fit(a, b, y).tolist()
    np.random.seed(0)  # noqa: NPY002
    model, start = MuSyC(fit_gamma=False, **bounds), time.process_time()
    is_timed = number % 8 == 0  # The bootstrap is slow.
    with suppress(ValueError, RuntimeError):  # A failure ends it early, which flatters its time.
        model.fit(a, b, y, bootstrap_iterations=100 if is_timed else 0)
    if is_timed:
        found["seconds"] = time.process_time() - start
    if model.is_converged:
        found |= {name: float(value) for name, value in model.get_parameters().items()}
        found |= {
            "beta": float(model.beta),
            "rmse": float(np.mean((model.E(a, b) - y) ** 2) ** 0.5),
        }
    print(json.dumps(found), flush=True)
