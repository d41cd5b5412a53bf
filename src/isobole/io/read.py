"""Whatever a user gives, a frame or files, as a table. The options are those of `ReadOptions`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from isobole.errors import InputError, listed
from isobole.io.assembly import assembled, in_file, needs_a_map, needs_reads
from isobole.io.cells.numbers import split_units, with_numbers
from isobole.io.cells.opening import open_sheets, reading
from isobole.io.cells.sheets import FrameSheet, Sheet
from isobole.io.options import FilePath as FilePath
from isobole.io.options import ReadOptions, as_list, several
from isobole.io.reading import FILE, Reading, Told, accounting, recorded
from isobole.io.recognition import parts_of_file, parts_of_sheet
from isobole.io.scales import STANDARD
from isobole.io.summary import complete
from isobole.io.tables.conforming import in_schema
from isobole.io.tables.headers import find_header, key, match_columns, split_unit, widest_row
from isobole.io.tables.long import named_columns, table_under
from isobole.notices import collected, tell
from isobole.remedies import Option
from isobole.wells.checks import LINE, as_polars, checked
from isobole.wells.schema import CONDITION, MATRIX, Frame, has_doses

_NO_INPUT = re.compile(rf"(?i)^\.|^~\$|^(desktop\.ini|thumbs\.db|icon\r)$|{FILE}$")

Source = Frame | FilePath | Sequence[FilePath]


def read_anything(source: Source, **options: Any) -> tuple[pl.DataFrame, Reading]:
    """Wells or pairs; `plate, well, read, signal` from reads alone; a map from maps alone."""
    settings = ReadOptions(**options)
    with recorded() as understood, collected():
        table = _assembled(source, settings)
        complete(understood, table, settings)
        plain = set(understood.scales) <= {str(STANDARD)}
        if any(sheet.file for sheet in understood.sheets) or not plain:
            tell(Told("reading", (str(understood),), reading=understood))
    return table, understood


def _assembled(source: Source, settings: ReadOptions) -> pl.DataFrame:
    paths = [one for one in as_list(source) if isinstance(one, str | PathLike)]
    frames = [one for one in as_list(source) if not isinstance(one, str | PathLike)]
    files = files_in(paths) if paths or not frames else ()
    parts = [part for path in files for part in parts_of_file(path, settings)]
    parts += [part for frame in frames for part in parts_of_sheet(_frame_sheet(frame), settings)]
    for path in files_in(settings.plate_map) if settings.plate_map else ():
        parts += parts_of_file(path, settings, is_map=True)
    return assembled(parts, settings)


def is_measured(table: pl.DataFrame) -> bool:
    """False for plate reads with no map, and for a map with no reads."""
    return bool({"viability", "value"} & set(table.columns))


def measured_in(source: Source, **options: Any) -> pl.DataFrame:
    return read_source(source, **options)[0]


def read_source(source: Source, **options: Any) -> tuple[pl.DataFrame, Reading]:
    """Wells, or one number a pair, and how they were understood."""
    table, understood = read_anything(source, **options)
    if "drug1" not in table.columns:
        raise needs_a_map(_named(source))
    if not is_measured(table):
        raise needs_reads(_named(source))
    return table, understood


def wells_in(source: Source, **options: Any) -> pl.DataFrame:
    table = measured_in(source, **options)
    if not has_doses(table):
        raise InputError(
            f"{_named(source)}: There is one number a pair, and no column dose1, dose2 or "
            "viability. Give wells with doses, or name their columns with ",
            Option("columns"),
        )
    return table


def read_plate_reads(files: FilePath | Sequence[FilePath], **options: Any) -> pl.DataFrame:
    """Plate readers' exports as `plate, well, read, signal`.

    A plate is named by its barcode or, with none, by its file. Overflow is a null signal.
    """
    table, _ = read_anything(files, **options)
    if "drug1" in table.columns:
        raise InputError(f"{_named(files)}: This is not a plate reader's export.")
    return table


def read_conditions(
    source: Frame | FilePath, *, doses: bool = True, **options: Any
) -> pl.DataFrame:
    """Conditions with the schema's column names and types, and every row as it was given."""
    settings = ReadOptions(**options)
    if isinstance(source, str | PathLike):
        with reading(source):
            sheet = _data_sheet(open_sheets(Path(source), settings.sheet), CONDITION)
    else:
        sheet = _frame_sheet(source)
    with reading(sheet.origin) if sheet.origin.path else in_file(sheet.origin):
        table = table_under(sheet, find_header(sheet.head, settings.headers))
        columns = match_columns(table.drop(LINE, strict=False).columns, settings)
        columns = columns._replace(
            named={name: h for name, h in columns.named.items() if name not in ("value", "signal")},
            responses=[h for h in columns.responses if h == "viability"],
        )
        table, _ = in_schema(table, columns, settings, typed=sheet.typed)
        if "sample" not in table.columns and settings.sample_name:
            table = table.with_columns(sample=pl.lit(settings.sample_name))
        return checked(table, CONDITION if doses else MATRIX)


def read_table(path: FilePath, *, sheet: str | None = None) -> pl.DataFrame:
    """A file's cells under its header, with no meaning given to them. Only Parquet has types."""
    with reading(path):
        first = open_sheets(Path(path), sheet)[0]
        return first.table(widest_row(first.head)).drop(LINE, strict=False)


def read_sheet(
    path: FilePath,
    columns: Mapping[str, Sequence[str]],
    *,
    required: Sequence[str] = (),
    numbers: Sequence[str] = (),
    sheet: str | None = None,
    decimal: str | None = None,
) -> pl.DataFrame:
    """A hand-made sheet, such as a list of drugs. `columns` gives each name's other spellings.

    Columns in `numbers` are parsed, and `NAME_unit` holds the unit of concentration that a cell or
    the header states, if any. The rest is text. LINE is kept, for `wells.checks.refuse`.
    """
    known = [text for name, others in columns.items() for text in (name, *others)]
    with reading(path):
        found = _data_sheet(open_sheets(Path(path), sheet), known)
        with accounting(found.origin) as account:
            given = table_under(found, find_header(found.head, known))
            table = named_columns(given, columns, required)
            account.layout = "a table"
            account.close(found.head)
        table = table.with_columns(pl.exclude(LINE, *numbers).cast(pl.String))
        present = [name for name in numbers if name in table.columns]
        for name in present:
            stated = split_unit(given.columns[table.columns.index(name)])[1]
            values, units = split_units(table[name])
            unit = pl.coalesce(units, pl.col(f"^{name}_unit$"), pl.lit(stated, pl.String))
            table = table.with_columns(values, unit.alias(f"{name}_unit"))
        return with_numbers(table, present, ReadOptions(decimal=decimal).decimal)


def _data_sheet(sheets: list[Sheet], known: Sequence[str]) -> Sheet:
    """Pass over sheets of notes."""
    keys = set(map(key, known))
    return max(sheets, key=lambda s: max(len(keys & set(map(key, row))) for row in s.head))


def _frame_sheet(frame: Frame) -> FrameSheet:
    table = as_polars(frame)
    if not table.width:
        raise InputError("The frame has no columns.")
    return FrameSheet(None, table)


def files_in(source: FilePath | Sequence[FilePath]) -> Iterator[Path]:
    """Each file once. A folder stands for the files in it, less readings and the system's own."""
    paths = [Path(name) for name in several(source)]
    files = [
        file
        for path in paths
        for file in (sorted(path.iterdir()) if path.is_dir() else [path])
        if file is path or (file.is_file() and not _NO_INPUT.search(file.name))
    ]
    if not files:
        raise InputError(f"There is no file to read{f' in {listed(paths)}' if paths else ''}.")
    yield from {file.resolve(): file for file in files}.values()


def _named(source: Source) -> str:
    paths = (one for one in as_list(source) if isinstance(one, str | PathLike))
    return listed(paths, most=2) or "The frame"
