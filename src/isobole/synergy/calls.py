"""Tests of each matrix against its references, and calls that control false discoveries."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr

from isobole.numerics.arrays import Floats
from isobole.numerics.discoveries import adjusted_for_discoveries
from isobole.synergy.intervals import IS_WHOLE, PLACE, members
from isobole.synergy.regions import FEWEST_FOR_MEDIAN, REFERENCES

SYNERGISTIC, ANTAGONISTIC, MIXED = HITS = "synergistic", "antagonistic", "mixed"
BORDERLINE, ADDITIVE, NONE = "borderline", "additive", "none"
NOT_TESTED = "not tested"
"""What figures and tables show for an empty call."""
CONSENSUS = "consensus"

_LOCAL_SHARE = 0.25  # Of the chance of a false call, the part that is spent on windows.
_LOCAL_EFFECT = 2  # A window needs this many times the least effect.
_MANY_TESTS, _MANY_CALLS, _LEAST_NULL_SHARE = 50, 10, 0.5
_FAR_MORE = 1.1  # A few more calls could all be false ones.
_MINOR_SHARE = 1 / 3
_FEWEST_PARTNERS = 4
_SLOTS = ("first", "second")
_SIDES = {"up": 1, "down": -1}


class Thresholds(NamedTuple):
    fdr: float
    min_effect: float


def references(chosen: str, *, has_bliss: bool) -> dict[str, pl.Expr]:
    """Each matrix's `first` and `second` reference, from whether it `has_loewe`."""
    loewe = pl.when("has_loewe").then(pl.lit("loewe")).otherwise(pl.lit("hsa"))
    single = {
        "bliss": pl.lit("bliss") if has_bliss else loewe,
        "loewe": loewe,
        "hsa": pl.lit("hsa"),
    }
    if chosen == CONSENSUS:
        return {"first": single["bliss"], "second": loewe}
    return {"first": single[chosen], "second": single[chosen]}


def of_reference(slot: str, end: str = "") -> pl.Expr:
    """Each row's value from the column of the reference that `slot` names."""
    return pl.coalesce(pl.when(pl.col(slot) == name).then(name + end) for name in REFERENCES)


def weigh(regions: pl.DataFrame, slots: tuple[str, ...], side: str, least: float) -> pl.DataFrame:
    """The evidence that each matrix lies on one `side` of all the references in `slots`.

    A region must do so both as measured and without its shared `shift`. Gives p-values for the
    whole and the windows; `alone`, the one that counts with no other matrix; whether the effect
    is `large` enough, and `local`; and the strongest window's `row, column` and `size`.
    """
    sizes, scores = [], []
    for slot in slots:
        own, left = (
            _SIDES[side] * e for e in (of_reference(slot), of_reference(slot) - pl.col("shift"))
        )
        sd = of_reference(slot, "_sd")
        sizes += [own, left]
        scores += [own / sd, left / (sd**2 + pl.col("extra_variance")).sqrt()]
    size, z = pl.col("size"), pl.col("z")
    table = regions.select(
        *PLACE, size=pl.min_horizontal(sizes), z=pl.min_horizontal(s.fill_nan(0) for s in scores)
    )
    table = table.with_columns(
        large=size >= pl.when(IS_WHOLE).then(least).otherwise(_LOCAL_EFFECT * least),
        p=ndtr(-table["z"].cast(pl.Float64).to_numpy()),
    )
    windows = (
        table.sort("matrix", ~IS_WHOLE, "large", z, "row", "column")
        .group_by("matrix", maintain_order=True)
        .agg(
            pl.col("row", "column", "size").last(),
            searched=pl.len() - 1,
            window=pl.col("p").filter(~IS_WHOLE, "large").last(),
        )
    )
    whole = pl.col("p")
    window = (pl.col("window") * pl.col("searched")).fill_null(1)
    counts = pl.col("large") | (window >= _LOCAL_SHARE)
    return (
        table.filter(IS_WHOLE)
        .select("matrix", "p", "large")
        .join(windows, "matrix", maintain_order="left")
        .select(
            *PLACE,
            "size",
            "searched",
            p_whole=pl.when(counts).then(whole).otherwise(1),
            p_windows=window,
            alone=pl.min_horizontal(pl.when(counts).then(2 * whole), window / _LOCAL_SHARE, 1),
            large=pl.col("large") | (window < _LOCAL_SHARE),
            against=whole > 0.5,
            whole=pl.when("large").then(2 * whole).otherwise(1),
        )
    )


def strongest(regions: pl.DataFrame, limits: Thresholds) -> pl.DataFrame:
    """Each matrix's best region: beyond both references if any is, or else beyond the first."""
    both, first = (weigh(regions, slots, "up", limits.min_effect) for slots in (_SLOTS, _SLOTS[:1]))
    chosen = pl.concat([both.filter(pl.col("alone") <= limits.fdr), first])
    return chosen.unique("matrix", keep="first").select(*PLACE, "searched").join(regions, PLACE)


def _q_values(tests: pl.DataFrame, fdr: float) -> Floats:
    """Windows get most of the chance of a false call if that finds clearly more matrices."""
    found = []
    for share in (_LOCAL_SHARE, 1 - _LOCAL_SHARE):
        whole = pl.col("p_whole") / pl.when(pl.col("searched") > 0).then(1 - share).otherwise(1)
        p = tests.select(pl.min_horizontal(whole, pl.col("p_windows") / share, 1)).to_series()
        found.append(adjusted_for_discoveries(p.to_numpy()))
    if len(tests) < _MANY_TESTS:
        return found[0]
    # Storey's share of matrices with no effect: they lean against a side as often as towards it.
    null = np.clip(2 * (int(tests["against"].sum()) + 1) / len(tests), _LEAST_NULL_SHARE, 1)
    usual, local = ((null * q <= fdr).sum() for q in found)
    return np.asarray(null * found[int(local > max(_FAR_MORE * usual, usual + _MANY_CALLS))])


def call_matrices(regions: pl.DataFrame, limits: Thresholds) -> pl.DataFrame:
    """`matrix, q_value, call, verdict` for the matrices that may get a call.

    Synergy and antagonism each have their own false discovery rate, so that many of one kind do not
    let false calls of the other through. Each side's evidence comes along, for `confirmations`.
    """
    table = regions.filter(IS_WHOLE).select("matrix", "first", "second")
    shown = pl.col("large") & (pl.col("alone") <= limits.fdr)
    for side in _SIDES:
        both = weigh(regions, _SLOTS, side, limits.min_effect)
        q = np.maximum(_q_values(both, limits.fdr), both["alone"].to_numpy())
        both = both.with_columns(q=q, shown=shown, local=pl.col("whole") > limits.fdr)
        both = both.with_columns(passes=pl.col("large") & (pl.col("q") <= limits.fdr))
        table = table.hstack(both.drop("matrix").select(pl.all().name.prefix(f"{side}_")))
        for slot in _SLOTS:
            one = weigh(regions, (slot,), side, limits.min_effect)
            strength = pl.when(pl.col("whole") <= limits.fdr).then(2).otherwise(shown)
            table = table.hstack(one.select(strength.alias(f"{slot}_{side}")))
    up, down = pl.col("up_size"), pl.col("down_size")
    balanced = pl.min_horizontal(up, down) >= _MINOR_SHARE * pl.max_horizontal(up, down)
    call = (
        pl.when("up_passes", "down_passes", balanced)
        .then(pl.lit(MIXED))
        .when("up_passes", ~pl.col("down_passes") | (up > down))
        .then(pl.lit(SYNERGISTIC))
        .when("down_passes")
        .then(pl.lit(ANTAGONISTIC))
        .when(pl.col("up_shown") | pl.col("down_shown"))
        .then(pl.lit(BORDERLINE))
        .when(pl.max_horizontal("^(first|second)_(up|down)$") > 0)
        .then(pl.lit(ADDITIVE))
        .otherwise(pl.lit(NONE))
    )
    q_value = (
        pl.when(call=MIXED)
        .then(pl.max_horizontal("up_q", "down_q"))
        .when(call=SYNERGISTIC)
        .then("up_q")
        .when(call=ANTAGONISTIC)
        .then("down_q")
        .otherwise(pl.min_horizontal("up_q", "down_q"))
    )
    return table.with_columns(call=call).with_columns(q_value=q_value, verdict=_verdict())


def within_reach(regions: pl.DataFrame, limits: Thresholds) -> pl.Series:
    """The matrices that would be borderline or more if moved by their `reach`, in their own sds."""
    found = []
    for side, sign in _SIDES.items():
        moved = regions.with_columns(
            pl.col(name) + sign * pl.col("reach") * pl.col(f"{name}_sd") for name in REFERENCES
        )
        tests = weigh(moved, _SLOTS, side, limits.min_effect)
        found.append(tests.filter("large", pl.col("alone") <= limits.fdr)["matrix"])
    return pl.concat(found)


def named(slot: str) -> pl.Expr:
    return pl.col(slot).replace_strict(REFERENCES, return_dtype=pl.String)


def both_named(word: str) -> pl.Expr:
    two = pl.format(f"{{}} {word} {{}}", named("first"), named("second"))
    return pl.when(pl.col("first") == pl.col("second")).then(named("first")).otherwise(two)


def _verdict() -> pl.Expr:
    """The call in words that name the references."""
    both, somewhere = both_named("and"), pl.lit(" at some doses")
    beyond, short = (
        pl.concat_str(
            pl.lit(words), both, pl.when(f"{side}_local").then(somewhere), ignore_nulls=True
        )
        for side, words in (("up", "beyond "), ("down", "short of "))
    )
    nearer = pl.when("up_shown", ~pl.col("down_shown") | (pl.col("up_q") <= pl.col("down_q")))
    words = {
        SYNERGISTIC: beyond,
        ANTAGONISTIC: short,
        MIXED: pl.format("beyond {} at some doses, and short at others", both),
        BORDERLINE: nearer.then(beyond).otherwise(short)
        + ", but not surely among so many matrices",
        ADDITIVE: _between(),
        NONE: pl.format("no different from {}", both_named("or")),
    }
    return pl.coalesce(pl.when(call=call).then(text) for call, text in words.items())


def _between() -> pl.Expr:
    ways, clauses = [], []
    for slot in _SLOTS:
        up, down = pl.col(f"{slot}_up"), pl.col(f"{slot}_down")
        way = (
            pl.when(up > 0, up >= down)
            .then(pl.lit("beyond"))
            .when(down > 0)
            .then(pl.lit("short of"))
        )
        where = pl.when(pl.max_horizontal(up, down) == 1).then(pl.lit(" at some doses"))
        ways.append(way)
        clauses.append(pl.format("{} {}{}", way, named(slot), where.otherwise(pl.lit(""))))
    return pl.coalesce(
        pl.when(ways[0] == ways[1]).then(
            pl.format("{} {}, but not at the same doses", ways[0], both_named("and"))
        ),
        pl.format("{}, {}", *clauses),
        pl.format("{}, not {} {}", clauses[0], ways[0], named("second")),
        pl.format("{}, not {} {}", clauses[1], ways[1], named("first")),
    )


def confirmations(
    called: pl.DataFrame, regions: pl.DataFrame, parts: pl.DataFrame, min_effect: float
) -> pl.DataFrame:
    """`matrix, evidence` for each hit: confirmed if most of its runs, and two at least, show it.

    A run shows it with half of the least effect, where the hit lies and against its references.
    """
    hits, shown = called.filter(pl.col("call").is_in(HITS)), []
    for side, opposite in (("up", ANTAGONISTIC), ("down", SYNERGISTIC)):
        local = pl.col(f"{side}_local") | (pl.col("call") == MIXED)
        corner = (pl.when(local).then(f"{side}_{n}").otherwise(-1).alias(n) for n in PLACE[1:])
        places = hits.filter(pl.col("call") != opposite).select("matrix", *corner)
        by_wells = (~IS_WHOLE).all() & (pl.len() >= FEWEST_FOR_MEDIAN)
        excess = (
            pl.when(by_wells).then(pl.col("by_wells").median()).otherwise(pl.col("synergy").mean())
        )
        own = (
            members(parts, places)
            .group_by(*PLACE, "run")
            .agg(pl.col("shift").mean(), synergy=excess)
        )
        excesses = (
            _SIDES[side] * (pl.col("synergy") + of_reference(slot) - pl.col("bliss") - shift)
            for slot in _SLOTS
            for shift in (0, pl.col("shift"))
        )
        least = pl.when(IS_WHOLE).then(1).otherwise(_LOCAL_EFFECT) * min_effect / 2
        runs = own.join(regions.drop("shift"), PLACE)
        shown.append(runs.select("matrix", "run", shows=pl.min_horizontal(excesses) >= least))
    each = pl.concat(shown).group_by("matrix", "run").agg(pl.col("shows").all())
    return each.group_by("matrix").agg(evidence=confirmed_by(pl.col("shows")))


def confirmed_by(shows: pl.Expr) -> pl.Expr:
    """A hit's `evidence`, from whether each of its runs `shows` it."""
    confirmed = pl.when(shows.sum() >= 2, shows.mean() > 0.5).then(pl.lit("confirmed"))
    return confirmed.otherwise(pl.lit("unconfirmed"))


def promiscuous_drugs(tested: pl.DataFrame, min_effect: float) -> pl.DataFrame:
    """`matrix, promiscuous`: its drugs that synergise with three in four of their partners.

    One wrong single-agent curve is the usual cause, so each sample is judged apart.
    """
    uses = pl.concat(
        tested.select("matrix", "sample", "synergy", drug=drug) for drug in ("drug1", "drug2")
    )
    share = (pl.col("synergy") >= max(min_effect, 1)).mean()
    suspect = ((pl.len() >= _FEWEST_PARTNERS) & (share >= 0.75)).over("sample", "drug")
    return uses.filter(suspect).group_by("matrix").agg(promiscuous=pl.col("drug").str.join(", "))
