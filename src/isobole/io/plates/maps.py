"""Plate maps drawn as grids, gDR's manifests, and joining maps to reads on plate and well."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PureWindowsPath

import polars as pl

from isobole.errors import Answer, InputError, Question, counted, listed, located
from isobole.io.accounts import Box
from isobole.io.cells.numbers import with_numbers
from isobole.io.cells.sheets import Sheet, filled
from isobole.io.options import ReadOptions
from isobole.io.parts import Manifest, MapLayer, Measured, Origin, PlateMap, PlateRead
from isobole.io.plates.grids import cells_by_place, labelled_grids
from isobole.io.plates.reads_table import plate_names, reads_table
from isobole.io.plates.roles import with_roles
from isobole.io.reading import account
from isobole.io.tables.conforming import in_schema, in_slots, with_second_slot
from isobole.io.tables.headers import UNDOSED, key, match_columns, meaning
from isobole.io.tables.long import named_columns
from isobole.io.time_courses import TIME, chosen_scans
from isobole.notices import note, warn
from isobole.wells.addresses import LARGEST_PLATE, standard_wells, well_name
from isobole.wells.checks import LINE, as_text, checked, refuse
from isobole.wells.names import fold, folded
from isobole.wells.schema import EMPTY, PLACE

_LAYERS = re.compile(r"(drug|dose|unit)[\dc]?|sample|role|block|batch|replicate")
_PLATE_LINE = re.compile(r"(?i)(?:plate|barcode|plate id) *[:=\t]\s*(.+)")
_DOSED = re.compile(r"(.+?)[\s_:@,(]+(\d[\d.,]*(?:[eE]-?\d+)?\s*(?:[µμumnp]?M|[µμumn]g/m[lL]))\)?")


def find_map_layers(sheet: Sheet, *, is_map: bool) -> list[MapLayer]:
    """Grids named for a column of the map: in their corner, above them, or by their sheet."""
    rows, name = sheet.rows, sheet.origin.sheet
    grids = labelled_grids(sheet)
    words = set() if grids else {text for row in sheet.head for text in row if text}
    undosed = bool(words) and all(map(UNDOSED.match, words))  # gDR's template for day 0.
    if undosed or (not grids and _is_layer(name) and key(name) != "sample"):  # Cell A1 is well A1.
        places, name = cells_by_place(rows), name if _is_layer(name) else "drug"
        if all(r <= LARGEST_PLATE.rows and c <= LARGEST_PLATE.columns for r, c in places):
            account().use(Box(0, 0, len(rows) - 1, max(map(len, rows)) - 1), name)
            return [MapLayer(sheet.origin, name, {well_name(*p): t for p, t in places.items()})]
    layers, boxes, plate = [], [], ""
    ends = sorted([0, *(grid.end for grid in grids)])
    for grid in grids:
        since = ends[bisect_right(ends, grid.start) - 1]
        above = [texts for row in rows[since : grid.start] if (texts := filled(row[grid.left :]))]
        for texts in above:
            if match := _PLATE_LINE.fullmatch("\t".join(texts)):
                plate = match[1]
        titles = [grid.name, grid.corner, *(texts[0] for texts in above[-1:]), name]
        title = next(filter(_is_layer, titles), None)
        dosed = any(map(_DOSED.fullmatch, grid.cells.values()))
        if title is None and dosed and (is_map or len(grids) == 1):
            title = "drug"
        if title is not None:
            cells = {well_name(*place): text for place, text in grid.cells.items()}
            layers.append(MapLayer(sheet.origin, title, cells, plate))
            boxes.append(grid.box)
        elif is_map:
            raise InputError(
                f"The grid in line {grid.start + 1} has no title. Write drug1, dose1, drug2, "
                "dose2, sample or role in its corner."
            )
    drawn = any(
        (m := meaning(layer.header)) and m.name.startswith(("drug", "role")) for layer in layers
    )
    if not (drawn or is_map or _is_layer(name)):
        return []
    for layer, box in zip(layers, boxes, strict=True):
        account().use(box, layer.header, layer.plate)
    return layers


def map_from_layers(layers: Sequence[MapLayer], options: ReadOptions) -> PlateMap:
    """One file's grids as a table."""
    wells: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for layer in layers:
        for well, text in layer.cells.items():
            for header, value in _fields(layer.header, text).items():
                if wells[layer.plate, well].setdefault(header, value) != value:
                    raise InputError(
                        f"Two grids give {header} for well {well}. Number them, as in drug1 and "
                        "drug2, or put a line `Plate: BARCODE` above each plate's grids."
                    )
    rows = [{"plate": plate or None, "well": well, **row} for (plate, well), row in wells.items()]
    table = pl.DataFrame(rows, infer_schema_length=None)
    table = table.drop("plate") if table["plate"].is_null().all() else table
    columns = match_columns(table.columns, ReadOptions())
    unit = options.dose_unit or ("µM" if "gnumber" in map(key, table.columns) else None)
    table, _ = in_schema(
        table, columns, ReadOptions(dose_unit=unit, decimal=options.decimal), typed=False
    )
    return PlateMap(Origin(layers[0].origin.path), table)


def read_manifest(origin: Origin, table: pl.DataFrame, options: ReadOptions) -> Manifest:
    spellings = {
        "plate": ["Barcode"],
        "template": ["Template", "Treatment"],
        "sample": ["clid", "CellLineName", "cell line"],
        "duration": ["Duration"],
    }
    table = named_columns(table, spellings, ["plate", "template"])
    table = table.with_columns(as_text(table[n]) for n in spellings if n in table.columns)
    for name in ("plate", "template"):
        refuse(table, pl.col(name).is_null(), name, "Fill it in for every plate.")
    refuse(table, folded("plate").is_duplicated(), "plate", "List each plate once.")
    if "duration" in table.columns:
        table = with_numbers(table, ["duration"], options.decimal)
    return Manifest(origin, table.drop(LINE, strict=False))


def tidy_map(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """One row a well, with standard names and a role. Several rows of one well are its drugs."""
    place = [name for name in ("plate", "well") if name in table.columns]
    for name in place:
        refuse(table, pl.col(name).is_null(), name, f"Give the {name} in every row.")
    table = table.with_columns(standard_wells(table["well"]))
    if "drug1" in table.columns and "dose1" not in table.columns:
        table = table.with_columns(dose1=pl.lit(None, pl.Float64))
    repeated = pl.struct(place).is_duplicated()
    if {"drug1"} == {"drug1", "drug2"} & set(table.columns) and table.select(repeated.any()).item():
        twice = pl.struct(*place, "drug1").is_duplicated()
        refuse(table, twice, "well", "List each drug of a well once, or add a column plate.")
        unit = pl.col("unit1") if "unit1" in table.columns else pl.lit(None, pl.String)
        slots = in_slots(table.select(*place, drug="drug1", dose="dose1", unit=unit), place)
        rest = table.drop("drug1", "dose1", "unit1", strict=False)
        table = rest.unique(place, keep="first", maintain_order=True).join(slots, on=place)
    refuse(table, repeated, "well", "List each well of a plate once.")
    return checked(with_roles(with_second_slot(table), options), ())


def whole_map(
    maps: Sequence[PlateMap], manifests: Sequence[Manifest], options: ReadOptions
) -> pl.DataFrame:
    """All the maps as one table."""
    layouts = {}
    for plate_map in maps:
        with located(plate_map.origin):
            layouts[plate_map.origin] = tidy_map(plate_map.table, options)
    return _by_manifest(manifests, layouts) if manifests else _stacked(layouts)


def mapped(
    reads: Sequence[PlateRead],
    maps: Sequence[PlateMap],
    manifests: Sequence[Manifest],
    options: ReadOptions,
) -> Measured:
    """Give each read well its contents."""
    layout = whole_map(maps, manifests, options)
    names = plate_names(reads)
    if "plate" in layout.columns:
        plates = _matched(reads, names, layout["plate"].unique().to_list())
    else:
        plates = [own[0] for own in names]
        note("shared-map", "The plate map names no plate, so it is the layout of every plate.")
        layout = pl.DataFrame({"plate": list(dict.fromkeys(plates))}).join(layout, how="cross")
    signals = reads_table(reads, plates, options.read)
    crowded = signals.filter(pl.col("read").n_unique().over("plate") > 1)
    if not crowded.is_empty():
        own = crowded.filter(plate=crowded["plate"][0])["read"].unique(maintain_order=True)
        raise Question(
            f"Plate {crowded['plate'][0]} has several reads.",
            kind="which-read",
            answers=[Answer(f"use {name}", {"read": name}) for name in own],
        )
    wells = _with_samples(_joined(signals.drop("read"), layout), reads, plates, options)
    if TIME in signals.columns:
        wells = chosen_scans(wells.drop("duration", strict=False), reads[0], options)
    return Measured((manifests or maps)[0].origin, wells)


def _with_samples(
    wells: pl.DataFrame, reads: Sequence[PlateRead], plates: list[str], options: ReadOptions
) -> pl.DataFrame:
    """An imager's export names the cells, and its map may grow them in several conditions."""
    stated = {plate: read.sample for read, plate in zip(reads, plates, strict=True) if read.sample}
    if not stated and "growth_condition" not in wells.columns:
        return wells
    named = pl.col("plate").replace_strict(stated, default=None, return_dtype=pl.String)
    sample = pl.coalesce(pl.col("^sample$"), pl.lit(options.sample_name, pl.String), named)
    if (
        "growth_condition" in wells.columns
        and wells["growth_condition"].drop_nulls().n_unique() > 1
    ):
        note("growth-conditions", "Each growth condition of the plate map is a sample of its own.")
        sample = pl.concat_str(sample, "growth_condition", separator=", ", ignore_nulls=True)
    sample = pl.when(pl.col("role") != EMPTY).then(sample.replace("", None))
    return wells.with_columns(sample=sample).drop("growth_condition", strict=False)


def _joined(signals: pl.DataFrame, layout: pl.DataFrame) -> pl.DataFrame:
    if unread := sorted(set(layout["plate"].unique()) - set(signals["plate"].unique())):
        warn("unread-plates", f"No read was given for plate {listed(unread)}.")
    lacking = layout.join(signals, on=PLACE, how="anti").filter(
        ~pl.col("plate").is_in(unread) & (pl.col("role") != EMPTY)
    )
    if not lacking.is_empty():
        shown = listed((f"{p} {w}" for p, w in lacking.select(PLACE).sort(PLACE).rows()), most=3)
        warn(
            "unread-wells",
            f"The reads lack {counted(len(lacking), 'well')} of the plate map: {shown}.",
        )
    wells = signals.join(layout, on=PLACE, how="left", maintain_order="left")
    if unmapped := wells["role"].null_count():
        note(
            "unmapped-wells", f"Took as empty {counted(unmapped, 'well')} that the plate map lacks."
        )
    return wells.with_columns(pl.col("role").fill_null(EMPTY))


def _matched(reads: Sequence[PlateRead], names: list[list[str]], known: list[str]) -> list[str]:
    """Each read's plate in the map: by barcode, else by the name of its file or sheet."""
    spelled = {fold(name): name for name in known}
    plates = []
    owners: dict[str, str] = {}
    for read, own in zip(reads, names, strict=True):
        found = [spelled[fold(name)] for name in own if fold(name) in spelled]
        if not found:
            raise InputError(
                f"{read.origin}: Plate {own[0]} is not in the plate map, which has "
                f"{listed(sorted(known))}. Correct the barcode, or name the file after its plate."
            )
        if fold(owners.setdefault(found[0], own[0])) != fold(own[0]):
            raise InputError(
                f"{read.origin}: Both {owners[found[0]]} and {own[0]} could be plate {found[0]} "
                "of the plate map. Name each file after its plate."
            )
        plates.append(found[0])
    if renamed := [
        f"{own} as {plate}" for plate, own in owners.items() if fold(own) != fold(plate)
    ]:
        note("matched-plates", f"Matched by file, sheet or number: {listed(renamed, most=4)}.")
    return plates


def _stacked(layouts: dict[Origin, pl.DataFrame]) -> pl.DataFrame:
    """Several maps that name no plate are each for the plate with their file's or sheet's name."""
    if len(layouts) == 1:
        return next(iter(layouts.values()))
    table = pl.concat(
        (
            one if "plate" in one.columns else one.with_columns(plate=pl.lit(o.sheet or o.stem))
            for o, one in layouts.items()
        ),
        how="diagonal_relaxed",
    )
    twice = table.filter(pl.struct("plate", "well").is_duplicated())
    if not twice.is_empty():
        raise InputError(f"Plate {twice['plate'][0]} is in several plate maps. Keep one.")
    return table


def _by_manifest(
    manifests: Sequence[Manifest], layouts: dict[Origin, pl.DataFrame]
) -> pl.DataFrame:
    templates = {fold(origin.stem): table for origin, table in layouts.items()}
    plates = []
    for manifest in manifests:
        for (name,), rows in manifest.table.group_by("template", maintain_order=True):
            stems = [fold(name), fold(PureWindowsPath(name).stem)]
            found = [templates[stem] for stem in stems if stem in templates]
            if not found:
                raise InputError(f"{manifest.origin}: Give its template {name} with the files.")
            own = found[0].drop(set(rows.columns) & set(found[0].columns))
            plates.append(rows.drop("template").join(own, how="cross"))
    return pl.concat(plates, how="diagonal_relaxed")


def _is_layer(title: str) -> bool:
    meant = meaning(title)
    return meant is not None and _LAYERS.fullmatch(meant.name) is not None


def _fields(header: str, text: str) -> dict[str, str]:
    """A cell such as `A 10 nM + B 1 µM` fills several columns."""
    meant = meaning(header)
    parts = [_DOSED.fullmatch(part.strip()) for part in re.split(r"\s\+\s|(?<=[MLl)])\+|\n", text)]
    if not meant or meant.name != "drug1" or not all(parts):
        return {header: text}
    fields: dict[str, str] = {}
    for slot, match in enumerate(filter(None, parts), 1):
        fields |= {header if slot == 1 else f"drug{slot}": match[1], f"dose{slot}": match[2]}
    return fields
