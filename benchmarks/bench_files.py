"""Reading and converting files."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter
from measure import DATA, command_cost, python_cost, report

from isobole import InputError, read_wells
from isobole.wells.addresses import ROW_NAMES
from isobole.wells.schema import CONDITION


def screens():
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "wells.parquet")
        paths, unchanged = sorted((DATA / "screens").glob("*.parquet")), 0
        for path in paths:
            command_cost("convert", path, "-o", output)
            given, read = (pl.read_parquet(p)["viability"] for p in (path, output))
            unchanged += given.equals(read)
        report("Screens converted with every viability unchanged", unchanged, f"{len(paths)}")


def scales():
    """Single real matrices on all four scales, under a header that says nothing."""
    outcomes = Counter()
    for screen in ("decrease", "oneil_median", "almanac_786-0", "cacace_antibiotics"):
        wells = pl.read_parquet(DATA / "screens" / f"{screen}.parquet")
        matrix = ["set", "block"] if screen == "decrease" else ["sample", "drug1", "drug2"]
        chosen = wells.select(matrix).drop_nulls().unique().sort(matrix).sample(100, seed=1)
        for one in wells.join(chosen, on=matrix).partition_by(matrix):
            truth = one["viability"]
            for response in (truth, 100 * truth, 1 - truth, 100 - 100 * truth):
                try:
                    read = read_wells(one.select(*CONDITION, response=response))["viability"]
                    outcomes["right" if np.allclose(read, truth, equal_nan=True) else "wrong"] += 1
                except InputError:
                    outcomes["asked"] += 1
    for outcome in ("right", "asked", "wrong"):
        report(f"Scale of 1,600 unlabelled matrices: {outcome}", outcomes[outcome])


def typed_variants():
    """One simulated experiment in random layouts, scales, units and ways of saving."""
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "io"))
    from typed_files import outcome

    with tempfile.TemporaryDirectory() as folder:
        outcomes = Counter(outcome(seed, Path(folder)) for seed in range(300_000, 305_000))
    targets = {"right": "≥ 4,500", "asked": "", "refused": "", "wrong": "0"}
    for name, target in targets.items():
        report(f"5,000 typed variants: {name}", outcomes[name], target)


def far_cell():
    """A small workbook with one cell in the last row and column, which is refused."""
    with tempfile.TemporaryDirectory() as folder:
        with xlsxwriter.Workbook(path := Path(folder, "far.xlsx")) as book:
            sheet = book.add_worksheet()
            sheet.write("A1", "sample")
            sheet.write("XFD1048576", "stray")
        call = f"import isobole\ntry: isobole.convert({str(path)!r})\nexcept isobole.InputError: 0"
        cost = python_cost("-c", call)
    report("A workbook with one far cell, CPU seconds", cost.cpu_seconds, "≤ 2")
    report("Its peak memory, GB", cost.gigabytes, "≤ 0.5")


def large_table():
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "oneil.csv")
        pl.read_parquet(DATA / "screens" / "oneil.parquet").write_csv(table)
        for ending in ("parquet", "csv"):
            cost = command_cost("convert", table, "-o", Path(folder, f"wells.{ending}"))
            report(f"1.47 million wells from CSV to {ending}, yardsticks", cost.yardsticks, "≤ 2")
        report("Its peak memory, GB", cost.gigabytes)


def large_workbook():
    with tempfile.TemporaryDirectory() as folder:
        wells = pl.read_parquet(DATA / "screens" / "oneil.parquet").head(40_000)
        wells = wells.select(*CONDITION, pl.col("viability") / 1.0123)  # With every decimal.
        wells.write_excel(path := Path(folder, "wells.xlsx"))
        cost = command_cost("convert", path, "-o", Path(folder, "wells.parquet"))
        report("A workbook of 40,000 wells, CPU seconds", cost.cpu_seconds)


def reader_files():
    """A real Kaleido and a real EnVision export, each copy with new simulated signals."""
    templates = {
        384: DATA / "files/reader_exports/revvity_kaleido"
        "/fluorescence_fluorescence_endpoint_single_plate_example_01.csv",
        1536: DATA / "files/envision_1536/0920A1.csv",
    }
    random = np.random.default_rng(0)
    for wells, template in templates.items():
        text = template.read_text(encoding="utf-8")
        with tempfile.TemporaryDirectory() as folder:
            plates = Path(folder, "plates")
            plates.mkdir()
            for number in range(1000):
                lines = text.replace("V-2022", f"V-{number}").splitlines()
                content = "\n".join(_with_new_signals(line, random) for line in lines)
                (plates / f"{number}.csv").write_text(content, encoding="utf-8")
            output = Path(folder, "reads.parquet")
            cost = command_cost("convert", plates, "-o", output)
            assert pl.read_parquet(output).height == 1000 * wells
            report(f"1,000 reader files of {wells} wells, yardsticks", cost.yardsticks, "≤ 5")


def one_matrix():
    with tempfile.TemporaryDirectory() as folder:
        matrix = DATA / "files" / "synergyfinder" / "ONEILMatrix.xlsx"
        cost = command_cost("convert", matrix, "-o", Path(folder, "wells.csv"))
        report("A small Excel matrix, CPU seconds", cost.cpu_seconds)


def _with_new_signals(line, random):
    label, *cells = line.rstrip(",").split(",")
    if label not in ROW_NAMES or not cells or not all(cell.isdigit() for cell in cells):
        return line
    return ",".join([label, *map(str, random.integers(10_000, 2_000_000, len(cells)))])


BENCHMARKS = [
    screens,
    scales,
    typed_variants,
    far_cell,
    large_table,
    large_workbook,
    reader_files,
    one_matrix,
]
