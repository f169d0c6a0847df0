"""This process's resident memory, as Linux counts it."""

import ctypes
import gc
import platform
import re
from pathlib import Path

_STATUS, _CLEAR_REFS = Path("/proc/self/status"), Path("/proc/self/clear_refs")


def is_measurable() -> bool:
    """Says whether this is Linux with glibc, which the other functions need."""
    return _CLEAR_REFS.exists() and platform.libc_ver()[0] == "glibc"


def now() -> int:
    """Returns the bytes that are in RAM."""
    return _status("VmRSS")


def peak() -> int:
    """Returns the most bytes that have been in RAM since the start, or since `reset_peak`."""
    return _status("VmHWM")


def reset_peak() -> None:
    """Lowers the peak to the present size."""
    _CLEAR_REFS.write_text("5")


def trim() -> None:
    """Gives the system back the pages of garbage, and those that `malloc` holds for reuse."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


def _status(field: str) -> int:
    (kibibytes,) = re.findall(rf"^{field}:\s*(\d+) kB$", _STATUS.read_text(), re.MULTILINE)
    return 1024 * int(kibibytes)
