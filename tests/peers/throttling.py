"""Workers on a web server that serves only so many requests a second, for a test and a benchmark."""

import contextlib
import itertools
import json
import math
import subprocess
import threading
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from cloudvolume import CloudVolume
from standins import DATA, SKELFLEET, Endpoint, Forward, Reply, proxy, skelfleet

SIDE, WORKERS = 16, 4


def small_chunks() -> dict[str, bytes]:
    """fib25 in thousands of files."""
    volume = CloudVolume((DATA / "fib25").as_uri(), progress=False)
    labels = np.asarray(volume[:], "u4")[..., 0]
    scale = {"key": "s", "encoding": "raw", "size": labels.shape, "chunk_sizes": [[SIDE] * 3], "resolution": [8] * 3}
    info = {"type": "segmentation", "data_type": "uint32", "num_channels": 1, "scales": [scale]}
    files = {"/volume/info": json.dumps(info).encode()}
    for first in itertools.product(*(range(0, side, SIDE) for side in labels.shape)):
        box = tuple(slice(at, min(at + SIDE, side)) for at, side in zip(first, labels.shape, strict=True))
        files["/volume/s/" + "_".join(f"{it.start}-{it.stop}" for it in box)] = labels[box].tobytes("F")
    return files


@dataclass
class Store:
    """It answers 503 to the GETs of chunks that are over its rate. A tenth of a second's requests may come at once."""

    files: dict[str, bytes]
    rate: float = math.inf
    free_at: float = 0.0
    refused: int = 0
    # When each chunk was served.
    served: list[float] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self, what: str, body: bytes, forward: Forward) -> Reply:
        (method, path), now = what.split(), time.monotonic()
        with self.lock:
            if method == "GET" and "/s/" in path:
                if self.free_at > now + 0.1:
                    self.refused += 1
                    return 503, {}, b"<Error><Code>SlowDown</Code></Error>"
                self.free_at = max(self.free_at, now) + 1 / self.rate
                self.served.append(now)
        if path not in self.files:
            return 404, {}, b""
        return 200, {"content-length": str(len(self.files[path])), "etag": '"1"'}, self.files[path] * (method == "GET")

    def chunks_a_second(self) -> float:
        return len(self.served) / (self.served[-1] - self.served[0])

    def work_off(self, folder: Path) -> None:
        """Has several workers run a job into `folder / "out"`, with no task tried twice."""
        folder.mkdir()
        with proxy(Endpoint(0, 0), self) as server, contextlib.ExitStack() as stack:
            rate, self.rate, queue = self.rate, math.inf, ("--queue", folder / "queue")
            job = (f"{server.url}/volume", "--shape", "64,64,64", "-o", folder / "out", "--sample-tasks", 1)
            skelfleet("enqueue", *job, *queue)
            self.rate, self.served = rate, []
            start = partial(subprocess.Popen, stderr=subprocess.PIPE, text=True)
            command = [SKELFLEET, "work", *queue, "--threads", "1", "--exit-when-done", "--log-level", "warn"]
            workers = [stack.enter_context(start(command)) for _ in range(WORKERS)]
            logs = [worker.communicate(timeout=300)[1] for worker in workers]
            assert not any("will try again" in log for log in logs), logs
