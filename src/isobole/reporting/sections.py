"""Which tables and figures a report has, and in what order."""

from collections.abc import Iterable, Iterator

import polars as pl

from isobole.errors import counted
from isobole.reporting import (
    comparison,
    hits,
    learning,
    log,
    matrices,
    plates,
    quality,
    screen,
)
from isobole.reporting.blocks import Block, Chart, Section
from isobole.reporting.contents import Contents
from isobole.reporting.frames import has
from isobole.reporting.over_time import course_gallery

Blocks = Iterable[Block | None]

_FEWEST_FOR_OVERVIEW = 3
_INTRODUCTIONS = {
    "ranking": "The model ranks every combination, whether or not it has been measured.",
    "next": "These plates are planned, not yet measured.",
}


def sections(contents: Contents) -> list[Section]:
    """The first goes with the findings."""
    ranked = contents.ranked
    leading, model = _figures(contents, ranked)
    single = ranked is not None and ranked.height == 1
    parts: dict[str, tuple[str, Blocks]] = {
        "findings": ("Findings", [*leading, log.listing(contents)]),
        "ranking": ("Ranked hits", _ranking(contents)),
        "combinations": (
            "The matrix" if single else "Measured matrices",
            _matrices(contents, ranked),
        ),
        "time": ("Over time", _over_time(contents)),
        "screen": ("The whole screen", _screen(contents, ranked)),
        "quality": ("Quality", _quality(contents)),
        "model": ("The model", model),
        "similarity": ("Similarity", _similarity(contents)),
        "groups": ("Groups", _groups(contents)),
        "next": ("Next round", _next(contents)),
    }
    if contents.analysis is None and contents.hits is None:
        parts["combinations"] = parts.pop("combinations")  # Plates are judged before matrices.
    introductions = dict(_INTRODUCTIONS)
    if not single:
        introductions["combinations"] = (
            "A matrix is one pair of drugs on one sample. Choose a row to see its figures."
        )
    if contents.evidence is not None:
        introductions["ranking"] += f" {contents.evidence.meaning}"
    made = [
        Section(name, title, introductions.get(name, ""), [block for block in blocks if block])
        for name, (title, blocks) in parts.items()
    ]
    return [made[0], *(section for section in made[1:] if section.blocks)]


def scope(contents: Contents) -> str:
    """The size of the screen, in a line."""
    matrices = None if contents.quality is None else contents.quality.matrices
    plate_table = None if contents.plates is None else contents.plates.plates
    tables = [table for table in (matrices, plate_table, contents.hits) if table is not None]

    def distinct(columns: str) -> int:
        names = (
            column.drop_nulls().unique() for table in tables for column in table.select(columns)
        )
        return len(set().union(*names))

    counts = {"sample": distinct("^sample$"), "drug": distinct("^drug.$")}
    if matrices is not None:
        counts["matrix"] = matrices.height
    if contents.plates is not None:
        counts |= {"plate": contents.plates.plates.height, "well": contents.plates.wells.height}
    return contents.scope or " · ".join(
        counted(count, noun) for noun, count in counts.items() if count
    )


def _score(contents: Contents, ranked: pl.DataFrame | None) -> str | None:
    """The measure of synergy for views of the screen, if there is a screen to view."""
    if contents.analysis is None or ranked is None or ranked.height < _FEWEST_FOR_OVERVIEW:
        return None
    return screen.score_of(ranked)


def _figures(contents: Contents, ranked: pl.DataFrame | None) -> tuple[list[Chart], list[Chart]]:
    """The two figures that go with the findings, and the model's other figures."""
    hit_figures, model_figures = [], [chart for chart in _model(contents) if chart]
    if contents.hits is not None:
        hit_figures.append(hits.top_ranked(contents.hits))
    elif ranked is not None and (score := _score(contents, ranked)):
        hit_figures += [screen.top_hits(ranked)] if has(ranked, "synergy") else []
        hit_figures.append(screen.efficacy_against_synergy(ranked, score))
    elif contents.comparison is not None:
        hit_figures += filter(None, [comparison.surest_differences(contents.comparison)])
    room = 2 - len(hit_figures)
    return hit_figures + model_figures[:room], model_figures[room:]


def _ranking(contents: Contents) -> Blocks:
    if contents.typed_hits is not None:
        yield hits.hit_gallery(contents.typed_hits, contents.evidence, contents.units)


def _matrices(contents: Contents, ranked: pl.DataFrame | None) -> Blocks:
    if contents.quality is not None and ranked is not None and ranked.height:
        yield matrices.matrix_gallery(ranked, contents.quality, contents.analysis)


def _over_time(contents: Contents) -> Blocks:
    if contents.analysis is not None and contents.ranked is not None:
        yield course_gallery(contents.analysis.over_time, contents.ranked)


def _screen(contents: Contents, ranked: pl.DataFrame | None) -> Blocks:
    modelled = None if contents.hits is None else hits.ranked_drug_by_drug(contents.hits)
    yield modelled
    if ranked is not None and (score := _score(contents, ranked)):
        # A campaign measures whole matrices of a few pairs, which would leave this map blank.
        if contents.hits is None or 4 * ranked.n_unique(["drug1", "drug2"]) > contents.hits.height:
            yield screen.drug_by_drug(ranked, score)
        yield screen.pairs_across_samples(ranked, score)
        if contents.hits is not None:
            yield screen.efficacy_against_synergy(ranked, score)


def _quality(contents: Contents) -> Blocks:
    if contents.quality is not None:
        yield quality.classes_over_time(contents.quality.runs)
        yield quality.bliss_by_class(contents.quality.matrices)
    if contents.plates is not None and contents.plates.plates.height:
        ranked = plates.ranked_plates(contents.plates, contents.rounds)
        yield quality.plates_over_time(ranked)
        yield plates.plate_gallery(ranked, contents.plates, contents.units)


def _model(contents: Contents) -> Iterator[Chart | None]:
    if contents.curve is not None:
        yield from (
            learning.learning_curves(contents.curve, name)
            for name in learning.measures(contents.curve)
        )
    if contents.forecasts is not None:
        yield learning.predicted_against_measured(contents.forecasts)
    if contents.accuracy is not None:
        yield learning.accuracy_by_round(contents.accuracy)
    if contents.coverage is not None:
        yield learning.coverage_map(contents.coverage)


def _similarity(contents: Contents) -> Blocks:
    if (alike := contents.similarity) is not None:
        from isobole.reporting import similarity

        for kind in ("drug", "sample"):
            places = getattr(alike, f"{kind}_map")
            yield similarity.similarity_heat_map(getattr(alike, f"{kind}s"), kind)
            yield similarity.similarity_map(places, kind)
            yield similarity.members(places, kind)


def _groups(contents: Contents) -> Blocks:
    if contents.comparison is not None:
        yield comparison.comparison_gallery(contents.comparison)


def _next(contents: Contents) -> Blocks:
    if contents.next_plates is not None:
        yield plates.planned_gallery(contents.next_plates, contents.units)
