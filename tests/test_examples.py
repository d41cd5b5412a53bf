"""Every example of the manual runs, and the tables that it writes have only declared columns."""

import ast
import re
import shlex
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import isobole
from isobole.columns import columns_of
from isobole.simulation.bench import Bench, drug_sheet, sample_sheet

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```|^    (isobole [^\n]*)$"
NOT_RUN = {"cluster": "needs a scheduler", "reference": "lists options", "columns": "lists columns"}
SQUARE = {"similarity/drugs", "similarity/samples"}  # Their columns are the user's names.
LABELS = {"plate", "block", "batch", "replicate", "lot", "doses"}  # These may look like numbers.
LAB = isobole.SimulatedLab(drugs=8, samples=2)


def screen(lab=LAB):
    return lab.measure(lab.conditions())


def save(**tables):
    for name, table in tables.items():
        isobole.write_table(table, f"{name}.csv")


def for_synergy():
    wells = screen(isobole.SimulatedLab(drugs=3, samples=2, synergies=1))
    names = {"Drug-01": "A", "Drug-02": "B", "Tumour-1": "S"}
    save(screen=wells.with_columns(pl.col("sample", "drug1", "drug2").replace(names)))


def for_quality():
    wells, matrix = screen(), ["sample", "drug1", "drug2"]
    labels = wells.drop_nulls("drug2").select(matrix).unique(maintain_order=True)
    labels = labels.with_columns(qc_class=pl.Series(["Good", "Bad"] * (len(labels) // 2)))
    save(screen=wells, corrected=labels, **{"next-screen": wells})


def for_follow_up():
    rows = (
        {"sample": sample, "drug1": "A", "drug2": "B", "drug3": "C"}
        | {"dose1": a, "dose2": b, "dose3": c, "viability": 1 / (1 + kill * (a + b + c + a * b))}
        for sample, kill in (("T", 1), ("RPE", 0.1), ("BJ", 0.2))
        for a, b, c in product((0.0, 1.0, 2.0), repeat=3)
    )
    save(confirmation=pl.DataFrame(rows), measured=screen())


def for_pairs():
    wells = screen(isobole.SimulatedLab(drugs=10, samples=1, controls=0))
    pairs = isobole.summarise(wells).sample(fraction=1, shuffle=True, seed=0)
    save(wells=wells, screen=pairs, measured=pairs[:30])
    save(library=pairs.drop("value"), wanted=pairs[30:].drop("value"))


def for_formats():
    isobole.write_table(screen(), "screen.xlsx")
    wells = [f"{row}{column:02}" for row in "ABCD" for column in range(1, 5)]
    first, second = np.array(list(product((0, 0.1, 1, 10), repeat=2))).T
    layout = {"well": wells, "drug1": "A", "dose1": first, "drug2": "B", "dose2": second}
    save(plate_map=pl.DataFrame(layout))
    reads = pl.DataFrame({"well": wells, "signal": 1e4 / (1 + first) / (1 + second)})
    isobole.write_table(reads, "reads/plate.csv")


def campaign_lab():
    lab = isobole.SimulatedLab(drugs=8, samples=3)
    lab.drugs[0], lab.samples[:2] = "Trametinib", ["786-0", "A498"]
    lab.doses = dict(zip(lab.drugs, lab.doses.values(), strict=True))
    return lab


def fill_in_the_sheets(settings='[plate]\nbarcode_prefix = "KQD"\nwells = 96\n'):
    drugs = drug_sheet(campaign_lab()).with_columns(lot=pl.lit("L7"))
    samples = sample_sheet(campaign_lab())
    save(**{"screen/drugs": drugs, "screen/samples": samples, "samples": samples})
    isobole.write_table(drugs, "drugs.xlsx")
    Path("screen/settings.toml").write_text(settings)


def run_the_plates():
    Bench(campaign_lab(), wells=96).run(Path("screen/rounds/round-01"), Path("reads"))


def start_again():
    for name in ("screen", "reads"):
        Path(name).rename(f"first-{name}")
    Path("screen").mkdir()
    shutil.copy("first-screen/settings.toml", "screen")


def go_back():
    shutil.rmtree("screen")
    Path("first-screen").rename("screen")


def make_twelve_changes():
    for column in range(1, 9):
        isobole.exclude("screen", plate="KQD0001", column=column, reason="a test")


def for_bench():
    save(earlier=screen())
    Path("screen").mkdir()
    toml = re.search(r"```toml\n(.*?)```", (DOCS / "bench.md").read_text("utf-8"), re.DOTALL)
    fill_in_the_sheets(toml[1])
    Path("screen").rename("lab")


INPUTS = {
    "bench": for_bench,
    "synergy": for_synergy,
    "quality": for_quality,
    "follow-up": for_follow_up,
    "pairs": for_pairs,
    "formats": for_formats,
    "indices": lambda: save(screen=screen(isobole.SimulatedLab(drugs=3, samples=4))),
}
"""The files that a page takes its reader to have."""
BY_HAND = {
    "isobole init screen": fill_in_the_sheets,
    "isobole add screen reads/": run_the_plates,
    "campaign = isobole.Campaign.init(": start_again,
    "campaign.add(": run_the_plates,
    "isobole exclude screen --plate": go_back,
    "isobole undo screen 12": make_twelve_changes,
}
"""What the reader does before a line that starts so."""
IN_THE_TEXT = {"campaign": ["isobole doses screen", "isobole convert screen -o wells.csv"]}


def undeclared(verb, written):
    """The columns of the files in `written` that are not as they are declared."""
    allowed = {"text": [pl.String], "number": [pl.Float64, pl.Int64], "flag": [pl.Boolean]}
    for path in written:
        name = "by_plate" if path.parent.name == "by_plate" else path.stem
        table = verb if path.parent == Path() else f"{verb}/{name}"
        rows = (
            pl.read_csv(path, infer_schema_length=None)
            if path.suffix == ".csv"
            else pl.read_parquet(path).cast({pl.Float32: pl.Float64, pl.Int32: pl.Int64})
        )
        declared = columns_of(table)
        # A figure's numbers are headed by the titles of its axes.
        for column in rows if table not in (*SQUARE, "figure") else ():
            if column.name not in declared:
                yield f"{table}: {column.name} is not declared"
            elif column.count() and column.name not in LABELS:
                kind = declared[column.name].type
                if column.dtype not in allowed.get(kind, [pl.Int64]):
                    yield f"{table}: {column.name} is {column.dtype}, not {kind}"


def tables():
    found = (path for ending in ("csv", "parquet") for path in Path().rglob(f"*.{ending}"))
    stored = {"tables", "originals"}
    return {path: path.stat().st_mtime_ns for path in found if not stored & set(path.parts)}


@pytest.fixture
def run(command):
    """Run a line of the shell, and check the tables that it writes."""

    def checked(line):
        (_, verb, *arguments), before = shlex.split(line, comments=True), tables()
        arguments = re.sub(r"--repeats \d+", "--repeats 2", shlex.join(arguments))  # For speed.
        outcome = command(verb, *(arguments := shlex.split(arguments)))
        assert outcome.status == 0, (line, outcome.err)
        if "-o" in arguments:
            assert Path(arguments[arguments.index("-o") + 1]).exists()
        if verb != "init" and "--to" not in arguments:  # Those are in others' formats.
            written = [path for path, time in tables().items() if before.get(path) != time]
            assert list(undeclared(verb, written)) == []

    return checked


def prepare_for(line):
    for start, act in BY_HAND.items():
        if line.startswith(start) and "--templates" not in line:
            act()


@pytest.mark.parametrize("page", sorted(DOCS.glob("*.md")), ids=lambda page: page.stem)
def test_examples_run(page, run, tmp_path, monkeypatch):
    if page.stem in NOT_RUN:
        pytest.skip(NOT_RUN[page.stem])
    monkeypatch.chdir(tmp_path)
    INPUTS.get(page.stem, lambda: None)()
    text, names = page.read_text(encoding="utf-8"), {"isobole": isobole}
    for file, language, code, indented in re.findall(BLOCK, text, re.DOTALL | re.MULTILINE):
        if file and language == "text":
            Path(file).write_text(code)
        elif language == "python":
            for statement in map(ast.unparse, ast.parse(code).body):
                prepare_for(statement)
                exec(statement, names)
        else:
            for line in re.findall("^isobole .*", code + indented, re.MULTILINE):
                prepare_for(line)
                run(line)
    for line in IN_THE_TEXT.get(page.stem, ()):
        run(line)
