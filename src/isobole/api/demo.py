"""`demo`: a whole campaign in the simulated lab, through the commands that a real lab uses."""

import shutil
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl

from isobole.api.campaign import Campaign
from isobole.api.learning import fit
from isobole.campaign.planning import Plan
from isobole.errors import InputError
from isobole.io.options import FilePath
from isobole.io.write import replacing, write_tables, writing
from isobole.models.dose_aware.model import DoseAware
from isobole.notices import collected, note
from isobole.numerics.accuracy import r_squared
from isobole.numerics.tasks import Jobs
from isobole.options import About, Seed
from isobole.remedies import Option
from isobole.simulation.bench import Bench, Faults, drug_sheet, sample_sheet
from isobole.simulation.lab import SimulatedLab
from isobole.wells.units import MICROMOLAR

_NOTE = "SIMULATED.txt"
_NOTE_TEXT = """\
Everything in this folder is simulated, by `isobole demo`: no cell was grown and no drug is real.

report.html   the findings
campaign/     the campaign, with each round's plate maps and pick lists under rounds/
lab/          the drug and sample sheets, and the files of the plate reader and the Echo
"""
_ROUNDS = (
    ("uncertainty", Faults(skipped_transfers=11, duplicated=[0], read_again=[1])),
    ("uncertainty", Faults(rotated=[2], overflow=[0])),
    ("uncertainty", Faults(stripes={1: "F"})),
    ("hits", Faults(swapped=[(0, 3)])),
)
_QUICK_MODEL = DoseAware(chains=2, draws=10, most_work=0)
_CONFIRMED, _SHOWN = 5, 8


@dataclass(frozen=True, repr=False)
class Demo:
    curve: pl.DataFrame
    """How well the whole screen's truth is predicted as the wells come in."""
    hits: pl.DataFrame
    """The best combinations. `planted` marks the simulated lab's true synergies."""
    planted: list[tuple[str, str]]
    campaign: Campaign
    report: Path

    def __repr__(self) -> str:
        found = self.hits.head(len(self.planted))["planted"].sum()
        return (
            f"The simulated lab hid {len(self.planted)} synergistic pairs, and {found} of them are "
            f"in the top {len(self.planted)}.\nThe report is {self.report}."
        )


def demo(
    output: Annotated[FilePath, About("The folder for the results.", "DIR", typed=Path)] = "demo",
    *,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> Demo:
    """Screen 32 drugs on 4 samples in four rounds with faults, and confirm the best pairs."""
    folder = _cleared(Path(output))
    lab = SimulatedLab(drugs=32, samples=4, controls=1, synergies=3, seed=seed)
    bench, sheets = Bench(lab, seed=seed), folder / "lab"
    write_tables({"drugs.csv": drug_sheet(lab), "samples.csv": sample_sheet(lab)}, sheets)
    rounds = {"samples": 4, "plates_per_sample": 1, "rank_by": "synergy", "seed": seed}
    settings = {
        "name": "A campaign in the simulated lab",
        "simulated": True,
        "plate": {"barcode_prefix": "SIM"},
        "rounds": rounds,
    }
    with collected(passed_on=False):
        campaign = Campaign.init(
            folder / "campaign",
            drugs=sheets / "drugs.csv",
            samples=sheets / "samples.csv",
            settings=settings,
        )
    # The steps' routine notices stay out of the demo's own account.
    say: Callable[[str], None] = partial(copy_context().run, note, "demo")
    say(f"A simulated campaign of {len(lab.drugs)} drugs on {len(lab.samples)} samples.")
    with collected(passed_on=False):
        for strategy, faults in _ROUNDS:
            _run(campaign, campaign.plan(strategy=strategy, jobs=jobs), bench, faults, sheets, say)
        plan = campaign.plan(confirm_top=_CONFIRMED, jobs=jobs)
        _run(campaign, plan, bench, Faults(), sheets, say)
        # A third day is left pending, so that the report has a next round to show.
        say(str(campaign.plan(confirm_top=len(lab.synergies), replicates=1, jobs=jobs)))
        say("Ranking the hits and writing the report.")
        curve = _learning_curve(campaign.wells(), lab, seed, jobs)
        report = campaign.report(folder, method="quick", jobs=jobs)
        status = campaign.status()
    assert status.hits is not None
    is_planted = [pair in lab.synergies for pair in status.hits.select("drug1", "drug2").rows()]
    hits = status.hits.with_columns(planted=pl.Series(is_planted)).head(_SHOWN)
    return Demo(curve, hits, lab.synergies, campaign, report)


def _run(
    campaign: Campaign,
    plan: Plan,
    bench: Bench,
    faults: Faults,
    files: Path,
    say: Callable[[str], None],
) -> None:
    """Run the round, add its files, and act on what quality control finds."""
    say(str(plan))
    added = campaign.add(bench.run(plan.folder, files / plan.folder.name, faults))
    lines = list(added.lines)
    for finding in added.findings:
        if finding.holds and finding.command:
            mend = {option.name: option.value for option in finding.command.options}
            lines.append(f"{finding.plate} is held: {finding.detail}.")
            lines += campaign.amend(finding.plate, **mend).lines
    for plate, kind, where in campaign.status().stripes.iter_rows():
        place = {"row": where} if kind == "row" else {"column": int(where)}
        lines += campaign.exclude(plate=plate, **place, reason=f"a stripe in {kind} {where}").lines
    for line in lines:
        say(f"  {line}")


def _learning_curve(wells: pl.DataFrame, lab: SimulatedLab, seed: int, jobs: Jobs) -> pl.DataFrame:
    """A real lab can only score the next round, whose wells are chosen for being hard."""
    treated = wells.drop_nulls("drug1").drop_nulls("viability").sort("round", maintain_order=True)
    screen = lab.conditions().with_columns(unit=pl.lit(MICROMOLAR))
    truth, rows = lab.viability(screen), []
    first = treated.filter(round=1).sample(fraction=0.2, seed=seed)
    later = (treated.filter(pl.col("round") <= number) for number in (1, 2, len(_ROUNDS)))
    for known in (first, *later):
        fitted = fit(known, model=_QUICK_MODEL, seed=seed, jobs=jobs)
        predicted = fitted.draws(screen).readout.mean(axis=1)
        error = 100 * np.sqrt(np.mean((predicted - truth) ** 2))
        rows.append((known["round"].max(), len(known), r_squared(truth, predicted), error))
    return pl.DataFrame(rows, ["round", "wells", "r2", "error_in_points"], orient="row")


def _cleared(folder: Path) -> Path:
    """Only an earlier demo is ever replaced."""
    own = [folder / name for name in ("campaign", "lab")]
    if not (folder / _NOTE).is_file() and folder.is_dir() and any(folder.iterdir()):
        raise InputError(f"{folder} holds other files. Give ", Option("output"), " a new folder.")
    with replacing(folder / _NOTE) as scratch:
        scratch.write_text(_NOTE_TEXT, "utf-8")
    for path in filter(Path.is_dir, own):
        with writing(path):
            shutil.rmtree(path)
    return folder
