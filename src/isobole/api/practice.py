"""A campaign to practise on, whose plates are run in the simulated lab."""

from pathlib import Path

import polars as pl

from isobole.api.campaign import Campaign
from isobole.campaign.changes import Outcome
from isobole.campaign.measured import PENDING
from isobole.campaign.store import round_folder
from isobole.errors import InputError
from isobole.io.options import FilePath
from isobole.simulation.bench import Bench, Faults, drug_sheet, sample_sheet
from isobole.simulation.lab import SimulatedLab

LAB_FOLDER = "simulated-lab"


def _lab() -> SimulatedLab:
    return SimulatedLab(drugs=14, samples=2, controls=0, synergies=2, seed=4)


def start_practice(folder: FilePath) -> Campaign:
    """Fourteen simulated drugs on two samples. Two pairs are synergistic."""
    lab, rounds = _lab(), {"samples": 2, "plates_per_sample": 1}
    settings = {"name": "A simulated campaign", "simulated": True, "rounds": rounds}
    drugs, samples = drug_sheet(lab), sample_sheet(lab)
    campaign = Campaign.init(folder, drugs=drugs, samples=samples, settings=settings)
    Path(folder, LAB_FOLDER).mkdir(exist_ok=True)
    return campaign


def is_practice(folder: FilePath) -> bool:
    return Path(folder, LAB_FOLDER).is_dir()


def practise(folder: FilePath) -> Outcome:
    """Run the earliest pending round and add its files. One plate of round 1 is read rotated."""
    campaign, lab = Campaign(folder), _lab()
    status = campaign.status()
    is_known = {*status.drugs["drug"], *status.samples["sample"]} <= {*lab.drugs, *lab.samples}
    if not (is_practice(folder) and is_known):
        raise InputError("The simulated lab has only its own drugs and samples.")
    if (pending := status.plates.filter(pl.col("state") == PENDING)).is_empty():
        raise InputError("No plate is waiting to be run. Plan a round first.")
    number = pending["round"][0]
    planned = round_folder(campaign.folder, number)
    faults = Faults(rotated=[1] if number == 1 else [])
    files = Bench(lab, seed=number).run(planned, Path(folder, LAB_FOLDER, planned.name), faults)
    return campaign.add(files)
