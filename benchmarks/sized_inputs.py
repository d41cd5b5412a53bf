"""Inputs of any size, for the benchmarks of the report and the app."""

import numpy as np
import polars as pl
from measure import DATA
from scale_inputs import grown

from isobole import SimulatedLab


def oneil():
    """The 1,166 matrices of two cell lines."""
    wells = pl.read_parquet(DATA / "screens" / "oneil.parquet")
    return wells.filter(pl.col("sample").is_in(["CAOV3", "OVCAR3"]))


def oneil_copies(count):
    """Under new names of samples, and with 2% more noise."""
    wells = pl.concat(oneil().with_columns(pl.col("sample") + f"-{n}") for n in range(count))
    noise = np.random.default_rng(0).normal(1, 0.02, len(wells))
    return wells.with_columns((pl.col("viability") * noise).round(4))


def campaign_of(folder, samples):
    """60 simulated drugs, with two plates read for each sample."""
    lab = SimulatedLab(drugs=60, samples=samples)
    campaign, files = grown(folder, lab, 1, samples=samples, plates_per_sample=2)
    campaign.add(files)
    return campaign
