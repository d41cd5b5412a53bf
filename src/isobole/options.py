"""Options are declared once, as annotated keywords, and serve the library and every front end."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from datetime import date
from functools import wraps
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from isobole.errors import InputError
from isobole.notices import Noted, collected
from isobole.remedies import Option

R = TypeVar("R")


@dataclass(frozen=True)
class About:
    """Put in `Annotated`, it offers a keyword of the library to the command, app and reference."""

    help: str
    metavar: str | None = None
    default: str | None = None
    """In words, where the keyword's own default is None."""
    typed: Any = None
    """What is typed, where the library takes more than text can say: `Path`, `list[str]`..."""
    commas: bool = False
    """Whether one value may list several names, with commas between them."""
    choices: Sequence[str] = ()
    """Every value that it takes, unless `metavar` lists them, as in `point|comma`."""


Seed = Annotated[int, About("The same seed gives the same result.")]
OwnSeed = Annotated[
    int | None, About("The same seed gives the same result.", default="a campaign's own, or 0")
]
Preset = Annotated[
    str | None, About("Use the published model and settings.", "paper", choices=("paper",))
]


def described(parameter: inspect.Parameter) -> tuple[Any, About] | None:
    """The type that is typed, and the description."""
    hint = parameter.annotation
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
    for kind, about, *_ in (get_args(one) for one in members if get_origin(one) is Annotated):
        plain = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
        return about.typed or next(one for one in plain if one is not NoneType), about
    return None


def from_typed(parameter: inspect.Parameter, typed: Any) -> Any:
    """What the library takes for what was typed; None if nothing was."""
    kind, about = described(parameter) or (str, About(""))
    if typed is None or typed == []:
        return None
    if about.commas:
        if not all(text.strip(", ") for text in typed):  # As from a script's empty variable.
            raise InputError(Option(parameter.name), " is blank. Give it a value, or leave it out.")
        return [name.strip() for text in typed for name in text.split(",") if name.strip()]
    if get_origin(kind) is not Mapping:
        return typed.date() if kind is date else typed
    pairs: dict[str, Any] = {}
    key_is_optional = str(about.metavar).startswith("[")
    for text in typed:
        key, _, value = map(
            str.strip, (text.rpartition if key_is_optional else text.partition)("=")
        )
        if not value:
            raise InputError(Option(parameter.name), f" takes {about.metavar}, not {text!r}.")
        if get_args(kind)[1] is str:
            pairs[key] = value
        else:
            pairs.setdefault(key, []).append(value)
    return pairs


def verb(function: Callable[..., R]) -> Callable[..., R]:
    """Make a public function: its result keeps its notices, and its options are all keywords.

    A keyword whose type is a dataclass is a group of options. Callers give the group's fields.
    """
    signature = inspect.signature(function)
    groups: dict[str, Any] = {
        name: own.annotation
        for name, own in signature.parameters.items()
        if own.kind is own.KEYWORD_ONLY and is_dataclass(own.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(function)
    def public(*data: Any, **options: Any) -> R:
        with collected() as notices:
            grouped = {
                name: group(**{key: options.pop(key) for key in members[name] if key in options})
                for name, group in groups.items()
            }
            result = function(*data, **options, **grouped)
        if isinstance(result, Noted):
            result.notices[:] = notices
        return result

    flat = [
        option.replace(kind=own.kind)
        for name, own in signature.parameters.items()
        for option in members.get(name, {name: own}).values()
    ]
    public.__signature__ = signature.replace(parameters=flat)  # type: ignore[attr-defined]
    return public
