"""Turns Python loops into machine code, and keeps that on disk where there is a place for it."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba

# Numba takes cached code for fresh as long as the function's own file is unchanged. But kernels call those of other
# files, so each one's name in the cache has a digest of them all.
_DIGEST = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
_AS_A_PART = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function that Python calls for much work at once. Other threads run meanwhile."""
    return _cached(function, nogil=True)


def quick_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function that takes microseconds. It keeps the GIL, which could take far longer to get back."""
    return _cached(function, nogil=False)


def part[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function that only kernels call. It allocates nothing, so it need not count references."""
    return cast(Function, numba.njit(**_AS_A_PART)(function))


def small_part[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a part into the code of its callers, since a call would cost as much as its work."""
    return cast(Function, numba.njit(**_AS_A_PART, forceinline=True)(function))


def for_arguments_like[Function: Callable[..., Any]](function: Function, *arguments: object) -> Function:
    """The kernel's code for arguments of exactly these types. Calling it saves the time of finding their types out."""
    return cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, arguments))))


def _cached[Function: Callable[..., Any]](function: Function, *, nogil: bool) -> Function:
    function.__qualname__ += f"_{_DIGEST:08x}"
    compiled = numba.njit(nogil=nogil, no_cfunc_wrapper=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder can be written, so each process compiles for itself.
        compiled.enable_caching()
    return cast(Function, compiled)
