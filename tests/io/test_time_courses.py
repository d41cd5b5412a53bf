"""Simulated Incucyte exports, whose cells grow exponentially, and repeated reads."""

from itertools import product

import numpy as np
import polars as pl
import pytest

import isobole

DOSES = (0, 0.1, 1, 10)
WELLS = {f"{'BCDE'[r]}{c + 2}": (DOSES[r], DOSES[c]) for r, c in product(range(4), repeat=2)}
TIMES, DOSED = range(0, 100, 4), 24
RATE = np.log(2) / 30


def count(doses, elapsed):
    """The drugs slow growth independently, and from 36 h on they also act together."""
    since = max(elapsed - DOSED, 0)
    slowed = sum(0.4 * dose / (dose + 1) for dose in doses) * since
    together = all(doses) * 2 * max(since - 36, 0)
    return 1000 * np.exp(RATE * (elapsed - slowed - together))


def export(header="{}", images=(1,), metric="Red Object Count (1/Well)"):
    names = [header.format(well, n) for well in WELLS for n in range(1, len(images) + 1)]
    rows = [["Label: "], [f"Metric: {metric}"], ["Cell Type: A549"], [""]]
    rows.append(["Date Time", "Elapsed", *names, ": B2 (Std Err)"])
    for hours in TIMES:
        counts = [count(doses, hours) * share for doses in WELLS.values() for share in images]
        rows.append(["23.06.2026 18:00:00", hours, *counts, 7])
    return rows


def in_grids():
    rows = [["Vessel Name: P1"], ["Metric: Count"], ["Cell Type: A549"], [""]]
    for hours in TIMES:
        rows += [["Time Stamp:", "3/27/2026 2:20:00 PM", "", "Elapsed:", hours, "hours"]]
        rows += [["", *range(1, 13)]]
        for row in "ABCDEFGH":
            wells = (WELLS.get(f"{row}{column}") for column in range(1, 13))
            rows.append([row, *(count(own, hours) if own else "" for own in wells)])
        rows.append([""])
    return rows


@pytest.fixture
def plate_map(saved):
    def item(name, dose, unit):
        about = f'<referenceItem type="Compound" description="{name}" displayName="x" />'
        start = f'<wellItem type="Compound" concentration="{dose}" concentrationUnits="{unit}">'
        return f"{start}{about}</wellItem>" if dose else ""

    wells = "".join(
        f'<well row="{ord(well[0]) - 65}" col="{int(well[1]) - 1}"><items>'
        f"{item('DMSO', 0.1, '%')}{item('A', a, 'µM')}{item('B', 1000 * b, 'nM')}</items></well>"
        for well, (a, b) in WELLS.items()
    )
    body = f"<plateMap><wellStore><wells>{wells}</wells></wellStore></plateMap>"
    return saved(
        f'<?xml version="1.0" encoding="utf-8"?>\n{body}', "a.PlateMap", encoding="utf-8-sig"
    )


@pytest.fixture
def files(saved, plate_map):
    return [saved(export(), "plate.txt", separator="\t"), plate_map]


def assert_viability(wells, truth):
    treated = wells.filter(role="treated")
    expected = [truth(WELLS[well[0] + well[2]]) / truth((0, 0)) for well in treated["well"]]
    assert len(treated) == 15
    assert treated["viability"].to_list() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "rows", [export(), export(": {}"), export("{}, Image {}", (0.5, 1.5)), in_grids()]
)
def test_the_last_scan_needs_no_dosing_time(saved, plate_map, rows):
    wells = isobole.read_wells([saved(rows, "plate.txt", separator="\t"), plate_map])
    assert_viability(wells, lambda doses: count(doses, TIMES[-1]))
    assert set(wells["sample"]) == {"A549"}
    assert set(wells.filter(drug2="B")["dose2"]) == {0.1, 1, 10}


def test_a_time_is_counted_from_dosing_which_gives_day_zero(files):
    with pytest.raises(isobole.Question) as asked:
        isobole.read_wells(files, time=48)
    assert {"dosed_at": "24"} in [answer.options for answer in asked.value.answers]
    wells = isobole.read_wells(files, time=48, dosed_at=DOSED + 0.5)
    assert_viability(wells, lambda doses: count(doses, DOSED + 48))
    assert wells["day0"].drop_nulls().mean() == pytest.approx(np.exp(-RATE * 48))
    with pytest.raises(isobole.InputError, match="Nothing was read near 200 h"):
        isobole.read_wells(files, time=200, dosed_at=DOSED)


def test_the_area_runs_from_dosing(files):
    times = [hours for hours in TIMES if hours >= DOSED]
    wells = isobole.read_wells(files, time="auc", dosed_at=DOSED)
    assert_viability(wells, lambda doses: np.trapezoid([count(doses, t) for t in times], times))


def test_a_confluent_plate_is_read_before_it_fills(saved, plate_map):
    rows = export(images=(0.02,), metric="Phase Object Confluence (Percent)")
    wells = isobole.read_wells([saved(rows, "plate.txt", separator="\t"), plate_map])
    last = max(hours for hours in TIMES if 0.02 * count((0, 0), hours) <= 90)
    assert_viability(wells, lambda doses: count(doses, last))


def test_synergy_is_followed_over_time(files):
    course = isobole.analyze(files, time="all", dosed_at=DOSED, method="scores").over_time
    assert course["hours"].to_list() == list(range(4, 73, 4))
    assert set(course["sample"]) == {"A549"}
    assert course.filter(pl.col("hours") <= 36)["bliss"].abs().max() < 1e-3
    assert course.filter(pl.col("hours") > 36)["bliss"].min() > 5


def test_averages_of_groups_are_refused(saved):
    rows = [["Date Time", "Elapsed", "A 1 µM", "DMSO 0.1%"], ["today", 0, 5, 6]]
    with pytest.raises(isobole.InputError, match="averages of groups"):
        isobole.convert(saved(rows, separator="\t"))


def test_a_table_of_repeated_reads_gives_one_time_or_the_area(saved):
    rows = [["sample", "drug1", "dose1", "drug2", "dose2", "time", "viability"]]
    for hours, (a, b) in product((24, 48, 96), WELLS.values()):
        rows.append(["S", "A", a, "B", b, f"{hours} h", 1 - (a + b) * hours / 2000])
    top = (pl.col("dose1") == 10) & (pl.col("dose2") == 10)
    for time, hours in ((48, 48), ("auc", 60)):
        wells = isobole.read_wells(saved(rows), time=time)
        assert wells.filter(top).select("sample", "viability").rows() == [
            ("S", pytest.approx(1 - hours / 100))
        ]


def test_the_real_exports_convert_with_no_question(shared_data):
    folder = shared_data / "files" / "incucyte"
    sizes = {path.stem: len(isobole.convert(path)) for path in folder.glob("*.txt")}
    assert sizes == {"minimal": 18 * 8, "per_image_counts": 6 * 60, "zoom_confluence": 71 * 60}
    wells = isobole.convert([folder / "zoom_confluence.txt", folder / "zoom.PlateMap"])
    assert (len(wells), wells["sample"].n_unique(), wells["drug1"].count()) == (60, 4, 50)
