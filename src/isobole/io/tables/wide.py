"""Tables with a column of doses for each drug, and constant ratios with three responses a row."""

import re
from collections.abc import Sequence

import polars as pl

from isobole.errors import InputError, listed
from isobole.io.cells.numbers import is_dose
from isobole.io.options import ReadOptions
from isobole.io.reading import account
from isobole.io.tables.factors import INCIDENTAL, is_run
from isobole.io.tables.headers import LOGGED, UNDOSED, Columns, is_unit, key, meaning, split_unit
from isobole.wells.checks import LINE

_DOSE_WORD = re.compile(
    r"(?i)(?<![a-z])(?:final[\s_.]*)?(?:concentration|conc|dose)s?(?:\.? of)?(?![a-z])"
)
_NO_DRUG = re.compile(r"(?i)[ie]c\d\d|stock|dmso|serum|fbs|protein|^cells?$|^std|standard")
_MIXTURE = re.compile("combo|combination|combined|mixture|mix|both|together")


def drug_of(header: str) -> str:
    """`VLR Concentration (nM)` is a column of VLR."""
    name, unit = split_unit(header)
    bracketed = unit if unit and not is_unit(unit) and meaning(header) else ""
    return _DOSE_WORD.sub(" ", name or header).strip(" _.-:[]()") or bracketed


def dose_headers(headers: Sequence[str]) -> list[str]:
    """Those such as `Trametinib (nM)`, `VLR Concentration` and `Drug A (µM)`."""
    keys = set(map(key, headers))

    def holds_doses(header: str) -> bool:
        name, unit = split_unit(header)
        drug, meant = drug_of(header), meaning(header)
        in_brackets = drug == unit and sum(split_unit(h)[0] == name for h in headers) > 1
        if meant and not (meant.name.startswith("drug") or in_brackets):
            return False
        worded = _DOSE_WORD.search(name) and key(drug) not in keys and "unit" not in key(name)
        measured = unit and is_unit(unit) and (meant or not LOGGED.fullmatch(unit) or " " in unit)
        return bool(drug and (worded or measured) and not _NO_DRUG.search(drug))

    return list(filter(holds_doses, headers))


def with_drug_columns(
    table: pl.DataFrame, columns: Columns, options: ReadOptions
) -> tuple[pl.DataFrame, Columns]:
    """Where no column names the drugs, their doses' headers or the user do."""
    named = columns.named
    doses = [named[name] for name in sorted(named) if name.startswith("dose")]
    drugs = [named[name] for name in sorted(named) if name.startswith("drug")]
    if drugs and (
        doses or not all(_is_series(table[h], zero=not dose_headers([h])) for h in drugs)
    ):
        return table, columns
    taken = {*named.values(), *columns.responses, LINE} - set(drugs)
    spare = [header for header in table.columns if header not in taken]
    doses += dose_headers(spare)
    if not doses and "role" not in named and (columns.responses or "signal" in named):
        bare = [h for h in spare if not (INCIDENTAL.fullmatch(key(h)) or is_run(h))]
        doses = [h for h in bare if _is_series(table[h]) and not re.search("(?i)time|hour", h)]
        doses = doses if len(doses) > 1 else []
    if not doses:
        return table, columns
    names = [drug_of(h) if len(doses) > 1 or drug_of(h) != split_unit(h)[1] else "" for h in doses]
    names = [f"drug {n}" if name.isdigit() or not name else name for n, name in enumerate(names, 1)]
    if options.drug_names and len(options.drug_names) != len(doses):
        raise InputError(f"Give one name for each of the dose columns {listed(doses)}.")
    named = {
        name: header for name, header in named.items() if not name.startswith(("drug", "dose"))
    }
    units = dict(columns.units)
    for slot, (header, name) in enumerate(zip(doses, options.drug_names or names, strict=True), 1):
        given = pl.when(pl.col(header).is_not_null()).then(pl.lit(name))
        table = table.with_columns(given.alias(f"_drug{slot}"))
        named |= {f"drug{slot}": f"_drug{slot}", f"dose{slot}": header}
        if (unit := split_unit(header)[1]) and not _DOSE_WORD.fullmatch(unit) and unit != name:
            units[f"dose{slot}"] = unit
    return table, columns._replace(named=named, units=units)


def with_mixtures_in_rows(table: pl.DataFrame) -> pl.DataFrame:
    """A row with each drug's response alone and the mixture's becomes one row for each."""
    headers = [header for header in table.columns if header != LINE]
    meant = {header: getattr(meaning(header), "name", "") for header in headers}
    doses = dose_headers(headers) or [h for h in headers if meant[h].startswith("dose")]
    rest = [h for h in headers if h not in doses and meant[h] in ("", "response", "signal")]
    mixed = [h for h in rest if "+" in h or _MIXTURE.search(key(h))]
    if len(doses) == 1 and mixed and len(rest) > 2 and "drug1" not in meant.values():
        raise InputError(
            f"Column {doses[0]} does not say how much of each drug {mixed[0]} holds. Give each "
            "drug a column of doses, headed like `Trametinib (nM)`, beside the three responses."
        )
    drugs = {header: re.escape(drug_of(header)) for header in doses}
    word = {h: re.compile(rf"(?i)(?<![^\W_]){drug}(?![^\W_])") for h, drug in drugs.items()}
    mixed = mixed or [h for h in rest if all(name.search(h) for name in word.values())]
    alone = {d: [h for h in rest if h not in mixed and word[d].search(h)] for d in doses}
    counts = {len(own) for own in alone.values()}
    if len(doses) < 2 or not mixed or counts != {len(mixed)} or not all(drugs.values()):
        return table
    responses = {h: dose for dose, own in alone.items() for h in own} | dict.fromkeys(mixed, "")
    said = re.sub(r"(?i)alone|only", "", word[doses[0]].sub("", alone[doses[0]][0])).strip(" _.-")
    name = said if meaning(said) and not re.search(r"\d$", said) else "response"
    account().columns |= dict.fromkeys(responses, "response")
    table = table.with_columns(pl.col(*doses, *responses).cast(pl.String))
    return pl.concat(
        table.with_columns(
            *(pl.lit("vehicle").alias(other) for other in doses if own and other != own),
            pl.col(header).alias("_response"),
        )
        .drop(responses)
        .rename({"_response": name})
        for header, own in responses.items()
    )


def _is_series(column: pl.Series, *, zero: bool = True) -> bool:
    """Doses alone. Where no unit vouches for them: a few levels, used several times, from 0 up."""
    if column.dtype.is_nested():
        return False
    levels = column.drop_nulls().unique().cast(pl.String)
    if zero and not 3 <= len(levels) <= len(column) / 2:
        return False
    none = levels.str.contains(UNDOSED.pattern) | levels.str.contains(r"^0([.,]0*)?$")
    return all(map(is_dose, levels.filter(~none))) and (none.any() or not zero)
