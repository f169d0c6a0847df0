"""Chats with SmolLM2-135M-Instruct tensor-parallel, and checks the tokens against one device.

The model is a Llama, written for one device. Only the shardings of its weights say how to split it,
as in Megatron-LM. It has three key-value heads, so the mesh has three devices. dtensor works out
the layout of everything else, the KV cache included, and the communication.

The first run downloads 270 MB from Hugging Face.
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import dtensor.jax

PyTree = Any
Config = dict[str, Any]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = (
    "<|im_start|>system\nYou are a helpful AI assistant.<|im_end|>\n"
    "<|im_start|>user\n{question}<|im_end|>\n"
    "<|im_start|>assistant\n"
)

# A matrix is stored as [outputs, inputs], and the first dim of these counts the layers.
LAYER_SPECS = {
    "input_layernorm": P(),
    "self_attn.q_proj": P(None, "model"),
    "self_attn.k_proj": P(None, "model"),
    "self_attn.v_proj": P(None, "model"),
    "self_attn.o_proj": P(None, None, "model"),
    "post_attention_layernorm": P(),
    "mlp.gate_proj": P(None, "model"),
    "mlp.up_proj": P(None, "model"),
    "mlp.down_proj": P(None, None, "model"),
}
SPECS = {"embed_tokens": P("model"), "layers": LAYER_SPECS, "norm": P()}


def load_weights(config: Config) -> PyTree:
    """Returns the weights as `float32`, with those of the layers stacked."""
    tensors = load_file(hf_hub_download(MODEL, "model.safetensors"))

    def read(name: str) -> np.ndarray:
        return tensors[f"model.{name}.weight"].astype(np.float32)

    numbers = range(config["num_hidden_layers"])
    layers = {name: np.stack([read(f"layers.{n}.{name}") for n in numbers]) for name in LAYER_SPECS}
    return {"embed_tokens": read("embed_tokens"), "layers": layers, "norm": read("norm")}


def normalize(config: Config, x: jax.Array, scale: jax.Array) -> jax.Array:
    """Scales each vector to a root mean square of one, and then by `scale`."""
    mean_square = jnp.mean(x * x, axis=-1, keepdims=True)
    return x * jax.lax.rsqrt(mean_square + config["rms_norm_eps"]) * scale


def rotate(config: Config, heads: jax.Array, positions: jax.Array) -> jax.Array:
    """Applies the rotary embedding to an array of [tokens, heads, features]."""
    a, b = jnp.split(heads, 2, axis=-1)
    frequencies = config["rope_theta"] ** -(jnp.arange(a.shape[-1]) / a.shape[-1])
    angles = positions[:, None, None] * frequencies
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], axis=-1)


def forward(
    config: Config, weights: PyTree, cache: PyTree, tokens: jax.Array, start: int
) -> tuple[jax.Array, PyTree]:
    """Reads `tokens` from position `start` on. Returns the likeliest next one, and the cache."""
    positions = start + jnp.arange(len(tokens))

    def layer(x: jax.Array, inputs: PyTree) -> tuple[jax.Array, PyTree]:
        w, (keys, values) = inputs
        h = normalize(config, x, w["input_layernorm"])
        q, k, v = (
            (h @ w[f"self_attn.{name}_proj"].T).reshape(len(x), -1, keys.shape[-1])
            for name in "qkv"
        )
        keys = jax.lax.dynamic_update_slice_in_dim(keys, rotate(config, k, positions), start, 0)
        values = jax.lax.dynamic_update_slice_in_dim(values, v, start, 0)
        visible = jnp.arange(len(keys)) <= positions[:, None]
        h = jax.nn.dot_product_attention(rotate(config, q, positions), keys, values, mask=visible)
        x += h.reshape(x.shape) @ w["self_attn.o_proj"].T

        h = normalize(config, x, w["post_attention_layernorm"])
        h = jax.nn.silu(h @ w["mlp.gate_proj"].T) * (h @ w["mlp.up_proj"].T)
        return x + h @ w["mlp.down_proj"].T, (keys, values)

    x, cache = jax.lax.scan(layer, weights["embed_tokens"][tokens], (weights["layers"], cache))
    logits = weights["embed_tokens"] @ normalize(config, x[-1], weights["norm"])
    return jnp.argmax(logits, keepdims=True), cache


def empty_cache(config: Config, length: int) -> PyTree:
    """Returns room for the keys and the values of `length` tokens in every layer."""
    features = config["hidden_size"] // config["num_attention_heads"]
    shape = config["num_hidden_layers"], length, config["num_key_value_heads"], features
    return np.zeros(shape, np.float32), np.zeros(shape, np.float32)


def generate(
    config: Config, step: Callable[..., Any], weights: PyTree, prompt: list[int], limit: int
) -> list[int]:
    """Returns the greedy answer to `prompt`, up to the end of the turn or `limit` tokens."""
    cache = empty_cache(config, len(prompt) + limit)
    tokens, start, answer = np.array(prompt), 0, []
    while len(answer) < limit and config["eos_token_id"] not in answer:
        tokens, cache = step(weights, cache, tokens, start)
        start = len(prompt) + len(answer)
        answer.append(tokens.item())
    return answer


def main() -> int:
    """Answers the question twice over, with dtensor and with JAX on one device."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("question", nargs="?", default="What is the capital of France?")
    parser.add_argument("--tokens", type=int, default=32, help="the most tokens to generate")
    args = parser.parse_args()

    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    prompt = tokenizer.encode(CHAT.format(question=args.question)).ids
    weights = load_weights(config)

    devices = config["num_key_value_heads"]
    jax.config.update("jax_num_cpu_devices", devices)
    mesh = jax.make_mesh((devices,), ("model",), (AxisType.Auto,))
    split = jax.device_put(weights, jax.tree.map(partial(NamedSharding, mesh), SPECS))
    leaves = jax.tree.leaves(split)
    held = sum(leaf.addressable_data(0).size for leaf in leaves)
    print(f"Each of {devices} devices holds {held:,} of {sum(x.size for x in leaves):,} weights.")

    step = dtensor.jax.jit(partial(forward, config), donate_argnums=1)
    answer = generate(config, step, split, prompt, args.tokens)
    plan = step.plan(split, empty_cache(config, len(prompt) + args.tokens), np.array([0]), 0)
    print(f"For each new token it does {plan.flops:,} flops, and sends {plan.bytes_sent:,} bytes.")
    print(f"\n> {args.question}\n{tokenizer.decode(answer)}\n")

    jax_step = jax.jit(partial(forward, config), donate_argnums=1)
    expected = generate(config, jax_step, jax.device_put(weights), prompt, args.tokens)
    if answer != expected:
        print(f"JAX on one device DISAGREES:\n{tokenizer.decode(expected)}")
        return 1
    print(f"JAX on one device gives the same {len(answer)} tokens.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
