"""Interrupt `add`, `plan` and `exclude`, and check what is left: `interruptions.py FOLDER KILLS`.

Prints counts as JSON. Each step runs in a fork of this process, which only imports: Polars'
threads do not survive a fork.
"""

import hashlib
import json
import logging
import os
import random
import resource
import shutil
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

from isobole import Campaign, InputError, SimulatedLab
from isobole.campaign.store import load, read_stored
from isobole.simulation.bench import Bench, Faults, drug_sheet, sample_sheet

STORED = {
    "rounds": ("wells", "transfers"),
    "reads": ("signals",),
    "dispensed": ("transfers",),
    "rankings": ("hits",),
}


def started(work):
    """The process, and a pipe that gets the result once `work` has returned."""
    reader, writer = os.pipe()
    if pid := os.fork():
        os.close(writer)
        return pid, reader
    try:
        os.write(writer, json.dumps(work()).encode())
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def result(pid, reader):
    with os.fdopen(reader) as pipe:
        text = pipe.read()
    os.waitpid(pid, 0)
    return json.loads(text) if text else None


def forked(work):
    return result(*started(work))


def prepare(folder):
    lab = SimulatedLab(drugs=12, samples=2)
    rounds = {"model": "bliss", "strategy": "random", "samples": 2, "plates_per_sample": 1}
    campaign = Campaign.init(
        folder / "base",
        drugs=drug_sheet(lab),
        samples=sample_sheet(lab),
        settings={"rounds": rounds, "plate": {"wells": 96}},
    )
    bench = Bench(lab, wells=96)
    campaign.add(bench.run(campaign.plan().folder, folder / "first"))
    bench.run(campaign.plan().folder, folder / "second", Faults(skipped_transfers=3))
    return True


def act(verb, folder):
    campaign = Campaign(folder / "trial")
    if verb == "add":
        campaign.add(folder / "second")
    elif verb == "plan":
        campaign.plan(jobs=1)
    else:
        campaign.exclude(round=1, row=["B", "C", "D"], reason="a trial")
    return "acknowledged"


def state(folder):
    """A hash of the record, of every file that it names, and of the rounds' files."""
    folder, found = folder / "trial", hashlib.sha256()
    tables = load(folder)
    for name, table in tables.items():
        found.update(table.drop("time", "staged", "date", strict=False).write_csv().encode())
        for column in STORED.get(name, ()):
            for stored in table[column]:
                read_stored(folder, stored)
    originals = {hashlib.sha256(p.read_bytes()).hexdigest() for p in folder.glob("originals/*")}
    assert set(tables["inputs"]["hash"]) <= originals
    for path in sorted(folder.glob("rounds/**/*")):
        found.update(path.name.encode() + (path.read_bytes() if path.is_file() else b""))
    return found.hexdigest()


def fresh(folder):
    shutil.rmtree(folder / "trial", ignore_errors=True)
    shutil.copytree(folder / "base", folder / "trial")


def on_a_full_disk(verb, folder, limit):
    """A limit on the size of files fails writes as a full disk does."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    try:
        return act(verb, folder)
    except InputError:
        return "refused"


def interrupt(verb, folder, kills, counts, rng):
    fresh(folder)
    before, start = forked(lambda: state(folder)), time.perf_counter()
    forked(lambda: act(verb, folder))
    seconds, after = time.perf_counter() - start, forked(lambda: state(folder))
    assert None is not before != after is not None

    def check(trial, outcome):
        found = forked(lambda: state(folder))
        counts[f"{trial}, {'applied' if found == after else 'not applied'}"] += 1
        counts["half applied"] += found not in (before, after)
        counts["lost"] += outcome == "acknowledged" and found != after
        if found == before:
            counts["cannot be repeated"] += (
                forked(lambda: act(verb, folder) and state(folder)) != after
            )

    landed, aimed = 0, False
    while landed < kills:
        fresh(folder)
        pid, reader = started(lambda: act(verb, folder))
        # Most of a command is arithmetic, so every other kill waits for the commit to begin.
        if aimed := not aimed:
            wait_for_the_commit(folder, pid)
        time.sleep(rng.uniform(0, 0.003 * rng.random() if aimed else seconds))
        os.kill(pid, signal.SIGKILL)
        outcome = result(pid, reader)
        landed += outcome is None
        counts["killed, inside SQLite's commit"] += is_mid_commit(folder)
        check("killed" if outcome is None else "finished first", outcome)
    for _ in range(max(2, kills // 7)):
        fresh(folder)
        limit = int(2 ** rng.uniform(8, 16.5))
        outcome = forked(lambda limit=limit: on_a_full_disk(verb, folder, limit))
        counts["unclear error"] += outcome is None
        check("full disk", outcome)


def wait_for_the_commit(folder, pid):
    base, trial = (folder / name / "record.sqlite" for name in ("base", "trial"))
    copied, flags = base.stat().st_mtime_ns, os.WEXITED | os.WNOHANG | os.WNOWAIT
    while trial.stat().st_mtime_ns == copied and not os.waitid(os.P_PID, pid, flags):
        time.sleep(0.0002)


def is_mid_commit(folder):
    base, trial = (folder / name / "record.sqlite" for name in ("base", "trial"))
    is_written = trial.stat().st_mtime_ns != base.stat().st_mtime_ns
    return is_written and trial.with_name("record.sqlite-journal").exists()


def at_once(verbs, folder, counts):
    """The outcome must be that of one order or the other."""
    orders = []
    for order in (verbs, verbs[::-1]):
        fresh(folder)
        orders.append(forked(lambda order=order: [act(v, folder) for v in order] and state(folder)))
    fresh(folder)
    running = [started(lambda verb=verb: act(verb, folder)) for verb in verbs]
    outcomes = [result(*process) for process in running]
    counts["two at once"] += 1
    counts["lost"] += None in outcomes or forked(lambda: state(folder)) not in orders


def main(folder, kills):
    logging.disable()
    assert forked(lambda: prepare(folder))
    counts, rng = Counter(), random.Random(0)
    for verb in ("add", "plan", "exclude"):
        interrupt(verb, folder, -(-kills // 3), counts, rng)
    pairs = [
        ("add", "plan"),
        ("plan", "plan"),
        ("add", "add"),
        ("exclude", "add"),
        ("exclude", "plan"),
    ]
    for verbs in pairs if kills > 20 else pairs[:2]:
        at_once(verbs, folder, counts)
    print(json.dumps(counts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
