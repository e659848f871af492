"""The memory allocator of the command's process. It lasts, so the command sets it and `import refnet` does not."""

import ctypes

_MXFAST, _TRIM_THRESHOLD, _TOP_PAD, _MMAP_MAX, _ARENA_MAX = 1, -1, -2, -4, -8  # the parameters of glibc's mallopt
_HEAP_BYTES = 64 << 20  # with this much padding, an arena keeps a heap that has become empty


def keep_freed_memory(thrifty: bool = False) -> None:
    """Has glibc reuse the large tensors of one step in the next, rather than map and clear new pages.

    Threads wait less for each other in arenas of their own, and if `thrifty` share one, which takes less memory.
    Call it before there is any thread, even one of TensorFlow's checkpoint reader.
    """
    libc = ctypes.CDLL(None)
    arenas = {_ARENA_MAX: 1} if thrifty else {_TOP_PAD: _HEAP_BYTES}
    if hasattr(libc, "mallopt"):
        for parameter, value in {_MXFAST: 0, _TRIM_THRESHOLD: -1, _MMAP_MAX: 0, **arenas}.items():
            libc.mallopt(parameter, value)
