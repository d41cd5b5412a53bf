"""Fits kept on disk, by a digest of all that they depend on. Losing one costs only time."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
from platformdirs import user_cache_path

from isobole.errors import InputError
from isobole.io.write import replacing
from isobole.models.protocol import Model, Posterior
from isobole.screen.packing import Packer, Unpacker

MOST_BYTES = 2_000_000_000
_MOST_IN_A_CAMPAIGN, _MOST_OF_A_USER = 3, 200


class KeptFit:
    def __init__(self, folder: Path | None, wells: pl.DataFrame, model: Model, seed: int) -> None:
        """`folder` is a campaign's; None stands for the user's own."""
        own = os.environ.get("ISOBOLE_CACHE") or user_cache_path("isobole", False) / "fits"
        digest = hashlib.sha256(repr((_version(), model, seed, wells.schema)).encode())
        digest.update(wells.hash_rows().to_numpy().tobytes())
        self._path = Path(folder or own, f"fit-{digest.hexdigest()[:32]}.npz")
        self._most = _MOST_IN_A_CAMPAIGN if folder else _MOST_OF_A_USER
        # Nothing tells when the code of a user's own model has changed.
        self._is_own = type(model).__module__.startswith("isobole.")

    def load(self) -> Posterior | None:
        # A damaged archive fails in many ways, and each only means that there is no fit.
        with suppress(Exception), np.load(self._path, allow_pickle=False) as arrays:
            posterior = Unpacker(arrays).value(json.loads(arrays["outline"].tobytes()))
            with suppress(OSError):
                self._path.touch()
            return cast(Posterior, posterior)
        return None

    def save(self, posterior: Posterior) -> None:
        if not self._is_own:
            return
        packer = Packer()
        outline = np.frombuffer(json.dumps(packer.outline(posterior)).encode(), np.uint8)
        if sum(array.nbytes for array in packer.arrays.values()) > MOST_BYTES:
            return
        with suppress(OSError, InputError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self._path) as scratch:
                np.savez(scratch, outline=outline, **packer.arrays)
                scratch.chmod(0o600)
            self._drop_the_oldest()

    def _drop_the_oldest(self) -> None:
        files = {path: path.stat() for path in self._path.parent.glob("fit-*.npz")}
        total = 0
        for count, path in enumerate(sorted(files, key=lambda path: -files[path].st_mtime_ns), 1):
            total += files[path].st_size
            if total > MOST_BYTES or count > self._most:
                path.unlink(missing_ok=True)


@cache
def _version() -> str:
    """The models' version is their source, and that of the libraries that they compute with."""
    package = Path(__file__).parents[1]
    files = (
        file for own in ("models", "numerics", "wells") for file in package.glob(f"{own}/**/*.py")
    )
    source = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files))))
    return f"{source.hexdigest()} {np.__version__} {pl.__version__}"
