"""Says what a plan does, in the names of its user's arguments."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from dtensor.compiler import Json
from dtensor.importer.grids import Digit
from dtensor.machine import Machine
from dtensor.report.names import root_of
from dtensor.report.plan import Plan
from dtensor.report.summary import listed

_Ways = tuple[int, int]
"""Into how many parts something is split across hosts, and inside one."""

_MAX_ARGUMENTS = 3
_WHOLE = "whole on every device"
_COLLECTIVES = {
    "all_gather": "gathers of activations",
    "all_reduce": "sums",
    "all_to_all": "all-to-alls",
    "collective_permute": "shifts",
    "reduce_scatter": "sums",
}
_RECOMPUTED = {"attention": "attention", "products": "some products", "others": "cheap ops"}


def describe(plan: Plan, machine: Machine) -> str:
    """Returns clauses like `state split 32 ways across hosts; attention recomputed`."""
    words = _Words(plan, machine)
    return "; ".join([*words.arguments(), *words.attention(), *words.traffic(), *words.levers()])


class _Words:
    def __init__(self, plan: Plan, machine: Machine) -> None:
        self._plan = plan
        mesh = plan._report["meshes"][0]
        self._devices = math.prod(axis["size"] for axis in mesh["axes"]) if mesh else 1
        self._host = machine.devices_per_host or machine.torus_devices or self._devices

    def arguments(self) -> Iterator[str]:
        """Describes the largest arguments, each as most of its elements are laid out."""
        trees: dict[str, list[Json]] = defaultdict(list)
        for tensor in self._plan._tensors("argument"):
            if _elements(tensor) > 1:
                trees[self._root(tensor["index"])].append(tensor)
        names: dict[str, list[str]] = defaultdict(list)
        for name in sorted(trees, key=lambda name: -sum(map(_elements, trees[name]))):
            names[self._split_of(trees[name])].append(name)
        if list(names) == [_WHOLE] and self._plan.collectives:
            yield "the work split among the devices"
        for split, alike in list(names.items())[:_MAX_ARGUMENTS]:
            if len(alike) > _MAX_ARGUMENTS:
                alike[_MAX_ARGUMENTS - 1 :] = [f"{len(alike) - _MAX_ARGUMENTS + 1:,} more"]
            yield f"{listed(alike)} {split}"

    def attention(self) -> Iterator[str]:
        """Describes the first call, whose output is [batch..., queries, heads, features]."""
        calls = (self._plan._draft or self._plan)._report["opaque"]
        for call in [each for each in calls if each["is_attention"] and each["layouts"]][:1]:
            dims = next(each["dims"] for each in call["layouts"][::-1] if len(each["dims"]) > 3)
            parts = {"batch": dims[:-3], "sequence": dims[-3:-2], "heads": dims[-2:-1]}
            ways = {noun: self._ways(own) for noun, own in parts.items()}
            if split := [f"{noun} {self._say(n)}" for noun, n in ways.items() if n != (1, 1)]:
                yield f"attention split by {', '.join(split)}"

    def traffic(self) -> Iterator[str]:
        """Names the kind of collective that sends most, unless it gathers arguments."""
        sent = Counter[str]()
        for op in self._plan._report["collectives"]:
            for part in op["parts"]:
                noun = _COLLECTIVES.get(op["kind"]) if part["argument"] is None else None
                key = f"{noun} among {op['group_size']:,} devices" if noun else ""
                sent[key] += op["times"] * part["bytes"]
        yield from (f"sends mostly {key}" for key, count in sent.most_common(1) if key and count)

    def levers(self) -> Iterator[str]:
        levers = self._plan._report["levers"]
        for chunk in levers["chunks"]:
            what = "work" if chunk["argument"] is None else self._root(chunk["argument"])
            along = f" along dim {chunk['dim']}" if chunk["argument"] is not None else ""
            yield f"{what} taken in {chunk['count']:,} chunks{along}"
        if again := [noun for key, noun in _RECOMPUTED.items() if key in levers["recomputed"]]:
            yield f"{' and '.join(again[:2])} recomputed"

    def _root(self, index: int) -> str:
        return root_of(self._plan._name("argument", index))

    def _split_of(self, tensors: list[Json]) -> str:
        shares = Counter[_Ways]()
        for tensor in tensors:
            dims = tensor["layout"]["dims"] if tensor["layout"] else []
            shares[self._ways(dims)] += _elements(tensor)
        ways = shares.most_common(1)[0][0]
        if ways == (1, 1):
            return _WHOLE
        text = f"split {self._say(ways)}"
        if len(tensors) == 1:
            used = [str(i) for i, dim in enumerate(tensors[0]["layout"]["dims"]) if dim]
            text += f" along dim{'s' * (len(used) > 1)} {' and '.join(used)}"
        gathered = self._gathered_ways({tensor["index"] for tensor in tensors})
        if gathered == 1:
            return text
        rest = max(math.prod(ways) // gathered, 1)
        return f"{text}, and gathered for use" + f" in {rest:,} parts" * (rest > 1)

    def _gathered_ways(self, indices: set[int]) -> int:
        """Returns how many blocks most of the gathers of these arguments join, by their bytes."""
        sent = Counter[int]()
        for op in self._plan._report["collectives"]:
            for part in op["parts"] if op["kind"] == "all_gather" else ():
                if part["argument"] in indices:
                    sent[op["group_size"]] += op["times"] * part["bytes"]
        return sent.most_common(1)[0][0] if sent else 1

    def _ways(self, dims: Iterable[list[Json]]) -> _Ways:
        across = inside = 1
        for digit in (Digit(**each) for dim in dims for each in dim):
            near = (
                math.gcd(digit.size, self._host // digit.stride) if digit.stride < self._host else 1
            )
            across, inside = across * digit.size // near, inside * near
        return across, inside

    def _say(self, ways: _Ways) -> str:
        across, inside = ways
        text = f"{across * inside:,} ways"
        if self._devices <= self._host or min(ways) > 1:
            return text
        return f"{text} across hosts" if across > 1 else f"{text} inside a host"


def _elements(tensor: Json) -> int:
    return int(math.prod(tensor["shape"]))
