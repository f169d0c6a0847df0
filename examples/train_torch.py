"""Partitions Hugging Face's PyTorch models, by way of `torch.export` and torchax.

    train_torch.py train [--model gpt2]   trains a small one on a 2x2 mesh, beside PyTorch
    train_torch.py plan                   plans a step of Llama 8B on 64 H100s, with no weights

It needs the packages of requirements-torch.txt. docs/pytorch.md explains it.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch
import torchax
import transformers
from jax.sharding import AbstractMesh, AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from torchax.decompositions import DECOMPOSITIONS
from torchax.export import JaxInterpreter
from torchax.ops.mappings import t2j_dtype

import dtensor
from dtensor.jax import jit

Arrays = dict[str, jax.Array]
Tensors = dict[str, torch.Tensor]
Apply = Callable[..., tuple[Any, Arrays]]

AXES, AUTO = ("data", "model"), (AxisType.Auto, AxisType.Auto)
RATE, DECAY = 3e-3, 0.01
OPTIMIZER = optax.adamw(RATE, weight_decay=DECAY)

BATCH, CONTEXT = 8, 32
TEXT = (
    b"a tensor is split over a mesh of devices. each device holds one block of it, computes on "
    b"that block alone, and talks to the others only when a sum or a gather calls for it. "
)

SIZES = {"vocab_size": 128, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
SMALL_MODELS = {
    "llama": transformers.LlamaConfig(**SIZES, intermediate_size=128, num_key_value_heads=2),
    "gpt2": transformers.GPT2Config(
        **SIZES,
        n_positions=CONTEXT,
        bos_token_id=None,
        eos_token_id=None,
        # PyTorch and JAX draw different masks, so losses with dropout could not be compared.
        attn_pdrop=0.0,
        embd_pdrop=0.0,
        resid_pdrop=0.0,
        # PyTorch fails to decompose the default, "sdpa", in this model.
        attn_implementation="eager",
    ),
    "mixtral": transformers.MixtralConfig(
        **SIZES,
        intermediate_size=64,
        num_key_value_heads=2,
        num_local_experts=4,
        # torchax has no translation of the default, "grouped_mm".
        experts_implementation="batched_mm",
    ),
}
LLAMA_8B = transformers.LlamaConfig(
    vocab_size=128256,
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
)


class SeededInterpreter(JaxInterpreter):
    """torchax's interpreter of an exported graph, which also runs random ops such as dropout's."""

    def call_function(self, target: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
        """Gives a random op the environment that holds the key."""
        if torch.Tag.nondeterministic_seeded in getattr(target, "tags", ()):
            kwargs = {**kwargs, "env": torchax.default_env()}
        return super().call_function(target, args, kwargs)


def to_jax(module: torch.nn.Module, *examples: torch.Tensor) -> tuple[Apply, Tensors, Tensors]:
    """Returns `module` as a pure JAX function, with its weights and its buffers by name.

    `apply(weights, buffers, key, *inputs)` takes inputs of the shapes of `examples`, and returns
    the module's one output and the new buffers. It casts weights and buffers to the module's types.

    torchax's own `exported_program_to_jax` takes no key, and discards the new buffers.
    """
    program = torch.export.export(module, examples)
    program = program.run_decompositions().run_decompositions(DECOMPOSITIONS)
    signature = program.graph_signature
    tensors = program.state_dict | program.constants
    names = [spec.target for spec in signature.input_specs if spec.target]
    mutated = list(signature.buffers_to_mutate.values())
    environment = torchax.default_env()  # Made on first use, which must not be under a trace.

    # A tied weight has several names. It is trained under the one that PyTorch lists.
    weights = dict(module.named_parameters())
    first_names = {id(weight): name for name, weight in weights.items()}
    every_weight = module.named_parameters(remove_duplicate=False)
    aliases = {name: first_names[id(weight)] for name, weight in every_weight}

    def apply(weights: Arrays, buffers: Arrays, key: jax.Array, *inputs: jax.Array) -> Any:
        arrays = buffers | {alias: weights[name] for alias, name in aliases.items()}
        state = [arrays[name].astype(t2j_dtype(tensors[name].dtype)) for name in names]
        with environment.override_property(prng=key):
            interpreter = SeededInterpreter(program.graph_module)
            results = interpreter.run(*state, *inputs, enable_io_processing=False)
        *updates, output = results
        return output, buffers | dict(zip(mutated, updates, strict=True))

    return apply, weights, {name: tensors[name] for name in names if name not in aliases}


class NextTokenLoss(torch.nn.Module):
    """A language model with random weights, as a function from tokens to its loss."""

    def __init__(self, config: transformers.PreTrainedConfig, dtype: torch.dtype) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Returns the cross entropy of predicting each next token."""
        return self.model(tokens, labels=tokens, use_cache=False).loss


def spec_of(name: str, rank: int) -> P:
    """Splits a matrix over both axes: a layer's hidden units over `model`, as Megatron does."""
    if rank < 2:
        return P()
    ends_a_layer = "o_proj" in name or "down_proj" in name
    return P(*[None] * (rank - 2), *(("data", "model") if ends_a_layer else ("model", "data")))


def train_step(
    apply: Apply, state: tuple[Arrays, Arrays, Any], key: jax.Array, tokens: jax.Array
) -> tuple[tuple[Arrays, Arrays, Any], jax.Array]:
    """Updates the weights, the buffers and the optimizer's moments from one batch."""
    weights, buffers, moments = state
    (loss, buffers), grads = jax.value_and_grad(apply, has_aux=True)(weights, buffers, key, tokens)
    updates, moments = OPTIMIZER.update(grads, moments, weights)
    return (optax.apply_updates(weights, updates), buffers, moments), loss


def place(tensors: Tensors) -> Arrays:
    """Copies tensors to the current mesh. Without the copy, JAX may share PyTorch's memory."""
    return {
        name: jax.device_put(tensor.detach().numpy().copy(), spec_of(name, tensor.ndim))
        for name, tensor in tensors.items()
    }


def batch_for(step: int) -> tuple[torch.Tensor, jax.Array]:
    """Returns random windows of the text, one byte to a token, for PyTorch and for JAX."""
    text = np.frombuffer(TEXT, np.uint8).astype(np.int64)
    starts = np.random.default_rng(step).integers(len(text) - CONTEXT, size=(BATCH, 1))
    tokens = text[starts + np.arange(CONTEXT)]
    return torch.from_numpy(tokens), jax.device_put(tokens, P("data"))


def train(config: transformers.PreTrainedConfig, steps: int = 10) -> None:
    """Trains a model on the current mesh and in PyTorch, from the same weights."""
    torch.manual_seed(0)
    module = NextTokenLoss(config, torch.float32)
    torch_tokens, tokens = batch_for(0)
    apply, torch_weights, torch_buffers = to_jax(module, torch_tokens)
    weights, buffers, key = place(torch_weights), place(torch_buffers), jax.random.key(0)

    grads, _ = jit(jax.grad(apply, has_aux=True))(weights, buffers, key, tokens)
    module(torch_tokens).backward()
    errors = [
        np.linalg.norm(np.asarray(grads[name]) - weight.grad.numpy()) / weight.grad.norm().item()
        for name, weight in torch_weights.items()
    ]
    print(f"{len(errors)} gradients differ from PyTorch's by at most {np.max(errors):.0e}")

    step = jit(train_step, static_argnames="apply", donate_argnames="state")
    state = weights, buffers, OPTIMIZER.init(weights)
    torch_optimizer = torch.optim.AdamW(module.parameters(), RATE, weight_decay=DECAY)
    for number in range(1, steps + 1):
        torch_tokens, tokens = batch_for(number)
        state, loss = step(apply, state, jax.random.fold_in(key, number), tokens)

        torch_optimizer.zero_grad()
        torch_loss = module(torch_tokens)
        torch_loss.backward()
        torch_optimizer.step()
        print(f"step {number:2}: loss {loss:.6f}, in PyTorch {torch_loss.item():.6f}")
    print(f"A device sends {step.plan(apply, state, key, tokens).bytes_sent:,} bytes a step")


def plan(
    config: transformers.PreTrainedConfig, mesh: AbstractMesh, batch: int, context: int
) -> None:
    """Plans a step on H100s that computes in bf16, and keeps weights and moments in f32."""
    with torch.device("meta"):
        module = NextTokenLoss(config, torch.bfloat16)
        apply, *tensors = to_jax(module, torch.zeros(batch, context, dtype=torch.int64))

    def abstract(name: str, tensor: torch.Tensor) -> jax.ShapeDtypeStruct:
        sharding = NamedSharding(mesh, spec_of(name, tensor.ndim))
        return jax.ShapeDtypeStruct(tensor.shape, jnp.float32, sharding=sharding)

    weights, buffers = ({name: abstract(name, t) for name, t in each.items()} for each in tensors)
    state = weights, buffers, jax.eval_shape(OPTIMIZER.init, weights)
    key = jax.eval_shape(jax.random.key, 0)
    by_batch = NamedSharding(mesh, P("data"))
    tokens = jax.ShapeDtypeStruct((batch, context), jnp.int32, sharding=by_batch)

    machine = dtensor.Machine.preset("h100")
    step = jit(train_step, static_argnames="apply", donate_argnames="state", machine=machine)
    found = step.plan(apply, state, key, tokens)
    count = sum(weight.size for weight in weights.values())
    print(f"{count:,} weights, {batch} x {context} tokens, mesh {dict(mesh.shape)}")
    print(f"A device sends {found.bytes_sent / 1e9:.1f} GB a step")
    print(f"Predicted: {found.seconds:.3f} s a step, and {found.peak_memory / 1e9:.1f} GB a device")


def main() -> None:
    """Runs the command that the arguments name."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    training = commands.add_parser("train", help="train a small model beside PyTorch")
    training.add_argument("--model", choices=SMALL_MODELS, default="llama")
    commands.add_parser("plan", help="plan a training step of Llama 8B")
    args = parser.parse_args()

    # PyTorch's indices have 64 bits and JAX's have 32, and torch.export warns of its own code.
    warnings.filterwarnings("ignore", "Explicitly requested dtype.*int64")
    warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 4)
    if args.command == "plan":
        plan(LLAMA_8B, AbstractMesh((16, 4), AXES, AUTO), batch=64, context=2048)
    else:
        with jax.set_mesh(jax.make_mesh((2, 2), AXES, AUTO)):
            train(SMALL_MODELS[args.model])


if __name__ == "__main__":
    main()
