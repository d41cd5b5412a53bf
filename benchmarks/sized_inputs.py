"""Inputs of any size, for the benchmarks of the report and the app."""

import polars as pl
from measure import DATA
from scale_inputs import grown

from isobole import SimulatedLab


def oneil_lines(count):
    """583 matrices each."""
    wells = pl.read_parquet(DATA / "screens" / "oneil.parquet")
    return wells.filter(pl.col("sample").rank("dense") <= count)


def campaign_of(folder, samples):
    """60 simulated drugs, with two plates read for each sample."""
    lab = SimulatedLab(drugs=60, samples=samples)
    campaign, files = grown(folder, lab, 1, samples=samples, plates_per_sample=2)
    campaign.add(files)
    return campaign
