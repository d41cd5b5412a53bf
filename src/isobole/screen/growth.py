"""How often a screen's untreated cells doubled, and what follows from that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import polars as pl

from isobole.errors import InputError, listed, unknown
from isobole.io.time_courses import hours_in
from isobole.notices import note, warn
from isobole.options import About
from isobole.remedies import Option
from isobole.synergy.indices.growth import DOUBLINGS, FEWEST_DOUBLINGS, per_doubling
from isobole.wells.names import fold, folded
from isobole.wells.schema import DAY_ZERO
from isobole.wells.table import measurements

_TRIMMED_SD = 1.1  # That of a mean of the middle half, over that of the plain mean.


@dataclass(frozen=True, kw_only=True)
class Growth:
    doubling_time: Annotated[
        float | Mapping[str, float] | None,
        About(
            "The hours that untreated cells take to double. May be repeated.",
            "[SAMPLE=]HOURS",
            "from the day-0 read",
            typed=Mapping[str, str],
        ),
    ] = None
    exposure_hours: Annotated[
        float | None, About("How long the drugs acted.", "HOURS", "the table's duration")
    ] = None

    def with_doublings(self, wells: pl.DataFrame) -> pl.DataFrame:
        """Add the untreated cells' `DOUBLINGS`. A given time overrides a day-0 read."""
        sources = [pl.lit(None, pl.Float64)]
        if (time := self._doubling_times(wells)) is not None:
            sources.append(self._exposure(wells) / time)
        elif self.exposure_hours is not None:
            raise InputError(Option("exposure_hours"), " needs ", Option("doubling_time"), ".")
        if DAY_ZERO in wells.columns:
            start = pl.col(DAY_ZERO).cast(pl.Float64, strict=False)
            sources.append(pl.when(start > 0).then(-start.log(2)))
        wells = wells.with_columns(pl.coalesce(sources).alias(DOUBLINGS))
        treated, doublings = measurements(wells).drop_nulls("drug1"), pl.col(DOUBLINGS)
        if lacking := _samples(treated.filter(doublings.is_null())):
            raise InputError(
                f"Nothing says how fast these grow: {lacking}. Add their day-0 read, or give ",
                *(Option("doubling_time"), ". With an imager's scans, give "),
                *(Option("dosed_at"), "."),
                kind="no-growth-rate",
            )
        if slow := _samples(treated.filter(doublings.is_between(FEWEST_DOUBLINGS, 1, "left"))):
            warn("slow-growth", f"Untreated cells did not double, so GR values are noisy: {slow}.")
        return wells

    def _doubling_times(self, wells: pl.DataFrame) -> pl.Expr | None:
        given = self.doubling_time
        named = given if isinstance(given, Mapping) else {} if given is None else {"": given}
        hours = {fold(sample): _hours(time, "doubling_time") for sample, time in named.items()}
        samples = wells["sample"].drop_nulls().unique()
        for name in named:
            if name and fold(name) not in map(fold, samples):
                raise unknown("sample", name, samples)
        own = _hours_in(wells, "doubling_time")
        if not hours:
            return own
        times = folded("sample").replace_strict(hours, default=None, return_dtype=pl.Float64)
        return pl.coalesce(times, pl.lit(hours.get("")), own)

    def _exposure(self, wells: pl.DataFrame) -> pl.Expr:
        if self.exposure_hours is not None:
            return pl.lit(_hours(self.exposure_hours, "exposure_hours"))
        if (hours := _hours_in(wells, "duration")) is None:
            raise InputError(
                "A doubling time needs the length of the treatment too. Give ",
                *(Option("exposure_hours"), ", or a column duration."),
            )
        return hours


@dataclass(frozen=True, kw_only=True)
class Correction(Growth):
    growth_rate: Annotated[
        bool,
        About("Judge viability per doubling, so that fast and slow samples compare."),
    ] = False

    @property
    def is_wanted(self) -> bool:
        return self.growth_rate or (self.doubling_time, self.exposure_hours) != (None, None)

    def applied(self, wells: pl.DataFrame) -> pl.DataFrame:
        """`wells` with viability per doubling, and as it was read in `endpoint_viability`."""
        wells = self.with_doublings(wells)
        if still := stalled(wells):
            raise InputError(
                f"Untreated cells hardly grew, so there is no growth rate to correct: {still}. "
                "Analyse these samples apart, without the correction.",
                kind="no-growth",
            )
        note("growth-rate", "Viability is per doubling of the untreated cells: (GR + 1) / 2.")
        return wells.with_columns(viability=per_doubling(), endpoint_viability="viability")


def stalled(wells: pl.DataFrame) -> str:
    """The samples that grew too little for a GR value."""
    return _samples(measurements(wells).filter(pl.col(DOUBLINGS) < FEWEST_DOUBLINGS))


def doubts_about_doublings(wells: pl.DataFrame) -> pl.DataFrame:
    """`sample, doubt`: the relative sd that the scatter of day-0 wells gives its doublings."""
    if not {DAY_ZERO, "role", "signal"} <= set(wells.columns):
        return pl.DataFrame(schema={"sample": pl.String, "doubt": pl.Float64})
    signal, doublings = pl.col("signal").filter(role=DAY_ZERO), pl.col(DOUBLINGS)
    from_read = (doublings + pl.col(DAY_ZERO).log(2)).abs() < 1e-9
    error = _TRIMMED_SD * signal.std() / signal.mean() / signal.count().sqrt()
    line = pl.col("sample")
    if "duration" in wells.columns:  # Each duration of a sample is named apart, day 0 too.
        suffix = pl.when(pl.col("role").ne_missing(DAY_ZERO)).then(pl.format(" ({})", "duration"))
        line = line.str.strip_suffix(suffix.fill_null(""))
    growth = doublings.filter(from_read).mean() * pl.lit(2).log()
    table = wells.with_columns(error=error.over(line)).group_by("sample")
    return table.agg(doubt=(pl.first("error") / growth).fill_nan(None))


def _samples(wells: pl.DataFrame) -> str:
    return listed(wells["sample"].drop_nulls().unique().sort())


def _hours_in(wells: pl.DataFrame, column: str) -> pl.Expr | None:
    if column not in wells.columns:
        return None
    texts = measurements(wells)[column].cast(pl.String).drop_nulls().unique()
    hours = {text: _hours(text, column) for text in texts}
    return pl.col(column).cast(str).replace_strict(hours, default=None, return_dtype=pl.Float64)


def _hours(given: object, name: str) -> float:
    if not (hours := hours_in(fold(str(given)))):
        raise InputError(
            f"The {name.replace('_', ' ')} {given!r} is not a time above 0, such as 72 h or 3 d."
        )
    return hours
