"""What the manual's reader has, and does by hand between its commands. All of it is simulated."""

import shutil
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import isobole
from isobole.campaign.store import round_folder
from isobole.simulation.bench import Bench, Faults, drug_sheet, sample_sheet

ROOT = Path(__file__).parents[1]
SETTINGS = """
plate = {barcode_prefix = "KQD", wells = 96}
rounds = {samples = 2, plates_per_sample = 1, matrix_doses = 4}
"""


def screen(drugs=3, samples=3, **options):
    lab = isobole.SimulatedLab(drugs=drugs, samples=samples, **options)
    return lab.measure(lab.conditions())


def save(**tables):
    for name, table in tables.items():
        isobole.write_table(table, f"{name.replace('_', '-')}.csv")


def a_screen():
    save(screen=screen())


def a_matrix():
    page = (ROOT / "docs" / "first-matrix.md").read_text("utf-8")
    Path("matrix.csv").write_text(page.split("```text\n")[1].split("```")[0], "utf-8")


def results():
    isobole.analyze(screen(2, 2, synergies=1)).write("results")


def workbooks():
    for name in ("screen", "next-week"):
        isobole.write_table(screen(), f"{name}.xlsx")


def a_plate_and_its_map():
    wells = [f"{row}{column:02}" for row in "ABCD" for column in range(1, 5)]
    first, second = np.array(list(product((0, 0.1, 1, 10), repeat=2))).T
    layout = {"well": wells, "drug1": "A", "dose1": first, "drug2": "B", "dose2": second}
    isobole.write_table(pl.DataFrame(layout), "plate_map.csv")
    reads = pl.DataFrame({"well": wells, "signal": 1e4 / (1 + first) / (1 + second)})
    isobole.write_table(reads, "reads/plate.csv")


def labelled_screens():
    wells, matrix = screen(5, 2), ["sample", "drug1", "drug2"]
    labels = wells.drop_nulls("drug2").select(matrix).unique(maintain_order=True)
    labels = labels.with_columns(qc_class=pl.Series(["Good", "Bad"] * (len(labels) // 2)))
    save(screen=wells, corrected=labels, next_screen=wells)


def a_screen_under_way():
    wells = screen(7).sample(fraction=1, shuffle=True, seed=0)
    save(screen=wells, measured=wells[:300], wanted=wells[300:].drop("viability"))


def a_screen_of_pairs():
    wells = screen(10, 1, controls=0)
    pairs = isobole.summarise(wells).sample(fraction=1, shuffle=True, seed=0)
    save(wells=wells, screen=pairs, measured=pairs[:30])
    save(library=pairs.drop("value"), wanted=pairs[30:].drop("value"))


def dense_matrices():
    rows = (
        {"sample": sample, "drug1": "A", "drug2": "B", "drug3": "C"}
        | {"dose1": a, "dose2": b, "dose3": c, "viability": 1 / (1 + kill * (a + b + c + a * b))}
        for sample, kill in (("T", 1), ("RPE", 0.1), ("BJ", 0.2))
        for a, b, c in product((0.0, 1.0, 2.0), repeat=3)
    )
    save(confirmation=pl.DataFrame(rows))


def lab():
    """It knows a drug and a sample more than a campaign starts with."""
    own = isobole.SimulatedLab(drugs=8, samples=3, controls=0)
    own.drugs[0], own.samples[:] = "Trametinib", ["786-0", "A498", "Patient-1"]
    own.doses = dict(zip(own.drugs, own.doses.values(), strict=True))
    return own


def sheets(folder):
    drugs, samples = drug_sheet(lab()).with_columns(lot=pl.lit("L7")), sample_sheet(lab())[:2]
    isobole.write_table(drugs[:-1], f"{folder}/drugs.csv")
    isobole.write_table(samples, f"{folder}/samples.csv")
    return drugs, samples


def fill_in_the_templates():
    drugs, _ = sheets("campaign")
    Path("campaign/settings.toml").write_text(SETTINGS, "utf-8")
    earlier = lab().measure(lab().conditions().filter(sample="A498"))
    save(more_drugs=drugs[-1:], earlier=earlier.with_columns(unit=pl.lit("uM")))


def sheets_for_the_library():
    drugs, samples = sheets("campaign")
    Path("campaign/settings.toml").write_text(SETTINGS, "utf-8")
    isobole.write_table(drugs, "drugs.xlsx")
    save(samples=samples)


def run_the_plates(folder="campaign", faults=None):
    shutil.rmtree("reads", ignore_errors=True)
    for number in isobole.status(folder).plates.filter(state="pending")["round"].unique().sort():
        bench = Bench(lab(), wells=96, seed=number)
        bench.run(round_folder(Path(folder), number), Path("reads"), faults)


def a_round_with_accidents():
    fill_in_the_templates()
    isobole.init("campaign").plan(plates_per_sample=2)
    run_the_plates(faults=Faults(rotated=[0], swapped=[(1, 2)], not_run=[3]))
    isobole.add("campaign", "reads")


FILES = {
    "README.md": a_matrix,
    "docs/bench.md": lambda: sheets("lab"),
    "docs/cluster.md": a_screen,
    "docs/commands.md": a_screen,
    "docs/corrections.md": a_round_with_accidents,
    "docs/figures.md": results,
    "docs/follow-up.md": dense_matrices,
    "docs/formats.md": workbooks,
    "docs/groups.md": lambda: save(screen=screen(2, 4, synergies=1)),
    "docs/growth.md": a_screen,
    "docs/indices.md": lambda: save(screen=screen(2, 2, doses=5, synergies=1)),
    "docs/learning.md": a_screen_under_way,
    "docs/pairs.md": a_screen_of_pairs,
    "docs/plates.md": a_plate_and_its_map,
    "docs/python.md": sheets_for_the_library,
    "docs/quality.md": labelled_screens,
    "docs/screen.md": a_screen,
    "docs/similarity.md": lambda: save(measured=screen(5, 2)),
    "docs/synergy.md": a_screen,
}
"""What a page takes its reader to have at the start."""

BY_HAND = {
    "isobole init campaign": fill_in_the_templates,
    "isobole add campaign reads": run_the_plates,
    "isobole add lab reads": lambda: run_the_plates("lab"),
    "campaign.add('reads')": run_the_plates,
}
"""What the reader does before this line."""
