"""The process that runs jobs. Orders and news are lines of JSON on its standard streams."""

import json
import logging
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import chdir, suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, BinaryIO

import isobole
from isobole.api.practice import practise
from isobole.app.analyses import DATA
from isobole.app.extras import EXTRAS
from isobole.app.jobs import DONE, FAILED, Job
from isobole.app.messages import told, unexpected
from isobole.app.tables import shown
from isobole.campaign.changes import Outcome
from isobole.campaign.store import load
from isobole.errors import InputError
from isobole.io.checkpoints import FITS
from isobole.io.write import write_table
from isobole.notices import collected
from isobole.numerics.tasks import progress_listener
from isobole.remedies import CommandLine, spelled_for
from isobole.reporting.contents import of_an_example
from isobole.simulation.examples import EXAMPLES

News = Callable[..., None]

_SHOWN_ROWS = 50


def _on_files(job: Job) -> dict[str, Any]:
    """Call the verb as the command does, and say what came of it."""
    verb, options = getattr(isobole, job.verb), dict(job.options)
    output, extra = Path(options.pop("output")), EXTRAS.get(job.verb)
    if extra is None:
        options["checkpoint"] = output / FITS
    result = verb(job.arguments, **options)
    if extra and extra.file:
        write_table(result, output)
    else:
        result.write(output)
    if extra and (extra.file or extra.table):
        table = result if extra.file else getattr(result, extra.table)
        return {"table": shown(table, extra.declared_as, _SHOWN_ROWS)._asdict()}
    return {"lines": str(result).splitlines()}


def _on_campaign(job: Job) -> list[str]:
    verb: Any = practise if job.verb == "practise" else getattr(isobole, job.verb)
    options = dict(job.options)
    if len(load(Path(job.arguments[0]))["changes"]) != job.changes:
        raise InputError(
            "The campaign has changed since this was asked for, so it was not done again. Check "
            "where it stands now, and ask again if there is still need.",
            kind="changed",
        )
    if job.verb == "add" and "date" in options:
        options["date"] = date.fromisoformat(options["date"])
    result = verb(*job.arguments, **options)
    if job.verb == "doses":
        result.write(job.arguments[0])
    if isinstance(result, Outcome):
        return result.lines or ["Nothing changed."]
    if job.verb == "plan":
        return [str(result), result.instruction]
    return ["The report is up to date."] if job.verb == "report" else str(result).splitlines()


def _run(job: Job, root: Path, news: News) -> None:
    outcome: dict[str, Any]
    folders = [DATA] if job.changes is None else []
    progress_listener.set(lambda step, done, total: news(step=step, done=done, total=total))
    of_an_example.set(job.simulated)
    with collected(passed_on=False) as notices:
        try:
            with chdir(root / job.folder), spelled_for(CommandLine()):
                outcome = _on_files(job) if job.changes is None else {"lines": _on_campaign(job)}
            outcome["state"] = DONE
        except InputError as error:
            outcome = {"state": FAILED, "error": told(error, *folders)}
        except Exception as error:
            traceback.print_exc()
            outcome = {"state": FAILED, "error": told(unexpected(error), *folders)}
    said = [told(notice, *folders) for notice in notices if notice.kind != "reading"]
    news(**outcome, notices=said)


def _prepare_analysis(folder: Path) -> None:
    _on_files(Job("", "", "analyze", EXAMPLES["matrix"].write(folder), {"output": folder / "out"}))


def _prepare_campaign(folder: Path) -> None:
    lab = isobole.SimulatedLab(drugs=4, samples=2, controls=0)
    model = isobole.DoseAware(chains=1, draws=10, most_work=0)
    screen = isobole.open_screen(lab.measure(lab.conditions()))
    isobole.hits(replace(screen, cache=folder), model=model)


def _prepare(wanted: "SimpleQueue[str]", idle: Event) -> None:
    """A job that comes meanwhile shares what is being compiled, and reports any fault itself."""
    left = {"analysis": _prepare_analysis, "campaign": _prepare_campaign}
    while left:
        if prepare := left.pop(wanted.get(), None):
            idle.wait()
            with suppress(Exception), tempfile.TemporaryDirectory() as folder:
                prepare(Path(folder))


def _take_orders(orders: BinaryIO, jobs: "SimpleQueue[Job]", wanted: "SimpleQueue[str]") -> None:
    """When the server ends, however it does, so does this process."""
    for order in (json.loads(line) for line in orders if line.endswith(b"\n")):
        if "job" in order:
            jobs.put(Job(**order["job"]))
        else:
            wanted.put(order["prepare"])
    os._exit(0)


def main(root: str, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Windows it shares the server's console.
    logging.getLogger("isobole").disabled = True
    tempfile.tempdir = scratch
    # On Windows, loading a library waits for any read of the standard input itself.
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    lock, idle = Lock(), Event()

    def news(**facts: Any) -> None:
        with lock, suppress(OSError):
            answers.write(json.dumps(facts, default=str).encode() + b"\n")
            answers.flush()

    jobs: SimpleQueue[Job] = SimpleQueue()
    wanted: SimpleQueue[str] = SimpleQueue()
    Thread(target=_take_orders, args=[orders, jobs, wanted], daemon=True).start()
    Thread(target=_prepare, args=[wanted, idle], daemon=True).start()
    isobole.analyze  # noqa: B018
    while True:
        if jobs.empty():
            idle.set()
        job = jobs.get()
        idle.clear()
        _run(job, Path(root), news)


if __name__ == "__main__":
    main(*sys.argv[1:])
