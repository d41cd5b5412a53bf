"""Simulated inputs for every command: `python benchmarks/scale_inputs.py FOLDER NAME...`"""

import logging
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from isobole import Campaign, SimulatedLab
from isobole.simulation.bench import Bench, drug_sheet, sample_sheet
from isobole.wells.addresses import well_name
from isobole.wells.schema import MATRIX

_CONTROLS = ["negative"] * 20 + ["positive"] * 12
_TREATED = 384 - len(_CONTROLS)
_WELL_NAMES = np.array([well_name(1 + n // 24, 1 + n % 24) for n in range(384)])


class Size(NamedTuple):
    finished: tuple[int, int]
    """Drugs and samples of a screen with every condition measured, at three doses."""
    dense: tuple[int, int]
    """The same, at six doses."""
    library: tuple[int, int]
    """Drugs and samples of a screen under way, at two doses."""
    wells: int
    """Measured in that screen so far."""
    rounds: int
    round_size: tuple[int, int]
    """Samples, and plates for each, in a round of its campaign."""


SIZES = {
    "small": Size((8, 2), (3, 2), (24, 3), 1_000, 2, (2, 1)),
    "usual": Size((47, 3), (9, 3), (206, 16), 54_000, 17, (3, 3)),
    "tenfold": Size((104, 6), (16, 9), (460, 32), 540_000, 17, (30, 3)),
}


def on_plates(lab, conditions):
    """Each sample's conditions, in random wells of 384-well plates with controls, and measured."""
    rng, place = np.random.default_rng(0), pl.int_range(pl.len()).over("sample")
    treated = conditions.sample(fraction=1, shuffle=True, seed=0).with_columns(
        plate=pl.format("{}-{}", "sample", place // _TREATED), role=pl.lit("treated")
    )
    controls = treated.select("sample", "plate").unique(maintain_order=True)
    controls = controls.join(pl.DataFrame({"role": _CONTROLS}), how="cross")
    is_alive = (controls["role"] == "negative").to_numpy()
    controls = controls.with_columns(
        viability=rng.normal(is_alive, 0.015 + 0.04 * is_alive).round(4), dose1=0.0, dose2=0.0
    )
    wells = pl.concat([lab.measure(treated), controls], how="diagonal")
    wells = wells.sample(fraction=1, shuffle=True, seed=1).sort("plate", maintain_order=True)
    places = wells.select(pl.int_range(pl.len()).over("plate")).to_series()
    return wells.with_columns(well=_WELL_NAMES[places])


def labelled(wells):
    """A fifth of the matrices get noise and the label Bad."""
    is_bad = pl.col("drug2").is_not_null() & (pl.struct(MATRIX).rank("dense") % 5 == 0)
    noise = pl.Series(np.random.default_rng(0).normal(0, 0.25, len(wells)))
    return wells.with_columns(
        viability=(pl.col("viability") + is_bad * noise).round(4),
        label=pl.when(is_bad).then(pl.lit("Bad")).otherwise(pl.lit("Good")),
    )


def random_conditions(lab, count, seed=0):
    """Every single agent, and random combinations to make up `count`."""
    doses = pl.DataFrame({"drug1": list(lab.doses), "dose1": list(lab.doses.values())})
    singles = pl.DataFrame({"sample": lab.samples}).join(doses.explode("dose1"), how="cross")
    one, other = (
        singles.sample(count - len(singles), with_replacement=True, seed=2 * seed + n)
        for n in (0, 1)
    )
    pairs = one.with_columns(drug2=other["drug1"], dose2=other["dose1"])
    pairs = pairs.filter(pl.col("drug1") != pl.col("drug2"))
    return pl.concat([singles.with_columns(dose2=0.0), pairs], how="diagonal")


def grown(folder, lab, rounds, **size):
    """A campaign of random rounds, and the files of its last round, which are not yet added."""
    logging.disable(logging.WARNING)
    campaign = Campaign.init(folder / "campaign", drugs=drug_sheet(lab), samples=sample_sheet(lab))
    bench, files = Bench(lab), []
    for number in range(1, rounds + 1):
        if files:
            campaign.add(files, refilled="all")
        plan = campaign.plan(model="bliss", strategy="random", **size)
        files = bench.run(plan.folder, folder / ("reads" if number == rounds else "earlier"))
    return campaign, files


def write_size(folder, size):
    lab = SimulatedLab(drugs=size.finished[0], samples=size.finished[1])
    finished = on_plates(lab, lab.conditions())
    finished.write_csv(folder / "finished.csv")
    labelled(finished).write_csv(folder / "labelled.csv")
    lab = SimulatedLab(drugs=size.dense[0], samples=size.dense[1], doses=6)
    lab.measure(lab.conditions()).write_csv(folder / "dense.csv")

    lab = SimulatedLab(drugs=size.library[0], samples=size.library[1], doses=2)
    on_plates(lab, random_conditions(lab, size.wells)).write_csv(folder / "measured.csv")
    random_conditions(lab, size.wells, seed=1).write_csv(folder / "conditions.csv")
    drug_sheet(lab).write_csv(folder / "drugs.csv")
    sample_sheet(lab).write_csv(folder / "samples.csv")
    samples, plates = size.round_size
    grown(folder, lab, size.rounds, samples=samples, plates_per_sample=plates)


def write_largest_screen(folder):
    lab = SimulatedLab(drugs=104, samples=60)
    conditions = lab.conditions()
    wells = on_plates(lab, conditions)
    wells.write_csv(folder / "finished.csv")
    conditions.sample(1000, seed=0).write_csv(folder / "conditions.csv")


def write_thousand_drugs(folder):
    lab = SimulatedLab(drugs=1000, samples=25, controls=2)
    campaign, _ = grown(folder, lab, 0)
    campaign.add(screen=lab.measure(random_conditions(lab, 100_000)), dose_unit="uM")


if __name__ == "__main__":
    others = {"largest-screen": write_largest_screen, "thousand-drugs": write_thousand_drugs}
    for name in sys.argv[2:]:
        (own := Path(sys.argv[1], name)).mkdir(parents=True)
        others[name](own) if name in others else write_size(own, SIZES[name])
