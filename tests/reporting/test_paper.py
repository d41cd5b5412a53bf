"""Printing the page, and saving figures from the page, the command and the library."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread

import isobole
from isobole import InputError, figures
from isobole.reporting.page import packs_in

SVG = "{http://www.w3.org/2000/svg}"
BEST = {"sample": "Tumour-1", "drugs": ("Drug-05", "../x")}
CHOICES = {
    "matrix": BEST,
    "hit": {"drugs": BEST["drugs"]},
    "pair": {"drugs": BEST["drugs"]},
    "plate": {"plate": "P1-Tumour-1"},
    "planned": {"plate": "P1-Tumour-1"},
}


def texts_of(path):
    drawing = ElementTree.parse(path)
    assert not drawing.findall(f".//{SVG}image")
    return " ".join("".join(text.itertext()) for text in drawing.findall(f".//{SVG}text"))


def millimetres(path):
    size, unit = re.fullmatch(
        r"([\d.]+)(\w+)", ElementTree.parse(path).getroot().get("width")
    ).groups()
    return float(size) * {"mm": 1, "pt": 25.4 / 72}[unit]


def saved(page, chart, kind, size="single"):
    page.locator(f"[data-chart={chart}] .save").dispatch_event("click")
    page.check(f"dialog [value={size}]")
    with page.expect_download() as started:
        page.click(f"[data-format={kind}]")
    page.keyboard.press("Escape")
    return started.value


def test_the_printed_page_holds_what_is_shown_and_says_what_is_not(
    open_page, full_report, program, tmp_path
):
    page = open_page(full_report, "#matrix?matrix.find=tumour")
    page.evaluate("""() => document.querySelectorAll("figure").forEach((figure, n) =>
        figure.querySelector("figcaption").prepend(`End${n}x `))""")
    shown = page.locator("figure").evaluate_all(
        "all => all.flatMap((f, n) => f.hidden ? [] : [[n, f.dataset.chart]])"
    )
    page.pdf(path=(pdf := tmp_path / "report.pdf"), format="A4")
    text = " ".join(subprocess.check_output([program("pdftotext"), pdf, "-"], text=True).split())
    assert "Rows 1–10 of 15 that match “tumour”. The other 20 of 30 are not printed." in text
    assert "The figures of the other combinations are not printed." in text

    # Above each caption there must be a picture with colour in it.
    subprocess.run([program("pdftoppm"), "-r", "36", "-png", pdf, tmp_path / "p"], check=True)
    pictures = [imread(path) for path in sorted(tmp_path.glob("p-*.png"))]
    places = subprocess.check_output([program("pdftotext"), "-bbox", pdf, "-"], text=True)
    inked = {}
    for picture, sheet in zip(pictures, places.split("<page ")[1:], strict=True):
        assert picture[:, -8:, :3].min() > 0.98, "Something runs into the margin."
        for x, y, number in re.findall(r'xMin="([\d.]+)" yMin="([\d.]+)"[^>]*>End(\d+)x', sheet):
            left, bottom = int(float(x) / 2), int(float(y) / 2)
            area = picture[max(bottom - 130, 0) : bottom - 2, left : left + 120, :3]
            inked[int(number)] = (area.min(axis=2) < 0.9).mean()
    assert [chart for n, chart in shown if inked.get(n, 0) < 0.01] == []
    assert inked[next(n for n, chart in shown if chart == "surface")] > 0.1
    page.locator("[data-chart=surface]").scroll_into_view_if_needed()
    page.wait_for_selector("html:not(.paper) [data-chart=surface][data-drawn]")


def test_the_page_saves_vectors_at_a_columns_width(
    open_page, full_report, drawn, program, tmp_path
):
    page = open_page(full_report, before="print = () => window.printed = true")
    for chart, size, width in (
        ("measured", "single", 89),
        ("surface", "single", 89),
        ("plate", "double", 183),
    ):
        file = saved(page, chart, "svg", size)
        assert re.fullmatch(r"\w[\w-]+\.svg", file.suggested_filename)
        assert "Simulated data" in texts_of(file.path())
        assert millimetres(file.path()) == width
    assert imread(saved(page, "fitted", "png").path(), format="png").shape[1] == round(
        89 / 25.4 * 600
    )

    plot = drawn(page, "forecasts").locator(".plot")
    plot.evaluate("plot => Plotly.relayout(plot, { 'xaxis.range': [61, 65] }) && null")
    assert "61 62 63 64 65" in texts_of(saved(page, "forecasts", "svg").path())

    page.locator("[data-chart=shift1] .save").dispatch_event("click")
    page.click("[data-format=pdf]")
    page.wait_for_function("window.printed")
    page.pdf(path=(pdf := tmp_path / "figure.pdf"), prefer_css_page_size=True)
    about = subprocess.check_output([program("pdfinfo"), pdf], text=True)
    assert re.search(r"Pages: +1\n", about)
    assert float(re.search(r"Page size: +([\d.]+)", about)[1]) == pytest.approx(
        89 / 25.4 * 72, abs=1
    )
    assert "Curve shift of ../x" in subprocess.check_output(
        [program("pdftotext"), pdf, "-"], text=True
    )


def test_the_page_and_the_library_give_the_same_numbers(open_page, full_report):
    page = open_page(full_report, "#plate?plate=P1-Tumour-1&hit=../x+%2B+Drug-05+in+Tumour-1")
    owners = packs_in(full_report)("index")["charts"]
    for view in (
        "shift1",
        "surface",
        "isobologram",
        "top_ranked",
        "hit_samples",
        "plate",
        "coverage",
    ):
        ours = isobole.figure(full_report, view, **CHOICES.get(owners[view]["gallery"], {}))
        theirs = pl.read_csv(saved(page, view, "csv").path(), schema=ours.schema)
        unescaped = theirs.with_columns(pl.col(pl.String).str.strip_prefix("'"))
        assert unescaped.rows() == ours.rows(), view


def test_a_page_that_holds_the_report_can_take_over_saving(open_page, full_report):
    take = (
        "document.addEventListener('isobole:save', (e) => { asked = e.detail; e.preventDefault() })"
    )
    page = open_page(full_report, before=take)
    page.locator("[data-chart=isobologram] .save").dispatch_event("click")
    page.click("[data-format=pdf]")
    asked = page.evaluate("asked")
    assert (asked.pop("format"), asked["size"]) == ("pdf", "single")
    assert isobole.figure(full_report, **asked).equals(
        isobole.figure(full_report, "isobologram", **BEST)
    )
    assert page.locator("#sheet svg").count() == 0


def test_every_figure_is_saved_with_its_text_as_text(full_report, tmp_path):
    charts, made = packs_in(full_report)("index")["charts"], 0
    for view, chart in charts.items():
        if view == "ci_isobologram":  # These wells have no constant ratio.
            continue
        path = tmp_path / f"{view}.svg"
        numbers = isobole.figure(
            full_report, view, output=path, size="double", **CHOICES.get(chart["gallery"], {})
        )
        assert millimetres(path) == pytest.approx(183, abs=0.1)
        assert "Simulated data" in texts_of(path)
        assert len(pl.read_csv(path.with_suffix(".numbers.csv"))) == len(numbers) > 0
        assert any(kind.is_numeric() for kind in numbers.dtypes), view
        made += 1
    assert made > 35
    assert '<a href="x">%{y}</a> $a$ {b}' in texts_of(tmp_path / "coverage.svg")


def test_points_are_the_wells_and_bars_their_sd(analysis):
    numbers = isobole.figure(analysis, "single_agent2", **BEST)
    wells = analysis.wells.filter(pl.col("drug2").is_null(), sample="Tumour-1", drug1="Drug-05")
    wells = wells.select(dose=1000 * pl.col("dose1"), value=100 * pl.col("viability"))
    assert numbers.columns == ["series", "Drug-05 (nM)", "Viability (%)", "lower", "upper"]
    points = numbers.filter(series="wells").select(pl.nth(1, 2)).sort(pl.all())
    np.testing.assert_allclose(points, wells.sort(pl.all()), atol=0.051)
    value = pl.col("value")
    bars = wells.group_by("dose").agg(
        value.mean(), low=value.mean() - value.std(), high=value.mean() + value.std()
    )
    np.testing.assert_allclose(
        numbers.filter(series="mean ± sd").drop("series"), bars.sort("dose"), atol=0.11
    )
    assert numbers.equals(isobole.figure(figures.matrix(analysis, "single_agent2", **BEST)))


def test_the_command_saves_a_pdf_with_legible_editable_type(
    command, full_report, program, tmp_path
):
    path = tmp_path / "figure.pdf"
    chosen = ("--sample", "tumour-1", "--drugs", "MK-8776 hydrochloride, lot 2024-B7712/µ3,Drug-05")
    outcome = command("figure", full_report.parent, "shift1", *chosen, "-o", path)
    assert outcome.status == 0, outcome.err
    assert "Type 3" not in subprocess.check_output([program("pdffonts"), path], text=True)
    layout = subprocess.check_output([program("pdftotext"), "-bbox", path, "-"], text=True)
    width, height = map(float, re.search(r'width="([\d.]+)" height="([\d.]+)"', layout).groups())
    assert width == pytest.approx(89 / 25.4 * 72, abs=0.1)
    boxes = np.array(
        re.findall(r'xMin="(.+?)" yMin="(.+?)" xMax="(.+?)" yMax="(.+?)"', layout), float
    )
    assert "2024-B7712/µ3" in layout
    assert (boxes >= -1).all()
    assert (boxes[:, 2:] <= (width + 1, height + 1)).all()
    assert np.ptp(boxes.reshape(-1, 2, 2), axis=1).max(axis=1).min() >= 7


def test_saving_needs_no_browser_and_no_plotly(full_report, tmp_path):
    code = "import sys, isobole; isobole.figure(sys.argv[1], 'accuracy', output=sys.argv[2]); "
    code += "sys.exit(bool({'plotly', 'playwright', 'matplotlib.pyplot'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code, full_report, tmp_path / "a.png"], check=True)
    assert imread(tmp_path / "a.png").shape[1] == pytest.approx(89 / 25.4 * 600, abs=1)


@pytest.mark.parametrize(
    ("view", "options", "message"),
    [
        (None, {}, "Say which figure: .*isobologram"),
        ("isobolgram", {}, "Did you mean isobologram"),
        ("measured", {}, "30 matrices match"),
        ("measured", {"drugs": ["Drug-5", "../x"]}, "Did you mean Drug-05"),
        ("plate", {}, "5 plates match"),
        ("predicted", {"drugs": BEST["drugs"], "sample": "Tumour-9"}, "Did you mean Tumour-1"),
        ("accuracy", {"output": "figure.jpg"}, "End the name with .svg"),
        ("accuracy", {"size": "triple"}, "no size 'triple'"),
    ],
)
def test_mistakes_are_named(full_report, view, options, message):
    with pytest.raises(InputError, match=message):
        isobole.figure(full_report, view, **options)


def test_what_is_no_report_is_refused(tmp_path):
    with pytest.raises(InputError, match="no report here"):
        isobole.figure(tmp_path, "measured")
    (tmp_path / "report.html").write_text("<p>Another page</p>")
    with pytest.raises(InputError, match="not a whole report"):
        isobole.figure(tmp_path, "measured")
