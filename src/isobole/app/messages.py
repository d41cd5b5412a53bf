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
    "by": "Rank or group by",
    "confirm_top": "Pairs to confirm",
    "dose_unit": "Unit of doses",
    "fdr": "False discovery rate",
    "jobs": "Threads",
    "min_effect": "Least effect",
    "mic_inhibition": "MIC inhibition",
    "musyc": "MuSyC",
    "pc_prior": "PC prior",
    "ready": "Samples that are ready",
    "reading": "Saved reading",
    "run_sd": "Variation between runs",
    "scale": "Scale",
    "z_prime": "Z′",
}
_UPLOADS = r"\.isobole-app[/\\]uploads[/\\]\w+[/\\]"
_TO_FILL_IN = re.compile(r"\b(HEADER|NAME|BARCODE|FILE|UNIT)\b")
_ENDINGS = {"ul": "(µL)", "nl": "(nL)", "um": "(µM)", "percent": "(%)", "hours": "(h)"}


def label(name: str) -> str:
    """An option's, a setting's or a column's name, as people read it."""
    *words, last = name.split("_")
    text = " ".join([*words, _ENDINGS.get(last, last) if words else last])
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
