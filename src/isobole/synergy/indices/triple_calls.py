"""Intervals and calls for three drugs, by the rules that pairs are held to."""

import polars as pl

from isobole.synergy import calls
from isobole.synergy.intervals import Z95
from isobole.synergy.regions import REFERENCES, WHOLE
from isobole.synergy.tables import OK, SCORES_ONLY, Rules
from isobole.synergy.texts import sentences

_NO_PAIRS = "Its three pairs were not all measured at its doses, so it has no emergent part."
_OUTSIDE = "None of its mixtures lies within the doses measured alone, so it gets no call."


def with_triples(
    matrices: pl.DataFrame, excesses: pl.DataFrame, rules: Rules, run_sd: float
) -> pl.DataFrame:
    """`matrices`, with the rows of three drugs filled in from `triple_excesses`."""
    ends = (f"emergent{end}" for end in ("", "_lower", "_upper"))
    table = matrices.with_columns(pl.lit(None, pl.Float64).alias(name) for name in ends)
    if len(excesses):
        found = _with_intervals(excesses, run_sd)
        names = matrices.select("matrix", "broken", "^drug.$")
        unlike = pl.concat_list("^drug.$").list.n_unique() == 3
        tested = found.join(names.filter(unlike, ~pl.col("broken").fill_null(False)), "matrix")
        if len(tested):
            found = found.join(_called(tested.sort("matrix"), rules), "matrix", "left")
        own = found.drop(*REFERENCES).with_columns(status=pl.lit(OK))
        table = table.update(own.select(name for name in own.columns if name in table), "matrix")
    is_triple, unfitted = pl.col("drug3").is_not_null(), pl.col("status") == SCORES_ONLY
    reasons = [
        pl.col("note"),
        pl.when(is_triple, unfitted).then(pl.lit(_OUTSIDE)),
        pl.when(is_triple, pl.col("emergent").is_null(), status=OK).then(pl.lit(_NO_PAIRS)),
    ]
    return table.with_columns(note=sentences(reasons))


def _with_intervals(excesses: pl.DataFrame, run_sd: float) -> pl.DataFrame:
    """Runs vary as they do for pairs, or more where a triple's own runs show that."""
    by_run = pl.col("bliss_by_run")
    between = pl.max_horizontal(run_sd**2, (run_sd > 0) * by_run.list.var().fill_null(0))
    table = excesses.with_columns(run_sd=between.sqrt(), extra_variance=between / by_run.list.len())
    for name, source in (("synergy", "bliss"), ("emergent", "emergent")):
        if source in table.columns:
            reach = (pl.col(f"{source}_reach") ** 2 + Z95**2 * pl.col("extra_variance")).sqrt()
            own = pl.col(source)
            ends = {name: own, f"{name}_lower": own - reach, f"{name}_upper": own + reach}
            table = table.with_columns(**ends)
    return table.with_columns(
        synergy_sd=(pl.col("bliss_sd") ** 2 + pl.col("extra_variance")).sqrt(),
        synergy_well_sd="bliss_sd",
        **{f"synergy_{n}{end}": n + end for n in ("loewe", "hsa") for end in ("", "_sd")},
    )


def _called(tested: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    regions = tested.with_columns(
        *((pl.col(f"{name}_reach") / Z95).alias(f"{name}_sd") for name in REFERENCES),
        row=WHOLE,
        column=WHOLE,
        shift=0.0,
        has_loewe=True,
    ).with_columns(**calls.references(rules.reference, has_bliss=True))
    called = calls.call_matrices(regions, rules.limits).select("call", "verdict", "q_value")
    table = regions.hstack(called)
    sign = pl.when(call=calls.ANTAGONISTIC).then(-1).otherwise(1)
    first, second = (calls.of_reference(slot, "_by_run") for slot in ("first", "second"))
    shows = pl.min_horizontal(sign * pl.col("a"), sign * pl.col("b")) >= rules.limits.min_effect / 2
    runs = table.filter(pl.col("call").is_in(calls.HITS)).select(
        "matrix", "call", a=first, b=second
    )
    evidence = runs.explode("a", "b").group_by("matrix").agg(evidence=calls.confirmed_by(shows))
    table = table.select("matrix", *called.columns, reference=calls.both_named("and"))
    return table.join(evidence, "matrix", "left")
