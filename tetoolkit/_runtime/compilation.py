"""How kernels are compiled: serial, without the GIL, cached, and on first use."""

import functools
import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache

from tetoolkit._runtime.events import announce_compilation


def kernel(function: Callable[..., Any]) -> Any:
    """Compile ``function`` when it is first called, and keep the result on disk."""
    # numba names its cache files after the function, and checks only the function's own file. A
    # name that follows the private modules beside it too keeps an upgrade from loading stale code.
    function.__qualname__ += f"_{_checksum(Path(inspect.getfile(function))):08x}"
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the install folder nor the user's cache is writable
        compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    """numba's cache, but a kernel that cannot be written, as on a full disk, still runs."""

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


@functools.cache
def _checksum(module: Path) -> int:
    sources = sorted({module, *module.parent.glob("_[!_]*.py")})
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))


def is_compiled(function: Any) -> bool:
    """Whether a `kernel` has been compiled, in this process or in an earlier one."""
    if function.overloads:
        return True
    folder, pattern = function.stats.cache_path, f"*.{function.py_func.__qualname__}-*.nbi"
    return bool(folder and any(Path(folder).glob(pattern)))


def inner(function: Callable[..., Any], **options: Any) -> Any:
    """A part of other kernels. It allocates nothing, so it needs no reference counts."""
    return numba.njit(
        error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **options
    )(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A part of an inner loop, which a call would slow down."""
    return inner(function, forceinline=True)


class _CompilationListener(event.Listener):
    """Announces each of the package's kernels that is not in the cache."""

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("tetoolkit"):
            announce_compilation()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationListener())
