"""Campaigns' pages. Each request reads the folder anew, so the command can be used in turn."""

import inspect
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from flask import Blueprint, abort, g, render_template, request, url_for

import isobole
from isobole.app import campaign_forms, forms
from isobole.app.jobs import CANCELLED, DONE, FAILED, Job
from isobole.app.messages import options_in, told
from isobole.app.pages import BOTH, Page, act, download, jobs, listing, submit, workspace, zipped
from isobole.app.reports import with_bar
from isobole.app.workspace import keep
from isobole.campaign.record import Record
from isobole.campaign.settings import SETTINGS_FILE, Settings
from isobole.campaign.store import RECORD_FILE, load, round_folder
from isobole.errors import InputError
from isobole.io.write import replacing
from isobole.notices import collected
from isobole.reporting.guide import PAGE

if TYPE_CHECKING:
    from isobole.campaign.progress import Status

pages = Blueprint("campaign", __name__, url_prefix="/campaigns")

_VERBS = ("plan", "add", "exclude", "amend", "cancel", "retire", "undo", "report", "doses")
_FIRST_SETTINGS = (
    *("dispenser.kind", "plate.wells", "plate.volume_ul", "plate.exposure_hours"),
    *("rounds.goal", "rounds.samples", "rounds.plates_per_sample"),
)


@pages.before_request
def _open() -> None:
    if key := (request.view_args or {}).pop("key", None):
        g.key, g.folder = key, workspace().campaigns().get(key) or abort(404)
        g.subject = f"campaigns/{key}"


@pages.url_defaults
def _same_campaign(endpoint: str, values: dict[str, Any]) -> None:
    if "key" in g and endpoint != "campaign.new":
        values.setdefault("key", g.key)


def _record() -> Record:
    return Record(g.folder, load(g.folder))


def _argument() -> str:
    """The campaign's folder, as the command takes it in the workspace."""
    name = workspace().relative(g.folder)
    return f"./{name}" if name.startswith("-") else name


def _words() -> dict[str, Any]:
    """What each of a campaign's templates has."""
    from isobole.api.practice import is_practice

    job, record = jobs().of(g.subject), _record()  # A job that has ended is in the record.
    return {
        "title": record.settings.name or g.folder.name,
        "simulated": record.settings.simulated,
        "is_practice": is_practice(g.folder),
        "changes": len(record.history),
        "job": job,
    }


def _page(template: str, **words: Any) -> Page:
    words |= _words()
    status = _status()
    said = [told(notice, workspace().root) for notice in status.notices]
    mending = _mending(words["job"])
    return render_template(template, status=status, notices=said, mending=mending, **words)


def _status() -> "Status":
    files = (g.folder / name for name in (RECORD_FILE, SETTINGS_FILE, "originals", "rounds"))
    stamps = tuple(path.exists() and path.stat().st_mtime_ns for path in files)
    return _status_at(g.folder, len(_record().history), stamps)


@lru_cache(maxsize=4)
def _status_at(folder: Path, *_state: object) -> "Status":
    with collected(passed_on=False):
        return isobole.status(folder)


def _mending(job: Job | None) -> dict[str, forms.Field]:
    """The fields that a failed job's message names, to try again with the same files."""
    if not job or not job.error or job.error["answers"] or job.verb not in _VERBS:
        return {}
    named, fields = options_in(job.error), _fields(job.verb, *_leading(job.verb)).items()
    return {name: one for name, one in fields if name in named and "file" not in one.control}


def _fields(verb: str, *but: str) -> dict[str, forms.Field]:
    """They keep the values of a job that failed."""
    job = jobs().of(g.subject)
    failed = job.options if job and job.verb == verb and job.state == FAILED else {}
    return forms.fields(getattr(isobole, verb), failed, but=but)


@pages.route("/new", methods=BOTH)
def new() -> Page:
    act(start=_start, practice=_start_practice)
    jobs().prepare("campaign")
    fields = campaign_forms.setting_fields(Settings())
    del fields["simulated"]
    return render_template(
        "campaign_new.html",
        grids=[campaign_forms.grid(name) for name in ("drugs", "samples")],
        settings=fields,
        first=_FIRST_SETTINGS,
    )


@contextmanager
def _new_folder(name: str) -> Iterator[Path]:
    """A campaign that is refused leaves nothing behind."""
    folder = workspace().new_folder(workspace().root, name)
    jobs().forget(f"campaigns/{folder.name}")
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


@contextmanager
def _sheets() -> Iterator[dict[str, Any]]:
    with TemporaryDirectory() as scratch:
        g.folders = [Path(scratch)]
        yield {name: campaign_forms.sheet(name, Path(scratch)) for name in ("drugs", "samples")}


def _start() -> str:
    settings = campaign_forms.given_settings(Settings())
    with _sheets() as sheets, _new_folder(settings.name or "campaign") as folder:
        if lacking := [name for name, sheet in sheets.items() if sheet is None]:
            raise InputError(f"Enter the {lacking[0]}, or choose a file that lists them.")
        with collected(passed_on=False) as notices:
            values = settings.model_dump(exclude_unset=True)
            isobole.init(folder, settings=values, **sheets, **_decimal())
    summary = load(folder)["changes"]["summary"].to_list()
    _keep_outcome(f"campaigns/{folder.name}", "init", summary, notices)
    return url_for(".library", key=folder.name)


def _decimal() -> dict[str, Any]:
    return {"decimal": request.form.get("decimal") or None}


def _keep_outcome(subject: str, verb: str, lines: list[str], notices: list[Any]) -> None:
    said = [told(notice, *g.get("folders", [])) for notice in notices if notice.kind != "reading"]
    jobs().submit(Job(subject, ".", verb, [], {}, state=DONE, lines=lines, notices=said))


def _start_practice() -> str:
    from isobole.api.practice import start_practice

    with _new_folder("simulated campaign") as folder:
        start_practice(folder)
    return url_for(".overview", key=folder.name)


def _act(**more: Any) -> None:
    act(run=_run, again=_again, dismiss=_dismiss, practise=_practise, **more)


def _submit(verb: str, arguments: list[Any], options: dict[str, Any]) -> str:
    """A form says how many changes its page had seen, so two tabs cannot plan a round twice."""
    now = len(_record().history)
    if request.form.get("changes", now, int) != now:
        raise InputError(
            "The campaign has changed since that page was shown, so nothing was done. This is "
            "where it stands now.",
            kind="changed",
        )
    submit(Job(g.subject, ".", verb, [_argument(), *arguments], options, changes=now))
    return url_for({"report": ".report", "doses": ".files"}.get(verb, ".overview"))


def _leading(verb: str) -> dict[str, inspect.Parameter]:
    """What the command takes after the folder, with no flag."""
    _, *rest = inspect.signature(getattr(isobole, verb)).parameters.values()
    return {own.name: own for own in rest if own.kind is not own.KEYWORD_ONLY}


def _run() -> str:
    if (name := request.form["verb"]) not in _VERBS:
        abort(400)
    jobs().require_idle(g.subject)
    verb, root = getattr(isobole, name), workspace().root
    uploads = workspace().uploads / token_hex(6)
    options = forms.given(verb, uploads=uploads, start=root)
    if files := keep(request.files.getlist("files"), uploads):
        options["files"] = list(map(workspace().relative, files))
    leading = _leading(name).values()
    if lacking := [o.name for o in leading if o.default is o.empty and o.name not in options]:
        raise InputError(f"Say which {lacking[0]}.")
    return _submit(name, [options.pop(own.name) for own in leading if own.name in options], options)


def _again() -> str:
    """The job that stopped, with the user's answer."""
    job = jobs().of(g.subject)
    if not job or job.name != request.form["job"] or job.state not in (FAILED, CANCELLED):
        raise InputError("That has been dealt with since. This is where the campaign stands now.")
    if job.verb == "practise":
        return _practise()
    options = forms.given(getattr(isobole, job.verb), job.options)
    return _submit(job.verb, job.arguments[1:], options)


def _dismiss() -> None:
    jobs().require_idle(g.subject)
    jobs().forget(g.subject)


def _practise() -> str:
    return _submit("practise", [], {})


@pages.route("/<key>/", methods=BOTH)
def overview() -> Page:
    _act()
    jobs().prepare("campaign")
    return _page(
        "campaign.html",
        plan=_fields("plan"),
        add=_fields("add", "drugs", "samples"),
        as_told=lambda step: told(step, workspace().root),
    )


@pages.route("/<key>/plates", methods=BOTH)
def plates() -> Page:
    _act()
    own = {verb: _fields(verb) for verb in ("exclude", "amend", "cancel")}
    return _page("campaign_plates.html", **own)


@pages.route("/<key>/history", methods=BOTH)
def history() -> Page:
    from isobole.campaign.undoing import FOR_GOOD

    _act()
    return _page("campaign_history.html", for_good=FOR_GOOD)


@pages.route("/<key>/library", methods=BOTH)
def library() -> Page:
    _act(sheets=_add_sheets)
    grids = [campaign_forms.grid(name) for name in ("drugs", "samples")]
    return _page("campaign_library.html", grids=grids, retire=_fields("retire"))


def _add_sheets() -> None:
    jobs().require_idle(g.subject)
    with _sheets() as sheets, collected(passed_on=False) as notices:
        if not any(sheets.values()):
            raise InputError("Enter some drugs or samples first.")
        outcome = isobole.add(g.folder, **sheets, **_decimal())
    _keep_outcome(g.subject, "init", outcome.lines or ["Nothing changed."], notices)


@pages.route("/<key>/settings", methods=BOTH)
def settings() -> Page:
    _act(settings=_save_settings)
    fields = campaign_forms.setting_fields(_record().settings)
    return _page("campaign_settings.html", settings=fields, first=_FIRST_SETTINGS)


def _save_settings() -> str:
    jobs().require_idle(g.subject)
    record = _record()
    record.check_settings(chosen := campaign_forms.given_settings(record.settings))
    with replacing(g.folder / SETTINGS_FILE) as scratch:
        scratch.write_text(chosen.as_toml(), "utf-8")
    _keep_outcome(g.subject, "init", ["The settings are saved."], [])
    return url_for(".overview")


@pages.route("/<key>/rounds/<int:number>/", methods=BOTH)
def round(number: int) -> Page:
    _act()
    if number not in _record()["rounds"]["round"].to_list():
        abort(404)
    return _page(
        "campaign_round.html", number=number, names=listing(round_folder(g.folder, number))
    )


@pages.route("/<key>/rounds/<int:number>/<path:file>")
def round_file(number: int, file: str) -> Page:
    return download(round_folder(g.folder, number), file)


@pages.route("/<key>/rounds/<int:number>.zip")
def round_files(number: int) -> Page:
    folder = round_folder(g.folder, number)
    return zipped(folder, folder.name) if folder.is_dir() else abort(404)


@pages.route("/<key>/files", methods=BOTH)
def files() -> Page:
    _act()
    names = [path.name for path in sorted(g.folder.glob("[!.]*.*")) if path.suffix != ".sqlite"]
    return _page("campaign_files.html", names=names)


@pages.route("/<key>/report/", methods=BOTH)
def report() -> Page:
    _act()
    job = jobs().of(g.subject)
    is_pending = job and job.verb == "report" and job.state != DONE
    if (g.folder / PAGE).is_file() and not is_pending and "error" not in g:
        is_current = _status().is_reported
        return with_bar(g.folder, "campaign_bar.html", is_current=is_current, **_words())
    return _page("campaign_report.html")


@pages.route("/<key>/report/<file>")
def result(file: str) -> Page:
    """The report links to the files beside it."""
    return download(g.folder, file)
