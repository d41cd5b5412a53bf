import html
import re
import shutil

import numpy as np
import polars as pl
import pytest

import isobole
from isobole.ranking.objective import Objective
from isobole.reporting.contents import Contents
from isobole.reporting.report import write_report
from isobole.screen.evidence import evidence_of
from isobole.simulation.lab import SimulatedLab
from isobole.wells.addresses import well_name

AWKWARD = {
    "Drug-01": "<script>alert(1)</script>",
    "Drug-02": "=1+1",
    "Drug-03": "../x",
    "Drug-04": '<a href="x">%{y}</a> $a$ {b}',
    "Drug-06": "MK-8776 hydrochloride, lot 2024-B7712/µ3",
}


def on_plates(conditions, name):
    """One 384-well plate a sample, with 12 controls of each kind, in a random order."""
    plates = []
    for (sample,), wells in conditions.group_by("sample", maintain_order=True):
        controls = pl.DataFrame({"role": ["negative", "positive"] * 12, "sample": sample})
        controls = controls.with_columns(dose1=0.0, dose2=0.0)
        wells = pl.concat([wells.with_columns(role=pl.lit("treated")), controls], how="diagonal")
        places = np.random.default_rng(len(plates)).permutation(384)[: len(wells)]
        names = pl.Series([well_name(n // 24 + 1, n % 24 + 1) for n in places])
        plates.append(wells.with_columns(plate=pl.lit(f"{name}-{sample}"), well=names))
    return pl.concat(plates).with_columns(unit=pl.lit("µM"))


@pytest.fixture(scope="session")
def lab():
    return SimulatedLab(drugs=6, samples=2, controls=1, doses=4, synergies=1, seed=3)


@pytest.fixture(scope="session")
def wells(lab):
    """30 simulated matrices, run twice. One more plate has failed."""
    runs = [on_plates(lab.conditions(), f"P{n}").with_columns(batch=n) for n in (1, 2, 3)]
    table = lab.measure(pl.concat(runs)).filter(pl.col("plate") != "P3-Tumour-1")
    viability = pl.col("viability")
    dead = (pl.col("role") == "positive") & (pl.col("batch") < 3)
    return table.with_columns(
        pl.col("drug1", "drug2").replace(AWKWARD),
        pl.col("dose1", "dose2") * 1000,
        unit=pl.lit("nM"),
        viability=pl.when(dead).then((viability - 1) / 3).otherwise(viability),
    )


@pytest.fixture(scope="session")
def analysis(wells):
    return isobole.analyze(wells, jobs=1)


@pytest.fixture(scope="session")
def everything(lab, wells, analysis):
    """The contents of a report with every section."""
    first, second = wells.filter(batch=1), wells.filter(batch=2, role="treated")
    fit = isobole.fit(first, model=isobole.DoseAware(chains=2, draws=20), jobs=1)
    predicted = fit.predict(second)
    curve = pl.DataFrame(
        {"model": "m", "strategy": strategy, "seed": seed, "round": n, "wells": 100 * (n + 1)}
        | {"r2": 0.9 - 0.6 * pace**n + 0.01 * seed}
        for strategy, pace in (("uncertainty", 0.5), ("random", 0.8))
        for seed in (0, 1)
        for n in range(6)
    )
    hits = fit.hits(controls=lab.controls)
    pairs = first.drop_nulls("drug2").group_by("drug1", "drug2").agg(measured=pl.len())
    groups = pl.DataFrame({"sample": lab.samples, "kind": ["tumour", "<i>normal</i>"]})
    compared = isobole.compare(first, groups=groups, by="kind", method="scores", jobs=1)
    return Contents(
        title="<b>A campaign</b>",
        simulated=True,
        analysis=analysis,
        comparison=compared,
        rounds=wells.select("plate", round="batch").unique(),
        hits=hits,
        evidence=evidence_of(fit, hits, Objective(controls=lab.controls)),
        forecasts=predicted,
        accuracy=pl.DataFrame({"round": [2, 3, 4], "r2": [0.6, 0.8, 0.85]}),
        curve=curve,
        coverage=pairs.with_columns(possible=40 + 4 * pl.int_range(pl.len())),
        similarity=isobole.similarity(fit),
        next_plates=isobole.read_wells(first).drop("viability"),
        settings={"model": "dose-aware", "seed": 7},
    )


@pytest.fixture(scope="session")
def full_report(everything, tmp_path_factory):
    return write_report(tmp_path_factory.mktemp("report"), everything)


@pytest.fixture(scope="module")
def browser():
    """Closed after each file, since a thread can have only one Playwright at a time."""
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        flags = ["--disable-background-networking"]
        yield driver.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def open_page(browser):
    """Open a report offline. Any error, dialog or request then fails the test."""
    contexts, trouble = [], []

    def opened(path, address="", before="", phone=False):
        size = {"width": 390, "height": 800} if phone else {"width": 1280, "height": 768}
        contexts.append(
            browser.new_context(viewport=size, offline=True, has_touch=phone, is_mobile=phone)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.add_init_script(before)
        page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith("http") and trouble.append(sent.url))
        page.goto(path.as_uri() + address)
        page.wait_for_selector("body[data-ready]")
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not trouble


@pytest.fixture(scope="session")
def program():
    """The path of a program. A test that needs one which is absent is skipped."""
    return lambda name: shutil.which(name) or pytest.skip(f"needs {name} on PATH")


@pytest.fixture(scope="session")
def drawn():
    def waited_for(page, chart):
        figure = page.locator(f"[data-chart={chart}]")
        figure.evaluate("figure => figure.scrollIntoView()")
        page.wait_for_selector(f"[data-chart={chart}][data-drawn]")
        return figure

    return waited_for


@pytest.fixture(scope="session")
def words():
    """What a page says without its script."""

    def said(page):
        body = page.read_text(encoding="utf-8").partition("<main>")[2].partition("</main>")[0]
        return html.unescape(re.sub(r"<[^>]*>", "", body))

    return said
