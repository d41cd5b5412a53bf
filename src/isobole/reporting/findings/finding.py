"""One question of the reader's, and its answer."""

from collections.abc import Sequence
from typing import NamedTuple


class Finding(NamedTuple):
    question: str
    answer: str
    details: list[str]
    tone: str = "plain"
    """Or that of a verdict."""
    links: Sequence[tuple[str, str]] = ()
    """Words, and the address in the page that they lead to."""


def is_or_are(count: int) -> str:
    return "is" if count == 1 else "are"
