"""`follow-up`: hits confirmed over dense grids of doses."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from isobole.api.opening import Opening, Source
from isobole.errors import InputError, listed
from isobole.io.read import FilePath
from isobole.io.write import write_reading, write_tables
from isobole.notices import Noted, warn
from isobole.numerics.tasks import Jobs, run_tasks
from isobole.options import Seed, verb
from isobole.quality.controls import require_wells
from isobole.ranking.dose_grids import MOST_CELLS, DoseGrid, dense_grids
from isobole.ranking.follow_up import ALL_TARGETS, DrugSet, Rows, stacked, tables_of
from isobole.ranking.mixtures import Panel
from isobole.ranking.objective import Controls, Objective, Targets
from isobole.remedies import Option
from isobole.reporting.guide import write_guide
from isobole.wells.matrices import group_matrices
from isobole.wells.space import Space
from isobole.wells.units import drug_units


@dataclass(frozen=True, repr=False)
class FollowUp(Noted):
    """The tables are described in docs/follow-up.md. One that does not apply is empty."""

    summary: pl.DataFrame
    surfaces: pl.DataFrame
    smoothed: pl.DataFrame
    mixtures: pl.DataFrame
    third_drug: pl.DataFrame
    gains: pl.DataFrame

    def tables(self) -> dict[str, pl.DataFrame]:
        """Each table under the name of its file."""
        return {f"{k}.csv": v for k, v in vars(self).items() if isinstance(v, pl.DataFrame)}

    def write(self, folder: FilePath) -> None:
        write_tables(self.tables(), folder)
        write_reading(self.notices, folder)
        write_guide(folder, "follow-up", self.tables())

    def __repr__(self) -> str:
        return "\n".join(repr(table) for table in (self.summary, self.third_drug) if len(table))


@verb
def follow_up(
    source: Source,
    *,
    targets: Targets = (),
    controls: Controls = (),
    seed: Seed = 0,
    jobs: Jobs = None,
    opening: Opening,
) -> FollowUp:
    """Smooth dense matrices of two or three drugs, and find their best mixtures.

    With `controls` the score is the therapeutic index, for each target and for all together.
    Without, it is each sample's efficacy, 1 less its viability.
    """
    screen = opening.screen(source).require_doses()
    wells = require_wells(screen.usable)
    space, roles = Space.of(wells), screen.objective(Objective(None, targets, controls))
    aimed, spared = (
        {space.samples[k] for k in numbers} for numbers in replace(roles, by=None).check(space)
    )
    grouped = group_matrices(wells.filter(pl.col("sample").is_in(list(aimed | spared))))
    grids = dense_grids(grouped) if len(grouped.matrices) else []
    if not grids:
        raise InputError(
            "There is no dense matrix of two or three different drugs. One needs at least two "
            f"doses of each, half of their combinations measured, and at most {MOST_CELLS:,} cells."
        )
    if rising := [f"{' + '.join(g.drugs)} on {g.sample}" for g in grids if g.rises]:
        message = f"The readout rises with dose in {listed(rising, most=3)}"
        if 2 * len(rising) > len(grids):
            raise InputError(
                f"{message}. Follow-up needs one that falls: check ", Option("scale"), "."
            )
        warn("rising", f"{message}, so smoothing flattens it. See the observed columns.")
    units = drug_units(wells)
    sets = _drug_sets(grids, spared, units)
    parts = list(run_tasks(partial(tables_of, seed), sets, jobs=jobs, description="Following up"))
    tables = {
        name: _joined([table for part in parts for table in part[name]], units) for name in parts[0]
    }
    score = "therapeutic_index" if spared else "efficacy"
    tables = {name: table.rename({"score": score}, strict=False) for name, table in tables.items()}
    summary = tables.pop("summary").with_columns(scored_by=pl.lit(score))
    order = pl.col("target") == ALL_TARGETS, "mean"
    return FollowUp(summary.sort(order, descending=True, maintain_order=True), **tables, notices=[])


def _drug_sets(grids: list[DoseGrid], spared: set[str], units: dict[str, str]) -> list[DrugSet]:
    by_drugs, sets, lacking = defaultdict(list), [], []
    for grid in grids:
        by_drugs[grid.drugs].append(grid)
    for drugs, own in sorted(by_drugs.items()):
        controls = [grid for grid in own if grid.sample in spared]
        targets = [grid for grid in own if grid.sample not in spared]
        panels = {grid.sample: Panel([grid], controls) for grid in targets}
        if controls and len(targets) > 1:
            panels[ALL_TARGETS] = Panel(targets, controls)
        # A missing control could be the one that the drugs harm.
        usable = {
            target: panel
            for target, panel in panels.items()
            if len(controls) == len(spared) and min(map(len, panel.doses)) > 1
        }
        sets.append(DrugSet(drugs, own, usable, len({units.get(drug) for drug in drugs}) == 1))
        if len(usable) < len(panels) or not panels:
            lacking.append(" + ".join(drugs))
    if not any(one.panels for one in sets):
        raise InputError("No combination was measured on a target and on every control.")
    if lacking:
        warn(
            "no-index",
            f"Some targets have no index for {listed(lacking, most=3)}: it needs the target and "
            "every control, over a common range of doses.",
        )
    if unlike := [" + ".join(one.drugs) for one in sets if not one.has_one_unit]:
        warn("units", f"Molar and mass doses have no total, so no best mixture: {listed(unlike)}.")
    return sets


def _joined(parts: list[Rows], units: dict[str, str]) -> pl.DataFrame:
    if not parts:
        return pl.DataFrame(schema=dict.fromkeys(("target", "drug1", "drug2"), pl.String))
    table = stacked(parts)
    slots = [slot for slot in "123" if units and f"dose{slot}" in table.columns]
    return table.with_columns(
        pl.col(pl.Float64).fill_nan(None).round_sig_figs(6),
        *(pl.col(f"drug{n}").replace_strict(units, default=None).alias(f"unit{n}") for n in slots),
    )
