"""What responses say of themselves: their untreated level, and how they move with dose."""

from typing import NamedTuple

import polars as pl

from isobole.wells.schema import UNFITTED_ROLES, slots_of

_TREND_ROWS = 20_000
_FEWEST_FOR_A_TREND = 9
_GROUPS = ("sample", "batch", "block")
_EXPERIMENTS = (*_GROUPS, "plate", "replicate", "duration")
_VALUE, _LOAD = pl.col("viability"), pl.col("load")
_UNTREATED = _VALUE.filter("undosed").median()
_ENDS = {
    "low": _VALUE.filter(_LOAD.le(_LOAD.quantile(0.25, "lower"))).mean(),
    "high": _VALUE.filter(_LOAD.ge(_LOAD.quantile(0.75, "higher"))).mean(),
}


class Evidence(NamedTuple):
    wells: pl.DataFrame
    """The measured wells that have cells, with `undosed`."""
    loaded: pl.DataFrame
    """Enough of them for a trend, with their `load` of drug."""
    untreated: float | None = None
    lower: float = 0.0
    """The 10th percentile, as `typical` is the 50th and `upper` the 90th."""
    typical: float = 0.0
    upper: float = 0.0
    low: float = 0.0
    """The mean in the lowest quarter of doses. `high` equals it if there are too few wells."""
    high: float = 0.0

    def __str__(self) -> str:
        level = self.untreated
        text = "no untreated wells" if level is None else f"untreated wells read {_shown(level)}"
        trend = f"; low doses read {_shown(self.low)} and high doses {_shown(self.high)}"
        return text + (trend if self.low != self.high else "")

    def near(self, level: float, share: float) -> bool:
        return self.untreated is not None and abs(self.untreated / level - 1) <= share

    @property
    def rises(self) -> bool:
        """Far above the untreated level, and nowhere far below it."""
        start = self.low if self.untreated is None else self.untreated
        return start > 0 and self.upper > 1.5 * start and self.lower > 0.6 * start

    @property
    def falls(self) -> bool:
        """From the untreated level towards 0, as a signal of live cells does."""
        start = self.low if self.untreated is None else self.untreated
        within = self.lower > -0.2 * start and self.upper < 1.4 * start
        # A few percent of inhibition is noise, which can fall a little by chance.
        drop = 0.4 if 2 < start < 50 else 0.1
        return start > 0 and within and self.high < (1 - drop) * min(self.low, start)

    def is_normalised(self, full: float) -> bool:
        """Whether untreated wells read about `full`, in most experiments and not only overall."""
        if self.untreated is None:
            return True
        groups = [name for name in _EXPERIMENTS if name in self.wells.columns]
        levels = self.wells.filter("undosed").group_by(groups).agg(_VALUE.median())["viability"]
        share = 0.1 if full == 1 else 0.25  # Raw counts near 100 are rarer than densities near 1.
        apart = ((levels / full - 1).abs() > share).sum()
        return self.near(full, share) and apart < 0.25 * len(levels)


class Mixed(NamedTuple):
    label: str
    names: list[str]
    look: str

    @property
    def turned(self) -> bool:
        return self.look == "inhibition"


def evidence_of(wells: pl.DataFrame) -> Evidence:
    live = _VALUE.is_finite()
    if "role" in wells.columns:
        live &= ~pl.col("role").cast(pl.String).is_in(UNFITTED_ROLES).fill_null(False)
    undosed = pl.all_horizontal(pl.col(f"dose{slot}").fill_null(0) == 0 for slot in slots_of(wells))
    needed = pl.col(rf"^({'|'.join(_EXPERIMENTS)}|viability|(drug|dose)\d)$")
    wells = wells.lazy().filter(live).select(needed, undosed=undosed).collect()
    if wells.is_empty():
        return Evidence(wells, wells)
    loaded = with_load(wells)
    spread = [_VALUE.quantile(share, "linear").alias(str(share)) for share in (0.1, 0.5, 0.9)]
    low, high = (
        loaded.with_columns(_VALUE.clip(_VALUE.quantile(0.05), _VALUE.quantile(0.95)))
        .select(**_ENDS)
        .row(0)
    )
    high = high if wells.height >= _FEWEST_FOR_A_TREND else low
    lower, typical, upper = loaded.select(spread).row(0)
    return Evidence(
        wells, loaded, wells.select(_UNTREATED).item(), lower, typical, upper, low, high
    )


def with_load(wells: pl.DataFrame) -> pl.DataFrame:
    """Some of the wells, with the sum of their doses' ranks, each from 0 to 1."""
    if wells.height > _TREND_ROWS:
        wells = wells.sample(_TREND_ROWS, seed=0)
    shares = []
    for slot in slots_of(wells):
        rank = pl.col(f"dose{slot}").rank("dense")
        share = (rank / rank.max()).over(pl.col(f"^(sample|drug{slot})$"))
        shares.append(pl.when(pl.col(f"dose{slot}") > 0).then(share).otherwise(0.0))
    return wells.with_columns(load=pl.sum_horizontal(shares))


def mixed_group(seen: Evidence, inhibition: bool | None) -> Mixed | None:
    """Samples, batches or blocks whose responses seem to be on another scale than the rest."""
    for label in (name for name in _GROUPS if name in seen.wells.columns):
        if seen.wells.height and (mixed := _turned(seen, label) or _sized(seen, label, inhibition)):
            return mixed
    return None


def _turned(seen: Evidence, label: str) -> Mixed | None:
    full = pl.when(_VALUE.abs().quantile(0.9) > 4).then(100).otherwise(1)
    groups = (
        seen.loaded.drop_nulls(label)
        .group_by(label)
        .agg(pl.len(), start=_UNTREATED / full, **{n: end / full for n, end in _ENDS.items()})
        .filter(pl.col("len") >= _FEWEST_FOR_A_TREND)
    )
    start, low, rise = pl.col("start"), pl.col("low"), pl.col("high") - pl.col("low")
    up = groups.filter(
        ((low < 0.45) & (rise > 0.25)) | ((start < 0.15) & (low < 0.5) & (rise > 0.1))
    )
    down = groups.filter(((low > 0.55) & (rise < -0.25)) | ((start > 0.7) & (rise < -0.1)))
    by_chance = 0.1 * groups.height if label == "block" else 0
    if min(up.height, down.height) <= by_chance:
        return None
    return Mixed(label, up[label].sort().to_list(), "inhibition")


def _sized(seen: Evidence, label: str, inhibition: bool | None) -> Mixed | None:
    if not (seen.wells["viability"] > 20).any():
        return None
    mostly_percent = seen.typical > 4
    odd = (_VALUE.median() > 20) & (pl.len() >= 4)
    if mostly_percent:
        odd = (_VALUE.max() < 2) & _UNTREATED.is_between(0.7, 1.4) & (not inhibition)
        # Percentages that are all near 0 are noise, and as often below it as above.
        odd |= (pl.len() >= 16) & _VALUE.is_between(-0.15, 1.3).all() & (_VALUE.max() > 0.3)
    groups = seen.wells.drop_nulls(label).group_by(label).agg(odd=odd.fill_null(False))
    if not 0 < groups["odd"].sum() < groups.height:
        return None
    names = groups.filter("odd")[label].sort().to_list()
    return Mixed(label, names, "fractions" if mostly_percent else "percentages")


def _shown(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
