"""The page in a browser, offline. `open_page` fails a test on any console error or request."""

import os
import subprocess
from pathlib import Path

import polars as pl
import pytest

from isobole.reporting import matrices
from isobole.reporting.blocks import address
from isobole.reporting.contents import Contents
from isobole.reporting.report import write_report

ROWS, SEARCH, NAME = (
    "#matrix-table .listing:not(.wells) tbody tr",
    "#matrix-table input",
    "#matrix .name",
)
LONG = "MK-8776 hydrochloride, lot 2024-B7712/µ3"

MISPLACED = """figure => {
    const frame = figure.querySelector(".plot").getBoundingClientRect();
    const texts = [...figure.querySelectorAll(".plot text")].filter((t) => t.textContent.trim());
    const boxes = texts.map((text) => text.getBoundingClientRect());
    const meet = (a, b, by) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > by
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > by;
    return texts.flatMap((text, n) => {
        const box = boxes[n], faults = [];
        const over = Math.max(frame.left - box.left, box.right - frame.right,
            frame.top - box.top, box.bottom - frame.bottom);
        if (over > 2) faults.push("cut");
        if (boxes.slice(n + 1).some((other) => meet(box, other, 3))) faults.push("overlapped");
        if (parseFloat(getComputedStyle(text).fontSize) < 10) faults.push("small");
        return faults.map((fault) => `${figure.dataset.chart}: ${text.textContent} is ${fault}`);
    });
}"""


def titles(table):
    return [f"{a} + {b} in {s}" for a, b, s in table.select("drug1", "drug2", "sample").rows()]


def listed(page):
    cells = page.locator(ROWS).evaluate_all(
        "all => all.map(r => [...r.cells].map(c => c.textContent))"
    )
    return [f"{row[0]} in {row[1]}" for row in cells]


def showing(page, title):
    page.wait_for_function(
        f"title => document.querySelector('{NAME}').textContent === title", arg=title
    )


def test_sort_and_open_a_matrix(open_page, full_report, analysis, drawn):
    page = open_page(full_report)
    assert page.locator("#combinations [data-drawn]").count() == 0
    page.locator(SEARCH).first.fill("=1+1 tumour")
    own = analysis.matrices.filter(
        pl.any_horizontal(pl.col("drug1", "drug2") == "=1+1"), sample="Tumour-1"
    ).sort("bliss")
    for order in (own.reverse(), own):
        page.click("#combinations th:has-text('Bliss') button")
        assert listed(page) == titles(order)

    page.locator(ROWS).nth(2).click()
    showing(page, titles(own)[2])
    shown = drawn(page, "measured").locator(".plot").evaluate("plot => plot.data[0].z")
    cells = analysis.cells.filter(matrix=own["matrix"][2]).sort("dose2", "dose1")
    expected = (100 * cells["measured"]).to_list()
    assert [value for row in shown for value in row] == pytest.approx(expected, abs=0.051)


def test_search_forgives_and_shows_the_figures_of_what_it_finds(open_page, full_report, analysis):
    page, table = open_page(full_report, "#matrix-table?matrix.rows=50"), analysis.matrices
    pair = table.filter(drug1="Drug-05", drug2=LONG)
    with_long = table.filter(pl.any_horizontal(pl.col("drug1", "drug2") == LONG))
    one = pair.filter(sample="Tumour-1")
    assert len(table.filter(evidence="confirmed")) > 0
    for query, meant in {
        "MK8776": with_long,
        "mk 8776": with_long,
        "drug05+MK8776": pair,
        "MK–8776 + drug 05": pair,
        "TUMOUR 1": table.filter(sample="Tumour-1"),
        "confirmed": table.filter(evidence="confirmed"),
        "Drug-05 + Drug-05": table[:0],
        titles(one)[0]: one,
    }.items():
        page.locator(SEARCH).first.fill(query)
        assert sorted(listed(page)) == sorted(titles(meant)), query
        showing(page, listed(page)[0] if len(meant) else "")
        assert page.locator("#matrix figure:visible").count() > 0 or not len(meant)


def test_confirmed_does_not_find_unconfirmed_and_filters_combine(open_page, analysis, tmp_path):
    table = analysis.matrices.with_columns(
        call=pl.Series(["synergistic", "borderline", None] * 10),
        evidence=pl.Series(["confirmed", None, None, "unconfirmed", None, None] * 5),
    )
    changed = type(analysis)(**vars(analysis) | {"matrices": table})
    page = open_page(write_report(tmp_path, Contents(analysis=changed)))
    page.click("a:has-text('Show 10 borderline')")
    assert sorted(listed(page)) == sorted(titles(table.filter(call="borderline")))
    page.click("button:has-text('not tested 10')")
    assert sorted(listed(page)) == sorted(titles(table.filter(pl.col("call").is_null())))
    page.click("button:has-text('synergistic 10')")
    page.click("button:has-text('unconfirmed 5')")
    assert sorted(listed(page)) == sorted(titles(table.filter(evidence="unconfirmed")))
    page.click("button:has-text('unconfirmed 5')")
    page.locator(SEARCH).first.fill("confirmed")
    assert sorted(listed(page)) == sorted(titles(table.filter(evidence="confirmed")))


def test_reload_back_and_a_shared_link_keep_the_matrix(open_page, full_report):
    page = open_page(full_report)
    first, third, fourth = (listed(page)[n] for n in (0, 2, 3))
    page.locator(ROWS).nth(2).click()
    page.click("#matrix [data-step='1']")
    showing(page, fourth)
    shared = open_page(full_report, "#" + page.url.partition("#")[2])
    for title in (third, first):
        page.go_back()
        showing(page, title)
    page.go_forward()
    page.reload()
    showing(page, third)
    showing(shared, fourth)
    assert 0 <= shared.locator(NAME).bounding_box()["y"] < 200

    shared.evaluate("hash => location.hash = hash", address("matrix", "Nothing + At all"))
    shared.wait_for_selector("#matrix .warning:has-text('has no “Nothing + At all”')")
    assert shared.locator("#matrix figure:visible").count() == 0


def test_the_keyboard_reaches_a_matrix_its_wells_and_its_figures(open_page, full_report):
    heard = "heard = []; document.addEventListener('isobole:choose', (e) => heard.push(e.detail))"
    page = open_page(full_report, "#matrix-table", before=heard)

    def tab_to(selector):
        for _ in range(150):
            page.keyboard.press("Tab")
            if page.evaluate("wanted => document.activeElement.matches(wanted)", selector):
                return page.keyboard.press("Enter")
        raise AssertionError(f"The keyboard never reaches {selector}.")

    second = listed(page)[1]
    tab_to(f"{ROWS}:nth-child(2) a")
    showing(page, second)
    tab_to("[data-chart=measured] .save")
    page.wait_for_selector("dialog[open] img[src]")
    page.keyboard.press("Escape")
    tab_to("#matrix summary")
    page.wait_for_selector("#matrix .wells td button")
    tab_to("#matrix .wells td button")
    well = page.evaluate("({ ...heard.at(-1), slot: heard.at(-1).slot.className })")
    assert (well["kind"], well["slot"]) == ("well", "actions")
    assert f"{well['drug1']} + {well['drug2']} in {well['sample']}" == second


def test_a_click_on_a_well_says_which_it_is(open_page, full_report, analysis, drawn):
    heard = "document.addEventListener('isobole:choose', (e) => heard = { ...e.detail, slot: 0 })"
    page = open_page(full_report, "#findings?plate=P1-Tumour-1", before=heard)
    page.click("#log a")
    page.wait_for_selector("#plate .name:text('Plate P3-Normal-1')")
    assert page.evaluate("heard")["plate"] == "P3-Normal-1"

    def click(chart, trace, n):
        point = (
            drawn(page, chart).locator(".scatterlayer .trace").nth(trace).locator(".point").nth(n)
        )
        box = point.bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.wait_for_function("heard.kind === 'well'")
        return page.evaluate("[heard, heard = {}][0]")

    well = click("plate", 0, 3)
    assert (well["plate"], well["held"]) == ("P3-Normal-1", "Untreated")
    row = analysis.quality.wells.filter(plate=well["plate"], well=well["well"])
    assert 100 * row["viability"].item() == pytest.approx(well["viability"], abs=0.051)

    drawn(page, "single_agent1").locator(".plot").evaluate(
        """plot => { const data = plot.data.find(({ name }) => name === "wells");
        plot.emit("plotly_click", { points: [{ data, x: data.x[0], y: data.y[0] }] }) }"""
    )
    well = page.evaluate("heard")
    row = analysis.wells.row(well["index"], named=True)
    assert (row["plate"], row["well"], row["drug1"]) == (well["plate"], well["well"], well["drug1"])


@pytest.mark.parametrize("phone", [False, True])
def test_no_text_is_cut_or_overlaps_and_names_stay_text(open_page, full_report, drawn, phone):
    pair = f'<a href="x">%{{y}}</a> $a$ {{b}} + {LONG}'
    chosen = (
        address("matrix", f"{pair} in Tumour-1")
        + "&"
        + address("hit", f"{pair} in Tumour-1").partition("?")[2]
    )
    page = open_page(full_report, chosen, phone=phone)
    charts = page.locator("figure:visible").evaluate_all("all => all.map(f => f.dataset.chart)")
    assert len(charts) > 35
    faults = [fault for chart in charts for fault in drawn(page, chart).evaluate(MISPLACED)]
    assert not faults, "; ".join(faults)
    assert page.evaluate("document.documentElement.scrollWidth") == (390 if phone else 1280)
    assert page.inner_text("h1").startswith("<b>A campaign</b>")
    axes = page.locator("[data-chart=measured] :is(.xtitle, .ytitle)").all_text_contents()
    assert axes == ['<a href="x">%{y}</a> $a$ {b} (nM)', f"{LONG} (nM)"]
    assert page.locator("main script, main a[href=x], .plot a, h1 b, main i").count() == 0


def test_a_swipe_on_a_figure_scrolls_the_page(open_page, full_report, drawn):
    page = open_page(full_report, phone=True)
    touch = page.context.new_cdp_session(page)
    for chart in ("forecasts", "surface"):
        plot = drawn(page, chart).locator(".plot")
        box, start = plot.bounding_box(), page.evaluate("scrollY")
        limits = plot.evaluate("plot => plot.layout.xaxis.range")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] - 90
        for step, kind in enumerate(["touchStart", *["touchMove"] * 8, "touchEnd"]):
            points = [{"x": x + 2 * step, "y": y - 20 * step}] * (kind != "touchEnd")
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        page.wait_for_function("start => scrollY > start + 80", arg=start)
        assert plot.evaluate("plot => plot.layout.xaxis.range") == limits


def test_axe_finds_no_serious_fault(open_page, full_report, drawn, program):
    root = os.environ.get("NODE_PATH") or subprocess.check_output(
        [program("npm"), "root", "-g"], text=True
    )
    if not (script := Path(root.strip(), "axe-core", "axe.min.js")).is_file():
        pytest.skip("needs axe-core: npm install -g axe-core")
    serious = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
        .filter(({ impact }) => ["serious", "critical"].includes(impact))
        .map(({ id, nodes }) => [id, nodes.slice(0, 3).map(({ html }) => html.slice(0, 150))])"""
    for phone in (False, True):
        page = open_page(full_report, phone=phone)
        page.click("#matrix summary")
        drawn(page, "plate")
        page.evaluate(script.read_text(encoding="utf-8"))
        assert page.evaluate(serious) == []
    page.click("[data-chart=plate] .save")
    page.wait_for_selector("dialog[open] img[src]")
    assert page.evaluate(serious) == []


def test_a_large_screen_says_what_it_leaves_out(open_page, analysis, tmp_path, monkeypatch, drawn):
    monkeypatch.setattr(matrices, "_MOST_CELLS", 600)
    page = open_page(write_report(tmp_path, Contents(analysis=analysis)))
    assert "the figures of 4 of 30 matrices" in page.inner_text("#combinations .note")

    plot = drawn(page, "top_hits")
    last = plot.locator(".plot").evaluate("plot => plot.data[0].customdata.at(-1)")
    point = plot.locator(".scatterlayer .trace").first.locator(".point").last
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.wait_for_selector("#matrix .warning:has-text('left out')")
    assert page.locator(ROWS).nth(last % 10).get_attribute("aria-current") == "true"
    assert page.locator("#combinations figure:visible").count() == 0
