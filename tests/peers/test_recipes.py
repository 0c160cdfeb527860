"""The recipes in the docs run, and navis and NEURON agree with what they are given."""

import re

import navis
import numpy as np
import pandas as pd
import pytest
import skelfleet
from standins import DATA, ROOT


def test_each_recipe_runs_and_gives_the_cell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL):
        exec(code, names)  # noqa: S102

    # Neurites of 33 and 13 µm leave the centre of a soma that is 10 µm wide.
    cell = navis.NeuronList(names["neurons"])[0]
    assert (cell.id, cell.n_trees, cell.soma, str(cell.units)) == (7, 1, cell.root[0], "1 micrometer")
    assert cell.cable_length == pytest.approx(46, rel=0.03)
    h = names["h"]
    assert [section.name() for section in h.allsec() if section.parentseg() is None] == ["soma[0]"]
    assert h.soma[0].diam == pytest.approx(10, rel=0.03)
    # NEURON starts each neurite at the soma's surface.
    assert sorted(section.L for section in h.allsec() if section != h.soma[0]) == pytest.approx([8, 28], abs=0.5)
    assert list(names["placed"]["path_nm"]) == pytest.approx([10_000, 30_000, 11_000], rel=0.03)
    assert list(skelfleet.open("skeletons")) == [7, 8] and list(skelfleet.open("ported")) == [1, 2]


def test_navis_agrees_on_roots_cable_and_paths_in_real_cortex(tmp_path):
    out = tmp_path / "out"
    skelfleet.run(DATA / "pinky40", out, mip=2, heal=1000)
    skelfleet.export(out, parquet=tmp_path / "all.parquet", swc=tmp_path / "all.zip")
    ours, table = skelfleet.open(out).read(), skelfleet.open(out).table()
    from_parquet = navis.read_parquet(tmp_path / "all.parquet", progress=False)
    from_swc = navis.read_swc(tmp_path / "all.zip", fmt="{id:int}.swc", parallel=False)
    assert len(from_parquet) == len(from_swc) == len(table) > 500

    for neurons in (from_parquet, from_swc):
        for neuron in neurons:
            cell = table.loc[neuron.id]
            assert neuron.n_trees == cell["trees"]
            assert neuron.cable_length == pytest.approx(cell["cable_length"], rel=1e-3)
            assert list(neuron.nodes[["x", "y", "z"]].iloc[0]) == list(ours[neuron.id].vertices[0])
            assert neuron.nodes["parent_id"].iloc[0] == -1
        longest = [neurons.idx[label] for label in table["cable_length"].nlargest(40).index]
        nodes = pd.concat(it.nodes.assign(root_id=it.id) for it in longest)[["root_id", "x", "y", "z"]]
        theirs = [navis.graph.dist_to_root(it, weight="weight") for it in longest]
        paths = [path[node] for it, path in zip(longest, theirs, strict=True) for node in it.nodes["node_id"]]
        placed = skelfleet.attach(out, nodes, points_unit="nm")
        np.testing.assert_allclose(placed["path_nm"], paths, rtol=1e-3, atol=0.1)
