"""One line of progress on stderr, for work that takes long enough to need it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 1.0


@contextmanager
def progress_line(title: str, wanted: bool) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done."""
    started, shown = time.monotonic(), -1

    def report(share: float) -> None:
        nonlocal shown
        percent = int(100 * share)
        if wanted and percent != shown and time.monotonic() - started > QUIET_SECONDS:
            shown = percent
            print(f"\r{title}: {percent}%", end="", file=sys.stderr, flush=True)

    try:
        yield report
        report(1.0)
    finally:
        if shown >= 0:
            print(file=sys.stderr)
