"""Campaigns on each dispenser, a lab that works by hand, and a new patient's few wells."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from measure import DATA, cpu_seconds, report, yardstick
from scipy.stats import spearmanr

import isobole
from isobole.simulation.bench import Bench, drug_sheet, sample_sheet

DRUGS, LINES, PLANTED, CONFIRMED, ROUNDS = 12, 2, 3, 5, 3
CHECKERBOARDS = DRUGS * (DRUGS - 1) // 2 * LINES * 36
CONDITION = ["sample", "drug1", "dose1", "drug2", "dose2"]


def campaign_on(kind: str, seed: int) -> dict[str, int]:
    """Rounds of four 96-well plates, and then the matrices of the best pairs on two days."""
    lab = isobole.SimulatedLab(
        drugs=DRUGS, samples=LINES, controls=0, doses=5, synergies=PLANTED, seed=seed
    )
    settings = {"plate": {"wells": 96, "volume_ul": 100}, "dispenser": {"kind": kind}}
    bench, wells, steps = Bench(lab, wells=96, seed=seed), 0, 0
    with TemporaryDirectory() as scratch:
        sheets = {"drugs": drug_sheet(lab), "samples": sample_sheet(lab)}
        campaign = isobole.Campaign.init(Path(scratch, "campaign"), **sheets, settings=settings)
        for options in [{"plates_per_sample": 2}] * ROUNDS + [{"confirm_top": CONFIRMED}]:
            plan = campaign.plan(**options, seed=seed, jobs=1)
            campaign.add(bench.run(plan.folder, Path(scratch, "lab")))
            wells += len(plan.wells.filter(pl.col("role") != "empty"))
            if kind == "hand":
                counts = pl.read_csv(plan.folder / "steps.csv")["plate"].drop_nulls().value_counts()
                steps = max(steps, counts["count"].max())
        campaign.report(method="quick", jobs=1)
        calls = pl.read_csv(campaign.folder / "confirmation.csv").filter(call="synergistic")
    called, planted = (
        set(map(frozenset, calls["drug1", "drug2"].rows())),
        set(map(frozenset, lab.synergies)),
    )
    return {
        "found": len(called & planted),
        "false": len(called - planted),
        "wells": wells,
        "steps": steps,
    }


def _report_campaigns(kind: str, labs: int) -> pl.DataFrame:
    runs = pl.DataFrame([campaign_on(kind, seed) for seed in range(labs)])
    target = "80%" if kind == "hand" else ""
    report(
        f"{kind}: planted synergies confirmed", f"{runs['found'].sum()} of {PLANTED * labs}", target
    )
    report(f"{kind}: other pairs called synergistic", runs["false"].sum())
    return runs


def by_hand() -> None:
    runs = _report_campaigns("hand", 8)
    report(
        "hand: most wells, with controls and confirmation",
        runs["wells"].max(),
        f"{CHECKERBOARDS // 2}",
    )
    report("hand: most steps for a plate", runs["steps"].max(), "60")


def by_machine() -> None:
    for kind in ("d300e", "idot", "echo"):
        _report_campaigns(kind, 1)


def planning_time() -> None:
    """A first round of nine 384-well plates, from 206 drugs: nothing is fitted."""
    lab = isobole.SimulatedLab(drugs=206, samples=3)
    for kind in ("echo", "d300e", "idot", "hand"):
        with TemporaryDirectory() as scratch:
            sheets = {"drugs": drug_sheet(lab), "samples": sample_sheet(lab)}
            campaign = isobole.Campaign.init(
                scratch, **sheets, settings={"dispenser": {"kind": kind}}
            )
            report(f"`plan` for {kind}, yardsticks", cpu_seconds(campaign.plan) / yardstick())


def _agreement(fitted: isobole.Fit, own: pl.DataFrame, others: pl.DataFrame) -> float:
    """Of how much more each pair kills this line than the others, as predicted and as measured."""
    usual = others.group_by(CONDITION[1:]).agg(usual=pl.mean("viability"))
    both = (
        fitted.predict(own.select(CONDITION))
        .with_columns(own["viability"])
        .join(usual, CONDITION[1:])
    )
    more = both.group_by("drug1", "drug2").agg(
        (pl.col("usual") - pl.col(n)).mean().alias(n) for n in ("predicted", "viability")
    )
    return spearmanr(more["predicted"], more["viability"]).statistic


def new_patient() -> None:
    """Every fifth line, or as the variable LINE_STEP says. Each takes three fits of the screen."""
    screen, found = pl.read_parquet(DATA / "screens" / "oneil_median.parquet"), []
    for line in screen["sample"].unique().sort().gather_every(int(os.getenv("LINE_STEP", "5"))):
        own, others = screen.filter(sample=line), screen.filter(pl.col("sample") != line)
        earlier = isobole.fit(others, jobs=1)
        chosen = earlier.recommend(candidates=own.select(CONDITION), wells=300, per_sample=True)
        designs = own.join(chosen, CONDITION, "semi"), own.sample(500, seed=len(found))
        fits = (isobole.fit(pl.concat([others, wells]), start=earlier, jobs=1) for wells in designs)
        found.append([_agreement(fitted, own, others) for fitted in fits])
        report(
            f"{line}: Spearman from 300 chosen and 500 random wells",
            "{:.3f}, {:.3f}".format(*found[-1]),
        )
    chosen, random = np.mean(found, axis=0)
    report(
        f"mean of {len(found)} lines, 300 chosen wells", chosen, f"{random:.4g}, from 500 at random"
    )


BENCHMARKS = [by_hand, by_machine, planning_time, new_patient]
