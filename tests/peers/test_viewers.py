"""The real Neuroglancer client shows our skeletons, and navis reads them."""

import contextlib
import io
import json
import shutil
import subprocess

import navis
import neuroglancer
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from standins import DATA, SKELFLEET, skelfleet

CHROMIUM_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
JOB = ("run", DATA / "fib25", "--shape", "128,128,128", "--cross-section", 5)


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    out = tmp_path_factory.mktemp("sharded")
    skelfleet(*JOB, "--min-shards", 2, "-o", out)
    return out


def measures(out):
    inline = json.loads((out / "segment_properties/info").read_text())["inline"]
    columns = {column["id"]: column["values"] for column in inline["properties"]}
    return {int(id): {name: values[row] for name, values in columns.items()} for row, id in enumerate(inline["ids"])}


def test_navis_reads_swc_and_precomputed(tmp_path, sharded):
    skelfleet("export", sharded, "--swc", tmp_path / "swc")
    skelfleet(*JOB, "--unsharded", "-o", tmp_path / "plain")
    expected = measures(sharded)
    assert len(expected) > 50
    info = json.loads((tmp_path / "plain/info").read_text())
    for label, own in expected.items():
        swc = navis.read_swc(tmp_path / f"swc/{label}.swc")
        precomputed = navis.read_precomputed(tmp_path / f"plain/{label}", datatype="skeleton", info=info)
        assert swc.cable_length == pytest.approx(own["cable_length"], abs=1)
        assert swc.n_trees == own["trees"]
        assert precomputed.cable_length == pytest.approx(own["cable_length"], abs=1)
        assert precomputed.n_trees == own["trees"]
        assert sorted(precomputed.nodes.radius) == pytest.approx(sorted(swc.nodes.radius))
        assert precomputed.nodes.cross_sectional_area.min() > 0


@contextlib.contextmanager
def view(out):
    with subprocess.Popen([SKELFLEET, "view", out], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def coloured(page, panel):
    """How many pixels of a panel are not grey."""
    picture = page.screenshot(clip=page.locator(".neuroglancer-rendered-data-panel").nth(panel).bounding_box())
    return int((np.ptp(np.asarray(Image.open(io.BytesIO(picture)).convert("RGB")), axis=2) > 30).sum())


def test_neuroglancer_shows_the_link(sharded):
    with view(sharded) as link, sync_playwright() as playwright:
        # The bundled client takes its state from the package's own server.
        neuroglancer.set_server_bind_address("127.0.0.1")
        viewer = neuroglancer.Viewer()
        viewer.set_state(neuroglancer.parse_url(link))
        assert len(viewer.state.layers[0].segments) == 12
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 900, "height": 500})
        page.set_default_timeout(40_000)
        page.goto(viewer.get_viewer_url())

        def settle(change=""):
            page.evaluate(f"() => {{ {change}; viewer.display.draw() }}")
            page.wait_for_function("viewer.isReady()", polling=500)
            page.evaluate("viewer.display.draw()")

        layer = "viewer.layerManager.managedLayers[0].layer"
        page.wait_for_function(
            "window.viewer?.layerManager.managedLayers[0]?.layer?.renderLayers.length >= 3", polling=500
        )
        settle("viewer.showAxisLines.value = viewer.showDefaultAnnotations.value = false")
        assert page.evaluate(f"{layer}.dataSources.map(source => String(source.loadState.error))") == ["undefined"] * 2
        properties = f"{layer}.displayState.segmentationGroupState.value.segmentPropertyMap.value.numericalProperties"
        assert page.evaluate(f"{properties}.map(it => [it.id, it.values.length])") == [
            [name, len(measures(sharded))] for name in ("cable_length", "tips", "branch_points", "trees")
        ]
        # The slice has the volume, and the 3-D panel can have nothing but skeletons.
        assert coloured(page, 0) > 5000 and coloured(page, 1) > 2000
        settle(f"{layer}.displayState.segmentationGroupState.value.visibleSegments.clear()")
        assert coloured(page, 1) < 500
        browser.close()
