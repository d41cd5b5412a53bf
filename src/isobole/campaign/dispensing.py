"""What the dispenser really gave, from all of its reports together."""

from collections.abc import Iterator

import polars as pl

from isobole.campaign.record import Record
from isobole.campaign.store import read_stored
from isobole.wells.schema import PLACE

TRANSFER = [*PLACE, "source_plate", "source_well"]

_PLANNED = [*TRANSFER, "slot", "volume", "solvent"]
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
            self._reconcile(record)

    def _reconcile(self, record: Record) -> None:
        listings, odd = map(pl.concat, zip(*_reports(record), strict=True))
        latest = listings.group_by("plate").agg(pl.max("change"))
        plates = record.plates.select("plate", "round").join(latest, "plate", "left")
        touched = record["rounds"].join(plates.drop_nulls("change"), "round", "semi")
        sizes = pl.concat(
            read_stored(record.folder, name, ["plate"]).group_by("plate").len()
            for name in touched["transfers"]
        )
        # Most plates are listed once and in full. Of those, only the odd transfers need matching.
        once = listings.filter(pl.col("plate").is_unique())
        complete = once.join(sizes, ["plate", "len"], "semi")
        rest = listings.join(complete, "plate", "anti")
        odd = odd.join(complete, "plate", "semi")
        reported, planned = [odd], [odd.select(_PLANNED)]
        for name, run in rest.select("report", "run").unique().iter_rows():
            reported.append(_report(record, name, run).join(rest, "plate", "semi"))
        for name in touched.join(plates.join(rest, "plate", "semi"), "round", "semi")["transfers"]:
            planned.append(record.stored(name).join(rest, "plate", "semi").select(_PLANNED))
        # Two exports of one run do not add up.
        by_run = pl.concat(reported).group_by("run", *TRANSFER)
        runs = by_run.agg(pl.max("listed", "given", "drawn_from"))
        failed = runs.filter(pl.col("given") < pl.col("listed") - _SLACK)
        whole = {*complete.filter("plain")["run"]}
        whole |= {*runs.join(failed, TRANSFER, "anti")["run"].unique()}
        self.reported = set(listings["plate"])
        self.logged = set(listings.filter(pl.col("run").is_in(whole))["plate"])
        is_logged, volume = pl.col("plate").is_in(self.logged), pl.sum("volume").over(TRANSFER)
        rounds = plates.filter(is_logged).group_by("round").agg(pl.min("change"))
        absent = plates.filter(pl.col("change").is_null()).drop("change").join(rounds, "round")
        self.unreported = dict(absent.select("plate", "change").iter_rows())
        totals = runs.group_by(TRANSFER).agg(
            pl.sum("given"), pl.max("drawn_from"), most=pl.max("listed"), total=pl.sum("listed")
        )
        unlisted = pl.when(is_logged).then(0.0).otherwise((volume - pl.col("most")).clip(0))
        found = (
            pl.concat(planned, how="vertical_relaxed")
            .join(latest, "plate")
            .join(totals, TRANSFER, "left")
            .with_columns(pl.col("given", "most", "total").fill_null(0.0))
            .with_columns(
                share=(pl.col("given") + unlisted) / volume,
                missing=is_logged & (pl.col("total") < volume - _SLACK),
            )
            .filter(((pl.col("share") - 1).abs() > _SLACK) | pl.col("drawn_from").is_not_null())
        )
        self.deviations = found.select(list(_DEVIATIONS)).cast(_DEVIATIONS).sort(*PLACE, "slot")


def _reports(record: Record) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Each report's plates with their numbers of transfers, and its odd transfers."""
    for change, name, run in record["dispensed"].select("change", "transfers", "run").rows():
        report = _report(record, name, run or name).with_columns(plain=_as_planned())
        plates = report.group_by("plate").agg(pl.len(), pl.first("run"), pl.any("plain"))
        odd = report.filter(~pl.col("plain")).drop("plain")
        yield plates.with_columns(change=change, report=pl.lit(name)), odd


def _report(record: Record, name: str, run: str) -> pl.DataFrame:
    """A row for each planned transfer that it lists."""
    drawn_from = pl.coalesce(pl.col("^drawn_from$"), pl.lit(None, pl.String))
    return (
        read_stored(record.folder, name)
        .select(*_PLANNED, "listed", "given", drawn_from=drawn_from, run=pl.lit(run))
        .cast({"slot": pl.Int64})
    )


def _as_planned() -> pl.Expr:
    """A drug that comes to a well twice from one source has two rows in a row, with the total."""
    source, well, volume = pl.col("source_well"), pl.col("well"), pl.col("volume")
    again = source.eq_missing(source.shift()) & well.eq_missing(well.shift())
    is_whole = (pl.col("listed") == volume) & (pl.col("given") == volume)
    return is_whole & pl.col("drawn_from").is_null() & ~again & ~again.shift(-1, fill_value=False)
