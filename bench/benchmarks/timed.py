"""Runs a command, and prints its seconds and its peak resident bytes.

It is a script because a child's peak starts at its parent's size, and this parent is small.
"""

import resource
import subprocess
import sys
import time


def main() -> int:
    """Runs the command in the arguments, and returns its exit status."""
    start = time.perf_counter()
    status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=False).returncode
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    print(seconds, unit * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    return status


if __name__ == "__main__":
    sys.exit(main())
