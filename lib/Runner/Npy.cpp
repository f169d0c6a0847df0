//===- Npy.cpp - The .npy format ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runner/Npy.h"

#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <charconv>

namespace dtensor_runtime {

static constexpr std::string_view kMagic = "\x93NUMPY";
/// In the order of `ElementType`.
static constexpr std::string_view kCodes[] = {"b1", "i1", "i2", "i4", "i8",
                                              "u1", "u2", "u4", "u8", "f2",
                                              "V2", "f4", "f8", "c8", "c16"};

static std::string_view skip(std::string_view text,
                             std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// The text from the value of `key` on, in a header that is a Python dict.
static std::string_view findValue(std::string_view header,
                                  const std::string &key) {
  size_t found = header.find(key);
  if (found == std::string_view::npos)
    throw Error("the .npy header has no '" + key + "'");
  return skip(header.substr(found + key.size()), "'\": ");
}

static Shape parseShape(std::string_view text) {
  if (text.substr(0, 1) != "(")
    throw Error("the .npy header has a malformed shape");
  Shape shape;
  for (text = skip(text.substr(1), " "); text.substr(0, 1) != ")";
       text = skip(text, "L, ")) {
    auto [end, error] = std::from_chars(text.data(), text.data() + text.size(),
                                        shape.emplace_back());
    if (error != std::errc() || shape.back() < 0)
      throw Error("the .npy header has a malformed shape");
    text.remove_prefix(end - text.data());
  }
  return shape;
}

/// Reads `stored` in full when it is first needed, and gives it row-major.
static ArrayStream transposeFromFortranOrder(const ArrayStream &stored) {
  size_t unit = getSize(stored.type),
         total = getNumBytes(stored.type, stored.shape);
  auto read = [=, whole = std::shared_ptr<HostArray>(),
               next = size_t()](std::byte *data, size_t size) mutable {
    if (!whole)
      whole = std::make_shared<HostArray>(stored);
    for (std::byte *end = data + size; data != end; data += unit, ++next) {
      size_t from = 0, rest = next;
      for (size_t dim = stored.shape.size(); dim-- > 0;) {
        from = from * stored.shape[dim] + rest % stored.shape[dim];
        rest /= stored.shape[dim];
      }
      std::memcpy(data, whole->buffer.data() + from * unit, unit);
    }
    if (next * unit == total)
      whole.reset();
  };
  return {stored.type, stored.shape, read};
}

/// Takes the header from the `size` bytes that remain.
static std::string readHeader(const ByteReader &read, size_t &size) {
  constexpr size_t maxLength = 1 << 20;
  std::string start(8, 0);
  if (size >= 12)
    read(start.data(), start.size());
  if (start.compare(0, kMagic.size(), kMagic) != 0)
    throw Error("not a .npy or .npz file");
  uint8_t digits[4] = {};
  size_t numDigits = start[6] == 1 ? 2 : 4, length = 0;
  read(digits, numDigits);
  for (size_t i = numDigits; i-- > 0;)
    length = length << 8 | digits[i];
  size -= start.size() + numDigits;
  if (length > std::min(size, maxLength))
    throw Error("the .npy header is cut short");
  std::string header(length, 0);
  read(header.data(), length);
  size -= length;
  return header;
}

ArrayStream openNpy(const ByteReader &read, size_t size) {
  std::string header = readHeader(read, size);
  std::string_view descr = findValue(header, "descr");
  descr = descr.substr(0, descr.find_first_of("'\""));
  const auto *code =
      std::find(std::begin(kCodes), std::end(kCodes), skip(descr, "<>|="));
  if (code == std::end(kCodes))
    throw Error("the element type '" + std::string(descr) +
                "' is not supported");
  auto type = static_cast<ElementType>(code - std::begin(kCodes));
  Shape shape = parseShape(findValue(header, "shape"));
  if (getNumBytes(type, shape) != size)
    throw Error(describe(type, shape) + " does not take the " +
                std::to_string(size) + " bytes that the file holds");

  bool isBigEndian = descr.front() == '>';
  auto readElements = [=](std::byte *begin, size_t count) {
    read(begin, count);
    std::byte *end = begin + count;
    size_t word = getSize(type) / (type >= ElementType::Complex64 ? 2 : 1);
    for (std::byte *at = begin; isBigEndian && at != end; at += word)
      std::reverse(at, at + word);
    if (type == ElementType::Bool)
      std::transform(begin, end, begin,
                     [](std::byte b) { return std::byte(b != std::byte()); });
  };
  ArrayStream stream{type, std::move(shape), readElements};
  if (findValue(header, "fortran_order").substr(0, 4) == "True")
    return transposeFromFortranOrder(stream);
  return stream;
}

HostArray parseNpy(std::string_view bytes) {
  auto read = [&](void *data, size_t size) {
    bytes.remove_prefix(bytes.copy(static_cast<char *>(data), size));
  };
  return HostArray(openNpy(read, bytes.size()));
}

std::string formatNpy(const HostArray &array) {
  std::string header = "{'descr': '<" +
                       std::string(kCodes[static_cast<size_t>(array.type)]) +
                       "', 'fortran_order': False, 'shape': (";
  for (int64_t size : array.shape)
    header += std::to_string(size) + ", ";
  header += "), }";
  // The data starts at a multiple of 64 bytes.
  size_t prefix = kMagic.size() + 4;
  header.append(63 - (prefix + header.size()) % 64, ' ').push_back('\n');

  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size()),
            static_cast<char>(header.size() >> 8)};
  bytes += header;
  return bytes.append(reinterpret_cast<const char *>(array.buffer.data()),
                      array.getNumBytes());
}

} // namespace dtensor_runtime
