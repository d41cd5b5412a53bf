"""The Tecan D300e: its steps, its cassettes, and its protocols in version 3 of their format."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import polars as pl

from isobole.bench import d300e_reports
from isobole.bench.dosing import Dosing, Drug, Earlier, Nozzle, check_levels, in_any_volumes
from isobole.bench.mixing import liquid_names
from isobole.bench.protocol import FREE, Papers, Reports, Task
from isobole.bench.setup import Setup
from isobole.bench.solvents import DMSO, is_aqueous
from isobole.bench.transfers import BACKFILL, COLUMNS, Supplies, drug_transfers, plain
from isobole.errors import InputError, listed
from isobole.notices import warn
from isobole.wells.addresses import PLATE_FORMATS
from isobole.wells.schema import EMPTY, PLACE
from isobole.wells.units import MICROGRAMS_PER_ML, MICROMOLAR

CASSETTES = "cassettes.csv"

_SURFACTANTS = {"tween|polysorbate": 1, "brij": 2, "triton": 3}
_FINE_UP_TO, _MOST_NL, _LEAST_BACKFILL = 3.6, 10_000.0, 1.0
_DILUTIONS = [
    *(100.0**power for power in range(6)),
    *(f * 10.0**p for p in range(11) for f in range(2, 11)),
]
_MOST_PLATES, _MOST_AQUEOUS_PLATES, _MOST_AQUEOUS_WELLS, _MOST_FLUIDS = 32, 4, 1536, 99
_HEADS = {"T8+": 8, "D4+": 4}


class D300e:
    title, ending, layouts, least_backfill = "a D300e", ".hpdd", (FREE,), 0.0
    formats = tuple(PLATE_FORMATS)
    instruction = (
        "Make the dilutions, open each protocol-N.hpdd, and load the cassettes as it asks."
    )
    reports: Reports | None = d300e_reports

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def dosing(self, drugs: Sequence[Drug], earlier: Earlier, layout: str, per_well: int) -> Dosing:
        _check_classes(sorted({drug["solvent"] for drug in drugs}))
        return in_any_volumes(drugs, self._setup, earlier, per_well, Nozzle(_given, _DILUTIONS))

    def transfers(
        self, wells: pl.DataFrame, dosing: Dosing, layout: str, supplies: Supplies
    ) -> pl.DataFrame:
        """The D300e backfills to a plate's fullest well, so the positive control sets the level."""
        totals = drug_transfers(wells, dosing).group_by(*PLACE, "solvent").agg(pl.sum("volume"))
        if wells["plate"].n_unique() > totals["plate"].n_unique():
            raise InputError(
                "A D300e backfills to a plate's fullest well, so a plate with no drug would get no "
                "solvent. Name a positive control in the settings, with positive_name."
            )
        most = dict(totals.group_by("solvent").agg(pl.max("volume")).iter_rows())
        if len(dosing.positive):
            asked = max(most[DMSO], dosing.levels[DMSO])
            most[DMSO] = _given(DMSO, asked + _step(DMSO, asked) / 2 - 1e-6)
            limit = self._setup.nanolitres(self._setup.limit_percent(DMSO))
            if asked <= limit + 1e-6 < most[DMSO]:
                most[DMSO] = _given(DMSO, limit - _step(DMSO, limit) / 2)
        check_levels(dosing, most, self._setup)
        more = (most.get(DMSO, 0) / pl.col("volume")).clip(lower_bound=1)
        positive = dosing.positive.with_columns(
            pl.col("concentration") / more, pl.col("dilution", "volume") * more
        )
        drugs = drug_transfers(wells, dosing._replace(positive=positive))
        if large := drugs.filter(pl.col("volume") > _MOST_NL)["drug"].unique().sort().to_list():
            raise InputError(
                f"A D300e gives a well at most 10 µL of a fluid, and {listed(large)} would need "
                "more. Use a stronger stock, a lower dose or a smaller volume_ul."
            )
        used, parts = wells.filter(pl.col("role") != EMPTY), [drugs]
        for solvent in sorted(most):
            given = drugs.filter(solvent=solvent).group_by(PLACE).agg(pl.sum("volume"))
            own, volume = used.join(given, PLACE, "left"), pl.col("volume").fill_null(0.0)
            own = own.with_columns((volume.max().over("plate") - volume).round(6))
            parts.append(plain(own.filter(pl.col("volume") >= _LEAST_BACKFILL), solvent))
        transfers = pl.concat(parts, how="diagonal_relaxed")
        fluids = transfers.select("slot", "drug", "dilution").unique()
        backfill = pl.when(slot=BACKFILL).then(pl.col("drug") + d300e_reports.BACKFILLED)
        fluids = fluids.with_columns(source_well=backfill.otherwise(liquid_names(" - ")))
        if (count := fluids["source_well"].n_unique()) > _MOST_FLUIDS:
            warn(
                "many-fluids",
                f"The round has {count} fluids, and the D300e's guide advises under 100 in a "
                "protocol. Run the protocols in by_plate if the whole one is slow to open.",
            )
        transfers = transfers.join(fluids, ["slot", "drug", "dilution"], nulls_equal=True)
        transfers = transfers.with_columns(source_plate=pl.lit(d300e_reports.SOURCE), prepared=True)
        return transfers.select(COLUMNS).sort(*PLACE, "slot", "solvent")

    def papers(
        self, wells: pl.DataFrame, transfers: pl.DataFrame, files: Mapping[str, str]
    ) -> Papers:
        texts = {file: self._protocol(wells, transfers, [plate]) for plate, file in files.items()}
        loads = [_cassettes(transfers[:0], "")]
        for number, plates in enumerate(self._runs(wells, transfers), 1):
            name = f"protocol-{number}.hpdd"
            texts[name] = self._protocol(wells, transfers, plates)
            loads.append(_cassettes(transfers.filter(pl.col("plate").is_in(plates)), name))
        heads = pl.concat(loads)
        liquids = heads.with_columns(prepare=True, needed_ul=pl.col("heads") * pl.col("load_ul"))
        tasks = [
            _task(str(name), own)
            for (name,), own in heads.group_by("protocol", maintain_order=True)
        ]
        return Papers(liquids, {CASSETTES: heads}, texts, tasks)

    def _runs(self, wells: pl.DataFrame, transfers: pl.DataFrame) -> Iterator[list[str]]:
        """The plates of each protocol: those of one day, and no more than a fluid may cover."""
        most = _MOST_PLATES
        if (transfers["solvent"] != DMSO).any():
            most = min(_MOST_AQUEOUS_PLATES, _MOST_AQUEOUS_WELLS // self._setup.plate.wells)
        days = wells.group_by("batch", maintain_order=True).agg(
            pl.col("plate").unique(maintain_order=True)
        )
        for plates in days["plate"].to_list():
            yield from (plates[start : start + most] for start in range(0, len(plates), most))

    def _protocol(self, wells: pl.DataFrame, transfers: pl.DataFrame, plates: list[str]) -> str:
        setup, shape, root = self._setup, self._setup.plate.shape, Element("Protocol")
        wells = wells.filter(pl.col("plate").is_in(plates), pl.col("role") != EMPTY)
        transfers = transfers.join(
            wells.select(*PLACE, "row", "column"), PLACE, maintain_order="left"
        )
        # A fluid's numbers are in the protocol's unit. Only their ratio decides a volume.
        scale = pl.when(unit=MICROGRAMS_PER_ML).then(1000).otherwise(1)
        drugs = transfers.filter(pl.col("slot") != BACKFILL).with_columns(
            pl.col("dose", "concentration") * scale, id=pl.col("source_well").rank("dense") - 1
        )
        _fields(root, Version=3, VolumeUnit="nL", ConcentrationUnit=MICROMOLAR)
        _fields(root, MolarityConcentrationUnit=MICROMOLAR, MassConcentrationUnit="ng_mL")
        fluids = SubElement(root, "Fluids")
        for fluid in drugs.unique("id").sort("id").iter_rows(named=True):
            _fields(
                SubElement(fluids, "Fluid", ID=str(fluid["id"])),
                Name=fluid["source_well"],
                ByVol=False,
                Concentration=fluid["concentration"],
                ConcentrationUnit="ng_mL" if fluid["unit"] == MICROGRAMS_PER_ML else MICROMOLAR,
                ClassID=_class_of(fluid["solvent"]),
            )
        _fields(root, ShakePerFluid=False, ShakePlateDuration=5, ShakePerWell=True)
        _fields(root, ShakeThresholdVolume=100, BackfillOrder="Last", BackfillNoDispense=False)
        all_plates, backfills = SubElement(root, "Plates"), SubElement(root, "Backfills")
        for number, name in enumerate(plates):
            own, plate = transfers.filter(plate=name), SubElement(all_plates, "Plate")
            added = (
                own.group_by("well")
                .agg(pl.sum("volume"))
                .select(pl.max("volume").fill_null(0))
                .item()
            )
            _fields(plate, PlateType=f"Default{shape.wells}", Rows=shape.rows, Cols=shape.columns)
            _fields(plate, Name=name, AssayVolume=1000 * setup.plate.volume_ul - added)
            _fields(plate, DMSOLimit=setup.limit_percent(DMSO) / 100, DontShake=False)
            filled = SubElement(plate, "Wells")
            # A drug that is set against itself may come twice from one fluid.
            doses = drugs.filter(plate=name).group_by("row", "column", "id").agg(pl.sum("dose"))
            doses = doses.sort(pl.all()).group_by("row", "column", maintain_order=True).all()
            for row, column, ids, amounts in doses.iter_rows():
                well = SubElement(filled, "Well", Row=str(row - 1), Col=str(column - 1))
                for fluid_id, amount in zip(ids, amounts, strict=True):
                    SubElement(well, "Fluid", ID=str(fluid_id)).text = _text(amount)
            SubElement(plate, "Randomize")
            for solvent in own["solvent"].unique().sort():
                kind = {"ClassID": str(_class_of(solvent)), "Type": "ToMaxVolume"}
                places = SubElement(SubElement(backfills, "Backfill", kind), "Wells")
                for row, column in wells.filter(plate=name).select("row", "column").iter_rows():
                    SubElement(places, "Well", P=str(number), R=str(row - 1), C=str(column - 1))
        indent(root)
        return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _fields(parent: Element, **values: object) -> None:
    for name, value in values.items():
        SubElement(parent, name).text = _text(value)


def _text(value: object) -> str:
    return f"{value:.13G}" if isinstance(value, float) else str(value)


def _step(solvent: str, nanolitres: float) -> float:
    fine, coarse = (0.02, 0.4) if solvent == DMSO else (0.011, 0.56)
    return fine if nanolitres <= _FINE_UP_TO else coarse


def _given(solvent: str, nanolitres: float) -> float:
    step = _step(solvent, nanolitres)
    return round(round(nanolitres / step) * step, 6)


def _class_of(solvent: str) -> int | None:
    if solvent == DMSO:
        return 0
    found = (n for name, n in _SURFACTANTS.items() if re.search(name, solvent, re.I))
    number = next(found, None) if is_aqueous(solvent) else None
    return number and number + 3 * ("glycerol" in solvent.lower())


def _check_classes(solvents: list[str]) -> None:
    classes: dict[int, str] = {}
    for solvent in solvents:
        if (number := _class_of(solvent)) is None:
            raise InputError(
                f"A D300e cannot dispense {solvent} as it is. It takes DMSO, or water and buffers "
                "with 0.3% Tween 20, or 0.1% Brij 35 or Triton X-100. Dissolve the drug in one of "
                'those, and give that as its solvent in the drug sheet, as in "PBS + Tween 20".',
                kind="calibration",
            )
        if classes.setdefault(number, solvent) != solvent:
            raise InputError(
                f"A D300e backfills {classes[number]} and {solvent} as one liquid. Dissolve their "
                "drugs in one of the two, and give that as the solvent in the drug sheet.",
                kind="calibration",
            )


def _cassettes(transfers: pl.DataFrame, protocol: str) -> pl.DataFrame:
    """The heads that each fluid takes, and the µL to load in each of them."""
    used, coarse = pl.col("dispensed_ul"), pl.col("least") >= 1
    is_large, is_dmso = coarse & (used > 20), pl.col("solvent") == DMSO
    heads = (used / pl.when(is_large).then(200).when(coarse).then(20).otherwise(10)).ceil()
    each = used / heads
    load = (
        pl.when(is_large).then((1.25 * each + 15).clip(lower_bound=50))
        .when(is_dmso).then((each / 0.87 + 0.3).clip(lower_bound=2))
        .otherwise((each / 0.87 + 2.8).clip(lower_bound=4))
    )  # fmt: skip
    about = ("drug", "concentration", "unit", "solvent", "dilution", "lot")
    return (
        transfers.group_by(fluid="source_well")
        .agg(pl.first(*about), least=pl.min("volume"), dispensed_ul=pl.sum("volume") / 1000)
        .sort(pl.col("dilution").is_null(), "fluid")
        .select(
            pl.lit(protocol).alias("protocol"),
            *("fluid", *about, used.round(4)),
            cassette=pl.when(is_large).then(pl.lit("D4+")).otherwise(pl.lit("T8+")),
            heads=heads.cast(pl.Int64),
            load_ul=(10 * load).ceil() / 10,
        )
    )


def _task(protocol: str, heads: pl.DataFrame) -> Task:
    counts = heads.group_by("cassette").agg(pl.sum("heads")).sort("cassette", descending=True)
    needed = " and ".join(f"{math.ceil(n / _HEADS[kind])} {kind}" for kind, n in counts.iter_rows())
    text = (
        f"Cassettes needed: {needed}. Enter each plate's barcode as its Plate ID, and do not "
        "randomise again. Where the D300e asks for another load, give that."
    )
    others = heads.filter(~pl.col("unit").is_in([MICROMOLAR, MICROGRAMS_PER_ML]))
    if names := [
        f"{drug} is in {unit}" for drug, unit in others["drug", "unit"].unique().sort("drug").rows()
    ]:
        text += f" {listed(names)}, which the D300e shows as µM. The volumes are right."
    shown = {"fluid": "Fluid", "cassette": "Cassette", "heads": "Heads", "load_ul": "µL in each"}
    return Task(f"Load the cassettes for {protocol}", text, heads.select(*shown).rename(shown))
