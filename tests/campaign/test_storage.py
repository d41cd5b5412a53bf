import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from isobole import Campaign, InputError
from isobole.campaign import store


@pytest.mark.skipif(not hasattr(os, "waitid"), reason="needs fork and waitid")
def test_kills_a_full_disk_and_two_commands_at_once(tmp_path):
    script = Path(__file__).with_name("interruptions.py")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, script, tmp_path, "6"], env=environment)
    counts = json.loads(output)
    assert sum(counts.get(f"killed, {what}", 0) for what in ("applied", "not applied")) == 6
    assert counts["full disk, not applied"] > 0
    for fault in ("lost", "half applied", "cannot be repeated", "unclear error"):
        assert counts[fault] == 0, counts


STOPPING = """
import sys, time
from isobole import Campaign
from isobole.campaign import store

def stop(*_):
    print(flush=True)
    time.sleep(600)

store.Change.describe = lambda *given, describe=store.Change.describe: stop(describe(*given))
Campaign(sys.argv[1]).add(sys.argv[2:])
"""


def test_a_command_that_is_killed_in_mid_change_leaves_nothing_of_it(start, run):
    """Unlike the trials above, this also runs on Windows."""
    campaign = start()
    files = run(campaign.plan())
    with subprocess.Popen(
        [sys.executable, "-c", STOPPING, campaign.folder, *files],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    ) as process:
        process.stdout.readline()
        try:
            assert (campaign.folder / "record.sqlite-journal").exists()
            assert set(campaign.status().plates["state"]) == {"pending"}
        finally:
            process.kill()
    assert campaign.status().history["verb"].to_list() == ["init", "plan"]
    assert set(campaign.add(files).plates["state"]) == {"measured"}


def test_a_sync_programs_second_record_is_pointed_out(start):
    campaign = start()
    assert not campaign.status().notices
    shutil.copy(campaign.folder / "record.sqlite", campaign.folder / "record-LAPTOP.sqlite")
    assert "record-LAPTOP.sqlite is not read" in str(campaign.status().notices)


def test_a_round_stopped_just_after_its_commit_gets_its_files(start, monkeypatch):
    campaign = start()
    with monkeypatch.context() as stopped:
        stopped.setattr(store, "_publish", lambda *_: None)
        campaign.plan()
    folder = campaign.folder / "rounds" / "round-01"
    assert not folder.exists()
    campaign.status()
    assert (folder / "pick_list.csv").is_file()


@pytest.mark.parametrize("verb", [["status"], ["plan"], ["hits", "-o", "hits.csv"]])
def test_a_newer_format_is_refused(start, command, verb):
    record = start().folder / "record.sqlite"
    with closing(sqlite3.connect(record)) as database:
        database.execute("PRAGMA user_version = 3")
    before = record.read_bytes()
    outcome = command(verb[0], record.parent, *verb[1:])
    assert outcome.status == 2
    assert "format 3" in outcome.err
    assert record.read_bytes() == before


def test_a_copy_is_a_campaign_of_its_own(start, run, tmp_path):
    campaign = start()
    files = run(campaign.plan())
    copy = Campaign(shutil.copytree(campaign.folder, tmp_path / "a copy #1 %20 [µ]"))
    shutil.rmtree(campaign.folder)
    copy.add(files)
    assert set(copy.status().plates["state"]) == {"measured"}


def test_damage_is_named(start):
    campaign = start()
    campaign.plan()
    for table in (campaign.folder / "tables").iterdir():
        table.write_bytes(table.read_bytes()[:-9])
    with pytest.raises(InputError, match="missing or damaged"):
        campaign.status()
    (campaign.folder / "record.sqlite").write_text("not a database" * 100)
    with pytest.raises(InputError, match="is damaged"):
        campaign.status()


def test_a_refused_start_can_be_tried_again(start, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        start(drugs=tmp_path / "absent.csv")
    with pytest.raises(InputError, match="not a campaign"):
        Campaign(tmp_path / "campaign").status()
    assert start().status().history["verb"].to_list() == ["init"]
