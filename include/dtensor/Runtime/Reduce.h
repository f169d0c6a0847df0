//===- Reduce.h - Elementwise reduction of arrays -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_REDUCE_H
#define DTENSOR_RUNTIME_REDUCE_H

#include "dtensor/Runtime/ElementType.h"

#include <vector>

namespace dtensor_runtime {

/// The numbers are those of `ncclRedOp_t`.
enum class ReduceOp { Sum = 0, Prod = 1, Max = 2, Min = 3 };

/// Reduces `count` elements of each of `sources`, in order, and writes them to
/// every one of `targets`, which may be among the sources. Narrow floats are
/// rounded once, integers wrap, and `Min` and `Max` pass NaN on.
void reduce(ElementType type, ReduceOp op, size_t count,
            const std::vector<const std::byte *> &sources,
            const std::vector<std::byte *> &targets);

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_REDUCE_H
