"""Matrices of doses: SynergyFinder's, Combenefit's and those drawn by hand."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from isobole.errors import Answer, InputError, Question
from isobole.io.accounts import Box, Cells
from isobole.io.cells.sheets import Row, Sheet
from isobole.io.matrices.blocks import Block, find_blocks, refuse_lost_numbers
from isobole.io.matrices.labels import Labels, combenefit_labels, labels_of
from isobole.io.options import ReadOptions
from isobole.io.parts import Measured
from isobole.io.plates.grids import labelled_grids
from isobole.io.reading import account, current
from isobole.io.scales import Scale
from isobole.io.tables.conforming import in_schema
from isobole.io.tables.factors import with_factors
from isobole.io.tables.headers import Columns, is_mean, meaning
from isobole.io.titles import read_title
from isobole.notices import note
from isobole.remedies import Option, Part
from isobole.wells.checks import LINE
from isobole.wells.schema import POSITIVE

_CELLS = {LINE: pl.Int64, "dose1": pl.String, "dose2": pl.String, "viability": pl.String}
_TREATMENTS = ("drug1", "drug2", "unit1", "unit2")


def find_dose_matrices(sheet: Sheet, options: ReadOptions) -> Measured | None:
    """Drug 1 runs down the rows, and drug 2 across the columns."""
    rows = sheet.rows
    plates = {line for grid in labelled_grids(sheet) for line in range(grid.start, grid.end)}
    blocks = find_blocks([[] if line in plates else row for line, row in enumerate(rows)])
    stated = _refuse_unread_matrix(rows, blocks)
    # Among a plate reader's settings are numbers that lie like a small matrix.
    if not blocks or (plates and not stated and not any(b.has_untreated(rows) for b in blocks)):
        return None
    labels = _all_labels(rows, blocks)
    certain = labels[0].named in ("stated", "drawn") or blocks[0].has_untreated(rows)
    if not (certain or ((labels[0].named or options.drug_names) and _is_series(rows, blocks[0]))):
        return None
    _name_drugs(blocks, labels, options)
    kept = _without_summaries(rows, dict(enumerate(zip(blocks, labels, strict=True))))
    _name_samples([own for _, own in kept.values()], sheet.origin.sheet, options)
    _account_for(rows, blocks, labels, kept)
    refuse_lost_numbers(rows, blocks, account())
    names = list(dict.fromkeys(name for _, own in kept.values() for name in own.values))
    records = [
        (str(number), *map(own.values.get, names), *one)
        for number, (block, own) in enumerate(kept.values(), 1)
        for one in block.cells(rows)
    ]
    if not records:
        return None
    size = sum(len(block.lines) * (block.right - block.left) for block, _ in kept.values())
    if size > len(records):
        note(
            "empty-cells",
            f"{size - len(records):,} of {size:,} cells are empty.",
            place=sheet.origin,
        )
    schema = dict.fromkeys(("block", *names), pl.String) | _CELLS
    table = pl.DataFrame(records, schema, orient="row")
    blanks = [
        (str(number), *map(own.values.get, names), box.top + 1, "0", "0", text)
        for number, (block, own) in enumerate(kept.values(), 1)
        for box, texts in block.blanks(rows)
        for text in texts
    ]
    if blanks:
        dead = pl.DataFrame(blanks, schema, orient="row").with_columns(role=pl.lit(POSITIVE))
        table = pl.concat([table, dead], how="diagonal")
    scales = {own.scale or Scale() for _, own in kept.values()}
    scale = scales.pop() if len(scales) == 1 else Scale()
    table, scale = in_schema(table, Columns({}, {}, ["viability"], scale), options, typed=True)
    spare = [name for name in names if not meaning(name)]
    table = with_factors(table, spare, options, blocks_pool=True)
    down, across = table.select("drug1", "drug2").row(0)
    turn: list[Part] = (
        []
        if labels[0].named != "listed"
        else [" If not, give ", Option("drug_names", [across, down])]
    )
    note("orientation", f"Read {down} down the rows and {across} across the columns.", *turn)
    count = f"{len(kept)} dose matrices" if len(kept) > 1 else "a dose matrix"
    account().layout = count
    named_once = not any(own.named for own in labels[1:])
    repeats = named_once or len(kept) < len(blocks) or all(own.is_run for own in labels)
    return Measured(sheet.origin, table, scale, numbered_blocks=True, repeats=repeats)


def _all_labels(rows: Sequence[Row], blocks: Sequence[Block]) -> list[Labels]:
    """What a matrix does not say is as for the one above it, or else the one before it."""
    if len(blocks) == 1 and (combenefit := combenefit_labels(rows, blocks[0])):
        return [combenefit]
    found: list[Labels] = []
    columns: dict[int, dict[str, str]] = {}
    for block, around in zip(blocks, _surroundings(blocks), strict=True):
        listing = not found or found[0].named in ("listed", "")
        own = labels_of(rows, block, around, listing=listing)
        own.values |= {"_title": own.title} if own.title else {}
        above = columns.get(block.left, {})
        columns[block.left] = above | own.values
        if found:
            before = found[-1].values | above
            renamed = any(
                own.values.get(n, before.get(n)) != before.get(n) for n in _TREATMENTS[:2]
            )
            dropped = ("Day", "replicate", "plate", *(_TREATMENTS if renamed else ()))
            own.values = {n: value for n, value in before.items() if n not in dropped} | own.values
            own.scale = own.scale or found[-1].scale
        found.append(own)
    return found


def _surroundings(blocks: Sequence[Block]) -> Iterator[Box]:
    """For each block, the cells above it that belong to no other."""
    in_line: dict[int, list[Block]] = defaultdict(list)
    for block in blocks:
        for line in range(block.header, block.lines[-1] + 1):
            in_line[line].append(block)
    for block in blocks:
        level = [b for line in range(block.header, block.lines[-1] + 1) for b in in_line[line]]
        left = max((b.right + 1 for b in level if b.right < block.left), default=0)
        right = block.right if any(b.left > block.right for b in level) else 2**14
        ends = (
            line + 1
            for line in reversed(range(block.header))
            for b in in_line.get(line, ())
            if b.lines[-1] == line and b.right >= left and b.left <= block.right
        )
        yield Box(next(ends, 0), left, block.header - 1, right)


def _is_series(rows: Sequence[Row], block: Block) -> bool:
    """Doses rise or fall along both axes, as a plate's readings would not."""
    steps = [np.diff(_numbers(axis)) for axis in block.axes(rows)]
    return all(len(step) > 1 and ((step > 0).all() or (step < 0).all()) for step in steps)


def _numbers(texts: Sequence[str]) -> np.ndarray:
    found = pl.Series(texts, dtype=pl.String).str.extract(r"^(-?[\d.,]+(?:[eE][+-]?\d+)?)")
    return found.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()


def _name_drugs(blocks: Sequence[Block], labels: Sequence[Labels], options: ReadOptions) -> None:
    if options.drug_names and len(options.drug_names) != 2:
        raise InputError(Option("drug_names"), " takes two names for a matrix, the rows' first.")
    given = dict(zip(_TREATMENTS, options.drug_names, strict=False))
    any_named = any(own.named for own in labels)
    for block, own in zip(blocks, labels, strict=True):
        if given and labels[0].named not in ("stated", "drawn"):
            was = [own.values.get(name) for name in _TREATMENTS]
            if list(options.drug_names) == was[1::-1]:  # Each unit stays with its drug.
                own.values = {n: v for n, v in own.values.items() if n not in _TREATMENTS}
                own.values |= {n: v for n, v in (("unit1", was[3]), ("unit2", was[2])) if v}
            own.values |= given
        count = len({"drug1", "drug2"} & own.values.keys())
        if count == 1 or (not count and any_named):
            raise InputError(
                f"The matrix in line {block.header + 1} does not name both drugs. Put rows "
                "`Drug1:` (down the rows) and `Drug2:` above it, each with the name beside it."
            )
        if not count and len(blocks) > 1 and not (own.is_run or own.title or own.summary):
            raise Question(
                "The matrices do not name their drugs. If they are of different pairs, put rows "
                "`Drug1:` and `Drug2:` above each. Otherwise put your names in place of A and B.",
                kind="unnamed-drugs",
                answers=[Answer("all are of one pair, rows first", {"drug_names": ["A", "B"]})],
            )
        if not count:
            own.values |= {"drug1": "row drug", "drug2": "column drug"}
            note(
                "unnamed-drugs", "The matrix names no drugs. Name them with ", Option("drug_names")
            )


_Kept = dict[int, tuple[Block, Labels]]


def _without_summaries(rows: Sequence[Row], found: _Kept) -> _Kept:
    """A mean is no further run. It is the data only where the runs themselves are absent."""
    groups: dict[object, list[int]] = {}
    for number, (_, own) in found.items():
        identity = map(own.values.get, ("drug1", "drug2", "sample", "duration", "_title"))
        groups.setdefault(tuple(identity), []).append(number)
    for numbers in groups.values():
        first, *rest = (found[n] for n in numbers)
        heads_the_sheet = is_mean(first[1].summary) and not any(own.is_run for _, own in rest)
        if heads_the_sheet and not _is_mean_of(
            rows, first[0], [b for b, o in rest if not o.summary]
        ):
            first[1].summary = ""  # Each matrix is a mean of its own wells.
        plain = [n for n in numbers if not found[n][1].summary]
        for end in (plain[-1], plain[0]) if len(plain) > 2 else ():
            others = [found[n][0] for n in plain if n != end]
            if not found[end][1].is_run and _is_mean_of(rows, found[end][0], others):
                found[end][1].summary = "mean"
                break
    kept: _Kept = {}
    for numbers in groups.values():
        plain = [n for n in numbers if not found[n][1].summary]
        kept |= {n: found[n] for n in plain or numbers if plain or is_mean(found[n][1].summary)}
    return dict(sorted(kept.items()))


def _is_mean_of(rows: Sequence[Row], block: Block, others: Sequence[Block]) -> bool:
    if not others or any(other.axes(rows) != block.axes(rows) for other in others):
        return False
    own, *runs = ([text for *_, text in one.cells(rows)] for one in (block, *others))
    if any(len(run) != len(own) for run in runs) or len(own) < 9:
        return False
    values = np.array([_numbers(run) for run in runs])
    decimals = max(len(re.sub(r"^[^.,]*[.,]?|\D", "", text)) for text in own)
    rounding = max(10.0**-decimals, 1e-9)
    close = np.abs(_numbers(own) - values.mean(axis=0)).max() <= rounding
    return bool(close and np.ptp(values, axis=0).mean() > 3 * rounding)


def _name_samples(labels: Sequence[Labels], sheet: str, options: ReadOptions) -> None:
    """Titles that differ and look like names are samples. Other differences are asked about."""
    titles = [own.values.pop("_title", "") for own in labels]
    stated = any("sample" in own.values for own in labels)
    told = any(header.lower() == "title" for header in options.headers)
    names = [read_title(title).may_be_a_name for title in titles]
    like_names = any(names) and all(title and not title[0].islower() for title in titles)
    if like_names and not (stated or told) and (len(set(titles)) > 1 or not options.sample_name):
        for own, title in zip(labels, titles, strict=True):
            own.values["sample"] = title
        current().design["sample"] = "from the titles"
        return
    shown = [title or own.remark for own, title in zip(labels, titles, strict=True)]
    if len(set(shown)) > 1 and (all(shown) or any(names)):
        for own, title in zip(labels, shown, strict=True):
            own.values["title"] = title or "untitled"
    if not (stated or options.sample_name) and (named := read_title(sheet)).is_a_name:
        for own in labels:
            own.values["sample"] = named.rest
        current().design["sample"] = "from the sheet's name"


def _account_for(
    rows: Sequence[Row], blocks: Sequence[Block], labels: Sequence[Labels], kept: _Kept
) -> None:
    for number, (block, own) in enumerate(zip(blocks, labels, strict=True)):
        top, left, bottom, right = block.box
        if number not in kept:
            account().pass_over(block.box, "calculated from the runs", own.summary)
            account().used += [Cells(box, what, text) for box, what, text in own.cells]
            continue
        account().use(
            Box(top + 1, block.doses_at, bottom, block.doses_at), "dose1", own.values["drug1"]
        )
        account().use(Box(top, left + 1, top, right), "dose2", own.values["drug2"])
        account().use(Box(top + 1, left + 1, bottom, right), "response")
        account().untreated += block.untreated(rows)
        for box, _ in block.blanks(rows):
            account().use(box, "blank")
        for box, what, text in own.cells:
            account().use(box, what, text)
        if own.named == "drawn":
            account().use(Box.at(top, left), "drug1, drug2")


def _refuse_unread_matrix(rows: Sequence[Row], blocks: Sequence[Block]) -> bool:
    """Each label `Drug1:` needs a matrix. Returns whether there is such a label."""
    starts = [
        n
        for n, row in enumerate(rows)
        if next(filter(None, row), "").lower().replace(" ", "") == "drug1:"
    ]
    headers = {block.header for block in blocks}
    for start, end in pairwise([*starts, len(rows)]):
        if headers.isdisjoint(range(start + 1, end)):
            raise InputError(
                f"No matrix follows line {start + 1}. Give a row of drug 2's doses after an empty "
                "cell, then a row for each dose of drug 1."
            )
    return bool(starts)
