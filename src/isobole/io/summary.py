"""What a Reading says of the whole table, once every sheet has been read."""

from collections import defaultdict

import polars as pl

from isobole.errors import listed
from isobole.io.options import ReadOptions
from isobole.io.reading import Reading
from isobole.io.tables.headers import NAMES
from isobole.io.tables.long import PLAIN
from isobole.wells.names import fold
from isobole.wells.schema import slots_of


def complete(reading: Reading, table: pl.DataFrame, options: ReadOptions) -> None:
    headers: dict[str, dict[str, None]] = defaultdict(dict)
    for sheet in reading.sheets:
        for header, name in sheet.columns.items():
            headers[name][header] = None
    _keep_options(reading, {name: list(own) for name, own in headers.items()}, options)
    if "sample" not in table.columns or "drug1" not in table.columns:
        return
    typed = {fold(drug): unit for drug, unit in reading.units.items()}
    drugs = pl.concat(table[f"drug{slot}"].unique() for slot in slots_of(table)).drop_nulls()
    reading.units = {drug: typed[fold(drug)] for drug in sorted(drugs) if fold(drug) in typed}
    samples = listed(table["sample"].drop_nulls().unique(maintain_order=True), most=4)
    how = reading.design.get("sample")
    runs = [f"each {header}" for name in ("batch", "run", "block") for header in headers[name]]
    runs += ["each matrix"] if any("dose matri" in one.layout for one in reading.sheets) else []
    runs += [reading.design["run"]] if "run" in reading.design else []
    times = {"time": reading.design["time"]} if "time" in reading.design else {}
    reading.design = {"sample": f"{samples} ({how})" if how else samples} | times
    if "viability" in table.columns:
        reading.design["run"] = listed(runs) or "one"
        repeats = [f"each {header}" for header in headers["replicate"]]
        if len(headers["response"]) > 1 and "replicate" in table.columns:
            repeats.append("the response columns")
        reading.design |= {"technical replicate": repeats[0]} if repeats else {}


def _keep_options(reading: Reading, headers: dict[str, list[str]], options: ReadOptions) -> None:
    """Those that were given, and what was found, so that the user can see it and change it."""
    reading.options = options.given()
    sheets = [sheet for sheet in reading.sheets if sheet.layout]
    if sheets and all(s.layout == PLAIN and s.columns == sheets[0].columns for s in sheets):
        found = {
            name: own[0] if len(own) == 1 else own
            for name, own in headers.items()
            if name in NAMES and set(own).isdisjoint(options.headers)
        }
        reading.options["columns"] = found | dict(options.columns)
    if len(reading.scales) > 1:
        reading.settled_scale = None
    if reading.settled_scale:
        reading.options["scale"] = reading.settled_scale
