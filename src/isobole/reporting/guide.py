"""A folder of results, with a short guide to its files."""

import textwrap
import tomllib
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from isobole.io.options import FilePath
from isobole.io.reading import FILE as READING
from isobole.io.write import replacing

PAGE, WORKBOOK, GUIDE = "report.html", "results.xlsx", "README.txt"

_FIRST_LINE = "A guide to these results of isobole"
_END = (
    "Viability is a fraction, where 1 is untreated. Synergy is in percentage points, and positive "
    "is synergy. These tables keep molar doses in µM and mass doses in µg/mL, and name the unit "
    "beside each dose. The manual's page on columns explains every heading."
)


def about_files(verb: str) -> dict[str, str]:
    """What each of a verb's files holds, by its name without the ending."""
    known = tomllib.loads((files(__package__) / "guide.toml").read_text("utf-8"))
    own = known.get(verb.replace("_", "-"), {})
    return own | {name: text for name, text in known["any"].items() if name not in own}


def write_guide(folder: FilePath, verb: str, names: Iterable[str]) -> None:
    """`names` are the files that `verb` wrote. A README of the user's own is left alone."""
    path, about = Path(folder, GUIDE), about_files(verb)
    if path.exists() and _FIRST_LINE.encode() not in path.read_bytes()[:100]:
        return
    names = sorted(names, key=lambda name: [*about, Path(name).stem].index(Path(name).stem))
    parts = {
        "Start here": [name for name in (PAGE, WORKBOOK) if name in names],
        "The tables": [name for name in names if name not in (PAGE, WORKBOOK)],
        "To read such files in the same way again": [READING] * Path(folder, READING).is_file(),
    }
    lines = [_FIRST_LINE]
    for title, own in parts.items():
        lines += ["", title] * bool(own)
        for name in own:
            line = f"  {name:<23}{about.get(Path(name).stem, '')}"
            lines += textwrap.wrap(line, 100, subsequent_indent=" " * 25)
    with replacing(path) as scratch:
        scratch.write_text("\n".join([*lines, "", *textwrap.wrap(_END, 100), ""]), "utf-8-sig")
