"""The upstream ops that the importer never emits, through XLA against NumPy."""

import itertools

import numpy as np
import pytest
import scipy.special

from dtensor import _native

from ..differential.xla import run_blocks

ELEMENTS = {
    "bool": "i1",
    "int8": "i8",
    "int32": "i32",
    "float32": "f32",
    "complex64": "complex<f32>",
}


def all_pairs(dtype, *values):
    return np.array(list(itertools.product(values, repeat=2)), dtype).T


F, G = all_pairs("float32", -np.inf, -2.5, -0.5, -0.0, 0.0, 0.75, 1, 3, np.inf, np.nan)
I, J = all_pairs("int8", -127, -7, -2, 1, 2, 5, 96)  # noqa: E741
A, B = all_pairs("bool", False, True)
Z, W = all_pairs("complex64", 1 + 2j, -3 + 0.5j, 2)
UNORDERED = np.isnan(F) | np.isnan(G)
UI, UJ = I.view("uint8"), J.view("uint8")


def float_comparisons():
    ordered = {"eq": F == G, "ne": F != G, "lt": F < G, "le": F <= G, "gt": F > G, "ge": F >= G}
    for name, holds in ordered.items():
        yield f"arith.cmpf o{name},", (F, G), holds & ~UNORDERED
        yield f"arith.cmpf u{name},", (F, G), holds | UNORDERED
    yield "arith.cmpf ord,", (F, G), ~UNORDERED
    yield "arith.cmpf uno,", (F, G), UNORDERED


with np.errstate(all="ignore"):
    CASES = [
        *float_comparisons(),
        ("arith.maxnumf", (F, G), np.fmax(F, G)),
        ("arith.minnumf", (F, G), np.fmin(F, G)),
        ("math.copysign", (F, G), np.copysign(F, G)),
        ("math.trunc", (F,), np.trunc(F)),
        ("math.exp2", (F,), np.exp2(F)),
        ("math.log2", (F,), np.log2(F)),
        ("math.log10", (F,), np.log10(F)),
        ("math.isnan", (F,), np.isnan(F)),
        ("math.isinf", (F,), np.isinf(F)),
        ("math.isfinite", (F,), np.isfinite(F)),
        ("math.erf", (F,), scipy.special.erf(F)),
        ("math.erfc", (F,), scipy.special.erfc(F)),
        *((f"math.{name}", (F,), getattr(np, name)(F)) for name in ("sinh", "cosh", "cbrt")),
        *(
            (f"math.a{name}", (F,), getattr(np, f"arc{name}")(F))
            for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
        ),
        ("arith.floordivsi", (I, J), I // J),
        ("arith.ceildivsi", (I, J), -(-I // J)),
        ("arith.divui", (I, J), (UI // UJ).view("int8")),
        ("arith.remui", (I, J), (UI % UJ).view("int8")),
        ("arith.maxui", (I, J), np.maximum(UI, UJ).view("int8")),
        ("arith.cmpi ult,", (I, J), UI < UJ),
        ("math.absi", (I,), np.abs(I)),
        ("math.cttz", (I,), np.log2((I & -I).astype("float32")).astype("int8")),
        # One bit wraps around, and read as signed, true is -1.
        ("arith.addi", (A, B), A ^ B),
        ("arith.muli", (A, B), A & B),
        ("arith.maxsi", (A, B), A & B),
        ("arith.maxui", (A, B), A | B),
        ("arith.cmpi slt,", (A, B), A > B),
        ("arith.cmpi ult,", (A, B), A < B),
        ("arith.extsi", (A,), -A.astype("int32")),
        ("arith.extui", (I,), UI.astype("int32")),
        ("arith.trunci", (I,), I % 2 == 1),
        ("arith.sitofp", (A,), -A.astype("float32") + 0),
        ("arith.uitofp", (I,), UI.astype("float32")),
        ("arith.fptoui", (UI.astype("float32"),), I),
        ("complex.conj", (Z,), Z.conj()),
        ("complex.angle", (Z,), np.angle(Z)),
        ("complex.neq", (Z, W), Z != W),
    ]
CASTS = ("extsi", "extui", "trunci", "sitofp", "uitofp", "fptoui")


@pytest.mark.parametrize(("op", "inputs", "want"), CASES, ids=[case[0] for case in CASES])
def test_agrees_with_numpy(op, inputs, want):
    source, target = ELEMENTS[inputs[0].dtype.name], ELEMENTS[want.dtype.name]
    given, wanted = (f"tensor<{len(want)}x{element}>" for element in (source, target))
    names = [f"%{name}" for name in "ab"[: len(inputs)]]
    tensors = ", ".join(f"{name}s" for name in names)
    text = f"""
    func.func @main({", ".join(f"{name}s: {given}" for name in names)}) -> {wanted} {{
      %empty = tensor.empty() : {wanted}
      %results = linalg.map ins({tensors} : {", ".join([given] * len(names))})
        outs(%empty : {wanted})
        ({"".join(f"{name}: {source}, " for name in names)}%unused: {target}) {{
          %result = {op} {", ".join(names)} : {source} {f"to {target}" * op.endswith(CASTS)}
          linalg.yield %result : {target}
        }}
      return %results : {wanted}
    }}"""
    ((got,),) = run_blocks(_native.Program(text).stablehlo(), *(each[None] for each in inputs))
    np.testing.assert_allclose(got, want, rtol=1e-6, strict=True)
    if op in ("math.copysign", "math.trunc"):
        assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all()
