"""Keeping text as text when a spreadsheet opens a CSV file.

Text that would start a formula gets a leading apostrophe. So does text that already has
apostrophes before such a start, which makes the change reversible.
"""

import polars as pl

_FORMULA = r"'*[=+\-@\t\r]"
_NUMBER = r"^-[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?$"
ESCAPED = f"^'({_FORMULA})"


def escaped(text: pl.Series) -> pl.Series:
    risky = text.str.contains(f"^{_FORMULA}")
    if not risky.any():
        return text
    risky = (risky & ~text.str.contains(_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(risky, text).alias(text.name)


def unescaped(text: pl.Series) -> pl.Series:
    return text.str.replace(ESCAPED, "$1") if text.str.starts_with("'").any() else text
