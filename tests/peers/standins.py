"""SQS and S3 on loopback, for tests and benchmarks. Nothing here can reach AWS."""

import contextlib
import http.client
import http.server
import os
import socket
import ssl
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3

ROOT = Path(__file__).resolve().parents[2]
SKELFLEET = os.environ.get("SKELFLEET", str(ROOT / "target/release/skelfleet"))
DATA = Path(os.environ.get("SHARED", ROOT.parent / "shared"), "data")
SECRETS = {
    "AWS_ACCESS_KEY_ID": "dummy-key-id",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
    "AWS_SESSION_TOKEN": "dummy-session-token",
}


@dataclass(frozen=True)
class Endpoint:
    port: int
    pid: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self) -> dict[str, str]:
        """The environment of a process that uses only this endpoint."""
        ours = {"AWS_ENDPOINT_URL": self.url, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        files = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        return {k: v for k, v in os.environ.items() if not k.startswith("AWS_")} | ours | files | SECRETS

    def client(self, service: str) -> Any:
        credentials = {name.lower(): value for name, value in SECRETS.items()}
        return boto3.client(service, endpoint_url=self.url, region_name="us-east-1", **credentials)

    def new_queue(self) -> str:
        name = uuid.uuid4().hex
        self.client("sqs").create_queue(QueueName=name)
        return f"sqs://{name}"

    def counts(self, queue: str) -> tuple[int, int]:
        """The visible and the hidden messages."""
        sqs, names = self.client("sqs"), ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        url = sqs.get_queue_url(QueueName=queue.removeprefix("sqs://"))["QueueUrl"]
        found = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=names)["Attributes"]
        return int(found[names[0]]), int(found[names[1]])

    def upload(self, volume: Path, bucket: str = "") -> str:
        """Copies a precomputed volume to a new bucket, as CloudVolume would store it there."""
        s3, bucket = self.client("s3"), bucket or uuid.uuid4().hex
        s3.create_bucket(Bucket=bucket)
        for file in filter(Path.is_file, volume.rglob("*")):
            key = f"volume/{file.relative_to(volume)}".removesuffix(".gz")
            encoding = {"ContentEncoding": "gzip"} if file.suffix == ".gz" else {}
            s3.put_object(Bucket=bucket, Key=key, Body=file.read_bytes(), **encoding)
        return f"s3://{bucket}/volume"

    def download(self, folder: str) -> dict[str, bytes]:
        s3, (bucket, prefix) = self.client("s3"), f"{folder}/".removeprefix("s3://").split("/", 1)
        pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        keys = [entry["Key"] for page in pages for entry in page.get("Contents", [])]
        return {key.removeprefix(prefix): s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}


@contextlib.contextmanager
def server(command: Callable[[int], list[str]], **options: Any) -> Iterator[Endpoint]:
    """Runs a command that listens on the port that it is given."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(command(port), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            assert process.poll() is None, f"{command(port)} did not start"
            yield Endpoint(port, process.pid)
        finally:
            process.kill()


def moto() -> contextlib.AbstractContextManager[Endpoint]:
    return server(lambda port: [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)])


Reply = tuple[int, dict[str, str], bytes]
Forward = Callable[[bytes], Reply]


@contextlib.contextmanager
def proxy(
    target: Endpoint, handle: Callable[[str, bytes, Forward], Reply], tls: ssl.SSLContext | None = None
) -> Iterator[Endpoint]:
    """Passes each request to `handle`: its SQS action or its method and path, its body, and a way to send it on."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def forward(self, body: bytes) -> Reply:
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", target.port)) as connection:
                headers = {name.lower(): value for name, value in self.headers.items()}
                connection.request(self.command, self.path, body, headers | {"content-length": str(len(body))})
                reply = connection.getresponse()
                return reply.status, {name.lower(): value for name, value in reply.getheaders()}, reply.read()

        def relay(self) -> None:
            what = self.headers.get("X-Amz-Target", f"{self.command} {self.path}")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = handle(what, body, self.forward)
            if self.command != "HEAD":
                headers["content-length"] = str(len(body))
            self.send_response_only(status)
            for name, value in headers.items():
                if name not in ("connection", "transfer-encoding"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 512

        def handle_error(self, *arguments: Any) -> None:
            # Clients are killed on purpose.
            if not isinstance(sys.exception(), ConnectionError | ssl.SSLError):
                super().handle_error(*arguments)

    with Server(("127.0.0.1", 0), Handler) as listener:
        if tls:
            listener.socket = tls.wrap_socket(listener.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield Endpoint(listener.server_address[1], os.getpid())
        finally:
            listener.shutdown()


def skelfleet(*arguments: object, env: dict[str, str] | None = None) -> str:
    """Runs a command that must succeed, and returns all that it printed."""
    command = [SKELFLEET, *map(str, arguments)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900, check=False)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout + done.stderr


def refusal(*arguments: object, env: dict[str, str]) -> str:
    """Runs a command that must fail and show no secret, and returns all that it printed."""
    command = [SKELFLEET, *map(str, arguments)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 1, done
    assert not any(secret in done.stdout + done.stderr for secret in SECRETS.values())
    return done.stdout + done.stderr


def result(files: Path | dict[str, bytes]) -> dict[str, bytes]:
    """A skeleton folder's files, less the job's own records."""
    if isinstance(files, Path):
        files = {str(file.relative_to(files)): file.read_bytes() for file in files.rglob("*") if file.is_file()}
    assert "info" in files and any(name.endswith(".shard") for name in files)
    return {name: it for name, it in files.items() if not name.startswith(("job.json", "report.json", "state/"))}


def headers_of(forward: Forward) -> Any:
    """Those of the request that `forward` would send on."""
    return forward.__self__.headers  # type: ignore[attr-defined]


def cpu_seconds(pid: int) -> float:
    """What a running process has used, in all its threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
