"""Measures dtensor on this machine. With no section, runs them all."""

import argparse
from pathlib import Path

from workloads import REGISTRY
from workloads.memory_bound import MEMORY_BOUND

from . import (
    collectives,
    compiling,
    dispatch,
    growth,
    h100,
    machine,
    memory,
    passes,
    pipeline,
    plans,
    predictions,
    scaling,
    search,
    step,
)
from .running import configure_jax

SECTIONS = (
    "step",
    "xla",
    "dispatch",
    "memory",
    "collectives",
    "passes",
    "pipeline",
    "scaling",
    "plans",
    "h100",
    "compile",
    "time",
    "search",
)
_WITHOUT_WORKLOADS = ("dispatch", "collectives", "pipeline", "scaling", "compile", "search")
_WITH_ROUNDS = ("step", "xla", "dispatch", "collectives")


def main() -> None:
    """Runs the section named on the command line, or all of them."""
    options = _parse()
    names, sections = options.names, options.sections
    step_rounds = options.rounds or step.ROUNDS
    configure_jax()
    print(machine.describe(), flush=True)
    if "step" in sections:
        step.run(step.OWN_RUNTIME, names or [*REGISTRY, *MEMORY_BOUND], step_rounds, options.chart)
    if "xla" in sections:
        step.run(step.THROUGH_XLA, names or list(REGISTRY), step_rounds)
    if "dispatch" in sections:
        dispatch.run(options.rounds or dispatch.ROUNDS)
    if "memory" in sections:
        memory.run(names or list(REGISTRY))
    if "collectives" in sections:
        collectives.run(rounds=options.rounds or collectives.ROUNDS)
    if "passes" in sections:
        passes.run(names or passes.WORKLOADS)
    if "pipeline" in sections:
        pipeline.run()
    if "scaling" in sections:
        scaling.run()
        growth.run()
    if "plans" in sections:
        plans.run(names or list(REGISTRY))
    if "h100" in sections:
        h100.run(names or list(REGISTRY), options.dump)
    if "compile" in sections:
        compiling.run()
    if "time" in sections:
        predictions.run(names or list(REGISTRY))
    if "search" in sections:
        search.run()


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.usage = f"%(prog)s [{' | '.join(SECTIONS)}] [WORKLOAD ...] [OPTION ...]"
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(REGISTRY))
    parser.add_argument("--rounds", type=int, metavar="N", help=f"of {', '.join(_WITH_ROUNDS)}")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw step's ratios as an SVG")
    parser.add_argument("--dump", type=Path, metavar="FOLDER", help="keep h100's final HLO there")
    options = parser.parse_intermixed_args()
    names = options.names
    sections = options.sections = [names.pop(0)] if names and names[0] in SECTIONS else SECTIONS
    known = [*REGISTRY, *MEMORY_BOUND] if sections in (["step"], ["xla"]) else list(REGISTRY)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"unknown workload '{unknown[0]}'; choose from {', '.join(known)}")
    if names and len(sections) == 1 and sections[0] in _WITHOUT_WORKLOADS:
        parser.error(f"the {sections[0]} section has its own programs and takes no workloads")
    if options.rounds is not None:
        if not set(_WITH_ROUNDS) & set(sections):
            parser.error(f"only the sections {', '.join(_WITH_ROUNDS)} take --rounds")
        if options.rounds < 2:
            parser.error("--rounds must be at least 2, to show a spread")
    if options.chart is not None:
        if "step" not in sections:
            parser.error("only the step section draws a chart")
        if options.chart.is_dir() or not options.chart.parent.is_dir():
            parser.error(f"--chart: '{options.chart}' is not a file in a folder that exists")
    if options.dump is not None:
        if "h100" not in sections:
            parser.error("only the h100 section takes --dump")
        if options.dump.is_file():
            parser.error(f"--dump: '{options.dump}' is not a folder")
    return options


if __name__ == "__main__":
    main()
