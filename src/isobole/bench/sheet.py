"""`bench.html`: a round on paper, with a box to tick for everything that must be done."""

from collections.abc import Iterator
from html import escape
from typing import Any

import polars as pl

from isobole.bench.protocol import Dispenser, Papers, Task
from isobole.bench.setup import Setup
from isobole.wells.addresses import ROW_NAMES
from isobole.wells.schema import EMPTY, NEGATIVE, POSITIVE, TREATMENTS

_MOST_WELLS_WITH_DOSES = 384
_MOST_MAPPED_WELLS = 100_000
_MARKS = {NEGATIVE: ("neg", "neg"), POSITIVE: ("pos", "pos"), EMPTY: ("empty", "")}
_BOX = '<input type="checkbox" aria-label="Done">'
_PLATE_STAGES = f"<p>{_BOX} Seeded ________ {_BOX} Dosed ________ {_BOX} Read ________</p>"
_STYLE = """
@page { size: A4 landscape; margin: 10mm }
* { box-sizing: border-box; print-color-adjust: exact; -webkit-print-color-adjust: exact }
body { font: 10pt/1.35 system-ui, sans-serif; color: #000; background: #fff; max-width: 277mm;
  margin: 0 auto; padding: 0 2mm }
h1 { font-size: 17pt; margin: .6em 0 .2em } h2 { font-size: 13pt; margin: 1em 0 .2em }
h1, h2, h2 + p { break-after: avoid } p { margin: .2em 0 .5em }
table { border-collapse: collapse } tr { break-inside: avoid }
th, td { border: .5pt solid #888; padding: 1pt 6pt; text-align: left }
td { overflow-wrap: anywhere } input { margin: 0 }
.tick { width: 8mm; text-align: center } .plate { break-before: page }
.map { width: 100%; table-layout: fixed; font-size: 8pt; break-inside: avoid }
.map th, .map td { padding: 0; text-align: center; line-height: 1.15; overflow-wrap: normal }
.map td { height: 2.5em; white-space: pre; overflow: hidden } .map th:first-child { width: 7mm }
.w384 { font-size: 6.5pt } .w384 td { height: 8.5mm }
.w1536 { font-size: 4.5pt } .w1536 td { height: 4.5mm }
.neg { background: #e2e2e2 } .pos { background: #444; color: #fff }
.key { font-size: 8pt } .steps { columns: 2; font-size: 9pt } .steps table { width: 100% }
"""


def bench_sheet(
    setup: Setup,
    dispenser: Dispenser,
    papers: Papers,
    wells: pl.DataFrame,
    plates: pl.DataFrame,
    dilutions: pl.DataFrame,
    reagents: pl.DataFrame,
    number: int,
) -> str:
    title, plate = f"Round {number}", setup.plate
    about = (
        f"{len(plates)} x {plate.wells} wells, for {dispenser.title}. Each well ends with "
        f"{plate.volume_ul:g} µL, and is read {plate.exposure_hours:g} hours after dosing. "
        f"{dispenser.instruction}"
    )
    labels = plates.select(
        Barcode="plate",
        Sample="sample",
        Batch="batch",
        File="pick_list",
        **{"Treated wells": "treated_wells"},
    )
    tasks = [
        Task("Label the plates", "", labels),
        Task(
            "Thaw and set out",
            "The volumes include the dilutions and what cannot be drawn.",
            reagents.select(Reagent="reagent", Lot="lot", **{"At least, µL": "total_ul"}),
        ),
        Task("Dilute", "Make these in order.", dilutions.select(Recipe="instruction")),
        *papers.tasks,
    ]
    parts = [f"<h1>{title}</h1>", _text(about), "<p>Done by ________________ on ____________</p>"]
    parts += map(_task, tasks)
    is_mapped = len(wells) <= _MOST_MAPPED_WELLS
    if not is_mapped:
        parts.append(_text("The round is too large to draw. Its maps are in plate_map.csv."))
    for (name, sample), own in wells.group_by("plate", "sample", maintain_order=True):
        task = papers.tasks_by_plate.get(str(name))
        if is_mapped or task:
            parts += [
                f'<section class="plate"><h2>{escape(f"{name}: {sample}")}</h2>',
                _PLATE_STAGES,
                *(_map(own, setup) if is_mapped else ()),
                _task(task, "steps") if task else "",
                "</section>",
            ]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{title}</title><style>{_STYLE}</style></head>\n<body>\n"
        + "\n".join(filter(None, parts))
        + "\n</body></html>\n"
    )


def _text(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>' if text else ""


def _cell(value: Any) -> str:
    return (
        "" if value is None else f"{value:,g}" if isinstance(value, float) else escape(str(value))
    )


def _task(task: Task, kind: str = "") -> str:
    if task.rows.is_empty():
        return ""
    rows = task.rows.select(column for column in task.rows if column.count())
    head = "".join(f"<th>{escape(name)}</th>" for name in rows.columns)
    body = "\n".join(
        f'<tr><td class="tick">{_BOX}</td>{"".join(f"<td>{_cell(v)}</td>" for v in row)}</tr>'
        for row in rows.iter_rows()
    )
    table = f"<table><thead><tr><th></th>{head}</tr></thead><tbody>\n{body}</tbody></table>"
    return f'<h2>{escape(task.title)}</h2>{_text(task.text)}<div class="{kind}">{table}</div>'


def _map(wells: pl.DataFrame, setup: Setup) -> Iterator[str]:
    """Drugs go by numbers, which fit in a well whatever their names."""
    shape = setup.plate.shape
    both = pl.concat(wells.select(drug=f"drug{n}", unit=f"unit{n}") for n in "12")
    units = dict(both.drop_nulls("drug").unique("drug").sort("drug").iter_rows())
    numbers = {drug: number for number, drug in enumerate(units, 1)}
    with_doses = shape.wells <= _MOST_WELLS_WITH_DOSES
    head = "".join(f"<th>{column}</th>" for column in range(1, shape.columns + 1))
    yield f'<table class="map w{shape.wells}"><tr><th></th>{head}</tr>'
    cells = []
    for role, *given in wells.select("role", *TREATMENTS).iter_rows():
        own = (
            f"<b>{numbers[drug]}</b>" + f": {dose:.3g}" * with_doses
            for drug, dose in (given[:2], given[2:])
            if drug
        )
        kind, text = _MARKS.get(role) or ("", "<br>".join(own))
        cells.append(f'<td class="{kind}">{text}</td>' if kind else f"<td>{text}</td>")
    for row in range(shape.rows):
        own_cells = cells[row * shape.columns : (row + 1) * shape.columns]
        yield f"<tr><th>{ROW_NAMES[row]}</th>{''.join(own_cells)}</tr>"
    yield "</table>"
    key = "".join(f"{numbers[drug]} = {drug} ({unit}); " for drug, unit in units.items())
    killer = setup.controls.positive_name or "no cells"
    yield _text(f"{key}neg = solvent only; pos = {killer}. Blank wells are not used.", "key")
