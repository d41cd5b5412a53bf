"""What a workbook's own parts say and its reader does not: extents, errors and percent formats."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from struct import unpack
from typing import NamedTuple
from xml.etree import ElementTree

from isobole.io import limits

Place = tuple[int, int]

_AT = rb"""(?=[^>]*\br=["']([A-Z]{1,3})(\d+))"""
_CELL = rb"<(?:\w+:)?c\b"
_FILLED = re.compile(_CELL + _AT + rb"[^>]*(?<!/)>")
_ERROR = re.compile(_CELL + _AT + rb'[^>]*\bt="e"[^>]*>(?:(?!</c>).){0,2000}?<v>([^<]+)')
_UNCALCULATED = re.compile(
    _CELL + _AT + rb'(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_BUILT_IN_PERCENT = ("9", "10")
_LITERAL = re.compile(r'"[^"]*"|\\.')
_XLS_EXTENT = re.compile(rb"\x00\x02\x0e\x00(?=..\0\0(..[\0\1]\0).\0(.[\0\1])\0\0)", re.DOTALL)
_XLSB_EXTENT = re.compile(rb"\x94\x01\x10.{4}(.{4}).{4}(.{4})", re.DOTALL)


class Marks(NamedTuple):
    valueless: dict[Place, str]
    """Errors, and formulas that were saved without a result."""
    percent: list[Place]


def examined(path: Path, names: Iterable[str]) -> dict[str, Marks]:
    """Of an xlsx file's sheets, each of which is refused if it would swell in memory."""
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        parts, styles, strings = _sheet_parts(archive), _percent_styles(archive), _long(archive)
        marks = {}
        for name in set(names) & parts.keys():
            data = archive.read(parts[name])
            _check_extent(data)
            if strings:
                uses = Counter(re.findall(rb't="s"[^>]*><v>(\d+)', data))
                limits.WORKBOOK_BYTES.check(sum(uses[n] * size for n, size in strings.items()))
            marks[name] = _marks(data, styles)
        return marks


def check_before_opening(path: Path) -> None:
    """The reader makes every sheet dense, those of xls and ods as soon as it opens the file."""
    if not zipfile.is_zipfile(path):
        data = path.read_bytes()
        for rows, columns in _XLS_EXTENT.findall(data):
            height, width = unpack("<IH", rows + columns)
            limits.check_extent(height, width, len(data))
        return
    with zipfile.ZipFile(path) as archive:
        limits.check_unpacked(sum(p.file_size for p in archive.infolist()), path.stat().st_size)
        for part in archive.infolist():
            if part.filename == "content.xml":
                _check_ods(archive.read(part))
            elif re.fullmatch(r"xl/worksheets/[^/]*\.bin", part.filename):
                with archive.open(part) as sheet:
                    for extent in _XLSB_EXTENT.findall(sheet.read(4096))[:1]:
                        last_row, last_column = unpack("<II", b"".join(extent))
                        limits.check_extent(last_row + 1, last_column + 1, part.file_size)


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
    return {
        sheet.get("name", ""): str(PurePosixPath("/xl", targets[value].removeprefix("xl/")))[1:]
        for sheet in sheets
        for attribute, value in sheet.items()
        if attribute.endswith("}id")
    }


def _percent_styles(archive: zipfile.ZipFile) -> list[bytes]:
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = {*_BUILT_IN_PERCENT} | {
        own.get("numFmtId")
        for own in styles.findall("{*}numFmts/{*}numFmt")
        if "%" in _LITERAL.sub("", own.get("formatCode", ""))
    }
    used = enumerate(styles.findall("{*}cellXfs/{*}xf"))
    return [b"%d" % number for number, style in used if style.get("numFmtId") in formats]


def _long(archive: zipfile.ZipFile) -> dict[bytes, int]:
    """The sizes of long shared strings, which are stored once and unpacked for every cell."""
    if "xl/sharedStrings.xml" not in archive.namelist():
        return {}
    strings = archive.read("xl/sharedStrings.xml").split(b"</si>")
    return {b"%d" % n: len(text) for n, text in enumerate(strings) if len(text) > 500}


def _check_extent(data: bytes) -> None:
    filled = data.count(b"</c>") or data.count(b":c>")
    placed = data.count(b" r=") >= filled
    most = str(limits.most_cells(filled) // 26).encode()  # The rows that columns A to Z may have.
    far = rb"[A-Z]{2}|[A-Z]?(?:[%c-9]\d{%d}|\d{%d})" % (most[0], len(most) - 1, len(most) + 1)
    if placed and not re.search(rb"""r=["'](?:%s)""" % far, data):
        return  # Looking at every cell would take as long as reading them.
    found = _FILLED.findall(data)
    rows = max((int(row) for _, row in found), default=0)
    columns = max((_column(letters) + 1 for letters in {name for name, _ in found}), default=0)
    if len(found) < filled:  # A cell that gives no place follows the one before it.
        lines = re.split(rb"<(?:\w+:)?row\b", data)
        stated = (re.match(rb"""[^>]*\br=["'](\d+)""", line) for line in lines)
        rows = max([rows, *(int(match[1]) for match in stated if match)]) + len(lines)
        columns += max(len(re.findall(_CELL, line)) for line in lines)
    limits.check_extent(rows, columns, filled)


def _check_ods(data: bytes) -> None:
    """OpenDocument writes a run of equal rows or cells once, with a count."""

    def repeats(element: bytes, what: bytes) -> int:
        match = re.match(rb'[^>]*number-%s-repeated="(\d+)"' % what, element)
        return int(match[1]) if match else 1

    for table in re.split(rb"<table:table[ >]", data)[1:]:
        row = rows = columns = filled = 0
        for line in re.split(rb"<table:table-row\b", table)[1:]:
            row, column = row + repeats(line, b"rows"), 0
            for cell in re.split(rb"<table:(?:covered-)?table-cell\b", line)[1:]:
                column += repeats(cell, b"columns")
                if b"office:value-type" in cell:
                    rows, columns, filled = row, max(columns, column), filled + 1
        limits.check_extent(rows, columns, filled)


def _marks(data: bytes, percent_styles: list[bytes]) -> Marks:
    errors = _ERROR.findall(data) if b't="e"' in data else []
    formulas = _UNCALCULATED.findall(data) if b"<f>" in data or b"<f " in data else []
    percent = []
    if percent_styles:
        styled = _CELL + rb'(?=[^>]*\bs="(?:%s)")' % b"|".join(percent_styles)
        percent = re.findall(styled + _AT + rb"[^>]*(?<!/)>", data)
    return Marks(
        {_place(*at): text.decode(errors="replace") for *at, text in errors}
        | {_place(*at): "an uncalculated formula" for at in formulas},
        [_place(*at) for at in percent],
    )


def _place(letters: bytes, row: bytes) -> Place:
    return int(row) - 1, _column(letters)


def _column(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number - 1
