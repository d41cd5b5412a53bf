"""The pages that ask more of an analysis's data. Each verb has its own job and folder."""

from contextlib import suppress
from typing import Any

from flask import abort, g, render_template, request, url_for

import isobole
from isobole.app import forms, sheets
from isobole.app.analyses import DATA, FURTHER, GROUPS, Analysis
from isobole.app.analysis_pages import current, pages
from isobole.app.extras import EXTRAS
from isobole.app.jobs import DONE, Job
from isobole.app.pages import BOTH, Page, act, download, jobs, listing, submit
from isobole.app.reports import has_report, with_bar
from isobole.errors import InputError
from isobole.io.read import read_table

__all__ = ["pages"]  # An analysis's, with these added.

_OWN_MEANING = ("fdr", "method")  # Not those of `analyze`.
_FOLDER = f"/<any({', '.join(FURTHER.values())}):folder>/"


def _job(verb: str) -> Job | None:
    return jobs().of(g.analysis.further(verb))


def _options(verb: str) -> dict[str, Any]:
    """Those of its last job, or else those that it shares with the analysis."""
    if job := _job(verb):
        return job.options
    shared = forms.declared(getattr(isobole, verb)).keys() - _OWN_MEANING
    return {name: value for name, value in current().options.items() if name in shared}


def _fields(verb: str) -> dict[str, forms.Field]:
    """How the data are read, and which are used, was settled for the analysis."""
    settled = [*forms.declared(isobole.open_screen), *["groups", "by"] * (verb == "compare")]
    return forms.fields(getattr(isobole, verb), _options(verb), but=settled)


def _submit(verb: str, file: str = "", **fixed: str) -> str:
    analysis, folder = current(), FURTHER[verb]
    jobs().require_idle(subject := analysis.further(verb))
    places = {"uploads": analysis.folder / DATA, "start": analysis.folder}
    options = forms.given(getattr(isobole, verb), _options(verb), **places)
    options |= {"output": f"{folder}/{file}".rstrip("/"), **fixed}
    submit(analysis.job_of(subject, verb, options))
    return url_for(".further", folder=folder)


@pages.route(_FOLDER, methods=BOTH)
def further(folder: str) -> Page:
    """Its report, if it has one, or else its form and what came of it."""
    verb = next(verb for verb, own in FURTHER.items() if own == folder)
    job, path = _job(verb), g.analysis.folder / folder
    if has_report(job, path) and request.method == "GET":
        return with_bar(path, "further_bar.html", job=job, is_comparison=verb == "compare")
    return groups() if verb == "compare" else extra(verb)


@pages.route(f"{_FOLDER}<path:file>")
def further_file(folder: str, file: str) -> Page:
    return download(g.analysis.folder / folder, file)


@pages.route("/groups", methods=BOTH)
def groups() -> Page:
    act(compare=_compare)
    analysis: Analysis = g.analysis
    known = {}
    with suppress(InputError):
        known = dict(read_table(analysis.folder / GROUPS).select("sample", "group").iter_rows())
    return render_template(
        "comparison.html",
        job=_job("compare"),
        groups={name: known.get(name) or "" for name in sheets.understood(analysis).samples},
        fields=_fields("compare"),
        is_comparison=True,
    )


def _compare() -> str:
    analysis, form = current(), request.form
    jobs().require_idle(analysis.further("compare"))
    members = zip(form.getlist("member"), form.getlist("group"), strict=False)
    analysis.write_rows(GROUPS, [{"sample": name, "group": group} for name, group in members])
    return _submit("compare", groups=GROUPS, by="group")


@pages.route("/more")
def more() -> Page:
    return render_template("extras.html", extras=EXTRAS, folders=FURTHER)


@pages.route("/more/<verb>", methods=BOTH)
def extra(verb: str) -> Page:
    asked = EXTRAS.get(verb) or abort(404)
    act(run=lambda: _submit(verb, asked.file))
    job, folder = _job(verb), FURTHER[verb]
    return render_template(
        "extra.html",
        extra=asked,
        job=job,
        fields=_fields(verb),
        folder=folder,
        names=listing(g.analysis.folder / folder) if job and job.state == DONE else [],
    )
