"""How many cores this process may use, which can be fewer than the machine has."""

import math
import os
from functools import lru_cache
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # in version 2, and in version 1


@lru_cache(maxsize=None)
def cores() -> int:
    """Those that `taskset` or a container's CPU set leaves it, and no more than a container's quota pays for."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1  # as on macOS
    for names in _QUOTA_FILES:
        if all(os.access(CGROUP / name, os.R_OK) for name in names):
            quota, period = " ".join((CGROUP / name).read_text() for name in names).split()
            count = min(count, math.ceil(int(quota) / int(period))) if quota.isdecimal() else count
    return count
