"""The site: its pages, what their templates may use, and what a failure looks like."""

import time
import traceback
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

from flask import Flask, abort, jsonify, redirect, render_template, request, url_for
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response

import isobole
from isobole.app import campaign_pages, forms, further_pages, home, tables
from isobole.app.guards import MOST_UPLOAD_BYTES, UPLOAD_LIMIT, guard
from isobole.app.jobs import Jobs
from isobole.app.messages import command_line, label, options_in, told, unexpected
from isobole.app.workspace import Workspace
from isobole.errors import InputError
from isobole.reporting.guide import about_files
from isobole.simulation.examples import EXAMPLES

_POLL_SECONDS = _FIRST_PAGE_SECONDS = 0.5
_TOO_LARGE = (
    f"That is more than the {UPLOAD_LIMIT} that can be given at once. Save the table as Parquet, "
    "or give it to the isobole command."
)
_REFUSALS = {
    400: "That request was not understood. Go back, reload the page and try again.",
    404: "There is nothing at this address. It may have been moved or deleted.",
    413: _TOO_LARGE,
}


def make_site(workspace: Workspace, jobs: Jobs, token: str, port: int) -> Flask:
    site = Flask(__name__)
    site.config.update(
        WORKSPACE=workspace,
        JOBS=jobs,
        MAX_CONTENT_LENGTH=MOST_UPLOAD_BYTES,
        MAX_FORM_MEMORY_SIZE=MOST_UPLOAD_BYTES,
        MAX_FORM_PARTS=200_000,
    )
    guard(site, token, port)
    for module in (home, further_pages, campaign_pages):
        site.register_blueprint(module.pages)
    site.jinja_env.trim_blocks = site.jinja_env.lstrip_blocks = True
    site.jinja_env.tests["starting"] = str.startswith
    site.jinja_env.globals.update(
        about_files=about_files,
        label=label,
        options_in=options_in,
        as_typed=forms.as_typed,
        command_line=command_line,
        shown=tables.shown,
        workspace=workspace.root,
        upload_limit=UPLOAD_LIMIT,
        most_bytes=MOST_UPLOAD_BYTES,
        too_large=_TOO_LARGE,
    )

    @site.route("/jobs/<name>", methods=["GET", "POST"])
    def job(name: str) -> Response:
        """Its progress, as soon as it ends or after a moment. A form cancels it."""
        found = jobs.named(name)
        if request.method == "POST":
            jobs.cancel(found)
            return redirect(f"/{found.subject}/" if found else url_for("home.start"), 303)
        jobs.wait(found or abort(404), _POLL_SECONDS)
        facts: dict[str, Any] = asdict(found) if found else {}
        return jsonify({key: facts[key] for key in ("state", "step", "done", "total")})

    site.register_error_handler(Exception, _failure)
    Thread(target=_prepare, args=[site], daemon=True).start()
    return site


def _prepare(site: Flask) -> None:
    """Load what later pages need while the user looks at the first."""
    time.sleep(_FIRST_PAGE_SECONDS)
    forms.declared(isobole.analyze)
    with suppress(InputError, OSError), TemporaryDirectory() as folder:
        isobole.open_screen(EXAMPLES["matrix"].write(Path(folder)))
    for name in site.jinja_env.list_templates():
        site.jinja_env.get_template(name)


def _failure(error: Exception) -> HTTPException | tuple[str, int]:
    if isinstance(error, HTTPException):
        if (error.code or 0) < 400:
            return error
        status = error.code or 500
        error = InputError(_REFUSALS.get(status, error.description or ""))
    elif isinstance(error, InputError):
        status = 409
    else:
        traceback.print_exception(error)
        error, status = unexpected(error), 500
    return render_template("failure.html", error=told(error), status=status), status
