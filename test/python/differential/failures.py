"""Finds the failing cases of a batch, and reduces them.

`check` takes a batch, and returns for each case how it fails, or None. The first word of a fault is
its verdict: `wrong`, `refused`, `crash`, `hang`, or `error` if another's code gave up.
"""

import re


def verdict_of(fault):
    return re.match(r"\w+", fault)[0]


def failures(check, cases):
    """Yields each case that fails, and how. Halves a batch until the fault stands alone."""
    faults = check(cases)
    failing = [(case, fault) for case, fault in zip(cases, faults, strict=True) if fault]
    if len(cases) == 1 or not failing:
        yield from failing
    elif len(failing) == len(cases):
        halves = cases[: len(cases) // 2], cases[len(cases) // 2 :]
        found = [failure for half in halves for failure in failures(check, half)]
        yield from found or [_in_company(*failing[0])]
    else:
        for case, fault in failing:
            (alone,) = check([case])
            yield (case, alone) if alone else _in_company(case, fault)


def reduced(check, case, fault):
    """The least part of a case that has the same verdict, on one device if the mesh is no cause."""

    def first_to_fail(candidates):
        for candidate in candidates:
            (found,) = check([candidate])
            if found and verdict_of(found) == verdict_of(fault):
                return candidate, found
        return None

    while smaller := first_to_fail(case.smaller()):
        case, fault = smaller
    return first_to_fail([case.on_one_device()]) or (case, fault)


def kind_of(case, fault):
    """What failures of one cause are likely to share: the ops, or a message less its figures."""
    if verdict_of(fault) != "wrong":
        return re.sub(r"tensor<\S*>|\d+", "_", fault.splitlines()[0])[:200]
    ops = ", ".join(statement.op for statement in case.statements)
    alone = " on one device" if case == case.on_one_device() else ""
    return f"{fault.partition(':')[0]} in {ops}{alone}"


def size_of(case):
    return len(case.statements), sum(argument.value.size for argument in case.arguments)


def _in_company(case, fault):
    return case, f"{verdict_of(fault)} only beside the other cases of its batch, {fault}"
