//===- Pairs.cpp - Tables of senders and receivers ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// A row of a table is one pair, or a *run* of pairs in arithmetic progression.
// So the size of a shift does not depend on the number of devices:
//
//   text       [[0, 1] step [1, 1] count 1023, [1023, 0]]
//   attribute  [array<i64: 0, 1, 1, 1, 1023>, array<i64: 1023, 0>]
//
//===----------------------------------------------------------------------===//

#include "Pairs.h"
#include "Verifiers.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"

using namespace mlir;
using namespace mlir::dtensor;

/// Fewer pairs than this are easier to read when they are listed.
static constexpr size_t kShortestRun = 16;

namespace {
/// What a row stands for.
struct Run {
  static constexpr size_t kPairSize = 2, kRunSize = 5;

  explicit Run(ArrayRef<int64_t> row) : first(row[0], row[1]) {
    if (row.size() == kRunSize) {
      step = {row[2], row[3]};
      count = row[4];
    }
  }

  Transfer operator[](int64_t index) const {
    return {first.first + index * step.first,
            first.second + index * step.second};
  }

  Transfer first, step = {0, 0};
  int64_t count = 1;
};
} // namespace

SmallVector<Transfer> dtensor::resolveTransfers(ArrayAttr pairs) {
  SmallVector<Transfer> transfers;
  for (DenseI64ArrayAttr row : pairs.getAsRange<DenseI64ArrayAttr>()) {
    Run run(row);
    for (int64_t index : llvm::seq(run.count))
      transfers.push_back(run[index]);
  }
  return transfers;
}

ArrayAttr dtensor::getTransfersAttr(MLIRContext *context,
                                    ArrayRef<Transfer> transfers) {
  auto getStepTo = [&](size_t index) {
    return Transfer(transfers[index].first - transfers[index - 1].first,
                    transfers[index].second - transfers[index - 1].second);
  };
  SmallVector<Attribute> rows;
  while (!transfers.empty()) {
    size_t count = 1;
    while (count < transfers.size() && getStepTo(count) == getStepTo(1))
      ++count;
    SmallVector<int64_t, Run::kRunSize> row{transfers[0].first,
                                            transfers[0].second};
    if (count >= kShortestRun)
      row.append({getStepTo(1).first, getStepTo(1).second,
                  static_cast<int64_t>(count)});
    rows.push_back(DenseI64ArrayAttr::get(context, row));
    transfers = transfers.drop_front(Run(row).count);
  }
  return ArrayAttr::get(context, rows);
}

LogicalResult dtensor::verifyPairs(Operation *op, ArrayAttr pairs,
                                   int64_t numSenders, int64_t numReceivers) {
  llvm::BitVector senders(numSenders), receivers(numReceivers);
  for (DenseI64ArrayAttr row : pairs.getAsRange<DenseI64ArrayAttr>()) {
    if (row.size() != Run::kPairSize && row.size() != Run::kRunSize)
      return op->emitOpError("each pair must hold a sender and a receiver");
    Run run(row);
    if (run.count < 1)
      return op->emitOpError("the count of a run of pairs must be positive");
    for (auto [step, size] : {std::pair(run.step.first, numSenders),
                              std::pair(run.step.second, numReceivers)})
      if (step < -size || step > size)
        return op->emitOpError() << "the step " << step << " is longer than "
                                 << size << " devices";
    // However large the count is, a sender soon repeats or leaves the range.
    for (int64_t index : llvm::seq(run.count))
      if (failed(markOnce(op, senders, run[index].first, "sender")) ||
          failed(markOnce(op, receivers, run[index].second, "receiver")))
        return failure();
  }
  return success();
}

static ParseResult parsePair(OpAsmParser &parser,
                             SmallVectorImpl<int64_t> &row) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    return parser.parseInteger(row.emplace_back());
  });
}

static ParseResult parseRow(OpAsmParser &parser,
                            SmallVectorImpl<int64_t> &row) {
  SMLoc loc = parser.getCurrentLocation();
  auto refuse = [&] {
    return parser.emitError(loc, "each pair must hold a sender and a receiver");
  };
  if (parsePair(parser, row))
    return failure();
  if (row.size() != Run::kPairSize)
    return refuse();
  if (parser.parseOptionalKeyword("step"))
    return success();
  if (parsePair(parser, row) || parser.parseKeyword("count") ||
      parser.parseInteger(row.emplace_back()))
    return failure();
  return row.size() == Run::kRunSize ? success() : LogicalResult(refuse());
}

ParseResult dtensor::parseTransfers(OpAsmParser &parser, ArrayAttr &pairs) {
  SmallVector<Attribute> rows;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        SmallVector<int64_t, Run::kRunSize> row;
        ParseResult result = parseRow(parser, row);
        rows.push_back(parser.getBuilder().getDenseI64ArrayAttr(row));
        return result;
      }))
    return failure();
  pairs = parser.getBuilder().getArrayAttr(rows);
  return success();
}

void dtensor::printTransfers(OpAsmPrinter &printer, Operation *,
                             ArrayAttr pairs) {
  auto printPair = [&](Transfer pair) {
    printer << '[' << pair.first << ", " << pair.second << ']';
  };
  printer << '[';
  llvm::interleaveComma(pairs.getAsRange<DenseI64ArrayAttr>(), printer,
                        [&](DenseI64ArrayAttr row) {
                          Run run(row);
                          printPair(run.first);
                          if (row.size() == Run::kPairSize)
                            return;
                          printer << " step ";
                          printPair(run.step);
                          printer << " count " << run.count;
                        });
  printer << ']';
}
