"""Small simulated inputs, in the forms that labs keep them, for trying the product."""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from isobole.io.write import replacing, write_table
from isobole.numerics.arrays import Floats
from isobole.simulation.lab import SimulatedLab
from isobole.wells.addresses import ROW_NAMES, well_name

PLATE_HINT = (
    "The checkerboard is A1:H10. Both drugs start at 10 µM in A1 and are diluted 3-fold. Column 11 "
    "is untreated and column 12 is blank."
)
_DOSES = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


class Example(NamedTuple):
    title: str
    about: str
    write: Callable[[Path], list[Path]]
    """Writes its files in a folder."""


def _checkerboard(rows: list[float], columns: list[float]) -> Floats:
    """The measured viability of a synergistic pair."""
    lab = SimulatedLab(drugs=3, samples=1, controls=0, synergies=1, seed=8)
    first, second = lab.synergies[0]
    cells = [(lab.samples[0], first, a, second, b) for a, b in product(rows, columns)]
    table = pl.DataFrame(cells, ["sample", "drug1", "dose1", "drug2", "dose2"], orient="row")
    return lab.measure(table)["viability"].to_numpy().reshape(len(rows), len(columns))


def _saved(path: Path, rows: list[list[object]]) -> Path:
    with replacing(path) as scratch:
        scratch.write_text("".join(",".join(map(str, row)) + "\n" for row in rows), "utf-8")
    return path


def _matrix(folder: Path) -> list[Path]:
    living = _checkerboard(list(_DOSES), list(_DOSES))
    percent = (100 * living / living[0, 0]).round(1)
    rows: list[list[object]] = [
        ["Sample:", "Simulated line"],
        ["Drug1:", "Alphanib"],
        ["Drug2:", "Betamycin"],
        ["ConcUnit:", "µM"],
        ["", *(f"{dose:g}" for dose in _DOSES)],
        *([f"{dose:g}", *row] for dose, row in zip(_DOSES, percent, strict=True)),
    ]
    return [_saved(folder / "simulated-matrix.csv", rows)]


def _plate(folder: Path) -> list[Path]:
    rows, columns = ([*(10 / 3.0 ** np.arange(count)), 0.0] for count in (7, 9))
    untreated = _checkerboard([0.0] * 8, [0.0])
    living = np.hstack([_checkerboard(rows, columns), untreated, (untreated - 1) / 10])
    signals = (400 + 52_000 * living).round().astype(int)
    grid: list[list[object]] = [
        ["Luminescence"],
        ["", *range(1, 13)],
        *([name, *row] for name, row in zip(ROW_NAMES, signals, strict=False)),
        [],
        [f"Simulated. {PLATE_HINT}"],
    ]
    return [_saved(folder / "simulated-plate.csv", grid)]


def _screen(folder: Path) -> list[Path]:
    lab = SimulatedLab(drugs=4, samples=6, controls=0, doses=4, synergies=1, seed=4)
    wells = lab.conditions().with_columns(role=pl.lit("treated"))
    controls = pl.DataFrame({"role": ["negative", "positive"] * 8, "dose1": 0.0, "dose2": 0.0})
    controls = pl.DataFrame({"sample": lab.samples}).join(controls, how="cross")
    wells = lab.measure(pl.concat([wells, controls], how="diagonal").with_columns(plate="sample"))
    names = pl.Series([well_name(row, column) for row in range(1, 17) for column in range(1, 25)])
    place = pl.int_range(pl.len()).shuffle(0).over("plate")
    viability = pl.col("viability")
    wells = wells.select(
        pl.format("P{}", pl.col("plate").rank("dense")).alias("plate"),
        pl.lit(names.filter(pl.Series(np.arange(384) % 24 < 13))).gather(place).alias("well"),
        *("sample", "role", "drug1", "dose1", "drug2", "dose2"),
        unit=pl.lit("µM"),
        viability=pl.when(role="positive").then((viability - 1) / 5).otherwise(viability).round(3),
    )
    write_table(wells.sort("plate", "well"), path := folder / "simulated-screen.csv")
    return [path]


EXAMPLES = {
    "matrix": Example("One matrix", "Two drugs at eight doses, as typed in a sheet.", _matrix),
    "plate": Example("A bare plate", "A reader's 96 numbers, which you give a layout.", _plate),
    "screen": Example("A small screen", "Six pairs on six cell lines, with controls.", _screen),
}
