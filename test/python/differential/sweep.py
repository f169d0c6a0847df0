"""Runs batches of cases on several threads, counts the verdicts and saves the failures."""

import argparse
import contextlib
import math
import random
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import jax

from . import generate, linalg
from .case import JaxCase
from .failures import failures, kind_of, reduced, size_of, verdict_of
from .worker import JAX_DEVICES, Worker

GENERATORS = {"jax": generate.FAMILIES, "linalg": linalg.FAMILIES}
COLUMNS = {
    "programs": "programs",
    "right": "right",
    "wrong": "wrong",
    "refused": "refused",
    "crash": "crashed",
    "hang": "hung",
    "error": "not judged",
    "solved": "by solver",
    "xla": "also on XLA",
}


def batches(generator, first_seed, programs, xla_share):
    """Yields batches of successive seeds, with `programs` cases in all."""
    for seed in count(first_seed):
        for family in GENERATORS[generator]:
            if programs == 0:
                return
            cases = family(seed)[:programs]
            programs -= len(cases)
            if generator == "jax":
                fits = math.prod(cases[0].mesh.values()) <= JAX_DEVICES
                on_xla = fits and random.Random(f"XLA {cases[0].name}").random() < xla_share
                cases = [replace(case, on_xla=on_xla) for case in cases]
            yield cases


def run_command(name, description, compare, programs):
    """Reads the flags of `./dev fuzz NAME`, and returns `compare(first_seed, count)` on the CPU."""
    parser = argparse.ArgumentParser(prog=f"./dev fuzz {name}", description=description)
    parser.add_argument("--count", type=int, default=programs, help="programs in all")
    parser.add_argument("--first-seed", type=int, default=0, help="where the generator starts")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    return compare(options.first_seed, options.count)


class Sweep:
    def __init__(self, folder, most_reduced):
        self.counts = defaultdict(Counter)
        """How many cases of each generator had each verdict."""
        self.kinds = defaultdict(list)
        """The reduced failures of each kind."""
        self._folder, self._left_to_reduce = folder, most_reduced
        self._lock = threading.Lock()

    def run(self, generator, batches, jobs):
        """Checks the batches, and reports each failure as it is found."""
        with ThreadPoolExecutor(jobs) as pool:
            try:
                for job in [pool.submit(self._work, generator, batches) for _ in range(jobs)]:
                    job.result()
            finally:
                # After an interrupt, each job ends with the batch that it has.
                with self._lock:
                    batches.close()

    def summary(self):
        rows = [["", *COLUMNS.values()]]
        rows += [[name, *(counts[key] for key in COLUMNS)] for name, counts in self.counts.items()]
        lines = ["".join(f"{cell:>12}" for cell in row) for row in rows]
        for index, (kind, found) in enumerate(self.kinds.items()):
            lines.append(f"{len(found):5} {kind} (kind{index})")
        return "\n".join(lines)

    @property
    def has_passed(self):
        return all(counts["right"] == counts["programs"] for counts in self.counts.values())

    def _work(self, generator, batches):
        # The tools that run a linalg case are processes of their own already.
        with Worker() if generator == "jax" else contextlib.nullcontext(linalg) as checker:
            while cases := self._next(batches):
                found = list(failures(checker.check, cases))
                self._count(generator, cases, [fault for _, fault in found])
                for case, fault in found:
                    self._report(checker.check, case, fault)

    def _next(self, batches):
        with self._lock:
            return next(batches, None)

    def _count(self, generator, cases, faults):
        with self._lock:
            counts = self.counts[generator]
            counts.update(map(verdict_of, faults))
            counts.update(programs=len(cases), right=len(cases) - len(faults))
            counts.update(solved=sum(case.solve for case in cases))
            counts.update(xla=sum(isinstance(case, JaxCase) and case.on_xla for case in cases))
            if counts["programs"] % 500 < len(cases):
                progress = f"{counts['right']} of {counts['programs']} right"
                print(f"{generator}: {progress}, up to {cases[-1].name}", flush=True)

    def _report(self, check, case, fault):
        with self._lock:
            self._left_to_reduce -= 1
            if self._left_to_reduce < 0:
                print(f"{case.name}, not reduced: {fault.splitlines()[0]}", flush=True)
                return
        case, fault = reduced(check, case, fault)
        kind = kind_of(case, fault)
        with self._lock:
            self.kinds[kind].append((case, fault))
            least, fault = min(self.kinds[kind], key=lambda failure: size_of(failure[0]))
            self._folder.mkdir(parents=True, exist_ok=True)
            stem = self._folder / f"kind{list(self.kinds).index(kind)}"
            path = least.save(stem, [f"{kind} ({least.name})", *fault.splitlines()[:12]])
            print(f"{case.name}: {kind} ({path})", flush=True)
