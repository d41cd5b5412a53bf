"""The simulated lab's bench. It knows a round only by its pick list, or else by its plate map."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from isobole.bench.echo import PICK_LIST
from isobole.bench.paperwork import BARCODES, PLATE_MAP
from isobole.bench.solvents import DMSO
from isobole.numerics.arrays import Floats
from isobole.numerics.random import stream
from isobole.simulation.lab import SimulatedLab
from isobole.wells.addresses import PLATE_FORMATS, ROW_NAMES, rows_and_columns, well_name
from isobole.wells.schema import EMPTY, POSITIVE

_PLATE, _WELL, _VOLUME = "Destination Plate Barcode", "Destination Well", "Transfer Volume"
_BACKGROUND = 400.0
_LOSS_A_PERCENT_DMSO = 0.3
_STRIPE = 0.4  # The share of its cells that a row gets from a blocked tip.


@dataclass(frozen=True)
class Faults:
    """Plates are given by their place in the round, from 0."""

    skipped_transfers: int = 0
    rotated: Collection[int] = ()
    stripes: Mapping[int, str] = field(default_factory=dict)
    """The row that got too few cells."""
    contaminated: Collection[int] = ()
    overflow: Collection[int] = ()
    no_barcode: Collection[int] = ()
    duplicated: Collection[int] = ()
    read_again: Collection[int] = ()
    not_run: Collection[int] = ()
    swapped: Collection[tuple[int, int]] = ()
    """Pairs of plates, each read under the other's barcode."""
    stopped_at: float | None = None
    """The share of the pick list after which the Echo stopped."""
    dosed_twice: Collection[int] = ()
    """Plates whose own pick list was run again, which leaves a second report."""


def drug_sheet(lab: SimulatedLab, drugs: Sequence[str] = ()) -> pl.DataFrame:
    """The lab's drugs, or some of them, as 10 mM stocks with two source wells each."""
    rows = []
    for number, drug in enumerate(lab.drugs):
        plate, place = divmod(2 * number, 384)
        row, column = divmod(place, 24)
        rows.append(
            {
                "drug": drug,
                "stock": "10 mM",
                "solvent": DMSO,
                "doses": "; ".join(f"{dose:g}" for dose in lab.doses[drug]) + " uM",
                "source_plate": f"LIBRARY{plate + 1}",
                "source_well": "; ".join(well_name(row + 1, column + n) for n in (1, 2)),
            }
        )
    return pl.DataFrame(rows).filter(pl.col("drug").is_in(list(drugs or lab.drugs)))


def sample_sheet(lab: SimulatedLab, samples: Sequence[str] = ()) -> pl.DataFrame:
    names = list(samples or lab.samples)
    roles = ["control" if name in lab.controls else "target" for name in names]
    return pl.DataFrame({"sample": names, "role": roles})


class Bench:
    def __init__(self, lab: SimulatedLab, *, wells: int = 384, seed: int = 0) -> None:
        self._lab, self._shape, self._rng = lab, PLATE_FORMATS[wells], stream(seed, "bench")
        self._runs = 0

    def run(self, round_folder: Path, output: Path, faults: Faults | None = None) -> list[Path]:
        """Dispense, incubate and read a round. Returns any Echo report, and the reader's files."""
        faults = faults or Faults()
        plates = pl.read_csv(round_folder / BARCODES, infer_schema=False).with_row_index("number")
        plates = plates.filter(~pl.col("number").is_in(list(faults.not_run)))
        output.mkdir(parents=True, exist_ok=True)
        barcodes = dict(plates.select("number", "plate").iter_rows())
        if (round_folder / PICK_LIST).is_file():
            wells, files = self._by_echo(round_folder, plates, output, faults)
        else:
            wells, files = _as_mapped(round_folder, plates), []
        cells = self._cells(wells)
        for one, other in faults.swapped:
            barcodes[one], barcodes[other] = barcodes[other], barcodes[one]
        for number, barcode in barcodes.items():
            living = self._grown(cells.filter(number=number), number, faults)
            name, gain = f"{round_folder.name}-plate-{number + 1}", self._rng.lognormal(10.8, 0.1)
            for ending, fading in (("", 1.0), ("-again", 0.9))[: 1 + (number in faults.read_again)]:
                text = self._read(living * gain * fading, barcode, number, faults)
                for copy in ("", " - Copy")[: 1 + (number in faults.duplicated)]:
                    files.append(output / f"{name}{ending}{copy}.txt")
                    files[-1].write_text(text, "utf-8", newline="\r\n")
        return files

    def _by_echo(
        self, round_folder: Path, plates: pl.DataFrame, output: Path, faults: Faults
    ) -> tuple[pl.DataFrame, list[Path]]:
        picks = pl.read_csv(round_folder / PICK_LIST, infer_schema=False)
        picks = picks.filter(pl.col(_PLATE).is_in(plates["plate"].to_list()))
        picks = self._dispensed(picks, faults.skipped_transfers)
        share = 1 if faults.stopped_at is None else faults.stopped_at
        made = pl.int_range(pl.len()) < share * pl.len()
        files = [self._report(picks.filter(made), output / f"echo-{round_folder.name}.csv")]
        picks = picks.with_columns(pl.col("given") * made)
        if twice := plates.filter(pl.col("number").is_in(list(faults.dosed_twice)))[
            "plate"
        ].to_list():
            again = picks.filter(pl.col(_PLATE).is_in(twice))
            files.append(self._report(again, output / f"echo-{round_folder.name}-again.csv"))
            picks = pl.concat([picks, again])
        picks = picks.join(plates, left_on=_PLATE, right_on="plate", maintain_order="left")
        return self._contents(picks), files

    def _report(self, picks: pl.DataFrame, path: Path) -> Path:
        self._runs += 1
        return _write_report(picks, path, self._runs)

    def _dispensed(self, picks: pl.DataFrame, skipped: int) -> pl.DataFrame:
        picks = picks.cast(
            dict.fromkeys((_VOLUME, "Source Concentration", "Assay Volume uL"), pl.Float64)
        )
        of_drugs = picks["Sample Name"].is_in(self._lab.drugs).arg_true().to_numpy()
        given = picks[_VOLUME].to_numpy().copy()
        given[self._rng.choice(of_drugs, skipped, replace=False)] = 0
        return picks.with_columns(given=given)

    def _contents(self, picks: pl.DataFrame) -> pl.DataFrame:
        """Of each well. What is neither the lab's drug nor a solvent kills all."""
        share, name = pl.col("given") / (1000 * pl.col("Assay Volume uL")), pl.col("Sample Name")
        is_drug = name.is_in(self._lab.drugs)
        sources = picks.group_by(
            "number", "sample", _WELL, "Source Plate Barcode", "Source Well", maintain_order=True
        ).agg(
            name.first(),
            deadly=(~is_drug & (name != pl.col("Solvent")) & (share > 0)).any(),
            dose=(share * pl.col("Source Concentration")).sum(),
            dmso=(100 * share).filter(Solvent=DMSO).sum(),
        )
        wells = sources.group_by("number", "sample", _WELL, maintain_order=True).agg(
            pl.sum("dmso"),
            drugs=name.filter(is_drug),
            doses=pl.col("dose").filter(is_drug),
            killed=pl.col("deadly").any(),
        )
        return wells.with_columns(
            pl.col(f"{field}s").list.get(n, null_on_oob=True).alias(f"{field}{n + 1}")
            for field in ("drug", "dose")
            for n in (0, 1)
        ).drop("drugs", "doses")

    def _cells(self, wells: pl.DataFrame) -> pl.DataFrame:
        wells = self._lab.measure(wells).hstack(rows_and_columns(wells[_WELL]))
        living = pl.col("viability") * (-_LOSS_A_PERCENT_DMSO * pl.col("dmso")).exp()
        return wells.with_columns(viability=pl.when("killed").then(0.0).otherwise(living))

    def _grown(self, wells: pl.DataFrame, number: int, faults: Faults) -> Floats:
        living = np.zeros(self._shape)
        living[wells["row"] - 1, wells["column"] - 1] = wells["viability"]
        if number in faults.stripes:
            living[ROW_NAMES.index(faults.stripes[number])] *= _STRIPE
        if number in faults.contaminated:
            living = living * 0.3 + self._rng.exponential(0.3, self._shape)
        return living

    def _read(self, light: Floats, barcode: str, number: int, faults: Faults) -> str:
        signals = self._rng.normal(light + _BACKGROUND, 0.01 * light + 40).clip(0).round()
        cells = signals.astype(int).astype(str).astype(object)
        if number in faults.overflow:
            cells[signals >= np.sort(signals, axis=None)[-4]] = "OVRFLW"
        if number in faults.rotated:
            cells = cells[::-1, ::-1]
        lines = ["Software Version\tsimulated", "", "Plate Number\tPlate 1"]
        lines += [f"Barcode\t{barcode}"] * (number not in faults.no_barcode)
        lines += ["", "Procedure Details", "", "Read\tLuminescence Endpoint", "", "Results"]
        lines.append("".join(f"\t{column + 1}" for column in range(self._shape.columns)))
        lines += [
            "\t".join([name, *row, "Lum"]) for name, row in zip(ROW_NAMES, cells, strict=False)
        ]
        return "\n".join(lines) + "\n"


def _as_mapped(round_folder: Path, plates: pl.DataFrame) -> pl.DataFrame:
    wells = pl.read_csv(round_folder / PLATE_MAP, infer_schema=False).filter(
        pl.col("role") != EMPTY
    )
    return wells.join(plates.select("plate", "number"), "plate", maintain_order="left").select(
        *("number", "sample", "drug1", "drug2", pl.col("dose1", "dose2").cast(pl.Float64)),
        pl.col("well").alias(_WELL),
        dmso=pl.col("dmso_percent").cast(pl.Float64),
        killed=pl.col("role") == POSITIVE,
    )


def _write_report(picks: pl.DataFrame, path: Path, run: int) -> Path:
    failed = pl.col("given") < pl.col(_VOLUME)
    table = picks.select(
        *("Source Plate Barcode", "Source Well", _PLATE, _WELL, _VOLUME),
        pl.col("given").alias("Actual Volume"),
        "Sample Name",
        pl.when(failed).then(pl.lit("Simulated: no fluid found")).alias("Transfer Status"),
    )
    is_exception = pl.col("Transfer Status").is_not_null()
    sections = {"EXCEPTIONS": table.filter(is_exception), "DETAILS": table.filter(~is_exception)}
    text = "".join(
        f"[{name}]\n{rows.write_csv()}\n" for name, rows in sections.items() if len(rows)
    )
    path.write_text(
        f"Run ID,{run}\nApplication Name,Simulated Echo\n\n{text}Instrument Name,simulated\n",
        "utf-8",
    )
    return path
