"""How much of the drug sheet's space is measured, pending or still a candidate."""

import polars as pl

from isobole.campaign.measured import Measured
from isobole.campaign.record import Record
from isobole.wells.schema import TREATMENTS

_PAIR = ["drug1", "drug2"]


def condition_counts(measured: Measured) -> dict[str, int]:
    record = measured.record
    seen = _in_library(measured.usable, record)
    done = len(seen)
    both = done + len(_in_library(measured.pending, record).join(seen, seen.columns, "anti"))
    sizes = dict(_active(record).select("drug", pl.col("doses").list.len()).iter_rows())
    pairs = (sum(sizes.values()) ** 2 - sum(size**2 for size in sizes.values())) // 2
    if anchors := record.constraints.anchors:
        anchored = sum(sizes.get(drug, 0) for drug in anchors)
        pairs = anchored * (sum(sizes.values()) - anchored)
    pairs -= sum(sizes.get(a, 0) * sizes.get(b, 0) for a, b in _banned(record).iter_rows())
    possible = pairs * len(record.samples.filter(~pl.col("retired")))
    return {"measured": done, "pending": both - done, "candidates": possible - both}


def pair_coverage(measured: Measured) -> pl.DataFrame:
    """`drug1, drug2, possible, measured`."""
    counts = _in_library(measured.usable, measured.record).group_by(_PAIR).agg(measured=pl.len())
    return _pair_sizes(measured.record).join(counts, _PAIR, "left").fill_null(0).sort(_PAIR)


def untried(measured: Measured) -> list[str]:
    """The drugs and samples in use that no measured combination has."""
    paired, record = measured.usable["sample", *_PAIR].drop_nulls("drug2"), measured.record
    drugs = {*paired["drug1"].unique(), *paired["drug2"].unique()}
    return [
        name
        for names, seen in ((record.drugs, drugs), (record.samples, set(paired["sample"].unique())))
        for name in names.filter(~pl.col("retired")).select("^(drug|sample)$").to_series()
        if name not in seen
    ]


def _active(record: Record) -> pl.DataFrame:
    return record.drugs.filter(~pl.col("retired"))


def _banned(record: Record) -> pl.DataFrame:
    pairs = [sorted(pair) for pair in record.constraints.banned if pair[0] != pair[1]]
    return (
        pl.DataFrame(pairs, dict.fromkeys(_PAIR, pl.String), orient="row")
        .filter(_is_anchored(record))
        .unique()
    )


def _is_anchored(record: Record) -> pl.Expr:
    first, second = (pl.col(drug).is_in(record.constraints.anchors) for drug in _PAIR)
    return first != second if record.constraints.anchors else pl.lit(True)


def _pair_sizes(record: Record) -> pl.DataFrame:
    """`drug1, drug2, possible`: the conditions of each pair that can be planned."""
    drugs = _active(record).select("drug", pl.col("doses").list.len())
    samples = len(record.samples.filter(~pl.col("retired")))
    return (
        drugs.join(drugs, how="cross")
        .filter(pl.col("drug") < pl.col("drug_right"))
        .select(
            drug1="drug",
            drug2="drug_right",
            possible=samples * pl.col("doses").cast(pl.Int64) * pl.col("doses_right"),
        )
        .filter(_is_anchored(record))
        .join(_banned(record), _PAIR, "anti")
    )


def _in_library(wells: pl.DataFrame, record: Record) -> pl.DataFrame:
    """The distinct conditions of `_pair_sizes` that wells stand for, at the drug sheet's doses."""
    doses = _active(record).select("drug", listed="doses").explode("listed")
    reach = record.settings.dispenser.dose_tolerance_percent / 100 + 1e-6
    samples = record.samples.filter(~pl.col("retired"))
    wells = wells.select("sample", *TREATMENTS).join(samples, "sample", "semi")
    for slot in "12":
        drug, dose = f"drug{slot}", f"dose{slot}"
        miss = (pl.col(dose) / pl.col("listed") - 1).abs()
        nearest = wells.select(drug, dose).unique().join(doses, left_on=drug, right_on="drug")
        nearest = nearest.filter(miss <= reach).sort(miss).unique([drug, dose], keep="first")
        wells = wells.join(nearest, [drug, dose]).drop(dose).rename({"listed": dose})
    swapped = wells.select("sample", drug1="drug2", drug2="drug1", dose1="dose2", dose2="dose1")
    ordered = pl.concat([wells, swapped]).filter(pl.col("drug1") < pl.col("drug2"))
    return ordered.filter(_is_anchored(record)).unique().join(_banned(record), _PAIR, "anti")
