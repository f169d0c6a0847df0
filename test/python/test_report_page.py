"""`plan.html`, `python -m dtensor report` and `dtensor.draw`."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor
from dtensor.__main__ import main

from .tools import ROOT

EXAMPLE = ROOT / "examples" / "megatron_mlp.mlir"
STABLEHLO = """
sdy.mesh @mesh = <["x"=4]>
func.func @main(%a: tensor<8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>})
    -> (tensor<8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{}]>}) {
  %0 = stablehlo.negate %a : tensor<8xf32>
  return %0 : tensor<8xf32>
}
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.texts.append(data.strip())


def gather(mesh, spec, args):
    return dtensor.jit(lambda xs: xs, mesh=mesh, in_shardings=spec, out_shardings=P()).plan(args)


def test_the_page_has_traffic_memory_and_layouts_and_needs_nothing_else():
    step = dtensor.jit(lambda w: w.sum(0), mesh={"x": 2}, in_shardings=P("x"), out_shardings=P())
    plan = step.plan(np.ones((6, 4), np.float32))
    page = Page(plan.html())
    (op,) = plan.collectives
    assert {"all_reduce sum [x]", op.reason, "args[0]", "0:3", "3:6"} <= set(page.texts)
    assert any(re.search(r"test_report_page\.py:\d+$", text) for text in page.texts)
    assert "rect" in page.tags
    assert not {"script", "link", "img"} & page.tags
    assert not {"src", "href"} & page.attributes
    assert Page(plan._repr_html_()).tags == {"iframe"}


def test_the_users_text_stays_text():
    name = '"><script onload=x>&lt;'
    mesh = dtensor.Mesh({name: 2, f"{name}2": 2}, name=name)
    page = Page(gather(mesh, P(name), {name: np.ones(4, np.float32)}).html(title=name))
    assert "script" not in page.tags
    assert "onload" not in page.attributes
    assert {name, f"{name}=1", f"{name}2=1", f"args[0][{name!r}]"} <= set(page.texts)


def test_the_page_stays_small_for_many_devices_and_tensors():
    shapes = [jax.ShapeDtypeStruct((128 * n, 128), np.float32) for n in range(1, 151)]
    html = gather({"x": 128, "y": 128}, P("x", "y"), shapes).html()
    assert len(html) < 300_000
    assert {"#16383", "200 more shapes and layouts are left out."} <= set(Page(html).texts)


def test_a_program_with_no_mesh_has_a_page():
    page = Page(dtensor.jit(lambda x: x).plan(np.ones(0, np.float32)).html())
    assert "There are no collectives." in page.texts


def test_the_command_reports_on_a_global_program(tmp_path, capfd):
    assert main(["report", str(EXAMPLE)]) == 0
    assert re.search(r"reduce_scatter sum \[y\] at .*megatron_mlp.mlir:\d+", capfd.readouterr().out)

    assert main(["report", str(EXAMPLE), "--json", "--html", str(tmp_path / "plan.html")]) == 0
    assert json.loads(capfd.readouterr().out)["bytes_sent"] == 24_576
    assert "24,576" in Page((tmp_path / "plan.html").read_text()).texts


def test_the_command_tells_stablehlo_from_a_mention_of_it(tmp_path, capfd):
    source = tmp_path / "in.mlir"
    for text, sent in ((STABLEHLO, 24), ("// stablehlo.add\n" + EXAMPLE.read_text(), 24_576)):
        source.write_text(text)
        assert main(["report", str(source), "--json"]) == 0
        assert json.loads(capfd.readouterr().out)["bytes_sent"] == sent


def test_the_command_reports_on_many_source_lines_briefly(tmp_path, capfd):
    vector = "tensor<8xf32>"
    rows, whole = (
        f"{vector} {{dtensor.layout = #dtensor.layout<#dtensor.mesh<x = 2>, [{dim}]>}}"
        for dim in "x_"
    )
    lines = [
        "func.func @main(",
        ",\n".join(f"%a{i}: {rows}" for i in range(100)),
        f") -> ({', '.join([whole] * 100)}) {{",
        *(f"%b{i} = math.exp %a{i} : {vector}" for i in range(100)),
        f"return {', '.join(f'%b{i}' for i in range(100))} : {', '.join([vector] * 100)} }}",
    ]
    source, page = tmp_path / "in.mlir", tmp_path / "plan.html"
    source.write_text("\n".join(lines))
    assert main(["report", str(source)]) == main(["report", str(source), "--html", str(page)]) == 0
    assert "50 more rows send 800 bytes" in capfd.readouterr().out
    assert "40 more lines, which send 640 bytes, are left out." in page.read_text()


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (b"\xff\x00 junk", [], "in.mlir:1:1: error: unexpected character"),
        (EXAMPLE.read_bytes(), ["--partition-options", "max-bytes=1"], "more than the 1 allowed"),
        (EXAMPLE.read_bytes(), ["--mesh", "x=2"], "is not StableHLO"),
        (EXAMPLE.read_bytes(), ["--html", "no/plan.html"], "cannot write"),
    ],
    ids=["junk", "budget", "mesh", "folder"],
)
def test_a_failure_leaves_the_old_page(text, flags, message, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("in.mlir").write_bytes(text)
    Path("plan.html").write_text("old")
    assert main(["report", "in.mlir", "--html", "plan.html", *flags]) == 1
    assert message in capfd.readouterr().err
    assert Path("plan.html").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.mlir", "plan.html"]


def test_draws_a_layout():
    layout = dtensor.Layout({"x": 2, "y": 2}, P("y"))
    assert dtensor.draw(layout, (5, 3)).splitlines() == [
        "      y=0           y=1",
        "    +-------------+-------------+",
        "x=0 | #0 [0:3, :] | #1 [3:5, :] |",
        "    +-------------+-------------+",
        "x=1 | #2 [0:3, :] | #3 [3:5, :] |",
        "    +-------------+-------------+",
    ]
    large = dtensor.draw(dtensor.Layout({"x": 128, "y": 128}, P("x", "y")))
    assert "#16383 [128/128, 128/128]" in large
    assert len(large.splitlines()) == 12


@pytest.mark.parametrize(
    ("spec", "shape"), [(P(("a, b", "x")), (24,)), (P("a, b"), (2, 12)), (P("x"), (4, 6))]
)
def test_draws_the_blocks_that_the_devices_hold(spec, shape):
    mesh = dtensor.Mesh({"x": 2, "a, b": 4}, devices=range(7, -1, -1))
    step = dtensor.jit(lambda x: x.reshape(shape), mesh=mesh, in_shardings=spec)
    array = step(np.arange(24, dtype=np.float32))
    cells = re.findall(r"#(\d+) \[(.*?)\]", dtensor.draw(array))
    assert [int(device) for device, _ in cells] == list(mesh.devices)
    for (_, ranges), shard in zip(cells, array.shards(), strict=True):
        ends = (text.split(":") for text in ranges.split(", "))
        block = tuple(slice(*(int(end) if end else None for end in pair)) for pair in ends)
        np.testing.assert_array_equal(shard, np.asarray(array)[block])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((np.ones(2),), "got ndarray"),
        ((dtensor.Layout({"x": 2}, None),), "to the partitioner"),
        ((dtensor.Layout({"x": 2}, P(P.UNCONSTRAINED)),), "to the partitioner"),
        ((dtensor.Layout({"x": 2}, P("x")), (-1,)), "expected a shape"),
        ((dtensor.Layout({"x": 2}, P("x")), ()), "has rank 0"),
    ],
)
def test_refuses_what_it_cannot_draw(args, message):
    with pytest.raises(dtensor.Error, match=message):
        dtensor.draw(*args)
