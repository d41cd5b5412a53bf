"""Joining and stacking tables, with few copies of a large screen's."""

from collections.abc import Callable, Iterable

import polars as pl

_MATRICES_A_BLOCK = 16_384


def joined(table: pl.DataFrame, key: str, others: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """`table`, row for row, with the columns of all the others."""
    for other in others:
        table = table.join(other, key, "left", maintain_order="left")
    return table


def stacked(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """Empties `parts` into one piece. Polars copies a table of uneven pieces at every step."""
    if len(parts) == 1:
        return parts.pop()
    table = pl.concat(parts)
    parts.clear()
    return pl.DataFrame([table.drop_in_place(name).rechunk() for name in table.columns])


def in_blocks(function: Callable[..., pl.DataFrame], *tables: pl.DataFrame) -> pl.DataFrame:
    """`function(*tables)`, for some matrices at a time. Each table is sorted by `matrix`."""
    numbers = tables[0]["matrix"]
    if numbers.is_empty() or numbers[-1] < _MATRICES_A_BLOCK:
        return function(*tables)
    firsts = pl.Series(range(0, numbers[-1] + 1 + _MATRICES_A_BLOCK, _MATRICES_A_BLOCK))
    cuts = [table["matrix"].search_sorted(firsts, "left") for table in tables]
    return stacked(
        [
            function(*(table[at[n] : at[n + 1]] for table, at in zip(tables, cuts, strict=True)))
            for n in range(len(firsts) - 1)
        ]
    )
