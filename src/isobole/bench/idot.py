"""The Dispendix I.DOT, and the eight-column protocols of Assay Studio 1.7 to 1.10."""

import csv
import io
from collections.abc import Mapping, Sequence
from datetime import datetime

import polars as pl

from isobole.bench.dosing import Dosing, Drug, Earlier, Nozzle, in_any_volumes
from isobole.bench.mixing import liquid_names
from isobole.bench.protocol import FREE, SOURCES, Papers, Reports, refuse_formulas, short_well
from isobole.bench.setup import Setup
from isobole.bench.sources import Labware, source_plates, source_task, with_sources
from isobole.bench.transfers import Supplies, backfilled
from isobole.wells.addresses import PLATE_FORMATS

PROTOCOL = "idot_protocol.csv"

_LEAST_NL = {"S.60 Plate": 8.0, "S.100 Plate": 8.0, "S.200 Plate": 30.0}
_WELL_UL, _DEAD_UL = 80.0, 2.0
_PRIMING_UL = 0.3  # Three shots of 100 nL into the waste tube, before each plate.
_DILUTIONS = [first * 10.0**power for first in (1, 5, 2, 3) for power in range(12)]
_WIDTH = 8
_OPTIONS = (
    *("DispenseToWaste=True", "DispenseToWasteCycles=3", "DispenseToWasteVolume=1e-07"),
    *("UseDeionisation=True", "OptimizationLevel=ReorderAndParallel"),
    *("WasteErrorHandlingLevel=Ask", "SaveLiquids=Ask"),
)


class Idot:
    # Writers disagree on the names of a 1536-well plate's rows.
    title, ending, layouts, formats = "an I.DOT", ".csv", (FREE,), (96, 384)
    instruction = (
        f"Make the dilutions, fill the source wells, and import {PROTOCOL} in Assay Studio."
    )
    reports: Reports | None = None

    def __init__(self, setup: Setup) -> None:
        self._setup, self._type = setup, setup.dispenser.idot_plate_type
        self.least_backfill = _LEAST_NL[self._type]

    def dosing(self, drugs: Sequence[Drug], earlier: Earlier, layout: str, per_well: int) -> Dosing:
        least = self.least_backfill
        nozzle = Nozzle(lambda _, nl: round(nl, 2) * (nl > least - 1e-6), _DILUTIONS, least)
        return in_any_volumes(drugs, self._setup, earlier, per_well, nozzle)

    def transfers(
        self, wells: pl.DataFrame, dosing: Dosing, layout: str, supplies: Supplies
    ) -> pl.DataFrame:
        """Source plates are filled for each round, so the drug sheet's wells play no part."""
        transfers = backfilled(wells, dosing, self._setup, self.least_backfill)
        fresh = supplies._replace(drugs=supplies.drugs[:0])
        return with_sources(transfers, fresh, self._labware(transfers))

    def _labware(self, transfers: pl.DataFrame) -> dict[str, Labware]:
        plate = Labware(self._type, PLATE_FORMATS[96], _DEAD_UL, _WELL_UL, _WELL_UL, _PRIMING_UL)
        return dict.fromkeys(transfers["solvent"].unique(), plate)

    def papers(
        self, wells: pl.DataFrame, transfers: pl.DataFrame, files: Mapping[str, str]
    ) -> Papers:
        sources = source_plates(transfers, self._labware(transfers))
        named = sources.select("source_plate", "source_well", liquid=liquid_names())
        transfers = transfers.join(named, ["source_plate", "source_well"], maintain_order="left")
        for name in ("liquid", "plate"):
            refuse_formulas(transfers[name])
        by_plate = transfers.partition_by("plate", as_dict=True)
        texts = {
            file: self._protocol(plate, by_plate.get((plate,), transfers[:0]))
            for plate, file in files.items()
        }
        whole = self._protocol(wells["batch"].first() or "round", transfers)
        return Papers(
            sources, {SOURCES: sources}, {PROTOCOL: whole} | texts, [source_task(sources)]
        )

    def _protocol(self, name: object, transfers: pl.DataFrame) -> str:
        now, target = datetime.now(), f"MWP {self._setup.plate.wells}"
        rows: list[Sequence[object]] = [
            (name, "1.7.2021.1019", "isobole", f"{now:%m/%d/%Y}", f"{now:%H:%M}")
        ]
        for (source, plate), own in transfers.group_by(
            "source_plate", "plate", maintain_order=True
        ):
            own = own.select(short_well("source_well"), short_well("well"), "volume", "liquid")
            rows += [
                (self._type, source, "", f"{_WELL_UL / 1e6:g}", target, plate, "", "Waste Tube"),
                _OPTIONS,
                ("Source Well", "Target Well", "Volume [uL]", "Liquid Name"),
                *((*wells, f"{nl / 1000:.10g}", liquid) for *wells, nl, liquid in own.iter_rows()),
            ]
        text = io.StringIO()
        csv.writer(text).writerows((*row, *[""] * (_WIDTH - len(row))) for row in rows)
        return text.getvalue()
