//===- HostArray.cpp - Whole arrays in memory -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/HostArray.h"

#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <sstream>
#include <sys/mman.h>

namespace dtensor_runtime {

std::string formatShape(const Shape &shape) {
  std::string text = "[";
  for (int64_t size : shape)
    text += (text.size() > 1 ? ", " : "") + std::to_string(size);
  return text + "]";
}

std::string describe(ElementType type, const Shape &shape) {
  return getName(type) + formatShape(shape);
}

size_t getNumBytes(ElementType type, const Shape &shape) {
  auto bytes = static_cast<int64_t>(getSize(type));
  for (int64_t size : shape)
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))
      throw Error(describe(type, shape) + " is too large");
  return bytes;
}

Buffer::Buffer(size_t size) {
  // Huge pages spare a large buffer most of its page faults and TLB misses.
  constexpr size_t hugePage = 2 << 20;
  size_t alignment = size < 2 * hugePage ? 64 : hugePage;
  void *pointer = nullptr;
  if (posix_memalign(&pointer, alignment, std::max(size, alignment)) != 0)
    throw Error("out of memory: cannot allocate " + std::to_string(size) +
                " bytes");
  memory.reset(pointer);
#ifdef MADV_HUGEPAGE
  if (alignment == hugePage)
    madvise(pointer, size - size % hugePage, MADV_HUGEPAGE);
#endif
}

ArrayStream ArrayStream::random(ElementType type, Shape shape,
                                std::mt19937_64 &engine) {
  // The standard's distributions differ between libraries; its engines do not.
  auto real = [&engine] {
    return static_cast<float>(engine() >> 40) * 0x1p-23F - 1;
  };
  auto read = [type, real, &engine](std::byte *data, size_t size) {
    visit(type, [&](auto element) {
      using T = decltype(element);
      auto draw = [&] {
        if constexpr (std::is_integral_v<T>)
          return static_cast<T>(type == ElementType::Bool ? engine() % 2
                                                          : engine() % 16 - 4);
        else if constexpr (kIsComplex<T>)
          return T{real(), real()};
        else
          return static_cast<T>(real());
      };
      std::generate_n(reinterpret_cast<T *>(data), size / sizeof(T), draw);
    });
  };
  return {type, std::move(shape), read};
}

std::string formatElement(const HostArray &array, size_t index) {
  std::ostringstream text;
  text.precision(array.type == ElementType::Float64 ||
                         array.type == ElementType::Complex128
                     ? 17
                     : 9);
  visit(array.type,
        [&](auto element) { text << +array.load<decltype(element)>(index); });
  return text.str();
}

static void formatFrom(const HostArray &array, size_t dim, size_t &index,
                       std::string &text) {
  if (dim == array.shape.size()) {
    text += formatElement(array, index++);
    return;
  }
  text += '[';
  for (int64_t i = 0; i < array.shape[dim]; ++i) {
    text += i == 0 ? "" : ", ";
    formatFrom(array, dim + 1, index, text);
  }
  text += ']';
}

std::string format(const HostArray &array) {
  std::string text;
  size_t index = 0;
  formatFrom(array, 0, index, text);
  return text;
}

} // namespace dtensor_runtime
