"""Runs many seeds, and writes the smallest failing case of each kind as a script.

DTENSOR_DIFFERENTIAL_SEEDS=500 PYTHONPATH=test/python ./dev python -m differential FOLDER
"""

import argparse
import re
import sys
from collections import defaultdict
from pathlib import Path

import jax

from .generate import chain_cases, op_cases, seeds
from .worker import Worker


def failures(worker, cases):
    """Yields each case that fails, and how. Halves a batch until the fault stands alone."""
    faults = worker.check(cases)
    if not any(faults):
        return
    if len(cases) == 1:
        yield shortest(worker, cases[0], faults[0])
        return
    if all(faults):
        parts = [cases[: len(cases) // 2], cases[len(cases) // 2 :]]
    else:
        parts = [[case] for case, fault in zip(cases, faults, strict=True) if fault]
    found = [failure for part in parts for failure in failures(worker, part)]
    yield from found
    if not found:
        case, fault = next(pair for pair in zip(cases, faults, strict=True) if pair[1])
        yield case, f"only beside the other cases of its seed, {fault}"


def shortest(worker, case, fault):
    """Cuts a chain short where it first fails, and says if the mesh plays no part."""
    for prefix in case.prefixes() if len(case.statements) > 1 else ():
        if shorter := worker.check([prefix])[0]:
            case, fault = prefix, shorter
            break
    if fault.startswith("wrong") and worker.check([case.on_one_device()])[0]:
        return case.on_one_device(), f"on one device, {fault}"
    return case, fault


def kind_of(case, fault):
    """What failures of one cause are likely to share: the op, or a message less its figures."""
    if wrong := re.match(r"[a-z ,]*wrong[a-z ]*", fault):
        return f"{wrong[0]} in {case.statements[-1].op}"
    return re.sub(r"tensor<\S*>|\d+", "_", fault.splitlines()[0])[:200]


def size_of(failure):
    case, _ = failure
    return len(case.statements), sum(argument.value.size for argument in case.arguments)


def main():
    parser = argparse.ArgumentParser(prog="python -m differential", description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the scripts")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    jax.config.update("jax_platforms", "cpu")

    kinds, count = defaultdict(list), 0
    with Worker() as worker:
        for seed in seeds():
            for cases in (op_cases(seed), chain_cases(seed)):
                count += len(cases)
                for failure in failures(worker, cases):
                    kind = kind_of(*failure)
                    kinds[kind].append(failure)
                    case, fault = min(kinds[kind], key=size_of)
                    path = folder / f"kind{list(kinds).index(kind)}.py"
                    comment = "".join(f"# {line}\n" for line in fault.splitlines()[:12])
                    path.write_text(f"# {kind} ({case.name})\n{case.script()}\n{comment}")
                    print(f"{failure[0].name}: {kind} ({path.name})")
            print(f"seed {seed}: {sum(map(len, kinds.values()))} of {count} failed", flush=True)
    for index, (kind, found) in enumerate(kinds.items()):
        print(f"{len(found):5} {kind} (kind{index}.py)")
    return 1 if kinds else 0


if __name__ == "__main__":
    sys.exit(main())
