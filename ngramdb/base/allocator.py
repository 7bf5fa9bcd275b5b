"""Hints to the memory allocators, which do not know when one stage of a job ends and the next begins."""

import numpy as np
import pyarrow as pa

_FEWEST_ITEMS = 2**18


def keep_freed_memory() -> None:
    """Makes the allocator keep freed memory, so that a loop that remakes its arrays does not pay for fresh pages.

    The GNU C library keeps twice as much free memory as the largest piece that it has got back, up to 32 MiB.
    """
    np.empty(2**25 - 2**20, np.uint8)


def release_freed_memory(items: int) -> None:
    """Gives freed memory back to the system, after a stage that worked on that many words, bytes or n-grams.

    The arrays that stay cut it into pieces, which the next stage cannot use. A small stage is not worth the time.
    """
    if items >= _FEWEST_ITEMS:
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()  # That of the C library, which NumPy uses.
