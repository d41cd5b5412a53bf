"""Run a command, and note what its library function cost: `probe.py NOTE COMMAND ARGUMENTS...`"""

import functools
import json
import resource
import sys
import time
from pathlib import Path

from measure import gigabytes

import isobole
from isobole.cli import main

note, command = Path(sys.argv.pop(1)), sys.argv[1].replace("-", "_")
function = getattr(isobole, command)


@functools.wraps(function)
def noted(*data, **options):
    cpu, wall = time.process_time(), time.perf_counter()
    result = function(*data, **options)
    peak = gigabytes(resource.getrusage(resource.RUSAGE_SELF))
    note.write_text(json.dumps([time.process_time() - cpu, time.perf_counter() - wall, peak]))
    return result


setattr(isobole, command, noted)
main()
