"""One simulated experiment, saved in the many ways that labs type it, and a judge of its reading.

The property test and the benchmark of files share it.
"""

import csv
import math
import random
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import xlsxwriter

from isobole.errors import InputError, Question
from isobole.io.read import read_source
from isobole.notices import collected

DRUGS = [
    ("Velorinib", "Tazumycin"),
    ("ABT-263", "MK-1775"),
    ("Compound 1", "Compound 2"),
    ("drugA", "drugB"),
    ("5-FU", "SN38"),
]
SAMPLES = ["A549", "HeLa", "MDA-MB-231", "786-0", "Jurkat", "PDO 12"]
SERIES = [
    (1, 3, 10, 30, 100),
    (10, 100, 1000, 10_000),
    (62.5, 125, 250, 500, 1000, 2000),
    (5, 50, 500),
]
NOTES = ["checked by JS", "cells looked fine, no edge effect", "see notebook 4, page 12", "redo?"]
HEADINGS = ["Checkerboard experiment", "Viability assay, 3 May", "Combination screen (final)"]
NANOMOLAR = {"nM": 1, "µM": 1e3, "uM": 1e3, "M": 1e9}
SCALES = {
    "fraction-viability": (["viability", "Relative viability", "response"], lambda v: v, 4),
    "percent-viability": (["% viability", "Survival", "response"], lambda v: 100 * v, 2),
    "fraction-inhibition": (["inhibition", "Fa", "response"], lambda v: 1 - v, 4),
    "percent-inhibition": (["% inhibition", "Effect", "response"], lambda v: 100 - 100 * v, 2),
    "counts": (["RLU", "Cell count", "response", "CTG"], lambda v: v, 0),
    "density": (["OD600", "Absorbance", "response"], lambda v: v, 4),
}
TABLES = ["long", "replicate columns", "drug columns"]
MATRICES = ["stated", "corner", "sides"]


@dataclass
class Percent:
    share: float


class Variant:
    def __init__(self, seed):
        self.random = r = random.Random(seed)
        self.layout = r.choice([*TABLES, "long", *MATRICES, "constant ratio"])
        self.scale = r.choice(list(SCALES)[: 4 if self.layout == "constant ratio" else None])
        headers, self.convert, self.decimals = SCALES[self.scale]
        self.header = r.choice(headers)
        self.drugs, self.units = r.choice(DRUGS), [r.choice(list(NANOMOLAR)) for _ in "12"]
        single = self.layout == "constant ratio"
        self.samples = r.sample(SAMPLES, 1 if single else r.choice([1, 1, 2, 3]))
        self.runs = 1 if single else r.choice([1, 2, 3])
        self.doses = [[0, *r.choice(SERIES)] for _ in "12"]
        if single:
            self.doses = [[0, *(start * 2**n for n in range(6))] for start in (10, 30)]
        self.excel = r.random() < 0.2
        self.separator, self.point = r.choice([",.", ",.", ";,", ";.", "\t.", "\t,"])
        self.thousands = r.choice(["", "", "", " ", "," if self.point == "." else "."])
        self.logs = r.random() < 0.1
        self.zero = r.choice(["DMSO", "vehicle"] if self.logs else [0, 0, 0, 0, "DMSO", "tiny"])
        self.signs = self.scale.startswith("percent") and r.random() < 0.25
        self.truth = self._simulated()

    def _simulated(self):
        truth, self.levels, r = {}, {}, self.random
        for sample in self.samples:
            middles = [r.choice(doses[2:]) for doses in self.doses]
            for run in range(self.runs):
                # A density within a tenth of 1 cannot be told from a fraction.
                density = r.choice([r.uniform(0.3, 0.85), r.uniform(1.15, 2.5)])
                level = {"counts": r.uniform(3e3, 2e6), "density": density}.get(self.scale, 1)
                self.levels[sample, run] = level
                for a, b in product(*self.doses):
                    alive = 1 / (1 + a / middles[0]) / (1 + b / middles[1])
                    truth[sample, run, a, b] = alive + r.gauss(0, 0.02) if a or b else 1.0
        if self.layout == "constant ratio":
            mixed = list(zip(*self.doses, strict=True))[1:]
            kept = {*mixed, *((a, 0) for a, _ in mixed), *((0, b) for _, b in mixed)}
            truth = {well: value for well, value in truth.items() if well[2:] in kept}
        return truth

    def response(self, sample, runs, a, b):
        values = [self.truth[sample, run, a, b] * self.levels[sample, run] for run in runs]
        value = round(self.convert(sum(values) / len(values)), self.decimals)
        return Percent(value / 100) if self.signs else value

    def dose(self, slot, nanomolar):
        if nanomolar == 0 and self.zero != "tiny":
            return self.zero
        dose = (nanomolar or self.doses[slot][1] * 1e-5) / NANOMOLAR[self.units[slot]]
        return round(math.log10(dose), 4) if self.logs else float(f"{dose:.6g}")

    def unit(self, slot):
        return ("log10 " if self.logs else "") + self.units[slot]

    def labelled(self, slot):
        return f"{self.drugs[slot]} ({self.unit(slot)})"

    def table(self):
        r = self.random
        across = self.layout == "replicate columns" and self.runs > 1
        across &= self.scale not in ("counts", "density")
        drug, dose = r.choice(
            [("drug{}", "dose{}"), ("Drug {}", "Conc {}"), ("agent{}", "conc_{}")]
        )
        header = [r.choice(["sample", "Cell line"])]
        for slot in (0, 1):
            own = [drug.format(slot + 1), f"{dose.format(slot + 1)} ({self.unit(slot)})"]
            header += [self.labelled(slot)] if self.layout == "drug columns" else own
        if across:
            header += [f"{self.header} {run + 1}" for run in range(self.runs)]
        else:
            header += [self.header, r.choice(["Day", "Run", "Experiment", "Replicate", "Date"])]
        extras = {
            "Notes": lambda: r.choice(["", "", "", '"', '"bubble', '5" dish', "edge, maybe"]),
            "Lot": lambda: "L-7",
            "Temperature": lambda: round(r.uniform(21, 25), 1),
            "Seeded": lambda: 2000,
        }
        extras = dict(r.sample(list(extras.items()), r.randrange(3)))
        rows = []
        for sample, run, a, b in self.truth:
            if across and run:
                continue
            row = [sample]
            for slot, amount in enumerate((a, b)):
                row += [] if self.layout == "drug columns" else [self.drugs[slot]]
                row.append(self.dose(slot, amount))
            row += [
                self.response(sample, [n], a, b) for n in (range(self.runs) if across else [run])
            ]
            row += [] if across else [f"2026-03-0{run + 1}" if header[-1] == "Date" else run + 1]
            rows.append(row + [value() for value in extras.values()])
        if r.random() < 0.3:
            r.shuffle(rows)
        return [header + list(extras), *rows]

    def ray(self):
        (sample,), (first, second) = self.samples, self.drugs
        mixture = self.random.choice([f"{first} + {second}", "Combination"])
        names = [f"{name} {self.header}" for name in (first, second, mixture)]
        rows = [["sample", self.labelled(0), self.labelled(1), *names]]
        for a, b in list(zip(*self.doses, strict=True))[1:]:
            responses = (self.response(sample, [0], *at) for at in ((a, 0), (0, b), (a, b)))
            rows.append([sample, self.dose(0, a), self.dose(1, b), *responses])
        return rows

    def matrix(self, sample, runs, title, turned):
        down, across = (1, 0) if turned else (0, 1)
        rows = [["", *(self.dose(across, dose) for dose in self.doses[across])]]
        for one in self.doses[down]:
            wells = ((other, one) if turned else (one, other) for other in self.doses[across])
            rows.append([self.dose(down, one), *(self.response(sample, runs, *at) for at in wells)])
        heading = [[f"{sample} {title}".strip()]]
        if self.layout == "corner":
            rows[0][0] = f"{self.labelled(down)} \\ {self.labelled(across)}"
        elif self.layout == "sides":
            rows = [["", "", self.labelled(across)], *(["", *row] for row in rows)]
            rows[2][0] = self.labelled(down)
        else:
            axes = (" (columns)", " (rows)") if turned else ("", "")
            heading = [[title], ["Cell:", sample]]
            heading += [[f"Drug{n + 1}{axes[n]}:", self.drugs[n]] for n in (0, 1)]
            heading += [["ConcUnit:", self.unit(0), self.unit(1)]]
        return heading + rows

    def matrices(self):
        r, rows = self.random, []
        word, turned = r.choice(["Exp", "Rep", "Day", "Run", ""]), r.random() < 0.3
        beside, gap, mean = r.random() < 0.4, r.choice([1, 2]), r.random() < 0.4
        for sample in self.samples:
            titles = [f"{word} {run + 1}" if word else "" for run in range(self.runs)]
            blocks = [self.matrix(sample, [run], title, turned) for run, title in enumerate(titles)]
            if mean and self.runs > 1:
                blocks.append(
                    self.matrix(sample, range(self.runs), r.choice(["Mean", "Average"]), turned)
                )
            if beside:
                width = max(map(len, blocks[0])) + gap
                lines = zip(*blocks, strict=True)
                blocks = [
                    [[c for row in line for c in (row + [""] * width)[:width]] for line in lines]
                ]
            rows += [row for block in blocks for row in (*block, *[[]] * gap)]
        return rows

    def text(self, value):
        if isinstance(value, Percent):
            return self.text(round(100 * value.share, 2)) + "%"
        if isinstance(value, str):
            return value
        return f"{value:,.10g}".translate({ord(","): self.thousands, ord("."): self.point})

    def save(self, folder):
        r = self.random
        rows = (
            self.table
            if self.layout in TABLES
            else self.matrices
            if self.layout in MATRICES
            else self.ray
        )()
        rows = ([[r.choice(HEADINGS)], []] if r.random() < 0.4 else []) + rows
        rows += [[], [r.choice(NOTES)]] if r.random() < 0.3 else []
        if self.excel:
            with xlsxwriter.Workbook(path := folder / "typed.xlsx") as book:
                sheet, percent = book.add_worksheet(), book.add_format({"num_format": "0.0%"})
                for line, row in enumerate(rows):
                    for column, value in enumerate(row):
                        shown = (value.share, percent) if isinstance(value, Percent) else (value,)
                        sheet.write(line, column, *shown)
            return path
        cells = [list(map(self.text, row)) for row in rows]
        quoting = r.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, None])
        encoding = r.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        with (path := folder / "typed.csv").open("w", encoding=encoding, newline="") as file:
            if quoting is None:  # Typed by hand, with quotation marks only around separators.
                for row in cells:
                    texts = (f'"{text}"' if self.separator in text else text for text in row)
                    file.write(self.separator.join(texts) + "\n")
            else:
                csv.writer(file, delimiter=self.separator, quoting=quoting).writerows(cells)
        return path

    def is_the_truth(self, wells):
        if "viability" not in wells.columns:
            return False
        found, expected = defaultdict(list), defaultdict(list)
        for (sample, _, a, b), value in self.truth.items():
            expected[sample, a, b].append(value)
        for row in wells.iter_rows(named=True):
            doses = {row[f"drug{n}"]: row[f"dose{n}"] for n in (1, 2) if row[f"drug{n}"]}
            at = [float(f"{1000 * doses.pop(drug, 0):.3g}") for drug in self.drugs]
            found[row["sample"], *at, *doses].append(row["viability"])
        return found.keys() == expected.keys() and all(
            None not in found[well]
            and len(found[well]) == len(values)
            and all(
                abs(x - y) < 2e-3 for x, y in zip(sorted(found[well]), sorted(values), strict=True)
            )
            for well, values in expected.items()
        )


def outcome(seed, folder):
    """`right`, `asked` if one of the answers gives the truth, `refused` or `wrong`."""
    variant = Variant(seed)
    path = variant.save(folder)

    def read(options, questions):
        try:
            return "right" if variant.is_the_truth(read_source(path, **options)[0]) else "wrong"
        except Question as question:
            answers = question.answers if questions < 3 else []
            given = (read(options | dict(answer.options), questions + 1) for answer in answers)
            return "asked" if any(one in ("right", "asked") for one in given) else "refused"
        except InputError:
            return "refused"

    with collected(passed_on=False):
        return read({}, 0)
