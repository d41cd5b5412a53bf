import pytest

from isobole import Campaign, InputError
from isobole.campaign.settings import Settings
from isobole.campaign.sheets import read_drugs, read_samples


@pytest.mark.parametrize(
    "text",
    [
        "drug,stock,doses\nA,10 mM,0.1; 1 uM\n",
        "drug,stock,doses\nA,10000 μM,100 nM; 1 µM\n",
        'Compound,Stock (mM),Doses (nM)\nA,10,"100, 1000"\n',
        'drug;stock;doses;unit\nA;10000;"0,1; 1";uM\n',
        "drug,stock,stock_unit,dose,dose_unit\nA,10,mM,100,nM\na ,10,mM,1,uM\n",
        "Drug,Stock,Top dose,Dilution factor,Points\nA,10 mM,1 uM,10,2\n",
        "Drug,Stock (mM),Top dose (nM),Dilution,Points\nA,1e1,1000,1:10,2\n",
        "drug,stock,doses,MW\nA,5 mg/mL,0.1; 1 uM,500\n",
        "drug,stock,doses,aliases\nGSK1,10 mM,1 uM,\nA,10 mM,0.1 uM,gsk1\n",
    ],
)
def test_a_drug_reads_the_same_however_it_is_written(sheet, text):
    drug = {"stock": 10_000, "doses": [0.1, 1], "unit": "µM"}
    found = read_drugs(sheet(text), {}, {})
    assert list(found) == ["A"]
    assert {field: found["A"][field] for field in drug} == drug


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,10,1 uM", r"line 2 \(A\): There is no unit for the stock"),
        ("A,10 mM,1", "no unit for the doses"),
        ("A,5 mg/mL,1 uM", "molecular_weight"),
        ('A,10 mM,"1,5 uM"', "may be one or two"),
        ("A,10 mM,low", "Write them like"),
        ("A,10 mM,-1 uM", "Write them like"),
        ("A,10 mM,", "no doses"),
        ("A,0 mM,1 uM", "above 0"),
        (",10 mM,1 uM", "Name the drug"),
        ("A,10 mM,1 uM\na,20 mM,1 uM", "two rows"),
        ("A,inf mM,1 uM", "finite"),
        ("A,1e999 mM,1 uM", "above 0"),
        ("A,,1 uM", "give its stock"),
        ("A,10 mM,1 IU/mL", "mixes µM with IU/mL"),
        ('A,10 mM,"10,100,1,000 nM"', "thousands"),
        ("A,10 mM,10; 100; 1.000 nM", "thousands"),
        ('A,10 mM,"10; 100; 1,000 nM"', "thousands"),
        ('A,10 mM,1 uM\nB,10 mM,"', "line 3.*ditto"),
        ("=1+1,10 mM,1 uM", "formula"),
    ],
)
def test_a_doubtful_drug_is_refused(sheet, rows, message):
    with pytest.raises(InputError, match=message):
        read_drugs(sheet(f"drug,stock,doses\n{rows}\n"), {}, {})


def test_samples_stay_text(sheet):
    samples = read_samples(sheet("Cell line,Type\n786-0,\n007,Normal\n"))
    assert samples == {"786-0": {}, "007": {"role": "control"}}
    with pytest.raises(InputError, match="target or control"):
        read_samples(sheet("sample,role\nA,healthy-ish\n"))


def test_the_templates_make_a_campaign(tmp_path):
    Campaign.write_templates(tmp_path)
    assert Settings.read(tmp_path / "settings.toml") == Settings()
    assert Campaign.init(tmp_path).plan().plates["sample"].n_unique() == 2
    with pytest.raises(InputError, match="a campaign already"):
        Campaign.init(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("wells = 384", "wells = 100", "plate.wells is 100"),
        ("edge = 0", "egde = 0", "no setting plate.egde"),
        ("edge = 0", "edge = ", "line"),
        ("exposure_hours = 72.0", "exposure_hours = 48", "must not be pooled"),
    ],
)
def test_wrong_settings_are_named(start, old, new, message):
    campaign = start()
    campaign.plan()
    path = campaign.folder / "settings.toml"
    path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")
    with pytest.raises(InputError, match=f"settings.toml: .*{message}"):
        campaign.plan()


def test_names_never_become_paths(sheet, tmp_path):
    samples = tmp_path / "samples.csv"
    samples.write_text("sample\n../../x\n=2+2\n")
    drugs = sheet("drug,stock,doses\n../y,10 mM,1 uM\n<script>,10 mM,1 uM\n")
    plan = Campaign.init(tmp_path / "c", drugs=drugs, samples=samples).plan(
        barcodes=["../z", "a/b"]
    )
    assert not {"x", "y", "z", "b"} & {path.stem for path in tmp_path.rglob("*")}
    assert "'=2+2" in (plan.folder / "barcodes.csv").read_text()
