"""Finding the raw reads in a plate reader's export."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, filterfalse, groupby

import polars as pl

from isobole.errors import InputError, listed
from isobole.io.accounts import Box
from isobole.io.cells.numbers import is_number, with_numbers
from isobole.io.cells.sheets import Row, Sheet, filled
from isobole.io.options import ReadOptions, several
from isobole.io.parts import Caption, PlateRead
from isobole.io.plates.grids import (
    Grid,
    Place,
    WellList,
    cells_by_place,
    labelled_grids,
    refuse_headless_grid,
    well_lists,
)
from isobole.io.plates.vendors import (
    CALCULATED,
    MOST_REPEATS,
    Found,
    caption_of,
    elapsed,
    envision_grids,
    is_raw_in_gen5,
    not_an_endpoint,
    refuse_other_than_endpoints,
)
from isobole.io.reading import account
from isobole.io.tables.headers import key, meaning
from isobole.wells.addresses import PLATE_FORMATS, well_name
from isobole.wells.checks import LINE, MISSING_WORDS, as_text

_LIST_LABELS = {
    "barcode": ("barcode", "platebarcode", "plate", "plateid", "platename"),
    "label": ("platenumber", "plateno"),
    "read": ("read", "label", "channel"),
}
_NOT_A_SIGNAL = re.compile(
    r"row|col(umn)?|[xy]|scan[xy]|repeat|group|type|content|sample.*|.*time.*|.*temp.*|flashes.*|"
    r"loop.*|cycle.*|index|id|name|replicate|\d+well"
)
_TIME = re.compile(r".*\d+ ?(s|min|h)\b.*|\d+:\d\d.*")
_FEWEST_A_TIME = 24


def find_plate_reads(sheet: Sheet, options: ReadOptions) -> list[PlateRead]:
    """The raw reads in a sheet."""
    rows = sheet.rows
    refuse_other_than_endpoints(rows)
    found = list(_in_grids(sheet)) or list(_in_lists(rows, options)) or list(_in_bare_sheet(rows))
    found = [one for one in found if (one.caption.raw and one.cells) or _is_numeric(one.cells)]
    marked = any(one.caption.raw for one in found)
    raw = []
    for one in found:
        if one.caption.raw or (one.caption.raw is None and not marked):
            raw.append(one)
        else:
            why = "not marked as raw" if one.caption.raw is None else "calculated"
            account().pass_over(one.box, why, one.caption.read)
    if found and not raw:
        raise OnlyCalculatedError(
            f"There are only calculated results ({listed(one.caption.read for one in found)}). "
            "Export the raw data."
        )
    return as_reads(sheet, raw, options) if raw else []


class OnlyCalculatedError(InputError):
    """A sheet has no raw read, which matters unless another sheet of its workbook has."""


def _in_grids(sheet: Sheet) -> Iterator[Found]:
    rows, grids = sheet.rows, labelled_grids(sheet)
    grids = sorted([*grids, *envision_grids(rows, grids)], key=lambda grid: grid.start)
    refuse_headless_grid(rows, grids)
    gen5 = any(key(cells[0]) == "proceduredetails" for row in rows if (cells := filled(row[:2])))
    caption, since = Caption(), 0
    for start, beside in groupby(grids, lambda grid: grid.start):
        first, *_ = level = list(beside)
        caption = caption_of(rows, since, start, caption)
        for grid in level:
            own = caption
            if grid.left > first.left:
                above = [row[grid.left :] for row in rows[since:start]]
                own = caption_of(above, 0, len(above), caption)
            yield Found(_named(own, grid, rows, gen5), grid.cells, grid.box)
        since = first.end


def _named(caption: Caption, grid: Grid, rows: Sequence[Row], gen5: bool) -> Caption:
    if not grid.name and re.fullmatch(r"(?i)plate[ _-]*\w+", caption.read) and not caption.raw:
        return replace(caption, barcode="", label=caption.read, read="")
    name = grid.name or (caption.read if gen5 else "")
    if not name:
        return caption
    if (gen5 or grid.name) and is_raw_in_gen5(name, rows):
        return replace(caption, read=name, raw=True)
    return replace(caption, read=name, raw=False if CALCULATED.search(name) else None)


def _in_lists(rows: Sequence[Row], options: ReadOptions) -> Iterator[Found]:
    caption, since = Caption(), 0
    for found in well_lists(rows):
        caption, since = caption_of(rows, since, found.start, caption), found.start + 1
        headers = {key(header): header for header in found.columns}
        used = {
            field: next((headers[word] for word in words if word in headers), None)
            for field, words in _LIST_LABELS.items()
        }
        if used["barcode"] and "plate" in headers and key(used["barcode"]) != "plate":
            used["label"] = used["label"] or headers["plate"]
        columns = (found.columns.get(h or "", [""] * len(found.places)) for h in used.values())
        labels = [*(list(_filled_down(column)) for column in columns), _times(found)]
        for header in _signal_headers(found, set(used.values()), options):
            groups: dict[tuple[str, ...], list[tuple[Place, str]]] = defaultdict(list)
            for place, text, *label in zip(
                found.places, found.columns[header], *labels, strict=True
            ):
                groups[tuple(label)].append((place, text))
            raw = None if "signal" in options.columns or not CALCULATED.search(header) else False
            for (barcode, label_text, read, time), cells in groups.items():
                own = Caption(
                    barcode=barcode or caption.barcode,
                    label=label_text or caption.label,
                    read=read or header,
                    raw=raw,
                    time=time or caption.time,
                )
                yield from (Found(own, run, found.box) for run in _runs(cells))


def _times(found: WellList) -> list[str]:
    """From a column with a few times since dosing, not one with each well's own moment."""
    for header, cells in found.columns.items():
        if elapsed(header, cells[0]) and len(set(cells)) * _FEWEST_A_TIME <= len(cells):
            return [elapsed(header, text) for text in cells]
    return [""] * len(found.places)


def _filled_down(labels: Row) -> Iterator[str]:
    """Magellan names the plate in the first row only."""
    return accumulate(labels, lambda above, text: text or above)


def _signal_headers(found: WellList, labels: set[str | None], options: ReadOptions) -> list[str]:
    if "signal" in options.columns:
        wanted = set(map(key, several(options.columns["signal"])))
        return [header for header in found.columns if key(header) in wanted]
    numeric = [
        header
        for header, cells in found.columns.items()
        if header not in labels and any(map(is_number, cells)) and not elapsed(header, cells[0])
    ]
    meant = {header: meaning(header) for header in numeric}
    named = [h for h, m in meant.items() if (m and m.name == "signal") or "rawdata" in key(h)]
    named = [header for header in named if not CALCULATED.search(header)]
    if sum(bool(_TIME.fullmatch(header)) for header in numeric) > MOST_REPEATS:
        raise not_an_endpoint(f"Line {found.start + 1}")
    return named or [
        header
        for header, m in meant.items()
        if not _NOT_A_SIGNAL.fullmatch(key(header)) and (not m or m.name in ("value", "response"))
    ]


def _runs(cells: list[tuple[Place, str]]) -> list[dict[Place, str]]:
    """A well that is listed again starts another read, unless that whole read is placeholders."""
    runs: list[dict[Place, str]] = []
    seen: Counter[Place] = Counter()
    for place, text in cells:
        if seen[place] == len(runs):
            runs.append({})
        runs[seen[place]][place] = text
        seen[place] += 1
    return [run for run in runs if any(text.lower() not in MISSING_WORDS for text in run.values())]


def _in_bare_sheet(rows: Sequence[Row]) -> Iterator[Found]:
    """Nothing but numbers, in exactly a plate's shape."""
    used = [row for row in rows if any(row)]
    shape = len(used), max(len(filled(row)) for row in used)
    if shape in PLATE_FORMATS.values() and all(_is_bare(row, shape[1]) for row in used):
        yield Found(Caption(), cells_by_place(used), Box(0, 0, len(rows) - 1, shape[1] - 1))


def _is_bare(row: Row, width: int) -> bool:
    return is_number(row[0]) and sum(map(is_number, row)) > width / 2 and not any(row[width:])


def _is_numeric(cells: dict[Place, str]) -> bool:
    """Tell readings from a layout, though a saturated plate may be mostly overflow."""
    texts = set(cells.values())
    words = {text for text in filterfalse(str.isdecimal, texts) if not is_number(text)}
    return len(words) < len(texts) and (
        len(words) <= 4 or sum(text in words for text in cells.values()) < len(cells) / 2
    )


def _merged(found: list[Found]) -> list[Found]:
    """Join the pieces of a grid that was split to fit a page."""
    merged: list[Found] = []
    latest: dict[Caption, Found] = {}
    for one in found:
        earlier = latest.get(one.caption)
        if earlier and earlier.cells.keys().isdisjoint(one.cells):
            earlier.cells.update(one.cells)
        else:
            merged.append(one)
            latest[one.caption] = one
    return merged


def as_reads(sheet: Sheet, found: list[Found], options: ReadOptions) -> list[PlateRead]:
    for caption, _, box in found:
        account().use(box, "signal", f"{caption.barcode or caption.label} {caption.read}".strip())
    found = _merged(found)
    places = [sorted(one.cells) for one in found]
    texts = [one.cells[p] or None for one, order in zip(found, places, strict=True) for p in order]
    lines = [one.box.top + 1 for one in found for _ in one.cells]
    table = pl.DataFrame({"signal": pl.Series(texts, dtype=pl.String), LINE: lines})
    signals = with_numbers(table, ["signal"], options.decimal, strict=False)["signal"]
    if not signals.is_finite().all():
        signals = signals.set(~signals.is_finite().fill_null(True), None)
    reads, offset = [], 0
    for (caption, _, _), order in zip(found, places, strict=True):
        wells = [well_name(*place) for place in order]
        own = signals.slice(offset, len(wells))
        barcode = caption.barcode
        barcode = barcode.strip() if barcode.isascii() else as_text(pl.Series([barcode]))[0] or ""
        said = replace(caption, barcode=barcode, read=caption.read or "signal")
        reads.append(PlateRead(sheet.origin, wells, own, **vars(said)))
        offset += len(wells)
    return reads
