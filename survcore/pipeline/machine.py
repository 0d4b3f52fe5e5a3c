"""The machine: its cores, and what about it can change the last digits of a result."""

import math
import os
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

from survcore.results.digests import hash_of

# Each makes a library use other instructions than the processor offers.
OVERRIDES = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "OPENBLAS_CORETYPE", "NPY_DISABLE_CPU_FEATURES")


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The cores that this process may run on, or fewer if a container has a quota."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    lines = membership.read_text(encoding="utf-8").splitlines() if membership.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        # Version 2 has one file for the quota and its period, and version 1 two. No quota is "max" or -1.
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):
                texts = [(cgroups / controllers / group / name).read_text(encoding="utf-8") for name in names]
                quota, period = map(int, " ".join(texts).split())
                limits.append(math.ceil(quota / period))
    return min(limit for limit in limits if limit > 0)


@cache
def machine() -> dict[str, str]:
    """It names no host. Virtual processors of several generations share a name, so their instructions are hashed."""
    cpu: dict[str, str] = {}
    with suppress(OSError), Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        for line in iter(lambda: lines.readline().strip(), ""):  # the first core
            key, _, value = line.partition(":")
            cpu[key.strip()] = value.strip()
    instructions = [cpu.get("flags") or cpu.get("Features"), *map(os.environ.get, OVERRIDES)]
    return {
        "system": platform.platform(),
        "processor": cpu.get("model name") or platform.processor() or platform.machine(),
        "instructions": hash_of(instructions)[:12],
    }
