"""The real binary on stand-ins for SQS and S3."""

import collections
import contextlib
import itertools
import json
import queue as channels
import random
import signal
import subprocess
import threading
import time

import pytest
from standins import DATA, ROOT, SECRETS, SKELFLEET, cpu_seconds, moto, proxy, skelfleet

# 343 blocks: enough for the job to have every phase.
LARGE = ("--shape", "20,40,40", "--block", "2,1,1")
SMALL = ("--shape", "128,128,128")
PHASES = ["forge", "plan", "regroup", "collate", "merge", "spatial", "publish", "index", "finish", "advance"]


@pytest.fixture(scope="module")
def aws():
    with moto() as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def volume(aws):
    return aws.upload(DATA / "fib25")


@pytest.fixture
def start():
    """Starts processes that do not outlive the test."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, env, **options):
            process = subprocess.Popen([SKELFLEET, *arguments], env=env, text=True, **options)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        yield start


def assert_same_as_local(aws, out, flags, tmp_path):
    skelfleet("run", DATA / "fib25", *flags, "-o", tmp_path / "local")
    found = {str(file.relative_to(tmp_path / "local")): file for file in (tmp_path / "local").rglob("*")}
    local = {name: file.read_bytes() for name, file in found.items() if file.is_file() and "state/" not in name}
    files = aws.download(out)
    assert not any(secret.encode() in content for secret in SECRETS.values() for content in files.values())
    assert {name for name in files if not name.startswith("state/")} == set(local)
    assert "info" in local and any(name.endswith(".shard") for name in local)
    assert [name for name in local if files[name] != local[name] and name not in ("job.json", "report.json")] == []


def test_the_queue_conformance_suite_passes_on_sqs(aws):
    command = "cargo test --workspace --locked --test conformance -- --ignored sqs_conforms"
    assert "1 passed" in subprocess.check_output(command.split(), env=aws.env, cwd=ROOT, text=True)


def test_a_job_survives_kills_in_every_phase(aws, volume, start, tmp_path):
    queue, out, dice = aws.new_queue(), f"{volume}/chaos", random.Random(1)
    enqueue = ("enqueue", volume, *LARGE, "-o", out, "--queue", queue)

    batches, half_sent = itertools.count(), threading.Semaphore(0)

    def stall_halfway(what, body, forward):
        if not what.endswith("SendMessageBatch"):
            return forward(body)
        if next(batches) >= 17:
            time.sleep(600)
        reply = forward(body)
        half_sent.release()
        return reply

    with proxy(aws, stall_halfway) as stalling:
        first = start(*enqueue, env=stalling.env)
        assert all(half_sent.acquire(timeout=60) for _ in range(17))
        first.kill()
    assert 0 < aws.counts(queue)[0] < 343
    skelfleet(*enqueue, env=aws.env)

    starts, kills, alive = channels.Queue(), collections.Counter(), set()

    def hire():
        flags = [
            "--threads",
            "1",
            "--lease-sec",
            "3",
            "--exit-when-done",
            "--log-level",
            "debug",
            "--log-format",
            "json",
        ]
        worker = start("work", "--queue", queue, *flags, env=aws.env, stderr=subprocess.PIPE)
        alive.add(worker)

        def follow():
            for line in worker.stderr:
                if line.endswith("\n") and (entry := json.loads(line))["message"] == "starting":
                    starts.put((worker, entry["span"]["task"].split("-")[0]))

        threading.Thread(target=follow, daemon=True).start()

    for _ in range(3):
        hire()
    deadline = time.monotonic() + 600
    while any(worker.poll() is None for worker in alive):
        assert time.monotonic() < deadline, kills
        with contextlib.suppress(channels.Empty):
            worker, phase = starts.get(timeout=0.2)
            # Each phase is struck as it starts, and after that at random moments. A short one may end after one
            # kill, so the forge makes up the 40.
            is_owed = kills[phase] < (4 if phase != "forge" else 0)
            if worker in alive and (is_owed or (phase == "forge" and kills[phase] < 31 and dice.random() < 0.15)):
                time.sleep(dice.random() * 0.01 * min(kills[phase], 4))
                worker.send_signal(signal.SIGTERM if kills.total() % 2 else signal.SIGKILL)
                kills[phase] += 1
                alive.remove(worker)
                hire()

    print(f"\n{kills.total()} kills: {dict(kills)}")
    assert kills.total() >= 40 and set(kills) == set(PHASES)
    assert [worker.returncode for worker in alive] == [0, 0, 0]
    assert json.loads(skelfleet("status", out, "--json", env=aws.env))["outcome"] == "done"
    assert_same_as_local(aws, out, LARGE, tmp_path)


def test_partial_batches_and_503s_lose_nothing_and_no_secret_is_logged(aws, volume, tmp_path):
    queue, out, seen = aws.new_queue(), f"{volume}/faults", collections.Counter()

    def misbehave(what, body, forward):
        seen[what] += 1
        if seen[what] <= 2 and ("3064-3128_2064-2128_1564" in what or what.startswith("AmazonSQS")):
            return 503, {}, b""
        request = json.loads(body) if what.endswith("SendMessageBatch") else {"Entries": []}
        if len(request["Entries"]) < 2:
            return forward(body)
        failed = [
            {"Id": entry["Id"], "SenderFault": False, "Code": "InternalError"} for entry in request["Entries"][1::2]
        ]
        status, headers, reply = forward(json.dumps(request | {"Entries": request["Entries"][::2]}).encode())
        headers.pop("x-amzn-crc32", None)
        return status, headers, json.dumps(json.loads(reply) | {"Failed": failed}).encode()

    with proxy(aws, misbehave) as faulty:
        log = skelfleet("enqueue", volume, *SMALL, "-o", out, "--queue", queue, "--log-level", "trace", env=faulty.env)
        assert aws.counts(queue) == (8 + 1, 0)
        log += skelfleet("work", "--queue", queue, "--exit-when-done", "--log-level", "trace", env=faulty.env)
    assert not any(secret in log for secret in SECRETS.values())
    assert_same_as_local(aws, out, SMALL, tmp_path)


def test_sigterm_releases_every_lease_and_an_idle_worker_is_cheap(aws, volume, start):
    queue = aws.new_queue()
    worker = start("work", "--queue", queue, "--threads", "1", env=aws.env, stderr=subprocess.PIPE)
    assert "working" in worker.stderr.readline()
    before = cpu_seconds(worker.pid)
    time.sleep(5)
    idle_share = (cpu_seconds(worker.pid) - before) / 5

    skelfleet("enqueue", volume, "--shape", "64,64,64", "-o", f"{volume}/preempted", "--queue", queue, env=aws.env)
    assert any("forge-" in line for line in worker.stderr)
    signalled = time.monotonic()
    worker.terminate()
    assert worker.wait(timeout=10) == 0
    print(f"\nidle: {idle_share:.2%} of a core; exit after SIGTERM: {time.monotonic() - signalled:.2f} s")
    visible, hidden = aws.counts(queue)
    assert visible > 0 and hidden == 0
    assert idle_share < 0.01
