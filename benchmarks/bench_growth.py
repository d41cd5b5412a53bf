"""Ten times the input: for readers, quality control, a campaign's commands and dispensers."""

import json
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from measure import python_cost, report, yardstick
from scale_inputs import grown, on_plates

from isobole import Campaign, SimulatedLab
from isobole.simulation.bench import drug_sheet, sample_sheet
from isobole.wells.addresses import ROW_NAMES

DOSES = [0, 0.01, 0.1, 1, 10, 100]
PLACES = list(product(ROW_NAMES[:16], range(1, 25)))
LAUNCHER = "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]], check=True)"
"""A process starts with its parent's peak of memory, so the parent must be a small one."""
RANDOM = np.random.default_rng(0)


def cost(*arguments):
    """The command's CPU seconds, and its library function's CPU seconds and peak in GB."""
    with TemporaryDirectory() as scratch:
        note, probe = Path(scratch, "note"), Path(__file__).with_name("probe.py")
        whole = python_cost("-c", LAUNCHER, probe, note, *arguments)
        seconds, _, gigabytes = json.loads(note.read_text())
        return whole.cpu_seconds, seconds, gigabytes


def compare(figure, small, large):
    shown = (
        f"{small[0]:.2f} s, then {large[0]:.2f} s ({large[0] / yardstick():.2f} yardsticks) and "
        f"{large[2]:.2f} GB. The function's time grew {large[1] / small[1]:.1f} times, and memory "
        f"{large[2] / small[2]:.1f}"
    )
    report(figure, shown, "12")


def saved(path, rows, separator=","):
    path.write_text("\n".join(separator.join(map(str, row)) for row in rows), "utf-8")


def wells(matrices):
    grid = pl.DataFrame(list(product(DOSES, DOSES)), {"dose1": float, "dose2": float}, orient="row")
    pairs = pl.select(n=pl.int_range(matrices)).select(
        sample=pl.format("S{}", pl.col("n") // 100),
        drug1=pl.format("A{}", pl.col("n") % 10),
        drug2=pl.format("B{}", pl.col("n") // 10 % 10),
    )
    table = pairs.join(grid, how="cross")
    alive = 1 / (1 + table["dose1"] / 10) / (1 + table["dose2"] / 10)
    return table.with_columns(viability=alive + RANDOM.normal(0, 0.03, len(table)))


def matrix_rows(matrices):
    for own in wells(matrices).iter_slices(len(DOSES) ** 2):
        first, values = own.row(0, named=True), (100 * own["viability"]).round(1).to_numpy()
        rows = [[dose, *row] for dose, row in zip(DOSES, values.reshape(6, 6), strict=True)]
        labels = [[f"{name.title()}:", first[name]] for name in ("drug1", "drug2", "sample")]
        yield [*labels, ["", *DOSES], *rows, []]


def signals():
    dead = np.arange(384) % 24 == 23
    return RANDOM.normal(np.where(dead, 500, 20_000), np.where(dead, 50, 900)).astype(int)


def grid(plate):
    rows = zip(ROW_NAMES, signals().reshape(16, 24), strict=False)
    return [["Barcode:", f"P{plate}"], ["", *range(1, 25)], *([a, *own] for a, own in rows), []]


def with_map(folder):
    roles = {23: ["DMSO", 0, "", 0], 24: ["blank", 0, "", 0]}
    rows = (
        [f"{row}{column}", "S", *roles.get(column, ["A", ord(row) - 64, "B", column])]
        for row, column in PLACES
    )
    saved(folder / "map.csv", [["well", "sample", "drug1", "dose1", "drug2", "dose2"], *rows])


def csv_table(folder, count):
    wells(count // 36).write_csv(folder / "wells.csv")


def excel_table(folder, count):
    wells(count // 36).write_excel(folder / "wells.xlsx")


def matrices_in_a_sheet(folder, count):
    saved(folder / "matrices.csv", (row for rows in matrix_rows(count) for row in rows))


def matrix_files(folder, count):
    for number, rows in enumerate(matrix_rows(count)):
        saved(folder / f"{number}.csv", rows)


def drug_by_drug(folder, count):
    names = [f"D{n}" for n in range(int(count**0.5))]
    rows = ([name, *RANDOM.normal(0, 5, len(names)).round(2)] for name in names)
    saved(folder / "pairs.csv", [["", *names], *rows])


def plate_files(folder, count):
    with_map(folder)
    for plate in range(count):
        saved(folder / f"{plate}.csv", grid(plate))


def grids_in_a_file(folder, count):
    with_map(folder)
    saved(folder / "reads.csv", (row for plate in range(count) for row in grid(plate)))


def list_of_wells(folder, count):
    with_map(folder)
    rows = (
        [f"P{plate}", f"{row}{column}", signal]
        for plate in range(count)
        for (row, column), signal in zip(PLACES, signals(), strict=True)
    )
    saved(folder / "reads.csv", [["Barcode", "Well", "Signal"], *rows])


def softmax(folder, count):
    with_map(folder)
    rows = [[f"##BLOCKS= {count}"]]
    for plate in range(count):
        rows.append(["Plate:", f"P{plate}", 1.3, "PlateFormat", "Endpoint", "Luminescence", "Raw"])
        rows.append(["", "Temperature(C)", *range(1, 25)])
        rows += [*(["", "", *own] for own in signals().reshape(16, 24)), ["~End"]]
    saved(folder / "reads.txt", rows, "\t")


def incucyte(folder, count):
    with_map(folder)
    header = ["Date Time", "Elapsed", *(f"{row}{column}" for row, column in PLACES)]
    scans = (["1/1/2026", scan / 4, *signals()] for scan in range(count))
    saved(folder / "scans.txt", [["Metric: Count"], header, *scans], "\t")


READERS = {
    "wells in a CSV table": (csv_table, 100_000),
    "wells in a workbook": (excel_table, 10_000),
    "dose matrices in one sheet": (matrices_in_a_sheet, 500),
    "files of one dose matrix": (matrix_files, 20),
    "cells of drug by drug": (drug_by_drug, 100_000),
    "files of one plate, with a map": (plate_files, 100),
    "plates as grids in one file, with a map": (grids_in_a_file, 200),
    "plates as one list of wells, with a map": (list_of_wells, 100),
    "plates in a SoftMax Pro export, with a map": (softmax, 100),
    "scans in an Incucyte export, with a map": (incucyte, 100),
}


def readers():
    for name, (write, count) in READERS.items():
        costs = []
        for size in (count, 10 * count):
            with TemporaryDirectory() as scratch:
                (folder := Path(scratch, "input")).mkdir()
                write(folder, size)
                costs.append(cost("convert", folder, "-o", Path(scratch, "wells.parquet")))
        compare(f"`convert` of {count:,} {name}", *costs)


def quality():
    costs = {"30 plates of 384 wells": [], "1,000 matrices of 6 x 6": []}
    for factor in (1, 10):
        lab = SimulatedLab(drugs=34, samples=2 * factor)
        tables = on_plates(lab, lab.conditions()), wells(1000 * factor)
        for own, table in zip(costs.values(), tables, strict=True):
            with TemporaryDirectory() as scratch:
                table.write_parquet(path := Path(scratch, "wells.parquet"))
                own.append(cost("qc", path, "-o", Path(scratch, "qc"), "--jobs", 1))
    for name, own in costs.items():
        compare(f"`qc` of {name}", *own)


def commands(rounds, samples):
    lab = SimulatedLab(drugs=206, samples=30, controls=2, doses=2)
    with TemporaryDirectory() as scratch:
        campaign, files = grown(Path(scratch), lab, rounds, samples=samples, plates_per_sample=3)
        costs = {"add": cost("add", campaign.folder, *files)}
        costs["status"] = cost("status", campaign.folder)
        excluded = campaign.exclude(round=1, row="A", reason="a benchmark").change
        costs["undo of an exclusion"] = cost("undo", campaign.folder, excluded)
        costs["undo of an add"] = cost("undo", campaign.folder, 3)
    return costs


def campaigns():
    small = commands(3, 3)
    for how, size in (("rounds", (30, 3)), ("plates a round", (3, 30))):
        for name, large in commands(*size).items():
            compare(f"{name}: 3 rounds of 9 plates, then ten times the {how}", small[name], large)


def planning():
    for kind in ("echo", "d300e", "idot", "hand"):
        costs = []
        for samples in (3, 30):
            lab, settings = SimulatedLab(drugs=206, samples=samples), {"dispenser": {"kind": kind}}
            with TemporaryDirectory() as scratch:
                sheets = {"drugs": drug_sheet(lab), "samples": sample_sheet(lab)}
                Campaign.init(scratch, **sheets, settings=settings)
                costs.append(cost("plan", scratch, "--samples", samples))
        compare(f"a first `plan` of 9 plates for {kind}", *costs)


BENCHMARKS = [readers, quality, campaigns, planning]
