"""Fills corpus/ with a tiny volume in every form, laid out as each target takes it."""

import json
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "volume/tests/fixtures"))

from forms import FORMS
from generate import neurites

SHAPE = (18, 9, 3)
METADATA = ("info", "zarr.json", ".zarray", "attributes.json")


def save(target: str, name: str, contents: bytes) -> None:
    (HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
    (HERE / "corpus" / target / name).write_bytes(contents)


with tempfile.TemporaryDirectory() as scratch:
    for form, write in FORMS.items():
        path = Path(scratch, form)
        write(path, neurites()[:54:3, 9:45:4, 6:15:3], SHAPE)
        if path.is_file():
            target = {".ckl": "crackle", ".cpso": "compresso"}.get(path.suffix, "file")
            save(target, form, path.read_bytes())
        elif form.endswith("slices"):
            save("file", form, min(path.iterdir()).read_bytes())
        elif "pyramid" not in form:
            metadata = next(name for name in METADATA if (path / name).exists())
            chunk = next(file for file in path.rglob("*") if file.is_file() and file.name[0].isdigit())
            lines = [metadata, json.dumps(json.loads((path / metadata).read_text())), str(chunk.relative_to(path)), ""]
            save("folder", form, "\n".join(lines).encode() + chunk.read_bytes())
            if blocks := {"cseg-plain": (8, 8, 8), "cseg-odd-blocks": (5, 16, 3)}.get(form):
                save("compressed_segmentation", form, bytes([*SHAPE, *blocks, 4]) + chunk.read_bytes())
