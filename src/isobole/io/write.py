"""Writing results, whole or not at all."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from secrets import token_hex
from typing import NoReturn

import polars as pl

from isobole.errors import InputError, located
from isobole.io.cells.escaping import escaped
from isobole.io.cells.saving import save_workbook
from isobole.io.disk import check_name, move, why_unwritable
from isobole.io.options import FilePath
from isobole.io.reading import FILE, reading_in
from isobole.io.scales import with_scale_stated
from isobole.notices import Notice

_spared: ContextVar[tuple[Path, ...]] = ContextVar("spared", default=())


@contextmanager
def sparing(inputs: Iterable[Path]) -> Iterator[None]:
    """Inside the block, refuse to write over any of these files."""
    token = _spared.set((*_spared.get(), *inputs))
    try:
        yield
    finally:
        _spared.reset(token)


def _is_spared(path: Path) -> bool:
    return path.is_file() and any(one.exists() and one.samefile(path) for one in _spared.get())


def refuse_if_spared(path: FilePath) -> None:
    if _is_spared(Path(path)):
        raise InputError(f"{path}: This is one of the inputs. Give another output.")


def refuse_to_replace(path: FilePath) -> NoReturn:
    raise InputError(
        "This file is no earlier result, so it is not replaced. Give another output, or move it.",
        kind="own-file",
        place=path,
    )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write or remove `path` into a message."""
    try:
        check_name(path)
        yield
    except OSError as error:
        text = f"It cannot be written: {why_unwritable(error, path)}"
        raise InputError(text, kind="unwritable", place=path) from None


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give a scratch path that becomes `path` only if the block finishes."""
    refuse_if_spared(path)
    target = Path(path)
    # A private scratch folder would pass its permissions on to the file, on Windows.
    scratch = target.parent / f".isobole-{token_hex(4)}{target.suffix}"
    try:
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            move(scratch, target)
    finally:
        with suppress(OSError):
            scratch.unlink()


def require_writable(path: FilePath) -> None:
    """Refuse, before long work or the first of several files, one that is locked or read-only."""
    target = Path(path).absolute()
    with writing(Path(path)):
        refuse_if_spared(path)
        if target.is_file():
            target.open("ab").close()
        folder = target if target.is_dir() else next(filter(Path.exists, target.parents))
        probe = folder / f".isobole-{token_hex(4)}"
        probe.touch()
        with suppress(PermissionError):  # A sync program may have taken hold of it already.
            probe.unlink()


def check_output(path: FilePath) -> None:
    """Refuse, before any long work, a path that `write_table` could not write."""
    if Path(path).suffix.lower() not in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise InputError(f"{path}: End the name with .csv, .tsv, .xlsx or .parquet.")
    require_writable(path)
    if Path(path).is_dir():
        raise InputError(f"{path}: This is a folder. Give the name of a file.")


def write_table(table: pl.DataFrame, path: FilePath) -> None:
    """Write `table` in the format that the name's ending gives."""
    check_output(path)
    ending = Path(path).suffix.lower()
    if ending == ".xlsx":
        write_workbook({Path(path).stem: table}, path)
        return
    table = with_scale_stated(table)
    with replacing(path) as scratch:
        if ending == ".parquet":
            table.write_parquet(scratch)
        else:
            _write_text(table, scratch, "\t" if ending == ".tsv" else ",")


def write_tables(tables: Mapping[str, pl.DataFrame], folder: FilePath) -> None:
    """Write each table to the file of its name in `folder`."""
    for name in tables:
        require_writable(Path(folder, name))
    for name, table in tables.items():
        write_table(table, Path(folder, name))


def write_reading(notices: Iterable[Notice], output: FilePath) -> None:
    """Save how the files were read: in a folder of results, or beside a table.

    A reading that was given as an input stays as its user edited it.
    """
    output = Path(output)
    path = output / FILE if output.is_dir() else output.with_suffix(f".{FILE}")
    reading = reading_in(notices)
    if any(sheet.file for sheet in reading.sheets) and not _is_spared(path):
        reading.save(path)


def write_workbook(
    sheets: Mapping[str, pl.DataFrame], path: FilePath, notes: Mapping[str, Mapping[str, str]] = {}
) -> None:
    """Write an Excel workbook with one sheet for each table, and `notes` on its headings."""
    with replacing(path) as scratch, located(path):
        save_workbook(
            {name: with_scale_stated(table) for name, table in sheets.items()}, scratch, notes
        )


def _write_text(table: pl.DataFrame, path: Path, separator: str) -> None:
    """Users' text must stay text in a spreadsheet."""
    columns, names = list(map(_flat, table)), pl.Series(table.columns, dtype=pl.String)
    texts = pl.concat([names, *(column for column in columns if column.dtype == pl.String)])
    if escaped(texts) is not texts:
        names = escaped(names)
        columns = [escaped(one) if one.dtype == pl.String else one for one in columns]
    # Excel takes a file that is not ASCII for UTF-8 only if it starts with a byte-order mark.
    is_wide = texts.str.len_bytes().sum() > texts.str.len_chars().sum()
    table = pl.DataFrame(dict(zip(names, columns, strict=True)))
    table.write_csv(path, separator=separator, include_bom=is_wide)


def _flat(column: pl.Series) -> pl.Series:
    if isinstance(kind := column.dtype, pl.List):
        return column.cast(pl.List(pl.String)).list.join("; ")
    return column.cast(pl.String) if isinstance(kind, pl.Categorical | pl.Enum) else column
