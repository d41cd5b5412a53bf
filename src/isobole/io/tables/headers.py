"""What a column's header means, in the spellings that labs and other tools use."""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from isobole.errors import InputError, listed, unknown
from isobole.io.cells.sheets import Row, filled
from isobole.io.options import column, several
from isobole.io.scales import Scale
from isobole.wells.schema import NUMBER_COLUMNS, TEXT_COLUMNS
from isobole.wells.units import parse_unit

UNDOSED = ("dmso", "vehicle", "untreated", "control")
"""What people write in place of a drug, or of a dose of 0."""

_DRUG = "(?:drug|compound|cpd|agent|treatment|inhibitor|gnumber)"
_DOSE = "(?:dose|conc|concentration)"
_SLOT = r"(\d|[abcr]|row|col|column)"
_SLOTS = {"a": "1", "r": "1", "row": "1", "anchor": "1", "b": "2", "col": "2", "column": "2"}
_SLOTS |= {"library": "2"}
_SIDE = "(row|col|column|anchor|library)"
_TREATMENT = {
    "drug": f"{_DRUG}(?:name|id)?{_SLOT}?(?:name|id)?|{_SIDE}(?:{_DRUG}|name)",
    "dose": f"{_DRUG}?{_SLOT}?{_DOSE}|{_DRUG}?{_DOSE}{_DRUG}?{_SLOT}|{_SIDE}{_DRUG}?{_DOSE}",
    "unit": f"{_DRUG}?{_SLOT}?{_DOSE}?units?{_SLOT}?|{_DOSE}{_SLOT}units?|{_SIDE}{_DOSE}units?",
}
_QUALIFIER = "(?:percent|pct|perc|fraction|fractional|rel|relative|norm|normali[sz]ed|mean|avg)*"
_VIABILITY = "(?:cell)?(?:viability|viab|viable|survival|ofcontrol)|(?:percent|pct)control"
_INHIBITION = "(?:growth)?(?:inhibition|inhib)|affected|(?:cell)?death|cytotoxicity|kill"
_RESPONSE = re.compile(
    f"{_QUALIFIER}(?:(?P<viability>{_VIABILITY})|(?P<inhibition>{_INHIBITION})|response|effect)"
    rf"{_QUALIFIER}(?:ofcontrol)?(?:(?:r|rep|replicate)?(?P<replicate>\d+))?"
)
_BARE_REPLICATE = re.compile(r"(?:r|rep|replicate)(?P<replicate>\d+)(?:percent)?")
_SPELLINGS = {  # The likeliest first.
    "sample": "sample samplename celllinename cellline cellname cell celltype strain line model "
    "clid screenname sampleid celllineid",
    "plate": "plate barcode platebarcode plateid platename platenumber plateno",
    "well": "well wellid wellposition wellpositions wellname position",
    "role": "role welltype wellrole controltype",
    "block": "block blockid pairindex",
    "batch": "batch batchid",
    "replicate": "replicate rep replicateid replicatenumber",
    "round": "round",
    "duration": "duration timepoint exposuretime incubationtime treatmentduration",
    "signal": "signal wellsignal rawsignal raw rawvalue rawdata readout readoutvalue intensity "
    "luminescence fluorescence absorbance rlu rfu od cellcount",
    "value": "value score synergy synergyscore comboscore efficacy",
}
_LABELS = {
    spelling: (name, rank)
    for name, spellings in _SPELLINGS.items()
    for rank, spelling in enumerate(spellings.split())
}
_NAMES = (*TEXT_COLUMNS, *NUMBER_COLUMNS, "unit", "inhibition", "response", "duration")
_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]](.*)", re.DOTALL)
_LAST_WORD = re.compile(r"(.*?)(?:[\s_,.]+in)?(?:[\s_,.]+|(?<=\d))([^\s_,.\d]+)", re.DOTALL)
_REPEATED = re.compile(r" \[\d+\]$")


class Meaning(NamedTuple):
    name: str
    rank: int = 0
    """Of several columns with one meaning, the lowest rank is used."""
    unit: str | None = None


class Columns(NamedTuple):
    """The headers that a table uses for the schema's columns."""

    named: dict[str, str]
    units: dict[str, str]
    responses: list[str]
    scale: Scale


@functools.lru_cache(maxsize=4096)
def key(header: str) -> str:
    """A header without case, spaces or punctuation."""
    text = unicodedata.normalize("NFKC", header).lower().replace("%", "percent")
    return re.sub(r"[\W_]", "", text)


def split_unit(header: str) -> tuple[str, str | None]:
    """`Dose (nM)` or `dose_nM` as its name and unit. Anything in brackets counts as a unit."""
    if match := _BRACKETED.fullmatch(header):
        return f"{match[1]} {match[3]}".strip(), match[2].strip() or None
    if (match := _LAST_WORD.fullmatch(header)) and parse_unit(match[2]):
        return match[1], match[2]
    return header, None


@functools.lru_cache(maxsize=4096)
def meaning(header: str) -> Meaning | None:
    """What a header names. A slot `c` is left as it is: it may be the column's or the third."""
    if len(header) > 80 or not any(map(str.isalpha, header)):
        return None
    header = _REPEATED.sub("", header)
    for text, unit in ((header, None), split_unit(header)):
        word = key(text)
        if word in _LABELS:
            return Meaning(*_LABELS[word], unit)
        if _RESPONSE.fullmatch(word) or _BARE_REPLICATE.fullmatch(word):
            return Meaning("response")
        for field, pattern in _TREATMENT.items():
            if match := re.fullmatch(pattern, word):
                slot = next(filter(None, match.groups()), "")
                name = field + _SLOTS.get(slot, slot or ("" if field == "unit" else "1"))
                return Meaning(name, 2 * ("id" in word) + (not slot), unit)
    return None


def find_header(head: Sequence[Row], known: Iterable[str] = ()) -> int:
    """The row that names the most columns, among those that mean something or are `known`."""
    keys = {key(name) for name in known}

    def names(row: Row) -> int:
        words = (text for text in set(row) if text and not text[0].isdigit())
        return sum(key(text) in keys or meaning(text) is not None for text in words)

    counts = [names(row) for row in head]
    if max(counts) >= 2:
        return counts.index(max(counts))
    return widest_row(head)


def widest_row(head: Sequence[Row]) -> int:
    """The first row that is about as wide as any: titles above a table are narrower."""
    widths = [len(filled(row)) for row in head]
    return next(index for index, width in enumerate(widths) if width > 0.7 * max(widths))


def match_columns(headers: Sequence[str], by_hand: Mapping[str, str | Sequence[str]]) -> Columns:
    """Decide which header holds what. Columns named `by_hand` come first, then exact names."""
    chosen = _chosen_by_hand(headers, by_hand)
    taken = {header for picked in chosen.values() for header in picked}
    rowwise = any(re.fullmatch(f"(?:{_DRUG}|{_DOSE})r", key(split_unit(h)[0])) for h in headers)
    found: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for header in headers:
        if header not in taken and (meant := meaning(header)):
            name = re.sub("(?<=drug|dose|unit)c$", "2" if rowwise else "3", meant.name)
            if re.fullmatch("(drug|dose)[04-9]", name):
                raise InputError(f"Column {header}: a well can hold drugs 1 to 3 only.")
            found[name].append((-1 if header == name else meant.rank, header))
    responses, scale = _responses(chosen, [header for _, header in found.pop("response", [])])
    named = {name: _best(name, rivals) for name, rivals in found.items() if name not in chosen}
    named |= {name: picked[0] for name, picked in chosen.items() if picked[0] not in responses}
    unread = "dose1" in named and not responses and "signal" not in named
    if unread and key(named.get("value", "")) == "value":
        responses = [named.pop("value")]
    for name, spare in (("value", "dose1" in named), ("signal", bool(responses))):
        if spare and name not in chosen and named.get(name) != name:
            named.pop(name, None)
    units = {name: unit for name, header in named.items() if (unit := _unit_in(header, name))}
    return Columns(named, units, responses, scale)


def scale_of(header: str) -> Scale:
    """What a response's header says of its scale."""
    word = key(header)
    percent = True if re.search("percent|pct|perc", word) else False if "fraction" in word else None
    said = [bool(re.search(pattern, word)) for pattern in (_VIABILITY, _INHIBITION)]
    return Scale(percent, said[1] if any(said) else None)


def _unit_in(header: str, name: str) -> str | None:
    unit = split_unit(header)[1] if name.startswith(("dose", "duration")) else None
    if unit and "log" in unit.lower():
        raise InputError(f"Column {header} holds logarithms. Give the doses unlogged.")
    meant = meaning(header)
    return unit if unit and (parse_unit(unit) or (meant and meant.unit)) else None


def _chosen_by_hand(
    headers: Sequence[str], by_hand: Mapping[str, str | Sequence[str]]
) -> dict[str, list[str]]:
    spelled = {key(header): header for header in headers} | {header: header for header in headers}
    chosen = {}
    for name, wanted in by_hand.items():
        if name not in _NAMES:
            raise unknown("column of the table of wells called", name, _NAMES)
        given = several(wanted)
        if picked := [
            found for text in given if (found := spelled.get(text, spelled.get(key(text))))
        ]:
            chosen[name] = picked
    return chosen


def _best(name: str, rivals: list[tuple[int, str]]) -> str:
    best = [header for rank, header in rivals if rank == min(rivals)[0]]
    repeated = [h for _, h in rivals if _REPEATED.sub("", h) == best[0]]
    if len(tied := max(best, repeated, key=len)) > 1:
        raise InputError(f"Columns {listed(tied)} could each be {name}. Choose: ", column(name))
    return best[0]


def _responses(chosen: Mapping[str, list[str]], candidates: list[str]) -> tuple[list[str], Scale]:
    for name in ("viability", "inhibition", "response"):
        if name in chosen:
            said = scale_of(chosen[name][0])
            return chosen[name], said if name == "response" else Scale(said.percent, name[0] == "i")
    if "signal" in chosen or "value" in chosen or not candidates:
        return [], Scale()
    numbers = {header: _replicate_number(header) for header in candidates}
    numbered = [header for header, number in numbers.items() if number is not None]
    single = [header for header in candidates if header not in numbered]
    counted = {numbers[header] for header in numbered} == set(range(1, len(numbered) + 1))
    if numbered and counted and "viability" not in single:
        return numbered, scale_of(numbered[0])
    exact = [header for header in single if _REPEATED.sub("", header) == "viability"]
    picked = exact or [h for h in single if scale_of(h).inhibition is False] or single or numbered
    if len(picked) > 1:
        raise InputError(
            f"Columns {listed(picked)} could each be the response. Choose with ",
            column("response"),
            ", once for each if they are replicates.",
        )
    return picked, scale_of(picked[0])


def _replicate_number(header: str) -> int | None:
    for text in (_REPEATED.sub("", header), split_unit(header)[0]):
        if match := _RESPONSE.fullmatch(key(text)) or _BARE_REPLICATE.fullmatch(key(text)):
            return int(match["replicate"]) if match["replicate"] else None
    return None
