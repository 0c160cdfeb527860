"""Volumes in S3's stand-in, written there by CloudVolume itself or copied from a folder."""

import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from standins import ROOT, SECRETS, SKELFLEET, Endpoint, Forward, Reply, moto, proxy, skelfleet

FLAGS = ["--resolution", "16,16,40", "--shape", "40,40,40", "--min-cable-length", "100"]
COPY = """
import os, sys, cloudfiles.paths
cloudfiles.paths.add_alias("standin", f"s3://{os.environ['AWS_ENDPOINT_URL']}/")
from cloudvolume import CloudVolume
source = CloudVolume(sys.argv[1], progress=False)
copy = CloudVolume(sys.argv[2], info=source.info, compress=sys.argv[3], progress=False)
copy.commit_info()
copy[:, :, :] = source[:, :, :]
"""


@pytest.fixture(scope="module")
def s3() -> Iterator[Endpoint]:
    with moto() as endpoint:
        endpoint.client("s3").create_bucket(Bucket="inputs")
        yield endpoint


@pytest.fixture(scope="module")
def forms(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("forms")
    with tarfile.open(ROOT / "volume/tests/fixtures/forms.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    skelfleet("run", folder / "raw", "-o", folder / "expected", *FLAGS)
    return folder


def shards(folder: Path) -> list[bytes]:
    found = [file.read_bytes() for file in sorted(folder.glob("*.shard"))]
    assert found
    return found


def test_the_store_conforms(s3: Endpoint) -> None:
    command = "cargo test --workspace --locked --test store -- --ignored --exact conformance::s3_conforms"
    assert b"1 passed" in subprocess.check_output(command.split(), cwd=ROOT, env=s3.env)


@pytest.mark.parametrize("encoding", ["gzip", "br", "zstd"])
def test_content_encoding_as_cloudvolume_writes_it(s3: Endpoint, forms: Path, tmp_path: Path, encoding: str) -> None:
    urls = [(forms / "cseg-gzip").as_uri(), f"standin://inputs/{encoding}"]
    subprocess.run([sys.executable, "-c", COPY, *urls, encoding], env=s3.env | {"HOME": str(tmp_path)}, check=True)
    chunk = s3.client("s3").head_object(Bucket="inputs", Key=f"{encoding}/16_16_40/0-32_0-32_0-16")
    assert chunk["ContentEncoding"] == encoding
    skelfleet("run", f"precomputed://s3://inputs/{encoding}", "-o", tmp_path / "out", *FLAGS, env=s3.env)
    assert shards(tmp_path / "out") == shards(forms / "expected")


@pytest.mark.parametrize("form", ["sharded-murmur", "v3-sharded.zarr", "gzip.n5"])
def test_a_copied_folder(s3: Endpoint, forms: Path, form: str) -> None:
    volume = s3.upload(forms / form)
    skelfleet("run", volume, *FLAGS, env=s3.env)
    out = s3.download(volume + (".skeletons" if "." in form else "/skeletons_mip_0"))
    assert [out[name] for name in sorted(out) if name.endswith(".shard") and "/" not in name] == shards(
        forms / "expected"
    )


def test_a_bucket_that_can_only_be_read_asks_for_an_output_before_any_work(s3: Endpoint, forms: Path) -> None:
    volume, requests = s3.upload(forms / "cseg-gzip"), []

    def refuse_writes(what: str, body: bytes, forward: Forward) -> Reply:
        requests.append(what)
        echo = f"<Error><Code>AccessDenied</Code><Request>{SECRETS}</Request></Error>".encode()
        return (403, {}, echo) if what.startswith("PUT") else forward(body)

    with proxy(s3, refuse_writes) as guarded:
        done = subprocess.run([SKELFLEET, "run", volume], env=guarded.env, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "--out must name a folder that can be written to" in done.stderr
    assert "dummy" not in done.stderr and not any("0-32" in what for what in requests)
