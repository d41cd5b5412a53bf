"""The sheets that a lab fills in: drugs, samples and barcodes."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from isobole.bench.dosing import DMSO, Drug
from isobole.bench.paperwork import refuse_formulas
from isobole.errors import InputError, listed, located
from isobole.io.cells.numbers import split_units, with_numbers
from isobole.io.cells.opening import open_sheets
from isobole.io.read import read_sheet
from isobole.io.tables.headers import key, split_unit
from isobole.notices import note
from isobole.wells.addresses import standard_wells
from isobole.wells.checks import LINE, as_text, refuse
from isobole.wells.names import fold, folded
from isobole.wells.schema import CONTROL, TARGET
from isobole.wells.units import MICROGRAMS_PER_ML, MICROMOLAR, parse_unit

MOST_DOSES = 16

TEMPLATES = {
    "drugs.csv": "drug,stock,solvent,doses,top_dose,source_plate,source_well,volume_ul,lot,"
    "aliases\n"
    "Example A,10 mM,DMSO,0.1; 1; 10 uM,,LIBRARY1,A1,50,,\n"
    "Example B,10 mM,DMSO,10; 30; 100 nM,1 uM,LIBRARY1,A2; A3,50,,EX-002\n"
    "Example antibody,5 mg/mL,PBS,1; 10 ug/mL,,,,,,\n",
    "samples.csv": "sample,role\nExample tumour line,target\nExample normal line,control\n",
}

_DRUG_COLUMNS = {
    "drug": ("drug", "drug name", "compound", "compound name", "name", "agent"),
    "stock": ("stock", "stock concentration", "stock conc"),
    "stock_unit": (),
    "doses": ("dose", "concentrations", "concentration"),
    "dose_unit": ("doses unit",),
    "unit": ("units",),
    "top_dose": ("max dose", "highest dose"),
    "solvent": ("vehicle",),
    "source_plate": ("source plate barcode", "source plate name", "source barcode", "plate"),
    "source_well": ("source wells", "well", "wells"),
    "volume_ul": ("volume", "source volume", "source volume ul"),
    "molecular_weight": ("mw", "mol weight"),
    "lot": ("lot number", "batch"),
    "aliases": ("alias", "synonyms", "synonym"),
}
_NUMBERS = ("stock", "top_dose", "volume_ul", "molecular_weight")
_SAMPLE_COLUMNS = {
    "sample": ("sample", "cell line", "line", "sample name", "cell line name", "name"),
    "role": ("type", "kind"),
}
_ROLES = {TARGET: TARGET, "tumour": TARGET, "tumor": TARGET, CONTROL: CONTROL, "normal": CONTROL}
_FROM_TOP_DOSE = (0.1, 0.3, 1.0)


def read_samples(path: Path) -> pl.DataFrame:
    """`sample, role`, one row a sample."""
    table = read_sheet(path, _SAMPLE_COLUMNS, required=["sample"])
    with located(path):
        table = _with_text(table, list(_SAMPLE_COLUMNS))
        _check_names(table, "sample")
        role = folded("role").fill_null(TARGET).replace_strict(_ROLES, default=None)
        refuse(table, role.is_null(), "role", f"Write {TARGET} or {CONTROL}.")
        both = role.n_unique().over(folded("sample")) > 1
        refuse(table, both, "sample", "It is both a target and a control: keep one row.")
    samples = table.select("sample", role=role).filter(folded("sample").is_first_distinct())
    if len(samples) < len(table):
        note("merged", f"Merged {len(table) - len(samples)} rows that repeat a sample.", place=path)
    return samples


def read_drugs(path: Path, known: dict[str, str]) -> list[Drug]:
    """One entry a drug, in the standard units. `known` gives the campaign's name for a name."""
    table = read_sheet(path, _DRUG_COLUMNS, required=["drug", "stock"], numbers=_NUMBERS)
    with located(path):
        table = _with_text(
            table, [*(c for c in _DRUG_COLUMNS if c not in _NUMBERS), "top_dose_unit"]
        )
        missing = (name for name in _NUMBERS if name not in table.columns)
        table = table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in missing)
        for name in ("drug", "source_plate", "solvent"):
            _check_names(table, name, needed=name == "drug")
        refuse(table, pl.col("stock").is_null(), "stock", "Give the stock's concentration.")
        for name in _NUMBERS:
            refuse(table, pl.col(name) <= 0, name, "It must be above 0.")
        header_unit, drugs = _unit_in_header(path), []
        for number, row in enumerate(table.iter_rows(named=True), 2):
            with located(f"In line {row.get(LINE, number)} ({row['drug']})"):
                drugs.append(_drug(row, header_unit))
        return _merged(drugs, known)


def read_barcodes(path: Path) -> list[str]:
    table = read_sheet(
        path, {"barcode": ("barcode", "plate", "plate barcode")}, required=["barcode"]
    )
    with located(path):
        table = _with_text(table, ["barcode"])
        _check_names(table, "barcode")
    return table["barcode"].to_list()


def _with_text(table: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    if table.is_empty():
        raise InputError("The sheet has no rows. Fill it in.")
    return table.with_columns(
        as_text(table[n]) if n in table.columns else pl.lit(None, pl.String).alias(n) for n in names
    )


def _check_names(table: pl.DataFrame, column: str, *, needed: bool = True) -> None:
    if needed:
        refuse(table, pl.col(column).is_null(), column, f"Name the {column} in every row.")
    if column != "sample":
        refuse_formulas(table[column])


def _unit_in_header(path: Path) -> str | None:
    spellings = set(map(key, ("doses", *_DRUG_COLUMNS["doses"])))
    cells = (split_unit(text) for sheet in open_sheets(path) for row in sheet.head for text in row)
    return next((unit for name, unit in cells if key(name) in spellings), None)


def _drug(row: dict[str, Any], header_unit: str | None) -> Drug:
    dose_unit = row["dose_unit"] or header_unit or row["unit"]
    doses = [_standard(dose, unit or dose_unit, "doses") for dose, unit in _doses(row["doses"])]
    top = None
    if row["top_dose"]:
        top = _standard(row["top_dose"], row["top_dose_unit"] or dose_unit, "top dose")
        doses = doses or [(top[0] * share, top[1]) for share in _FROM_TOP_DOSE]
    if not doses:
        raise InputError("There are no doses. Give doses, as in 0.1; 1; 10 uM, or a top_dose.")
    unit, weight = doses[0][1], row["molecular_weight"]
    stock = _standard(row["stock"], row["stock_unit"] or row["unit"], "stock")
    solvent, wells = row["solvent"] or DMSO, re.findall(r"[^;,\s]+", row["source_well"] or "")
    is_dmso = DMSO.lower() in fold(solvent) or key(solvent).startswith("dimethylsul")
    return {
        "drug": row["drug"],
        "stock": _in_unit(*stock, unit, weight),
        "unit": unit,
        "solvent": DMSO if is_dmso else solvent,
        "doses": sorted({_in_unit(*dose, unit, weight) for dose in doses}),
        "top_dose": _in_unit(*top, unit, weight) if top else None,
        "lot": row["lot"],
        "aliases": [name.strip() for name in (row["aliases"] or "").split(";") if name.strip()],
        "source_plate": (row["source_plate"] or "STOCKS") if wells else None,
        "source_wells": standard_wells(pl.Series(wells)).to_list() if wells else [],
        "volume_ul": row["volume_ul"],
    }


@lru_cache(1024)  # Most drugs share a few series.
def _doses(text: str | None) -> list[tuple[float, str | None]]:
    """A unit holds for the doses before it, back to the unit before."""
    if not text:
        return []
    if ";" not in text and "." not in text and re.fullmatch(r"[^,]*\d,\d[^,]*", text):
        raise InputError(
            f"The doses {text!r} may be one or two. Use a decimal point, or ; between doses."
        )
    cells = re.split(";" if ";" in text else ", " if ", " in text else ",", text)
    numbers, units = split_units(pl.Series("doses", [c.strip() for c in cells if c.strip()]))
    try:
        values = with_numbers(numbers.to_frame(), ["doses"])["doses"].to_list()
    except InputError:
        values = [None]
    if not all(value is not None and 0 <= value < float("inf") for value in values):
        raise InputError(f"The doses are {text!r}. Write them like 0.1; 1; 10 uM.")
    return [(v, u) for v, u in zip(values, units.backward_fill(), strict=True) if v]


def _standard(value: float, unit: str | None, what: str) -> tuple[float, str]:
    if not unit:
        raise InputError(f"There is no unit for the {what}. Add it, as in 10 mM or 5 ug/mL.")
    standard, factor = parse_unit(unit) or (unit, 1.0)
    return value * factor, standard


def _in_unit(value: float, unit: str, wanted: str, weight: float | None) -> float:
    if unit != wanted:
        if not weight or {unit, wanted} != {MICROMOLAR, MICROGRAMS_PER_ML}:
            raise InputError(
                f"It mixes {unit} with {wanted}. Give its stock and doses in one kind of unit, or "
                "add a column molecular_weight."
            )
        value *= weight / 1000 if unit == MICROMOLAR else 1000 / weight
    return float(f"{value:.12g}")


def _merged(rows: list[Drug], known: dict[str, str]) -> list[Drug]:
    """Rows are one drug if their names differ only in case, or one is the other's alias."""
    names, drugs, respelled = dict(known), dict[str, Drug](), {}
    for row in sorted(rows, key=lambda row: not row["aliases"]):
        name = names.setdefault(fold(row["drug"]), row["drug"])
        for alias in row["aliases"]:
            if names.setdefault(fold(alias), name) != name:
                raise InputError(f"{alias} names both {name} and {names[fold(alias)]}. Keep one.")
    for row in rows:
        name = names[fold(row["drug"])]
        if name != row["drug"]:
            respelled[row["drug"]] = name
        drug = drugs.setdefault(name, row | {"drug": name})
        for field, value in row.items():
            if isinstance(value, list):
                drug[field] = sorted({*drug[field], *value})
            elif drug[field] is None:
                drug[field] = value
            elif field != "drug" and value not in (None, drug[field]):
                raise InputError(
                    f"{name} has two rows, with {field} {drug[field]} and {value}. Keep one."
                )
        if len(drug["doses"]) > MOST_DOSES:
            raise InputError(f"{name} has more than {MOST_DOSES} doses. Give fewer.")
    if respelled:
        note("respelled", f"Read {listed(f'{a!r} as {b!r}' for a, b in respelled.items())}.")
    return list(drugs.values())
