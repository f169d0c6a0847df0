"""Emits ops at the current insertion point and location.

Computations on elements are written as StableHLO on tensors of rank 0, even inside the bodies
of linalg ops. So they keep their signedness, and jaxlib's pass picks the arithmetic for each type.
"""

from collections.abc import Callable, Mapping, Sequence

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.importer.rewriting import Value, Values
from dtensor.importer.tensor_types import element_of, integer_type, shape_of

# Maps tensors of rank 0 to tensors of rank 0.
ScalarBody = Callable[[Values], Values]


def create(
    name: str,
    operands: Values = (),
    result_types: Sequence[ir.Type] = (),
    regions: int = 0,
    /,
    **attributes: ir.Attribute,
) -> ir.Operation:
    """Emits any op, with empty regions."""
    op = ir.Operation.create(name, list(result_types), list(operands), attributes, None, regions)
    return op.operation


def value(
    name: str, operands: Values, result_type: ir.Type, /, **attributes: ir.Attribute
) -> Value:
    """Emits an op that has one result and no region."""
    return create(name, operands, [result_type], **attributes).result


def add_block(region: ir.Region, types: Sequence[ir.Type]) -> ir.Block:
    """Appends a block with arguments of these types to `region`."""
    return ir.Block.create_at_start(region, list(types))


def tensor_type(shape: Sequence[int], element_type: ir.Type) -> ir.Type:
    """Returns a ranked tensor type."""
    return ir.RankedTensorType.get(list(shape), element_type)


def i64(number: int) -> ir.Attribute:
    """Returns an `i64` attribute."""
    return ir.IntegerAttr.get(integer_type(64), number)


def i64_array(numbers: Sequence[int]) -> ir.Attribute:
    """Returns an `array<i64>` attribute."""
    return ir.DenseI64ArrayAttr.get(list(numbers))


def extract(tensor: Value) -> Value:
    """Returns the element of a tensor of rank 0."""
    return value("tensor.extract", [tensor], element_of(tensor))


def wrap(scalar: Value) -> Value:
    """Returns a scalar as a tensor of rank 0."""
    return value("tensor.from_elements", [scalar], tensor_type([], scalar.type))


def empty(shape: Sequence[int], element_type: ir.Type) -> Value:
    """Returns a tensor whose elements are undefined."""
    return value("tensor.empty", [], tensor_type(shape, element_type))


def constant(number: int, element_type: ir.Type) -> Value:
    """Returns a whole number as a tensor of rank 0 with any element type."""
    if isinstance(element_type, ir.ComplexType):
        return convert(constant(number, element_type.element_type), element_type)
    literal = f"{number}.0" if isinstance(element_type, ir.FloatType) else str(number)
    result_type = tensor_type([], element_type)
    attribute = ir.Attribute.parse(f"dense<{literal}> : {result_type}")
    return value("stablehlo.constant", [], result_type, value=attribute)


def index_constant(number: int) -> Value:
    """Returns a scalar of type `index`."""
    index = ir.IndexType.get()
    return value("arith.constant", [], index, value=ir.IntegerAttr.get(index, number))


def fill(scalar: Value, shape: Sequence[int]) -> Value:
    """Returns a tensor whose elements all equal a tensor of rank 0."""
    result_type = tensor_type(shape, element_of(scalar))
    return value(
        "stablehlo.broadcast_in_dim", [scalar], result_type, broadcast_dimensions=i64_array([])
    )


def convert(tensor: Value, element_type: ir.Type) -> Value:
    """Converts the elements of `tensor`, unless they already have this type."""
    if element_of(tensor) == element_type:
        return tensor
    return value("stablehlo.convert", [tensor], tensor_type(shape_of(tensor), element_type))


def reshape(tensor: Value, shape: Sequence[int]) -> Value:
    """Reshapes `tensor`, unless it already has this shape."""
    if shape_of(tensor) == list(shape):
        return tensor
    return value("stablehlo.reshape", [tensor], tensor_type(shape, element_of(tensor)))


def transpose(tensor: Value, order: Sequence[int]) -> Value:
    """Puts the dims of `tensor` in the given order, unless they are."""
    if list(order) == sorted(order):
        return tensor
    result_type = tensor_type([shape_of(tensor)[dim] for dim in order], element_of(tensor))
    return value("stablehlo.transpose", [tensor], result_type, permutation=i64_array(order))


def concatenate(parts: Values, dim: int) -> Value:
    """Joins tensors along `dim`."""
    if len(parts) == 1:
        return parts[0]
    shape = shape_of(parts[0])
    shape[dim] = sum(shape_of(part)[dim] for part in parts)
    return value("tensor.concat", parts, tensor_type(shape, element_of(parts[0])), dim=i64(dim))


def reverse(tensor: Value, dims: Sequence[int]) -> Value:
    """Reverses `tensor` along `dims`, if there are any."""
    if not dims:
        return tensor
    return value("stablehlo.reverse", [tensor], tensor.type, dimensions=i64_array(dims))


def binary(name: str, lhs: Value, rhs: Value) -> Value:
    """Emits the StableHLO op of this name, such as `add`."""
    return value(f"stablehlo.{name}", [lhs, rhs], lhs.type)


def compare(direction: str, lhs: Value, rhs: Value) -> Value:
    """Compares elements in one of StableHLO's directions, such as `LT`."""
    return value(
        "stablehlo.compare",
        [lhs, rhs],
        tensor_type(shape_of(lhs), integer_type(1)),
        comparison_direction=stablehlo.ComparisonDirectionAttr.get(direction),
    )


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    """Chooses between elements."""
    return value("stablehlo.select", [condition, if_true, if_false], if_true.type)


def _add_scalar_body(
    op: ir.Operation, types: Sequence[ir.Type], body: ScalarBody, terminator: str
) -> None:
    """Gives `op` a block that takes scalars of `types` and yields the scalars `body` computes."""
    block = add_block(op.regions[0], types)
    with ir.InsertionPoint(block):
        results = body([wrap(argument) for argument in block.arguments])
        create(terminator, [extract(result) for result in results])


def generic(
    inputs: Values,
    outputs: Values,
    subscripts: Sequence[Sequence[ir.AffineExpr]],
    *,
    parallel: int,
    reduced: int,
    body: ScalarBody,
    attributes: Mapping[str, ir.Attribute] | None = None,
) -> Values:
    """Emits a `linalg.generic`.

    Args:
        inputs: The tensors it reads.
        outputs: The initial values of its results.
        subscripts: For each input and then each output, the index of each dim.
        parallel: The number of parallel loops, which come first.
        reduced: The number of reduction loops.
        body: Computes the output elements from an element of each input and output.
        attributes: Those of our dialect that it is to have.
    """
    operands = [*inputs, *outputs]
    maps = [ir.AffineMap.get(parallel + reduced, 0, list(indices)) for indices in subscripts]
    kinds = ["parallel"] * parallel + ["reduction"] * reduced
    op = create(
        "linalg.generic",
        operands,
        [output.type for output in outputs],
        1,
        indexing_maps=ir.ArrayAttr.get([ir.AffineMapAttr.get(each) for each in maps]),
        iterator_types=ir.ArrayAttr.get(
            [ir.Attribute.parse(f"#linalg.iterator_type<{kind}>") for kind in kinds]
        ),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([len(inputs), len(outputs)]),
        **attributes or {},
    )
    _add_scalar_body(op, [element_of(operand) for operand in operands], body, "linalg.yield")
    return list(op.results)


def add_dtensor_body(
    op: ir.Operation, types: Sequence[ir.Type], result_type: ir.Type, body: ScalarBody
) -> None:
    """Gives an op of our dialect a block that computes one scalar from scalars of `types`."""

    # jaxlib's pass crashes on StableHLO whose parent is of a dialect that it does not know.
    def sheltered(elements: Values) -> Values:
        output = empty([], result_type)
        return generic([], [output], [[]], parallel=0, reduced=0, body=lambda _: body(elements))

    _add_scalar_body(op, types, sheltered, "dtensor.yield")


def loop_indices(count: int, first: int = 0) -> list[ir.AffineExpr]:
    """Returns the indices of `count` consecutive loops of a `linalg.generic`."""
    return [ir.AffineDimExpr.get(first + loop) for loop in range(count)]


def elementwise(inputs: Values, element_types: Sequence[ir.Type], body: ScalarBody) -> Values:
    """Applies `body`, whose results have `element_types`, at each position of `inputs`."""
    shape = shape_of(inputs[0])
    return generic(
        inputs,
        [empty(shape, element_type) for element_type in element_types],
        [loop_indices(len(shape))] * (len(inputs) + len(element_types)),
        parallel=len(shape),
        reduced=0,
        body=lambda elements: body(elements[: len(inputs)]),
    )
