"""Finding one figure among those of a report, with the very numbers that its page draws."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import permutations
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from isobole.errors import InputError, choose, listed, unknown
from isobole.remedies import Option, Part
from isobole.reporting import hits
from isobole.reporting.blocks import Spec, fill
from isobole.reporting.guide import PAGE
from isobole.reporting.page import Packs, pack_texts, packs_in
from isobole.reporting.sections import sections
from isobole.reporting.style import plain
from isobole.wells.names import fold, folded

_SEPARATORS = r"[\s,+]"

Titled = tuple[Spec, list[str]]


def chosen_figure(
    results: Any, view: str | None, sample: str | None, drugs: Sequence[str], plate: str | None
) -> Titled:
    packs = _packs(results)
    index = packs("index")
    if "paper" not in index:
        raise InputError("This report is from an earlier version. Write it again.")
    if view is None:
        raise InputError(f"Say which figure: {listed(index['charts'], most=99)}.")
    chart, record = choose("view", view, index["charts"]), dict[str, Any]()
    if name := chart["gallery"]:
        gallery = index["galleries"][name]
        rows = pl.DataFrame(gallery["rows"], strict=False)
        has_variants = name == hits.GALLERY
        if name == "sample" and sample is None:  # The mean of all.
            rows = rows.head(1)
        row = one_row(rows, None if has_variants else sample, drugs, plate).row(0, named=True)
        if row["record"] is None:
            raise InputError(gallery["missing"], place=row["title"])
        pack, place = divmod(row["record"], index["recordsAPack"])
        record = with_variant(packs(f"{name}-{pack}")[place], sample if has_variants else None)
    spec, titles = filled(view, chart, record)
    return spec, titles + ["Simulated data"] * index["simulated"]


def filled(view: str, chart: Mapping[str, Any], record: Mapping[str, Any]) -> Titled:
    """A chart's specification for one record, and the lines of its title."""
    if chart["needs"] and record.get(chart["needs"]) is None:
        reason = record.get("warning") or "Its wells cannot give one."
        raise InputError(f"{record['title']} has no {view} figure. {reason}")
    spec = fill(chart["spec"], record)
    least = spec["layout"].get("meta", {})
    spec["layout"]["meta"] = least | {"height": max(least.get("height", 0), chart["height"])}
    titles = record.get("title"), chart["title"].format_map(record) + chart["qualifier"]
    return spec, [text for text in titles if text]


def given_figure(figure: Any) -> Titled:
    """From what a function of `isobole.figures` returns."""
    spec = figure.to_dict() if hasattr(figure, "to_plotly_json") else {"layout": {}}
    if "titles" not in (spec["layout"].get("meta") or {}):
        raise InputError("Give a folder of results, a result, or a figure of isobole.figures.")
    return json.loads(json.dumps(spec)), list(map(plain, spec["layout"]["meta"]["titles"]))


def with_variant(record: dict[str, Any], sample: str | None) -> dict[str, Any]:
    variants = {fold(one["variant"]): one for one in record.get("variants") or ()}
    if sample is not None and variants and fold(sample) not in variants:
        raise unknown("sample", sample, (one["variant"] for one in variants.values()))
    return record | variants.get(fold(sample or ""), next(iter(variants.values()), {}))


def named(table: pl.DataFrame, column: str, name: str | None) -> pl.DataFrame:
    if name is None:
        return table
    if column not in table.columns:
        raise InputError(f"This figure is not of one {column}. Leave out ", Option(column), ".")
    if (rows := table.filter(folded(column) == fold(name))).is_empty():
        raise unknown(column, name, table[column].drop_nulls().unique())
    return rows


def one_row(
    table: pl.DataFrame, sample: str | None, drugs: Sequence[str] | None, plate: str | None = None
) -> pl.DataFrame:
    found = named(named(table, "sample", sample), "plate", plate)
    if drugs and "drug1" not in table.columns:
        raise InputError("This figure is not of one pair. Leave out ", Option("drugs"), ".")
    if drugs:
        # Names may hold commas of their own, at which a command has split them.
        bare = (
            folded(name).str.replace_all(_SEPARATORS, "")
            for name in table.select("^drug.$").columns
        )
        wanted = re.sub(_SEPARATORS, "", fold("".join(drugs)))
        orders = (pl.concat_str(order, ignore_nulls=True) for order in permutations(bare))
        is_meant = pl.any_horizontal(order == wanted for order in orders)
        if table.filter(is_meant).is_empty():
            known = pl.concat(table.select("^drug.$")).drop_nulls().unique().to_frame("drug")
            for drug in drugs:
                named(known, "drug", drug)
        found = found.filter(is_meant)
    if "groups" in found.columns and drugs:  # A pair's comparisons share one figure.
        found = found.head(1)
    if found.height == 1:
        return found
    how: list[Part] = [Option("drugs")] if "drug1" in table.columns else [Option("plate")]
    how += [" and ", Option("sample")] * ("sample" in table.columns and "drug1" in table.columns)
    noun = "matrices" if "drug1" in table.columns else "plates"
    raise InputError(f"{found.height:,} {noun} match. Choose one with ", *how, ".")


def _packs(results: Any) -> Packs:
    if not isinstance(results, str | PathLike):
        texts = pack_texts(sections(contents := results.contents()), contents.simulated)
        return lambda name: json.loads(texts[name]())
    page = Path(results, PAGE) if Path(results).is_dir() else Path(results)
    if not page.is_file():
        raise InputError("There is no report here. Give a folder of results.", place=results)
    return packs_in(page)
