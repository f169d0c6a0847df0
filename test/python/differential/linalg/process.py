"""Runs a tool, and says why it failed."""

import os
import re
import subprocess

TIME_LIMIT = 120


def call(command, stdin=None):
    """Returns what a tool prints. Raises a `SubprocessError` if it fails or hangs."""
    # Naming the frames of a crash takes seconds.
    env = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}
    return subprocess.run(
        command, stdin=stdin, env=env, capture_output=True, timeout=TIME_LIMIT, check=True
    ).stdout


def message_of(error):
    """What a tool said, less its warnings and its stack."""
    said = (error.stderr or b"").decode(errors="replace")
    # A warning takes three lines: itself, the source and a caret.
    said = re.sub(r".*: (warning|note): .*\n(.*\n *\^\n)?", "", said)
    said = re.sub(r"PLEASE submit a bug report.*", "", said, flags=re.DOTALL)
    return re.sub(r"^.*?error: ", "", said).strip() or "with no message"
