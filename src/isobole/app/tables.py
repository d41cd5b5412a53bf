"""A result's table as text for a page. Numbers are rounded for display only."""

from typing import Any, NamedTuple

import polars as pl

from isobole.app.messages import label
from isobole.columns import explanations

_MOST_ROWS = 500


class Shown(NamedTuple):
    columns: list[dict[str, Any]]
    rows: list[dict[str, str]]
    more: int
    """Rows that are not shown."""


def shown(table: pl.DataFrame, declared_as: str = "*", most: int = _MOST_ROWS) -> Shown:
    names = [column.name for column in table if column.count()]
    helps = explanations(declared_as, names)
    columns = [
        {"name": name, "label": label(name), "help": helps.get(name, "")}
        | {"is_number": table[name].dtype.is_numeric()}
        for name in names
    ]
    rows = [{name: _text(row[name]) for name in row} for row in table.head(most).to_dicts()]
    return Shown(columns, rows, len(table) - len(rows))


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 1000 else f"{value:,.0f}"
    return "" if value is None else str(value)
