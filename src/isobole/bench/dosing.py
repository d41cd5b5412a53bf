"""The doses that a dispenser can really give, and from which dilution of each stock."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from typing import Any, NamedTuple

import polars as pl

from isobole.bench.dilutions import Want, count, least_cap, sources
from isobole.bench.setup import Setup
from isobole.bench.solvents import DMSO
from isobole.errors import InputError, listed
from isobole.wells.levels import LEVEL_RATIO
from isobole.wells.units import MICROMOLAR

Drug = dict[str, Any]
Recipe = tuple[Any, ...]
Levels = Mapping[str, float]
"""The nL of each solvent that every well is filled to."""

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

STEP = 3.0
CURVE_DOSES = 8


class Dosing(NamedTuple):
    recipes: pl.DataFrame
    """A row for each drug and dose, in order. `dose` is the one achieved."""
    positive: pl.DataFrame
    """The positive control's recipe; none where those wells get no cells."""
    levels: Levels


class Nozzle(NamedTuple):
    given: Callable[[str, float], float]
    """The nL of a solvent that it gives when asked for so many; 0 if that is too little."""
    dilutions: Sequence[float]
    """The factors to try, in order."""
    spare: float = 0.0
    """The least backfill, for which the fullest well leaves room."""


class Made(NamedTuple):
    """A dose that an earlier round achieved."""

    stock: float
    dose: float
    firm: bool
    """Whether it must be kept even at the cost of a dilution, as doses in combinations must."""


@dataclass(frozen=True)
class Earlier:
    """What a round keeps from those before it, so that they compare."""

    levels: Levels = field(default_factory=dict)
    settled: bool = False
    """Whether the levels may rise only where an undiluted stock needs it."""
    doses: Mapping[str, Sequence[Made]] = field(default_factory=dict)


def in_droplets(
    drugs: Iterable[Drug], setup: Setup, earlier: Earlier, *, per_well: int = 2
) -> Dosing:
    """The fewest dilutions that the solvents' limits allow, and with those the least solvent."""
    drugs, deadly = list(drugs), killers(setup)
    by_solvent = defaultdict(list)
    for drug in drugs:
        by_solvent[drug["solvent"]].append(drug)
    droplet, levels, made = setup.dispenser.droplet_nl, {}, {}
    for solvent in dict.fromkeys([DMSO, *by_solvent]):
        own, limit = by_solvent[solvent], _droplets_in(setup.limit_percent(solvent), setup)
        # Water is harmless, but saving a dilution is not worth microlitres of backfill a well.
        room = min(limit, _droplets_in(setup.limit_percent(DMSO), setup))
        least = min(limit, round(earlier.levels.get(solvent, 0) / droplet))
        fixed = least if earlier.settled and least else None
        choices = [
            _choices(drug, setup, earlier.doses.get(drug["drug"], ()), limit) for drug in own
        ]
        floors = [max(want.fewest_droplets for want in one[-1]) for one in choices]
        caps = _shares(floors, fixed or max(least, room * per_well // 2), per_well)
        wants = [_fewest(one, cap) for one, cap in zip(choices, caps, strict=True)]
        caps = list(map(least_cap, wants, caps))
        if solvent == DMSO and deadly:
            least = max(least, _choices(deadly[0], setup, (), limit)[0][0].fewest_droplets)
        level = max(least, sum(nlargest(per_well, caps)))
        levels[solvent] = level * droplet
        # Up to the level, solvent costs nothing: it would be backfilled anyway.
        for drug, one, cap in zip(own, wants, _shares(caps, level, per_well), strict=True):
            made[drug["drug"]] = _rows(drug, one, cap, setup)
    positive = [
        row
        for drug in deadly
        for row in _rows(
            drug, _choices(drug, setup, (), 0)[0], round(levels[DMSO] / droplet), setup
        )
    ]
    rows = [row for drug in drugs for row in made[drug["drug"]]]
    return Dosing(_frame(rows), _frame(positive), {s: nl for s, nl in levels.items() if nl})


def in_stamps(drugs: Sequence[Drug], setup: Setup) -> Dosing:
    """Every treatment has its own dilution, of which every well gets the same volume."""
    volume, droplet = setup.dispenser.stamp_nl, setup.dispenser.droplet_nl
    if not math.isclose(round(volume / droplet) * droplet, volume):
        raise InputError(
            f"stamp_nl is {volume:g}, which is no whole number of {droplet:g} nL droplets. Set it "
            f"to {max(1, round(volume / droplet)) * droplet:g} in the settings."
        )

    solvents = sorted({drug["solvent"] for drug in (*drugs, *killers(setup))})
    return in_equal_volumes(drugs, setup, dict.fromkeys(solvents, volume), "of stamp_nl")


def in_equal_volumes(drugs: Sequence[Drug], setup: Setup, volumes: Levels, why: str) -> Dosing:
    """Each dose is the same nL of a dilution of its own, and a well takes two such volumes."""

    def diluted(drug: Drug, dose: float) -> Recipe:
        volume = volumes[drug["solvent"]]
        dilution = volume / neat_volume(drug, dose, setup)
        if dilution < 1 - 1e-9:
            raise _too_weak(drug, dose, f"the {volume:g} nL {why}")
        return _row(drug, dilution, volume, setup)

    recipes, positive = (
        _frame([diluted(drug, dose) for drug in some for dose in _distinct(drug["doses"])])
        for some in (drugs, killers(setup))
    )
    return Dosing(recipes, positive, {solvent: 2 * nl for solvent, nl in volumes.items()})


def in_any_volumes(
    drugs: Sequence[Drug], setup: Setup, earlier: Earlier, per_well: int, nozzle: Nozzle
) -> Dosing:
    """For a dispenser with fine steps. Each dose comes from the first dilution that can give it.

    That does not depend on the drug's other doses, so every round achieves the same ones.
    """
    tolerance = setup.dispenser.dose_tolerance_percent / 100

    def made(drug: Drug) -> Iterator[Recipe]:
        solvent, doses = drug["solvent"], _distinct(drug["doses"])
        if doses[-1] > drug["stock"] / 10:
            raise _too_weak(drug, doses[-1], "a tenth of the well")
        room = (setup.nanolitres(min(map(setup.limit_percent, (solvent, DMSO)))) - nozzle.spare) / 2
        for below, dose, above in zip([0, *doses], doses, [*doses[1:], math.inf], strict=False):
            # Doses that lie close together must stay two.
            gap = math.sqrt(min(above / dose, dose / below if below else math.inf) / LEVEL_RATIO)
            neat, allowed = neat_volume(drug, dose, setup), min(tolerance, 1 - 1 / gap) + 1e-9
            tried = ((f, nozzle.given(solvent, neat * f)) for f in nozzle.dilutions)
            true = [(f, nl) for f, nl in tried if nl and abs(nl / (neat * f) - 1) <= allowed]
            if not true:
                raise InputError(
                    f"No dilution of {drug['drug']} gives {dose:g} {drug['unit']} closely enough. "
                    "Check the dose's unit, or raise the setting dose_tolerance_percent."
                )
            fitting = (one for one in true if one[0] == 1 or one[1] <= room)
            yield _row(drug, *next(fitting, min(true, key=lambda one: one[1])), setup)

    recipes, positive = (
        _frame([row for drug in some for row in made(drug)]) for some in (drugs, killers(setup))
    )
    levels = {}
    for solvent in sorted({*recipes["solvent"], *positive["solvent"]}):
        tops = recipes.filter(solvent=solvent).group_by("drug").agg(pl.max("volume"))["volume"]
        needed = max([sum(nlargest(per_well, tops)), *positive.filter(solvent=solvent)["volume"]])
        kept = min(earlier.levels.get(solvent, 0), setup.nanolitres(setup.limit_percent(solvent)))
        levels[solvent] = round(max(kept, needed + nozzle.spare), 6)
    return Dosing(recipes, positive, levels)


def neat_volume(drug: Drug, dose: float, setup: Setup) -> float:
    """The nL of the stock that give a dose."""
    return setup.nanolitres(100 * dose / drug["stock"])


def check_levels(dosing: Dosing, levels: Levels, setup: Setup) -> None:
    for solvent, nanolitres in levels.items():
        limit, percent = setup.limit_percent(solvent), setup.percent(nanolitres)
        if percent <= limit * (1 + 1e-9):
            continue
        used = pl.concat([dosing.recipes, dosing.positive]).filter(solvent=solvent)
        rows = used.sort("volume", descending=True).unique(
            "drug", keep="first", maintain_order=True
        )
        needs = (
            f"{row['drug']} at {row['dose']:g} {row['unit']} needs {row['volume']:g} nL"
            for row in rows.head(2).iter_rows(named=True)
        )
        name = (
            "dmso_limit_percent" if solvent == DMSO else f'limit_percent of [solvents."{solvent}"]'
        )
        raise InputError(
            f"Wells would hold {percent:.3g}% {solvent}, and the limit is {limit:g}%: "
            f"{listed(needs)}. Use stronger stocks or lower doses, or raise the setting {name}.",
            kind="solvent-limit",
        )


def for_curves(drug: Drug) -> Drug:
    """With doses for a single-agent curve: its own, and threefold steps above and below them."""
    doses, top = list(drug["doses"]), drug["top_dose"] or 0
    while top > 1.5 * drug["doses"][-1]:
        doses.append(top)
        top /= STEP
    return with_doses(drug | {"doses": sorted(doses)}, max(CURVE_DOSES, len(doses)))


def with_doses(drug: Drug, count: int) -> Drug:
    """With its highest `count` doses, continued downwards where it has fewer."""
    doses = drug["doses"][-count:]
    lower = [float(f"{doses[0] / STEP**n:.2g}") for n in range(count - len(doses), 0, -1)]
    return drug | {"doses": lower + doses}


def dmso_volume(volume: str = "volume", solvent: str = "solvent") -> pl.Expr:
    return pl.when(pl.col(solvent) == DMSO).then(volume).otherwise(0.0)


def limit_nl(solvent: str, setup: Setup) -> float:
    """In whole droplets."""
    return _droplets_in(setup.limit_percent(solvent), setup) * setup.dispenser.droplet_nl


def killers(setup: Setup) -> list[Drug]:
    controls = setup.controls
    drug = {
        "drug": controls.positive_name,
        "stock": controls.positive_stock_um,
        "doses": [controls.positive_dose_um],
        "unit": MICROMOLAR,
        "lot": None,
        "solvent": DMSO,
    }
    return [drug] if controls.positive_name else []


def _droplets_in(percent: float, setup: Setup) -> int:
    return int(percent / setup.percent(setup.dispenser.droplet_nl) + 1e-9)


def _shares(floors: list[int], room: int, per_well: int) -> list[int]:
    """The droplets that each drug may take, so that any that share a well fit in `room`."""
    if per_well == 1 or len(floors) < 2:
        return [max([room, *floors])] * len(floors)
    largest, second = nlargest(2, floors)
    room = max(room, largest + second)
    return [max(floor, min(room // 2, room - largest)) for floor in floors]


def _distinct(doses: Iterable[float]) -> list[float]:
    kept = [0.0]
    for dose in doses:
        if dose > kept[-1] * LEVEL_RATIO:
            kept.append(dose)
    return kept[1:]


def _choices(drug: Drug, setup: Setup, made: Sequence[Made], limit: int) -> list[tuple[Want, ...]]:
    """The doses held to all of those made before, and then only to the firm ones."""
    doses, tolerance = _distinct(drug["doses"]), setup.dispenser.dose_tolerance_percent / 100
    if doses[-1] > drug["stock"] / 10:
        raise _too_weak(drug, doses[-1], "a tenth of the well")
    droplet = drug["stock"] * setup.percent(setup.dispenser.droplet_nl) / 100
    free, apart = [], math.sqrt(LEVEL_RATIO)
    for below, dose, above in zip([0, *doses], doses, [*doses[1:], math.inf], strict=False):
        # Doses that lie close together must stay two.
        least = max(dose * (1 - min(tolerance, 0.9)), math.sqrt(below * dose) * apart)
        most = min(dose * (1 + tolerance), math.sqrt(above * dose) / apart)
        free.append(Want(*(float(f"{x / droplet:.12g}") for x in (dose, least, most))))

    def held(earlier: Iterable[Made]) -> tuple[Want, ...]:
        same = [m.dose / droplet for m in earlier if math.isclose(m.stock, drug["stock"])]
        same = [float(f"{needs:.12g}") for needs in same if needs <= limit]
        return tuple(next((Want(x, x, x) for x in same if w.allows(x)), w) for w in free)

    return [held(sorted(made, key=lambda m: not m.firm)), held(m for m in made if m.firm)]


def _fewest(choices: list[tuple[Want, ...]], cap: int) -> tuple[Want, ...]:
    possible = [wants for wants in choices if all(w.fewest_droplets <= cap for w in wants)]
    return min(possible, key=lambda wants: count(sources(wants, cap)))


def _rows(drug: Drug, wants: tuple[Want, ...], cap: int, setup: Setup) -> list[Recipe]:
    droplet = setup.dispenser.droplet_nl
    return [_row(drug, factor, n * droplet, setup) for factor, n in sources(wants, cap)]


def _row(drug: Drug, dilution: float, volume: float, setup: Setup) -> Recipe:
    source = drug["stock"] / dilution
    dose = float(f"{source * volume / (1000 * setup.plate.volume_ul):.10g}")
    about = drug["unit"], drug["lot"], drug["solvent"]
    return drug["drug"], dose, *about, float(f"{source:.12g}"), dilution, volume


def _frame(rows: list[Recipe]) -> pl.DataFrame:
    return pl.DataFrame(rows, RECIPES, orient="row")


def _too_weak(drug: Drug, dose: float, volume: str) -> InputError:
    return InputError(
        f"{drug['drug']} at {dose:g} {drug['unit']} would need more than {volume} from its stock "
        f"of {drug['stock']:g} {drug['unit']}. Check their units, or use a stronger stock."
    )
