"""Fraction or percent, viability or inhibition: from the header, untreated wells and dose trend."""

from typing import NamedTuple

import polars as pl

from isobole.errors import InputError, choose, listed
from isobole.io.options import column
from isobole.io.reading import current
from isobole.notices import note
from isobole.remedies import Option
from isobole.wells.schema import EMPTY, POSITIVE, WELL_COLUMNS, slots_of

SCALE = "viability_scale"
"""A column that states the scale. It is added only where fractions would not be taken as such."""

_TREND_ROWS = 20_000
_CLEAR_TREND, _STRONG_TREND = 0.1, 0.25


class Scale(NamedTuple):
    """What is known of a response. None is unknown."""

    percent: bool | None = None
    inhibition: bool | None = None

    def __str__(self) -> str:
        size = "percent" if self.percent else "fraction"
        return f"{size}-{'inhibition' if self.inhibition else 'viability'}"


SCALES = {str(s): s for s in (Scale(p, i) for i in (False, True) for p in (False, True))}
STANDARD = Scale(percent=False, inhibition=False)
_VIABILITY_HEADER = Scale(inhibition=False)


class _UnsettledError(Exception):
    pass


def as_viability(wells: pl.DataFrame, header: Scale, stated: str | None) -> pl.DataFrame:
    """Turn the responses in `viability` into fractions of untreated, and say what they were."""
    if SCALE in wells.columns:
        marks = wells[SCALE].drop_nulls().unique()
        stated = marks[0] if len(marks) == 1 else stated
        wells = wells.drop(SCALE)
    if stated:
        scale, grounds = choose("scale", stated, SCALES), "as stated"
    else:
        try:
            scale, grounds = _settled(wells, header)
        except _UnsettledError as doubt:
            raise InputError(
                *doubt.args, " Say which it is with ", Option("scale"), f": {listed(SCALES)}."
            ) from None
    current().readout = str(scale).replace("-", " ")
    if scale != STANDARD or header != _VIABILITY_HEADER:
        note("scale", f"Read the response as {str(scale).replace('-', ' ')} ({grounds}).")
    if scale == STANDARD:
        return wells
    fraction = pl.col("viability") / (100 if scale.percent else 1)
    return wells.with_columns(viability=1 - fraction if scale.inhibition else fraction)


def with_scale_stated(table: pl.DataFrame) -> pl.DataFrame:
    """Mark wells whose fractions are so odd that reading them again would doubt or rescale them."""
    if SCALE in table.columns or not set(WELL_COLUMNS) <= set(table.columns):
        return table
    if not all(table[name].dtype.is_numeric() for name in ("dose1", "dose2", "viability")):
        return table
    try:
        if _settled(table, _VIABILITY_HEADER)[0] == STANDARD:
            return table
    except _UnsettledError:
        pass
    return table.with_columns(pl.lit(str(STANDARD)).alias(SCALE))


def _settled(wells: pl.DataFrame, header: Scale) -> tuple[Scale, str]:
    live = pl.col("viability").is_finite()
    if "role" in wells.columns:
        live &= ~pl.col("role").cast(pl.String).is_in([POSITIVE, EMPTY]).fill_null(False)
    wells = wells.filter(live)
    if wells.is_empty():
        return Scale(bool(header.percent), bool(header.inhibition)), "by its header"
    undosed = pl.all_horizontal(pl.col(f"dose{slot}").fill_null(0) == 0 for slot in slots_of(wells))
    untreated = wells.select(pl.col("viability").filter(undosed).median()).item()
    percent = _is_percent(wells["viability"], untreated, header)
    _refuse_mixed_sizes(wells, undosed, percent, header)
    full = 100 if percent else 1
    low, high = _dose_trend(wells)
    grounds = [] if header.inhibition is None else ["by its header"]
    if untreated is not None:
        grounds.append(f"untreated wells read {untreated:.3g}")
    if low != high:
        grounds.append(f"low doses read {low:.3g} and high doses {high:.3g}")
    evidence = "; ".join(grounds)
    inhibition = _is_inhibition(
        header, None if untreated is None else untreated / full, low / full, high / full
    )
    if inhibition is None and header.inhibition is None:
        raise _UnsettledError(
            f"The response may be viability or inhibition ({evidence or 'no untreated wells'})."
        )
    if inhibition is not None and header.inhibition not in (None, inhibition):
        said, seen = ("viability", "inhibition")[:: 1 if inhibition else -1]
        raise _UnsettledError(
            f"The header says {said}, but the values look like {seen} ({'; '.join(grounds[1:])})."
        )
    return Scale(percent, bool(header.inhibition or inhibition)), evidence


def _is_percent(values: pl.Series, untreated: float | None, header: Scale) -> bool:
    """Shares of values decide, not extremes: real fractions reach -40, and 4."""
    viability = header.inhibition is False
    sizes = values if viability else values.abs()
    large = int((sizes > (4 if viability else 2)).sum())
    # An inactive matrix in percent inhibition has small values too, but on both sides of 0.
    inactive = not viability and (values < -0.5).sum() > 0.1 * len(values)
    # So has a dead one in percent viability, and they spread further than fractions do.
    dead = viability and (~values.is_between(-0.3, 1.8)).sum() > max(0.1 * len(values), 2)
    typical = values.to_frame().select(pl.first().median()).item()
    if max(typical, untreated or 0) > 250:
        raise _UnsettledError(
            f"The responses are around {typical:.0f}, too large for percentages. If they are raw "
            "signals, name the column with ",
            column("signal"),
            ". Otherwise they need a scale.",
        )
    near_one = viability and untreated is not None and 0.7 <= untreated <= 1.4
    found = None
    if untreated is not None and untreated >= 30:
        found = True
    elif near_one:  # A rising readout reaches several times its untreated level.
        found = False if (values > 20).sum() <= max(0.1 * len(values), 1) else None
    elif not (inactive or dead) and (
        large <= 0.05 * len(values)
        or (viability and large == 1 and len(values) > 3 and typical < 1.5)
    ):
        found = False
    elif large >= 0.25 * len(values) and (sizes >= 10).any():
        found = True
    if found is None and (header.percent is None or near_one):
        raise _UnsettledError(
            f"The responses may be fractions or percentages: half are below {typical:.3g}, "
            f"and the largest is {values.max()!s}."
        )
    if found is not None and header.percent not in (None, found):
        said, seen = ("fractions", "percentages")[:: 1 if found else -1]
        raise _UnsettledError(f"The header says {said}, but the values look like {seen}.")
    return bool(header.percent or found)


def _refuse_mixed_sizes(
    wells: pl.DataFrame, undosed: pl.Expr, percent: bool, header: Scale
) -> None:
    value = pl.col("viability")
    if percent:
        odd = value.filter(undosed).median().is_between(0.7, 1.4) & (value.max() < 2)
    elif (wells["viability"] > 20).any():
        odd = (value.median() > 20) & (pl.len() >= 4)
    else:
        return
    for group in ("sample", "batch", "block") if not header.inhibition or not percent else ():
        if group in wells.columns:
            names = wells.group_by(group).agg(odd=odd).filter("odd")[group].sort()
            if not names.is_empty():
                raise _UnsettledError(
                    f"The responses of {group} {listed(names)} look like "
                    f"{'fractions' if percent else 'percentages'}, unlike the rest. "
                    "Put them on one scale, unless they are on one already."
                )


def _dose_trend(wells: pl.DataFrame) -> tuple[float, float]:
    """The typical response in the lowest and highest quarter of doses; equal if there is no say."""
    if wells.height > _TREND_ROWS:
        wells = wells.sample(_TREND_ROWS, seed=0)
    shares = []
    for slot in slots_of(wells):
        rank = pl.col(f"dose{slot}").rank("dense")
        share = (rank / rank.max()).over("sample", f"drug{slot}")
        shares.append(pl.when(pl.col(f"dose{slot}") > 0).then(share).otherwise(0.0))
    load, value = pl.col("load"), pl.col("viability")
    low, high = (
        wells.select(
            value.clip(value.quantile(0.05), value.quantile(0.95)), load=pl.sum_horizontal(shares)
        )
        .select(
            low=value.filter(load <= load.quantile(0.25, "lower")).mean(),
            high=value.filter(load >= load.quantile(0.75, "higher")).mean(),
        )
        .row(0)
    )
    return (low, high) if wells.height >= 9 else (low, low)


def _is_inhibition(header: Scale, untreated: float | None, low: float, high: float) -> bool | None:
    """What the values say, on a scale of 0 to 1. Overruling a header takes more than a trend."""
    rise = high - low
    by_trend = None if abs(rise) < _CLEAR_TREND else rise > 0
    if untreated is not None and not 0.3 < untreated < 0.6:
        by_level = untreated <= 0.3
        if header.inhibition is None:
            return by_level if by_trend in (None, by_level) else None
        dead_plate = by_level and by_trend is not True
        return None if dead_plate else by_level
    if header.inhibition is None:
        return by_trend if by_trend == (low < 0.5) else None
    starts_wrong = low < 0.3 if rise > 0 else low > 0.7
    return by_trend if abs(rise) >= _STRONG_TREND and starts_wrong else None
