"""Figures in units that suit their size."""

from collections.abc import Sequence


def size(count: float) -> str:
    """Returns a number of bytes, such as `1.5 GiB`."""
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"), digits=4)


def quantity(count: float) -> str:
    """Returns a plain number, such as `8.389 M`."""
    return _scaled(count, 1000, ("", "k", "M", "G", "T", "P", "E"), digits=4)


def duration(seconds: float) -> str:
    """Returns a time, such as `12.5 ms`."""
    return _scaled(seconds * 1e9, 1000, ("ns", "us", "ms", "s"), digits=3) if seconds else "0 s"


def _scaled(number: float, base: int, units: Sequence[str], digits: int) -> str:
    power = sum(abs(number) >= base**exponent for exponent in range(1, len(units)))
    rounded = float(f"{number / base**power:.{digits}g}")
    return f"{rounded:g} {units[power]}".strip()
