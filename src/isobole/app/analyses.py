"""An analysis on disk: a folder with the user's files, the options chosen, and the results."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
from werkzeug.exceptions import NotFound

from isobole.app.extras import EXTRAS
from isobole.app.jobs import Job
from isobole.app.workspace import Workspace
from isobole.errors import InputError
from isobole.io.reading import Reading
from isobole.io.write import replacing, write_table

FOLDER, RECORD = "analyses", "analysis.json"
DATA, RESULTS = "data", "results"
FURTHER = {"compare": "comparison", **{verb: verb for verb in EXTRAS}}
"""The folder for the results of each other verb."""
LEAVE_OUT, LAYOUT, GROUPS = "leave_out.csv", "layout.csv", "groups.csv"
_FILE_OPTIONS = ("plate_map", "reading", "classifier", "leave_out")


@dataclass
class Analysis:
    folder: Path
    title: str = ""
    created: str = field(default_factory=lambda: datetime.now().isoformat(" ", "seconds"))
    simulated: bool = False
    files: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    """Those of `analyze` that are not its defaults. Paths start from `folder`."""

    @classmethod
    def named(cls, workspace: Workspace, name: str) -> "Analysis":
        path = workspace.file(workspace.root / FOLDER, f"{name}/{RECORD}")
        try:
            found = cls(path.parent, **json.loads(path.read_text("utf-8")))
        except (ValueError, TypeError):
            raise InputError("This record is damaged. Give the files again.", place=path) from None
        if not all(map(workspace.holds, found.paths())):
            raise InputError("It names a file outside the workspace. Give the files again.")
        return found

    @classmethod
    def all_in(cls, workspace: Workspace) -> list["Analysis"]:
        """The newest first."""
        found = []
        for record in (workspace.root / FOLDER).glob(f"*/{RECORD}"):
            with suppress(InputError, NotFound):
                found.append(cls.named(workspace, record.parent.name))
        return sorted(found, key=lambda one: one.created, reverse=True)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def subject(self) -> str:
        return f"{FOLDER}/{self.name}"

    def further(self, verb: str) -> str:
        """The subject of another verb's job on the same data."""
        return f"{self.subject}/{FURTHER[verb]}"

    def paths(self) -> Iterator[Path]:
        """All that it reads and writes."""
        given = [self.options.get(name) or [] for name in _FILE_OPTIONS]
        names = [name for own in given for name in ([own] if isinstance(own, str) else own)]
        names += [DATA, RESULTS, *FURTHER.values()]
        return (self.folder / name for name in (*self.files, *names))

    def options_from_anywhere(self) -> dict[str, Any]:
        """`options`, with whole paths."""

        def whole(own: Any) -> Any:
            return self.folder / own if isinstance(own, str) else list(map(whole, own))

        return {n: whole(own) if n in _FILE_OPTIONS else own for n, own in self.options.items()}

    def save(self) -> None:
        saved = self.options.get("reading")
        if saved and "plate_map" in Reading.load(self.folder / saved).options:
            raise InputError("This reading names a plate map elsewhere. Give the map itself.")
        record = {name: value for name, value in vars(self).items() if name != "folder"}
        with replacing(self.folder / RECORD) as scratch:
            scratch.write_text(json.dumps(record, indent=2), "utf-8")

    def job(self) -> Job:
        return self.job_of(self.subject, "analyze", {"output": RESULTS, **self.options})

    def job_of(self, subject: str, verb: str, options: dict[str, Any]) -> Job:
        return Job(subject, self.subject, verb, list(self.files), options, simulated=self.simulated)

    def write_rows(self, name: str, rows: list[dict[str, str]]) -> None:
        """One of the small tables that the app fills in for the user."""
        write_table(pl.DataFrame(rows, infer_schema_length=None), self.folder / name)
