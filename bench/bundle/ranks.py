"""Starts a process for each rank on this machine, as a cluster's launcher would."""

import os
import socket
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Ended = subprocess.CompletedProcess[str]


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
        return port


def run_ranks(
    command: Sequence[str | Path], settings: Sequence[Mapping[str, str]], limit: float
) -> list[Ended]:
    """Runs one rank for each of `settings`, which it adds to that rank's environment.

    Raises `subprocess.TimeoutExpired`, having killed the rank, if one takes over `limit` seconds.
    """
    # NCCL listens on the port after MASTER_PORT.
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(_free_port() - 1)}
    shared["WORLD_SIZE"] = str(len(settings))

    def run(rank: int) -> Ended:
        own = {"RANK": str(rank), "LOCAL_RANK": str(rank), **settings[rank]}
        environment = {**os.environ, **shared, **own}
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=limit, check=False
        )

    with ThreadPoolExecutor(len(settings)) as pool:
        return list(pool.map(run, range(len(settings))))
