"""The findings that a report opens with, in plain words."""

import re
from collections.abc import Sequence

import polars as pl

from isobole.reporting.contents import Contents
from isobole.reporting.findings import advice, hits, likeness, progress, trust
from isobole.reporting.findings.finding import Finding

_AFTER_SENTENCE = re.compile(r"(?<=[a-z]{3}\.) (?=[A-Z])")  # Not within "S. Typhi".


def findings(contents: Contents, ranked: pl.DataFrame | None) -> list[Finding]:
    """`ranked` is from `ranked_matrices`."""
    found = []
    if contents.held:
        found.append(trust.held(contents.held, contents.plates))
    elif contents.plates is not None:
        found.append(trust.trust(contents.quality, contents.plates))
    if contents.hits is not None:
        found.append(hits.ranking(contents.hits, ranked))
    elif contents.analysis is not None and ranked is not None:
        found.append(hits.calls(ranked, contents.analysis))
    if contents.progress:
        found.append(_headed(progress.PROGRESS, contents.progress))
    if contents.curve is not None:
        found += progress.progress(contents.curve)
    if steps := list(contents.advice) or advice.advice(contents, ranked):
        found.append(_headed("What to run next", steps))
    if not found and (alike := contents.similarity) is not None:
        found += likeness.likeness(alike.drug_map, "drug")
        found += likeness.likeness(alike.sample_map, "sample")
    return found


def _headed(question: str, texts: Sequence[str]) -> Finding:
    answer, *rest = _AFTER_SENTENCE.split(texts[0], maxsplit=1)
    return Finding(question, answer, [*rest, *texts[1:]])
