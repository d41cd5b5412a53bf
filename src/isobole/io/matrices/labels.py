"""What the text around a matrix says: its drugs, units, sample, time and scale."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse

from isobole.io.accounts import Box
from isobole.io.cells.numbers import is_number
from isobole.io.cells.sheets import Row
from isobole.io.matrices.blocks import Block
from isobole.io.scales import Scale
from isobole.io.tables.factors import RUN
from isobole.io.tables.headers import LOGGED, is_unit, key, meaning, scale_of, split_unit
from isobole.io.titles import read_title

_KEPT = re.compile(r"(drug|unit)[12]|sample|duration|plate|batch|replicate")
_AXIS = re.compile(
    r"(?i)[(\[]?\b(?:in )?(?:(rows?|down|vertical)|(col(?:umn)?s?|across|horizontal))\b[)\]]?"
)
_PAIR = re.compile(
    r"(?:(?P<before>[^:+]+)(?::|,| [-–]) )?(?P<one>[^+:,]+?)(?: ?\+ ?| (?:vs\.?|x|×|/) )"
    r"(?P<other>[^+:,]+?)(?:(?: in| on|,| [-–]) (?P<after>.+))?"
)
_LOG_NOTE = re.compile(r"(?i)(?=.*(?:conc|dose|\b[nµμum]?M\b)).*?\b(log ?(?:10|2)?)(?![a-z\d])")
_NOTE = re.compile(r"(?i)note|comment|assay|title|name|author|project|protocol|method|read|medi")


@dataclass
class Labels:
    values: dict[str, str] = field(default_factory=dict)
    """By the schema's names; anything else by the label that it was given."""
    named: str = ""
    """How the drugs were found: `stated`, `drawn`, or only `listed` with no axes."""
    scale: Scale | None = None
    title: str = ""
    """A few words that may name a sample or a condition. `remark` is a text of any length."""
    remark: str = ""
    summary: str = ""
    is_run: bool = False
    cells: list[tuple[Box, str, str]] = field(default_factory=list)


def labels_of(rows: Sequence[Row], block: Block, around: Box, *, listing: bool) -> Labels:
    """Read the cells of `around` above and beside the block. `listing` allows `A + B` as names."""
    labels = Labels()
    stated: dict[str, str] = {}
    loose: list[tuple[Box, Row]] = []
    for box, texts in _lines(rows, around):
        if pair := _key_and_values(texts):
            said = _stated(*pair)
            if "unit1" in stated and "unit2" in said:  # Each drug has a line for its unit.
                said.pop("unit1", None)
            stated |= said
            labels.cells.append((box, ", ".join(said) or "scale", texts[0]))
            labels.scale = _scale_in(pair[1][0]) or labels.scale
        else:
            loose.append((box, texts))
    if any(name.startswith("across") for name in stated):
        stated = _turned(stated)
    if "drug1" in stated or "drug2" in stated:
        labels.named = "stated"
    elif not _drawn(rows, block, around, loose, labels) and listing:
        _listed(loose, labels)
    corner = rows[block.header][block.left]
    if is_unit(unit := split_unit(corner)[1] or corner) and labels.named != "drawn":
        labels.values = {"unit1": unit, "unit2": unit} | labels.values
    elif corner and labels.named != "drawn":
        loose.append((Box.at(block.header, block.left), [corner]))
    labels.values |= stated
    if not any(box.top >= block.header and what == "drug1" for box, what, _ in labels.cells):
        loose += _lines(rows, Box(block.header, around.left, block.header + 1, block.left - 1))
    for box, texts in loose:
        _titled(box, texts, labels)
    return labels


def combenefit_labels(rows: Sequence[Row], block: Block) -> Labels | None:
    """Writers spell the five labels under the matrix in different ways, but keep their order."""
    below = Box(block.lines[-1] + 1, 0, len(rows) - 1, block.right)
    lines = list(_lines(rows, below))
    if not lines or key("".join(lines[0][1])) != "agent1":
        return None
    labels = Labels(named="stated", scale=Scale(percent=True, inhibition=False))
    names = ("drug1", "drug2", "unit1", "unit2", "sample")
    for name, (box, texts) in zip(names, lines[1:], strict=False):
        labels.values |= {name: texts[1]} if len(texts) > 1 else {}
        labels.cells.append((box, name, texts[0]))
    return labels


def _lines(rows: Sequence[Row], box: Box) -> Iterator[tuple[Box, Row]]:
    """The filled cells of each row. A label with a colon starts a line of its own."""
    for line in range(box.top, box.bottom + 1):
        row = rows[line]
        at = [n for n in range(box.left, min(box.right + 1, len(row))) if row[n]]
        starts = [i for i, n in enumerate(at) if not i or row[n].endswith(":")]
        for start, end in zip(starts, [*starts[1:], len(at)], strict=False):
            yield Box(line, at[start], line, at[end - 1]), [row[n] for n in at[start:end]]


def _key_and_values(texts: Row) -> tuple[str, Row] | None:
    name, colon, first = texts[0].partition(":")
    values = [text for text in (first.strip(), *texts[1:]) if text]
    meant = meaning(_AXIS.sub("", name).strip() or "drug")
    if not values or (colon and not meant and _PAIR.fullmatch(values[0])):
        return None
    two_drugs = meant and len(values) == 1 and meaning(values[0]) and meant.name.startswith("drug")
    known = (meant and not two_drugs) or RUN.fullmatch(key(name)) or _NOTE.match(name)
    return (name.strip(), values) if colon or known else None


def _stated(name: str, values: Row) -> dict[str, str]:
    """`Drug1 (columns):` is given as `across1`, until both drugs are known."""
    bracketed = re.search(r"[(\[][^(\[]*[)\]]$", values[0])
    beside_name = _AXIS.fullmatch(bracketed[0] if bracketed else values[-1])
    if beside_name:
        values = [text for value in values if (text := value.removesuffix(beside_name[0]).strip())]
    axis = _AXIS.search(name) or beside_name
    bare = _AXIS.sub("", name).strip()
    meant = meaning(bare or "drug")
    if not values:
        return {}
    if not meant or not (_KEPT.fullmatch(meant.name) or meant.name == "unit"):
        return {} if meant or _scale_in(values[0]) else {name: " ".join(values)}
    if meant.name == "unit" and not axis:
        units = [
            text
            for value in values
            for text in re.split(r"\s*[,;]\s*|\s+/\s+|(?<=M)/(?=.?M)", value)
        ]
        other = units[1] if len(units) > 1 and is_unit(units[1]) else units[0]
        return {"unit1": units[0], "unit2": other}
    if meant.name == "duration":
        return {"duration": " ".join(values[:2])}
    kind, slot = meant.name.rstrip("12"), meant.name[-1]
    if kind not in ("drug", "unit"):
        return {meant.name: values[0]}
    said = {}
    if axis and not re.search(r"(?i)[12]|\b[ab]\b", bare):
        slot = "1" if axis[1] else "2"
    elif axis and bool(axis[1]) != (slot == "1"):
        said[f"across{slot}"] = name
    if kind == "unit":
        return said | {f"unit{slot}": values[0]}
    beside = [text.strip("()") for text in (*values[1:], meant.unit or "")]
    said |= {f"unit{slot}": unit for unit in beside if is_unit(unit)}
    return said | _drug(slot, values[0])


def _turned(stated: dict[str, str]) -> dict[str, str]:
    other = {"drug1": "drug2", "drug2": "drug1", "unit1": "unit2", "unit2": "unit1"}
    return {other.get(n, n): value for n, value in stated.items() if not n.startswith("across")}


def _drug(slot: object, text: str) -> dict[str, str]:
    name, unit = split_unit(text)
    if unit and name and is_unit(unit):
        return {f"drug{slot}": name, f"unit{slot}": unit}
    return {f"drug{slot}": text}


def _name(labels: Labels, names: Sequence[str], how: str) -> bool:
    axes = [_AXIS.search(name) for name in names]
    turned = (axes[0] and axes[0][2]) or (axes[1] and axes[1][1])
    for slot, name in enumerate(names[::-1] if turned else names, 1):
        labels.values |= _drug(slot, _AXIS.sub("", name).strip(" ↓→,") or name)
    labels.named = how
    return True


def _drawn(
    rows: Sequence[Row], block: Block, around: Box, loose: list[tuple[Box, Row]], labels: Labels
) -> bool:
    """Names in the corner, as in `A \\ B`, or beside the row doses and above the column doses."""
    corner = rows[block.header][block.left]
    names = re.split(r"\s*(?:\\|/(?![mµμu]?[lL]\b))\s*", corner)
    if len(names) == 2 and all(names) and not re.match(r"(?i)#|n/a$", corner):
        return _name(labels, names, "drawn")
    side = Box(block.header, around.left, block.lines[-1], block.left - 1)
    beside = [(box, texts[0]) for box, texts in _lines(rows, side) if not is_number(texts[0])]
    if corner and not beside:
        beside = [(Box.at(block.header, block.left), corner)]
    if not loose or len({text for _, text in beside}) > 1:
        return False
    box, over = loose[-1]
    if not beside or len(set(over)) != 1 or box.left <= block.left or is_unit(beside[0][1]):
        return False
    loose.pop()
    labels.cells += [(beside[0][0], "drug1", beside[0][1]), (box, "drug2", over[0])]
    return _name(labels, [beside[0][1], over[0]], "drawn")


def _listed(loose: list[tuple[Box, Row]], labels: Labels) -> None:
    """Two names side by side, or a title such as `A + B`. The first runs down the rows."""
    for index, (box, texts) in reversed(list(enumerate(loose))):
        match = _PAIR.fullmatch(texts[0]) if len(texts) == 1 else None
        names = [match["one"], match["other"]] if match else texts
        plain = (read_title(name) for name in names)
        if len(names) == 2 and all(
            not (title.run or title.summary or title.duration or is_number(name) or _scale_in(name))
            and len(name.split()) <= 3
            for name, title in zip(names, plain, strict=True)
        ):
            rest = [match["before"], match["after"]] if match else []
            loose[index] = box, list(filter(None, rest))
            labels.cells.append((box, "drug1, drug2", texts[0]))
            _name(labels, names, "listed")
            return


def _titled(box: Box, texts: Row, labels: Labels) -> None:
    for text in texts if len(texts) == 1 else filterfalse(is_number, texts):
        title, scale = read_title(text), _scale_in(text)
        labels.scale = scale or labels.scale
        if logged := _LOG_NOTE.search(text):
            unit = next(filter(is_unit, re.findall(r"[\w/]+", text[logged.end() :])), "")
            for name in ("unit1", "unit2"):
                if not LOGGED.match(own := labels.values.get(name, unit)):
                    labels.values[name] = f"{logged[1]} {own}"
            labels.cells.append((box, "unit1, unit2", text))
            continue
        labels.summary = title.summary or ("" if title.run else labels.summary)
        labels.is_run |= bool(title.run)
        if title.rest and not (title.summary and not title.may_be_a_name):
            labels.remark = title.rest
            brief = len(title.rest.split()) <= 3 and not read_title(labels.title).may_be_a_name
            labels.title = title.rest if title.may_be_a_name or brief else labels.title
        labels.values |= {"duration": title.duration} if title.duration else {}
        labels.values |= {"Day": title.run} if key(title.run).startswith("day") else {}
        if scale or title.summary or title.run or title.duration or title.may_be_a_name:
            labels.cells.append((box, "title", text))


def _scale_in(text: str) -> Scale | None:
    """A title says the scale only if it says little else: a viability assay gives raw signals."""
    scale = scale_of(text)
    brief = len(text.split()) <= 3 and "assay" not in text.lower() and scale.kind != "raw"
    if scale.inhibition is None:
        return scale if scale.kind and len(text.split()) <= 4 else None
    return scale if brief or scale.percent is not None else None
