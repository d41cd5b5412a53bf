"""Any supported input as a table of wells, or in another tool's format."""

import logging
from pathlib import Path
from typing import Any

import polars as pl

from isobole.api.sources import input_files, with_campaigns_opened
from isobole.errors import InputError, choose
from isobole.io.read import FilePath, Source, is_measured, read_anything, wells_in
from isobole.io.tools.batchie import save_batchie
from isobole.io.tools.synergyfinder import synergyfinder_table
from isobole.io.write import check_output, refuse_if_spared, replacing, sparing, write_table

log = logging.getLogger(__name__)

_READERS = {"wells": read_anything, "synergyfinder": wells_in, "batchie": wells_in}


def convert(
    source: Source, *, output: FilePath | None = None, to: str | None = None, **options: Any
) -> pl.DataFrame:
    """Read `source` and return it as a table, which is also written if there is an `output`.

    `to` is `wells`, `synergyfinder` or `batchie`; the last is the default for an `output` that
    ends with .h5. A reader's export with no plate map gives `plate, well, read, signal`. The other
    options are those of `isobole.io.options.ReadOptions`.
    """
    is_h5 = output is not None and Path(output).suffix.lower() in (".h5", ".hdf5")
    to = (to or ("batchie" if is_h5 else "wells")).lower()
    read = choose("format", to, _READERS)
    if to == "batchie" and not is_h5:
        raise InputError("For batchie, give an output whose name ends with .h5.")
    if output is not None:
        with sparing(input_files([source, options.get("plate_map")])):
            refuse_if_spared(output)
        if to != "batchie":
            check_output(output)
    table = read(with_campaigns_opened(source), **options)
    if not is_measured(table):
        lacking = "plate reads" if "role" in table.columns else "plate map"
        log.info("There is no viability, since no %s came with these files.", lacking)
    if to == "synergyfinder":
        table = synergyfinder_table(table)
    if output is not None and to == "batchie":
        with replacing(output) as scratch:
            save_batchie(table, scratch)
    elif output is not None:
        write_table(table, output)
    return table
