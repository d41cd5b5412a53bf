"""A real server, started as a user starts it, on a folder and a loopback port of its own."""

import http.client
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode, urlsplit

import pytest

import isobole

PATIENCE = 180
"""Seconds. The first test to analyze anything waits for the kernels to compile."""


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()


class App:
    def __init__(self, folder, port=0):
        self.folder = folder
        paths = [str(Path(isobole.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "isobole", "app", folder, "--no-browser", f"--port={port}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
            text=True,
        )
        self.address = self.process.stdout.readline().strip()
        parts = urlsplit(self.address)
        self.port, self.token = parts.port, parts.query.removeprefix("token=")
        self.origin = f"http://127.0.0.1:{self.port}"
        self.own = {"Cookie": f"isobole-{self.port}={self.token}", "Origin": self.origin}

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def ask(self, path, body=None, headers=None):
        """`headers` replace the cookie and origin that the app's own pages send."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            own = self.own if headers is None else headers
            connection.request("GET" if body is None else "POST", path, body, own)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def send(self, path, files=(), headers=None, **fields):
        """Send a form. Each file is its field, its name and its bytes."""
        own = self.own if headers is None else headers
        if not files:
            kind = "application/x-www-form-urlencoded"
            return self.ask(path, urlencode(fields, doseq=True), own | {"Content-Type": kind})
        parts = [(f'name="{name}"', str(text).encode()) for name, text in fields.items()]
        parts += [(f'name="{field}"; filename="{name}"', data) for field, name, data in files]
        start = "--cut\r\nContent-Disposition: form-data; {}\r\n\r\n"
        body = b"".join(start.format(head).encode() + data + b"\r\n" for head, data in parts)
        kind = "multipart/form-data; boundary=cut"
        return self.ask(path, body + b"--cut--\r\n", own | {"Content-Type": kind})

    def settled(self, path):
        """The page, once any work that it shows has ended."""
        end = time.monotonic() + PATIENCE
        while job := re.search(r'data-job="([^"]+)"', (reply := self.ask(path)).text):
            while json.loads(self.ask(job[1]).body)["state"] in ("waiting", "running"):
                assert time.monotonic() < end
        return reply

    def given(self, *files):
        """Start an analysis of these files, each a name and its bytes. Gives its address."""
        reply = self.send("/", [("files", *file) for file in files], do="data")
        return quote(reply.headers["Location"].removesuffix("reading"), safe="/%")


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    started = App(tmp_path_factory.mktemp("home") / "work µ")
    yield started
    started.stop()


@pytest.fixture
def start_app():
    started = []

    def start(*arguments):
        started.append(App(*arguments))
        return started[-1]

    yield start
    for one in started:
        one.stop()


@pytest.fixture(scope="session")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if (path := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    return playwright, path


@pytest.fixture(scope="module")
def app_browser(chromium):
    playwright, path = chromium
    playwright.expect.set_options(timeout=1000 * PATIENCE)
    no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    flags = ["--disable-background-networking", "--enable-unsafe-swiftshader", no_names]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def tab(app_browser):
    """Open a tab with the network off. A script's error or a request to elsewhere fails a test."""
    laptop = {"width": 1366, "height": 768}
    context = app_browser.new_context(viewport=laptop, reduced_motion="reduce")
    context.set_default_timeout(1000 * PATIENCE)
    trouble = []
    is_local = re.compile(r"http://127\.0\.0\.1:|blob:|data:").match
    context.on("request", lambda sent: is_local(sent.url) or trouble.append(sent.url))

    def opened(address):
        page = context.new_page()
        page.on("pageerror", trouble.append)
        page.on("console", lambda line: "Security Policy" in line.text and trouble.append(line))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        return page

    yield opened
    context.close()
    assert not trouble


_PASTE = """(target, text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  const how = { clipboardData, bubbles: true, cancelable: true };
  target.dispatchEvent(new ClipboardEvent("paste", how));
}"""
_DROP = """(target, files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, data] of files) dataTransfer.items.add(new File([new Uint8Array(data)], name));
  target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


class Hands:
    """What a user does that a browser's driver has no word for."""

    @staticmethod
    def paste(page, text, into="body"):
        page.wait_for_load_state()
        page.locator(into).first.evaluate(_PASTE, text)

    @staticmethod
    def drop(page, *files):
        page.wait_for_load_state()
        page.locator("body").evaluate(_DROP, [(name, list(data)) for name, data in files])

    @staticmethod
    def press(page, name):
        """Click a button or link that leads to a new page, and wait for any work to end."""
        with page.expect_navigation():
            page.locator("button:visible, a:visible").get_by_text(name, exact=True).first.click()
        page.wait_for_selector("body:not(:has([data-job]))")
        page.wait_for_load_state()


@pytest.fixture
def hands():
    return Hands


@pytest.fixture
def rerun(command, monkeypatch, tmp_path):
    """Run a command that a page shows, on a copy of its folder with no results. Gives the copy."""

    def run(line, folder):
        copy = tmp_path / f"again-{len(list(tmp_path.glob('again-*')))}"
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("results", "comparison"))
        with monkeypatch.context() as patch:
            patch.chdir(copy)
            assert command(*shlex.split(line)[1:]).status == 0
        return copy

    return run
