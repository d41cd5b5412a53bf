"""How an option is described. Its name, type and default are those of its keyword."""

from dataclasses import dataclass
from typing import Any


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
