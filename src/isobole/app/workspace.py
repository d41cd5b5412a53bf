"""The folder that the app serves. Every path that comes from a request passes through here."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PureWindowsPath

from filelock import FileLock, Timeout
from platformdirs import user_documents_path
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import NotFound

from isobole.campaign.store import RECORD_FILE
from isobole.errors import InputError
from isobole.io.disk import allowed_name

_OWN = ".isobole-app"
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*=]')
_LONGEST_NAME = 80


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root, self.own = root, root / _OWN
        self.scratch, self.uploads = self.own / "scratch", self.own / "uploads"

    @classmethod
    def at(cls, folder: Path | None) -> "Workspace":
        return cls((folder or user_documents_path() / "isobole").resolve())

    @contextmanager
    def held(self) -> Iterator[None]:
        """One app at a time runs a workspace's jobs. Commands may still be used beside it."""
        try:
            self.own.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.own / "lock", timeout=2).acquire()
        except Timeout:
            address = self.own / "address"
            at = f", at {address.read_text('utf-8')}" if address.is_file() else ""
            text = f"The app is already open on this folder{at}. Use that one, or stop it first."
            raise InputError(text, place=self.root) from None
        except OSError as error:
            text = f"This cannot be a workspace ({error.strerror}). Give a folder you can write to."
            raise InputError(text, place=self.root) from None
        with lock:
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir(exist_ok=True)
            yield

    def record_address(self, address: str) -> None:
        (self.own / "address").write_text(address, "utf-8")

    def holds(self, path: Path) -> bool:
        """Links are followed, so one that leads outside does not count."""
        return path.resolve().is_relative_to(self.root)

    def file(self, folder: Path, name: str) -> Path:
        """An existing file that a request names, at any depth under `folder`."""
        parts = name.split("/")
        if any(part.startswith(".") or re.search(r"[\x00\\:]", part) or not part for part in parts):
            raise NotFound
        with suppress(OSError):
            if self.holds(path := folder.joinpath(*parts)) and path.is_file():
                return path
        raise NotFound

    def files(self, folder: Path) -> list[Path]:
        """The visible files under `folder`, those at its top first."""
        found = (path for path in folder.rglob("[!.]*") if self.holds(path) and path.is_file())
        return sorted(found, key=lambda path: (len(path.parts), path))

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def new_folder(self, parent: Path, name: str) -> Path:
        stem = "-".join(re.findall(r"[^\W_]+", name.lower()))[:40].strip("-") or "untitled"
        if not self.holds(parent):
            raise InputError("This folder leads outside the workspace.", place=parent)
        parent.mkdir(parents=True, exist_ok=True)
        for folder in _numbered(parent / safe_name(stem)):
            with suppress(FileExistsError):
                folder.mkdir()
                break
        return folder

    def campaigns(self) -> dict[str, Path]:
        """By their names in addresses. One may be the workspace, or up to two folders down."""
        patterns = (f"{'[!.]*/' * depth}{RECORD_FILE}" for depth in range(3))
        records = (path for pattern in patterns for path in sorted(self.root.glob(pattern)))
        folders = (record.parent for record in records if self.holds(record))
        return {"~".join(one.relative_to(self.root).parts) or "~": one for one in folders}


def safe_name(name: str) -> str:
    """A name that every system takes, kept close to the given one, which may be a barcode."""
    name = _UNSAFE.sub("_", PureWindowsPath(name).name).lstrip(". -~$").rstrip(". ") or "file"
    stem, ending = Path(name).stem, Path(name).suffix
    return allowed_name(stem[:_LONGEST_NAME] + ending[:12])


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def unused(folder: Path, name: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return next(path for path in _numbered(folder / safe_name(name)) if not path.exists())


def keep(uploads: Iterable[FileStorage], folder: Path) -> list[Path]:
    """Save uploaded files in `folder`, never over another."""
    paths = []
    for upload in uploads:
        if upload.filename:
            paths.append(unused(folder, upload.filename))
            upload.save(paths[-1])
    return paths
