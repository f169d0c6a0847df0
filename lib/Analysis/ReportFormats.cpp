//===- ReportFormats.cpp - A report as JSON and as text -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Fusion.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Analysis/Time.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Utils/Loops.h"
#include "dtensor/Utils/Structured.h"
#include "dtensor/Utils/Tensors.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <map>

using namespace mlir;
using namespace mlir::dtensor;
namespace json = llvm::json;

/// A whole number, unless `number` is too large for one.
static json::Value toCount(double number) {
  if (number >= 0x1p63)
    return number;
  return static_cast<int64_t>(std::llround(number));
}

std::string dtensor::toText(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

std::string dtensor::describeLocation(Location loc) {
  auto file = loc->findInstanceOf<FileLineColLoc>();
  if (!file)
    return "unknown";
  return toText(llvm::formatv("{0}:{1}:{2}", file.getFilename().getValue(),
                              file.getLine(), file.getColumn())
                    .str());
}

json::Object dtensor::withLocation(json::Object object, Location loc) {
  auto file = loc->findInstanceOf<FileLineColLoc>();
  object["location"] = describeLocation(loc);
  object["file"] = file ? json::Value(toText(file.getFilename())) : nullptr;
  object["line"] = file ? json::Value(file.getLine()) : nullptr;
  return object;
}

static std::string describeAxes(Operation *op) {
  auto collective = dyn_cast<CollectiveOpInterface>(op);
  if (!collective)
    return "";
  std::optional<AxisList> axes = collective.getDeviceGroups().getAxes();
  if (!axes)
    return "groups";
  std::string text;
  llvm::raw_string_ostream os(text);
  printAxisList(os, collective.getMesh().getAxisAttrs(*axes));
  return text;
}

static StringRef getKind(Operation *op) {
  return isa<SendBlockOp>(op) ? "send" : op->getName().stripDialect();
}

static StringRef getReduction(Operation *op) {
  return TypeSwitch<Operation *, StringRef>(op)
      .Case<AllReduceOp, ReduceScatterOp>([](auto concrete) {
        return stringifyReduction(concrete.getReduction());
      })
      .Default(StringRef());
}

/// The share of the bytes of `collective` that one of its operands accounts
/// for.
static double getBytes(const Report::Collective &collective, unsigned operand) {
  double total = 0;
  for (Type type : collective.op->getOperandTypes())
    total += getTensorBytes(type);
  return total == 0 ? 0
                    : collective.bytes *
                          getTensorBytes(
                              collective.op->getOperand(operand).getType()) /
                          total;
}

//===----------------------------------------------------------------------===//
// JSON
//===----------------------------------------------------------------------===//

json::Value dtensor::toJSON(MeshAttr mesh) {
  if (!mesh)
    return nullptr;
  json::Array axes;
  for (auto [name, size] :
       llvm::zip_equal(mesh.getAxisNames(), mesh.getAxisSizes()))
    axes.push_back(json::Object{{"name", toText(name)}, {"size", size}});
  return json::Object{{"name", toText(mesh.getName())},
                      {"kind", toText(mesh.getKind())},
                      {"axes", std::move(axes)},
                      {"devices", json::Array(mesh.getDevices())}};
}

/// The names of the axes of each dim, as in JAX's `PartitionSpec`; null if that
/// could not state `layout`.
static json::Value describeSpec(LayoutAttr layout) {
  if (!layout.getPartialAxes().empty())
    return nullptr;
  json::Array spec;
  for (DimAttr dim : layout.getDims()) {
    json::Array names;
    for (AxisAttr axis : dim.getAxes()) {
      if (!axis.isWhole())
        return nullptr;
      names.push_back(toText(axis.getName()));
    }
    spec.push_back(std::move(names));
  }
  return spec;
}

/// Each axis of a dim is a digit of a device's position.
json::Value dtensor::toJSON(LayoutAttr attr) {
  if (!attr)
    return nullptr;
  auto describeDigits = [](const AxisList &axes) -> json::Value {
    return json::Array(llvm::map_range(axes, [](Axis axis) -> json::Value {
      return json::Object{{"stride", axis.stride}, {"size", axis.size}};
    }));
  };
  Layout layout = attr.resolve(attr.getDims().size());
  return json::Object{
      {"text", describe(attr)},
      {"dims", json::Array(llvm::map_range(layout.dims, describeDigits))},
      {"partial", describeDigits(layout.partial)},
      {"is_closed", attr.isClosed()},
      {"spec", describeSpec(attr)}};
}

/// The position of the argument that `value` is only a piece or another form
/// of, as a layer's weight is when it is sliced from a stack and cast.
static std::optional<int64_t> findArgument(Value value) {
  while (auto result = dyn_cast<OpResult>(value)) {
    Operation *op = result.getOwner();
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    if (isa<CollectiveOpInterface>(op))
      value = op->getOperand(result.getResultNumber());
    else if (isReindexing(op) ||
             (structured && structured.getNumDpsInputs() == 1 &&
              llvm::all_of(
                  structured.getBlock()->without_terminator(),
                  [](Operation &each) { return isa<CastOpInterface>(each); })))
      value = op->getOperand(0);
    else
      return std::nullopt;
  }
  auto function = dyn_cast<func::FuncOp>(value.getParentBlock()->getParentOp());
  if (!function || !value.getParentBlock()->isEntryBlock())
    return std::nullopt;
  unsigned position = cast<BlockArgument>(value).getArgNumber();
  auto index = function.getArgAttrOfType<IntegerAttr>(
      position, DTensorDialect::kIndexAttr);
  return index ? index.getInt() : position;
}

/// The outermost name in `loc`, which JAX makes of the scopes round an op.
static json::Value getScope(Location loc) {
  auto named = dyn_cast<NameLoc>(loc);
  return named ? json::Value(toText(named.getName())) : nullptr;
}

static json::Value describeCollective(const Report::Collective &collective,
                                      ArrayRef<func::FuncOp> functions) {
  Operation *op = collective.op;
  auto grouped = dyn_cast<CollectiveOpInterface>(op);
  json::Array parts;
  parts.reserve(op->getNumOperands());
  for (auto [index, type] : llvm::enumerate(op->getOperandTypes())) {
    ReasonAttr reason = getShownReason(op, index);
    parts.push_back(withLocation(
        json::Object{{"type", llvm::formatv("{0}", type).str()},
                     {"bytes", toCount(getBytes(collective, index))},
                     {"argument", findArgument(op->getOperand(index))},
                     {"scope", getScope(getOperandLoc(op, index))},
                     {"reason", toText(reason.getWhy())},
                     {"before", toJSON(reason.getFrom())},
                     {"after", toJSON(reason.getTo())}},
        getOperandLoc(op, index)));
  }
  std::string types;
  llvm::raw_string_ostream os(types);
  llvm::interleaveComma(op->getOperandTypes(), os);
  return withLocation(
      json::Object{
          {"kind", getKind(op)},
          {"reduction", getReduction(op)},
          {"mesh", llvm::find(functions, op->getParentOfType<func::FuncOp>()) -
                       functions.begin()},
          {"axes", describeAxes(op)},
          {"group_size",
           grouped ? grouped.getDeviceGroups().getGroupSize() : 1},
          {"type", types},
          {"bytes", toCount(collective.bytes)},
          {"times", toCount(collective.frequency.times)},
          {"times_known", collective.frequency.isExact},
          {"times_bounded", collective.frequency.isBound},
          {"parts", std::move(parts)}},
      op->getLoc());
}

/// Adds the arguments or the results of the function on mesh number `mesh`.
static void describeTensors(json::Array &all, size_t mesh, StringRef role,
                            TypeRange types, ArrayRef<NamedAttrList> allAttrs) {
  all.reserve(all.size() + types.size());
  for (auto [position, type, attrs] : llvm::enumerate(types, allAttrs)) {
    auto index =
        cast_if_present<IntegerAttr>(attrs.get(DTensorDialect::kIndexAttr));
    all.push_back(json::Object{
        {"role", role},
        {"index", index ? index.getInt() : static_cast<int64_t>(position)},
        {"mesh", mesh},
        {"element", llvm::formatv("{0}", getElementTypeOrSelf(type)).str()},
        {"shape", json::Array(llvm::map_range(getGlobalShape(type, attrs),
                                              [](int64_t size) {
                                                return std::max<int64_t>(size,
                                                                         -1);
                                              }))},
        {"layout", toJSON(cast_if_present<LayoutAttr>(
                       attrs.get(DTensorDialect::kLayoutAttr)))}});
  }
}

static json::Value describeOpaque(OpaqueOp op) {
  json::Array layouts;
  if (ArrayAttr all = op.getLayoutsAttr())
    for (LayoutAttr layout : all.getAsRange<LayoutAttr>())
      layouts.push_back(toJSON(layout));
  return withLocation(
      json::Object{{"callee", toText(op.getCallee())},
                   {"is_attention", op.getAttentionFlops().has_value()},
                   {"layouts", std::move(layouts)}},
      op.getLoc());
}

/// What a plan does to fit its memory limit.
static json::Value describeLevers(ArrayRef<func::FuncOp> functions) {
  json::Array chunks;
  std::map<StringRef, int64_t> recomputed;
  std::optional<double> price;
  for (func::FuncOp function : functions) {
    if (auto attr = function->getAttrOfType<FloatAttr>(
            DTensorDialect::kMemoryPriceAttr))
      price = attr.getValueAsDouble();
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      auto record =
          op->getAttrOfType<DictionaryAttr>(DTensorDialect::kChunkedAttr);
      if (record && isLoop(op)) {
        json::Object entry{
            {"count", toCount(getRegionFrequency(&op->getRegion(0)).times)}};
        for (StringRef key : {"argument", "dim"}) {
          auto number = record.getAs<IntegerAttr>(key);
          entry[key] = number ? json::Value(number.getInt()) : nullptr;
        }
        chunks.push_back(withLocation(std::move(entry), op->getLoc()));
      }
      if (!op->hasAttr(DTensorDialect::kRecomputedAttr) &&
          !op->hasAttr(DTensorDialect::kRepeatAttr))
        return;
      bool isHeavy = getMatrixFlops(op) != 0;
      if (isLoop(op) || (isHeavy && isa<OpaqueOp>(op)))
        ++recomputed["attention"];
      else if (isHeavy)
        ++recomputed["products"];
      else if (isa<CollectiveOpInterface>(op))
        ++recomputed["collectives"];
      else if (isStructuredOrElementwise(op))
        ++recomputed["others"];
    });
  }
  json::Object counts;
  for (auto [kind, count] : recomputed)
    counts[kind] = count;
  return json::Object{{"chunks", std::move(chunks)},
                      {"recomputed", std::move(counts)},
                      {"memory_price", price}};
}

json::Value dtensor::describeAnnotations(func::FuncOp function) {
  json::Array all;
  auto add = [&](StringRef role, StringRef prefix, size_t index,
                 LayoutAttr layout, Location loc, IntegerAttr replaced = {}) {
    if (layout)
      all.push_back(withLocation(
          json::Object{{"role", role},
                       {"index", index},
                       {"key", (prefix + Twine(index)).str()},
                       {"layout", describe(layout)},
                       {"replaces",
                        replaced ? json::Value(replaced.getInt()) : nullptr}},
          loc));
  };
  for (unsigned index : llvm::seq(function.getNumArguments()))
    add("argument", "a", index, getArgLayout(function, index),
        function.getLoc());
  for (unsigned index : llvm::seq(function.getNumResults()))
    add("result", "r", index, getResultLayout(function, index),
        function.getLoc(),
        function.getResultAttrOfType<IntegerAttr>(
            index, DTensorDialect::kReplacesAttr));
  size_t numPins = 0;
  function.walk([&](LayoutOp op) {
    add("constraint", "c", numPins++, op.getLayout(), op.getLoc());
  });
  return all;
}

json::Object dtensor::describeTotals(const Report &report) {
  return json::Object{{"bytes_sent", toCount(report.bytesSent)},
                      {"lower_bound", report.lowerBound
                                          ? toCount(*report.lowerBound)
                                          : nullptr},
                      {"flops", toCount(report.getFlops())}};
}

json::Value dtensor::toJSON(const Report &report) {
  json::Array collectives, meshes, opaque, tensors;
  // An array that grows copies its elements, with all that they hold.
  collectives.reserve(report.collectives.size());
  for (const Report::Collective &collective : report.collectives)
    collectives.push_back(describeCollective(collective, report.functions));
  for (func::FuncOp function : report.functions) {
    BoundaryAttrs attrs(function);
    describeTensors(tensors, meshes.size(), "argument",
                    function.getArgumentTypes(), attrs.arguments);
    describeTensors(tensors, meshes.size(), "result", function.getResultTypes(),
                    attrs.results);
    meshes.push_back(toJSON(getOwnMesh(function)));
    function.walk([&](OpaqueOp op) { opaque.push_back(describeOpaque(op)); });
  }
  json::Object all = describeTotals(report);
  all["collectives"] = std::move(collectives);
  all["levers"] = describeLevers(report.functions);
  all["meshes"] = std::move(meshes);
  all["opaque"] = std::move(opaque);
  all["tensors"] = std::move(tensors);
  return all;
}

static json::Value describeSpans(ArrayRef<Schedule::Span> spans) {
  json::Array all;
  for (const auto &[op, start, seconds, body] : spans) {
    StringRef kind = isa<CollectiveOpInterface>(op) ? "collective"
                     : body.empty()                 ? "kernel"
                                                    : "region";
    all.push_back(withLocation(json::Object{{"kind", kind},
                                            {"op", getKind(op)},
                                            {"start", start},
                                            {"seconds", seconds},
                                            {"body", describeSpans(body)}},
                               op->getLoc()));
  }
  return all;
}

json::Value dtensor::toJSON(const Schedule &schedule) {
  const TimeSplit &time = schedule.time;
  double seconds = time.getTotal();
  return json::Object{{"seconds", seconds},
                      {"compute", time.compute},
                      {"memory", time.memory},
                      {"communication", time.communication},
                      {"utilization", seconds == 0 ? 0 : time.ideal / seconds},
                      {"is_exact", schedule.isExact},
                      {"timeline", describeSpans(schedule.spans)}};
}

//===----------------------------------------------------------------------===//
// Text
//===----------------------------------------------------------------------===//

std::string dtensor::formatCount(double number) {
  return number >= 0x1p63 ? llvm::formatv("{0:E3}", number).str()
                          : llvm::formatv("{0:N}", std::llround(number)).str();
}

std::string dtensor::summarize(const Report::Collective &collective) {
  Operation *op = collective.op;
  std::string text = getKind(op).str();
  for (const std::string &word : {getReduction(op).str(), describeAxes(op)})
    if (!word.empty())
      text.append(" ").append(word);
  text += ": " + formatCount(collective.bytes) + " bytes";
  if (!hasStaticTensors(op))
    text += ", with each dynamic dim counted as 1";
  Frequency frequency = collective.frequency;
  if (frequency.times != 1 || frequency.isBound)
    text += (frequency.isBound ? ", at most " : ", ") +
            formatCount(frequency.times) + " times";
  if (!frequency.isExact && !frequency.isBound)
    text += frequency.times == 0
                ? ", in a branch that is not expected to run"
                : ", in a loop or a branch that is counted once";
  return text;
}

void dtensor::print(const Report &report, raw_ostream &os) {
  for (const Report::Collective &collective : report.collectives) {
    os << "  " << summarize(collective) << "\n";
    for (auto [index, type] :
         llvm::enumerate(collective.op->getOperandTypes())) {
      ReasonAttr reason = getShownReason(collective.op, index);
      os << "    " << describeLocation(getOperandLoc(collective.op, index))
         << ": " << type;
      if (reason.getFrom())
        os << " from " << describe(reason.getFrom()) << " to "
           << describe(reason.getTo());
      os << ": " << reason.getWhy() << "\n";
    }
  }
  os << "  bytes sent: " << formatCount(report.bytesSent) << "\n";
  os << "  flops: " << formatCount(report.getFlops()) << "\n";
}
