"""The PyTorch recipe, and the faults of torchax that docs/pytorch.md warns of.

These need examples/requirements-torch.txt, which CI does not install.
"""

import copy
import re
import runpy
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from jax.sharding import AbstractMesh
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

from dtensor.jax import jit

from .tools import ROOT

torch = pytest.importorskip("torch")
torchax = pytest.importorskip("torchax")
pytest.importorskip("transformers")
example = SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / "train_torch.py")))

pytestmark = pytest.mark.filterwarnings("ignore:Explicitly requested dtype", "ignore:.*LeafSpec")
X = torch.randn(16, 8, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def mesh():
    with jax.set_mesh(jax.make_mesh((2, 2), example.AXES, example.AUTO)):
        yield


class Summed(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.layer, self.function = torch.nn.Linear(8, 8), function

    def forward(self, x):
        return self.function(self.layer, x).sum()


def converted(module):
    """Returns `module` as a JAX function, and its arguments for `X`."""
    apply, weights, buffers = example.to_jax(module, X)
    x = jax.device_put(X.numpy(), P("data"))
    return apply, (example.place(weights), example.place(buffers), jax.random.key(0), x)


@pytest.mark.usefixtures("mesh")
@pytest.mark.parametrize("model", example.SMALL_MODELS)
def test_training_has_the_gradients_and_losses_of_pytorch(model, capsys):
    example.train(example.SMALL_MODELS[model])
    output = capsys.readouterr().out

    assert float(re.search(r"by at most (\S+)", output)[1]) < 1e-5
    ours, theirs = np.array(re.findall(r"loss (\S+), in PyTorch (\S+)", output), float).T
    assert_allclose(ours, theirs, rtol=1e-5)
    assert ours[-1] < ours[0] - 1
    assert re.search(r"sends [1-9]", output)


def test_a_model_on_the_meta_device_is_planned(capsys):
    config = copy.deepcopy(example.LLAMA_8B)
    config.num_hidden_layers = 1
    example.plan(config, AbstractMesh((16, 4), example.AXES, example.AUTO), 64, 2048)
    output = capsys.readouterr().out

    assert "1,268,789,248 weights" in output
    seconds, gigabytes = re.search(r"Predicted: (\S+) s a step, and (\S+) GB", output).groups()
    assert 0 < float(seconds) < 1
    assert 0 < float(gigabytes) < 80


@pytest.mark.usefixtures("mesh")
def test_the_key_chooses_the_dropout_mask():
    apply, (*state, _, x) = converted(torch.nn.Dropout(0.5))
    first, again, other = (jit(apply)(*state, jax.random.key(seed), x)[0] for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert_array_equal(first, np.where(first, 2 * X.numpy(), 0))


@pytest.mark.usefixtures("mesh")
def test_batch_norm_keeps_the_statistics_of_the_whole_batch():
    module = torch.nn.BatchNorm1d(8)
    apply, args = converted(module)
    output, buffers = jit(apply)(*args)

    assert_allclose(output, module(X).detach(), atol=1e-5)
    for name, buffer in module.named_buffers():
        assert_allclose(buffers[name], buffer, atol=1e-6)


def test_torchax_alone_repeats_the_dropout_mask():
    state, function = torchax.extract_jax(torch.nn.Dropout(0.5), torchax.tensor.Environment())
    step = jit(function)
    assert_array_equal(step(state, (X.numpy(),)), step(state, (X.numpy(),)))


def test_torchax_alone_loses_the_statistics_of_batch_norm():
    program = torch.export.export(torch.nn.BatchNorm1d(8), (X,))
    state, function = torchax.export.exported_program_to_jax(program)
    (output,) = jit(function)(state, (X.numpy(),))
    assert output.shape == X.shape


@pytest.mark.usefixtures("mesh")
def test_only_the_checkpoint_of_jax_recomputes():
    def block(layer, x):
        return layer(layer(x).tanh()).tanh()

    def checkpointed(layer, x):
        return torch.utils.checkpoint.checkpoint(block, layer, x, use_reentrant=False)

    def flops(function, wrap=lambda apply: apply):
        apply, args = converted(Summed(function))
        return jit(jax.value_and_grad(wrap(apply), has_aux=True)).plan(*args).flops

    assert flops(checkpointed) == flops(block) < flops(block, jax.checkpoint)


def detached(layer, x):
    return layer(x).detach() * layer(x)


def without_grad(layer, x):
    with torch.no_grad():
        constant = layer(x)
    return constant * layer(x)


@pytest.mark.usefixtures("mesh")
@pytest.mark.parametrize("function", [detached, without_grad])
def test_export_lets_through_a_gradient_that_pytorch_stops(function):
    module = Summed(function)
    apply, args = converted(module)
    grads, _ = jit(jax.grad(apply, has_aux=True))(*args)
    module(X).backward()
    assert_allclose(grads["layer.bias"], 2 * module.layer.bias.grad, atol=1e-4)
