"""The parts of a page.

A chart is a Plotly specification, written once, in Python. One that is drawn for many matrices or
plates holds references to the fields of a record; `fill` here and in the page replaces them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlencode

import polars as pl

Spec = dict[str, Any]

MEASURED, FITTED, PREDICTED, PLANNED = "measured", "fitted", "predicted", "planned"


def address(gallery: str, title: str | None = None, **filters: str) -> str:
    """Of the row of a gallery that has this title, or of its table under these filters."""
    choices = {f"{gallery}.{name}": value for name, value in filters.items()}
    if title is None:
        return f"#{gallery}-table?{urlencode(choices)}"
    return f"#{gallery}?{urlencode({gallery: title} | choices)}"


def ref(name: str) -> Spec:
    """Stands for a field of the record."""
    return {"$field": name}


def each(name: str, trace: Spec) -> Spec:
    """In a list, stands for one `trace` for each of the records in the field `name`."""
    return {"$each": name, "of": trace}


def fill(spec: Any, record: Mapping[str, Any]) -> Any:
    if isinstance(spec, list):
        return [filled for item in spec for filled in _expanded(item, record)]
    if not isinstance(spec, dict):
        return spec
    if "$field" in spec:
        return record[spec["$field"]]
    return {key: fill(value, record) for key, value in spec.items()}


def _expanded(item: Any, record: Mapping[str, Any]) -> list[Any]:
    if isinstance(item, dict) and "$each" in item:
        return [fill(item["of"], {**record, **inner}) for inner in record[item["$each"]] or ()]
    return [fill(item, record)]


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    """It may name a field of the record in braces."""
    caption: str
    spec: Spec
    source: str = ""
    """Whether it shows what was measured, fitted, predicted or planned."""
    columns: int = 6
    """Its width, of 12."""
    height: int = 380
    needs: str | None = None
    """It is drawn only for records that have this field."""
    opens: str | None = None
    """The gallery in which a click chooses the row given by the point's `customdata`."""

    @property
    def qualifier(self) -> str:
        """What follows the title in a saved figure, which has no label for its source."""
        return f" ({self.source})" if self.source not in self.title.lower() else ""


class Column(NamedTuple):
    name: str
    label: str
    kind: str = "text"
    """`text`, `long`, `tag`, `number`, `dose`, `percent`, or `interval` with the two `ends`."""
    digits: int = 1
    ends: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    name: str
    """As its columns are declared."""
    rows: pl.DataFrame
    """`record` is the row's place among its gallery's records, and `title` its address."""
    columns: Sequence[Column]
    facets: Sequence[str] = ()
    """The columns whose values are offered as filters."""


@dataclass(frozen=True)
class Gallery:
    """The same charts for one record at a time, chosen in a table or else by its `title`.

    A record may also have `story` and `warning`, which are sentences, and `facts`. It may have
    `variants`, one for each sample, whose fields join its own when that `variant` is chosen.
    """

    name: str
    charts: Sequence[Chart]
    records: pl.DataFrame
    table: Table | None = None
    noun: str = "row"
    note: str = ""
    """What was left out."""
    missing: str = ""
    """What to say of a row that has no record."""
    wells: Sequence[Column] = ()
    """Of the lists in a record's `wells`. A label may name a field of the record in braces."""
    complete: Callable[[pl.DataFrame], pl.DataFrame] = lambda records: records
    """Gives some of `records` their fields, where those of all at once would fill the memory."""


@dataclass(frozen=True)
class Listing:
    """A short table of texts, which is written into the page whole."""

    name: str
    title: str
    rows: pl.DataFrame
    """Its columns are the headings, but for `address`, to which the column `linked` leads."""
    linked: str = ""
    tagged: str = ""
    shown: int = 12
    """The rest are folded away."""
    note: str = ""

    @property
    def headers(self) -> list[str]:
        return [name for name in self.rows.columns if name != "address"]


Block = Chart | Gallery | Listing


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    introduction: str = ""
    blocks: Sequence[Block] = field(default_factory=list)
