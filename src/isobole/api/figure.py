"""`figure`: one figure of a report, saved for a paper with the numbers behind it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import polars as pl

from isobole.errors import InputError, choose
from isobole.io.options import FilePath
from isobole.io.write import replacing, require_writable, write_table
from isobole.notices import warn
from isobole.options import About, verb
from isobole.reporting.paper import COLUMNS

_PICTURES = (".svg", ".pdf", ".png")


@verb
def figure(
    results: Annotated[Any, About("A folder of results, or its report.", "DIR", typed=Path)],
    view: Annotated[
        str | None, About("Which figure. Leave it out to see the choices.", "VIEW")
    ] = None,
    *,
    output: Annotated[
        FilePath | None, About("A .svg, .pdf, .png or .csv file.", "FILE", typed=Path)
    ] = None,
    sample: Annotated[str | None, About("The sample, where there are several.", "NAME")] = None,
    drugs: Annotated[
        Sequence[str], About("The drugs of a matrix or a hit.", "A,B", None, list[str], True)
    ] = (),
    plate: Annotated[str | None, About("The plate, for its map.", "NAME")] = None,
    size: Annotated[str, About("A column of 89 mm, or two of 183.", "single|double")] = "single",
) -> pl.DataFrame:
    """Save a figure for a paper, and return its numbers, which are also written beside it.

    `results` is a folder that has a report, a result that can write one, or what a function of
    `isobole.figures` returns.
    """
    from isobole.reporting.choosing import chosen_figure, given_figure
    from isobole.reporting.paper.numbers import numbers_of

    width, path = choose("size", size, COLUMNS), Path(output or "numbers.csv")
    if (ending := path.suffix.lower()) not in (*_PICTURES, ".csv"):
        raise InputError("End the name with .svg, .pdf, .png or .csv.", place=path)
    if isinstance(results, str | PathLike) or hasattr(results, "contents"):
        spec, titles = chosen_figure(results, view, sample, drugs, plate)
    else:
        spec, titles = given_figure(results)
    numbers = numbers_of(spec)
    if output and ending in _PICTURES:
        from isobole.reporting.paper.drawing import draw

        require_writable(beside := path.with_suffix(".numbers.csv"))
        with replacing(path) as scratch:
            if (drawn := draw(spec, titles, width, scratch)) > width + 0.5:
                warn("wide-figure", f"To stay legible, the figure is {drawn:.0f} mm wide.")
        path = beside
    if output:
        write_table(numbers, path)
    return numbers
