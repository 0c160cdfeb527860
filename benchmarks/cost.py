"""Estimates against real runs, and the price of a petavoxel. Run it with the Python of the peers.

cost.py accuracy [SEEDS] [WORD]    only the cases whose name holds WORD
cost.py blocks                     a what-if's GETs, beside those of blocks that each run alone
cost.py tissue                     what a what-if assumes of cortex
cost.py petavoxel SECONDS          the CPU seconds of one task of 512³
"""

import itertools
import json
import math
import statistics
import struct
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore
from cloudvolume import CloudVolume
from measuring import cpu

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/peers"))
from standins import DATA, SKELFLEET, Endpoint, Forward, Reply, headers_of, proxy

TRACING = "--scale 1.5 --const 300"
PETAVOXEL = {
    "sharded": "--sharded-input",
    "128×128×64 chunks": "",
    "sharded, on vCPUs as fast as this machine's": "--sharded-input --speed-factor 1",
    "sharded, on x86": "--sharded-input --target fargate-spot-x86",
    "sharded, on Lambda": "--sharded-input --target lambda",
    "sharded, in Google Cloud, on Google Batch": "--sharded-input --google-input",
    "the same, read from AWS": "--sharded-input --google-input --target fargate-spot-arm",
    "sharded, an update after 1,000 edits": "--sharded-input --edits 1000",
}


def output(*words: object) -> str:
    return subprocess.run([SKELFLEET, *map(str, words)], check=True, capture_output=True, text=True).stdout


def estimate(*words: object) -> Any:
    return json.loads(output("estimate", "--json", *words))


def sparse(folder: Path) -> Path:
    """320 chunks, of which 32, in three spots, are cortex. The others are absent."""
    info = json.loads((DATA / "pinky40/info").read_text())
    scale = info["scales"][1]
    sides = scale["chunk_sizes"][0]
    chunks = iter(sorted((DATA / "pinky40" / scale["key"]).iterdir()))
    (folder / "0").mkdir(parents=True)
    for corner, shape in [((1, 1, 0), (2, 2, 4)), ((5, 2, 2), (2, 2, 3)), ((3, 6, 1), (2, 1, 2))]:
        for place in itertools.product(*(range(corner[axis], corner[axis] + shape[axis]) for axis in range(3))):
            name = "_".join(f"{at * side}-{(at + 1) * side}" for at, side in zip(place, sides, strict=True))
            (folder / "0" / f"{name}.gz").write_bytes(next(chunks).read_bytes())
    (folder / "info").write_text(json.dumps(info | {"scales": [scale | {"key": "0", "size": [2048, 2048, 320]}]}))
    return folder


def requests(counts: Any, kind: str) -> float:
    return float(counts["input"][kind] + counts["output"][kind])


def tiled(folder: Path, side: int, chunk: list[int], sharding: dict[str, object] | None = None) -> Path:
    """A cube of cortex at mip 2, mirrored at its faces until it is large enough."""
    labels = np.asarray(CloudVolume((DATA / "pinky40").as_uri(), mip=2, progress=False)[:], "u4")[..., 0]
    labels = np.pad(labels, [(0, max(side - size, 0)) for size in labels.shape], "symmetric")[:side, :side, :side]
    scale = {
        "size": [side] * 3,
        "chunk_size": chunk,
        "resolution": [32, 32, 40],
        "encoding": "raw",
        "sharding": sharding,
    }
    layer = {"type": "segmentation", "data_type": "uint32", "num_channels": 1}
    spec = {"driver": "neuroglancer_precomputed", "kvstore": folder.as_uri(), "multiscale_metadata": layer}
    spec |= {"scale_metadata": scale, "context": {"file_io_sync": False}}
    tensorstore.open(spec, create=True).result()[..., 0] = labels
    return folder


def serve_ranges(what: str, body: bytes, forward: Forward) -> Reply:
    (method, name), asked = what.split(), headers_of(forward)["range"]
    if not (file := Path(name)).is_file():
        return 404, {}, b""
    size = file.stat().st_size
    first, last = map(int, asked.removeprefix("bytes=").split("-")) if asked else (0, size - 1)
    last = min(last, size - 1)
    headers = {"content-length": str(size), "content-range": f"bytes {first}-{last}/{size}", "etag": '"1"'}
    content = np.fromfile(file, "u1", last + 1 - first, offset=first).tobytes() if method == "GET" else b""
    return 206 if asked else 200, headers, content


def blocks() -> None:
    """A petavoxel's layout at an eighth of its size: 128 chunks a cutout, and in shards of that size.

    The smaller job has its own blocks, and the larger a petavoxel's.
    """
    print("| input | cutouts | block | GETs | what-if / real | reads a chunk | the same on one machine |")
    print("|---|---|---|---|---|---|---|")
    sharding = {"@type": "neuroglancer_uint64_sharded_v1", "hash": "identity", "preshift_bits": 7, "minishard_bits": 0}
    for is_sharded, side in itertools.product((True, False), (320, 640)):
        with tempfile.TemporaryDirectory() as scratch, proxy(Endpoint(0, 0), serve_ranges) as server:
            out, shards = Path(scratch, "out"), sharding | {"shard_bits": 12} if is_sharded else None
            volume = tiled(Path(scratch, "volume"), side, [16, 16, 8], shards)
            job = [f"{server.url}{volume}" if is_sharded else volume, "--shape", "64,64,64"]
            job += ["--block", "4,4,2"] * (side > 320)
            what_if = ["--size", f"{side},{side},{side}", *job[1:], "--chunk-size", "16,16,8", "--task-seconds", 1]
            expected = estimate(*what_if, "--vcpus", 4, *["--sharded-input"] * is_sharded)
            output("prepare", *job, "-o", out)
            for part in range(expected["blocks"]):
                output("work", "--job", out, "--phase", "forge", "--part", f"{part}/{expected['blocks']}")
            real = json.loads(output("status", out, "--json"))["usage"]["input"]
            # Each process also reads the volume's info.
            gets, block = real["gets"] - expected["blocks"], json.loads((out / "job.json").read_text())["spec"]["block"]
            output("run", *job, "-o", out.with_name("alone"))
            alone = json.loads(out.with_name("alone").joinpath("report.json").read_text())["usage"]["input"]
            cells = ["sharded" if is_sharded else "chunks", expected["tasks"], "×".join(map(str, block)), f"{gets:,}"]
            cells += [f"{expected['input']['gets'] / gets:.3f}"]
            cells += [f"{it['bytes_read'] / (4 * side**3):.2f}" for it in (real, alone)]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


def tissue() -> None:
    """The sample is a quarter of a usual cutout. Faces add pieces, so it runs as cutouts of two smaller sizes, and the
    amounts for 512³ follow from a line in 1 / side."""
    rows = {}
    for side in (128, 256):
        with tempfile.TemporaryDirectory() as out:
            job = [DATA / "pinky40", "--mip", 2, "--shape", f"{side},{side},{side}", "--threads", 1]
            output("run", *job, "--keep-fragments", "-o", out)
            report, files = json.loads(Path(out, "report.json").read_text()), list(Path(out).rglob("*.frag"))
            unpacked, records = np.sum([struct.unpack_from("<QQ", file.read_bytes(), 32) for file in files], axis=0)
            seconds, result = report["usage"]["seconds"], report["result"]
            amounts = [
                sum(file.stat().st_size for file in files),
                unpacked,
                records,
                result["skeletons"],
                result["bytes"],
            ]
            amounts += [
                report["usage"]["input"]["bytes_read"],
                seconds["decode"] + seconds["skeletonize"],
                seconds["merge"],
            ]
            rows[side] = 4 * np.array(amounts)
    rows[512] = 1.5 * rows[256] - 0.5 * rows[128]
    print(
        "| side | fragment bytes | unpacked | records | skeletons | their bytes | input bytes | forge, s | merge, s |"
    )
    print("|---" * 9 + "|")
    for side, amounts in rows.items():
        print(f"| {side} |", " | ".join(f"{amount:.3g}" for amount in amounts), "|")


def accuracy(seeds: str = "3", word: str = "") -> None:
    print("| volume | tasks | real CPU s | estimated / real CPU | intervals that cover | GETs | PUTs | LISTs |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        cases = {
            "cortex, mip 2, 64³": (DATA / "pinky40", f"--mip 2 --shape 64,64,64 {TRACING}"),
            "cortex, mip 2, 128³": (DATA / "pinky40", "--mip 2 --shape 128,128,128"),
            "cortex, mip 1, 200×200×100": (DATA / "pinky40", f"--mip 1 --shape 200,200,100 {TRACING}"),
            "cortex, mip 0, 256³": (DATA / "pinky40", f"--shape 256,256,256 {TRACING}"),
            "fly, 64³": (DATA / "fib25", "--shape 64,64,64"),
            "fly, 100³": (DATA / "fib25", "--shape 100,100,100"),
            "fly, 32³": (DATA / "fib25", "--shape 32,32,32"),
            "90% empty": (sparse(Path(scratch, "sparse")), f"--shape 256,256,64 --fill-missing {TRACING}"),
        }
        for number, (name, (volume, flags)) in enumerate(cases.items()):
            if word not in name:
                continue
            out, job = Path(scratch, str(number)), [volume, *flags.split()]
            real = cpu(partial(output, "run", *job, "-o", out))
            report = json.loads((out / "report.json").read_text())
            # These jobs are so small that the default sample would be all of their tasks.
            third = ["--sample-tasks", math.ceil(report["forge_tasks"] / 3), "--target", "local"]
            tries = [estimate(*job, *third, "--seed", seed) for seed in range(int(seeds))]
            ratios = [3600 * one["cpu_hours"] / real for one in tries]
            counted = [
                f"{statistics.mean(requests(it, kind) for it in tries):.0f} / {requests(report['usage'], kind):.0f}"
                for kind in ("gets", "puts", "lists")
            ]
            covered = sum(low <= real / 3600 <= high for low, high in (one["cpu_hours_interval"] for one in tries))
            cells = [name, report["forge_tasks"], f"{real:.1f}", f"{min(ratios):.2f} to {max(ratios):.2f}"]
            print("|", " | ".join(map(str, [*cells, f"{covered} of {seeds}", *counted])), "|", flush=True)


def petavoxel(seconds: str) -> None:
    print("| input | total | compute | GETs | PUTs | egress | the rest | vCPUs | minutes |")
    print("|---|---|---|---|---|---|---|---|---|")
    for name, flags in PETAVOXEL.items():
        job = estimate("--size", "25000,25000,25000", "--task-seconds", seconds, *flags.split())
        items = [job["usd"][item] for item in ("compute", "gets", "puts", "egress")]
        dollars = [f"${amount:.2f}" for amount in (job["total_usd"], *items, job["total_usd"] - sum(items))]
        print("|", " | ".join([name, *dollars, str(job["vcpus"]), f"{job['wall_seconds'] / 60:.0f}"]), "|")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["accuracy", *rest]:
            accuracy(*rest)
        case ["blocks"]:
            blocks()
        case ["tissue"]:
            tissue()
        case ["petavoxel", seconds]:
            petavoxel(seconds)
        case _:
            sys.exit(__doc__)
