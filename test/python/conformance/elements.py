"""Element types: how MLIR spells them, how files store them, and values to test them with."""

import numpy as np

BF16 = np.dtype("V2")
DTYPES = {
    "i1": np.dtype(bool),
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "f16": np.dtype(np.float16),
    "bf16": BF16,
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    "complex<f32>": np.dtype(np.complex64),
    "complex<f64>": np.dtype(np.complex128),
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
INTEGERS = ("i8", "i16", "i32", "i64")
FLOATS = ("f16", "bf16", "f32", "f64")
COMPLEX = ("complex<f32>", "complex<f64>")


def spell(shape, dtype) -> str:
    """The inside of a tensor or memref type."""
    return "".join(f"{size}x" for size in shape) + NAMES[dtype]


def store(numbers, dtype) -> np.ndarray:
    """Converts to `dtype`. For bf16, the numbers must be exact in it."""
    if dtype != BF16:
        return np.asarray(numbers).astype(dtype)
    return (np.asarray(numbers, np.float32).view(np.uint32) >> 16).astype(np.uint16).view(BF16)


def load(array) -> np.ndarray:
    """Converts to a type that NumPy can compute with."""
    if array.dtype != BF16:
        return array
    return (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


def any_bits(random, shape, element) -> np.ndarray:
    """Random bits, after a -0.0 and a NaN with a payload where there is room."""
    dtype = DTYPES[element]
    if element == "i1":
        return random.random(shape) < 0.5
    data = random.integers(0, 256, (int(np.prod(shape)), dtype.itemsize), np.uint8)
    if len(data) > 2:
        data[0], data[0, -1], data[1] = 0, 0x80, 0xFF
    return data.view(dtype).reshape(shape)


def small_numbers(random, shape, element, largest=3) -> np.ndarray:
    """Whole numbers, of which any type holds the sums and products of four exactly."""
    numbers = random.choice(np.r_[-largest:0, 1 : largest + 1], (2, *shape))
    return store(
        numbers[0] + 1j * numbers[1] if element in COMPLEX else numbers[0], DTYPES[element]
    )
