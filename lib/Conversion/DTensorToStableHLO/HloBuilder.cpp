//===- HloBuilder.cpp - Builds StableHLO by name --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "HloBuilder.h"

#include "dtensor/Utils/Tensors.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;
using namespace mlir::dtensor::hlo;

static Type convertElementType(Type type) {
  if (type.isIndex())
    return IntegerType::get(type.getContext(), 64);
  if (auto integer = dyn_cast<IntegerType>(type))
    return !integer.isSigned() && integer.getWidth() <= 64 &&
                   llvm::isPowerOf2_32(integer.getWidth())
               ? type
               : nullptr;
  if (auto complex = dyn_cast<ComplexType>(type))
    return isa<Float32Type, Float64Type>(complex.getElementType()) ? type
                                                                   : nullptr;
  auto real = dyn_cast<FloatType>(type);
  return real && real.getWidth() <= 64 && !real.isTF32() ? type : nullptr;
}

RankedTensorType hlo::convertType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (tensor && (!tensor.hasStaticShape() || tensor.getEncoding()))
    return {};
  Type element = convertElementType(tensor ? tensor.getElementType() : type);
  if (!element)
    return {};
  return tensor ? tensor.clone(element) : RankedTensorType::get({}, element);
}

ArrayRef<int64_t> hlo::getShape(Value tensor) {
  return getTensorType(tensor).getShape();
}

/// The op that makes `tensor`, if it is StableHLO's `name`.
static Operation *getProducer(Value tensor, StringRef name) {
  Operation *op = tensor.getDefiningOp();
  return op && op->getName().stripDialect() == name ? op : nullptr;
}

static Shape getNumbers(Operation *op, StringRef name) {
  return Shape(op->getAttrOfType<DenseI64ArrayAttr>(name).asArrayRef());
}

Attribute hlo::matchConstant(Value tensor) {
  if (Operation *broadcast = getProducer(tensor, "broadcast_in_dim"))
    tensor = broadcast->getOperand(0);
  Operation *constant = getProducer(tensor, "constant");
  auto splat =
      constant ? constant->getAttrOfType<SplatElementsAttr>("value") : nullptr;
  return splat ? splat.getSplatValue<Attribute>() : nullptr;
}

std::pair<Value, Padding> hlo::peelPadding(Value tensor, Attribute fill) {
  Padding padding(getShape(tensor).size());
  Operation *slice = getProducer(tensor, "slice");
  Operation *pad = getProducer(slice ? slice->getOperand(0) : tensor, "pad");
  if (!pad || !fill || matchConstant(pad->getOperand(1)) != fill ||
      (slice && llvm::product_of(getNumbers(slice, "strides")) != 1))
    return {tensor, padding};

  padding.low = getNumbers(pad, "edge_padding_low");
  padding.high = getNumbers(pad, "edge_padding_high");
  padding.interior = getNumbers(pad, "interior_padding");
  if (slice) {
    for (auto [dim, start, limit, size] : llvm::enumerate(
             getNumbers(slice, "start_indices"),
             getNumbers(slice, "limit_indices"), getShape(pad->getResult(0)))) {
      padding.low[dim] -= start;
      padding.high[dim] -= size - limit;
    }
  }
  return {pad->getOperand(0), padding};
}

//===----------------------------------------------------------------------===//
// Ops and attributes
//===----------------------------------------------------------------------===//

Operation *HloBuilder::createOp(StringRef name, TypeRange types,
                                ValueRange operands, Attrs attrs,
                                unsigned numRegions) {
  SmallString<48> fullName{name.contains('.') ? "" : "stablehlo.", name};
  OperationState state(getLoc(), fullName, operands, types, attrs);
  while (state.regions.size() < numRegions)
    state.addRegion();
  return OpBuilder::create(state);
}

Value HloBuilder::createValue(StringRef name, Type type, ValueRange operands,
                              Attrs attrs) {
  return createOp(name, type, operands, attrs)->getResult(0);
}

Value HloBuilder::createMap(StringRef name, ValueRange operands) {
  return createValue(name, operands.back().getType(), operands);
}

void HloBuilder::addBody(Region &region, TypeRange types, BodyFn body) {
  InsertionGuard guard(*this);
  Location loc = getLoc();
  Block *block =
      createBlock(&region, {}, types, SmallVector<Location>(types.size(), loc));
  SmallVector<Value> results = body(block->getArguments());
  setLoc(loc);
  createOp("return", {}, results);
}

Attribute HloBuilder::parse(const Twine &text) {
  auto [entry, isNew] = parsed.try_emplace(text.str());
  if (isNew)
    entry->second = parseAttribute(entry->first(), getContext());
  assert(entry->second && "the text is no attribute");
  return entry->second;
}

Attribute HloBuilder::getDimensionNumbers(
    StringRef name, ArrayRef<std::pair<StringRef, ArrayRef<int64_t>>> lists,
    const Twine &rest) {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::ListSeparator comma;
  for (auto [key, list] : lists) {
    if (list.empty())
      continue;
    llvm::interleaveComma(list, os << comma << key << " = [");
    os << "]";
  }
  if (!rest.isTriviallyEmpty())
    os << comma << rest;
  return parse("#stablehlo." + name + "<" + text + ">");
}

Attribute HloBuilder::getPaddingAttr(ArrayRef<int64_t> low,
                                     ArrayRef<int64_t> high) {
  SmallVector<int64_t> ends;
  for (auto [before, after] : llvm::zip_equal(low, high))
    ends.append({before, after});
  auto rank = static_cast<int64_t>(low.size());
  return DenseIntElementsAttr::get(
      RankedTensorType::get({rank, 2}, getI64Type()), ends);
}

//===----------------------------------------------------------------------===//
// Constants and arithmetic
//===----------------------------------------------------------------------===//

Value HloBuilder::createConstant(Attribute value, RankedTensorType type) {
  bool isScalar = !isa<ElementsAttr>(value);
  RankedTensorType stored = isScalar ? type.clone(ArrayRef<int64_t>()) : type;
  // Both of these turn `index` into `i64`.
  if (auto integer = dyn_cast<IntegerAttr>(value))
    value = DenseElementsAttr::get(stored, integer.getValue());
  else if (auto integers = dyn_cast<DenseIntElementsAttr>(value))
    value = integers.bitcast(type.getElementType());
  else if (isScalar)
    value = DenseElementsAttr::get(stored, value);

  Value &constant = constants[{getInsertionBlock(), value}];
  if (!constant)
    constant = createValue("constant", stored, {}, {{"value", value}});
  return isScalar ? createBroadcast(constant, type.getShape()) : constant;
}

Value HloBuilder::createNumber(double number, Type type) {
  Type element = getElementTypeOrSelf(type);
  if (element.isInteger())
    return createInteger(static_cast<int64_t>(number), type);
  Attribute value;
  if (auto complex = dyn_cast<ComplexType>(element))
    value = getArrayAttr({getFloatAttr(complex.getElementType(), number),
                          getZeroAttr(complex.getElementType())});
  else
    value = getFloatAttr(element, number);
  return createConstant(value, convertType(type));
}

Value HloBuilder::createInteger(int64_t number, Type type) {
  Type element = getElementTypeOrSelf(type);
  APInt bits = APInt(64, number, /*isSigned=*/true)
                   .trunc(element.getIntOrFloatBitWidth());
  return createConstant(getIntegerAttr(element, bits), convertType(type));
}

Value HloBuilder::createIndex(int64_t number) {
  return createInteger(number, getI64Type());
}

Value HloBuilder::createConvert(Value tensor, Type elementType) {
  RankedTensorType type = getTensorType(tensor).clone(elementType);
  if (type == tensor.getType())
    return tensor;
  // An integer comes back unchanged from a trip through `index`.
  if (Operation *widened = getProducer(tensor, "convert");
      widened && widened->getOperand(0).getType() == type &&
      elementType.isInteger() && getElementTypeOrSelf(tensor).isInteger(64))
    return widened->getOperand(0);
  return createValue("convert", type, tensor);
}

Value HloBuilder::createBitcast(Value tensor, Type elementType) {
  if (Operation *earlier = getProducer(tensor, "bitcast_convert"))
    tensor = earlier->getOperand(0);
  RankedTensorType type = getTensorType(tensor).clone(elementType);
  return type == tensor.getType()
             ? tensor
             : createValue("bitcast_convert", type, tensor);
}

Value HloBuilder::createCompare(StringRef direction, Value lhs, Value rhs,
                                bool isTotalOrder) {
  NamedAttrList attrs;
  attrs.append("comparison_direction",
               parse("#stablehlo<comparison_direction " + direction + ">"));
  if (isTotalOrder)
    attrs.append("compare_type",
                 parse("#stablehlo<comparison_type TOTALORDER>"));
  return createValue("compare", getTensorType(lhs).clone(getI1Type()),
                     {lhs, rhs}, attrs);
}

Value HloBuilder::createSelect(Value condition, Value ifTrue, Value ifFalse) {
  return createMap("select", {condition, ifTrue, ifFalse});
}

//===----------------------------------------------------------------------===//
// Moving elements
//===----------------------------------------------------------------------===//

Value HloBuilder::createReshape(Value tensor, ArrayRef<int64_t> shape) {
  if (getShape(tensor) == shape)
    return tensor;
  if (Operation *earlier = getProducer(tensor, "reshape"))
    return createReshape(earlier->getOperand(0), shape);
  return createValue("reshape", getTensorType(tensor).clone(shape), tensor);
}

Value HloBuilder::createBroadcast(Value tensor, ArrayRef<int64_t> shape,
                                  ArrayRef<int64_t> dims) {
  if (dims.size() == shape.size())
    return createTranspose(tensor, invertPermutationVector(dims));
  return createValue("broadcast_in_dim", getTensorType(tensor).clone(shape),
                     tensor,
                     {{"broadcast_dimensions", getDenseI64ArrayAttr(dims)}});
}

Value HloBuilder::createTranspose(Value tensor, ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return tensor;
  return createValue("transpose",
                     getTensorType(tensor).clone(
                         applyPermutation(getShape(tensor), permutation)),
                     tensor,
                     {{"permutation", getDenseI64ArrayAttr(permutation)}});
}

Value HloBuilder::createConcatenate(ValueRange tensors, int64_t dim) {
  if (tensors.size() == 1)
    return tensors.front();
  Shape shape(getShape(tensors.front()));
  for (Value tensor : tensors.drop_front())
    shape[dim] += getShape(tensor)[dim];
  return createValue("concatenate", getTensorType(tensors.front()).clone(shape),
                     tensors, {{"dimension", getI64IntegerAttr(dim)}});
}

Value HloBuilder::createPad(Value tensor, Value fill, const Padding &padding) {
  Shape shape(getShape(tensor));
  if (llvm::all_of(llvm::seq(shape.size()),
                   [&](size_t dim) { return padding.isZero(dim); }))
    return tensor;
  for (auto [size, low, high, interior] :
       llvm::zip_equal(shape, padding.low, padding.high, padding.interior))
    size += low + high + std::max<int64_t>(size - 1, 0) * interior;
  return createValue(
      "pad", getTensorType(tensor).clone(shape), {tensor, fill},
      {{"edge_padding_low", getDenseI64ArrayAttr(padding.low)},
       {"edge_padding_high", getDenseI64ArrayAttr(padding.high)},
       {"interior_padding", getDenseI64ArrayAttr(padding.interior)}});
}

/// Reverses the dims whose spans run backward.
Value HloBuilder::createReverse(Value tensor, ArrayRef<Span> spans) {
  Shape dims;
  for (auto [dim, span] : llvm::enumerate(spans))
    if (span.step < 0 && span.size > 1)
      dims.push_back(dim);
  if (dims.empty())
    return tensor;
  return createValue("reverse", tensor.getType(), tensor,
                     {{"dimensions", getDenseI64ArrayAttr(dims)}});
}

/// A slice in a branch that has become a select may start anywhere. StableHLO
/// clamps such a start, but XLA loses that when it merges two slices.
Value HloBuilder::createLowest(const Span &span, int64_t dimSize) {
  if (!span.dynamic)
    return createIndex(span.getLowest());
  Value lowest = span.dynamic;
  if (span.getLowest() != 0)
    lowest = createMap("add", {lowest, createIndex(span.getLowest())});
  Value first = createIndex(0), last = createIndex(dimSize - span.getReach());
  return createValue("clamp", lowest.getType(), {first, lowest, last});
}

static bool isDynamic(const Span &span) { return span.dynamic != nullptr; }

Value HloBuilder::createSlice(Value tensor, ArrayRef<Span> spans) {
  Shape starts, limits, strides, sizes;
  SmallVector<Value> operands{tensor};
  Shape box;
  bool hasDynamicStart = llvm::any_of(spans, isDynamic);
  for (auto [span, dimSize] : llvm::zip_equal(spans, getShape(tensor))) {
    if (hasDynamicStart)
      operands.push_back(createLowest(span, dimSize));
    box.push_back(span.getReach());
    starts.push_back(hasDynamicStart ? 0 : span.getLowest());
    limits.push_back(starts.back() + span.getReach());
    strides.push_back(span.size > 1 ? std::abs(span.step) : 1);
    sizes.push_back(span.size);
  }

  // Only a static slice has strides, so a dynamic one first takes their box.
  if (hasDynamicStart)
    tensor =
        createValue("dynamic_slice", getTensorType(tensor).clone(box), operands,
                    {{"slice_sizes", getDenseI64ArrayAttr(box)}});
  if (getShape(tensor) != ArrayRef(sizes))
    tensor = createValue("slice", getTensorType(tensor).clone(sizes), tensor,
                         {{"start_indices", getDenseI64ArrayAttr(starts)},
                          {"limit_indices", getDenseI64ArrayAttr(limits)},
                          {"strides", getDenseI64ArrayAttr(strides)}});
  return createReverse(tensor, spans);
}

Value HloBuilder::createCrop(Value tensor, ArrayRef<int64_t> shape) {
  return createSlice(tensor, llvm::map_to_vector(shape, [](int64_t size) {
                       return Span{size};
                     }));
}

/// Whether a static slice of `tensor` reads some of `box`, but shifted.
static bool isReadShifted(Value tensor, ArrayRef<Span> box) {
  return llvm::any_of(tensor.getUsers(), [&](Operation *user) {
    if (user->getName().getStringRef() != "stablehlo.slice")
      return false;
    ArrayRef<int64_t> starts =
        user->getAttrOfType<DenseI64ArrayAttr>("start_indices");
    ArrayRef<int64_t> limits =
        user->getAttrOfType<DenseI64ArrayAttr>("limit_indices");
    bool overlaps = true, isShifted = false;
    for (auto [span, start, limit] : llvm::zip_equal(box, starts, limits)) {
      overlaps &= start < span.constant + span.size && span.constant < limit;
      isShifted |= start != span.constant;
    }
    return overlaps && isShifted;
  });
}

Value HloBuilder::createUpdate(Value tensor, Value update,
                               ArrayRef<Span> spans) {
  update = createReverse(update, spans);
  Padding gaps(spans.size());
  SmallVector<Span> box;
  for (auto [dim, span] : llvm::enumerate(spans)) {
    gaps.interior[dim] = span.size > 1 ? std::abs(span.step) - 1 : 0;
    box.push_back({span.getReach(), 1, span.getLowest(), span.dynamic});
  }

  auto spreadOver = [&](Value old) {
    Value isNew =
        createPad(createInteger(1, getTensorType(update).clone(getI1Type())),
                  createInteger(0, getI1Type()), gaps);
    Value spread =
        createPad(update, createNumber(0, getElementTypeOrSelf(tensor)), gaps);
    return createSelect(isNew, spread, old);
  };

  // An update of a constant at a static place is a pad. So is that of a
  // stencil, which XLA's CPU compiler would write in place while it still reads
  // there.
  Attribute fill = matchConstant(tensor);
  if (llvm::none_of(spans, isDynamic) && (fill || isReadShifted(tensor, box))) {
    for (auto [dim, span, size] : llvm::enumerate(box, getShape(tensor))) {
      gaps.low[dim] = span.constant;
      gaps.high[dim] = size - span.constant - span.size;
    }
    if (!fill)
      return spreadOver(tensor);
    return createPad(
        update, createConstant(fill, convertType(getElementTypeOrSelf(tensor))),
        gaps);
  }

  // StableHLO updates only whole boxes, so the gaps get their old elements.
  if (llvm::sum_of(gaps.interior) != 0)
    update = spreadOver(createSlice(tensor, box));
  if (update.getType() == tensor.getType())
    return update;
  SmallVector<Value> operands{tensor, update};
  for (auto [span, dimSize] : llvm::zip_equal(spans, getShape(tensor)))
    operands.push_back(createLowest(span, dimSize));
  return createValue("dynamic_update_slice", tensor.getType(), operands);
}

SmallVector<Value> HloBuilder::createCountedLoop(Value start, Value limit,
                                                 Value step, ValueRange carried,
                                                 BodyFn body) {
  // XLA counts the trips of a loop whose bounds are constants in its regions.
  auto localize = [&](Value bound) {
    Attribute constant = matchConstant(bound);
    return constant ? createConstant(constant, getTensorType(bound)) : bound;
  };
  SmallVector<Value> state{start};
  llvm::append_range(state, carried);
  TypeRange types = ValueRange(state).getTypes();
  Operation *loop = createOp("while", types, state, {}, /*numRegions=*/2);
  addBody(loop->getRegion(0), types, [&](ValueRange now) -> SmallVector<Value> {
    return {createCompare("LT", now.front(), localize(limit))};
  });
  addBody(loop->getRegion(1), types, [&](ValueRange now) {
    SmallVector<Value> next{createMap("add", {now.front(), localize(step)})};
    next.append(body(now));
    return next;
  });
  return loop->getResults().drop_front();
}
