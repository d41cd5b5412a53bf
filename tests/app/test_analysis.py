"""From data to results, in a browser with the network off."""

import html
import io
import re
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl
import pytest

from isobole.cli import application
from isobole.simulation.examples import EXAMPLES

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    """As a spreadsheet puts it on the clipboard."""
    (path,) = EXAMPLES["matrix"].write(tmp_path_factory.mktemp("matrix"))
    return path.read_text("utf-8").replace(",", "\t").replace("\n", "\r\n")


def folder_of(app, page):
    return app.folder / "analyses" / unquote(urlsplit(page.url).path.split("/")[2])


def table(folder, name="results/matrices.csv"):
    return pl.read_csv(folder / name)


def same_as_the_command(app, page, rerun, *names):
    folder = folder_of(app, page)
    again = rerun(page.locator(".command").text_content(), folder)
    for name in names or ("results/matrices.csv", "results/cells.csv"):
        assert (again / name).read_bytes() == (folder / name).read_bytes()


def saved(page, target):
    with page.expect_download() as started:
        target.click()
    return started.value.path().read_bytes()


def test_a_pasted_matrix_has_its_verdict_and_a_figure_in_three_clicks(
    app, tab, hands, matrix, rerun
):
    page = tab(app.address)
    assert "token" not in page.url
    hands.paste(page, matrix)
    expect(page.locator("h1")).to_have_text("Is this how to read it?")
    doses = ["0", "0.01", "0.03", "0.1", "0.3", "1", "3", "10"]
    assert page.locator(".sheet .dose").all_inner_texts() == doses * 2
    assert page.locator(".sheet .control").all_inner_texts() == ["100.0"]
    assert page.locator(".sheet .response").count() == 63

    hands.press(page, "Analyze")
    expect(page.locator(".findings")).to_contain_text("Synergistic")
    synergy = table(folder_of(app, page))["synergy"].item()
    assert f"{synergy:.1f} points" in page.inner_text(".findings")
    page.wait_for_selector("body[data-ready]")
    page.click("[data-chart=measured] .save")
    figure = ElementTree.fromstring(saved(page, page.locator("[data-format=svg]")))
    assert "Alphanib (µM)" in figure.itertext()
    same_as_the_command(app, page, rerun)

    page.keyboard.press("Escape")
    folder = folder_of(app, page) / "results"
    for link, name in (("Save the report", "report.html"), ("Save the workbook", "results.xlsx")):
        assert saved(page, page.get_by_text(link)) == (folder / name).read_bytes()
    hands.press(page, "Download")
    archive = ZipFile(io.BytesIO(saved(page, page.get_by_text("Everything"))))
    assert archive.read(f"{folder.parent.name}/hits.csv") == (folder / "hits.csv").read_bytes()

    hands.press(page, "isobole")
    expect(page.locator(".list a").first).to_contain_text("1 synergistic")
    page.locator(".list a").first.click()
    expect(page.locator(".findings")).to_contain_text("Synergistic")


def test_a_well_is_left_out_from_its_figure_and_the_reference_changed(
    app, tab, hands, matrix, rerun
):
    page = tab(app.address)
    hands.paste(page, matrix.replace("Alphanib", MARKUP).replace("µM", "nM"))
    hands.press(page, "Analyze")
    folder = folder_of(app, page)
    before = (folder / "results" / "matrices.csv").read_bytes()

    page.wait_for_selector("body[data-ready]")
    page.locator("[data-chart=measured]").scroll_into_view_if_needed()
    plot = page.locator("[data-chart=measured][data-drawn] .nsewdrag")
    size = plot.bounding_box()
    corner = {"x": size["width"] * 15 / 16, "y": size["height"] / 16}
    plot.hover(position=corner)
    plot.click(position=corner, delay=50)
    page.get_by_text("Leave out this well").first.click()
    page.fill("[name=reason]", f"a bubble {MARKUP}")
    hands.press(page, "Leave out")
    expect(page.locator(".left-out")).to_contain_text(f"a bubble {MARKUP}")
    assert "Betamycin 10 nM" in page.locator(".left-out").inner_text()
    wells = table(folder, "results/wells.csv")
    assert (len(wells), len(wells.filter(dose1=0.01, dose2=0.01))) == (63, 0)

    with page.expect_navigation():
        page.select_option("[name=reference]", "hsa")
    expect(page.locator(".command")).to_contain_text("--reference hsa")
    assert table(folder)["reference"].item() == "HSA"
    same_as_the_command(app, page, rerun)

    with page.expect_navigation():
        page.select_option("[name=reference]", "consensus")
    hands.press(page, "Undo")
    assert (folder / "results" / "matrices.csv").read_bytes() == before
    assert page.locator("img[src=x]").count() == 0


def test_a_question_is_answered_with_a_button_and_the_answer_can_be_changed(app, tab, hands):
    rows = [(a, b, 100 / (1 + a + b)) for a in (0, 1, 3) for b in (0, 1, 3)]
    text = "drug1,dose1,drug2,dose2,Operator,% viability,viability (%)\n"
    text += "".join(f"A,{a},B,{b},me,{v:.1f},{v**0.5 * 10:.1f}\n" for a, b, v in rows)
    page = tab(app.address)
    hands.drop(page, ("two responses.csv", text.encode()))
    expect(page.locator(".question")).to_contain_text("One question first")
    assert page.get_by_role("button", name="Analyze").count() == 0
    hands.press(page, "It is % viability")
    expect(page.locator(".summary")).to_contain_text("'% viability' as response")
    assert page.locator(".sheet .passed").first.inner_text() == "Operator"

    with page.expect_navigation():
        page.get_by_label("Use Operator as").select_option("sample")
    expect(page.locator(".summary")).to_contain_text("Samples: me.")
    page.fill("[name=dose_unit]", "nM")
    page.keyboard.press("Enter")
    expect(page.locator(".summary")).to_contain_text("Doses in nM.")
    assert "'% viability' as response" in page.inner_text(".summary")


def test_a_refused_file_gets_a_sentence_and_can_be_replaced(app, tab, hands, matrix):
    page = tab(app.address)
    page.set_input_files(
        "[name=files]", {"name": "plates.csv.gz", "mimeType": "", "buffer": b"\x1f\x8b\x08 cut"}
    )
    expect(page.get_by_role("alert")).to_have_text(
        "plates.csv.gz: The file is compressed. Unpack it first."
    )
    hands.drop(page, ("plates.txt", matrix.encode()))
    hands.press(page, "Remove")
    expect(page.locator("h1")).to_have_text("Is this how to read it?")

    hands.press(page, "Settings")
    page.fill("[name=fdr]", "5%")
    hands.press(page, "Analyze with these")
    expect(page.get_by_role("alert")).to_contain_text("False discovery rate takes a number")
    expect(page.locator(".named [name=fdr]")).to_have_value("5%")


def test_too_large_a_file_is_refused_in_the_page(app, tab, hands):
    page = tab(app.address)
    page.evaluate("document.body.dataset.mostBytes = 100")
    hands.drop(page, ("large.csv", b"1," * 60))
    expect(page.get_by_role("alert")).to_contain_text("more than the 500 MB")
    assert not (app.folder / "analyses" / "large").exists()


def test_a_bare_plate_is_laid_out_and_its_reading_reused(app, tab, hands, rerun):
    page = tab(app.address)
    page.get_by_text("A bare plate").first.click()
    hands.press(page, "Lay out the plate")
    page.drag_and_drop("[data-well=H10]", "[data-well=A01]")
    assert page.locator(".chosen").count() == 80
    for axis, drug, top in (("row", "Alpha", "10 µM"), ("column", "Beta", "500 nM")):
        for name, text in (("drug", drug), ("top", top), ("dilution", "1")):
            page.fill(f"[name={axis}_{name}]", text)
    hands.press(page, "Add to the plate")
    expect(page.get_by_role("alert")).to_contain_text("dilution factor above 1")
    page.fill("[name=row_dilution]", "3")
    page.fill("[name=column_dilution]", "2")
    hands.press(page, "Add to the plate")
    for wells, holds in (("A11:H11", "negative"), ("a12:h12", "positive")):
        page.fill("[name=wells]", wells)
        page.check(f"[value={holds}]")
        hands.press(page, "Add to the plate")
    assert "Alpha 3.33 µM + Beta 125 nM" in page.get_attribute("[data-well=B03]", "title")
    hands.press(page, "Done")
    assert page.locator(".plate .negative").count() == 9
    hands.press(page, "Analyze")
    same_as_the_command(app, page, rerun)

    first = folder_of(app, page)
    (reads,) = (first / "data").iterdir()
    page.goto(app.origin)
    hands.drop(page, ("tuesday.csv", reads.read_bytes()))
    with page.expect_navigation():
        page.select_option("[name=from]", first.name)
    hands.press(page, "Analyze")
    assert table(folder_of(app, page))["bliss"].item() == table(first)["bliss"].item()


def test_a_plate_is_left_out_and_groups_are_compared(app, tab, hands, rerun):
    page = tab(app.address)
    page.get_by_text("A small screen").first.click()
    hands.press(page, "Settings")
    page.select_option("[name=method]", "scores")
    hands.press(page, "Analyze with these")
    folder = folder_of(app, page)
    page.goto(page.url + "#plate?plate=P2")
    page.locator("#plate").get_by_text("Leave out this plate").click()
    page.fill("[name=reason]", "contaminated")
    hands.press(page, "Leave out")
    expect(page.locator(".left-out")).to_contain_text("plate P2: contaminated")
    assert table(folder)["sample"].n_unique() == 5

    hands.press(page, "Compare groups")
    hands.paste(page, "mutant\nmutant\nmutant\nwild\nwild\nwild\n", "[name=group]")
    page.get_by_text("Settings").last.click()
    page.select_option("[name=method]", "scores")
    hands.press(page, "Compare")
    expect(page.locator("body")).to_contain_text(re.compile("mutant.*wild"))
    assert "Tumour-2" not in table(folder, "comparison/by_sample.csv")["sample"]
    same_as_the_command(app, page, rerun, "comparison/comparison.csv")


@pytest.mark.parametrize(
    ("verb", "options", "file", "shown"),
    [
        ("hits", {"by": "synergy", "model": "bliss"}, "hits.csv", "Ranked by"),
        ("follow_up", {"controls": "Tumour-1"}, "summary.csv", "therapeutic"),
        ("growth", {"doubling_time": 24, "exposure_hours": 72}, "gr_metrics.csv", "GR50"),
        ("similarity", {"model": "bliss"}, "drug_map.csv", "Which drugs behave alike?"),
    ],
)
def test_other_verbs_give_what_their_commands_do(app, rerun, verb, options, file, shown):
    start = app.send("/", do="example", name="screen").headers["Location"].removesuffix("reading")
    assert f"{start}{verb}/" in app.ask(f"{start}more").text
    app.send(f"{start}{verb}/", do="run", **options)
    page = app.settled(f"{start}{verb}/").text
    assert shown in page
    folder = app.folder / start.strip("/")
    (folder / verb).rename(made := folder / "results")  # The copy is made without it.
    again = rerun(html.unescape(re.search(r'class="command">([^<]*)', page)[1]), folder)
    made.rename(folder / verb)
    assert app.ask(f"{start}{verb}/{file}").body == (again / verb / file).read_bytes()

    app.send(f"{start}reading", do="apply", dose_unit="nM")
    assert "gives these results" not in app.ask(f"{start}{verb}/").text


def test_every_declared_option_has_a_field(app, tab):
    page = tab(app.address)
    page.get_by_text("One matrix").first.click()
    page.wait_for_selector(".sheet")
    names = "all => all.map(one => one.name)"
    offered = set(page.locator("#options [name]").evaluate_all(names))
    page.goto(page.url.replace("reading", "settings"))
    offered |= set(page.locator("form [name]").evaluate_all(names))
    command = application("analyze")
    options = {option.name for option in command.commands["analyze"].params}
    assert options - offered == {"source", "output", "scheduler", "leave_out"}


def test_the_saved_report_of_an_example_says_that_it_is_simulated(app):
    start = app.send("/", do="example", name="matrix").headers["Location"].removesuffix("reading")
    app.send(f"{start}reading", do="analyze")
    app.settled(start)
    page = (app.folder / start.strip("/") / "results" / "report.html").read_text("utf-8")
    assert "Simulated data were analysed" in page
