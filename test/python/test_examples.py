"""The examples of `dtensor.jax.jit`, run as a user would run them."""

import re
import subprocess
import sys

from numpy.testing import assert_allclose

from .tools import ROOT

EXAMPLES = ROOT / "examples"


def output_of(script):
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def losses_in(output):
    return [float(loss) for loss in re.findall(r"^step +\d+: loss (.*)$", output, re.MULTILINE)]


def numbers_in(output, pattern):
    return [int(number.replace(",", "")) for number in re.search(pattern, output).groups()]


def test_flax_training_has_the_losses_of_plain_jax(tmp_path):
    example, plain = EXAMPLES / "train_flax.py", tmp_path / "plain.py"
    before, after = example.read_text().split("\nfrom dtensor.jax import jit\n")
    assert "dtensor" not in after
    plain.write_text(f"{before}\nfrom jax import jit\n{after}")

    first, second = output_of(example).split("restored step 20\n")
    first, second = losses_in(first), losses_in(second)
    assert len(first) == len(second) == 20
    assert second[-1] < second[0] < first[0] / 2
    assert_allclose(first + second, losses_in(output_of(plain)), rtol=1e-4)


def test_smollm_answers_tensor_parallel_as_on_one_device():
    output = output_of(EXAMPLES / "smollm.py")
    assert "The capital of France is Paris." in output
    assert "JAX on one device gives the same" in output

    held, total = numbers_in(output, r"Each of 3 devices holds (\S+) of (\S+) weights")
    assert held < 1.01 * total / 3

    # A token costs two flops for each weight, and a little for attention. So a device works only
    # on its own weights, and what it sends is far less than they are.
    flops, bytes_sent = numbers_in(output, r"does (\S+) flops, and sends (\S+) bytes")
    assert flops < 1.05 * 2 * held
    assert 0 < bytes_sent < held / 100
