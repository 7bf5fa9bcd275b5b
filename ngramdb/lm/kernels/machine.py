"""The few instructions that Numba has no words for. Their callers answer for the addresses."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_POINTER, _INT32, _INT64 = ir.IntType(8).as_pointer(), ir.IntType(32), ir.IntType(64)


def _load_eight(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], _INT64.as_pointer()), align=1)

    return types.uint64(types.int64), generate


def _prefetch(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [_POINTER, _INT32, _INT32, _INT32])
        for_reading, into_all_caches, of_data = _INT32(0), _INT32(3), _INT32(1)
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [builder.inttoptr(arguments[0], _POINTER), for_reading, into_all_caches, of_data])
        return context.get_dummy_value()

    return types.void(types.int64), generate


load_eight: Any = intrinsic(_load_eight)
"""The eight bytes from any address on, as an unsigned integer."""
prefetch: Any = intrinsic(_prefetch)
"""Starts to bring an address into the cache. A wrong one does no harm."""
