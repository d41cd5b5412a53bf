"""The sheets that a lab fills in: drugs, samples and barcodes. A blank cell gives nothing."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from isobole.bench.protocol import refuse_formulas
from isobole.bench.solvents import solvent_name
from isobole.campaign.entries import ANCHOR, LIBRARY, ONCE, TYPED_UNIT, Entry
from isobole.campaign.quantities import Quantity, in_unit, quantities_in, standard
from isobole.errors import InputError, counted, listed, located
from isobole.io import limits
from isobole.io.cells.opening import open_sheets
from isobole.io.read import read_sheet
from isobole.io.reading import recorded
from isobole.io.tables.headers import key, split_unit
from isobole.notices import collected, note, warn
from isobole.wells.addresses import parse_wells, well_name
from isobole.wells.checks import LINE, as_text, refuse
from isobole.wells.names import fold, folded
from isobole.wells.schema import CONTROL, TARGET

MOST_DOSES = 16

TEMPLATES = {
    "drugs.csv": "drug,stock,solvent,doses,top_dose,source_plate,source_well,volume_ul,lot,"
    "aliases\n"
    "Example A,10 mM,DMSO,0.1; 1; 10 uM,,LIBRARY1,A1,50,,\n"
    "Example B,10 mM,DMSO,10; 30; 100 nM,1 uM,LIBRARY1,A2; A3,50,,EX-002\n"
    "Example antibody,5 mg/mL,PBS,1; 10 ug/mL,,,,,,\n",
    "samples.csv": "sample,role\nExample tumour line,target\nExample normal line,control\n",
}

DRUG_SHEET = {
    "drug": ("drug", "drug name", "compound", "compound name", "name", "agent", "compound id"),
    "stock": ("stock", "stock concentration", "stock conc"),
    "stock_unit": ("stock units",),
    "doses": ("dose", "concentrations", "concentration"),
    "dose_unit": ("doses unit", "dose units"),
    "unit": ("units",),
    "top_dose": ("max dose", "highest dose", "top concentration", "top conc", "starting dose"),
    "top_dose_unit": (),
    "dilution_factor": ("fold dilution", "dilution", "fold", "factor"),
    "points": ("number of doses", "n doses", "dose points", "number of points"),
    "solvent": ("vehicle", "dissolved in", "diluent", "stock solvent"),
    "source_plate": ("source plate barcode", "source plate name", "source barcode", "plate"),
    "source_well": ("source wells", "well", "wells"),
    "volume_ul": ("volume", "source volume", "source volume ul"),
    "molecular_weight": ("mw", "mol weight"),
    "lot": ("lot number", "lot no", "batch"),
    "aliases": ("alias", "synonyms", "synonym"),
    "mechanism": ("mechanism of action", "moa"),
    "role": ("drug role",),
}
_NUMBERS = ("volume_ul", "molecular_weight", "points")
_AMOUNTS = ("stock", "top_dose", "doses", "dilution_factor")
SAMPLE_SHEET = {
    "sample": (
        *("sample", "sample name", "sample id", "cell line", "cell line name", "cell line id"),
        *("organoid", "organoid id", "strain", "model", "model id", "patient", "patient id"),
        *("name", "donor", "line"),
    ),
    "role": ("type", "kind"),
    "arrives": ("supply", "available"),
}
_ROLES = {TARGET: TARGET, "tumour": TARGET, "tumor": TARGET, CONTROL: CONTROL, "normal": CONTROL}
_SUPPLIES = (ONCE, "always")
_FROM_TOP_DOSE = (0.1, 0.3, 1.0)
_NONE = "none"
_DITTO = ['"', '""', "''", "〃", "”", "„"]


def read_samples(path: Path) -> dict[str, Entry]:
    """What the sheet gives of each sample."""
    table = _sheet(path, SAMPLE_SHEET)
    with located(path):
        limits.SAMPLES.check(table["sample"].n_unique())
        role = folded("role").replace_strict(_ROLES, default=None)
        unknown = role.is_null() & pl.col("role").is_not_null()
        refuse(table, unknown, "role", f"Write {TARGET} or {CONTROL}.")
        both = role.drop_nulls().n_unique().over(folded("sample")) > 1
        refuse(table, both, "sample", "It is both a target and a control: keep one row.")
        refuse(table, ~folded("arrives").is_in(_SUPPLIES), "arrives", "Write once or always.")
    samples = table.select(
        "sample", pl.struct(role=role.max(), arrives=folded("arrives").max()).over(folded("sample"))
    )
    samples = samples.filter(folded("sample").is_first_distinct())
    if len(samples) < len(table):
        note("merged", f"Merged {counted(len(table) - len(samples), 'repeated row')}.", place=path)
    return {name: {k: v for k, v in given.items() if v} for name, given in samples.iter_rows()}


def read_drugs(
    path: Path, current: Mapping[str, Entry], known: Mapping[str, str], decimal: str | None = None
) -> dict[str, Entry]:
    """What the sheet gives of each drug, in the standard units.

    `current` has the campaign's drugs, and `known` its name for each name, both by folded name.
    """
    table = _sheet(path, DRUG_SHEET, _NUMBERS, decimal)
    with located(path):
        limits.DRUGS.check(table["drug"].n_unique())
        for name in ("drug", "source_plate", "solvent"):
            refuse_formulas(table[name])
        for name in _NUMBERS:
            wrong = (pl.col(name) <= 0) | ~pl.col(name).is_finite()
            refuse(table, wrong, name, "It must be a number above 0.")
        refuse(
            table, ~folded("role").is_in([ANCHOR, LIBRARY]), "role", f"Write {ANCHOR} or {LIBRARY}."
        )
        factor = pl.col("dilution_factor").str.replace_all(r"(?i)^1 ?[:/] ?|[ -]?(x|×|fold)$", "")
        amounts = quantities_in(table.with_columns(factor), _AMOUNTS, decimal)
        rows, stated = table.to_dicts(), _units_in_headers(path)
        names, drugs = _names(rows, known), dict[str, Entry]()
        for row, name, own in zip(rows, names, amounts, strict=True):
            with located(f"In line {row[LINE]} ({row['drug']})"):
                old = current.get(fold(name)) or drugs.get(name, {})
                _merge(drugs.setdefault(name, {}), _given(row, own, stated, old), name)
        lines = dict(zip(names, table[LINE], strict=True))
        for name, given in drugs.items():
            with located(f"In line {lines[name]} ({name})"):
                _complete(given, is_new=fold(name) not in current)
    return drugs


def read_barcodes(path: Path) -> list[str]:
    with collected(passed_on=False):
        table = _sheet(path, {"barcode": ("barcode", "plate", "plate barcode")})
    with located(path):
        refuse_formulas(table["barcode"])
    return table["barcode"].to_list()


def _sheet(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    numbers: Sequence[str] = (),
    decimal: str | None = None,
) -> pl.DataFrame:
    """With every one of the columns, of which the first names the rows."""
    first = next(iter(columns))
    with recorded() as reading:
        table = read_sheet(path, columns, required=[first], numbers=numbers, decimal=decimal)
    note("reading", str(reading))
    own = {*columns, LINE, *(f"{name}_unit" for name in numbers)}
    if unused := [name for name in table.columns if name not in own and table[name].count()]:
        warn(
            "unused-columns",
            f"These columns were not used: {listed(map(repr, unused), most=20)}. Those that "
            f"count are {listed(columns, most=len(columns))}.",
            place=path,
        )
    if LINE not in table.columns:
        table = table.with_row_index(LINE, 2)
    absent = (name for name in columns if name not in table.columns)
    table = table.with_columns(pl.lit(None).alias(name) for name in absent)
    table = table.with_columns(
        table[name].cast(pl.Float64) if name in numbers else as_text(table[name])
        for name in columns
    )
    with located(path):
        if table.is_empty():
            raise InputError("The sheet has no rows. Fill it in.")
        refuse(table, pl.col(first).is_null(), first, f"Name the {first} in every row.")
        for name in (name for name in columns if name not in numbers):
            refuse(table, pl.col(name).is_in(_DITTO), name, "Write out what the ditto mark means.")
    return table


def _units_in_headers(path: Path) -> dict[str, str]:
    meant = {key(text): name for name in _AMOUNTS for text in (name, *DRUG_SHEET[name])}
    cells = (split_unit(text) for sheet in open_sheets(path) for row in sheet.head for text in row)
    return {meant[key(text)]: unit for text, unit in cells if unit and key(text) in meant}


def _names(rows: list[dict[str, Any]], known: Mapping[str, str]) -> list[str]:
    """Rows are one drug if their names differ only in case, or one is the other's alias."""
    names = dict(known)
    for row in sorted(rows, key=lambda row: not row["aliases"]):
        name = names.setdefault(fold(row["drug"]), row["drug"])
        for alias in _aliases(row):
            if names.setdefault(fold(alias), name) != name:
                raise InputError(f"{alias} names both {name} and {names[fold(alias)]}. Keep one.")
    spelled = {row["drug"]: names[fold(row["drug"])] for row in rows}
    if respelled := [f"{given!r} as {name!r}" for given, name in spelled.items() if given != name]:
        note("respelled", f"Read {listed(respelled)}.")
    return [spelled[row["drug"]] for row in rows]


def _aliases(row: dict[str, Any]) -> list[str]:
    return sorted({name.strip() for name in (row["aliases"] or "").split(";")} - {""})


def _given(
    row: dict[str, Any], amounts: dict[str, list[Quantity]], stated: dict[str, str], old: Entry
) -> Entry:
    given = {name: row[name] for name in ("lot", "mechanism", "source_plate", "volume_ul")}
    given |= {"aliases": _aliases(row), "solvent": solvent_name(row["solvent"] or "")}
    given |= {"role": fold(row["role"] or "")}
    given |= _concentrations(row, amounts, stated, old)
    if (text := row["source_well"]) and fold(text) != _NONE:
        names = re.findall(r"[^;,\s]+", text)
        places = parse_wells(names)
        if wrong := [name for name in names if name not in places]:
            raise InputError(f"{listed(map(repr, wrong))}: not a well. Name wells like A1 or P24.")
        given["source_wells"] = sorted({well_name(*place) for place in places.values()})
    given = {field: value for field, value in given.items() if value}
    given |= {"source_wells": []} if fold(text or "") == _NONE else {}
    return given | {f: None for f in ("lot", "mechanism") if fold(row[f] or "") == _NONE}


def _concentrations(
    row: dict[str, Any], amounts: dict[str, list[Quantity]], stated: dict[str, str], old: Entry
) -> Entry:
    """In the unit that the drug already has, or else in that of its doses."""
    of_doses = row["dose_unit"] or stated.get("doses") or row["unit"]
    usual = {
        "doses": of_doses,
        "top_dose": row["top_dose_unit"] or stated.get("top_dose") or of_doses,
        "stock": row["stock_unit"] or stated.get("stock") or row["unit"],
    }
    found = {
        field: [standard(one, unit, field.replace("_", " ")) for one in amounts.get(field, ())]
        for field, unit in usual.items()
    }
    if not (every := [one for own in found.values() for one in own]):
        return _series(row, amounts, None)
    unit, weight = old.get("unit") or every[0][1], row["molecular_weight"]
    given: Entry = {f: [in_unit(*one, unit, weight) for one in own] for f, own in found.items()}
    given |= {field: next(iter(given[field]), None) for field in ("stock", "top_dose")}
    series = _series(row, amounts, given["top_dose"])
    if series and given["doses"]:
        raise InputError("It has both doses and a dilution series. Keep one of the two.")
    typed = (own or usual[f] for f in ("doses", "top_dose") for _, own in amounts.get(f, ()))
    if (first := next(typed, None)) and standard((1, first), None, "doses")[1] == unit:
        given[TYPED_UNIT] = [first]
    return given | {"doses": sorted(set(given["doses"])), "unit": unit} | series


def _series(row: dict[str, Any], amounts: dict[str, list[Quantity]], top: float | None) -> Entry:
    factors, points = amounts.get("dilution_factor"), row["points"]
    if not factors and not points:
        return {}
    if not (factors and points and top) or factors[0][0] <= 1 or points % 1 or points > MOST_DOSES:
        raise InputError(
            "A dilution series needs a top_dose, a dilution_factor above 1, and a whole number of "
            f"points up to {MOST_DOSES}."
        )
    lower = (float(f"{top * math.pow(factors[0][0], -n):.3g}") for n in range(1, int(points)))
    return {"doses": sorted({top, *lower})}


def _merge(drug: Entry, row: Entry, name: str) -> None:
    for field, value in row.items():
        if isinstance(value, list):
            drug[field] = sorted({*drug.get(field, ()), *value})
        elif drug.setdefault(field, value) != value:
            raise InputError(
                f"{name} has two rows, with {field} {drug[field]} and {value}. Keep one."
            )


def _complete(given: Entry, *, is_new: bool) -> None:
    if is_new and "stock" not in given:
        raise InputError("It is new to the campaign, so give its stock's concentration.")
    if is_new and "doses" not in given:
        if "top_dose" not in given:
            raise InputError("There are no doses. Give doses, as in 0.1; 1; 10 uM, or a top_dose.")
        given["doses"] = [float(f"{given['top_dose'] * share:.12g}") for share in _FROM_TOP_DOSE]
    if len(given.get("doses", ())) > MOST_DOSES:
        raise InputError(f"It has more than {MOST_DOSES} doses. Give fewer.")
