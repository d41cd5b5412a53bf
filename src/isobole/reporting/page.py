"""The page itself: one file that holds its style, scripts and data."""

import base64
import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cache, partial
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, FileSystemBytecodeCache, FunctionLoader, StrictUndefined, Template

from isobole.columns import explanations
from isobole.errors import InputError
from isobole.reporting import paper
from isobole.reporting.blocks import Chart, Column, Gallery, Section
from isobole.reporting.frames import has
from isobole.reporting.style import FONT, rounded

_SCRIPTS = (
    *("data.js", "address.js", "search.js", "table.js", "wells.js", "vectors.js", "charts.js"),
    *("numbers.js", "saving.js", "print.js", "page.js"),
)
_NAMES = ("title", "sample", "drug1", "drug2", "drug3", "plate")
_PACK = b'<script type="application/octet-stream" id="pack-%b">%b</script>'
_RECORDS_A_PACK = 50  # The page unpacks only the pack that holds the chosen record.
_RECORDS_A_BATCH = 60 * _RECORDS_A_PACK

Packs = Callable[[str], Any]
"""Gives the `index`, or a gallery's records such as `matrix-0`, by name."""


def render(sections: Sequence[Section], *, simulated: bool, **words: Any) -> Iterator[bytes]:
    """The page in pieces. `words` are the template's other variables."""
    page = _template().render(
        sections=sections,
        simulated=simulated,
        font=FONT,
        columns=paper.COLUMNS,
        style=_asset("page.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
        today=date.today().isoformat(),
        **words,
    )
    # These megabytes need no escaping, and would be decoded and copied for nothing.
    before, _, after = page.encode().partition(b"<!-- data -->")
    yield before
    for name, text in pack_texts(sections, simulated).items():
        yield _PACK % (name.encode(), _packed(text()))
    yield from (b'<script type="text/plain" id="plotly">', _plotly_script(), b"</script>", after)


@cache
def _template() -> Template:
    """Its bytecode is kept beside Python's own, where that can be written."""
    environment = Environment(
        loader=FunctionLoader(_asset), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.globals["around_commands"] = re.compile(r"`(isobole[ .][^`]*)`").split
    kept = FileSystemBytecodeCache(str(Path(__file__).with_name("__pycache__")))
    with suppress(OSError, EOFError):
        return environment.overlay(bytecode_cache=kept).get_template("page.html")
    return environment.get_template("page.html")


def pack_texts(sections: Sequence[Section], simulated: bool) -> dict[str, Callable[[], str]]:
    """What gives each pack as JSON."""
    blocks = [block for section in sections for block in section.blocks]
    galleries = [block for block in blocks if isinstance(block, Gallery)]
    charts = [(block, None) for block in blocks if isinstance(block, Chart)]
    fields = ("title", "qualifier", "spec", "needs", "opens", "height")
    index = {
        "charts": {
            chart.name: {name: getattr(chart, name) for name in fields} | {"gallery": owner}
            for chart, owner in [*charts, *((c, g.name) for g in galleries for c in g.charts)]
        },
        "galleries": {gallery.name: _described(gallery) for gallery in galleries},
        "recordsAPack": _RECORDS_A_PACK,
        "simulated": simulated,
        "paper": {"columns": paper.COLUMNS, "mostShrinking": paper.MOST_SHRINKING}
        | {"font": ", ".join(paper.FONTS), "aspect": paper.ASPECT, "dpi": paper.DPI},
    }
    texts = {name: text for gallery in galleries for name, text in _record_texts(gallery).items()}
    return texts | {"index": lambda: json.dumps(index, separators=(",", ":"), allow_nan=False)}


def _record_texts(gallery: Gallery) -> dict[str, Callable[[], str]]:
    batch: dict[int, pl.DataFrame] = {}

    def text(start: int) -> str:
        number, place = divmod(start, _RECORDS_A_BATCH)
        if number not in batch:
            batch.clear()
            batch[number] = gallery.complete(gallery.records.slice(start - place, _RECORDS_A_BATCH))
        return batch[number].slice(place, _RECORDS_A_PACK).write_json()

    starts = range(0, gallery.records.height, _RECORDS_A_PACK)
    return {f"{gallery.name}-{n}": partial(text, start) for n, start in enumerate(starts)}


def packs_in(page: Path) -> Packs:
    """Those of a page that was written before."""
    packed = dict(re.findall(_PACK % (rb"([\w-]+)", rb"([^<]*)"), page.read_bytes()))

    def unpacked(name: str) -> Any:
        try:
            return json.loads(gzip.decompress(base64.b64decode(packed[name.encode()])))
        except (KeyError, OSError, ValueError, EOFError, zlib.error):
            raise InputError("This is not a whole report. Write it again.", place=page) from None

    return unpacked


def _described(gallery: Gallery) -> dict[str, Any]:
    """`rows` has the columns of its table, and the names by which a row is found."""
    table = gallery.table
    rows = gallery.records.with_row_index("record") if table is None else table.rows
    names = [name for name in _NAMES if has(rows, name)]
    shown = {name: pl.col(name) for name in ("record", *names)}
    described: dict[str, Any] = {"missing": gallery.missing, "table": None}
    if table is not None:
        columns = [column for column in table.columns if has(rows, column.name)]
        helps = explanations(table.name, rows.columns)
        shown |= {name: _shown(name, c) for c in columns for name in (c.name, *c.ends)}
        described["table"] = {
            "columns": [c._asdict() | {"help": helps.get(c.name, "")} for c in columns],
            "facets": list(table.facets),
            "names": names[1:],
        }
    wells = [column._asdict() | {"help": ""} for column in gallery.wells]
    return described | {"wells": wells, "rows": rows.select(**shown).to_dict(as_series=False)}


def _shown(name: str, column: Column) -> pl.Expr:
    if column.kind not in ("number", "percent", "interval"):
        return pl.col(name).cast(pl.String)
    # More digits than are shown keep the sorting true, and the rounding.
    return rounded(pl.col(name) * (100 if column.kind == "percent" else 1), column.digits + 3)


def _packed(text: str) -> bytes:
    """Base64 also keeps users' text from ever being read as markup."""
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0))


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _plotly_script() -> bytes:
    """Read from the package's folder, since importing Plotly would be slower than all the rest."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("The report needs plotly.")
    return Path(package.origin).with_name("package_data").joinpath("plotly.min.js").read_bytes()
