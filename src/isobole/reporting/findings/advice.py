"""What to run next."""

import polars as pl

from isobole.quality.classifier import BAD
from isobole.remedies import Command, Option
from isobole.reporting.blocks import address
from isobole.reporting.contents import Contents
from isobole.reporting.frames import the
from isobole.reporting.matrices import GALLERY
from isobole.synergy.calls import BORDERLINE, SYNERGISTIC
from isobole.synergy.tables import NO_SINGLE_AGENTS


def advice(contents: Contents, ranked: pl.DataFrame | None) -> list[str]:
    steps = []
    if contents.next_plates is not None:
        steps.append(f"Run {the(contents.next_plates['plate'].n_unique(), 'planned plate')}.")
    if ranked is not None and ranked.height == 1 and not ranked["broken"][0]:
        steps += _advice_for_one(ranked.row(0, named=True))
    elif ranked is not None:
        steps += _advice_for_many(ranked)
    if contents.plates is not None and (failed := (~contents.plates.plates["passed"]).sum()):
        steps.insert(0, f"Repeat {the(int(failed), 'failed plate')}.")
    if ranked is not None and ranked.height and contents.analysis is None:
        steps.append(f"Measure synergy with {Command('analyze')}.")
    if contents.analysis is not None and contents.analysis.settings["method"] == "scores":
        steps.append(f"For intervals and calls, analyse it without {Option('method', 'scores')}.")
    if contents.analysis is not None and not steps:
        steps = [
            "Nothing needs repeating.",
            f"{Command('recommend')} chooses what to measure next.",
        ]
    return steps


def links(ranked: pl.DataFrame | None) -> list[tuple[str, str]]:
    """To the rows that the advice is about."""
    if ranked is None or ranked.height < 2:
        return []
    filters = {
        "unconfirmed": {"call": SYNERGISTIC, "evidence": "unconfirmed"},
        "confirmed": {"call": SYNERGISTIC, "evidence": "confirmed"},
        "borderline": {"call": "borderline"},
        "of Bad quality": {"qc_class": BAD},
    }
    return [
        (f"Show {count:,} {name}", address(GALLERY, None, **own))
        for name, own in filters.items()
        if (count := ranked.filter(**own).height)
    ]


def _advice_for_one(matrix: dict[str, object]) -> list[str]:
    if matrix["status"] == NO_SINGLE_AGENTS:
        return ["Measure each drug alone.", "Use the same doses, on the same plate."]
    if matrix["evidence"] == "confirmed":
        return ["Follow it up.", "Try other samples, and a normal control, at the best doses."]
    if matrix["runs"] == 1:
        why = "One run cannot show how much the result varies from day to day."
        return ["Repeat it on another day.", why]
    return ["Repeat it once more.", "Its runs disagree."] if matrix["evidence"] else []


def _advice_for_many(ranked: pl.DataFrame) -> list[str]:
    hits = ranked.filter(call=SYNERGISTIC)
    unsure = ranked.filter(call=BORDERLINE)
    steps = {
        "Repeat {} on another day.": (hits.filter(evidence="unconfirmed"), "unconfirmed hit"),
        "Follow up {} with more doses and a normal control.": (
            hits.filter(evidence="confirmed"),
            "confirmed hit",
        ),
        "Run {} again.": (unsure, "borderline combination"),
        "Repeat {} of Bad quality.": (ranked.filter(qc_class=BAD), "matrix"),
        "Add single agents for {} without them.": (
            ranked.filter(status=NO_SINGLE_AGENTS),
            "matrix",
        ),
    }
    return [text.format(the(len(rows), noun)) for text, (rows, noun) in steps.items() if len(rows)]
