"""Every finding, answer, exclusion and amendment, as the page and the workbook list them."""

from collections.abc import Sequence

import polars as pl

from isobole.reporting import plates
from isobole.reporting.blocks import Listing, address
from isobole.reporting.contents import Contents
from isobole.screen.log import Entry

NAME = "log"

_MOST_ROWS = 2000
_HEADERS = {
    "kind": "Kind",
    "plate": "Plate",
    "what": "What, and why",
    "outcome": "What became of it",
    "change": "Number in the history",
}


def table(log: Sequence[Entry]) -> pl.DataFrame:
    schema = dict.fromkeys(_HEADERS, pl.String) | {"change": pl.Int64}
    return pl.DataFrame([entry[: len(schema)] for entry in log], schema, orient="row")


def listing(contents: Contents) -> Listing | None:
    if not contents.log:
        return None
    mapped = set() if contents.plates is None else set(contents.plates.plates["plate"])
    rows = table(contents.log[:_MOST_ROWS]).cast(pl.String)
    links = [address(plates.GALLERY, name) if name in mapped else None for name in rows["plate"]]
    used = [name for name in _HEADERS if rows[name].replace("", None).count()]
    rows = rows.select(pl.col(name).alias(_HEADERS[name]) for name in used)
    note = (
        f"These are the first {_MOST_ROWS:,} of {len(contents.log):,}. The workbook has them all."
    )
    return Listing(
        NAME,
        "What was found, and what was done",
        rows.with_columns(address=pl.Series(links, dtype=pl.String)),
        linked="Plate",
        tagged="Kind",
        note=note * (len(contents.log) > _MOST_ROWS),
    )
