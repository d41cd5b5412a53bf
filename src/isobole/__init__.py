"""Drug-combination screens, from plate reads to ranked hits and the next plates."""

import lazy_loader

from isobole.loading import collector_paused

# The names are listed in __init__.pyi and imported on first use, so that `--help` stays quick.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = collector_paused()(_load)
