"""What about a machine can change the last digits of a result. It names no host or person."""

import os
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

from survcore.pipeline.digests import hash_of

# Each makes a library use other instructions than the processor offers.
OVERRIDES = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "OPENBLAS_CORETYPE", "NPY_DISABLE_CPU_FEATURES")


@cache
def machine() -> dict[str, str]:
    """Virtual processors of several generations can share a name, so their instructions are hashed too."""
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
