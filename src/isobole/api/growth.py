"""`growth`: growth-rate values and metrics."""

from dataclasses import dataclass

import polars as pl

from isobole.api.opening import Opening, Source
from isobole.io.options import FilePath
from isobole.io.write import write_reading, write_tables
from isobole.notices import Noted
from isobole.options import verb
from isobole.quality.controls import require_wells
from isobole.reporting.guide import write_guide
from isobole.screen.growth import Growth, doubts_about_doublings
from isobole.synergy.indices.growth import DOUBLINGS, FEWEST_DOUBLINGS, growth_metrics, per_doubling
from isobole.wells.table import measurements
from isobole.wells.units import drug_units


@dataclass(frozen=True, repr=False)
class GrowthRates(Noted):
    values: pl.DataFrame
    """Each well, with its `gr`."""
    metrics: pl.DataFrame
    """`gr50` and `gr_max` of each drug alone on each sample."""

    def write(self, folder: FilePath) -> None:
        tables = {"gr_values.csv": self.values, "gr_metrics.csv": self.metrics}
        write_tables(tables, folder)
        write_reading(self.notices, folder)
        write_guide(folder, "growth", tables)

    def __repr__(self) -> str:
        return repr(self.metrics)


@verb
def growth(source: Source, *, timing: Growth, opening: Opening) -> GrowthRates:
    """GR values, GR50 and GRmax, from a day-0 read or a doubling time.

    A GR value is 1 for untreated growth, 0 for no growth and -1 for death.
    """
    every = timing.with_doublings(require_wells(opening.screen(source).require_doses().usable))
    wells = measurements(every)
    stalled = pl.lit("Its untreated cells hardly grew, so it has no growth rate.")
    reason = pl.when(pl.col(DOUBLINGS) < FEWEST_DOUBLINGS).then(stalled)
    singles = wells.filter(pl.col("drug2").is_null()).drop_nulls("drug1")
    metrics = (
        singles.group_by("sample", drug="drug1")
        .agg(pl.col(DOUBLINGS).mean())
        .with_columns(unit=pl.col("drug").replace_strict(drug_units(wells), default=None))
        .join(growth_metrics(wells, doubts_about_doublings(every)), ["sample", "drug"], "left")
        .with_columns(pl.col("unit").cast(pl.String), note=pl.coalesce(reason, "^note$"))
    )
    values = wells.with_columns(gr=2 * per_doubling() - 1, gr_note=reason)
    return GrowthRates(values, metrics.sort("sample", "drug"))
