"""The manual is true: its examples run, and its links, options and buttons exist."""

import ast
import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import polars as pl
import pytest
from flask import Flask
from markdown_it import MarkdownIt

import isobole
from isobole.app.campaign_forms import setting_fields
from isobole.app.extras import EXTRAS
from isobole.app.forms import fields
from isobole.campaign.settings import Settings
from isobole.cli import application
from isobole.columns import columns_of

from .manual_reader import BY_HAND, FILES, ROOT

PAGES = ["README.md", *sorted(p.relative_to(ROOT).as_posix() for p in ROOT.glob("docs/**/*.md"))]

NOT_RUN = {
    r"(pip|pipx|uv tool) install \S+$": "An installer needs the network.",
    r"uv tool update-shell$": "It changes the settings of the user's shell.",
    r"make (app|demo|test|lint|benchmarks)$": "Each first installs an environment.",
    r"(\w+=\S+ )*python benchmarks/": "A benchmark takes minutes, and needs the public screens.",
    r"python scripts/write_": "It writes into the checkout. Its page is compared below instead.",
    r"python scripts/train_qc_classifier": "It takes minutes, and replaces the shipped classifier.",
    r"scripts/on_windows": "It needs Wine and the network.",
    r"isobole demo -o demo$": "It has one size, and is slow. campaign/test_demo.py runs it.",
    r"(?s).*SLURMCluster": "It needs SLURM. api/test_cluster.py passes an executor in this way.",
}
"""All that the manual shows and this file does not run. Of `uvx`, it runs what follows."""

COMMAND = re.compile(r"(\w+=\S+ )*((isobole|python|pip|pipx|uv|uvx|make) |scripts/\S+\.sh)")
SQUARE = {"similarity/drugs", "similarity/samples"}  # Their columns are the user's names.
LABELS = {"plate", "block", "batch", "replicate", "lot", "doses"}  # These may look like numbers.
COMPOSED = {"Leave out this well", "Leave out this plate"}  # The page's script joins these up.


class Example(NamedTuple):
    kind: str
    """`sh`, `python`, or the name of a file to save."""
    text: str


def parsed(text):
    """Blocks, each followed by what is inside it."""
    blocks = MarkdownIt().enable("table").parse(text)
    return [token for block in blocks for token in (block, *(block.children or ()))]


@cache
def tokens(page):
    return parsed((ROOT / page).read_text("utf-8"))


def examples(page_tokens):
    paragraph = ""
    for token in page_tokens:
        lines = filter(None, map(str.strip, token.content.splitlines()))
        if token.type == "inline":
            paragraph = token.content
        elif token.type in ("code_inline", "code_block"):
            # `isobole convert` with nothing after it only names a command.
            own = (line for line in lines if not re.fullmatch(r"isobole [a-z][a-z-]*", line))
            yield from (Example("sh", line) for line in own if COMMAND.match(line))
        elif token.type == "fence" and token.info == "python":
            yield Example("python", token.content)
        elif token.type == "fence" and token.info in ("text", "toml"):
            assert not any(map(COMMAND.match, lines)), "Put commands in a block of sh."
            if name := re.search(r"`([\w./-]+\.\w+)`:$", paragraph):
                yield Example(name[1], token.content)
        elif token.type == "fence":
            yield from (Example("sh", line.split(" #")[0].strip()) for line in lines)


def is_run(example):
    return not any(re.match(pattern, example.text) for pattern in NOT_RUN)


def undeclared(verb, written):
    """The columns of the files in `written` that are not as they are declared."""
    allowed = {"text": [pl.String], "number": [pl.Float64, pl.Int64], "flag": [pl.Boolean]}
    for path in written:
        name = "by_plate" if path.parent.name == "by_plate" else path.stem
        writer = "plan" if "rounds" in path.parts else verb  # Corrections rewrite a round's files.
        table = verb if path.parent == Path() else f"{writer}/{name}"
        rows = (
            pl.read_csv(path, infer_schema_length=None)
            if path.suffix == ".csv"
            else pl.read_parquet(path).cast({pl.Float32: pl.Float64, pl.Int32: pl.Int64})
        )
        declared = columns_of(table)
        # A figure's numbers are headed by the titles of its axes.
        for column in rows if table not in (*SQUARE, "figure") else ():
            if column.name not in declared:
                yield f"{table}: {column.name} is not declared"
            elif column.count() and column.name not in LABELS:
                kind = declared[column.name].type
                if column.dtype not in allowed.get(kind, [pl.Int64]):
                    yield f"{table}: {column.name} is {column.dtype}, not {kind}"


def tables():
    found = (path for ending in ("csv", "parquet") for path in Path().rglob(f"*.{ending}"))
    stored = {"tables", "originals"}
    return {path: path.stat().st_mtime_ns for path in found if not stored & set(path.parts)}


APP = """
import pathlib, platformdirs, webbrowser
platformdirs.user_documents_path, webbrowser.open = pathlib.Path, bool
from isobole.cli import main
main()
"""


@cache
def check_the_app(*arguments):
    """It serves its first page. This folder stands for the documents, and no browser opens."""
    line = [sys.executable, "-c", APP, "app", *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(line, env=environment, text=True, **pipes) as process:
        try:
            address = process.stdout.readline().strip()
            assert urlsplit(address).hostname == "127.0.0.1"
            with build_opener(ProxyHandler({}), HTTPCookieProcessor()).open(address) as reply:
                assert b"Start a campaign" in reply.read()
        finally:
            process.kill()
    assert Path(*arguments or ["isobole"]).is_dir()


def local_scheduler(stack):
    from distributed import LocalCluster

    here = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=1, processes=False, worker_dashboard_address=None, **here)
    return stack.enter_context(cluster).scheduler_address


def run_line(line, command):
    program, verb, *arguments = shlex.split(line.removeprefix("uvx --from . "))
    assert program == "isobole", f"{line} is neither run nor listed in NOT_RUN."
    if verb == "app":
        return check_the_app(*arguments)
    before = tables()
    with ExitStack() as stack:
        if "--scheduler" in arguments:
            arguments[arguments.index("--scheduler") + 1] = local_scheduler(stack)
        outcome = command(verb, *arguments)
    assert outcome.status == 0, (line, outcome.err)
    if "-o" in arguments:
        assert Path(arguments[arguments.index("-o") + 1]).exists()
    if verb != "init" and "--to" not in arguments:  # Those are in others' formats.
        written = [path for path, time in tables().items() if before.get(path) != time]
        assert list(undeclared(verb, written)) == []
    return None


def follow(page_tokens, command):
    """Do what the page says, in order."""
    names = {}
    for kind, text in filter(is_run, examples(page_tokens)):
        if kind == "python":
            for statement in map(ast.unparse, ast.parse(text).body):
                BY_HAND.get(statement, bool)()
                exec(statement, names)
        elif kind == "sh":
            BY_HAND.get(text, bool)()
            run_line(text, command)
        else:
            Path(kind).write_text(text, "utf-8")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ISOBOLE_CACHE", str(tmp_path / "fits"))


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("page", [p for p in PAGES if any(map(is_run, examples(tokens(p))))])
def test_examples_run(page, command):
    FILES.get(page, bool)()
    follow(tokens(page), command)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    "text",
    [
        "```sh\nisobole qc absent.csv -o out\n```",
        "```\nisobole qc absent.csv -o out\n```",
        "```text\nisobole qc absent.csv -o out\n```",
        "    isobole qc absent.csv -o out",
        "| a |\n|---|\n| Run `isobole qc absent.csv -o out`. |",
        "```sh\ncurl something\n```",
        "Run `python other.py`.",
        "```python\nassert False\n```",
    ],
)
def test_no_example_is_passed_over(text, command):
    with pytest.raises(AssertionError):
        follow(parsed(text), command)


def test_each_excuse_is_needed():
    shown = [example.text for page in PAGES for example in examples(tokens(page))]
    for pattern in NOT_RUN:
        assert any(re.match(pattern, text) for text in shown), pattern


@pytest.mark.usefixtures("folder")
def test_the_first_matrix_gives_what_its_page_says():
    FILES["README.md"]()
    result = isobole.analyze("matrix.csv").matrices.row(0, named=True)
    page = (ROOT / "docs" / "first-matrix.md").read_text("utf-8")
    said = re.search(r"(?s)about (\d+) points.*about (\d+) to (\d+)", page).groups()
    found = [result[f"synergy{end}"] for end in ("", "_lower", "_upper")]
    assert found == pytest.approx(list(map(int, said)), abs=1)
    assert all(f"| {result[name]} |" in page for name in ("call", "evidence", "qc_class"))


def anchors(page):
    """As GitHub makes them from the headings."""
    own = tokens(page)
    headings = (own[n + 1].content for n, token in enumerate(own) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Each file of the project that the page links to, and the anchor in it."""
    for token in tokens(page):
        link = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "https:")
        if not link.scheme:
            path = (ROOT / page).parent / link.path if link.path else ROOT / page
            yield path.resolve().relative_to(ROOT.resolve()).as_posix(), link.fragment


def test_links_lead_somewhere():
    dead = [
        f"{page}: {target}#{anchor}"
        for page in (*PAGES, "CHANGELOG.md")
        for target, anchor in links(page)
        if not (ROOT / target).exists() or (anchor and anchor not in anchors(target))
    ]
    assert not dead, "\n".join(dead)


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links("README.md")} == set()


def test_the_options_in_the_text_exist():
    """In `amend --rotate`, it must be an option of that command."""
    flags = {
        name: {"--help"} | {flag for one in own.params for flag in (*one.opts, *one.secondary_opts)}
        for name, own in application().commands.items()
    }
    spans = ((p, t.content) for p in PAGES for t in tokens(p) if t.type == "code_inline")
    unknown = [
        f"{page}: {span}"
        for page, span in spans
        if not COMMAND.match(span)
        for flag in re.findall(r"--[a-z][\w-]*", span)
        if flag not in flags.get(span.split()[0], set().union(*flags.values()))
    ]
    assert not unknown, "\n".join(unknown)


def test_the_words_in_bold_are_on_the_screen():
    verbs = ("analyze", "compare", "plan", "add", "amend", *EXTRAS)
    with Flask(__name__).test_request_context():
        own = [setting_fields(Settings()), *(fields(getattr(isobole, verb), {}) for verb in verbs)]
    shown = COMPOSED | {field.label for form in own for field in form.values()}
    source = Path(isobole.__file__).parent
    for pattern in ("app/**/*.html", "app/*.py", "reporting/**/*.html", "reporting/**/*.py"):
        for path in source.glob(pattern):
            shown |= set(map(str.strip, re.split('[<>"]', path.read_text("utf-8"))))
    missing = [
        f"{page}: {words}"
        for page in PAGES
        if page.count("/") == 1 and page != "docs/architecture.md"
        for token in tokens(page)
        if token.type == "inline"
        for words in re.findall(r"\*\*(.+?)\*\*", token.content.replace("\n", " "))
        if words not in shown
    ]
    assert not missing, "\n".join(missing)


@pytest.mark.parametrize("name", ["reference", "columns"])
def test_a_generated_page_is_current(name):
    script = runpy.run_path(str(ROOT / "scripts" / f"write_{name}.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"]()
