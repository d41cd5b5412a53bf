"""Quality control: injected faults, real replicates, and speed."""

import logging

import numpy as np
import polars as pl
from faults import MATRIX_FAULTS, PLATE_FAULTS, with_matrix_fault, with_plate_faults
from measure import DATA, cpu_seconds, report, yardstick
from scale_inputs import on_plates
from scipy.stats import mannwhitneyu

import isobole
from isobole.numerics.accuracy import r_squared
from isobole.quality.classifier import CLASSES, load_classifier
from isobole.quality.features import run_features
from isobole.quality.matrices import check_matrices
from isobole.quality.plates import check_plates
from isobole.quality.position import RAW, corrected_for_position
from isobole.wells.matrices import group_matrices
from isobole.wells.table import as_wells, order_pairs

logging.disable(logging.WARNING)

TESTS = ("row_stripe", "column_stripe", "drift", "edge_effect", "rotated")


def screen(name):
    return pl.read_parquet(DATA / "screens" / f"{name}.parquet")


def auc(sound, faulty):
    return mannwhitneyu(faulty, sound).statistic / len(sound) / len(faulty)


def injected_matrices():
    for name in ("decrease", "ncats_panc1"):
        cells = group_matrices(as_wells(screen(name))).cells()
        sound, *faulty = (
            load_classifier().probabilities(run_features(version))
            for version in (cells, *(with_matrix_fault(cells, fault, 7) for fault in MATRIX_FAULTS))
        )
        areas = [auc(sound[:, 2], spoiled[:, 2]) for spoiled in faulty]
        report(f"{name}: AUC of p_bad, all faults", np.mean(areas), "at least 0.95")
        each = (f"{fault.__name__} {a:.3f}" for fault, a in zip(MATRIX_FAULTS, areas, strict=True))
        report(f"{name}: by fault", ", ".join(each))
        report(f"{name}: untouched, not Bad", (sound.argmax(axis=1) != 2).mean(), "at least 0.85")


def replicates():
    """Class the first replicate alone, and compare its cells with the mean of the others."""
    for name, column in (("oneil", "replicate"), ("cacace_antibiotics", "bio_replicate")):
        wells = order_pairs(as_wells(screen(name).filter(pl.col("viability").is_between(-2, 5))))
        first = pl.col(column).cast(pl.Int64) == 1
        classes = check_matrices(group_matrices(wells.filter(first))).runs
        run = ["sample", "drug1", "drug2", "batch", *(["block"] if "block" in wells else [])]
        value = pl.col("viability")
        gaps = (
            wells.group_by(*run, "dose1", "dose2")
            .agg(gap=100 * (value.filter(first).mean() - value.filter(~first).mean()))
            .group_by(run)
            .agg(rms=(pl.col("gap") ** 2).mean().sqrt())
            .drop_nulls("rms")
            .join(classes, run)
        )
        by_class = {kind: gaps.filter(qc_class=kind)["rms"] for kind in CLASSES}
        each = (f"{kind} {rms.mean():.1f} ({len(rms):,})" for kind, rms in by_class.items())
        report(f"{name}: RMS points from the other replicates (runs)", ", ".join(each))
        for average in (pl.Series.mean, pl.Series.median):
            ratio = average(by_class["Bad"]) / average(by_class["Good"])
            report(f"{name}: Bad over Good, {average.__name__}s", ratio, "at least 2")


def ncats_calls():
    wells = as_wells(pl.read_parquet(DATA / "reference" / "ncats_mqc_calls.parquet"))
    runs = isobole.qc(wells).runs.join(wells.select("block", "mqc_class").unique(), "block")
    report("same class as NCATS", (runs["qc_class"] == runs["mqc_class"]).mean())
    for theirs in CLASSES:
        ours = runs.filter(mqc_class=theirs)["qc_class"]
        report(f"NCATS's {theirs}", ", ".join(f"{(ours == kind).sum()} {kind}" for kind in CLASSES))
    good = runs["mqc_class"] == "Good"
    area = auc(runs["p_bad"].filter(good), runs["p_bad"].filter(~good))
    report("AUC of p_bad for NCATS's calls other than Good", area)


def cacace_plates():
    plates = pl.read_parquet(DATA / "plates" / "cacace_plates.parquet")
    dosed = pl.col("role").is_in(["treated", "donor_only"])
    roles = {"blank": "positive", "negative_control": "negative", "donor_only": "treated"}
    return plates.select(
        *("sample", "plate", "batch", "well", "viability"),
        role=pl.col("role").replace(roles),
        signal="od_end",
        drug1="recipient",
        dose1=pl.when(role="treated").then("recipient_dose").fill_null(0),
        drug2="donor",
        dose2=pl.when(dosed).then("donor_dose").fill_null(0),
        block=None,
    )


def position_correction():
    """On one strain's plates: how far a condition's wells on other plates disagree with it."""
    wells = cacace_plates()
    wells = as_wells(wells.filter(pl.col("sample") == pl.col("sample").min()))
    corrected, said = corrected_for_position(isobole.open_screen(wells).checked)
    report("Cacace", said)
    moved = corrected.filter(pl.col("viability") != pl.col(RAW), role="treated")
    moved = moved.filter(pl.col(RAW).is_between(-2, 5))
    condition = ["drug1", "dose1", "drug2", "dose2"]
    plates = moved.group_by(*condition, "plate").agg(pl.mean("viability", RAW))
    repeats = plates.group_by(condition).agg(pl.col("viability", RAW).std()).drop_nulls()
    for name, column in (("raw", RAW), ("corrected", "viability")):
        spread = 100 * repeats[column]
        report(f"sd between replicates, {name}: mean", spread.mean())
        report(f"sd between replicates, {name}: median", spread.median())


def injected_plates():
    wells = cacace_plates()
    names = wells["plate"].unique().sort().shuffle(7)
    faults = {name: PLATE_FAULTS[n % 3] for n, name in enumerate(names[: len(names) // 3])}
    plates = check_plates(as_wells(with_plate_faults(wells, faults, 7)), jobs=1).plates
    plates = plates.with_columns(fault=pl.col("plate").replace_strict(faults, default=None))
    for fault, test in zip(PLATE_FAULTS, TESTS, strict=False):
        report(f"15-point {fault} found", plates.filter(fault=fault)[test].mean(), "at least 0.9")
    for test in TESTS:
        share = plates.filter(pl.col("fault").is_null())[test].mean()
        report(f"untouched plates with {test}", share, "at most 0.1")
    report("plates in a layout with a shared fault", plates["layout_fault"].is_not_null().mean())
    report("plates with Z' at or below 0", (plates["z_prime"] <= 0).sum())
    report("plates that failed", (~plates["passed"]).sum())


def simulated_plates(layout, count, rng, samples=1):
    """Clean 384-well plates of 104 drugs: Bliss with pair effects, and 5 points of noise."""
    row, column = np.divmod(np.tile(np.arange(384), count), 24)
    plate, size = np.repeat(np.arange(count), 384), 384 * count
    if layout == "free":
        first, second = rng.integers(312, size=(2, size))
    elif layout == "fixed":
        first, second = rng.integers(312, size=384)[24 * row + column], plate * 7 % 312
    else:  # Stamped: each drug's three doses in neighbouring rows, or columns.
        drugs = np.array([rng.permutation(104) for _ in range(count)])
        first = 3 * drugs[plate, row // 3] + row % 3
        second = 3 * drugs[plate, 6 + column // 3] + column % 3
    sample = plate % samples
    middles = np.exp(rng.normal(2, 1.5, (samples, 104, 1)))
    effects = (middles / (middles + 5.0 ** np.arange(3))).reshape(samples, -1)
    truth = effects[sample, first] * effects[sample, second]
    truth *= np.exp(rng.normal(0, 0.1, (104, 104)))[first // 3, second // 3]
    control = row == 15
    negative, positive = control & (column % 2 == 0) & (column < 20), control & (column % 2 == 1)
    return pl.DataFrame(
        {
            "sample": sample,
            "plate": plate,
            "well": np.char.add(np.array(list("ABCDEFGHIJKLMNOP"))[row], (column + 1).astype(str)),
            "role": np.select(
                [negative, positive, control], ["negative", "positive", "empty"], "treated"
            ),
            "drug1": first // 3,
            "dose1": ~control * 5.0 ** (first % 3),
            "drug2": second // 3,
            "dose2": ~control * 5.0 ** (second % 3) * (column > 1),
            "viability": np.where(
                control, negative, np.where(column > 1, truth, effects[sample, first])
            )
            + rng.normal(0, 0.05, size),
            "block": None,
        }
    )


def clean_plates():
    for layout in ("free", "fixed", "stamped"):
        rng = np.random.default_rng(7)
        screens = [simulated_plates(layout, count, rng) for count in (2, 4, 9, 9, 26, 100)]
        plates = pl.concat(check_plates(as_wells(wells), jobs=1).plates for wells in screens)
        shares = ", ".join(f"{test} {plates[test].mean():.3f}" for test in TESTS)
        report(f"clean simulated plates, {layout} layout", shares, "each at most 0.05")


def withheld_wells():
    """What leaving out broken matrices costs, on a random tenth of the combinations."""
    for name in ("yale_pdac", "almanac_786-0"):
        wells = isobole.read_wells(DATA / "screens" / f"{name}.parquet")
        opened = isobole.open_screen(wells)
        runs = opened.matrix_quality.runs
        report(f"{name}: Bad runs", (runs["qc_class"] == "Bad").mean())
        report(f"{name}: broken runs", runs["broken"].mean())
        costs = []
        for seed in range(3):
            hidden = pl.Series(np.random.default_rng(seed).random(len(wells)) < 0.1)
            hidden &= wells["drug2"].is_not_null()
            known, held = wells.filter(~hidden), wells.filter(hidden)
            asked = held.select("sample", "drug1", "dose1", "drug2", "dose2")
            found = (isobole.predict(known, at=asked, keep_bad=k, jobs=1) for k in (True, False))
            kept, usual = (
                r_squared(held["viability"].to_numpy(), table["predicted"].to_numpy())
                for table in found
            )
            costs.append(kept - usual)
        report(f"{name}: R² lost by withholding", np.mean(costs), "at most 0.005")


def speed():
    wells = pl.read_parquet(DATA / "reference" / "ncats_mqc_calls.parquet")
    noise = np.random.default_rng(7).normal(0, 0.01, (8, len(wells)))
    wells = pl.concat(
        wells.with_columns(pl.col("viability") + jitter, sample=pl.lit(f"S{n}"))
        for n, jitter in enumerate(noise)
    )
    isobole.qc(wells.head(100))
    costs = {
        "matrix QC alone": lambda: check_matrices(group_matrices(as_wells(wells))),
        "qc(), with reading and classical scores": lambda: isobole.qc(wells, jobs=1),
    }
    for name, call in costs.items():
        rate = 8 * 496 * yardstick() / cpu_seconds(call)
        report(f"10 x 10 matrices a yardstick, {name}", rate, "at least 2,000")
    lab = isobole.SimulatedLab(drugs=34, samples=2)
    plates = on_plates(lab, lab.conditions())
    isobole.qc(plates.head(1200), jobs=1)
    report("30 plates of 384 wells, CPU seconds", cpu_seconds(lambda: isobole.qc(plates, jobs=1)))


BENCHMARKS = [
    *(injected_matrices, replicates, ncats_calls),
    *(injected_plates, clean_plates, position_correction, withheld_wells, speed),
]
