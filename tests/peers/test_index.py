"""CloudVolume finds our skeletons through the `.spatial` files and through `index.sqlite`."""

import json
import shutil

import numpy as np
import pytest
from cloudvolume import Bbox, CloudVolume
from standins import DATA, skelfleet


@pytest.mark.parametrize("resolution", [[10, 10, 10], [10.25, 9.3, 10]])
def test_boxes_and_labels(tmp_path, resolution):
    volume = shutil.copytree(DATA / "fib25", tmp_path / "volume", copy_function=shutil.copyfile)
    volume.chmod(0o755)
    info = json.loads((volume / "info").read_text())
    info["scales"][0]["resolution"] = resolution
    (volume / "info").write_text(json.dumps(info))
    skelfleet("run", volume, "--shape", "128,100,64")
    out = volume / "skeletons_mip_0"

    plain = CloudVolume(f"file://{volume}", progress=False).skeleton
    indexed = CloudVolume(f"file://{volume}", progress=False, spatial_index_db=f"sqlite://{out}/index.sqlite").skeleton
    files, rows = (source.spatial_index.file_locations_per_label() for source in (plain, indexed))
    assert len(files) == json.loads((out / "report.json").read_text())["result"]["skeletons"] > 50
    assert {label: sorted(names) for label, names in rows.items()} == {k: sorted(v) for k, v in files.items()}
    assert set(indexed.spatial_index.query(indexed.spatial_index.physical_bounds).tolist()) == files.keys()

    vertices = {label: plain.get(label).vertices for label in files}
    for label in list(files)[:10]:
        box = indexed.spatial_index.get_bbox(label)
        assert (box.minpt <= vertices[label]).all() and (vertices[label] <= box.maxpt).all()

        low, high = (np.round(vertices[label][0]).astype(int) + shift for shift in (-150, 150))
        inside = {other for other, at in vertices.items() if ((low <= at) & (at <= high)).all(axis=1).any()}
        ours = set(map(int, skelfleet("query", out, "--bbox", ",".join(map(str, [*low, *high]))).split()))
        assert inside <= ours < files.keys()
        # CloudVolume lists each label whose box meets this one.
        assert ours <= set(plain.spatial_index.query(Bbox(low, high)))
