"""The first page: getting data in, and what the workspace holds."""

import shutil
from pathlib import Path

from flask import Blueprint, abort, render_template, request, url_for

from isobole.app.analyses import DATA, FOLDER, Analysis
from isobole.app.pages import BOTH, Page, act, jobs, workspace
from isobole.app.workspace import keep, unused
from isobole.errors import InputError
from isobole.simulation.examples import EXAMPLES

pages = Blueprint("home", __name__)


@pages.route("/", methods=BOTH)
def start() -> Page:
    act(data=_take_data, example=_take_example)
    return render_template(
        "home.html",
        analyses=[(one, jobs().of(one.subject)) for one in Analysis.all_in(workspace())],
        campaigns=workspace().campaigns(),
        job_of=jobs().of,
        examples=EXAMPLES,
    )


def require_data() -> list[str]:
    """The names of the files that the request brings, if it brings files or pasted cells."""
    names = [upload.filename for upload in request.files.getlist("files") if upload.filename]
    if not names and not request.form.get("cells", "").strip():
        raise InputError("Nothing was given. Choose a file, or paste cells from a spreadsheet.")
    return names


def keep_data(folder: Path) -> list[Path]:
    paths = keep(request.files.getlist("files"), folder)
    if (cells := request.form.get("cells", "")).strip():
        paths.append(unused(folder, "pasted.txt"))
        paths[-1].write_bytes(cells.encode())
    return paths


def _take_data() -> str:
    names = require_data()
    title = names[0] + f" and {len(names) - 1} more" * (len(names) > 1) if names else "Pasted cells"
    folder = workspace().new_folder(workspace().root / FOLDER, Path(title).stem)
    try:
        return _opened(Analysis(folder, title), keep_data(folder / DATA))
    except (InputError, OSError):
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _take_example() -> str:
    example = EXAMPLES.get(request.form["name"]) or abort(404)
    folder = workspace().new_folder(workspace().root / FOLDER, f"simulated {request.form['name']}")
    return _opened(Analysis(folder, example.title, simulated=True), example.write(folder / DATA))


def _opened(analysis: Analysis, paths: list[Path]) -> str:
    analysis.files = [path.relative_to(analysis.folder).as_posix() for path in paths]
    jobs().forget(analysis.subject)  # A folder of this name may have been deleted by hand.
    analysis.save()
    return url_for("analysis.reading", name=analysis.name)
