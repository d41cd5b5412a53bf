"""The pages of one analysis: its reading, layout, results and settings."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from flask import Blueprint, abort, g, redirect, render_template, request, url_for

import isobole
from isobole.app import forms, layouts, sheets
from isobole.app.analyses import DATA, FURTHER, LAYOUT, LEAVE_OUT, RESULTS, Analysis
from isobole.app.home import keep_data, require_data
from isobole.app.jobs import Job
from isobole.app.pages import BOTH, Page, act, download, jobs, listing, submit, workspace, zipped
from isobole.app.reports import has_report, with_bar
from isobole.app.workspace import unused
from isobole.errors import InputError
from isobole.io.options import ReadOptions, several
from isobole.io.read import read_anything, read_plate_reads, read_table
from isobole.io.reading import FILE
from isobole.io.tables.headers import NAMES
from isobole.notices import collected
from isobole.screen import leaving_out
from isobole.simulation.examples import PLATE_HINT

pages = Blueprint("analysis", __name__, url_prefix="/analyses/<name>")

_READING = frozenset(vars(ReadOptions()))


@pages.before_request
def _open() -> None:
    g.analysis = Analysis.named(workspace(), (request.view_args or {}).pop("name"))
    g.folders = [g.analysis.folder / DATA, g.analysis.folder]


@pages.url_defaults
def _same_analysis(_: str, values: dict[str, Any]) -> None:
    if "analysis" in g:
        values.setdefault("name", g.analysis.name)


@pages.context_processor
def _for_templates() -> dict[str, Any]:
    return {"analysis": g.get("analysis")}


def current() -> Analysis:
    """As it is now: another tab may have changed it while this request waited its turn."""
    return Analysis.named(workspace(), g.analysis.name)


def _changed(analysis: Analysis) -> None:
    """Results are shown only while they follow from the files and options."""
    analysis.save()
    for subject in (analysis.subject, *map(analysis.further, FURTHER)):
        jobs().forget(subject)


def _take_options() -> Analysis:
    before = current()
    folder = before.folder
    options = forms.given(isobole.analyze, before.options, uploads=folder / DATA, start=folder)
    if (analysis := replace(before, options=_with_columns(options))) != before:
        _changed(analysis)
    return analysis


def _with_columns(options: dict[str, Any]) -> dict[str, Any]:
    """Add the choices that were made above the sheet's columns."""
    columns = {name: several(own) for name, own in options.get("columns", {}).items()}
    chosen = {key[4:]: use for key, use in request.form.items() if key.startswith("use.") and use}
    if not chosen:
        return options
    columns = {name: [h for h in own if h not in chosen] for name, own in columns.items()}
    for header, use in chosen.items():
        columns.setdefault(use, []).append(header)
    return options | {"columns": {name: own for name, own in columns.items() if own}}


def _apply() -> None:
    _take_options()


def _analyze() -> str:
    analysis = _take_options()
    if sheets.understood(analysis).problem:
        return url_for(".reading")
    job = jobs().of(analysis.subject)
    if not (job and (job.is_active or _has_results())):
        submit(analysis.job())
    return url_for(".results")


def _has_results(job: Job | None = None) -> bool:
    return has_report(job or jobs().of(g.analysis.subject), g.analysis.folder / RESULTS)


@pages.route("/reading", methods=BOTH)
def reading() -> Page:
    act(apply=_apply, analyze=_analyze, data=_add_files, remove=_remove_file, reuse=_reuse)
    analysis: Analysis = g.analysis
    found = sheets.understood(analysis)
    accounts = [one for one in found.accounts if Path(one.file).name != LAYOUT or one.sheet]
    number = min(max(request.args.get("sheet", 0, int), 0), len(accounts) - 1)
    earlier, columns = Analysis.all_in(workspace()), analysis.options.get("columns", {})
    return render_template(
        "reading.html",
        found=found,
        tabs=[one.sheet or Path(one.file).name for one in accounts],
        number=number,
        sheet=sheets.drawn(accounts[number]) if accounts else None,
        legend=sheets.KINDS,
        uses=NAMES,
        chosen={header: use for use, own in columns.items() for header in several(own)},
        fields=forms.fields(isobole.analyze, analysis.options, but=["leave_out"]),
        reading_options=_READING,
        has_layout=LAYOUT in analysis.options.get("plate_map", []),
        earlier=[one for one in earlier if one != analysis and _saved_reading(one).is_file()],
    )


def _saved_reading(analysis: Analysis) -> Path:
    return analysis.folder / RESULTS / FILE


def _add_files() -> None:
    require_data()
    analysis = current()
    added = keep_data(analysis.folder / DATA)
    analysis.files += [path.relative_to(analysis.folder).as_posix() for path in added]
    _changed(analysis)


def _remove_file() -> None:
    analysis = current()
    analysis.files = [name for name in analysis.files if name != request.form["file"]]
    if not analysis.files:
        raise InputError("An analysis needs a file. Add the right one first.")
    _changed(analysis)


def _reuse() -> None:
    """Take another analysis's reading and plate maps."""
    analysis, other = current(), Analysis.named(workspace(), request.form["from"])

    def copied(name: str) -> str:
        target = analysis.folder / LAYOUT
        target = target if name == LAYOUT else unused(analysis.folder / DATA, name)
        shutil.copyfile(workspace().file(other.folder, name), target)
        return target.relative_to(analysis.folder).as_posix()

    analysis.options["reading"] = copied(f"{RESULTS}/{FILE}")
    if maps := other.options.get("plate_map"):
        analysis.options["plate_map"] = list(map(copied, maps))
    _changed(analysis)


@pages.route("/layout", methods=BOTH)
def layout() -> Page:
    act(
        add=lambda: _set_layout([*_layout_lines(), *layouts.lines_for(request.form)]),
        clear=lambda: _set_layout([]),
    )
    analysis: Analysis = g.analysis
    options = {n: own for n, own in analysis.options.items() if n in ("read", "sheet", "decimal")}
    with collected(passed_on=False):
        wells = read_plate_reads([analysis.folder / name for name in analysis.files], **options)
        if lines := _layout_lines():
            planned = read_anything(analysis.folder / LAYOUT)[0].drop("plate", strict=False)
            wells = wells.join(planned, "well", "left", maintain_order="left")
    return render_template(
        "layout.html",
        plate=layouts.plate_of(wells),
        plates=wells["plate"].n_unique(),
        lines=lines,
        hint=PLATE_HINT if analysis.simulated else None,
        typed=request.form if "error" in g else {},
    )


def _layout_lines() -> list[layouts.Line]:
    analysis = current()
    if LAYOUT not in analysis.options.get("plate_map", []):
        return []
    return read_table(analysis.folder / LAYOUT).fill_null("").to_dicts()


def _set_layout(lines: list[layouts.Line]) -> None:
    analysis = current()
    analysis.options.pop("plate_map", None)
    if lines:
        if not any(line.get("dilution") for line in lines):
            raise InputError("Begin with the checkerboard: select its wells and name its drugs.")
        with TemporaryDirectory() as scratch, collected(passed_on=False):
            g.folders.append(Path(scratch))
            replace(analysis, folder=Path(scratch)).write_rows(LAYOUT, lines)
            read_anything(Path(scratch, LAYOUT))
        analysis.write_rows(LAYOUT, lines)
        analysis.options["plate_map"] = [LAYOUT]
    _changed(analysis)


@pages.route("/", methods=BOTH)
def results() -> Page:
    act(analyze=_analyze, leave_out=_leave_out, put_back=_put_back)
    analysis: Analysis = g.analysis
    job, rules = jobs().of(analysis.subject), _rules()
    words = {
        "job": job,
        "left_out": [
            (_key(rule), leaving_out.in_words(rule), rule.get("reason")) for rule in rules
        ],
        "fields": forms.fields(isobole.analyze, analysis.options),
    }
    if _has_results(job) and "error" not in g:
        return with_bar(analysis.folder / RESULTS, "analysis_bar.html", **words)
    if job is None and "error" not in g:
        return redirect(url_for(".reading"))
    return render_template("analysis_job.html", **words)


def _rules() -> list[leaving_out.Rule]:
    analysis = current()
    name = analysis.options.get("leave_out")
    return leaving_out.rules_in(analysis.folder / name) if name else []


def _key(rule: Mapping[str, str]) -> str:
    return repr(sorted(rule.items()))


def _leave_out() -> str:
    form, job = request.form, jobs().of(g.analysis.subject)
    if not (reason := form["reason"].strip()):
        raise InputError("Give a reason, for the record.")
    rule = {name: form[name] for name in ("plate", "well") if form.get(name)}
    if "index" in form:
        if not (job and job.name == form["job"]):
            raise InputError("The results have changed since. Choose the well in the new ones.")
        wells = read_table(next((g.analysis.folder / RESULTS).glob("wells.*")))
        if not 0 <= (index := form.get("index", -1, int)) < len(wells):
            abort(400)
        rule = leaving_out.rule_for(wells, index, sheets.understood(current()).units)
    rule |= {"reason": reason}
    return _set_rules([*(one for one in _rules() if one != rule), rule])


def _put_back() -> str:
    return _set_rules([rule for rule in _rules() if _key(rule) != request.form["rule"]])


def _set_rules(rules: list[leaving_out.Rule]) -> str:
    analysis = current()
    analysis.options.pop("leave_out", None)
    if rules:
        analysis.write_rows(LEAVE_OUT, rules)
        analysis.options["leave_out"] = LEAVE_OUT
    _changed(analysis)
    submit(analysis.job())
    return url_for(".results")


@pages.route("/settings", methods=BOTH)
def settings() -> Page:
    act(analyze=_analyze, rename=_rename, delete=_delete)
    analysis: Analysis = g.analysis
    return render_template(
        "analysis_settings.html",
        fields=forms.fields(isobole.analyze, analysis.options, but=[*_READING, "leave_out"]),
    )


def _rename() -> None:
    analysis = current()
    replace(analysis, title=request.form["title"].strip() or analysis.title).save()


def _delete() -> str:
    """It goes to a folder of the workspace, from which it can be taken back."""
    _changed(analysis := current())
    analysis.folder.rename(unused(workspace().root / "deleted", analysis.name))
    return url_for("home.start")


@pages.route("/files")
def files() -> Page:
    analysis: Analysis = g.analysis
    names = listing(analysis.folder / RESULTS) if _has_results() else []
    return render_template("analysis_files.html", names=names, job=analysis.job())


@pages.route("/results.zip")
def everything() -> Page:
    return zipped(g.analysis.folder / RESULTS, g.analysis.name) if _has_results() else abort(404)


@pages.route("/<path:file>")
def result(file: str) -> Page:
    """The report links to the files beside it."""
    return download(g.analysis.folder / RESULTS, file) if _has_results() else abort(404)
