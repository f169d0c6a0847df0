"""Time in a report: the totals, the timeline, the costs of annotations and the candidates."""

import json
import math
import re

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor
from dtensor.__main__ import main
from dtensor.compiler import partition
from dtensor.report.candidates import Candidate, candidates_section
from dtensor.report.page import plan_page
from dtensor.report.units import duration

from .test_report_page import Page

H100 = dtensor.Machine.preset("h100")


def abstract(*shape):
    return jax.ShapeDtypeStruct(shape, np.float32)


def training(*, pinned=True, weights=P("x"), layers=2, **settings):
    """Plans an MLP whose activations may be pinned to a layout that suits no op."""

    def loss(params, x):
        for layer in params:
            x = jax.nn.relu(x @ layer["w"])
            x = jax.lax.with_sharding_constraint(x, P(None, "x")) if pinned else x
        return (x * x).sum()

    def train(params, x):
        grads = jax.grad(loss)(params, x)
        return jax.tree.map(lambda w, g: w - g, params, grads)

    step = dtensor.jit(
        train,
        mesh={"x": 8},
        in_shardings=(weights, P("x")),
        out_shardings=weights,
        donate_argnums=0,
        **{"machine": H100} | settings,
    )
    return step.plan([{"w": abstract(512, 512)}] * layers, abstract(65536, 512))


def cost_of(plan, *tensors):
    (cost,) = (cost for cost in plan.annotation_costs() if cost.tensors == tensors)
    return cost


def blocks_of(html):
    """Returns, for each lane of the page, the class, left end and width of its blocks."""
    return [
        [(kind, float(left), float(width)) for kind, left, width in re.findall(block, lane)]
        for block in [r'<div class="(\w+)" style="left:([\d.]+)%;width:([\d.]+)%']
        for lane in html.split('<div class="lane ')[1:]
    ]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 s"), (2.5e-6, "2.5 us"), (-0.01234, "-12.3 ms"), (4321.0, "4320 s")],
)
def test_gives_a_time_in_a_unit_that_suits_it(seconds, text):
    assert duration(seconds) == text


def test_shows_the_predicted_time_only_with_a_machine():
    plan = training()
    seconds, share, time = duration(plan.seconds), f"{plan.utilization:.1%}", plan.time
    assert str(plan).splitlines()[1:3] == [
        f"Predicted time is {seconds}, at {share} utilization:",
        f"  {duration(time.compute)} compute, {duration(time.memory)} memory traffic, "
        f"{duration(time.communication)} exposed communication.",
    ]
    assert {seconds, share, "predicted time"} <= set(Page(plan.html()).texts)
    assert json.loads(plan.json())["time"]["seconds"] == plan.seconds

    plain = training(machine=None)
    assert "Predicted time" not in str(plain) + plain.html()


def test_marks_a_time_that_counts_a_loop_once():
    def fn(x):
        return jax.lax.while_loop(lambda x: x.max() > 0, lambda x: x - 1, x)

    plan = dtensor.jit(fn, machine=H100).plan(abstract(64))
    assert f"Predicted time is ~{duration(plan.seconds)}" in str(plan)
    assert "~ counts a loop" in str(plan)
    assert f"~{duration(plan.seconds)}" in Page(plan.html()).texts


def test_says_which_argument_is_chunked():
    free = training(pinned=False)
    assert "To fit" not in str(free)
    plan = training(pinned=False, memory_limit=free.peak_memory // 2)
    (chunk,) = json.loads(plan.json())["levers"]["chunks"]
    words = f"takes args[1] in {chunk['count']} chunks along dim 0"
    assert words in str(plan)
    assert words in plan.html()


def test_the_lanes_add_up_to_the_predicted_time():
    plan = training()
    compute, communication = blocks_of(plan.html())
    busy = (plan.time.compute + plan.time.memory) / plan.seconds
    assert sum(width for *_, width in compute) == pytest.approx(100 * busy, abs=0.2)
    assert sum(width for *_, width in communication) >= 100 * (1 - busy) - 0.2


def test_draws_one_trip_of_a_loop_in_a_bounded_number_of_blocks():
    def body(_, x):
        for _ in range(400):
            x = x @ x
        return x

    step = dtensor.jit(lambda x: jax.lax.fori_loop(0, 10, body, x), machine=H100)
    plan = step.plan(abstract(256, 256))
    html = plan.html()
    whole, _, trip, _ = blocks_of(html)
    assert whole == [("region", 0, 100)]
    assert len(trip) <= 150
    assert sum(width for *_, width in trip) == pytest.approx(100, abs=1)
    assert duration(plan.seconds / 10) in Page(html).texts


def test_a_constraint_costs_the_difference_of_the_plans_with_and_without_it():
    plan, without = training(), training(pinned=False)
    cost = plan.annotation_costs()[0]
    assert (cost.tensors, cost.file, cost.layout) == ((), __file__, "[_, x]")
    assert cost.seconds_saved == pytest.approx(plan.seconds - without.seconds)
    assert cost.seconds_saved > 0.2 * plan.seconds
    assert cost.bytes_saved == plan.bytes_sent - without.bytes_sent
    assert cost.memory_added == without.peak_memory - plan.peak_memory
    assert f"{duration(cost.seconds_saved)}  [_, x] of the constraint at " in str(plan)
    assert duration(cost.seconds_saved) in Page(plan.html()).texts


def test_equal_layers_and_the_results_that_replace_them_are_one_annotation():
    plan, without = training(machine=None), training(machine=None, weights=None)
    names = [f"{root}[{index}]['w']" for root in ("args[0]", "result") for index in range(2)]
    assert len(plan.annotation_costs()) == 3
    cost = cost_of(plan, *names)
    assert (cost.seconds_saved, cost.bytes_saved) == (None, plan.bytes_sent - without.bytes_sent)


def test_scalars_keys_and_open_layouts_are_no_annotations():
    def fn(key, scale, x):
        x = jax.lax.with_sharding_constraint(x, P(P.UNCONSTRAINED))
        return key, scale * x

    step = dtensor.jit(fn, mesh={"x": 4}, in_shardings=(P(), P(), P("x")))
    costs = step.plan(jax.random.key(0), 1.0, abstract(64)).annotation_costs()
    # JAX itself constrains the data of a key to `[_]`.
    found = [(cost.tensors, cost.layout) for cost in costs if cost.tensors or cost.layout != "[_]"]
    assert found == [(("args[2]",), "[x]")]


def test_annotations_that_were_left_open_stay_open():
    first = training()
    keys = [each["key"] for each in first._report["annotations"] if each["role"] == "constraint"]
    options = f"leave-open={','.join(keys)} {first._options}"
    plan = dtensor.Plan(partition(first.global_mlir, options), first._signature, options)
    assert plan.annotation_costs() == training(pinned=False).annotation_costs()


def test_a_plan_that_fails_gives_no_figure_and_no_warning(monkeypatch, capfd, recwarn):
    plan = training()

    def with_no_room(mlir, options):
        return partition(mlir, f"{options} memory-limit=1")

    monkeypatch.setattr("dtensor.report.annotations.partition", with_no_room)
    costs = plan.annotation_costs()
    assert {(c.seconds_saved, c.bytes_saved, c.memory_added) for c in costs} == {(None,) * 3}
    assert "For 3 of 3 annotations, no plan was found without it." in str(plan)
    assert "no plan was found without it" in Page(plan.html()).texts
    assert not recwarn.list
    assert capfd.readouterr().err == ""


def test_the_costs_are_those_of_the_draft():
    plan, draft = training(pinned=False), training()
    plan._draft = draft
    assert plan.annotation_costs() == training().annotation_costs()


def test_printing_a_large_plan_does_not_plan_again(monkeypatch):
    plan = training(layers=80)
    monkeypatch.delattr("dtensor.report.annotations.partition")
    assert "plan.annotation_costs()" in str(plan)
    assert "plan.annotation_costs()" in plan._repr_html_()


def test_the_command_prices_the_annotations(tmp_path, capfd):
    plan, source = training(), tmp_path / "in.mlir"
    source.write_text(plan.global_mlir)
    assert main(["report", str(source), "--partition-options", plan._options]) == 0
    printed = capfd.readouterr().out
    assert "Predicted time saved if one annotation were left open:" in printed
    assert "[_, x] of the constraint at " in printed


def test_plots_candidates_on_their_side_of_the_limit():
    candidates = [
        Candidate("data=8", "<script>", 1.0, 160 << 30, fits=False, is_finalist=False),
        Candidate("model=8", "slow", 4.0, 20 << 30, fits=True, is_finalist=True),
        Candidate("both", "best", 2.0, 40 << 30, fits=True, is_finalist=True),
        Candidate("none", "", math.inf, 0, fits=False, is_finalist=False),
    ]
    section = candidates_section(candidates, 80 << 30)
    circles = re.findall(r'cx="([\d.]+)" cy="([\d.]+)" r="\d+"><title>([^:]+)', section)
    x, y = ({circle[2]: float(circle[axis]) for circle in circles} for axis in (0, 1))
    limit = float(re.search(r'class="limit" x1="([\d.]+)"', section)[1])
    steps = np.diff([x["model=8"], x["both"], limit, x["data=8"]])
    assert steps == pytest.approx([steps[0]] * 3, abs=0.2)
    assert steps[0] > 0
    assert y["model=8"] < y["both"] < y["data=8"]
    assert re.findall(r"<code>(.*?)</code>", section) == ["both", "model=8", "data=8", "none"]

    html = plan_page(training(), "search", candidates=section)
    assert html.index("<h2>Candidates") < html.index("<h2>Predicted timeline")
    assert "script" not in Page(html).tags


def test_the_plot_takes_one_candidate_or_thousands():
    one = Candidate("a", "", 1.0, 1, fits=True, is_finalist=True)
    assert candidates_section([], None) == ""
    assert "limit" not in candidates_section([one], None)
    assert len(candidates_section([one] * 5000, 1)) < 60_000
