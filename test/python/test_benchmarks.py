"""The benchmarks measure what they say, and report it rightly. No test looks at a speed."""

import math
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from benchmarks import __main__ as command
from benchmarks import collectives, memory, open_mpi, resident, step
from benchmarks.chart import ratio_chart
from benchmarks.ratios import Ratio, geometric_mean, ratio_of_medians

from .tools import opt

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
    step.run(list(seconds), rounds=2, chart=tmp_path / "step.svg")
    ratios = [(row[0], row[-1][:4]) for row in table_rows(capsys.readouterr().out)]
    summary = [("geometric mean", "0.50"), ("mean without stencil", "1.00"), ("worst: cg", "2.00")]
    assert ratios[5:8] == summary
    assert ratios[13] == ("geometric mean", "3.00")
    assert leaders == ["dtensor"] * 3 + ["JAX"] * 3
    assert len(list(ElementTree.parse(tmp_path / "step.svg").iter(f"{SVG}circle"))) == 2 * 5


def test_a_round_times_both_sides_equally_often(monkeypatch):
    monkeypatch.setattr(step, "TURNS", 1)
    times = {side: step.Times() for side in step.SIDES}
    step._measure_round("stencil", times)
    counts = [(len(own.first_result[0]), len(own.steps[0])) for own in times.values()]
    assert counts == [(1, step.STEPS_PER_TURN)] * 2


def test_a_measuring_process_starts_without_dtensor():
    script = "import sys, benchmarks.step, benchmarks.memory; print('dtensor' in sys.modules)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"False\n"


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
        ("memory --chart x.svg", "only the step section"),
        ("step --chart no/such/folder.svg", "a folder that exists"),
    ],
)
def test_a_bad_command_is_refused_before_anything_runs(monkeypatch, capsys, words, message):
    monkeypatch.setattr(sys, "argv", ["bench", *words.split()])
    with pytest.raises(SystemExit):
        command.main()
    assert message in capsys.readouterr().err
