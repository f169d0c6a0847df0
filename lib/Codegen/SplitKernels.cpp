//===- SplitKernels.cpp - Reading pieces where they lie -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// An *assembly* is an empty tensor into which pieces have been inserted. To
// build one copies every piece. An elementwise op can instead be cut at the
// seams, so that each part reads from one piece:
//
//   %rolled = concat %x[99:], %x[:99]       %head = addf %x[99:], %y[:1]
//   %sum = addf %rolled, %y           =>    %tail = addf %x[:99], %y[1:]
//                                           %sum = concat %head, %tail
//
// The parts are later computed in their places, by `--dtensor-forward-copies`.
//
//===----------------------------------------------------------------------===//

#include "dtensor/Codegen/Passes.h"
#include "dtensor/Utils/Structured.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_SPLITKERNELS
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;
using linalg::GenericOp;
using tensor::ExtractSliceOp;
using tensor::InsertSliceOp;

/// A smaller tensor is copied within the cache, in less time than it takes to
/// compile another kernel.
static constexpr int64_t kFewestElements = 1 << 16;
/// Enough for a border at both ends of three dims.
static constexpr size_t kMostParts = 27;

namespace {
/// A part of a tensor, or of the iteration space of an op.
struct Box {
  /// The part of an operand that these iterations reach through `map`.
  Box through(AffineMap map) const {
    Box part;
    for (AffineExpr index : map.getResults()) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      part.offsets.push_back(loop ? offsets[loop.getPosition()] : 0);
      part.sizes.push_back(loop ? sizes[loop.getPosition()] : 1);
    }
    return part;
  }

  SmallVector<int64_t> offsets, sizes;
};

/// Where the elements of a box are stored, or else a seam that runs through it.
struct Whereabouts {
  /// Null if there is a seam.
  Value tensor;
  Box box;
  /// The seam follows the first `length` elements along `dim`.
  unsigned dim = 0;
  int64_t length = 0;
};

class Splitter {
public:
  explicit Splitter(GenericOp op) : op(op), maps(op.getIndexingMapsArray()) {}

  void run(RewriterBase &rewriter);

private:
  Whereabouts locate(OpOperand &input, const Box &iterations) const;
  LogicalResult addParts(const Box &iterations);
  Value createPart(RewriterBase &rewriter, const Box &iterations) const;

  GenericOp op;
  SmallVector<AffineMap> maps;
  /// The inserts that will be dead once `op` reads past them.
  DenseSet<Operation *> bypassed;
  SmallVector<Box> parts;
};
} // namespace

template <typename SliceOp>
static SliceOp getPlainSlice(Value value) {
  auto op = value.getDefiningOp<SliceOp>();
  if (!op || !op.getOffsets().empty() || !op.hasUnitStride() ||
      !hasStaticTensors(op) ||
      op.getSourceType().getRank() != op.getType().getRank())
    return {};
  return op;
}

/// Whether only `reader` reads `tensor`, be it through slices.
static bool isOnlyReadBy(Value tensor, Operation *reader) {
  return llvm::all_of(tensor.getUsers(), [&](Operation *user) {
    return user == reader ||
           (isa<ExtractSliceOp>(user) &&
            llvm::all_of(user->getUsers(),
                         [&](Operation *next) { return next == reader; }));
  });
}

/// The inserts that make `input`, if that is an assembly that only its owner
/// reads.
static SmallVector<InsertSliceOp> findAssembly(OpOperand &input) {
  Value tensor = input.get();
  if (auto slice = getPlainSlice<ExtractSliceOp>(tensor))
    tensor = slice.getSource();
  if (!getPlainSlice<InsertSliceOp>(tensor) ||
      !isOnlyReadBy(tensor, input.getOwner()))
    return {};
  SmallVector<InsertSliceOp> inserts;
  while (auto insert = getPlainSlice<InsertSliceOp>(tensor)) {
    if (inserts.size() == kMostParts ||
        (!inserts.empty() && !tensor.hasOneUse()))
      return {};
    inserts.push_back(insert);
    tensor = insert.getDest();
  }
  return tensor.getDefiningOp<tensor::EmptyOp>() ? inserts
                                                 : SmallVector<InsertSliceOp>();
}

/// The elements that `insert` copies. A kernel can write its piece in place.
static double countCopied(InsertSliceOp insert) {
  Value piece = insert.getSource();
  return piece.hasOneUse() && piece.getDefiningOp<GenericOp>()
             ? 0
             : static_cast<double>(insert.getSourceType().getNumElements());
}

Whereabouts Splitter::locate(OpOperand &input, const Box &iterations) const {
  Value tensor = input.get();
  Box box = iterations.through(maps[input.getOperandNumber()]);
  auto shift = [&](ArrayRef<int64_t> offsets, int64_t sign) {
    for (auto [own, offset] : llvm::zip_equal(box.offsets, offsets))
      own += sign * offset;
  };
  if (auto slice = getPlainSlice<ExtractSliceOp>(tensor)) {
    shift(slice.getStaticOffsets(), 1);
    tensor = slice.getSource();
  }
  while (bypassed.contains(tensor.getDefiningOp())) {
    auto insert = tensor.getDefiningOp<InsertSliceOp>();
    std::optional<Whereabouts> seam;
    bool overlaps = true;
    for (auto [dim, offset, size, pieceOffset, pieceSize] :
         llvm::enumerate(box.offsets, box.sizes, insert.getStaticOffsets(),
                         insert.getStaticSizes())) {
      int64_t begin = pieceOffset - offset, end = begin + pieceSize;
      overlaps &= std::max<int64_t>(begin, 0) < std::min(end, size);
      if (!seam && (begin > 0 || end < size))
        seam = {
            nullptr, {}, static_cast<unsigned>(dim), begin > 0 ? begin : end};
    }
    if (overlaps && seam)
      return *seam;
    if (overlaps)
      shift(insert.getStaticOffsets(), -1);
    tensor = overlaps ? insert.getSource() : insert.getDest();
  }
  return {tensor, box};
}

/// Cuts `iterations` until no seam runs through a part.
LogicalResult Splitter::addParts(const Box &iterations) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    Whereabouts found = locate(*input, iterations);
    if (found.tensor)
      continue;
    unsigned loop = maps[input->getOperandNumber()].getDimPosition(found.dim);
    Box before = iterations, after = iterations;
    before.sizes[loop] = found.length;
    after.offsets[loop] += found.length;
    after.sizes[loop] -= found.length;
    return success(succeeded(addParts(before)) && succeeded(addParts(after)));
  }
  parts.push_back(iterations);
  return success(parts.size() <= kMostParts);
}

static SmallVector<OpFoldResult> getUnitStrides(Builder &builder, size_t rank) {
  return SmallVector<OpFoldResult>(rank, builder.getIndexAttr(1));
}

Value Splitter::createPart(RewriterBase &rewriter,
                           const Box &iterations) const {
  MLIRContext *context = op->getContext();
  Location loc = op->getLoc();
  GenericOp original = op;
  SmallVector<Value> operands;
  for (OpOperand *input : original.getDpsInputOperands()) {
    Whereabouts found = locate(*input, iterations);
    operands.push_back(
        found.box.sizes.empty()
            ? input->get()
            : ExtractSliceOp::create(
                  rewriter, loc, found.tensor,
                  getAsIndexOpFoldResult(context, found.box.offsets),
                  getAsIndexOpFoldResult(context, found.box.sizes),
                  getUnitStrides(rewriter, found.box.sizes.size())));
  }
  Value init = operands.emplace_back(tensor::EmptyOp::create(
      rewriter, loc, iterations.through(maps.back()).sizes,
      getElementTypeOrSelf(op->getResult(0))));
  GenericOp part = clone(rewriter, original, init.getType(), operands);
  linalg::offsetIndices(rewriter, part,
                        getAsIndexOpFoldResult(context, iterations.offsets));
  return part.getResult(0);
}

void Splitter::run(RewriterBase &rewriter) {
  double numCopied = 0;
  for (OpOperand *input : op.getDpsInputOperands())
    for (InsertSliceOp insert : findAssembly(*input))
      if (bypassed.insert(insert).second)
        numCopied += countCopied(insert);
  // Whole, the op may write over what a loop carries. Its parts cannot, and so
  // need one copy of their own.
  bool isHandedOn = llvm::any_of(op->getUsers(), [](Operation *user) {
    return isa<scf::YieldOp, InsertSliceOp>(user);
  });
  auto numElements =
      static_cast<double>(getTensorType(op.getResult(0)).getNumElements());
  Box all{SmallVector<int64_t>(op.getNumLoops()), getLoopSizes(op)};
  if (numCopied < (isHandedOn ? 1.5 : 0.5) * numElements ||
      failed(addParts(all)))
    return;

  MLIRContext *context = op.getContext();
  rewriter.setInsertionPoint(op);
  Value result = tensor::EmptyOp::create(rewriter, op.getLoc(), op.getType(0),
                                         ValueRange());
  for (const Box &iterations : parts) {
    Box box = iterations.through(maps.back());
    result = InsertSliceOp::create(rewriter, op.getLoc(),
                                   createPart(rewriter, iterations), result,
                                   getAsIndexOpFoldResult(context, box.offsets),
                                   getAsIndexOpFoldResult(context, box.sizes),
                                   getUnitStrides(rewriter, box.sizes.size()));
  }
  rewriter.replaceOp(op, result);
}

/// Whether `op` is large, and any part of it can be computed on its own.
static bool isWorthSplitting(GenericOp op) {
  if (op->getNumResults() != 1 || !hasStaticTensors(op) ||
      getTensorType(op.getResult(0)).getNumElements() < kFewestElements)
    return false;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  return maps.back().isPermutation() && hasNoEffects(op) &&
         op.getRegionOutputArgs().front().use_empty() &&
         llvm::all_of(maps, [](AffineMap map) {
           return map.isProjectedPermutation(/*allowZeroInResults=*/true);
         });
}

namespace {
struct SplitKernelsPass : dtensor::impl::SplitKernelsBase<SplitKernelsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](GenericOp op) {
      if (isWorthSplitting(op))
        Splitter(op).run(rewriter);
    });
    eraseDeadOps(getOperation());
  }
};
} // namespace
