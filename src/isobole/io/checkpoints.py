"""Finished results on disk, so that an interrupted run resumes and memory stays small."""

import hashlib
import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import polars as pl

from isobole.errors import InputError
from isobole.io.disk import TOO_LONG, is_too_long
from isobole.io.options import FilePath
from isobole.io.write import writing
from isobole.notices import note
from isobole.numerics.tasks import Jobs, run_tasks

T = TypeVar("T")
Frames = tuple[pl.DataFrame, ...]

FILE = ".isobole-finished.sqlite"
FITS = ".isobole-fits.sqlite"
"""In a folder of results, the matrices that are fitted. Unlike FILE, it outlives the run."""


class Finished:
    """Results in parts, by a digest of all that they depend on: a changed task is never found."""

    def __init__(self, database: sqlite3.Connection, path: Path | None, inputs: object) -> None:
        self._database, self._path, self._inputs = database, path, b""
        self._inputs = self.key((version("isobole"), inputs))
        database.execute("CREATE TABLE IF NOT EXISTS parts (key, n, data, PRIMARY KEY (key, n))")

    def key(self, task: object) -> bytes:
        """Pickles are only hashed, never stored."""
        return hashlib.sha256(self._inputs + pickle.dumps(task)).digest()

    def get(self, key: bytes) -> list[bytes]:
        found = self._database.execute("SELECT data FROM parts WHERE key = ? ORDER BY n", [key])
        return [data for (data,) in found]

    def lacking(self, keys: Sequence[bytes]) -> list[int]:
        """The positions of the keys that have no result yet."""
        wanted = [n for n, key in enumerate(keys) if not self.get(key)]
        if kept := len(keys) - len(wanted):
            note("resumed", f"Reusing {kept:,} of {len(keys):,} results.", place=self._path)
        return wanted

    def add(self, results: Iterable[tuple[bytes, Iterable[bytes]]]) -> None:
        rows = ((key, *part) for key, parts in results for part in enumerate(parts))
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO parts VALUES (?, ?, ?)", rows)


@contextmanager
def finished(path: Path | None, inputs: object) -> Iterator[Finished]:
    """The store at `path`, or a temporary one. `inputs` is what all its tasks depend on."""
    if path:
        with writing(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path or "", timeout=60)) as database:
            yield Finished(database, path, inputs)
    except sqlite3.DatabaseError as error:
        advice = "Delete the file, or choose a folder that you can write to and that has space."
        raise InputError(
            f"Finished results cannot be kept there ({error}). "
            + (TOO_LONG if path and is_too_long(path) else advice),
            place=path or "Temporary file",
        ) from None


def run_resumably(
    function: Callable[[T], Frames],
    tasks: Sequence[T],
    *,
    inputs: object,
    checkpoint: FilePath | None,
    jobs: Jobs,
    description: str,
) -> list[Frames]:
    """`run_tasks`, keeping results in the folder `checkpoint` until the last is in."""
    if checkpoint is None:
        return list(run_tasks(function, tasks, jobs=jobs, description=description))
    with finished(Path(checkpoint, FILE), inputs) as store:
        keys = list(map(store.key, tasks))
        wanted = store.lacking(keys)
        results = run_tasks(
            function, [tasks[n] for n in wanted], jobs=jobs, description=description
        )
        for n, tables in zip(wanted, results, strict=True):
            store.add([(keys[n], (table.write_ipc(None).getvalue() for table in tables))])
        kept = [tuple(map(pl.read_ipc, store.get(key))) for key in keys]
    with suppress(OSError):  # If a sync program holds it, it stays and does no harm.
        Path(checkpoint, FILE).unlink()
    return kept
