"""Estimates against real runs, and the price of a petavoxel. Run it with the Python of the peers.

cost.py accuracy [SEEDS] [WORD]    only the cases whose name holds WORD
cost.py petavoxel SECONDS          the CPU seconds of one task of 512³
"""

import itertools
import json
import math
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from measuring import cpu

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/peers"))
from standins import DATA, SKELFLEET

TRACING = "--scale 1.5 --const 300"
PETAVOXEL = {
    "sharded": "--sharded-input",
    "128×128×64 chunks": "",
    "sharded, on vCPUs as fast as this machine's": "--sharded-input --speed-factor 1",
    "sharded, on x86": "--sharded-input --target fargate-spot-x86",
    "sharded, on Lambda": "--sharded-input --target lambda",
    "sharded, in Google Cloud": "--sharded-input --google-input",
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


def requests(counts: Any) -> float:
    return float(sum(counts[side][kind] for side in ("input", "output") for kind in ("gets", "puts", "lists")))


def accuracy(seeds: str = "3", word: str = "") -> None:
    print("| volume | tasks | real CPU s | estimated / real CPU | intervals that cover | estimated / real requests |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        cases = {
            "cortex, mip 2, 64³": (DATA / "pinky40", f"--mip 2 --shape 64,64,64 {TRACING}"),
            "cortex, mip 2, 128³": (DATA / "pinky40", "--mip 2 --shape 128,128,128"),
            "cortex, mip 1, 200×200×100": (DATA / "pinky40", f"--mip 1 --shape 200,200,100 {TRACING}"),
            "cortex, mip 0, 256³": (DATA / "pinky40", f"--shape 256,256,256 {TRACING}"),
            "fly, 64³": (DATA / "fib25", "--shape 64,64,64"),
            "fly, 100³": (DATA / "fib25", "--shape 100,100,100"),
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
            counted = statistics.mean(map(requests, tries)) / requests(report["usage"])
            covered = sum(low <= real / 3600 <= high for low, high in (one["cpu_hours_interval"] for one in tries))
            cells = [name, report["forge_tasks"], f"{real:.1f}", f"{min(ratios):.2f} to {max(ratios):.2f}"]
            print("|", " | ".join(map(str, [*cells, f"{covered} of {seeds}", f"{counted:.3f}"])), "|", flush=True)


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
        case ["petavoxel", seconds]:
            petavoxel(seconds)
        case _:
            sys.exit(__doc__)
