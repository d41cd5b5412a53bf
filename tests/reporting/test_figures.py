"""The library's figures. Plotly checks every specification as it builds them."""

import numpy as np
import polars as pl
import pytest

import isobole
from isobole import InputError, figures
from isobole.reporting.matrix_charts import matrix_charts


@pytest.fixture(scope="module")
def best(analysis):
    row = analysis.hits.row(0, named=True)
    return {"sample": row["sample"].upper(), "drugs": (row["drug2"], row["drug1"])}


@pytest.mark.parametrize("view", [chart.name for chart in matrix_charts(fitted=True)])
def test_each_view_of_a_matrix_has_units(analysis, best, view):
    layout = figures.matrix(analysis, view, **best).layout
    axes = layout.scene if view == "surface" else layout
    assert axes.xaxis.title.text.endswith("(nM)")
    assert axes.yaxis.title.text.endswith(("(nM)", "(%)"))


def test_measured_map_is_the_mean_of_the_wells(analysis, best):
    one, other = sorted(best["drugs"], key=str.lower)
    wells = analysis.quality.checked.filter(sample="Tumour-1", drug1=one, drug2=other)
    means = wells.group_by("dose1", "dose2").agg(100 * pl.col("viability").mean())
    assert means.height == 16
    for result in (analysis, analysis.quality):
        cells = figures.matrix(result, **best).data[0]
        for dose1, dose2, mean in means.rows():
            shown = cells.z[cells.y.index(round(1000 * dose2, 6))][
                cells.x.index(round(1000 * dose1, 6))
            ]
            assert shown == pytest.approx(mean, abs=0.051)


def test_synergy_scales_are_centred_on_zero(analysis, best):
    for figure in (
        figures.matrix(analysis, "interaction", **best),
        figures.matrix(analysis, "landscape", **best),
        figures.drug_by_drug(analysis),
        figures.pairs_across_samples(analysis),
    ):
        assert figure.data[0].zmin == -figure.data[0].zmax < 0


def test_drug_by_drug_puts_each_score_in_its_cell(analysis):
    cells = figures.drug_by_drug(analysis, sample="Tumour-1").data[0]
    plain = analysis.matrices.filter(
        ~pl.concat_str("drug1", "drug2").str.contains("<"), sample="Tumour-1"
    )
    for one, other, synergy in plain.select("drug1", "drug2", "synergy").rows():
        a, b = cells.x.index(one), cells.y.index(other)
        assert cells.z[a][b] == cells.z[b][a] == pytest.approx(synergy, abs=0.051)


def test_isobole_of_additive_drugs_is_the_straight_line():
    doses = np.r_[0, np.geomspace(1 / 16, 8, 8)]
    a, b = (axis.ravel() for axis in np.meshgrid(doses, doses))
    viability = 1 / (1 + a + b) + np.random.default_rng(0).normal(0, 0.005, len(a))
    wells = {"sample": "S", "drug1": "A", "dose1": a, "drug2": "B", "dose2": 10 * b}
    result = isobole.analyze(pl.DataFrame(wells | {"viability": viability}), jobs=1)
    fitted, bliss, loewe = figures.matrix(result, "isobologram").data
    for line in (fitted, loewe):
        assert np.array(line.x) + np.array(line.y) / 10 == pytest.approx(1, abs=0.1)
    assert (1 + np.array(bliss.x)) * (1 + np.array(bliss.y) / 10) == pytest.approx(2, abs=0.1)


def test_plate_maps_put_each_well_in_its_place(analysis, wells):
    cells = figures.plate(analysis, "P1-Tumour-1").data[0]
    planned = figures.planned_plate(isobole.read_wells(wells), "P1-Tumour-1").data[0]
    for well in wells.filter(plate="P1-Tumour-1").iter_rows(named=True):
        row, column = ord(well["well"][0]) - ord("A"), int(well["well"][1:]) - 1
        assert cells.z[row][column] == pytest.approx(100 * well["viability"], abs=0.51)
        assert (planned.text[row][column].endswith("Dead control")) == (well["role"] == "positive")


def test_predictions_look_unlike_measurements(everything):
    evidence = pl.Series("evidence", ["measured", "predicted"] * 3)
    traces = figures.ranked_hits(everything.hits.head(6).with_columns(evidence)).data
    assert {trace.name: trace.marker.symbol for trace in traces} == {
        "measured": "circle",
        "predicted": "circle-open",
    }
    predicted = figures.predicted_matrix(
        everything.forecasts, sample="Tumour-1", drugs=("=1+1", "Drug-05")
    )
    measured = figures.matrix(everything.analysis, sample="Tumour-1", drugs=("=1+1", "Drug-05"))
    assert predicted.data[0].colorscale != measured.data[0].colorscale


def test_the_other_figures_have_titled_axes(everything):
    analysis = everything.analysis
    for figure in (
        figures.top_hits(analysis),
        figures.efficacy_against_synergy(analysis),
        figures.plate(analysis, "P1-Tumour-1", "residuals"),
        figures.plates_over_time(analysis.quality),
        figures.predicted_against_measured(everything.forecasts),
        figures.learning_curves(everything.curve),
        figures.accuracy_by_round(everything.accuracy),
        figures.similarity(everything.similarity, "drug_map"),
    ):
        assert figure.layout.xaxis.title.text
        assert len(figure.data[0].x)


def test_coverage_and_similarity_are_symmetric(everything):
    for figure in (
        figures.coverage(everything.coverage),
        figures.ranked_drug_by_drug(everything.hits),
        figures.similarity(everything.similarity),
    ):
        cells = np.array(figure.data[0].z, float)
        assert cells.shape == (6, 6)
        np.testing.assert_array_equal(cells, cells.T)


def test_mistakes_are_named(analysis, best):
    with pytest.raises(InputError, match="30 matrices match"):
        figures.matrix(analysis)
    with pytest.raises(InputError, match="Did you mean Drug-05"):
        figures.matrix(analysis, drugs=("Drug-5", "=1+1"))
    with pytest.raises(InputError, match="no view 'surface'"):
        figures.matrix(analysis.quality, "surface", **best)
