"""The manual: its examples run and print what it shows, and its links lead somewhere.

The blocks of a page are run in order, in a folder that looks like a built checkout.

- `python` blocks are one script, `example.py`. A `text` block right after one is what it prints.
- `mlir` blocks verify. One that follows `<!-- file: NAME -->` is also saved under that name.
- In `sh` and `console` blocks, the commands of our tools succeed. Those of a `console` block
  print what follows them.
- A block that follows `<!-- not run: REASON -->` is left out.

In an output, `...` stands for any text. With DTENSOR_UPDATE_DOCS=1, outputs that differ are
rewritten in the page.
"""

import contextlib
import doctest
import importlib.util
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from urllib.parse import unquote

import jax
import pytest

from . import launch
from .tools import BIN, ROOT, opt

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Their commands install, build or measure.
NOT_RUN = {"install.md", "extending.md", "benchmarks.md"}
# They are made from TableGen, and show single ops.
NOT_RUN |= {"dtensor.md", "lmhlo.md", "nccl.md", "passes.md"}
NOT_RUN |= set() if importlib.util.find_spec("torchax") else {"pytorch.md"}

BLOCK = re.compile(
    r"^(?:<!-- (?P<mark>file|not run): (?P<note>[^\n]+) -->\n)?"
    r"```(?P<language>\w*)\n(?P<body>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
COMMAND = r"(?P<command>(?:.*\\\n)*.+)\n"
COMMANDS = {
    "sh": re.compile(f"^{COMMAND}", re.MULTILINE),
    "console": re.compile(rf"^\$ {COMMAND}(?P<output>(?:(?!\$ ).*\n)*)", re.MULTILINE),
}
# The last is a program that dtensor-compile has made.
OUR_TOOLS = re.compile(r"dtensor-(opt|run|compile) |-m dtensor |mlir-opt|(^| )\./(?!dev )\w+ ")


def name_of(page):
    return str(page.relative_to(ROOT))


def stand_in(path, *command, skip=0):
    """Writes a program that calls `command` with its own arguments, less the first `skip`."""
    path.write_text(f'#!/bin/sh\nshift {skip}\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Enters a folder with the build, the examples, and a `./dev python` that builds nothing."""
    (tmp_path / "build").symlink_to(BIN.parent)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    stand_in(tmp_path / "dev", sys.executable, skip=1)
    if mpirun := shutil.which("mpirun"):
        stand_in(tmp_path / "mpirun", mpirun, *launch.MPIRUN[1:])
    if not shutil.which("mlir-opt-22") and (mlir_opt := shutil.which("mlir-opt")):
        stand_in(tmp_path / "mlir-opt-22", mlir_opt)
    for variable, value in launch.ENVIRONMENT.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{BIN}", prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(BIN.parent / "python"))
    monkeypatch.chdir(tmp_path)
    # A page may set a filter or a mesh for good, which the next must not inherit.
    with warnings.catch_warnings(), jax.set_mesh(None):
        yield tmp_path


def run_python(code, script, namespace):
    """Adds `code` to `script`, runs it at its lines there, and returns what it prints."""
    earlier = script.read_text() if script.exists() else ""
    script.write_text(earlier + code)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile("\n" * earlier.count("\n") + code, script, "exec"), namespace)
    return printed.getvalue()


def run_command(command):
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, f"$ {command}\n{done.stdout}"
    return done.stdout


def can_run(command):
    (lacks_mpi,) = launch.needs_mpi.args
    return OUR_TOOLS.search(command) and not (lacks_mpi and "mpirun" in command)


def run_examples(text, folder):
    """Runs a page. Yields the span of each output that it shows, with what was printed."""
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language = None if block["mark"] == "not run" else block["language"]
        if language == "python":
            printed = run_python(block["body"], folder / "example.py", namespace)
            if block["output"] is not None:
                yield block.span("output"), printed
        elif language == "mlir":
            opt(block["body"])
            if block["mark"] == "file":
                (folder / block["note"]).write_text(block["body"])
        elif language in COMMANDS:
            for entry in COMMANDS[language].finditer(text, *block.span("body")):
                if can_run(entry["command"]):
                    printed = run_command(entry["command"])
                    if language == "console":
                        yield entry.span("output"), printed


@pytest.mark.parametrize("page", [p for p in PAGES if p.name not in NOT_RUN], ids=name_of)
def test_examples_print_what_is_shown(page, checkout):
    text = page.read_text("utf-8")
    # From the end, so that rewriting one output does not move the next.
    for (start, end), printed in reversed(list(run_examples(text, checkout))):
        printed = printed.replace(f"{checkout}/", "").rstrip("\n") + "\n" if printed else ""
        if doctest.OutputChecker().check_output(text[start:end], printed, doctest.ELLIPSIS):
            continue
        if not os.environ.get("DTENSOR_UPDATE_DOCS"):
            line = text.count("\n", 0, start) + 1
            assert printed == text[start:end], f"line {line}; DTENSOR_UPDATE_DOCS=1 rewrites it"
        text = text[:start] + printed + text[end:]
        page.write_text(text, "utf-8")


def prose_of(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors_of(page):
    """Returns the anchors that GitHub gives the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Yields the file and the anchor of each link that stays in the repository."""
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / unquote(path)).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    broken = [
        f"{name_of(file)}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert not broken


def test_every_page_is_listed_by_the_readme_or_by_the_reference():
    indexes = [ROOT / "README.md", ROOT / "docs" / "reference" / "README.md"]
    assert set(PAGES[1:]) <= {file for index in indexes for file, _ in links_of(index)}


def test_the_reference_is_up_to_date():
    command = [sys.executable, ROOT / "scripts" / "reference.py", "--check"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
