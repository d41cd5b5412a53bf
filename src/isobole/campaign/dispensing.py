"""What the dispenser really gave, from all of its reports together."""

import polars as pl

from isobole.campaign.record import Record

PLACE = ["plate", "well"]
TRANSFER = [*PLACE, "source_plate", "source_well"]

_SLACK = 1e-6
_DEVIATIONS = pl.Schema(
    {
        **dict.fromkeys((*PLACE, "solvent", "source_plate", "drawn_from"), pl.String),
        **dict.fromkeys(("slot", "change"), pl.Int64),
        **dict.fromkeys(("volume", "share"), pl.Float64),
        "missing": pl.Boolean,
    }
)


class Dispensed:
    """A report lists either a whole run or only its failures. A later run may make up for those."""

    def __init__(self, record: Record) -> None:
        self.reported: set[str] = set()
        self.logged: set[str] = set()
        """Of the reported plates, those in a report of a whole run."""
        self.unreported: dict[str, int] = {}
        """Plates in no report, where their round's reports list whole runs; with their change."""
        self.deviations = _DEVIATIONS.to_frame()
        """The transfers that did not go as planned: the `share` that arrived, whether some is
        `missing` from the reports, and any other source plate that it was `drawn_from`."""
        if len(record["dispensed"]):
            self._reconcile(record, _by_run(record))

    def _reconcile(self, record: Record, runs: pl.DataFrame) -> None:
        self.reported = set(runs["plate"].unique())
        failed = runs.filter(pl.col("given") < pl.col("listed") - _SLACK)
        whole = runs.join(failed, TRANSFER, "anti").select("run").unique()
        logged = runs.join(whole, "run", "semi").select("plate").unique()
        self.logged = set(logged["plate"])
        latest = runs.group_by("plate").agg(pl.max("change"))
        plates = record.plates.select("plate", "round").join(latest, "plate", "left")
        rounds = plates.join(logged, "plate", "semi").group_by("round").agg(pl.min("change"))
        absent = plates.filter(pl.col("change").is_null()).drop("change").join(rounds, "round")
        self.unreported = dict(absent.select("plate", "change").iter_rows())
        touched = record["rounds"].join(plates.drop_nulls("change"), "round", "semi")
        planned = pl.concat(
            record.stored(name).select(*TRANSFER, "slot", "volume", "solvent")
            for name in touched["transfers"]
        )
        totals = runs.group_by(TRANSFER).agg(
            pl.sum("given"), pl.max("drawn_from"), most=pl.max("listed"), total=pl.sum("listed")
        )
        volume, is_logged = (
            pl.sum("volume").over(TRANSFER),
            pl.col("plate").is_in(logged["plate"].implode()),
        )
        unlisted = pl.when(is_logged).then(0.0).otherwise((volume - pl.col("most")).clip(0))
        found = (
            planned.join(latest, "plate")
            .join(totals, TRANSFER, "left")
            .with_columns(pl.col("given", "most", "total").fill_null(0.0))
            .with_columns(
                share=(pl.col("given") + unlisted) / volume,
                missing=is_logged & (pl.col("total") < volume - _SLACK),
            )
            .filter(((pl.col("share") - 1).abs() > _SLACK) | pl.col("drawn_from").is_not_null())
        )
        self.deviations = found.select(list(_DEVIATIONS)).cast(_DEVIATIONS).sort(*PLACE, "slot")


def _by_run(record: Record) -> pl.DataFrame:
    """A row for each transfer of each run. Two exports of one run do not add up."""
    reports = [
        record.stored(name).with_columns(change=change, run=pl.lit(run or name))
        for change, name, run in record["dispensed"].select("change", "transfers", "run").rows()
    ]
    blank = pl.DataFrame(schema={"drawn_from": pl.String})
    return (
        pl.concat([*reports, blank], how="diagonal_relaxed")
        .group_by("run", *TRANSFER)
        .agg(pl.max("listed", "given", "drawn_from", "change"))
    )
