"""The page itself: one file that holds its style, scripts and data."""

import base64
import gzip
import json
import re
from collections.abc import Sequence
from datetime import date
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, StrictUndefined

from isobole.columns import explanations
from isobole.reporting.blocks import Chart, Gallery, Section, Table
from isobole.reporting.frames import has
from isobole.reporting.style import FONT, rounded

_SCRIPTS = ("data.js", "vectors.js", "charts.js", "table.js", "page.js")
_RECORDS_A_PACK = 100  # The page unpacks only the pack that holds the chosen record.


def render(sections: Sequence[Section], **words: Any) -> str:
    """`words` are the template's other variables."""
    blocks = [block for section in sections for block in section.blocks]
    galleries = [block for block in blocks if isinstance(block, Gallery)]
    charts = [block for block in blocks if isinstance(block, Chart)]
    charts += [chart for gallery in galleries for chart in gallery.charts]
    index = {
        "charts": {
            chart.name: {name: getattr(chart, name) for name in ("title", "spec", "needs", "opens")}
            for chart in charts
        },
        "galleries": {gallery.name: _described(gallery) for gallery in galleries},
        "recordsAPack": _RECORDS_A_PACK,
    }
    packs = {"index": _packed(json.dumps(index, separators=(",", ":"), allow_nan=False))}
    for gallery in galleries:
        for number, records in enumerate(gallery.records.iter_slices(_RECORDS_A_PACK)):
            packs[f"{gallery.name}-{number}"] = _packed(records.write_json())
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.globals["around_commands"] = re.compile(r"`(isobole[ .][^`]*)`").split
    return environment.from_string(_asset("page.html")).render(
        sections=sections,
        packs=packs,
        font=FONT,
        style=_asset("page.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
        plotly=_plotly_script(),
        today=date.today().isoformat(),
        **words,
    )


def _described(gallery: Gallery) -> dict[str, Any]:
    if gallery.table is None:
        return {"titles": gallery.records["title"].to_list()}
    return {"table": _table(gallery.table), "missing": gallery.missing}


def _table(table: Table) -> dict[str, Any]:
    columns = [column for column in table.columns if has(table.rows, column.name)]
    shown, helps = [pl.col("record")], explanations(table.name, table.rows.columns)
    for column in columns:
        chosen = pl.col(column.name, *column.ends)
        chosen = chosen * 100 if column.kind == "percent" else chosen
        numeric = column.kind in ("number", "percent", "interval")
        # Two more digits than are shown keep the sorting true.
        shown.append(rounded(chosen, column.digits + 2) if numeric else chosen.cast(pl.String))
    return {
        "columns": [column._asdict() | {"help": helps.get(column.name, "")} for column in columns],
        "values": table.rows.select(shown).to_dict(as_series=False),
        "facet": table.facet if any(column.name == table.facet for column in columns) else None,
    }


def _packed(text: str) -> str:
    """Base64 also keeps users' text from ever being read as markup."""
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _plotly_script() -> str:
    """Read from the package's folder, since importing Plotly would be slower than all the rest."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("The report needs plotly.")
    script = Path(package.origin).with_name("package_data") / "plotly.min.js"
    return script.read_text(encoding="utf-8")
