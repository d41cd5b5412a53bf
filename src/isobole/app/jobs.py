"""Work in the background. Each job is on disk before it starts, so that a restart resumes it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from copy import copy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from secrets import token_hex
from threading import Condition, Thread
from typing import Any

from isobole.app.messages import Told, command_line, told
from isobole.app.workspace import Workspace
from isobole.errors import InputError
from isobole.io.write import replacing

WAITING, RUNNING, DONE, FAILED, CANCELLED = "waiting", "running", "done", "failed", "cancelled"

_MOST_WORKERS = 2
_DIED = (
    "The work stopped without a result, most likely for lack of memory. Close other programs or "
    "use fewer threads, and try again."
)


@dataclass
class Job:
    """One call of a verb. Its subject, an analysis or a campaign, has one job at a time."""

    subject: str
    folder: str
    """Within the workspace. Its paths start from here."""
    verb: str
    arguments: list[Any]
    options: dict[str, Any]
    changes: int | None = None
    """How many changes a campaign had when this was asked for. With more, it is not done."""
    simulated: bool = False
    name: str = field(default_factory=lambda: token_hex(8))
    asked: float = field(default_factory=time.time)
    state: str = WAITING
    resumed: bool = False
    step: str = ""
    done: int = 0
    total: int = 0
    lines: list[str] = field(default_factory=list)
    """What came of it."""
    table: dict[str, Any] | None = None
    """The start of its main table, as `tables.shown` gives it, where there is no report."""
    notices: list[Told] = field(default_factory=list)
    error: Told | None = None

    @property
    def is_active(self) -> bool:
        return self.state in (WAITING, RUNNING)

    @property
    def command(self) -> str:
        return command_line(self.verb, self.arguments, self.options)


class _Worker:
    """A process that keeps its kernels loaded between jobs. Ending it is what cancels one."""

    def __init__(self, workspace: Workspace) -> None:
        self.job: Job | None = None
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "isobole.app.worker", workspace.root, workspace.scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            start_new_session=True,  # Ctrl-C is for the server, which ends its workers.
        )

    def send(self, **order: Any) -> None:
        assert self.process.stdin
        with suppress(OSError, ValueError):  # Its listener finds out that it has died.
            self.process.stdin.write(json.dumps(order, default=str).encode() + b"\n")
            self.process.stdin.flush()

    def end(self) -> None:
        assert self.process.stdin
        with suppress(OSError):  # On Windows the process may be only a launcher of Python.
            self.process.stdin.close()
        self.process.kill()
        self.process.wait()


class Jobs:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._folder = workspace, workspace.own / "jobs"
        self._changed = Condition()
        self._workers: list[_Worker] = []
        self._jobs: dict[str, Job] = {}
        for path in self._folder.glob("[!.]*.json"):
            with suppress(ValueError, TypeError):  # A damaged record is only work to do again.
                job = Job(**json.loads(path.read_text("utf-8")))
                self._jobs[job.subject] = job

    def start(self) -> None:
        with self._changed:
            for job in self._active():
                job.state, job.resumed = WAITING, True
            self._dispatch()
            self.prepare("analysis")

    def close(self) -> None:
        """Running jobs stay on record as such."""
        with self._changed:
            while self._workers:
                self._workers.pop().end()

    def prepare(self, work: str) -> None:
        """Have the kernels for this kind of work compiled, before they are needed."""
        with self._changed:
            (self._workers or [self._hire()])[0].send(prepare=work)

    def of(self, subject: str) -> Job | None:
        """A copy, so that a page is of one moment although the job goes on."""
        with self._changed:
            return copy(self._jobs.get(subject))

    def named(self, name: str) -> Job | None:
        with self._changed:
            return next((job for job in self._jobs.values() if job.name == name), None)

    def _active(self) -> list[Job]:
        jobs = [job for job in self._jobs.values() if job.is_active]
        return sorted(jobs, key=lambda job: job.asked)

    def submit(self, job: Job) -> None:
        with self._changed:
            self.require_idle(job.subject)
            self._save(job)
            self._jobs[job.subject] = job
            self._dispatch()
            self._drop_spent_uploads()

    def _drop_spent_uploads(self) -> None:
        """A campaign keeps its own copies. Those of a job that stopped may be needed again."""
        wanted = " ".join(job.command for job in self._jobs.values() if job.state != DONE)
        for folder in self._workspace.uploads.glob("*"):
            if folder.name not in wanted:
                shutil.rmtree(folder, ignore_errors=True)

    def require_idle(self, subject: str) -> None:
        if (job := self.of(subject)) and job.is_active:
            raise InputError("Other work is running here. Wait for it to finish, or cancel it.")

    def wait(self, job: Job, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not job.is_active, seconds)

    def cancel(self, job: Job | None) -> None:
        """Every write is all or nothing, so ending the process loses no finished work."""
        with self._changed:
            if job is None or not job.is_active:
                return
            for worker in [worker for worker in self._workers if worker.job is job]:
                self._workers.remove(worker)
                worker.end()
            self._finish(job, state=CANCELLED)
            self.prepare("analysis")

    def forget(self, subject: str) -> None:
        with self._changed:
            self.cancel(self._jobs.get(subject))
            self._jobs.pop(subject, None)
            self._path(subject).unlink(missing_ok=True)

    def _dispatch(self) -> None:
        for job in (job for job in self._active() if job.state == WAITING):
            idle = [worker for worker in self._workers if worker.job is None]
            if not idle and len(self._workers) == _MOST_WORKERS:
                return
            worker = idle[0] if idle else self._hire()
            worker.job, job.state = job, RUNNING
            worker.send(job=asdict(job))

    def _hire(self) -> _Worker:
        self._workers.append(worker := _Worker(self._workspace))
        Thread(target=self._listen, args=[worker], daemon=True).start()
        return worker

    def _listen(self, worker: _Worker) -> None:
        assert worker.process.stdout
        with worker.process.stdout as lines:
            for news in (json.loads(line) for line in lines if line.endswith(b"\n")):
                with self._changed:
                    if (job := worker.job) is None or worker not in self._workers:
                        continue
                    if "state" in news:
                        worker.job = None
                        self._finish(job, **news)
                    else:
                        vars(job).update(news)
        with self._changed:
            if worker in self._workers:
                self._workers.remove(worker)
                worker.end()
                if worker.job:
                    self._finish(worker.job, state=FAILED, error=told(InputError(_DIED)))

    def _finish(self, job: Job, **outcome: Any) -> None:
        vars(job).update(outcome)
        with suppress(InputError):  # On a full disk, the pages still say what happened.
            self._save(job)
        self._changed.notify_all()
        self._dispatch()

    def _path(self, subject: str) -> Path:
        return self._folder / f"{hashlib.sha256(subject.encode()).hexdigest()[:20]}.json"

    def _save(self, job: Job) -> None:
        with replacing(self._path(job.subject)) as scratch:
            scratch.write_text(json.dumps(asdict(job), default=str), "utf-8")
