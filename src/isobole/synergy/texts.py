"""The words and notes that go with a table's rows."""

from collections.abc import Iterable
from itertools import accumulate

import polars as pl

ABOVE, BELOW = "above the top dose", "below the lowest dose"


def sentences(parts: Iterable[pl.Expr], separator: str = " ") -> pl.Expr:
    """Those of `parts` that are not null, as one text."""
    return pl.concat_str(parts, separator=separator, ignore_nulls=True).replace("", None)


def sharing_texts(table: pl.DataFrame) -> pl.DataFrame:
    """Rows with the same note point to one copy of it, since a large screen has millions."""
    notes = []
    for note in table.select("^.*note$"):
        copies = pl.Series(note.name, note.drop_nulls().unique().sort().to_list(), pl.String)
        notes.append(copies.gather(note.rank("dense") - 1))
    return table.with_columns(notes)


def sharing_texts_between(parts: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """The same for the parts of one table."""
    if len(parts) == 1:
        return parts
    notes = sharing_texts(pl.concat(part.select("^.*note$") for part in parts)).rechunk()
    starts = accumulate(map(len, parts), initial=0)
    return [
        part.with_columns(notes.slice(start, len(part)))
        for part, start in zip(parts, starts, strict=False)
    ]
