"""Tables of groups, and of pairs of a source and a target, for any number of devices."""


def scrambled(devices) -> list[int]:
    """Every device, in an order that is neither rising nor falling."""
    return sorted(range(devices), key=lambda device: (device % 2, -device))


def rows(order, size) -> list[list[int]]:
    """Cuts `order` into groups of `size`."""
    return [list(order[start : start + size]) for start in range(0, len(order), size)]


def padded(*groups) -> list[list[int]]:
    """Groups of different sizes, which only an all-reduce takes."""
    size = max(map(len, groups))
    return [[*group, *[-1] * (size - len(group))] for group in groups]


def pairs(devices) -> list[list[int]]:
    """The last device with the first, and so on inwards."""
    return [[devices - 1 - device, device] for device in range(devices // 2)]


def ring(order) -> list[list[int]]:
    """Each device with the next, and the last with the first."""
    return [[device, order[(place + 1) % len(order)]] for place, device in enumerate(order)]
