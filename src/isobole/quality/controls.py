"""What a plate's control wells say about it, and which plates are fit for use."""

from collections.abc import Collection

import polars as pl

from isobole.errors import InputError, listed, unknown
from isobole.notices import warn
from isobole.numerics.robust import MAD_TO_SD
from isobole.quality.agreement import departures
from isobole.remedies import Option, Part
from isobole.wells.names import folded
from isobole.wells.schema import (
    DAY_ZERO,
    EMPTY,
    NEGATIVE,
    POSITIVE,
    TREATED,
    UNFITTED_ROLES,
    has_doses,
)

EVERY_PLATE = "all"
GOOD_Z_PRIME = 0.5
KEPT = "kept"
"""A column that is true for the wells of a plate that is to be used whatever its quality."""

_REMEDY: tuple[Part, ...] = (
    *("To use one anyway, give ", Option("keep_plates", ["NAME"])),
    *(", or ", Option("keep_plates", [EVERY_PLATE]), "."),
)
_FEWEST_CORNERS = 12
_LEAST_VIABILITY, _LEAST_SHARE_OF_USUAL_GROWTH = 0.5, 0.2


def on_used_plates(wells: pl.DataFrame, keep_plates: Collection[str] = ()) -> pl.DataFrame:
    """A table from `as_wells`, less its failed plates, which a warning names.

    `keep_plates` names failed plates to use anyway, or is `["all"]`.
    """
    if wells.is_empty() or "plate" not in wells.columns or not has_doses(wells):
        return wells
    described = described_wells(wells)
    plates = judged_plates(described, keep_plates)
    if (failed := plates.filter(~pl.col("used"))).is_empty():
        return wells
    names = listed((f"{name} ({why})" for name, why in failed["plate", "failure"].rows()), most=5)
    warn("failed-plates", f"Left out {len(failed)} of {len(plates)} plates: {names}. ", *_REMEDY)
    return wells.filter(~described["plate"].is_in(failed["plate"].implode()).fill_null(False))


def require_wells(kept: pl.DataFrame) -> pl.DataFrame:
    """Refuse to go on when no plate is left."""
    if kept.is_empty():
        raise InputError("Every plate failed quality control. ", *_REMEDY)
    return kept


def described_wells(wells: pl.DataFrame) -> pl.DataFrame:
    """The wells, each with a `role`, a `plate` label of its own plate, and every optional column.

    `corner` marks an untreated well that belongs to a matrix.
    """
    texts = [name for name in ("plate", "well", "role", "batch", "block") if name not in wells]
    wells = wells.with_columns(pl.lit(None, pl.String).alias(name) for name in texts)
    if "signal" not in wells.columns:
        wells = wells.with_columns(signal=pl.lit(None, pl.Float64))
    given, untreated = folded("role"), pl.col("drug1").is_null()
    wells = wells.with_columns(pl.when(given.ne_missing(DAY_ZERO)).then("plate"))  # No assay plate.
    role = (
        pl.when(given.is_in([NEGATIVE, *UNFITTED_ROLES]))
        .then(given.replace(DAY_ZERO, EMPTY))
        .when(untreated)
        .then(pl.lit(NEGATIVE))
        .otherwise(pl.lit(TREATED))
    )
    in_matrix = (given == TREATED).fill_null(False) | pl.col("block").is_not_null()
    return wells.with_columns(
        _plate_labels(wells), role=role, corner=(role == NEGATIVE) & in_matrix
    )


def judged_plates(described: pl.DataFrame, keep_plates: Collection[str] = ()) -> pl.DataFrame:
    """Each plate's control statistics, its `failure` if any, and whether `passed` and `used`."""
    plates = _statistics(described.drop_nulls("plate"))
    plates = plates.join(departures(described), "plate", "left", maintain_order="left")
    keep = [keep_plates] if isinstance(keep_plates, str) else list(keep_plates)
    if strangers := sorted(set(keep) - {EVERY_PLATE, *plates["plate"]}):
        raise unknown("plate", strangers[0], plates["plate"])
    if KEPT in described.columns:
        keep += described.filter(pl.col(KEPT).cast(pl.String) == "true")["plate"].unique().to_list()
    z_prime = pl.col("z_prime")
    failure = (
        pl.when(_did_not_grow())
        .then(pl.lit("the untreated controls did not grow"))
        .when((z_prime <= 0) & (pl.col("robust_z_prime") > GOOD_Z_PRIME))
        .then(pl.format("Z' is {}, because of an outlying control well", z_prime.round(2)))
        .when(z_prime <= 0)
        .then(pl.format("Z' is {}", z_prime.round(2)))
        .when("departs")
        .then("departure")
    )
    passed = pl.col("failure").is_null()
    plates = plates.with_columns(failure=failure).drop("departs")
    return plates.with_columns(
        passed=passed, used=passed | pl.col("plate").is_in(keep) | (EVERY_PLATE in keep)
    )


def _plate_labels(wells: pl.DataFrame) -> pl.Series:
    """Where each batch or sample has its own plate 1, with its own A1, the label says which."""
    labels = wells["plate"]
    placed = wells.drop_nulls(["plate", "well"])
    key = ["plate", "well"]
    places = placed.n_unique(key)
    for name in ("batch", "round", "sample", "replicate"):
        if places < len(placed) and name in wells and placed.n_unique([*key, name]) > places:
            key.append(name)
            places = placed.n_unique(key)
            labels = labels + (f" / {name} " + wells[name].cast(pl.String)).fill_null("")
    return labels.alias("plate")


def _statistics(wells: pl.DataFrame) -> pl.DataFrame:
    # Samples that share a plate have signals of different sizes, but viabilities of one size.
    readings = pl.col("viability").count()
    raw = (pl.col("signal").count() >= readings) & (pl.col("sample").n_unique() == 1)
    plates = wells.group_by("plate").agg(
        pl.col("sample", "batch").min(), wells=pl.len(), scaled=~raw & (readings > 0)
    )
    controls = wells.filter(pl.col("role").is_in([NEGATIVE, POSITIVE])).join(
        plates.select("plate", "scaled"), "plate"
    )
    controls = controls.with_columns(value=pl.when("scaled").then("viability").otherwise("signal"))
    negative, corner = pl.col("role") == NEGATIVE, pl.col("corner")
    own = negative & ~corner
    kinds = {
        "negative": own | (negative & ~own.any().over("plate")),
        "positive": ~negative,
        "corner": corner,
    }
    for kind, chosen in kinds.items():
        summary = _summary(controls.filter(chosen).drop_nulls("value"))
        plates = plates.join(
            summary.select("plate", pl.exclude("plate").name.prefix(f"{kind}_")),
            "plate",
            how="left",
        )
    enough_corners = pl.col("corner_wells") >= _FEWEST_CORNERS
    signals = pl.col("negative_signal"), pl.col("positive_signal")
    background = pl.min_horizontal(*signals)
    return (
        plates.sort("plate")
        .select(
            *("plate", "sample", "batch", "wells"),
            pl.col("negative_wells", "positive_wells").fill_null(0),
            z_prime=_z_prime("negative", "mean", "sd"),
            robust_z_prime=_z_prime("negative", "median", "mad"),
            ssmd=_ssmd("negative", "mean", "sd"),
            robust_ssmd=_ssmd("negative", "median", "mad"),
            sample_z_prime=pl.when(enough_corners).then(_z_prime("corner", "mean", "sd")),
            sample_ssmd=pl.when(enough_corners).then(_ssmd("corner", "median", "mad")),
            signal_to_background=pl.when(
                (background > 0) & (signals[0] + signals[1]).is_not_null()
            ).then(pl.max_horizontal(*signals) / background),
            negative_cv=pl.coalesce(
                "negative_cv", 100 * pl.col("negative_sd") / pl.col("negative_mean")
            ),
            positive_cv="positive_cv",
            negative_viability="negative_viability",
            window=signals[0] - signals[1].fill_null(0.0),
        )
        .fill_nan(None)
    )


def _summary(controls: pl.DataFrame) -> pl.DataFrame:
    value, signal = pl.col("value"), pl.col("signal")
    return controls.group_by("plate").agg(
        wells=pl.len(),
        mean=value.mean(),
        sd=value.std(),
        median=value.median(),
        mad=pl.when(pl.len() > 1).then(MAD_TO_SD * (value - value.median()).abs().median()),
        signal=signal.mean(),
        cv=100 * signal.std() / signal.mean().abs(),
        viability=pl.col("viability").median(),
    )


def _z_prime(kind: str, centre: str, spread: str) -> pl.Expr:
    gap = (pl.col(f"positive_{centre}") - pl.col(f"{kind}_{centre}")).abs()
    return 1 - 3 * (pl.col(f"positive_{spread}") + pl.col(f"{kind}_{spread}")) / gap


def _ssmd(kind: str, centre: str, spread: str) -> pl.Expr:
    gap = pl.col(f"positive_{centre}") - pl.col(f"{kind}_{centre}")
    return gap / (pl.col(f"positive_{spread}") ** 2 + pl.col(f"{kind}_{spread}") ** 2).sqrt()


def _did_not_grow() -> pl.Expr:
    """Far less signal than the plates of its sample and batch, unless only the gain is lower."""

    def share_of_usual(value: pl.Expr) -> pl.Expr:
        return value / value.median().over("sample", "batch")

    faint = share_of_usual(pl.col("window")) < _LEAST_SHARE_OF_USUAL_GROWTH
    contrast = share_of_usual(pl.col("signal_to_background") - 1)
    only_the_gain = (
        (contrast > 0.5)
        & (pl.col("z_prime") > GOOD_Z_PRIME)
        & (share_of_usual(pl.col("window")) > 0)
    )
    untreated = pl.col("negative_viability")
    starts_at_zero = (untreated.abs() < 0.1).all()  # As some rising readouts do.
    dead = (untreated < _LEAST_VIABILITY) & ~starts_at_zero
    return dead | (faint & ~only_the_gain.fill_null(False))
