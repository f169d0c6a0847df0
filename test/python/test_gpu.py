"""The GPU's kernels: their values, on the CPU, and that NVIDIA's tools take them."""

import itertools
import re
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor
from workloads import build
from workloads.compare import worst_error
from workloads.partitioned import partitioned

from .toolkit import CUDA, compile_program, needs_toolkit
from .tools import opt

FLOATS = ("f16", "bf16", "f32", "f64")
INTEGERS = ("i1", "i8", "i16", "i32", "i64")
COMPLEX = ("complex<f32>", "complex<f64>")
SCALAR_OPS = {
    (FLOATS, "math.{op} %x : {T}"): """absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf
        erfc exp exp2 expm1 floor log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh
        trunc""",
    (FLOATS, "math.{op} %x, %y : {T}"): "atan2 copysign powf",
    (FLOATS, "math.{op} %x, %y, %x : {T}"): "fma",
    (FLOATS, "math.{op} %x, %n : {T}, i32"): "fpowi",
    (FLOATS, "arith.{op} %x, %y : {T}"): """addf subf mulf divf remf maximumf minimumf maxnumf
        minnumf""",
    (INTEGERS, "math.{op} %x : {T}"): "absi ctlz ctpop cttz",
    (INTEGERS[1:], "math.{op} %x, %y : {T}"): "ipowi",
    (INTEGERS, "arith.{op} %x, %y : {T}"): """addi subi muli divsi divui remsi remui ceildivsi
        floordivsi maxsi maxui minsi minui andi ori xori shli shrsi shrui""",
    (COMPLEX, "complex.{op} %x : {T}"): "conj cos exp expm1 log log1p neg rsqrt sign sin sqrt tanh",
    (COMPLEX, "complex.{op} %x, %y : {T}"): "add sub mul div pow",
}
"""The ops that have each form, and the element types that they take."""


def scalar_ops():
    """Yields each op with the types of its operands and of its result."""
    for (types, form), names in SCALAR_OPS.items():
        for element, name in itertools.product(types, names.split()):
            yield form.format(op=name, T=element), element, element
    for real, integer, sign in itertools.product(FLOATS, INTEGERS, "su"):
        yield f"arith.fpto{sign}i %x : {real} to {integer}", real, integer
        yield f"arith.{sign}itofp %x : {integer} to {real}", integer, real
    for narrow, wide in itertools.combinations(FLOATS, 2):
        if wide != "bf16":
            yield f"arith.extf %x : {narrow} to {wide}", narrow, wide
            yield f"arith.truncf %x : {wide} to {narrow}", wide, narrow
    for element, name in itertools.product(COMPLEX, ("abs", "angle")):
        yield f"complex.{name} %x : {element}", element, element[8:-1]


def program_of(ops):
    """A program with one result for each of `ops`."""
    elements = (*FLOATS, *INTEGERS, *COMPLEX)
    arguments = [f"%{x}{i}: tensor<8x{T}>" for i, T in enumerate(elements) for x in "ab"]
    lines, results, types = [], [], []
    for index, (op, source, target) in enumerate(ops):
        i, tensor, result = elements.index(source), f"tensor<8x{source}>", f"tensor<8x{target}>"
        lines.append(f"""
            %e{index} = tensor.empty() : {result}
            %r{index} = linalg.map
                ins(%a{i}, %b{i}, %a{elements.index("i32")} : {tensor}, {tensor}, tensor<8xi32>)
                outs(%e{index} : {result}) (%x: {source}, %y: {source}, %n: i32, %o: {target}) {{
              %z = {op}
              linalg.yield %z : {target}
            }}""")
        results.append(f"%r{index}")
        types.append(result)
    return f"""
        func.func @main({", ".join(arguments)}) -> ({", ".join(types)})
            attributes {{dtensor.mesh = #dtensor.mesh<x = 1>, dtensor.per_device}} {{
          {"".join(lines)}
          return {", ".join(results)} : {", ".join(types)}
        }}"""


def assemble(mlir, folder, arch="sm_80"):
    """Returns the program's PTX, once ptxas has taken it."""
    ptx = compile_program(mlir, folder / "k.ptx", "--target=cuda", "--emit-ptx", "--gpu-arch", arch)
    command = [CUDA / "bin" / "ptxas", "-O0", f"-arch={arch}", ptx, "-o", folder / "k.cubin"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return ptx.read_text()


@pytest.fixture(scope="module")
def gpt_tp():
    w = build("gpt_tp", "tiny")
    return partitioned(w).plan(*w.abstract_args).global_mlir


@needs_toolkit
def test_gpt_tp_assembles_into_the_kernels_that_the_runtime_asks_for(gpt_tp, tmp_path):
    names = re.findall(r"\.entry (\w+)", assemble(gpt_tp, tmp_path))
    assert names
    assert sorted(names) == sorted(f"kernel_{index}" for index in range(len(names)))


@needs_toolkit
def test_gpt_tp_links_against_nccl_and_cublas_and_not_llvm(gpt_tp, tmp_path):
    flags = "--target=cuda", "--mpi=false", "--reference=false"
    program = compile_program(gpt_tp, tmp_path / "gpt_tp", *flags)
    loaded = subprocess.run(["ldd", "-r", program], capture_output=True, text=True, check=True)
    for library in ("libnccl", "libcublas", "libcudart"):
        assert library in loaded.stdout
    assert not re.search("not found|undefined|LLVM|MLIR|openblas", loaded.stdout + loaded.stderr)

    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([program], env=hidden, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "the nccl transport needs an NVIDIA GPU and its driver" in done.stderr


@needs_toolkit
def test_every_scalar_op_assembles_for_every_element_type(tmp_path):
    assert ".extern" not in assemble(program_of(scalar_ops()), tmp_path)


ARCHITECTURES = [f"sm_{each}" for each in (75, 80, 86, 87, 88, 89, 90, "90a")] + [
    f"sm_{number}{suffix}" for number in (100, 101, 103, 110, 120, 121) for suffix in ("", "a", "f")
]
"""All that LLVM 22 lists from `sm_75` on."""


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_architecture_gets_ptx(arch, tmp_path):
    mlir = """func.func @main(%a: tensor<8xf32>) -> tensor<8xf32> {
      %0 = arith.negf %a : tensor<8xf32>
      return %0 : tensor<8xf32>
    }"""
    ptx = compile_program(mlir, tmp_path / "ptx", "--target=cuda", "--emit-ptx", "--gpu-arch", arch)
    assert f".target {arch}\n" in ptx.read_text()


PRODUCTS = {
    "plain": lambda a, b, precision: jnp.matmul(a, b, precision=precision),
    "fused": lambda a, b, precision: jnp.matmul(-a.T, b[::-1], precision=precision) + 1,
    "packed": lambda a, b, precision: jnp.einsum(
        "mkb,knb->mnb", jnp.stack([a, b], 2), jnp.stack([b, a], 2), precision=precision
    ),
    "gradient": lambda a, b, precision: jax.grad(
        lambda a: jnp.square(jnp.matmul(a, b, precision=precision)).sum()
    )(a),
    "two_sums": lambda a, b, precision: (
        jnp.matmul(a, b, precision=precision) + jnp.matmul(b, a, precision=precision)
    ),
}


@pytest.mark.parametrize(
    ("name", "precision", "forbids_tf32"),
    [
        ("plain", None, "0"),
        ("plain", "high", "0"),
        ("plain", ("default", "highest"), "1"),
        ("plain", "F32_F32_F32", "1"),
        *((name, "highest", "1") for name in PRODUCTS),
    ],
)
def test_a_product_tells_cublas_whether_it_may_use_tf32(name, precision, forbids_tf32):
    matrix = jax.ShapeDtypeStruct((64, 64), np.float32)
    step = dtensor.jit(
        lambda a, b: PRODUCTS[name](a, b, precision), mesh={"x": 2}, in_shardings=P("x")
    )
    passes = "--dtensor-partition", "--dtensor-to-lmhlo=gpu=true", "--dtensor-to-llvm=gpu=true"
    lowered = opt(step.plan(matrix, matrix).global_mlir, *passes, "--canonicalize")
    calls = list(re.finditer(r"call @dtensorDeviceGemm\(%\w+, (%\w+)", lowered))
    assert calls
    for call in calls:
        constants = re.findall(rf"{call[1]} = llvm.mlir.constant\((\d+)", lowered[: call.start()])
        assert constants[-1] == forbids_tf32


@pytest.mark.parametrize("name", ["gpt_tp", "moe_ep", "cnn_dp", "cg"])
def test_emulated_workload_matches_unsharded_jax(name):
    w = build(name, "tiny")
    step = dtensor.jit(
        w.fn,
        mesh=dict(zip(w.mesh_axes, w.mesh_shape, strict=True)),
        in_shardings=w.in_specs,
        out_shardings=w.out_specs,
        donate_argnums=w.donate_argnums,
        target="cuda-emulated",
    )
    error, leaf = worst_error(step(*w.make_args(0)), w.lower_unsharded().compile()(*w.make_args(0)))
    assert error <= w.tolerance, leaf


def doubles_until_large(x, _):
    return jax.lax.while_loop(lambda y: jnp.abs(y).sum() < 1e6, lambda y: 2 * y, x)


FUNCTIONS = {
    "gather": lambda x, i: (x[:, i[0]], jnp.take_along_axis(x, i, 1)),
    "scatter": lambda x, i: (x.at[:, i[0]].add(x), jnp.zeros(300).at[i].max(x)),
    "sort": lambda x, i: (*jax.lax.sort((i, x), num_keys=1), jnp.argsort(-x, 1)),
    "loop": doubles_until_large,
    "branch": lambda x, i: jax.lax.switch(i[0, 0] % 2, (jnp.negative, jnp.abs), x),
    "reductions": lambda x, i: (x.sum(), x.max(1), i.sum(0), x.argmax(1), x.cumsum(1)),
    "bf16": lambda x, _: x.astype(jnp.bfloat16)[:, :16] @ x.astype(jnp.bfloat16)[:, :16].T,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_emulated_function_matches_jax(name):
    # Small whole numbers, so that every order of summation gives the same bits.
    random = np.random.default_rng(0)
    x = random.integers(-3, 4, (8, 300)).astype(np.float32)
    indices = random.integers(0, 300, (8, 300), np.int32)
    step = dtensor.jit(
        FUNCTIONS[name], mesh={"x": 2}, in_shardings=(P("x"), P("x")), target="cuda-emulated"
    )
    error, leaf = worst_error(step(x, indices), jax.jit(FUNCTIONS[name])(x, indices))
    assert error == 0, leaf
