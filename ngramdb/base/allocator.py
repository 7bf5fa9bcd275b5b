"""A hint to the memory allocators, which do not know when one stage of a job ends and the next begins."""

import pyarrow as pa

_FEWEST_ITEMS = 2**18


def release_freed_memory(items: int) -> None:
    """Gives freed memory back to the system, after a stage that worked on that many words, bytes or n-grams.

    The arrays that stay cut it into pieces, which the next stage cannot use. A small stage is not worth the time.
    """
    if items >= _FEWEST_ITEMS:
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()  # That of the C library, which NumPy uses.
