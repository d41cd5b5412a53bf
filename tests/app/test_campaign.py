"""Campaigns, from start to end, with the command used in turn."""

import io
import json
import re
from zipfile import ZipFile

import polars as pl
import pytest

import isobole
from isobole.campaign.settings import Settings
from isobole.simulation.bench import Bench, Faults, drug_sheet, sample_sheet

LAB = isobole.SimulatedLab(drugs=6, samples=2, controls=0, synergies=1)


def expect(locator):
    return pytest.importorskip("playwright.sync_api").expect(locator)


def started(app, name):
    """A campaign that the library made, in the workspace."""
    sheets = {"drugs": drug_sheet(LAB), "samples": sample_sheet(LAB)}
    return isobole.init(app.folder / name, **sheets, settings={"rounds": {"plates_per_sample": 1}})


def test_a_whole_simulated_campaign_needs_only_the_one_button(app, tab, hands, command, tmp_path):
    page = tab(app.address)
    page.get_by_text("A whole campaign").click()
    steps = []
    while "/report/" not in page.url and len(steps) < 20:
        steps.append(page.get_attribute(".next", "data-kind"))
        hands.press(page, page.inner_text(".next .primary"))
    assert steps[:3] == ["plan", "pending", "rotated"]
    assert steps[-3:] == ["confirm", "pending", "report"]

    folder = app.folder / "simulated-campaign"
    planted = isobole.SimulatedLab(drugs=14, samples=2, controls=0, synergies=2, seed=4).synergies
    best = pl.read_csv(folder / "hits.csv").select("drug1", "drug2").rows()[:2]
    assert sorted(best) == planted
    expect(page.locator(".findings")).to_contain_text(" + ".join(best[0]))
    assert command("report", folder, "-o", tmp_path).status == 0
    for name in ("hits.csv", "confirmation.csv"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()

    plate = isobole.status(folder).plates["plate"][0]
    page.goto(f"{page.url.partition('#')[0]}?#plate?plate={plate}")
    page.locator("#plate").get_by_text("Leave out this plate").click()
    page.fill("[name=reason]", "dropped")
    hands.press(page, "Leave out")
    assert isobole.status(folder).exclusions.select("plate", "reason").rows() == [
        (plate, "dropped")
    ]
    hands.press(page, "Hits")
    expect(page.locator(".stale")).to_be_visible()
    hands.press(page, "History")
    hands.press(page, "Undo")
    assert isobole.status(folder).exclusions.is_empty()


def test_a_labs_own_campaign_from_typed_sheets_to_reads_that_do_not_match(
    app, tab, hands, command, tmp_path
):
    page = tab(app.address)
    hands.press(page, "Start a campaign")
    page.fill("[name='settings.name']", "Ours <b>1")
    drugs = drug_sheet(LAB).select("drug", "doses", "stock").write_csv(separator="\t")
    hands.paste(page, drugs, "[name='drugs.drug']")
    hands.paste(page, "\n".join(LAB.samples), "[name='samples.sample']")
    page.fill("[name='settings.plate.volume_ul']", "-4")
    hands.press(page, "Start the campaign")
    expect(page.get_by_role("alert")).to_contain_text("greater than 0")
    assert not (app.folder / "ours-b-1").exists()
    page.fill("[name='settings.plate.volume_ul']", "40")
    page.fill("[name='settings.rounds.plates_per_sample']", "1")
    hands.press(page, "Start the campaign")
    expect(page.locator(".subject")).to_have_text("Ours <b>1")
    expect(page.locator("h2").first).to_have_text("6 drugs")
    folder = app.folder / "ours-b-1"
    assert Settings.read(folder / "settings.toml").plate.volume_ul == 40

    hands.press(page, "Go on to the first round")
    hands.press(page, "Plan the round")
    hands.press(page, "Take the files of round 1")
    with page.expect_download() as download:
        page.get_by_text("Download all").click()
    ZipFile(io.BytesIO(download.value.path().read_bytes())).extractall(tmp_path)
    files = Bench(LAB).run(tmp_path / "round-01", tmp_path / "reads", Faults(no_barcode=[1]))
    hands.press(page, "Next step")
    hands.drop(page, *((path.name, path.read_bytes()) for path in files if path.suffix == ".txt"))
    expect(page.locator(".question")).to_contain_text("matches round-01-plate-2.txt")
    plates = isobole.status(folder).plates
    assert set(plates["state"]) == {"pending"}
    hands.press(page, f"Take round-01-plate-2 for {plates['plate'][1]} ({plates['sample'][1]})")
    assert set(isobole.status(folder).plates["state"]) == {"measured"}

    command("exclude", folder, "--plate", plates["plate"][0], "--reason", "from the terminal")
    hands.press(page, "History")
    expect(page.locator("tbody tr").first).to_contain_text("from the terminal")


def test_two_tabs_cannot_plan_a_round_twice(app, tab, hands):
    campaign = started(app, "twice")
    first = tab(f"{app.origin}/campaigns/twice/?token={app.token}")
    second = tab(first.url)
    hands.press(first, "Plan the round")
    hands.press(second, "Plan the round")
    expect(second.get_by_role("alert")).to_contain_text("has changed since that page was shown")
    expect(second.locator(".next h1")).to_contain_text("pending plates")
    assert len(campaign.status().rounds) == 1


def test_a_change_that_was_made_just_before_a_kill_is_not_made_again(start_app, tmp_path):
    app = start_app(tmp_path)
    campaign = started(app, "own")
    app.send("/campaigns/own/", do="run", verb="plan", kind="vehicle")
    assert "Planned round 1" in app.settled("/campaigns/own/").text
    app.stop()
    (record,) = tmp_path.glob(".*/jobs/*.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"state": "running"}))

    app = start_app(campaign.folder.parent)
    assert "so it was not done again" in app.settled("/campaigns/own/").text
    assert len(campaign.status().rounds) == 1


def test_a_refused_request_can_be_mended_beside_its_message(app):
    campaign, address = started(app, "mended"), "/campaigns/mended/"
    plate = campaign.plan(kind="vehicle").plates["plate"][0]
    app.send(address, do="run", verb="exclude", plate=plate)
    outcome = app.settled(address).text.partition('class="outcome failed"')[2]
    assert 'name="reason"' in outcome.partition("Try again")[0]
    job = re.search(r'name="job" value="(\w+)"', outcome)[1]
    app.send(address, do="again", job=job, reason="spilled")
    assert "Excluded" in app.settled(address).text
    assert campaign.status().exclusions.select("plate", "reason").rows() == [(plate, "spilled")]


def test_every_setting_has_a_field_and_is_saved(app):
    folder = started(app, "deeper/set").folder
    address = "/campaigns/deeper~set/settings"
    before = Settings.read(folder / "settings.toml")
    offered = set(re.findall(r'name="settings\.([\w.]+)"', app.ask(address).text))
    values = before.model_dump()
    sections = {name: own for name, own in values.items() if own and isinstance(own, dict)}
    names = {f"{section}.{name}" for section, own in sections.items() for name in own}
    assert offered == names | (values.keys() - sections.keys())

    typed = {"rounds.banned": '[["Drug-01", "Drug-02"]]', "plate.wells": "96", "simulated": "yes"}
    typed["solvents"] = "{ethanol = {limit_percent = 1}}"
    fields = {f"settings.{name}": text for name, text in typed.items()}
    assert app.send(address, do="settings", **fields).status == 303
    after = Settings.read(folder / "settings.toml")
    assert (after.plate.wells, after.simulated, after.limit_percent("ethanol")) == (96, True, 1)
    assert after.rounds == before.rounds.model_copy(update={"banned": [("Drug-01", "Drug-02")]})


def test_every_page_of_a_campaign_answers_and_unknown_verbs_are_refused(app):
    started(app, "pages").plan(kind="vehicle")
    for page in ("", "plates", "library", "history", "settings", "files", "report/", "rounds/1/"):
        assert app.ask(f"/campaigns/pages/{page}").status == 200
    assert app.ask("/campaigns/pages/rounds/2/").status == 404
    assert app.send("/campaigns/pages/", do="run", verb="demo").status == 400
    assert "Say which plate" in app.send("/campaigns/pages/plates", do="run", verb="amend").text
