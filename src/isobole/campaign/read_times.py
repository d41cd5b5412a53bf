"""How long after dosing a read was made, where its file says."""

import re
from collections.abc import Sequence

from isobole.io.parts import PlateRead

_NUMBER = r"(\d+(?:\.\d+)?)"
_HOURS = re.compile(rf"(?<![a-z\d.])t?{_NUMBER}[ _-]?(?:h|hrs?|hours?)(?![a-z\d])", re.I)
_DAYS = re.compile(rf"(?<![a-z\d.])(?:{_NUMBER}[ _-]?days?|day[ _-]?{_NUMBER})(?![a-z\d])", re.I)


def hours_of(reads: Sequence[PlateRead], exposure: float) -> list[float | None]:
    """For one file's reads: from a time column or line, or the name of the read, sheet or file.

    Bare numbers and days can mean other things, so they count only where they tell reads apart
    and one of them is the exposure.
    """
    for texts in zip(*((read.time, read.read, read.origin.sheet) for read in reads), strict=True):
        for parse in (_bare, _days):
            if exposure in (found := list(map(parse, texts))) and len(set(found)) > 1:
                return found
    return [
        next((float(m[1]) for text in texts if (m := _HOURS.search(text))), None)
        for texts in ((r.time, r.read, r.label, r.origin.sheet, r.origin.stem) for r in reads)
    ]


def kinds_of_read(reads: Sequence[PlateRead], exposure: float) -> list[str]:
    """Each read's name without its time, so that one assay at several times is one kind."""
    return [
        read.read if hours is None else _without_time(read.read)
        for read, hours in zip(reads, hours_of(reads, exposure), strict=True)
    ]


def _without_time(name: str) -> str:
    return "" if _bare(name) is not None else _DAYS.sub("", _HOURS.sub("", name))


def _bare(text: str) -> float | None:
    return float(match[1]) if (match := re.fullmatch(f"t?{_NUMBER}", text.strip(), re.I)) else None


def _days(text: str) -> float | None:
    return 24 * float(match[1] or match[2]) if (match := _DAYS.search(text)) else None
