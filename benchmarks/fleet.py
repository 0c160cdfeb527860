"""What the queue and the worker loop cost. Run it with the Python of the peers, which has python-task-queue and moto.

fleet.py [enqueue] [sqs] [scaling] [latency] [overhead] [throttling]
"""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from measuring import Rows, print_tables, timed

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/peers"))
from standins import DATA, SKELFLEET, Forward, Reply, cpu_seconds, moto, proxy, server, skelfleet
from throttling import Store, small_chunks

PETAVOXEL_TASKS = 49**3
FORGE_FIGURE = "{:.1f} s, {:.1%} busy, {:.1f} CPU s"
TRACING = ("--scale", "1.5", "--const", "300")
FAUXQS = "import('fauxqs').then(f => f.buildApp({logger: false}).listen({host: '127.0.0.1', port: %d}))"
PEER_ENQUEUE = """
import os, sys, taskqueue
queue = taskqueue.TaskQueue(sys.argv[1], progress=False, region_name="us-east-1", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
queue.insert((taskqueue.PrintTask(str(n)) for n in range(int(sys.argv[2]))), skip_insert_counter=True)
"""

HEAD = "what", "figure"


def tiled(folder: Path, copies: tuple[int, int, int], size: list[int] | None = None) -> Path:
    """The 512³ cube of cortex, repeated along each axis. `size` claims other bounds."""
    info = json.loads((DATA / "pinky40/info").read_text())
    scale = info["scales"][1]
    (folder / "0").mkdir(parents=True)
    for chunk, shift in itertools.product(
        (DATA / "pinky40" / scale["key"]).iterdir(), itertools.product(*map(range, copies))
    ):
        spans = (span.split("-") for span in chunk.stem.split("_"))
        name = "_".join("-".join(str(int(end) + 512 * n) for end in span) for span, n in zip(spans, shift, strict=True))
        (folder / "0" / f"{name}.gz").symlink_to(chunk)
    info["scales"] = [scale | {"key": "0", "size": size or [512 * n for n in copies]}]
    (folder / "info").write_text(json.dumps(info))
    return folder


def enqueue(scratch: Path) -> Rows:
    yield HEAD
    volume = tiled(scratch / "volume", (1, 1, 1), [25_000] * 3)
    for shape, tasks in [("512,512,512", PETAVOXEL_TASKS), ("237,237,237", 106**3)]:
        flags = ("--shape", shape, "-o", scratch / shape, "--queue", scratch / f"{shape}.queue")
        wall, cpu = timed(partial(skelfleet, "enqueue", volume, *flags))
        yield f"Enqueue {tasks:,} cutouts on SQLite", f"{wall:.2f} s ({cpu:.2f} CPU s)"


def sqs(scratch: Path) -> Rows:
    yield HEAD
    volume = tiled(scratch / "volume", (1, 1, 1), [25_000] * 3)
    subprocess.run(["npm", "install", "--silent", "--prefix", scratch, "fauxqs@1.9"], check=True)
    # The peer makes no estimate, and sends one message a cutout.
    flags = ["--sample-tasks", "1", "--block", "1,1,1", "--shared-disk"]
    clients = {
        "skelfleet": lambda queue: [SKELFLEET, "enqueue", volume, "--queue", queue, *flags],
        "python-task-queue": lambda queue: [sys.executable, "-c", PEER_ENQUEUE, queue, str(PETAVOXEL_TASKS)],
    }
    for name, command in clients.items():
        with server(lambda port: ["node", "-e", FAUXQS % port], cwd=scratch) as aws:
            queue = aws.new_queue()
            wall, cpu = timed(partial(subprocess.run, command(queue), env=aws.env, check=True, capture_output=True))
            assert aws.counts(queue)[0] >= PETAVOXEL_TASKS
            figure = f"{wall:.1f} s ({cpu:.1f} CPU s, and the stand-in {cpu_seconds(aws.pid):.1f})"
            yield f"Enqueue {PETAVOXEL_TASKS:,} tasks on fauxqs, {name}", figure


def forge(queue: object, tasks: int, workers: int, env: dict[str, str] | None = None) -> tuple[float, ...]:
    """Runs workers of one thread through the forge. Returns its seconds, their share computing, and their CPU seconds.

    A thread that is ready but waits for a core counts as computing, since the stand-ins share the cores.
    """

    def busy_seconds(pid: int) -> float:
        threads = [task for task in Path(f"/proc/{pid}/task").iterdir() if is_compute(task)]
        return sum(int(ns) for task in threads for ns in (task / "schedstat").read_text().split()[:2]) / 1e9

    def is_compute(task: Path) -> bool:
        with contextlib.suppress(OSError):
            return (task / "comm").read_text().startswith("compute")
        return False

    reader, writer = os.pipe()
    command, started = [SKELFLEET, "work", "--queue", str(queue), "--threads", "1"], time.monotonic()
    fleet = [subprocess.Popen(command, env=env, stderr=writer) for _ in range(workers)]
    os.close(writer)
    try:
        with open(reader) as log:
            assert (
                len(list(itertools.islice((line for line in log if "forge-" in line and "done" in line), tasks)))
                == tasks
            )
            wall = time.monotonic() - started
            busy = sum(busy_seconds(worker.pid) for worker in fleet) / workers / wall
            return wall, busy, sum(cpu_seconds(worker.pid) for worker in fleet)
    finally:
        for worker in fleet:
            worker.kill()
            worker.wait()


def scaling(scratch: Path) -> Rows:
    yield HEAD
    volume, results = tiled(scratch / "volume", (3, 2, 2)), []
    for workers in (1, 2):
        queue = scratch / f"{workers}.queue"
        skelfleet("enqueue", volume, *TRACING, "--shape", "256,256,256", "-o", scratch / str(workers), "--queue", queue)
        results.append(forge(queue, 96, workers))
        yield f"Forge 96 tasks of 256³, workers: {workers}", FORGE_FIGURE.format(*results[-1])
    (wall_one, busy_one, cpu_one), (wall_two, busy_two, cpu_two) = results
    yield "Two workers against twice one, on the wall", f"{wall_one / wall_two / 2:.1%}"
    yield "The same, by share busy and CPU seconds", f"{busy_two / busy_one * cpu_one / cpu_two:.1%}"


def latency(scratch: Path) -> Rows:
    yield HEAD

    def delay(_what: str, body: bytes, forward: Forward) -> Reply:
        time.sleep(0.05)
        return forward(body)

    with moto() as aws, proxy(aws, delay) as slow:
        volume = aws.upload(tiled(scratch / "volume", (3, 3, 2)))
        for side, tasks in [(512, 18), (256, 144)]:
            queue, flags = aws.new_queue(), ("--shape", f"{side},{side},{side}", "-o", f"{volume}/{side}")
            skelfleet("enqueue", volume, *TRACING, *flags, "--queue", queue, env=aws.env)
            blocks = json.loads(skelfleet("status", flags[-1], "--json", env=aws.env))["tasks"]
            figure = FORGE_FIGURE.format(*forge(queue, blocks, 1, slow.env))
            yield f"Forge {tasks} tasks of {side}³ with 50 ms added to each request", figure


def overhead(scratch: Path) -> Rows:
    yield HEAD
    # The tasks lie beyond the cube, each in one absent chunk, so that little is left but the loop and its markers.
    volume = tiled(scratch / "volume", (1, 1, 1), [1024] * 3)
    for side in (1, 7, 15):
        flags = [f"--{axis}range=600,{600 + 2 * side}" for axis in "xyz"]
        flags += ["--shape=2,2,2", "--threads=1", f"--out={scratch / str(side)}"]
        wall, cpu = timed(partial(skelfleet, "run", volume, *flags))
        yield f"`run`, empty tasks: {side**3:,}", f"{wall:.2f} s ({cpu:.2f} CPU s)"


def throttling(scratch: Path) -> Rows:
    free = Store(small_chunks())
    free.work_off(scratch / "free")
    yield (
        "the store's rate, of the demand",
        "requests a second",
        "share of that reached",
        "503s a chunk",
        "chunks served",
    )
    yield "no limit", f"{free.chunks_a_second():.0f}", "", 0, len(free.served)
    for share in (4, 16):
        store = Store(free.files, free.chunks_a_second() / share)
        store.work_off(scratch / str(share))
        reached, refused = store.chunks_a_second() / store.rate, store.refused / len(store.served)
        yield f"1/{share}", f"{store.rate:.0f}", f"{reached:.0%}", f"{refused:.2f}", len(store.served)


if __name__ == "__main__":
    print_tables(enqueue, sqs, scaling, latency, overhead, throttling)
