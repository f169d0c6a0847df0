"""Ctrl-C stops a step that would never end."""

import functools
import signal
import subprocess
import sys

from .tools import BIN

# The signal is sent once the main thread is in the step.
SCRIPT = """
import os, signal, sys, threading, time
import dtensor, jax, numpy as np
from jax.sharding import PartitionSpec as P

def spin(x, limit):
    return jax.lax.while_loop(lambda v: limit > v[0], lambda v: v + 1, x)

def spin_alone(x, limit):
    return jax.lax.while_loop(lambda c: c[1] < limit, lambda c: (c[0] + 1, c[1] + 1), (x, 0.0))[0]

def press_ctrl_c(main):
    while sys._current_frames()[main].f_code.co_name != "run":
        time.sleep(0.01)
    time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
zeros = np.zeros(4, np.float32)
for fn in (spin, spin_alone):
    step = dtensor.jit(fn, mesh={"x": 2}, in_shardings=(P("x"), P()), out_shardings=P("x"))
    step(zeros, np.float32(1))
    threading.Thread(target=press_ctrl_c, args=(threading.get_ident(),)).start()
    try:
        step(zeros, np.float32("inf"))
    except KeyboardInterrupt:
        print("stopped, and then", np.asarray(step(zeros, np.float32(3))))
"""

ENDLESS = """
func.func @main(%a: tensor<f32>) -> tensor<f32> {
  %true = arith.constant true
  %0 = scf.while (%x = %a) : (tensor<f32>) -> tensor<f32> {
    scf.condition(%true) %x : tensor<f32>
  } do {
  ^bb0(%x: tensor<f32>):
    %y = math.sin %x : tensor<f32>
    scf.yield %y : tensor<f32>
  }
  return %0 : tensor<f32>
}
"""


def test_python_raises_and_the_step_still_works():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=300, check=False
    )
    assert done.stdout == "stopped, and then [3. 3. 3. 3.]\n" * 2, done.stderr


def test_the_tool_ends_and_writes_nothing(tmp_path):
    (tmp_path / "endless.mlir").write_text(ENDLESS)
    command = [BIN / "dtensor-run", "endless.mlir", "--outputs=out.npz"]
    # A shell starts a background job with the signal ignored.
    listen = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=listen) as process:
        try:
            process.wait(timeout=0.5)
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT
    assert not (tmp_path / "out.npz").exists()


# The signal is sent once the compiler's thread exists, and the script says if it stopped early.
WHILE_PLANNING = """
import os, signal, threading
import dtensor
from dtensor import _native, compiler

lines = ["func.func @main(%v0: tensor<8xf32>) -> tensor<8xf32> {"]
lines += [f"%v{i + 1} = math.sin %v{i} : tensor<8xf32>" for i in range(20)]
text = "\\n".join([*lines, "return %v20 : tensor<8xf32>", "}"])
partition, was_interrupted = _native.Program, threading.Event()

def after_ctrl_c(*arguments):
    os.kill(os.getpid(), signal.SIGINT)
    was_interrupted.wait()
    try:
        partition(*arguments)
    except dtensor.Error as error:
        print("interrupted" in str(error))

signal.signal(signal.SIGINT, signal.default_int_handler)
_native.Program = after_ctrl_c
try:
    compiler.partition(text, "")
except KeyboardInterrupt:
    print("raised", flush=True)
    was_interrupted.set()
"""


def test_planning_raises_at_once_and_then_stops():
    command = [sys.executable, "-c", WHILE_PLANNING]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert (done.stdout, done.returncode) == ("raised\nTrue\n", 0), done.stderr
