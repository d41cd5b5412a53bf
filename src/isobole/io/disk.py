"""What a disk can refuse: names, long paths, and files that another program holds."""

import errno
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_DEVICE = re.compile(r"(?i)(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³]) *(\.|$)")
_LONGEST_ON_WINDOWS = 240  # Of its 260 characters, a scratch file's name may take 20.
_SECONDS_BETWEEN_TRIES = (0.1, 0.3, 0.6)

TOO_LONG = "Its path may be too long: choose a shorter name, or a folder nearer the top."


def allowed_name(name: str) -> str:
    """As near to `name` as Windows allows, and not hidden elsewhere."""
    return "_" * bool(_DEVICE.match(name)) + re.sub("^[. ]|[. ]$", "_", _FORBIDDEN.sub("_", name))


def check_name(path: Path) -> None:
    """Windows would write `a:b` to a hidden stream of the file `a`, and `NUL.csv` to nowhere."""
    names = path.parts[bool(path.anchor) :] if sys.platform == "win32" else ()
    if any(_FORBIDDEN.search(name) or _DEVICE.match(name) for name in names):
        raise OSError(errno.EINVAL, "Windows forbids this name", str(path))


def is_too_long(path: Path) -> bool:
    """Windows calls such a file missing, unless long paths have been turned on."""
    return sys.platform == "win32" and len(str(path.absolute())) > _LONGEST_ON_WINDOWS


def move(source: Path, target: Path) -> None:
    """A virus scanner or a sync program soon lets go of a file, so try for a second."""
    for wait in _SECONDS_BETWEEN_TRIES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(wait)
    source.replace(target)


def why_unreadable(error: OSError, path: Path) -> str:
    if isinstance(error, FileNotFoundError):
        hint = TOO_LONG if is_too_long(path) else "Check its name and folder."
        return f"There is no such file. {hint}"
    advice = "Check its name. If it is in a synced folder, make it available offline."
    if isinstance(error, PermissionError):
        advice = "If it is open in Excel or another program, close it and try again."
    return f"The file cannot be read: {error.strerror or error}. {advice}"


def why_unwritable(error: OSError, path: Path) -> str:
    """The cause and what to do about it, as whole sentences."""
    advice, failed = "", Path(error.filename or path)
    if isinstance(error, PermissionError) or error.errno == errno.EROFS:
        advice = (
            "If it is open in Excel or another program, close it and try again. If its folder is "
            "read-only, choose another."
        )
    elif error.errno == errno.ENAMETOOLONG or is_too_long(path) or is_too_long(failed):
        advice = TOO_LONG
    elif error.errno == errno.EINVAL:
        advice = 'On Windows, a name cannot hold any of < > : " | ? *, or be such as CON or NUL.'
    return f"{error.strerror or error}. {advice}".strip()
