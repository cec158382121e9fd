"""Pack, read back and check tensors stored in GPU textures. Importing it opens no GL context.

The names in `__init__.pyi` load on first use, so the pytest plugin costs nothing in other projects.
"""

import lazy_loader

from ._support import fork as _fork  # noqa: F401  It must notice a fork that precedes any use of texpack.

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
