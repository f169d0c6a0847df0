//===- Machine.cpp - The speeds of a cluster ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Machine.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir;
using namespace mlir::dtensor;

//===----------------------------------------------------------------------===//
// Settings
//===----------------------------------------------------------------------===//

static constexpr StringLiteral kTypeNames[] = {"",     "f64", "f32", "f16",
                                               "bf16", "f8",  "i8"};

/// The figure of `machine` that `key` sets; null if there is none.
static double *findFigure(Machine &machine, StringRef key) {
  auto [name, qualifier] = key.split('.');
  if (name == "flops" && llvm::is_contained(kTypeNames, qualifier))
    return &machine.flops[qualifier];
  if (name == "bandwidth")
    return &machine.bandwidth[qualifier];
  if (name == "latency")
    return &machine.latency[qualifier];
  return llvm::StringSwitch<double *>(key)
      .Case("vector-flops", &machine.vectorFlops)
      .Case("memory-bandwidth", &machine.memoryBandwidth)
      .Case("allocation-bandwidth", &machine.allocationBandwidth)
      .Case("kernel-latency", &machine.kernelLatency)
      .Case("devices-per-host", &machine.devicesPerHost)
      .Case("network-bandwidth", &machine.networkBandwidth)
      .Case("network-latency", &machine.networkLatency)
      .Case("torus-rank", &machine.torusRank)
      .Case("torus-devices", &machine.torusDevices)
      .Case("torus-wrap", &machine.torusWrap)
      .Case("product-efficiency", &machine.productEfficiency)
      .Case("convolution-efficiency", &machine.convolutionEfficiency)
      .Case("attention-efficiency", &machine.attentionEfficiency)
      .Case("memory-efficiency", &machine.memoryEfficiency)
      .Case("link-efficiency", &machine.linkEfficiency)
      .Case("network-efficiency", &machine.networkEfficiency)
      .Case("overlap", &machine.overlap)
      .Default(nullptr);
}

static LogicalResult applyPreset(Machine &machine, StringRef name,
                                 Location loc) {
  for (const auto &[own, facts] : getMachinePresets()) {
    if (own != name)
      continue;
    // The size of the memory is a limit only where it is given as one.
    for (const MachineFact &fact : facts)
      if (fact.key != "memory")
        *findFigure(machine, fact.key) = fact.value;
    return success();
  }
  return emitError(loc) << "there is no machine '" << name
                        << "'; the presets are "
                        << llvm::make_first_range(getMachinePresets());
}

static LogicalResult applySetting(Machine &machine, StringRef setting,
                                  Location loc) {
  auto [key, text] = setting.rsplit(':');
  double *figure = findFigure(machine, key);
  if (!figure)
    return emitError(loc) << "a machine has no setting '" << key << "'";
  if (text.getAsDouble(*figure) || !std::isfinite(*figure) || *figure < 0)
    return emitError(loc) << "the machine's " << key
                          << " must be a number that is not negative, but is '"
                          << text << "'";
  if (key.ends_with("-efficiency") && (*figure == 0 || *figure > 1))
    return emitError(loc) << "the machine's " << key
                          << " must be above 0 and at most 1, but is " << text;
  if (key == "overlap" && *figure > 1)
    return emitError(loc) << "the machine's overlap must be at most 1, but is "
                          << text;
  bool isCount = key == "devices-per-host" || key.starts_with("torus-");
  if (isCount &&
      (*figure != std::floor(*figure) || *figure > MeshAttr::kMaxDevices))
    return emitError(loc) << "the machine's " << key
                          << " must be a whole number of at most "
                          << MeshAttr::kMaxDevices << ", but is " << text;
  return success();
}

FailureOr<Machine> Machine::parse(ArrayRef<std::string> settings,
                                  Location loc) {
  Machine machine;
  for (StringRef setting : settings)
    if (failed(setting.contains(':') ? applySetting(machine, setting, loc)
                                     : applyPreset(machine, setting, loc)))
      return failure();
  if (!settings.empty() && (machine.flops.lookup("") == 0 ||
                            llvm::any_of(machine.flops, [](const auto &entry) {
                              return entry.second == 0;
                            })))
    return emitError(loc,
                     "a model of the machine needs a positive device-flops");
  if ((machine.devicesPerHost != 0 || machine.torusDevices != 0) &&
      machine.networkBandwidth == 0)
    return emitError(loc, "a machine with hosts or a torus needs a positive "
                          "network-bandwidth");
  if ((machine.torusRank == 0) != (machine.torusDevices == 0))
    return emitError(loc, "torus-rank and torus-devices go together");
  return machine;
}

SmallVector<std::string>
dtensor::joinMachineOptions(ArrayRef<std::string> machine, double deviceFlops,
                            ArrayRef<std::string> bandwidth,
                            ArrayRef<std::string> latency) {
  SmallVector<std::string> settings(machine);
  if (deviceFlops != 0)
    settings.push_back(llvm::formatv("flops:{0:e17}", deviceFlops));
  for (auto [key, entries] :
       {std::pair("bandwidth", bandwidth), {"latency", latency}})
    for (StringRef entry : entries)
      settings.push_back(
          (Twine(key) + (entry.contains(':') ? "." : ":") + entry).str());
  return settings;
}

static double lookUp(const llvm::StringMap<double> &values, StringRef name) {
  return values.lookup(values.contains(name) ? name : "");
}

LogicalResult Machine::verifyFor(Operation *op, MeshAttr mesh) const {
  for (StringAttr axis : mesh.getAxisNames())
    if (*this && lookUp(bandwidth, axis) == 0)
      return emitError(
                 op->getLoc(),
                 "a model of the machine needs a positive bandwidth for axis ")
             << axis;
  return success();
}

LogicalResult Machine::verifyAxes(Operation *op,
                                  ArrayRef<MeshAttr> meshes) const {
  for (StringRef axis :
       llvm::concat<StringRef>(bandwidth.keys(), latency.keys()))
    if (!axis.empty() && llvm::none_of(meshes, [&](MeshAttr mesh) {
          return llvm::is_contained(mesh.getAxisNames(), axis);
        }))
      return emitError(op->getLoc(), "the model of the machine has an axis '")
             << axis << "', which no mesh has";
  return success();
}

//===----------------------------------------------------------------------===//
// Devices
//===----------------------------------------------------------------------===//

/// The one of `kTypeNames` whose rate products of `type` run at.
static StringRef getTypeName(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    type = complex.getElementType();
  if (!type.isIntOrFloat())
    return "";
  if (type.getIntOrFloatBitWidth() <= 8)
    return type.isInteger() ? "i8" : "f8";
  if (type.isBF16() || type.isF16())
    return type.isBF16() ? "bf16" : "f16";
  return type.getIntOrFloatBitWidth() <= 32 ? "f32" : "f64";
}

double Machine::getPeakRate(Type elementType) const {
  return lookUp(flops, getTypeName(elementType));
}

double Machine::getRate(MatrixWork kind, Type elementType) const {
  double own = kind == MatrixWork::Convolution ? convolutionEfficiency
               : kind == MatrixWork::Attention ? attentionEfficiency
                                               : 0;
  return getPeakRate(elementType) * (own == 0 ? productEfficiency : own);
}

double Machine::getTrafficSeconds(double bytes) const {
  return memoryBandwidth == 0 ? 0
                              : bytes / (memoryBandwidth * memoryEfficiency);
}

//===----------------------------------------------------------------------===//
// Links
//===----------------------------------------------------------------------===//

double Machine::getBestBandwidth() const {
  double best = 0;
  for (const auto &entry : bandwidth)
    best = std::max(best, entry.second * linkEfficiency);
  return best;
}

/// The lengths of the most even slice of `numDevices`, minor first.
static SmallVector<int64_t> getSliceShape(int64_t numDevices, int64_t rank) {
  SmallVector<int64_t> lengths;
  for (; rank > 0 && numDevices > 1; --rank) {
    auto length =
        static_cast<int64_t>(std::ceil(std::pow(static_cast<double>(numDevices),
                                                1 / static_cast<double>(rank)) -
                                       1e-9));
    while (numDevices % length != 0)
      ++length;
    lengths.push_back(length);
    numDevices /= length;
  }
  return lengths;
}

/// A group has a link for each dim of the slice that it extends along, or two
/// where it closes a ring. Groups whose members alternate share those links.
static Link getTorusLink(const Machine &machine, Link hop,
                         ArrayRef<int64_t> members, int64_t numDevices) {
  auto wrap = static_cast<int64_t>(machine.torusWrap);
  SmallVector<int64_t> lengths = getSliceShape(
      std::min(numDevices, static_cast<int64_t>(machine.torusDevices)),
      static_cast<int64_t>(machine.torusRank));
  double numLinks = 0, numHops = 0;
  int64_t stride = 1;
  for (int64_t length : lengths) {
    llvm::SmallDenseSet<int64_t> coordinates;
    for (int64_t member : members)
      coordinates.insert(member / stride % length);
    stride *= length;
    if (coordinates.size() == 1)
      continue;
    auto span = static_cast<double>(*llvm::max_element(coordinates) -
                                    *llvm::min_element(coordinates));
    double spacing = span / (coordinates.size() - 1);
    bool isRing = wrap != 0 && length % wrap == 0 &&
                  span + spacing >= static_cast<double>(length);
    numLinks += (isRing ? 2 : 1) / spacing;
    numHops += isRing ? static_cast<double>(length) / 2 : span;
  }
  return {hop.bytesPerSecond * (numLinks == 0 ? 1 : numLinks),
          hop.latency * numHops};
}

Link Machine::getLink(MeshAttr mesh, ArrayRef<Axis> axes, bool isRing) const {
  Link near{INFINITY, 0};
  for (Axis axis : axes) {
    StringRef name = mesh.getAxisNames()[axis.meshAxis];
    near = {
        std::min(near.bytesPerSecond, lookUp(bandwidth, name) * linkEfficiency),
        std::max(near.latency, lookUp(latency, name))};
  }
  auto hostSize =
      static_cast<int64_t>(torusDevices == 0 ? devicesPerHost : torusDevices);
  if (hostSize == 0 || axes.empty())
    return near;

  Link slowest{INFINITY, 0};
  for (SmallVector<int64_t> &members : getGroups(axes, mesh.getNumDevices())) {
    llvm::SmallDenseMap<int64_t, int64_t> countsByHost;
    for (int64_t &member : members) {
      member = mesh.getDeviceId(member);
      ++countsByHost[member / hostSize];
    }
    Link link = torusDevices == 0
                    ? near
                    : getTorusLink(*this, near, members, mesh.getNumDevices());
    if (countsByHost.size() > 1) {
      auto fewest =
          static_cast<double>(*llvm::min_element(countsByHost.values()));
      double across =
          networkBandwidth * networkEfficiency * (isRing ? fewest : 1);
      link = {std::min(link.bytesPerSecond, across),
              link.latency + networkLatency * (countsByHost.size() - 1)};
    }
    slowest = {std::min(slowest.bytesPerSecond, link.bytesPerSecond),
               std::max(slowest.latency, link.latency)};
  }
  return slowest;
}

Link LinkCache::get(const Machine &machine, MeshAttr mesh, ArrayRef<Axis> axes,
                    bool isRing) {
  for (const auto &[ownAxes, ownIsRing, link] : known)
    if (ArrayRef(ownAxes) == axes && ownIsRing == isRing)
      return link;
  return std::get<Link>(known.emplace_back(
      AxisList(axes), isRing, machine.getLink(mesh, axes, isRing)));
}
