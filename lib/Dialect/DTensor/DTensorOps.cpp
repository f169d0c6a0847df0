//===- DTensorOps.cpp - Text form and attributes of the ops ---------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "Pairs.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;

template <typename AttrT>
static ArrayAttr getArrayAttr(MLIRContext *context, ArrayRef<AttrT> elements) {
  return ArrayAttr::get(context, llvm::to_vector_of<Attribute>(elements));
}

AxisList dtensor::resolveAxes(MeshAttr mesh, ArrayAttr axes) {
  return mesh.resolve(llvm::to_vector(axes.getAsRange<AxisAttr>()));
}

ArrayAttr dtensor::getAxesAttr(MeshAttr mesh, ArrayRef<Axis> axes) {
  return getArrayAttr<AxisAttr>(mesh.getContext(), mesh.getAxisAttrs(axes));
}

int64_t dtensor::getElementBytes(Type type) {
  type = getElementTypeOrSelf(type);
  if (auto complex = dyn_cast<ComplexType>(type))
    return 2 * getElementBytes(complex.getElementType());
  if (auto quantized = dyn_cast<quant::QuantizedType>(type))
    return getElementBytes(quantized.getStorageType());
  if (!type.isIntOrFloat())
    return sizeof(int64_t);
  return llvm::PowerOf2Ceil(llvm::divideCeil(type.getIntOrFloatBitWidth(), 8));
}

double dtensor::getTensorBytes(Type type) {
  auto bytes = static_cast<double>(getElementBytes(type));
  for (int64_t size : cast<ShapedType>(type).getShape())
    bytes *= ShapedType::isDynamic(size) ? 1 : static_cast<double>(size);
  return bytes;
}

//===----------------------------------------------------------------------===//
// Custom directives
//===----------------------------------------------------------------------===//

/// Parses an attribute of ours, and any `: type` that MLIR takes as part of it.
template <typename AttrT>
static ParseResult parseBeforeColon(OpAsmParser &parser, AttrT &attr,
                                    Type &type) {
  SMLoc loc = parser.getCurrentLocation();
  Attribute parsed;
  if (parser.parseCustomAttributeWithFallback(
          parsed, Type(), [&](Attribute &result, Type) {
            return success((result = AttrT::parse(parser, Type())) != nullptr);
          }))
    return failure();
  if (auto pair = dyn_cast<ArrayAttr>(parsed);
      pair && pair.size() == 2 && isa<TypeAttr>(pair[1])) {
    parsed = pair[0];
    type = cast<TypeAttr>(pair[1]).getValue();
  }
  if (!(attr = dyn_cast<AttrT>(parsed)))
    return parser.emitError(loc, "expected a ") << AttrT::getMnemonic();
  return success();
}

/// Parses `attr-dict : type`, unless `type` has been read already.
static ParseResult parseEnd(OpAsmParser &parser, NamedAttrList &attrs,
                            Type &type) {
  return failure(!type && (parser.parseOptionalAttrDict(attrs) ||
                           parser.parseColonType(type)));
}

static void printEnd(OpAsmPrinter &printer, Operation *op, Type type) {
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
  printer << " : " << type;
}

static ParseResult parseLayoutAndType(OpAsmParser &parser, LayoutAttr &layout,
                                      NamedAttrList &attrs, Type &type) {
  return failure(parseBeforeColon(parser, layout, type) ||
                 parseEnd(parser, attrs, type));
}

static void printLayoutAndType(OpAsmPrinter &printer, Operation *op,
                               LayoutAttr layout, DictionaryAttr, Type type) {
  printer.printStrippedAttrOrType(layout);
  printEnd(printer, op, type);
}

/// MLIR reads `%0 #alias` as a result number, so an alias needs a word between.
static ParseResult parsePinned(OpAsmParser &parser, LayoutAttr &layout,
                               NamedAttrList &attrs, Type &type) {
  (void)parser.parseOptionalKeyword("as");
  return parseLayoutAndType(parser, layout, attrs, type);
}

static constexpr auto printPinned = printLayoutAndType;

static ParseResult parseTarget(OpAsmParser &parser, MeshAttr &target,
                               LayoutAttr &layout, NamedAttrList &attrs,
                               Type &type) {
  return failure(parseBeforeColon(parser, target, type) ||
                 (!type && succeeded(parser.parseOptionalKeyword("from")) &&
                  parseBeforeColon(parser, layout, type)) ||
                 parseEnd(parser, attrs, type));
}

static void printTarget(OpAsmPrinter &printer, Operation *op, MeshAttr target,
                        LayoutAttr layout, DictionaryAttr, Type type) {
  printer.printStrippedAttrOrType(target);
  if (layout)
    (printer << " from ").printStrippedAttrOrType(layout);
  printEnd(printer, op, type);
}

/// The types of the results are those of the operands, unless they follow `->`.
static ParseResult parseResultTypes(OpAsmParser &parser,
                                    ArrayRef<Type> operands,
                                    SmallVectorImpl<Type> &results) {
  if (succeeded(parser.parseOptionalArrow()))
    return parser.parseTypeList(results);
  results.assign(operands);
  return success();
}

static void printResultTypes(OpAsmPrinter &printer, Operation *,
                             TypeRange operands, TypeRange results) {
  if (operands != results)
    llvm::interleaveComma(results, printer << " -> ");
}

static ParseResult parseAxes(OpAsmParser &parser, ArrayAttr &attr) {
  SmallVector<AxisAttr> axes;
  if (parseAxisList(parser, axes))
    return failure();
  attr = getArrayAttr<AxisAttr>(parser.getContext(), axes);
  return success();
}

static void printAxes(OpAsmPrinter &printer, Operation *, ArrayAttr axes) {
  printAxisList(printer.getStream(),
                llvm::to_vector(axes.getAsRange<AxisAttr>()));
}

static ParseResult parseDims(OpAsmParser &parser, ArrayAttr &attr) {
  SmallVector<DimAttr> dims;
  if (parseDimList(parser, dims))
    return failure();
  attr = getArrayAttr<DimAttr>(parser.getContext(), dims);
  return success();
}

static void printDims(OpAsmPrinter &printer, Operation *, ArrayAttr dims) {
  printDimList(printer.getStream(),
               llvm::to_vector(dims.getAsRange<DimAttr>()));
}

static ParseResult parseDimLists(OpAsmParser &parser, ArrayAttr &attr) {
  SmallVector<ArrayAttr> lists;
  if (parser.parseCommaSeparatedList(
          [&] { return parseDims(parser, lists.emplace_back()); }))
    return failure();
  attr = getArrayAttr<ArrayAttr>(parser.getContext(), lists);
  return success();
}

static void printDimLists(OpAsmPrinter &printer, Operation *op,
                          ArrayAttr lists) {
  llvm::interleaveComma(lists.getAsRange<ArrayAttr>(), printer,
                        [&](ArrayAttr dims) { printDims(printer, op, dims); });
}

static ParseResult parseTable(OpAsmParser &parser, ArrayAttr &attr) {
  SmallVector<Attribute> rows;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        rows.push_back(DenseI64ArrayAttr::parse(parser, Type()));
        return success(rows.back() != nullptr);
      }))
    return failure();
  attr = parser.getBuilder().getArrayAttr(rows);
  return success();
}

static void printTable(OpAsmPrinter &printer, Operation *, ArrayAttr rows) {
  printer << '[';
  llvm::interleaveComma(rows.getAsRange<DenseI64ArrayAttr>(), printer,
                        [&](DenseI64ArrayAttr row) { row.print(printer); });
  printer << ']';
}

static ParseResult parseGroups(OpAsmParser &parser, ArrayAttr &axes,
                               ArrayAttr &groups) {
  if (parser.parseOptionalKeyword("groups"))
    return parseAxes(parser, axes);
  return failure(parser.parseEqual() || parseTable(parser, groups));
}

static void printGroups(OpAsmPrinter &printer, Operation *op, ArrayAttr axes,
                        ArrayAttr groups) {
  if (axes)
    return printAxes(printer, op, axes);
  printTable(printer << "groups = ", op, groups);
}

static ParseResult parsePairs(OpAsmParser &parser, ArrayAttr &axes,
                              ArrayAttr &pairs) {
  if (parser.parseOptionalKeyword("pairs") &&
      (parseAxes(parser, axes) || parser.parseKeyword("pairs")))
    return failure();
  return failure(parser.parseEqual() || parseTransfers(parser, pairs));
}

static void printPairs(OpAsmPrinter &printer, Operation *op, ArrayAttr axes,
                       ArrayAttr pairs) {
  if (axes) {
    printAxes(printer, op, axes);
    printer << ' ';
  }
  printTransfers(printer << "pairs = ", op, pairs);
}

/// This is `attr-dict`, but for the reasons, which follow the types.
static ParseResult parseAttrs(OpAsmParser &parser, NamedAttrList &attrs) {
  return parser.parseOptionalAttrDict(attrs);
}

static void printAttrs(OpAsmPrinter &printer, Operation *op, DictionaryAttr) {
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue(),
                                {DTensorDialect::kReasonsAttr});
}

static ParseResult parseReasons(OpAsmParser &parser, NamedAttrList &attrs) {
  if (failed(parser.parseOptionalKeyword("because")))
    return success();
  SmallVector<Attribute> reasons;
  if (parser.parseCommaSeparatedList(
          [&] { return parser.parseAttribute(reasons.emplace_back()); }))
    return failure();
  attrs.append(DTensorDialect::kReasonsAttr,
               parser.getBuilder().getArrayAttr(reasons));
  return success();
}

static void printReasons(OpAsmPrinter &printer, Operation *,
                         DictionaryAttr attrs) {
  if (auto reasons = attrs.getAs<ArrayAttr>(DTensorDialect::kReasonsAttr))
    llvm::interleaveComma(reasons, printer << " because ");
}

#include "dtensor/Dialect/DTensor/CollectiveOpInterface.cpp.inc"
#include "dtensor/Dialect/DTensor/TransferOpInterface.cpp.inc"

#define GET_OP_CLASSES
#include "dtensor/Dialect/DTensor/DTensorOps.cpp.inc"
