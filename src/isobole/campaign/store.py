"""A campaign's folder on disk, changed all or nothing.

Rows are only ever added. Files get their hash as their name and are on disk before the row that
names them is committed, so an interrupted change leaves at most files that nothing refers to.
"""

import hashlib
import io
import json
import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import polars as pl

from isobole.errors import InputError, listed
from isobole.io.cells.opening import reading
from isobole.io.disk import TOO_LONG, check_name, is_too_long, move, why_unwritable
from isobole.notices import note, warn
from isobole.remedies import Command

FORMAT_VERSION = 2
RECORD_FILE = "record.sqlite"

TABLES = {
    "changes": "time verb summary options settings version",
    "undone": "target:int",
    "inputs": "hash name kind",
    "drugs": "drug stock:real unit solvent doses top_dose:real lot aliases source_plate "
    "source_wells volume_ul:real filled:int retired:int as_given given",
    "samples": "sample role retired:int given",
    "rounds": "round:int kind layout seed:int exposure_hours:real wells transfers staged",
    "paperwork": "round:int staged left_out",
    "plates": "plate round:int sample batch",
    "reads": "plate input label signals digest missing:int date hours:real",
    "dispensed": "input transfers run",
    "imports": "input wells",
    "decisions": "plate decision value target",
    "findings": "plate digest turned:int rotated:int note stripes",
    "exclusions": "plate well row:int column:int drug lot sample round:int date reason",
    "rankings": "state rounds:int hits",
}
"""Each table's columns after `change`, the number of the change that added the row."""

_TYPES = {"": ("TEXT", pl.String), "int": ("INTEGER", pl.Int64), "real": ("REAL", pl.Float64)}
_INCOMING, _WITHDRAWN = ".incoming", ".withdrawn"
_BUSY_SECONDS = 60

Rows = dict[str, pl.DataFrame]
"""Every row of the record, by table."""


def _columns(table: str) -> dict[str, str]:
    return dict(column.partition(":")[::2] for column in f"change:int {TABLES[table]}".split())


def schema_of(table: str) -> pl.Schema:
    return pl.Schema({name: _TYPES[kind][1] for name, kind in _columns(table).items()})


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def round_folder(folder: Path, number: int) -> Path:
    return folder / "rounds" / f"round-{number:02}"


def read_stored(folder: Path, name: str, columns: list[str] | None = None) -> pl.DataFrame:
    path = folder / "tables" / f"{name}.parquet"
    with reading(path):
        data = path.read_bytes() if path.is_file() or is_too_long(path) else b""
        if digest(data) != name:
            raise InputError(
                "The file is missing or damaged. If the campaign is in a synced folder, wait until "
                "that is up to date. Otherwise restore the file from a copy."
            )
    return pl.read_parquet(data, columns=columns)


def missing_originals(folder: Path, inputs: pl.DataFrame) -> list[str]:
    kept = {path.name.partition(".")[0] for path in (folder / "originals").glob("*")}
    return inputs.filter(~pl.col("hash").is_in(kept))["name"].unique(maintain_order=True).to_list()


def is_campaign(given: object) -> TypeGuard[str | PathLike[str]]:
    return isinstance(given, str | PathLike) and Path(given, RECORD_FILE).is_file()


def load(folder: Path) -> Rows:
    """The whole record, as it was at one moment."""
    with _connected(folder) as database:
        database.execute("BEGIN")
        return _tables(folder, database)


class Change:
    """What one command adds. Nothing of it counts until `changing` commits."""

    def __init__(self, folder: Path, database: sqlite3.Connection, before: Rows) -> None:
        self.folder, self.before, self._database = folder, before, database
        self.number = len(before["changes"]) + 1
        self.staged: dict[int, str] = {}
        self.shared: dict[object, Any] = {}
        """What its records have worked out. See `Record.once`."""
        self._added_to: set[str] = set()

    def add(self, table: str, **values: Any) -> None:
        row = [(values | {"change": self.number}).get(name) for name in _columns(table)]
        self._database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        self._added_to.add(table)

    def describe(self, verb: str, summary: str, options: Mapping[str, Any], settings: str) -> None:
        """A change that is never described is not committed."""
        from importlib.metadata import version

        self.add(
            "changes",
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            verb=verb,
            summary=summary,
            options=json.dumps(options, default=str, ensure_ascii=False),
            settings=settings,
            version=version("isobole"),
        )

    def so_far(self) -> Rows:
        """The record as it will be."""
        added = {name: _read(self._database, name, self.number) for name in self._added_to}
        return self.before | {name: self.before[name].vstack(own) for name, own in added.items()}

    def store(self, table: pl.DataFrame) -> str:
        buffer = io.BytesIO()
        table.write_parquet(buffer)
        name = digest(buffer.getvalue())
        self.put(self.folder / "tables" / f"{name}.parquet", buffer.getvalue())
        return name

    def keep_original(self, path: Path, kind: str) -> str:
        with reading(path):
            data = path.read_bytes()
        name, ending = digest(data), path.suffix[1:6].lower()
        safe = f"{name}.{ending}" if ending.isascii() and ending.isalnum() else name
        self.put(self.folder / "originals" / safe, data)
        self.add("inputs", hash=name, name=path.name, kind=kind)
        return name

    def stage_round(self, number: int, *, replacing: bool = False) -> Path:
        """A folder whose files become the round's once the change is committed."""
        self.staged[number] = uuid.uuid4().hex
        target = round_folder(self.folder, number)
        if target.exists() and not replacing:
            raise InputError(f"{target} is in the way of the new round. Move it elsewhere.")
        target.parent.mkdir(exist_ok=True)
        return self.folder / _INCOMING / self.staged[number]

    def withdraw(self, number: int, names: Iterable[str]) -> None:
        """These files leave a staged round's folder."""
        path = self.folder / _INCOMING / self.staged[number] / _WITHDRAWN
        path.write_text("\n".join(names), "utf-8")

    def files_of(self, number: int) -> Path:
        """Where a staged round's files are, once the change is committed."""
        waiting = self.folder / _INCOMING / self.staged[number]
        return waiting if waiting.is_dir() else round_folder(self.folder, number)

    def put(self, path: Path, data: bytes) -> None:
        if path.is_file() and path.read_bytes() == data:  # It may be open in Excel.
            return
        path.parent.mkdir(exist_ok=True)
        scratch = self.folder / _INCOMING / path.name
        scratch.write_bytes(data)
        _flush(scratch)
        move(scratch, path)
        _flush(path.parent)


@contextmanager
def changing(folder: Path, *, create: bool = False) -> Iterator[Change]:
    """One change, with the campaign to itself. Other commands can read meanwhile."""
    with _connected(folder, create=create) as database:
        _lock(database)
        if create and _version(database):
            raise InputError(
                f"{folder} is a campaign already. Change it with ", Command("add", folder), "."
            )
        if create or 0 < _version(database) < FORMAT_VERSION:
            _complete_tables(database)
        change = Change(folder, database, _tables(folder, database))
        incoming = folder / _INCOMING
        incoming.mkdir(exist_ok=True)
        waiting = _latest_staged(change.before).values()
        for left in (path for path in incoming.iterdir() if path.name not in waiting):
            with suppress(OSError):
                shutil.rmtree(left) if left.is_dir() else left.unlink()
        yield change
        if database.execute("SELECT count(*) FROM changes").fetchone()[0] < change.number:
            return
        for path in (*incoming.rglob("*"), incoming, folder):
            _flush(path)
        database.execute("COMMIT")
        _publish(folder, change.staged)


@contextmanager
def _connected(folder: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Closing the connection rolls back whatever was not committed."""
    path = folder / RECORD_FILE
    try:
        if create:
            check_name(folder)
            folder.mkdir(parents=True, exist_ok=True)
        elif not path.is_file():
            raise _no_campaign(folder)
        connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
        with closing(connection) as database:
            database.execute("PRAGMA synchronous = EXTRA")
            yield database
    except OSError as error:
        raise _unchanged(folder, why_unwritable(error, folder)) from None
    except sqlite3.OperationalError as error:
        advice = (
            "Check that the disk has space, that the folder is not read-only, and that no other "
            f"program has {RECORD_FILE} open."
        )
        raise _unchanged(folder, f"{error}. {TOO_LONG if is_too_long(path) else advice}") from None
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from None


def _lock(database: sqlite3.Connection) -> None:
    """Waits in short steps, which Ctrl-C can come between."""
    database.execute("PRAGMA busy_timeout = 500")
    tries = 0
    while not database.in_transaction:
        try:
            database.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            if (tries := tries + 1) == 2:
                note("waiting", "Waiting for another command to finish with this campaign.")
    database.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")


def _complete_tables(database: sqlite3.Connection) -> None:
    """Each format has only added tables and columns, so this starts a record or upgrades one."""
    for table in TABLES:
        database.execute(f"CREATE TABLE IF NOT EXISTS {table} (change INTEGER)")
        present = _present(database, table)
        for name, kind in _columns(table).items():
            if name not in present:
                database.execute(f'ALTER TABLE {table} ADD COLUMN "{name}" {_TYPES[kind][0]}')
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _present(database: sqlite3.Connection, table: str) -> set[str]:
    return {column[1] for column in database.execute(f"PRAGMA table_info({table})")}


def _version(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def _tables(folder: Path, database: sqlite3.Connection) -> Rows:
    if not (version := _version(database)):
        raise _no_campaign(folder)
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder}: This campaign is in format {version}, and this isobole reads up to format "
            f"{FORMAT_VERSION}. Upgrade isobole to open it."
        )
    if copies := sorted(path.name for path in folder.glob("record?*.sqlite")):
        warn(
            "conflicting-record",
            f"{listed(copies)} is not read. A sync program makes such a copy when two computers "
            "change a campaign at once. If so, check the campaign's history, and make the changes "
            "that it lacks again. Then move the copy out of the folder.",
            place=folder,
        )
    tables = {table: _read(database, table) for table in TABLES}
    _publish(folder, _latest_staged(tables))
    return tables


def _read(database: sqlite3.Connection, table: str, since: int = 0) -> pl.DataFrame:
    rows = []
    if present := _present(database, table):
        columns = ", ".join(f'"{name}"' if name in present else "NULL" for name in _columns(table))
        query = f"SELECT {columns} FROM {table} WHERE change >= ? ORDER BY rowid"
        rows = database.execute(query, [since]).fetchall()
    return pl.DataFrame(rows, schema_of(table), orient="row")


def _latest_staged(tables: Rows) -> dict[int, str]:
    staged = (tables[name].select("round", "staged").rows() for name in ("rounds", "paperwork"))
    return {number: Path(name).name for rows in staged for number, name in rows}


def _publish(folder: Path, staged: dict[int, str]) -> None:
    """Move committed rounds' files into place, also for a command that was stopped just before."""
    for number, name in staged.items():
        files, target = folder / _INCOMING / name, round_folder(folder, number)
        try:
            if files.is_dir():
                with suppress(FileNotFoundError):  # Another command got there first.
                    _move_files(files, target)
        except OSError as error:
            warn(
                "files-waiting",
                f"Round {number} is on record, but its files could not be put in {target} "
                f"({error.strerror or error}). Any that are there are out of date, and the right "
                f"ones wait in {files}. Close them or mend the permissions, and the next command "
                "moves them. Do not plan the round again.",
            )


def _move_files(files: Path, target: Path) -> None:
    """It can be stopped and repeated at any point, and leaves the lab's own files alone."""
    if not target.exists():
        target.parent.mkdir(exist_ok=True)
        (files / _WITHDRAWN).unlink(missing_ok=True)
        move(files, target)
        return
    if (withdrawn := files / _WITHDRAWN).is_file():
        for name in withdrawn.read_text("utf-8").splitlines():
            if (target / name).resolve().is_relative_to(target.resolve()):
                (target / name).unlink(missing_ok=True)
        withdrawn.unlink()
    for path in sorted(filter(Path.is_file, files.rglob("*"))):
        (target / path.relative_to(files)).parent.mkdir(exist_ok=True)
        move(path, target / path.relative_to(files))
    shutil.rmtree(files)


def _flush(path: Path) -> None:
    if path.is_file():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    elif os.name == "posix":  # Windows cannot open a folder.
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _unchanged(folder: Path, why: str) -> InputError:
    return InputError(f"The campaign cannot be used, and stays as it was: {why}", place=folder)


def _no_campaign(folder: Path) -> InputError:
    return InputError(
        f"{folder} is not a campaign's folder. Start one with ", Command("init", folder), "."
    )
