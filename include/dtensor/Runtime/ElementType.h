//===- ElementType.h - The types of tensor elements -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_ELEMENTTYPE_H
#define DTENSOR_RUNTIME_ELEMENTTYPE_H

#include <complex>
#include <cstdint>
#include <cstring>

namespace dtensor_runtime {

enum class ElementType {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  Uint8,
  Uint16,
  Uint32,
  Uint64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

/// The upper half of a float.
class BFloat16 {
public:
  BFloat16() = default;

  /// Rounds to nearest, ties to even.
  explicit BFloat16(float value) {
    uint32_t wide = 0;
    std::memcpy(&wide, &value, sizeof wide);
    bits = std::isnan(value) ? (wide >> 16 | 0x40)
                             : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }

  explicit operator float() const {
    uint32_t wide = static_cast<uint32_t>(bits) << 16;
    float value = 0;
    std::memcpy(&value, &wide, sizeof value);
    return value;
  }

private:
  uint16_t bits = 0;
};

/// The type in which arithmetic on a `T` is done.
template <typename T>
using Widened = std::conditional_t<
    std::is_same_v<T, _Float16> || std::is_same_v<T, BFloat16>, float, T>;

template <typename T>
inline constexpr bool kIsComplex = std::is_same_v<T, std::complex<float>> ||
                                   std::is_same_v<T, std::complex<double>>;

/// Calls `action` with a value of the C++ type that holds `type`.
template <typename Action>
decltype(auto) visit(ElementType type, Action &&action) {
  switch (type) {
  case ElementType::Bool:
  case ElementType::Uint8:
    return action(uint8_t());
  case ElementType::Int8:
    return action(int8_t());
  case ElementType::Int16:
    return action(int16_t());
  case ElementType::Int32:
    return action(int32_t());
  case ElementType::Int64:
    return action(int64_t());
  case ElementType::Uint16:
    return action(uint16_t());
  case ElementType::Uint32:
    return action(uint32_t());
  case ElementType::Uint64:
    return action(uint64_t());
  case ElementType::Float16:
    return action(_Float16());
  case ElementType::BFloat16:
    return action(BFloat16());
  case ElementType::Float32:
    return action(float());
  case ElementType::Float64:
    return action(double());
  case ElementType::Complex64:
    return action(std::complex<float>());
  case ElementType::Complex128:
    return action(std::complex<double>());
  }
  __builtin_unreachable();
}

inline size_t getSize(ElementType type) {
  return visit(type, [](auto element) { return sizeof element; });
}

/// NumPy's name for `type`.
inline const char *getName(ElementType type) {
  static constexpr const char *names[] = {
      "bool",     "int8",    "int16",   "int32",     "int64",
      "uint8",    "uint16",  "uint32",  "uint64",    "float16",
      "bfloat16", "float32", "float64", "complex64", "complex128"};
  return names[static_cast<size_t>(type)];
}

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_ELEMENTTYPE_H
