"""A user's sheets, with the `Reading` drawn on them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import isobole
from isobole.app.analyses import DATA, Analysis
from isobole.app.layouts import Plate, plate_of
from isobole.app.messages import Told, told
from isobole.errors import InputError
from isobole.io.accounts import Account, Box, cell_name
from isobole.io.cells.opening import open_sheets, reading
from isobole.io.cells.sheets import Sheet
from isobole.io.options import ReadOptions
from isobole.io.tables.headers import find_header
from isobole.notices import collected
from isobole.wells.schema import has_doses

_MOST_ROWS, _TABLE_ROWS, _MOST_COLUMNS = 250, 30, 52
_SMALL_BYTES = 10**6
KINDS = {
    "dose": "doses",
    "response": "responses",
    "control": "controls",
    "name": "names and labels",
    "passed": "passed over",
}


class Understood(NamedTuple):
    accounts: list[Account]
    summary: list[str]
    notices: list[Told]
    problem: Told | None
    samples: Sequence[str] = ()
    plate: Plate | None = None
    units: Mapping[str, str] = {}


class Cell(NamedTuple):
    text: str
    kind: str = ""
    why: str = ""


class Drawn(NamedTuple):
    letters: list[str]
    rows: list[list[Cell]]
    headers: list[str]
    """A table's header for each column; empty for other layouts."""
    uses: dict[str, str]
    is_cut: bool
    kinds: list[str]


def understood(analysis: Analysis) -> Understood:
    """How its files are read, with the options as they stand."""
    known = vars(ReadOptions())
    options = {n: own for n, own in analysis.options_from_anywhere().items() if n in known}
    inputs = [path for path in analysis.paths() if path.is_file()]
    stamp = [(str(path), path.stat().st_mtime_ns, path.stat().st_size) for path in inputs]
    asked = json.dumps([analysis.files, options, stamp], default=str)
    return _understood(analysis.folder, asked)


@lru_cache(maxsize=16)
def _understood(folder: Path, asked: str) -> Understood:
    files, options, _ = json.loads(asked)
    paths, folders = [folder / name for name in files], (folder / DATA, folder)
    with collected(passed_on=False) as notices:
        try:
            screen = isobole.open_screen(paths, **options).require_doses()
        except InputError as error:
            return Understood(_unread(paths), [], [], told(error, *folders))
    said = [told(notice, *folders) for notice in notices]
    summary = [one["parts"][0] for one in said if one["kind"] == "reading"]
    return Understood(
        screen.reading.sheets,
        "\n".join(summary).splitlines(),
        [one for one in said if one["kind"] not in ("reading", "plate-map")],
        None,
        screen.wells["sample"].drop_nulls().unique().sort().to_list(),
        plate_of(screen.wells) if has_doses(screen.wells) else None,
        screen.reading.units,
    )


def _unread(paths: list[Path]) -> list[Account]:
    accounts = []
    for path in paths:
        with suppress(InputError), reading(path):
            accounts += [Account(str(path), sheet.origin.sheet) for sheet in open_sheets(path)]
    return accounts


def drawn(account: Account) -> Drawn | None:
    """None for a file that has no cells to show."""
    path = Path(account.file)
    try:
        with collected(passed_on=False), reading(path):
            sheet = open_sheets(path, account.sheet or None)[0]
            is_whole = not account.columns and path.stat().st_size < _SMALL_BYTES
            rows = sheet.rows if is_whole else _head(sheet)
    except InputError:
        return None
    most = _MOST_ROWS if is_whole and account.used else _TABLE_ROWS + find_header(sheet.head)
    widest = max(map(len, rows[:most]))
    width = min(widest, _MOST_COLUMNS)
    cells = [[Cell(text) for text in [*row, *[""] * width][:width]] for row in rows[:most]]
    for box, why, _ in account.passed_over:
        _mark(cells, box, "passed", f"Passed over: {why}")
    for box, what, text in account.used:
        _mark(cells, box, _kind(what), " ".join([f"Used as {what}", f"({text})" * bool(text)]))
    for box in account.untreated:
        _mark(cells, box, "control", "Untreated")
    is_table = account.columns or not account.layout
    headers = [*sheet.head[find_header(sheet.head, account.columns)], *[""] * width][:width]
    kinds = {cell.kind for row in cells for cell in row}
    return Drawn(
        [cell_name(0, column)[:-1] for column in range(width)],
        cells,
        headers if is_table and sum(text[:1].isalpha() for text in headers) > 2 else [],
        account.columns,
        len(rows) > most or widest > width,
        [kind for kind in KINDS if kind in kinds],
    )


def _head(sheet: Sheet) -> list[list[str]]:
    if not sheet.typed:
        return sheet.head
    rows: list[Any] = sheet.below(0).head(_MOST_ROWS).rows()
    return [*sheet.head, *(["" if value is None else str(value) for value in row] for row in rows)]


def _kind(what: str) -> str:
    if what in ("response", "signal", "value", "viability", "inhibition"):
        return "response"
    return "control" if what == "blank" else "dose" if what.startswith("dose") else "name"


def _mark(cells: list[list[Cell]], box: Box, kind: str, why: str) -> None:
    for row in cells[box.top : box.bottom + 1]:
        own = row[box.left : box.right + 1]
        row[box.left : box.right + 1] = [Cell(cell.text, kind, why.strip()) for cell in own]
