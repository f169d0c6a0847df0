//===- MeshAssignment.h - Which mesh runs each op -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_MESHASSIGNMENT_H
#define DTENSOR_ANALYSIS_MESHASSIGNMENT_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::dtensor {

/// Says where the ops of a global function run.
///
/// A value is *bound* to a mesh by a layout, or by an operand that is bound.
/// The others, such as constants and loop counters, are computed on each mesh
/// that needs them. A loop or a branch runs on the meshes of all that is in it.
/// A value that one mesh computes for others, as it may a condition, has
/// *receivers*.
class MeshAssignment {
public:
  /// Indices into `getMeshes()`.
  using MeshSet = llvm::SmallBitVector;

  /// Whether an op that is bound, but has no effect and no live user, runs.
  enum class DeadOps { Keep, Drop };

  /// `function` has one block and names a mesh. Fails if an op has operands
  /// that are bound to two meshes.
  static FailureOr<MeshAssignment> compute(func::FuncOp function,
                                           DeadOps deadOps);

  /// The meshes of the function, in the order in which it names them.
  ArrayRef<MeshAttr> getMeshes() const { return meshes; }

  /// The ops of the function and of its loops and branches, in order. Any other
  /// op runs whole, with its regions.
  ArrayRef<Operation *> getOps() const { return ops; }

  /// The meshes that run one of `getOps()`; none if it is dead.
  const MeshSet &getMeshes(Operation *op) const { return opMeshes.at(op); }
  /// The meshes that compute `value`.
  MeshSet getMeshes(Value value) const;
  /// The meshes that read `use`.
  MeshSet getMeshes(OpOperand &use) const;

  /// The one mesh that computes `value`, if it is not computed where needed.
  std::optional<unsigned> getHome(Value value) const;
  /// The mesh that sends `value` to its receivers, and those meshes.
  unsigned getSender(Value value) const;
  MeshSet getReceivers(Value value) const;

  /// The mesh that returns result `index` of the function.
  unsigned getResultMesh(unsigned index) const { return *resultMeshes[index]; }

private:
  struct ValueInfo {
    std::optional<unsigned> home;
    /// If it has no home: the mesh whose result all take as their condition.
    std::optional<unsigned> decider;
    /// Where it got a home that it is bound to.
    std::optional<Location> boundAt;
    /// Whether two meshes might round it differently.
    bool isInexact = false;
    MeshSet computedOn;
  };

  explicit MeshAssignment(func::FuncOp function);
  void collect(Block &block);
  unsigned getIndex(MeshAttr mesh) const;
  MeshSet getSet(std::optional<unsigned> mesh = std::nullopt) const;
  ValueInfo &getInfo(Value value);

  LogicalResult bindAll();
  LogicalResult bind(Operation *op);
  LogicalResult bindForwarded(OpOperand &use);
  void bindValue(Value value, unsigned mesh, Location loc);
  void markInexact(Value value);
  unsigned getDefaultMesh(Operation *op) const;

  void demandAll(DeadOps deadOps);
  void demand(Operation *op);
  void demand(Value value, const MeshSet &readers, bool decidesControl = false);
  void grow(MeshSet &set, const MeshSet &more);

  func::FuncOp function;
  SmallVector<MeshAttr> meshes;
  SmallVector<Operation *> ops;
  DenseMap<Operation *, MeshSet> opMeshes;
  /// A loop's result shares the entry of the block argument that it continues.
  DenseMap<Value, ValueInfo> values;
  DenseMap<Value, MeshSet> receivers;
  SmallVector<std::optional<unsigned>> resultMeshes;
  bool changed = false;
};

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_MESHASSIGNMENT_H
