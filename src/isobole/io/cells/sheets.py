"""A file as sheets of cells, whatever it was saved as."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path

import polars as pl
from charset_normalizer import from_bytes

from isobole.errors import InputError
from isobole.io import limits
from isobole.io.accounts import Box
from isobole.io.cells.escaping import ESCAPED, unescaped
from isobole.io.parts import Origin
from isobole.io.reading import account, account_of
from isobole.wells.checks import LINE, stripped

Row = list[str]

HEAD_ROWS = 60
"""A table's header is looked for in this many rows."""

_SMALL_BYTES = 1 << 20
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_SEPARATORS = ",;\t|"
_SEPARATOR_IN_CELL = re.compile(r"[;\t|]|(?<!\d),|,(?!\d)|,.*,")


class Sheet(ABC):
    """Cells as stripped text. Row n of the file is `rows[n - 1]`."""

    typed = False
    """Whether the columns come with their own types."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin

    @property
    @abstractmethod
    def head(self) -> list[Row]: ...

    @property
    @abstractmethod
    def rows(self) -> list[Row]: ...

    @abstractmethod
    def below(self, header: int) -> pl.DataFrame:
        """The cells under `rows[header]`, null where empty."""

    def table(self, header: int) -> pl.DataFrame:
        """The rows under `rows[header]` that hold anything, with its names and their LINE."""
        names, cells = self.head[header], self.below(header)
        named: dict[str, pl.Series] = {}
        for index, (name, column) in enumerate(zip_longest(names, cells.get_columns())):
            if column is None:
                column = pl.repeat(None, cells.height, dtype=pl.String, eager=True)
            if name or column.null_count() < len(column):
                name = name or f"column {index + 1}"
                name = f"{name} [{index + 1}]" if name in named else name
                named[name] = column
                account().boxes[name] = Box(header, index, header + cells.height, index)
        table = pl.DataFrame(named)
        used = table.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        table = table.with_row_index(LINE, header + 2)
        return table if used.all() else table.filter(used)


class FrameSheet(Sheet):
    """A Parquet file, or a frame that has its header already."""

    typed = True

    def __init__(self, path: Path | None, frame: pl.DataFrame) -> None:
        super().__init__(Origin(path))
        self.frame = frame

    @property
    def head(self) -> list[Row]:
        return [self.frame.columns]

    @cached_property
    def rows(self) -> list[Row]:
        plain = [name for name, kind in self.frame.schema.items() if not kind.is_nested()]
        return [plain, *_as_rows(self.frame.select(plain))]

    def below(self, header: int) -> pl.DataFrame:
        return self.frame

    def table(self, header: int) -> pl.DataFrame:
        columns = enumerate(self.frame.columns)
        account().boxes = {name: Box(0, n, self.frame.height, n) for n, name in columns}
        return self.frame


class CellSheet(Sheet):
    """A workbook's sheet, from its cell A1."""

    def __init__(self, path: Path, name: str, cells: pl.DataFrame) -> None:
        super().__init__(Origin(path, name))
        self.cells = _stripped(cells)

    @cached_property
    def head(self) -> list[Row]:
        return _as_rows(self.cells.head(HEAD_ROWS))

    @cached_property
    def rows(self) -> list[Row]:
        return _as_rows(self.cells)

    def below(self, header: int) -> pl.DataFrame:
        return self.cells.slice(header + 1)


class TextSheet(Sheet):
    """Delimited text. Only the start of a large file is read until its table is asked for."""

    def __init__(self, path: Path) -> None:
        super().__init__(Origin(path))
        self.path, self.size = path, path.stat().st_size
        with path.open("rb") as file:
            start = file.read(_SMALL_BYTES)
        if self.size > _SMALL_BYTES and b"\0" not in start:
            start = start[: start.rfind(b"\n") + 1] or start
        self.start = self._decoded(start)
        self.plain = b"\0" not in start and start.count(b"\r") == start.count(b"\r\n")
        self.separator = _separator(self.start[:20_000])

    @cached_property
    def head(self) -> list[Row]:
        return self._split(self.start, HEAD_ROWS)

    @cached_property
    def rows(self) -> list[Row]:
        limits.GRID_FILE_BYTES.check(self.size)
        small = self.size <= _SMALL_BYTES
        return self._split(self.start if small else self._decoded(self.path.read_bytes()))

    def below(self, header: int) -> pl.DataFrame:
        width = len(self.head[header])
        limits.COLUMNS.check(width)
        if self.size <= _SMALL_BYTES:
            cells = _stripped(cells_of(self.rows[header + 1 :]))
        else:
            cells = pl.DataFrame([*map(unescaped, _stripped(self._parsed(header, width + 1)))])
        for spilled in cells[:, width:]:
            if (rows := spilled.is_not_null().arg_true()).len():
                raise InputError(
                    f"Line {header + rows[0] + 2} has more cells than the header has names. "
                    f"Put quotes around any name or number that holds {self.separator!r}."
                )
        return cells

    def _decoded(self, data: bytes) -> str:
        # Left free to choose, a detector takes the lone µ of µM for Chinese. Nearly any
        # bytes are valid Windows-1252, so the order of the encodings decides, and not its score.
        found = from_bytes(data, cp_isolation=list(_ENCODINGS), threshold=1.0)
        best = min(found, key=lambda one: list(_ENCODINGS).index(one.encoding), default=None)
        if best is None:
            raise InputError("The file is not text, Excel or Parquet. Save it as CSV in UTF-8.")
        account_of(self.origin).encoding = _ENCODINGS[best.encoding]
        return str(best)

    def _split(self, text: str, most: int | None = None) -> list[Row]:
        lines = csv.reader(
            io.StringIO(_lone_quotes_kept(text, self.separator), newline=None),
            delimiter=self.separator,
            skipinitialspace=True,
        )
        try:
            rows = [list(map(str.strip, row)) for row in islice(lines, most)]
        except csv.Error:
            raise InputError(
                f"The cell that ends after line {lines.line_num} is too long. Close its quotes."
            ) from None
        if rows and "".join(rows[0]).startswith("sep="):
            rows[0] = []
        if "'" in text or '="' in text:
            return [[_as_typed(c) if c[:1] in ("'", "=") else c for c in row] for row in rows]
        return rows

    def _parsed(self, header: int, width: int) -> pl.DataFrame:
        def parse(source: Path | bytes) -> pl.DataFrame:
            return pl.read_csv(
                source,
                has_header=False,
                separator=self.separator,
                skip_rows=header,
                schema={str(index): pl.String for index in range(width)},
                missing_columns="insert",
                extra_columns="ignore",
                truncate_ragged_lines=True,
                glob=False,
            ).slice(1)

        if self.plain and not self._has_odd_quotes():
            with suppress(pl.exceptions.ComputeError):  # Polars reads only UTF-8.
                return parse(self.path)
        text = _lone_quotes_kept(self._decoded(self.path.read_bytes()), self.separator)
        return parse(text.replace("\r\n", "\n").replace("\r", "\n").encode())

    def _has_odd_quotes(self) -> bool:
        with self.path.open("rb") as file:
            if not any(b'"' in chunk for chunk in iter(lambda: file.read(_SMALL_BYTES), b"")):
                return False
        data = self.path.read_bytes().translate(None, bytes(set(range(256)) - set(b'"\n')))
        return b'"' in data.replace(b'""', b"")


def cells_of(rows: Sequence[Row]) -> pl.DataFrame:
    """Rows of any lengths as a frame of text."""
    width = max(map(len, rows), default=0)
    limits.check_extent(len(rows), width, sum(map(len, rows)))
    columns = zip_longest(*rows, fillvalue="")
    return pl.DataFrame([pl.Series(str(i), cells, pl.String) for i, cells in enumerate(columns)])


def cell(row: Row, index: int) -> str:
    """A cell of a row that may be short."""
    return row[index] if 0 <= index < len(row) else ""


def filled(row: Row) -> Row:
    return list(filter(None, row))


def _stripped(cells: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([stripped(column) for column in cells])


def _as_rows(cells: pl.DataFrame) -> list[Row]:
    return [list(row) for row in cells.cast(pl.String).fill_null("").iter_rows()]


def _lone_quotes_kept(text: str, separator: str) -> str:
    """A ditto or inch mark is text: a quotation that would swallow a whole row is none."""
    if '"' not in text:
        return text
    text, mark = text.replace("\r\n", "\n").replace("\r", "\n"), re.escape(separator)
    quoted = re.compile(rf'(?<![^{mark}\n]) *"((?:[^"]++|"")*+)("?)|"')
    rest_of_cell = re.compile(rf"[^{mark}\n]*")
    pieces, done, at = [], 0, 0
    while match := quoted.search(text, at):
        start, at = match.span()
        if match[1] is None:  # Inside a cell, as in 5" dish. Polars wants the cell quoted.
            start = max(text.rfind(separator, done, at), text.rfind("\n", done, at), done - 1) + 1
            if text[start : start + 2] == '="':
                continue
        elif match[2]:
            if "\n" not in match[1]:
                continue
            line = text[text.rfind("\n", 0, start) + 1 : text.index("\n", start)]
            ends_a_cell = text[at : at + 1] in ("", "\n", separator)
            if ends_a_cell and match[1].count(separator) < max(line.count(separator), 1):
                continue
        cell = next(rest_of_cell.finditer(text, start))[0]
        pieces += [text[done:start], '"', cell.replace('"', '""'), '"']
        done = at = start + len(cell)
    return "".join([*pieces, text[done:]])


def _as_typed(text: str) -> str:
    """Undo both ways of protecting text from a spreadsheet."""
    protected = text.startswith('="') and text.endswith('"')
    return text[2:-1] if protected else re.sub(ESCAPED, r"\1", text)


def _separator(text: str) -> str:
    """The separator that leaves the most cells free of the others, decimal commas aside."""
    if text.startswith("sep=") and text[4:5] in tuple(_SEPARATORS):
        return text[4]

    present = [separator for separator in _SEPARATORS if separator in text] or [","]
    if len(present) == 1:
        return present[0]

    def merit(separator: str) -> tuple[bool, int]:
        lines = io.StringIO(_lone_quotes_kept(text, separator), newline=None)
        rows = list(filter(None, csv.reader(lines, delimiter=separator)))
        cells = (text for row in rows if len(row) > 1 for text in row)
        divides_evenly = len(set(map(len, rows))) == 1 and len(rows[0]) > 1
        return divides_evenly, sum(not _SEPARATOR_IN_CELL.search(text) for text in cells)

    return max(present, key=merit)
