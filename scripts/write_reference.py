"""Write docs/reference.md and the command's kept help, from the verbs and their docstrings."""

import inspect
import json
from pathlib import Path

import isobole
from isobole.api.opening import Opening
from isobole.cli import HELP, application

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"

_INTRODUCTION = """\
# Reference

This page lists every [command](commands.md) and its options. Words in capitals stand for something
that you give: FILE... is one or more files, DIR is a folder, and A,B is a list with commas.

In [the library](python.md), each option is a keyword. Where an option has two forms, such as
`--rising` and `--falling`, the keyword is the first, with True or False. `--keep-plate` is
`keep_plates`, and `--column` is `columns`.

<!-- scripts/write_reference.py writes this page from the commands' own help. -->
"""


def _rows(parameters) -> list[str]:
    rows = ["| option | meaning |", "|---|---|"]
    for parameter in parameters:
        names = [*parameter.opts, *parameter.secondary_opts]
        shown = " ".join([", ".join(names), parameter.metavar or ""]).strip()
        meaning = " ".join((parameter.help or "").split())
        if parameter.show_default and not parameter.secondary_opts:
            meaning += f" [default: {parameter.default}]"
        rows.append(
            "| " + " | ".join(t.replace("|", "\\|") for t in (f"`{shown}`", meaning)) + " |"
        )
    return rows


def _commands() -> list[str]:
    commands = application().commands
    reading = set(inspect.signature(Opening).parameters)
    shared = [
        p for p in commands["analyze"].params if p.name in reading | {"seed", "jobs", "scheduler"}
    ]
    lines = ["## Options that commands share", "", *_rows(shared), ""]
    for name, command in commands.items():
        arguments = [
            p.metavar or p.name.upper() for p in command.params if p.param_type_name == "argument"
        ]
        options = [p for p in command.params if p.param_type_name == "option"]
        own = [p for p in options if (p.name, p.help) not in {(s.name, s.help) for s in shared}]
        lines += [
            f"## isobole {name} {' '.join(arguments)}".strip(),
            "",
            inspect.cleandoc(command.help),
            "",
        ]
        lines += [*_rows(own), ""] if own else []
    return lines


def _library() -> list[str]:
    lines = ["## Library", "", "| `isobole.` | what it is |", "|---|---|"]
    for name in sorted(isobole.__all__, key=str.lower):
        text = inspect.getdoc(getattr(isobole, name)) or f"`Campaign(folder).{name}(...)`."
        summary = text.split("\n\n")[0]
        lines.append(f"| `{name}` | {' '.join(summary.split())} |")
    return lines


def page() -> str:
    return "\n".join([_INTRODUCTION, *_commands(), *_library(), ""])


def helps() -> dict[str, str]:
    program = application()
    whole = program.make_context("isobole", [], resilient_parsing=True, terminal_width=79)
    return {
        name: command.make_context(name, [], whole, resilient_parsing=True).get_help()
        for name, command in program.commands.items()
    }


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    HELP.write_text(json.dumps(helps(), indent=0, ensure_ascii=False) + "\n", encoding="utf-8")
