"""Options are declared once, as annotated keywords, and serve the library and every front end."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from typing import Annotated, Any, TypeVar

from isobole.notices import Noted, collected

R = TypeVar("R")


@dataclass(frozen=True)
class About:
    """Put in `Annotated`, it offers a keyword of the library to the command and the reference."""

    help: str
    metavar: str | None = None
    default: str | None = None
    """In words, where the keyword's own default is None."""
    typed: Any = None
    """What is typed, where the library takes more than text can say: `Path`, `list[str]`..."""
    commas: bool = False
    """Whether one value may list several names, with commas between them."""


Seed = Annotated[int, About("The same seed gives the same result.")]
OwnSeed = Annotated[
    int | None, About("The same seed gives the same result.", default="a campaign's own, or 0")
]
Preset = Annotated[str | None, About("Use the published model and settings.", "paper")]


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
