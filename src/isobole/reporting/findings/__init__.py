"""The findings that a report opens with, in plain words."""

import re
from collections.abc import Sequence

from isobole.reporting import log
from isobole.reporting.contents import Contents
from isobole.reporting.findings import advice, comparison, hits
from isobole.reporting.findings.finding import Finding

_AFTER_SENTENCE = re.compile(r"(?<=[a-z]{3}\.) (?=[A-Z])")  # Not within "S. Typhi".


def findings(contents: Contents) -> list[Finding]:
    found, ranked = [], contents.ranked
    if (verdict := contents.verdict) is not None:
        links = [("Every finding and decision", f"#{log.NAME}")] * bool(contents.log)
        details = list(verdict.details)
        found.append(Finding("Can it be trusted?", verdict.answer, details, verdict.tone, links))
    if contents.typed_hits is not None:
        found.append(hits.ranking(contents.typed_hits, ranked))
    elif contents.analysis is not None and ranked is not None:
        found.append(hits.calls(ranked, contents.analysis))
    if contents.progress:
        found.append(_headed("How far has it got?", contents.progress))
    if contents.curve is not None:
        from isobole.reporting.findings.progress import progress

        found += progress(contents.curve)
    if steps := list(contents.advice) or advice.advice(contents, ranked):
        links = [] if contents.advice else advice.links(ranked)
        found.append(_headed("What to run next", steps)._replace(links=links))
    if not found and (alike := contents.similarity) is not None:
        from isobole.reporting.findings.likeness import likeness

        found += likeness(alike.drug_map, "drug") + likeness(alike.sample_map, "sample")
    if contents.comparison is not None:
        found.append(comparison.finding(contents.comparison))
    return found


def _headed(question: str, texts: Sequence[str]) -> Finding:
    answer, *rest = _AFTER_SENTENCE.split(texts[0], maxsplit=1)
    return Finding(question, answer, [*rest, *texts[1:]])
