"""The doses that a dispenser can really give, and from which dilution of each stock."""

import math
from collections.abc import Iterable
from typing import Any

import polars as pl

from isobole.bench.setup import Setup
from isobole.errors import InputError, listed
from isobole.wells.levels import LEVEL_RATIO
from isobole.wells.units import MICROMOLAR

DMSO = "DMSO"
Drug = dict[str, Any]

RECIPES = pl.Schema(
    {
        "drug": pl.String,
        "dose": pl.Float64,
        "unit": pl.String,
        "lot": pl.String,
        "solvent": pl.String,
        "concentration": pl.Float64,
        "dilution": pl.Float64,
        "volume": pl.Float64,
    }
)
"""A treatment, and how to make it: `volume` nL of a source at `concentration`."""

_TENFOLD = [10.0**power for power in range(10)]
_DILUTIONS = _TENFOLD + [step * factor for factor in _TENFOLD for step in (2, 5)]
_STEP = 3.0
_CURVE_DOSES = 8


def recipes(drugs: Iterable[Drug], setup: Setup, *, stamped: bool = False) -> pl.DataFrame:
    """A row for each drug and dose, in order. `dose` is the one achieved."""
    rows = []
    for drug in drugs:
        last = 0.0
        for wanted in drug["doses"]:
            dilution, volume = (_stamp if stamped else _droplets)(drug, wanted, setup)
            source = float(f"{drug['stock'] / dilution:.12g}")
            dose = float(f"{source * volume / (1000 * setup.plate.volume_ul):.12g}")
            if dose > last * LEVEL_RATIO:
                about = drug["unit"], drug["lot"], drug["solvent"]
                rows.append((drug["drug"], dose, *about, source, dilution, volume))
                last = dose
    return pl.DataFrame(rows, RECIPES, orient="row")


def positive_control(setup: Setup, *, stamped: bool = False) -> pl.DataFrame:
    """Its recipe; none where the positive controls are wells without cells."""
    controls = setup.controls
    drug = {
        "drug": controls.positive_name,
        "stock": controls.positive_stock_um,
        "doses": [controls.positive_dose_um] if controls.positive_name else [],
        "unit": MICROMOLAR,
        "lot": None,
        "solvent": DMSO,
    }
    return recipes([drug], setup, stamped=stamped)


def for_curves(drug: Drug) -> Drug:
    """With doses for a single-agent curve: its own, and threefold steps above and below them."""
    doses, top = list(drug["doses"]), drug["top_dose"] or 0
    while top > 1.5 * drug["doses"][-1]:
        doses.append(top)
        top /= _STEP
    return with_doses(drug | {"doses": sorted(doses)}, max(_CURVE_DOSES, len(doses)))


def with_doses(drug: Drug, count: int) -> Drug:
    """With its highest `count` doses, continued downwards where it has fewer."""
    doses = drug["doses"][-count:]
    lower = [float(f"{doses[0] / _STEP**n:.2g}") for n in range(count - len(doses), 0, -1)]
    return drug | {"doses": lower + doses}


def dmso_volume(volume: str = "volume", solvent: str = "solvent") -> pl.Expr:
    return pl.when(pl.col(solvent) == DMSO).then(volume).otherwise(0.0)


def usual_dmso(library: pl.DataFrame) -> float:
    """The most nL that any pair needs. Every round is filled to it, so that rounds compare."""
    return float(library.group_by("drug").agg(dmso_volume().max())["volume"].top_k(2).sum())


def check_dmso(used: pl.DataFrame, nanolitres: float, setup: Setup) -> None:
    limit, percent = setup.dispenser.dmso_limit_percent, setup.dmso_percent(nanolitres)
    if percent > limit * (1 + 1e-9):
        largest = used.filter(solvent=DMSO).sort("volume", descending=True)
        rows = largest.unique("drug", keep="first", maintain_order=True).head(2)
        needs = (
            f"{row['drug']} at {row['dose']:g} {row['unit']} needs {row['volume']:g} nL"
            for row in rows.iter_rows(named=True)
        )
        raise InputError(
            f"Wells would hold {percent:.3g}% DMSO, and the limit is {limit:g}%: {listed(needs)}. "
            "Use stronger stocks or lower doses, or raise dmso_limit_percent in the settings."
        )


def _droplets(drug: Drug, dose: float, setup: Setup) -> tuple[float, float]:
    """The first round dilution at which whole droplets are near enough, or else an exact one."""
    dispenser, well = setup.dispenser, 1000 * setup.plate.volume_ul
    half_the_limit = well * dispenser.dmso_limit_percent / 200
    if dose > drug["stock"] / 10:
        raise _too_weak(drug, dose, "a tenth of the well")
    undiluted, droplet = dose / drug["stock"] * well, dispenser.droplet_nl
    for dilution in _DILUTIONS:
        volume = max(1, round(undiluted * dilution / droplet)) * droplet
        error = round(100 * abs(volume / (undiluted * dilution) - 1), 9)
        if error <= dispenser.dose_tolerance_percent and (
            dilution == 1 or volume <= half_the_limit
        ):
            return dilution, volume
    volume = math.ceil(undiluted / droplet) * droplet
    return volume / undiluted, volume


def _stamp(drug: Drug, dose: float, setup: Setup) -> tuple[float, float]:
    volume = setup.dispenser.stamp_nl
    dilution = drug["stock"] * volume / (dose * 1000 * setup.plate.volume_ul)
    if dilution < 1 - 1e-9:
        raise _too_weak(drug, dose, f"the {volume:g} nL of stamp_nl")
    return dilution, volume


def _too_weak(drug: Drug, dose: float, volume: str) -> InputError:
    return InputError(
        f"{drug['drug']} at {dose:g} {drug['unit']} would need more than {volume} from its stock "
        f"of {drug['stock']:g} {drug['unit']}. Check their units, or use a stronger stock."
    )
