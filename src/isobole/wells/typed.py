"""Doses in the units that people typed, for showing. Stored values keep the standard units."""

import re
from collections.abc import Mapping

import polars as pl

from isobole.wells.units import MICROMOLAR, parse_unit

_MOLAR = {6: "M", 3: "mM", 0: MICROMOLAR, -3: "nM", -6: "pM", -9: "fM"}
_DOSES = r"^((peak_)?dose|level|alone|ec50_|ic50_|mic_){}(_lower|_upper)?$"
Units = Mapping[str, str]
"""Each drug's unit, as in a `Reading`."""


def as_typed(table: pl.DataFrame, units: Units) -> pl.DataFrame:
    """`table`, which has `drug1`..., with its doses and potencies, and `unit1`..., as typed."""
    known = {drug: shown for drug, unit in units.items() if (shown := _shown(unit))}
    for slot in (slot for slot in ("1", "2", "3", "") if known and f"drug{slot}" in table.columns):
        drug, unit = pl.col(f"drug{slot}").cast(pl.String), f"unit{slot}"
        sizes = {name: size for name, (_, size) in known.items() if size != 1}
        doses = [name for name in table.columns if re.match(_DOSES.format(slot), name)]
        if sizes and doses:
            size = drug.replace_strict(sizes, default=1.0, return_dtype=pl.Float64)
            table = table.with_columns((pl.col(doses).cast(pl.Float64) / size).round_sig_figs(10))
        if unit in table.columns:
            names = {name: text for name, (text, _) in known.items()}
            typed = drug.replace_strict(names, default=None, return_dtype=pl.String)
            table = table.with_columns(typed.fill_null(pl.col(unit).cast(str)).alias(unit))
    return table


def spelled(unit: str) -> str:
    """As it is printed: uM becomes µM."""
    return shown[0] if (shown := _shown(unit)) else unit


def _shown(unit: str) -> tuple[str, float] | None:
    """Its usual spelling, and its size in the standard unit."""
    if (parsed := parse_unit(unit)) is None:
        return None
    standard, size = parsed
    if standard == MICROMOLAR:
        return next(name for power, name in _MOLAR.items() if 10.0**power == size), size
    spelling = unit.lower().replace(" ", "").replace("mcg", "ug").replace("μ", "u")
    return re.sub(r"(^|/)u", r"\1µ", re.sub("l$", "L", spelling)), size
