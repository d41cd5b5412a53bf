"""Each figure of the report as a function. All return Plotly figures, which notebooks display.

`result` is what `analyze` returns, or what `qc` returns for figures that need no fit.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go
import polars as pl

from isobole.errors import InputError, choose
from isobole.ranking.objective import Objective
from isobole.reporting import hits as model_hits
from isobole.reporting import learning, matrices, plates, quality, screen
from isobole.reporting.blocks import Chart, Gallery
from isobole.reporting.choosing import filled, named, one_row, with_variant
from isobole.reporting.frames import combination_in_sample
from isobole.reporting.hit_evidence import predicted_record
from isobole.reporting.matrix_charts import predicted_charts
from isobole.reporting.matrix_wells import MatrixWells
from isobole.reporting.similarity import similarity_heat_map, similarity_map
from isobole.reporting.style import literals
from isobole.screen.clusters import Clusters
from isobole.screen.evidence import evidence_of
from isobole.screen.fit import Fit
from isobole.screen.quality import Quality
from isobole.screen.synergies import Synergies
from isobole.wells.typed import as_typed

Result = Synergies | Quality


def matrix(
    result: Result,
    view: str = "measured",
    *,
    sample: str | None = None,
    drugs: Sequence[str] | None = None,
) -> go.Figure:
    """One view of one matrix. `sample` and `drugs` are needed only to tell matrices apart.

    The views are `measured`, `fitted`, `interaction`, `landscape`, `uncertainty`, `surface`,
    `single_agent1`, `single_agent2`, `shift1`, `shift2`, `isobologram`, `residuals`, `bliss`,
    `loewe`, `hsa`, `fa_ci` and `ci_isobologram`.
    """
    checked, analysis = _parts(result)
    chosen = one_row(matrices.ranked_matrices(checked, analysis), sample, drugs)
    record = matrices.described_records(chosen, MatrixWells(checked, analysis)).row(0, named=True)
    charts = matrices.charts_for(chosen, analysis)
    return _figure(_view(charts, view), record)


def top_hits(result: Synergies) -> go.Figure:
    """The surest synergy, with 95% intervals."""
    ranked, score = _scored(result)
    return _figure(screen.top_hits(ranked) if score == "synergy" else None, needs="fitted matrices")


def efficacy_against_synergy(result: Synergies) -> go.Figure:
    return _figure(screen.efficacy_against_synergy(*_scored(result)))


def drug_by_drug(result: Synergies, *, sample: str | None = None) -> go.Figure:
    """The synergy of each pair in one sample, or its mean over all."""
    ranked, score = _scored(result)
    gallery = screen.drug_by_drug(named(ranked, "sample", sample), score)
    return _figure(None, needs="three drugs") if gallery is None else _first(gallery)


def pairs_across_samples(result: Synergies) -> go.Figure:
    return _figure(screen.pairs_across_samples(*_scored(result)), needs="two samples")


def plate(result: Result, name: str, view: str = "viability") -> go.Figure:
    """The map of one plate's `viability` or `residuals`."""
    checked, _ = _parts(result)
    chosen = named(plates.ranked_plates(checked, None), "plate", name)
    views = dict(zip(("viability", "residuals"), plates.plate_charts(), strict=True))
    record = plates.plate_records(chosen, checked, checked.reading.units).row(0, named=True)
    return _figure(choose("view", view, views), record)


def plates_over_time(result: Result, *, rounds: pl.DataFrame | None = None) -> go.Figure:
    """Each plate's Z', by batch or by the `plate, round` of `rounds`."""
    ranked = plates.ranked_plates(_parts(result)[0], rounds)
    return _figure(quality.plates_over_time(ranked), needs="two plates with controls or wells")


def classes_over_time(result: Result) -> go.Figure:
    """The shares of Good, Medium and Bad matrices, by batch or else by sample."""
    return _figure(
        quality.classes_over_time(_parts(result)[0].runs), needs="two batches or samples"
    )


def bliss_by_class(result: Result) -> go.Figure:
    chart = quality.bliss_by_class(_parts(result)[0].matrices)
    return _figure(chart, needs="ten scored matrices, of two classes")


def ranked_hits(hits: pl.DataFrame) -> go.Figure:
    """The top of the table from `hits`."""
    return _figure(model_hits.top_ranked(hits))


def ranked_drug_by_drug(hits: pl.DataFrame) -> go.Figure:
    """Each pair's best score in the table from `hits`."""
    return _figure(model_hits.ranked_drug_by_drug(hits), needs="three drugs")


def hit(
    fit: Fit,
    view: str = "hit_scores",
    *,
    drugs: Sequence[str],
    sample: str | None = None,
    **objective: Any,
) -> go.Figure:
    """The evidence for one pair, at any rank. `objective` is `by`, `targets`... as for `hits`.

    The views are `hit_scores`, `hit_samples`, and a `sample`'s `predicted` and `predicted_synergy`.
    """
    units, aim = (
        fit.screen.require_doses().reading.units,
        fit.screen.objective(Objective(**objective)),
    )
    row = one_row(fit.hits(**vars(aim)), None, drugs)
    gallery = model_hits.hit_gallery(as_typed(row, units), evidence_of(fit, row, aim), units)
    record = with_variant(gallery.records.row(0, named=True), sample)
    return _figure(_view(gallery.charts, view), record)


def predicted_matrix(
    predictions: pl.DataFrame,
    view: str = "predicted",
    *,
    sample: str | None = None,
    drugs: Sequence[str] | None = None,
) -> go.Figure:
    """`predicted` viability or `predicted_synergy`, from `predict` on a grid of doses."""
    pairs = predictions.drop_nulls("drug2").unique(["sample", "drug1", "drug2"])
    chosen = one_row(pairs, sample, drugs)
    title = chosen.select(title=combination_in_sample(chosen))
    record = title.hstack(predicted_record(chosen, predictions)).row(0, named=True)
    return _figure(_view(predicted_charts(), view), record)


def predicted_against_measured(forecasts: pl.DataFrame) -> go.Figure:
    """From a table with `viability` (or `value`) and `predicted`."""
    return _figure(learning.predicted_against_measured(forecasts), needs="measured values")


def learning_curves(curve: pl.DataFrame, measure: str | None = None) -> go.Figure:
    """From the curve of `simulate`: `r2`, `hits_found`, `top_hit_auc` or `top20_ti`."""
    measure = measure or learning.measures(curve)[0]
    choose("measure", measure, learning.MEASURES)
    return _figure(learning.learning_curves(curve, measure), needs=f"the column {measure}")


def accuracy_by_round(accuracy: pl.DataFrame) -> go.Figure:
    """From a table with `round, r2`."""
    return _figure(learning.accuracy_by_round(accuracy), needs="a round that was predicted")


def coverage(counts: pl.DataFrame) -> go.Figure:
    """From a table with `drug1, drug2, measured, possible`."""
    return _figure(learning.coverage_map(counts))


def similarity(result: Clusters, view: str = "drugs") -> go.Figure:
    """From what `similarity` returns: `drugs`, `samples`, `drug_map` or `sample_map`."""
    kinds = {"drugs": "drug", "samples": "sample", "drug_map": "drug", "sample_map": "sample"}
    kind = choose("view", view, kinds)
    draw = similarity_map if view.endswith("map") else similarity_heat_map
    return _figure(draw(getattr(result, view), kind), needs=f"three {kind}s")


def planned_plate(planned: pl.DataFrame, name: str) -> go.Figure:
    """The layout of one plate of a plate map."""
    return _first(plates.planned_gallery(named(planned, "plate", name), {}))


def _parts(result: Result) -> tuple[Quality, Synergies | None]:
    if isinstance(result, Synergies):
        return result.quality, result
    return result, None


def _scored(result: Synergies) -> tuple[pl.DataFrame, str]:
    checked, analysis = _parts(result)
    ranked = matrices.ranked_matrices(checked, analysis)
    score = screen.score_of(ranked)
    if analysis is None or score is None:
        raise InputError("This figure needs the result of analyze, on a screen with single agents.")
    return ranked, score


def _view(charts: Sequence[Chart], view: str) -> Chart:
    return choose("view", view, {chart.name: chart for chart in charts})


def _first(gallery: Gallery) -> go.Figure:
    return _figure(gallery.charts[0], gallery.records.row(0, named=True))


def _figure(
    chart: Chart | None, record: Mapping[str, Any] | None = None, *, needs: str = ""
) -> go.Figure:
    record = record or {}
    if chart is None:
        raise InputError(f"This figure needs {needs}.")
    spec, titles = filled(chart.name, vars(chart) | {"qualifier": chart.qualifier}, record)
    lines, least = literals(titles), spec["layout"]["meta"]
    top = 30 + 20 * len(lines)
    return go.Figure(spec).update_layout(
        title={"text": "<br>".join(lines), "x": 0.02, "y": 1, "yanchor": "top", "pad": {"t": 22}},
        title_font_size=14,
        legend={"yref": "paper", "y": 1.01, "yanchor": "bottom"},
        margin={"t": top + 50 * (len(spec["data"]) > 1)},
        width=max(520, 90 * chart.columns, least.get("width", 0), 8 * max(map(len, titles)) + 30),
        height=least["height"] + top + 50,
        meta=least | {"titles": lines},
    )
