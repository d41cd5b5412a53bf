"""What pages share. Each takes its own forms, so that a mistake is shown beside its cause."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from threading import RLock
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from flask import abort, current_app, g, redirect, request, send_file
from werkzeug.wrappers import Response

from isobole.app.jobs import Job, Jobs
from isobole.app.messages import told, unexpected
from isobole.app.workspace import Workspace
from isobole.errors import InputError

Page = Response | str
Action = Callable[[], str | None]
"""Makes a change, and gives the address to go to, unless that is the same page."""

BOTH = ["GET", "POST"]
_QUICK_SECONDS = 0.8
_one_change_at_a_time = RLock()


def workspace() -> Workspace:
    return current_app.config["WORKSPACE"]


def jobs() -> Jobs:
    return current_app.config["JOBS"]


def act(**actions: Action) -> None:
    """If a form was sent, do what its `do` names and leave. After a mistake, set `g.error`."""
    if request.method != "POST":
        return
    if (name := request.form.get("do", "")) not in actions:
        abort(400)
    try:
        with _one_change_at_a_time:
            address = actions[name]()
    except (InputError, OSError) as error:
        mistake = error if isinstance(error, InputError) else unexpected(error)
        g.error, g.failed = told(mistake, *g.get("folders", []), workspace().root), name
        return
    if "job" in g:  # Quick work needs no page of progress.
        jobs().wait(g.job, _QUICK_SECONDS)
    abort(redirect(address or request.path, 303))


def submit(job: Job) -> None:
    jobs().submit(job)
    g.job = job


def download(folder: Path, name: str) -> Response:
    """A page, such as a bench sheet, opens with no power over the app."""
    path = workspace().file(folder, name)
    is_page = path.suffix == ".html" and "save" not in request.args
    response = send_file(_copy_of(path), as_attachment=not is_page, download_name=path.name)
    response.headers["Content-Security-Policy"] = (
        "sandbox allow-scripts allow-modals allow-downloads; default-src 'none'; "
        "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
    )
    return response


def _copy_of(path: Path) -> IO[bytes]:
    """On Windows, a file that is being sent could not be replaced by a job."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    with path.open("rb") as file:
        shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def zipped(folder: Path, name: str) -> Response:
    packed = tempfile.TemporaryFile()  # noqa: SIM115
    with ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for path in workspace().files(folder):
            archive.write(path, Path(name, path.relative_to(folder)))
    packed.seek(0)
    return send_file(packed, as_attachment=True, download_name=f"{name}.zip")


def listing(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in workspace().files(folder)]
