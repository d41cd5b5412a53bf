"""Dose units: molar doses become µM and mass doses µg/mL."""

import re
import unicodedata

import polars as pl

from isobole.errors import InputError, listed
from isobole.notices import note
from isobole.remedies import Option
from isobole.wells.schema import SHARED_UNIT_COLUMNS, slots_of

MICROMOLAR, MICROGRAMS_PER_ML = "µM", "µg/mL"

_PREFIXES = {"": 0, "m": -3, "u": -6, "n": -9, "p": -12, "f": -15}
_MOLAR = re.compile(r"([munpf]?)(?:m|molar|mol/l)")
_MASS = re.compile(r"([munpf]?)g/([mu]?)l")
_WORDS = {"micro": "u", "milli": "m", "nano": "n", "pico": "p", "\\mu": "u", "μ": "u", "mcg": "ug"}


def parse_unit(text: str) -> tuple[str, float] | None:
    """The standard unit for `text` and the factor that converts to it; None if it is neither."""
    spelling = unicodedata.normalize("NFKC", text).lower().replace(" ", "").strip("$.")
    for word, letter in _WORDS.items():
        spelling = spelling.replace(word, letter)
    if molar := _MOLAR.fullmatch(spelling):
        return MICROMOLAR, 10.0 ** (_PREFIXES[molar[1]] + 6)
    if mass := _MASS.fullmatch(spelling):
        return MICROGRAMS_PER_ML, 10.0 ** (_PREFIXES[mass[1]] - _PREFIXES[mass[2]] + 3)
    return None


def convert_units(table: pl.DataFrame) -> pl.DataFrame:
    """Doses in the standard units, named in `unit1`, `unit2`... A table without units is kept.

    A unit that is neither molar nor mass, such as Gy or IU/mL, stays as a label.
    """
    shared = [name for name in SHARED_UNIT_COLUMNS if name in table.columns]
    slots = slots_of(table)
    if not shared and not any(f"unit{slot}" in table.columns for slot in slots):
        return table
    for slot in slots:
        unit, dose = f"unit{slot}", f"dose{slot}"
        sources = [name for name in (unit, *shared) if name in table.columns]
        given = table.select(pl.coalesce(*sources, pl.lit(None, pl.String))).to_series()
        parsed = {text: parse_unit(text) or (text, 1.0) for text in given.drop_nulls().unique()}
        if labels := [text for text in parsed if parse_unit(text) is None]:
            note("own-unit", f"Doses in {listed(sorted(labels))} are kept in that unit.")
        factors = {text: factor for text, (_, factor) in parsed.items() if factor != 1}
        if factors:
            scaled = pl.col(dose) * given.replace_strict(factors, default=1.0)
            table = table.with_columns(scaled.round_sig_figs(12))
        standard = given.replace({text: name for text, (name, _) in parsed.items()})
        table = table.with_columns(pl.when(pl.col(dose) > 0).then(standard).alias(unit))
    drug_units(table)
    return table.drop(shared)


def drug_units(table: pl.DataFrame) -> dict[str, str]:
    """The unit of each drug that has one. A drug with two is refused."""
    if "unit1" not in table.columns:
        return {}
    used = pl.concat(
        table.filter(pl.col(f"dose{slot}") > 0).select(drug=f"drug{slot}", unit=f"unit{slot}")
        for slot in slots_of(table)
    ).unique()
    mixed = used.filter(pl.col("drug").is_duplicated()).sort("drug", "unit")
    if not mixed.is_empty():
        drug = mixed["drug"][0]
        units = mixed.filter(drug=drug)["unit"].fill_null("no unit")
        if "no unit" in units:
            raise InputError(
                f"Only some doses of {drug} state a unit ({listed(units)}). "
                "Add it to the others, or give ",
                Option("dose_unit"),
            )
        raise InputError(
            f"{drug} has doses in units that cannot be converted ({listed(units)}). "
            "Give all its doses in molar units, or all in mass units."
        )
    return dict(used.drop_nulls().iter_rows())
