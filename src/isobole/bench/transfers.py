"""From placed wells to transfers: how much of what goes to each well, from which source well."""

import math
import re
from collections.abc import Iterator
from itertools import count, product
from typing import NamedTuple

import polars as pl

from isobole.bench.dosing import Dosing, Drug, check_levels, dmso_volume
from isobole.bench.echo import Labware, labware
from isobole.bench.setup import Setup
from isobole.bench.solvents import DMSO
from isobole.errors import InputError, listed
from isobole.remedies import Option
from isobole.wells.addresses import PlateFormat, well_name
from isobole.wells.schema import EMPTY, POSITIVE, TREATED

BACKFILL, KILLER = 0, 3
"""The `slot` of the solvent and of the positive control. Slots 1 and 2 are the well's drugs."""

_COLUMNS = (
    *("plate", "well", "slot", "drug", "dose", "unit", "lot", "solvent"),
    *("concentration", "dilution", "volume", "source_plate", "source_well", "prepared"),
)
_PLACE = ["plate", "well"]


class Supplies(NamedTuple):
    """What a round is made from."""

    setup: Setup
    round: int
    drugs: pl.DataFrame
    drawn: dict[tuple[str, str], float]
    """The nL taken from each drug's source wells since they were filled."""


def free_transfers(wells: pl.DataFrame, dosing: Dosing, supplies: Supplies) -> pl.DataFrame:
    """Every well that is used, controls included, gets the same amount of each solvent."""
    drugs, used = _drug_transfers(wells, dosing), wells.filter(pl.col("role") != EMPTY)
    parts, levels = [drugs], {}
    for solvent, least in dosing.levels.items():
        given = drugs.filter(solvent=solvent).group_by(_PLACE).agg(pl.sum("volume"))
        levels[solvent] = max([least, *given["volume"].top_k(1)])
        backfill = used.join(given, _PLACE, "left", maintain_order="left").with_columns(
            volume=(levels[solvent] - pl.col("volume").fill_null(0.0)).round(6)
        )
        parts.append(_plain(backfill.filter(pl.col("volume") > 0), solvent))
    check_levels(dosing, levels, supplies.setup)
    return _with_sources(pl.concat(parts, how="diagonal_relaxed"), supplies).select(_COLUMNS)


def stamped_transfers(wells: pl.DataFrame, dosing: Dosing, supplies: Supplies) -> pl.DataFrame:
    """Each well gets the same well of a row plate and a column plate for each solvent."""
    setup, drugs = supplies.setup, _drug_transfers(wells, dosing)
    check_levels(dosing, dosing.levels, setup)
    used = wells.filter(pl.col("role") != EMPTY).with_columns(volume=setup.dispenser.stamp_nl)
    controls, stamps = used.filter(pl.col("role") != TREATED), []
    for solvent, (side, name) in product(dosing.levels, (("first", "ROWS"), ("second", "COLUMNS"))):
        own = drugs.filter(side=side, solvent=solvent)
        plain = _plain(used.join(own, _PLACE, "anti"), solvent)
        whole = pl.concat([own, plain], how="diagonal_relaxed")
        start = f"R{supplies.round:02}-" + ("" if solvent == DMSO else f"{_label(solvent)}-")
        together = _on_stamps(whole, start + name)
        treated = _on_stamps(whole.join(controls, _PLACE, "anti"), start + name)
        # Controls differ from plate to plate, which must not stop plates from sharing a stamp.
        if 0 < treated["source_plate"].n_unique() < together["source_plate"].n_unique():
            stamps += [
                treated,
                _on_stamps(whole.join(controls, _PLACE, "semi"), start + "CONTROLS"),
            ]
        else:
            stamps.append(together)
    transfers = pl.concat(stamps).select(_COLUMNS).sort("plate", "source_plate", "well")
    for solvent in dosing.levels:
        drawn = transfers.filter(solvent=solvent).group_by("source_plate", "source_well")
        plate = labware(solvent, setup)
        if drawn.agg(pl.sum("volume"))["volume"].gt(1000 * (plate.most - plate.dead)).any():
            raise InputError(
                f"A stamp's wells cannot hold enough in {plate.name}. Plan fewer copies."
            )
    return transfers


def _on_stamps(transfers: pl.DataFrame, name: str) -> pl.DataFrame:
    """Plates that get the very same share a source plate."""
    contents = pl.format("{} {} {}", "well", "drug", pl.col("dose").fill_null(0))
    number = contents.str.join("\n").over("plate").rank("dense").cast(pl.String)
    placed = {"source_plate": name + number, "source_well": pl.col("well")}
    return transfers.sort(_PLACE).with_columns(**placed, prepared=True)


def with_contents(wells: pl.DataFrame, transfers: pl.DataFrame, setup: Setup) -> pl.DataFrame:
    """The plate map: the wells with their drugs, doses and percent DMSO."""
    for slot in (1, 2):
        named = (pl.col(name).alias(f"{name}{slot}") for name in ("drug", "dose", "unit", "lot"))
        own = transfers.filter(slot=slot).select(*_PLACE, *named)
        wells = wells.join(own, _PLACE, "left", maintain_order="left")
    dmso = transfers.group_by(_PLACE).agg(dmso_percent=setup.percent(dmso_volume().sum()))
    wells = wells.join(dmso, _PLACE, "left", maintain_order="left").drop("first", "second")
    return wells.with_columns(pl.col("dose1", "dose2", "dmso_percent").fill_null(0.0))


def _drug_transfers(wells: pl.DataFrame, dosing: Dosing) -> pl.DataFrame:
    numbered = dosing.recipes.with_row_index("treatment", 1).cast({"treatment": pl.Int64})
    slots = {"first": pl.lit(1), "second": 1 + (pl.col("first") > 0).cast(pl.Int32)}
    parts = [
        wells.select(*_PLACE, slot=slot, side=pl.lit(side), treatment=side)
        .join(numbered, "treatment", maintain_order="left")
        .drop("treatment")
        for side, slot in slots.items()
    ]
    killed = wells.filter(role=POSITIVE).select(*_PLACE, slot=KILLER, side=pl.lit("second"))
    return pl.concat([*parts, killed.join(dosing.positive, how="cross")], how="vertical_relaxed")


def _plain(wells: pl.DataFrame, solvent: str) -> pl.DataFrame:
    name = pl.lit(solvent)
    return wells.select(*_PLACE, "volume", slot=BACKFILL, drug=name, solvent=name)


def _label(solvent: str) -> str:
    return re.sub("[^A-Z0-9]", "", solvent.upper()) or "SOLVENT"


def _with_sources(transfers: pl.DataFrame, supplies: Supplies) -> pl.DataFrame:
    """Stocks come from the drug sheet's wells. The rest is laid out on plates for this round."""
    stocks = {drug["drug"]: drug for drug in supplies.drugs.iter_rows(named=True)}
    plates = {s: labware(s, supplies.setup) for s in transfers["solvent"].unique()}
    spare = {
        _label(solvent): _source_wells(f"R{supplies.round:02}-{_label(solvent)}", plate.shape)
        for solvent, plate in sorted(plates.items())
    }
    liquid = ["is_drug", "drug", "dilution"]
    transfers = transfers.with_columns(is_drug=pl.col("slot").is_in([1, 2])).sort(*liquid, *_PLACE)
    sources, short = [], []
    liquids = transfers.group_by(liquid, maintain_order=True).agg(pl.first("solvent"), "volume")
    for is_drug, name, dilution, solvent, volumes in liquids.iter_rows():
        plate, drug = plates[solvent], stocks[name] if is_drug and dilution == 1 else None
        if not drug or not drug["source_wells"]:
            if max(volumes) > (usable := 1000 * (plate.full - plate.dead)):
                raise InputError(
                    f"A source well of {plate.name} cannot supply {max(volumes):g} nL of {name}. "
                    "Raise source_volume_ul in the settings, or use a larger type of plate."
                )
            wells = ((*place, usable) for place in spare[_label(solvent)])
            sources += [(*place, True) for place in _drawn_from(wells, volumes)]
            continue
        own = _stock_wells(drug, plate, supplies)
        places = list(_drawn_from(iter(own), volumes))
        sources += [(*place, False) for place in places]
        if len(places) < len(volumes):
            left = sum(max(0, volume) for _, _, volume in own)
            short.append(f"{name} needs {sum(volumes) / 1000:.3g} µL and has {left / 1000:.3g}")
    if short:
        raise InputError(
            f"Source wells would run dry: {listed(short, most=5)}, above the dead volume. Refill "
            "them and add that with ",
            Option("refilled", "all"),
            ", give more source wells, or retire the drug.",
        )
    found = pl.DataFrame(sources, ["source_plate", "source_well", "prepared"], orient="row")
    # The Echo changes source plates least in this order.
    return transfers.hstack(found).sort("source_plate", "plate", "source_well", "well")


def _stock_wells(drug: Drug, plate: Labware, supplies: Supplies) -> list[tuple[str, str, float]]:
    """Each of a drug's source wells, with the nL that can still be drawn from it."""
    if (full := drug["volume_ul"] or plate.full) > plate.most:
        raise InputError(
            f"{drug['drug']} has a volume_ul of {full:g}, and a well of {plate.name} holds at most "
            f"{plate.most:g} µL. Correct the drug sheet, or the plate type in the settings.",
            kind="labware",
        )
    usable, name = 1000 * (full - plate.dead), drug["drug"]
    return [
        (drug["source_plate"], well, usable - supplies.drawn.get((name, well), 0))
        for well in drug["source_wells"]
    ]


def _drawn_from(
    wells: Iterator[tuple[str, str, float]], volumes: list[float]
) -> Iterator[tuple[str, str]]:
    """The source of each volume, for as long as the wells last."""
    plate, well, left = "", "", 0.0
    for volume in volumes:
        while left < volume:
            plate, well, left = next(wells, ("", "", math.inf))
        if not plate:
            return
        left -= volume
        yield plate, well


def _source_wells(name: str, shape: PlateFormat) -> Iterator[tuple[str, str]]:
    for number in count(1):
        for row, column in product(range(shape.rows), range(shape.columns)):
            yield f"{name}{number}", well_name(row + 1, column + 1)
