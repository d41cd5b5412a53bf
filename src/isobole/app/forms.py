"""Forms made from the verbs' own declarations, and the options that a filled form gives."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin

from flask import g, request

from isobole.app.messages import label
from isobole.app.workspace import keep
from isobole.errors import InputError
from isobole.options import described, from_typed
from isobole.remedies import Option

_CONTROLS = {bool: "flag", int: "number", float: "number", date: "date", Path: "file"}


class Field(NamedTuple):
    name: str
    label: str
    help: str
    control: str
    """text, number, date, flag, lines, file, files, choice or required choice."""
    value: str = ""
    default: str = ""
    """In words."""
    choices: Mapping[str, str] = {}
    example: str = ""
    dispensers: Sequence[str] = ()
    """Those that a setting applies to, if not all."""

    @property
    def section(self) -> str:
        """That of a campaign's setting, whose name is `settings.SECTION.KEY`."""
        return "".join(self.name.split(".")[1:-1])


def declared(verb: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """What a user may set. The app itself says where the data are, and where results go."""
    return {
        name: own
        for name, own in inspect.signature(verb).parameters.items()
        if name not in ("source", "measured", "folder", "files", "output") and described(own)
    }


def as_typed(value: Any) -> str:
    """What a user would type for a value, one item to a line."""
    if isinstance(value, Mapping):
        pairs = ((key, one) for key, own in value.items() for one in as_typed(own).splitlines())
        return "\n".join(f"{key}={one}" for key, one in pairs)
    if isinstance(value, list | tuple):
        return "\n".join(map(as_typed, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def retyped(field: Field) -> Field:
    """After a mistake, a form comes back as it was filled in."""
    if "error" in g and not field.control.startswith("file") and field.name in request.form:
        return field._replace(value=request.form.getlist(field.name)[-1])
    return field


def fields(
    verb: Callable[..., Any], values: Mapping[str, Any], *, but: Collection[str] = ()
) -> dict[str, Field]:
    own = {name: parameter for name, parameter in declared(verb).items() if name not in but}
    return {name: retyped(_field(parameter, values.get(name))) for name, parameter in own.items()}


def _field(parameter: inspect.Parameter, value: Any) -> Field:
    name, usual = parameter.name, parameter.default
    kind, about = _about(parameter)
    control = _CONTROLS.get(kind, "text")
    if get_origin(kind):
        control = "files" if _item(kind) is Path else "text" if about.commas else "lines"
    metavar = about.metavar or ""
    listed = metavar.split("|") if "|" in metavar and metavar.islower() else about.choices
    choices = {one: one.replace("-", " ") for one in listed}
    if kind is bool and usual is not False:
        choices = {"yes": "yes", "no": "no"}
    default = about.default or (as_typed(usual) if isinstance(usual, str | int | float) else "")
    text = as_typed(value).replace("\n", ", ") if about.commas else as_typed(value)
    example = metavar if "=" in metavar or "+" in metavar or about.commas else ""
    example = re.sub(r"^\[(\w+=)\](\w+)$", r"\2, or \1\2", example)
    control = "choice" if choices else control
    words = about.help.replace(" May be repeated.", "").replace("Repeatable.", "").strip()
    if choices:  # The menu lists them.
        words = re.sub(r"(^|: )[\w, -]+ or [\w-]+\.$", ".", words).lstrip(".")
    words += " One to a line." * (control == "lines")
    return Field(name, label(name), words, control, text, default, choices, example)


def _about(parameter: inspect.Parameter) -> Any:
    return described(parameter)


def _item(kind: Any) -> Any:
    return get_args(kind)[0] if get_origin(kind) else kind


def given(
    verb: Callable[..., Any],
    earlier: Mapping[str, Any] = {},
    *,
    uploads: Path | None = None,
    start: Path | None = None,
) -> dict[str, Any]:
    """`earlier`, changed by each field that the request has. Defaults are left out.

    A file is only ever uploaded, to the folder `uploads`, and is named from `start`.
    """
    options = dict(earlier)
    for name, parameter in declared(verb).items():
        kind, _ = _about(parameter)
        if _item(kind) is Path:
            if f"{name}.remove" in request.form:
                options.pop(name, None)
            if uploads and start and (paths := keep(request.files.getlist(name), uploads)):
                names = [path.relative_to(start).as_posix() for path in paths]
                options[name] = names[0] if kind is Path else names
        elif name in request.form:
            options[name] = _value(parameter, request.form.getlist(name))
            if options[name] in (None, [], parameter.default):
                del options[name]
    return options


def _value(parameter: inspect.Parameter, texts: Iterable[str]) -> Any:
    kind, _ = _about(parameter)
    lines = [line.strip() for text in texts for line in text.splitlines() if line.strip()]
    values = [_converted(parameter.name, _item(kind), line) for line in lines]
    value = from_typed(parameter, values if get_origin(kind) else values[-1] if values else None)
    return value.isoformat() if isinstance(value, date) else value


def _converted(name: str, kind: Any, text: str) -> Any:
    makers: dict[Any, tuple[Callable[[str], Any], str]] = {
        bool: (lambda word: bool(("no", "yes").index(word)), "yes or no"),
        int: (int, "a whole number"),
        float: (float, "a number, such as 0.5"),
        date: (datetime.fromisoformat, "a day, such as 2025-03-31"),
    }
    make, wanted = makers.get(kind, (str, ""))
    try:
        return make(text)
    except ValueError:
        raise InputError(Option(name), f" takes {wanted}, not {text!r}.") from None
