"""The memory allocator of the command's process. It lasts, so the command sets it and `import refnet` does not."""

import os


def keep_freed_memory() -> None:
    """Has TensorFlow reuse the tensors of one step in the next, with the allocator that it has for GPUs.

    glibc's would map and clear new pages for them. Call it before TensorFlow makes its first tensor.
    """
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    os.environ.setdefault("TF_CPU_BFC_MEM_LIMIT_IN_MB", str(2**30))  # or it would stop at 64 GB
