"""The plates, controls and dispenser. Each setting is declared once, with its explanation."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from isobole.bench.solvents import DMSO, is_aqueous, solvent_name
from isobole.wells.addresses import PLATE_FORMATS, PlateFormat

_AQUEOUS_LIMIT, _ORGANIC_LIMIT = 10.0, 0.5


def setting(default: Any, comment: str, **limits: Any) -> Any:
    return Field(default, description=comment, **limits)


def _only(kind: str, default: Any, comment: str, **limits: Any) -> Any:
    """A setting that one kind of dispenser uses."""
    start = {"echo": "On an Echo", "idot": "On an I.DOT", "hand": "By hand"}[kind]
    return setting(default, f"{start}: {comment}", json_schema_extra={"kinds": [kind]}, **limits)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Plate(Section):
    wells: Literal[96, 384, 1536] = setting(384, "96, 384 or 1536.")
    volume_ul: float = setting(50.0, "The final volume of a well.", gt=0)
    edge: int = setting(0, "Outer rows and columns to leave without drugs or controls.", ge=0)
    exposure_hours: float = setting(
        72.0, "Fixed once a round is planned: another exposure is another campaign.", gt=0
    )
    barcode_prefix: str = setting(
        "",
        "Barcodes are this and a number. If empty, three letters of this campaign's own.",
        pattern=r"^([A-Za-z0-9][A-Za-z0-9_-]*)?$",
    )

    @property
    def shape(self) -> PlateFormat:
        return PLATE_FORMATS[self.wells]


class Controls(Section):
    negative: int = setting(16, "Wells with solvent only, on each free-layout plate.", ge=3)
    positive: int = setting(12, "Wells in which nothing lives.", ge=2)
    positive_name: str = setting(
        "Benzethonium chloride", 'What kills them, in DMSO; "" for wells that get no cells.'
    )
    positive_stock_um: float = setting(100_000.0, "Its stock, in µM.", gt=0)
    positive_dose_um: float = setting(100.0, "Its dose, in µM.", gt=0)
    reference: int = setting(4, "Single agents repeated on every plate, to measure drift.", ge=0)


class Dispensing(Section):
    kind: Literal["echo", "d300e", "idot", "hand"] = setting(
        "echo",
        'What fills the plates: "echo", "d300e", "idot", or "hand" for a multichannel pipette.',
    )
    dmso_limit_percent: float = setting(0.5, "The most DMSO that the cells tolerate.", gt=0)
    dose_tolerance_percent: float = setting(
        10.0, "A stock is diluted where the dispenser would miss a dose by more.", gt=0
    )
    most_steps: int = _only(
        "hand",
        0,
        "the most pipetting steps for a plate. If 0, 60 on 96 wells and 200 on 384.",
        ge=0,
    )
    idot_plate_type: Literal["S.60 Plate", "S.100 Plate", "S.200 Plate"] = _only(
        "idot", "S.100 Plate", 'the source plates, "S.60 Plate", "S.100 Plate" or "S.200 Plate".'
    )
    droplet_nl: float = _only(
        "echo", 2.5, "the droplet. 2.5 on the 550, 555, 650 and 655; 25 on the 525.", gt=0
    )
    largest_transfer_nl: float = _only("echo", 500.0, "a larger transfer is split.", gt=0)
    source_wells: Literal[96, 384, 1536] = _only(
        "echo", 384, "the source plates' format, where their type does not tell."
    )
    source_volume_ul: float = _only(
        "echo", 50.0, "what a full source well holds, unless the drug sheet says.", gt=0
    )
    dead_volume_ul: float = _only("echo", 15.0, "what cannot be drawn from a source well.", ge=0)
    dmso_plate_type: str = _only(
        "echo", "384PP_DMSO2", "the calibration for DMSO. Check it against your instrument's list."
    )
    aqueous_plate_type: str = _only(
        "echo",
        "",
        "the calibration for water, saline and buffers. If empty, 384PP_AQ_BP2, or on the 525 "
        "384PP_AQ_BP.",
    )
    stamp_nl: float = _only(
        "echo",
        100.0,
        "for stamped plates, the volume from each of the row and column plates.",
        gt=0,
    )


class Solvent(Section):
    limit_percent: float | None = Field(default=None, gt=0, le=50)
    plate_type: str = ""


class Setup(Section):
    plate: Plate = Plate()
    controls: Controls = Controls()
    dispenser: Dispensing = Dispensing()
    solvents: dict[str, Solvent] = setting(
        {},
        f"Solvents other than DMSO are limited to {_AQUEOUS_LIMIT:g}% of a well if they are "
        f"aqueous, and otherwise to {_ORGANIC_LIMIT:g}%. To change that, or to name one's "
        "calibration, add a section such as [solvents.ethanol] with limit_percent and plate_type.",
    )

    def percent(self, nanolitres: Any) -> Any:
        """Of a well."""
        return nanolitres / (10 * self.plate.volume_ul)

    def nanolitres(self, percent: float) -> float:
        return percent * 10 * self.plate.volume_ul

    def solvent(self, name: str) -> Solvent:
        own = {solvent_name(key).lower(): value for key, value in self.solvents.items()}
        return own.get(name.lower(), Solvent())

    def limit_percent(self, solvent: str) -> float:
        other = _AQUEOUS_LIMIT if is_aqueous(solvent) else _ORGANIC_LIMIT
        usual = self.dispenser.dmso_limit_percent if solvent == DMSO else other
        return self.solvent(solvent).limit_percent or usual
