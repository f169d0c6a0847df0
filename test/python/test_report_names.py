"""What a report calls tensors, and which source lines it points at."""

import importlib.util
import json
import os
import runpy

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor
from dtensor.report.names import read_scope, summarize
from dtensor.report.source import source_text

from .test_report_page import Page

X = np.ones((64, 8), np.float32)


def plan_of(fn, *args, specs=P("x"), out=P()):
    return dtensor.jit(fn, mesh={"x": 4}, in_shardings=specs, out_shardings=out).plan(*args)


def parts_of(plan):
    return [part for op in plan.collectives for part in op.parts]


def load(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_names_weights_by_path_and_gradients_by_scope():
    def loss(layers, x):
        for index, layer in enumerate(layers):
            with jax.named_scope(f"layer{index}"):
                x = jax.nn.relu(x @ layer["w"])
        return x.sum()

    plan = plan_of(jax.grad(loss), [{"w": X[:8]}] * 8, X, out=P("x"))
    assert {(part.path, part.scope, part.is_gradient) for part in parts_of(plan)} == {
        *((f"args[0][{index}]['w']", f"layer{index}", False) for index in range(8)),
        *((None, f"layer{index}", True) for index in range(8)),
    }
    names = {"args[0][*]['w']", "gradient of layer*"}
    assert names <= set(map(str.strip, str(plan).splitlines()))
    assert names <= set(Page(plan.html()).texts)
    entries = [part for op in json.loads(plan.json())["collectives"] for part in op["parts"]]
    assert [entry["path"] for entry in entries] == [part.path for part in parts_of(plan)]


@pytest.mark.parametrize(
    ("stack", "path", "is_gradient"),
    [
        (None, "", False),
        ("jit(f)/jvp(Net)/Embed_0/jit(_take)/gather", "Net/Embed_0", False),
        ("jit(f)/transpose(jvp(a/b))/while/body/closed_call/checkpoint/c/c/mul", "a/b/c", True),
        ("jit(f)/transpose(jvp())/checkpoint/rematted_computation/body/mul", "body", False),
        ("jit(f)/vmap(jit(g))/cond/branch_1_fun/head/transpose", "head", False),
    ],
)
def test_keeps_only_the_scopes_that_were_named(stack, path, is_gradient):
    assert read_scope(stack) == (path, is_gradient)


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (["w[0].q", "w[1].q", "w[0].k", "w[1].k"], "w[*]{.q, .k}"),
        (["args[0]", "args[1]", "w1", "w2"], "args[0], args[1], w1 and 1 more"),
        (["p['a'].w", "p['b'].w", ""], "p{['a'], ['b']}.w"),
        (["argument 0", "argument 1"], "argument 0, argument 1"),
    ],
)
def test_says_once_what_names_share(names, text):
    assert summarize(names) == text


def test_spells_out_a_shared_reason_once():
    def fn(a, b):
        first = a.sum(0)
        return first, b.max(0)

    plan = plan_of(fn, X, X)
    (reason,) = {part.reason for part in parts_of(plan)}
    assert str(plan).count(reason) == 1
    assert str(plan).count("(1)") == 3
    assert {f"(1) {reason}", "as (1)"} <= set(Page(plan.html()).texts)


def test_points_past_a_library_at_the_users_line(tmp_path):
    library = load(
        tmp_path / "site-packages" / "layers.py",
        "import jax\n"
        "def total(x, depth):\n"
        "    return total(x, depth - 1) if depth else x.sum(0)\n"
        "largest = jax.jit(lambda x: x.max(0))\n",
    )

    def fn(x):
        total = library.total(x, 60)
        return total, library.largest(x)

    first = fn.__code__.co_firstlineno
    places = {(part.file, part.line) for part in parts_of(plan_of(fn, X))}
    assert places == {(__file__, first + 1), (__file__, first + 2)}

    # The line that only starts the trace says less than the library's own.
    (part,) = parts_of(plan_of(library.largest, X))
    assert (part.file, part.line) == (library.__file__, 4)


def test_points_at_the_users_line_in_a_flax_model():
    nn = pytest.importorskip("flax.linen")

    class Net(nn.Module):
        @nn.compact
        def __call__(self, x):
            return nn.Dense(8, name="head")(x)

    params = jax.eval_shape(Net().init, jax.random.key(0), X)
    plan = plan_of(jax.grad(lambda p, x: Net().apply(p, x).sum()), params, X, specs=(P(), P("x")))
    assert {(part.file, part.name) for part in parts_of(plan)} == {
        (__file__, "gradient of Net/head")
    }
    assert '| return nn.Dense(8, name="head")(x)' in str(plan)


def test_a_source_line_stays_text_and_may_go_away(tmp_path):
    file = tmp_path / "model.py"
    file.write_text("def fn(x):\n    return x.sum(0)  # <script>\x1b[2J\n")
    plan = plan_of(jax.named_scope("\x07<img>")(runpy.run_path(str(file))["fn"]), X)
    assert r"| return x.sum(0)  # <script>\x1b[2J" in str(plan)
    assert r"value in \x07<img>" in str(plan)
    assert not {"script", "img"} & Page(plan.html()).tags

    for change in (lambda: file.write_bytes(b"\xff"), file.unlink, lambda: os.mkfifo(file)):
        change()
        assert "model.py:2" in str(plan)
        assert "|" not in str(plan)
    assert source_text("no\0file", 1) == ""
