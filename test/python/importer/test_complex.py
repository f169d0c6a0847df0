"""Complex numbers: casts of their bits, products of mixed types, and functions at hard points."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import dtensor
from cases.faults import complex_root
from dtensor.importer.tensor_types import DTYPES

from ..differential.xla import on_both_back_ends
from .against_jax import assert_matches_jax, sample

COMPLEX_TYPES = ["complex64", "complex128"]
ELEMENT_TYPES = {dtype: name for name, dtype in DTYPES.items()}


def type_of(array):
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{ELEMENT_TYPES[array.dtype]}>"


def assert_op_gives(expected, name, *operands, attributes=""):
    """Runs one op of StableHLO, whose operands JAX may not allow, on both back ends."""
    names, types = [f"%x{i}" for i in range(len(operands))], list(map(type_of, operands))
    result = type_of(expected)
    text = f"""func.func @main({", ".join(map("{}: {}".format, names, types))}) -> {result} {{
      %0 = "stablehlo.{name}"({", ".join(names)}) {{{attributes}}}
        : ({", ".join(types)}) -> {result}
      return %0 : {result}
    }}"""
    specs = [P("x") if each.ndim else P() for each in operands]
    step = dtensor.from_stablehlo(text, mesh={"x": 2}, in_shardings=specs)
    for back_end, (got,) in on_both_back_ends(step, *operands).items():
        np.testing.assert_array_equal(np.asarray(got), expected, err_msg=back_end, strict=True)


@pytest.mark.parametrize("dtype", ["bool", *COMPLEX_TYPES])
def test_a_bitcast_to_the_same_type(dtype):
    assert_matches_jax(lambda z: lax.bitcast_convert_type(z, dtype), sample(4, 3, dtype=dtype))


@pytest.mark.parametrize("shape", [(), (4,), (3, 2), (0,)])
def test_a_bitcast_between_complex_widths(shape):
    narrow = sample(*shape, 2, dtype="complex64") / 3
    wide = narrow.view(np.complex128).reshape(shape)
    assert_op_gives(wide, "bitcast_convert", narrow)
    assert_op_gives(narrow, "bitcast_convert", wide)


def test_a_view_between_complex_and_real_numbers():
    assert_matches_jax(
        lambda z, x: (z.view(jnp.float32), x.view(jnp.complex64)),
        sample(4, 3, dtype="complex64"),
        sample(4, 6),
    )


PRODUCTS = [
    ("complex128", "complex64"),
    ("complex128", "float32"),
    ("complex64", "float32"),
    ("complex64", "float16"),
    ("complex64", "int32"),
    ("complex64", "complex128"),
    ("float64", "complex64"),
    ("float64", "float32"),
    ("float32", "complex128"),
    ("int32", "bool"),
]


@pytest.mark.parametrize(
    ("name", "left", "right", "result"),
    [
        *(
            (name, each, each, out)
            for name in ("dot_general", "convolution")
            for each, out in PRODUCTS
        ),
        ("dot_general", "complex128", "complex64", "complex64"),
        ("dot_general", "float64", "complex64", "complex64"),
    ],
)
def test_a_product_converts_its_result_and_not_its_operands(name, left, right, result):
    def as_type(numbers, dtype):
        return (numbers if dtype.startswith("complex") else numbers.real).astype(dtype)

    # No narrower type holds the first number of each row, and the sums cancel.
    large = 2**40 if left in ("complex128", "float64") else 2**20
    rows = as_type(np.array([[large + 1 + 2j, -large + 1j], [large + 1, -large - 1]]), left)
    column = as_type(np.array([1 + 3j, 1 + 3j]), right)
    expected = as_type(rows @ column, result)
    if name == "dot_general":
        dims = "lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]"
        attributes = f"dot_dimension_numbers = #stablehlo.dot<{dims}>"
    else:
        rows, column, expected = rows[..., None], column[:, None, None], expected[:, None, None]
        attributes = """dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>,
            feature_group_count = 1, batch_group_count = 1"""
    assert_op_gives(expected, name, rows, column, attributes=attributes)


@pytest.mark.parametrize("name", ["cbrt", "remainder"])
def test_what_has_no_complex_form_is_refused_at_its_line(name):
    z = sample(4, dtype="complex64")
    with pytest.raises(dtensor.Error, match=rf":2:\d+: error: cannot import 'stablehlo.{name}'"):
        assert_op_gives(z, name, *[z] * (1 + (name == "remainder")))


def test_the_real_part_of_a_root_near_the_negative_axis():
    case = complex_root()
    assert_matches_jax(case.fn, *case.args)


def hard_points(dtype):
    """Numbers near the axes, the unit circle and the poles, and at the limits of the type."""
    limits = np.finfo(dtype)
    sizes = [0, limits.tiny**0.75, 1e-10, 1e-6, 1e-3, 0.5, 1, np.pi / 2, 2, 20, 100, 1e6]
    sizes += [limits.max**0.75, limits.max * 0.9]
    parts = [sign * size for size in map(float, sizes) for sign in (1, -1)]
    return np.array([complex(*pair) for pair in itertools.product(parts, repeat=2)], dtype)


def log1p(z):
    """NumPy's own adds 1 first."""
    x, y = z.real, z.imag
    real = np.where(abs(z) < 0.5, np.log1p(x * (2 + x) + y * y) / 2, np.log(abs(1 + z)))
    return real + 1j * np.arctan2(y, 1 + x)


FUNCTIONS = {
    "abs": (lax.abs, np.abs),
    "cos": (lax.cos, np.cos),
    "div": (lambda z: z / z[::-1].conj(), lambda z: z / z[::-1].conj()),
    "exp": (lax.exp, np.exp),
    "expm1": (lax.expm1, np.expm1),
    "log": (lax.log, np.log),
    "log1p": (lax.log1p, log1p),
    "pow": (lambda z: z**0.75, lambda z: z**0.75),
    "rsqrt": (lax.rsqrt, lambda z: 1 / np.sqrt(z)),
    "sign": (lax.sign, np.sign),
    "sin": (lax.sin, np.sin),
    "sqrt": (lax.sqrt, np.sqrt),
    "tan": (lax.tan, np.tan),
    "tanh": (lax.tanh, np.tanh),
}


@pytest.mark.parametrize("dtype", COMPLEX_TYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_part_of_a_function_is_accurate_wherever_jax_is(name, dtype):
    fn, exact = FUNCTIONS[name]
    z, limits = hard_points(dtype), np.finfo(dtype)
    with jax.enable_x64(True):
        plain = np.asarray(jax.jit(fn)(z))
        results = on_both_back_ends(dtensor.jit(fn, mesh={"x": 2}, in_shardings=P("x")), z)

    with np.errstate(all="ignore"):
        want = exact(z.astype(np.clongdouble)).astype(plain.dtype)

        def is_within(ulps, got):
            bounds = {"rtol": ulps * limits.eps, "atol": 4 * limits.tiny}
            real, imaginary = (np.isclose(f(got), f(want), **bounds) for f in (np.real, np.imag))
            return real & imaginary

        judged = is_within(16, plain)
        assert judged.mean() > 0.3
        for back_end, got in results.items():
            assert z[judged & ~is_within(200, np.asarray(got))].tolist() == [], back_end
