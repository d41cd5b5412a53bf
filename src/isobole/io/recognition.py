"""Deciding what each file holds."""

import functools
from collections.abc import Callable
from pathlib import Path

import polars as pl

from isobole.errors import InputError, choose, listed
from isobole.io.cells.opening import HDF5, open_sheets, reading, signature
from isobole.io.cells.sheets import FrameSheet, Sheet, filled
from isobole.io.matrices.doses import find_dose_matrices
from isobole.io.matrices.pairs import find_pair_matrix
from isobole.io.options import Reader, ReadOptions, as_list, column
from isobole.io.parts import (
    Manifest,
    MapLayer,
    NcatsFile,
    Origin,
    Part,
    PlateMap,
    PlateRead,
)
from isobole.io.plates.checkerboards import describes_checkerboards, read_checkerboards
from isobole.io.plates.maps import find_map_layers, map_from_layers, read_manifest
from isobole.io.plates.reads import OnlyCalculatedError, as_reads, find_plate_reads
from isobole.io.reading import account_of, accounting
from isobole.io.tables.headers import find_header, key, widest_row
from isobole.io.tables.long import read_long_table, table_under
from isobole.io.tools.batchie import read_batchie
from isobole.io.tools.d300e import read_d300e
from isobole.io.tools.databases import read_almanac, read_gdsc
from isobole.io.tools.incucyte import incucyte_reads, is_plate_map, read_plate_map
from isobole.io.tools.softmax import is_softmax, softmax_reads
from isobole.notices import note, warn
from isobole.plugins import installed
from isobole.remedies import Option
from isobole.wells.checks import as_polars

_TableReader = Callable[[Origin, pl.DataFrame, ReadOptions], Part]


def _ncats(kind: str) -> _TableReader:
    return lambda origin, table, _: NcatsFile(origin, table, kind)


_FORMATS: dict[str, _TableReader] = {
    "nsc1 nsc2 cellname": read_almanac,
    "scanid position tag intensity": read_gdsc,
    "dispensedwell": read_d300e,
    "barcode template": read_manifest,
    "barcode treatment duration clid": read_manifest,
    "blockid rowconcs colconcs": _ncats("metadata"),
    "blockid row col value": _ncats("responses"),
    "blockid mqcclass dbsumneg": _ncats("calc"),
}
"""Each format by the headers that only it has."""

_NO_WELLS: dict[str, list[str | Option]] = {
    "destinationwell transfervolume": [
        "This is an Echo pick list or transfer report, which holds volumes and no readings. "
        "Add it to the campaign that planned the plates."
    ],
    "drugrow drugcol synergyzip": [
        "This is DrugComb's summary, which holds no wells. Give its dose-level file or, for one "
        "number a pair, add ",
        column("value", "synergy_bliss"),
    ],
    "anchorname libraryname synergydeltaemax": ["This is GDSC's fitted data. Give its raw data."],
}
_LONG_TABLE = {"concr", "drug1", "dose1"}


def parts_of_file(path: Path, options: ReadOptions, *, is_map: bool = False) -> list[Part]:
    """Everything that a file holds. Sheets of notes are skipped, and named."""
    with reading(path):
        start = signature(path)
        if whole := _read_whole(path, start, options):
            return whole
        sheets = open_sheets(path, options.sheet)
        if any("Simulated" in row for s in sheets if s.origin.sheet == "Summary" for row in s.head):
            warn("simulated-run", "The report says Simulated: nothing was dispensed.", place=path)
    parts: list[Part] = []
    skipped, refusal = [], None
    for sheet in _without_repeats(sheets):
        try:
            with reading(sheet.origin):
                found = _recognised(sheet, options, is_map)
        except OnlyCalculatedError as error:
            found, refusal = [], error
        parts += found
        skipped += [] if found else [sheet.origin.sheet]
    if refusal and not parts:
        raise refusal
    with reading(path):
        if not parts:
            raise _unknown(sheets)
        if layers := [part for part in parts if isinstance(part, MapLayer)]:
            parts = [part for part in parts if not isinstance(part, MapLayer)]
            parts.append(map_from_layers(layers, options))
        if is_map and not any(isinstance(part, PlateMap | Manifest) for part in parts):
            raise InputError(
                "This is no plate map. A map has a column well with drugs and doses or roles, "
                "and no readings; or grids titled drug1, dose1 and so on."
            )
    if skipped:
        note("sheet-without-data", f"Found no data in sheet {listed(skipped)}.", place=path)
    return parts


def _read_whole(path: Path, start: bytes, options: ReadOptions) -> list[Part]:
    """A file that has no sheets."""
    for reader in _readers(options.reader):
        if reader.recognises(path):
            return parts_of_sheet(FrameSheet(path, as_polars(reader.read(path))), options)
    if start.startswith(HDF5):
        account_of(Origin(path)).layout = "a batchie screen"
        return [read_batchie(path)]
    return [read_plate_map(path)] if is_plate_map(path) else []


def parts_of_sheet(sheet: Sheet, options: ReadOptions) -> list[Part]:
    if not (parts := _recognised(sheet, options, is_map=False)):
        raise _unknown([sheet])
    return parts


def _recognised(sheet: Sheet, options: ReadOptions, is_map: bool) -> list[Part]:
    with accounting(sheet.origin) as account:
        found = (
            _known_format(sheet, options)
            or incucyte_reads(sheet, options)
            or _instrument_reads(sheet, options)
            or read_long_table(sheet, find_header(sheet.head, options.headers), options)
            or (None if sheet.typed else find_map_layers(sheet, is_map=is_map))
            or (None if sheet.typed else find_dose_matrices(sheet, options))
            or find_pair_matrix(sheet, options)
            or find_plate_reads(sheet, options)
        )
        parts: list[Part] = as_list(found)
        account.layout = account.layout or (parts[0].layout if parts else "")
        account.close(sheet.head if account.boxes or sheet.typed else sheet.rows)
    return parts


def _instrument_reads(sheet: Sheet, options: ReadOptions) -> list[PlateRead]:
    """SoftMax Pro's tables of groups would pass for a table of wells."""
    if not is_softmax(sheet.head):
        return []
    if not (found := list(softmax_reads(sheet.rows))):
        raise InputError("This SoftMax Pro export has no plate section. Export the raw plates too.")
    account_of(sheet.origin).layout = "SoftMax Pro's plate reads"
    return as_reads(sheet, found, options)


def _known_format(sheet: Sheet, options: ReadOptions) -> Part | None:
    for header, row in enumerate(sheet.head):
        keys = {key(text) for text in row if text[:1].isalpha()}
        if len(keys) < 2 or keys & _LONG_TABLE:
            continue
        if describes_checkerboards(keys):
            return read_checkerboards(sheet.origin, table_under(sheet, header), options)
        for names, read in _FORMATS.items():
            if keys.issuperset(names.split()):
                return read(sheet.origin, table_under(sheet, header), options)
        for names, message in _NO_WELLS.items():
            if keys.issuperset(names.split()) and not options.columns:
                raise InputError(*message)
    return None


def _without_repeats(sheets: list[Sheet]) -> list[Sheet]:
    """A D300e report shows the same run on several sheets, most fully on this one."""
    for name in ("tabulardetail", "tabular"):
        if found := [sheet for sheet in sheets if key(sheet.origin.sheet) == name]:
            for other in (sheet for sheet in sheets if sheet not in found):
                account_of(other.origin).layout = "the same run again, so not read"
            return found
    return sheets


def _readers(given: Reader | str | None) -> list[Reader]:
    if isinstance(given, str):
        return [choose("installed reader", given, _installed_readers())()]
    return [*([given] if given else []), *(kind() for kind in _installed_readers().values())]


@functools.cache
def _installed_readers() -> dict[str, type[Reader]]:
    return installed("isobole.readers")


def _unknown(sheets: list[Sheet]) -> InputError:
    head = max((sheet.head for sheet in sheets), key=lambda rows: max(map(len, rows)))
    start = listed((text[:40] for text in filled(head[widest_row(head)])), most=15)
    return InputError(
        "No table of wells, dose matrix, plate read or plate map was found. The widest line is: "
        f"{start}. A table has a header such as drug1, dose1, drug2, dose2, viability; if yours "
        "has other words, name its doses and response, as in ",
        Option("columns", {"dose1": "HEADER", "dose2": "HEADER", "response": "HEADER"}),
        ". A matrix has a row of doses, and a column of doses below the cell to their left.",
    )
