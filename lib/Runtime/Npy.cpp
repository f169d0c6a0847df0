//===- Npy.cpp - The .npy format ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/Npy.h"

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

static void copyFromFortranOrder(HostArray &array, const char *data) {
  size_t size = getSize(array.type), count = array.getNumElements();
  for (size_t from = 0; from < count; ++from) {
    size_t to = 0, rest = from;
    for (int64_t extent : array.shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(array.buffer.data() + to * size, data + from * size, size);
  }
}

HostArray parseNpy(std::string_view bytes) {
  if (bytes.size() < 12 || bytes.substr(0, kMagic.size()) != kMagic)
    throw Error("not a .npy or .npz file");
  size_t lengthBytes = bytes[6] == 1 ? 2 : 4, length = 0;
  for (size_t i = lengthBytes; i-- > 0;)
    length = length << 8 | static_cast<uint8_t>(bytes[8 + i]);
  bytes.remove_prefix(8 + lengthBytes);
  if (length > bytes.size())
    throw Error("the .npy header is cut short");
  std::string_view header = bytes.substr(0, length),
                   data = bytes.substr(length);

  std::string_view descr = findValue(header, "descr");
  descr = descr.substr(0, descr.find_first_of("'\""));
  const auto *code =
      std::find(std::begin(kCodes), std::end(kCodes), skip(descr, "<>|="));
  if (code == std::end(kCodes))
    throw Error("the element type '" + std::string(descr) +
                "' is not supported");
  auto type = static_cast<ElementType>(code - std::begin(kCodes));
  Shape shape = parseShape(findValue(header, "shape"));
  if (getNumBytes(type, shape) != data.size())
    throw Error(describe(type, shape) + " does not take the " +
                std::to_string(data.size()) + " bytes that the file holds");

  HostArray array(type, std::move(shape));
  std::byte *begin = array.buffer.data(), *end = begin + data.size();
  if (findValue(header, "fortran_order").substr(0, 4) == "True")
    copyFromFortranOrder(array, data.data());
  else
    std::memcpy(begin, data.data(), data.size());
  if (descr.front() == '>') {
    size_t word = getSize(type) / (type >= ElementType::Complex64 ? 2 : 1);
    for (std::byte *at = begin; at != end; at += word)
      std::reverse(at, at + word);
  }
  if (type == ElementType::Bool)
    std::transform(begin, end, begin,
                   [](std::byte b) { return std::byte(b != std::byte()); });
  return array;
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
