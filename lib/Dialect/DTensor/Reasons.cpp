//===- Reasons.cpp - Why a collective is there ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/Reasons.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::dtensor;

static constexpr StringLiteral kWhy = "why", kFrom = "from", kTo = "to",
                               kBatch = "batch", kSlack = "slack";

/// Unlike the usual builder, this keeps `locs` as they are.
static Location annotate(ArrayRef<Location> locs, const NamedAttrList &notes) {
  MLIRContext *context = locs.front().getContext();
  return FusedLoc::get(context, locs, notes.getDictionary(context));
}

template <typename AttrT>
static AttrT getNote(Location loc, StringRef name) {
  auto fused = dyn_cast<FusedLocWith<DictionaryAttr>>(loc);
  return fused && !fused.getLocations().empty()
             ? fused.getMetadata().getAs<AttrT>(name)
             : nullptr;
}

Location dtensor::addReason(Location loc, const Twine &why, LayoutAttr from,
                            LayoutAttr to) {
  NamedAttrList notes;
  notes.set(kWhy, StringAttr::get(loc.getContext(), why));
  if (from && to) {
    notes.set(kFrom, from);
    notes.set(kTo, to);
  }
  return annotate(getReason(loc).loc, notes);
}

Reason dtensor::getReason(Location loc) {
  auto why = getNote<StringAttr>(loc, kWhy);
  if (!why)
    return {loc, "", {}, {}};
  return {cast<FusedLoc>(loc).getLocations().front(), why,
          getNote<LayoutAttr>(loc, kFrom), getNote<LayoutAttr>(loc, kTo)};
}

Location dtensor::getBatchLoc(ArrayRef<Location> locs) {
  if (locs.size() == 1)
    return locs.front();
  NamedAttrList notes;
  notes.set(kBatch, UnitAttr::get(locs.front().getContext()));
  return annotate(locs, notes);
}

Location dtensor::getOperandLoc(Operation *op, unsigned index) {
  Location loc = op->getLoc();
  if (getNote<UnitAttr>(loc, kBatch))
    if (ArrayRef<Location> locs = cast<FusedLoc>(loc).getLocations();
        index < locs.size())
      return locs[index];
  return loc;
}

void dtensor::setSlack(Operation *function, std::optional<double> bytes) {
  if (getSlack(function))
    function->setLoc(cast<FusedLoc>(function->getLoc()).getLocations().front());
  if (!bytes)
    return;
  NamedAttrList notes;
  notes.set(kSlack, Builder(function).getF64FloatAttr(*bytes));
  function->setLoc(annotate(function->getLoc(), notes));
}

std::optional<double> dtensor::getSlack(Operation *function) {
  auto slack = getNote<FloatAttr>(function->getLoc(), kSlack);
  return slack ? std::optional(slack.getValueAsDouble()) : std::nullopt;
}

void dtensor::removeReasons(Operation *root) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](FusedLocWith<DictionaryAttr> loc) -> Attribute {
    return LocationAttr(FusedLoc::get(loc.getContext(), loc.getLocations()));
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/false,
                                        /*replaceLocs=*/true);
}

std::string dtensor::describe(LayoutAttr layout) {
  std::string text;
  llvm::raw_string_ostream os(text);
  printDimList(os, layout.getDims());
  if (!layout.getPartialAxes().empty())
    printAxisList(os << " partial "
                     << stringifyReduction(layout.getReduction()),
                  layout.getPartialAxes());
  return text;
}
