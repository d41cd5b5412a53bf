"""Showing the library's own report, with the app's bar put at its top."""

from pathlib import Path
from typing import Any

from flask import Response, render_template

from isobole.app.jobs import DONE, Job
from isobole.app.pages import workspace
from isobole.reporting.guide import PAGE

_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'unsafe-inline'; img-src data: blob:; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)


def has_report(job: Job | None, folder: Path) -> bool:
    return bool(job and job.state == DONE and (folder / PAGE).is_file())


def with_bar(folder: Path, template: str, **words: Any) -> Response:
    """The bar is in a shadow root, so that neither's styles reach the other."""
    page = workspace().file(folder, PAGE).read_bytes()
    assets = Path(__file__).with_name("static")
    style, script = ((assets / name).read_text("utf-8") for name in ("app.css", "report.js"))
    bar = render_template(template, style=style, script=script, **words).encode()
    headers = {"Content-Security-Policy": _POLICY}
    return Response(page.replace(b"<body>", b"<body>" + bar, 1), headers=headers)
