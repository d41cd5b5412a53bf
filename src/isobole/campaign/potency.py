"""Single agents' IC50s, and the doses that they suggest for combinations."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import scipy

from isobole.campaign.measured import SINGLE_AGENTS, Measured
from isobole.campaign.results import write_results
from isobole.errors import InputError
from isobole.io.options import FilePath
from isobole.numerics.arrays import Floats
from isobole.remedies import Option
from isobole.synergy.classical import range_of, single_agent_curves
from isobole.wells.levels import with_levels
from isobole.wells.schema import CONTROL

_REBOUND, _INACTIVE = 0.25, 0.15
_SHARES_OF_EFFECT = np.array([0.15, 0.4, 0.7])
_STEP = 3.0


@dataclass(frozen=True, repr=False)
class Potency:
    ic50: pl.DataFrame
    """The dose that halves viability. Where `ic50_is` not `measured`, it is the nearest tested."""
    drugs: pl.DataFrame
    """A drug sheet with the proposed doses, and a `note` on each."""

    def write(self, folder: FilePath) -> None:
        write_results({"ic50.csv": self.ic50, "proposed_drugs.csv": self.drugs}, Path(folder))

    def __repr__(self) -> str:
        counts = self.ic50["ic50_is"].value_counts(sort=True).rows()
        return "IC50s: " + ", ".join(f"{count} {kind}" for kind, count in counts) + "."


def potency(measured: Measured) -> Potency:
    singles = with_levels(measured.usable.filter(pl.col("drug2").is_null(), ~pl.col("corrected")))
    if singles.is_empty():
        raise InputError(
            "No single agent is measured yet. Plan some with ", Option("kind", SINGLE_AGENTS), "."
        )
    record = measured.record
    targets = singles.join(record.samples.filter(role=CONTROL), "sample", "anti")
    points = targets.group_by("drug1", "level1").agg(pl.median("viability")).sort("level1")
    sheet = []
    for drug in record.drugs.filter(~pl.col("retired")).iter_rows(named=True):
        doses, note = drug["doses"], "not measured alone"
        if len(curve := points.filter(drug1=drug["drug"])) > 1:
            doses, note = _proposed(curve["level1"].to_numpy(), curve["viability"].to_numpy())
        sheet.append(
            {name: drug[name] for name in ("drug", "stock", "unit", "solvent")}
            | {"doses": "; ".join(f"{dose:g}" for dose in doses), "note": note}
            | {name: drug[name] for name in ("top_dose", "source_plate", "volume_ul", "lot")}
            | {"source_well": "; ".join(drug["source_wells"])}
        )
    return Potency(_ic50s(singles), pl.DataFrame(sheet, infer_schema_length=None))


def _ic50s(singles: pl.DataFrame) -> pl.DataFrame:
    key = ["drug", "sample", "unit"]
    value, ic50 = pl.col("viability"), pl.col("ic50")
    points = singles.rename({"drug1": "drug", "unit1": "unit", "level1": "level"})
    points = points.group_by(*key, "level").agg(value.mean(), wells=pl.len())
    points = points.sort(*key, "level").with_columns(curve=pl.struct(*key).rle_id())
    rebound = (value - value.clip(upper_bound=1).cum_min()).max()
    seen = points.group_by(*key, "curve", maintain_order=True).agg(
        lowest_viability=value.min(), biphasic=(rebound > _REBOUND) & (value.min() < 1 - _REBOUND)
    )
    where = range_of(ic50, pl.col("low"), pl.col("high"), "ic50")[1]
    return seen.join(single_agent_curves(points), "curve", "left", maintain_order="left").select(
        *key,
        (10 ** ic50.clip("low", "high")).round_sig_figs(3).alias("ic50"),
        pl.when(ic50.is_null())
        .then(pl.lit("too few doses"))
        .otherwise(where.fill_null("measured"))
        .alias("ic50_is"),
        "lowest_viability",
        "biphasic",
    )


def _proposed(doses: Floats, viability: Floats) -> tuple[list[float], str]:
    """Doses that act alone but leave room for a partner to add to them."""
    # It falls strictly, so that a viability can be looked up.
    fitted = scipy.optimize.isotonic_regression(viability, increasing=False).x
    fitted -= 1e-9 * np.arange(len(doses))
    effect, ladder = 1 - fitted[-1], _STEP ** np.arange(-2.0, 1)
    if effect < _INACTIVE:
        chosen, note = doses[-1] * ladder, "inactive: the highest doses"
    elif 1 - fitted[0] > _SHARES_OF_EFFECT[-1] * effect:
        chosen, note = doses[0] * ladder, "saturated at the lowest dose: measure lower ones"
    else:
        chosen = np.exp(np.interp(_SHARES_OF_EFFECT * effect - 1, -fitted, np.log(doses)))
        chosen = np.minimum(chosen, chosen[-1] * np.array([0.25, 0.5, 1]))
        note = "15%, 40% and 70% of its effect on the targets"
    return sorted({float(f"{dose:.2g}") for dose in chosen}), note
