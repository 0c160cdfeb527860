"""Google Cloud Storage on loopback, made of S3's stand-in, and a `gcloud` that checks a job for Batch.

As a program, this is that `gcloud`. It writes the job to `batch.json`, as Batch's published types read it.
"""

import contextlib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from standins import Endpoint, Forward, Reply, headers_of, proxy


def delete_batch(aws: Endpoint, body: str) -> Reply:
    """Answers a batch of the JSON API, whose parts each delete one object."""
    s3, parts = aws.client("s3"), ""
    for name, bucket, key in re.findall(r"(?is)content-id: <(.*?)>.*?DELETE /storage/v1/b/(\S+)/o/(\S+)", body):
        s3.delete_object(Bucket=unquote(bucket), Key=unquote(key))
        parts += f"--b\r\nContent-ID: <response-{name}>\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n\r\n"
    return 200, {"content-type": "multipart/mixed; boundary=b"}, f"{parts}--b--\r\n".encode()


def as_google(aws: Endpoint, what: str, body: bytes, forward: Forward) -> Reply:
    """Passes a request on as S3 would have it. Every object must be written so that no cache keeps it."""
    if what == "POST /batch/storage/v1":
        return delete_batch(aws, body.decode())
    headers = headers_of(forward)
    if what.startswith("PUT") and headers["cache-control"] != "no-cache":
        return 400, {}, b"<Error><Code>WouldBeCached</Code></Error>"
    if headers["x-goog-if-generation-match"] == "0":
        headers["if-none-match"] = "*"
    del headers["authorization"]
    headers["authorization"] = "AWS4-HMAC-SHA256 Credential=dummy/20270101/us-east-1/s3/aws4_request"
    return forward(body)


@contextlib.contextmanager
def private_google(aws: Endpoint, folder: Path) -> Iterator[dict[str, str]]:
    """The environment of a user with a key to buckets that refuse everyone else."""

    def guard(what: str, body: bytes, forward: Forward) -> Reply:
        return as_google(aws, what, body, forward) if headers_of(forward)["authorization"] else (403, {}, b"")

    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    key = rsa.generate_private_key(65537, 2048).private_bytes(*form).decode()
    with proxy(aws, guard) as google:
        account = {"private_key": key, "private_key_id": "1", "client_email": "lab@lab.example"}
        (folder / "key.json").write_text(json.dumps(account | {"gcs_base_url": google.url}))
        yield aws.env | {"GOOGLE_SERVICE_ACCOUNT": str(folder / "key.json")}


if __name__ == "__main__":
    from google.cloud import batch_v1

    *command, name, location, config = sys.argv[1:]
    assert (command, config) == (["batch", "jobs", "submit"], "--config=-") and location.startswith("--location=")
    assert len(name) <= 63 and name.replace("-", "").isalnum() and name[0].isalpha() and name == name.lower()
    # A field or a value that Batch does not know is an error.
    Path("batch.json").write_text(
        batch_v1.Job.to_json(batch_v1.Job.from_json(sys.stdin.read()), use_integers_for_enums=False)
    )
