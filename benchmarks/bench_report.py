"""The size of the report, and how soon it can be used."""

import functools
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

import numpy as np
import polars as pl
import psutil
from measure import DATA, command_cost, cpu_seconds, report
from playwright.sync_api import sync_playwright
from sized_inputs import campaign_of, oneil, oneil_copies

import isobole
from isobole.reporting.contents import Contents
from isobole.reporting.report import write_report

LOADS = 3
STAGES = ("until the table works", "until the first figures", "to search and open a matrix")


@functools.cache
def real_analysis():
    return isobole.analyze(oneil(), method="quick")


def enlarged(analysis, copies):
    """Copies of every matrix under new sample names, since fitting that many takes long."""
    count = analysis.matrices.height

    def copied(table):
        # A number before each name keeps the matrices in the order of their numbers.
        renamed = [
            {"sample": f"{n:04}-" + pl.col("sample"), "matrix": pl.col("matrix") + n * count}
            for n in range(copies)
        ]
        return pl.concat(
            table.with_columns(**{name: new for name, new in copy.items() if name in table})
            for copy in renamed
        )

    tables = {
        name: copied(getattr(analysis, name)) for name in ("matrices", "runs", "cells", "curves")
    }
    # Exact copies would compress far better than real matrices do.
    noise = np.random.default_rng(0)
    for name, table in tables.items():
        tables[name] = table.with_columns(
            pl.col(column) * noise.normal(1, 0.05, len(table))
            for column in table.select("^(synergy|fitted|measured|expected|bliss|viab).*$").columns
        )
    indices = replace(analysis.indices, **{k: copied(v) for k, v in vars(analysis.indices).items()})
    wells = copied(analysis.wells).with_columns(
        pl.col("viability") * noise.normal(1, 0.05, copies * len(analysis.wells))
    )
    quality = isobole.qc(wells.select(analysis.quality.checked.columns))
    tables |= {"wells": wells, "grouped": quality.grouped}
    return replace(analysis, **tables, indices=indices, quality=quality)


def load(browser, path):
    """For each of STAGES, wall seconds and the CPU seconds of the page's own thread."""
    page = browser.new_context(viewport={"width": 1366, "height": 768}, offline=True).new_page()
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def clock():
        metrics = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
        return np.array([page.evaluate("performance.now()") / 1000, metrics["TaskDuration"]])

    page.goto(path.as_uri(), wait_until="commit")
    page.wait_for_function("'ready' in (document.body?.dataset ?? {})")
    listed = clock()
    page.wait_for_function("!document.querySelector('#findings figure:not([data-drawn])')")
    drawn = clock()
    page.fill("#matrix-table input", "topotecan")
    page.evaluate("document.querySelector('#combinations tbody tr').click()")
    page.wait_for_function("document.querySelector('[data-chart=interaction][data-drawn]')")
    opened = clock()
    page.context.close()
    return listed, drawn, opened - drawn


def measure_page(analysis, megabytes, seconds):
    name = f"{analysis.matrices.height:,} matrices"
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        path = write_report(folder, Contents(analysis=analysis))
        report(f"{name}: MB", path.stat().st_size / 1e6, f"at most {megabytes}")
        pair = analysis.hits.row(0, named=True)
        chosen = {"sample": pair["sample"], "drugs": (pair["drug1"], pair["drug2"])}
        cost = cpu_seconds(
            lambda: isobole.figure(path, "shift1", **chosen, output=path.with_suffix(".pdf"))
        )
        report(f"{name}: CPU seconds to save a figure as PDF", cost)
        flags = ["--disable-background-networking"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        times = np.median([load(browser, path) for _ in range(LOADS)], axis=0)
    for stage, (wall, cpu) in zip(STAGES, times, strict=True):
        target = "" if stage == STAGES[-1] else f"at most {seconds}"
        report(f"{name}: seconds {stage}", f"{wall:.2f} (CPU {cpu:.2f})", target)


def real_screen():
    measure_page(real_analysis(), 15, 2)


def large_screen():
    measure_page(enlarged(real_analysis(), 22), 50, 5)


def almanac_size():
    """298 matrices of one line of ALMANAC, a thousand times over."""
    wells = pl.read_parquet(DATA / "screens" / "almanac_786-0.parquet")
    drugs = wells["drug1"].drop_nulls().unique().sort().head(25).to_list()
    wells = wells.filter(pl.col(name).is_in(drugs).fill_null(True) for name in ("drug1", "drug2"))
    analysis = isobole.analyze(wells, method="quick")
    for copies in (100, 1000):
        measure_folder(enlarged(analysis, copies))


def measure_folder(analysis):
    process, sizes, is_written = psutil.Process(), [], Event()

    def watch():
        while not is_written.wait(0.05):
            sizes.append(process.memory_info().rss)

    time.sleep(15)  # The allocator keeps freed memory for a while.
    before, name = process.memory_info().rss, f"{analysis.matrices.height:,} matrices"
    Thread(target=watch, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        cost = cpu_seconds(lambda: analysis.write(folder))
    is_written.set()
    report(f"{name}: CPU seconds to write every file", cost)
    report(f"{name}: GB more while writing", (max(sizes) - before) / 1e9)


def every_file():
    is_own = pl.col("drug1", "drug2").is_in(["Gemcitabine", "MK-8776"]).fill_null(True)
    one = oneil().filter(pl.all_horizontal(is_own), sample="CAOV3")
    measure_folder(isobole.analyze(one))
    measure_folder(real_analysis())


def command_costs(folder, times):
    screen, groups, results = folder / "screen.csv", folder / "groups.csv", folder / "results"
    wells = oneil_copies(times)
    wells.write_csv(screen)
    samples = wells.select(pl.col("sample").unique().sort())
    samples.with_columns(kind=pl.int_range(pl.len()) % 2).write_csv(groups)
    scores, pair = ("--method", "scores"), wells.drop_nulls("drug2").row(0, named=True)
    matrix = ("--sample", pair["sample"], "--drugs", f"{pair['drug1']},{pair['drug2']}")
    commands = {
        "analyze": (screen, *scores, "-o", results),
        "figure": (results, "measured", *matrix, "-o", folder / "figure.pdf"),
        "compare": (screen, "--groups", groups, "--by", "kind", *scores, "-o", folder / "compared"),
        "growth": (screen, "--doubling-time", 30, "--exposure-hours", 96, "-o", folder / "growth"),
        "report": (campaign_of(folder, 4 * times).folder, "--jobs", 1),
    }
    return {verb: command_cost(verb, *arguments) for verb, arguments in commands.items()}


def ten_times():
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as ten:
        small, large = command_costs(Path(one), 1), command_costs(Path(ten), 10)
    for verb in small:
        for what, field in (("CPU seconds", "cpu_seconds"), ("GB", "gigabytes")):
            first, second = (getattr(costs[verb], field) for costs in (small, large))
            shown = f"{first:.2f} to {second:.2f}, which is {second / first:.1f} times"
            report(f"`{verb}` on ten times the input: {what}", shown, "at most 12 times")


BENCHMARKS = [real_screen, every_file, large_screen, almanac_size, ten_times]
