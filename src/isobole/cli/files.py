"""`convert`."""

from pathlib import Path
from typing import Annotated

import typer

from isobole.cli.options import Files, with_option_groups
from isobole.cli.reading import Reading

commands = typer.Typer()


@commands.command()
@with_option_groups
def convert(
    files: Files,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="TABLE", help="A .csv, .xlsx, .parquet or .h5 file."
        ),
    ],
    reading: Reading,
    to: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help="wells, synergyfinder or batchie.  [default: wells]"),
    ] = None,
) -> None:
    """Turn any supported files into a table of wells, or into another tool's format.

    Give plate reads together with their plate map to get viability. Without a map, the result is
    plate, well, read, signal.
    """
    from isobole.api.convert import convert

    table = convert(files, output=output, to=to, **reading.options())
    typer.echo(f"Wrote {table.height:,} rows to {output}.")
