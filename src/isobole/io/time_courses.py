"""Wells that were read again and again: one time, every time, or the area under the curve."""

import re

import numpy as np
import polars as pl

from isobole.errors import Answer, InputError, Question, listed
from isobole.io.options import ReadOptions
from isobole.io.parts import PlateRead
from isobole.io.plates.roles import UNTREATED_ROLES
from isobole.io.reading import current
from isobole.notices import note
from isobole.remedies import Option
from isobole.wells.schema import DAY_ZERO

TIME = "time"
AREA, EVERY = "auc", "all"

_HOURS_IN = {"": 1, "h": 1, "d": 24, "m": 1 / 60}
_FEW_TIMES = 4
_CONFLUENT = 90
_NEAR = 0.15  # Of the time asked for.
_time = pl.col(TIME)


def hours_in(text: str) -> float | None:
    """From `72`, `72 h`, `3 days` or `90 min`."""
    found = re.fullmatch(r"(\d+(?:[.,]\d+)?) *(?:(h)(?:ours?|rs?)?|(d)(?:ays?)?|(m)in\w*)?", text)
    if not found:
        return None
    return float(found[1].replace(",", ".")) * _HOURS_IN[found[2] or found[3] or found[4] or ""]


def hours_of(read: PlateRead) -> float | None:
    return hours_in(read.time.strip().lower()) if read.elapsed is None else read.elapsed


def chosen_scans(wells: pl.DataFrame, read: PlateRead, options: ReadOptions) -> pl.DataFrame:
    """From mapped signals with a `time` in hours. Each scan that is kept is a plate of its own.

    An imager counts its hours from the first scan, and a plate reader from dosing.
    """
    wanted, dosed = _wanted(options), _number(options.dosed_at, "dosed_at")
    is_imaged, times = read.elapsed is not None, wells[TIME].drop_nulls().unique().sort()
    if dosed is None and is_imaged and wanted is not None:
        raise _when_dosed(times)
    knows_dosing, dosed = dosed is not None or not is_imaged, dosed or 0.0
    if dosed >= times[-1]:
        text = f" is {dosed:g}, and the last scan was {times[-1]:g} hours after the first."
        raise InputError(Option("dosed_at"), text)
    wells = wells.with_columns((_time - dosed).round(2))
    first = _time.sort_by(_time.abs()).first().over("plate")
    # Without a read near dosing, the earliest one is an assay like the others.
    at_dosing = (_time == first) & (first.abs() <= _NEAR * _time.max().over("plate"))
    at_dosing = at_dosing if is_imaged else _time == 0
    early, later = wells.filter(at_dosing), wells.filter(~at_dosing, _time > 0)
    if wanted == AREA:
        span = f"the mean signal from dosing to {times[-1] - dosed:g} h"
        current().design["time"] = f"{span}, which is the area under the curve"
        return _area(pl.concat([early, later]), "signal", ["plate", "well"]).drop(TIME)
    if wanted != EVERY and (wanted is not None or is_imaged or len(times) > _FEW_TIMES):
        later = _at_one_time(later, wanted, read, knows_dosing)
    if not knows_dosing:
        return later.drop(TIME)
    early = early.with_columns(_time * 0, plate=pl.col("plate") + " at dosing")
    if later.select((_time.n_unique().over("plate") > 1).any()).item():
        later = later.with_columns(plate=pl.format("{} at {}", "plate", _in_words()))
    return pl.concat([later, early]).with_columns(duration=_in_words()).drop(TIME)


def chosen_durations(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """The same choice in a table of wells that states each one's `duration`."""
    wanted = _wanted(options)
    if wanted in (None, EVERY) or "time" in current().design:
        return table
    texts = table["duration"].cast(pl.String) if "duration" in table.columns else pl.Series([""])
    hours = {text: hours_in(text.lower()) for text in texts.drop_nulls().unique()}
    if not hours or None in hours.values() or "viability" not in table.columns:
        raise InputError(Option("time"), " needs wells that state their hours, and these do not.")
    table = table.with_columns(texts.replace_strict(hours, default=None).alias(TIME))
    is_early = pl.any_horizontal(pl.col("^role$").eq_missing(DAY_ZERO), False)
    if isinstance(wanted, float):
        hour = _nearest(table.filter(~is_early)[TIME], wanted)
        current().design["time"] = f"only the wells read at {hour:g} h"
        return table.filter((_time == hour) | is_early).drop(TIME)
    current().design["time"] = "the mean viability over the times, weighted as an area"
    key = table.select(r"^(sample|drug\d|dose\d|batch|replicate|role)$").columns
    area = _area(table.filter(~is_early), "viability", key)
    return area.drop(TIME, "duration", "plate", "well", "signal", DAY_ZERO, strict=False)


def _wanted(options: ReadOptions) -> float | str | None:
    word = str(options.time).strip().lower()
    return word if word in (AREA, EVERY) else _number(options.time, "time", f", {AREA} or {EVERY}")


def _number(given: object, name: str, others: str = "") -> float | None:
    hours = None if given is None else hours_in(str(given).strip().lower())
    if given is not None and hours is None:
        raise InputError(Option(name), f" is a number of hours{others}, not {given!r}.")
    return hours


def _when_dosed(times: pl.Series) -> Question:
    """Cells are dosed at the first scan or a day later, and scanning often pauses for it."""
    gaps = np.diff(times)
    likely = {0.0: "at the first scan"}
    if len(gaps) and gaps.max() > 1.25 * np.median(gaps) and gaps.argmax() < len(gaps) / 2:
        likely[times[int(gaps.argmax()) + 1]] = "just before the scan after the longest pause"
    if times[-1] > 48:
        likely.setdefault(24.0, "a day after the first scan")
    return Question(
        "When were the drugs added? Give the hours since the first scan, such as one of these.",
        kind="dosing-time",
        answers=[Answer(when, {"dosed_at": f"{hours:g}"}) for hours, when in likely.items()],
    )


def _at_one_time(
    wells: pl.DataFrame, wanted: float | str | None, read: PlateRead, knows_dosing: bool
) -> pl.DataFrame:
    why, offered = "the last", wells
    if wanted is None and "confluence" in read.read.lower():
        untreated = pl.col("signal").filter(pl.col("role").is_in(UNTREATED_ROLES))
        full = wells.group_by(TIME).agg(level=untreated.max()).filter(pl.col("level") > _CONFLUENT)
        if len(full) and len(before := wells.filter(_time < full[TIME].min())):
            why, offered = f"the last before untreated wells pass {_CONFLUENT}% confluence", before
    if isinstance(wanted, float):
        why = "as asked"
        hours = {p: _nearest(own[TIME], wanted) for (p,), own in wells.group_by("plate")}
    else:
        hours = dict(offered.group_by("plate").agg(_time.max()).rows())
    since = "dosing" if knows_dosing else "the first"
    shown = listed(f"{hour:g}" for hour in sorted(set(hours.values())))
    current().design["time"] = f"the scan {shown} h after {since} ({why})"
    if wanted is None:
        text = "Only one scan is analysed. For synergy over time, give "
        note(
            "one-scan",
            text,
            Option("time", EVERY),
            "; for all scans as one, ",
            Option("time", AREA),
            ".",
        )
    chosen = wells.filter(_time == pl.col("plate").replace_strict(hours, default=None))
    # Plates are scanned in turn, minutes apart, and are one exposure all the same.
    return chosen.with_columns(_time.median())


def _nearest(times: pl.Series, wanted: float) -> float:
    known = times.drop_nulls().unique().sort()
    nearest = float(known[int((known - wanted).abs().to_numpy().argmin())])
    if abs(nearest - wanted) > _NEAR * wanted:
        raise InputError(
            f"Nothing was read near {wanted:g} h after dosing. The times run from {known[0]:g} to "
            f"{known[-1]:g} h, and the nearest is {nearest:g} h."
        )
    return nearest


def _area(wells: pl.DataFrame, value: str, key: list[str]) -> pl.DataFrame:
    """The trapezoid rule, over the span of the times. A well with a gap at either end has none."""
    span = _time.max() - _time.min()
    mean = pl.col(value).mean().over(*key, TIME)
    scans = wells.with_columns(mean).unique([*key, TIME], keep="first", maintain_order=True)
    known = pl.col(value).is_not_null()
    heights, times = (
        one.filter(known).sort_by(_time.filter(known)) for one in (pl.col(value), _time)
    )
    area = ((heights + heights.shift()) / 2 * times.diff()).sum()
    is_whole = times.max() - times.min() >= (1 - _NEAR) * scans.select(span).item()
    average = pl.when(is_whole, times.len() > 1).then(area / (times.max() - times.min()))
    firsts = pl.exclude(*key, value).first()
    return scans.group_by(key, maintain_order=True).agg(firsts, average.alias(value))


def _in_words() -> pl.Expr:
    return _time.round(1).cast(pl.String).str.strip_suffix(".0") + " h"
