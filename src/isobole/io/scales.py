"""What a response measures and on which scale: from its header, untreated wells and dose trend."""

from typing import NamedTuple

import polars as pl

from isobole.errors import Answer, InputError, Question, choose, listed, located
from isobole.io.options import ReadOptions
from isobole.io.reading import current
from isobole.io.trends import Evidence, evidence_of, mixed_group
from isobole.notices import collected, warn
from isobole.remedies import Option
from isobole.wells.readouts import DEAD, FOLD_CHANGE, KIND
from isobole.wells.schema import WELL_COLUMNS

SCALE = "viability_scale"
"""A column that states the scale. It is added only where fractions would not be taken as such."""

RAW, FOLD, BY_SAMPLE = "raw", FOLD_CHANGE.kind, "by-sample"
MEANINGS = {
    "fraction-viability": "untreated wells are 1, and dead ones 0",
    "percent-viability": "untreated wells are 100, and dead ones 0",
    "fraction-inhibition": "untreated wells are 0, and dead ones 1",
    "percent-inhibition": "untreated wells are 0, and dead ones 100",
    RAW: "a raw signal of live cells, to divide by its untreated wells",
    FOLD: "a signal that rises with the effect and has no ceiling, such as caspase",
    BY_SAMPLE: "each has a scale of its own",
}


class Scale(NamedTuple):
    """What is known of a response. None is unknown."""

    percent: bool | None = None
    inhibition: bool | None = None
    kind: str = ""
    """What else its header suggests: `dead`, `raw`, `fold-change`, or `relative` to untreated."""

    def __str__(self) -> str:
        size = "percent" if self.percent else "fraction"
        return f"{size}-{'inhibition' if self.inhibition else 'viability'}"


SCALES = {str(s): s for s in (Scale(p, i) for i in (False, True) for p in (False, True))}
STANDARD = Scale(percent=False, inhibition=False)
VIABILITY_HEADER = Scale(inhibition=False)


def ask(doubt: str, *scales: str) -> Question:
    answers = [Answer(MEANINGS[scale], {"scale": scale}) for scale in scales]
    return Question(f"{doubt} Say which scale it is.", kind="scale", answers=answers)


def as_viability(
    wells: pl.DataFrame, header: Scale, options: ReadOptions
) -> tuple[pl.DataFrame | None, str]:
    """The wells with fractions of untreated in `viability`, and the scale that they were on.

    There are no wells if they must first be divided by their own controls.
    """
    if SCALE in wells.columns or KIND in wells.columns:
        marks = wells[SCALE].drop_nulls().unique() if SCALE in wells.columns else [str(STANDARD)]
        wells = wells.drop(SCALE, strict=False)
        if len(marks) == 1:
            return _rescaled(wells, choose("scale", marks[0], SCALES)), marks[0]
    seen = evidence_of(wells)
    if options.scale == BY_SAMPLE and (mixed := mixed_group(seen, header.inhibition)):
        return _each_on_its_own(wells, mixed.label), BY_SAMPLE
    scale, grounds = _stated_or_settled(seen, header, options)
    current().scales.setdefault(scale, grounds)
    current().settled_scale = None if options.scale else scale
    if scale in (RAW, FOLD):
        if scale == FOLD and (seen.untreated is None or seen.near(1, 0.15)):
            return wells.with_columns(pl.lit(FOLD).alias(KIND)), scale
        return None, scale
    wells = _rescaled(wells, SCALES[scale])
    dead = header.kind == DEAD.kind and SCALES[scale].inhibition
    return wells.with_columns(pl.lit(DEAD.kind).alias(KIND)) if dead else wells, scale


def with_scale_stated(table: pl.DataFrame) -> pl.DataFrame:
    """Mark wells whose fractions are so odd that reading them again would doubt or rescale them."""
    if {SCALE, KIND} & set(table.columns) or not set(WELL_COLUMNS) <= set(table.columns):
        return table
    if not all(table[name].dtype.is_numeric() for name in ("dose1", "dose2", "viability")):
        return table
    try:
        if _settled(evidence_of(table), VIABILITY_HEADER) == str(STANDARD):
            return table
    except InputError:
        pass
    return table.with_columns(pl.lit(str(STANDARD)).alias(SCALE))


def _rescaled(wells: pl.DataFrame, scale: Scale) -> pl.DataFrame:
    if scale == STANDARD:
        return wells
    fraction = pl.col("viability") / (100 if scale.percent else 1)
    return wells.with_columns(viability=1 - fraction if scale.inhibition else fraction)


def _stated_or_settled(seen: Evidence, header: Scale, options: ReadOptions) -> tuple[str, str]:
    if (stated := options.scale) and stated != BY_SAMPLE:
        choose("scale", stated, MEANINGS)
        if header.kind == DEAD.kind and stated.endswith("viability") and seen.high > seen.low:
            warn("scale", "The header names dead cells, and they rise with dose: read as such.")
            stated = stated.replace("viability", "inhibition")
        return stated, "as stated"
    expected = options.expected_scale
    try:
        scale = _settled(seen, header)
    except Question as doubt:
        if expected not in [answer.options.get("scale") for answer in doubt.answers]:
            raise
        return str(expected), "as in the saved reading"
    if expected not in (None, scale):
        doubt_text = f"The saved reading has {expected}, but this looks like {scale} ({seen})."
        raise ask(doubt_text, scale, str(expected))
    labelled = header.inhibition is not None
    full = {"fraction-viability": 1, "percent-viability": 100}.get(scale)
    if full and not labelled and seen.untreated and not seen.near(full, 0.03):
        text = f"Untreated wells read {seen.untreated:.3g}, and are taken as they stand. "
        warn("untreated-level", text, "To divide by them, give ", Option("scale", RAW))
    return scale, "; ".join(filter(None, ["by its header" if labelled else "", str(seen)]))


def _each_on_its_own(wells: pl.DataFrame, label: str) -> pl.DataFrame:
    parts = []
    for (name,), own in wells.with_row_index("_row").group_by(label, maintain_order=True):
        with located(f"{label} {name}"), collected(passed_on=False):
            seen = evidence_of(own)
            try:
                scale = _settled(seen, Scale())
            except Question as doubt:
                raise InputError(f"Its scale is unclear ({seen}). Give it apart.") from doubt
        if scale == FOLD:
            raise InputError(f"The readout of {label} {name} is a fold change. Give it apart.")
        current().scales.setdefault(scale, f"in {label} {name}")
        divided = pl.col("viability") / seen.untreated
        parts.append(own.with_columns(divided) if scale == RAW else _rescaled(own, SCALES[scale]))
    return pl.concat(parts).sort("_row").drop("_row")


def _settled(seen: Evidence, header: Scale) -> str:
    if seen.wells.is_empty():
        return str(header)
    if header.kind == "relative" and not seen.rises:
        header = header._replace(inhibition=False)
    mixed = mixed_group(seen, header.inhibition)
    unbounded = None if mixed and mixed.turned else _raw_or_fold(seen, header)
    if unbounded:
        return unbounded
    if mixed:
        sized = [
            n for n, one in SCALES.items() if not mixed.turned or one.percent == (seen.upper > 4)
        ]
        raise ask(
            f"The responses of {mixed.label} {listed(mixed.names)} look like {mixed.look}, "
            "unlike the rest.",
            BY_SAMPLE,
            *sized,
        )
    percent = _is_percent(seen, header)
    full = 100 if percent else 1
    inhibition = _is_inhibition(seen, header, full)
    both = [str(Scale(percent, inhibition)) for inhibition in (False, True)]
    if inhibition is None and header.inhibition is None:
        raw = [RAW] if (seen.untreated or 0) > 0 else []
        raise ask(f"The response may be viability or inhibition ({seen}).", *both, *raw)
    if inhibition is not None and header.inhibition not in (None, inhibition):
        said, look = ("viability", "inhibition")[:: 1 if inhibition else -1]
        raise ask(f"The header says {said}, but the values look like {look} ({seen}).", *both)
    inhibition = bool(header.inhibition or inhibition)
    unlabelled = header.inhibition is None and header.percent is None
    if unlabelled and not inhibition and not seen.is_normalised(full):
        raise ask(f"The response may be normalised or raw ({seen}).", both[0], RAW)
    return both[inhibition]


def _raw_or_fold(seen: Evidence, header: Scale) -> str | None:
    """Readouts that only their own untreated wells give a scale. A label rules them out."""
    level = seen.untreated
    if header.inhibition is not None:
        return None
    if header.kind in (FOLD, "relative") and (
        seen.rises or (header.kind == FOLD and not seen.falls)
    ):
        return FOLD if level is not None or seen.typical < 50 else None
    if level is None or level <= 0.05:
        return None
    if seen.rises:
        if seen.near(100, 0.15):
            return FOLD
        values = seen.wells["viability"]
        crowded_at_one = values.is_between(0.8, 1.25).sum() >= 3 and not (values < 0.6).any()
        if seen.near(1, 0.15) and crowded_at_one and seen.upper < 30 and not header.percent:
            return FOLD
        if header.percent is None and (level > 100 or (level > 0.1 and seen.upper < 4)):
            inhibition = ["fraction-inhibition"] if seen.upper < 1.3 else []
            others = [RAW] if level > 100 else [*inhibition, "percent-inhibition"]
            raise ask(f"The response rises with dose ({seen}).", FOLD, *others)
        if header.percent is None and seen.near(1, 0.15):
            raise ask(f"The response rises with dose ({seen}).", FOLD, "percent-inhibition")
        return None
    if header.percent is not None:
        return None
    usual = seen.near(1, 0.1) or 50 <= level <= 160
    return RAW if level > 160 or (seen.falls and (header.kind == RAW or not usual)) else None


def _is_percent(seen: Evidence, header: Scale) -> bool:
    """Shares of values decide, not extremes: real fractions reach -40, and 4."""
    values, untreated, typical = seen.wells["viability"], seen.untreated, seen.typical
    viability = header.inhibition is False
    sizes = values if viability else values.abs()
    large = int((sizes > (4 if viability else 2)).sum())
    # An inactive matrix in percent inhibition has small values too, but on both sides of 0.
    inactive = not viability and (values < -0.5).sum() > 0.1 * len(values)
    # So has a dead one in percent viability, and they spread further than fractions do.
    dead = viability and (~values.is_between(-0.3, 1.8)).sum() > max(0.1 * len(values), 2)
    if max(typical, untreated or 0) > 250:
        doubt = f"The responses are around {typical:.0f}, too large for percentages."
        if untreated is None:
            answer = Answer(
                "the lowest doses are no drug", {"lowest_dose": "vehicle", "scale": RAW}
            )
            doubt += " A raw signal needs untreated wells: add them, unless they are there."
            raise Question(doubt, kind="no-untreated", answers=[answer])
        raise ask(doubt, RAW, FOLD)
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
    either = [name for name, one in SCALES.items() if header.inhibition in (None, one.inhibition)]
    if found is None and (header.percent is None or near_one):
        raise ask(
            f"The responses may be fractions or percentages: half are below {typical:.3g}, "
            f"and the largest is {values.max()!s}.",
            *either,
            *([RAW] if (untreated or 0) > 0 and not header.inhibition else []),
        )
    if found is not None and header.percent not in (None, found):
        said, look = ("fractions", "percentages")[:: 1 if found else -1]
        raise ask(f"The header says {said}, but the values look like {look}.", *either)
    return bool(header.percent or found)


def _is_inhibition(seen: Evidence, header: Scale, full: float) -> bool | None:
    """What the values say. Overruling a header takes more than a trend."""
    low, rise = seen.low / full, (seen.high - seen.low) / full
    by_trend = None if abs(rise) < 0.1 else rise > 0
    if header.kind == DEAD.kind and by_trend is not False:
        return True  # Many cells may be dead before any drug.
    if seen.untreated is not None and not 0.3 < seen.untreated / full < 0.6:
        by_level = seen.untreated / full <= 0.3
        if header.inhibition is None:
            return by_level if by_trend in (None, by_level) else None
        dead_plate = by_level and by_trend is not True
        return None if dead_plate else by_level
    if header.inhibition is None:
        return by_trend if by_trend == (low < 0.5) else None
    starts_wrong = low < 0.3 if rise > 0 else low > 0.7
    return by_trend if abs(rise) >= 0.25 and starts_wrong else None
