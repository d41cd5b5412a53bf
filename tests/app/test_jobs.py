"""Work in the background: cancelling, two tabs, and a server that is killed."""

import json
import re
import time

import psutil
import pytest

import isobole
from isobole.simulation.examples import EXAMPLES

SLOW = {"draws": 1600, "jobs": 1}


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    """36 matrices, which take some seconds, and the command's table of them."""
    folder = tmp_path_factory.mktemp("screen")
    (path,) = EXAMPLES["screen"].write(folder)
    isobole.analyze(path, **SLOW).write(folder / "results")
    return ("screen.csv", path.read_bytes()), (folder / "results" / "matrices.csv").read_bytes()


def workers_of(app):
    children = psutil.Process(app.process.pid).children(recursive=True)
    return [one for one in children if is_alive(one) and "isobole.app.worker" in one.cmdline()]


def partly_done(app, file):
    """The address of an analysis, and of its job, once some of its matrices are fitted.

    The workers run only in short spells, and are then held still, so that the job cannot end
    however slow the server or the browser is.
    """
    address = app.given(file)
    app.send(address, do="analyze", **SLOW)
    job = re.search(r'data-job="([^"]+)"', app.ask(address).text)[1]
    while True:
        workers = workers_of(app)
        for worker in workers:
            worker.suspend()
        now = json.loads(app.ask(job).body)
        if now["done"] and "matrices" in now["step"]:
            break
        assert now["state"] == "running"
        for worker in workers:
            worker.resume()
        time.sleep(0.05)
    assert now["done"] < now["total"]
    return address, job


def matrices(app, address):
    return app.ask(f"{address}matrices.csv").body


def reused(app):
    records = [json.loads(path.read_text()) for path in app.folder.glob(".*/jobs/*.json")]
    notices = max(records, key=lambda job: job["asked"])["notices"]
    return [one["parts"] for one in notices if one["kind"] == "resumed"]


def test_two_tabs_follow_one_job_and_either_can_cancel_it(app, tab, hands, screen):
    first, second = tab(app.address), tab(app.origin)
    address, job = partly_done(app, screen[0])
    for page in (first, second):
        page.goto(app.origin + address)
    first.close()
    second.reload()
    second.wait_for_selector("progress[value]")
    first = tab(app.origin + address)
    hands.press(second, "Cancel")
    first.wait_for_selector("h2:text-is('Cancelled')")
    assert json.loads(app.ask(job).body)["state"] == "cancelled"
    assert app.ask(f"{address}matrices.csv").status == 404
    for spare in workers_of(app):
        spare.resume()

    hands.press(first, "Resume")
    hands.press(second, "Resume")
    assert matrices(app, address) == screen[1]
    assert reused(app)


def killed_in_mid_job(start_app, folder, screen, meanwhile=lambda app, address: None):
    app = start_app(folder)
    address, _ = partly_done(app, screen[0])
    meanwhile(app, address)
    workers = workers_of(app)
    app.stop()
    assert workers
    for worker in filter(is_alive, workers):
        worker.resume()
    end = time.monotonic() + 60
    while any(map(is_alive, workers)):
        assert time.monotonic() < end
        time.sleep(0.1)
    assert not list(folder.glob("analyses/*/results/report.html"))
    return app, address


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_killed_server_leaves_no_worker_and_resumes_the_job(start_app, tmp_path, screen):
    old, address = killed_in_mid_job(start_app, tmp_path, screen)
    app = start_app(tmp_path)
    assert app.token != old.token
    assert "Save the workbook" in app.settled(address).text
    assert matrices(app, address) == screen[1]
    assert reused(app)


def test_a_tab_says_that_the_server_stopped_and_goes_on_after_a_restart(
    start_app, tmp_path, tab, screen
):
    pages = []

    def watch(app, address):
        pages.append(tab(f"{app.origin}{address}?token={app.token}"))

    old, address = killed_in_mid_job(start_app, tmp_path, screen, watch)
    pages[0].wait_for_selector(".step:has-text('The app has stopped')")
    app = start_app(tmp_path, old.port)
    pages[0].wait_for_selector(".step:has-text('The app has started again')")
    assert "screen.csv" in tab(app.address).inner_text(".list")
    pages[0].wait_for_selector("body[data-ready]")
    assert matrices(app, address) == screen[1]


def test_a_worker_that_dies_is_a_sentence_and_is_replaced(app, screen):
    address, _ = partly_done(app, screen[0])
    for worker in workers_of(app):
        worker.kill()
    assert "stopped without a result" in app.settled(address).text
    app.send(address, do="analyze", method="scores", draws="")
    assert "Save the workbook" in app.settled(address).text
