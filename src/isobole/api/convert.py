"""Any supported input as a table of wells, or in another tool's format."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl

from isobole.api.sources import FILES, input_files, opened_campaign
from isobole.campaign.store import is_campaign
from isobole.errors import InputError, choose
from isobole.io.options import ReadOptions, as_list
from isobole.io.read import FilePath, Source, is_measured, read_anything, wells_in
from isobole.io.tools.batchie import save_batchie
from isobole.io.tools.synergyfinder import synergyfinder_table
from isobole.io.write import (
    check_output,
    refuse_if_spared,
    replacing,
    sparing,
    write_reading,
    write_table,
)
from isobole.notices import collected, note
from isobole.options import About, verb

_FORMATS = dict.fromkeys(("wells", "synergyfinder", "batchie"))


@verb
def convert(
    source: Annotated[Source, FILES],
    *,
    output: Annotated[
        FilePath | None, About("A .csv, .xlsx, .parquet or .h5 file.", "TABLE", typed=Path)
    ] = None,
    to: Annotated[str | None, About("wells, synergyfinder or batchie.", "FORMAT", "wells")] = None,
    read_options: ReadOptions,
) -> pl.DataFrame:
    """Read `source` and return it as a table, which is also written if there is an `output`.

    `to` is `wells`, `synergyfinder` or `batchie`; the last is the default for an `output` that
    ends with .h5. A reader's export with no plate map gives `plate, well, read, signal`.
    """
    is_h5 = output is not None and Path(output).suffix.lower() in (".h5", ".hdf5")
    to = (to or ("batchie" if is_h5 else "wells")).lower()
    choose("format", to, _FORMATS)
    if to == "batchie" and not is_h5:
        raise InputError("For batchie, give an output whose name ends with .h5.")
    if output is not None:
        with sparing(input_files([source, read_options.plate_map])):
            refuse_if_spared(output)
        if to != "batchie":
            check_output(output)
    given: Any = [
        opened_campaign(one).table() if is_campaign(one) else one for one in as_list(source)
    ]
    with collected() as notices:
        options = vars(read_options)
        table = read_anything(given, **options)[0] if to == "wells" else wells_in(given, **options)
    if not is_measured(table):
        lacking = "plate reads" if "role" in table.columns else "plate map"
        note("no-viability", f"There is no viability, since no {lacking} came with these files.")
    if to == "synergyfinder":
        table = synergyfinder_table(table)
    if output is not None and to == "batchie":
        with replacing(output) as scratch:
            save_batchie(table, scratch)
    elif output is not None:
        write_table(table, output)
    if output is not None:
        with sparing(input_files([read_options.reading])):
            write_reading(notices, output)
    return table
