//===- Difference.cpp - How far arrays are apart --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runner/Difference.h"

#include <algorithm>
#include <cstddef>

namespace dtensor_runtime {

/// The floats in one element.
static size_t getNumParts(ElementType type) {
  if (type < ElementType::Float16)
    return 0;
  return type < ElementType::Complex64 ? 1 : 2;
}

static size_t getNumReals(const HostArray &array) {
  return array.getNumElements() * getNumParts(array.type);
}

/// Element `index` of a float array; of a complex one, `index` counts parts.
static double loadReal(const HostArray &array, size_t index) {
  return visit(array.type, [&](auto element) -> double {
    if constexpr (kIsComplex<decltype(element)>)
      return array.load<decltype(element.real())>(index);
    else
      return array.load<decltype(element)>(index);
  });
}

template <typename Get>
static double findLargestFinite(size_t count, Get get) {
  double largest = 0;
  for (size_t i = 0; i < count; ++i)
    if (double value = get(i); std::isfinite(value))
      largest = std::max(largest, std::abs(value));
  return largest;
}

double getMagnitude(const HostArray &array) {
  return findLargestFinite(getNumReals(array),
                           [&](size_t i) { return loadReal(array, i); });
}

double getDistance(const HostArray &lhs, const HostArray &rhs) {
  return findLargestFinite(getNumReals(lhs), [&](size_t i) {
    return loadReal(lhs, i) - loadReal(rhs, i);
  });
}

void nudge(HostArray &array, std::mt19937_64 &engine) {
  for (size_t i = 0, count = getNumReals(array); i < count; ++i)
    if (double value = loadReal(array, i); value != 0 && std::isfinite(value))
      array.buffer.data()[i * getSize(array.type) / getNumParts(array.type)] ^=
          static_cast<std::byte>(engine() % 2);
}

void perturb(HostArray &array, std::mt19937_64 &engine) {
  std::uniform_real_distribution<double> factors(0.99, 1.01);
  visit(array.type, [&](auto element) {
    using T = decltype(element);
    auto *data = reinterpret_cast<T *>(array.buffer.data());
    for (size_t i = 0; i < array.getNumElements(); ++i) {
      auto factor = static_cast<float>(factors(engine));
      if constexpr (!std::is_integral_v<T>)
        data[i] = T(static_cast<Widened<T>>(data[i]) * Widened<T>(factor));
    }
  });
}

/// The first element that differs, or the number of elements.
static size_t findMismatch(const HostArray &got, const HostArray &want,
                           Tolerance tolerance) {
  size_t parts = getNumParts(want.type);
  if (parts == 0) {
    const std::byte *begin = want.buffer.data();
    auto found =
        std::mismatch(begin, begin + want.getNumBytes(), got.buffer.data());
    return (found.first - begin) / getSize(want.type);
  }
  double allowed =
      std::max(tolerance.relative * getMagnitude(want), tolerance.absolute);
  for (size_t i = 0, count = getNumReals(want); i < count; ++i) {
    double lhs = loadReal(got, i), rhs = loadReal(want, i);
    bool isClose = lhs == rhs || (std::isnan(lhs) && std::isnan(rhs)) ||
                   std::abs(lhs - rhs) <= allowed;
    if (!isClose)
      return i / parts;
  }
  return want.getNumElements();
}

std::string findDifference(const HostArray &got, const HostArray &want,
                           Tolerance tolerance, Shape *where) {
  if (got.type != want.type || got.shape != want.shape)
    return "is " + describe(got.type, got.shape) + ", expected " +
           describe(want.type, want.shape);
  size_t index = findMismatch(got, want, tolerance);
  if (index == want.getNumElements())
    return "";
  Shape position(want.shape.size());
  for (size_t dim = position.size(), rest = index; dim-- > 0;
       rest /= want.shape[dim])
    position[dim] = static_cast<int64_t>(rest % want.shape[dim]);
  if (where)
    *where = position;
  return "at " + formatShape(position) + " is " + formatElement(got, index) +
         ", expected " + formatElement(want, index);
}

double getDefaultTolerance(ElementType type) {
  switch (type) {
  case ElementType::BFloat16:
    return 2e-2;
  case ElementType::Float16:
    return 2e-3;
  case ElementType::Float64:
  case ElementType::Complex128:
    return 1e-10;
  default:
    return 1e-4;
  }
}

} // namespace dtensor_runtime
