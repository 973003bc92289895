"""The library, which is loaded on first use so that a process can import pytfx and still fork."""

import mmap
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import NATIVE

__all__ = ["core"]

# Go's runtime and its first threads reserve most of this, and it ends the process if it cannot.
_ADDRESS_SPACE = 3 << 29


def _check_address_space() -> None:
    try:
        mmap.mmap(-1, _ADDRESS_SPACE, mmap.MAP_PRIVATE, 0).close()
    except OSError:
        raise MemoryError("loading tfx takes 1.5 GiB of address space, though little memory; raise ulimit -v") from None


if TYPE_CHECKING:
    from . import _core as core
else:

    class _Unloaded:
        """Stands in for the extension until something is asked of it."""

        def __getattr__(self, name: str) -> Any:
            # Tools that inspect modules ask for such names.
            if name.startswith("_"):
                raise AttributeError(name)
            global core
            _check_address_space()
            from . import _core

            _core.start(np.ndarray, np.empty, NATIVE, np._core._multiarray_umath._ARRAY_API, threading.main_thread().ident)
            core = _core
            return getattr(_core, name)

    core = _Unloaded()
