"""The library's messages as plain data, which can cross to another process and be saved."""

import os
import re
from pathlib import Path
from typing import Any

from isobole.errors import InputError, Question
from isobole.notices import Message, Notice
from isobole.remedies import Command, CommandLine, Option, Part, spelled_for

Told = dict[str, Any]
"""`kind`, `tone`, `parts` and `answers`. A part is text, an `option` or a `verb`."""

_LABELS = {
    "by": "Rank by",
    "clusters": "Number of clusters",
    "confirm_top": "Pairs to confirm",
    "controls.negative": "Untreated wells on a plate",
    "controls.positive": "Dead control wells on a plate",
    "controls.positive_dose_um": "Dose of the killing agent (µM)",
    "controls.positive_name": "Killing agent",
    "controls.positive_stock_um": "Stock of the killing agent (µM)",
    "controls.reference": "Drift control wells on a plate",
    "correct_position": "Correct edge effects",
    "dispenser.idot_plate_type": "I.DOT plate type",
    "dispenser.kind": "Dispenser",
    "dispenser.most_steps": "Most pipetting steps",
    "dose_unit": "Unit of doses",
    "dosed_at": "Hours until dosing",
    "fdr": "False discovery rate",
    "gr50": "GR50",
    "gr_max": "GRmax",
    "heteroscedastic": "Noise grows with viability",
    "jobs": "Threads",
    "keep_bad": "Use Bad matrices too",
    "keep_plates": "Failed plates to use anyway",
    "lower_asymptote": "Curves may level off above 0",
    "mic_inhibition": "MIC inhibition",
    "lower": "Interval, from",
    "min_effect": "Smallest synergy to call",
    "musyc": "MuSyC",
    "pc_prior": "Penalised-complexity prior",
    "plate.edge": "Empty outer rows and columns",
    "plate.wells": "Wells on a plate",
    "prior": "Earlier screen",
    "reading": "Saved reading",
    "ready": "Samples that are ready",
    "rising": "The signal rises with the effect",
    "rmse": "RMSE",
    "rounds.banned": "Banned pairs",
    "rounds.samples": "Samples in a round",
    "run_sd": "Variation between runs",
    "skip_unknown": "Skip unknown plates",
    "upper": "Interval, to",
    "z_prime": "Z′",
}
_UPLOADS = r"\.isobole-app[/\\]uploads[/\\]\w+[/\\]"
_TO_FILL_IN = re.compile(r"\b(HEADER|NAME|BARCODE|FILE|UNIT)\b")
_ENDINGS = {"ul": "(µL)", "nl": "(nL)", "um": "(µM)", "percent": "(%)", "hours": "(h)"}


def label(name: str) -> str:
    """An option's, a setting's or a column's name, as people read it."""
    *words, last = name.rpartition(".")[2].split("_")
    text = " ".join([*words, _ENDINGS.get(last, last) if words else last])
    text = re.sub(r"^(drug|dose|unit)(\d)$", r"\1 \2", text)
    return _LABELS.get(name) or (text[:1].upper() + text[1:]).replace("Dmso", "DMSO")


def told(message: Message, *folders: Path | str) -> Told:
    """Files in `folders` go by their bare names."""
    starts = [re.escape(f"{Path(folder)}{os.sep}") for folder in folders]

    def plain(part: Part) -> Any:
        if isinstance(part, Option):
            is_whole = part.value is not None and not _TO_FILL_IN.search(str(part.value))
            return {"option": part.name, "value": part.value, "is_whole": is_whole}
        if isinstance(part, Command):
            options = {option.name: option.value for option in part.options}
            return {"verb": part.verb, "arguments": part.arguments, "options": options}
        return re.sub("|".join([*starts, _UPLOADS]), "", part)

    tone = "question" if isinstance(message, Question) else "error"
    if isinstance(message, Notice):
        tone = "warning" if message.is_warning else "note"
    place = [f"{message.place}: "] if message.place else []
    answers = message.answers if isinstance(message, Question) else []
    return {
        "kind": message.kind,
        "tone": tone,
        "parts": list(map(plain, [*place, *message.parts])),
        "answers": [{"meaning": meaning, "options": dict(own)} for meaning, own in answers],
    }


def options_in(message: Told | None) -> list[str]:
    """The options that a message names."""
    parts = [part for part in message["parts"] if isinstance(part, dict)] if message else []
    return list(dict.fromkeys(part["option"] for part in parts if "option" in part))


def unexpected(error: BaseException) -> InputError:
    """A sentence and a remedy, for what the library had no words for."""
    if isinstance(error, OSError):
        return InputError(
            f"A file could not be used ({error.strerror or error}). Check that the disk has room "
            "and that no other program has the file open, and try again.",
            place=error.filename,
        )
    return InputError(
        f"This is a fault in isobole ({type(error).__name__}: {error}). Your files are unchanged. "
        "Try again, and if it recurs, report it with the details that isobole's own window shows."
    )


def command_line(verb: str, arguments: list[Any], options: dict[str, Any]) -> str:
    with spelled_for(CommandLine()):
        return str(Command(verb, *arguments, **options))[1:-1]
