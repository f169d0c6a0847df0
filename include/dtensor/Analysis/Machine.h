//===- Machine.h - The speeds of a cluster --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_MACHINE_H
#define DTENSOR_ANALYSIS_MACHINE_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

#include "llvm/ADT/StringMap.h"

namespace mlir::dtensor {

/// What a group of devices gets of the links between them.
struct Link {
  double getSeconds(double bytes) const {
    return latency + bytes / bytesPerSecond;
  }

  double bytesPerSecond, latency;
};

/// The kinds of matrix work, each of which reaches its own share of the peak.
enum class MatrixWork { Product, Convolution, Attention };

/// The devices of a cluster and the links between them. A figure of zero is not
/// known, and what it would price takes no time.
struct Machine {
  /// Reads settings like `flops:1e12`, `flops.f32:5e11` and `bandwidth.x:1e9`.
  /// The name of a preset stands for all of its own. Later ones win.
  static FailureOr<Machine> parse(ArrayRef<std::string> settings, Location loc);

  /// The same, but with no settings a common GPU, for choices that need a time.
  static FailureOr<Machine> parseOrTypical(ArrayRef<std::string> settings,
                                           Location loc) {
    return settings.empty() ? parse({"h100"}, loc) : parse(settings, loc);
  }

  /// Whether this is a model at all. If not, bytes are to be minimized.
  explicit operator bool() const { return !flops.empty(); }

  /// Checks that it is no model at all, or a whole one for `op` on `mesh`.
  LogicalResult verifyFor(Operation *op, MeshAttr mesh) const;
  /// Checks that each axis that is named belongs to one of `meshes`.
  LogicalResult verifyAxes(Operation *op, ArrayRef<MeshAttr> meshes) const;

  /// The flops of a second at best, in products of `elementType`.
  double getPeakRate(Type elementType) const;
  /// The flops of a second that real work of this kind reaches.
  double getRate(MatrixWork kind, Type elementType) const;
  /// How long a kernel takes to read and write `bytes`.
  double getTrafficSeconds(double bytes) const;

  /// What the fastest link reaches. It turns seconds into bytes sent, in which
  /// the solver's prices are stated.
  double getBestBandwidth() const;

  /// The slowest link of the groups along `axes`. In a ring each device sends
  /// to one neighbour, so a group can use the network cards of all its members
  /// in a host. Any other exchange has only the sender's own.
  Link getLink(MeshAttr mesh, ArrayRef<Axis> axes, bool isRing) const;

  /// By the name of an element type, or of a mesh axis. The empty name stands
  /// for all the others.
  llvm::StringMap<double> flops, bandwidth, latency;
  /// The scalar operations of a second, outside matrix work.
  double vectorFlops = 0;
  double memoryBandwidth = 0;
  /// How fast a call gets the memory for its temporaries, if it takes that
  /// anew.
  double allocationBandwidth = 0;
  /// What any kernel takes to start.
  double kernelLatency = 0;

  /// `bandwidth` and `latency` hold among this many consecutive devices, and
  /// those of the network beyond.
  double devicesPerHost = 0, networkBandwidth = 0, networkLatency = 0;
  /// If there is a torus, it takes the place of a host, and `bandwidth` and
  /// `latency` are those of one hop. A dim wraps round if its length is a
  /// multiple of `torusWrap`.
  double torusRank = 0, torusDevices = 0, torusWrap = 0;

  /// The share of each peak that is reached. Without one for attention, there
  /// is no fused kernel for it.
  double productEfficiency = 1, convolutionEfficiency = 0,
         attentionEfficiency = 0, memoryEfficiency = 1, linkEfficiency = 1,
         networkEfficiency = 1;
  /// The share of a collective's time in which kernels make progress too. It is
  /// less than all where the two compete for cores and for memory.
  double overlap = 1;
};

/// Remembers links, as finding one looks at every device. It serves one machine
/// and one mesh.
class LinkCache {
public:
  Link get(const Machine &machine, MeshAttr mesh, ArrayRef<Axis> axes,
           bool isRing);

private:
  SmallVector<std::tuple<AxisList, bool, Link>, 0> known;
};

/// The settings that the options `machine`, `device-flops`, `bandwidth` and
/// `latency` amount to.
SmallVector<std::string> joinMachineOptions(ArrayRef<std::string> machine,
                                            double deviceFlops,
                                            ArrayRef<std::string> bandwidth,
                                            ArrayRef<std::string> latency);

/// A figure of a preset, and where it comes from.
struct MachineFact {
  StringRef key;
  double value;
  StringRef source;
};

/// The facts of each preset, by its name.
ArrayRef<std::pair<StringRef, SmallVector<MachineFact, 0>>> getMachinePresets();

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_MACHINE_H
