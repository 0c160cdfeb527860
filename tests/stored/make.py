"""Makes the archive of what one release stores, for tests/cli/stored.rs.

    make.py SKELFLEET ARCHIVE.tar.gz

Run it once, with the binary of the release, and never again for that archive. In the archive, the folder that the
jobs ran in is written as /stored.
"""

import gzip
import json
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

SIZE, VOXEL = (96, 64, 64), (200, 200, 200)


def write_volume(folder: Path) -> None:
    """Label 1 is a soma with two neurites, label 2 a tube with a side branch, and the last label a plain tube."""
    x, y, z = np.indices(SIZE)
    labels = np.zeros(SIZE, "u8")
    labels[(x - 44) ** 2 + (y - 30) ** 2 + (z - 32) ** 2 <= 20**2] = 1
    labels[(y - 30) ** 2 + (z - 32) ** 2 <= 2**2] = 1
    labels[:, 56:60, 4:8] = labels[60:64, 56:60, 8:40] = 2
    labels[(y - 4 - x / 16) ** 2 + (z - 58) ** 2 <= 2**2] = 2**64 - 1
    scale = {"key": "0", "encoding": "raw", "chunk_sizes": [SIZE], "resolution": VOXEL, "size": SIZE}
    info = {"type": "segmentation", "data_type": "uint64", "num_channels": 1, "scales": [scale]}
    (folder / "0").mkdir(parents=True)
    (folder / "info").write_text(json.dumps(info))
    (folder / "0/0-96_0-64_0-64.gz").write_bytes(gzip.compress(labels.tobytes("F")))


def run_jobs(program: Path, folder: Path) -> None:
    def skelfleet(line: str) -> str:
        return subprocess.check_output([program, *line.split()], cwd=folder, text=True)

    job = "volume --shape 48,32,64 -o"
    skelfleet(f"run {job} done --keep-fragments")
    skelfleet("export done --swc swc")
    (folder / "query.txt").write_text(skelfleet(f"query done --label 1,2,{2**64 - 1}"))
    skelfleet(f"prepare {job} half-forged")
    skelfleet("work --job half-forged --phase forge --part 0/2")
    skelfleet(f"prepare {job} half-merged")
    for phase in ("forge", "plan", "merge"):
        skelfleet(f"work --job half-merged --phase {phase}")
    skelfleet(f"enqueue {job} queued --queue queue.db --budget 5")


def rename_folder(folder: Path) -> None:
    for path in folder.rglob("*.json"):
        path.write_text(path.read_text().replace(str(folder), "/stored"))
    with closing(sqlite3.connect(folder / "queue.db", isolation_level=None)) as queue:
        queue.execute("UPDATE messages SET body = replace(body, ?, '/stored')", [str(folder)])
        queue.execute("VACUUM")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sys.argv[2], "w:gz") as archive:
        write_volume(Path(scratch, "volume"))
        run_jobs(Path(sys.argv[1]).resolve(), Path(scratch))
        rename_folder(Path(scratch))
        archive.add(scratch, ".")
