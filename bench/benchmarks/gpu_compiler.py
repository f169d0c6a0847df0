"""Installs XLA's GPU compiler in a folder of its own, so that only those who ask for it load it.

Run as a module, it prints that folder, for use in `PYTHONPATH`.
"""

import fcntl
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".toolchain" / "h100"
PACKAGES = (
    f"jax-cuda13-pjrt=={version('jax')}",
    f"jax-cuda13-plugin=={version('jax')}",
    # These hold ptxas, libdevice and libcudart. JAX prefers them to a toolkit, which would vary.
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
)


def install() -> Path:
    """Returns the folder, having installed `PACKAGES` in it unless they are there."""
    stamp, wanted = FOLDER / "installed.txt", "\n".join(PACKAGES)
    FOLDER.parent.mkdir(exist_ok=True)
    with FOLDER.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"installing XLA's GPU compiler into {FOLDER}", file=sys.stderr, flush=True)
            shutil.rmtree(FOLDER, ignore_errors=True)
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            command = [*pip, "--target", FOLDER, *PACKAGES]
            if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
                sys.exit(f"cannot install {', '.join(PACKAGES)}")
            stamp.write_text(wanted)
    return FOLDER


if __name__ == "__main__":
    print(install())
