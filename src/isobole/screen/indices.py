"""The numbers that each field reports, beside a screen's synergy."""

from dataclasses import dataclass, replace
from typing import Annotated

import polars as pl

from isobole.errors import InputError
from isobole.numerics.tasks import Jobs
from isobole.options import About
from isobole.remedies import Option
from isobole.screen.synergies import Synergies
from isobole.synergy.indices.combination import HEADLINE_EFFECTS
from isobole.synergy.indices.musyc import NAMES
from isobole.synergy.indices.tables import CHECKERBOARD, CONSTANT_RATIO, pair_indices
from isobole.wells.frames import joined
from isobole.wells.matrices import Matrices


@dataclass(frozen=True, kw_only=True)
class Numbers:
    mic_inhibition: Annotated[
        float, About("The inhibition that counts as no growth, for MICs.", "PERCENT")
    ] = 90.0
    musyc: Annotated[bool, About("Also tell synergy of potency from that of efficacy.")] = False

    def __post_init__(self) -> None:
        if not 1 < self.mic_inhibition < 100:
            raise InputError(
                Option("mic_inhibition"),
                f" must be a percentage between 1 and 100, such as 90, not {self.mic_inhibition}.",
            )


def with_indices(found: Synergies, grouped: Matrices, numbers: Numbers, jobs: Jobs) -> Synergies:
    settings = found.settings | vars(numbers)
    indices = pair_indices(
        grouped,
        inhibition=numbers.mic_inhibition,
        with_musyc=numbers.musyc,
        seed=settings["seed"],
        jobs=jobs,
    )
    matrices = joined(found.matrices, "matrix", [indices.matrices] if indices else [])
    return replace(found, matrices=matrices, settings=settings, indices=indices)


def with_interval(name: str) -> pl.Expr:
    """`0.51 (0.45 to 0.58)`, or the bound of a value that is off the scale."""
    ends = pl.col(name), pl.col(f"{name}_lower"), pl.col(f"{name}_upper")
    is_stepped = name.startswith(("mic", "fici"))
    short = (end.round_sig_figs(3) if is_stepped else end.round(2) + 0.0 for end in ends)
    value, lower, upper = (end.cast(pl.String).str.strip_suffix(".0") for end in short)
    interval = pl.coalesce(
        pl.format("{} to {}", lower, upper), "at most " + upper, "at least " + lower
    )
    certain = pl.when(is_stepped & (lower == upper)).then(value)
    return pl.coalesce(certain, pl.format("{} ({})", value, interval), value, interval).alias(name)


def featured(matrices: pl.DataFrame, most: int) -> list[tuple[pl.DataFrame, str]]:
    """Short tables of the indices that suit the designs at hand, each with its title."""
    if "design" not in matrices.columns:
        return []
    views = [
        (
            matrices.filter(design=CONSTANT_RATIO).sort("ci50", nulls_last=True),
            [with_interval(f"ci{effect}") for effect in HEADLINE_EFFECTS],
            "Combination index, with 95% intervals; empty outside the measured effects",
        ),
        (
            matrices.filter(design=CHECKERBOARD).sort("fici", "fici_upper", nulls_last=True),
            [
                *(with_interval(name) for name in ("mic_1", "mic_2", "fici")),
                pl.col("^unit[12]$", "fici_class", "fici_wells", "skipped_wells"),
            ],
            "MICs and the least FIC index, with 95% intervals where a reading is in doubt",
        ),
    ]
    if NAMES[0] in matrices.columns:
        fitted = matrices.drop_nulls(f"{NAMES[0]}_lower").sort(-pl.col(f"{NAMES[0]}_lower"))
        title = "MuSyC, with 95% intervals; an interval alone means that the data cannot tell"
        views.append((fitted, [with_interval(n).alias(n[len("musyc_") :]) for n in NAMES], title))
    shown = []
    for rows, columns, title in views:
        table = rows.head(most).select("sample", "drug1", "drug2", *columns)
        if (table := table.select(column for column in table if column.count())).width > 3:
            shown.append(
                (table, title + f" (the first {most} of {len(rows):,})" * (len(rows) > most))
            )
    return shown
