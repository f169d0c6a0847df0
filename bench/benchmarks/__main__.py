"""Measures dtensor on this machine. With no section, runs them all."""

import argparse

import jax

from workloads import REGISTRY

from . import compiling, machine, passes, pipeline, plans, scaling, step
from .running import DEVICES

SECTIONS = ("step", "passes", "pipeline", "scaling", "plans", "compile")


def main() -> None:
    """Runs the section named on the command line, or all of them."""
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.usage = f"%(prog)s [{' | '.join(SECTIONS)}] [WORKLOAD ...]"
    parser.add_argument("words", nargs="*", metavar="WORKLOAD", help=", ".join(REGISTRY))
    names = parser.parse_args().words
    sections = [names.pop(0)] if names and names[0] in SECTIONS else SECTIONS
    if unknown := [name for name in names if name not in REGISTRY]:
        parser.error(f"unknown workload '{unknown[0]}'; choose from {', '.join(REGISTRY)}")
    if names and sections in (["pipeline"], ["scaling"], ["compile"]):
        parser.error(f"the {sections[0]} section has its own programs and takes no workloads")

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", DEVICES)
    print(machine.describe(), flush=True)
    if "step" in sections:
        step.run(names or step.WORKLOADS)
    if "passes" in sections:
        passes.run(names or passes.WORKLOADS)
    if "pipeline" in sections:
        pipeline.run()
    if "scaling" in sections:
        scaling.run()
    if "plans" in sections:
        plans.run(names or list(REGISTRY))
    if "compile" in sections:
        compiling.run()


if __name__ == "__main__":
    main()
