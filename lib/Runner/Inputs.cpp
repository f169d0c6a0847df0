//===- Inputs.cpp - The arguments of a run --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Inputs.h"

#include "dtensor/Runner/Npy.h"
#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <charconv>

namespace dtensor_runtime {

/// The position that a name like `arr_3`, `arg3` or `3` gives.
static std::optional<size_t> getPosition(std::string_view name) {
  for (std::string_view prefix : {"arr_", "arg_", "arg"})
    if (name.substr(0, prefix.size()) == prefix)
      name.remove_prefix(prefix.size());
  size_t position = 0;
  auto [end, error] =
      std::from_chars(name.data(), name.data() + name.size(), position);
  if (error != std::errc() || end != name.data() + name.size())
    return std::nullopt;
  return position;
}

/// A signless integer can be read from a file of either sign.
static bool canRead(ElementType stored, ElementType wanted) {
  auto isInteger = [](ElementType type) {
    return type >= ElementType::Int8 && type <= ElementType::Uint64;
  };
  return stored == wanted || (isInteger(stored) && isInteger(wanted) &&
                              getSize(stored) == getSize(wanted));
}

std::vector<ShardedArray> loadInputs(const Executable &executable,
                                     const std::string &path) {
  const Image &image = executable.getImage();
  auto arrays = openArrays(path);
  if (arrays.size() != image.arguments.size())
    throw Error(path + " holds " + std::to_string(arrays.size()) +
                " arrays, but the program takes " +
                std::to_string(image.arguments.size()));
  bool isNumbered =
      std::all_of(arrays.begin(), arrays.end(),
                  [](const auto &entry) { return getPosition(entry.first); });
  if (isNumbered)
    std::sort(arrays.begin(), arrays.end(),
              [](const auto &lhs, const auto &rhs) {
                return getPosition(lhs.first) < getPosition(rhs.first);
              });

  std::vector<ShardedArray> inputs;
  for (auto &[name, array] : arrays) {
    if (isNumbered && getPosition(name) != inputs.size())
      throw Error(path + " has no array for argument " +
                  std::to_string(inputs.size()));
    const TensorSpec &spec = *image.arguments[inputs.size()].spec;
    if (array.shape != spec.shape || !canRead(array.type, spec.type))
      throw Error("'" + name + "' in " + path + " is " +
                  describe(array.type, array.shape) + ", but argument " +
                  std::to_string(inputs.size()) + " is " +
                  describe(spec.type, spec.shape));
    inputs.emplace_back(executable.getWorld(),
                        image.arguments[inputs.size()].spec, array);
  }
  return inputs;
}

std::vector<ShardedArray> drawInputs(const Executable &executable,
                                     uint64_t seed) {
  const Image &image = executable.getImage();
  std::mt19937_64 engine(seed);
  std::vector<ShardedArray> inputs;
  inputs.reserve(image.arguments.size());
  for (const Image::Argument &argument : image.arguments)
    inputs.emplace_back(
        executable.getWorld(), argument.spec,
        ArrayStream::random(argument.spec->type, argument.spec->shape, engine));
  return inputs;
}

} // namespace dtensor_runtime
