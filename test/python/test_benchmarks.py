"""The benchmarks measure what they say, and report it rightly. No test looks at a speed."""

import math
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import pytest

from benchmarks import __main__ as command
from benchmarks import (
    collectives,
    dispatch,
    gpu_compiler,
    h100,
    kernels,
    memory,
    open_mpi,
    resident,
    step,
)
from benchmarks.chart import ratio_chart
from benchmarks.isolation import isolated
from benchmarks.ratios import Ratio, geometric_mean, ratio_of_medians
from benchmarks.targets import TARGETS
from workloads import REGISTRY, hlo, llm

from .tools import ROOT, opt

SVG = "{http://www.w3.org/2000/svg}"


def table_rows(text):
    lines = (line.strip("|").split("|") for line in text.splitlines() if line.startswith("|"))
    return [[cell.strip() for cell in cells] for cells in lines]


def test_ratios_are_taken_within_rounds():
    drifting = ratio_of_medians([[1, 1, 99], [40, 40, 40]], [[4, 4, 4], [40, 40, 40]])
    assert str(drifting) == "0.50 (0.25-1.00)"
    assert str(geometric_mean([drifting, Ratio([1, 16])])) == "1.41 (0.50-4.00)"


def test_the_chart_puts_ratios_on_a_logarithmic_axis():
    rows = {"a<b": Ratio([0.25, 1]), "same": Ratio([1, 1]), "slow": Ratio([4, 4])}
    chart = ElementTree.fromstring(ratio_chart("caption", {"Title": [rows]}))
    half, one, four = (float(dot.get("cx")) for dot in chart.iter(f"{SVG}circle"))
    assert four - one == pytest.approx(2 * (one - half), abs=0.2)
    lines = {line.get("class"): line for line in reversed(list(chart.iter(f"{SVG}line")))}
    assert float(lines["parity"].get("x1")) == one == float(lines["less"].get("x2"))
    assert {"a<b", "0.50", "Title"} <= {text.text for text in chart.iter(f"{SVG}text")}


def test_step_reports_the_means_and_the_worst_and_alternates_the_sides(
    monkeypatch, capsys, tmp_path
):
    seconds, leaders = {"cg": 2.0, "uneven": 0.5, "stencil": 0.125}, []

    def measure(name, times):
        leaders.append(next(iter(times)))
        for side, own in times.items():
            own.steps.append([seconds[name] if side == "dtensor" else 1.0])
            own.first_result.append([3.0 if side == "dtensor" else 1.0])

    monkeypatch.setattr(step, "_measure_round", measure)
    step.run(step.OWN_RUNTIME, list(seconds), rounds=2, chart=tmp_path / "step.svg")
    ratios = [(row[0], row[-1][:4]) for row in table_rows(capsys.readouterr().out)]
    summary = [("geometric mean", "0.50"), ("mean without stencil", "1.00"), ("worst: cg", "2.00")]
    assert ratios[5:8] == summary
    assert ratios[13] == ("geometric mean", "3.00")
    assert leaders == ["dtensor"] * 3 + ["JAX"] * 3
    assert len(list(ElementTree.parse(tmp_path / "step.svg").iter(f"{SVG}circle"))) == 2 * 5


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ((0.7, 1.25), "met"),
        ((0.5, 1.3), "MISSES a worst of 1.25"),
        ((1.0, 1.1), "MISSES a mean of 1.0"),
    ],
)
def test_steps_through_xla_are_held_to_their_targets(monkeypatch, capsys, ratios, verdict):
    seconds = dict(zip(("cg", "uneven"), ratios, strict=True))

    def measure(name, times):
        for side, own in times.items():
            own.steps.append([seconds[name] if side == "dtensor.jax.jit" else 1.0])
            own.first_result.append([9.0 if side == "dtensor.jax.jit" else 1.0])

    monkeypatch.setattr(step, "_measure_round", measure)
    step.run(step.THROUGH_XLA, list(seconds), rounds=2)
    assert capsys.readouterr().out.endswith(f"Targets for step time: {verdict}\n")


@pytest.mark.parametrize("pair", [step.OWN_RUNTIME, step.THROUGH_XLA], ids=["own", "xla"])
def test_a_round_times_both_sides_equally_often(monkeypatch, pair):
    monkeypatch.setattr(step, "TURNS", 1)
    times = {side: step.Times() for side in pair}
    step._measure_round("uneven", times)
    counts = [(len(own.first_result[0]), len(own.steps[0])) for own in times.values()]
    assert counts == [(1, step.STEPS_PER_TURN)] * 2


def test_a_measuring_process_starts_without_dtensor():
    script = "import sys, benchmarks.step, benchmarks.memory; print('dtensor' in sys.modules)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"False\n"


@pytest.mark.parametrize(("extra", "verdict"), [(40, "met"), (60, "MISSES 50 µs")])
def test_dispatch_reports_the_difference_within_rounds(monkeypatch, capsys, extra, verdict):
    theirs = [[100e-6] * 3, [900e-6] * 3]
    ours = [[seconds + extra * 1e-6 for seconds in times] for times in theirs]
    monkeypatch.setattr(dispatch, "_measure", lambda steps, rounds: [ours, theirs])
    dispatch.run(rounds=2)
    overhead = f"{extra}.0 ({extra}.0 to {extra}.0)"
    assert table_rows(capsys.readouterr().out)[-1][-2:] == [overhead, verdict]


def test_dispatch_alternates_the_sides_on_the_same_leaves(monkeypatch):
    calls = []
    steps = [lambda tree, side=side: calls.append((side, len(tree))) for side in "ab"]
    monkeypatch.setattr(dispatch, "CALLS_PER_ROUND", 2)
    times = dispatch._measure(steps, rounds=2)
    assert calls == [(side, dispatch.LEAVES) for side in "ab" + "abab" + "baba"]
    assert [[len(each) for each in side] for side in times] == [[2, 2], [2, 2]]


# A library call, and ten trips that each double a row of a table in place and reduce it.
LOOP_HLO = """
%double_row (table: f32[100,8], i: s32[]) -> f32[100,8] {
  %table = f32[100,8]{1,0} parameter(0)
  %i = s32[] parameter(1)
  %doubled = f32[100,8]{1,0} add(%table, %table)
  %row = f32[1,8]{1,0} dynamic-slice(%doubled, %i, %i), dynamic_slice_sizes={1,8}
  ROOT %updated = f32[100,8]{1,0} dynamic-update-slice(%table, %row, %i, %i)
}
%body (state: (s32[], f32[100,8])) -> (s32[], f32[100,8]) {
  %state = (s32[], f32[100,8]{1,0}) parameter(0)
  %i = s32[] get-tuple-element(%state), index=0
  %table = f32[100,8]{1,0} get-tuple-element(%state), index=1
  %next = f32[100,8]{1,0} fusion(%table, %i), kind=kLoop, calls=%double_row
  %start = f32[100,8]{1,0} all-reduce-start(%next), replica_groups={{0,1}}
  %sum = f32[100,8]{1,0} all-reduce-done(%start)
  ROOT %result = (s32[], f32[100,8]{1,0}) tuple(%i, %sum)
}
%condition (state: (s32[], f32[100,8])) -> pred[] {
  %state = (s32[], f32[100,8]{1,0}) parameter(0)
  ROOT %true = pred[] constant(true)
}
ENTRY %main (a: f32[8,8], state: (s32[], f32[100,8])) -> (s32[], f32[100,8]) {
  %a = f32[8,8]{1,0} parameter(0)
  %gemm = (f32[8,8]{1,0}, s8[4096]{0}) custom-call(%a, %a), custom_call_target="__cublas$gemm"
  %state = (s32[], f32[100,8]{1,0}) parameter(1)
  ROOT %loop = (s32[], f32[100,8]{1,0}) while(%state), condition=%condition, body=%body, BOUND
}
"""


def test_kernels_count_for_each_trip_and_access_only_what_they_touch():
    bound = 'backend_config={"known_trip_count":{"n":"10"}}'
    work = kernels.count(hlo.parse(LOOP_HLO.replace("BOUND", bound)))
    matrix, row, index = 256, 32, 4
    assert work == (1 + 10, 2 * matrix + 10 * (row + index + row))


def test_kernels_are_not_guessed_in_a_loop_with_no_bound():
    with pytest.raises(ValueError, match="next is inside a loop with no visible bound"):
        kernels.count(hlo.parse(LOOP_HLO))


def test_bytes_accessed_agree_with_xla_where_there_is_no_loop():
    a, b = jnp.zeros((64, 32)), jnp.zeros((32, 16))
    compiled = jax.jit(lambda a, b: jnp.sin(a[:8] * 2) @ b).lower(a, b).compile()
    work = kernels.count(hlo.parse(compiled.as_text()))
    assert work.bytes_accessed == compiled.cost_analysis()["bytes accessed"]


@pytest.mark.parametrize(
    ("planned", "sent", "peak", "verdict"),
    [
        (1.0, 1.019, 1.149, "met"),
        (0.5, 0.48, 1.0, "MISSES plan"),
        (0.5, 0.52, 1.0, "MISSES plan"),
        (1.03, 1.03, 1.16, "MISSES bytes, peak"),
    ],
)
def test_h100_marks_the_missed_targets(capsys, planned, sent, peak, verdict):
    table = TARGETS["gpt_tp"]
    theirs = h100.Counts(table["h100_bytes"], table["h100_peak_bytes"], 2, 10, 4 * 10**9)
    ours = h100.Counts(int(sent * theirs.bytes_sent), int(peak * theirs.peak_bytes), 2, 15, 10**9)
    row = h100._row("gpt_tp", h100.Comparison(int(planned * theirs.bytes_sent), 1, ours, theirs))
    assert row["targets"] == verdict
    assert (row["kernels"], row["GB accessed"]) == ("15 / 10 (1.50)", "1.0 / 4.0 (0.25)")
    assert not capsys.readouterr().out


def test_h100_says_when_xla_no_longer_gives_its_table(capsys):
    counts = h100.Counts(1, 1, 1, 1, 1)
    h100._row("cg", h100.Comparison(1, 1, counts, counts))
    assert "h100.tsv is out of date: on cg" in capsys.readouterr().out


def test_every_workload_has_a_row_in_both_tables():
    assert TARGETS.keys() == REGISTRY.keys()
    assert all({"expert_bytes", "h100_bytes"} <= row.keys() for row in TARGETS.values())


def test_the_gpu_compiler_is_installed_again_only_when_its_packages_change(monkeypatch, tmp_path):
    commands = []

    def pip(command, **_):
        commands.append(command)
        command[command.index("--target") + 1].mkdir()
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", pip)
    monkeypatch.setattr(gpu_compiler, "FOLDER", tmp_path / "h100")
    assert gpu_compiler.install() == gpu_compiler.install() == tmp_path / "h100"
    monkeypatch.setattr(gpu_compiler, "PACKAGES", ("newer",))
    gpu_compiler.install()
    first, second = commands
    assert f"jax-cuda13-pjrt=={jax.__version__}" in first
    assert second[-1] == "newer"


def test_only_the_measuring_process_finds_the_extra_packages(tmp_path):
    (tmp_path / "extra.py").write_text("NAMES = ['found']")
    with isolated("spawn", eval, "iter(__import__('extra').NAMES)", packages=tmp_path) as item:
        assert item() == "found"
    assert str(tmp_path) not in sys.path


def test_the_published_runs_are_read_as_models_and_strategies():
    runs = llm.published(ROOT / "bench" / "hardware" / "runs.tsv")
    assert len(runs) == 21
    for model, strategy, _ in runs.values():
        assert model.batch % (strategy.dp * strategy.fsdp) == 0


@pytest.mark.uninstrumented
@pytest.mark.skipif(not resident.is_measurable(), reason="needs Linux and glibc")
def test_memory_finds_what_the_plan_says_a_device_takes():
    usage = memory._measure("dtensor", "stencil")
    assert usage.planned == pytest.approx(usage.taken, rel=0.15)
    assert usage.taken < usage.sizes.in_steps <= usage.sizes.whole_run


@pytest.mark.parametrize("kind", collectives.KINDS)
def test_the_loop_holds_the_collective_and_no_other_work(kind):
    passes = ("--dtensor-partition", "--dtensor-to-lmhlo", "--convert-lmhlo-to-nccl")
    lowered = opt(collectives.looped(kind, 1024, 10), *passes)
    ops = re.findall(r"^ +(?:%\S+ = )?([a-z]+\.\w+)", lowered, re.MULTILINE)
    free = r"func\.|arith\.constant|memref\.(alloc|\w+_shape)|nccl\.(comm|record|wait)"
    work = [op for op in ops if not re.match(free, op)]
    assert work == ["scf.for", f"nccl.{kind}", "memref.load", "memref.store"]


@pytest.mark.skipif(open_mpi.version() is None, reason="needs Open MPI")
def test_collectives_has_a_row_for_each_kind(monkeypatch, capsys):
    monkeypatch.setattr(collectives, "MOST_TRIPS", 2)
    collectives.run([1024], rounds=1)
    rows = [row for row in table_rows(capsys.readouterr().out) if row[0] == "1 KiB"]
    assert len(rows) == len(collectives.KINDS)
    assert all(math.isfinite(float(c.split()[0].replace(",", ""))) for row in rows for c in row)


def test_collectives_says_that_it_skips_without_mpi(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    collectives.run()
    assert "SKIPPED collectives" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("step nonesuch", "unknown workload 'nonesuch'"),
        ("collectives cg", "takes no workloads"),
        ("step --rounds 1", "at least 2"),
        ("memory --rounds 2", "take --rounds"),
        ("dispatch cg", "takes no workloads"),
        ("plans --dump hlo", "only the h100 section"),
        ("memory --chart x.svg", "only the step section"),
        ("step --chart no/such/folder.svg", "a folder that exists"),
    ],
)
def test_a_bad_command_is_refused_before_anything_runs(monkeypatch, capsys, words, message):
    monkeypatch.setattr(sys, "argv", ["bench", *words.split()])
    with pytest.raises(SystemExit):
        command.main()
    assert message in capsys.readouterr().err
