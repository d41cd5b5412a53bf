"""A campaign's commands at the size of BATCHIE's screen, interruptions, and the demo."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import command_cost, cpu_seconds, report, yardstick
from scale_inputs import grown

from isobole import Campaign, SimulatedLab

INTERRUPTIONS = Path(__file__).parents[1] / "tests" / "campaign" / "interruptions.py"


def timed(figure: str, target: str, verb: str, campaign: Campaign, *arguments: object) -> None:
    """Run a command on a copy of the campaign."""
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(campaign.folder, Path(scratch, "copy"))
        cost = command_cost(verb, copy, *arguments)
    report(f"{figure}, yardsticks", cost.yardsticks, target)


def batchie_size() -> None:
    with TemporaryDirectory() as scratch:
        lab = SimulatedLab(drugs=206, samples=16, controls=2, doses=2)
        campaign, files = grown(Path(scratch), lab, 17)
        timed("`add` of 9 plates and their Echo report to 144", "2", "add", campaign, *files)
        report("`Campaign.add`, yardsticks", cpu_seconds(lambda: campaign.add(files)) / yardstick())
        timed("`status` of 153 plates", "1", "status", campaign)
        report("`Campaign.status`, yardsticks", cpu_seconds(campaign.status) / yardstick())
        timed("`plan`, free layout", "30", "plan", campaign, "--jobs", 1)
        timed("`plan`, stamped", "30", "plan", campaign, "--layout", "stamped", "--jobs", 1)
        timed("`report`", "", "report", campaign, "--jobs", 1)


def interruptions() -> None:
    with TemporaryDirectory() as scratch:
        counts = json.loads(
            subprocess.check_output([sys.executable, INTERRUPTIONS, scratch, "201"])
        )
    for name, count in sorted(counts.items()):
        report(name, count, "" if "," in name or name == "two at once" else "0")


def demo() -> None:
    with TemporaryDirectory() as scratch:
        os.environ["NUMBA_CACHE_DIR"] = str(Path(scratch, "compiled"))
        try:
            first, second = (command_cost("demo", "-o", Path(scratch, "demo")) for _ in range(2))
        finally:
            del os.environ["NUMBA_CACHE_DIR"]
    report("the first `demo`, compilation included, wall seconds", first.wall_seconds, "60")
    report("the first `demo`, CPU seconds", first.cpu_seconds)
    report("a later `demo`, CPU seconds", second.cpu_seconds)


BENCHMARKS = [batchie_size, interruptions, demo]
