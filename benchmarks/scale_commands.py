"""Every command's line on the inputs of scale_inputs.py."""

import csv
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

COMMANDS = {
    "convert": "convert {inputs}/finished.csv -o {out}/wells.parquet",
    "qc": "qc {inputs}/finished.csv -o {out}",
    "train-qc": "train-qc {inputs}/labelled.csv -o {out}/classifier.json",
    "analyze": "analyze {inputs}/finished.csv -o {out}",
    "summarise": "summarise {inputs}/finished.csv -o {out}/pairs.csv",
    "follow-up": "follow-up {inputs}/dense.csv --controls Normal-1 -o {out}",
    "predict": "predict {inputs}/measured.csv --at {inputs}/conditions.csv -o {out}/at.csv",
    "recommend": "recommend {inputs}/measured.csv -o {out}/next.csv",
    "hits": "hits {inputs}/measured.csv --controls Normal-1 -o {out}/hits.csv",
    "similarity": "similarity {inputs}/measured.csv -o {out}",
    "validate": "validate {inputs}/finished.csv -o {out}",
    "simulate": "simulate {inputs}/finished.csv --rounds 3 -o {out}",
    "init": "init {out} --drugs {inputs}/drugs.csv --samples {inputs}/samples.csv",
    "plan": "plan {campaign}",
    "add": "add {campaign} {inputs}/reads",
    "exclude": "exclude {campaign} --round 1 --row A --reason benchmark",
    "amend": "amend {campaign} {plate} --rotate",
    "cancel": "cancel {campaign} --round {last_round}",
    "retire": "retire {campaign} --sample Tumour-1",
    "undo": "undo {campaign} 3",
    "status": "status {campaign}",
    "doses": "doses {campaign}",
    "report": "report {campaign}",
}


@contextmanager
def prepared(line: str, inputs: Path) -> Iterator[list[str]]:
    """The line's arguments, with a scratch folder for its results and its copy of the campaign."""
    with TemporaryDirectory() as scratch:
        places = {"inputs": inputs, "out": Path(scratch, "out")}
        if "{campaign}" in line:
            campaign = shutil.copytree(inputs / "campaign", Path(scratch, "campaign"))
            rounds = sorted(campaign.glob("rounds/*/barcodes.csv"))
            plates = csv.DictReader(rounds[0].read_text("utf-8-sig").splitlines()) if rounds else []
            first = next((row["plate"] for row in plates), None)
            places |= {"campaign": campaign, "last_round": len(rounds), "plate": first}
        yield [word.format(**places) for word in shlex.split(line)]
