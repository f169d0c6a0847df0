#!/usr/bin/env bash
# Uses the wheel as a newcomer would. `./dev wheel --check` runs this in a fresh Debian that has only
# Python, in a folder with the wheels, the README and an example.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

step() { echo "== $*"; }
add() { apt-get install -qq --no-install-recommends "$@" >/dev/null; }

# prints TEXT COMMAND...: the command succeeds, and prints the text.
prints() {
  local output
  output=$("${@:2}" 2>&1) && [[ $output == *"$1"* ]] && return
  echo "expected '$1' from ${*:2}, and got: $output"
  return 1
}
fails() { ! "$@"; }

step "with only Python"
if ldconfig -p | grep -E 'lib(LLVM|MLIR|openblas|blas|zip|mpi)\b'; then exit 1; fi
if command -v cc c++ ld; then exit 1; fi
python3 -m venv venv
PATH=$PWD/venv/bin:$PATH
pip install --quiet --no-index --find-links . dtensor

step "the README's first example"
awk '/^```python/ { inside = 1; next } inside && /^```/ { exit } inside' README.md >example.py
prints bytes python example.py

step "our own runtime, beside jaxlib's LLVM"
python - <<'PYTHON'
import jax
import numpy as np
from jax.sharding import PartitionSpec as P

import dtensor

def layer(x, w):
    return jax.numpy.tanh(x @ w).astype("bfloat16")

x = np.linspace(-1, 1, 64 * 64, dtype=np.float32).reshape(64, 64)
ours = dtensor.jit(layer, mesh={"x": 4}, in_shardings=(P(None, "x"), P("x")))(x, x)
np.testing.assert_allclose(np.float32(ours), np.float32(jax.jit(layer)(x, x)), atol=1e-2)
PYTHON

step "the tools"
mlp=megatron_mlp.mlir
prints dtensor.reduce_scatter dtensor-opt --dtensor-partition $mlp
prints stablehlo.reduce_scatter dtensor-opt --dtensor-partition --dtensor-to-stablehlo $mlp
prints "check passed" dtensor-run --check --outputs results.npz $mlp
python -c 'import numpy; assert numpy.load("results.npz").files'
prints "check passed" dtensor-run --check --target cuda-emulated $mlp
prints .entry dtensor-compile --target cuda --emit-ptx -o - $mlp
prints capabilities dtensor-lsp-server --lit-test <<'JSON'
{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"capabilities":{}}}
// -----
{"jsonrpc":"2.0","id":1,"method":"shutdown"}
// -----
{"jsonrpc":"2.0","method":"exit"}
JSON

step "what is missing is named"
prints "install Open MPI" fails dtensor-run --transport mpi $mlp
prints "CUDA toolkit" fails dtensor-run --transport nccl $mlp
prints "no C++ compiler" fails dtensor-compile $mlp -o mlp

step "dtensor-compile, with a compiler"
add g++
dtensor-compile $mlp -o mlp
prints "check passed" ./mlp --check

step "the mpi transport, with Open MPI"
add openmpi-bin
mpirun=(mpirun --allow-run-as-root --oversubscribe -n 8)
prints "check passed" "${mpirun[@]}" ./mlp --transport mpi --check
prints "check passed" "${mpirun[@]}" dtensor-run --transport mpi --check $mlp

step "the plugin, in Debian's mlir-opt"
add mlir-22-tools
plugin=$(python -m dtensor plugin)
prints dtensor.reduce_scatter mlir-opt-22 --load-dialect-plugin="$plugin" \
  --load-pass-plugin="$plugin" --pass-pipeline='builtin.module(dtensor-partition)' $mlp

step "the wheel works"
