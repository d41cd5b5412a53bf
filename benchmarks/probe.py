"""Run a command, and note what its library function cost: `probe.py NOTE COMMAND ARGUMENTS...`"""

import importlib
import json
import resource
import sys
import time
from pathlib import Path

from measure import gigabytes

from isobole.cli import main

note, command = Path(sys.argv.pop(1)), sys.argv[1].replace("-", "_")
try:
    owner = importlib.import_module(f"isobole.api.{command}")
except ModuleNotFoundError:
    from isobole.api.campaign import Campaign as owner  # noqa: N813
function = getattr(owner, command)


def noted(*data, **options):
    cpu, wall = time.process_time(), time.perf_counter()
    result = function(*data, **options)
    peak = gigabytes(resource.getrusage(resource.RUSAGE_SELF))
    note.write_text(json.dumps([time.process_time() - cpu, time.perf_counter() - wall, peak]))
    return result


setattr(owner, command, staticmethod(noted) if command == "init" else noted)
main()
