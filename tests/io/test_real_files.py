"""Values were looked up in the public files themselves."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from isobole import read_wells
from isobole.api.convert import convert
from isobole.io.read import read_plate_reads
from isobole.io.tools.echo import read_transfers

CORE = ["sample", "drug1", "dose1", "drug2", "dose2", "viability"]


@pytest.fixture
def files(shared_data):
    return shared_data / "files"


def test_every_file_is_read(files):
    no_wells = {"d300e_protocols", "idot", "echo_labware", "gr", "incucyte"}
    for path in (path for path in files.rglob("*.*") if path.parent.name not in no_wells):
        read = read_transfers if path.parent.name == "echo_reports" else convert
        assert read(path).height >= 4, path


@pytest.mark.parametrize(
    ("pattern", "plates", "reads", "wells", "well", "signal"),
    [
        ("absorbance_endpoint_path*", 1, 5, 480, "B02", 0.053),
        ("absorbance_endpoint_stdcurve_multi*", 3, 1, 288, "H01", 0.001),
        ("*non_numeric*", 1, 1, 96, "A08", None),
        ("*withCalculatedValues*", 1, 2, 192, "B01", 21220),
        ("luminescence_endpoint_multiplate*", 3, 1, 288, "B03", 1135),
        ("fluorescence_endpoint_example2*", 1, 1, 96, "A04", 849235),
        ("*384 FI.csv", 1, 1, 68, "D12", 2679),
        ("*Envision_fluorescence_example01*", 1, 2, 96, "B05", 19543),
        ("*Envision_fluorescence_example02*", 5, 1, 416, "D08", 117932),
        ("*Envision_fluorescence_example04*", 2, 2, 768, "P24", 16),
        ("*Envision_luminescence*", 2, 1, 192, "I08", 120),
        ("*v3.5_pure*", 1, 1, 96, "B02", 218540),
        ("SLA01P01_OD*", 1, 1, 96, "B01", 0.2118),
        ("SLA01P01_assay*", 1, 2, 768, "P24", 0.1144),
        ("0920A1*", 1, 1, 1536, "AF01", 1498440),
        ("RawData_day7*", 6, 1, 2304, "C02", 1509754),
        ("RawData_Tecan*", 4, 1, 240, "G11", 716014),
    ],
)
def test_reader_exports(files, pattern, plates, reads, wells, well, signal):
    table = read_plate_reads(list(files.rglob(pattern)))
    assert (table["plate"].n_unique(), table["read"].n_unique(), table.height) == (
        plates,
        reads,
        wells,
    )
    assert table.filter(well=well)["signal"][0] == signal


def test_synergyfinder_examples_are_percent_inhibition(files):
    for path in files.glob("synergyfinder/ONEIL*"):
        wells = read_wells(path).filter(drug1="MK-1775", dose1=0.5, dose2=10)
        assert wells["viability"].mean() == pytest.approx(0.066, abs=0.005), path


@pytest.mark.parametrize("name", ["ONEILTable.csv", "NCATSTable.csv"])
def test_export_to_synergyfinder_keeps_every_well(files, name):
    wells = read_wells(files / "synergyfinder" / name)
    again = read_wells(convert(wells, to="synergyfinder"))
    assert again["viability"].sort().to_list() == pytest.approx(wells["viability"].sort().to_list())


def test_ncats_export_agrees_with_the_published_screen(files, shared_data):
    published = read_wells(shared_data / "reference" / "ncats_mqc_calls.parquet").filter(assay=9191)
    wells = read_wells(files / "ncats_matrix", sample_name="PANC-1")
    columns = [*CORE, "block", "mqc_class"]
    assert_frame_equal(wells.select(columns), published.select(columns), check_row_order=False)


def test_gdr_templates_start_in_the_cell_of_their_well(files):
    wells = read_wells(files / "gdr_data1")
    assert wells.group_by(pl.col("role") == "day0").agg(pl.n_unique("plate"))[
        "plate"
    ].to_list() == [6, 6]
    well = wells.filter(plate="201904197a", well="E05").select(*CORE[:5], "signal").row(0)
    assert well == pytest.approx(("CL00011", "G00002", 3.333333333, "G00011", 0.15, 75822))


def test_gdr_plates_are_matched_by_sheet(files):
    well = read_wells(files / "gdr_data2").filter(plate="H358-1", well="B02")
    controls = [114508, 120558, 102165, 104104, 94275, 96369]
    assert well.select(CORE).row(0) == pytest.approx(
        ("CL129179", "G03406036", 0.3, None, 0, 308 * 6 / sum(controls))
    )


def test_d300e_report_with_its_read(files):
    well = read_wells(files / "d300e").filter(well="B11").select(CORE[1:]).row(0)
    assert well == pytest.approx(
        ("Drug2", 0.007997127888641, "Drug1", 24.63115389701, (1900 - 640 / 3) / (30000 - 640 / 3))
    )


def test_breeze_plates_are_counted_within_a_screen(files):
    wells = read_wells(files / "breeze")
    assert wells["plate"].n_unique() == 16
    assert wells.filter(drug1="Navitoclax")["dose1"].max() == 10
    medians = dict(wells.group_by("role").agg(pl.median("viability")).rows())
    assert (medians["negative"], medians["positive"]) == pytest.approx((1, 0), abs=0.02)


@pytest.mark.parametrize("name", ["yale_pdac", "almanac_786-0", "decrease", "ncats_panc1"])
def test_screens_pass_through_unchanged(shared_data, tmp_path, name):
    path = shared_data / "screens" / f"{name}.parquet"
    wells = convert(path, output=tmp_path / "wells.csv")
    assert wells["viability"].equals(pl.read_parquet(path)["viability"])
    assert_frame_equal(read_wells(tmp_path / "wells.csv"), wells, check_dtypes=False)
