"""Campaigns on each dispenser, a lab that works by hand, and a new patient's few wells."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from measure import DATA, report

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
    runs = _report_campaigns("hand", 5)
    report(
        "hand: most wells, with controls and confirmation",
        runs["wells"].max(),
        f"{CHECKERBOARDS // 2}",
    )
    report("hand: most steps for a plate", runs["steps"].max(), "60")


def by_machine() -> None:
    for kind in ("d300e", "idot", "echo"):
        _report_campaigns(kind, 1)


def _agreement(fitted: isobole.Fit, new: pl.DataFrame, earlier: pl.DataFrame) -> pl.Series:
    """For each line: how much more each pair kills it than the others, predicted and measured."""
    usual = earlier.group_by(CONDITION[1:]).agg(usual=pl.mean("viability"))
    both = fitted.predict(new.select(CONDITION)).with_columns(new["viability"])
    more = both.join(usual, CONDITION[1:]).group_by("sample", "drug1", "drug2")
    more = more.agg(
        (pl.col("usual") - pl.col(n)).mean().alias(n) for n in ("predicted", "viability")
    )
    rho = pl.corr("predicted", "viability", method="spearman")
    return more.group_by("sample").agg(rho=rho).sort("sample")["rho"]


def new_patient() -> None:
    """The variable FOLDS says how many groups the 39 lines are left out in, and ONLY which."""
    screen, found = pl.read_parquet(DATA / "screens" / "oneil_median.parquet"), []
    lines = screen["sample"].unique().sort()
    folds = int(os.getenv("FOLDS", len(lines)))
    for fold in map(int, os.getenv("ONLY", "").split() or range(folds)):
        patients = lines.gather_every(folds, fold).to_list()
        is_new = pl.col("sample").is_in(patients)
        new, earlier = screen.filter(is_new), screen.filter(~is_new)
        start = isobole.fit(earlier, jobs=1)
        chosen = start.recommend(
            candidates=new.select(CONDITION), wells=300 * len(patients), per_sample=True
        )
        drawn = new.filter(pl.int_range(pl.len()).shuffle(fold + 1).over("sample") < 500)
        designs = new.join(chosen, CONDITION, "semi"), drawn
        fits = (isobole.fit(pl.concat([earlier, own]), start=start, jobs=1) for own in designs)
        agreements = [_agreement(fitted, new, earlier) for fitted in fits]
        for line, *both in zip(patients, *agreements, strict=True):
            report(f"{line}: 300 chosen wells, 500 random ones", "{:.3f}, {:.3f}".format(*both))
            found.append(both)
    chosen, random = np.mean(found, axis=0)
    report(f"Spearman, mean of {len(found)} lines", chosen, f"{random:.4g}, from 500 at random")


BENCHMARKS = [by_hand, by_machine, new_patient]
