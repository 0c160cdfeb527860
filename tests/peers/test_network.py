"""Throttling, TLS, a proxy, `aws login`, and Google Batch, all on loopback."""

import contextlib
import hashlib
import json
import os
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pytest
import trustme
from google_cloud import as_google
from standins import (
    DATA,
    ROOT,
    SECRETS,
    SKELFLEET,
    Endpoint,
    Forward,
    Reply,
    headers_of,
    moto,
    proxy,
    refusal,
    result,
    skelfleet,
)
from throttling import Store, small_chunks

JOB = ("--shape", "128,128,128")


@pytest.fixture(scope="module")
def aws() -> Iterator[Endpoint]:
    with moto() as endpoint:
        endpoint.upload(DATA / "fib25", bucket="lab")
        yield endpoint


@pytest.fixture(scope="module")
def expected(tmp_path_factory: pytest.TempPathFactory) -> dict[str, bytes]:
    skelfleet("run", DATA / "fib25", *JOB, "-o", out := tmp_path_factory.mktemp("run"))
    return result(out)


def test_workers_on_a_throttled_store_lose_nothing(tmp_path: Path) -> None:
    free = Store(small_chunks())
    free.work_off(tmp_path / "free")
    throttled = Store(free.files, free.chunks_a_second() / 4)
    throttled.work_off(tmp_path / "throttled")
    assert result(tmp_path / "throttled/out") == result(tmp_path / "free/out")
    report = json.loads((tmp_path / "throttled/out/report.json").read_text())
    # The plan also asks once for each chunk's version.
    needed = report["usage"]["input"]["gets"] - (len(free.files) - 1)
    assert throttled.refused > 0 and len(throttled.served) < 1.05 * needed


def test_status_tells_a_workers_last_error(aws: Endpoint) -> None:
    queue, out = aws.new_queue(), "s3://lab/stuck"
    skelfleet("enqueue", "s3://lab/volume", *JOB, "-o", out, "--queue", queue, env=aws.env)
    assert f"skelfleet work --queue {queue}" in skelfleet("status", out, env=aws.env)

    def break_a_chunk(what: str, body: bytes, forward: Forward) -> Reply:
        return (500, {}, b"") if what.startswith("GET") and "/3000-3064_2000-2064_1500" in what else forward(body)

    with proxy(aws, break_a_chunk) as broken:
        command = [SKELFLEET, "work", "--queue", queue]
        with subprocess.Popen(command, env=broken.env, stderr=subprocess.PIPE, text=True) as worker:
            assert any("will try again" in line for line in worker.stderr or [])
            worker.terminate()
    said = skelfleet("status", out, env=aws.env)
    assert "A worker last reported" in said and "after: cannot read s3://lab/volume/" in said, said


def test_a_queue_with_a_tight_redrive_policy_keeps_its_advance_message(aws: Endpoint) -> None:
    queue, dead, sqs, out = aws.new_queue(), aws.new_queue(), aws.client("sqs"), "s3://lab/redriven"
    url = sqs.get_queue_url(QueueName=queue.removeprefix("sqs://"))["QueueUrl"]
    policy = {
        "deadLetterTargetArn": dead.replace("sqs://", "arn:aws:sqs:us-east-1:123456789012:"),
        "maxReceiveCount": 4,
    }
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"RedrivePolicy": json.dumps(policy)})
    skelfleet("enqueue", "s3://lab/volume", *JOB, "-o", out, "--queue", queue, env=aws.env)
    skelfleet("work", "--queue", queue, "--exit-when-done", env=aws.env)
    assert aws.counts(dead) == (0, 0) and "info" in aws.download(out)


def test_a_queue_on_sqs_refuses_paths_on_this_machine(aws: Endpoint, tmp_path: Path) -> None:
    job = (DATA / "fib25", "--queue", aws.new_queue())
    for out in (tmp_path / "out", "s3://lab/local"):
        assert all("--shared-disk" in refusal(it, *job, "-o", out, env=aws.env) for it in ("doctor", "enqueue"))
    skelfleet("enqueue", *job, "-o", tmp_path / "out", "--shared-disk", env=aws.env)


def test_a_profile_from_aws_login_signs_requests(aws: Endpoint, tmp_path: Path) -> None:
    session, keys = "arn:aws:iam::123456789012:user/lab", []
    token = {
        "accessKeyId": "login-key",
        "secretAccessKey": "dummy",
        "sessionToken": "dummy",
        "accountId": "123456789012",
    }
    cached = dict.fromkeys(("refreshToken", "idToken", "clientId", "dpopKey"), "dummy") | {"tokenType": "aws_sigv4"}
    file = tmp_path / f"{hashlib.sha256(session.encode()).hexdigest()}.json"
    file.write_text(json.dumps(cached | {"accessToken": token | {"expiresAt": "2999-01-01T00:00:00Z"}}))
    (tmp_path / "config").write_text(f"[default]\nlogin_session = {session}\nregion = us-east-1\n")

    def note_key(what: str, body: bytes, forward: Forward) -> Reply:
        keys.append(headers_of(forward)["authorization"])
        return forward(body)

    with proxy(aws, note_key) as noting:
        env = {name: value for name, value in noting.env.items() if name not in SECRETS}
        env |= {"AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_LOGIN_CACHE_DIRECTORY": str(tmp_path)}
        skelfleet("prepare", "s3://lab/volume", "-o", "s3://lab/login", env=env)
    assert keys and all("Credential=login-key/" in key for key in keys)


@contextlib.contextmanager
def tunnel(port: int) -> Iterator[str]:
    """The URL of a proxy that answers every CONNECT with this port of loopback."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            assert self.rfile.readline().startswith(b"CONNECT localhost:")
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(ConnectionError):
                other = {far: self.connection, self.connection: far}
                while data := (end := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[end].sendall(data)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 512

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_a_job_runs_over_tls_and_through_a_proxy(aws: Endpoint, expected: dict[str, bytes], tmp_path: Path) -> None:
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    # Nothing listens there, so only the proxy leads to the services.
    closed = socket.socket()
    closed.bind(("127.0.0.1", 0))
    host, queue, out = f"localhost:{closed.getsockname()[1]}", aws.new_queue(), "s3://lab/proxied"

    def with_registry(what: str, body: bytes, forward: Forward) -> Reply:
        if what.startswith("GET /token?"):
            return 200, {}, b'{"token": "anyone"}'
        if not what.startswith("HEAD /v2/"):
            return forward(body)
        if what == "HEAD /v2/lab/public/manifests/1" and headers_of(forward)["authorization"] == "Bearer anyone":
            return 200, {}, b""
        return 401, {"www-authenticate": f'Bearer realm="https://{host}/token",service="lab"'}, b""

    with closed, proxy(aws, with_registry, tls) as secure, tunnel(secure.port) as url:
        env = {name: value for name, value in aws.env.items() if name.upper() not in ("NO_PROXY", "SSL_CERT_DIR")}
        env |= {"AWS_ENDPOINT_URL": f"https://{host}", "HTTPS_PROXY": url}
        job = ("s3://lab/volume", *JOB, "-o", out, "--queue", queue)
        assert "UnknownIssuer" in refusal("enqueue", *job, env=env)
        env["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
        skelfleet("enqueue", *job, env=env)
        skelfleet("work", "--queue", queue, "--exit-when-done", env=env)
        assert result(aws.download(out)) == expected

        sqs = aws.client("sqs")
        tags = dict.fromkeys(("version", "max-workers", "threads"), "1") | dict.fromkeys(
            ("memory-mib", "disk-mib"), "9999"
        )
        tags |= {"target": "fargate", "service": "arn:service/a/b", "output:0": "s3://lab"}
        for name, words in [("public", "ok    image"), ("private", "is not public")]:
            named = {f"skelfleet:{key}": it for key, it in (tags | {"image": f"{host}/lab/{name}:1"}).items()}
            sqs.tag_queue(QueueUrl=sqs.get_queue_url(QueueName=queue.removeprefix("sqs://"))["QueueUrl"], Tags=named)
            assert words in refusal("doctor", *job, env=env)


def test_google_batch_finishes_with_a_machine_preempted_and_one_never_started(
    aws: Endpoint, expected: dict[str, bytes], tmp_path: Path
) -> None:
    gcloud, out = tmp_path / "gcloud", "gs://lab/it's $HOME"
    gcloud.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{Path(__file__).with_name("google_cloud.py")}" "$@"\n')
    gcloud.chmod(0o755)
    with proxy(aws, partial(as_google, aws)) as google:
        env = aws.env | {"STORAGE_EMULATOR_HOST": google.url, "SKELFLEET": SKELFLEET}
        env["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
        submit = [ROOT / "infra/google/submit.py", "--region", "us-central1", "--image", "lab/skelfleet:1"]
        submit += ["--service-account", "lab@lab.example", "--", "gs://lab/volume", *JOB, "-o", out, "--vcpus", "12"]
        subprocess.run(submit, env=env, cwd=tmp_path, check=True)
        job = json.loads((tmp_path / "batch.json").read_text())
        (group,), (machine,) = job["taskGroups"], job["allocationPolicy"]["instances"]
        task = group["taskSpec"]
        assert (group["taskCount"], group["parallelism"], machine["policy"]["provisioningModel"]) == ("3", "3", "SPOT")

        def start(index: int) -> subprocess.Popen[str]:
            variables = task["environment"]["variables"] | {"BATCH_TASK_INDEX": str(index), "BATCH_TASK_COUNT": "3"}
            command = [SKELFLEET, *task["runnables"][0]["container"]["commands"], "--lease-sec", "2"]
            return subprocess.Popen(command, env=env | variables | {"SKELFLEET_LOG_LEVEL": "warn"}, text=True)

        with start(1) as preempted:
            time.sleep(1)
            preempted.terminate()
        assert preempted.returncode in task["lifecyclePolicies"][0]["actionCondition"]["exitCodes"]
        assert [worker.wait(timeout=120) for worker in [start(1), start(2)]] == [0, 0]
        assert result(aws.download(out.replace("gs:", "s3:"))) == expected
        assert "done already" in subprocess.check_output(submit, env=env, cwd=tmp_path, text=True)
