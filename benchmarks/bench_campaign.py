"""A campaign's commands at the size of BATCHIE's screen, accidents, interruptions and the demo."""

import json
import logging
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import command_cost, cpu_seconds, report, yardstick
from scale_inputs import grown

from isobole import Campaign, SimulatedLab
from isobole.simulation.bench import Bench, Faults, drug_sheet, sample_sheet

INTERRUPTIONS = Path(__file__).parents[1] / "tests" / "campaign" / "interruptions.py"
SEQUENCES = INTERRUPTIONS.with_name("test_sequences.py")
QUICK = {"model": "bliss", "strategy": "random", "rank_by": "efficacy"}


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


def started(folder: Path, lab: SimulatedLab, wells: int, **rounds: object) -> Campaign:
    logging.disable(logging.WARNING)
    settings = {"rounds": QUICK | rounds, "plate": {"wells": wells}}
    return Campaign.init(
        folder, drugs=drug_sheet(lab), samples=sample_sheet(lab), settings=settings
    )


def mixed_up_round(campaign: Campaign, bench: Bench, rng: random.Random) -> Counter:
    """Of 40 plates, 10 pairs are swapped and 10 rotated. The rest are sound."""
    plan = campaign.plan(samples=8, plates_per_sample=5, jobs=1)
    names, order = plan.plates["plate"], rng.sample(range(40), 40)
    swapped, rotated = list(zip(order[:10], order[10:20], strict=True)), order[20:30]
    files = bench.run(
        plan.folder, campaign.folder.parent / "lab", Faults(swapped=swapped, rotated=rotated)
    )
    held = [one for one in campaign.add(files, refilled="all").findings if one.holds]
    found = {(one.plate, one.kind, one.other) for one in held}
    return Counter(
        swapped=sum(
            {(names[a], "swapped", names[b]), (names[b], "swapped", names[a])} <= found
            for a, b in swapped
        ),
        rotated=sum((names[n], "rotated", None) in found for n in rotated),
        questioned=len({names[n] for n in order[30:]} & {one.plate for one in held}),
    )


def mix_ups() -> None:
    for layout, wells in (("free", 384), ("free", 96), ("stamped", 384), ("stamped", 96)):
        counts = [Counter(), Counter()]
        for seed in range(20):
            lab = SimulatedLab(drugs=48, samples=8, seed=seed)
            with TemporaryDirectory() as scratch:
                campaign = started(Path(scratch, "c"), lab, wells, layout=layout, seed=seed)
                bench, rng = Bench(lab, wells=wells, seed=seed), random.Random(seed)
                for own in counts:
                    own.update(mixed_up_round(campaign, bench, rng))
        for number, own in enumerate(counts, 1):
            shown = ", ".join(
                f"{own[name]} {name}" for name in ("swapped", "rotated", "questioned")
            )
            report(f"{layout}, {wells} wells, round {number}: of 200 each", shown, "196, 196, 2")


def dispenses() -> None:
    """A trial counts if just the plates that were not dosed as planned are held."""
    counts = Counter()
    for seed in range(20):
        lab, rng = SimulatedLab(drugs=16, samples=3, seed=seed), random.Random(seed)
        with TemporaryDirectory() as scratch:
            layout = ("free", "stamped")[seed % 2]
            campaign = started(Path(scratch, "c"), lab, 96, layout=layout, plates_per_sample=1)
            plan, bench = campaign.plan(), Bench(lab, wells=96, seed=seed)
            lines = (plan.folder / "pick_list.csv").read_text().splitlines()[1:]
            for _ in range(10):
                made, twice = rng.randrange(1, len(lines)), rng.randrange(3)
                trials = {
                    "stopped": (
                        Faults(stopped_at=(made - 0.5) / len(lines)),
                        {line.split(",")[3] for line in lines[made:]},
                    ),
                    "doubled": (Faults(dosed_twice=[twice]), {plan.plates["plate"][twice]}),
                }
                for name, (faults, wrong) in trials.items():
                    files = bench.run(plan.folder, Path(scratch, "lab"), faults)
                    added = campaign.add([file for file in files if file.suffix == ".csv"])
                    counts[name] += {one.plate for one in added.findings if one.holds} == wrong
                    campaign.undo(added.change)
    for name, count in counts.items():
        report(f"{name} dispenses caught, of 200", count, "200")


def sequences() -> None:
    counts = json.loads(subprocess.check_output([sys.executable, SEQUENCES, "10", "60"]))
    report("random commands, all as the model has them", listed_counts(counts))


def listed_counts(counts: dict[str, int]) -> str:
    return "; ".join(f"{name} {count}" for name, count in sorted(counts.items()))


def interruptions() -> None:
    with TemporaryDirectory() as scratch:
        counts = json.loads(subprocess.check_output([sys.executable, INTERRUPTIONS, scratch, "60"]))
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


BENCHMARKS = [batchie_size, mix_ups, dispenses, sequences, interruptions, demo]
