"""How to make a round's dilutions with a pipette, and what that uses up."""

import math
from collections import defaultdict
from collections.abc import Iterator

import polars as pl

LEAST_UL = 2
"""The least that a hand pipette measures well."""

_STEP = 100.0
_SPARE_UL = 2  # What stays behind in a tube.
_LIQUID = ("drug", "lot", "solvent", "unit", "stock")
_STEPS = pl.Schema(
    {
        **dict.fromkeys(("drug", "lot", "solvent"), pl.String),
        **dict.fromkeys(("dilution", "from_dilution", "take_ul", "solvent_ul"), pl.Float64),
        "concentration": pl.Float64,
        **dict.fromkeys(("unit", "instruction"), pl.String),
    }
)


def dilution_steps(sources: pl.DataFrame) -> pl.DataFrame:
    """In order: mix `take_ul` of the tube at `from_dilution` (1 is the stock) with `solvent_ul`."""
    stock = (pl.col("concentration") * pl.col("dilution")).round_sig_figs(9)
    diluted = sources.filter(pl.col("dilution") > 1 + 1e-9).with_columns(stock=stock)
    tubes = diluted.group_by(*_LIQUID, "dilution").agg(pl.sum("needed_ul"))
    liquids = tubes.group_by(_LIQUID).agg("dilution", "needed_ul").sort(_LIQUID)
    rows = []
    for drug, lot, solvent, unit, strength, factors, needed in liquids.iter_rows():
        for factor, parent, take, added in _chain(dict(zip(factors, needed, strict=True))):
            origin = "the stock" if parent == 1 else _name(parent)
            text = (
                f"{drug} {_name(factor)}: add {take:g} µL of {origin} to {added:g} µL of {solvent}."
            )
            concentration = float(f"{strength / factor:.9g}")
            rows.append(
                (drug, lot, solvent, factor, parent, take, added, concentration, unit, text)
            )
    return pl.DataFrame(rows, _STEPS, orient="row")


def reagent_totals(sources: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """The µL of each stock and solvent that the round uses, dilutions and dead volumes included."""
    used = pl.when("prepare").then("needed_ul").otherwise("dispensed_ul")
    neat = sources.filter(pl.col("dilution").fill_null(1.0) <= 1 + 1e-9)
    parts = [
        neat.select(reagent="drug", lot="lot", total_ul=used),
        steps.filter(from_dilution=1).select(reagent="drug", lot="lot", total_ul="take_ul"),
        steps.select(reagent="solvent", lot=pl.lit(None, pl.String), total_ul="solvent_ul"),
    ]
    totals = pl.concat(parts).group_by("reagent", "lot").agg(pl.sum("total_ul").round_sig_figs(4))
    return totals.filter(pl.col("total_ul") > 0).sort("reagent")


def liquid_name(drug: str, dilution: float | None, joint: str = " ") -> str:
    """As on the tube."""
    return f"{drug}{joint}{_name(dilution)}" if dilution and dilution > 1 + 1e-9 else drug


def liquid_names(joint: str = " ") -> pl.Expr:
    """For a table with few rows."""
    return pl.struct("drug", "dilution").map_elements(
        lambda row: liquid_name(row["drug"], row["dilution"], joint), pl.String
    )


def _chain(needed: dict[float, float]) -> Iterator[tuple[float, float, float, float]]:
    """Each tube is made from the stock, or from a tube of 1:100, 1:10,000 and so on."""
    wanted, made = defaultdict(float, needed), []
    while wanted:
        factor = max(wanted)
        parent = _STEP ** max(0, math.ceil(math.log(factor, _STEP) - 1e-9) - 1)
        take, added = _volumes(factor / parent, wanted.pop(factor) + _SPARE_UL)
        if parent > 1:
            wanted[parent] += take
        made.append((factor, parent, take, added))
    return reversed(made)


def _volumes(factor: float, total: float) -> tuple[float, float]:
    """Whole µL to take, with as plain a volume of solvent as gives the factor."""
    least = math.ceil(max(LEAST_UL, total / factor, LEAST_UL / (factor - 1)) - 1e-9)
    for decimals in (1, 2):
        for take in range(least, least + 10):
            if math.isclose(added := round(take * (factor - 1), decimals), take * (factor - 1)):
                return take, added
    return least, round(least * (factor - 1), 2)


def _name(factor: float) -> str:
    return f"1:{factor:,.0f}" if factor >= 1e4 else f"1:{factor:.5g}"
