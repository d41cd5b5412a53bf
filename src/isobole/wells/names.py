"""Names that differ only in case or outer spaces are one name."""

from collections.abc import Sequence

import polars as pl

from isobole.errors import listed
from isobole.notices import note, warn
from isobole.wells.schema import MATRIX, slots_of

_JOINERS = r"[\s_\p{Pd}−]|\.$"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = (
    rf"(?i)^(?:(?:19|20)\d\d-[01]\d-[0-3]\d(?:[ T]00:00:00.*)?|\d\d?[-. ]+{_MONTH}(?:-\d+)?|"
    rf"{_MONTH}-\d\d|\d\d?[/.]\d\d?[/.](?:19|20)\d\d)$"
)


def folded(column: str | pl.Expr) -> pl.Expr:
    """The form in which names are compared and ordered."""
    names = pl.col(column) if isinstance(column, str) else column
    return names.str.strip_chars().str.to_lowercase()


def fold(name: str) -> str:
    """`folded`, for one name."""
    return name.strip().lower()


def listed_matrices(matrices: pl.DataFrame) -> str:
    """The first few, for a message."""
    return listed((f"{a} + {b} on {s}" for s, a, b in matrices.select(MATRIX).rows()), most=3)


def unify_names(table: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Respell each name in `columns` the way it is most often spelled, and say so."""
    spellings = (
        pl.concat(table.group_by(name=column).len() for column in columns)
        .drop_nulls()
        .group_by("name")
        .sum()
        .sort("len", "name", descending=[True, False])
        .with_columns(usual=pl.col("name").first().over(folded("name")))
        .filter(pl.col("name") != pl.col("usual"))
    )
    if spellings.is_empty():
        return table
    respelled = dict(spellings.select("name", "usual").iter_rows())
    note("respelled", f"Read {listed((f'{old!r} as {new!r}' for old, new in respelled.items()))}.")
    return table.with_columns(pl.col(columns).replace(respelled))


def point_out_names(table: pl.DataFrame) -> None:
    """Warn of names that may be one name, and of those that a spreadsheet made into dates."""
    drugs = [f"drug{slot}" for slot in slots_of(table)]
    for kind, columns in (("sample", ["sample"]), ("drug", drugs)):
        names = pl.concat(table[column].unique() for column in columns).drop_nulls().unique().sort()
        bare = folded("name").str.normalize("NFKC").str.replace_all(_JOINERS, "")
        groups = names.to_frame("name").group_by(bare.alias("bare"), maintain_order=True).all()
        if alike := [" and ".join(own) for own in groups["name"].to_list() if len(own) > 1]:
            warn(
                "similar-names",
                f"These {kind}s differ only by a hyphen, a space or the like, and are kept apart: "
                f"{listed(alike, most=4)}. If they are one, spell them alike.",
            )
        known = set(map(fold, names)) if kind == "drug" else set()
        if mixtures := [n for n in names if "+" in n and set(map(fold, n.split("+"))) <= known]:
            warn(
                "mixture-names",
                f"{listed(mixtures)} is read as one drug. Give a mixture's drugs and doses as "
                "drug1, dose1, drug2 and dose2.",
            )
        if len(dates := names.filter(names.str.contains(_DATE))):
            warn(
                "date-names",
                f"These {kind}s are dates: {listed(dates, most=4)}. A spreadsheet does that to "
                "names such as SEPT2 and 1-3. Format the cells as text, and type them again.",
            )


def numbered_names(table: pl.DataFrame, *groups: Sequence[str]) -> pl.DataFrame:
    """Each group of text columns as one sorted Enum, which takes an eighth of the memory."""
    for columns in groups:
        names = pl.concat(table[column].unique() for column in columns).drop_nulls()
        table = table.with_columns(pl.col(columns).cast(pl.Enum(names.unique().sort())))
    return table


def with_names(table: pl.DataFrame) -> pl.DataFrame:
    """Undo `numbered_names`."""
    return table.cast({pl.selectors.enum(): pl.String})
