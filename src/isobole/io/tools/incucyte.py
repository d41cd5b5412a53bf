"""Incucyte's exports of one metric over time, and its .PlateMap files."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import polars as pl

from isobole.errors import InputError, listed
from isobole.io import limits
from isobole.io.accounts import Box
from isobole.io.cells.numbers import with_numbers
from isobole.io.cells.sheets import Row, Sheet, filled
from isobole.io.options import ReadOptions
from isobole.io.parts import Origin, PlateMap, PlateRead
from isobole.io.plates.grids import labelled_grids
from isobole.io.reading import account, account_of
from isobole.io.tables.headers import key
from isobole.wells.addresses import LARGEST_PLATE, parse_wells, well_name
from isobole.wells.checks import LINE, refuse
from isobole.wells.schema import SLOTS

_HEADER = re.compile(r"(?:.*: *)?(\w+)(?:, Image \d+)?")
_SPREAD = re.compile(r"\((?:Std|Standard) [^)]*\)$")
_SOLVENTS = ("dmso", "ethanol", "etoh", "methanol", "water", "pbs", "vehicle")
_FACTS = ("label", "vesselname", "barcode", "metric", "celltype")


class _Value(NamedTuple):
    elapsed: str
    well: str
    signal: str
    line: int


def incucyte_reads(sheet: Sheet, options: ReadOptions) -> list[PlateRead]:
    """A read for each scan, or none if this is no such export. A well's images are averaged."""
    starts = [list(map(key, row[:2])) for row in sheet.head]
    if ["datetime", "elapsed"] in starts:
        top = starts.index(["datetime", "elapsed"])
        values = list(_in_columns(sheet.rows, top))
    elif stamps := [n for n, row in enumerate(sheet.head) if _elapsed_in(row)]:
        top, values = stamps[0], list(_in_grids(sheet))
    else:
        return []
    if not values:
        raise InputError("This Incucyte export has no scan. Export it again.")
    account().layout, facts = "an Incucyte time course", _facts(sheet.rows[:top])
    table = pl.DataFrame(values, ["elapsed", "well", "signal", LINE], orient="row")
    table = table.with_columns(pl.col("elapsed", "signal").replace("", None))
    table = with_numbers(table, ["elapsed", "signal"], options.decimal)
    refuse(table, pl.col("elapsed").is_null(), "elapsed", "Give every scan its hours.")
    wells = table.group_by("elapsed", "well", maintain_order=True).agg(pl.mean("signal"))
    return [
        PlateRead(
            sheet.origin,
            scan["well"].to_list(),
            scan["signal"],
            read=facts.get("metric", "signal"),
            barcode=facts.get("barcode", ""),
            label=facts.get("vesselname") or facts.get("label", ""),
            elapsed=scan["elapsed"][0],
            sample=facts.get("celltype", ""),
        )
        for scan in wells.partition_by("elapsed")
    ]


def _facts(rows: list[Row]) -> dict[str, str]:
    facts: dict[str, str] = {}
    for number, row in enumerate(rows):
        name, _, value = " ".join(filled(row)).partition(":")
        if key(name) in _FACTS:
            account().use(Box(number, 0, number, len(row) - 1), name, value.strip())
            facts |= {key(name): value.strip()} if value.strip() else {}
    return facts


def _in_columns(rows: list[Row], top: int) -> Iterator[_Value]:
    headers = {n: text for n, text in enumerate(rows[top]) if n > 1 and text}
    spreads = [n for n, text in headers.items() if _SPREAD.search(text)]
    names = {n: m[1] if (m := _HEADER.fullmatch(t)) else t for n, t in headers.items()}
    names = {n: name for n, name in names.items() if n not in spreads}
    places, last = parse_wells(names.values()), len(rows) - 1
    if groups := [headers[n] for n, name in names.items() if name not in places]:
        raise InputError(
            f"The columns {listed(groups, most=3)} are averages of groups, and the wells are lost. "
            "Export it again with the grouping set to None."
        )
    account().pass_over(Box(top, 0, last, 0), "dates, for which Elapsed serves", rows[top][0])
    account().use(Box(top, 1, last, 1), "time", rows[top][1])
    if names:
        account().use(Box(top, min(names), last, max(names)), "signal")
    if spreads:
        account().pass_over(Box(top, spreads[0], last, spreads[-1]), "standard errors")
    for line, row in enumerate(rows[top + 1 :], top + 2):
        cells = [*row, *[""] * len(rows[top])]
        for n, name in names.items() if any(row) else ():
            yield _Value(cells[1], well_name(*places[name]), cells[n], line)


def _elapsed_in(row: Row) -> str:
    """From a line `Time Stamp: ... Elapsed: 24 hours`."""
    is_stamp = bool(row) and key(row[0]).startswith("timestamp")
    found = re.search(r"Elapsed:\s*([\d.,]+)", " ".join(row)) if is_stamp else None
    return found[1] if found else ""


def _in_grids(sheet: Sheet) -> Iterator[_Value]:
    stamps = {n: hours for n, row in enumerate(sheet.rows) if (hours := _elapsed_in(row))}
    grids = labelled_grids(sheet)
    starts = [grid.start for grid in grids]
    for number, hours in stamps.items():
        # A further grid under the same stamp holds standard errors.
        if (below := bisect_right(starts, number)) < len(grids):
            grid = grids[below]
            account().use(Box(number, 0, number, len(sheet.rows[number]) - 1), "time", hours)
            account().use(grid.box, "signal")
            for place, text in grid.cells.items():
                yield _Value(hours, well_name(*place), text, grid.start + place[0] + 1)


def is_plate_map(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<plateMap" in file.read(200)


def read_plate_map(path: Path) -> PlateMap:
    limits.GRID_FILE_BYTES.check(path.stat().st_size)
    try:
        wells = ElementTree.parse(path).getroot().iterfind("wellStore/wells/well")
        rows = [_contents(well) for well in wells if well.find("items/wellItem") is not None]
    except InputError:
        raise
    except (ElementTree.ParseError, ValueError, KeyError) as error:
        raise InputError(f"The plate map cannot be read ({error}). Export it again.") from None
    if not rows:
        raise InputError("This plate map has no filled well.")
    account_of(Origin(path)).layout = "an Incucyte plate map"
    empty = pl.DataFrame(schema={"well": pl.String, "drug1": pl.String, "dose1": pl.Float64})
    table = pl.concat([empty, pl.DataFrame(rows, infer_schema_length=None)], how="diagonal_relaxed")
    return PlateMap(Origin(path), table.with_columns(pl.col(r"^dose\d$").fill_null(0.0)))


def _contents(well: ElementTree.Element) -> dict[str, object]:
    row, column = int(well.attrib["row"]) + 1, int(well.attrib["col"]) + 1
    if not (0 < row <= LARGEST_PLATE.rows and 0 < column <= LARGEST_PLATE.columns):
        raise ValueError(f"no plate has row {row} and column {column}")
    items: dict[str, list[dict[str, str]]] = defaultdict(list)
    for item in well.iterfind("items/wellItem"):
        for about in item.iterfind("referenceItem"):
            name = about.get("description") or about.attrib["displayName"]
            items[item.attrib["type"]].append(item.attrib | {"name": name})
    drugs = [one for one in items["Compound"] if key(one["name"]) not in _SOLVENTS]
    if len(drugs) > len(SLOTS):
        raise InputError(f"Well {well_name(row, column)} has more than {len(SLOTS)} drugs.")
    contents: dict[str, object] = {"well": well_name(row, column)}
    if items["Compound"] and not drugs:  # The solvent is listed as a compound, in percent.
        contents["drug1"] = "vehicle"
    for slot, drug in enumerate(drugs, 1):
        contents[f"drug{slot}"], contents[f"dose{slot}"] = (
            drug["name"],
            float(drug["concentration"]),
        )
        contents[f"unit{slot}"] = drug.get("concentrationUnits")
    for name, kind in (("sample", "CellType"), ("growth_condition", "GrowthCondition")):
        if items[kind]:
            contents[name] = " + ".join(one["name"] for one in items[kind])
    return contents
