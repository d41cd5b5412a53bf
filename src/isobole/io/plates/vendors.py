"""What plate readers write around their grids: barcodes, names of reads, and what is calculated."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from isobole.errors import InputError
from isobole.io.accounts import Box
from isobole.io.cells.numbers import is_number
from isobole.io.cells.sheets import Row, cell, filled
from isobole.io.parts import Caption
from isobole.io.plates.grids import Grid, Place, bare_grid
from isobole.io.tables.headers import key

CALCULATED = re.compile(
    r"(?i)^(\d+\. *)?(blank|\[|calc|%)|calculated|correct(ed|ion)|ratio\b|(?<![a-z])norm|\bmean|"
    r"average|\bstd|\bs\.?d\b|stdev|\bcv\b|difference|delta|subtract|pathlength|concentration|"
    r"\bconc\b|dilution|layout|plate ?map|based on|analysis result|viability|inhibition|percent|%"
)
_RAW_TITLE = re.compile(r"(?i)(?:results?\sfor\s+|label: *|(?:\d+\. *)?(?=raw data))(.*)")
_GEN5_READ = re.compile(r"(?i)(.+:)?(Lum|Alpha|\d[\d/,. ]*)(\[\d+\])?( \[(Test|Ref)\])?")
_NOT_ENDPOINT = re.compile(
    r"(?i)start kinetic|kinetic (measurement|cycles?|duration|read)|cycle (nr|\d)|"
    r"time \[(s|min|h)\]|"
    r"(absorbance|fluorescence|luminescence)[\w ()]* (spectrum|spectral scan|scan)\b|area scan|"
    r"wavel\.$|wavelength \[nm\]$|(emission |excitation )?wavelength (start|step)"
)
_BARCODE_KEYS = ("barcode", "platebarcode", "plateid", "plateidstacker", "id1")
_INLINE = re.compile(r"(?i)((?:plate )?barcode|plate id|id1)\s*:\s*(.+)")
_ASSAY = re.compile(r"(?i)viability (assay|screen|test|kit)")
_TITLE_ROWS = 2
_ELAPSED = re.compile(
    r"((elapsed|exposure|incubation|treatment)(time)?|time(point)?|duration)?"
    r"(?P<unit>h|hrs?|hours?|days?)?(?<=.)"
)
_SPAN = re.compile(r"(?i)(t|day ?)?\d+(\.\d+)? ?(h|hrs?|hours?|days?)?")

MOST_REPEATS = 3
"""More reads than this of one name, in one file, are a time course."""


class Found(NamedTuple):
    """One read of one plate, and where it lies in the sheet."""

    caption: Caption
    cells: dict[Place, str]
    box: Box


def refuse_other_than_endpoints(rows: Sequence[Row]) -> None:
    for number, row in enumerate(rows, 1):
        texts = filled(row[:3])
        if texts and key(texts[0]) in ("protocolinformation", "detailsofmeasurementsequence"):
            return  # Settings follow, whether they were used or not.
        series = len(row) > 3 and "A1" in row[:4] and key(texts[0] if texts else "") == "time"
        if series or any(_NOT_ENDPOINT.match(text) for text in texts):
            raise not_an_endpoint(f"Line {number} ({texts[0]})")


def not_an_endpoint(evidence: str) -> InputError:
    return InputError(
        f"{evidence} shows a kinetic, spectral or scanning read, and only endpoint reads are "
        "supported. Export the one time point and wavelength that you want."
    )


def envision_grids(rows: Sequence[Row], labelled: Sequence[Grid]) -> Iterator[Grid]:
    """EnVision can leave out row and column labels: its grid ends each plate's section."""
    titles = {n: key(row[0]) for n, row in enumerate(rows) if row and row[0][:1].isalpha()}
    ends = [
        n for n, title in titles.items() if title in ("plateinformation", "basicassayinformation")
    ]
    starts = {grid.start for grid in labelled}
    for start, end in pairwise([*ends, len(rows)]):
        if titles[start] != "plateinformation" or not starts.isdisjoint(range(start + 1, end)):
            continue
        words = [n for n in range(start, end) if _is_note(rows[n])]
        if grid := bare_grid(rows, words[-1] + 1, end):
            yield grid


def caption_of(rows: Sequence[Row], since: int, start: int, before: Caption) -> Caption:
    """Read `rows[since:start]`. A plate's barcode holds until another plate begins."""
    caption = Caption(barcode=before.barcode, label=before.label)
    notes = [row for row in rows[since:start] if any(row)]
    for index, row in enumerate(notes):
        following = notes[index + 1] if index + 1 < len(notes) else []
        caption = _noted(caption, row, following, len(notes) - index)
    return caption


def elapsed(label: str, value: str) -> str:
    """The value with its label's unit, if they state a time since dosing and no clock time."""
    if not (named := _ELAPSED.fullmatch(key(label))) or not _SPAN.fullmatch(value):
        return ""
    return f"{value} {named['unit'] or ''}".strip() if is_number(value) else value


def is_raw_in_gen5(name: str, rows: Sequence[Row]) -> bool:
    """A raw read is named by its step's label, if any, and its wavelengths."""
    match = _GEN5_READ.fullmatch(name)
    if not match or not match[1]:
        return bool(match)
    step = match[1][:-1]
    return not CALCULATED.search(step) or any(filled(row)[:2] == ["Read", step] for row in rows)


def _noted(caption: Caption, row: Row, following: Row, distance: int) -> Caption:
    texts, keys = filled(row), [key(text) for text in row[:30]]
    first = key(texts[0])
    if first == "platenumber" and len(texts) == 2:  # Gen5
        return Caption(label=texts[1])
    if ("barcode" in keys and "repeat" in keys) or keys[:2] == ["platebarcode", "loop"]:
        return _from_header(caption, keys, following)
    if first in _BARCODE_KEYS and len(texts) > 1:
        return replace(caption, barcode=texts[1])
    if match := _INLINE.fullmatch(texts[0]):
        return replace(caption, barcode=match[2].split(",")[0].strip())
    if len(texts) == 2 and (time := elapsed(*texts)):
        return replace(caption, time=time)
    if match := _RAW_TITLE.fullmatch(texts[0]):
        return replace(caption, read=match[1] or caption.read, raw=True)
    if len(texts) > 1 or "temperature" in first or first.endswith("information"):
        return caption
    if first.startswith(("calculatedresults", "analysisresult")) or (
        distance <= _TITLE_ROWS and CALCULATED.search(_ASSAY.sub("", texts[0])) and not caption.raw
    ):
        return replace(caption, read=texts[0], raw=False)
    if distance == 1 and caption.raw is None and first != "results":
        return replace(caption, read=texts[0])
    return caption


def _from_header(caption: Caption, keys: list[str], values: Row) -> Caption:
    """EnVision and Kaleido put a line of values under a line of their names."""
    fields = {name: cell(values, index) for index, name in enumerate(keys)}
    barcode = fields.get("barcode") or fields.get("platebarcode", "")
    if "plate" not in fields:
        return replace(caption, barcode=barcode)
    read = fields.get("formula") or fields.get("label", "")
    return Caption(
        barcode=barcode, label=f"Plate {fields['plate']}", read=read, raw="formula" not in fields
    )


def _is_note(row: Row) -> bool:
    """Words such as OVER can stand in a grid too, but none as long as a title or a clock time."""
    return any(len(text) > 10 and not is_number(text) for text in row)
