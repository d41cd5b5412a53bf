"""What the server refuses. A refused request changes nothing."""

import hashlib
import json
import socket
import sys

import psutil
import pytest

from isobole.app.guards import MOST_UPLOAD_BYTES
from isobole.app.serving import _listening
from isobole.app.workspace import safe_name

MATRIX = b",0,1,10\n0,100,90,60\n1,85,60,30\n10,55,30,10\n"
SECRET = "not for the app"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "lock")
    kept = (path for path in files if "scratch" not in path.parts)
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in kept}


@pytest.fixture
def unchanged(app):
    """An analysis's address. The test must leave the workspace, and its surroundings, alone."""
    address = app.given(("kept.csv", MATRIX))
    (app.folder.parent / "secret.txt").write_text(SECRET)
    before = contents(app.folder.parent)
    yield address
    assert contents(app.folder.parent) == before


def strangers(app):
    cookie, port = app.own["Cookie"], app.port
    return {
        "no token": {"Origin": app.origin},
        "a wrong token": app.own | {"Cookie": cookie[:-1] + "!"},
        "another host": app.own | {"Host": f"example.test:{port}"},
        "a host and origin that agree": app.own
        | {"Host": f"example.test:{port}", "Origin": f"http://example.test:{port}"},
        "another origin": app.own | {"Origin": "http://example.test"},
        "another port": app.own | {"Origin": f"http://127.0.0.1:{port + 1}"},
        "a hidden origin": app.own | {"Origin": "null"},
        "a link from another port": {"Cookie": cookie, "Sec-Fetch-Site": "same-site"},
    }


def test_strangers_are_refused_everywhere(app, unchanged):
    for who, headers in strangers(app).items():
        for path in ("/", f"{unchanged}reading", "/static/app.js", "/jobs/x", "/nowhere"):
            reply = app.ask(path, headers=headers)
            assert (reply.status, reply.headers["Set-Cookie"]) == (403, None), (who, path)
            assert "kept" not in reply.text
            assert app.token not in reply.text
        assert app.send("/", [("files", "a.csv", MATRIX)], headers, do="data").status == 403, who
        assert app.send(f"{unchanged}settings", (), headers, do="delete").status == 403, who
        assert app.send("/campaigns/new", (), headers, do="practice").status == 403, who


def test_the_token_does_not_excuse_another_host_or_origin(app, unchanged):
    for headers in ({"Host": "example.test"}, {"Origin": "http://example.test"}):
        assert app.send(f"/?token={app.token}", (), headers, do="data", cells="1").status == 403
    assert app.send("/", (), {"Cookie": app.own["Cookie"]}, do="data", cells="1").status == 403


def test_the_printed_address_gives_a_private_cookie(app):
    assert app.address == f"http://127.0.0.1:{app.port}/?token={app.token}"
    assert len(app.token) >= 32
    reply = app.ask(f"/?token={app.token}", headers={})
    assert reply.status == 200
    assert {"HttpOnly", "SameSite=Strict"} <= set(reply.headers["Set-Cookie"].split("; "))
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]


def test_it_listens_on_loopback_alone(app):
    with _listening(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
        mine = [one.laddr for one in psutil.Process().net_connections() if one.status == "LISTEN"]
        if listener.getsockname() not in mine:  # Wine does not say who owns a listening socket.
            return
    own = psutil.Process(app.process.pid)
    sockets = [one for p in (own, *own.children(recursive=True)) for one in p.net_connections()]
    assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}


def test_paths_outside_the_workspace_are_refused(app, unchanged):
    secret = (app.folder.parent / "secret.txt").as_posix().lstrip("/")
    ways = ["../../../../secret.txt", "..%2f" * 4 + "secret.txt", "..%5c" * 4 + "secret.txt"]
    ways += [f"%2f{secret}", "%00", "x" * 5000, "../analysis.json"]
    starts = (f"{unchanged}comparison/", "/analyses/", "/static/", "/campaigns/../rounds/1/")
    for path in (start + way for start in starts for way in ways):
        reply = app.ask(path)
        assert reply.status in (308, 404), path
        assert SECRET not in reply.text
    assert app.send(f"{unchanged}reading", do="reuse", **{"from": "../.."}).status == 404


def test_an_option_never_takes_a_typed_path(app, unchanged):
    secret = app.folder.parent / "secret.txt"
    names = ("plate_map", "reading", "classifier", "leave_out", "output", "checkpoint", "source")
    assert app.send(f"{unchanged}reading", do="apply", **dict.fromkeys(names, secret)).status == 303


def test_a_saved_reading_cannot_point_outside(app):
    address = app.given(("a.csv", MATRIX))
    saved = f"[options]\nplate_map = {json.dumps(str(app.folder.parent / 'secret.txt'))}".encode()
    reply = app.send(f"{address}reading", [("reading", "reading.toml", saved)], do="apply")
    assert "names a plate map elsewhere" in reply.text
    assert "secret.txt" not in app.ask(f"{address}reading").text


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_links_that_lead_outside_are_not_followed(app, tmp_path):
    (tmp_path / "record.sqlite").write_text(SECRET)
    (app.folder / "linked").symlink_to(tmp_path)
    assert "linked" not in app.ask("/").text
    assert app.ask("/campaigns/linked/report/record.sqlite").status == 404

    address = app.given(("linked.csv", MATRIX))
    file = app.folder / address.strip("/") / "data" / "linked.csv"
    file.unlink()
    file.symlink_to(tmp_path / "record.sqlite")
    reply = app.ask(f"{address}reading")
    assert "outside the workspace" in reply.text
    assert SECRET not in reply.text


def test_an_upload_stays_in_its_folder_whatever_its_name(app):
    names = ["../../../../out.csv", "..\\\\..\\\\out.csv", "/out.csv", "C:out.csv", "out.csv"]
    before = contents(app.folder.parent)
    address = app.given(*((name, MATRIX) for name in names))
    new = contents(app.folder.parent).keys() - before.keys()
    folder = app.folder / address.strip("/")
    assert {path.parent for path in new} == {folder, folder / "data"}
    assert len(new) == len(names) + 1


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("Platte µ 0012.txt", "Platte µ 0012.txt"),
        ("--output.csv", "output.csv"),
        ("NUL.csv", "_NUL.csv"),
        ('a<b>"c?.csv', "a_b__c_.csv"),
        ("..", "file"),
        ("x" * 300 + ".csv", "x" * 80 + ".csv"),
    ],
)
def test_names_are_kept_as_far_as_every_system_allows(given, kept):
    assert safe_name(given) == kept


def test_too_large_an_upload_is_refused_before_it_is_sent(app, unchanged):
    headers = {"Content-Length": str(MOST_UPLOAD_BYTES + 1), "Content-Type": "multipart/form-data"}
    assert app.ask("/", b"", app.own | headers).status == 413
    assert "up to 500 MB" in app.ask("/").text


def test_a_second_app_on_one_folder_points_to_the_first(app, command):
    refused = command("app", app.folder, "--no-browser", "--port", 0)
    assert (refused.status, refused.out) == (2, "")
    assert f"already open on this folder, at {app.origin}/." in refused.err


def test_a_port_in_use_or_a_file_for_a_folder_is_a_sentence(command, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = command("app", tmp_path, "--no-browser", "--port", taken.getsockname()[1])
    assert refused.status == 2
    assert "Give another --port" in refused.err
    (tmp_path / "file").touch()
    assert "cannot be a workspace" in command("app", tmp_path / "file", "--no-browser").err
