"""How soon the app starts, analyzes a pasted matrix, and answers while it is busy."""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import psutil
from measure import report, yardstick
from sized_inputs import campaign_of, oneil, oneil_copies
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

import isobole
from isobole.simulation.examples import EXAMPLES

REPEATS = 5


class App:
    def __init__(self, process, folder):
        self.folder = Path(folder)
        self.process, self.address = psutil.Process(process.pid), process.stdout.readline().strip()
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        self._opener.addheaders = [("Origin", urljoin(self.address, "/").rstrip("/"))]
        self.open(self.address)

    def open(self, address, **form):
        """The address that it led to, and the page."""
        request = Request(urljoin(self.address, address))
        if form:
            boundary, request.data = encode_multipart(form)
            request.add_header("Content-Type", f"multipart/form-data; boundary={boundary}")
        with self._opener.open(request) as reply:
            return reply.url, reply.read().decode(errors="replace")

    def analyze(self, cells):
        address, _ = self.open("/", do="data", cells=cells)
        return self.open(address, do="analyze")

    def finish(self, address, page):
        while job := re.search(r'data-job="([^"]+)"', page):
            if not re.search("waiting|running", self.open(job[1])[1]):
                address, page = self.open(address)
        assert "Save the workbook" in page

    def cpu_seconds(self):
        """Of the server and its workers."""
        return sum(sum(one.cpu_times()[:2]) for one in (self.process, *self.process.children()))

    def wait_until_idle(self):
        before = -1
        while (now := self.cpu_seconds()) - before > 0.02:
            before = now
            time.sleep(2)


@contextmanager
def started():
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "isobole", "app", folder, "--no-browser", "--port", "0"]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=quiet, text=True) as process:
            try:
                yield App(process, folder)
            finally:
                process.kill()


def matrix():
    with tempfile.TemporaryDirectory() as folder:
        return EXAMPLES["matrix"].write(Path(folder))[0].read_text("utf-8").replace(",", "\t")


def _report(figure, costs, target):
    cpu, wall = map(statistics.median, zip(*costs, strict=True))
    report(f"{figure}, in yardsticks", cpu / yardstick(), target)
    report(f"{figure}, in seconds by the clock", wall)


def first_page():
    costs = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        with started() as app:
            costs.append((app.cpu_seconds(), time.perf_counter() - start))
    _report("From the command to the first page", costs, "1")


def pasted_matrix():
    cells, costs = matrix(), []
    with started() as app:
        for _ in range(REPEATS):
            app.wait_until_idle()
            cpu, start = app.cpu_seconds(), time.perf_counter()
            app.finish(*app.analyze(cells))
            costs.append((app.cpu_seconds() - cpu, time.perf_counter() - start))
    _report("From pasting a matrix to its results", costs, "0.3")
    report("The first of them, in yardsticks", costs[0][0] / yardstick(), "0.3")


def while_busy():
    wells = isobole.read_wells(oneil())
    with started() as app:
        small = app.analyze(matrix())
        app.finish(*small)
        campaign, _ = app.open("/campaigns/new", do="practice")
        app.wait_until_idle()
        large, _ = app.analyze(wells.write_csv())
        pages = {
            "the first page": "/",
            "its progress": large,
            "its sheet": f"{large}reading",
            "another analysis's results": small[0],
            "a campaign's next step": campaign,
        }
        costs = {name: [] for name in pages}
        while "data-job" in app.open(large)[1]:
            for name, address in pages.items():
                cpu, start = sum(app.process.cpu_times()[:2]), time.perf_counter()
                app.open(address)
                wall = time.perf_counter() - start
                costs[name].append((sum(app.process.cpu_times()[:2]) - cpu, wall))
            time.sleep(0.5)
    report("Times that each page was asked for", len(costs["its progress"]))
    for name, own in costs.items():
        for what, times in zip(("CPU seconds", "seconds"), zip(*own, strict=True), strict=True):
            figure = f"While 1,166 matrices run, {name}: median and longest {what}"
            report(figure, f"{statistics.median(times):.2f}; {max(times):.2f}", "0.3")


def page_costs(times):
    """The server's CPU seconds for the first view of each page, and its memory afterwards."""
    costs = {}

    def visit(name, address, **form):
        before = sum(app.process.cpu_times()[:2])
        found = app.open(address, **form)
        costs[f"{name}, CPU seconds"] = sum(app.process.cpu_times()[:2]) - before
        return found

    with started() as app:
        campaign_of(app.folder, 4 * times)
        app.finish(*app.analyze(matrix()))
        cells = FileStorage(BytesIO(oneil_copies(times).write_csv().encode()), "screen.csv")
        sheet, _ = visit("Giving a table and seeing its sheet", "/", do="data", files=cells)
        results, page = app.open(sheet, do="analyze", method="scores")
        app.finish(results, page)
        visit("Its results", results)
        visit("Its results as a ZIP file", f"{results}results.zip")
        for name, page in {"next step": "", "plates": "plates", "history": "history"}.items():
            visit(f"A campaign's {name}", f"/campaigns/campaign/{page}")
        analyses = app.folder / "analyses"
        for number in range(50 * times):
            shutil.copytree(analyses / "pasted-cells" / "data", analyses / f"{number}" / "data")
            shutil.copy(analyses / "pasted-cells" / "analysis.json", analyses / f"{number}")
        visit("The first page", "/")
        return costs | {"The server's memory, GB": app.process.memory_info().rss / 1e9}


def ten_times():
    small, large = page_costs(1), page_costs(10)
    for name in small:
        report(name, f"{small[name]:.2f} to {large[name]:.2f}", "at most 12 times")


BENCHMARKS = [first_page, pasted_matrix, while_busy, ten_times]
