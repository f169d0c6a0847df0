//===- Reduce.cpp - Elementwise reduction of arrays -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/Reduce.h"

#include "dtensor/Runtime/Error.h"

#include <algorithm>

namespace dtensor_runtime {

/// Works through the arrays in tiles that stay in the first-level cache.
template <typename T, typename Combine>
static void
reduceTiles(size_t count, const std::vector<const std::byte *> &sources,
            const std::vector<std::byte *> &targets, Combine combine) {
  constexpr size_t tileSize = 4096 / sizeof(Widened<T>);
  Widened<T> tile[tileSize];
  for (size_t begin = 0; begin < count; begin += tileSize) {
    size_t size = std::min(tileSize, count - begin);
    auto load = [&](size_t member) {
      const T *source = reinterpret_cast<const T *>(sources[member]) + begin;
      return [source](size_t i) { return static_cast<Widened<T>>(source[i]); };
    };
    // Reading two sources at once keeps more of memory busy.
    auto first = load(0), second = load(sources.size() > 1);
    bool isAlone = sources.size() == 1;
    for (size_t i = 0; i < size; ++i)
      tile[i] = isAlone ? first(i) : combine(first(i), second(i));
    for (size_t member = 2; member < sources.size(); ++member) {
      auto next = load(member);
      for (size_t i = 0; i < size; ++i)
        tile[i] = combine(tile[i], next(i));
    }
    for (std::byte *target : targets)
      std::transform(tile, tile + size, reinterpret_cast<T *>(target) + begin,
                     [](Widened<T> value) { return static_cast<T>(value); });
  }
}

/// Applies `operation` so that integers wrap.
template <typename T, typename Operation>
static T wrapping(T lhs, T rhs, Operation operation) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<T>(
        operation(static_cast<uint64_t>(lhs), static_cast<uint64_t>(rhs)));
  else
    return operation(lhs, rhs);
}

/// The larger or the smaller of two numbers, as `arith.maximumf` picks it.
template <bool IsMax, typename T>
static T pick(T lhs, T rhs) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(lhs) || std::isnan(rhs))
      return lhs + rhs;
    if (lhs == rhs)
      return std::signbit(lhs) == IsMax ? rhs : lhs;
  }
  return (lhs < rhs) == IsMax ? rhs : lhs;
}

void reduce(ElementType type, ReduceOp op, size_t count,
            const std::vector<const std::byte *> &sources,
            const std::vector<std::byte *> &targets) {
  visit(type, [&](auto element) {
    using T = decltype(element);
    using W = Widened<T>;
    auto run = [&](auto combine) {
      reduceTiles<T>(count, sources, targets, combine);
    };
    if (op == ReduceOp::Sum)
      return run([](W a, W b) { return wrapping(a, b, std::plus<>()); });
    if (op == ReduceOp::Prod)
      return run([](W a, W b) { return wrapping(a, b, std::multiplies<>()); });
    if constexpr (kIsComplex<T>)
      throw Error("complex numbers have no minimum or maximum");
    else if (op == ReduceOp::Max)
      run([](W a, W b) { return pick<true>(a, b); });
    else
      run([](W a, W b) { return pick<false>(a, b); });
  });
}

} // namespace dtensor_runtime
