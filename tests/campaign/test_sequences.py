"""Random sequences of commands, against a model that replays only those still in force.

The model knows nothing of the product's tables. It takes from the product only each round's files
as they were first written. `python test_sequences.py SEEDS STEPS` runs more, and prints counts.
"""

import csv
import json
import logging
import math
import random
import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pytest

from isobole import Campaign, InputError, SimulatedLab
from isobole.simulation.bench import Bench, Faults

LAB = SimulatedLab(drugs=7, samples=3, synergies=1, seed=4)
LADDERS = ([0.5, 1, 2], [0.5, 2, 4], [1, 3, 5])
PLATE, WELL = "Destination Plate Barcode", "Destination Well"


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def padded(well):
    return f"{well[0]}{int(well[1:]):02}"


class Model:
    """The state after some commands. One that makes no sense there raises LookupError."""

    def __init__(self, commands):
        self.drugs, self.given, self.samples = {}, defaultdict(dict), {}
        self.wells, self.rounds, self.cancelled = {}, {}, set()
        self.reads, self.chosen, self.turned, self.kept = defaultdict(list), {}, set(), {}
        self.excluded, self.run_at, self.accepted = {}, {}, {}
        self.dosed, self.reported_at = Counter(), {}
        for self.now, (verb, *arguments) in commands.items():
            getattr(self, verb)(*arguments)

    def sheets(self, drugs, samples):
        for name, cells in drugs.items():
            if name not in self.drugs:
                self.drugs[name] = {"stock": cells["stock"], "doses": cells["doses"], "out": False}
            for field, value in cells.items():
                if self.given[name].get(field) != value and self.drugs[name].get(field) != value:
                    self.drugs[name] |= {field: value, "out": False}
            self.given[name] |= cells
        for name in samples:
            self.samples.setdefault(name, False)

    def retire(self, name, dose):
        if name in LAB.samples:
            self.samples[name] = self.samples[name] or True
        elif dose is not None and len(doses := self.drugs[name]["doses"]) > 1:
            self.drugs[name]["doses"] = [d for d in doses if d != {x: x for x in doses}[dose]]
        else:
            self.drugs[name]["out"] = True

    def nothing(self):
        """A refill or a report."""

    def plan(self, folder, plate_map, picks, stocks):
        self.rounds[folder] = picks, {well["plate"] for well in plate_map}, stocks, self.sheet()
        for well in plate_map:
            if well["role"] != "empty":
                self.wells[well["plate"], well["well"]] = well

    def cancel(self, plate):
        self.cancelled.add(plate)

    def exclude(self, plate, row, drug):
        covered = {
            place
            for place, well in self.wells.items()
            if plate in (None, place[0])
            and row in (None, place[1][0])
            and (drug is None or drug in (well["drug1"], well["drug2"]))
        }
        self.excluded = dict.fromkeys(covered, self.now) | self.excluded

    def off_the_list(self, place):
        plate = place[0]
        run = [self.run_at.get(plate, math.inf), *(read[0] for read in self.reads[plate])]
        return plate in self.cancelled or self.excluded.get(place, math.inf) < min(run)

    def read(self, plate, read):
        self.reads[plate].append(read)
        self.run_at.setdefault(plate, self.now)

    def echo(self, places):
        self.dosed.update(places)
        self.run_at = {plate: self.now for plate, _ in places} | self.run_at
        self.reported_at |= {plate: self.now for plate, _ in places}

    def in_use(self, plate):
        own = sorted(self.reads[plate])
        return (
            max(
                (r for r in own if (plate, r) in self.chosen),
                key=lambda r: self.chosen[plate, r],
                default=None,
            )
            or own[0]
        )

    def accept(self, plate):
        self.accepted[plate] = self.now

    def amend(self, plate, how, value):
        read = self.in_use(plate)
        if how == "rotate":
            self.turned.add(read)
        elif how == "keep":
            self.kept[plate, read] = self.now
        elif how == "use_read":
            self.chosen[plate, {one: one for one in self.reads[plate]}[value]] = self.now
        else:
            moves = [(plate, read, value)]
            moves += [(value, self.in_use(value), plate)] if how == "swap" else []
            for source, one, target in moves:
                self.reads[source].remove(one)
                self.reads[target].append(one)

    def sheet(self):
        return {name: dict(drug) for name, drug in self.drugs.items()}

    def state(self, plate):
        live = [place for place in self.wells.keys() - self.excluded.keys() if place[0] == plate]
        if plate in self.cancelled or not live:
            return "cancelled" if plate in self.cancelled else "excluded"
        if not self.reads[plate]:
            return "pending"
        read = self.in_use(plate)
        _, truth, rotated = read
        as_filed = truth == plate and rotated == (read in self.turned)
        sound = not self.in_doubt(plate) and (as_filed or (plate, read) in self.kept)
        if sound and plate in self.accepted and (plate, read) not in self.kept:
            return None  # Whether such a plate passes QC depends on what it was given.
        return "measured" if sound else "not used"

    def in_doubt(self, plate):
        live = [place for place in self.wells.keys() - self.excluded.keys() if place[0] == plate]
        others = next(plates for _, plates, *_ in self.rounds.values() if plate in plates)
        reports = [self.reported_at[one] for one in others if one in self.reported_at]
        if not reports or all(self.dosed[place] == 1 for place in live):
            return False
        return self.accepted.get(plate, 0) < self.reported_at.get(plate, min(reports))


class Walk:
    def __init__(self, folder, seed):
        self.rng, self.folder, self.counts = random.Random(seed), folder, Counter()
        self.bench = Bench(LAB, wells=96, seed=seed)
        drugs = {name: {"stock": 10, "doses": LADDERS[0]} for name in LAB.drugs[:5]}
        rounds = {"model": "bliss", "strategy": "random", "samples": 2, "plates_per_sample": 1}
        self.campaign = Campaign.init(
            folder / "campaign",
            drugs=self.frame(drugs),
            samples=pl.DataFrame({"sample": LAB.samples[:2]}),
            settings={"rounds": rounds | {"rank_by": "efficacy"}, "plate": {"wells": 96}},
        )
        self.commands = {1: ("sheets", drugs, LAB.samples[:2])}
        self.model, self.last = Model(self.commands), 1

    @staticmethod
    def frame(drugs):
        texts = {
            "stock": "{} mM".format,
            "doses": lambda d: "; ".join(map(str, d)) + " uM",
            "lot": str,
        }
        return pl.DataFrame(
            [{"drug": n} | {f: texts[f](v) for f, v in cells.items()} for n, cells in drugs.items()]
        )

    def step(self):
        weights = {"sheets": 3, "refill": 1, "retire": 2, "plan": 2, "read": 5, "echo": 1}
        weights |= {"cancel": 1, "exclude": 2, "amend": 4, "undo": 6, "report": 0.1}
        if not self.model.wells:
            weights = {"sheets": 1, "retire": 1, "undo": 1, "plan": 2}
        (verb,) = self.rng.choices(list(weights), list(weights.values()))
        try:
            command = getattr(self, verb)()
        except InputError:
            self.counts[f"{verb}, refused"] += 1
            command = None
        status = self.campaign.status()
        if len(status.history) > self.last:
            self.counts[verb] += 1
            self.last += 1
            if verb == "undo":
                del self.commands[command]
            else:
                self.commands[self.last] = command
            self.model = Model(self.commands)
        self.compare(status)

    def sheets(self):
        rng, drugs = self.rng, {}
        for name in rng.sample(LAB.drugs, 2):
            cells = {
                "stock": rng.choice([5, 10]),
                "doses": rng.choice(LADDERS),
                "lot": rng.choice("AB"),
            }
            some = rng.sample(sorted(cells), rng.randint(1, 3))
            drugs[name] = {
                f: v for f, v in cells.items() if f in some or name not in self.model.drugs
            }
        samples = rng.sample(LAB.samples, 1)
        self.campaign.add(drugs=self.frame(drugs), samples=pl.DataFrame({"sample": samples}))
        return "sheets", drugs, samples

    def refill(self):
        self.campaign.add(refilled="all")
        return ("nothing",)

    def report(self):
        self.campaign.report(jobs=1)
        return ("nothing",)

    def retire(self):
        name = self.rng.choice([*self.model.drugs, LAB.samples[0]])
        doses = self.model.drugs.get(name, {}).get("doses", [])
        dose = self.rng.choice([None, *doses])
        which = {"drug": name, "dose": dose or ()} if doses else {"sample": name}
        self.campaign.retire(**which)
        return "retire", name, dose

    def plan(self):
        folder = self.campaign.plan(jobs=1).folder
        sources = [one for one in rows(folder / "source_plates.csv") if one["drug"] in LAB.drugs]
        stocks = {
            s["drug"]: round(float(s["concentration"]) * float(s["dilution"])) for s in sources
        }
        plate_map = rows(folder / "plate_map.csv")
        for well in plate_map:
            assert not self.model.samples[well["sample"]]
            for name, dose in ((well[f"drug{n}"], float(well[f"dose{n}"])) for n in "12"):
                if name:
                    assert not self.model.drugs[name]["out"]
                    assert any(
                        abs(dose / own - 1) < 0.1001 for own in self.model.drugs[name]["doses"]
                    )
        return "plan", folder, plate_map, rows(folder / "pick_list.csv"), stocks

    def plate(self):
        return self.rng.choice(sorted({plate for plate, _ in self.model.wells}))

    def at_the_bench(self, faults):
        folder = self.rng.choice(list(self.model.rounds))
        plates = [one["plate"] for one in rows(folder / "barcodes.csv")]
        if not plates:
            raise InputError("There is nothing to run.")
        return plates, self.bench.run(folder, self.folder / f"lab-{self.last}", faults)

    def read(self):
        rotated = self.rng.random() < 0.2
        plates, (_, *files) = self.at_the_bench(Faults(rotated=[0, 1] * rotated))
        truth, file = self.rng.choice(list(zip(plates, files, strict=True)))
        plate = self.rng.choice([truth, truth, *plates])
        self.campaign.add(file, plate=plate)
        return "read", plate, (self.last + 1, truth, rotated)

    def echo(self):
        _, (report, *_) = self.at_the_bench(Faults())
        self.campaign.add(report)
        lines = csv.reader(report.read_text().splitlines()[5:])
        return "echo", {(line[2], padded(line[3])) for line in lines if len(line) > 4}

    def cancel(self):
        self.campaign.cancel(plate := self.plate())
        return "cancel", plate

    def exclude(self):
        plate, drug = self.plate(), self.rng.choice(list(self.model.drugs))
        where = self.rng.choice(
            [(plate, None, None), (plate, "C", None), (plate, "F", None), (None, None, drug)]
        )
        given = {k: v for k, v in zip(("plate", "row", "drug"), where, strict=True) if v}
        self.campaign.exclude(**given, reason="a trial")
        return "exclude", *where

    def amend(self):
        plate = self.rng.choice([p for p, own in self.model.reads.items() if own] or [self.plate()])
        values = {"rotate": True, "keep": True, "use_read": self.rng.randint(1, 2)}
        values |= dict.fromkeys(("swap", "move_to"), self.plate())
        how = self.rng.choice(list(values))
        self.campaign.amend(plate, **{how: values[how]})
        if how == "keep" and self.model.in_doubt(plate) and plate not in self.model.cancelled:
            return "accept", plate
        if how == "use_read":  # The choice is of a read, whatever its number later becomes.
            return "amend", plate, how, sorted(self.model.reads[plate])[values[how] - 1]
        return "amend", plate, how, values[how]

    def undo(self):
        possible = [n for n, (verb, *_) in self.commands.items() if n > 1 and verb != "plan"]
        number = self.rng.choice(possible or [1])
        try:
            self.campaign.undo(number)
        except InputError as error:
            is_last = number == self.last and self.commands[number][0] != "nothing"
            if (
                number > 1
                and (is_last or error.kind != "depended-on")
                and "A report" not in str(error)
            ):
                raise AssertionError(f"Nothing stands in the way of undoing {number}.") from error
            raise
        return number

    def compare(self, status):
        model = self.model
        drugs = {
            one["drug"]: (
                one["stock"],
                one["doses"],
                one.get("lot") or None,
                one.get("retired") == "yes",
            )
            for one in status.drugs.to_dicts()
        }
        assert drugs == {
            name: (f"{d['stock']} mM", as_shown(d["doses"]), d.get("lot"), d["out"])
            for name, d in model.drugs.items()
        }
        assert {
            s["sample"]: s.get("retired") == "yes" for s in status.samples.to_dicts()
        } == model.samples
        unused = dict.fromkeys(("looks rotated", "looks swapped", "in doubt", "failed"), "not used")
        states = dict(status.plates.select("plate", pl.col("state").replace(unused)).rows())
        assert states == {plate: model.state(plate) or states[plate] for plate, _ in model.wells}
        for folder, (picks, plates, stocks, sheet) in model.rounds.items():
            self.compare_round(folder, picks, plates)
            for (plate, well), held in model.wells.items():
                if plate in plates - model.cancelled and (plate, well) not in model.excluded:
                    for name in filter(None, (held["drug1"], held["drug2"])):
                        assert stocks[name] == 1000 * sheet[name]["stock"]

    def compare_round(self, folder, picks, plates):
        model = self.model
        if all(model.reads[plate] for plate in plates):
            return
        gone = set(filter(model.off_the_list, model.wells))
        assert rows(folder / "pick_list.csv") == [
            pick for pick in picks if (pick[PLATE], padded(pick[WELL])) not in gone
        ]


def as_shown(doses):
    if max(doses) < 1:
        return "; ".join(f"{1000 * dose:g}" for dose in doses) + " nM"
    return "; ".join(f"{dose:g}" for dose in doses) + " µM"


def walked(folder, seed, steps):
    walk = Walk(folder, seed)
    for _ in range(steps):
        walk.step()
    return walk.counts


@pytest.mark.parametrize("seed", range(3))
def test_the_record_and_the_pick_lists_follow_the_commands_in_force(tmp_path, seed):
    counts = walked(tmp_path, seed, 36)
    assert min(counts["undo"], counts["plan"]) > 0


if __name__ == "__main__":
    logging.disable()
    total = Counter()
    for seed in range(int(sys.argv[1])):
        with TemporaryDirectory() as scratch:
            total += walked(Path(scratch), seed, int(sys.argv[2]))
    print(json.dumps(total))
