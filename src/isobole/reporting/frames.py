"""Shaping frames into records, and numbers into words."""

from collections.abc import Iterable

import polars as pl

from isobole.errors import counted
from isobole.io.assembly import UNNAMED
from isobole.reporting.style import rounded, wrapped

MOST_POINTS = 3000  # A browser draws this many points of a vector figure without a pause.


def grids(
    cells: pl.DataFrame, key: str, row: str, column: str, /, **fields: pl.Expr
) -> pl.DataFrame:
    """For each `key`, each of `fields` as a list of rows. `cells` is a complete grid."""
    rows = cells.sort(key, row, column).select(key, row, **fields)
    rows = rows.group_by(key, row, maintain_order=True).agg(*fields)
    return rows.group_by(key, maintain_order=True).agg(*fields)


def completed(cells: pl.DataFrame, key: str, row: str, column: str) -> pl.DataFrame:
    """`cells`, with an empty one wherever a row and a column of one `key` do not meet."""
    rows, columns = (cells.select(key, name).unique() for name in (row, column))
    return rows.join(columns, key).join(cells, [key, row, column], "left")


def mirrored(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each pair in both orders."""
    different = pairs.filter(pl.col("drug1") != pl.col("drug2"))
    return pl.concat([pairs, different.with_columns(drug1="drug2", drug2="drug1")])


def square(cells: pl.DataFrame, drugs: pl.Series, **fields: pl.Expr) -> pl.DataFrame:
    """For each `view` of `cells`, each of `fields` as a grid of `drugs` against themselves."""
    names = drugs.to_frame("drug1").with_row_index("row")
    whole = cells.select("view").unique().join(names, how="cross")
    whole = whole.join(names.select(column="row", drug2="drug1"), how="cross")
    whole = whole.join(cells, ["view", "drug1", "drug2"], "left")
    return grids(whole, "view", "row", "column", **fields)


def with_every(table: pl.DataFrame, names: Iterable[str], kind: type[pl.DataType]) -> pl.DataFrame:
    """Add those of the columns `names` that `table` lacks, empty."""
    return table.with_columns(pl.lit(None, kind).alias(n) for n in names if n not in table.columns)


def narrowed(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Those of these columns that it has. `select` may first copy every column of a large table."""
    return pl.DataFrame([table[name] for name in names if name in table.columns])


def has(table: pl.DataFrame, column: str) -> bool:
    return column in table.columns and table[column].count() > 0


def thinned(table: pl.DataFrame, most: int = MOST_POINTS) -> pl.DataFrame:
    return table.sample(most, seed=0) if table.height > most else table


def symmetric(size: pl.Expr, least: float) -> dict[str, pl.Expr]:
    """The ends of a scale centred on zero. `least` keeps mere noise pale."""
    high = pl.max_horizontal((size.cast(pl.Float64) / 10).ceil() * 10, least).clip(upper_bound=100)
    return {"low": -high, "high": high}


def number(value: pl.Expr, digits: int = 1) -> pl.Expr:
    """As text, with a true minus sign."""
    shown = rounded(value, digits)
    shown = shown if digits else shown.cast(pl.Int64, strict=False)
    return shown.cast(pl.String).str.replace(r"^-0(\.0)?$", "0").str.replace("^-", "−")


def dose_text(dose: pl.Expr) -> pl.Expr:
    return dose.cast(pl.Float64).round_sig_figs(3).cast(pl.String).str.strip_suffix(".0")


def treatment(slot: int) -> pl.Expr:
    """`A 30 nM`, or null."""
    parts = pl.col(f"drug{slot}"), dose_text(pl.col(f"dose{slot}")), pl.col(f"^unit{slot}$")
    text = pl.concat_str(*parts, separator=" ", ignore_nulls=True)
    return pl.when(pl.col(f"drug{slot}").is_not_null()).then(text)


def dose_titles() -> list[pl.Expr]:
    """`axis1` and `axis2` for figures, and `heading1` and `heading2` for tables."""
    titles = {
        n: pl.format("{} ({})", f"drug{n}", pl.col(f"unit{n}").fill_null("dose")) for n in "12"
    }
    return [
        *(wrapped(title).alias(f"axis{n}") for n, title in titles.items()),
        *(title.alias(f"heading{n}") for n, title in titles.items()),
    ]


def cell_frame(is_chosen: pl.Expr) -> pl.Expr:
    """In a group that is a grid of doses: the cells for `style.frame`."""
    x, y = (pl.col(f"dose{n}").rank("dense").cast(pl.Float64) for n in (1, 2))
    return pl.struct(x0=x - 1.5, x1=x - 0.5, y0=y - 1.5, y1=y - 0.5).filter(is_chosen)


def grid_room() -> dict[str, pl.Expr]:
    """In such a group: the least size at which the number in each cell can be read."""
    across, down = (pl.col(f"dose{n}").n_unique() for n in (1, 2))
    return {"grid_width": 130 + 25 * across, "grid_height": 110 + 17 * down}


def combination(table: pl.DataFrame) -> pl.Expr:
    """`A + B`."""
    drugs = [name for name in ("drug1", "drug2", "drug3") if name in table.columns]
    return pl.concat_str(drugs, separator=" + ", ignore_nulls=True)


def combination_in_sample(table: pl.DataFrame) -> pl.Expr:
    if "sample" not in table.columns:
        return combination(table)
    sample = pl.when(pl.col("sample") != UNNAMED).then("sample")
    return pl.concat_str(combination(table), sample, separator=" in ", ignore_nulls=True)


def facts(**named: pl.Expr) -> pl.Expr:
    """A record's `facts`: pairs of a label and a text, which may be null."""
    return pl.struct(text.alias(label) for label, text in named.items()).alias("facts")


def the(count: int, noun: str) -> str:
    return f"the {noun}" if count == 1 else f"the {counted(count, noun)}"
