"""The numbers that each field reports, beside a screen's synergy."""

from dataclasses import dataclass, replace
from typing import Annotated

import polars as pl

from isobole.errors import InputError
from isobole.numerics.tasks import Jobs
from isobole.options import About
from isobole.remedies import Option
from isobole.screen.synergies import Synergies
from isobole.synergy.indices.cells import MatrixCells
from isobole.synergy.indices.combination import HEADLINE_EFFECTS
from isobole.synergy.indices.musyc import NAMES
from isobole.synergy.indices.tables import CHECKERBOARD, CONSTANT_RATIO, pair_indices
from isobole.synergy.indices.triple_calls import with_triples
from isobole.synergy.indices.triples import triple_excesses
from isobole.synergy.tables import Rules
from isobole.wells.direction import has_ceiling
from isobole.wells.frames import joined
from isobole.wells.matrices import Matrices
from isobole.wells.typed import as_typed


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


def with_indices(
    found: Synergies, grouped: Matrices, numbers: Numbers, rules: Rules, jobs: Jobs
) -> Synergies:
    settings, matrices = found.settings | vars(numbers), found.matrices
    indices = pair_indices(
        grouped,
        inhibition=numbers.mic_inhibition,
        with_musyc=numbers.musyc,
        seed=settings["seed"],
        jobs=jobs,
        units=found.quality.reading.units,
    )
    if not has_ceiling(found.wells):
        indices = indices and indices.emptied("A readout with no ceiling has no percent effect.")
    elif 3 in grouped.slots and settings["method"] != "scores":
        triples = grouped.matrices.drop_nulls("drug3")
        excesses = triple_excesses(MatrixCells(grouped), triples)
        matrices = with_triples(matrices, excesses, rules, found.run_variation.sd)
    lpml = found.cpo.group_by("matrix").agg(lpml=pl.col("log_cpo").sum())
    matrices = joined(matrices, "matrix", [lpml, indices.matrices] if indices else [lpml])
    return replace(found, matrices=matrices, settings=settings, indices=indices)


def with_interval(name: str, digits: int = 2) -> pl.Expr:
    """`0.51 (0.45 to 0.58)`, or the bound of a value that is off the scale."""
    ends = pl.col(name), pl.col(f"{name}_lower"), pl.col(f"{name}_upper")
    is_stepped = name.startswith(("mic", "fici"))
    short = (end.round_sig_figs(3) if is_stepped else end.round(digits) + 0.0 for end in ends)
    value, lower, upper = (end.cast(pl.String).str.strip_suffix(".0") for end in short)
    interval = pl.coalesce(
        pl.format("{} to {}", lower, upper), "at most " + upper, "at least " + lower
    )
    certain = pl.when(is_stepped & (lower == upper)).then(value)
    return pl.coalesce(certain, pl.format("{} ({})", value, interval), value, interval).alias(name)


def featured(found: Synergies, most: int) -> list[tuple[pl.DataFrame, str]]:
    """Short tables of the indices that suit the designs at hand, each with its title."""
    matrices = as_typed(found.matrices, found.quality.reading.units)
    views = _for_pairs(matrices) if "design" in matrices.columns else []
    if "emergent" in matrices.columns:
        triples = matrices.drop_nulls("emergent").sort("emergent_lower", descending=True)
        title = "Three drugs: synergy, and the part that their pairs do not explain, in points"
        views.append((triples, [with_interval(n, 1) for n in ("synergy", "emergent")], title))
    shown = []
    for rows, columns, title in views:
        if (table := rows.head(most).select(columns)).select(pl.all().count()).sum_horizontal()[0]:
            table = rows.head(most).select("sample", "^drug.$").hstack(table)
            more = f" (the first {most} of {len(rows):,})" * (len(rows) > most)
            shown.append((table.select(column for column in table if column.count()), title + more))
    return shown


def _for_pairs(matrices: pl.DataFrame) -> list[tuple[pl.DataFrame, list[pl.Expr], str]]:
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
    return views
