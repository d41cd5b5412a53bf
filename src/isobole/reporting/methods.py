"""The methods paragraph, ready for a manuscript."""

import platform
import re
from collections.abc import Sequence
from importlib.metadata import version

from isobole.reporting.contents import Contents
from isobole.reporting.frames import has
from isobole.reporting.indices import index_methods
from isobole.screen.log import AMENDMENT, EXCLUSION, FINDING, Entry
from isobole.screen.synergies import Synergies
from isobole.synergy.tables import APPROXIMATE
from isobole.wells.direction import has_ceiling

_MOST_DECISIONS = 20
_LIBRARIES = {"NumPy": "numpy", "SciPy": "scipy", "Numba": "numba", "Polars": "polars"}
_LIKELIHOODS = {"student": "Student's t", "normal": "normal", "robust": "log-Pareto-tailed normal"}


def methods(contents: Contents) -> str:
    libraries = ", ".join(f"{name} {version(package)}" for name, package in _LIBRARIES.items())
    sentences = [
        f"{'Simulated data' if contents.simulated else 'Data'} were analysed with isobole "
        f"{version('isobole')} (Python {platform.python_version()}, {libraries})."
    ]
    if contents.plates is not None and contents.plates.plates.height:
        kept = contents.plates.plates.filter("used", passed=False).height
        sentences.append(
            "Plates were checked through their controls and for drift, edge effects and stripes; "
            f"those that failed were left out{f', except {kept} kept by choice' if kept else ''}."
        )
    sentences += _decisions(contents.log)
    if contents.quality is not None and has(contents.quality.matrices, "qc_class"):
        sentences.append(
            "Matrices were classed Good, Medium or Bad by a classifier that builds on mQC "
            "(Chen et al. 2016)."
        )
    if contents.analysis is not None:
        sentences += _synergy(contents.analysis) + index_methods(contents.analysis)
    if contents.hits is not None:
        sentences.append(
            f"Combinations were ranked by their posterior mean {contents.hits['ranked_by'][0]} "
            "under a Bayesian model of the whole screen, with 90% credible intervals."
        )
    if contents.comparison is not None:
        sentences.append(
            f"Groups were compared in {contents.comparison.measure} by moderated t-tests with the "
            f"sample as the unit, at a false discovery rate of {100 * contents.comparison.fdr:g}% "
            "(Benjamini and Hochberg)."
        )
    if contents.curve is not None:
        used = {
            name: ", ".join(map(str, contents.curve[name].unique(maintain_order=True)))
            for name in ("model", "strategy", "seed")
        }
        sentences.append(
            "The finished screen was replayed, hiding its results until they were chosen "
            "(model {model}; strategy {strategy}; seed {seed}).".format(**used)
        )
    if contents.similarity is not None:
        sentences.append("Similarity is the correlation between a model's predicted responses.")
    given = {name: value for name, value in contents.settings.items() if value is not None}
    if given:
        settings = (f"{name.replace('_', ' ')} {value}" for name, value in given.items())
        sentences.append(f"Settings: {'; '.join(settings)}.")
    return " ".join(sentences)


def _decisions(log: Sequence[Entry]) -> list[str]:
    sentences = []
    for kind in (FINDING, EXCLUSION, AMENDMENT):
        told = [
            f"{f'{entry.plate}: ' if entry.plate else ''}{entry.what.rstrip('.')}"
            + f" ({entry.outcome[:1].lower()}{entry.outcome[1:].rstrip('.')})" * bool(entry.outcome)
            for entry in log
            if entry.kind == kind
        ]
        if len(told) > _MOST_DECISIONS:
            told[_MOST_DECISIONS:] = [f"and {len(told) - _MOST_DECISIONS:,} more, in the sheet Log"]
        if told:
            sentences.append(f"{kind.title()}{'s' * (len(told) > 1)}: {'; '.join(told)}.")
    return sentences


def _synergy(analysis: Synergies) -> list[str]:
    settings = analysis.settings
    scores = (
        "Bliss, HSA, Loewe and ZIP scores are means over the measured combinations, in percentage "
        "points of viability; positive is synergy."
    )
    if not (bounded := has_ceiling(analysis.wells)):
        scores = (
            "The readout has no ceiling, so Bliss is undefined. HSA and Loewe scores are means "
            "over the measured combinations, in points of its reciprocal; positive is synergy."
        )
    if not has(analysis.matrices, "synergy"):
        return [scores]
    model, sampler = settings["model"], "the No-U-Turn sampler"
    if APPROXIMATE in analysis.matrices["status"]:
        longer = f" and, where a call was within reach, by {sampler},"
        sampler = "short chains of Hamiltonian Monte Carlo"
        sampler += longer * (settings["method"] != "quick")
    kernel = re.sub(r"matern(.)(.)", r"Matérn \1/\2", model.kernel)
    errors = _LIKELIHOODS[model.likelihood]
    shared = bool((analysis.matrices["shared_error"].abs() > 0).any())
    used = analysis.matrices["reference"].drop_nulls().value_counts().sort("count", "reference")
    against = ", or where that was undefined ".join(used["reference"].reverse()) or "its reference"
    return [
        scores,
        "Each matrix was fitted with log-logistic single agents and a Gaussian-process departure "
        f"from Bliss independence ({kernel} kernel, {errors} errors), "
        f"{'with the priors of' if model.paper else 'adapted from'} bayesynergy (Rønneberg et al. "
        f"2021), by {sampler} with seed {settings['seed']}.",
        f"Synergy is the mean excess over {'Bliss' if bounded else 'Loewe'} at the measured "
        f"combinations; its 95% interval includes an sd between runs of {analysis.run_variation}"
        f"{', and errors shared through single agents, plates or batches' * shared}.",
        f"A call needs at least {settings['min_effect']:g} points on average, or twice that in a "
        f"window of 2 x 2 doses, against {against}, at a false discovery rate of "
        f"{100 * settings['fdr']:g}% for synergy and for antagonism (Benjamini and Hochberg).",
    ]
