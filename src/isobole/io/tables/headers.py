"""What a column's header means, in the spellings that labs and other tools use."""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from isobole.errors import Answer, Question, listed, unknown
from isobole.io.cells.sheets import Row, filled
from isobole.io.options import ReadOptions, several
from isobole.io.scales import FOLD, RAW, Scale
from isobole.wells.readouts import DEAD
from isobole.wells.schema import NUMBER_COLUMNS, TEXT_COLUMNS
from isobole.wells.units import parse_unit

UNDOSED = re.compile(
    r"(?i)^(?:0 ?[(/] ?)?(?:[\d.,]+ ?% )?(?:dmso|veh(?:icle)?\.?|untreated|control|ctrl|solvent|"
    r"no drug)(?: (?:only|control|ctrl))?(?: ?\((?:0|dmso|[\d.,]+ ?%))?\)?$"
)
"""What people write in place of a drug, or of a dose of 0."""

LOGGED = re.compile(r"(?i)^(log[ _]?(?:10|2)?|ln\b)[\s_(\[]*(.*?)[\s)\]]*$")
"""A unit such as `log10 nM`: the kind of logarithm, and the rest."""

_MEAN = "means?|averages?d?|avg|median"
SUMMARY = re.compile(
    rf"(?i)(?<![a-z\d])(?:{_MEAN}|s\.?d\.?|sem|st\.? ?dev|std|standard (?:deviation|error)|cv|"
    r"bliss|loewe|hsa|zip|excess|expected|synergy scores?)(?![a-z\d])"
)
"""What heads numbers that were calculated from others."""

_DRUG = "(?:drug|compound|cpd|agent|treatment|inhibitor|gnumber)"
_DOSE = "(?:dose|conc|concentration)"
_SLOT = r"(\d\d?|[abcr]|row|col|column)"
_SLOTS = {"a": "1", "r": "1", "row": "1", "anchor": "1", "b": "2", "col": "2", "column": "2"}
_SLOTS |= {"library": "2"}
_SIDE = "(row|col|column|anchor|library)"
_TREATMENT = {
    "drug": f"{_DRUG}(?:name|id)?{_SLOT}?(?:name|id)?|{_SIDE}(?:{_DRUG}|name)",
    "dose": f"{_DRUG}?{_SLOT}?{_DOSE}|{_DRUG}?{_DOSE}{_DRUG}?{_SLOT}|{_SIDE}{_DRUG}?{_DOSE}",
    "unit": f"{_DRUG}?{_SLOT}?{_DOSE}?units?{_SLOT}?|{_DOSE}{_SLOT}units?|{_SIDE}{_DOSE}units?",
}
_RELATIVE = "(?:percent|pct|perc|frac|fraction|fractional|rel|relative|norm|normali[sz]ed)"
_QUALIFIER = f"(?:{_RELATIVE}|mean|avg)*"
_SIGNAL = (
    r"(?:raw)?(?:od\d*(?:nm)?|abs(?:orbance)?\d*(?:nm)?|lum(?:inescence)?|fluorescence|rlu|rfu|"
    r"signal|(?:cell|nuclei)?counts?|opticaldensity|confluence)"
)
_VIABILITY = (
    "(?:cell)?(?:viability|viab|viable|survival|of(?:control|dmso|vehicle|untreated))|unaffected|"
    f"(?:percent|pct)(?:control|live)|{_RELATIVE}via$|^fu(?![a-z])|(?:rel|relative|norm|normali[sz]ed)growth"
)
_DEAD = (
    "(?:cell)?death|cytotoxicity|dead|apopto(?:sis|tic)|annexinv?(?:positive|pos)?|(?<!ana)lysis|"
    "(?:pi|7aad|sytox|caspase[37]*)(?:positive|pos)"
)
_INHIBITION = f"(?:growth)?(?:inhibition|inhib)|(?<!un)affected|kill|^fa(?![a-z])|{_DEAD}"
_RISING = "caspase(?:glo)?[37]*(?:activity|activation|signal|rlu)?|induction"
_FOLD = f"fold(?:change)?(?:overcontrol|vs[a-z]+)?|{_RELATIVE}{_SIGNAL}|{_SIGNAL}{_RELATIVE}"
_RESPONSE = re.compile(
    f"{_QUALIFIER}(?:{_VIABILITY}|{_INHIBITION}|(?:{_RISING})(?:{_FOLD})?|{_FOLD}|response|effect)"
    "(?:cells)?"
    rf"{_QUALIFIER}(?:ofcontrol)?(?:(?:r|rep|replicate)?(?P<replicate>\d+))?"
)
_BARE_REPLICATE = re.compile(r"(?:r|rep|replicate)(?P<replicate>\d+)(?:percent)?")
_SPELLINGS = {  # The likeliest first.
    "sample": "sample samplename celllinename cellline cellname cell celltype strain line model "
    "clid screenname sampleid celllineid strainname isolate organism organoid patient",
    "plate": "plate barcode platebarcode plateid platename platenumber plateno",
    "well": "well wellid wellposition wellpositions wellname position",
    "role": "role welltype wellrole controltype",
    "block": "block blockid pairindex",
    "batch": "batch batchid",
    "replicate": "replicate rep replicateid replicatenumber",
    "round": "round",
    "duration": "duration timepoint exposuretime incubationtime treatmentduration treatmenttime",
    "signal": "signal wellsignal rawsignal raw rawvalue rawdata readout readoutvalue intensity "
    "luminescence fluorescence absorbance rlu rfu od cellcount",
    "control_signal": "controlsignal cellcountctrl",
    "day0_signal": "day0signal cellcounttime0",
    "value": "value score synergy synergyscore comboscore efficacy",
}
_LABELS = {
    spelling: (name, rank)
    for name, spellings in _SPELLINGS.items()
    for rank, spelling in enumerate(spellings.split())
}
FACTORS = ("run", "condition", "ignore")
"""What a user can call columns that are no part of the schema."""
NAMES = (*TEXT_COLUMNS, *NUMBER_COLUMNS, "unit", "inhibition", "response", "duration", *FACTORS)
_LOG_IN_NAME = re.compile(
    r"(?i)(?:^|[\s_.])(log[ _]?(?:10|2)?|ln(?=[_ (\[]|$))(?:[\s_.]|$|(?=[(\[]|conc|dose))"
)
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
    header = header.replace("\uff08", "(").replace("\uff09", ")")  # Full-width brackets.
    logged = _LOG_IN_NAME.search(header)
    if logged and not re.search(r"[(\[][^)\]]*$", header[: logged.start(1)]):
        rest = f"{header[: logged.start()]} {header[logged.end() :]}".strip()
        name, unit = split_unit(re.sub(r"^[(\[]([^)\]]*)[)\]]", r"\1", rest))
        return name, f"{logged[1]} {unit or ''}".strip()
    header = re.sub(r"^\[([^\]]+)\](?=.)", r"\1", header)  # [Drug] is its concentration.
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
        word, logged = key(text), unit and LOGGED.match(unit)
        if word in _LABELS and not logged:
            return Meaning(*_LABELS[word], unit)
        if (_RESPONSE.fullmatch(word) or _BARE_REPLICATE.fullmatch(word)) and not logged:
            return Meaning("response")
        if re.fullmatch(_SIGNAL, word) and not logged:
            return Meaning("signal", len(_LABELS), unit)
        for field, pattern in _TREATMENT.items():
            if match := re.fullmatch(pattern, word):
                slot = next(filter(None, match.groups()), "")
                name = field + _SLOTS.get(slot, slot or ("" if field == "unit" else "1"))
                return Meaning(name, 2 * ("id" in word) + (not slot), unit)
    return None


def is_unit(text: str) -> bool:
    """A unit of concentration, or its logarithm."""
    logged = LOGGED.fullmatch(text)
    return parse_unit((logged[2] or "M") if logged else text) is not None


def is_mean(summary: str) -> bool:
    return re.fullmatch(_MEAN, summary.lower()) is not None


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


def match_columns(headers: Sequence[str], options: ReadOptions) -> Columns:
    """Decide which header holds what. Columns named by hand come first, then exact names."""
    chosen = _chosen_by_hand(headers, options.columns)
    taken = {header for picked in chosen.values() for header in picked}
    chosen = {name: picked for name, picked in chosen.items() if name not in FACTORS}
    rowwise = any(re.fullmatch(f"(?:{_DRUG}|{_DOSE})r", key(split_unit(h)[0])) for h in headers)
    found: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for header in headers:
        if header not in taken and (meant := meaning(header)):
            name = re.sub("(?<=drug|dose|unit)c$", "2" if rowwise else "3", meant.name)
            name = name.replace("0", "9") if re.fullmatch("(drug|dose|unit)0", name) else name
            found[name].append((-1 if header == name else meant.rank, header))
    if "drug1" not in {*found, *chosen} and len(found.get("dose1", ())) > 1:
        del found["dose1"]  # Their brackets name the drugs.
    candidates = [header for _, header in found.pop("response", [])]
    responses, scale = _responses(chosen, candidates, options)
    if responses and "signal" not in headers:
        found.pop("signal", None)
    named = {n: _best(n, rivals, options) for n, rivals in found.items() if n not in chosen}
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
    percent = True if re.search("percent|pct|perc", word) else False if "frac" in word else None
    if re.search(_DEAD, word):
        return Scale(percent, True, DEAD.kind)
    if re.search(_INHIBITION, word):
        return Scale(False if re.fullmatch(r"fa\d*", word) else percent, True)
    if re.search(_RISING, word):
        return Scale(percent, None, FOLD)
    if re.search(_VIABILITY, word):
        return Scale(percent, False)
    if re.search(_FOLD, word):
        return Scale(percent, None, "relative")
    raw = re.search(rf"(?<![a-z])(?:raw|{_SIGNAL})(?![a-z])", header.lower())
    return Scale(percent, None, RAW if raw else "")


def _unit_in(header: str, name: str) -> str | None:
    unit = split_unit(header)[1] if name.startswith(("dose", "duration")) else None
    meant = meaning(header)
    return unit if unit and (is_unit(unit) or (meant and meant.unit)) else None


def _chosen_by_hand(
    headers: Sequence[str], by_hand: Mapping[str, str | Sequence[str]]
) -> dict[str, list[str]]:
    spelled = {key(header): header for header in headers} | {header: header for header in headers}
    chosen = {}
    for name, wanted in by_hand.items():
        if name not in NAMES:
            raise unknown("column of the table of wells called", name, NAMES)
        given = dict.fromkeys(several(wanted))
        if picked := [
            found for text in given if (found := spelled.get(text, spelled.get(key(text))))
        ]:
            chosen[name] = picked
    return chosen


def _best(name: str, rivals: list[tuple[int, str]], options: ReadOptions) -> str:
    best = [header for rank, header in rivals if rank == min(rivals)[0]]
    repeated = [h for _, h in rivals if _REPEATED.sub("", h) == best[0]]
    if len(tied := max(best, repeated, key=len)) > 1:
        raise which_column(name, tied, options)
    return best[0]


def which_column(name: str, rivals: Sequence[str], options: ReadOptions) -> Question:
    answers = [Answer(f"it is {header}", options.naming(name, header)) for header in rivals]
    if name == "response":
        answers.append(Answer("they are replicates", options.naming(name, *rivals)))
    what = "the response" if name == "response" else name
    doubt = f"Columns {listed(rivals)} could each be {what}."
    return Question(doubt, kind="which-column", answers=answers)


def _responses(
    chosen: Mapping[str, list[str]], candidates: list[str], options: ReadOptions
) -> tuple[list[str], Scale]:
    for name in ("viability", "inhibition", "response"):
        if name in chosen:
            said = scale_of(chosen[name][0])
            if name != "response":
                dead = name == "inhibition" and said.kind == DEAD.kind
                said = Scale(said.percent, name == "inhibition", DEAD.kind if dead else "")
            return chosen[name], said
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
        raise which_column("response", picked, options)
    return picked, scale_of(picked[0])


def _replicate_number(header: str) -> int | None:
    for text in (_REPEATED.sub("", header), split_unit(header)[0]):
        if match := _RESPONSE.fullmatch(key(text)) or _BARE_REPLICATE.fullmatch(key(text)):
            return int(match["replicate"]) if match["replicate"] else None
    return None
