"""Whole jobs. Keyword arguments are the command's flags, with underscores for dashes."""

import json
import os
from collections.abc import Iterable
from typing import Any, TypeAlias

from . import _native

Path: TypeAlias = str | os.PathLike[str]


def run(volume: Path, out: Path | None = None, **flags: Any) -> dict[str, Any]:
    """Skeletonizes a volume on this machine, and returns the job's status. The same call resumes it."""
    return _command("run", volume, out=out, **flags)


def estimate(volume: Path | None = None, out: Path | None = None, **flags: Any) -> dict[str, Any]:
    """Prices a job from a sample of its cutouts or, with no volume, from `size` and `task_seconds`."""
    return _command("estimate", volume, out=out, **flags)


def enqueue(volume: Path, queue: Path, out: Path | None = None, **flags: Any) -> dict[str, Any]:
    """Submits a job to a queue, and returns its status."""
    return _command("enqueue", volume, queue=queue, out=out, **flags)


def status(out: Path) -> dict[str, Any]:
    """Where the job in a skeleton folder stands, as `skelfleet status --json` prints it."""
    return _command("status", out)


def _command(name: str, subject: Path | None, /, **flags: Any) -> dict[str, Any]:
    given = {f"--{key.replace('_', '-')}": value for key, value in flags.items()}
    arguments = [_argument(flag, value) for flag, value in given.items() if value is not None and value is not False]
    # After the two dashes, a name that starts with one is still a name.
    named = [] if subject is None else ["--", os.fspath(subject)]
    result: dict[str, Any] = json.loads(_native.command([name, *arguments, *named]))
    return result


def _argument(flag: str, value: Any) -> str:
    if value is True:
        return flag
    if isinstance(value, os.PathLike):
        return f"{flag}={os.fspath(value)}"
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    return f"{flag}={','.join(map(str, value)) if is_list else value}"
