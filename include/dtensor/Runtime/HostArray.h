//===- HostArray.h - Whole arrays in memory -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_HOSTARRAY_H
#define DTENSOR_RUNTIME_HOSTARRAY_H

#include "dtensor/Runtime/ElementType.h"

#include <functional>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace dtensor_runtime {

using Shape = std::vector<int64_t>;

/// The bytes of an array. Throws if they cannot be counted.
size_t getNumBytes(ElementType type, const Shape &shape);

/// Like `[2, 3]`.
std::string formatShape(const Shape &shape);

/// Like `float32[2, 3]`.
std::string describe(ElementType type, const Shape &shape);

/// Uninitialized memory, aligned for any vector.
class Buffer {
public:
  Buffer() = default;
  /// Throws if there is not enough memory.
  explicit Buffer(size_t size);
  /// Takes over memory, which need not be the host's.
  Buffer(void *memory, void (*release)(void *)) : memory(memory, release) {}

  std::byte *data() const { return static_cast<std::byte *>(memory.get()); }

private:
  std::unique_ptr<void, void (*)(void *)> memory{nullptr, std::free};
};

/// A row-major array that can be read once, from start to end.
struct ArrayStream {
  /// Floats between -1 and 1, and small integers of both signs.
  static ArrayStream random(ElementType type, Shape shape,
                            std::mt19937_64 &engine);

  ElementType type;
  Shape shape;
  /// Gives the next `size` bytes, which are whole elements.
  std::function<void(std::byte *data, size_t size)> read;
};

/// A row-major array.
struct HostArray {
  HostArray(ElementType type, Shape shape)
      : type(type), shape(std::move(shape)), buffer(getNumBytes()) {}

  explicit HostArray(const ArrayStream &stream)
      : HostArray(stream.type, stream.shape) {
    stream.read(buffer.data(), getNumBytes());
  }

  size_t getNumBytes() const {
    return dtensor_runtime::getNumBytes(type, shape);
  }
  size_t getNumElements() const { return getNumBytes() / getSize(type); }

  /// Reads the memory as an array of `T`.
  template <typename T>
  Widened<T> load(size_t index) const {
    return static_cast<Widened<T>>(
        reinterpret_cast<const T *>(buffer.data())[index]);
  }

  ElementType type;
  Shape shape;
  Buffer buffer;
};

std::string formatElement(const HostArray &array, size_t index);

/// The elements in nested brackets.
std::string format(const HostArray &array);

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_HOSTARRAY_H
