"""Configuration of the .mlir tests."""

import os
from pathlib import Path

import lit.formats

source = Path(__file__).parent
build = Path(config.build_dir)

config.name = "dtensor"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs", "Stored", "fuzz", "python", "unit"]
config.test_source_root = str(source)
config.test_exec_root = str(build / "test")

config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
passed_on = ("OPENBLAS_", "ASAN_", "UBSAN_")
config.environment.update({k: v for k, v in os.environ.items() if k.startswith(passed_on)})
config.substitutions.append((r"\bdtensor-opt ", "dtensor-opt --verify-each "))
config.substitutions.append(("%plugin", str(build / "lib" / "DTensorPlugin.so")))
config.substitutions.append(("%examples", str(source.parent / "examples")))
