"""The memory allocator of the command's process."""

import ctypes

_MALLOC_SETTINGS = {-1: -1, -4: 0, -8: 1}  # M_TRIM_THRESHOLD: never; M_MMAP_MAX; M_ARENA_MAX


def keep_freed_memory() -> None:
    """Has glibc reuse the large tensors of one step in the next, rather than map and clear new pages.

    That takes a single arena, so it must come before any thread, even those of TensorFlow's checkpoint
    reader. It lasts for the whole process, so the command does it and `import refnet` does not.
    """
    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt"):
        for parameter, value in _MALLOC_SETTINGS.items():
            libc.mallopt(parameter, value)
