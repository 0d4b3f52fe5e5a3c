"""Clocks for calls and for whole processes."""

import os
import resource
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from subprocess import STDOUT, Popen
from tempfile import TemporaryFile
from typing import Any, NamedTuple

SURVCORE = Path(sys.executable).with_name("survcore")
_RSS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10


class Usage(NamedTuple):
    cpu: float  # seconds, over all of its processes
    clock: float
    peak: float  # MiB of the largest process
    output: str


def seconds(call: Callable[[], Any], clock: Callable[[], float] = time.process_time, repeats: int = 3) -> float:
    """The best of a few runs."""
    best = float("inf")
    for _ in range(repeats):
        start = clock()
        call()
        best = min(best, clock() - start)
    return best


def usage(command: Sequence[Any], folder: Path, environment: Mapping[str, str] | None = None) -> Usage:
    """A child's peak memory starts from its parent's, so the command gets a small parent."""
    return in_own_process(_usage, list(map(str, command)), folder, os.environ | dict(environment or {}))


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def peak_mib() -> float:

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _RSS_PER_MIB


def _usage(command: list[str], folder: Path, environment: dict[str, str]) -> Usage:
    with TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = Popen(command, cwd=folder, env=environment, stdout=log, stderr=STDOUT)
        _, process.returncode, used = os.wait4(process.pid, 0)
        clock = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{output}")
    return Usage(used.ru_utime + used.ru_stime, clock, used.ru_maxrss / _RSS_PER_MIB, output)
