//===- LMHLO.cpp - Collectives on buffers ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/LMHLO/LMHLO.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::lmhlo;

#include "dtensor/Dialect/LMHLO/LMHLODialect.cpp.inc"

#define GET_OP_CLASSES
#include "dtensor/Dialect/LMHLO/LMHLOOps.cpp.inc"

void LMHLODialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dtensor/Dialect/LMHLO/LMHLOOps.cpp.inc"
      >();
}

static constexpr int64_t kMaxReplicas = 1 << 26;

static LogicalResult verifyReplicas(Operation *op, SmallVector<int64_t> ids,
                                    StringRef role) {
  llvm::sort(ids);
  if (!ids.empty() && (ids.front() < 0 || ids.back() >= kMaxReplicas))
    return op->emitOpError()
           << "has a " << role << " outside 0 to " << kMaxReplicas - 1;
  if (auto *repeat = llvm::adjacent_find(ids); repeat != ids.end())
    return op->emitOpError() << role << " " << *repeat << " is repeated";
  return success();
}

static LogicalResult verifyPairs(Operation *op, DenseIntElementsAttr pairs) {
  ShapedType type = pairs.getType();
  if (type.getRank() != 2 || type.getDimSize(1) != 2)
    return op->emitOpError("source_target_pairs must have two columns");
  SmallVector<int64_t> columns[2];
  for (auto [index, id] : llvm::enumerate(pairs.getValues<int64_t>()))
    columns[index % 2].push_back(id);
  return failure(failed(verifyReplicas(op, columns[0], "source")) ||
                 failed(verifyReplicas(op, columns[1], "target")));
}

template <typename OpT>
static LogicalResult verifyGroups(OpT op) {
  if (op.getInputs().empty() || op->getNumOperands() % 2 != 0)
    return op.emitOpError("needs inputs, and an output for each");
  DenseIntElementsAttr groups = op.getReplicaGroups();
  if (groups.getType().getRank() != 2)
    return op.emitOpError("replica_groups must have rank 2");
  auto ids = llvm::to_vector(groups.getValues<int64_t>());
  if (std::is_same_v<OpT, AllReduceOp>)
    llvm::erase(ids, -1);
  return verifyReplicas(op, std::move(ids), "replica");
}

/// Checks that each of `wholes` is one of `blocks` for each member, joined
/// along `dim`; or, with no `dim`, that it has the same shape.
template <typename OpT>
static LogicalResult verifyShapes(OpT op, ValueRange wholes, ValueRange blocks,
                                  std::optional<uint64_t> dim = std::nullopt) {
  DenseIntElementsAttr groups = op.getReplicaGroups();
  for (auto [wholeType, blockType] :
       llvm::zip_equal(wholes.getTypes(), blocks.getTypes())) {
    auto whole = cast<MemRefType>(wholeType);
    auto block = cast<MemRefType>(blockType);
    SmallVector<int64_t> expected(block.getShape());
    if (dim) {
      if (*dim >= expected.size() || whole.getRank() != block.getRank())
        return op.emitOpError() << "dim " << *dim << " is not in both " << whole
                                << " and " << block;
      expected[*dim] *=
          groups.empty()
              ? whole.getDimSize(*dim) / std::max<int64_t>(1, expected[*dim])
              : groups.getType().getDimSize(1);
    }
    if (whole.getShape() != ArrayRef(expected) ||
        whole.getElementType() != block.getElementType())
      return op.emitOpError() << whole << " does not correspond to " << block;
  }
  return success();
}

static LogicalResult verifyComputation(Operation *op) {
  Type type = getElementTypeOrSelf(op->getOperand(0));
  for (Value buffer : op->getOperands())
    if (getElementTypeOrSelf(buffer) != type)
      return op->emitOpError("needs one element type in all buffers");
  Block &body = op->getRegion(0).front();
  auto end = body.empty() ? ReturnOp() : dyn_cast<ReturnOp>(body.back());
  if (body.getArgumentTypes() != TypeRange({type, type}) || !end ||
      end.getValue().getType() != type)
    return op->emitOpError()
           << "region must take two " << type << " and return one";
  return success();
}

LogicalResult AllReduceOp::verify() {
  return failure(failed(verifyGroups(*this)) ||
                 failed(verifyShapes(*this, getInputs(), getOutputs())) ||
                 failed(verifyComputation(*this)));
}

LogicalResult ReduceScatterOp::verify() {
  return failure(failed(verifyGroups(*this)) ||
                 failed(verifyShapes(*this, getInputs(), getOutputs(),
                                     getScatterDimension())) ||
                 failed(verifyComputation(*this)));
}

LogicalResult AllGatherOp::verify() {
  return failure(failed(verifyGroups(*this)) ||
                 failed(verifyShapes(*this, getOutputs(), getInputs(),
                                     getAllGatherDimension())));
}

LogicalResult AllToAllOp::verify() {
  if (failed(verifyGroups(*this)) ||
      failed(verifyShapes(*this, getInputs(), getOutputs())))
    return failure();
  DenseIntElementsAttr groups = getReplicaGroups();
  int64_t members = groups.empty() ? 1 : groups.getType().getDimSize(1);
  for (Type type : getInputs().getTypes()) {
    ArrayRef<int64_t> shape = cast<MemRefType>(type).getShape();
    uint64_t dim = getSplitDimension();
    if (dim >= shape.size() || shape[dim] % members != 0)
      return emitOpError() << "cannot split dim " << dim << " of " << type
                           << " among " << members << " replicas";
  }
  return success();
}

LogicalResult BroadcastOp::verify() {
  return failure(failed(verifyGroups(*this)) ||
                 failed(verifyShapes(*this, getInputs(), getOutputs())));
}

LogicalResult CollectivePermuteOp::verify() {
  return verifyPairs(*this, getSourceTargetPairs());
}

LogicalResult SendOp::verify() {
  return verifyPairs(*this, getSourceTargetPairs());
}

LogicalResult RecvOp::verify() {
  return verifyPairs(*this, getSourceTargetPairs());
}
