"""What the benchmarks share: CPU time, peak memory and Markdown tables."""

import ctypes
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

Rows = Iterator[tuple[object, ...]]

# A child starts with its parent's peak memory as its own, so commands are started by a small process.
LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(status != 0)
"""


def keep_freed_memory() -> None:
    """Sets this process's allocator as race.py sets Igneous's. Kimimaro otherwise spends most of its time in page faults."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    assert libc.mallopt(mmap_max, 0) and libc.mallopt(trim_threshold, -1)
    np._core.multiarray._set_madvise_hugepage(False)


def cpu(work: Callable[[], object]) -> float:
    """The CPU seconds of some work, with those of the processes that it waits for."""

    def so_far() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    before = so_far()
    work()
    return so_far() - before


def least_cpu(work: Callable[[], object]) -> float:
    """The least of three tries."""
    return min(cpu(work) for _ in range(3))


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the wall, and CPU seconds."""
    started = time.monotonic()
    seconds = cpu(work)
    return time.monotonic() - started, seconds


def spend(*command: object, must_fail: bool = False) -> tuple[float, float, str]:
    """A command's CPU seconds, its peak MB and its output."""
    result = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)], capture_output=True, text=True, check=False
    )
    if bool(result.returncode) != must_fail:
        sys.exit(f"{command} exited with {result.returncode}: {result.stderr}")
    seconds, kilobytes = map(float, result.stderr.split()[-2:])
    return seconds, kilobytes / 1000, result.stdout


def print_tables(*topics: Callable[[Path], Rows]) -> None:
    """Prints the topics that the command line names, or all. Each is given a scratch folder, and yields its head first."""
    by_name = {topic.__name__: topic for topic in topics}
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as scratch:
            for number, row in enumerate(by_name[name](Path(scratch))):
                print("| " + " | ".join(map(str, row)) + " |", flush=True)
                if number == 0:
                    print("|---" * len(row) + "|")
        print()
