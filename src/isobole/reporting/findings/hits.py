"""What the hits are, and how sure."""

import polars as pl

from isobole.errors import counted, listed
from isobole.reporting import hits as model_hits
from isobole.reporting.blocks import MEASURED
from isobole.reporting.findings.finding import Finding, is_or_are
from isobole.reporting.frames import combination_in_sample, has, number
from isobole.reporting.indices import index_story
from isobole.reporting.matrices import story
from isobole.screen.synergies import Synergies
from isobole.screen.verdict import CAUTION
from isobole.synergy.calls import ADDITIVE, ANTAGONISTIC, BORDERLINE, MIXED, SYNERGISTIC
from isobole.synergy.shared_errors import suspect_name

_HITS = "What are the hits?"
_FEWEST_FOR_SUSPICION = 5
_LIKELY = 0.9


def calls(ranked: pl.DataFrame, analysis: Synergies) -> Finding:
    if not has(ranked, "call"):
        return _without_fits(ranked)
    if ranked.height == 1:
        answer, _, rest = ranked.select(story()).item().partition(". ")
        return Finding(
            "Do the drugs interact?",
            f"{answer}.",
            [rest, *ranked.select(index_story(ranked)).to_series().drop_nulls()],
        )
    hits, tested = ranked.filter(call=SYNERGISTIC), counted(ranked["call"].count(), "combination")
    best = ranked.drop_nulls("synergy").head(1)
    name, *ends = best.select(
        combination_in_sample(best), number(pl.col("synergy", "synergy_lower", "synergy_upper"), 0)
    ).row(0)
    size = "{} points of synergy (95% interval {} to {})".format(*ends)
    if hits.height:
        answer = f"{hits.height:,} of {tested} {is_or_are(hits.height)} synergistic."
        confirmed = hits.filter(evidence="confirmed").height
        repeats = f"Repeat runs confirm {confirmed:,}." if confirmed else "None is confirmed yet."
        details = [
            f"The surest is {name}, with {size}.",
            f"{repeats} On average, up to {100 * analysis.settings['fdr']:g}% of calls are false.",
            *_suspects(hits, ranked),
        ]
    else:
        answer = f"None of {tested} is surely synergistic."
        details = [f"The nearest is {name}, with {size}."]
    counts = {
        call: ranked.filter(call=call).height
        for call in (BORDERLINE, ADDITIVE, ANTAGONISTIC, MIXED)
    }
    if others := [
        f"{count:,} {is_or_are(count)} {call}" for call, count in counts.items() if count
    ]:
        details.append(f"Of the rest, {listed(others)}.")
    if len(analysis.suspects):
        names = analysis.suspects.select(suspect_name()).to_series().unique(maintain_order=True)
        details.append(f"Check {listed(names, most=3)}: an error there may shift many matrices.")
    return Finding(_HITS, answer, details)


def _suspects(hits: pl.DataFrame, ranked: pl.DataFrame) -> list[str]:
    """One wrong single-agent curve makes a hit of each of that drug's combinations."""
    if has(hits, "promiscuous"):
        drugs = listed(hits["promiscuous"].drop_nulls().unique(maintain_order=True), most=3)
        return [f"Check the wells of {drugs} alone: it shows synergy with most partners."]

    def uses(table: pl.DataFrame) -> pl.Series:
        return pl.concat([table["drug1"], table["drug2"]])

    drug = uses(hits).mode().sort()[0]
    count, usual = int((uses(hits) == drug).sum()), int((uses(ranked) == drug).sum()) / len(ranked)
    if count < max(_FEWEST_FOR_SUSPICION, 0.75 * hits.height, 3 * usual * hits.height):
        return []
    return [f"{drug} is in {count:,} of the first {hits.height:,}: check its single-agent wells."]


def _without_fits(ranked: pl.DataFrame) -> Finding:
    if not has(ranked, "bliss"):
        why = "That needs each drug alone, in the same sample. The table gives viability."
        return Finding(_HITS, "Synergy cannot be measured.", [why], CAUTION)
    name, bliss = ranked.select(combination_in_sample(ranked), number(pl.col("bliss"))).row(0)
    details = [
        f"The first by Bliss score is {name}, with {bliss} points.",
        "No model was fitted, so nothing says how sure a score is.",
        *_suspects(ranked.head(10), ranked),
    ]
    return Finding(_HITS, "There are scores, but no calls.", details)


def ranking(hits: pl.DataFrame, ranked: pl.DataFrame | None) -> Finding:
    """A model's `hits`, and what the matrices in `ranked` make of them."""
    shown = model_hits.shown_hits(hits)
    best, account = shown["title"][0], shown["story"][0]
    if not has(shown, "probability"):
        return Finding(_HITS, f"{best} ranks first.", [account, *_suspects(hits.head(10), hits)])
    likely = hits.filter(pl.col("probability") >= _LIKELY)
    details = [f"The best is {best}. {account}"]
    if likely.is_empty():
        return Finding(_HITS, "None is a sure hit yet.", details)
    others = shown.filter(pl.col("probability") >= _LIKELY, pl.col("record") > 0)["title"]
    if len(others):
        details.append(f"Then come {listed(others, most=2)}.")
    if has(likely, "matched_by"):
        alone = likely["matched_by"].drop_nulls()
        drugs = listed(alone.unique(maintain_order=True), most=3)
        details.append(f"In {len(alone):,} of them, one drug does as much alone: {drugs}.")
    if unseen := likely.filter(pl.col("evidence") != MEASURED).height:
        details.append(f"{unseen:,} of them {is_or_are(unseen)} only predicted.")
    if ranked is not None and has(ranked, "call"):
        details += _in_matrices(likely, ranked)
    verb = "is very likely a hit" if likely.height == 1 else "are very likely hits"
    answer = f"{likely.height:,} of {counted(hits.height, 'combination')} {verb}."
    return Finding(_HITS, answer, [*details, *_suspects(likely.head(10), hits)])


def _in_matrices(likely: pl.DataFrame, ranked: pl.DataFrame) -> list[str]:
    pair = pl.concat_list("drug1", "drug2").list.sort().alias("pair")
    tested = ranked.drop_nulls("call").with_columns(pair).join(likely.select(pair), "pair", "semi")
    if tested.is_empty():
        return []
    found = tested.filter(call=SYNERGISTIC)["pair"].n_unique()
    pairs = tested["pair"].n_unique()
    return [
        f"Whole dose matrices were measured for {pairs:,} of them, and showed synergy for "
        f"{found:,} in at least one sample."
    ]
