"""Whether each drug does on a plate what the same treatments do on the sample's other plates."""

import polars as pl

from isobole.numerics.robust import MAD_TO_SD

_TREATMENT = ["sample", "drug", "dose"]
_FEWEST_PLATES, _FEWEST_WELLS, _FEWEST_PARTNERS = 3, 3, 4
_INACTIVE = 0.7
# In viability, and in robust standard deviations of the screen's own departures.
_NOTABLE, _NOTABLE_SDS = 0.25, 4
_FATAL, _FATAL_SDS = 0.4, 6
_NONE = pl.DataFrame(schema={"plate": pl.String, "departure": pl.String, "departs": pl.Boolean})


def departures(described: pl.DataFrame) -> pl.DataFrame:
    """`plate`, its drugs' `departure` in words, and whether it `departs` too far to be used.

    It does when one such drug is in most of its treated wells, and is nowhere on it alone: every
    matrix there would then be scored against single agents that do not apply.
    """
    if described["plate"].n_unique() < _FEWEST_PLATES:
        return _NONE
    levels = _levels(described).filter(pl.len().over(_TREATMENT) >= _FEWEST_PLATES)
    levels = levels.with_columns(usual=pl.col("level").median().over(_TREATMENT))
    drugs = (
        levels.drop_nulls("plate")
        .group_by("plate", "sample", "drug")
        .agg(pl.sum("wells"), pl.all("alone"), gap=(pl.col("level") - pl.col("usual")).median())
        .filter(pl.col("wells") >= _FEWEST_WELLS)
    )
    size = pl.col("gap").abs()
    drugs = drugs.with_columns(sds=size / (MAD_TO_SD * size.median() + 1e-9))
    odd = drugs.filter(size >= _NOTABLE, pl.col("sds") >= _NOTABLE_SDS)
    if odd.is_empty():
        return _NONE
    own = described.join(odd, "plate", "semi").drop_nulls("drug1")
    odd = odd.join(_with_idle_partners(own, levels), ["plate", "sample", "drug"], "left")
    odd = odd.join(own.group_by("plate").len(), "plate").sort("plate", -size, "drug")
    # A few scattered wells, with partners that a strategy chose for their effect, prove nothing.
    is_anchor = (pl.col("idle_partners") >= _FEWEST_PARTNERS) & (4 * pl.col("held") > pl.col("len"))
    odd = odd.filter(pl.col("alone") | is_anchor)
    way = pl.when(pl.col("gap") < 0).then(pl.lit("lower")).otherwise(pl.lit("higher"))
    points = (100 * size).round().cast(pl.Int64)
    text = pl.format("{} reads {} points {} than on other plates", "drug", points, way)
    fatal = (size >= _FATAL) & (pl.col("sds") >= _FATAL_SDS)
    fatal &= (2 * pl.col("held") > pl.col("len")) & ~pl.col("alone")
    return odd.group_by("plate").agg(departure=text.head(3).str.join("; "), departs=fatal.any())


def _sides(wells: pl.DataFrame) -> pl.LazyFrame:
    """A row for each drug of each well, beside its `partner`. Doses are rounded to match."""
    pairs = wells.lazy()
    if "drug3" in wells.columns:
        pairs = pairs.filter(pl.col("drug3").is_null())
    return pl.concat(
        pairs.select(
            *("plate", "sample", "viability"),
            drug=f"drug{own}",
            dose=pl.col(f"dose{own}").round_sig_figs(3),
            partner=f"drug{other}",
            partner_dose=pl.col(f"dose{other}").round_sig_figs(3),
        )
        for own, other in ("12", "21")
    ).drop_nulls(["drug", "viability"])


def _levels(wells: pl.DataFrame) -> pl.DataFrame:
    """What each treatment reads on each plate: alone, or else with its mildest partners.

    Wells with no plate count as one more.
    """
    key, value = ["plate", *_TREATMENT], pl.col("viability").clip(-0.2, 1.5)
    alone = _sides(wells).filter(pl.col("partner").is_null()).group_by(key)
    mixed = _sides(wells).drop_nulls("partner").group_by(key)
    parts = (
        alone.agg(level=value.median(), wells=pl.len(), alone=True),
        mixed.agg(level=value.quantile(0.8), wells=pl.len(), alone=False).filter(
            pl.col("wells") >= 2 * _FEWEST_PARTNERS
        ),
    )
    found = pl.concat(part.collect(engine="streaming") for part in parts)
    return found.unique(key, keep="first")


def _with_idle_partners(wells: pl.DataFrame, levels: pl.DataFrame) -> pl.DataFrame:
    """The wells that each drug `held`, and how many partners do little by themselves in them.

    An interaction is particular to a partner, and a wrong stock shows with all of them.
    """
    usual = levels.select("sample", "usual", partner="drug", partner_dose="dose").unique()
    sides = _sides(wells).collect().join(usual, ["sample", "partner", "partner_dose"], "left")
    idle = pl.col("partner").filter(pl.col("usual") >= _INACTIVE)
    return sides.group_by("plate", "sample", "drug").agg(
        held=pl.len(), idle_partners=idle.n_unique()
    )
