"""A person with multichannel pipettes, who crosses dilution series along rows and columns."""

from collections.abc import Mapping, Sequence

import polars as pl

from isobole.bench.dosing import (
    Dosing,
    Drug,
    Earlier,
    check_levels,
    in_equal_volumes,
    killers,
    neat_volume,
)
from isobole.bench.pipetting import FROM_TUBE, MEDIUM, Liquid, Pipetting, Place, Step
from isobole.bench.protocol import SERIES, Papers, Reports, Task
from isobole.bench.setup import Setup
from isobole.bench.transfers import (
    ACROSS,
    BACKFILL,
    COLUMNS,
    KILLER,
    ROWS,
    Supplies,
    crossed,
    drug_transfers,
)
from isobole.errors import InputError
from isobole.wells.schema import PLACE, POSITIVE

STEPS = "steps.csv"

_USUAL_STEPS = {96: 60, 384: 200}
_PERCENTS = (0.1, 0.2, 0.25, 0.5, 1.0, 2.0, 2.5, 5.0)  # Of a well, from one side.
_SPARE_UL = 5
_STEPS = pl.Schema(
    {
        **dict.fromkeys(("batch", "plate"), pl.String),
        "step": pl.Int64,
        **dict.fromkeys(("source", "source_kind", "source_wells"), pl.String),
        "dilution": pl.Float64,
        **dict.fromkeys(("destination", "wells"), pl.String),
        "volume_ul": pl.Float64,
        "instruction": pl.String,
    }
)


def most_steps(setup: Setup) -> int:
    return setup.dispenser.most_steps or _USUAL_STEPS[setup.plate.wells]


def too_many_steps(needed: int, setup: Setup) -> InputError:
    return InputError(
        f"A plate of this round needs at least {needed} pipetting steps, and the cap is "
        f"{most_steps(setup)}. Raise most_steps in the settings.",
        kind="too-many-steps",
    )


def side_volumes(dosing: Dosing) -> dict[str, float]:
    """The nL of each solvent that a well gets from each side."""
    used = pl.concat([dosing.recipes, dosing.positive]).select("solvent", "volume")
    return dict(used.unique("solvent").sort("solvent").iter_rows())


class Hand:
    title, ending, layouts, least_backfill = "pipetting by hand", ".csv", (SERIES,), 0.0
    formats = tuple(_USUAL_STEPS)
    instruction = "Make the dilutions, then follow each plate's pipetting steps."
    reports: Reports | None = None

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def dosing(self, drugs: Sequence[Drug], earlier: Earlier, layout: str, per_well: int) -> Dosing:
        """Each side brings the least plain share of each solvent that the stocks allow."""
        setup, needed = self._setup, dict[str, float]()
        for drug in (*drugs, *killers(setup)):
            own = neat_volume(drug, drug["doses"][-1], setup)
            needed[drug["solvent"]] = max(own, needed.get(drug["solvent"], 0))
        volumes = {}
        for solvent, least in sorted(needed.items()):
            plain = (nl for nl in map(setup.nanolitres, _PERCENTS) if nl >= least * (1 - 1e-9))
            wanted = max(next(plain, least), earlier.levels.get(solvent, 0) / 2)
            volumes[solvent] = max(
                least, min(wanted, setup.nanolitres(setup.limit_percent(solvent)) / 2)
            )
        return in_equal_volumes(drugs, setup, volumes, "that it may bring")

    def transfers(
        self, wells: pl.DataFrame, dosing: Dosing, layout: str, supplies: Supplies
    ) -> pl.DataFrame:
        """A transfer's source is its side. The steps are worked out from those."""
        volumes = side_volumes(dosing)
        check_levels(dosing, {solvent: 2 * nl for solvent, nl in volumes.items()}, self._setup)
        # The positive control comes in one pass, along whichever line it fills.
        in_columns = wells.filter(role=POSITIVE).filter(pl.n_unique("column").over("plate") == 1)
        turned = (pl.col("slot") == KILLER) & pl.col("plate").is_in(in_columns["plate"].to_list())
        drugs = drug_transfers(wells, dosing).with_columns(
            side=pl.when(turned).then(pl.lit(ROWS)).otherwise("side")
        )
        transfers = pl.concat(
            own.with_columns(source_plate=pl.lit(side), source_well="well", prepared=True)
            for _, side, own in crossed(wells, drugs, volumes)
        )
        return transfers.select(COLUMNS).sort(*PLACE, "source_plate", "solvent")

    def papers(
        self, wells: pl.DataFrame, transfers: pl.DataFrame, files: Mapping[str, str]
    ) -> Papers:
        volumes = dict(transfers.select("solvent", "volume").unique().sort("solvent").iter_rows())
        places = wells.select(*PLACE, "row", "column", "role", "batch")
        placed, rows, tasks = places.join(transfers, PLACE, maintain_order="left"), [], []
        for (batch,), day in placed.group_by("batch", maintain_order=True):
            pipetting, own = Pipetting(self._setup, volumes), []
            for (plate,), given in day.group_by("plate", maintain_order=True):
                own += _rows(batch, plate, pipetting.plate(str(plate), *self._sides(given)))
            first = _rows(batch, None, list(pipetting.reservoirs()))
            text = (
                f"Do this just before dosing. The plates called {ROWS} and {ACROSS} are empty "
                f"96-well plates whose wells hold {pipetting.well_ul:,} µL. Seed the cells "
                f"beforehand, in {pipetting.cells_ul:g} µL."
            )
            tasks.append(
                Task(
                    f"Mix the reservoirs for {batch}",
                    text,
                    _shown(pl.DataFrame(first, _STEPS, orient="row")),
                )
            )
            rows += first + own
        steps = pl.DataFrame(rows, _STEPS, orient="row")
        by_plate = {plate: steps.filter(plate=plate) for plate in files}
        text = "Use fresh tips for each liquid, and mix each well before you draw from it."
        return Papers(
            _liquids(steps, transfers),
            {STEPS: steps} | {files[plate]: own for plate, own in by_plate.items()},
            {},
            tasks,
            {plate: Task("Steps", text, _shown(own)) for plate, own in by_plate.items()},
        )

    def _sides(
        self, given: pl.DataFrame
    ) -> tuple[dict[str, dict[Place, Liquid | None]], list[Place]]:
        sides: dict[str, dict[Place, Liquid | None]] = {ROWS: {}, ACROSS: {}}
        about = given.select("source_plate", "row", "column", "slot", *Liquid._fields[:-1])
        for side, row, column, slot, *liquid in about.sort("slot").iter_rows():
            own = Liquid._make([*liquid, slot == KILLER])
            sides[side][row, column] = None if slot == BACKFILL else own
        unseeded = given[:0] if self._setup.controls.positive_name else given.filter(role=POSITIVE)
        return sides, unseeded.select("row", "column").rows()


def _rows(batch: object, plate: object, steps: list[Step]) -> list[tuple[object, ...]]:
    return [
        (
            *(batch, plate, number, step.source, step.source_kind),
            *(
                "; ".join(step.source_wells) or None,
                step.dilution and float(f"{step.dilution:.12g}"),
            ),
            *(step.destination, "; ".join(step.wells) or None, step.volume_ul, str(step)),
        )
        for number, step in enumerate(steps, 1)
    ]


def _shown(steps: pl.DataFrame) -> pl.DataFrame:
    return steps.select(Step="step", Pipette="instruction")


def _liquids(steps: pl.DataFrame, transfers: pl.DataFrame) -> pl.DataFrame:
    """The tubes, the plain solvents and the medium."""
    wells = pl.col("wells").str.count_matches(";").fill_null(0) + 1
    is_supply = (pl.col("source_kind") == FROM_TUBE) | (pl.col("source") == MEDIUM)
    used = (
        steps.filter(is_supply)
        .group_by(drug="source", dilution="dilution")
        .agg(dispensed_ul=(pl.col("volume_ul") * wells).sum())
    )
    about = transfers.select(
        pl.col("dilution").round_sig_figs(12), "drug", "lot", "solvent", "unit", "concentration"
    ).unique(["drug", "dilution"])
    return used.join(about, ["drug", "dilution"], "left", nulls_equal=True).with_columns(
        prepare=True, needed_ul=(pl.col("dispensed_ul") + _SPARE_UL).ceil()
    )
